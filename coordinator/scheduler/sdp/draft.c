#include "coordinator/scheduler/sdp/draft.h"

#include <math.h>
#include <string.h>

/* Traffic is added and taken off again, which may leave this much in a pipe that has room for none. */
#define STRAY_BYTES 1e-4

/* One word as it was before. */
struct draft_change {
    void *word;
    uint64_t value;
};

static inline void remember(struct draft *draft, void *memory, size_t size)
{
    if (UNLIKELY(draft->change_count + size > draft->change_capacity)) {
        draft->change_capacity = 2 * (draft->change_count + size);
        draft->changes = memory_resize(draft->changes, draft->change_capacity, sizeof *draft->changes);
    }
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        struct draft_change *change = &draft->changes[draft->change_count++];
        change->word = (char *)memory + at;
        memcpy(&change->value, change->word, sizeof change->value);
    }
}

#define REMEMBER(draft, place)                                                        \
    do {                                                                              \
        static_assert(sizeof(place) % sizeof(uint64_t) == 0, "it takes whole words"); \
        remember(draft, &(place), sizeof(place));                                     \
    } while (0)

static inline void replace_excess(struct draft *draft, enum rule rule, double before, double after)
{
    draft->totals.excesses[rule] += after - before;
    draft->totals.breaches[rule] += (after > 0) - (before > 0);
}

/* As a share of the limit while it is small, and then growing slowly, so that a limit near zero does not
 * drown out the others. */
static inline double excess_over(double sum, double limit)
{
    if (problem_fits(sum, limit))
        return 0;
    double share = (sum - limit) / MAX_OF(limit, 1e-9);
    return share < 1 ? share : 1 + log(share);
}

static double node_excess(const struct problem_node *node, const struct draft_node *use)
{
    if (!use->tasks)
        return 0;
    double excess = (uint32_t)use->tasks > node->slots ? use->tasks - node->slots : 0;
    if (use->exclusive_tasks)
        excess += node->task_count + use->tasks - 1;
    /* Cores come in lumps, so a node that is slightly too full is not nearly lawful. */
    if (!problem_fits(use->cores, MAX_OF(node->cores, 0)))
        excess += 0.5 + (use->cores - node->cores) * use->tasks / use->cores / 2;
    return excess;
}

bool draft_has_room(const struct draft *draft, uint32_t task, const struct choice *choice)
{
    struct draft_node use = draft->nodes[choice->node];
    const struct choice *current = draft->choices[task];
    if (current && current->node == choice->node) {
        use.exclusive_tasks -= current->is_exclusive;
    } else {
        use.tasks++;
        use.cores += draft->problem->stages[draft->problem->tasks[task].stage].cores;
    }
    use.exclusive_tasks += choice->is_exclusive;
    return node_excess(&draft->problem->nodes[choice->node], &use) == 0;
}

static void count_penalties(struct draft *draft, const uint32_t *bounds, uint32_t count,
                            const double *penalties, int sign)
{
    for (uint32_t i = 0; i < count; i++) {
        if (penalties[i] == 0)
            continue;
        double *sum = &draft->bounds[bounds[i]], most = draft->problem->bounds[bounds[i]].most;
        double before = problem_fits(*sum, most) ? 0 : *sum - most;
        REMEMBER(draft, *sum);
        *sum += sign * penalties[i];
        replace_excess(draft, RULE_SATISFACTION, before, problem_fits(*sum, most) ? 0 : *sum - most);
    }
}

static void count_room(struct draft *draft, uint32_t task, int sign)
{
    const struct choice *choice = draft->choices[task];
    const struct problem_stage *stage = &draft->problem->stages[draft->problem->tasks[task].stage];
    const struct problem_node *node = &draft->problem->nodes[choice->node];
    struct draft_node *use = &draft->nodes[choice->node];
    uint32_t siblings = 0, others = node->task_count + use->tasks - (sign < 0);
    for (uint32_t i = stage->first_task; i < stage->first_task + stage->task_count; i++)
        siblings += i != task && draft->choices[i] && draft->choices[i]->node == choice->node;
    draft->totals.figures[FIGURE_CROWDING] +=
        sign * problem_crowding(draft->problem, choice, siblings, others);
    draft->work += stage->task_count / 4;

    double before = node_excess(node, use);
    REMEMBER(draft, *use);
    use->tasks += sign;
    use->exclusive_tasks += sign * choice->is_exclusive;
    use->cores += sign * stage->cores;
    replace_excess(draft, RULE_ROOM, before, node_excess(node, use));
}

/* Adds the task where it is, or with a sign of -1 takes it off. */
static void count_task(struct draft *draft, uint32_t task, int sign)
{
    const struct choice *choice = draft->choices[task];
    const struct problem_stage *stage = &draft->problem->stages[draft->problem->tasks[task].stage];
    draft->totals.figures[FIGURE_COST] += sign * choice->cost;
    draft->totals.figures[FIGURE_PENALTY] += sign * choice->penalty;
    count_penalties(draft, stage->bounds, stage->bound_count, choice->bound_penalties, sign);
    if (!draft->problem->tasks[task].held)
        count_room(draft, task, sign);
}

static void count_pair(struct draft *draft, const struct problem_stream *stream,
                       const struct draft_pair *pair, int sign)
{
    draft->totals.excesses[RULE_ROUTE] += sign * pair->lacks_route;
    draft->totals.breaches[RULE_ROUTE] += sign * pair->lacks_route;
    if (pair->config == PROBLEM_NO_CONFIG)
        return;
    const struct carriage *carriage = &stream->carriages[pair->config];
    draft->totals.figures[FIGURE_COST] += sign * pair->cost;
    draft->totals.figures[FIGURE_PENALTY] += sign * carriage->penalty;
    count_penalties(draft, stream->bounds, stream->bound_count, carriage->bound_penalties, sign);
    if (pair->pipe == PROBLEM_NONE)
        return;
    double *sum = &draft->pipes[pair->pipe], limit = draft->problem->pipes[pair->pipe] + STRAY_BYTES;
    double before = excess_over(*sum, limit);
    REMEMBER(draft, *sum);
    *sum += sign * carriage->traffic;
    replace_excess(draft, RULE_BANDWIDTH, before, excess_over(*sum, limit));
}

static uint8_t best_config(const struct draft *draft, uint32_t stream, const struct route *route)
{
    uint8_t best = PROBLEM_NO_CONFIG;
    double least = INFINITY;
    for (uint64_t rest = menu_link_configs(&draft->menu, stream, route); rest; rest &= rest - 1) {
        const struct carriage *carriage = &draft->problem->streams[stream].carriages[__builtin_ctzll(rest)];
        double worth = draft->prices[FIGURE_LATENCY] * carriage->delay_s +
                       draft->prices[FIGURE_COST] * route->price * carriage->traffic +
                       draft->prices[FIGURE_PENALTY] * carriage->penalty;
        if (best == PROBLEM_NO_CONFIG || worth < least) {
            best = (uint8_t)__builtin_ctzll(rest);
            least = worth;
        }
    }
    return best;
}

void draft_join(struct draft *draft, uint32_t index, uint32_t from_task, uint32_t to_task, uint8_t config)
{
    const struct problem *problem = draft->problem;
    const struct problem_stream *stream = &problem->streams[index];
    if (!draft->choices[from_task] || !draft->choices[to_task])
        return;
    const struct route *route =
        menu_route(&draft->menu, draft->choices[from_task]->node, draft->choices[to_task]->node);
    if (config == PROBLEM_NO_CONFIG)
        config = best_config(draft, index, route);
    struct draft_pair fresh = {.pipe = PROBLEM_NONE, .config = config, .lacks_route = true};
    if (config != PROBLEM_NO_CONFIG) {
        fresh.lacks_route = false;
        fresh.delay_s = route->delay_s + stream->carriages[config].delay_s;
        fresh.cost = route->price * stream->carriages[config].traffic;
        if (route->pipe != PROBLEM_NONE && problem->pipes[route->pipe] < INFINITY)
            fresh.pipe = route->pipe;
    }
    draft->work += 4;
    struct draft_pair *pair = &draft->pairs[problem_pair(problem, stream, from_task, to_task)];
    if (pair->config == config && pair->lacks_route == fresh.lacks_route && pair->pipe == fresh.pipe &&
        pair->delay_s == fresh.delay_s && pair->cost == fresh.cost)
        return;
    count_pair(draft, stream, pair, -1);
    REMEMBER(draft, *pair);
    *pair = fresh;
    count_pair(draft, stream, pair, 1);
    draft->is_stale[stream->to] = true;
}

static void place_one(struct draft *draft, uint32_t task, const struct choice *choice)
{
    const struct problem *problem = draft->problem;
    const struct problem_stage *stage = &problem->stages[problem->tasks[task].stage];
    bool stays = draft->choices[task] && draft->choices[task]->node == choice->node;
    if (draft->choices[task])
        count_task(draft, task, -1);
    REMEMBER(draft, draft->choices[task]);
    draft->choices[task] = choice;
    count_task(draft, task, 1);
    draft->is_stale[problem->tasks[task].stage] = true;
    draft->work += 8;
    if (stays)
        return;
    for (uint32_t i = 0; i < stage->input_count; i++) {
        const struct problem_stage *from = &problem->stages[problem->streams[stage->inputs[i]].from];
        for (uint32_t other = from->first_task; other < from->first_task + from->task_count; other++)
            draft_join(draft, stage->inputs[i], other, task, PROBLEM_NO_CONFIG);
    }
    for (uint32_t i = 0; i < stage->output_count; i++) {
        const struct problem_stage *to = &problem->stages[problem->streams[stage->outputs[i]].to];
        for (uint32_t other = to->first_task; other < to->first_task + to->task_count; other++)
            draft_join(draft, stage->outputs[i], task, other, PROBLEM_NO_CONFIG);
    }
}

void draft_place(struct draft *draft, uint32_t task, const struct choice *choice)
{
    const struct problem_stage *stage = &draft->problem->stages[draft->problem->tasks[task].stage];
    place_one(draft, task, choice);
    for (uint32_t i = stage->first_task; stage->is_on_one_node && i < stage->first_task + stage->task_count;
         i++)
        if (!draft->problem->tasks[i].held && (!draft->choices[i] || draft->choices[i]->node != choice->node))
            place_one(draft, i, choice);
}

static double arrival_s(struct draft *draft, const struct problem_stage *stage, uint32_t task)
{
    double latest = 0;
    for (uint32_t i = 0; i < stage->input_count; i++) {
        const struct problem_stream *stream = &draft->problem->streams[stage->inputs[i]];
        const struct problem_stage *from = &draft->problem->stages[stream->from];
        size_t pair = stream->first_pair + (task - stage->first_task);
        for (uint32_t j = 0; j < from->task_count; j++, pair += stage->task_count)
            latest = MAX_OF(latest, draft->times_s[from->first_task + j] + draft->pairs[pair].delay_s);
        draft->work += 1 + from->task_count / 2;
    }
    return latest;
}

static void retime(struct draft *draft, uint32_t index)
{
    const struct problem_stage *stage = &draft->problem->stages[index];
    double slowest = 0;
    bool has_changed = false;
    for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
        double time =
            draft->choices[task] ? arrival_s(draft, stage, task) + draft->choices[task]->response_s : 0;
        slowest = MAX_OF(slowest, time);
        if (time == draft->times_s[task])
            continue;
        has_changed = true;
        draft->totals.time_sum_s += time - draft->times_s[task];
        REMEMBER(draft, draft->times_s[task]);
        draft->times_s[task] = time;
    }
    if (!has_changed)
        return;
    if (stage->deadline_s < INFINITY)
        replace_excess(draft, RULE_DEADLINE, excess_over(draft->stage_times_s[index], stage->deadline_s),
                       excess_over(slowest, stage->deadline_s));
    REMEMBER(draft, draft->stage_times_s[index]);
    draft->stage_times_s[index] = slowest;
    for (uint32_t i = 0; i < stage->output_count; i++)
        draft->is_stale[draft->problem->streams[stage->outputs[i]].to] = true;
}

void draft_settle(struct draft *draft)
{
    double latency = 0;
    for (uint32_t i = 0; i < draft->problem->stage_count; i++) {
        if (draft->is_stale[i]) {
            draft->is_stale[i] = false;
            retime(draft, i);
        }
        latency = MAX_OF(latency, draft->stage_times_s[i]);
    }
    draft->work += 1 + draft->problem->stage_count / 4;
    struct draft_totals *totals = &draft->totals;
    totals->figures[FIGURE_LATENCY] = latency;
    totals->excesses[RULE_BUDGET] = excess_over(totals->figures[FIGURE_COST], draft->problem->budget);
    totals->breaches[RULE_BUDGET] = totals->excesses[RULE_BUDGET] > 0;
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (!totals->breaches[rule])
            totals->excesses[rule] = 0;
}

void draft_keep(struct draft *draft)
{
    draft->change_count = 0;
    draft->kept_totals = draft->totals;
}

void draft_undo(struct draft *draft)
{
    while (draft->change_count) {
        const struct draft_change *change = &draft->changes[--draft->change_count];
        memcpy(change->word, &change->value, sizeof change->value);
    }
    draft->totals = draft->kept_totals;
}

static void clear(struct draft *draft)
{
    const struct problem *problem = draft->problem;
    struct arena *arena = &draft->arena;
    arena_fini(arena);
    draft->totals = (struct draft_totals){0};
    draft->choices = arena_new(arena, problem->task_count, sizeof *draft->choices);
    draft->times_s = arena_new(arena, problem->task_count, sizeof *draft->times_s);
    draft->stage_times_s = arena_new(arena, problem->stage_count, sizeof *draft->stage_times_s);
    draft->is_stale = arena_new(arena, problem->stage_count, sizeof *draft->is_stale);
    draft->nodes = arena_new(arena, problem->node_count, sizeof *draft->nodes);
    draft->pipes = arena_new(arena, problem->pipe_count, sizeof *draft->pipes);
    draft->bounds = arena_new(arena, problem->bound_count, sizeof *draft->bounds);
    draft->pairs = arena_new(arena, problem->pair_count, sizeof *draft->pairs);
    for (size_t i = 0; i < problem->pair_count; i++)
        draft->pairs[i] = (struct draft_pair){.pipe = PROBLEM_NONE, .config = PROBLEM_NO_CONFIG};
}

void draft_load(struct draft *draft, const struct solution *solution)
{
    const struct problem *problem = draft->problem;
    clear(draft);
    /* Crowding counts the held tasks as being there first. */
    for (uint32_t task = 0; task < problem->task_count; task++)
        draft->choices[task] = problem->tasks[task].held;
    for (uint32_t task = 0; task < problem->task_count; task++) {
        if (solution)
            draft->choices[task] = solution->choices[task];
        if (draft->choices[task])
            count_task(draft, task, 1);
        draft->is_stale[problem->tasks[task].stage] = true;
    }
    const uint8_t *configs = solution ? solution->configs : problem->held_configs;
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        const struct problem_stream *stream = &problem->streams[i];
        const struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
        for (uint32_t sender = from->first_task; sender < from->first_task + from->task_count; sender++) {
            for (uint32_t receiver = to->first_task; receiver < to->first_task + to->task_count; receiver++)
                draft_join(draft, i, sender, receiver,
                           configs[problem_pair(problem, stream, sender, receiver)]);
            draft_keep(draft);
        }
    }
    draft_settle(draft);
    draft_keep(draft);
}

void draft_init(struct draft *draft, const struct problem *problem)
{
    *draft = (struct draft){.problem = problem};
    menu_init(&draft->menu, problem);
    /* Each figure outweighs those after it. */
    for (int i = 0; i < FIGURE_COUNT; i++)
        draft->prices[problem->order[i]] = pow(1e-6, i);
    draft_load(draft, NULL);
}

void draft_fini(struct draft *draft)
{
    free(draft->changes);
    arena_fini(&draft->arena);
    menu_fini(&draft->menu);
}

void draft_store(const struct draft *draft, struct solution *solution)
{
    memcpy(solution->choices, draft->choices, draft->problem->task_count * sizeof *draft->choices);
    for (size_t i = 0; i < draft->problem->pair_count; i++)
        solution->configs[i] = draft->pairs[i].config;
}
