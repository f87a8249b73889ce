/* What `aggregate` does to have its rows combined before the shuffle. */
#ifndef OPERATORS_AGGREGATE_COMBINE_H
#define OPERATORS_AGGREGATE_COMBINE_H

#include "operators/aggregate/accumulators.h"

/* Offers combining if the options, which are otherwise complete, allow it. */
void combine_plan(spate_plan *plan, const struct aggregate_options *options);

/* Adds each row's partial to the accumulators in its entry of `states`. */
int combine_merge(spate_task *task, const struct rows *rows, uint32_t first, uint32_t end) MUST_CHECK;

/* In aggregate.c: `merge` of struct combining. */
int aggregate_add_partials(spate_task *task, const spate_batch *batch, const char *partials);

#endif
