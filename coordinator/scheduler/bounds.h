/* A graph's bounds on satisfaction, as `spate set` names them. */
#ifndef COORDINATOR_SCHEDULER_BOUNDS_H
#define COORDINATOR_SCHEDULER_BOUNDS_H

#include "engine/topology/place.h"

#define BOUND_KEY "min_satisfaction"
#define BOUND_TOPOLOGY_PREFIX "placement."
#define BOUND_OF_TOPOLOGY UINT32_MAX

struct listed_bound {
    uint32_t stage; /* or BOUND_OF_TOPOLOGY */
    Spate__SatisfactionBound *bound;
};

/* They point into the graph: the topology's first, and then each stage's. The caller frees `items`. */
struct bound_list {
    struct listed_bound *items;
    size_t count;
};

struct bound_list bounds_list(const Spate__Graph *graph);

struct bound_key {
    char text[sizeof BOUND_TOPOLOGY_PREFIX BOUND_KEY "." + PLACE_MAX_TERM_BYTES];
};

/* In full: "min_satisfaction", "min_satisfaction.trust" or "placement.min_satisfaction". */
struct bound_key bound_key(const struct listed_bound *listed);

/* The bound that a key means for the stage, or NULL. Its own comes before the topology's, which the prefix
 * still reaches. */
const struct listed_bound *bounds_find(struct bound_list list, uint32_t stage, const char *key);

#endif
