#include "worker/node/cache.h"

#include "engine/base/memory.h"

struct entry {
    struct table_item item;
    struct ring by_use;
    int64_t fresh_until_ns;
    size_t value_size;
    char bytes[]; /* the key, then the value */
};

enum {
    OVERHEAD_BYTES = sizeof(struct entry) + 32 /* a bucket, and what malloc adds */
};

void cache_init(struct cache *cache, size_t limit_bytes)
{
    *cache = (struct cache){.limit_bytes = limit_bytes};
    ring_init(&cache->by_use);
}

static void drop(struct cache *cache, struct entry *entry)
{
    item_table_remove(&cache->table, &entry->item);
    cache->bytes -= OVERHEAD_BYTES + entry->item.key.size + entry->value_size;
    free(entry);
}

static void shrink(struct cache *cache, size_t most_bytes)
{
    for (struct ring *link; cache->bytes > most_bytes && (link = ring_take(&cache->by_use));)
        drop(cache, CONTAINER_OF(link, struct entry, by_use));
}

void cache_clear(struct cache *cache)
{
    shrink(cache, 0);
    item_table_fini(&cache->table);
}

void cache_drop_containing(struct cache *cache, spate_string part)
{
    struct ring entries;
    ring_move(&cache->by_use, &entries);
    for (struct ring *link; (link = ring_take(&entries));) {
        struct entry *entry = CONTAINER_OF(link, struct entry, by_use);
        if (memmem(entry->bytes, entry->item.key.size, part.data, part.size))
            drop(cache, entry);
        else
            ring_append(&cache->by_use, link);
    }
}

static struct entry *find(const struct cache *cache, spate_string key)
{
    struct table_item *item = item_table_find(&cache->table, key);
    return item ? CONTAINER_OF(item, struct entry, item) : NULL;
}

void cache_put(struct cache *cache, spate_string key, spate_string value, int64_t fresh_until_ns)
{
    size_t cost = OVERHEAD_BYTES + key.size + value.size;
    if (cost > cache->limit_bytes)
        return;
    struct entry *entry = memory_resize(NULL, 1, sizeof *entry + key.size + value.size);
    *entry = (struct entry){.fresh_until_ns = fresh_until_ns, .value_size = value.size};
    memcpy(entry->bytes, key.data, key.size);
    memcpy(entry->bytes + key.size, value.data, value.size);
    struct entry *earlier = find(cache, key);
    if (earlier) {
        ring_leave(&earlier->by_use);
        drop(cache, earlier);
    }
    shrink(cache, cache->limit_bytes - cost);
    item_table_add(&cache->table, &entry->item, spate_bytes(entry->bytes, key.size));
    ring_init(&entry->by_use);
    ring_append(&cache->by_use, &entry->by_use);
    cache->bytes += cost;
}

bool cache_get(struct cache *cache, spate_string key, int64_t fresh_at_ns, spate_string *value)
{
    struct entry *entry = find(cache, key);
    if (!entry || entry->fresh_until_ns <= fresh_at_ns)
        return false;
    ring_append(&cache->by_use, &entry->by_use);
    *value = spate_bytes(entry->bytes + key.size, entry->value_size);
    return true;
}
