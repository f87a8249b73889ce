/* Compares a stage with its thresholds, and times how long it stays past them. */
#include "coordinator/scaler/internal.h"

/* A stage that was held may scale again once its rate has changed by this factor. */
#define NEW_SITUATION 1.5

enum measure watch_high_measure(struct view view)
{
    enum measure measure = 0;
    while (measure < MEASURE_COUNT && !(view.policy->out.is_set[measure] &&
                                        demand_measure(view, measure) > view.policy->out.values[measure]))
        measure++;
    return measure;
}

enum measure watch_low_measure(struct view view)
{
    enum measure first = MEASURE_COUNT;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!view.policy->in.is_set[measure])
            continue;
        double value = demand_measure(view, measure);
        if (value >= view.policy->in.values[measure] && value > 0)
            return MEASURE_COUNT;
        first = MIN_OF(first, measure);
    }
    return first;
}

/* Latency and backlog are low whenever a stage keeps up. If `in` has only those, `for` counts from when the
 * stage could do with fewer tasks. */
static bool is_low(struct view view)
{
    const bool *is_set = view.policy->in.is_set;
    bool tells_load =
        is_set[MEASURE_BUSY] || is_set[MEASURE_CPU] || is_set[MEASURE_MEMORY] || is_set[MEASURE_RATE];
    return watch_low_measure(view) < MEASURE_COUNT &&
           (tells_load || sizing_tasks(view, true) < view.load->parallelism);
}

void watch_level(struct view view, int64_t now_ns)
{
    struct stage_memory *memory = view.memory;
    enum level level = !is_automatic(view)                        ? LEVEL_NORMAL
                       : watch_high_measure(view) < MEASURE_COUNT ? LEVEL_HIGH
                       : is_low(view)                             ? LEVEL_LOW
                                                                  : LEVEL_NORMAL;
    if (level != memory->level)
        memory->level_since_ns = now_ns;
    memory->level = level;
    double rate = memory->averages.total[MEASURE_RATE];
    if (level == LEVEL_LOW || rate > memory->held_rate * NEW_SITUATION ||
        rate * NEW_SITUATION < memory->held_rate)
        memory->held_until_ns = 0;
    if (level != LEVEL_HIGH && now_ns - memory->level_since_ns > view.policy->sustain_ns)
        memory->trial.parallelism = 0;
}

bool watch_is_due(struct view view, enum level level, int64_t now_ns)
{
    const struct stage_memory *memory = view.memory;
    return memory->level == level && now_ns - memory->level_since_ns >= view.policy->sustain_ns &&
           now_ns >= memory->quiet_until_ns && now_ns >= memory->next_look_ns;
}
