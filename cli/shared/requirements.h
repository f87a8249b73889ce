/* Shows what a topology asks of its placement, with the keys that the file uses. */
#ifndef CLI_SHARED_REQUIREMENTS_H
#define CLI_SHARED_REQUIREMENTS_H

#include <jansson.h>
#include <stdio.h>

#include "proto/topology.pb-c.h"

/* JSON's null for NULL, and for an input with no `link`. */
json_t *goal_json(const Spate__PlacementGoal *goal);
json_t *place_json(const Spate__Place *place);
json_t *link_json(const Spate__Graph *graph, uint32_t operator_index, uint32_t input);

/* Prints nothing if the topology asks for nothing. */
void requirements_print(const Spate__Graph *graph, FILE *stream);

/* "latency", "cost" or "satisfaction". `goal` may be NULL. */
const char *objective_name(const Spate__PlacementGoal *goal);

#endif
