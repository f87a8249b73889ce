#include "coordinator/scheduler/sdp/remedies.h"

#include <math.h>
#include <string.h>

#include "coordinator/scheduler/sdp/requirements.h"
#include "coordinator/scheduler/sdp/solution.h"
#include "engine/base/clock.h"

enum {
    MAX_REMEDIES = 3, /* in one reason */
    MAX_TRIALS = 12,  /* limits that are lifted one by one */
};

/* The aim measures what is limited. Bandwidth, of all links together, has AIM_ANY. */
struct limit {
    struct aim aim;
    double most;
    bool is_suspect; /* it is broken by a placement that ignores all limits */
};

struct inquiry {
    struct search *search;
    const struct problem *problem;
    struct limit *limits;
    uint32_t limit_count;
    struct error *reason;
};

/* The problem with some limits lifted. It shares the choices, so its solutions are the problem's too. */
struct trial {
    struct problem problem;
    struct search search;
    bool is_proven;
};

static struct limit *list_limits(const struct problem *problem, uint32_t *count)
{
    struct limit *limits =
        memory_new((size_t)problem->stage_count + problem->bound_count + 2, sizeof *limits);
    if (!isinf(problem->budget))
        limits[(*count)++] = (struct limit){.aim = aim_at(AIM_FIGURE, FIGURE_COST), .most = problem->budget};
    for (uint32_t i = 0; i < problem->stage_count; i++)
        if (!isinf(problem->stages[i].deadline_s))
            limits[(*count)++] =
                (struct limit){.aim = aim_at(AIM_STAGE_LATENCY, i), .most = problem->stages[i].deadline_s};
    for (uint32_t i = 0; i < problem->bound_count; i++)
        limits[(*count)++] = (struct limit){.aim = aim_at(AIM_BOUND, i), .most = problem->bounds[i].most};
    bool has_bandwidth = false;
    for (uint32_t i = 0; i < problem->pipe_count; i++)
        has_bandwidth |= !isinf(problem->pipes[i]);
    if (has_bandwidth)
        limits[(*count)++] = (struct limit){.aim = aim_at(AIM_ANY, 0)};
    return limits;
}

bool any_limit_is_out_of_reach(const struct problem *problem)
{
    uint32_t count = 0;
    struct limit *limits = list_limits(problem, &count);
    bool is_out = false;
    for (uint32_t i = 0; i < count && i < MAX_TRIALS && !is_out; i++)
        is_out = !problem_fits(aim_floor(&limits[i].aim, problem), limits[i].most);
    free(limits);
    return is_out;
}

static void lift(struct problem *problem, const struct aim *aim)
{
    if (aim->kind == AIM_FIGURE)
        problem->budget = INFINITY;
    if (aim->kind == AIM_STAGE_LATENCY)
        problem->stages[aim->index].deadline_s = INFINITY;
    if (aim->kind == AIM_BOUND)
        problem->bounds[aim->index].most = INFINITY;
    for (uint32_t i = 0; aim->kind == AIM_ANY && i < problem->pipe_count; i++)
        problem->pipes[i] = INFINITY;
}

/* The heuristic knows only figures, so it gets the one that is nearest to the aim. */
static void steer_heuristic(struct problem *problem, const struct aim *aim)
{
    enum figure first = aim->kind == AIM_FIGURE  ? FIGURE_COST
                        : aim->kind == AIM_BOUND ? FIGURE_PENALTY
                                                 : FIGURE_LATENCY;
    for (size_t i = 1; i < FIGURE_COUNT && aim->kind != AIM_ANY; i++) {
        if (problem->order[i] == first) {
            problem->order[i] = problem->order[0];
            problem->order[0] = first;
        }
    }
}

static void trial_run(struct trial *trial, const struct problem *problem, const struct limit *lifted,
                      uint32_t count, const struct aim *aim, int64_t deadline_ns)
{
    struct problem *copy = &trial->problem;
    *copy = *problem;
    copy->stages = memory_copy(problem->stages, problem->stage_count * sizeof *copy->stages);
    copy->bounds = memory_copy(problem->bounds, problem->bound_count * sizeof *copy->bounds);
    copy->pipes = memory_copy(problem->pipes, problem->pipe_count * sizeof *copy->pipes);
    for (uint32_t i = 0; i < count; i++)
        lift(copy, &lifted[i].aim);
    steer_heuristic(copy, aim);
    search_init(&trial->search, copy);
    trial->is_proven = clock_steady_ns() < deadline_ns && search_for(&trial->search, aim, deadline_ns);
}

static void trial_fini(struct trial *trial)
{
    search_fini(&trial->search);
    free(trial->problem.stages);
    free(trial->problem.bounds);
    free(trial->problem.pipes);
}

/* To four digits, in the direction in which it still does. */
static double rounded(double amount, double (*direction)(double))
{
    if (amount <= 0)
        return 0;
    double unit = pow(10, floor(log10(amount)) - 3), units = amount / unit;
    return (fabs(units - round(units)) < 1e-10 * units ? round(units) : direction(units)) * unit;
}

double remedies_round_down(double amount)
{
    return rounded(amount, floor);
}

static const char *end_name(const struct infrastructure *infrastructure, struct link_end end)
{
    return end.is_node ? infrastructure->nodes[end.index].name : infrastructure->sites[end.index];
}

static void append_bandwidth(const struct inquiry *inquiry, const struct usage *usage)
{
    const struct problem *problem = inquiry->problem;
    const struct infrastructure *infrastructure = problem->request->infrastructure;
    for (uint32_t i = 0, named = 0; i < problem->pipe_count; i++) {
        if (problem_fits(usage->pipes[i], problem->pipes[i]))
            continue;
        if (named == MAX_REMEDIES) {
            error_append(inquiry->reason, ", and more on other links");
            return;
        }
        const struct link_end *ends = infrastructure->links[i / 2].ends;
        error_append(inquiry->reason, "%sa bandwidth of %g MB/s from '%s' to '%s' (%g MB/s is free)",
                     named++ ? " and " : "", rounded(usage->pipes[i] / 1e6, ceil),
                     end_name(infrastructure, ends[i % 2]), end_name(infrastructure, ends[1 - i % 2]),
                     problem->pipes[i] / 1e6);
    }
}

static void append_bound(const struct inquiry *inquiry, uint32_t index, double penalty)
{
    const struct problem_bound *bound = &inquiry->problem->bounds[index];
    error_append(inquiry->reason, "a min_satisfaction of %g", remedies_round_down(exp(-penalty)));
    if (strcmp(bound->scope, "all") != 0)
        error_append(inquiry->reason, " in '%s'", bound->scope);
    if (bound->stage != PROBLEM_NONE)
        error_append(inquiry->reason, " for '%s'",
                     stage_first_operator(inquiry->problem->request->graph, bound->stage)->name);
    error_append(inquiry->reason, " (it is %g)", exp(-bound->most));
}

/* What the limit would have to be for a placement with this usage. */
static void append_need(const struct inquiry *inquiry, const struct limit *limit, const struct usage *usage)
{
    uint32_t index = limit->aim.index;
    if (limit->aim.kind == AIM_FIGURE)
        error_append(inquiry->reason, "a budget of %g (it is %g)", rounded(usage->figures[FIGURE_COST], ceil),
                     limit->most);
    else if (limit->aim.kind == AIM_STAGE_LATENCY)
        error_append(inquiry->reason, "a deadline of %gms for '%s' (it is %gms)",
                     rounded(usage->stage_latencies_s[index] * 1e3, ceil),
                     stage_first_operator(inquiry->problem->request->graph, index)->name, limit->most * 1e3);
    else if (limit->aim.kind == AIM_BOUND)
        append_bound(inquiry, index, usage->bounds[index]);
    else
        append_bandwidth(inquiry, usage);
}

static bool is_broken(const struct problem *problem, const struct limit *limit, const struct usage *usage)
{
    if (limit->aim.kind == AIM_FIGURE)
        return !problem_fits(usage->figures[FIGURE_COST], limit->most);
    if (limit->aim.kind != AIM_ANY)
        return !problem_fits(
            (limit->aim.kind == AIM_BOUND ? usage->bounds : usage->stage_latencies_s)[limit->aim.index],
            limit->most);
    for (uint32_t i = 0; i < problem->pipe_count; i++)
        if (!problem_fits(usage->pipes[i], problem->pipes[i]))
            return true;
    return false;
}

/* True if that limit alone stands in the way. */
static bool try_lifting(struct inquiry *inquiry, const struct limit *limit, int64_t deadline_ns)
{
    struct trial trial;
    trial_run(&trial, inquiry->problem, limit, 1, &limit->aim, deadline_ns);
    bool is_remedy = trial.search.has_best && !search_offer(inquiry->search, &trial.search.best);
    if (is_remedy) {
        struct usage usage;
        usage_init(&usage, inquiry->problem, &trial.search.best);
        error_append(inquiry->reason, "%s", inquiry->reason->message[0] ? "; or " : "");
        if (trial.is_proven && limit->aim.kind != AIM_ANY)
            error_append(inquiry->reason, "the %s that would do is ",
                         limit->aim.kind == AIM_BOUND ? "most" : "least");
        else
            error_append(inquiry->reason, "one would fit ");
        append_need(inquiry, limit, &usage);
        usage_fini(&usage);
    }
    trial_fini(&trial);
    return is_remedy;
}

/* If there are too many to name, suspects go first. */
static void try_each_limit(struct inquiry *inquiry, int64_t deadline_ns)
{
    uint32_t trials = 0, remedies = 0;
    for (int are_suspects = 1; are_suspects >= 0; are_suspects--) {
        for (uint32_t i = 0; i < inquiry->limit_count; i++) {
            if (remedies == MAX_REMEDIES || trials == MAX_TRIALS || inquiry->search->has_best)
                return;
            if ((inquiry->limits[i].is_suspect || inquiry->limit_count <= MAX_REMEDIES) != are_suspects)
                continue;
            double share = ++trials == inquiry->limit_count ? 1 : 0.5;
            remedies += try_lifting(inquiry, &inquiry->limits[i], search_share_of_time(deadline_ns, share));
        }
    }
}

static void explain_with(struct inquiry *inquiry, const struct solution *unlimited, int64_t deadline_ns)
{
    struct usage usage;
    usage_init(&usage, inquiry->problem, unlimited);
    for (uint32_t i = 0; i < inquiry->limit_count; i++)
        inquiry->limits[i].is_suspect = is_broken(inquiry->problem, &inquiry->limits[i], &usage);
    try_each_limit(inquiry, deadline_ns);
    bool needs_several = !inquiry->reason->message[0];
    for (uint32_t i = 0; needs_several && i < inquiry->limit_count; i++) {
        if (!inquiry->limits[i].is_suspect)
            continue;
        error_append(inquiry->reason, "%s",
                     inquiry->reason->message[0] ? " together with " : "one would fit ");
        append_need(inquiry, &inquiry->limits[i], &usage);
    }
    usage_fini(&usage);
}

/* If the tasks fit once nodes have no end of cores and slots, those are what is lacking. */
static void explain_without_limits(struct inquiry *inquiry, int64_t deadline_ns)
{
    struct problem roomy = *inquiry->problem;
    roomy.nodes = memory_copy(roomy.nodes, roomy.node_count * sizeof *roomy.nodes);
    double cores = 0;
    for (uint32_t i = 0; i < roomy.stage_count; i++)
        cores += roomy.stages[i].cores * roomy.stages[i].free_count;
    for (uint32_t i = 0; i < roomy.node_count; i++) {
        roomy.nodes[i].cores = cores;
        roomy.nodes[i].slots = roomy.nodes[i].slots ? roomy.free_count : 0;
    }
    struct trial trial;
    struct aim any = aim_at(AIM_ANY, 0);
    trial_run(&trial, &roomy, inquiry->limits, inquiry->limit_count, &any, deadline_ns);
    error_append(
        inquiry->reason, "each operator has a place, but %s",
        trial.search.has_best
            ? "the nodes where they may run and reach each other lack the cores or slots for all"
            : "there are too few nodes for those that need one exclusively, or too few links between them");
    trial_fini(&trial);
    free(roomy.nodes);
}

void remedies_find(struct search *search, int64_t deadline_ns, struct error *reason)
{
    *reason = (struct error){.code = ERROR_NO_PLACEMENT};
    struct inquiry inquiry = {.search = search, .problem = search->problem, .reason = reason};
    inquiry.limits = list_limits(inquiry.problem, &inquiry.limit_count);
    struct trial trial;
    struct aim any = aim_at(AIM_ANY, 0);
    trial_run(&trial, inquiry.problem, inquiry.limits, inquiry.limit_count, &any,
              search_share_of_time(deadline_ns, 0.5));
    if (trial.search.has_best && !search_offer(search, &trial.search.best))
        explain_with(&inquiry, &trial.search.best, deadline_ns);
    else if (!trial.search.has_best && trial.is_proven)
        explain_without_limits(&inquiry, deadline_ns);
    trial_fini(&trial);
    free(inquiry.limits);
}
