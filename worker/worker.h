/* A worker on a libuv loop. Call everything on the loop's thread, or before the loop runs. */
#ifndef WORKER_WORKER_H
#define WORKER_WORKER_H

#include <spate.h>
#include <uv.h>

#include "engine/checkpoint/sealing.h"
#include "engine/net/keyfile.h"
#include "worker/node/node.h"
#include "worker/supervisor/reach.h"

/* Nothing is borrowed but `local_context`, `builtins`, `snapshot_key` and `context`. */
struct worker_config {
    const struct keyfile *key;
    const char *key_path; /* where it was read from, for launchers to hide */
    const char *folder;   /* made if missing; in `spate run` it is optional, and for spools and streams */
    /* Where runners listen, one for each IP family and the usual one first. Without any, that is the local
     * address that reaches the coordinator. */
    char *const *hosts;
    size_t host_count;
    struct reach_settings reach;
    const char *release; /* borrowed; may be NULL */
    uint32_t slots;      /* the most tasks that it takes; 0 for no limit */
    uint32_t cores;      /* 0 for those that this process may run on */

    /* For `spate run`, instead of all the above: the context of a coordinator in this process, which must
     * have been started. Runners are then threads with these operators. Otherwise each is this executable,
     * run as `spate runner`, which must call runner_main(RUNNER_CONTROL_DESCRIPTOR, ..., true). */
    void *local_context;
    const spate_operator *const *builtins;

    struct node_settings node;

    const struct snapshot_key *snapshot_key; /* without it, it takes no protected task */
    const char *snapshot_key_path;           /* for launchers to hide, or NULL */

    /* Both may be NULL. */
    void *context;
    void (*on_joined)(void *context); /* each time that the coordinator takes it in */

    /* The worker has been freed and leaves nothing that keeps the loop running. `error` is NULL after
     * worker_stop, and otherwise says why the coordinator refused it. */
    void (*on_ended)(void *context, const struct error *error);
};

struct worker;

/* It keeps trying to join for as long as the coordinator is away. After a failure, too, the loop may have
 * handles to close, so run it before closing it. */
int worker_start(uv_loop_t *loop, const struct worker_config *config, struct worker **result,
                 struct error *error) MUST_CHECK;

/* Asks the coordinator to move its tasks away, and then stops as below. It stops sooner if the coordinator is
 * away, or after `timeout_ms`. */
void worker_drain(struct worker *worker, uint64_t timeout_ms);

/* Kills the runners, tells the coordinator, waiting a second at most for its answer, and then ends. It may be
 * called again until `on_ended`. Stop a local worker first, and its coordinator from `on_ended`. */
void worker_stop(struct worker *worker);

#endif
