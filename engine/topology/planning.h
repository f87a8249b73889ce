/* The state behind the spate_plan_* functions, while one operator's `plan` runs. Private to this folder. */
#ifndef ENGINE_TOPOLOGY_PLANNING_H
#define ENGINE_TOPOLOGY_PLANNING_H

#include "engine/topology/planner.h"

struct growing_stream {
    const char *name;
    spate_field *fields;
    uint32_t field_count;
};

struct spate_plan {
    struct planner *planner;
    struct declaration *declaration;
    struct plan_operator *planned;
    struct growing_stream *streams;
    uint32_t stream_count;
    struct plan_stream *kept_streams; /* those of `planned`, once `plan` has returned */
    bool has_keyed_state;
    int64_t reach_ns;
    bool clears_lineage;
    bool failed; /* the first error stands, even if the operator goes on */
};

/* Runs the descriptor's `plan`, and gives the operator its streams. */
int planning_run(struct spate_plan *plan) MUST_CHECK;

/* time.c. Afterwards: a spout's `time`, or what a bolt inherits. */
int time_settle(struct spate_plan *plan) MUST_CHECK;

/* sealing.c. Afterwards: the doubts that it inherits. */
void lineage_settle(struct spate_plan *plan);

#endif
