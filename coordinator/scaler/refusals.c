/* The reasons not to scale a stage that has passed a threshold. */
#include "coordinator/scaler/internal.h"

#define HOLD_NS (300 * SECOND_NS)
#define RETELL_NS (600 * SECOND_NS)

/* A step has helped if it brought this share of what its tasks promised. */
#define LEAST_HELP 0.25

#define BOTTLENECK_BUSY 0.5

void refusal_tell(struct view view, enum refusal refusal, int64_t now_ns, struct scale_decision *decision)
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

bool refusal_step_was_in_vain(struct view view)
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

void refusal_hold(struct view view, int64_t now_ns, struct scale_decision *decision)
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
    refusal_tell(view, REFUSAL_NO_HELP, now_ns, decision);
}

enum refusal refusal_find_objection(const struct scaler *scaler, struct view view, enum measure measure,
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
