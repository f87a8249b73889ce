/* The nodes and links that tasks are placed on: the administrator's, or else the workers as they report. */
#include <math.h>

#include "coordinator/core/planning.h"
#include "engine/topology/place.h"

/* Of a worker that is not here to say. It takes no tasks, and is not to seem too small for those it has. */
static const double UNKNOWN_CORES = 1e6;

static const int64_t MAX_ROUND_TRIP_NS = 3600 * SECOND_NS;

static const struct offer process_offers[] = {{"isolation", "process"}, {"tenancy", "shared"}};
static const struct offer encrypted_offers[] = {{"encryption", "encrypted"}};
static const struct node_config process = {"process", {process_offers, COUNT_OF(process_offers)}, .speed = 1};
static const struct link_config encrypted = {"encrypted", {encrypted_offers, 1}, .overhead = 1};
static const char *const sites[] = {"cluster"};

static void *arena_take(struct arena *arena, void *items, size_t count, size_t size)
{
    void *copy = arena_new(arena, count + 1, size);
    if (count)
        memcpy(copy, items, count * size);
    free(items);
    return copy;
}

/* A pin, or the list of trusted workers, may name one that has yet to join. */
static void list_names(const struct core *core, struct index *names)
{
    for (size_t i = 0; i < core->workers.count; i++)
        index_add(names, core->workers.entries[i].key, names);
    for (size_t i = 0; i < core->config.trusted.count; i++) {
        if (!index_find(names, core->config.trusted.names[i]))
            index_add(names, core->config.trusted.names[i], names);
    }
    for (size_t i = 0; i < core->topologies.count; i++) {
        const Spate__Graph *graph = ((const struct topology *)core->topologies.entries[i].item)->graph;
        for (size_t j = 0; j < graph->n_operators; j++) {
            const Spate__Place *place = graph->operators[j]->place;
            for (size_t pin = 0; place && pin < place->n_pins; pin++) {
                if (!index_find(names, place->pins[pin]))
                    index_add(names, place->pins[pin], names);
            }
        }
    }
}

static void add_nodes(const struct core *core, struct infrastructure *atlas)
{
    struct index names = {0};
    list_names(core, &names);
    struct node *nodes = arena_new(&atlas->arena, names.count + 1, sizeof *nodes);
    for (size_t i = 0; i < names.count; i++) {
        const struct worker_link *worker = index_find(&core->workers, names.entries[i].key);
        nodes[i] = (struct node){.name = arena_text(&atlas->arena, names.entries[i].key),
                                 .cores = worker && worker->is_live ? worker->cores : UNKNOWN_CORES,
                                 .speed = 1,
                                 .configs = 1};
    }
    atlas->nodes = nodes;
    atlas->node_count = (uint32_t)names.count;
    index_fini(&names);
}

static int compare_with_node(const void *name, const void *node)
{
    return strcmp(name, ((const struct node *)node)->name);
}

/* Workers that have not exchanged rows yet count as being as far apart as the others are on average. */
static void add_links(const struct core *core, struct infrastructure *atlas)
{
    struct link *links = NULL;
    double total_ns = 0;
    for (uint32_t from = 0; from < atlas->node_count; from++) {
        const struct worker_link *worker = index_find(&core->workers, atlas->nodes[from].name);
        for (size_t i = 0; worker && i < worker->delay_count; i++) {
            const struct node *to = bsearch(worker->delays[i].worker.text, atlas->nodes, atlas->node_count,
                                            sizeof *to, compare_with_node);
            if (!to)
                continue;
            *ARRAY_PUSH(links, atlas->link_count) =
                (struct link){{{true, from}, {true, (uint32_t)(to - atlas->nodes)}},
                              worker->delays[i].delay_ns,
                              .bandwidth = INFINITY,
                              .configs = 1};
            total_ns += (double)worker->delays[i].delay_ns;
        }
    }
    int64_t usual_ns = (int64_t)(total_ns / MAX_OF(atlas->link_count, 1));
    *ARRAY_PUSH(links, atlas->link_count) =
        (struct link){.delay_ns = usual_ns, .bandwidth = INFINITY, .configs = 1};
    atlas->links = arena_take(&atlas->arena, links, atlas->link_count, sizeof *links);
}

/* Sites with no link between them cannot talk. So a worker that only dials out gets a site of its own, which
 * is joined to that of all the others. */
static void isolate_dialers(const struct core *core, struct infrastructure *atlas)
{
    struct node *nodes = (struct node *)atlas->nodes;
    const char **names = arena_new(&atlas->arena, atlas->node_count + 1, sizeof *names);
    struct link *links = arena_new(&atlas->arena, atlas->link_count + atlas->node_count, sizeof *links);
    memcpy(links, atlas->links, atlas->link_count * sizeof *links);
    struct link usual = links[atlas->link_count - 1];
    names[0] = sites[0];
    for (uint32_t i = 0; i < atlas->node_count; i++) {
        const struct worker_link *worker = index_find(&core->workers, nodes[i].name);
        if (!worker || !worker->dials_only)
            continue;
        nodes[i].site = usual.ends[1].index = atlas->site_count;
        names[atlas->site_count++] = nodes[i].name;
        links[atlas->link_count++] = usual;
    }
    atlas->sites = names;
    atlas->links = links;
}

struct infrastructure *atlas_measure(const struct core *core)
{
    struct infrastructure *atlas = memory_new(1, sizeof *atlas);
    *atlas = (struct infrastructure){.node_configs = &process,
                                     .link_configs = &encrypted,
                                     .sites = sites,
                                     .node_config_count = 1,
                                     .link_config_count = 1,
                                     .site_count = 1};
    add_nodes(core, atlas);
    add_links(core, atlas);
    isolate_dialers(core, atlas);
    trust_settle(atlas, core->config.trusted);
    infrastructure_finish(atlas);
    return atlas;
}

bool atlas_suits_stranger(const Spate__Graph *graph, uint32_t stage)
{
    static const struct offer untrusted = {PLACE_TRUST, PLACE_UNTRUSTED};
    static const struct node stranger = {.name = "", .offers = {&untrusted, 1}, .configs = 1};
    static const struct infrastructure atlas = {
        .node_configs = &process, .nodes = &stranger, .node_config_count = 1, .node_count = 1};
    return placement_is_lawful(&atlas, graph, stage, 0, 0);
}

const struct infrastructure *atlas_of(struct core *core)
{
    if (core->config.infrastructure)
        return core->config.infrastructure;
    if (!core->measured_atlas)
        core->measured_atlas = atlas_measure(core);
    return core->measured_atlas;
}

void atlas_forget(struct core *core)
{
    if (core->measured_atlas)
        infrastructure_free(core->measured_atlas);
    core->measured_atlas = NULL;
}

/* A pair's delay is kept with the worker whose name comes first. */
static void note_delay(struct worker_link *first, const struct worker_link *second, int64_t delay_ns)
{
    size_t at = 0;
    while (at < first->delay_count && strcmp(first->delays[at].worker.text, second->name) != 0)
        at++;
    if (at == first->delay_count)
        ARRAY_PUSH(first->delays, first->delay_count)->worker = seat_worker(second->name);
    first->delays[at].delay_ns = delay_ns;
}

void atlas_take_delays(struct core *core, struct worker_link *worker,
                       const Spate__FromRunner__Metrics *metrics)
{
    for (size_t i = 0; i < metrics->n_delays && !core->config.infrastructure; i++) {
        struct worker_link *peer = index_find(&core->workers, metrics->delays[i]->worker);
        int64_t round_trip_ns = metrics->delays[i]->round_trip_ns;
        if (!peer || peer == worker || round_trip_ns < 0 || round_trip_ns > MAX_ROUND_TRIP_NS)
            continue;
        bool is_first = strcmp(worker->name, peer->name) < 0;
        note_delay(is_first ? worker : peer, is_first ? peer : worker, round_trip_ns / 2);
        atlas_forget(core);
    }
}

struct placed_task atlas_locate(struct core *core, uint32_t stage, const char *seat)
{
    const struct infrastructure *atlas = atlas_of(core);
    const char *config = seat_config(seat);
    struct placed_task task = {stage, infrastructure_find_node(atlas, seat_worker(seat).text),
                               config || core->config.infrastructure ? INFRASTRUCTURE_NONE : 0};
    for (uint32_t i = 0; config && core->config.infrastructure && i < atlas->node_config_count; i++) {
        if (strcmp(atlas->node_configs[i].name, config) == 0)
            task.config = i;
    }
    return task;
}

uint32_t atlas_find_link_config(const struct infrastructure *atlas, const char *name)
{
    for (uint32_t i = 0; name && i < atlas->link_config_count; i++) {
        if (strcmp(atlas->link_configs[i].name, name) == 0)
            return i;
    }
    return INFRASTRUCTURE_NONE;
}

char *atlas_seat(struct core *core, struct placed_task task)
{
    const struct infrastructure *atlas = atlas_of(core);
    const char *worker = atlas->nodes[task.node].name;
    return core->config.infrastructure ? string_format("%s/%s", worker, atlas->node_configs[task.config].name)
                                       : string_copy(worker);
}
