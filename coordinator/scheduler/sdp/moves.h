/* The random changes that annealing tries. */
#ifndef COORDINATOR_SCHEDULER_SDP_MOVES_H
#define COORDINATOR_SCHEDULER_SDP_MOVES_H

#include "coordinator/scheduler/sdp/draft.h"

/* Changes a complete draft, or now and then leaves it as it is. The caller settles it. */
void moves_make_one(struct draft *draft, uint64_t *random);

#endif
