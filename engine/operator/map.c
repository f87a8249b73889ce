/* Maps in keyed state. A map's block holds a header, a hash index with linear probing, and then its records
 * in the order in which they were added. A record that is removed stays, marked, until the block is built
 * anew. Where entries expire, each record ends with its stamp, and one that is over is passed by. */
#include <xxhash.h>

#include "engine/operator/instance.h"

struct map_header {
    uint32_t count;
    uint32_t slot_count; /* a power of two; a slot holds a record's offset, or 0 */
    uint32_t used_slots; /* those of removed records too */
    uint32_t end;
};

struct record {
    uint32_t key_size; /* with REMOVED */
    uint32_t value_size;
    /* The value follows, padded to 8, and then the key, likewise. */
};

#define REMOVED (UINT32_C(1) << 31)

struct map_view {
    spate_string block;
    struct map_header header;
    const spate_task *task;
};

static size_t record_bytes(const spate_task *task, size_t key_size, size_t value_size)
{
    return sizeof(struct record) + ROUND_UP(key_size & ~REMOVED, 8) + ROUND_UP(value_size, 8) +
           task->state.expiry.stamp_bytes;
}

static size_t first_record(const struct map_header *header)
{
    return sizeof *header + header->slot_count * sizeof(uint32_t);
}

static struct map_view view_of(spate_task *task, const spate_map *map)
{
    struct map_view view = {
        .block = spate_block_read(task, member_has_argument(task, map, "a spate_map") ? map->block : 0),
        .task = task};
    if (view.block.size == 0)
        return view;
    memcpy(&view.header, view.block.data, MIN_OF(view.block.size, sizeof view.header));
    const struct map_header *header = &view.header;
    if (header->used_slots < header->slot_count && (header->slot_count & (header->slot_count - 1)) == 0 &&
        first_record(header) <= header->end && header->end <= view.block.size)
        return view;
    spate_give_up(task, "a spate_map is not that of the current key");
    return (struct map_view){.task = task};
}

/* Fills in the cursor, and returns the record, or NULL if there is none at that offset. */
static const struct record *record_at(const struct map_view *view, uint32_t at, spate_cursor *cursor)
{
    if (at % 8 != 0 || at < first_record(&view->header) || at + sizeof(struct record) > view->header.end)
        return NULL;
    const struct record *record = (const struct record *)(view->block.data + at);
    size_t size = record_bytes(view->task, record->key_size, record->value_size);
    if (size > view->header.end - at)
        return NULL;
    const char *value = (const char *)(record + 1);
    *cursor =
        (spate_cursor){.key = {value + ROUND_UP((size_t)record->value_size, 8), record->key_size & ~REMOVED},
                       .value = {value, record->value_size},
                       .at = at,
                       .next = at + (uint32_t)size};
    return record;
}

static bool has_expired(const struct map_view *view, const spate_cursor *cursor)
{
    return UNLIKELY(view->task->state.expiry.stamp_bytes) &&
           expiry_stamp_is_over(view->task, view->block.data + cursor->next - sizeof(int64_t));
}

static uint32_t home_slot(const spate_task *task, spate_string key, uint32_t slot_count)
{
    return (uint32_t)XXH3_64bits_withSeed(key.data, key.size, task->chain->space.seed) & (slot_count - 1);
}

/* Returns whether the key is there. If not, `slot` is the empty one where it would go. */
static bool find(spate_task *task, const struct map_view *view, spate_string key, spate_cursor *found,
                 uint32_t *slot)
{
    uint32_t count = view->header.slot_count;
    if (!member_has_bytes(task, key) || count == 0)
        return false;
    const uint32_t *slots = (const uint32_t *)(view->block.data + sizeof view->header);
    *slot = home_slot(task, key, count);
    for (uint32_t tried = 0; tried < count && slots[*slot]; tried++, *slot = (*slot + 1) & (count - 1)) {
        const struct record *record = record_at(view, slots[*slot], found);
        if (record && record->key_size == key.size &&
            (key.size == 0 || memcmp(found->key.data, key.data, key.size) == 0) && !has_expired(view, found))
            return true;
    }
    return false;
}

static bool next_record(const struct map_view *view, spate_cursor *cursor)
{
    for (uint32_t at = cursor->at ? cursor->next : (uint32_t)first_record(&view->header);;
         at = cursor->next) {
        const struct record *record = record_at(view, at, cursor);
        if (!record || (!(record->key_size & REMOVED) && !has_expired(view, cursor)))
            return record != NULL;
    }
}

static uint32_t live_count(const struct map_view *view)
{
    if (!view->task->state.expiry.stamp_bytes)
        return view->header.count;
    uint32_t count = 0;
    for (spate_cursor cursor = {0}; next_record(view, &cursor);)
        count++;
    return count;
}

/* Builds the block anew, without removed records and with room for one more of `extra` bytes. */
static int rebuild(spate_task *task, spate_map *map, const struct map_view *view, size_t extra)
{
    uint32_t count = live_count(view);
    struct map_header header = {.count = count, .used_slots = count, .slot_count = 4};
    while (header.slot_count < 3 * (size_t)header.count)
        header.slot_count *= 2;
    struct buffer built = {0};
    memset(buffer_reserve(&built, first_record(&header)), 0, first_record(&header));
    built.size = first_record(&header);
    for (spate_cursor cursor = {0}; next_record(view, &cursor);) {
        uint32_t *slots = (uint32_t *)(built.data + sizeof header),
                 slot = home_slot(task, cursor.key, header.slot_count);
        for (uint32_t tried = 0; slots[slot] && tried < header.slot_count; tried++)
            slot = (slot + 1) & (header.slot_count - 1);
        slots[slot] = (uint32_t)built.size;
        buffer_append(&built, cursor.value.data - sizeof(struct record), cursor.next - cursor.at);
    }
    header.end = (uint32_t)built.size;
    memcpy(built.data, &header, sizeof header);
    size_t room = (built.size - first_record(&header)) / 2 + extra;
    void *stored = spate_block_resize(task, &map->block, built.size + room)
                       ? NULL
                       : spate_block_write(task, map->block, 0, built.size);
    if (stored)
        memcpy(stored, built.data, built.size);
    buffer_fini(&built);
    return stored ? SPATE_OK : SPATE_FAILED;
}

static bool store(spate_task *task, const spate_map *map, size_t at, const void *bytes, size_t size)
{
    void *stored = spate_block_write(task, map->block, at, size);
    if (stored)
        memcpy(stored, bytes, size);
    return stored != NULL;
}

static void stamp(spate_task *task, const spate_map *map, size_t record_end)
{
    if (UNLIKELY(task->state.expiry.stamp_bytes))
        store(task, map, record_end - sizeof(int64_t), &task->state.expiry.key_time, sizeof(int64_t));
}

static void *add(spate_task *task, spate_map *map, spate_string key, size_t size)
{
    struct map_view view = view_of(task, map);
    size_t extra = record_bytes(task, key.size, size);
    if (view.header.end + extra > view.block.size ||
        4 * (view.header.used_slots + UINT64_C(1)) > 3 * (uint64_t)view.header.slot_count) {
        if (rebuild(task, map, &view, extra))
            return NULL;
        view = view_of(task, map);
    }
    if (task->state.expiry.stamp_bytes) {
        if (expiry_note_collection(task, map->block, COLLECTION_MAP))
            return NULL;
        view = view_of(task, map);
    }
    spate_cursor found;
    uint32_t slot = 0, at = view.header.end;
    find(task, &view, key, &found, &slot);
    view.header.count++;
    view.header.used_slots++;
    view.header.end += (uint32_t)extra;
    char *record = store(task, map, 0, &view.header, sizeof view.header) &&
                           store(task, map, sizeof view.header + slot * sizeof at, &at, sizeof at)
                       ? spate_block_write(task, map->block, at, extra)
                       : NULL;
    if (!record)
        return NULL;
    memset(record, 0, extra);
    *(struct record *)record = (struct record){(uint32_t)key.size, (uint32_t)size};
    if (key.size)
        memcpy(record + sizeof(struct record) + ROUND_UP(size, 8), key.data, key.size);
    stamp(task, map, at + extra);
    return record + sizeof(struct record);
}

static void mark_removed(spate_task *task, const spate_map *map, struct map_header header,
                         const spate_cursor *found)
{
    header.count--;
    if (store(task, map, 0, &header, sizeof header))
        store(task, map, found->at, &(uint32_t){(uint32_t)found->key.size | REMOVED}, sizeof(uint32_t));
}

static void *put(spate_task *task, spate_map *map, spate_string key, size_t size)
{
    if (key.size > SPATE_MAX_VALUE_BYTES || size > 4 * (size_t)SPATE_MAX_VALUE_BYTES) {
        spate_give_up(task, "a map takes keys of up to %d MiB and values of up to %d MiB",
                      SPATE_MAX_VALUE_BYTES >> 20, 4 * SPATE_MAX_VALUE_BYTES >> 20);
        return NULL;
    }
    struct map_view view = view_of(task, map);
    spate_cursor found;
    uint32_t slot;
    bool is_there = find(task, &view, key, &found, &slot);
    if (!map || !member_has_bytes(task, key))
        return NULL;
    if (is_there && found.value.size == size) {
        stamp(task, map, found.next);
        return spate_block_write(task, map->block, found.at + sizeof(struct record), size);
    }
    key = state_access_steady(task, key);
    if (is_there)
        mark_removed(task, map, view.header, &found);
    return add(task, map, key, size);
}

void *spate_map_put(spate_task *task, spate_map *map, spate_string key, size_t size)
{
    void *value = put(task, map, key, size);
    return LIKELY(value) ? value : state_access_no_item(task, size);
}

spate_string spate_map_get(spate_task *task, const spate_map *map, spate_string key)
{
    struct map_view view = view_of(task, map);
    spate_cursor found;
    uint32_t slot;
    return find(task, &view, key, &found, &slot) ? found.value : (spate_string){NULL, 0};
}

bool spate_map_remove(spate_task *task, spate_map *map, spate_string key)
{
    struct map_view view = view_of(task, map);
    spate_cursor found;
    uint32_t slot;
    if (!find(task, &view, key, &found, &slot))
        return false;
    if (view.header.count == 1)
        spate_map_clear(task, map);
    else
        mark_removed(task, map, view.header, &found);
    return true;
}

uint32_t spate_map_count(spate_task *task, const spate_map *map)
{
    struct map_view view = view_of(task, map);
    return live_count(&view);
}

bool spate_map_next(spate_task *task, const spate_map *map, spate_cursor *cursor)
{
    struct map_view view = view_of(task, map);
    return member_has_argument(task, cursor, "a spate_cursor") && next_record(&view, cursor);
}

void spate_map_clear(spate_task *task, spate_map *map)
{
    if (view_of(task, map).block.size > 0)
        spate_block_resize(task, &map->block, 0);
}

bool map_trim(spate_task *task, spate_block block)
{
    spate_map map = {block};
    struct map_view view = view_of(task, &map);
    uint32_t count = live_count(&view);
    if (count < view.header.count)
        rebuild(task, &map, &view, 0);
    return count > 0;
}
