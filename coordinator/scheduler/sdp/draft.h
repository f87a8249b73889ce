/* A placement that is being worked on. It may lack tasks and break rules, and knows by how much. A change
 * costs time only for the pairs and paths that it touches, and can be taken back. */
#ifndef COORDINATOR_SCHEDULER_SDP_DRAFT_H
#define COORDINATOR_SCHEDULER_SDP_DRAFT_H

#include "coordinator/scheduler/sdp/menu.h"

enum rule {
    RULE_ROOM, /* cores, slots and exclusive nodes */
    RULE_ROUTE,
    RULE_BANDWIDTH,
    RULE_DEADLINE,
    RULE_BUDGET,
    RULE_SATISFACTION,
    RULE_COUNT,
};

struct draft_totals {
    double figures[FIGURE_COUNT];
    double time_sum_s;           /* over all tasks; unlike the latency, it rewards any shorter path */
    double excesses[RULE_COUNT]; /* roughly, as a share of the limit */
    int32_t breaches[RULE_COUNT];
};

struct draft_node {
    double cores; /* these count free tasks only */
    int32_t tasks, exclusive_tasks;
};

struct draft_pair {
    double delay_s, cost;
    uint32_t pipe;
    uint8_t config; /* PROBLEM_NO_CONFIG if it lacks a task or a route */
    bool lacks_route;
};

struct draft {
    const struct problem *problem;
    struct menu menu;
    struct draft_totals totals, kept_totals;

    /* What a unit of each figure is worth, for picking among configurations. The caller sets them. */
    double prices[FIGURE_COUNT];
    uint64_t work; /* grows with the time spent, but is the same on every machine */

    const struct choice **choices; /* for each task; NULL until it is placed */
    double *times_s;               /* when a row leaves each task, at the latest */
    double *stage_times_s;
    struct draft_pair *pairs;
    struct draft_node *nodes;
    double *pipes, *bounds; /* what is used of each */

    bool *is_stale; /* for each stage: its times */
    struct draft_change *changes;
    size_t change_count, change_capacity;
    struct arena arena;
};

/* With the held tasks alone. */
void draft_init(struct draft *draft, const struct problem *problem);
void draft_fini(struct draft *draft);

/* Replaces everything, and so sheds the rounding errors that changes gather. NULL leaves what is held. */
void draft_load(struct draft *draft, const struct solution *solution);
void draft_store(const struct draft *draft, struct solution *solution);

/* Puts a free task there, with those that must be on its node. Their pairs get the configurations that are
 * best at the draft's prices. */
void draft_place(struct draft *draft, uint32_t task, const struct choice *choice);

/* Gives a pair of the stream at `index` a configuration that its route has, or the best for
 * PROBLEM_NO_CONFIG. */
void draft_join(struct draft *draft, uint32_t index, uint32_t from_task, uint32_t to_task, uint8_t config);

/* Brings `totals` up to date after changes. */
void draft_settle(struct draft *draft);

/* Each ends the changes since the last call of either. */
void draft_keep(struct draft *draft);
void draft_undo(struct draft *draft);

bool draft_has_room(const struct draft *draft, uint32_t task, const struct choice *choice);

static inline bool draft_is_lawful(const struct draft *draft)
{
    int32_t breaches = 0;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        breaches += draft->totals.breaches[rule];
    return !breaches;
}

#endif
