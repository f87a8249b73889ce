/* Turns a stage's demand into a number of tasks. */
#include <math.h>

#include "coordinator/scaler/internal.h"

/* While it catches up a task may work this much. Keys arrive unevenly, so all of its time is out of reach. */
#define RUSH_BUSY 0.9

/* A rescale aims this far from `in` towards `out`. */
#define AIM 0.8
#define USUAL_IN_SHARE 0.375

/* A need that is this little over a whole number of tasks is noise. */
#define ROUNDING 0.02

#define NEARLY_ALL 0.9
#define RATE_NOISE 0.05
#define CATCH_UP_PATIENCE 2

#define MOST_TASKS 1e6

static const enum measure divisible_measures[] = {MEASURE_CPU, MEASURE_MEMORY, MEASURE_RATE};

static uint32_t round_up(double tasks)
{
    return (uint32_t)CLAMP(ceil(tasks - ROUNDING), 0, MOST_TASKS);
}

static double expected_total(struct view view, enum measure measure)
{
    if (measure == MEASURE_MEMORY)
        return view.load->total[measure];
    return view.memory->averages.total[measure] * MIN_OF(view.demand->growth, view.demand->ceiling);
}

double sizing_work(struct view view)
{
    return expected_total(view, MEASURE_BUSY);
}

static double rush_work(struct view view)
{
    double catch_up_s = (double)MAX_OF(view.policy->catch_up_ns, 1) / SECOND_NS;
    double growth = view.demand->growth + view.demand->lag_s / catch_up_s;
    return view.memory->averages.total[MEASURE_BUSY] * MIN_OF(growth, view.demand->ceiling);
}

/* A group that is too much for one task gets one to itself, and more tasks help only with the rest. */
static uint32_t tasks_for(struct view view, double total, double per_task)
{
    double hottest = total * view.load->hottest_share;
    return hottest > per_task ? 1 + round_up((total - hottest) / per_task) : round_up(total / per_task);
}

static double aim_of(const struct scale_policy *policy, enum measure measure)
{
    double out = policy->out.values[measure];
    double in = policy->in.is_set[measure] ? policy->in.values[measure] : out * USUAL_IN_SHARE;
    return in + (out - in) * AIM;
}

/* Latency and backlog say that there is too much work, and not how much. */
static bool goes_by_work(const struct scale_policy *policy)
{
    const bool *is_set = policy->out.is_set;
    return is_set[MEASURE_BUSY] || is_set[MEASURE_LATENCY] || is_set[MEASURE_BACKLOG];
}

uint32_t sizing_tasks(struct view view, bool is_scaling_in)
{
    uint32_t tasks = 1;
    if (is_scaling_in || goes_by_work(view.policy)) {
        uint32_t steady = tasks_for(view, sizing_work(view), view.policy->target);
        uint32_t rushing = tasks_for(view, rush_work(view), MAX_OF(RUSH_BUSY, view.policy->target));
        tasks = MAX_OF(MAX_OF(steady, rushing), 1);
    }
    for (size_t i = 0; i < COUNT_OF(divisible_measures); i++) {
        enum measure measure = divisible_measures[i];
        double total = expected_total(view, measure), aim = aim_of(view.policy, measure);
        if (!view.policy->out.is_set[measure] || aim <= 0)
            continue;
        uint32_t needed = measure == MEASURE_MEMORY ? round_up(total / aim) : tasks_for(view, total, aim);
        tasks = MAX_OF(tasks, needed);
    }
    return tasks;
}

bool sizing_falls_short(struct view view)
{
    const struct thresholds *out = &view.policy->out;
    double tasks = view.load->parallelism;
    double most_busy = out->is_set[MEASURE_BUSY] ? out->values[MEASURE_BUSY] : RUSH_BUSY;
    bool falls_short =
        goes_by_work(view.policy) && (sizing_work(view) > most_busy * tasks || rush_work(view) > tasks);
    for (size_t i = 0; i < COUNT_OF(divisible_measures); i++) {
        enum measure measure = divisible_measures[i];
        falls_short |= out->is_set[measure] && expected_total(view, measure) > out->values[measure] * tasks;
    }
    return falls_short;
}

bool sizing_is_gaining(struct view view)
{
    double gain = MAX_OF(1 - view.demand->growth, RATE_NOISE);
    return view.demand->lag_s < gain * CATCH_UP_PATIENCE * (double)view.policy->catch_up_ns / SECOND_NS;
}

bool sizing_is_bound_by_hot_key(struct view view)
{
    /* It makes up nearly all of the busiest task's work. */
    const struct stage_load *load = view.load;
    return load->groups.weights && load->hottest_share > NEARLY_ALL * balance_peak(&load->groups);
}
