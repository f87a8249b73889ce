/* What the files that implement state.h share. */
#ifndef ENGINE_STATE_INTERNAL_H
#define ENGINE_STATE_INTERNAL_H

#include "engine/state/group.h"

struct timer {
    int64_t time;
    struct state_entry entry;
};

/* A min-heap. The entries hold the truth: a timer here that its entry no longer agrees with is stale. */
struct timer_queue {
    struct timer *timers;
    size_t count;
    size_t capacity;
};

struct state {
    struct group_layout layout;
    bool has_value_size;
    size_t value_size;
    size_t entry_count;  /* of all groups, free ones included */
    size_t group_bytes;  /* the footprints of all groups */
    bool is_all_marked;  /* every entry, so that lookups need not mark theirs */
    size_t lookup_count; /* since the marks were last counted */
    struct timer_queue queues[CLOCK_COUNT];
    uint32_t group_count;
    struct group groups[];
};

static inline size_t entry_value_offset(bool has_timers)
{
    return sizeof(struct entry) + (has_timers ? CLOCK_COUNT * sizeof(int64_t) : 0);
}

static inline size_t entry_stride(bool has_timers, size_t value_size)
{
    return entry_value_offset(has_timers) + ROUND_UP(value_size, sizeof(int64_t));
}

static inline struct entry *state_entry_at(const struct state *state, struct state_entry entry)
{
    return group_entry(&state->groups[entry.group], state->layout.stride, entry.index);
}

/* Adds a key that is absent to the group of `entry`, and sets its index. */
int state_add(struct state *state, struct key key, uint64_t hash, const char *long_keys,
              struct state_entry *entry, struct error *error) MUST_CHECK;

/* It may set `is_all_marked`. */
void marks_note_lookups(struct state *state, size_t lookup_count);

/* Call it before adding entries, so that setting a timer never has to allocate. */
int timers_reserve(struct state *state, size_t more_entries, struct error *error) MUST_CHECK;

/* Queues the timers of a group that was just loaded. */
void timers_queue_group(struct state *state, uint32_t group);

#endif
