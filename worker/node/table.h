/* A hash table of items that are found by their bytes, and a list that items can leave in one step. */
#ifndef WORKER_NODE_TABLE_H
#define WORKER_NODE_TABLE_H

#include <spate.h>

#include "engine/base/common.h"

/* Part of what it stands for, as is the key. */
struct table_item {
    struct table_item *next;
    uint64_t hash;
    spate_string key;
};

/* Zero is empty. */
struct item_table {
    struct table_item **buckets;
    size_t bucket_count, count;
    uint64_t seed; /* secret, since strangers choose the keys */
};

struct table_item *item_table_find(const struct item_table *table, spate_string key);
void item_table_add(struct item_table *table, struct table_item *item, spate_string key); /* a new key */
void item_table_remove(struct item_table *table, struct table_item *item);
void item_table_fini(struct item_table *table);

/* A ring, of which one link is the list itself. A link that is in none points to itself. */
struct ring {
    struct ring *previous, *next;
};

static inline void ring_init(struct ring *ring)
{
    *ring = (struct ring){ring, ring};
}

static inline bool ring_is_empty(const struct ring *ring)
{
    return ring->next == ring;
}

static inline void ring_leave(struct ring *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    ring_init(link);
}

/* Moves it to the end, from wherever it is. */
static inline void ring_append(struct ring *ring, struct ring *link)
{
    ring_leave(link);
    *link = (struct ring){ring->previous, ring};
    ring->previous->next = link;
    ring->previous = link;
}

/* Takes the first link off, or returns NULL. */
static inline struct ring *ring_take(struct ring *ring)
{
    struct ring *link = ring->next;
    if (link == ring)
        return NULL;
    ring->next = link->next;
    link->next->previous = ring;
    ring_init(link);
    return link;
}

/* Empties `from` into `to`, which it initialises. Links that are then taken off that one by one may come and
 * go meanwhile. */
static inline void ring_move(struct ring *from, struct ring *to)
{
    ring_init(to);
    ring_append(from, to);
    ring_leave(from);
}

#endif
