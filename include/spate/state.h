/* State that is saved and handed off with no code in the operator. Part of spate.h. */
#ifndef SPATE_STATE_H
#define SPATE_STATE_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

/* ---- Keyed state ----
 * State belongs to the current key: that of the tuple, the timer, or spate_state_each. It moves with its key
 * when the operator scales, so it must hold no pointers. An operator that is limited to one task needs no
 * `key`; all its rows then share one. */

/* The key's state, zero at first and aligned to 8 bytes. `size` is the same in every call. The pointer lasts
 * until the key changes. */
void *spate_state(spate_task *task, size_t size);

/* The same to read, or NULL if the key has none. It adds no key, and gives a checkpoint nothing to save. */
const void *spate_state_find(spate_task *task, size_t size);

/* In execute_batch: the state of every row's key. The array and its pointers last until the callback returns
 * or deletes a key. NULL on failure. */
void *const *spate_state_batch(spate_task *task, size_t size);

/* In execute_batch: makes this row's key the current one. */
void spate_select_row(spate_task *task, uint32_t row);

/* Beside its fixed state a key has a tail: bytes that can grow, empty at first and aligned to 8. Resizing
 * keeps the old bytes and zeroes new ones; it returns NULL on failure. A tail's address lasts until any tail
 * is resized or a key is added. Use spate_state before these. */
spate_string spate_tail(spate_task *task);
void *spate_tail_resize(spate_task *task, size_t size);

/* A key can also have any number of blocks, whose numbers it keeps in its state or in other blocks; 0 is
 * none. Addresses last as the tail's do. Only what spate_block_write has returned may be changed, since a
 * checkpoint saves nothing else. Resizing keeps the old bytes and zeroes new ones; it adds a block if the
 * number is 0, and frees it and sets the number to 0 if the size is. The number must not itself lie in a
 * block during that call. */
typedef uint32_t spate_block;

spate_string spate_block_read(spate_task *task, spate_block block);
void *spate_block_write(spate_task *task, spate_block block, size_t offset,
                        size_t size); /* NULL on failure */
int spate_block_resize(spate_task *task, spate_block *block, size_t size);

/* Lists and maps of bytes, each in a block of the current key. Make them members of the key's state; zero is
 * empty. Items, keys and values are aligned to 8, and their addresses last until any list, map or block grows
 * or shrinks. One key's list or map holds up to about 500 MB. Where adding fails, an operator in a library
 * gets scrap bytes in place of NULL if it asked for at most SPATE_MAX_STATE_BYTES, and its task fails all the
 * same. */
typedef struct spate_list {
    spate_block block;
} spate_list;

typedef struct spate_map {
    spate_block block;
} spate_map;

/* for (spate_cursor at = {0}; spate_list_next(task, &list, &at);) visits in the order of adding. Add and
 * remove nothing meanwhile, except by spate_map_remove. */
typedef struct spate_cursor {
    spate_string key; /* in a map */
    spate_string value;
    uint32_t at, next;
} spate_cursor;

int spate_list_push(spate_task *task, spate_list *list, spate_string item);
void *spate_list_add(spate_task *task, spate_list *list,
                     size_t size); /* a zeroed item to fill; NULL on failure */
uint32_t spate_list_count(spate_task *task, const spate_list *list);
bool spate_list_next(spate_task *task, const spate_list *list, spate_cursor *cursor);
void *spate_list_change(spate_task *task, const spate_list *list, const spate_cursor *cursor);
void spate_list_pop(spate_task *task, spate_list *list, uint32_t count); /* the oldest */
void spate_list_retain(spate_task *task, spate_list *list, bool (*keep)(void *context, spate_string item),
                       void *context);
void spate_list_clear(spate_task *task, spate_list *list);

/* The value, to change. It is zeroed if the key is new or had a value of another size. NULL on failure. */
void *spate_map_put(spate_task *task, spate_map *map, spate_string key, size_t size);
spate_string spate_map_get(spate_task *task, const spate_map *map,
                           spate_string key); /* NULL data if absent */
bool spate_map_remove(spate_task *task, spate_map *map, spate_string key);
uint32_t spate_map_count(spate_task *task, const spate_map *map);
bool spate_map_next(spate_task *task, const spate_map *map, spate_cursor *cursor);
void spate_map_clear(spate_task *task, spate_map *map);

/* Forgets the key: its state, tail, blocks and timers. */
void spate_state_delete(spate_task *task);

/* Calls `visit` with each key of this task as the current one, until it returns other than SPATE_OK. */
int spate_state_each(spate_task *task, int (*visit)(spate_task *task, void *state));

/* Puts the fields of the current key in the row, from `first_field` on. */
void spate_put_key(spate_row *row, uint32_t first_field);

/* A key has one timer on each clock. Setting it replaces the earlier time. Use spate_state before these. */
typedef enum spate_clock {
    SPATE_EVENT_TIME,
    SPATE_PROCESSING_TIME,
} spate_clock;

void spate_timer_set(spate_task *task, spate_clock clock, int64_t time);
void spate_timer_cancel(spate_task *task, spate_clock clock);

/* ---- State of key groups ----
 * In place of keyed state, an operator can keep one state for each key group, such as the output that a sink
 * holds until `commit`. That needs no `key`, and works in every callback but `prepare` and `cleanup`. */

/* As spate_state and spate_state_find, with the group as the current key. NULL for another task's group. */
void *spate_group_state(spate_task *task, uint32_t group, size_t size);
const void *spate_group_state_find(spate_task *task, uint32_t group, size_t size);
bool spate_owns_group(const spate_task *task, uint32_t group);

/* In execute_batch: the group of this row's key, or UINT32_MAX if its input has no key. */
uint32_t spate_row_group(spate_task *task, uint32_t row);

/* ---- Time to live ----
 * With the descriptor's `state_ttl_ns`, a key's state, tail, blocks, lists and maps are forgotten that long
 * after the last row that used them. Its timers still fire, and find zeroes; neither they, spate_state_find
 * nor spate_state_each renew it. With `item_ttl_ns`, each item of a list and each entry of a map goes that
 * long after it was added or put; spate_map_count then visits every entry. Use spate_select_row in place of
 * spate_state_batch.
 *
 * Time is event time where the input has it, and else processing time. A key's event time is the latest of
 * its rows' times and the watermark, so it never goes back, and at the end of the input all has expired. */

/* For `plan`, where the options decide them. 0 is for ever. */
void spate_plan_ttl(spate_plan *plan, int64_t state_ttl_ns, int64_t item_ttl_ns);

/* ---- Broadcast state ----
 * A table that every task holds a copy of, and that new tasks inherit. Write to it only for rows that came by
 * `grouping: all`. `size` is the same in every call, and a pointer lasts until the next write. */

void *spate_broadcast_write(spate_task *task, spate_string name, size_t size);
const void *spate_broadcast_read(spate_task *task, spate_string name, size_t size); /* NULL if absent */
void spate_broadcast_delete(spate_task *task, spate_string name);

SPATE_END_DECLARATIONS
#endif
