#include "worker/node/table.h"

#include <xxhash.h>

#include "engine/base/entropy.h"
#include "engine/base/memory.h"

enum {
    FIRST_BUCKET_COUNT = 16
};

static struct table_item **bucket_of(const struct item_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

struct table_item *item_table_find(const struct item_table *table, spate_string key)
{
    if (table->count == 0)
        return NULL;
    uint64_t hash = XXH3_64bits_withSeed(key.data, key.size, table->seed);
    struct table_item *item = *bucket_of(table, hash);
    while (item && !(item->hash == hash && spate_string_equals(item->key, key)))
        item = item->next;
    return item;
}

static void insert(struct item_table *table, struct table_item *item)
{
    struct table_item **bucket = bucket_of(table, item->hash);
    item->next = *bucket;
    *bucket = item;
}

static void grow(struct item_table *table)
{
    struct item_table old = *table;
    table->seed = old.buckets ? old.seed : entropy_next();
    table->bucket_count = MAX_OF(2 * old.bucket_count, FIRST_BUCKET_COUNT);
    table->buckets = memory_new(table->bucket_count, sizeof(struct table_item *));
    for (size_t i = 0; old.buckets && i < old.bucket_count; i++) {
        for (struct table_item *item = old.buckets[i], *next; item; item = next) {
            next = item->next;
            insert(table, item);
        }
    }
    free(old.buckets);
}

void item_table_add(struct item_table *table, struct table_item *item, spate_string key)
{
    if (table->count == table->bucket_count)
        grow(table);
    item->key = key;
    item->hash = XXH3_64bits_withSeed(key.data, key.size, table->seed);
    insert(table, item);
    table->count++;
}

void item_table_remove(struct item_table *table, struct table_item *item)
{
    struct table_item **link = bucket_of(table, item->hash);
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    table->count--;
}

void item_table_fini(struct item_table *table)
{
    free(table->buckets);
    *table = (struct item_table){0};
}
