/* The record of which parts of a group have changed, as bytes. It travels between tasks and is never stored.
 */
#include "engine/state/internal.h"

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
