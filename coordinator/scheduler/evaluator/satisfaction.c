/* The preferences that tasks and streams earn, and the bounds on their product. */
#include <math.h>
#include <string.h>

#include "coordinator/scheduler/evaluator/evaluation.h"

double preference_for(const Spate__Requirement *requirement, const char *value)
{
    for (size_t i = 0; i < requirement->n_values; i++)
        if (!strcmp(requirement->values[i], value))
            return requirement->preferences[i];
    return 0;
}

/* The best of what they offer for its objective, or `otherwise` if they say nothing of it. */
static double preference_among(const Spate__Requirement *requirement, const struct offers *offers,
                               double otherwise)
{
    double best = -1;
    for (uint32_t i = 0; i < offers->count; i++)
        if (!strcmp(offers->items[i].objective, requirement->objective))
            best = fmax(best, preference_for(requirement, offers->items[i].value));
    return best < 0 ? otherwise : best;
}

double task_preference(const struct evaluation *evaluation, const struct placed_task *task,
                       const Spate__Requirement *requirement)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    return preference_among(requirement, &infrastructure->node_configs[task->config].offers,
                            preference_among(requirement, &infrastructure->nodes[task->node].offers, 0));
}

double stream_preference(const struct evaluation *evaluation, const struct placed_stream *stream,
                         const Spate__Requirement *requirement)
{
    return preference_among(requirement, &evaluation->infrastructure->link_configs[stream->config].offers, 0);
}

static bool is_in_scope(const struct infrastructure *infrastructure, const char *scope, const char *objective)
{
    if (!strcmp(scope, "all") || !strcmp(scope, objective))
        return true;
    for (uint32_t i = 0; i < infrastructure->category_count; i++) {
        const struct category *category = &infrastructure->categories[i];
        for (uint32_t j = 0; j < category->objective_count && !strcmp(category->name, scope); j++)
            if (!strcmp(category->objectives[j], objective))
                return true;
    }
    return false;
}

/* A requirement that is failed outright is either objected to elsewhere or excused, so it is left out. */
static double penalty_of(double preference)
{
    return preference > 0 ? -log(preference) : 0;
}

static double tasks_penalty(const struct evaluation *evaluation, const struct stage_facts *stage,
                            const char *scope)
{
    double sum = 0;
    for (size_t i = 0; i < stage->place->n_requirements; i++) {
        const Spate__Requirement *requirement = stage->place->requirements[i];
        if (!is_in_scope(evaluation->infrastructure, scope, requirement->objective))
            continue;
        for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++)
            sum += penalty_of(task_preference(evaluation, &evaluation->placement->tasks[task], requirement));
    }
    return sum;
}

static double stream_penalty(const struct evaluation *evaluation, size_t index, const char *scope)
{
    const Spate__Graph__Stream *stream = evaluation->graph->streams[index];
    double sum = 0;
    for (size_t i = 0; i < stream->n_requirements; i++) {
        const Spate__Requirement *requirement = stream->requirements[i];
        if (!is_in_scope(evaluation->infrastructure, scope, requirement->objective))
            continue;
        for (size_t j = 0; j < count_pairs(evaluation, stream); j++)
            sum += penalty_of(stream_preference(evaluation, evaluation->pairs[index][j].placed, requirement));
    }
    return sum;
}

/* -ln of the satisfaction of one stage and its input streams, or of all if `only` is NULL. */
static double penalty_within(const struct evaluation *evaluation, const struct stage_facts *only,
                             const char *scope)
{
    const Spate__Graph *graph = evaluation->graph;
    double sum = 0;
    for (size_t i = 0; i < graph->n_stages; i++)
        if (!only || only == &evaluation->stages[i])
            sum += tasks_penalty(evaluation, &evaluation->stages[i], scope);
    for (size_t i = 0; i < graph->n_streams; i++)
        if (!only || only == &evaluation->stages[stage_of(evaluation, graph->streams[i]->to_operator)])
            sum += stream_penalty(evaluation, i, scope);
    return sum;
}

static void check_bound(struct evaluation *evaluation, const struct stage_facts *only,
                        const Spate__SatisfactionBound *bound)
{
    double penalty = penalty_within(evaluation, only, bound->scope);
    *ARRAY_PUSH(evaluation->placement->bound_satisfactions, evaluation->placement->bound_count) =
        exp(-penalty);
    if (bound->least > 0 && exceeds(penalty, -log(bound->least)))
        evaluation_object(evaluation, "the satisfaction of '%s' in '%s' is %g, and must be at least %g",
                          only ? only->name : evaluation->graph->name, bound->scope, exp(-penalty),
                          bound->least);
}

void evaluate_satisfaction(struct evaluation *evaluation)
{
    const Spate__PlacementGoal *goal = evaluation->request->goal;
    evaluation->placement->satisfaction = exp(-penalty_within(evaluation, NULL, "all"));
    for (size_t i = 0; goal && i < goal->n_bounds; i++)
        check_bound(evaluation, NULL, goal->bounds[i]);
    for (size_t i = 0; i < evaluation->graph->n_stages; i++)
        for (size_t j = 0; j < evaluation->stages[i].place->n_bounds; j++)
            check_bound(evaluation, &evaluation->stages[i], evaluation->stages[i].place->bounds[j]);
}
