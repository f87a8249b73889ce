/* Times to live for keyed state, and for the items of its lists and maps. */
#ifndef ENGINE_OPERATOR_EXPIRY_H
#define ENGINE_OPERATOR_EXPIRY_H

#include "engine/state/state.h"
#include "proto/checkpoint.pb-c.h"

/* All zero for an operator that has no time to live. */
struct expiry {
    uint32_t trailer_bytes; /* after each key's value */
    uint32_t stamp_bytes;   /* after each item */
    int64_t floor;          /* no key's time is earlier: the watermark, or the clock */
    int64_t key_time;       /* of the current key */

    uint32_t old_trailer_bytes; /* of the state that is being migrated */
    bool keeps_old_times;

    struct state_entry next_to_sweep;
    int64_t next_pass_at;
    bool is_sweeping;
};

enum collection {
    COLLECTION_NONE,
    COLLECTION_LIST,
    COLLECTION_MAP,
};

void expiry_init(spate_task *task);

/* Keys may gain or lose a time to live as they are migrated. Items may not, since blocks are kept as they
 * are. */
int expiry_begin_migration(spate_task *task, const Spate__Checkpoint__Operator *saved,
                           struct error *error) MUST_CHECK;

/* One of these follows each change of the current key. The first two clear a key that has expired; the third
 * returns false for one. */
void expiry_meet_row(spate_task *task);
void expiry_meet_timer(spate_task *task, spate_clock clock, int64_t time);
bool expiry_meet_visit(spate_task *task);
void expiry_meet_migrated(spate_task *task, struct state_entry old_entry);

/* Call it once the timers up to the watermark have fired. */
void expiry_advance(spate_task *task);

/* Frees what has expired among the next keys, in proportion to the rows that have come. Not in a callback. */
void expiry_sweep(spate_task *task, uint32_t rows);

/* A stamp is the time at which an item of the current key was written. */
bool expiry_stamp_is_over(const spate_task *task, const char *stamp);

/* Says what a block of the current key holds, so that a sweep can find its items. It may move blocks. */
int expiry_note_collection(spate_task *task, spate_block block, enum collection kind);

/* list.c and map.c. They free expired items but keep the block, and return whether any are left. */
bool list_trim(spate_task *task, spate_block block);
bool map_trim(spate_task *task, spate_block block);

#endif
