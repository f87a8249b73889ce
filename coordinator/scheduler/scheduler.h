/* Chooses the worker for a task. */
#ifndef COORDINATOR_SCHEDULER_SCHEDULER_H
#define COORDINATOR_SCHEDULER_SCHEDULER_H

#include "engine/base/common.h"

/* A live worker that has the paths of the task's stage, and as much room for it as any has. */
struct candidate {
    const char *worker;
    uint32_t stage_tasks; /* of that stage */
    uint32_t all_tasks;   /* of all topologies */
    bool is_provisioned;
};

struct scheduler {
    /* Returns an index. There is at least one candidate, and they are in the order of their names. */
    size_t (*choose)(const struct scheduler *scheduler, const struct candidate *candidates, size_t count);
};

/* Spreads each stage evenly, and within that, all tasks. A provisioned worker loses a tie. */
extern const struct scheduler spread_scheduler;

#endif
