/* Holds a runner to its topology's memory limit, and names the operator that broke it. Its functions are for
 * the runner's loop. */
#ifndef WORKER_RUNNER_MEMORY_H
#define WORKER_RUNNER_MEMORY_H

#include <uv.h>

#include "engine/net/frames.h"
#include "worker/runner/crew.h"
#include "worker/runner/herald.h"

struct memory_watch;

/* All are used until memory_watch_close. */
struct memory_watch_config {
    uv_loop_t *loop;
    const struct plan *plan;
    struct crew *crew;
    struct herald *herald;
    struct frames *control; /* NULL if the process is the coordinator's too, which ends with it */
};

struct memory_watch *memory_watch_new(const struct memory_watch_config *config);

/* Call it a few times a second. It adds checks of its own only while use is rising fast. */
void memory_watch_check(struct memory_watch *watch);

/* It is freed once the loop has run. */
void memory_watch_close(struct memory_watch *watch);

#endif
