#include "coordinator/scheduler/scheduler.h"

static bool is_emptier(const struct candidate *a, const struct candidate *b)
{
    if (a->stage_tasks != b->stage_tasks)
        return a->stage_tasks < b->stage_tasks;
    return a->all_tasks != b->all_tasks ? a->all_tasks < b->all_tasks : a->is_provisioned < b->is_provisioned;
}

static size_t choose_emptiest(const struct scheduler *scheduler, const struct candidate *candidates,
                              size_t count)
{
    (void)scheduler;
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (is_emptier(&candidates[i], &candidates[best]))
            best = i;
    return best;
}

const struct scheduler spread_scheduler = {choose_emptiest};
