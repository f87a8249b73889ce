/* What the heuristic picks from: the choices and link configurations that no other beats in every way, laid
 * out so that a step finds them in constant time. */
#ifndef COORDINATOR_SCHEDULER_SDP_MENU_H
#define COORDINATOR_SCHEDULER_SDP_MENU_H

#include "coordinator/scheduler/sdp/problem.h"

struct stage_menu {
    const struct choice **choices; /* by node */
    uint32_t *starts;              /* for each node and one more: where its choices begin */
    uint32_t choice_count, node_count;
};

struct site_menu {
    uint32_t *nodes;
    uint32_t node_count;
};

struct menu {
    const struct problem *problem;
    struct stage_menu *stages; /* empty for a stage with no free task */
    struct site_menu *sites;
    uint32_t *site_of;    /* for each node */
    uint32_t *free_tasks; /* the problem's free_count */
    uint64_t **betters;   /* for each stream and link configuration: those that beat it */
    struct known_route *routes;
    uint32_t route_mask;
    struct arena arena;
};

void menu_init(struct menu *menu, const struct problem *problem);
void menu_fini(struct menu *menu);

/* As problem_route, from a cache. It lasts until the next call. */
const struct route *menu_route(struct menu *menu, uint32_t from_node, uint32_t to_node);

/* The link configurations that are worth trying for a stream on a route. */
uint64_t menu_link_configs(const struct menu *menu, uint32_t stream, const struct route *route);

#endif
