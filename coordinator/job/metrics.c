#include "coordinator/job/metrics.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void add_one(struct metric_sums *sums, const struct metric_sum *more)
{
    for (struct metric_sum *sum = sums->sums; sum < sums->sums + sums->count; sum++) {
        if (strcmp(sum->name, more->name) == 0) {
            sum->count += more->count;
            sum->level += more->level;
            return;
        }
    }
    if (sums->count < COUNT_OF(sums->sums))
        sums->sums[sums->count++] = *more;
}

void metric_sums_add(struct metric_sums *sums, const struct metric_sums *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        add_one(sums, &more->sums[i]);
}

void metric_sums_read(struct metric_sums *sums, Spate__Metric *const *more, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct metric_sum one = {
            .is_gauge = more[i]->has_level, .count = more[i]->count, .level = more[i]->level};
        snprintf(one.name, sizeof one.name, "%s", more[i]->name);
        add_one(sums, &one);
    }
}

void metric_sums_drop_gauges(struct metric_sums *sums)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < sums->count; i++) {
        if (!sums->sums[i].is_gauge)
            sums->sums[kept++] = sums->sums[i];
    }
    sums->count = kept;
}

Spate__Metric **metric_sums_describe(const struct metric_sums *sums, struct arena *arena, size_t *count)
{
    *count = sums->count;
    Spate__Metric **described = arena_new(arena, sums->count, sizeof *described);
    for (uint32_t i = 0; i < sums->count; i++) {
        described[i] = arena_new(arena, 1, sizeof **described);
        spate__metric__init(described[i]);
        described[i]->name = arena_text(arena, sums->sums[i].name);
        described[i]->count = sums->sums[i].count;
        described[i]->has_level = sums->sums[i].is_gauge;
        described[i]->level = sums->sums[i].level;
    }
    return described;
}

json_t *metric_sums_json(const struct metric_sums *sums)
{
    json_t *json = json_object();
    for (const struct metric_sum *sum = sums->sums; sum < sums->sums + sums->count; sum++) {
        json_object_set_new(json, sum->name,
                            !sum->is_gauge         ? json_integer((json_int_t)MIN_OF(sum->count, INT64_MAX))
                            : isfinite(sum->level) ? json_real(sum->level)
                                                   : json_null());
    }
    return json;
}
