/* One operator's keyed state on one task, held per key group.
 *
 * A group is relocatable bytes: a dense array of entries (key, tail reference, timers, value), and a heap for
 * long keys and tails that they refer to by offset. Handoff and checkpoints copy those bytes. The hash index
 * and the queue of timers are derived from them, and are rebuilt when a group is loaded.
 *
 * Used by one thread. */
#ifndef ENGINE_STATE_STATE_H
#define ENGINE_STATE_STATE_H

#include "engine/base/error.h"
#include "engine/state/key.h"

struct state;

struct state_config {
    struct key_space space;
    bool has_timers;
    bool tracks_changes;
};

/* Names a key until it is deleted or its group is dropped. */
struct state_entry {
    uint32_t group;
    uint32_t index;
};

#define STATE_NO_TIMER INT64_MAX

/* Every group starts empty, and costs next to nothing while it is. */
struct state *state_new(const struct state_config *config);
void state_free(struct state *state);

/* The first call, or the first group loaded with entries, fixes the size of values. Another size is an error
 * that names both. Call it before adding a key. */
int state_use_value_size(struct state *state, size_t size, struct error *error) MUST_CHECK;

/* ---- Keys. Adding one zeroes its value, and may move the values and tails of its group. ---- */

/* Finds or adds the key of every row, and marks each as changed. All of `values` are valid on return. */
int state_resolve_batch(struct state *state, const struct key_batch *keys, struct state_entry *entries,
                        void **values, struct error *error) MUST_CHECK;

/* For going through rows one at a time. The first notes where the keys of some rows probably are, and fetches
 * them. The second returns the value, marked as changed, if a guess is still right and its key is short; else
 * NULL. Guesses last until a group is dropped or replaced. */
void state_guess(struct state *state, const struct key_batch *keys, size_t first, size_t end,
                 struct state_entry *guesses);
void *state_confirm(struct state *state, const struct key_batch *keys, uint32_t row,
                    struct state_entry guess);

/* Finds or adds one row's key. */
int state_resolve(struct state *state, const struct key_batch *keys, uint32_t row, struct state_entry *entry,
                  struct error *error) MUST_CHECK;
bool state_find(const struct state *state, const struct key_batch *keys, uint32_t row,
                struct state_entry *entry);
void state_delete(struct state *state, struct state_entry entry);

/* Moves `entry` to the first key at or after it, across groups; false when there is none. To visit all, start
 * from {0, 0} and add one to `index` each time. Keys may be deleted on the way. */
bool state_seek(const struct state *state, struct state_entry *entry);

/* The same, but it also gives up after looking at `budget` places, which it counts down. */
bool state_seek_within(const struct state *state, struct state_entry *entry, size_t *budget);

/* Leaves the key as if it were new, except for its timers. */
void state_clear(struct state *state, struct state_entry entry);

/* Decodes the key into one value per field of `schema`. Text is borrowed until the group changes. */
void state_key(const struct state *state, struct state_entry entry, const spate_schema *schema,
               struct key_value *values);

/* ---- Values and tails, both aligned to 8 bytes. The functions that allow writing mark the change. ---- */

void *state_value(struct state *state, struct state_entry entry);
const void *state_value_view(const struct state *state, struct state_entry entry);
spate_string state_tail_view(const struct state *state, struct state_entry entry);

/* Keeps the old bytes and zeroes new ones. All of the tail counts as changed. */
int state_tail_resize(struct state *state, struct state_entry entry, size_t size, void **tail,
                      struct error *error) MUST_CHECK;

/* ---- Blocks, as spate.h describes them. One that is not there is empty, and cannot be written. ---- */

spate_string state_block_view(const struct state *state, struct state_entry entry, uint32_t block);
void *state_block_write(struct state *state, struct state_entry entry, uint32_t block, size_t offset,
                        size_t size);
int state_block_resize(struct state *state, struct state_entry entry, uint32_t *block, size_t size,
                       struct error *error) MUST_CHECK;

/* Whether the address is within a long key, a tail or a block of the group. */
bool state_holds_address(const struct state *state, uint32_t group, const void *address);

/* ---- Timers: one per key and clock. ---- */

/* STATE_NO_TIMER cancels it. */
void state_timer_set(struct state *state, struct state_entry entry, spate_clock clock, int64_t time);

bool state_has_timer(const struct state *state, struct state_entry entry);

/* The earliest timer's time, or STATE_NO_TIMER. */
int64_t state_timer_next(struct state *state, spate_clock clock);

/* Clears and returns the earliest timer of all groups, if it is at or before `now`. */
bool state_timer_pop(struct state *state, spate_clock clock, int64_t now, struct state_entry *entry,
                     int64_t *time);

/* ---- Whole groups ---- */

/* The size of a group's image, 0 while it has never had a key; and the memory that all groups and indexes
 * hold. Both are cheap. */
size_t state_group_bytes(const struct state *state, uint32_t group);
size_t state_bytes(const struct state *state);

bool state_group_has_keys(const struct state *state, uint32_t group);

/* Appends the group's image: all of its bytes. */
void state_save_group(const struct state *state, uint32_t group, struct buffer *image);

/* About how large a patch of the group would be; 0 if nothing has changed. */
size_t state_changed_bytes(const struct state *state, uint32_t group);

/* Appends a patch of what changed since state_forget_changes, unless nothing did; returns whether it
 * appended. */
bool state_save_changes(const struct state *state, uint32_t group, struct buffer *patch);
void state_forget_changes(struct state *state, uint32_t group);

/* Appends which parts have changed, without their content. Given any series of these from the group's past,
 * state_load_marks counts those parts as changed again, also in a copy of the group. */
void state_save_marks(const struct state *state, uint32_t group, struct buffer *marks);
int state_load_marks(struct state *state, uint32_t group, spate_string marks, struct error *error) MUST_CHECK;

/* Brings an image, which may be empty, up to date with the next patch. */
int state_patch_image(struct buffer *image, spate_string patch, struct error *error) MUST_CHECK;

/* Replaces the group by an image, which may be empty or unaligned. A damaged image is an error, never a wild
 * access. Afterwards nothing in the group counts as changed. */
int state_load_group(struct state *state, uint32_t group, spate_string image, struct error *error) MUST_CHECK;
void state_drop_group(struct state *state, uint32_t group);

/* Loading in two halves. Several threads may do the first at once, while nothing changes the state. An empty
 * image gives NULL. The second takes the group, also on failure. */
struct loaded_group;
int state_read_group(const struct state *state, spate_string image, struct loaded_group **result,
                     struct error *error) MUST_CHECK;

/* Between the halves, brings it up to date with a patch, which may be empty. After a failure it can only be
 * freed. */
int state_patch_loaded(const struct state *state, struct loaded_group *loaded, spate_string patch,
                       struct error *error) MUST_CHECK;
int state_install_group(struct state *state, uint32_t group, struct loaded_group *loaded,
                        struct error *error) MUST_CHECK;
void loaded_group_free(struct loaded_group *loaded);

/* ---- Migration ---- */

/* False also for an image that is damaged, which loading then reports. */
bool state_image_has_timers(spate_string image);
size_t state_value_size(const struct state *state);

/* Adds a key of another state with the same key space, its blocks, and its timers if both have them. The key
 * is absent.
 */
int state_copy_key(struct state *state, const struct state *from, struct state_entry old_entry,
                   struct state_entry *entry, struct error *error) MUST_CHECK;

#endif
