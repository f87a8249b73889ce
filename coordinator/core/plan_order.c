#include "coordinator/core/plan_order.h"

#include <string.h>

#include "coordinator/scheduler/relaxation.h"
#include "engine/base/protobuf.h"

/* A pair of tasks, or a kept route. Those with the same key share a route. */
struct carrier {
    uint32_t key[5];
    uint32_t config;
    struct placed_stream *stream; /* NULL for a kept route */
};

static int compare_carriers(const void *left, const void *right)
{
    const struct carrier *a = left, *b = right;
    int order = memcmp(a->key, b->key, sizeof a->key);
    return order ? order : (int)a->config - (int)b->config;
}

static struct carrier carrier_of(struct kept_route route, struct placed_stream *stream)
{
    return (struct carrier){
        {route.stream, route.from.node, route.from.config, route.to.node, route.to.config},
        route.config,
        stream};
}

/* Gives the pairs of each route its kept configuration, or else the first or the last of theirs. */
static void unite(const struct carrier *carriers, size_t count, bool takes_last)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct carrier *kept = NULL;
        for (; end < count && memcmp(carriers[end].key, carriers[first].key, sizeof carriers->key) == 0;
             end++)
            kept = carriers[end].stream ? kept : &carriers[end];
        uint32_t config = kept ? kept->config : carriers[takes_last ? end - 1 : first].config;
        for (size_t i = first; i < end; i++) {
            if (carriers[i].stream)
                carriers[i].stream->config = config;
        }
    }
}

/* The solver configures each pair of tasks, but two runners have one route for a stream. */
static int share_routes(struct plan_order *order, const struct placement_request *request)
{
    struct placement *placement = &order->placement;
    size_t count = placement->stream_count + order->kept_count;
    struct carrier *carriers = memory_new(count + 1, sizeof *carriers);
    for (uint32_t i = 0; i < placement->stream_count; i++) {
        struct placed_stream *stream = &placement->streams[i];
        carriers[i] = carrier_of((struct kept_route){stream->stream, placement->tasks[stream->from_task],
                                                     placement->tasks[stream->to_task], stream->config},
                                 stream);
    }
    for (size_t i = 0; i < order->kept_count; i++)
        carriers[placement->stream_count + i] = carrier_of(order->kept[i], NULL);
    qsort(carriers, count, sizeof *carriers, compare_carriers);
    int status = ERROR_NO_PLACEMENT;
    for (int takes_last = 0; takes_last <= 1 && status != 0; takes_last++) {
        unite(carriers, count, takes_last);
        status = placement_evaluate(request, placement, &order->error);
    }
    free(carriers);
    if (status != 0)
        error_prefix(&order->error, "no placement was found in which tasks that share a runner also share "
                                    "their links' configurations");
    return status;
}

static bool has_measured_rates(const struct placement_request *request)
{
    for (size_t i = 0; i < request->graph->n_stages; i++) {
        if (request->stages[i].has_rates)
            return true;
    }
    return false;
}

static void forget_measured_rates(struct plan_order *order)
{
    for (struct placement_request *request = order->requests; request < order->requests + PLAN_TRIES;
         request++) {
        struct stage_state *stages = arena_new(&order->arena, request->graph->n_stages, sizeof *stages);
        for (size_t i = 0; i < request->graph->n_stages; i++)
            stages[i].may_run_on = request->stages[i].may_run_on;
        request->stages = stages;
    }
}

static int solve_once(struct plan_order *order, enum plan_try try)
{
    const struct placement_request *request = &order->requests[try];
    placement_fini(&order->placement);
    order->placement = (struct placement){0};
    order->found_by = try;
    int status = placement_solve(request, &order->placement, &order->error);
    if (status != 0)
        return status;
    if (order->placement.status > PLACEMENT_FEASIBLE)
        return error_set(&order->error, ERROR_NO_PLACEMENT, "%s", order->placement.reason.message);
    return share_routes(order, request);
}

static bool solve_in_turn(struct plan_order *order)
{
    if (solve_once(order, PLAN_PREFERRED) != 0 && (!order->can_relax || solve_once(order, PLAN_RELAXED) != 0))
        return false;
    order->error.code = ERROR_NONE;
    return true;
}

void plan_order_solve(struct plan_order *order)
{
    if (!solve_in_turn(order) && has_measured_rates(order->requests)) {
        order->measured_problem = order->error;
        forget_measured_rates(order);
        solve_in_turn(order);
    }
    if (order->error.code == ERROR_NO_PLACEMENT && order->is_for_one_task)
        relaxation_advise(&order->requests[PLAN_RELAXED], &order->error);
}

bool plan_order_still_holds(struct plan_order *order, const struct plan_order *fresh)
{
    struct placement_request request = order->requests[order->found_by];
    request.nodes = fresh->requests[order->found_by].nodes;
    request.used_bandwidth = fresh->requests[order->found_by].used_bandwidth;
    return placement_evaluate(&request, &order->placement, NULL) == 0;
}

void plan_order_free(struct plan_order *order)
{
    if (!order)
        return;
    placement_fini(&order->placement);
    protobuf_free(order->own_graph);
    if (order->own_infrastructure)
        infrastructure_free(order->own_infrastructure);
    free(order->kept);
    arena_fini(&order->arena);
    free(order);
}
