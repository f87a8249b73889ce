/* The accumulators of all of `compute` together, which lie at their offsets in a key's state or in a pane. */
#ifndef OPERATORS_AGGREGATE_ACCUMULATORS_H
#define OPERATORS_AGGREGATE_ACCUMULATORS_H

#include "operators/aggregate/options.h"

/* For a result that takes the event time of the current row or timer. */
#define INHERITED_TIME INT64_MIN

/* Some rows of the callback's batch, with their arguments evaluated. */
struct rows {
    const spate_batch *batch;
    void *const *states;
    spate_column **arguments;
    const char *partials; /* if not NULL, each row stands for one of these, and has no arguments */
    const int64_t *times; /* as in `struct fold` */

    /* Where they are in the callback's batch: at `base` plus their number, or plus their entry in `picked`.
     */
    uint32_t base;
    const uint16_t *picked;
};

static inline void select_key(spate_task *task, const struct rows *rows, uint32_t row)
{
    spate_select_row(task, rows->base + (rows->picked ? rows->picked[row] : row));
}

/* Adds each row to the accumulators in its entry of `states`. That may change the current key. `running`, if
 * not NULL, has a column for each aggregate, whose first row is `running_base`. */
int accumulators_fold(spate_task *task, const struct rows *rows, uint32_t first, uint32_t end,
                      spate_column *const *running, uint32_t running_base) MUST_CHECK;

/* The rest work on accumulators of the current key that lie in no block. */
int accumulators_merge(spate_task *task, void *into, const void *from) MUST_CHECK;
void accumulators_release(spate_task *task, void *accumulators);

/* Emits the key, the window's start and end unless `bounds` is NULL, and the results. */
int accumulators_emit(spate_task *task, const void *accumulators, const int64_t *bounds,
                      int64_t event_time) MUST_CHECK;

#endif
