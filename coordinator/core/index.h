/* Items in the order of their keys. Zero is a valid empty index. */
#ifndef COORDINATOR_CORE_INDEX_H
#define COORDINATOR_CORE_INDEX_H

#include "engine/base/common.h"

struct index_entry {
    const char *key; /* borrowed, usually from the item */
    void *item;
};

struct index {
    struct index_entry *entries;
    size_t count;
};

void index_fini(struct index *index);
void *index_find(const struct index *index, const char *key);

/* The key must be absent when it is added, and present when it is removed. */
void index_add(struct index *index, const char *key, void *item);
void index_remove(struct index *index, const char *key);

#endif
