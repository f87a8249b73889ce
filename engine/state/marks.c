/* The record of which parts of a group have changed. As bytes it travels between tasks, and is never stored.
 */
#include "engine/state/internal.h"

enum {
    LOOKUPS_PER_GROUP = 64 /* between two counts of the marks, beside one for each entry */
};

static bool is_mostly_marked(const struct state *state)
{
    size_t marked = 0;
    for (uint32_t group = 0; group < state->group_count; group++)
        marked += region_marked_units(&state->groups[group].entries, state->layout.stride);
    return 4 * marked >= 3 * state->entry_count;
}

/* Once most entries have changed, marking the rest adds little to the next checkpoint, and spares every later
 * row its look at a mark. */
void marks_note_lookups(struct state *state, size_t lookup_count)
{
    if (!state->layout.tracks_changes || state->is_all_marked)
        return;
    state->lookup_count += lookup_count;
    if (state->lookup_count < state->entry_count + (size_t)LOOKUPS_PER_GROUP * state->group_count)
        return;
    state->lookup_count = 0;
    state->is_all_marked = is_mostly_marked(state);
    for (uint32_t group = 0; state->is_all_marked && group < state->group_count; group++)
        region_mark_all(&state->groups[group].entries, state->layout.stride);
}

/* The bitmaps of the entries and of the heap follow. */
struct marks_header {
    uint32_t base_entry_count, base_heap_size;
    uint32_t entries_size, heap_size;
};

void state_save_marks(const struct state *state, uint32_t group, struct buffer *marks)
{
    assert(state->layout.tracks_changes);
    const struct group *saved = &state->groups[group];
    struct marks_header header = {saved->base_entry_count, saved->base_heap_size,
                                  (uint32_t)region_mark_bytes(&saved->entries, state->layout.stride),
                                  (uint32_t)region_mark_bytes(&saved->heap, HEAP_CHANGE_UNIT)};
    buffer_append(marks, &header, sizeof header);
    buffer_append(marks, saved->entries.dirty, header.entries_size);
    buffer_append(marks, saved->heap.dirty, header.heap_size);
}

int state_load_marks(struct state *state, uint32_t group, spate_string marks, struct error *error)
{
    struct group *loaded = &state->groups[group];
    struct marks_header header;
    for (size_t at = 0; at < marks.size; at += (size_t)header.entries_size + header.heap_size) {
        if (!state->layout.tracks_changes || marks.size - at < sizeof header)
            return error_damaged(error, "its marks are cut short");
        memcpy(&header, marks.data + at, sizeof header);
        at += sizeof header;
        const char *bits = marks.data + at;
        if (marks.size - at < (size_t)header.entries_size + header.heap_size ||
            !region_add_marks(&loaded->entries, state->layout.stride, bits, header.entries_size) ||
            !region_add_marks(&loaded->heap, HEAP_CHANGE_UNIT, bits + header.entries_size, header.heap_size))
            return error_damaged(error, "its marks do not fit it");
        loaded->base_entry_count = MIN_OF(loaded->base_entry_count, header.base_entry_count);
        loaded->base_heap_size = MIN_OF(loaded->base_heap_size, header.base_heap_size);
    }
    return 0;
}
