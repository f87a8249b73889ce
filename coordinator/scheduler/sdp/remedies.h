/* Finds which limit stands in the way of a placement, by lifting them and searching again. */
#ifndef COORDINATOR_SCHEDULER_SDP_REMEDIES_H
#define COORDINATOR_SCHEDULER_SDP_REMEDIES_H

#include "coordinator/scheduler/sdp/search.h"

/* Whether the budget, a deadline or a bound is below its floor, which proves that no placement exists. */
bool any_limit_is_out_of_reach(const struct problem *problem);

/* For a search that has no solution. Sets `reason` to what would do, or leaves it empty if it learns nothing
 * in time. It may come upon a solution after all, which it gives to the search. */
void remedies_find(struct search *search, int64_t deadline_ns, struct error *reason);

/* To the digits that a reason shows. */
double remedies_round_down(double amount);

#endif
