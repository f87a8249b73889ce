/* Watches the thresholds, and decides what to do once one has been passed for long enough. */
#include <math.h>

#include "coordinator/scaler/internal.h"

#define HOLD_NS (300 * SECOND_NS)
#define RETELL_NS (600 * SECOND_NS)
#define LOOK_AGAIN_NS SECOND_NS

/* The last of a backlog is too small to count as one, and still keeps tasks busy. */
#define AFTERMATH_NS (3 * SECOND_NS)

/* A step has helped if it brought this share of what its tasks promised. Smaller steps than the next are lost
 * in noise, and are judged together with those that follow. */
#define LEAST_HELP 0.25
#define LEAST_JUDGED_GROWTH 1.2

/* A stage that was held may scale again once its rate has changed by this factor. */
#define NEW_SITUATION 1.5

#define LEAST_BALANCE_GAIN 0.1
#define BOTTLENECK_BUSY 0.5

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

/* ---- When ---- */

/* The first that is above its `out`, or MEASURE_COUNT. */
static enum measure high_measure(struct view view)
{
    enum measure measure = 0;
    while (measure < MEASURE_COUNT && !(view.policy->out.is_set[measure] &&
                                        demand_measure(view, measure) > view.policy->out.values[measure]))
        measure++;
    return measure;
}

/* The first of `in` if all are below it, or MEASURE_COUNT. */
static enum measure low_measure(struct view view)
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

static bool is_automatic(struct view view)
{
    return view.policy->is_on && !view.load->has_finished;
}

static void watch(struct view view, int64_t now_ns)
{
    struct stage_memory *memory = view.memory;
    enum level level = !is_automatic(view)                  ? LEVEL_NORMAL
                       : high_measure(view) < MEASURE_COUNT ? LEVEL_HIGH
                       : low_measure(view) < MEASURE_COUNT  ? LEVEL_LOW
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

static bool is_due(struct view view, enum level level, int64_t now_ns)
{
    const struct stage_memory *memory = view.memory;
    return memory->level == level && now_ns - memory->level_since_ns >= view.policy->sustain_ns &&
           now_ns >= memory->quiet_until_ns && now_ns >= memory->next_look_ns;
}

/* ---- Refusals ---- */

static void refuse(struct view view, enum refusal refusal, int64_t now_ns, struct scale_decision *decision)
{
    struct stage_memory *memory = view.memory;
    if (now_ns >= memory->retell_ns) {
        memory->told_refusals = 0;
        memory->retell_ns = now_ns + RETELL_NS;
    }
    decision->kind = memory->told_refusals & refusal ? DECIDE_NOTHING : DECIDE_REFUSE;
    memory->told_refusals |= refusal;
    memory->next_look_ns = now_ns + LOOK_AGAIN_NS;
}

static bool last_step_was_in_vain(struct view view)
{
    const struct trial *trial = &view.memory->trial;
    double growth = trial->parallelism ? (double)view.load->parallelism / trial->parallelism : 0;
    if (growth < LEAST_JUDGED_GROWTH)
        return false;
    double rate = view.memory->averages.total[MEASURE_RATE], value = demand_measure(view, trial->measure);
    /* State that keeps growing says nothing against the step that spread it. */
    return trial->measure != MEASURE_MEMORY && rate < trial->rate * (1 + (growth - 1) * LEAST_HELP) &&
           value > trial->value * (1 - (1 - 1 / growth) * LEAST_HELP);
}

static void hold(struct view view, int64_t now_ns, struct scale_decision *decision)
{
    struct stage_memory *memory = view.memory;
    memory->held_until_ns = now_ns + HOLD_NS;
    memory->held_rate = memory->averages.total[MEASURE_RATE];
    reason_add(decision, ", but going from %u to %u tasks did not help: %.0f rows/s before, and %.0f after",
               memory->trial.parallelism, view.load->parallelism, memory->trial.rate, memory->held_rate);
    if (view.load->hottest_share * view.load->parallelism > 1)
        reason_add(decision, "; %s has %.0f%% of the rows", view.load->hottest,
                   100 * view.load->hottest_share);
    memory->trial.parallelism = 0;
    refuse(view, REFUSAL_NO_HELP, now_ns, decision);
}

/* Why a stage that is above a threshold should stay as it is, or 0. */
static enum refusal find_objection(const struct scaler *scaler, struct view view, enum measure measure,
                                   uint32_t needed, struct scale_decision *decision)
{
    const struct stage_load *load = view.load;
    bool has_enough = needed <= load->parallelism;
    if (has_enough && measure != MEASURE_MEMORY && sizing_is_bound_by_hot_key(view)) {
        reason_add(decision, ", but more tasks would not help: %s is hot, with %.0f%% of the rows",
                   load->hottest, 100 * load->hottest_share);
        return REFUSAL_HOT_KEY;
    }
    if (load->parallelism >= view.policy->maximum) {
        reason_add(decision, ", but `max` allows no more tasks");
        return REFUSAL_AT_LIMIT;
    }
    if (load->open_splits && load->parallelism >= load->open_splits) {
        reason_add(decision, ", but it has only %u splits to share out", load->open_splits);
        return REFUSAL_NO_SPLITS;
    }
    if (scaler->is_catching_up && !sizing_falls_short(view) && sizing_is_gaining(view)) {
        reason_add(decision, ", but it is catching up, and has enough tasks for that");
        return REFUSAL_CATCHING_UP;
    }
    bool is_symptom = measure == MEASURE_LATENCY || measure == MEASURE_BACKLOG;
    if (has_enough && is_symptom && load->highest[MEASURE_BUSY] < BOTTLENECK_BUSY) {
        reason_add(decision, ", but at busy %.2f it is not what holds the rows up",
                   load->highest[MEASURE_BUSY]);
        return REFUSAL_NOT_THE_CAUSE;
    }
    return 0;
}

/* ---- Decisions ---- */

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
    enum measure measure = high_measure(view);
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
    enum refusal objection = find_objection(scaler, view, measure, needed, decision);
    if (objection) {
        reason_add_demand(decision, view);
        refuse(view, objection, scaler->now_ns, decision);
    } else if (is_held) {
        view.memory->next_look_ns = scaler->now_ns + LOOK_AGAIN_NS;
    } else if (last_step_was_in_vain(view)) {
        hold(view, scaler->now_ns, decision);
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
    reason_add_threshold(decision, view, low_measure(view), now_ns);
    /* A stage that is held up elsewhere looks idle, and will need its tasks to catch up. */
    if (view.demand->is_behind) {
        reason_add(decision, ", but a spout before it is behind");
        refuse(view, REFUSAL_BEHIND, now_ns, decision);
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
        if (!is_due(view, LEVEL_HIGH, scaler->now_ns))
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
        watch(view_of(scaler, stage), now_ns);
        if (scaler->stages[stage].demand.is_behind)
            scaler->behind_ns = now_ns;
    }
    if (scaler->is_catching_up && now_ns - scaler->behind_ns > AFTERMATH_NS)
        end_catching_up(scaler);
    if (decide_all_out(scaler, decisions))
        scaler->is_catching_up = scaler->behind_ns == now_ns;
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        struct view view = view_of(scaler, stage);
        if (is_due(view, LEVEL_LOW, now_ns)) {
            estimate_for(scaler, view);
            decide_in(view, now_ns, &decisions[stage]);
        }
        if (decisions[stage].kind != DECIDE_SCALE)
            enforce_range(view, now_ns, &decisions[stage]);
    }
    number_decision(scaler, decisions);
}
