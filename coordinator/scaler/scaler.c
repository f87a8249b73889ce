#include "coordinator/scaler/scaler.h"

#include <math.h>
#include <stdio.h>

#include "engine/base/clock.h"

/* Aims midway between the thresholds, so that a small change in load crosses neither. */
static uint32_t tasks_needed(const struct scale_policy *policy, const struct stage_load *load)
{
    double tasks =
        ceil(load->total / ((policy->out.values[MEASURE_BUSY] + policy->in.values[MEASURE_BUSY]) / 2));
    return (uint32_t)CLAMP(tasks, policy->minimum, policy->maximum);
}

static struct scale_decision decide_out(struct scaler *scaler, const struct scale_policy *policy,
                                        const struct stage_load *load, double seconds)
{
    struct scale_decision decision = {.kind = DECIDE_SCALE, .parallelism = tasks_needed(policy, load)};
    decision.parallelism = MAX_OF(decision.parallelism, load->parallelism + 1);
    bool is_at_limit = load->parallelism >= policy->maximum;
    if (is_at_limit) {
        decision.kind = scaler->has_reported_limit ? DECIDE_NOTHING : DECIDE_AT_LIMIT;
        scaler->has_reported_limit = true;
    }
    snprintf(decision.reason, sizeof decision.reason, "busy %.2f, above %.2f for %.1fs%s", load->busiest,
             policy->out.values[MEASURE_BUSY], seconds,
             is_at_limit ? ", but `max` allows no more tasks" : "");
    return decision;
}

static struct scale_decision decide_in(const struct scale_policy *policy, const struct stage_load *load,
                                       double seconds)
{
    struct scale_decision decision = {.parallelism = tasks_needed(policy, load)};
    decision.kind = decision.parallelism < load->parallelism ? DECIDE_SCALE : DECIDE_NOTHING;
    snprintf(decision.reason, sizeof decision.reason, "busy %.2f, below %.2f for %.1fs", load->busiest,
             policy->in.values[MEASURE_BUSY], seconds);
    return decision;
}

struct scale_decision scaler_observe(struct scaler *scaler, const struct scale_policy *policy,
                                     const struct stage_load *load, int64_t now_ns)
{
    /* A stage that is held up elsewhere looks idle, and will need its tasks to catch up. */
    bool is_low = load->busiest < policy->in.values[MEASURE_BUSY] && !load->is_behind;
    unsigned level = load->busiest > policy->out.values[MEASURE_BUSY] ? LOAD_HIGH
                     : is_low                                         ? LOAD_LOW
                                                                      : LOAD_NORMAL;
    if (level != scaler->level) {
        scaler->level = level;
        scaler->level_since_ns = now_ns;
    }

    int64_t lasted_ns = now_ns - scaler->level_since_ns;
    if (level == LOAD_NORMAL || lasted_ns < policy->sustain_ns || now_ns < scaler->quiet_until_ns)
        return (struct scale_decision){.kind = DECIDE_NOTHING};
    double seconds = (double)lasted_ns / SECOND_NS;
    return level == LOAD_HIGH ? decide_out(scaler, policy, load, seconds) : decide_in(policy, load, seconds);
}

void scaler_rest(struct scaler *scaler, const struct scale_policy *policy, int64_t now_ns)
{
    *scaler = (struct scaler){.quiet_until_ns = now_ns + policy->cooldown_ns};
}
