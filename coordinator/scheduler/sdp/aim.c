#include "coordinator/scheduler/sdp/aim.h"

#include <math.h>

#include "coordinator/scheduler/sdp/solution.h"

struct aim aim_at(enum aim_kind kind, uint32_t index)
{
    return (struct aim){kind, index, {INFINITY, INFINITY, INFINITY, INFINITY}};
}

double aim_value(const struct aim *aim, const struct problem *problem, const struct solution *solution)
{
    if (aim->kind == AIM_ANY || aim->kind == AIM_FIGURE)
        return aim->kind == AIM_ANY ? 0 : solution->figures[aim->index];
    struct usage usage;
    usage_init(&usage, problem, solution);
    double value = aim->kind == AIM_BOUND ? usage.bounds[aim->index] : usage.stage_latencies_s[aim->index];
    usage_fini(&usage);
    return value;
}

static bool is_about_time(const struct aim *aim)
{
    return aim->kind == AIM_STAGE_LATENCY || (aim->kind == AIM_FIGURE && aim->index == FIGURE_LATENCY);
}

static double bound_share(uint32_t bound, const uint32_t *bounds, uint32_t count, const double *penalties)
{
    for (uint32_t i = 0; i < count; i++)
        if (bounds[i] == bound)
            return penalties[i];
    return 0;
}

static double choice_share(const struct aim *aim, const struct problem_stage *stage,
                           const struct choice *choice)
{
    if (aim->kind == AIM_BOUND)
        return bound_share(aim->index, stage->bounds, stage->bound_count, choice->bound_penalties);
    if (is_about_time(aim))
        return choice->response_s;
    return aim->index == FIGURE_COST ? choice->cost : choice->penalty;
}

static double carriage_share(const struct aim *aim, const struct problem_stream *stream, uint32_t config)
{
    const struct carriage *carriage = &stream->carriages[config];
    if (aim->kind == AIM_BOUND)
        return bound_share(aim->index, stream->bounds, stream->bound_count, carriage->bound_penalties);
    if (is_about_time(aim))
        return carriage->delay_s;
    return aim->index == FIGURE_COST ? 0 : carriage->penalty;
}

/* The least that each task adds. */
static double *find_task_floors(const struct aim *aim, const struct problem *problem)
{
    double *floors = memory_new(problem->task_count, sizeof *floors);
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const struct problem_stage *stage = &problem->stages[i];
        double least = INFINITY;
        for (uint32_t j = 0; j < stage->choice_count && least > 0; j++)
            least = fmin(least, choice_share(aim, stage, &stage->choices[j]));
        for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
            const struct choice *held = problem->tasks[task].held;
            floors[task] = held ? choice_share(aim, stage, held) : least;
        }
    }
    return floors;
}

static double pair_floor(const struct aim *aim, const struct problem *problem,
                         const struct problem_stream *stream, uint32_t sender, uint32_t receiver,
                         double if_free)
{
    uint8_t config = problem->held_configs[problem_pair(problem, stream, sender, receiver)];
    if (config == PROBLEM_NO_CONFIG)
        return if_free;
    double share = carriage_share(aim, stream, config);
    if (!is_about_time(aim) && (aim->kind == AIM_BOUND || aim->index == FIGURE_PENALTY))
        return share;
    struct route route =
        problem_route(problem, problem->tasks[sender].held->node, problem->tasks[receiver].held->node);
    return share + (is_about_time(aim) ? route.delay_s : route.price * stream->carriages[config].traffic);
}

/* Times follow the slowest path, and all else adds up. */
static void add_stream(const struct aim *aim, const struct problem *problem,
                       const struct problem_stream *stream, const double *totals, double *arrivals)
{
    double if_free = INFINITY;
    for (uint64_t left = stream->configs; left; left &= left - 1)
        if_free = fmin(if_free, carriage_share(aim, stream, __builtin_ctzll(left)));
    const struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
    for (uint32_t sender = from->first_task; sender < from->first_task + from->task_count; sender++) {
        for (uint32_t task = to->first_task; task < to->first_task + to->task_count; task++) {
            double share = pair_floor(aim, problem, stream, sender, task, if_free);
            arrivals[task] =
                is_about_time(aim) ? MAX_OF(arrivals[task], totals[sender] + share) : arrivals[task] + share;
        }
    }
}

double aim_floor(const struct aim *aim, const struct problem *problem)
{
    if (aim->kind == AIM_ANY)
        return 0;
    double *totals = find_task_floors(aim, problem),
           *arrivals = memory_new(problem->task_count, sizeof *arrivals);
    double floor = 0;
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const struct problem_stage *stage = &problem->stages[i];
        for (uint32_t j = 0; j < stage->input_count; j++)
            add_stream(aim, problem, &problem->streams[stage->inputs[j]], totals, arrivals);
        for (uint32_t task = stage->first_task; task < stage->first_task + stage->task_count; task++) {
            totals[task] += arrivals[task];
            if (!is_about_time(aim))
                floor += totals[task];
            else if (aim->kind == AIM_FIGURE || aim->index == i)
                floor = fmax(floor, totals[task]);
        }
    }
    free(totals);
    free(arrivals);
    return floor;
}
