/* The panes of the current key that still take rows. A pane holds the accumulators of one stretch of time, or
 * of rows, and is known by that stretch's number.
 *
 * The newest pane is the start of the key's fixed state, where whole batches are folded. Older ones spill
 * into a search tree in one block, so a split that lags far behind another costs a logarithm. */
#ifndef OPERATORS_AGGREGATE_PANES_H
#define OPERATORS_AGGREGATE_PANES_H

#include <spate.h>

#include "engine/base/common.h"

/* It opens `pane_bytes` bytes, among which the accumulators lie. */
struct pane {
    int64_t number;
    union {
        struct {              /* in the key's state */
            uint32_t is_open; /* if not, the key has no pane at all */
            spate_block older;
        };
        uint32_t children[2]; /* in the tree: where the earlier and the later panes are */
    };
};

/* Spills the newest pane, if there is one, and puts an empty one with this higher number in its place. */
int panes_begin(spate_task *task, struct pane *newest, int64_t number) MUST_CHECK;

/* Finds or makes a pane below the newest and copies it out. Returns its place, or 0 on failure. */
uint32_t panes_load(spate_task *task, struct pane *newest, int64_t number, struct pane *copy,
                    bool *is_new) MUST_CHECK;
int panes_store(spate_task *task, const struct pane *newest, uint32_t place,
                const struct pane *copy) MUST_CHECK;

/* NULL if there is none. It lasts until a block is resized. */
const struct pane *panes_oldest(spate_task *task, const struct pane *newest);

/* Moves the oldest, which must exist, to `taken`. */
int panes_take_oldest(spate_task *task, struct pane *newest, struct pane *taken) MUST_CHECK;

#endif
