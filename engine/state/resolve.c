/* From the keys of rows to their entries. A lookup reads a slot, then an entry, then for a long key the heap.
 * Each is likely to miss the cache, so a batch is gone through twice: first to guess each row's entry from
 * the index and fetch it, then to confirm the guesses. */
#include "engine/base/loops.h"
#include "engine/state/internal.h"

enum {
    SLOT_ROWS_AHEAD = 32,
    HEAP_ROWS_AHEAD = 6,
    STRETCH_ROWS = 128, /* whose entries stay in the nearest cache from one pass to the next */
};

static ALWAYS_INLINE void prefetch_slot(const struct state *state, const struct key_batch *keys, size_t row)
{
    const struct group *group = &state->groups[keys->groups[row]];
    slots_prefetch(group->slots, group->mask, keys->hashes[row]);
}

static ALWAYS_INLINE void guess_row(const struct state *state, const struct key_batch *keys, size_t row,
                                    struct state_entry *guesses)
{
    uint32_t number = keys->groups[row];
    uint32_t index = slots_guess(state->groups[number].slots, state->groups[number].mask, keys->hashes[row]);
    guesses[row].group = number;
    guesses[row].index = index;
}

/* Sets `found` to the entry where each row's key probably is, or NULL, and begins to fetch it. In one loop
 * the chain of loads would be too long for the processor to overlap many rows. */
VECTORISED static void guess_entries(const struct state *state, const struct key_batch *keys, size_t first,
                                     size_t end, struct state_entry *guesses, void **found, bool marks)
{
    size_t row = first;
    for (size_t fetching_end = MIN_OF(end, keys->rows - MIN_OF(keys->rows, SLOT_ROWS_AHEAD));
         row < fetching_end; row++) {
        prefetch_slot(state, keys, row + SLOT_ROWS_AHEAD);
        guess_row(state, keys, row, guesses);
    }
    for (; row < end; row++)
        guess_row(state, keys, row, guesses);
    const size_t stride = state->layout.stride, far_offset = MIN_OF(stride, 2 * CACHE_LINE_BYTES) - 1;
    for (row = first; row < end; row++) {
        struct state_entry guess = guesses[row];
        const struct region *entries = &state->groups[guess.group].entries;
        if (UNLIKELY(guess.index == NO_ENTRY)) {
            found[row] = NULL;
            continue;
        }
        char *entry = entries->bytes + guess.index * stride;
        __builtin_prefetch(entry, 1);
        __builtin_prefetch(entry + far_offset, 1);
        if (marks)
            region_mark(entries, guess.index);
        found[row] = entry;
    }
}

void state_guess(struct state *state, const struct key_batch *keys, size_t first, size_t end,
                 struct state_entry *guesses)
{
    void *found[SPATE_BATCH_ROWS];
    guess_entries(state, keys, first, end, guesses, found, false);
    marks_note_lookups(state, end - first);
}

static void prefetch_long_key(const struct state *state, struct state_entry guess)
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

int state_resolve(struct state *state, const struct key_batch *keys, uint32_t row, struct state_entry *entry,
                  struct error *error)
{
    if (state_find(state, keys, row, entry))
        return 0;
    assert(state->has_value_size);
    return state_add(state, keys->keys[row], keys->hashes[row], keys->long_keys.data, entry, error);
}

static ALWAYS_INLINE bool has_short_key(const struct entry *entry, struct key key)
{
    return short_keys_equal(entry->key, key);
}

void *state_confirm(struct state *state, const struct key_batch *keys, uint32_t row, struct state_entry guess)
{
    if (guess.index == NO_ENTRY || !has_short_key(state_entry_at(state, guess), keys->keys[row]))
        return NULL;
    char *value = (char *)state_entry_at(state, guess) + state->layout.value_offset;
    if (!state->is_all_marked)
        region_mark(&state->groups[guess.group].entries, guess.index);
    return value;
}

/* Turns guessed entries into their values. Returns the first row that it cannot confirm, or `end`. */
static size_t confirm_entries(const struct key *keys, size_t row, size_t end, size_t value_offset,
                              void **found)
{
    for (; row < end && found[row] && has_short_key(found[row], keys[row]); row++)
        found[row] = (char *)found[row] + value_offset;
    return row;
}

static bool has_long_key(const struct state *state, const struct key_batch *keys, size_t row,
                         struct state_entry guess)
{
    return guess.index != NO_ENTRY &&
           keys_equal(state_entry_at(state, guess)->key, state->groups[guess.group].heap.bytes,
                      keys->keys[row], keys->long_keys.data);
}

/* Sets `has_moved` if the values of earlier rows may have moved. */
static int resolve_stretch(struct state *state, const struct key_batch *keys, size_t row, size_t end,
                           struct state_entry *entries, void **values, bool *has_moved, struct error *error)
{
    bool marks = state->layout.tracks_changes && !state->is_all_marked;
    guess_entries(state, keys, row, end, entries, values, marks);
    for (; (row = confirm_entries(keys->keys, row, end, state->layout.value_offset, values)) < end; row++) {
        if (row + HEAP_ROWS_AHEAD < end && key_is_long(keys->keys[row + HEAP_ROWS_AHEAD]))
            prefetch_long_key(state, entries[row + HEAP_ROWS_AHEAD]);
        const struct region *region = &state->groups[entries[row].group].entries;
        size_t capacity_before = region->capacity;
        if (!has_long_key(state, keys, row, entries[row]) &&
            state_resolve(state, keys, (uint32_t)row, &entries[row], error))
            return ERROR_FAILED;
        values[row] = state_value(state, entries[row]);
        if (region->capacity != capacity_before) {
            *has_moved = true;
            guess_entries(state, keys, row + 1, end, entries, values, marks);
        }
    }
    return 0;
}

int state_resolve_batch(struct state *state, const struct key_batch *keys, struct state_entry *entries,
                        void **values, struct error *error)
{
    bool has_moved = false;
    marks_note_lookups(state, keys->rows);
    for (size_t row = 0; row < MIN_OF(keys->rows, SLOT_ROWS_AHEAD); row++)
        prefetch_slot(state, keys, row);
    for (size_t first = 0; first < keys->rows; first += STRETCH_ROWS) {
        if (resolve_stretch(state, keys, first, MIN_OF(first + STRETCH_ROWS, keys->rows), entries, values,
                            &has_moved, error))
            return ERROR_FAILED;
    }
    for (size_t row = 0; has_moved && row < keys->rows; row++)
        values[row] = (char *)state_entry_at(state, entries[row]) + state->layout.value_offset;
    return 0;
}
