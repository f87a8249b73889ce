/* The integer program of a reduced problem. docs/placement.md lists its rows. */
#ifndef COORDINATOR_SCHEDULER_SDP_MODEL_H
#define COORDINATOR_SCHEDULER_SDP_MODEL_H

#include "coordinator/scheduler/sdp/milp.h"
#include "coordinator/scheduler/sdp/reduction.h"

/* Beyond these, GLPK seldom finishes even the first relaxation in the time that a submit waits. */
enum {
    MODEL_MAX_COLUMNS = 6000,
    MODEL_MAX_ENTRIES = 100000,
    MODEL_MAX_PAIRS = 3000,
};

/* A task's options have neighbouring columns, its x. A held task has one. */
struct model_task {
    const struct option *options;
    uint32_t option_count, first_column, time_column;
    uint32_t *zones; /* of its options, each once */
    uint32_t zone_count;
};

/* When its column is 1, the pair goes between these zones with this configuration. */
struct model_way {
    uint32_t column, from_zone, to_zone, config;
    struct route route;
};

struct model {
    const struct problem *problem;
    const struct reduction *reduction;
    const struct aim *aim;
    struct milp milp;
    struct model_task *tasks;
    struct model_way *ways;
    uint32_t way_count;
    uint32_t *first_ways; /* for each pair, and one more */

    /* The rows of the limits, made when something first counts towards them; else PROBLEM_NONE. */
    uint32_t *figure_rows, *bound_rows, *pipe_rows;
    double time_scale, objective_scale;
    struct arena arena;
};

/* `best` is as for the reduction. False if it would be too large; it needs model_fini all the same. */
bool model_init(struct model *model, const struct reduction *reduction, const struct aim *aim, double best);
void model_fini(struct model *model);

/* These read a solution of the program. */
const struct option *model_chosen_option(const struct model *model, const double *values, uint32_t index);
void model_read_configs(const struct model *model, const double *values, struct solution *solution);

#endif
