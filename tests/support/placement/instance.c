#include "tests/support/placement/instance.h"

#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/random.h"

#define ONE_OF(instance, ...) \
    ((const double[]){__VA_ARGS__}[below(instance, COUNT_OF(((const double[]){__VA_ARGS__})))])
#define NEW(instance, pointer, count) ((pointer) = arena_new(&(instance)->arena, count, sizeof *(pointer)))

static const struct offer SHARED_PROCESS[] = {{"isolation", "process"}, {"tenancy", "shared"}};
static const struct offer SHARED_CONTAINER[] = {{"isolation", "container"}, {"tenancy", "shared"}};
static const struct offer OWN_CONTAINER[] = {{"isolation", "container"}, {"tenancy", "dedicated"}};
static const struct node_config NODE_CONFIGS[] = {
    {.name = "process", .offers = {SHARED_PROCESS, 2}, .speed = 1},
    {.name = "container", .offers = {SHARED_CONTAINER, 2}, .speed = 0.8},
    {.name = "dedicated", .offers = {OWN_CONTAINER, 2}, .speed = 1.25, .is_exclusive = true},
};

static const struct offer SEALED_4[] = {{"encryption", "encrypted"}, {"ip", "v4"}};
static const struct offer PLAIN_4[] = {{"encryption", "plain"}, {"ip", "v4"}};
static const struct offer SEALED_6[] = {{"encryption", "encrypted"}, {"ip", "v6"}};
static const struct link_config LINK_CONFIGS[] = {
    {.name = "sealed", .offers = {SEALED_4, 2}, .overhead = 1.25, .ip_version = 4},
    {.name = "plain", .offers = {PLAIN_4, 2}, .overhead = 1, .is_plain = true, .ip_version = 4},
    {.name = "sealed-6", .offers = {SEALED_6, 2}, .overhead = 1.5, .ip_version = 6},
};

static const char *const HOST_OBJECTIVES[] = {"isolation", "tenancy"};
static const char *const SECRECY_OBJECTIVES[] = {"trust", "encryption"};
static const struct category CATEGORIES[] = {{"host", HOST_OBJECTIVES, 2},
                                             {"secrecy", SECRECY_OBJECTIVES, 2}};
static const struct offer TRUST[] = {{"trust", "high"}, {"trust", "low"}};
static const char *const SITES[] = {"edge", "fog", "cloud"};
static const char *const NODE_NAMES[INSTANCE_MAX_NODES] = {"n0", "n1", "n2", "n3", "n4"};

static uint32_t below(struct instance *instance, uint32_t bound)
{
    return random_below(&instance->random, bound);
}

static bool one_in(struct instance *instance, uint32_t count)
{
    return below(instance, count) == 0;
}

static uint64_t some_configs(struct instance *instance)
{
    return one_in(instance, 3) ? 1 + below(instance, 7) : 7;
}

/* Twins are common, because the exact solver merges them. */
static void make_nodes(struct instance *instance)
{
    struct infrastructure *infrastructure = instance->infrastructure;
    struct node *nodes;
    infrastructure->node_count = 2 + below(instance, INSTANCE_MAX_NODES - 1);
    infrastructure->nodes = NEW(instance, nodes, infrastructure->node_count);
    for (uint32_t i = 0; i < infrastructure->node_count; i++) {
        struct node *node = &nodes[i];
        if (i && one_in(instance, 3)) {
            *node = nodes[i - 1];
        } else {
            bool is_new_site = !i || (infrastructure->site_count < COUNT_OF(SITES) && !one_in(instance, 4));
            node->site =
                is_new_site ? infrastructure->site_count++ : below(instance, infrastructure->site_count);
            node->cores = ONE_OF(instance, 2, 3, 3, 4);
            node->price = ONE_OF(instance, 0.25, 0.5, 1);
            node->speed = ONE_OF(instance, 0.5, 1, 1, 2);
            node->offers = (struct offers){&TRUST[below(instance, 2)], 1};
            node->configs = 1 + below(instance, 7);
        }
        node->name = NODE_NAMES[i];
    }
}

static void maybe_link(struct instance *instance, struct link *links, struct link_end one,
                       struct link_end other, bool is_wanted)
{
    if (!is_wanted)
        return;
    struct link *link = &links[instance->infrastructure->link_count++];
    bool is_turned = one_in(instance, 2);
    link->ends[is_turned] = one;
    link->ends[!is_turned] = other;
    link->delay_ns = (int64_t)ONE_OF(instance, 0, 1, 2, 5) * MILLISECOND_NS;
    link->price = ONE_OF(instance, 0, 0, 1, 4);
    link->bandwidth = ONE_OF(instance, INFINITY, 60e3, 100e3, 125e3, 250e3);
    link->configs = some_configs(instance);
}

static void make_links(struct instance *instance)
{
    struct infrastructure *infrastructure = instance->infrastructure;
    struct link *links;
    infrastructure->links = NEW(instance, links, 8);
    for (uint32_t one = 0; one < infrastructure->site_count; one++)
        for (uint32_t other = one; other < infrastructure->site_count; other++)
            maybe_link(instance, links, (struct link_end){false, one}, (struct link_end){false, other},
                       one == other ? one_in(instance, 4) : !one_in(instance, 10));
    struct link_end node = {true, below(instance, infrastructure->node_count)};
    struct link_end next = {true, (node.index + 1) % infrastructure->node_count};
    struct link_end site = {false, below(instance, infrastructure->site_count)};
    maybe_link(instance, links, node, next, one_in(instance, 4));
    maybe_link(instance, links, node, site, one_in(instance, 5));
}

static void make_infrastructure(struct instance *instance)
{
    struct link_config *link_configs;
    memcpy(NEW(instance, link_configs, COUNT_OF(LINK_CONFIGS)), LINK_CONFIGS, sizeof LINK_CONFIGS);
    link_configs[0].delay_ns = (int64_t)ONE_OF(instance, 0, 0, 500) * MICROSECOND_NS;
    instance->infrastructure = memory_new(1, sizeof *instance->infrastructure);
    *instance->infrastructure = (struct infrastructure){
        .categories = CATEGORIES,
        .category_count = COUNT_OF(CATEGORIES),
        .node_configs = NODE_CONFIGS,
        .node_config_count = COUNT_OF(NODE_CONFIGS),
        .link_configs = link_configs,
        .link_config_count = COUNT_OF(LINK_CONFIGS),
        .sites = SITES,
    };
    make_nodes(instance);
    make_links(instance);
    infrastructure_finish(instance->infrastructure);
}

/* The first value is preferred, and the second is mostly allowed. */
static Spate__Requirement *require(struct instance *instance, const char *objective, const char *first,
                                   const char *second)
{
    Spate__Requirement *requirement;
    spate__requirement__init(NEW(instance, requirement, 1));
    requirement->objective = (char *)objective;
    requirement->n_values = requirement->n_preferences = one_in(instance, 8) ? 1 : 2;
    NEW(instance, requirement->values, 2);
    NEW(instance, requirement->preferences, 2);
    requirement->values[0] = (char *)first;
    requirement->values[1] = (char *)second;
    requirement->preferences[0] = 1;
    requirement->preferences[1] = ONE_OF(instance, 0.5, 0.9, 0.9, 1);
    return requirement;
}

static size_t make_bounds(struct instance *instance, Spate__SatisfactionBound ***bounds, uint32_t rarity)
{
    static const char *const SCOPES[] = {"all", "host", "secrecy", "tenancy", "encryption"};
    size_t count = one_in(instance, rarity) ? 1 + below(instance, 2) : 0;
    uint32_t first = below(instance, COUNT_OF(SCOPES));
    NEW(instance, *bounds, count);
    for (size_t i = 0; i < count; i++) {
        spate__satisfaction_bound__init(NEW(instance, (*bounds)[i], 1));
        (*bounds)[i]->scope = (char *)SCOPES[(first + i) % COUNT_OF(SCOPES)];
        (*bounds)[i]->least = ONE_OF(instance, 0.4, 0.5, 0.81, 0.9, 1);
    }
    return count;
}

static Spate__Place *make_place(struct instance *instance, bool is_spout, bool is_last)
{
    Spate__Place *place;
    spate__place__init(NEW(instance, place, 1));
    NEW(instance, place->pins, 2);
    place->n_pins = one_in(instance, is_spout || is_last ? 2 : 8) ? 1 + below(instance, 2) : 0;
    for (size_t i = 0; i < place->n_pins; i++)
        place->pins[i] = (char *)NODE_NAMES[below(instance, instance->infrastructure->node_count)];
    if ((place->has_cores = !one_in(instance, 5)))
        place->cores = ONE_OF(instance, 0.5, 1, 1, 2);
    if ((place->has_capacity = one_in(instance, 2)))
        place->capacity = ONE_OF(instance, 1500, 2000, 4000);
    if ((place->has_rate = is_spout))
        place->rate = ONE_OF(instance, 500, 1000);
    if ((place->has_selectivity = one_in(instance, 3)))
        place->selectivity = ONE_OF(instance, 0.5, 2);
    if ((place->has_row_bytes = !one_in(instance, 8)))
        place->row_bytes = ONE_OF(instance, 50, 100);
    if ((place->has_deadline_ns = is_last && one_in(instance, 2)))
        place->deadline_ns = (int64_t)ONE_OF(instance, 2, 3, 5, 8) * MILLISECOND_NS;
    NEW(instance, place->requirements, 3);
    if (one_in(instance, 3))
        place->requirements[place->n_requirements++] = require(instance, "isolation", "container", "process");
    if (one_in(instance, 4))
        place->requirements[place->n_requirements++] = require(instance, "tenancy", "dedicated", "shared");
    if (one_in(instance, 4))
        place->requirements[place->n_requirements++] = require(instance, "trust", "high", "low");
    place->n_bounds = make_bounds(instance, &place->bounds, 10);
    return place;
}

static void add_stream(struct instance *instance, Spate__Graph *graph, uint32_t from, uint32_t to)
{
    Spate__Graph__Stream *stream;
    spate__graph__stream__init(graph->streams[graph->n_streams++] = NEW(instance, stream, 1));
    stream->from_operator = from;
    stream->to_operator = to;
    stream->input = (uint32_t)graph->stages[to]->n_inputs;
    stream->has_is_broadcast = stream->is_broadcast = one_in(instance, 6);
    graph->stages[to]->inputs[graph->stages[to]->n_inputs++] = from;
    NEW(instance, stream->requirements, 2);
    if (one_in(instance, 2))
        stream->requirements[stream->n_requirements++] =
            require(instance, "encryption", "encrypted", "plain");
    if (one_in(instance, 5))
        stream->requirements[stream->n_requirements++] = require(instance, "ip", "v6", "v4");
}

static void add_stage(struct instance *instance, Spate__Graph *graph, uint32_t index, uint32_t parallelism)
{
    Spate__Graph__Stage *stage;
    spate__graph__stage__init(graph->stages[index] = NEW(instance, stage, 1));
    stage->parallelism = parallelism;
    stage->has_is_pinned = stage->is_pinned = one_in(instance, 4);
    NEW(instance, stage->inputs, 2);
    bool is_spout = index == 0 || (index == 1 && graph->n_stages > 2 && one_in(instance, 5));
    if (!is_spout) {
        uint32_t from = one_in(instance, 3) ? below(instance, index) : index - 1;
        add_stream(instance, graph, from, index);
        if (from > 0 && one_in(instance, 3))
            add_stream(instance, graph, below(instance, from), index);
    }
    Spate__Graph__Operator *head;
    spate__graph__operator__init(graph->operators[index] = NEW(instance, head, 1));
    head->name = arena_format(&instance->arena, "op%u", index);
    head->stage = index;
    head->place = make_place(instance, is_spout, index + 1 == graph->n_stages);
}

static void make_graph(struct instance *instance)
{
    Spate__Graph *graph;
    spate__graph__init(NEW(instance, graph, 1));
    graph->name = "random";
    graph->n_stages = graph->n_operators = 2 + below(instance, 4);
    NEW(instance, graph->stages, graph->n_stages);
    NEW(instance, graph->operators, graph->n_stages);
    NEW(instance, graph->streams, 2 * graph->n_stages);
    uint32_t spare = INSTANCE_MAX_TASKS - (uint32_t)graph->n_stages;
    for (uint32_t i = 0; i < graph->n_stages; i++) {
        bool has_replica = spare && one_in(instance, 3);
        spare -= has_replica;
        add_stage(instance, graph, i, 1 + has_replica);
    }
    Spate__PlacementGoal *goal;
    spate__placement_goal__init(NEW(instance, goal, 1));
    goal->has_objective = true;
    goal->objective = (Spate__PlacementGoal__Objective)below(instance, 3);
    if ((goal->has_budget = one_in(instance, 2)))
        goal->budget = ONE_OF(instance, 0.5, 0.75, 1, 1.25) * (double)graph->n_stages;
    goal->n_bounds = make_bounds(instance, &goal->bounds, 3);
    instance->request.graph = graph;
    instance->request.goal = goal;
}

/* Held tasks are put anywhere, lawful or not, as after a change to the infrastructure. */
static void make_tasks(struct instance *instance, bool holds_some)
{
    struct placement_request *request = &instance->request;
    struct placed_task *tasks;
    request->tasks = NEW(instance, tasks, INSTANCE_MAX_TASKS);
    for (uint32_t stage = 0; stage < request->graph->n_stages; stage++) {
        uint32_t node = below(instance, instance->infrastructure->node_count);
        for (uint32_t i = 0; i < request->graph->stages[stage]->parallelism; i++) {
            struct placed_task *task = &tasks[request->task_count++];
            *task = (struct placed_task){stage, INFRASTRUCTURE_NONE, INFRASTRUCTURE_NONE};
            if (holds_some && one_in(instance, 2))
                *task = (struct placed_task){stage, node, (uint32_t)ONE_OF(instance, 0, 0, 1, 1, 2)};
        }
    }
}

static void make_pairs(struct instance *instance)
{
    struct placement_request *request = &instance->request;
    struct placed_stream *held;
    request->held_streams = NEW(instance, held, INSTANCE_MAX_PAIRS);
    for (uint32_t i = 0; i < request->graph->n_streams; i++)
        for (uint32_t from = 0; from < request->task_count; from++)
            for (uint32_t to = 0; to < request->task_count; to++) {
                if (request->tasks[from].stage != request->graph->streams[i]->from_operator ||
                    request->tasks[to].stage != request->graph->streams[i]->to_operator)
                    continue;
                struct placed_stream *pair = &instance->pairs[instance->pair_count++];
                *pair = (struct placed_stream){i, from, to, INFRASTRUCTURE_NONE};
                if (request->tasks[from].node == INFRASTRUCTURE_NONE ||
                    request->tasks[to].node == INFRASTRUCTURE_NONE || one_in(instance, 5))
                    continue;
                pair->config = below(instance, COUNT_OF(LINK_CONFIGS));
                held[request->held_stream_count++] = *pair;
            }
}

/* What a running cluster adds: other topologies, workers that lack something, and measured rates. */
static void make_surroundings(struct instance *instance)
{
    const struct infrastructure *infrastructure = instance->infrastructure;
    struct node_state *nodes;
    instance->request.nodes = NEW(instance, nodes, infrastructure->node_count);
    for (uint32_t i = 0; i < infrastructure->node_count; i++) {
        nodes[i].configs = one_in(instance, 10) ? 0 : some_configs(instance);
        nodes[i].link_configs = one_in(instance, 4) ? 3 : 7;
        nodes[i].free_slots = (uint32_t)ONE_OF(instance, 1, 2, 8, 8);
        nodes[i].load = ONE_OF(instance, 0, 0.5);
        nodes[i].has_tasks = one_in(instance, 4);
        nodes[i].used_cores = nodes[i].has_tasks ? below(instance, 2) : 0;
        nodes[i].is_taken_exclusively = nodes[i].has_tasks && one_in(instance, 4);
    }
    double *used;
    instance->request.used_bandwidth = NEW(instance, used, 2 * infrastructure->link_count);
    for (uint32_t i = 0; i < 2 * infrastructure->link_count; i++)
        used[i] = ONE_OF(instance, 0, 0, 25e3, 125e3);
    struct stage_state *stages;
    instance->request.stages = NEW(instance, stages, instance->request.graph->n_stages);
    for (size_t i = 0; i < instance->request.graph->n_stages; i++) {
        stages[i].has_rates = one_in(instance, 3);
        stages[i].rows_in = ONE_OF(instance, 0, 800, 2000);
        stages[i].rows_out = ONE_OF(instance, 0, 400, 1000);
        if (!one_in(instance, 5))
            continue;
        bool *may_run_on;
        stages[i].may_run_on = NEW(instance, may_run_on, infrastructure->node_count);
        for (uint32_t node = 0; node < infrastructure->node_count; node++)
            may_run_on[node] = !one_in(instance, 3);
    }
}

void instance_init(struct instance *instance, uint64_t seed)
{
    *instance =
        (struct instance){.random = seed, .request = {.time_limit_ns = 600 * SECOND_NS, .seed = seed}};
    make_infrastructure(instance);
    instance->request.infrastructure = instance->infrastructure;
    make_graph(instance);
    make_tasks(instance, one_in(instance, 3));
    make_pairs(instance);
    if (one_in(instance, 3))
        make_surroundings(instance);
}

void instance_fini(struct instance *instance)
{
    infrastructure_free(instance->infrastructure);
    arena_fini(&instance->arena);
}
