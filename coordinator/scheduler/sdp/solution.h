/* How much of each limit a solution takes. */
#ifndef COORDINATOR_SCHEDULER_SDP_SOLUTION_H
#define COORDINATOR_SCHEDULER_SDP_SOLUTION_H

#include "coordinator/scheduler/sdp/problem.h"

struct usage {
    bool is_possible; /* the tasks fit their nodes, and each pair has a configuration that it may have */
    double figures[FIGURE_COUNT];
    double *task_latencies_s, *stage_latencies_s, *bounds, *pipes;
};

void usage_init(struct usage *usage, const struct problem *problem, const struct solution *solution);
void usage_fini(struct usage *usage);

/* Those that a pair may have on a route. */
static inline uint64_t pair_configs(const struct problem *problem, const struct problem_stream *stream,
                                    size_t pair, const struct route *route)
{
    uint8_t held = problem->held_configs[pair];
    return held == PROBLEM_NO_CONFIG ? stream->configs & route->configs : UINT64_C(1) << held;
}

/* By more than rounding. */
static inline bool figure_is_less(double a, double b)
{
    return a < b * (1 - 1e-12) - 1e-12;
}

#endif
