/* The judge of every placement. It works from the request alone and shares no code with the solvers, so that
 * a mistake in their model cannot put a task where its requirements forbid. */
#include <math.h>
#include <string.h>

#include "coordinator/scheduler/placement.h"

struct stage_facts {
    const char *name;
    const Spate__Place *place;
    uint32_t first_task, task_count;
    double rows_in, rows_out; /* a second, of all its tasks together */
};

struct node_use {
    uint32_t tasks, free_tasks;
    double cores, free_cores;
    bool is_exclusive;
};

struct pair {
    const struct placed_stream *placed, *held;
};

struct evaluation {
    const struct placement_request *request;
    const struct infrastructure *infrastructure;
    const Spate__Graph *graph;
    struct placement *placement;
    struct stage_facts *stages;
    struct pair **pairs;    /* for each stream, by its first task and then its second */
    double *held_bandwidth; /* as used_bandwidth */
    struct arena arena;
    struct error *error;
    bool is_broken;
};

static const Spate__Place no_place = SPATE__PLACE__INIT;

/* The first rule that is broken is the one reported. */
PRINTF_LIKE(2) static void object(struct evaluation *evaluation, const char *format, ...)
{
    if (evaluation->is_broken)
        return;
    evaluation->is_broken = true;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(evaluation->error, ERROR_NO_PLACEMENT, format, arguments);
    va_end(arguments);
}

static bool exceeds(double sum, double limit)
{
    return sum > limit + 1e-9 * fmax(limit, 1);
}

static bool is_held(const struct evaluation *evaluation, uint32_t task)
{
    return evaluation->request->tasks[task].node != INFRASTRUCTURE_NONE;
}

static bool has_bit(uint64_t set, uint32_t bit)
{
    return set >> bit & 1;
}

static uint32_t stage_of(const struct evaluation *evaluation, uint32_t operator_index)
{
    return evaluation->graph->operators[operator_index]->stage;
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
        object(evaluation, "it places %u tasks of %u", evaluation->placement->task_count,
               request->task_count);
    for (uint32_t i = 0; i < request->task_count && !evaluation->is_broken; i++) {
        const struct placed_task *task = &evaluation->placement->tasks[i];
        if (task->stage != request->tasks[i].stage || task->node >= request->infrastructure->node_count ||
            task->config >= request->infrastructure->node_config_count)
            object(evaluation, "a task of '%s' has no place",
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

static size_t count_pairs(const struct evaluation *evaluation, const Spate__Graph__Stream *stream)
{
    return (size_t)evaluation->stages[stage_of(evaluation, stream->from_operator)].task_count *
           evaluation->stages[stage_of(evaluation, stream->to_operator)].task_count;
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
        object(evaluation, "it configures %u streams between tasks of %zu", placement->stream_count, total);
    for (uint32_t i = 0; i < placement->stream_count; i++) {
        const struct placed_stream *placed = &placement->streams[i];
        struct pair *pair = find_pair(evaluation, placed);
        if (!pair || pair->placed || placed->config >= evaluation->infrastructure->link_config_count)
            object(evaluation, "its stream from task %u to task %u is unknown or repeated", placed->from_task,
                   placed->to_task);
        else
            pair->placed = placed;
    }
    for (uint32_t i = 0; i < evaluation->request->held_stream_count; i++) {
        struct pair *pair = find_pair(evaluation, &evaluation->request->held_streams[i]);
        if (pair)
            pair->held = &evaluation->request->held_streams[i];
    }
}

static double preference_for(const Spate__Requirement *requirement, const char *value)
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

static double task_preference(const struct evaluation *evaluation, const struct placed_task *task,
                              const Spate__Requirement *requirement)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    return preference_among(requirement, &infrastructure->node_configs[task->config].offers,
                            preference_among(requirement, &infrastructure->nodes[task->node].offers, 0));
}

static double stream_preference(const struct evaluation *evaluation, const struct placed_stream *stream,
                                const Spate__Requirement *requirement)
{
    return preference_among(requirement, &evaluation->infrastructure->link_configs[stream->config].offers, 0);
}

static bool is_pinned_elsewhere(const Spate__Place *place, const char *node)
{
    for (size_t i = 0; i < place->n_pins; i++)
        if (!strcmp(place->pins[i], node))
            return false;
    return place->n_pins > 0;
}

/* Rows a second that the task could take beyond those that it gets. */
static double headroom(const struct evaluation *evaluation, const struct placed_task *task)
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
        object(evaluation, "'%s' is on '%s', which does not offer '%s'", stage->name, node->name, config);
    if (is_pinned_elsewhere(stage->place, node->name))
        object(evaluation, "'%s' is on '%s', to which it is not pinned", stage->name, node->name);
    const bool *may_run_on = request->stages ? request->stages[task->stage].may_run_on : NULL;
    if (may_run_on && !may_run_on[task->node])
        object(evaluation, "'%s' is on '%s', which lacks its paths", stage->name, node->name);
    for (size_t i = 0; i < stage->place->n_requirements; i++)
        if (task_preference(evaluation, task, stage->place->requirements[i]) <= 0)
            object(evaluation, "'%s' is on '%s' as '%s', which fails its requirement of '%s'", stage->name,
                   node->name, config, stage->place->requirements[i]->objective);
    if (headroom(evaluation, task) <= 0)
        object(evaluation, "'%s' cannot keep up with its input on '%s'", stage->name, node->name);
    if (evaluation->graph->stages[task->stage]->is_pinned)
        for (uint32_t i = 0; i < stage->task_count; i++)
            if (evaluation->placement->tasks[stage->first_task + i].node != task->node)
                object(evaluation, "the tasks of '%s' are not all on one node", stage->name);
}

static void check_node(struct evaluation *evaluation, uint32_t index, const struct node_use *use)
{
    const struct node *node = &evaluation->infrastructure->nodes[index];
    struct node_state state = {.free_slots = UINT32_MAX};
    if (evaluation->request->nodes)
        state = evaluation->request->nodes[index];
    if (state.is_taken_exclusively || (use->is_exclusive && (use->tasks > 1 || state.has_tasks)))
        object(evaluation, "'%s' is both exclusive and shared", node->name);
    if (use->free_tasks > state.free_slots)
        object(evaluation, "'%s' gets %u tasks and has slots for %u", node->name, use->free_tasks,
               state.free_slots);
    if (use->free_cores > 0 && exceeds(use->free_cores, node->cores - state.used_cores - use->cores))
        object(evaluation, "'%s' has %g cores, and %g are reserved", node->name, node->cores,
               state.used_cores + use->cores + use->free_cores);
}

static void evaluate_tasks(struct evaluation *evaluation)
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
                object(evaluation, "a running task of '%s' has been moved", stage->name);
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

static bool lists_plain(const Spate__Graph__Stream *stream)
{
    for (size_t i = 0; i < stream->n_requirements; i++)
        if (!strcmp(stream->requirements[i]->objective, "encryption"))
            return preference_for(stream->requirements[i], "plain") > 0;
    return false;
}

static void check_free_pair(struct evaluation *evaluation, const struct placed_stream *placed,
                            const struct link *link)
{
    const Spate__Graph__Stream *stream = evaluation->graph->streams[placed->stream];
    const struct link_config *config = &evaluation->infrastructure->link_configs[placed->config];
    const char *to = evaluation->graph->operators[stream->to_operator]->name;
    uint32_t sender = evaluation->placement->tasks[placed->from_task].node;
    uint32_t receiver = evaluation->placement->tasks[placed->to_task].node;
    uint64_t configs = link ? link->configs : 0;
    const struct node_state *states = evaluation->request->nodes;
    if (states)
        configs &= states[sender].link_configs & states[receiver].link_configs;
    if (!has_bit(configs, placed->config))
        object(evaluation, "'%s' needs a '%s' link from '%s' to '%s', and there is none", to, config->name,
               evaluation->infrastructure->nodes[sender].name,
               evaluation->infrastructure->nodes[receiver].name);
    if (config->is_plain && !lists_plain(stream))
        object(evaluation, "a stream into '%s' is plain, which its `link` does not allow", to);
    for (size_t i = 0; i < stream->n_requirements; i++)
        if (stream_preference(evaluation, placed, stream->requirements[i]) <= 0)
            object(evaluation, "a stream into '%s' is '%s', which fails its requirement of '%s'", to,
                   config->name, stream->requirements[i]->objective);
}

static bool end_covers(const struct infrastructure *infrastructure, struct link_end end, uint32_t node)
{
    return end.index == (end.is_node ? node : infrastructure->nodes[node].site);
}

static void count_traffic(struct evaluation *evaluation, const struct pair *pair, const struct link *link,
                          double traffic)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    evaluation->placement->cost += link->price * traffic / 1e6;
    size_t index = ((uintptr_t)link - (uintptr_t)infrastructure->links) / sizeof *link;
    if (index >= infrastructure->link_count)
        return;
    bool is_forward =
        end_covers(infrastructure, link->ends[0],
                   evaluation->placement->tasks[pair->placed->from_task].node) &&
        end_covers(infrastructure, link->ends[1], evaluation->placement->tasks[pair->placed->to_task].node);
    evaluation->placement->used_bandwidth[2 * index + !is_forward] += traffic;
    if (pair->held)
        evaluation->held_bandwidth[2 * index + !is_forward] += traffic;
}

/* Yields the pair's delay in seconds. */
static double evaluate_pair(struct evaluation *evaluation, const struct pair *pair)
{
    const struct placed_stream *placed = pair->placed;
    const struct placed_task *sender = &evaluation->placement->tasks[placed->from_task];
    const struct placed_task *receiver = &evaluation->placement->tasks[placed->to_task];
    const struct stage_facts *from = &evaluation->stages[sender->stage];
    const struct stage_facts *to = &evaluation->stages[receiver->stage];
    const struct link_config *config = &evaluation->infrastructure->link_configs[placed->config];
    const struct link *link = infrastructure_link(evaluation->infrastructure, sender->node, receiver->node);
    if (!pair->held)
        check_free_pair(evaluation, placed, link);
    else if (pair->held->config != placed->config)
        object(evaluation, "a running stream into '%s' has been given another configuration", to->name);

    double rows = from->rows_out / from->task_count;
    if (!evaluation->graph->streams[placed->stream]->is_broadcast)
        rows /= to->task_count;
    double row_bytes = from->place->has_row_bytes ? from->place->row_bytes : 0;
    if (link)
        count_traffic(evaluation, pair, link, rows * row_bytes * config->overhead);
    return (double)((link ? link->delay_ns : 0) + config->delay_ns) / 1e9;
}

/* `times` has when a row leaves each task of the earlier stages, at the latest. */
static void evaluate_stage(struct evaluation *evaluation, uint32_t index, double *times)
{
    for (size_t i = 0; i < evaluation->graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = evaluation->graph->streams[i];
        if (stage_of(evaluation, stream->to_operator) != index)
            continue;
        for (size_t j = 0; j < count_pairs(evaluation, stream); j++) {
            const struct pair *pair = &evaluation->pairs[i][j];
            double arrival = times[pair->placed->from_task] + evaluate_pair(evaluation, pair);
            times[pair->placed->to_task] = fmax(times[pair->placed->to_task], arrival);
        }
    }
    const struct stage_facts *stage = &evaluation->stages[index];
    double slowest = 0;
    for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
        double spare = headroom(evaluation, &evaluation->placement->tasks[task]);
        times[task] += spare > 0 ? 1 / spare : 0;
        slowest = fmax(slowest, times[task]);
    }
    evaluation->placement->stage_latencies_s[index] = slowest;
    evaluation->placement->latency_s = fmax(evaluation->placement->latency_s, slowest);
    double deadline_s = (double)stage->place->deadline_ns / 1e9;
    if (stage->place->has_deadline_ns && exceeds(slowest, deadline_s))
        object(evaluation, "rows reach '%s' after %g ms, and its deadline is %g ms", stage->name,
               slowest * 1e3, deadline_s * 1e3);
}

static void check_bandwidth(struct evaluation *evaluation)
{
    const struct infrastructure *infrastructure = evaluation->infrastructure;
    const double *others = evaluation->request->used_bandwidth;
    for (size_t i = 0; i < 2 * (size_t)infrastructure->link_count; i++) {
        const struct link *link = &infrastructure->links[i / 2];
        double used = evaluation->placement->used_bandwidth[i];
        double left = fmax(link->bandwidth - (others ? others[i] : 0), evaluation->held_bandwidth[i]);
        if (!exceeds(used, left))
            continue;
        struct link_end from = link->ends[i % 2], to = link->ends[1 - i % 2];
        object(evaluation, "%g bytes a second go from '%s' to '%s', where there is room for %g", used,
               from.is_node ? infrastructure->nodes[from.index].name : infrastructure->sites[from.index],
               to.is_node ? infrastructure->nodes[to.index].name : infrastructure->sites[to.index], left);
    }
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
    if (bound->least > 0 && exceeds(penalty, -log(bound->least)))
        object(evaluation, "the satisfaction of '%s' in '%s' is %g, and must be at least %g",
               only ? only->name : evaluation->graph->name, bound->scope, exp(-penalty), bound->least);
}

static void check_goal(struct evaluation *evaluation)
{
    const Spate__PlacementGoal *goal = evaluation->request->goal;
    if (goal && goal->has_budget && exceeds(evaluation->placement->cost, goal->budget))
        object(evaluation, "it costs %g, and the budget is %g", evaluation->placement->cost, goal->budget);
    for (size_t i = 0; goal && i < goal->n_bounds; i++)
        check_bound(evaluation, NULL, goal->bounds[i]);
    for (size_t i = 0; i < evaluation->graph->n_stages; i++)
        for (size_t j = 0; j < evaluation->stages[i].place->n_bounds; j++)
            check_bound(evaluation, &evaluation->stages[i], evaluation->stages[i].place->bounds[j]);
}

static void clear_figures(const struct placement_request *request, struct placement *placement)
{
    placement->cost = placement->latency_s = placement->satisfaction = 0;
    free(placement->stage_latencies_s);
    free(placement->used_bandwidth);
    placement->stage_latencies_s = memory_new(request->graph->n_stages, sizeof(double));
    placement->used_bandwidth = memory_new(2 * (size_t)request->infrastructure->link_count, sizeof(double));
}

static void evaluate(struct evaluation *evaluation)
{
    evaluation->held_bandwidth =
        arena_new(&evaluation->arena, 2 * (size_t)evaluation->infrastructure->link_count, sizeof(double));
    evaluate_tasks(evaluation);
    double *times = arena_new(&evaluation->arena, evaluation->request->task_count, sizeof *times);
    for (uint32_t i = 0; i < evaluation->graph->n_stages; i++)
        evaluate_stage(evaluation, i, times);
    check_bandwidth(evaluation);
    evaluation->placement->satisfaction = exp(-penalty_within(evaluation, NULL, "all"));
    check_goal(evaluation);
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
