/* Finds the aggregate function that a call in `compute` means. */
#ifndef OPERATORS_AGGREGATE_CALLS_H
#define OPERATORS_AGGREGATE_CALLS_H

#include "operators/aggregate/functions.h"

/* From the aggregate's `call`, sets its function, types and fraction, or refuses the topology at `node`. */
int aggregate_bind_call(spate_plan *plan, const spate_node *node, struct aggregate *aggregate) MUST_CHECK;

#endif
