/* From the keys of rows to their entries. A lookup reads a slot, then an entry, then for a long key the heap.
 * Each is likely to miss the cache, so each is fetched some rows before it is needed. */
#include "engine/state/internal.h"

enum {
    SLOT_ROWS_AHEAD = 24,
    ENTRY_ROWS_AHEAD = 12,
    HEAP_ROWS_AHEAD = 6,
};

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void prefetch_slot(const struct state *state, const struct key_batch *keys, size_t row)
{
    const struct group *group = &state->groups[keys->groups[row]];
    __builtin_prefetch(&group->slots[keys->hashes[row] & group->mask]);
}

/* The index of the first entry that may have the row's key, or NO_ENTRY. */
static ALWAYS_INLINE uint32_t guess_index(const struct group *group, uint64_t hash)
{
    uint32_t mask = group->mask, at = hash & mask, slot = group->slots[at];
    while (UNLIKELY(!slot_fits(slot, mask, hash)) && slot)
        slot = group->slots[at = (at + 1) & mask];
    return (slot & mask) - 1;
}

/* Notes in `guess` where the row's key probably is, and fetches that entry. */
static ALWAYS_INLINE void prefetch_entry(const struct state *state, struct group_layout layout,
                                         const struct key_batch *keys, size_t row, struct state_entry *guess)
{
    const struct group *group = &state->groups[keys->groups[row]];
    *guess = (struct state_entry){keys->groups[row], guess_index(group, keys->hashes[row])};
    if (LIKELY(guess->index != NO_ENTRY)) {
        const char *entry = (const char *)group_entry(group, layout.stride, guess->index);
        __builtin_prefetch(entry, 1);
        __builtin_prefetch(entry + layout.value_offset, 1);
    }
}

static ALWAYS_INLINE void prefetch_long_key(const struct state *state, struct state_entry guess)
{
    if (guess.index == NO_ENTRY)
        return;
    struct key key = state_entry_at(state, guess)->key;
    if (key_is_long(key)) {
        const char *bytes = state->groups[guess.group].heap.bytes + key_long_offset(key);
        __builtin_prefetch(bytes);
        __builtin_prefetch(bytes + key_long_size(key) / 2);
        __builtin_prefetch(bytes + key_long_size(key) - 1);
    }
}

bool state_find(const struct state *state, const struct key_batch *keys, uint32_t row,
                struct state_entry *entry)
{
    entry->group = keys->groups[row];
    entry->index = group_find(&state->groups[entry->group], state->layout.stride, keys->keys[row],
                              keys->hashes[row], keys->long_keys.data);
    return entry->index != NO_ENTRY;
}

static int find_or_add(struct state *state, const struct key_batch *keys, uint32_t row,
                       struct state_entry *entry, struct error *error)
{
    if (state_find(state, keys, row, entry))
        return 0;
    assert(state->has_value_size);
    int code = state->layout.has_timers ? timers_reserve(state, 1, error) : 0;
    if (code)
        return code;
    struct group *group = &state->groups[entry->group];
    uint32_t count_before = group->entry_count;
    code = group_add(group, &state->layout, keys->keys[row], keys->hashes[row], keys->long_keys.data,
                     &entry->index, error);
    state->entry_count += group->entry_count - count_before;
    return code;
}

int state_resolve(struct state *state, const struct key_batch *keys, uint32_t row, struct state_entry *entry,
                  struct error *error)
{
    struct state_entry guess;
    if (row + SLOT_ROWS_AHEAD < keys->rows)
        prefetch_slot(state, keys, row + SLOT_ROWS_AHEAD);
    if (row + ENTRY_ROWS_AHEAD < keys->rows)
        prefetch_entry(state, state->layout, keys, row + ENTRY_ROWS_AHEAD, &guess);
    return find_or_add(state, keys, row, entry, error);
}

/* The guessed entry if it has this inline key, else NULL. */
static ALWAYS_INLINE struct entry *confirm(const struct group *group, size_t stride, uint32_t index,
                                           struct key key)
{
    if (UNLIKELY(index == NO_ENTRY || key_is_long(key)))
        return NULL;
    struct entry *entry = group_entry(group, stride, index);
    return LIKELY(entry->key.low == key.low && entry->key.high == key.high) ? entry : NULL;
}

static ALWAYS_INLINE bool has_long_key(const struct group *group, size_t stride, uint32_t index,
                                       const struct key_batch *keys, size_t row)
{
    return index != NO_ENTRY && keys_equal(group_entry(group, stride, index)->key, group->heap.bytes,
                                           keys->keys[row], keys->long_keys.data);
}

int state_resolve_batch(struct state *state, const struct key_batch *keys, struct state_entry *entries,
                        void **values, struct error *error)
{
    const struct group_layout layout = state->layout;
    const size_t rows = keys->rows;
    bool has_moved = false;

    for (size_t row = 0; row < MIN_OF(rows, SLOT_ROWS_AHEAD); row++)
        prefetch_slot(state, keys, row);
    for (size_t row = 0; row < MIN_OF(rows, ENTRY_ROWS_AHEAD); row++)
        prefetch_entry(state, layout, keys, row, &entries[row]);

    for (size_t row = 0; row < rows; row++) {
        if (LIKELY(row + SLOT_ROWS_AHEAD < rows))
            prefetch_slot(state, keys, row + SLOT_ROWS_AHEAD);
        if (LIKELY(row + ENTRY_ROWS_AHEAD < rows))
            prefetch_entry(state, layout, keys, row + ENTRY_ROWS_AHEAD, &entries[row + ENTRY_ROWS_AHEAD]);

        const struct group *group = &state->groups[entries[row].group];
        struct entry *entry = confirm(group, layout.stride, entries[row].index, keys->keys[row]);
        if (UNLIKELY(!entry)) {
            if (row + HEAP_ROWS_AHEAD < rows && key_is_long(keys->keys[row + HEAP_ROWS_AHEAD]))
                prefetch_long_key(state, entries[row + HEAP_ROWS_AHEAD]);
            size_t capacity_before = group->entries.capacity;
            int code = has_long_key(group, layout.stride, entries[row].index, keys, row)
                           ? 0
                           : find_or_add(state, keys, (uint32_t)row, &entries[row], error);
            if (code)
                return code;
            has_moved |= group->entries.capacity != capacity_before;
            entry = group_entry(group, layout.stride, entries[row].index);
        }
        region_mark(&group->entries, entries[row].index);
        values[row] = (char *)entry + layout.value_offset;
    }

    for (size_t row = 0; has_moved && row < rows; row++)
        values[row] = (char *)state_entry_at(state, entries[row]) + layout.value_offset;
    return 0;
}
