/* Whether a topology's tasks and routes are where its requirements and the infrastructure allow. It judges
 * what the job really has, whoever proposed it. */
#include "coordinator/core/planning.h"

/* For rounding. */
static const double CORES_MARGIN = 1e-6;

static void occupy(const struct topology *topology, struct placed_task task, struct occupancy *node)
{
    node->tasks++;
    node->cores += reserved_cores(topology->graph, task.stage);
    if (task.config != INFRASTRUCTURE_NONE &&
        atlas_of(topology->core)->node_configs[task.config].is_exclusive)
        node->holder = topology;
}

/* A running version makes way for the next. */
bool law_is_rival(const struct topology *topology, const struct topology *other)
{
    return other != topology && other->successor != topology;
}

/* A job that is recovering has no claim on a worker that was lost meanwhile. */
static bool has_claim(const struct topology *topology, const char *seat)
{
    if (job_state(topology->job) != JOB_RECOVERING)
        return true;
    const struct worker_link *worker = index_find(&topology->core->workers, seat_worker(seat).text);
    const struct standing *standing = worker ? standing_of(worker, topology) : NULL;
    return standing && standing->was_chosen;
}

struct occupancy *law_occupancy(const struct topology *topology)
{
    struct core *core = topology->core;
    struct occupancy *nodes = memory_new(atlas_of(core)->node_count + 1, sizeof *nodes);
    for (size_t i = 0; i < core->topologies.count; i++) {
        const struct topology *other = core->topologies.entries[i].item;
        uint32_t count = 0;
        struct job_place *places = law_is_rival(topology, other) ? job_places(other->job, &count) : NULL;
        for (uint32_t at = 0; at < count; at++) {
            struct placed_task task = atlas_locate(core, places[at].stage, places[at].seat);
            if (task.node != INFRASTRUCTURE_NONE && has_claim(other, places[at].seat))
                occupy(other, task, &nodes[task.node]);
        }
        free(places);
    }
    return nodes;
}

int law_seat_task(const struct topology *topology, struct placed_task task, struct occupancy *nodes,
                  struct error *error)
{
    const struct infrastructure *atlas = atlas_of(topology->core);
    if (task.node == INFRASTRUCTURE_NONE)
        return error_set(error, ERROR_NO_PLACEMENT, "it is not in the infrastructure file");
    if (task.config == INFRASTRUCTURE_NONE)
        return error_set(error, ERROR_NO_PLACEMENT, "the task's configuration is not the infrastructure's");
    const struct node_config *config = &atlas->node_configs[task.config];
    const char *problem = offers_file_problem(atlas, task.node, task.config);
    struct occupancy *node = &nodes[task.node];
    double cores = reserved_cores(topology->graph, task.stage);
    if (problem)
        return error_set(error, ERROR_NO_PLACEMENT, "it cannot provide '%s': %s", config->name, problem);
    if (!placement_is_lawful(atlas, topology->graph, task.stage, task.node, task.config))
        return error_set(error, ERROR_NO_PLACEMENT, "the operator's `pin` or `require` forbids it");
    if (node->holder)
        return error_set(error, ERROR_NO_PLACEMENT, "a task of '%s' has it exclusively",
                         node->holder->graph->name);
    if (config->is_exclusive && node->tasks > 0)
        return error_set(error, ERROR_NO_PLACEMENT, "'%s' is exclusive, and it has other tasks",
                         config->name);
    if (cores > 0 && node->cores + cores > atlas->nodes[task.node].cores + CORES_MARGIN)
        return error_set(error, ERROR_NO_PLACEMENT, "it has %g cores, and %g would be reserved",
                         atlas->nodes[task.node].cores, node->cores + cores);
    occupy(topology, task, node);
    return 0;
}

static bool accepts(const Spate__Requirement *requirement, const struct offers *offers)
{
    for (const struct offer *offer = offers->items; offer < offers->items + offers->count; offer++) {
        for (size_t i = 0; i < requirement->n_values && strcmp(offer->objective, requirement->objective) == 0;
             i++) {
            if (strcmp(offer->value, requirement->values[i]) == 0)
                return true;
        }
    }
    return false;
}

/* A plain link must be asked for. */
static bool stream_allows(const Spate__Graph__Stream *stream, const struct link_config *config)
{
    bool names_encryption = false;
    for (size_t i = 0; i < stream->n_requirements; i++) {
        if (!accepts(stream->requirements[i], &config->offers))
            return false;
        names_encryption |= strcmp(stream->requirements[i]->objective, "encryption") == 0;
    }
    return names_encryption || !config->is_plain;
}

static const char *route_problem(struct topology *topology, struct seat_pair pair)
{
    const struct infrastructure *file = topology->core->config.infrastructure;
    const Spate__Route *route = routes_find(topology, pair);
    const struct link *link = infrastructure_link(file, atlas_locate(topology->core, 0, pair.from).node,
                                                  atlas_locate(topology->core, 0, pair.to).node);
    uint32_t index = atlas_find_link_config(file, route ? route->config : NULL);
    if (!route || !link || !has_bit(link->configs, index))
        return "the infrastructure has no such link";
    const struct link_config *config = &file->link_configs[index];
    if (!route->is_plain != !config->is_plain || route->family != routes_family(config))
        return "its link configuration has changed";
    return stream_allows(topology->graph->streams[pair.stream], config)
               ? NULL
               : "its `link` forbids that configuration";
}

static int check_routes(struct topology *topology, struct error *error)
{
    size_t count;
    struct seat_pair *pairs = routes_needed(topology, &count);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        const char *problem = route_problem(topology, pairs[i]);
        const Spate__Graph *graph = topology->graph;
        if (problem)
            status = error_set(error, ERROR_NO_PLACEMENT, "the stream into '%s' may not go from %s to %s: %s",
                               graph->operators[graph->streams[pairs[i].stream]->to_operator]->name,
                               seat_worker(pairs[i].from).text, seat_worker(pairs[i].to).text, problem);
    }
    free(pairs);
    return status;
}

static bool has_configs(const struct job_place *places, uint32_t count)
{
    return count > 0 && seat_config(places[0].seat);
}

int law_check(struct topology *topology, struct error *error)
{
    struct core *core = topology->core;
    uint32_t count;
    struct job_place *places = job_places(topology->job, &count);
    bool has_rules = core->config.infrastructure || planner_is_needed(topology) || has_configs(places, count);
    struct occupancy *nodes = has_rules ? law_occupancy(topology) : NULL;
    int status = 0;
    for (uint32_t i = 0; has_rules && i < count && status == 0; i++) {
        if ((status =
                 law_seat_task(topology, atlas_locate(core, places[i].stage, places[i].seat), nodes, error)))
            error_prefix(error, "'%s' may not run on %s", stage_name(topology->graph, places[i].stage),
                         seat_worker(places[i].seat).text);
    }
    free(nodes);
    free(places);
    return status == 0 && core->config.infrastructure ? check_routes(topology, error) : status;
}
