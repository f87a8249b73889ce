#include "coordinator/scheduler/sdp/moves.h"

#include <math.h>

#include "engine/base/random.h"

enum {
    MAX_GROUP = 24,    /* tasks that move together */
    MAX_NODES_SEEN = 8 /* when looking for a place in a site */
};

struct mover {
    struct draft *draft;
    const struct problem *problem;
    const struct menu *menu;
    uint64_t *random;
};

struct group {
    uint32_t tasks[MAX_GROUP];
    uint32_t count;
};

static uint32_t below(const struct mover *mover, uint32_t bound)
{
    return random_below(mover->random, bound);
}

static uint32_t node_of(const struct mover *mover, uint32_t task)
{
    return mover->draft->choices[task]->node;
}

static uint32_t site_of(const struct mover *mover, uint32_t task)
{
    return mover->menu->site_of[node_of(mover, task)];
}

static const struct stage_menu *menu_of(const struct mover *mover, uint32_t task)
{
    return &mover->menu->stages[mover->problem->tasks[task].stage];
}

static uint32_t any_task_of(const struct mover *mover, uint32_t stage)
{
    return mover->problem->stages[stage].first_task + below(mover, mover->problem->stages[stage].task_count);
}

static uint32_t any_free_task(const struct mover *mover)
{
    return mover->menu->free_tasks[below(mover, mover->problem->free_count)];
}

/* One that it has a stream with, or else itself. */
static uint32_t any_neighbour(const struct mover *mover, uint32_t task)
{
    const struct problem_stage *stage = &mover->problem->stages[mover->problem->tasks[task].stage];
    if (!stage->input_count && !stage->output_count)
        return task;
    uint32_t pick = below(mover, stage->input_count + stage->output_count);
    uint32_t other = pick < stage->input_count
                         ? mover->problem->streams[stage->inputs[pick]].from
                         : mover->problem->streams[stage->outputs[pick - stage->input_count]].to;
    return mover->problem->stages[other].task_count ? any_task_of(mover, other) : task;
}

static const struct choice *any_choice(const struct mover *mover, uint32_t task)
{
    const struct stage_menu *menu = menu_of(mover, task);
    return menu->choices[below(mover, menu->choice_count)];
}

static double worth(const struct mover *mover, const struct choice *choice)
{
    const double *prices = mover->draft->prices;
    return prices[FIGURE_LATENCY] * choice->response_s + prices[FIGURE_COST] * choice->cost +
           prices[FIGURE_PENALTY] * choice->penalty;
}

/* Mostly the one that is like the task's own, or else any. NULL if it cannot run there. */
static const struct choice *choice_on(const struct mover *mover, uint32_t task, uint32_t node)
{
    const struct stage_menu *menu = menu_of(mover, task);
    uint32_t first = menu->starts[node], count = menu->starts[node + 1] - first;
    if (count <= 1)
        return count ? menu->choices[first] : NULL;
    if (node != node_of(mover, task) && below(mover, 4))
        for (uint32_t i = first; i < first + count; i++)
            if (menu->choices[i]->config == mover->draft->choices[task]->config)
                return menu->choices[i];
    return menu->choices[first + below(mover, count)];
}

/* The best of a few, with room if possible. NULL if it can run on none of them. */
static const struct choice *choice_in(const struct mover *mover, uint32_t task, uint32_t site)
{
    const struct site_menu *menu = &mover->menu->sites[site];
    uint32_t wanted = 1 + below(mover, 3), seen = MIN_OF(menu->node_count, MAX_NODES_SEEN);
    uint32_t start = below(mover, menu->node_count);
    const struct choice *best = NULL, *crowded = NULL;
    for (uint32_t i = 0; i < seen && wanted; i++) {
        uint32_t at = seen == menu->node_count ? (start + i) % seen : below(mover, menu->node_count);
        const struct choice *choice = choice_on(mover, task, menu->nodes[at]);
        mover->draft->work += 2;
        if (!choice || choice == mover->draft->choices[task])
            continue;
        if (!draft_has_room(mover->draft, task, choice)) {
            crowded = choice;
            continue;
        }
        wanted--;
        if (!best || worth(mover, choice) < worth(mover, best))
            best = choice;
    }
    return best ? best : crowded;
}

/* Near a task that it has a stream with, or near any task, or anywhere. */
static uint32_t any_site_for(const struct mover *mover, uint32_t task)
{
    switch (below(mover, 4)) {
    case 0:
        return mover->menu->site_of[any_choice(mover, task)->node];
    case 1:
        return site_of(mover, below(mover, mover->problem->task_count));
    default:
        return site_of(mover, any_neighbour(mover, task));
    }
}

/* Adds free tasks on the node other than `except`, from a random one on, until the group has `most`. */
static void gather_on(const struct mover *mover, uint32_t node, uint32_t except, uint32_t most,
                      struct group *group)
{
    uint32_t count = mover->problem->free_count, at = below(mover, count);
    for (uint32_t i = 0; i < count && group->count < most; i++) {
        uint32_t task = mover->menu->free_tasks[at];
        if (task != except && node_of(mover, task) == node)
            group->tasks[group->count++] = task;
        at = at + 1 < count ? at + 1 : 0;
    }
    mover->draft->work += count / 8;
}

static void place(const struct mover *mover, uint32_t task, const struct choice *choice)
{
    if (choice && choice != mover->draft->choices[task])
        draft_place(mover->draft, task, choice);
}

/* Others make way if need be: to where the task was, or to elsewhere. */
static void push_in(const struct mover *mover, uint32_t task, const struct choice *choice)
{
    if (!choice)
        return;
    uint32_t origin = node_of(mover, task);
    place(mover, task, choice);
    if (draft_has_room(mover->draft, task, choice))
        return;
    struct group others = {.count = 0};
    gather_on(mover, choice->node, task, 4, &others);
    for (uint32_t i = 0; i < others.count && !draft_has_room(mover->draft, task, choice); i++) {
        uint32_t other = others.tasks[i], way = below(mover, 3);
        const struct choice *refuge = way || origin == choice->node ? NULL : choice_on(mover, other, origin);
        uint32_t site = way == 1 ? site_of(mover, other) : any_site_for(mover, other);
        place(mover, other, refuge ? refuge : choice_in(mover, other, site));
    }
}

static void move_task(const struct mover *mover)
{
    uint32_t task = any_free_task(mover), way = below(mover, 10);
    if (way < 1)
        push_in(mover, task, any_choice(mover, task));
    else if (way < 3)
        push_in(mover, task, choice_on(mover, task, node_of(mover, task)));
    else if (way < 5)
        push_in(mover, task, choice_on(mover, task, node_of(mover, any_neighbour(mover, task))));
    else if (way < 7)
        push_in(mover, task, choice_in(mover, task, site_of(mover, task)));
    else
        push_in(mover, task, choice_in(mover, task, any_site_for(mover, task)));
}

static void swap_tasks(const struct mover *mover)
{
    uint32_t one = any_free_task(mover), other = any_free_task(mover);
    const struct choice *there = choice_on(mover, one, node_of(mover, other));
    const struct choice *here = choice_on(mover, other, node_of(mover, one));
    if (!here || !there)
        return;
    place(mover, one, there);
    place(mover, other, here);
}

static void swap_nodes(const struct mover *mover)
{
    uint32_t task = any_free_task(mover), here = node_of(mover, task);
    const struct site_menu *site = &mover->menu->sites[any_site_for(mover, task)];
    uint32_t there = site->nodes[below(mover, site->node_count)];
    if (here == there)
        return;
    struct group leaving = {.count = 0}, coming = {.count = 0};
    gather_on(mover, here, PROBLEM_NONE, MAX_GROUP, &leaving);
    gather_on(mover, there, PROBLEM_NONE, MAX_GROUP, &coming);
    for (uint32_t i = 0; i < leaving.count; i++)
        place(mover, leaving.tasks[i], choice_on(mover, leaving.tasks[i], there));
    for (uint32_t i = 0; i < coming.count; i++)
        place(mover, coming.tasks[i], choice_on(mover, coming.tasks[i], here));
}

static bool group_has(const struct group *group, uint32_t task)
{
    for (uint32_t i = 0; i < group->count; i++)
        if (group->tasks[i] == task)
            return true;
    return false;
}

/* Tasks that talk to each other gain nothing from leaving a site one at a time. */
static void move_group(const struct mover *mover)
{
    struct group group = {.tasks = {any_free_task(mover)}, .count = 1};
    uint32_t origin = site_of(mover, group.tasks[0]),
             most = 2 + below(mover, 1 + below(mover, MAX_GROUP - 1));
    bool spans_sites = !below(mover, 4);
    for (uint32_t tries = 4 * most; tries && group.count < most; tries--) {
        uint32_t task = any_neighbour(mover, group.tasks[below(mover, group.count)]);
        if (!mover->problem->tasks[task].held && (spans_sites || site_of(mover, task) == origin) &&
            !group_has(&group, task))
            group.tasks[group.count++] = task;
        mover->draft->work += 2;
    }
    uint32_t site = any_site_for(mover, group.tasks[below(mover, group.count)]);
    for (uint32_t i = 0; i < group.count; i++)
        if (site_of(mover, group.tasks[i]) != site)
            place(mover, group.tasks[i], choice_in(mover, group.tasks[i], site));
}

static void reconfigure_pair(const struct mover *mover)
{
    const struct problem *problem = mover->problem;
    if (!problem->pair_count)
        return;
    uint32_t index = below(mover, problem->stream_count);
    const struct problem_stream *stream = &problem->streams[index];
    if (!problem->stages[stream->from].task_count || !problem->stages[stream->to].task_count)
        return;
    uint32_t sender = any_task_of(mover, stream->from), receiver = any_task_of(mover, stream->to);
    size_t pair = problem_pair(problem, stream, sender, receiver);
    uint8_t config = mover->draft->pairs[pair].config;
    if (problem->held_configs[pair] != PROBLEM_NO_CONFIG || config == PROBLEM_NO_CONFIG)
        return;
    const struct route *route =
        menu_route(&mover->draft->menu, node_of(mover, sender), node_of(mover, receiver));
    uint64_t others = menu_link_configs(mover->menu, index, route) & ~(UINT64_C(1) << config);
    if (!others)
        return;
    for (uint32_t skipped = below(mover, __builtin_popcountll(others)); skipped; skipped--)
        others &= others - 1;
    draft_join(mover->draft, index, sender, receiver, (uint8_t)__builtin_ctzll(others));
}

void moves_make_one(struct draft *draft, uint64_t *random)
{
    const struct mover mover = {draft, draft->problem, &draft->menu, random};
    uint32_t kind = below(&mover, 100);
    draft->work += 8;
    if (kind < 10 || !draft->problem->free_count) {
        reconfigure_pair(&mover);
    } else if (kind < 60) {
        move_task(&mover);
    } else if (kind < 70) {
        /* Under a tight limit, one task can gain only what another gives up. */
        move_task(&mover);
        move_task(&mover);
    } else if (kind < 80) {
        swap_tasks(&mover);
    } else if (kind < 86) {
        swap_nodes(&mover);
    } else {
        move_group(&mover);
    }
}
