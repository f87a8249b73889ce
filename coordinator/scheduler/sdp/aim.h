/* What one run of the exact solver minimises, and what it must not make worse. */
#ifndef COORDINATOR_SCHEDULER_SDP_AIM_H
#define COORDINATOR_SCHEDULER_SDP_AIM_H

#include "coordinator/scheduler/sdp/problem.h"

enum aim_kind {
    AIM_ANY,           /* any solution will do */
    AIM_FIGURE,        /* any but crowding */
    AIM_STAGE_LATENCY, /* the slowest path into a stage */
    AIM_BOUND,         /* the penalties that a bound counts */
};

struct aim {
    enum aim_kind kind;
    uint32_t index;            /* the figure, stage or bound */
    double caps[FIGURE_COUNT]; /* or INFINITY */
};

/* With no caps. */
struct aim aim_at(enum aim_kind kind, uint32_t index);

double aim_value(const struct aim *aim, const struct problem *problem, const struct solution *solution);

/* No solution is below this: each task and pair is given its best, whatever the others take. It needs a
 * choice for every free task. */
double aim_floor(const struct aim *aim, const struct problem *problem);

#endif
