#include "engine/state/state.h"

#include "engine/base/memory.h"
#include "engine/state/blocks.h"
#include "engine/state/internal.h"

struct state *state_new(const struct state_config *config)
{
    uint32_t group_count = config->space.group_count;
    struct state *state = memory_new(1, sizeof *state + group_count * sizeof *state->groups);
    state->layout = (struct group_layout){.stride = entry_stride(config->has_timers, 0),
                                          .value_offset = entry_value_offset(config->has_timers),
                                          .salt = key_salt_of(config->space.seed),
                                          .seed = config->space.seed,
                                          .has_timers = config->has_timers,
                                          .tracks_changes = config->tracks_changes};
    state->group_count = group_count;
    for (uint32_t group = 0; group < group_count; group++)
        group_init(&state->groups[group]);
    return state;
}

void state_free(struct state *state)
{
    if (!state)
        return;
    for (uint32_t group = 0; group < state->group_count; group++)
        group_clear(&state->groups[group]);
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        free(state->queues[clock].timers);
    free(state);
}

int state_use_value_size(struct state *state, size_t size, struct error *error)
{
    if (LIKELY(state->has_value_size && size == state->value_size))
        return 0;
    if (state->has_value_size)
        return error_set(error, ERROR_FAILED, "a key's state has %zu bytes, and cannot change to %zu",
                         state->value_size, size);
    if (size > SPATE_MAX_STATE_BYTES)
        return error_set(error, ERROR_FAILED, "a key's state of %zu bytes exceeds the limit of %d", size,
                         SPATE_MAX_STATE_BYTES);
    state->has_value_size = true;
    state->value_size = size;
    state->layout.stride = entry_stride(state->layout.has_timers, size);
    return 0;
}

int state_add(struct state *state, struct key key, uint64_t hash, const char *long_keys,
              struct state_entry *entry, struct error *error)
{
    struct group *group = &state->groups[entry->group];
    if (group->first_free == 0 && state->layout.has_timers && timers_reserve(state, 1, error))
        return ERROR_FAILED;
    uint32_t count_before = group->entry_count;
    size_t bytes_before = group_footprint(group);
    int code = group_add(group, &state->layout, key, hash, long_keys, &entry->index, error);
    state->entry_count += group->entry_count - count_before;
    state->group_bytes += group_footprint(group) - bytes_before;
    return code;
}

void state_delete(struct state *state, struct state_entry entry)
{
    group_remove(&state->groups[entry.group], &state->layout, entry.index);
}

bool state_seek(const struct state *state, struct state_entry *entry)
{
    for (; entry->group < state->group_count; entry->group++, entry->index = 0)
        for (; entry->index < state->groups[entry->group].entry_count; entry->index++)
            if (!entry_is_free(state_entry_at(state, *entry)))
                return true;
    return false;
}

bool state_seek_within(const struct state *state, struct state_entry *entry, size_t *budget)
{
    for (; entry->group < state->group_count; entry->group++, entry->index = 0) {
        for (; entry->index < state->groups[entry->group].entry_count; entry->index++) {
            if (*budget == 0)
                return false;
            --*budget;
            if (!entry_is_free(state_entry_at(state, *entry)))
                return true;
        }
    }
    return false;
}

void state_clear(struct state *state, struct state_entry entry)
{
    struct entry *stored = state_entry_at(state, entry);
    blocks_release_all(&state->groups[entry.group], stored);
    stored->tail_offset = stored->tail_size = 0;
    memset(state_value(state, entry), 0, state->value_size);
}

void state_key(const struct state *state, struct state_entry entry, const spate_schema *schema,
               struct key_value *values)
{
    key_decode(&state_entry_at(state, entry)->key, state->groups[entry.group].heap.bytes, schema, values);
}

void *state_value(struct state *state, struct state_entry entry)
{
    region_mark(&state->groups[entry.group].entries, entry.index);
    return (char *)state_entry_at(state, entry) + state->layout.value_offset;
}

const void *state_value_view(const struct state *state, struct state_entry entry)
{
    return (const char *)state_entry_at(state, entry) + state->layout.value_offset;
}

static spate_string view_place(const struct state *state, struct state_entry entry, uint32_t place)
{
    const struct group *group = &state->groups[entry.group];
    const struct entry *stored = state_entry_at(state, entry);
    struct span span = blocks_find(group, stored, place);
    /* An empty one has an address too, which is aligned and not NULL. */
    return (spate_string){span.size ? group->heap.bytes + span.offset : (const char *)stored, span.size};
}

static void *write_place(struct state *state, struct state_entry entry, uint32_t place, size_t offset,
                         size_t size)
{
    struct group *group = &state->groups[entry.group];
    spate_string bytes = view_place(state, entry, place);
    if (offset > bytes.size || size > bytes.size - offset)
        return NULL;
    if (size > 0)
        heap_mark(&group->heap, (size_t)(bytes.data - group->heap.bytes) + offset, size);
    region_mark(&group->entries, entry.index);
    return (char *)bytes.data + offset;
}

static int resize_place(struct state *state, struct state_entry entry, uint32_t *place, size_t size,
                        struct error *error)
{
    struct group *group = &state->groups[entry.group];
    size_t bytes_before = group_footprint(group);
    int code = blocks_resize(group, &state->layout, entry.index, place, size, error);
    state->group_bytes += group_footprint(group) - bytes_before;
    return code;
}

spate_string state_tail_view(const struct state *state, struct state_entry entry)
{
    return view_place(state, entry, SPAN_OF_TAIL);
}

int state_tail_resize(struct state *state, struct state_entry entry, size_t size, void **tail,
                      struct error *error)
{
    uint32_t place = SPAN_OF_TAIL;
    if (resize_place(state, entry, &place, size, error))
        return ERROR_FAILED;
    *tail = write_place(state, entry, SPAN_OF_TAIL, 0, size);
    return 0;
}

spate_string state_block_view(const struct state *state, struct state_entry entry, uint32_t block)
{
    return view_place(state, entry, block >= FIRST_BLOCK ? block : UINT32_MAX);
}

void *state_block_write(struct state *state, struct state_entry entry, uint32_t block, size_t offset,
                        size_t size)
{
    return block >= FIRST_BLOCK ? write_place(state, entry, block, offset, size) : NULL;
}

int state_block_resize(struct state *state, struct state_entry entry, uint32_t *block, size_t size,
                       struct error *error)
{
    if (*block && state_block_view(state, entry, *block).size == 0)
        return error_set(error, ERROR_FAILED, "the current key has no block %u", *block);
    return resize_place(state, entry, block, size, error);
}

bool state_holds_address(const struct state *state, uint32_t group, const void *address)
{
    const struct region *heap = &state->groups[group].heap;
    return (uintptr_t)address - (uintptr_t)heap->bytes < heap->size;
}

size_t state_bytes(const struct state *state)
{
    size_t bytes = state->group_bytes;
    for (int clock = 0; clock < CLOCK_COUNT; clock++)
        bytes += state->queues[clock].count * sizeof(struct timer);
    return bytes;
}

void state_forget_changes(struct state *state, uint32_t group)
{
    group_forget_changes(&state->groups[group], &state->layout);
    state->is_all_marked = false;
}

void state_drop_group(struct state *state, uint32_t group)
{
    state->entry_count -= state->groups[group].entry_count;
    state->group_bytes -= group_footprint(&state->groups[group]);
    group_clear(&state->groups[group]);
    for (int clock = 0; state->entry_count == 0 && clock < CLOCK_COUNT; clock++)
        state->queues[clock].count = 0;
}

bool state_group_has_keys(const struct state *state, uint32_t group)
{
    for (struct state_entry entry = {group, 0}; entry.index < state->groups[group].entry_count; entry.index++)
        if (!entry_is_free(state_entry_at(state, entry)))
            return true;
    return false;
}

size_t state_value_size(const struct state *state)
{
    return state->value_size;
}

int state_copy_key(struct state *state, const struct state *from, struct state_entry old_entry,
                   struct state_entry *entry, struct error *error)
{
    const struct entry *old = state_entry_at(from, old_entry);
    struct group *group = &state->groups[old_entry.group];
    entry->group = old_entry.group;
    if (state_add(state, old->key, key_hash(state->layout.salt, old->key),
                  from->groups[old_entry.group].heap.bytes, entry, error))
        return ERROR_FAILED;
    for (int clock = 0; state->layout.has_timers && from->layout.has_timers && clock < CLOCK_COUNT; clock++)
        state_timer_set(state, *entry, (spate_clock)clock, old->timers[clock]);
    size_t bytes_before = group_footprint(group);
    int code = blocks_copy(group, &state->layout, entry->index, &from->groups[old_entry.group], old, error);
    state->group_bytes += group_footprint(group) - bytes_before;
    return code;
}
