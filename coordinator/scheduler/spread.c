#include "coordinator/scheduler/scheduler.h"

static bool is_emptier(const struct candidate *a, const struct candidate *b)
{
    return a->stage_tasks != b->stage_tasks ? a->stage_tasks < b->stage_tasks : a->all_tasks < b->all_tasks;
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
