/* The order of work in placement_solve. docs/placement.md describes it. */
#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/obstacles.h"
#include "coordinator/scheduler/sdp/packing.h"
#include "coordinator/scheduler/sdp/remedies.h"
#include "engine/base/clock.h"
#include "engine/base/units.h"

/* Of the time that is left at each step. */
static const double SEARCH_SHARE = 0.95;  /* the rest is for checking the answer */
static const double FINDING_SHARE = 0.75; /* with no solution in sight, the rest is for saying why */

static void explain_doubt(const struct search *search, struct error *reason)
{
    if (search->doubt[0])
        error_append(reason, "%s", search->doubt);
    else
        error_append(reason, "the time limit of %s ran out",
                     format_duration(search->problem->request->time_limit_ns).text);
}

static enum placement_status explain_failure(struct search *search, bool is_proven, int64_t deadline_ns,
                                             struct error *reason)
{
    struct error remedies;
    remedies_find(search, deadline_ns, &remedies);
    if (search->has_best)
        return PLACEMENT_FEASIBLE;
    error_format(reason, ERROR_NO_PLACEMENT, "%s",
                 is_proven ? "no placement keeps every limit"
                           : "no placement was found, though one may exist: ");
    if (!is_proven)
        explain_doubt(search, reason);
    if (remedies.message[0])
        error_append(reason, "%s%s", is_proven ? ": " : "; ", remedies.message);
    return is_proven ? PLACEMENT_INFEASIBLE : PLACEMENT_NOT_FOUND;
}

static bool is_plainly_impossible(struct search *search, int64_t deadline_ns)
{
    struct aim any = aim_at(AIM_ANY, 0);
    return any_limit_is_out_of_reach(search->problem) ||
           (search_briefly(search, &any, deadline_ns) && !search->has_best);
}

static enum placement_status find_best(struct search *search, int64_t deadline_ns, struct error *reason)
{
    const struct problem *problem = search->problem;
    if (obstacles_find_unplaceable(problem, reason))
        return PLACEMENT_INFEASIBLE;
    search_heuristically(search, HEURISTIC_GREEDY, deadline_ns);
    if (search_is_at_every_floor(search))
        return PLACEMENT_OPTIMAL;
    if (!search->has_best && obstacles_find_shortage(problem, deadline_ns, reason))
        return PLACEMENT_INFEASIBLE;
    if (!search->has_best && is_plainly_impossible(search, deadline_ns))
        return explain_failure(search, true, deadline_ns, reason);

    struct aim aim = aim_at(AIM_FIGURE, problem->order[0]);
    search_anneal(search, &aim, search_share_of_time(deadline_ns, search->has_best ? 1 : FINDING_SHARE));
    bool is_proven =
        search_exactly(search, &aim, search_share_of_time(deadline_ns, search->has_best ? 1 : FINDING_SHARE));
    if (!search->has_best)
        return explain_failure(search, is_proven, deadline_ns, reason);
    if (is_proven)
        search_break_ties(search, deadline_ns);
    return is_proven ? PLACEMENT_OPTIMAL : PLACEMENT_FEASIBLE;
}

static void write_out(const struct problem *problem, const struct solution *solution,
                      struct placement *placement)
{
    placement->task_count = problem->task_count;
    placement->tasks = memory_new(problem->task_count, sizeof *placement->tasks);
    for (uint32_t i = 0; i < problem->task_count; i++)
        placement->tasks[i] = (struct placed_task){problem->tasks[i].stage, solution->choices[i]->node,
                                                   solution->choices[i]->config};
    placement->streams = memory_new(problem->pair_count, sizeof *placement->streams);
    for (uint32_t i = 0; i < problem->stream_count; i++) {
        const struct problem_stream *stream = &problem->streams[i];
        const struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
        for (uint32_t sender = from->first_task; sender < from->first_task + from->task_count; sender++)
            for (uint32_t receiver = to->first_task; receiver < to->first_task + to->task_count; receiver++)
                placement->streams[placement->stream_count++] = (struct placed_stream){
                    i, sender, receiver, solution->configs[problem_pair(problem, stream, sender, receiver)]};
    }
}

/* A placement that the evaluator refuses is a bug, and is never handed on. */
static void conclude(const struct search *search, struct placement *placement)
{
    write_out(search->problem, &search->best, placement);
    struct error objection;
    if (placement_evaluate(search->problem->request, placement, &objection) != 0) {
        placement_fini(placement);
        placement->status = PLACEMENT_NOT_FOUND;
        error_format(&placement->reason, ERROR_NO_PLACEMENT, "the solver's placement failed its check: %s",
                     objection.message);
    } else if (placement->status == PLACEMENT_FEASIBLE) {
        error_format(&placement->reason, ERROR_NONE, "a better placement may exist: ");
        explain_doubt(search, &placement->reason);
    }
}

int placement_solve(const struct placement_request *request, struct placement *placement, struct error *error)
{
    int64_t start_ns = clock_steady_ns();
    int64_t deadline_ns = start_ns + CLAMP(request->time_limit_ns, 0, NEVER_NS - start_ns);
    *placement = (struct placement){.status = PLACEMENT_NOT_FOUND};
    struct problem problem;
    int status = problem_init(&problem, request, error);
    if (status)
        return status;
    struct search search;
    search_init(&search, &problem);
    placement->status =
        find_best(&search, search_share_of_time(deadline_ns, SEARCH_SHARE), &placement->reason);
    if (search.has_best) {
        if (search.is_exact)
            packing_spread(&problem, &search.best, search_share_of_time(deadline_ns, 0.5));
        conclude(&search, placement);
    }
    search_fini(&search);
    problem_fini(&problem);
    return 0;
}

void placement_fini(struct placement *placement)
{
    free(placement->tasks);
    free(placement->streams);
    free(placement->stage_latencies_s);
    free(placement->used_bandwidth);
    free(placement->bound_satisfactions);
    *placement = (struct placement){0};
}
