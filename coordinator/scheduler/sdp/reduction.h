/* Makes a problem smaller for one aim without losing its optimum: it drops dominated choices, and merges
 * nodes that the links, or the tasks too, cannot tell apart. */
#ifndef COORDINATOR_SCHEDULER_SDP_REDUCTION_H
#define COORDINATOR_SCHEDULER_SDP_REDUCTION_H

#include "coordinator/scheduler/sdp/aim.h"

enum {
    REDUCTION_MAX_CLASSES = 1000
};

/* Nodes with the same zone, room and options. */
struct node_class {
    uint32_t *nodes;
    uint32_t node_count;
};

/* A choice on the first node of a class, which stands for the same on any of them. */
struct option {
    const struct choice *choice;
    uint32_t class;
};

struct stage_options {
    struct option *items;
    uint32_t count;
};

struct reduction {
    const struct problem *problem;
    bool matters[FIGURE_COUNT];    /* it is minimised or limited */
    double ceilings[FIGURE_COUNT]; /* no solution of interest is above these */

    /* For each node, the first of its zone. All of a zone have the same route to any node, themselves too. */
    uint32_t *zones;
    struct node_class *classes;
    uint32_t class_count;
    struct stage_options *stages; /* for their free tasks, by class */
    struct arena arena;
};

/* `best` is the aim's value in a known solution, or INFINITY. A node that `is_apart` is a class by itself.
 * False if there are too many classes; it needs reduction_fini all the same. */
bool reduction_init(struct reduction *reduction, const struct problem *problem, const struct aim *aim,
                    double best, const bool *is_apart);
void reduction_fini(struct reduction *reduction);

/* Those of `configs` that no other one dominates on the route. */
uint64_t reduction_link_configs(const struct reduction *reduction, const struct problem_stream *stream,
                                const struct route *route, uint64_t configs);

#endif
