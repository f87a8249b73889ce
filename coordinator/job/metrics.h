/* Sums of the counters and gauges that an operator's tasks report. */
#ifndef COORDINATOR_JOB_METRICS_H
#define COORDINATOR_JOB_METRICS_H

#include <jansson.h>
#include <spate.h>

#include "engine/base/memory.h"
#include "proto/checkpoint.pb-c.h"

/* Zero is empty. Names that find no room are left out. */
struct metric_sums {
    uint32_t count;
    struct metric_sum {
        char name[SPATE_MAX_METRIC_NAME_BYTES + 1];
        bool is_gauge;
        uint64_t count;
        double level;
    } sums[SPATE_MAX_METRICS];
};

void metric_sums_add(struct metric_sums *sums, const struct metric_sums *more);
void metric_sums_read(struct metric_sums *sums, Spate__Metric *const *more, size_t count);

/* For what a task leaves behind: its counts stand, but its levels went with it. */
void metric_sums_drop_gauges(struct metric_sums *sums);

Spate__Metric **metric_sums_describe(const struct metric_sums *sums, struct arena *arena, size_t *count);
json_t *metric_sums_json(const struct metric_sums *sums);

#endif
