/* What a person would gain and give away by lowering a `min_satisfaction`. Nothing here lowers one. */
#ifndef COORDINATOR_SCHEDULER_RELAXATION_H
#define COORDINATOR_SCHEDULER_RELAXATION_H

#include "coordinator/scheduler/placement.h"

/* For a request that holds all tasks but one, and has no placement. If only bounds on
 * satisfaction stand in the way, it appends the command that lowers them as little as will do, the workers
 * that could then take the task, and what they would learn. It takes up to twice the request's time limit. */
void relaxation_advise(const struct placement_request *request, struct error *reason);

#endif
