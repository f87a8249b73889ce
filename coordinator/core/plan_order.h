/* A question for the placement solver, and its answer. It shares nothing that changes with the core, so the
 * core's host can solve it on any thread. */
#ifndef COORDINATOR_CORE_PLAN_ORDER_H
#define COORDINATOR_CORE_PLAN_ORDER_H

#include "coordinator/scheduler/placement.h"

/* The link configuration of a stream between two seats, whose runners are using it. */
struct kept_route {
    uint32_t stream;
    struct placed_task from, to;
    uint32_t config;
};

enum plan_try {
    PLAN_PREFERRED, /* tasks stay where they are, and keep off crowded workers */
    PLAN_RELAXED,   /* only what must hold */
    PLAN_TRIES
};

struct plan_order {
    uint64_t asker; /* a topology's probe_id */
    struct placement_request requests[PLAN_TRIES];
    bool is_for_one_task; /* all others are held */
    bool can_relax;       /* they differ */
    struct kept_route *kept;
    size_t kept_count;

    /* Hashes: of what is asked, and of what the cluster has left for it. Measurements are in neither. */
    uint64_t question, situation;

    /* The answer. */
    struct error error; /* if there is no placement */
    struct placement placement;
    enum plan_try found_by;
    struct error measured_problem; /* if the placement holds only at the rates that the topology states */

    Spate__Graph *own_graph; /* what the requests point to, unless NULL */
    struct infrastructure *own_infrastructure;
    struct arena arena;
};

/* Takes up to the requests' time limit for each try: both at the measured rates, then both without. A refusal
 * of one task can take two more, to say what would do. */
void plan_order_solve(struct plan_order *order);

/* Whether its placement also fits the cluster as `fresh`, which asks the same question, describes it. */
bool plan_order_still_holds(struct plan_order *order, const struct plan_order *fresh);
void plan_order_free(struct plan_order *order);

#endif
