/* Decides where one stage's tasks may run, and what each place would mean for them. */
#ifndef COORDINATOR_SCHEDULER_SDP_CHOICES_H
#define COORDINATOR_SCHEDULER_SDP_CHOICES_H

#include "coordinator/scheduler/sdp/problem.h"

/* What keeps a free task from a node and a configuration, in the order of checking. */
enum obstacle {
    OBSTACLE_NO_SUCH_CONFIG,
    OBSTACLE_PIN,
    OBSTACLE_REQUIREMENT,
    OBSTACLE_HELD_ELSEWHERE, /* the stage stays on one node */
    OBSTACLE_CLOSED,         /* the node takes no new tasks */
    OBSTACLE_NOT_PROVIDED,
    OBSTACLE_PATH,
    OBSTACLE_SLOTS,
    OBSTACLE_CORES,
    OBSTACLE_NOT_ALONE,
    OBSTACLE_UNSTABLE,
    OBSTACLE_NONE,
};

/* The last obstacle that any place gets as far as. */
struct nearest_miss {
    enum obstacle obstacle;
    uint32_t node, config; /* the best place that has it */
    uint32_t node_count;   /* that have it */
    double amount;         /* there: the free cores, or the rows a second that a task can handle */
};

/* Fills in the stage's choices and its held tasks. The problem's nodes and bounds must be complete. */
void choices_list(struct problem *problem, uint32_t stage);

struct nearest_miss choices_nearest_miss(const struct problem *problem, uint32_t stage);

#endif
