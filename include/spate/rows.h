/* Reading tuples and emitting rows. Part of spate.h. */
#ifndef SPATE_ROWS_H
#define SPATE_ROWS_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

/* ---- Reading tuples ----
 * Fields count from 0 in the order of the descriptor's `inputs`, or of the input stream when it has none.
 * A null reads as zero or as empty. A tuple and its strings last until the callback returns. */

typedef struct spate_tuple {
    const spate_batch *batch;
    uint32_t row;
    spate_task *task;
} spate_tuple;

bool spate_is_null(const spate_tuple *tuple, uint32_t field);
int64_t spate_get_int(const spate_tuple *tuple, uint32_t field);
double spate_get_float(const spate_tuple *tuple, uint32_t field);
bool spate_get_bool(const spate_tuple *tuple, uint32_t field);
int64_t spate_get_time(const spate_tuple *tuple, uint32_t field);
spate_string spate_get_string(const spate_tuple *tuple, uint32_t field); /* also bytes and json */

/* The tuple's event time, or the processing time where its stream has none. */
int64_t spate_event_time(const spate_tuple *tuple);

/* Whether the row came after its split's watermark had passed its time. See also spate_plan_late_stream. */
bool spate_is_late(const spate_task *task, const spate_batch *batch, uint32_t row);

/* Which entry of the operator's `from` the current tuple or batch came by. */
uint32_t spate_input(const spate_task *task);

/* ---- Emitting ----
 * Emitting blocks while later operators have no room. It returns SPATE_FAILED once the task has failed or is
 * being stopped; return that from the callback. */

/* Set every field, then emit. The row inherits the event time of the current tuple or timer. */
spate_row *spate_row_begin(spate_task *task, uint32_t stream);
void spate_put_null(spate_row *row, uint32_t field);
void spate_put_int(spate_row *row, uint32_t field, int64_t value);
void spate_put_float(spate_row *row, uint32_t field, double value);
void spate_put_bool(spate_row *row, uint32_t field, bool value);
void spate_put_time(spate_row *row, uint32_t field, int64_t value);
void spate_put_string(spate_row *row, uint32_t field, spate_string value); /* also bytes and json; copied */
int spate_emit(spate_row *row);

/* Puts what printf would print. */
void spate_put_format(spate_row *row, uint32_t field, const char *format, ...) SPATE_PRINTF(3);

/* Copy one field of a tuple, or all of them in order, nulls included. The second returns the next field. */
void spate_put_copy(spate_row *row, uint32_t field, const spate_tuple *tuple, uint32_t from);
uint32_t spate_put_tuple(spate_row *row, uint32_t first_field, const spate_tuple *tuple);

/* Gives the row another event time, if its stream has any. One below spate_watermark makes it late. */
void spate_put_event_time(spate_row *row, int64_t time);

/* For batches: whether the stream's rows carry event times. */
bool spate_output_has_times(const spate_task *task, uint32_t stream);

/* For a consumer with `grouping: direct`: the row goes to its task number `target`, modulo how many it has.
 */
int spate_emit_direct(spate_row *row, uint32_t target);

/* Takes the caller's reference, also on failure. Set `times` to carry the input's event times on. */
int spate_emit_batch(spate_task *task, uint32_t stream, spate_batch *batch);

/* Sends a bad row to the `rejected` stream. Returns SPATE_OK, or fails the task under `on_reject: fail`. */
int spate_reject(const spate_tuple *tuple, const char *reason, ...) SPATE_PRINTF(2);
int spate_reject_raw(spate_task *task, const char *position, spate_string raw, const char *reason, ...)
    SPATE_PRINTF(4);

SPATE_END_DECLARATIONS
#endif
