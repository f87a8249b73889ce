#include "coordinator/scheduler/sdp/reduction.h"

#include <math.h>
#include <string.h>

/* For one stage: the choices that are kept on each node. */
struct kept_choices {
    const struct choice **items;
    uint32_t *firsts; /* for each node, and one more */
};

static void find_what_matters(struct reduction *reduction, const struct aim *aim, double best)
{
    const struct problem *problem = reduction->problem;
    memcpy(reduction->ceilings, aim->caps, sizeof aim->caps);
    reduction->ceilings[FIGURE_COST] = fmin(aim->caps[FIGURE_COST], problem->budget);
    if (aim->kind == AIM_FIGURE) {
        reduction->matters[aim->index] = true;
        reduction->ceilings[aim->index] = fmin(reduction->ceilings[aim->index], best);
    }
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        reduction->matters[i] |= !isinf(reduction->ceilings[i]);
    reduction->matters[FIGURE_LATENCY] |= aim->kind == AIM_STAGE_LATENCY;
    for (uint32_t i = 0; i < problem->stage_count; i++)
        reduction->matters[FIGURE_LATENCY] |= !isinf(problem->stages[i].deadline_s);
}

/* A node has a zone to itself if a link names it, or if its site has a link within it, which tasks on one
 * node would not use. */
static void find_zones(struct reduction *reduction)
{
    const struct problem *problem = reduction->problem;
    const struct infrastructure *infrastructure = problem->request->infrastructure;
    bool *is_named = arena_new(&reduction->arena, problem->node_count, sizeof(bool));
    bool *has_inner_link = arena_new(&reduction->arena, infrastructure->site_count, sizeof(bool));
    for (uint32_t i = 0; i < infrastructure->link_count; i++) {
        const struct link_end *ends = infrastructure->links[i].ends;
        for (size_t end = 0; end < 2; end++)
            if (ends[end].is_node)
                is_named[ends[end].index] = true;
        if (!ends[0].is_node && !ends[1].is_node && ends[0].index == ends[1].index)
            has_inner_link[ends[0].index] = true;
    }
    /* A site's zones are chained from its newest. Both arrays hold a node plus 1, or 0 for none. */
    uint32_t *newest = arena_new(&reduction->arena, infrastructure->site_count, sizeof *newest);
    uint32_t *older = arena_new(&reduction->arena, problem->node_count, sizeof *older);
    reduction->zones = arena_new(&reduction->arena, problem->node_count, sizeof *reduction->zones);
    for (uint32_t node = 0; node < problem->node_count; node++) {
        uint32_t site = infrastructure->nodes[node].site;
        reduction->zones[node] = node;
        if (is_named[node] || has_inner_link[site])
            continue;
        uint32_t peer = newest[site];
        while (peer && problem->nodes[peer - 1].link_configs != problem->nodes[node].link_configs)
            peer = older[peer - 1];
        if (peer) {
            reduction->zones[node] = peer - 1;
        } else {
            older[node] = newest[site];
            newest[site] = node + 1;
        }
    }
}

static bool is_no_worse(const struct reduction *reduction, const struct problem_stage *stage,
                        const struct choice *a, const struct choice *b)
{
    for (uint32_t i = 0; i < stage->bound_count; i++)
        if (a->bound_penalties[i] > b->bound_penalties[i])
            return false;
    return a->is_exclusive <= b->is_exclusive &&
           (!reduction->matters[FIGURE_LATENCY] || a->response_s <= b->response_s) &&
           (!reduction->matters[FIGURE_COST] || a->cost <= b->cost) &&
           (!reduction->matters[FIGURE_PENALTY] || a->penalty <= b->penalty);
}

/* `first` to `end` are the stage's choices on the node. Of equal ones, the first is kept. */
static bool is_worth_keeping(const struct reduction *reduction, const struct problem_stage *stage,
                             const struct choice *choice, const struct choice *first,
                             const struct choice *end)
{
    for (const struct choice *rival = first; rival < end; rival++)
        if (rival != choice && is_no_worse(reduction, stage, rival, choice) &&
            (rival < choice || !is_no_worse(reduction, stage, choice, rival)))
            return false;
    return problem_fits(choice->response_s, fmin(reduction->ceilings[FIGURE_LATENCY], stage->deadline_s)) &&
           problem_fits(choice->cost, reduction->ceilings[FIGURE_COST]) &&
           problem_fits(choice->penalty, reduction->ceilings[FIGURE_PENALTY]);
}

static struct kept_choices keep_choices(struct reduction *reduction, const struct problem_stage *stage)
{
    uint32_t node_count = reduction->problem->node_count, count = 0;
    struct kept_choices kept = {
        .items = arena_new(&reduction->arena, stage->choice_count, sizeof *kept.items),
        .firsts = arena_new(&reduction->arena, node_count + 1, sizeof *kept.firsts),
    };
    for (uint32_t node = 0, end = 0; node < node_count; node++) {
        uint32_t first = end;
        while (end < stage->choice_count && stage->choices[end].node == node)
            end++;
        for (uint32_t i = first; i < end; i++)
            if (is_worth_keeping(reduction, stage, &stage->choices[i], &stage->choices[first],
                                 &stage->choices[end]))
                kept.items[count++] = &stage->choices[i];
        kept.firsts[node + 1] = count;
    }
    return kept;
}

static uint32_t useful_slots(const struct problem *problem, uint32_t node)
{
    return MIN_OF(problem->nodes[node].slots, problem->free_count);
}

static bool are_alike(const struct reduction *reduction, const struct kept_choices *kept, uint32_t a,
                      uint32_t b)
{
    const struct problem *problem = reduction->problem;
    if (reduction->zones[a] != reduction->zones[b] || problem->nodes[a].cores != problem->nodes[b].cores ||
        useful_slots(problem, a) != useful_slots(problem, b))
        return false;
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        const uint32_t *firsts = kept[i].firsts;
        if (firsts[a + 1] - firsts[a] != firsts[b + 1] - firsts[b])
            return false;
        for (uint32_t j = 0; j < firsts[a + 1] - firsts[a]; j++) {
            const struct choice *on_a = kept[i].items[firsts[a] + j], *on_b = kept[i].items[firsts[b] + j];
            if (on_a->config != on_b->config || !is_no_worse(reduction, &problem->stages[i], on_a, on_b) ||
                !is_no_worse(reduction, &problem->stages[i], on_b, on_a))
                return false;
        }
    }
    return true;
}

/* Fails once there are more than a program could hold, as comparing them all would take long. */
static bool find_classes(struct reduction *reduction, const struct kept_choices *kept, const bool *is_apart)
{
    uint32_t node_count = reduction->problem->node_count;
    uint32_t *class_of = arena_new(&reduction->arena, node_count, sizeof *class_of);
    uint32_t *firsts = arena_new(&reduction->arena, node_count, sizeof *firsts);
    reduction->classes = arena_new(&reduction->arena, node_count, sizeof *reduction->classes);
    for (uint32_t node = 0; node < node_count; node++) {
        bool is_used = false;
        for (uint32_t i = 0; i < reduction->problem->stage_count && !is_used; i++)
            is_used = kept[i].firsts[node + 1] > kept[i].firsts[node];
        class_of[node] = PROBLEM_NONE;
        if (!is_used)
            continue;
        uint32_t class = is_apart[node] ? reduction->class_count : 0;
        while (class < reduction->class_count &&
               (is_apart[firsts[class]] || !are_alike(reduction, kept, firsts[class], node)))
            class ++;
        if (class == REDUCTION_MAX_CLASSES)
            return false;
        if (class == reduction->class_count)
            firsts[reduction->class_count++] = node;
        class_of[node] = class;
        reduction->classes[class].node_count++;
    }
    for (uint32_t node = 0; node < node_count; node++) {
        if (class_of[node] == PROBLEM_NONE)
            continue;
        struct node_class *class = &reduction->classes[class_of[node]];
        if (!class->nodes) {
            class->nodes = arena_new(&reduction->arena, class->node_count, sizeof *class->nodes);
            class->node_count = 0;
        }
        class->nodes[class->node_count++] = node;
    }
    return true;
}

bool reduction_init(struct reduction *reduction, const struct problem *problem, const struct aim *aim,
                    double best, const bool *is_apart)
{
    *reduction = (struct reduction){.problem = problem};
    find_what_matters(reduction, aim, best);
    find_zones(reduction);
    struct kept_choices *kept = arena_new(&reduction->arena, problem->stage_count, sizeof *kept);
    for (uint32_t i = 0; i < problem->stage_count; i++)
        kept[i] = keep_choices(reduction, &problem->stages[i]);
    if (!find_classes(reduction, kept, is_apart))
        return false;
    reduction->stages = arena_new(&reduction->arena, problem->stage_count, sizeof *reduction->stages);
    for (uint32_t i = 0; i < problem->stage_count; i++) {
        struct stage_options *options = &reduction->stages[i];
        options->items =
            arena_new(&reduction->arena, kept[i].firsts[problem->node_count], sizeof *options->items);
        for (uint32_t class = 0; class < reduction->class_count; class ++) {
            uint32_t node = reduction->classes[class].nodes[0];
            for (uint32_t j = kept[i].firsts[node]; j < kept[i].firsts[node + 1]; j++)
                options->items[options->count++] = (struct option){kept[i].items[j], class};
        }
    }
    return true;
}

void reduction_fini(struct reduction *reduction)
{
    arena_fini(&reduction->arena);
}

static bool carries_no_worse(const struct reduction *reduction, const struct problem_stream *stream,
                             bool traffic_matters, uint32_t config, uint32_t other_config)
{
    const struct carriage *a = &stream->carriages[config], *b = &stream->carriages[other_config];
    for (uint32_t i = 0; i < stream->bound_count; i++)
        if (a->bound_penalties[i] > b->bound_penalties[i])
            return false;
    return (!traffic_matters || a->traffic <= b->traffic) &&
           (!reduction->matters[FIGURE_LATENCY] || a->delay_s <= b->delay_s) &&
           (!reduction->matters[FIGURE_PENALTY] || a->penalty <= b->penalty);
}

uint64_t reduction_link_configs(const struct reduction *reduction, const struct problem_stream *stream,
                                const struct route *route, uint64_t configs)
{
    const struct problem *problem = reduction->problem;
    bool traffic_matters = (reduction->matters[FIGURE_COST] && route->price > 0) ||
                           (route->pipe != PROBLEM_NONE && !isinf(problem->pipes[route->pipe]));
    double most_s = fmin(reduction->ceilings[FIGURE_LATENCY], problem->stages[stream->to].deadline_s);
    /* From the last, so that the first of equal ones stays. */
    for (uint32_t config = problem->request->infrastructure->link_config_count; config-- > 0;) {
        uint64_t others = configs & ~(UINT64_C(1) << config);
        if (others == configs)
            continue;
        bool is_dropped = !problem_fits(route->delay_s + stream->carriages[config].delay_s, most_s);
        for (uint64_t left = others; left && !is_dropped; left &= left - 1)
            is_dropped = carries_no_worse(reduction, stream, traffic_matters, __builtin_ctzll(left), config);
        if (is_dropped)
            configs = others;
    }
    return configs;
}
