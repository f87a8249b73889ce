#include "engine/task/histogram.h"

#include "engine/base/clock.h"

enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS /* in a doubling. The first two rows of buckets are a microsecond wide. */
};

static uint32_t bucket_of(int64_t duration_ns)
{
    uint64_t microseconds = (uint64_t)MAX_OF(duration_ns, 0) / MICROSECOND_NS;
    uint32_t shift = 63 - STEP_BITS - (uint32_t)__builtin_clzll(microseconds | STEPS);
    return MIN_OF(shift * STEPS + (uint32_t)(microseconds >> shift), HISTOGRAM_BUCKETS - 1);
}

static int64_t end_ns(uint32_t bucket)
{
    uint32_t shift = MAX_OF(bucket / STEPS, 1) - 1;
    return ((int64_t)(bucket - shift * STEPS + 1) << shift) * MICROSECOND_NS;
}

void histogram_add(struct histogram *histogram, int64_t duration_ns)
{
    _Atomic uint32_t *count = &histogram->counts[bucket_of(duration_ns)];
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1, memory_order_relaxed);
}

Spate__TaskMetrics__Histogram *histogram_describe(const struct histogram *histogram, struct arena *arena)
{
    uint32_t first = 0, end = HISTOGRAM_BUCKETS;
    while (first < end && histogram->counts[first] == 0)
        first++;
    while (first < end && histogram->counts[end - 1] == 0)
        end--;
    Spate__TaskMetrics__Histogram *described = arena_new(arena, 1, sizeof *described);
    spate__task_metrics__histogram__init(described);
    described->first_bucket = first;
    described->counts = arena_new(arena, end - first, sizeof *described->counts);
    for (uint32_t bucket = first; bucket < end; bucket++)
        described->counts[described->n_counts++] = histogram->counts[bucket];
    return described;
}

int64_t histogram_quantile_ns(const uint32_t counts[HISTOGRAM_BUCKETS], double share)
{
    uint64_t total = 0, passed = 0;
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total += counts[bucket];
    for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        passed += counts[bucket];
        if (counts[bucket] && (double)passed >= share * (double)total)
            return end_ns(bucket);
    }
    return 0;
}
