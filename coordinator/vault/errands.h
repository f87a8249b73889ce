/* Work on storage, which may take long, on threads of its own. Call these on the loop's thread. */
#ifndef COORDINATOR_VAULT_ERRANDS_H
#define COORDINATOR_VAULT_ERRANDS_H

#include <uv.h>

#include "engine/storage/storage.h"

enum {
    ERRANDS_MAX_RUNNING = 16 /* the others wait */
};

struct errand_order {
    uint64_t lane; /* the errands of one lane run one at a time, in order; 0 is none */
    struct storage_config storage;
    bool is_quick; /* it needs only this machine's disk, and is done before errand_send returns */

    void *data;
    int (*work)(struct storage *storage, void *data, struct error *error);
    void (*free_data)(void *data);

    /* Called from the loop at the end of one that is neither quick nor released. May be NULL. */
    void (*conclude)(void *data, const struct error *error);
};

struct errands;
struct errand;

/* `on_end` is called from the loop when an errand that somebody holds has ended. */
struct errands *errands_new(uv_loop_t *loop, void (*on_end)(void *context), void *context);

/* Gives up the detached ones; all others must have been released. The memory goes as the loop runs. */
void errands_close(struct errands *errands);

/* Whether an errand of the lane is waiting for the storage, and why. */
bool errands_have_trouble(const struct errands *errands, uint64_t lane, struct error *trouble);

/* Makes the lane's errands fail that would try for ever. */
void errands_lose_patience(struct errands *errands, uint64_t lane);

struct errand *errand_send(struct errands *errands, const struct errand_order *order) MUST_CHECK;

/* Lets go of it. The first gives it up if it has not ended, and accepts NULL; the second lets it go on. */
void errand_release(struct errand *errand);
void errand_detach(struct errand *errand);

/* Accepts NULL. */
bool errand_is_under_way(const struct errand *errand);

/* Once it has ended. */
void *errand_data(const struct errand *errand);
int errand_status(const struct errand *errand, struct error *error) MUST_CHECK;

#endif
