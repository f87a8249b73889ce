/* The epsilon-constraint method. Under one bound on satisfaction, it finds the least latency again and again,
 * each time with a budget just below the last cost. Then it raises the bound just above the lowest
 * satisfaction that it met. Coarse steps go first, so that a sweep that runs out of time still spans the
 * range. */
#include "cli/planning/sweep.h"

#include <math.h>

#include "cli/planning/goal.h"

enum {
    MAX_SEARCHES = 2000,
    TIME_SHARES = 8, /* one search takes at most one of them */
};

/* Figures that differ by a smaller share count as equal. It is well above the solver's tolerances. */
#define RESOLUTION 1e-4
#define ROUNDING 1e-9

#define OBJECTIVE(name) SPATE__PLACEMENT_GOAL__OBJECTIVE__##name

struct sweep_search {
    Spate__PlacementGoal__Objective objective;
    double budget, least_satisfaction; /* INFINITY and 0 leave the request's own */
    struct placement placement;
};

struct sweeper {
    const struct placement_request *request;
    struct sweep *sweep;
    int64_t deadline_ns;
    bool was_cut_short;
    int status;
    struct error *error;
};

/* Whether an earlier search had looser bounds, and a result that stands under these. */
static bool answers(const struct sweep_search *earlier, const struct sweep_search *wanted)
{
    const struct placement *result = &earlier->placement;
    if (earlier->budget < wanted->budget || earlier->least_satisfaction > wanted->least_satisfaction)
        return false;
    if (!placement_was_found(result))
        return true;
    return earlier->objective == wanted->objective && result->cost <= wanted->budget &&
           result->satisfaction >= wanted->least_satisfaction;
}

/* NULL if there is no result. */
static const struct placement *search(struct sweeper *sweeper, struct sweep_search wanted)
{
    struct sweep *sweep = sweeper->sweep;
    for (size_t i = 0; i < sweep->search_count; i++) {
        const struct placement *result = &sweep->searches[i]->placement;
        if (answers(sweep->searches[i], &wanted))
            return placement_was_found(result) ? result : NULL;
    }
    int64_t left_ns = sweeper->deadline_ns - clock_steady_ns();
    if (sweeper->status != 0 || (sweep->search_count > 0 && left_ns <= 0) ||
        sweep->search_count == MAX_SEARCHES) {
        sweeper->was_cut_short = true;
        return NULL;
    }
    struct edited_goal edited;
    edited_goal_init(&edited, sweeper->request->goal);
    edited.goal.has_objective = true;
    edited.goal.objective = wanted.objective;
    if (isfinite(wanted.budget)) {
        edited.goal.has_budget = true;
        edited.goal.budget = wanted.budget;
    }
    if (wanted.least_satisfaction > 0)
        edited_goal_set_satisfaction(&edited, wanted.least_satisfaction);
    struct placement_request request = *sweeper->request;
    request.goal = &edited.goal;
    request.time_limit_ns = CLAMP(left_ns, 1, request.time_limit_ns / TIME_SHARES);
    if ((sweeper->status = placement_solve(&request, &wanted.placement, sweeper->error)) != 0)
        return NULL;
    struct sweep_search *kept = memory_copy(&wanted, sizeof wanted);
    *ARRAY_PUSH(sweep->searches, sweep->search_count) = kept;
    sweeper->was_cut_short |=
        kept->placement.status == PLACEMENT_FEASIBLE || kept->placement.status == PLACEMENT_NOT_FOUND;
    return placement_was_found(&kept->placement) ? &kept->placement : NULL;
}

/* Returns the lowest satisfaction that it met, or INFINITY. `step` is the least share of the range of costs.
 */
static double lower_budget(struct sweeper *sweeper, double least_satisfaction, double step)
{
    struct sweep_search wanted = {
        .objective = OBJECTIVE(COST), .budget = INFINITY, .least_satisfaction = least_satisfaction};
    const struct placement *cheapest = search(sweeper, wanted), *point;
    if (!cheapest)
        return INFINITY;
    double lowest = cheapest->satisfaction, range = 0;
    wanted.objective = OBJECTIVE(LATENCY);
    /* The cheapest is known, which spares a search that could only fail. */
    while (wanted.budget > cheapest->cost && (point = search(sweeper, wanted))) {
        lowest = MIN_OF(lowest, point->satisfaction);
        range = MAX_OF(range, point->cost - cheapest->cost);
        double cost = MIN_OF(point->cost, wanted.budget);
        wanted.budget = cost - MAX_OF(cost * RESOLUTION, range * step);
    }
    return lowest;
}

static void explore(struct sweeper *sweeper)
{
    static const double steps[] = {0.25, 0};
    if (!search(sweeper, (struct sweep_search){.objective = OBJECTIVE(LATENCY), .budget = INFINITY}))
        return;
    const struct placement *best =
        search(sweeper, (struct sweep_search){.objective = OBJECTIVE(SATISFACTION), .budget = INFINITY});
    for (size_t i = 0; best && i < COUNT_OF(steps); i++) {
        for (double least = 0;;) {
            double lowest = lower_budget(sweeper, least, steps[i]);
            lowest = MAX_OF(lowest, least);
            if (lowest * (1 + RESOLUTION) >= best->satisfaction || lowest == 0)
                break;
            least = MAX_OF(lowest * (1 + RESOLUTION), lowest + best->satisfaction * steps[i]);
            least = MIN_OF(least, best->satisfaction * (1 - ROUNDING));
        }
    }
}

static bool is_no_worse(const struct placement *one, const struct placement *other)
{
    return one->cost <= other->cost * (1 + ROUNDING) && one->latency_s <= other->latency_s * (1 + ROUNDING) &&
           one->satisfaction >= other->satisfaction * (1 - ROUNDING);
}

static int compare_points(const void *left, const void *right)
{
    const struct placement *one = *(const struct placement *const *)left;
    const struct placement *other = *(const struct placement *const *)right;
    if (fabs(one->cost - other->cost) > MAX_OF(one->cost, other->cost) * ROUNDING)
        return one->cost < other->cost ? -1 : 1;
    return (one->latency_s > other->latency_s) - (one->latency_s < other->latency_s);
}

static void add_point(struct sweep *sweep, const struct placement *point)
{
    for (size_t i = 0; i < sweep->point_count; i++) {
        if (is_no_worse(sweep->points[i], point))
            return;
    }
    for (size_t i = sweep->point_count; i-- > 0;) {
        if (is_no_worse(point, sweep->points[i]))
            ARRAY_REMOVE(sweep->points, sweep->point_count, i);
    }
    *ARRAY_PUSH(sweep->points, sweep->point_count) = point;
}

int sweep_run(const struct placement_request *request, struct sweep *sweep, struct error *error)
{
    *sweep = (struct sweep){0};
    struct sweeper sweeper = {request, sweep, clock_steady_ns() + request->time_limit_ns, .error = error};
    explore(&sweeper);
    if (sweeper.status != 0) {
        sweep_fini(sweep);
        return sweeper.status;
    }
    for (size_t i = 0; i < sweep->search_count; i++) {
        if (placement_was_found(&sweep->searches[i]->placement))
            add_point(sweep, &sweep->searches[i]->placement);
    }
    if (sweep->point_count == 0) {
        sweep->status = sweep->searches[0]->placement.status;
        sweep->reason = sweep->searches[0]->placement.reason;
        return 0;
    }
    qsort(sweep->points, sweep->point_count, sizeof *sweep->points, compare_points);
    sweep->status = sweeper.was_cut_short ? PLACEMENT_FEASIBLE : PLACEMENT_OPTIMAL;
    if (sweep->search_count == MAX_SEARCHES)
        error_format(&sweep->reason, ERROR_NONE,
                     "the sweep stopped at its limit of %d searches, so there may be more points",
                     MAX_SEARCHES);
    else if (sweeper.was_cut_short)
        error_format(&sweep->reason, ERROR_NONE,
                     "the sweep was not completed in %s, so there may be more or better points",
                     format_duration(request->time_limit_ns).text);
    return 0;
}

void sweep_fini(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->search_count; i++) {
        placement_fini(&sweep->searches[i]->placement);
        free(sweep->searches[i]);
    }
    free(sweep->searches);
    free(sweep->points);
}

json_t *sweep_as_json(const struct sweep *sweep, struct view view)
{
    json_t *points = json_array();
    for (size_t i = 0; i < sweep->point_count; i++) {
        view.placement = sweep->points[i];
        json_array_append_new(points, view_as_json(&view));
    }
    return json_pack("{s:s, s:o, s:o}", "status", placement_status_word(sweep->status), "points", points,
                     "reason", json_text(sweep->status == PLACEMENT_OPTIMAL ? NULL : sweep->reason.message));
}

static void append_sites(const struct view *view, struct buffer *text)
{
    bool *is_named = memory_new(view->infrastructure->site_count, sizeof *is_named);
    for (uint32_t i = 0; i < view->placement->task_count; i++) {
        uint32_t site = view->infrastructure->nodes[view->placement->tasks[i].node].site;
        if (!is_named[site])
            buffer_printf(text, "%s%s", text->size ? ", " : "", view->infrastructure->sites[site]);
        is_named[site] = true;
    }
    free(is_named);
}

void sweep_print(const struct sweep *sweep, struct view view, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, ">COST|>LATENCY|>SATISFACTION|SITES");
    for (size_t i = 0; i < sweep->point_count; i++) {
        view.placement = sweep->points[i];
        struct buffer sites = {0};
        append_sites(&view, &sites);
        table_cell(&table, "%s", figure_label(view.placement->cost).text);
        table_cell(&table, "%sms", figure_label(view.placement->latency_s * 1000).text);
        table_cell(&table, "%s", figure_label(view.placement->satisfaction).text);
        table_cell(&table, "%s", buffer_text(&sites));
        buffer_fini(&sites);
    }
    table_print(&table, stream);
}
