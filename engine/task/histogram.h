/* Counts of durations, in buckets that are an eighth of a doubling wide, from 1 µs to over four minutes. */
#ifndef ENGINE_TASK_HISTOGRAM_H
#define ENGINE_TASK_HISTOGRAM_H

#include <stdatomic.h>

#include "engine/base/memory.h"
#include "proto/runner.pb-c.h"

enum {
    HISTOGRAM_BUCKETS = 208
};

/* Zero is empty. Counts wrap around, so only their differences mean anything. */
struct histogram {
    _Atomic uint32_t counts[HISTOGRAM_BUCKETS];
};

/* One thread adds, and any may describe. */
void histogram_add(struct histogram *histogram, int64_t duration_ns);
Spate__TaskMetrics__Histogram *histogram_describe(const struct histogram *histogram, struct arena *arena);

/* The end of the bucket in which this share of the durations is reached; 0 if there are none. */
int64_t histogram_quantile_ns(const uint32_t counts[HISTOGRAM_BUCKETS], double share);

#endif
