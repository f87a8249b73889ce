/* Splits, positions and waiting, for operators that read a source. Part of spate.h. */
#ifndef SPATE_SPOUT_H
#define SPATE_SPOUT_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

/* ---- Spouts ----
 * In `prepare`, every task offers the same splits. The engine opens each on one task, and moves it, with its
 * position, when the spout scales. A spout that offers none gets a single one.
 *
 * An endless spout may offer further splits in `on_tick`, again on every task, and each only once. */

/* Splits with consecutive numbers spread evenly over tasks. A name must always get the same number. */
void spate_split_offer(spate_task *task, const char *name, uint64_t number);
const char *spate_split_name(const spate_split *split);
uint64_t spate_split_number(const spate_split *split);

/* `position_size` bytes, zero at first, at an address that lasts while the split is open. Whenever a callback
 * returns, they must say where to go on after the rows emitted so far. */
void *spate_split_position(spate_split *split);

/* Says that the rows emitted from now on come from this split, which gives it a watermark of its own. */
void spate_split_select(spate_task *task, spate_split *split);

/* Says that the split has no more rows, so it no longer holds the watermark back. */
void spate_split_exhausted(spate_task *task, spate_split *split);

/* SPATE_WAIT with no backlog says that every split has been read as far as it goes for now, and only then can
 * one turn idle. A spout that other splits keep busy says so of one split with this. */
void spate_split_caught_up(spate_task *task, spate_split *split);

/* While a split is absent, as a file that has been removed, it is idle without waiting for `idle`. */
void spate_split_set_absent(spate_task *task, spate_split *split, bool is_absent);

/* With spate_plan_loads, in next_tuple. `is_whole` says that this task has emitted all that its splits held;
 * say it again after getting further splits. An `edition` other than 0 is for a spout of one task that emits
 * its whole table again and again: it is that of the rows of later calls or, if whole, of the earlier ones.
 */
void spate_report_table(spate_task *task, int64_t edition, bool is_whole);

/* While it is not connected to its source, silence neither makes it idle nor lets time follow the clock. */
void spate_set_connected(spate_task *task, bool is_connected);

/* How many rows next_tuple should emit at most, 1 to SPATE_BATCH_ROWS. It keeps queues short. */
uint32_t spate_rows_wanted(const spate_task *task);

/* Before returning SPATE_WAIT: when to be called again. With neither, that is after 10 ms. */
void spate_wake_at(spate_task *task, int64_t time);
void spate_wake_on_readable(spate_task *task, int descriptor);

/* How many rows are waiting at the source for this task, beside those emitted so far; an estimate will do.
 * Rows that are emitted afterwards are taken off it. */
void spate_set_backlog(spate_task *task, uint64_t rows);

/* The same, for a source that knows how fast up to `rows_to_come` more will arrive. Its backlog then keeps
 * growing while back-pressure keeps next_tuple from being called. */
void spate_set_growing_backlog(spate_task *task, uint64_t rows, double rows_per_second,
                               uint64_t rows_to_come);

/* For a finite spout: how many rows this task has still to emit, for progress bars. An estimate will do, and
 * rows that are emitted afterwards are taken off it. */
void spate_set_rows_left(spate_task *task, uint64_t rows);

/* From any thread, until `cleanup` returns: this many more rows have arrived. */
void spate_add_backlog(spate_task *task, uint64_t rows);

/* For a source that cannot be rewound, such as a queue: emits the row, and calls `ack` with the id once a
 * checkpoint covers it. next_tuple is not called while SPATE_MAX_PENDING ids are waiting for that. */
int spate_emit_with_id(spate_row *row, uint64_t id);

SPATE_END_DECLARATIONS
#endif
