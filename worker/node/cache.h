/* Bytes by key, within a limit. What was used longest ago goes first. */
#ifndef WORKER_NODE_CACHE_H
#define WORKER_NODE_CACHE_H

#include "worker/node/table.h"

struct cache {
    struct item_table table;
    struct ring by_use;
    size_t bytes, limit_bytes; /* with the entries' own overhead */
};

void cache_init(struct cache *cache, size_t limit_bytes);
void cache_clear(struct cache *cache); /* which also releases it */

/* Drops the entries whose keys have these bytes in them. */
void cache_drop_containing(struct cache *cache, spate_string part);

/* Copies both. It counts as fresh until that time. */
void cache_put(struct cache *cache, spate_string key, spate_string value, int64_t fresh_until_ns);

/* With a time of 0, it need not be fresh. The value lasts until the cache is changed. */
bool cache_get(struct cache *cache, spate_string key, int64_t fresh_at_ns, spate_string *value) MUST_CHECK;

#endif
