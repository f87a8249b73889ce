/* Where a coordinator keeps checkpoints: a shelf for each topology, in its own folder or in shared storage.
 * Call it on the loop's thread. Publishing, and all that touches shared storage, runs on others. */
#ifndef COORDINATOR_VAULT_VAULT_H
#define COORDINATOR_VAULT_VAULT_H

#include <uv.h>

#include "coordinator/vault/errands.h"
#include "coordinator/vault/shelf.h"

struct vault;

/* `error` is NULL on success. In place of a topology it may get this. */
#define VAULT_ERRAND_ENDED 0
typedef void vault_published(void *context, uint64_t topology, const struct error *error);

/* `folder` is the coordinator's, and is absolute. */
struct vault *vault_new(uv_loop_t *loop, const char *folder, vault_published *on_published, void *context);

/* What is being published is finished without a word, and the memory goes as the loop runs. It accepts NULL.
 */
void vault_close(struct vault *vault);

/* Before any other call: keeps checkpoints and savepoints in that shared place instead. `cluster` is the same
 * for all coordinators of one cluster, and for no other. */
int vault_use_storage(struct vault *vault, const char *place, const char *cluster,
                      struct error *error) MUST_CHECK;

/* From any thread, and also after vault_close: whether this coordinator still leads. While it does not,
 * nothing in shared storage is changed. */
struct vault_guard {
    bool (*holds)(void *context, uint64_t term);
    void *context;
    uint64_t term;
};

void vault_set_guard(struct vault *vault, struct vault_guard guard);

const char *vault_folder(const struct vault *vault);
bool vault_is_shared(const struct vault *vault);

/* What holds `checkpoints` and `savepoints`: that folder, or this cluster's part of the shared storage. */
const char *vault_root(const struct vault *vault);

/* The caller frees it. */
char *vault_shelf(const struct vault *vault, uint64_t topology);

/* Its lane is a topology's id. It is never quick with shared storage. It gets the guard, and unless it has a
 * landmark, the shared folder for one. */
struct errand *vault_send(struct vault *vault, struct errand_order order) MUST_CHECK;
struct errands *vault_errands(const struct vault *vault);

/* Removes a shelf or a savepoint, as far as it can and perhaps later. */
void vault_discard(struct vault *vault, uint64_t lane, const char *folder);

/* The topology's shelf under a coordinator's folder. The caller frees it. */
char *vault_shelf_in(const char *folder, uint64_t topology);

/* A failure shows when a checkpoint that needs the segment is published. */
void vault_append(struct vault *vault, uint64_t topology, uint32_t attempt, const Spate__Chunk *chunk);

/* Appends what there is of these bytes. */
int vault_fetch(const struct vault *vault, uint64_t topology, const Spate__FromRunner__Fetch *fetch,
                struct buffer *bytes, struct error *error) MUST_CHECK;

/* Makes the checkpoint durable, and then removes all that neither it nor `previous`, which may be NULL,
 * needs. A topology publishes one at a time. In shared storage `board`, which may be NULL, goes with it. */
void vault_publish(struct vault *vault, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous, const Spate__Board *board);

/* Removes the segments that were on their way into a checkpoint, for a topology that has ended. */
void vault_abandon_uploads(struct vault *vault, uint64_t topology);
void vault_remove(struct vault *vault, uint64_t topology);

/* The highest id that has a shelf under `root`, or 0. It blocks, and is for errands. */
int vault_find_last_shelf(struct storage *storage, const char *root, uint64_t *topology,
                          struct error *error) MUST_CHECK;

/* Removes the shelves of all topologies but these from the coordinator's folder. In shared storage an unknown
 * shelf may be a later coordinator's, or have come after the backup that this one began from. */
void vault_sweep(struct vault *vault, const uint64_t *kept, size_t count);

/* For `spate run`, which has no database to keep it in: the highest attempt that may have run. */
int vault_read_attempt(const struct vault *vault, uint32_t *attempt, struct error *error) MUST_CHECK;
int vault_write_attempt(const struct vault *vault, uint32_t attempt, struct error *error) MUST_CHECK;

#endif
