/* Finds nodes by name and links by their ends. */
#include "coordinator/scheduler/infrastructure.h"

#include <math.h>
#include <string.h>

struct named_node {
    const char *name;
    uint32_t index;
};

struct link_slot {
    uint64_t key;
    const struct link *link; /* NULL if the slot is empty */
};

/* All of it is in the infrastructure's arena. */
struct link_index {
    struct link_slot *slots; /* a hash table, at most half full */
    unsigned slot_bits;
    bool *is_link_end; /* for each node; most are not, and need only their sites looked up */
    struct link free_link;
    struct named_node *names; /* sorted */
};

static uint64_t key_of(struct link_end one, struct link_end other)
{
    uint64_t first = (uint64_t)one.index << 1 | one.is_node;
    uint64_t second = (uint64_t)other.index << 1 | other.is_node;
    return MIN_OF(first, second) << 32 | MAX_OF(first, second);
}

/* The key's slot, or the empty one that it would take. */
static struct link_slot *find_slot(const struct link_index *index, uint64_t key)
{
    size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - index->slot_bits);
    while (index->slots[at].link && index->slots[at].key != key)
        at = (at + 1) & (((size_t)1 << index->slot_bits) - 1);
    return &index->slots[at];
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct named_node *)one)->name, ((const struct named_node *)other)->name);
}

uint64_t infrastructure_all_configs(uint32_t count)
{
    return count >= INFRASTRUCTURE_MAX_CONFIGS ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

void infrastructure_finish(struct infrastructure *infrastructure)
{
    struct arena *arena = &infrastructure->arena;
    struct link_index *index = infrastructure->link_index = arena_new(arena, 1, sizeof *index);
    index->free_link = (struct link){
        .bandwidth = INFINITY, .configs = infrastructure_all_configs(infrastructure->link_config_count)};

    index->names = arena_new(arena, infrastructure->node_count, sizeof *index->names);
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        index->names[i] = (struct named_node){infrastructure->nodes[i].name, i};
    qsort(index->names, infrastructure->node_count, sizeof *index->names, compare_names);

    index->slot_bits = 1;
    while ((size_t)1 << index->slot_bits <= (size_t)2 * infrastructure->link_count)
        index->slot_bits++;
    index->slots = arena_new(arena, (size_t)1 << index->slot_bits, sizeof *index->slots);
    index->is_link_end = arena_new(arena, infrastructure->node_count, sizeof *index->is_link_end);
    for (uint32_t i = 0; i < infrastructure->link_count; i++) {
        const struct link *link = &infrastructure->links[i];
        uint64_t key = key_of(link->ends[0], link->ends[1]);
        struct link_slot *slot = find_slot(index, key);
        if (!slot->link)
            *slot = (struct link_slot){key, link};
        for (size_t end = 0; end < COUNT_OF(link->ends); end++) {
            if (link->ends[end].is_node)
                index->is_link_end[link->ends[end].index] = true;
        }
    }
}

void infrastructure_free(struct infrastructure *infrastructure)
{
    if (!infrastructure)
        return;
    arena_fini(&infrastructure->arena);
    free(infrastructure);
}

uint32_t infrastructure_find_node(const struct infrastructure *infrastructure, const char *name)
{
    const struct named_node *found =
        bsearch(&(struct named_node){.name = name}, infrastructure->link_index->names,
                infrastructure->node_count, sizeof *found, compare_names);
    return found ? found->index : INFRASTRUCTURE_NONE;
}

const struct link *infrastructure_listed_link(const struct infrastructure *infrastructure,
                                              struct link_end one, struct link_end other)
{
    return find_slot(infrastructure->link_index, key_of(one, other))->link;
}

const struct link *infrastructure_link(const struct infrastructure *infrastructure, uint32_t from_node,
                                       uint32_t to_node)
{
    const struct link_index *index = infrastructure->link_index;
    if (from_node == to_node)
        return &index->free_link;
    struct link_end from = {true, from_node}, from_site = {false, infrastructure->nodes[from_node].site};
    struct link_end to = {true, to_node}, to_site = {false, infrastructure->nodes[to_node].site};
    const struct link *link;
    if (index->is_link_end[from_node] || index->is_link_end[to_node]) {
        if ((link = infrastructure_listed_link(infrastructure, from, to)))
            return link;
        /* Of these two the first in the file, so that both directions get the same. */
        const struct link *other = infrastructure_listed_link(infrastructure, from_site, to);
        link = infrastructure_listed_link(infrastructure, from, to_site);
        if (link || other)
            return !other || (link && link < other) ? link : other;
    }
    link = infrastructure_listed_link(infrastructure, from_site, to_site);
    return link || from_site.index != to_site.index ? link : &index->free_link;
}
