#include "worker/runner/deployment.h"

#include "engine/base/protobuf.h"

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

static bool checkpoint_fits(const Spate__Checkpoint *checkpoint, const struct plan *plan)
{
    return !checkpoint ||
           (checkpoint_is_well_formed(checkpoint) && checkpoint->key_groups == plan->key_groups &&
            checkpoint->n_operators == plan->operator_count);
}

int layout_validate(const Spate__Layout *layout, const struct plan *plan, struct error *error)
{
    bool fits = layout->n_tables == plan->stage_count && checkpoint_fits(layout->checkpoint, plan);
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

bool *layout_needed_segments(const Spate__Layout *layout, const struct plan *plan, const char *worker)
{
    const Spate__Checkpoint *checkpoint = layout->checkpoint;
    uint32_t slots = plan->key_groups + 1;
    assert(slots > 1);
    bool *is_wanted = memory_new((size_t)plan->stage_count * slots, sizeof *is_wanted);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        if (strcmp(place->worker, worker) != 0)
            continue;
        for (uint32_t group = 0; group < slots; group++)
            is_wanted[place->stage * slots + group] |=
                group == plan->key_groups || layout->tables[place->stage]->owners[group] == place->task;
    }
    bool *is_needed = memory_new(checkpoint->n_segments, sizeof *is_needed);
    for (size_t i = 0; i < checkpoint->n_segments; i++) {
        for (size_t at = 0; at < checkpoint->segments[i]->n_slots && !is_needed[i]; at++) {
            uint32_t slot = checkpoint->segments[i]->slots[at];
            is_needed[i] = is_wanted[plan->operators[slot / slots].stage * slots + slot % slots];
        }
    }
    free(is_wanted);
    return is_needed;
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
    bool has_step = order->kind < SPATE__ORDER__KIND__BARRIER;
    /* A runner that has no layout yet has no task to get a change, and finds it in that layout. */
    if ((!layout && order->kind != SPATE__ORDER__KIND__SET) ||
        (unsigned)order->kind > SPATE__ORDER__KIND__NOTIFY || (has_step && !step_fits(order, layout)))
        return error_set(error, ERROR_FAILED, "an order for task %u does not fit the layout", order->task);
    struct order *copy = memory_new(1, sizeof *copy);
    *copy = (struct order){.kind = order->kind,
                           .barrier = order->barrier,
                           .barrier_flags =
                               (order->suspend ? BARRIER_SUSPENDS : 0) | (order->save ? BARRIER_SAVES : 0)};
    if (has_step)
        copy->step = copy_step(order, layout);
    if (order->kind >= SPATE__ORDER__KIND__SET)
        copy->set = protobuf_copy(&order->base);
    *message = message_new(&(struct message){.kind = MESSAGE_ORDER, .to_task = order->task, .order = copy});
    return 0;
}
