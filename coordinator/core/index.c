#include "coordinator/core/index.h"

#include <string.h>

#include "engine/base/memory.h"

/* Where the key is, or would go. */
static size_t position_of(const struct index *index, const char *key)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void index_fini(struct index *index)
{
    free(index->entries);
    *index = (struct index){0};
}

void *index_find(const struct index *index, const char *key)
{
    size_t at = position_of(index, key);
    return at < index->count && strcmp(index->entries[at].key, key) == 0 ? index->entries[at].item : NULL;
}

void index_add(struct index *index, const char *key, void *item)
{
    assert(!index_find(index, key));
    size_t at = position_of(index, key);
    struct index_entry *last = ARRAY_PUSH(index->entries, index->count);
    struct index_entry *place = &index->entries[at];
    memmove(place + 1, place, (size_t)(last - place) * sizeof *place);
    *place = (struct index_entry){key, item};
}

void index_remove(struct index *index, const char *key)
{
    assert(index_find(index, key));
    size_t at = position_of(index, key);
    ARRAY_REMOVE(index->entries, index->count, at);
}
