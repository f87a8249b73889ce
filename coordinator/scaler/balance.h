/* Decides which task should have each key group, so that their loads are even and few groups move. */
#ifndef COORDINATOR_SCALER_BALANCE_H
#define COORDINATOR_SCALER_BALANCE_H

#include "engine/base/common.h"

/* The task of a group that must go, because its own retires. */
#define BALANCE_HOMELESS UINT32_MAX

struct balance {
    uint32_t group_count;
    uint32_t task_count;   /* at most as many as the groups */
    const double *weights; /* each above 0; NULL if all are the same */
    uint32_t *tasks;       /* for each group, a position below task_count or BALANCE_HOMELESS */
};

/* Changes `tasks`. Each task ends up with a group at least. */
void balance_groups(const struct balance *balance);

/* The share of all weight that the heaviest task has. */
double balance_peak(const struct balance *balance);

#endif
