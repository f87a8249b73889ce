/* Whether each task may be where it is, whether its node has room, and what the nodes cost. */
#include <math.h>
#include <string.h>

#include "coordinator/scheduler/evaluator/evaluation.h"

struct node_use {
    uint32_t tasks, free_tasks;
    double cores, free_cores;
    bool is_exclusive;
};

static bool is_held(const struct evaluation *evaluation, uint32_t task)
{
    return evaluation->request->tasks[task].node != INFRASTRUCTURE_NONE;
}

static bool is_pinned_elsewhere(const Spate__Place *place, const char *node)
{
    for (size_t i = 0; i < place->n_pins; i++)
        if (!strcmp(place->pins[i], node))
            return false;
    return place->n_pins > 0;
}

double task_headroom(const struct evaluation *evaluation, const struct placed_task *task)
{
    const struct stage_facts *stage = &evaluation->stages[task->stage];
    if (!stage->place->has_capacity)
        return INFINITY;
    return stage->place->capacity * evaluation->infrastructure->nodes[task->node].speed *
               evaluation->infrastructure->node_configs[task->config].speed -
           stage->rows_in / stage->task_count;
}

static void check_free_task(struct evaluation *evaluation, const struct placed_task *task)
{
    const struct placement_request *request = evaluation->request;
    const struct stage_facts *stage = &evaluation->stages[task->stage];
    const struct node *node = &evaluation->infrastructure->nodes[task->node];
    const char *config = evaluation->infrastructure->node_configs[task->config].name;
    if (!has_bit(node->configs, task->config) ||
        (request->nodes && !has_bit(request->nodes[task->node].configs, task->config)))
        evaluation_object(evaluation, "'%s' is on '%s', which does not offer '%s'", stage->name, node->name,
                          config);
    if (is_pinned_elsewhere(stage->place, node->name))
        evaluation_object(evaluation, "'%s' is on '%s', to which it is not pinned", stage->name, node->name);
    const bool *may_run_on = request->stages ? request->stages[task->stage].may_run_on : NULL;
    if (may_run_on && !may_run_on[task->node])
        evaluation_object(evaluation, "'%s' is on '%s', which lacks its paths", stage->name, node->name);
    for (size_t i = 0; i < stage->place->n_requirements; i++)
        if (task_preference(evaluation, task, stage->place->requirements[i]) <= 0)
            evaluation_object(evaluation, "'%s' is on '%s' as '%s', which fails its requirement of '%s'",
                              stage->name, node->name, config, stage->place->requirements[i]->objective);
    if (task_headroom(evaluation, task) <= 0)
        evaluation_object(evaluation, "'%s' cannot keep up with its input on '%s'", stage->name, node->name);
    if (evaluation->graph->stages[task->stage]->is_pinned)
        for (uint32_t i = 0; i < stage->task_count; i++)
            if (evaluation->placement->tasks[stage->first_task + i].node != task->node)
                evaluation_object(evaluation, "the tasks of '%s' are not all on one node", stage->name);
}

static void check_node(struct evaluation *evaluation, uint32_t index, const struct node_use *use)
{
    const struct node *node = &evaluation->infrastructure->nodes[index];
    struct node_state state = {.free_slots = UINT32_MAX};
    if (evaluation->request->nodes)
        state = evaluation->request->nodes[index];
    if (state.is_taken_exclusively || (use->is_exclusive && (use->tasks > 1 || state.has_tasks)))
        evaluation_object(evaluation, "'%s' is both exclusive and shared", node->name);
    if (use->free_tasks > state.free_slots)
        evaluation_object(evaluation, "'%s' gets %u tasks and has slots for %u", node->name, use->free_tasks,
                          state.free_slots);
    if (use->free_cores > 0 && exceeds(use->free_cores, node->cores - state.used_cores - use->cores))
        evaluation_object(evaluation, "'%s' has %g cores, and %g are reserved", node->name, node->cores,
                          state.used_cores + use->cores + use->free_cores);
}

void evaluate_tasks(struct evaluation *evaluation)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    struct node_use *uses = arena_new(&evaluation->arena, infrastructure->node_count, sizeof *uses);
    for (uint32_t i = 0; i < evaluation->placement->task_count; i++) {
        const struct placed_task *task = &evaluation->placement->tasks[i];
        const struct placed_task *asked = &evaluation->request->tasks[i];
        const struct stage_facts *stage = &evaluation->stages[task->stage];
        const struct node *node = &infrastructure->nodes[task->node];
        bool is_exclusive = infrastructure->node_configs[task->config].is_exclusive;
        double cores = stage->place->has_cores ? stage->place->cores : 0;
        evaluation->placement->cost += node->price * (is_exclusive ? node->cores : cores);

        struct node_use *use = &uses[task->node];
        use->tasks++;
        use->is_exclusive |= is_exclusive;
        if (is_held(evaluation, i)) {
            use->cores += cores;
            if (task->node != asked->node || task->config != asked->config)
                evaluation_object(evaluation, "a running task of '%s' has been moved", stage->name);
        } else {
            use->free_tasks++;
            use->free_cores += cores;
            check_free_task(evaluation, task);
        }
    }
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        if (uses[i].free_tasks)
            check_node(evaluation, i, &uses[i]);
}
