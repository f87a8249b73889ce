#include "coordinator/scheduler/bounds.h"

#include <stdio.h>
#include <string.h>

#include "coordinator/scheduler/sdp/requirements.h"

struct bound_list bounds_list(const Spate__Graph *graph)
{
    struct bound_list list = {0};
    for (size_t i = 0; graph->placement && i < graph->placement->n_bounds; i++)
        *ARRAY_PUSH(list.items, list.count) =
            (struct listed_bound){BOUND_OF_TOPOLOGY, graph->placement->bounds[i]};
    for (uint32_t stage = 0; stage < graph->n_stages; stage++) {
        const Spate__Place *place = stage_place(graph, stage);
        for (size_t i = 0; i < place->n_bounds; i++)
            *ARRAY_PUSH(list.items, list.count) = (struct listed_bound){stage, place->bounds[i]};
    }
    return list;
}

struct bound_key bound_key(const struct listed_bound *listed)
{
    struct bound_key key;
    bool is_of_all = strcmp(listed->bound->scope, "all") == 0;
    snprintf(key.text, sizeof key.text, "%s" BOUND_KEY "%s%s",
             listed->stage == BOUND_OF_TOPOLOGY ? BOUND_TOPOLOGY_PREFIX : "", is_of_all ? "" : ".",
             is_of_all ? "" : listed->bound->scope);
    return key;
}

const struct listed_bound *bounds_find(struct bound_list list, uint32_t stage, const char *key)
{
    for (size_t i = list.count; i-- > 0;) {
        const struct listed_bound *listed = &list.items[i];
        struct bound_key full = bound_key(listed);
        bool is_of_topology = listed->stage == BOUND_OF_TOPOLOGY;
        if ((is_of_topology || listed->stage == stage) && strcmp(key, full.text) == 0)
            return listed;
        if (is_of_topology && strcmp(key, full.text + strlen(BOUND_TOPOLOGY_PREFIX)) == 0)
            return listed;
    }
    return NULL;
}
