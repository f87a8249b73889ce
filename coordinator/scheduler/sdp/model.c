#include "coordinator/scheduler/sdp/model.h"

#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/solution.h"

/* GLPK's tolerances are close to absolute, so each limit and the known optimum are scaled to this. */
static const double SCALED = 100;

/* Lets a sum that equals its limit pass in spite of rounding. */
static const double SLACK = 1 + 1e-9;

static double scale_for(double amount, double otherwise)
{
    return amount > 0 && !isinf(amount) ? SCALED / amount : otherwise;
}

static uint32_t *new_rows(struct model *model, uint32_t count)
{
    return memset(arena_new(&model->arena, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static void count_towards(struct model *model, uint32_t *row, double limit, uint32_t column, double amount)
{
    if (amount == 0 || isinf(limit))
        return;
    /* This also keeps huge coefficients out of the program. */
    if (!problem_fits(amount, limit))
        model->milp.columns[column].most = 0;
    if (!problem_fits(amount, limit) || limit <= 0)
        return;
    if (*row == PROBLEM_NONE)
        *row = milp_add_row(&model->milp, -INFINITY, SCALED * SLACK);
    milp_add_entry(&model->milp, *row, column, amount * SCALED / limit);
}

static void count_figure(struct model *model, enum figure figure, uint32_t column, double amount)
{
    const struct aim *aim = model->aim;
    double limit =
        figure == FIGURE_COST ? fmin(aim->caps[figure], model->problem->budget) : aim->caps[figure];
    count_towards(model, &model->figure_rows[figure], limit, column, amount);
    if (aim->kind == AIM_FIGURE && aim->index == figure)
        model->milp.columns[column].cost += amount * model->objective_scale;
}

static void count_bounds(struct model *model, const uint32_t *bounds, uint32_t count, const double *penalties,
                         uint32_t column)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bound = bounds[i];
        count_towards(model, &model->bound_rows[bound], model->problem->bounds[bound].most, column,
                      penalties[i]);
        if (model->aim->kind == AIM_BOUND && model->aim->index == bound)
            model->milp.columns[column].cost += penalties[i] * model->objective_scale;
    }
}

static uint32_t zone_of(const struct model *model, const struct model_task *task, uint32_t option)
{
    return model->reduction->zones[task->options[option].choice->node];
}

static uint32_t position_of(const struct model_task *task, uint32_t zone)
{
    uint32_t position = 0;
    while (position < task->zone_count && task->zones[position] != zone)
        position++;
    return position;
}

static void add_task(struct model *model, uint32_t index)
{
    const struct problem_task *stated = &model->problem->tasks[index];
    const struct problem_stage *stage = &model->problem->stages[stated->stage];
    struct model_task *task = &model->tasks[index];
    if (stated->held) {
        struct option *only = arena_new(&model->arena, 1, sizeof *only);
        *only = (struct option){stated->held, PROBLEM_NONE};
        *task = (struct model_task){.options = only, .option_count = 1};
    } else {
        const struct stage_options *options = &model->reduction->stages[stated->stage];
        *task = (struct model_task){.options = options->items, .option_count = options->count};
    }
    task->first_column = model->milp.column_count;
    task->zones = arena_new(&model->arena, task->option_count, sizeof *task->zones);
    uint32_t row = milp_add_row(&model->milp, 1, 1);
    for (uint32_t i = 0; i < task->option_count; i++) {
        const struct choice *choice = task->options[i].choice;
        uint32_t column = milp_add_column(&model->milp, 1, true);
        milp_add_entry(&model->milp, row, column, 1);
        count_figure(model, FIGURE_COST, column, choice->cost);
        count_figure(model, FIGURE_PENALTY, column, choice->penalty);
        count_bounds(model, stage->bounds, stage->bound_count, choice->bound_penalties, column);
        if (position_of(task, zone_of(model, task, i)) == task->zone_count)
            task->zones[task->zone_count++] = zone_of(model, task, i);
    }
}

/* Free tasks of a stage are interchangeable, so only one order of them is searched. If they must share a node
 * they share a class, and packing does the rest. */
static void relate_replicas(struct model *model, const struct model_task *a, const struct model_task *b,
                            bool is_on_one_node)
{
    uint32_t row = is_on_one_node ? PROBLEM_NONE : milp_add_row(&model->milp, -INFINITY, 0);
    for (uint32_t i = 0; i < a->option_count; i++) {
        if (is_on_one_node && (i == 0 || a->options[i].class != a->options[i - 1].class))
            row = milp_add_row(&model->milp, 0, 0);
        double weight = is_on_one_node ? 1 : i;
        milp_add_entry(&model->milp, row, a->first_column + i, weight);
        milp_add_entry(&model->milp, row, b->first_column + i, -weight);
    }
}

static bool add_tasks(struct model *model)
{
    const struct problem *problem = model->problem;
    for (uint32_t i = 0, previous = PROBLEM_NONE; i < problem->task_count; i++) {
        add_task(model, i);
        if (model->milp.column_count > MODEL_MAX_COLUMNS)
            return false;
        if (problem->tasks[i].held)
            continue;
        uint32_t stage = problem->tasks[i].stage;
        if (previous != PROBLEM_NONE && problem->tasks[previous].stage == stage)
            relate_replicas(model, &model->tasks[previous], &model->tasks[i],
                            problem->stages[stage].is_on_one_node);
        previous = i;
    }
    return true;
}

/* A class pools its nodes' cores and slots, and an exclusive task takes all of one node's. */
static void add_room(struct model *model)
{
    const struct problem *problem = model->problem;
    const struct reduction *reduction = model->reduction;
    uint32_t *core_rows = new_rows(model, reduction->class_count);
    uint32_t *slot_rows = new_rows(model, reduction->class_count);
    for (uint32_t i = 0; i < problem->task_count; i++) {
        const struct model_task *task = &model->tasks[i];
        for (uint32_t j = 0; j < task->option_count && !problem->tasks[i].held; j++) {
            const struct option *option = &task->options[j];
            const struct problem_node *node = &problem->nodes[option->choice->node];
            double nodes = reduction->classes[option->class].node_count;
            if (nodes >= problem->free_count)
                continue;
            bool is_exclusive = option->choice->is_exclusive;
            double slots = MIN_OF(node->slots, problem->free_count);
            count_towards(model, &core_rows[option->class], nodes * node->cores, task->first_column + j,
                          is_exclusive ? node->cores : problem->stages[problem->tasks[i].stage].cores);
            count_towards(model, &slot_rows[option->class], nodes * slots, task->first_column + j,
                          is_exclusive ? slots : 1);
        }
    }
}

/* Lists the pair's ways, as yet without columns. Yields whether any two zones have several. */
static bool list_ways(struct model *model, const struct problem_stream *stream, size_t pair,
                      const struct model_task *from, const struct model_task *to)
{
    bool has_alternatives = false;
    for (uint32_t i = 0; i < from->zone_count; i++) {
        for (uint32_t j = 0; j < to->zone_count; j++) {
            struct route route = problem_route(model->problem, from->zones[i], to->zones[j]);
            uint64_t configs = pair_configs(model->problem, stream, pair, &route);
            configs = reduction_link_configs(model->reduction, stream, &route, configs);
            has_alternatives |= (configs & (configs - 1)) != 0;
            for (; configs; configs &= configs - 1)
                *ARRAY_PUSH(model->ways, model->way_count) = (struct model_way){
                    PROBLEM_NONE, from->zones[i], to->zones[j], __builtin_ctzll(configs), route};
        }
    }
    return has_alternatives;
}

/* When the other end can be in one zone only, this end's x already says which way the pair takes. */
static void reuse_task_columns(struct model *model, uint32_t first_way, const struct model_task *task,
                               bool is_sender)
{
    uint32_t count = model->way_count - first_way;
    struct model_way *ways = count ? memory_copy(model->ways + first_way, count * sizeof *ways) : NULL;
    model->way_count = first_way;
    for (uint32_t i = 0; i < task->option_count; i++) {
        uint32_t way = 0;
        while (way < count &&
               (is_sender ? ways[way].from_zone : ways[way].to_zone) != zone_of(model, task, i))
            way++;
        if (way == count) {
            model->milp.columns[task->first_column + i].most = 0;
            continue;
        }
        ways[way].column = task->first_column + i;
        *ARRAY_PUSH(model->ways, model->way_count) = ways[way];
    }
    free(ways);
}

/* The ways that leave or enter a zone add up to the task's x there. */
static void tie_ways_to_task(struct model *model, uint32_t first_way, const struct model_task *task,
                             bool is_sender)
{
    struct milp *milp = &model->milp;
    uint32_t first_row = milp->row_count;
    for (uint32_t i = 0; i < task->zone_count; i++)
        milp_add_row(milp, 0, 0);
    for (uint32_t i = 0; i < task->option_count; i++)
        milp_add_entry(milp, first_row + position_of(task, zone_of(model, task, i)), task->first_column + i,
                       -1);
    for (uint32_t i = first_way; i < model->way_count; i++) {
        const struct model_way *way = &model->ways[i];
        milp_add_entry(milp, first_row + position_of(task, is_sender ? way->from_zone : way->to_zone),
                       way->column, 1);
    }
}

/* Whole x settle a pair's zones, and one binary for each configuration settles the rest, so y need not be
 * whole. */
static void add_config_binaries(struct model *model, uint32_t first_way)
{
    uint32_t rows[INFRASTRUCTURE_MAX_CONFIGS];
    memset(rows, 0xff, sizeof rows);
    for (uint32_t i = first_way; i < model->way_count; i++) {
        uint32_t *row = &rows[model->ways[i].config];
        if (*row == PROBLEM_NONE) {
            *row = milp_add_row(&model->milp, 0, 0);
            milp_add_entry(&model->milp, *row, milp_add_column(&model->milp, 1, true), -1);
        }
        milp_add_entry(&model->milp, *row, model->ways[i].column, 1);
    }
}

static void count_way(struct model *model, const struct problem_stream *stream, const struct model_way *way)
{
    const struct carriage *carriage = &stream->carriages[way->config];
    count_figure(model, FIGURE_COST, way->column, way->route.price * carriage->traffic);
    count_figure(model, FIGURE_PENALTY, way->column, carriage->penalty);
    count_bounds(model, stream->bounds, stream->bound_count, carriage->bound_penalties, way->column);
    uint32_t pipe = way->route.pipe;
    if (pipe != PROBLEM_NONE)
        count_towards(model, &model->pipe_rows[pipe], model->problem->pipes[pipe], way->column,
                      carriage->traffic);
}

/* A row that says that the task's time is at least its response, and whatever the caller adds. */
static uint32_t add_time_row(struct model *model, const struct model_task *task)
{
    uint32_t row = milp_add_row(&model->milp, -INFINITY, 0);
    milp_add_entry(&model->milp, row, task->time_column, -1);
    for (uint32_t i = 0; i < task->option_count; i++)
        milp_add_entry(&model->milp, row, task->first_column + i,
                       task->options[i].choice->response_s * model->time_scale);
    return row;
}

static bool add_pair(struct model *model, const struct problem_stream *stream, uint32_t sender,
                     uint32_t receiver)
{
    const struct model_task *from = &model->tasks[sender], *to = &model->tasks[receiver];
    if ((size_t)from->zone_count * to->zone_count > MODEL_MAX_COLUMNS)
        return false;
    size_t pair = problem_pair(model->problem, stream, sender, receiver);
    uint32_t first_way = model->way_count;
    bool has_alternatives = list_ways(model, stream, pair, from, to);
    if (!has_alternatives && (from->zone_count == 1 || to->zone_count == 1)) {
        bool is_sender = from->zone_count != 1;
        reuse_task_columns(model, first_way, is_sender ? from : to, is_sender);
    } else {
        for (uint32_t i = first_way; i < model->way_count; i++)
            model->ways[i].column = milp_add_column(&model->milp, 1, false);
        tie_ways_to_task(model, first_way, from, true);
        tie_ways_to_task(model, first_way, to, false);
        if (has_alternatives)
            add_config_binaries(model, first_way);
    }
    model->first_ways[pair + 1] = model->way_count;
    for (uint32_t i = first_way; i < model->way_count; i++)
        count_way(model, stream, &model->ways[i]);
    if (model->reduction->matters[FIGURE_LATENCY]) {
        uint32_t row = add_time_row(model, to);
        milp_add_entry(&model->milp, row, from->time_column, 1);
        for (uint32_t i = first_way; i < model->way_count; i++) {
            const struct model_way *way = &model->ways[i];
            double delay_s = way->route.delay_s + stream->carriages[way->config].delay_s;
            milp_add_entry(&model->milp, row, way->column, delay_s * model->time_scale);
        }
    }
    return model->milp.column_count <= MODEL_MAX_COLUMNS && model->milp.entry_count <= MODEL_MAX_ENTRIES;
}

static bool add_pairs(struct model *model)
{
    const struct problem *problem = model->problem;
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        const struct problem_stream *stream = &problem->streams[i];
        const struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
        for (uint32_t sender = from->first_task; sender < from->first_task + from->task_count; sender++)
            for (uint32_t receiver = to->first_task; receiver < to->first_task + to->task_count; receiver++)
                if (!add_pair(model, stream, sender, receiver))
                    return false;
    }
    return true;
}

static void add_times(struct model *model)
{
    const struct problem *problem = model->problem;
    const struct aim *aim = model->aim;
    struct milp *milp = &model->milp;
    uint32_t slowest = milp_add_column(milp, INFINITY, false);
    milp->columns[slowest].cost = model->objective_scale / model->time_scale;
    for (uint32_t i = 0; i < problem->task_count; i++) {
        uint32_t stage = problem->tasks[i].stage;
        double most_s = fmin(problem->stages[stage].deadline_s, aim->caps[FIGURE_LATENCY]);
        model->tasks[i].time_column = milp_add_column(milp, most_s * model->time_scale * SLACK, false);
        add_time_row(model, &model->tasks[i]);
        if ((aim->kind == AIM_FIGURE && aim->index == FIGURE_LATENCY) ||
            (aim->kind == AIM_STAGE_LATENCY && aim->index == stage)) {
            uint32_t row = milp_add_row(milp, -INFINITY, 0);
            milp_add_entry(milp, row, model->tasks[i].time_column, 1);
            milp_add_entry(milp, row, slowest, -1);
        }
    }
}

bool model_init(struct model *model, const struct reduction *reduction, const struct aim *aim, double best)
{
    const struct problem *problem = reduction->problem;
    *model = (struct model){
        .problem = problem,
        .reduction = reduction,
        .aim = aim,
        .time_scale = scale_for(reduction->ceilings[FIGURE_LATENCY], 1e3),
        .objective_scale = scale_for(best, 1e3),
    };
    model->milp.cutoff = best * model->objective_scale;
    model->tasks = arena_new(&model->arena, problem->task_count, sizeof *model->tasks);
    model->first_ways = arena_new(&model->arena, problem->pair_count + 1, sizeof *model->first_ways);
    model->figure_rows = new_rows(model, FIGURE_COUNT);
    model->bound_rows = new_rows(model, problem->bound_count);
    model->pipe_rows = new_rows(model, problem->pipe_count);
    if (!add_tasks(model))
        return false;
    add_room(model);
    if (reduction->matters[FIGURE_LATENCY])
        add_times(model);
    if (!add_pairs(model))
        return false;
    milp_merge_entries(&model->milp);
    return true;
}

void model_fini(struct model *model)
{
    milp_fini(&model->milp);
    free(model->ways);
    arena_fini(&model->arena);
}

const struct option *model_chosen_option(const struct model *model, const double *values, uint32_t index)
{
    const struct model_task *task = &model->tasks[index];
    uint32_t chosen = 0;
    for (uint32_t i = 1; i < task->option_count; i++)
        if (values[task->first_column + i] > values[task->first_column + chosen])
            chosen = i;
    return &task->options[chosen];
}

void model_read_configs(const struct model *model, const double *values, struct solution *solution)
{
    for (size_t pair = 0; pair < model->problem->pair_count; pair++)
        for (uint32_t i = model->first_ways[pair]; i < model->first_ways[pair + 1]; i++)
            if (values[model->ways[i].column] > 0.5)
                solution->configs[pair] = (uint8_t)model->ways[i].config;
}
