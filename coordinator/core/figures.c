/* A topology's present placement in the solver's terms: its cost, latency, satisfaction and traffic. They are
 * worked out from the job's tasks, so they also hold after a scale-in or a coordinator's restart. */
#include <math.h>

#include "coordinator/core/planning.h"
#include "engine/data/json_value.h"

static uint32_t config_between(struct topology *topology, struct seat_pair pair)
{
    const struct infrastructure *file = topology->core->config.infrastructure;
    const Spate__Route *route = file ? routes_find(topology, pair) : NULL;
    return file ? atlas_find_link_config(file, route ? route->config : NULL) : 0;
}

struct placed_stream *figures_list_streams(struct topology *topology, const struct job_place *places,
                                           uint32_t task_count, uint32_t *count)
{
    const Spate__Graph *graph = topology->graph;
    struct placed_stream *streams = NULL;
    *count = 0;
    for (uint32_t stream = 0; stream < graph->n_streams; stream++) {
        uint32_t from_stage = graph->operators[graph->streams[stream]->from_operator]->stage;
        uint32_t to_stage = graph->operators[graph->streams[stream]->to_operator]->stage;
        for (uint32_t from = 0; from < task_count; from++) {
            for (uint32_t to = 0; places[from].stage == from_stage && places[from].seat && to < task_count;
                 to++) {
                if (places[to].stage != to_stage || !places[to].seat)
                    continue;
                uint32_t config =
                    config_between(topology, (struct seat_pair){stream, places[from].seat, places[to].seat});
                if (config != INFRASTRUCTURE_NONE)
                    *ARRAY_PUSH(streams, *count) = (struct placed_stream){stream, from, to, config};
            }
        }
    }
    return streams;
}

/* Returns whether it has figures; `problem` then has any bound that they break. Call placement_fini anyway.
 */
static bool evaluate(struct topology *topology, bool is_measured, struct placement *placement,
                     struct error *problem)
{
    const Spate__Graph *graph = job_bounded_graph(topology->job);
    *placement = (struct placement){0};
    struct job_place *places = job_places(topology->job, &placement->task_count);
    placement->tasks = memory_new(placement->task_count + 1, sizeof *placement->tasks);
    for (uint32_t i = 0; i < placement->task_count; i++)
        placement->tasks[i] = atlas_locate(topology->core, places[i].stage, places[i].seat);
    placement->streams =
        figures_list_streams(topology, places, placement->task_count, &placement->stream_count);
    struct stage_state *stages = memory_new(graph->n_stages, sizeof *stages);
    for (uint32_t i = 0; is_measured && i < graph->n_stages; i++)
        stages[i].has_rates = job_measured_rates(topology->job, i, &stages[i].rows_in, &stages[i].rows_out);
    struct placement_request request = {.infrastructure = atlas_of(topology->core),
                                        .graph = graph,
                                        .goal = graph->placement,
                                        .tasks = placement->tasks,
                                        .task_count = placement->task_count,
                                        .held_streams = placement->streams,
                                        .held_stream_count = placement->stream_count,
                                        .stages = stages};
    if (placement->task_count > 0 && placement_evaluate(&request, placement, problem) == 0)
        problem->code = ERROR_NONE;
    free(stages);
    free(places);
    return placement->satisfaction > 0;
}

void figures_add_traffic(struct topology *topology, bool is_measured, double *traffic)
{
    struct placement placement;
    struct error problem;
    if (evaluate(topology, is_measured, &placement, &problem)) {
        for (size_t i = 0; i < 2 * (size_t)atlas_of(topology->core)->link_count; i++)
            traffic[i] += placement.used_bandwidth[i];
    }
    placement_fini(&placement);
}

static json_t *describe_streams(struct topology *topology)
{
    const Spate__Graph *graph = topology->graph;
    json_t *streams = json_array();
    size_t count;
    struct seat_pair *pairs = routes_needed(topology, &count);
    for (const struct seat_pair *pair = pairs; pair < pairs + count; pair++) {
        const Spate__Graph__Stream *stream = graph->streams[pair->stream];
        const Spate__Route *route = routes_find(topology, *pair);
        json_array_append_new(
            streams, json_pack("{so so ss ss so}", "from",
                               json_repaired(graph->operators[stream->from_operator]->name), "to",
                               json_repaired(graph->operators[stream->to_operator]->name), "from_worker",
                               seat_worker(pair->from).text, "to_worker", seat_worker(pair->to).text,
                               "config", json_repaired(route ? route->config : NULL)));
    }
    free(pairs);
    return streams;
}

static json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(round(value * 1e6) / 1e6) : json_null();
}

static json_t *describe_plan(struct topology *topology)
{
    struct placement placement;
    struct error problem = {0};
    json_t *plan = NULL;
    if (evaluate(topology, false, &placement, &problem)) {
        const char *status = topology->plan.is_optimal ? "optimal" : "feasible";
        plan = json_pack("{ss so so so}", "status", problem.code ? "out-of-bounds" : status, "cost",
                         json_figure(placement.cost), "latency_ms", json_figure(placement.latency_s * 1000),
                         "satisfaction", json_figure(placement.satisfaction));
        if (problem.code)
            json_object_set_new(plan, "reason", json_repaired(problem.message));
    }
    placement_fini(&placement);
    return plan;
}

void figures_describe(struct topology *topology, json_t *status)
{
    enum job_state state = job_state(topology->job);
    if (!topology->is_launched || state == JOB_RECOVERING || state > JOB_STOPPING)
        return;
    if (topology->core->config.infrastructure)
        json_object_set_new(status, "streams", describe_streams(topology));
    json_t *plan = topology->is_planned ? describe_plan(topology) : NULL;
    if (plan)
        json_object_set_new(status, "placement", plan);
}
