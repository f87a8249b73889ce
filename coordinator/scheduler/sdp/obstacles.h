/* Proofs that no placement exists which need no search, each in the user's terms. */
#ifndef COORDINATOR_SCHEDULER_SDP_OBSTACLES_H
#define COORDINATOR_SCHEDULER_SDP_OBSTACLES_H

#include "coordinator/scheduler/sdp/problem.h"

/* Whether a free task has no choice, or a stream no lawful configuration. */
bool obstacles_find_unplaceable(const struct problem *problem, struct error *reason);

/* Whether tasks that each have a choice lack the room for all of them, or a link between them. */
bool obstacles_find_shortage(const struct problem *problem, int64_t deadline_ns, struct error *reason);

#endif
