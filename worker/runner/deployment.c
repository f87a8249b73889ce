#include "worker/runner/deployment.h"

/* The most tasks that an attempt can ever have had, so that a table by id stays small. */
enum {
    MAX_TASK_ID = 1 << 22
};

const Spate__TaskPlace *layout_find_task(const Spate__Layout *layout, uint32_t task)
{
    for (size_t i = 0; i < layout->n_tasks; i++) {
        if (layout->tasks[i]->task == task)
            return layout->tasks[i];
    }
    return NULL;
}

static bool tables_fit(const Spate__Layout *layout, const struct plan *plan, uint32_t id_count)
{
    uint32_t *stage_after =
        memory_new(id_count, sizeof *stage_after); /* the stage plus one, so that 0 is none */
    bool fits = true;
    for (size_t i = 0; i < layout->n_tasks; i++) {
        fits &= stage_after[layout->tasks[i]->task] == 0;
        stage_after[layout->tasks[i]->task] = layout->tasks[i]->stage + 1;
    }
    for (uint32_t stage = 0; stage < plan->stage_count; stage++) {
        const Spate__RoutingTable *table = layout->tables[stage];
        fits &= table->n_owners == plan->key_groups;
        for (size_t group = 0; group < table->n_owners; group++)
            fits &= table->owners[group] < id_count && stage_after[table->owners[group]] == stage + 1;
    }
    free(stage_after);
    return fits;
}

int layout_validate(const Spate__Layout *layout, const struct plan *plan, struct error *error)
{
    bool fits = layout->n_tables == plan->stage_count;
    uint32_t id_count = 0;
    for (size_t i = 0; fits && i < layout->n_tasks; i++) {
        fits = layout->tasks[i]->task < MAX_TASK_ID && layout->tasks[i]->stage < plan->stage_count;
        id_count = MAX_OF(id_count, layout->tasks[i]->task + 1);
    }
    if (fits && tables_fit(layout, plan, id_count))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "the topology has another shape on this worker than where it was submitted; "
                     "check that both run the same version, and what ${env:...} gives here");
}

static bool step_fits(const Spate__Order *order, const Spate__Layout *layout)
{
    const Spate__Step *step = order->step;
    const Spate__TaskPlace *giver = step ? layout_find_task(layout, step->from_task) : NULL;
    if (!giver || giver->stage != step->stage || step->to_task == step->from_task)
        return false;
    for (size_t i = 0; i < step->n_groups; i++) {
        if (step->groups[i] >= layout->tables[step->stage]->n_owners)
            return false;
    }
    /* The giver is prepared before a new receiver is placed. */
    const Spate__TaskPlace *receiver = layout_find_task(layout, step->to_task);
    return receiver ? receiver->stage == step->stage : order->task == step->from_task;
}

static struct step copy_step(const Spate__Order *order, const Spate__Layout *layout)
{
    const Spate__Step *step = order->step;
    const Spate__TaskPlace *own = layout_find_task(layout, order->task);
    const Spate__TaskPlace *receiver = layout_find_task(layout, step->to_task);
    return (struct step){
        .id = step->id,
        .stage = step->stage,
        .from_task = step->from_task,
        .to_task = step->to_task,
        .to_is_new = step->to_is_new,
        .to_is_local = own && receiver && strcmp(own->worker, receiver->worker) == 0,
        .from_retires = step->from_retires,
        .group_count = (uint32_t)step->n_groups,
        .groups = memory_copy(step->groups, step->n_groups * sizeof *step->groups),
    };
}

int order_to_message(const Spate__Order *order, const Spate__Layout *layout, struct message **message,
                     struct error *error)
{
    bool is_barrier = order->kind == SPATE__ORDER__KIND__BARRIER;
    if (!layout || (unsigned)order->kind > SPATE__ORDER__KIND__BARRIER ||
        (!is_barrier && !step_fits(order, layout)))
        return error_set(error, ERROR_FAILED, "an order for task %u does not fit the layout", order->task);
    struct order *copy = memory_new(1, sizeof *copy);
    *copy = (struct order){.kind = order->kind, .barrier = order->barrier, .suspend = order->suspend};
    if (!is_barrier)
        copy->step = copy_step(order, layout);
    *message = message_new(&(struct message){.kind = MESSAGE_ORDER, .to_task = order->task, .order = copy});
    return 0;
}

Spate__TaskMetrics *task_describe(const struct task *task, const struct plan *plan, uint32_t id,
                                  uint32_t stage, struct arena *arena)
{
    Spate__TaskMetrics *metrics = arena_new(arena, 1, sizeof *metrics);
    spate__task_metrics__init(metrics);
    metrics->task = id;
    metrics->watermark = task_read_watermark(task);
    metrics->has_watermark = metrics->watermark != INT64_MIN;
    metrics->backlog = chain_read_backlog(task_chain(task));
    metrics->n_operators = plan->stages[stage].operator_count;
    metrics->operators = arena_new(arena, metrics->n_operators, sizeof *metrics->operators);
    for (uint32_t i = 0; i < metrics->n_operators; i++) {
        struct chain_counters counters = chain_read_counters(task_chain(task), i);
        Spate__TaskMetrics__Operator *counts = metrics->operators[i] = arena_new(arena, 1, sizeof *counts);
        spate__task_metrics__operator__init(counts);
        counts->rows_in = counters.rows_in;
        counts->rows_out = counters.rows_out;
        counts->rejected = counters.rejected;
        counts->state_bytes = counters.state_bytes;
    }
    return metrics;
}
