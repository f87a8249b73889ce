#include "coordinator/scheduler/sdp/problem.h"

#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/choices.h"
#include "coordinator/scheduler/sdp/requirements.h"
#include "engine/base/clock.h"

#define NEW_ARRAY(problem, array, count) ((array) = arena_new(&(problem)->arena, count, sizeof *(array)))

static const double BYTES_IN_MB = 1e6;

static int check_tasks(const struct placement_request *request, struct error *error)
{
    const struct infrastructure *infrastructure = request->infrastructure;
    for (uint32_t i = 0; i < request->task_count; i++) {
        const struct placed_task *task = &request->tasks[i];
        if (task->stage >= request->graph->n_stages || (i > 0 && task->stage < task[-1].stage))
            return error_set(error, ERROR_INVALID, "task %u is not in the order of the stages", i);
        if (task->node != INFRASTRUCTURE_NONE &&
            (task->node >= infrastructure->node_count || task->config >= infrastructure->node_config_count))
            return error_set(error, ERROR_INVALID, "task %u is held in a place that does not exist", i);
    }
    return 0;
}

static int check_streams(const struct placement_request *request, struct error *error)
{
    const Spate__Graph *graph = request->graph;
    for (size_t i = 0; i < graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = graph->streams[i];
        if (stream->from_operator >= graph->n_operators || stream->to_operator >= graph->n_operators ||
            graph->operators[stream->from_operator]->stage >= graph->operators[stream->to_operator]->stage ||
            graph->operators[stream->to_operator]->stage >= graph->n_stages)
            return error_set(error, ERROR_INVALID, "stream %zu does not lead to a later stage", i);
    }
    for (uint32_t i = 0; i < request->held_stream_count; i++) {
        const struct placed_stream *held = &request->held_streams[i];
        if (held->stream >= graph->n_streams || held->config >= request->infrastructure->link_config_count ||
            MAX_OF(held->from_task, held->to_task) >= request->task_count)
            return error_set(error, ERROR_INVALID, "held stream %u does not exist", i);
        const Spate__Graph__Stream *stream = graph->streams[held->stream];
        const struct placed_task *from = &request->tasks[held->from_task],
                                 *to = &request->tasks[held->to_task];
        if (from->stage != graph->operators[stream->from_operator]->stage ||
            to->stage != graph->operators[stream->to_operator]->stage || from->node == INFRASTRUCTURE_NONE ||
            to->node == INFRASTRUCTURE_NONE)
            return error_set(error, ERROR_INVALID, "held stream %u does not join held tasks of its stages",
                             i);
    }
    return 0;
}

static void list_stages(struct problem *problem)
{
    const struct placement_request *request = problem->request;
    NEW_ARRAY(problem, problem->stages, problem->stage_count);
    NEW_ARRAY(problem, problem->tasks, problem->task_count);
    uint32_t task = 0;
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const Spate__Place *place = stage_place(request->graph, i);
        struct problem_stage *stage = &problem->stages[i];
        stage->cores = place->has_cores ? place->cores : 0;
        stage->deadline_s = place->has_deadline_ns ? (double)place->deadline_ns / SECOND_NS : INFINITY;
        stage->is_on_one_node = request->graph->stages[i]->is_pinned;
        for (stage->first_task = task; task < problem->task_count && request->tasks[task].stage == i;
             task++) {
            problem->tasks[task].stage = i;
            stage->task_count++;
            stage->free_count += request->tasks[task].node == INFRASTRUCTURE_NONE;
        }
        problem->free_count += stage->free_count;
    }
}

static void list_nodes(struct problem *problem)
{
    const struct placement_request *request = problem->request;
    const struct infrastructure *infrastructure = request->infrastructure;
    static const struct node_state EMPTY = {.link_configs = UINT64_MAX, .free_slots = UINT32_MAX};
    NEW_ARRAY(problem, problem->nodes, problem->node_count);
    for (uint32_t i = 0; i < problem->node_count; i++) {
        const struct node_state *state = request->nodes ? &request->nodes[i] : &EMPTY;
        problem->nodes[i] = (struct problem_node){
            .cores = fmax(0, infrastructure->nodes[i].cores - state->used_cores),
            .slots = state->is_taken_exclusively ? 0 : state->free_slots,
            .task_count = state->has_tasks,
            .load = state->load,
            .link_configs = state->link_configs,
        };
    }
    for (uint32_t i = 0; i < problem->task_count; i++) {
        const struct placed_task *task = &request->tasks[i];
        if (task->node == INFRASTRUCTURE_NONE)
            continue;
        struct problem_node *node = &problem->nodes[task->node];
        node->cores = fmax(0, node->cores - problem->stages[task->stage].cores);
        node->task_count++;
        if (infrastructure->node_configs[task->config].is_exclusive)
            node->slots = 0;
    }
}

static void add_bounds(struct problem *problem, Spate__SatisfactionBound *const *bounds, size_t count,
                       uint32_t stage)
{
    for (size_t i = 0; i < count; i++)
        if (bounds[i]->least > 0)
            problem->bounds[problem->bound_count++] =
                (struct problem_bound){-log(bounds[i]->least), bounds[i]->scope, stage};
}

/* Those of the topology, and those of `stage`, that cover any of the requirements. */
static const uint32_t *find_bounds(struct problem *problem, Spate__Requirement *const *requirements,
                                   size_t count, uint32_t stage, uint32_t *bound_count)
{
    uint32_t *found;
    NEW_ARRAY(problem, found, problem->bound_count);
    for (uint32_t i = 0; i < problem->bound_count; i++) {
        const struct problem_bound *bound = &problem->bounds[i];
        bool is_covered = false;
        for (size_t j = 0; j < count && (bound->stage == PROBLEM_NONE || bound->stage == stage); j++)
            is_covered |=
                scope_covers(problem->request->infrastructure, bound->scope, requirements[j]->objective);
        if (is_covered)
            found[(*bound_count)++] = i;
    }
    return found;
}

static void list_bounds(struct problem *problem)
{
    const Spate__Graph *graph = problem->request->graph;
    const Spate__PlacementGoal *goal = problem->request->goal;
    size_t count = goal ? goal->n_bounds : 0;
    for (uint32_t i = 0; i < problem->stage_count; i++)
        count += stage_place(graph, i)->n_bounds;
    NEW_ARRAY(problem, problem->bounds, count);
    if (goal)
        add_bounds(problem, goal->bounds, goal->n_bounds, PROBLEM_NONE);
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const Spate__Place *place = stage_place(graph, i);
        struct problem_stage *stage = &problem->stages[i];
        add_bounds(problem, place->bounds, place->n_bounds, i);
        stage->bounds =
            find_bounds(problem, place->requirements, place->n_requirements, i, &stage->bound_count);
    }
}

static void list_streams(struct problem *problem)
{
    const Spate__Graph *graph = problem->request->graph;
    NEW_ARRAY(problem, problem->streams, problem->stream_count);
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        const Spate__Graph__Stream *stated = graph->streams[i];
        struct problem_stream *stream = &problem->streams[i];
        stream->from = graph->operators[stated->from_operator]->stage;
        stream->to = graph->operators[stated->to_operator]->stage;
        stream->first_pair = problem->pair_count;
        stream->bounds = find_bounds(problem, stated->requirements, stated->n_requirements, stream->to,
                                     &stream->bound_count);
        struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
        problem->pair_count += (size_t)from->task_count * to->task_count;
        from->output_count++;
        to->input_count++;
    }
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        struct problem_stage *stage = &problem->stages[i];
        uint32_t *inputs, *outputs;
        stage->inputs = NEW_ARRAY(problem, inputs, stage->input_count);
        stage->outputs = NEW_ARRAY(problem, outputs, stage->output_count);
        for (uint32_t j = 0; j < problem->stream_count; j++) {
            if (problem->streams[j].to == i)
                *inputs++ = j;
            if (problem->streams[j].from == i)
                *outputs++ = j;
        }
    }
}

static void list_carriages(struct problem *problem, uint32_t index, double pair_bytes)
{
    const struct infrastructure *infrastructure = problem->request->infrastructure;
    const Spate__Graph__Stream *stated = problem->request->graph->streams[index];
    struct problem_stream *stream = &problem->streams[index];
    struct carriage *carriages;
    stream->carriages = NEW_ARRAY(problem, carriages, infrastructure->link_config_count);
    for (uint32_t i = 0; i < infrastructure->link_config_count; i++) {
        const struct link_config *config = &infrastructure->link_configs[i];
        double *bound_penalties;
        carriages[i] = (struct carriage){
            .delay_s = (double)config->delay_ns / SECOND_NS,
            .traffic = pair_bytes * config->overhead,
            .bound_penalties = NEW_ARRAY(problem, bound_penalties, stream->bound_count),
        };
        bool is_lawful = !config->is_plain || stream_allows_plain(stated);
        for (size_t j = 0; j < stated->n_requirements; j++) {
            double earned = requirement_preference(stated->requirements[j], &config->offers);
            double penalty = earned > 0 && earned < 1 ? -log(earned) : 0;
            is_lawful &= earned > 0;
            carriages[i].penalty += penalty;
            for (uint32_t k = 0; k < stream->bound_count; k++)
                if (scope_covers(infrastructure, problem->bounds[stream->bounds[k]].scope,
                                 stated->requirements[j]->objective))
                    bound_penalties[k] += penalty;
        }
        stream->configs |= (uint64_t)is_lawful << i;
    }
}

/* A task gets an equal share of each input, or all of one that is broadcast. */
static void follow_rates(struct problem *problem)
{
    const struct placement_request *request = problem->request;
    double *arriving;
    NEW_ARRAY(problem, arriving, problem->stage_count);
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        struct problem_stage *stage = &problem->stages[i];
        const Spate__Place *place = stage_place(request->graph, i);
        double rows_in = arriving[i] + place->rate;
        double rows_out = rows_in * (place->has_selectivity ? place->selectivity : 1);
        if (request->stages && request->stages[i].has_rates) {
            rows_in = request->stages[i].rows_in;
            rows_out = request->stages[i].rows_out;
        }
        stage->rows_in = rows_in / MAX_OF(stage->task_count, 1);
        for (uint32_t j = 0; j < stage->output_count; j++) {
            uint32_t stream = stage->outputs[j], to = problem->streams[stream].to;
            double readers = MAX_OF(problem->stages[to].task_count, 1);
            double rows = rows_out * (request->graph->streams[stream]->is_broadcast ? readers : 1);
            arriving[to] += rows;
            list_carriages(problem, stream, rows * place->row_bytes / readers / MAX_OF(stage->task_count, 1));
        }
    }
}

static void hold_streams(struct problem *problem)
{
    const struct placement_request *request = problem->request;
    NEW_ARRAY(problem, problem->held_configs, problem->pair_count);
    memset(problem->held_configs, PROBLEM_NO_CONFIG, problem->pair_count);
    NEW_ARRAY(problem, problem->pipes, problem->pipe_count);
    for (uint32_t i = 0; i < request->held_stream_count; i++) {
        const struct placed_stream *held = &request->held_streams[i];
        const struct problem_stream *stream = &problem->streams[held->stream];
        problem->held_configs[problem_pair(problem, stream, held->from_task, held->to_task)] = held->config;
        double traffic = stream->carriages[held->config].traffic;
        if (traffic == 0)
            continue;
        struct route route =
            problem_route(problem, request->tasks[held->from_task].node, request->tasks[held->to_task].node);
        if (route.pipe != PROBLEM_NONE)
            problem->pipes[route.pipe] += traffic;
    }
    for (uint32_t i = 0; i < problem->pipe_count; i++) {
        double used = request->used_bandwidth ? request->used_bandwidth[i] : 0;
        problem->pipes[i] = fmax(problem->pipes[i], request->infrastructure->links[i / 2].bandwidth - used);
    }
}

/* Least delay would put all tasks that reserve nothing on one node, so they are spread unless something in
 * the topology says that time or money matters. */
static bool is_spreading_first(const struct problem *problem)
{
    bool has_light_task = false;
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const Spate__Place *place = stage_place(problem->request->graph, i);
        if (place->has_capacity || place->has_rate || place->has_deadline_ns)
            return false;
        has_light_task |= problem->stages[i].free_count > 0 && problem->stages[i].cores == 0;
    }
    const Spate__PlacementGoal *goal = problem->request->goal;
    return has_light_task && !(goal && (goal->has_objective || goal->has_budget || goal->n_bounds > 0));
}

static void choose_order(struct problem *problem)
{
    static const enum figure SPREADING[] = {FIGURE_PENALTY, FIGURE_CROWDING, FIGURE_COST, FIGURE_LATENCY};
    static const enum figure ORDERS[][FIGURE_COUNT] = {
        {FIGURE_LATENCY, FIGURE_COST, FIGURE_PENALTY, FIGURE_CROWDING},
        {FIGURE_COST, FIGURE_LATENCY, FIGURE_PENALTY, FIGURE_CROWDING},
        {FIGURE_PENALTY, FIGURE_LATENCY, FIGURE_COST, FIGURE_CROWDING},
    };
    const Spate__PlacementGoal *goal = problem->request->goal;
    size_t objective = goal && (size_t)goal->objective < COUNT_OF(ORDERS) ? goal->objective : 0;
    bool is_spreading = objective == 0 && is_spreading_first(problem);
    memcpy(problem->order, is_spreading ? SPREADING : ORDERS[objective], sizeof problem->order);
}

int problem_init(struct problem *problem, const struct placement_request *request, struct error *error)
{
    int status = check_tasks(request, error);
    if (status || (status = check_streams(request, error)) || (status = requirements_check(request, error)))
        return status;
    *problem = (struct problem){
        .request = request,
        .stage_count = (uint32_t)request->graph->n_stages,
        .task_count = request->task_count,
        .stream_count = (uint32_t)request->graph->n_streams,
        .node_count = request->infrastructure->node_count,
        .pipe_count = 2 * request->infrastructure->link_count,
        .budget = request->goal && request->goal->has_budget ? request->goal->budget : INFINITY,
    };
    list_stages(problem);
    list_nodes(problem);
    list_bounds(problem);
    list_streams(problem);
    follow_rates(problem);
    hold_streams(problem);
    for (uint32_t i = 0; i < problem->stage_count; i++)
        choices_list(problem, i);
    choose_order(problem);
    return 0;
}

void problem_fini(struct problem *problem)
{
    arena_fini(&problem->arena);
}

struct route problem_route(const struct problem *problem, uint32_t from_node, uint32_t to_node)
{
    const struct infrastructure *infrastructure = problem->request->infrastructure;
    const struct link *link = infrastructure_link(infrastructure, from_node, to_node);
    if (!link)
        return (struct route){.pipe = PROBLEM_NONE};
    struct route route = {
        .configs =
            link->configs & problem->nodes[from_node].link_configs & problem->nodes[to_node].link_configs,
        .delay_s = (double)link->delay_ns / SECOND_NS,
        .price = link->price / BYTES_IN_MB,
        .pipe = PROBLEM_NONE,
    };
    size_t index = ((uintptr_t)link - (uintptr_t)infrastructure->links) / sizeof *link;
    if (index >= infrastructure->link_count)
        return route;
    /* A node that is named is never the other end's, even if that is its own site. */
    const struct link_end *ends = link->ends;
    bool is_forward = ends[0].is_node   ? ends[0].index == from_node
                      : ends[1].is_node ? ends[1].index == to_node
                                        : ends[0].index == infrastructure->nodes[from_node].site;
    route.pipe = 2 * (uint32_t)index + !is_forward;
    return route;
}
