/* Lays a placement out by stage and pair of tasks, checks that it is whole, and has each part judged. */
#include "coordinator/scheduler/evaluator/evaluation.h"

#include <stdarg.h>

static const Spate__Place no_place = SPATE__PLACE__INIT;

void evaluation_object(struct evaluation *evaluation, const char *format, ...)
{
    if (evaluation->is_broken)
        return;
    evaluation->is_broken = true;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(evaluation->error, ERROR_NO_PLACEMENT, format, arguments);
    va_end(arguments);
}

static void find_rates(struct evaluation *evaluation, uint32_t index)
{
    struct stage_facts *stage = &evaluation->stages[index];
    const struct stage_state *states = evaluation->request->stages;
    if (states && states[index].has_rates) {
        stage->rows_in = states[index].rows_in;
        stage->rows_out = states[index].rows_out;
        return;
    }
    stage->rows_in = evaluation->graph->stages[index]->n_inputs ? 0 : stage->place->rate;
    for (size_t i = 0; i < evaluation->graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = evaluation->graph->streams[i];
        if (stage_of(evaluation, stream->to_operator) == index)
            stage->rows_in += evaluation->stages[stage_of(evaluation, stream->from_operator)].rows_out *
                              (stream->is_broadcast ? stage->task_count : 1);
    }
    stage->rows_out = stage->rows_in * (stage->place->has_selectivity ? stage->place->selectivity : 1);
}

static void describe_stages(struct evaluation *evaluation)
{
    const Spate__Graph *graph = evaluation->graph;
    evaluation->stages = arena_new(&evaluation->arena, graph->n_stages, sizeof *evaluation->stages);
    for (size_t i = graph->n_operators; i--;) {
        struct stage_facts *stage = &evaluation->stages[graph->operators[i]->stage];
        stage->name = graph->operators[i]->name;
        stage->place = graph->operators[i]->place ? graph->operators[i]->place : &no_place;
    }
    for (uint32_t task = evaluation->request->task_count; task--;) {
        struct stage_facts *stage = &evaluation->stages[evaluation->request->tasks[task].stage];
        stage->first_task = task;
        stage->task_count++;
    }
    for (uint32_t i = 0; i < graph->n_stages; i++)
        find_rates(evaluation, i);
}

static void check_task_list(struct evaluation *evaluation)
{
    const struct placement_request *request = evaluation->request;
    if (evaluation->placement->task_count != request->task_count)
        evaluation_object(evaluation, "it places %u tasks of %u", evaluation->placement->task_count,
                          request->task_count);
    for (uint32_t i = 0; i < request->task_count && !evaluation->is_broken; i++) {
        const struct placed_task *task = &evaluation->placement->tasks[i];
        if (task->stage != request->tasks[i].stage || task->node >= request->infrastructure->node_count ||
            task->config >= request->infrastructure->node_config_count)
            evaluation_object(evaluation, "a task of '%s' has no place",
                              evaluation->stages[request->tasks[i].stage].name);
    }
}

/* NULL if the stream does not join those tasks. */
static struct pair *find_pair(const struct evaluation *evaluation, const struct placed_stream *placed)
{
    if (placed->stream >= evaluation->graph->n_streams)
        return NULL;
    const Spate__Graph__Stream *stream = evaluation->graph->streams[placed->stream];
    const struct stage_facts *from = &evaluation->stages[stage_of(evaluation, stream->from_operator)];
    const struct stage_facts *to = &evaluation->stages[stage_of(evaluation, stream->to_operator)];
    uint32_t sender = placed->from_task - from->first_task, receiver = placed->to_task - to->first_task;
    if (sender >= from->task_count || receiver >= to->task_count)
        return NULL;
    return &evaluation->pairs[placed->stream][(size_t)sender * to->task_count + receiver];
}

static void list_pairs(struct evaluation *evaluation)
{
    const struct placement *placement = evaluation->placement;
    size_t total = 0;
    evaluation->pairs =
        arena_new(&evaluation->arena, evaluation->graph->n_streams, sizeof *evaluation->pairs);
    for (size_t i = 0; i < evaluation->graph->n_streams; i++) {
        size_t count = count_pairs(evaluation, evaluation->graph->streams[i]);
        evaluation->pairs[i] = arena_new(&evaluation->arena, count, sizeof(struct pair));
        total += count;
    }
    if (placement->stream_count != total)
        evaluation_object(evaluation, "it configures %u streams between tasks of %zu",
                          placement->stream_count, total);
    for (uint32_t i = 0; i < placement->stream_count; i++) {
        const struct placed_stream *placed = &placement->streams[i];
        struct pair *pair = find_pair(evaluation, placed);
        if (!pair || pair->placed || placed->config >= evaluation->infrastructure->link_config_count)
            evaluation_object(evaluation, "its stream from task %u to task %u is unknown or repeated",
                              placed->from_task, placed->to_task);
        else
            pair->placed = placed;
    }
    for (uint32_t i = 0; i < evaluation->request->held_stream_count; i++) {
        struct pair *pair = find_pair(evaluation, &evaluation->request->held_streams[i]);
        if (pair)
            pair->held = &evaluation->request->held_streams[i];
    }
}

static void clear_figures(const struct placement_request *request, struct placement *placement)
{
    placement->cost = placement->latency_s = placement->satisfaction = 0;
    free(placement->stage_latencies_s);
    free(placement->used_bandwidth);
    free(placement->bound_satisfactions);
    placement->bound_satisfactions = NULL;
    placement->bound_count = 0;
    placement->stage_latencies_s = memory_new(request->graph->n_stages, sizeof(double));
    placement->used_bandwidth = memory_new(2 * (size_t)request->infrastructure->link_count, sizeof(double));
}

static void evaluate(struct evaluation *evaluation)
{
    evaluate_tasks(evaluation);
    evaluate_streams(evaluation);
    const Spate__PlacementGoal *goal = evaluation->request->goal;
    if (goal && goal->has_budget && exceeds(evaluation->placement->cost, goal->budget))
        evaluation_object(evaluation, "it costs %g, and the budget is %g", evaluation->placement->cost,
                          goal->budget);
    evaluate_satisfaction(evaluation);
}

int placement_evaluate(const struct placement_request *request, struct placement *placement,
                       struct error *error)
{
    struct evaluation evaluation = {
        .request = request,
        .infrastructure = request->infrastructure,
        .graph = request->graph,
        .placement = placement,
        .error = error,
    };
    clear_figures(request, placement);
    describe_stages(&evaluation);
    check_task_list(&evaluation);
    list_pairs(&evaluation);
    if (!evaluation.is_broken)
        evaluate(&evaluation);
    arena_fini(&evaluation.arena);
    return evaluation.is_broken ? ERROR_NO_PLACEMENT : 0;
}
