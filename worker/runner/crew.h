/* A runner's task threads, and the directory that takes a message to its task, here or at a peer.
 * Its functions are for the runner's loop. */
#ifndef WORKER_RUNNER_CREW_H
#define WORKER_RUNNER_CREW_H

#include "engine/operator/tap.h"
#include "worker/runner/thread.h"
#include "worker/runner/transport.h"

struct crew;

/* `transport` is NULL for a runner without peers. Without `snapshot_key` it takes no protected task. Of the
 * handler, `send` is not used. */
struct crew *crew_new(const struct plan *plan, const char *worker, struct transport *transport,
                      const struct snapshot_key *snapshot_key, const struct thread_handler *handler);

/* Every thread must have ended. */
void crew_free(struct crew *crew);

/* Makes the tasks that are new on this worker. The layout is valid. `snapshot` may be NULL. */
int crew_apply_layout(struct crew *crew, const Spate__Layout *layout, const struct snapshot *snapshot,
                      struct error *error) MUST_CHECK;
int crew_start(struct crew *crew, struct error *error) MUST_CHECK;
void crew_stop(struct crew *crew);
bool crew_has_ended(const struct crew *crew);

/* Frees the threads of tasks that have retired and ended. */
void crew_reap(struct crew *crew);

/* Both take the message. A peer speaks only for the tasks that were placed with it. */
void crew_post(struct crew *crew, struct message *message);
void crew_post_from_peer(struct crew *crew, const struct peer *sender, struct message *message);

#define CREW_ALL_TASKS UINT32_MAX
void crew_describe(struct crew *crew, uint32_t task, struct arena *arena,
                   Spate__FromRunner__Metrics *metrics);

/* NULL if the plan has no such operator. */
struct tap *crew_tap(struct crew *crew, uint32_t operator_index);

/* Adds to an entry for each operator of the plan. */
void crew_add_state_bytes(struct crew *crew, uint64_t *by_operator);

#endif
