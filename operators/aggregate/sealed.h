/* Planning an aggregate of sealed rows. Its groups are kept apart by origin, and `decrypt` merges them. */
#ifndef OPERATORS_AGGREGATE_SEALED_H
#define OPERATORS_AGGREGATE_SEALED_H

#include "operators/aggregate/options.h"

/* Chooses the function for a call whose argument is a sealed field, or refuses it. */
int sealed_bind_call(spate_plan *plan, const spate_node *node, const char *name,
                     struct aggregate *aggregate) MUST_CHECK;

/* Once the calls are bound: whether origins must join the key. */
bool sealed_needs_origins(const spate_plan *plan, const struct aggregate_options *options);

/* Whether `decrypt` can merge its results, rather than only doubt them. */
bool sealed_results_merge(const struct aggregate_options *options);

/* Once its fields are planned, where origins have joined the key. */
void sealed_describe_parts(spate_plan *plan, const struct aggregate_options *options);

#endif
