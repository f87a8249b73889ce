/* Decides what to do once a threshold has been passed for long enough. */
#include "coordinator/scaler/internal.h"

/* The last of a backlog is too small to count as one, and still keeps tasks busy. */
#define AFTERMATH_NS (3 * SECOND_NS)

#define LEAST_BALANCE_GAIN 0.1

/* Tasks that proved too few are tried again only with less than this share of the work. */
#define RETURN_SHARE 0.8

struct scaler *scaler_new(uint32_t stage_count)
{
    struct scaler *scaler = memory_new(1, sizeof *scaler);
    scaler->stage_count = stage_count;
    scaler->stages = memory_new(stage_count, sizeof *scaler->stages);
    return scaler;
}

void scaler_free(struct scaler *scaler)
{
    free(scaler->stages);
    free(scaler);
}

void scaler_rest(struct scaler *scaler, uint32_t stage, const struct scale_policy *policy, int64_t now_ns)
{
    struct stage_memory *memory = &scaler->stages[stage];
    memory->level = LEVEL_NORMAL;
    memory->level_since_ns = now_ns;
    memory->quiet_until_ns = now_ns + policy->cooldown_ns;
    memory->told_refusals = 0;
    scaler->sample_count = 0;
}

void scaler_forget_stage(struct scaler *scaler, uint32_t stage)
{
    scaler->stages[stage] = (struct stage_memory){0};
    scaler->sample_count = 0;
}

void scaler_forget_loads(struct scaler *scaler)
{
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++)
        scaler->stages[stage].level = LEVEL_NORMAL;
    scaler->sample_count = 0;
}

static bool decide_balance(struct view view, struct scale_decision *decision)
{
    struct balance balanced = view.load->groups;
    if (!balanced.weights || view.load->parallelism < 2)
        return false;
    balanced.tasks = memory_copy(balanced.tasks, balanced.group_count * sizeof *balanced.tasks);
    balance_groups(&balanced);
    double before = balance_peak(&view.load->groups), after = balance_peak(&balanced);
    free(balanced.tasks);
    if (after > before * (1 - LEAST_BALANCE_GAIN))
        return false;
    decision->kind = DECIDE_BALANCE;
    decision->parallelism = view.load->parallelism;
    reason_add(decision, "; the busiest task has %.0f%% of the load, and will have %.0f%%", 100 * before,
               100 * after);
    return true;
}

static uint32_t most_tasks(struct view view)
{
    uint32_t splits = view.load->open_splits;
    return splits ? MIN_OF(view.policy->maximum, splits) : view.policy->maximum;
}

static void scale_out(struct view view, enum measure measure, uint32_t tasks, struct scale_decision *decision)
{
    struct stage_memory *memory = view.memory;
    uint32_t present = view.load->parallelism;
    decision->kind = DECIDE_SCALE;
    decision->parallelism = MIN_OF(tasks, most_tasks(view));
    decision->is_for_memory = measure == MEASURE_MEMORY;
    reason_add_demand(decision, view);
    if (!memory->trial.parallelism || present >= memory->trial.parallelism * LEAST_JUDGED_GROWTH)
        memory->trial = (struct trial){present, measure, demand_measure(view, measure),
                                       memory->averages.total[MEASURE_RATE]};
    memory->too_few = present;
    memory->too_much_work = sizing_work(view);
}

static void decide_out(const struct scaler *scaler, struct view view, struct scale_decision *decision)
{
    enum measure measure = watch_high_measure(view);
    uint32_t present = view.load->parallelism, needed = sizing_tasks(view, false);
    decision->parallelism = MAX_OF(needed, present + 1);
    reason_add_threshold(decision, view, measure, scaler->now_ns);
    /* With enough tasks on average, one is often busy for a moment by chance. */
    if (needed <= present && measure == MEASURE_BUSY &&
        view.load->lasting_busy <= view.policy->out.values[measure])
        return;
    bool is_held = scaler->now_ns < view.memory->held_until_ns;
    bool could_balance = MIN_OF(needed, most_tasks(view)) <= present || !sizing_falls_short(view) || is_held;
    if (could_balance && measure != MEASURE_MEMORY && decide_balance(view, decision))
        return;
    enum refusal objection = refusal_find_objection(scaler, view, measure, needed, decision);
    if (objection) {
        reason_add_demand(decision, view);
        refusal_tell(view, objection, scaler->now_ns, decision);
    } else if (is_held) {
        view.memory->next_look_ns = scaler->now_ns + LOOK_AGAIN_NS;
    } else if (refusal_step_was_in_vain(view)) {
        refusal_hold(view, scaler->now_ns, decision);
    } else {
        scale_out(view, measure, decision->parallelism, decision);
    }
}

/* A stage that others starve or block has passed no threshold, and would the moment that they scale. */
static void follow(const struct scaler *scaler, struct view view, struct scale_decision *decision)
{
    uint32_t needed = sizing_tasks(view, false);
    if (!is_automatic(view) ||
        scaler->now_ns < MAX_OF(view.memory->quiet_until_ns, view.memory->held_until_ns) ||
        !sizing_falls_short(view) || MIN_OF(needed, most_tasks(view)) <= view.load->parallelism)
        return;
    *decision = (struct scale_decision){0};
    reason_add(decision, "busy %.2f now, and %.2f once the demand reaches it",
               view.load->highest[MEASURE_BUSY], sizing_work(view) / view.load->parallelism);
    scale_out(view, MEASURE_BUSY, needed, decision);
}

static void decide_in(struct view view, int64_t now_ns, struct scale_decision *decision)
{
    const struct stage_memory *memory = view.memory;
    uint32_t needed = MAX_OF(sizing_tasks(view, true), view.policy->minimum);
    if (needed <= memory->too_few && sizing_work(view) > memory->too_much_work * RETURN_SHARE)
        needed = memory->too_few + 1;
    if (needed >= view.load->parallelism)
        return;
    decision->parallelism = needed;
    decision->is_for_memory = view.policy->out.is_set[MEASURE_MEMORY];
    reason_add_threshold(decision, view, watch_low_measure(view), now_ns);
    /* A stage that is held up elsewhere looks idle, and will need its tasks to catch up. */
    if (view.demand->is_behind) {
        reason_add(decision, ", but a spout before it is behind");
        refusal_tell(view, REFUSAL_BEHIND, now_ns, decision);
    } else {
        decision->kind = DECIDE_SCALE;
    }
    reason_add_demand(decision, view);
}

static void enforce_range(struct view view, int64_t now_ns, struct scale_decision *decision)
{
    uint32_t allowed = CLAMP(view.load->parallelism, view.policy->minimum, view.policy->maximum);
    if (!is_automatic(view) || allowed == view.load->parallelism || now_ns < view.memory->quiet_until_ns)
        return;
    *decision = (struct scale_decision){.kind = DECIDE_SCALE, .parallelism = allowed};
    reason_add(decision, "`min` is %u and `max` is %u", view.policy->minimum, view.policy->maximum);
}

/* The demand is taken from the time for which the threshold has been passed, so none from before a step in
 * the load counts. */
static void estimate_for(struct scaler *scaler, struct view view)
{
    demand_estimate(scaler, MAX_OF(view.memory->level_since_ns, scaler->now_ns - view.policy->sustain_ns));
}

static bool decide_all_out(struct scaler *scaler, struct scale_decision *decisions)
{
    bool is_growing = false;
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        struct view view = view_of(scaler, stage);
        if (!watch_is_due(view, LEVEL_HIGH, scaler->now_ns))
            continue;
        if (!is_growing)
            estimate_for(scaler, view);
        decide_out(scaler, view, &decisions[stage]);
        is_growing |= decisions[stage].kind == DECIDE_SCALE;
    }
    for (uint32_t stage = 0; is_growing && stage < scaler->stage_count; stage++) {
        if (decisions[stage].kind == DECIDE_NOTHING)
            follow(scaler, view_of(scaler, stage), &decisions[stage]);
        scaler->stages[stage].level = LEVEL_NORMAL;
    }
    return is_growing;
}

/* That tasks were busy until now says nothing of the load. */
static void end_catching_up(struct scaler *scaler)
{
    scaler->is_catching_up = false;
    for (struct stage_memory *memory = scaler->stages; memory < scaler->stages + scaler->stage_count;
         memory++) {
        if (memory->level == LEVEL_HIGH)
            memory->level_since_ns = scaler->now_ns;
    }
}

static void number_decision(struct scaler *scaler, struct scale_decision *decisions)
{
    uint32_t number = scaler->decision_count + 1;
    for (struct scale_decision *decision = decisions; decision < decisions + scaler->stage_count;
         decision++) {
        if (decision->kind != DECIDE_SCALE && decision->kind != DECIDE_BALANCE)
            continue;
        struct scale_decision plain = *decision;
        decision->reason[0] = '\0';
        reason_add(decision, "decision %u: %s", number, plain.reason);
        scaler->decision_count = number;
    }
}

void scaler_observe(struct scaler *scaler, const struct stage_load *loads, int64_t now_ns,
                    struct scale_decision *decisions)
{
    scaler->loads = loads;
    demand_take_sample(scaler, now_ns);
    demand_estimate(scaler, now_ns);
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        decisions[stage] = (struct scale_decision){.kind = DECIDE_NOTHING};
        watch_level(view_of(scaler, stage), now_ns);
        if (scaler->stages[stage].demand.is_behind)
            scaler->behind_ns = now_ns;
    }
    if (scaler->is_catching_up && now_ns - scaler->behind_ns > AFTERMATH_NS)
        end_catching_up(scaler);
    if (decide_all_out(scaler, decisions))
        scaler->is_catching_up = scaler->behind_ns == now_ns;
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        struct view view = view_of(scaler, stage);
        if (watch_is_due(view, LEVEL_LOW, now_ns)) {
            estimate_for(scaler, view);
            decide_in(view, now_ns, &decisions[stage]);
        }
        if (decisions[stage].kind != DECIDE_SCALE)
            enforce_range(view, now_ns, &decisions[stage]);
    }
    number_decision(scaler, decisions);
}
