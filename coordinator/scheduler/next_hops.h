/* The way from one node of an infrastructure to the others, for packets that nodes pass on. */
#ifndef COORDINATOR_SCHEDULER_NEXT_HOPS_H
#define COORDINATOR_SCHEDULER_NEXT_HOPS_H

#include "coordinator/scheduler/infrastructure.h"

/* For each node that `forwards`, the first such node on the best path to it, or INFRASTRUCTURE_NONE if there
 * is no path. The best has the fewest nodes that do not forward, and so must be skipped; then the least
 * delay; then the fewest links. Each hop has a better path than the one before, so there are no loops.
 * The caller frees the result. */
uint32_t *next_hops_find(const struct infrastructure *infrastructure, const bool *forwards, uint32_t from);

#endif
