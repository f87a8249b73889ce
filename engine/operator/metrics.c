/* An operator's own counters and gauges. */
#include <math.h>

#include "engine/operator/instance.h"

static bool is_valid_name(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789");
    return name[0] >= 'a' && name[size] == '\0' && size <= SPATE_MAX_METRIC_NAME_BYTES;
}

static struct member_metric *add_metric(spate_task *task, const char *name, bool is_gauge)
{
    if (!is_valid_name(name)) {
        spate_give_up(
            task,
            "the name of a metric has 1 to %d of a-z, 0-9 and '_', and no digit or '_' first, unlike '%.80s'",
            SPATE_MAX_METRIC_NAME_BYTES, name);
        return NULL;
    }
    if (task->metric_count == SPATE_MAX_METRICS) {
        spate_give_up(task, "with '%s' it has more than %d metrics", name, SPATE_MAX_METRICS);
        return NULL;
    }
    if (!task->metrics)
        task->metrics = memory_new(SPATE_MAX_METRICS, sizeof *task->metrics);
    struct member_metric *metric = &task->metrics[task->metric_count];
    memcpy(metric->name, name, strlen(name));
    metric->is_gauge = is_gauge;
    task->metric_count++; /* last, since it shows the metric to other threads */
    return metric;
}

/* NULL after misuse. */
static struct member_metric *find_metric(spate_task *task, const char *name, bool is_gauge)
{
    name = name ? name : "";
    for (uint32_t i = 0, count = task->metric_count; i < count; i++) {
        struct member_metric *metric = &task->metrics[i];
        if (strcmp(metric->name, name) != 0)
            continue;
        if (metric->is_gauge == is_gauge)
            return metric;
        spate_give_up(task, "it used the metric '%s' both as a counter and as a gauge", name);
        return NULL;
    }
    return add_metric(task, name, is_gauge);
}

void spate_counter_add(spate_task *task, const char *name, int64_t amount)
{
    struct member_metric *metric = find_metric(task, name, false);
    if (metric && amount < 0)
        spate_give_up(task, "the counter '%s' cannot go down; use a gauge", name);
    else if (metric)
        counter_add(&metric->count, (uint64_t)amount);
}

void spate_gauge_set(spate_task *task, const char *name, double value)
{
    struct member_metric *metric = find_metric(task, name, true);
    if (metric && isfinite(value))
        atomic_store_explicit(&metric->level, value, memory_order_relaxed);
}

Spate__Metric **member_describe_metrics(const spate_task *task, struct arena *arena, size_t *count)
{
    *count = task->metric_count;
    Spate__Metric **described = arena_new(arena, *count, sizeof *described);
    for (size_t i = 0; i < *count; i++) {
        const struct member_metric *metric = &task->metrics[i];
        described[i] = arena_new(arena, 1, sizeof **described);
        spate__metric__init(described[i]);
        described[i]->name = arena_text(arena, metric->name);
        described[i]->count = metric->count;
        described[i]->has_level = metric->is_gauge;
        described[i]->level = metric->level;
    }
    return described;
}
