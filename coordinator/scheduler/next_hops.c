/* Dijkstra's algorithm. */
#include "coordinator/scheduler/next_hops.h"

struct distance {
    uint32_t skipped;
    double delay_ns; /* exact up to 104 days, and it cannot overflow */
    uint32_t links;
};

struct visit {
    struct distance distance;
    bool is_reached;
    bool is_link_end;
    bool is_spent; /* going on from it would find nothing shorter */
};

struct search {
    const struct infrastructure *infrastructure;
    const bool *forwards;
    struct visit *visits;
    uint32_t *hops;
};

static bool is_shorter(struct distance one, struct distance other)
{
    if (one.skipped != other.skipped)
        return one.skipped < other.skipped;
    return one.delay_ns != other.delay_ns ? one.delay_ns < other.delay_ns : one.links < other.links;
}

static uint32_t find_nearest(const struct search *search)
{
    const struct visit *visits = search->visits;
    uint32_t nearest = INFRASTRUCTURE_NONE;
    for (uint32_t i = 0; i < search->infrastructure->node_count; i++) {
        if (visits[i].is_reached && !visits[i].is_spent &&
            (nearest == INFRASTRUCTURE_NONE || is_shorter(visits[i].distance, visits[nearest].distance)))
            nearest = i;
    }
    return nearest;
}

static void follow_link(struct search *search, uint32_t from, uint32_t to)
{
    const struct link *link = infrastructure_link(search->infrastructure, from, to);
    if (!link)
        return;
    struct distance distance = search->visits[from].distance;
    distance.skipped += !search->forwards[to];
    distance.delay_ns += (double)link->delay_ns;
    distance.links++;
    struct visit *visit = &search->visits[to];
    if (visit->is_reached && !is_shorter(distance, visit->distance))
        return;
    visit->is_reached = true;
    visit->distance = distance;
    bool is_first = search->hops[from] == INFRASTRUCTURE_NONE && search->forwards[to];
    search->hops[to] = is_first ? to : search->hops[from];
}

/* A site's nodes that no link names all have the same links, so only the nearest of them is worth going on
 * from. That keeps large sites cheap. */
static void go_on_from(struct search *search, uint32_t from)
{
    const struct node *nodes = search->infrastructure->nodes;
    struct visit *visits = search->visits;
    visits[from].is_spent = true;
    for (uint32_t to = 0; to < search->infrastructure->node_count; to++) {
        follow_link(search, from, to);
        if (nodes[to].site == nodes[from].site && !visits[to].is_link_end && !visits[from].is_link_end)
            visits[to].is_spent = true;
    }
}

static void mark_link_ends(struct search *search)
{
    for (uint32_t i = 0; i < search->infrastructure->link_count; i++) {
        const struct link *link = &search->infrastructure->links[i];
        for (size_t end = 0; end < COUNT_OF(link->ends); end++) {
            if (link->ends[end].is_node)
                search->visits[link->ends[end].index].is_link_end = true;
        }
    }
}

uint32_t *next_hops_find(const struct infrastructure *infrastructure, const bool *forwards, uint32_t from)
{
    struct search search = {infrastructure, forwards,
                            memory_new(infrastructure->node_count, sizeof *search.visits),
                            memory_new(infrastructure->node_count, sizeof *search.hops)};
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        search.hops[i] = INFRASTRUCTURE_NONE;
    mark_link_ends(&search);
    search.visits[from].is_reached = true;
    for (uint32_t nearest = from; nearest != INFRASTRUCTURE_NONE; nearest = find_nearest(&search))
        go_on_from(&search, nearest);
    free(search.visits);
    return search.hops;
}
