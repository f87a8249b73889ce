#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/solution.h"

void solution_init(struct solution *solution, const struct problem *problem)
{
    *solution = (struct solution){
        .choices = memory_new(problem->task_count, sizeof *solution->choices),
        .configs = memory_copy(problem->held_configs, problem->pair_count),
    };
    for (uint32_t i = 0; i < problem->task_count; i++)
        solution->choices[i] = problem->tasks[i].held;
}

void solution_fini(struct solution *solution)
{
    free(solution->choices);
    free(solution->configs);
}

void solution_copy(struct solution *to, const struct solution *from, const struct problem *problem)
{
    memcpy(to->choices, from->choices, problem->task_count * sizeof *to->choices);
    memcpy(to->configs, from->configs, problem->pair_count);
    memcpy(to->figures, from->figures, sizeof to->figures);
}

/* What the free tasks take of a node. */
struct node_use {
    double cores;
    uint32_t tasks;
    uint32_t stage_tasks; /* of the stage that is being added, held ones too */
    bool is_taken;
};

static bool add_free_task(struct usage *usage, const struct problem *problem,
                          const struct problem_stage *stage, const struct choice *choice,
                          struct node_use *use)
{
    const struct problem_node *node = &problem->nodes[choice->node];
    usage->figures[FIGURE_CROWDING] +=
        problem_crowding(problem, choice, use->stage_tasks++, node->task_count + use->tasks++);
    use->cores += stage->cores;
    use->is_taken |= choice->is_exclusive;
    return use->tasks <= node->slots && problem_fits(use->cores, node->cores) &&
           (!use->is_taken || node->task_count + use->tasks == 1);
}

static void add_tasks(struct usage *usage, const struct problem *problem, const struct problem_stage *stage,
                      const struct solution *solution, struct node_use *uses)
{
    const struct choice *const *choices = solution->choices + stage->first_task;
    const struct problem_task *tasks = problem->tasks + stage->first_task;
    for (uint32_t i = 0; i < stage->task_count; i++)
        uses[choices[i]->node].stage_tasks += tasks[i].held != NULL;
    const struct choice *first_free = NULL;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        usage->figures[FIGURE_COST] += choices[i]->cost;
        usage->figures[FIGURE_PENALTY] += choices[i]->penalty;
        for (uint32_t j = 0; j < stage->bound_count; j++)
            usage->bounds[stage->bounds[j]] += choices[i]->bound_penalties[j];
        if (tasks[i].held)
            continue;
        first_free = first_free ? first_free : choices[i];
        usage->is_possible &= add_free_task(usage, problem, stage, choices[i], &uses[choices[i]->node]);
        usage->is_possible &= !stage->is_on_one_node || choices[i]->node == first_free->node;
    }
    for (uint32_t i = 0; i < stage->task_count; i++)
        uses[choices[i]->node].stage_tasks = 0;
}

/* Yields when the stream's last row reaches the task. */
static double add_pairs_into(struct usage *usage, const struct problem *problem,
                             const struct problem_stream *stream, uint32_t task,
                             const struct solution *solution)
{
    const struct problem_stage *from = &problem->stages[stream->from];
    double arrival_s = 0;
    for (uint32_t sender = from->first_task; sender < from->first_task + from->task_count; sender++) {
        size_t pair = problem_pair(problem, stream, sender, task);
        uint8_t config = solution->configs[pair];
        if (config == PROBLEM_NO_CONFIG) {
            usage->is_possible = false;
            continue;
        }
        struct route route =
            problem_route(problem, solution->choices[sender]->node, solution->choices[task]->node);
        const struct carriage *carriage = &stream->carriages[config];
        usage->is_possible &= pair_configs(problem, stream, pair, &route) >> config & 1;
        usage->figures[FIGURE_COST] += route.price * carriage->traffic;
        usage->figures[FIGURE_PENALTY] += carriage->penalty;
        for (uint32_t i = 0; i < stream->bound_count; i++)
            usage->bounds[stream->bounds[i]] += carriage->bound_penalties[i];
        if (route.pipe != PROBLEM_NONE)
            usage->pipes[route.pipe] += carriage->traffic;
        arrival_s = MAX_OF(arrival_s, usage->task_latencies_s[sender] + route.delay_s + carriage->delay_s);
    }
    return arrival_s;
}

void usage_init(struct usage *usage, const struct problem *problem, const struct solution *solution)
{
    *usage = (struct usage){
        .is_possible = true,
        .task_latencies_s = memory_new(problem->task_count, sizeof(double)),
        .stage_latencies_s = memory_new(problem->stage_count, sizeof(double)),
        .bounds = memory_new(problem->bound_count, sizeof(double)),
        .pipes = memory_new(problem->pipe_count, sizeof(double)),
    };
    struct node_use *uses = memory_new(problem->node_count, sizeof *uses);
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const struct problem_stage *stage = &problem->stages[i];
        add_tasks(usage, problem, stage, solution, uses);
        for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
            double arrival_s = 0;
            for (uint32_t j = 0; j < stage->input_count; j++) {
                const struct problem_stream *stream = &problem->streams[stage->inputs[j]];
                arrival_s = fmax(arrival_s, add_pairs_into(usage, problem, stream, task, solution));
            }
            usage->task_latencies_s[task] = arrival_s + solution->choices[task]->response_s;
            usage->stage_latencies_s[i] = fmax(usage->stage_latencies_s[i], usage->task_latencies_s[task]);
        }
        usage->figures[FIGURE_LATENCY] = fmax(usage->figures[FIGURE_LATENCY], usage->stage_latencies_s[i]);
    }
    free(uses);
}

void usage_fini(struct usage *usage)
{
    free(usage->task_latencies_s);
    free(usage->stage_latencies_s);
    free(usage->bounds);
    free(usage->pipes);
}

bool solution_measure(struct solution *solution, const struct problem *problem)
{
    struct usage usage;
    usage_init(&usage, problem, solution);
    memcpy(solution->figures, usage.figures, sizeof usage.figures);
    bool is_kept = usage.is_possible && problem_fits(usage.figures[FIGURE_COST], problem->budget);
    for (uint32_t i = 0; i < problem->stage_count; i++)
        is_kept &= problem_fits(usage.stage_latencies_s[i], problem->stages[i].deadline_s);
    for (uint32_t i = 0; i < problem->bound_count; i++)
        is_kept &= problem_fits(usage.bounds[i], problem->bounds[i].most);
    for (uint32_t i = 0; i < problem->pipe_count; i++)
        is_kept &= problem_fits(usage.pipes[i], problem->pipes[i]);
    usage_fini(&usage);
    return is_kept;
}

int figures_compare(const struct problem *problem, const double *a, const double *b)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        enum figure figure = problem->order[i];
        if (figure_is_less(a[figure], b[figure]))
            return -1;
        if (figure_is_less(b[figure], a[figure]))
            return 1;
    }
    return 0;
}
