#include "coordinator/scheduler/sdp/choices.h"

#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/requirements.h"

/* For an objective of which a configuration says nothing. Otherwise its offer replaces the node's. */
static const double LEFT_TO_NODE = -1;

/* Compares text once for each node and once for each configuration, rather than for each pair of them. */
struct judge {
    const struct problem *problem;
    const struct infrastructure *infrastructure;
    const struct problem_stage *stage;
    const Spate__Place *place;
    const bool *may_run_on;
    uint32_t only_node;         /* or PROBLEM_NONE */
    double *config_preferences; /* for each configuration, one for each requirement */
    bool *is_counted;           /* for each of the stage's bounds, likewise */

    uint32_t node;
    bool is_pin_kept;
    double *node_preferences;
    struct arena arena;
};

static void judge_init(struct judge *judge, const struct problem *problem, uint32_t index)
{
    const struct placement_request *request = problem->request;
    const struct problem_stage *stage = &problem->stages[index];
    *judge = (struct judge){
        .problem = problem,
        .infrastructure = request->infrastructure,
        .stage = stage,
        .place = stage_place(request->graph, index),
        .may_run_on = request->stages ? request->stages[index].may_run_on : NULL,
        .only_node = PROBLEM_NONE,
    };
    for (uint32_t i = 0; stage->is_on_one_node && i < stage->task_count; i++)
        if (request->tasks[stage->first_task + i].node != INFRASTRUCTURE_NONE)
            judge->only_node = request->tasks[stage->first_task + i].node;

    size_t count = judge->place->n_requirements;
    uint32_t config_count = judge->infrastructure->node_config_count;
    judge->node_preferences = arena_new(&judge->arena, count, sizeof(double));
    judge->config_preferences = arena_new(&judge->arena, config_count * count, sizeof(double));
    judge->is_counted = arena_new(&judge->arena, stage->bound_count * count, sizeof(bool));
    for (size_t i = 0; i < count; i++) {
        const Spate__Requirement *requirement = judge->place->requirements[i];
        for (uint32_t config = 0; config < config_count; config++) {
            const struct offers *offers = &judge->infrastructure->node_configs[config].offers;
            judge->config_preferences[config * count + i] = offers_have(offers, requirement->objective)
                                                                ? requirement_preference(requirement, offers)
                                                                : LEFT_TO_NODE;
        }
        for (uint32_t bound = 0; bound < stage->bound_count; bound++)
            judge->is_counted[bound * count + i] = scope_covers(
                judge->infrastructure, problem->bounds[stage->bounds[bound]].scope, requirement->objective);
    }
}

static void turn_to_node(struct judge *judge, uint32_t index)
{
    const struct node *node = &judge->infrastructure->nodes[index];
    judge->node = index;
    judge->is_pin_kept = place_allows_node(judge->place, node);
    for (size_t i = 0; i < judge->place->n_requirements; i++)
        judge->node_preferences[i] = requirement_preference(judge->place->requirements[i], &node->offers);
}

static double preference(const struct judge *judge, uint32_t config, size_t requirement)
{
    double of_config = judge->config_preferences[config * judge->place->n_requirements + requirement];
    return of_config == LEFT_TO_NODE ? judge->node_preferences[requirement] : of_config;
}

/* Rows a second. */
static double capacity(const struct judge *judge, uint32_t config)
{
    if (!judge->place->has_capacity)
        return INFINITY;
    return judge->place->capacity * judge->infrastructure->nodes[judge->node].speed *
           judge->infrastructure->node_configs[config].speed;
}

static enum obstacle find_lack_of_room(const struct judge *judge, uint32_t config)
{
    const struct problem_node *node = &judge->problem->nodes[judge->node];
    uint32_t tasks = judge->stage->is_on_one_node ? judge->stage->free_count : 1;
    if (node->slots < tasks)
        return OBSTACLE_SLOTS;
    if (!problem_fits(tasks * judge->stage->cores, node->cores))
        return OBSTACLE_CORES;
    if (judge->infrastructure->node_configs[config].is_exclusive && node->task_count + tasks > 1)
        return OBSTACLE_NOT_ALONE;
    return capacity(judge, config) > judge->stage->rows_in ? OBSTACLE_NONE : OBSTACLE_UNSTABLE;
}

static enum obstacle find_obstacle(const struct judge *judge, uint32_t config)
{
    if (!(judge->infrastructure->nodes[judge->node].configs >> config & 1))
        return OBSTACLE_NO_SUCH_CONFIG;
    if (!judge->is_pin_kept)
        return OBSTACLE_PIN;
    for (size_t i = 0; i < judge->place->n_requirements; i++)
        if (preference(judge, config, i) <= 0)
            return OBSTACLE_REQUIREMENT;
    if (judge->only_node != PROBLEM_NONE && judge->only_node != judge->node)
        return OBSTACLE_HELD_ELSEWHERE;
    const struct node_state *states = judge->problem->request->nodes;
    if (states && !(states[judge->node].configs >> config & 1))
        return states[judge->node].configs ? OBSTACLE_NOT_PROVIDED : OBSTACLE_CLOSED;
    if (judge->may_run_on && !judge->may_run_on[judge->node])
        return OBSTACLE_PATH;
    return find_lack_of_room(judge, config);
}

static struct choice describe(const struct judge *judge, uint32_t config, double *bound_penalties)
{
    const struct node *node = &judge->infrastructure->nodes[judge->node];
    bool is_exclusive = judge->infrastructure->node_configs[config].is_exclusive;
    double spare_rows = capacity(judge, config) - judge->stage->rows_in;
    uint32_t bound_count = judge->stage->bound_count;
    struct choice choice = {
        .node = judge->node,
        .config = (uint8_t)config,
        .is_exclusive = is_exclusive,
        .response_s = spare_rows > 0 ? 1 / spare_rows : 0,
        .cost = node->price * (is_exclusive ? node->cores : judge->stage->cores),
        .bound_penalties = bound_penalties,
    };
    size_t count = judge->place->n_requirements;
    for (size_t i = 0; i < count; i++) {
        double earned = preference(judge, config, i);
        if (earned <= 0 || earned >= 1)
            continue;
        double penalty = -log(earned);
        choice.penalty += penalty;
        for (uint32_t bound = 0; bound < bound_count; bound++)
            bound_penalties[bound] += judge->is_counted[bound * count + i] ? penalty : 0;
    }
    return choice;
}

static void list_held_tasks(struct judge *judge, struct problem *problem)
{
    for (uint32_t i = 0; i < judge->stage->task_count; i++) {
        uint32_t task = judge->stage->first_task + i;
        const struct placed_task *placed = &problem->request->tasks[task];
        if (placed->node == INFRASTRUCTURE_NONE)
            continue;
        struct choice *held = arena_new(&problem->arena, 1, sizeof *held);
        turn_to_node(judge, placed->node);
        *held = describe(judge, placed->config,
                         arena_new(&problem->arena, judge->stage->bound_count, sizeof(double)));
        problem->tasks[task].held = held;
    }
}

static void list_free_choices(struct judge *judge, struct problem *problem, struct problem_stage *stage)
{
    uint64_t *lawful = arena_new(&judge->arena, problem->node_count, sizeof *lawful);
    size_t count = 0;
    for (uint32_t node = 0; node < problem->node_count; node++) {
        turn_to_node(judge, node);
        for (uint32_t config = 0; config < judge->infrastructure->node_config_count; config++)
            lawful[node] |= (uint64_t)(find_obstacle(judge, config) == OBSTACLE_NONE) << config;
        count += (size_t)__builtin_popcountll(lawful[node]);
    }
    struct choice *choices = arena_new(&problem->arena, count, sizeof *choices);
    double *penalties = arena_new(&problem->arena, count * stage->bound_count, sizeof *penalties);
    for (uint32_t node = 0; node < problem->node_count; node++) {
        if (lawful[node])
            turn_to_node(judge, node);
        for (uint64_t left = lawful[node]; left; left &= left - 1, penalties += stage->bound_count)
            choices[stage->choice_count++] = describe(judge, __builtin_ctzll(left), penalties);
    }
    stage->choices = choices;
}

void choices_list(struct problem *problem, uint32_t stage)
{
    struct judge judge;
    judge_init(&judge, problem, stage);
    list_held_tasks(&judge, problem);
    if (problem->stages[stage].free_count > 0)
        list_free_choices(&judge, problem, &problem->stages[stage]);
    arena_fini(&judge.arena);
}

static struct nearest_miss miss_on_node(const struct judge *judge)
{
    struct nearest_miss best = {.node = judge->node, .node_count = 1};
    for (uint32_t config = 0; config < judge->infrastructure->node_config_count; config++) {
        enum obstacle obstacle = find_obstacle(judge, config);
        double amount = obstacle == OBSTACLE_UNSTABLE ? capacity(judge, config)
                        : obstacle == OBSTACLE_CORES  ? judge->problem->nodes[judge->node].cores
                                                      : 0;
        if (obstacle > best.obstacle || (obstacle == best.obstacle && amount > best.amount))
            best = (struct nearest_miss){obstacle, judge->node, config, 1, amount};
    }
    return best;
}

struct nearest_miss choices_nearest_miss(const struct problem *problem, uint32_t stage)
{
    struct judge judge;
    judge_init(&judge, problem, stage);
    struct nearest_miss best = {0};
    for (uint32_t node = 0; node < problem->node_count; node++) {
        turn_to_node(&judge, node);
        struct nearest_miss miss = miss_on_node(&judge);
        if (miss.obstacle == best.obstacle)
            miss.node_count = ++best.node_count;
        if (miss.obstacle > best.obstacle || (miss.obstacle == best.obstacle && miss.amount > best.amount))
            best = miss;
    }
    arena_fini(&judge.arena);
    return best;
}
