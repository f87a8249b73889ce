#include "coordinator/scheduler/relaxation.h"

#include <string.h>

#include "coordinator/scheduler/bounds.h"
#include "coordinator/scheduler/sdp/remedies.h"
#include "coordinator/scheduler/sdp/requirements.h"
#include "engine/base/protobuf.h"

enum {
    MAX_COUNTED_WORKERS = 64,
    MAX_NAMED_WORKERS = 4,
};

/* A copy of the request, with bounds and nodes that may change. */
struct relaxation {
    struct placement_request request;
    Spate__Graph *graph;
    struct node_state *nodes;
    struct bound_list stated, relaxed;
    uint32_t stage, task; /* of the new task */
    uint32_t workers[MAX_COUNTED_WORKERS], worker_count;
    bool is_counted; /* it is proven that there are no more */
};

static void solve(const struct placement_request *request, struct placement *placement)
{
    if (placement_solve(request, placement, NULL) != 0)
        placement->status = PLACEMENT_NOT_FOUND;
}

/* Closes that worker, so that the next search finds another. */
static void take_worker(struct relaxation *relaxation, const struct placement *placement)
{
    uint32_t node = placement->tasks[relaxation->task].node;
    relaxation->workers[relaxation->worker_count++] = node;
    relaxation->nodes[node].configs = 0;
}

/* To what the most satisfying place earns. False if that is no remedy. */
static bool lower_bounds(struct relaxation *relaxation)
{
    for (size_t i = 0; i < relaxation->relaxed.count; i++)
        relaxation->relaxed.items[i].bound->least = 0;
    struct placement_request request = relaxation->request;
    Spate__PlacementGoal goal =
        request.goal ? *request.goal : (Spate__PlacementGoal)SPATE__PLACEMENT_GOAL__INIT;
    goal.has_objective = true;
    goal.objective = SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION;
    request.goal = &goal;
    struct placement best;
    solve(&request, &best);
    bool is_lower = false;
    for (size_t i = 0; best.status <= PLACEMENT_FEASIBLE && i < relaxation->relaxed.count; i++) {
        double stated = relaxation->stated.items[i].bound->least, earned = best.bound_satisfactions[i];
        bool is_broken = earned < stated * (1 - 1e-9);
        relaxation->relaxed.items[i].bound->least = is_broken ? remedies_round_down(earned) : stated;
        is_lower |= is_broken;
    }
    if (is_lower)
        take_worker(relaxation, &best);
    placement_fini(&best);
    return is_lower;
}

static void count_workers(struct relaxation *relaxation)
{
    struct placement_request request = relaxation->request;
    int64_t deadline_ns = clock_steady_ns() + request.time_limit_ns;
    for (bool is_found = true; is_found && relaxation->worker_count < MAX_COUNTED_WORKERS;) {
        if ((request.time_limit_ns = deadline_ns - clock_steady_ns()) <= 0)
            return;
        struct placement placement;
        solve(&request, &placement);
        relaxation->is_counted = placement.status == PLACEMENT_INFEASIBLE;
        if ((is_found = placement.status <= PLACEMENT_FEASIBLE))
            take_worker(relaxation, &placement);
        placement_fini(&placement);
    }
}

/* A bound of the next stage can be in the way too, since it covers that stage's input streams. */
static void append_commands(const struct relaxation *relaxation, struct error *reason)
{
    const char *separator = "; ";
    for (size_t i = 0; i < relaxation->relaxed.count; i++) {
        const struct listed_bound *listed = &relaxation->relaxed.items[i];
        if (listed->bound->least == relaxation->stated.items[i].bound->least)
            continue;
        bool is_of_topology = listed->stage == BOUND_OF_TOPOLOGY;
        uint32_t stage = is_of_topology ? relaxation->stage : listed->stage;
        struct bound_key full = bound_key(listed);
        const char *brief = full.text + (is_of_topology ? strlen(BOUND_TOPOLOGY_PREFIX) : 0);
        error_append(reason, "%s`spate set %s %s %s=%g`%s", separator, relaxation->graph->name,
                     stage_first_operator(relaxation->graph, stage)->name,
                     bounds_find(relaxation->relaxed, stage, brief) == listed ? brief : full.text,
                     listed->bound->least, is_of_topology ? ", which holds for all operators," : "");
        separator = " with ";
    }
}

static int compare_nodes(const void *one, const void *other)
{
    return (int)*(const uint32_t *)one - (int)*(const uint32_t *)other;
}

static void append_workers(struct relaxation *relaxation, struct error *reason)
{
    uint32_t count = relaxation->worker_count;
    qsort(relaxation->workers, count, sizeof *relaxation->workers, compare_nodes);
    error_append(reason, " would add %s%u worker%s (", relaxation->is_counted ? "" : "at least ", count,
                 count == 1 ? "" : "s");
    for (uint32_t i = 0; i < MIN_OF(count, MAX_NAMED_WORKERS); i++)
        error_append(reason, "%s%s", i ? ", " : "",
                     relaxation->request.infrastructure->nodes[relaxation->workers[i]].name);
    error_append(reason, "%s) for its next task", count > MAX_NAMED_WORKERS ? ", ..." : "");
    const char *exposure = relaxation->graph->stages[relaxation->stage]->exposure;
    if (exposure)
        error_append(reason, ", and %s would learn %s", count == 1 ? "that" : "they", exposure);
}

void relaxation_advise(const struct placement_request *request, struct error *reason)
{
    struct relaxation relaxation = {.request = *request, .stated = bounds_list(request->graph)};
    if (relaxation.stated.count == 0)
        return;
    while (request->tasks[relaxation.task].node != INFRASTRUCTURE_NONE)
        relaxation.task++;
    relaxation.stage = request->tasks[relaxation.task].stage;
    relaxation.request.graph = relaxation.graph = protobuf_copy(&request->graph->base);
    relaxation.request.goal = relaxation.graph->placement;
    relaxation.request.nodes = relaxation.nodes =
        memory_copy(request->nodes, request->infrastructure->node_count * sizeof *request->nodes);
    relaxation.relaxed = bounds_list(relaxation.graph);
    if (lower_bounds(&relaxation)) {
        count_workers(&relaxation);
        append_commands(&relaxation, reason);
        append_workers(&relaxation, reason);
    }
    free(relaxation.relaxed.items);
    free(relaxation.stated.items);
    free(relaxation.nodes);
    protobuf_free(relaxation.graph);
}
