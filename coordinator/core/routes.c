/* The link configuration of each stream between two seats. A route outlasts the tasks that it was made for,
 * until one of its runners ends, since runners cannot change one. */
#include "coordinator/core/planning.h"

struct named_route {
    char *key;
    Spate__Route *route;
};

static char *key_of(uint32_t stage, uint32_t input, const char *from, const char *to)
{
    return string_format("%u\n%u\n%s\n%s", stage, input, from, to);
}

static uint32_t stage_of(const Spate__Graph *graph, uint32_t operator_index)
{
    return graph->operators[operator_index]->stage;
}

struct seat_pair *routes_needed(const struct topology *topology, size_t *count)
{
    const Spate__Graph *graph = topology->graph;
    uint32_t task_count;
    struct job_place *places = job_places(topology->job, &task_count);
    struct index *seats = memory_new(graph->n_stages, sizeof *seats);
    for (struct job_place *place = places; place < places + task_count; place++) {
        if (!index_find(&seats[place->stage], place->seat))
            index_add(&seats[place->stage], place->seat, place);
    }
    struct seat_pair *pairs = NULL;
    *count = 0;
    for (uint32_t stream = 0; stream < graph->n_streams; stream++) {
        const struct index *from = &seats[stage_of(graph, graph->streams[stream]->from_operator)];
        const struct index *to = &seats[stage_of(graph, graph->streams[stream]->to_operator)];
        for (size_t i = 0; i < from->count * to->count; i++)
            *ARRAY_PUSH(pairs, *count) =
                (struct seat_pair){stream, from->entries[i / to->count].key, to->entries[i % to->count].key};
    }
    for (size_t i = 0; i < graph->n_stages; i++)
        index_fini(&seats[i]);
    free(seats);
    free(places);
    return pairs;
}

const Spate__Route *routes_find(const struct topology *topology, struct seat_pair pair)
{
    const Spate__Graph__Stream *stream = topology->graph->streams[pair.stream];
    char *key = key_of(stage_of(topology->graph, stream->to_operator), stream->input, pair.from, pair.to);
    const struct named_route *named = index_find(&topology->routes, key);
    free(key);
    return named ? named->route : NULL;
}

const Spate__Route *routes_at(const struct topology *topology, size_t position)
{
    return ((const struct named_route *)topology->routes.entries[position].item)->route;
}

static void add_copy(struct topology *topology, const Spate__Route *route)
{
    char *key = key_of(route->to_stage, route->input, route->from_worker, route->to_worker);
    if (index_find(&topology->routes, key)) {
        free(key);
        return;
    }
    struct named_route named = {key, protobuf_copy(&route->base)};
    index_add(&topology->routes, key, memory_copy(&named, sizeof named));
}

Spate__Route__Family routes_family(const struct link_config *config)
{
    if (config->ip_version == 0)
        return SPATE__ROUTE__FAMILY__DEFAULT;
    return config->ip_version == 4 ? SPATE__ROUTE__FAMILY__V4 : SPATE__ROUTE__FAMILY__V6;
}

void routes_add(struct topology *topology, struct seat_pair pair, uint32_t config)
{
    const Spate__Graph__Stream *stream = topology->graph->streams[pair.stream];
    const struct link_config *chosen = &topology->core->config.infrastructure->link_configs[config];
    Spate__Route route = SPATE__ROUTE__INIT;
    route.to_stage = stage_of(topology->graph, stream->to_operator);
    route.input = stream->input;
    route.from_worker = (char *)pair.from;
    route.to_worker = (char *)pair.to;
    route.is_plain = chosen->is_plain;
    route.family = routes_family(chosen);
    route.config = (char *)chosen->name;
    add_copy(topology, &route);
}

static uint64_t configs_between(struct core *core, struct seat_pair pair)
{
    const struct worker_link *from = index_find(&core->workers, seat_worker(pair.from).text);
    const struct worker_link *to = index_find(&core->workers, seat_worker(pair.to).text);
    uint32_t from_node = atlas_locate(core, 0, pair.from).node, to_node = atlas_locate(core, 0, pair.to).node;
    if (!from || !to || from_node == INFRASTRUCTURE_NONE || to_node == INFRASTRUCTURE_NONE)
        return 0;
    const struct link *link = infrastructure_link(atlas_of(core), from_node, to_node);
    return link ? link->configs & offers_link_configs(core, from) & offers_link_configs(core, to) : 0;
}

void routes_add_encrypted(struct topology *topology)
{
    const struct infrastructure *file = topology->core->config.infrastructure;
    size_t count = 0;
    struct seat_pair *pairs = file ? routes_needed(topology, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t configs = routes_find(topology, pairs[i]) ? 0 : configs_between(topology->core, pairs[i]);
        uint32_t config = 0;
        while (config < file->link_config_count &&
               (!has_bit(configs, config) || file->link_configs[config].is_plain))
            config++;
        if (config < file->link_config_count)
            routes_add(topology, pairs[i], config);
    }
    free(pairs);
}

void routes_drop(struct topology *topology, const char *seat)
{
    for (size_t i = topology->routes.count; i-- > 0;) {
        struct named_route *named = topology->routes.entries[i].item;
        if (seat && strcmp(named->route->from_worker, seat) != 0 &&
            strcmp(named->route->to_worker, seat) != 0)
            continue;
        index_remove(&topology->routes, named->key);
        protobuf_free(named->route);
        free(named->key);
        free(named);
    }
}

void routes_read(struct topology *topology, const Spate__Layout *layout)
{
    for (size_t i = 0; i < layout->n_routes; i++)
        add_copy(topology, layout->routes[i]);
}

void routes_describe(void *context, Spate__Layout *layout, struct arena *arena)
{
    const struct topology *topology = context;
    layout->routes = arena_new(arena, topology->routes.count + 1, sizeof *layout->routes);
    for (; layout->n_routes < topology->routes.count; layout->n_routes++)
        layout->routes[layout->n_routes] = (Spate__Route *)routes_at(topology, layout->n_routes);
}
