#include "coordinator/scheduler/sdp/packing.h"

#include <string.h>

#include "coordinator/scheduler/sdp/solution.h"
#include "engine/base/clock.h"

enum {
    MAX_PACKING_STEPS = 20000,
    MAX_SPREADING_WORK = 2000000, /* in tasks, pairs, nodes and pipes that are measured */
};

/* A task, or all the free tasks of a stage that stays on one node. */
struct item {
    uint32_t first_task, task_count, bin;
    double cores;
    bool is_exclusive;
};

struct bin {
    double cores;
    uint32_t task_count;
    bool is_taken;
};

struct packing {
    const struct problem_node *room; /* of every bin */
    struct item *items;
    struct bin *bins;
    uint32_t item_count, bin_count, steps;
};

static int hardest_first(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    if (a->is_exclusive != b->is_exclusive)
        return a->is_exclusive ? -1 : 1;
    if (a->cores != b->cores)
        return a->cores > b->cores ? -1 : 1;
    return a->first_task < b->first_task ? -1 : 1;
}

static bool has_room(const struct packing *packing, const struct bin *bin, const struct item *item)
{
    return !bin->is_taken && !(item->is_exclusive && bin->task_count > 0) &&
           bin->task_count + item->task_count <= packing->room->slots &&
           problem_fits(bin->cores + item->cores, packing->room->cores);
}

/* Bins fill from the first, and empty ones are all alike. Trying the newest first spreads the items. */
static bool pack_from(struct packing *packing, uint32_t index, uint32_t used_bins)
{
    if (index == packing->item_count)
        return true;
    struct item *item = &packing->items[index];
    uint32_t open_bins = MIN_OF(used_bins + 1, packing->bin_count);
    for (uint32_t i = 0; i < open_bins && packing->steps++ < MAX_PACKING_STEPS; i++) {
        item->bin = (index + i) % open_bins;
        struct bin *bin = &packing->bins[item->bin], before = *bin;
        if (!has_room(packing, bin, item))
            continue;
        *bin = (struct bin){bin->cores + item->cores, bin->task_count + item->task_count, item->is_exclusive};
        if (pack_from(packing, index + 1, MAX_OF(used_bins, item->bin + 1)))
            return true;
        *bin = before;
    }
    return false;
}

static void list_items(struct packing *packing, const struct problem *problem, uint32_t class,
                       const struct option *const *options)
{
    struct item *last = NULL;
    for (uint32_t task = 0; task < problem->task_count; task++) {
        if (options[task]->class != class)
            continue;
        const struct problem_stage *stage = &problem->stages[problem->tasks[task].stage];
        if (!last || !stage->is_on_one_node || last->first_task < stage->first_task) {
            last = &packing->items[packing->item_count++];
            *last = (struct item){.first_task = task, .is_exclusive = options[task]->choice->is_exclusive};
        }
        last->task_count++;
        last->cores += stage->cores;
    }
    qsort(packing->items, packing->item_count, sizeof *packing->items, hardest_first);
}

static const struct choice *find_choice(const struct problem_stage *stage, uint32_t node, uint8_t config)
{
    const struct choice *choice = stage->choices;
    while (choice->node != node || choice->config != config)
        choice++;
    return choice;
}

bool packing_fill_class(const struct reduction *reduction, uint32_t class,
                        const struct option *const *options, struct solution *solution)
{
    const struct problem *problem = reduction->problem;
    const uint32_t *nodes = reduction->classes[class].nodes;
    struct packing packing = {
        .room = &problem->nodes[nodes[0]],
        .items = memory_new(problem->free_count, sizeof *packing.items),
        .bins = memory_new(reduction->classes[class].node_count, sizeof *packing.bins),
        .bin_count = reduction->classes[class].node_count,
    };
    list_items(&packing, problem, class, options);
    bool is_packed = pack_from(&packing, 0, 0);
    for (uint32_t i = 0; is_packed && i < packing.item_count; i++) {
        const struct item *item = &packing.items[i];
        const struct problem_stage *stage = &problem->stages[problem->tasks[item->first_task].stage];
        for (uint32_t task = item->first_task, left = item->task_count; left > 0; task++) {
            if (problem->tasks[task].held)
                continue;
            solution->choices[task] = find_choice(stage, nodes[item->bin], options[task]->choice->config);
            left--;
        }
    }
    free(packing.items);
    free(packing.bins);
    return is_packed;
}

struct spreading {
    const struct problem *problem;
    struct solution *solution;
    uint32_t *tasks, *stage_tasks; /* on each node, without the one that is being moved */
    int64_t work_left, deadline_ns;
};

static void count_other_tasks(struct spreading *spreading, uint32_t moved)
{
    const struct problem *problem = spreading->problem;
    for (uint32_t node = 0; node < problem->node_count; node++) {
        spreading->tasks[node] = problem->nodes[node].task_count;
        spreading->stage_tasks[node] = 0;
    }
    for (uint32_t task = 0; task < problem->task_count; task++) {
        uint32_t node = spreading->solution->choices[task]->node;
        spreading->tasks[node] += task != moved && !problem->tasks[task].held;
        spreading->stage_tasks[node] +=
            task != moved && problem->tasks[task].stage == problem->tasks[moved].stage;
    }
}

static double crowding_at(const struct spreading *spreading, const struct choice *choice)
{
    return problem_crowding(spreading->problem, choice, spreading->stage_tasks[choice->node],
                            spreading->tasks[choice->node]);
}

static bool try_move(struct spreading *spreading, uint32_t task, const struct choice *choice)
{
    const struct problem *problem = spreading->problem;
    struct solution *solution = spreading->solution, trial = *solution;
    const struct choice *before = solution->choices[task];
    spreading->work_left -=
        (int64_t)(problem->pair_count + problem->task_count + problem->node_count + problem->pipe_count);
    if (clock_steady_ns() >= spreading->deadline_ns)
        spreading->work_left = 0;
    solution->choices[task] = choice;
    if (solution_measure(&trial, problem) && figures_compare(problem, trial.figures, solution->figures) < 0) {
        *solution = trial;
        return true;
    }
    solution->choices[task] = before;
    return false;
}

static bool spread_task(struct spreading *spreading, uint32_t task)
{
    const struct problem_stage *stage = &spreading->problem->stages[spreading->problem->tasks[task].stage];
    count_other_tasks(spreading, task);
    bool has_moved = false;
    for (uint32_t i = 0; i < stage->choice_count && spreading->work_left > 0; i++)
        if (crowding_at(spreading, &stage->choices[i]) <
            crowding_at(spreading, spreading->solution->choices[task]))
            has_moved |= try_move(spreading, task, &stage->choices[i]);
    return has_moved;
}

void packing_spread(const struct problem *problem, struct solution *solution, int64_t deadline_ns)
{
    struct spreading spreading = {
        .problem = problem,
        .solution = solution,
        .tasks = memory_new(problem->node_count, sizeof(uint32_t)),
        .stage_tasks = memory_new(problem->node_count, sizeof(uint32_t)),
        .work_left = MAX_SPREADING_WORK,
        .deadline_ns = deadline_ns,
    };
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (uint32_t task = 0; task < problem->task_count && spreading.work_left > 0; task++)
            if (!problem->tasks[task].held)
                has_moved |= spread_task(&spreading, task);
    }
    free(spreading.tasks);
    free(spreading.stage_tasks);
}
