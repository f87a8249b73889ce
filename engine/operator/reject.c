/* Bad rows: counted, logged, sampled, and sent to the operator's `rejected` stream. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/data/batch.h"
#include "engine/data/convert.h"
#include "engine/operator/instance.h"

enum {
    LOGGED_REJECTIONS = 5,
    LOGGED_RAW_BYTES = 200
};

/* Reasons and positions quote the bad input, which need not be UTF-8. */
static spate_string repaired(struct buffer *storage, spate_string text)
{
    storage->size = 0;
    utf8_append_repaired(storage, text);
    return (spate_string){buffer_text(storage), storage->size};
}

static void log_rejection(spate_task *task, const char *position, spate_string raw, const char *reason)
{
    struct buffer line = {0}, storage = {0};
    buffer_printf(&line, "rejected %s: %s: ", position, reason);
    buffer_append(&line, raw.data, MIN_OF(raw.size, LOGGED_RAW_BYTES));
    spate_log(task, "%s%s", repaired(&storage, (spate_string){line.data, line.size}).data,
              raw.size > LOGGED_RAW_BYTES ? "..." : "");
    if (task->rejected == LOGGED_REJECTIONS)
        spate_log(task, "further rejected rows are only counted; `from: %s.rejected` gets them all",
                  task->plan->name);
    buffer_fini(&line);
    buffer_fini(&storage);
}

static int emit_rejection(spate_task *task, const char *position, spate_string raw, const char *reason)
{
    struct buffer storage = {0};
    spate_row *row = spate_row_begin(task, task->plan->stream_count - 1);
    spate_put_string(row, REJECTED_REASON, repaired(&storage, (spate_string){reason, strlen(reason)}));
    spate_put_string(row, REJECTED_POSITION, repaired(&storage, (spate_string){position, strlen(position)}));
    spate_put_string(row, REJECTED_RAW, (spate_string){raw.data, MIN_OF(raw.size, SPATE_MAX_VALUE_BYTES)});
    buffer_fini(&storage);
    return spate_emit(row);
}

static bool is_connected(const spate_task *task)
{
    return task->streams[task->plan->stream_count - 1].outlet_count > 0;
}

/* `raw` is for the stream, and `shown` for samples and the log. */
static int reject(spate_task *task, const char *position, spate_string raw, spate_string shown,
                  bool is_sampled, const char *format, va_list arguments) VPRINTF_LIKE(6);

static int reject(spate_task *task, const char *position, spate_string raw, spate_string shown,
                  bool is_sampled, const char *format, va_list arguments)
{
    if (!member_has_argument(task, format, "a reason") || !member_has_bytes(task, raw))
        return SPATE_FAILED;
    char reason[ERROR_MESSAGE_BYTES];
    vsnprintf(reason, sizeof reason, format, arguments);
    plan_hide_secrets(task->chain->config.plan, reason, sizeof reason);
    counter_add(&task->rejected, 1);
    if (is_sampled)
        sample_rejection(task, position, shown, reason);
    if (task->plan->fails_on_reject)
        return spate_give_up(task, "%s: %s (and `on_reject` is `fail`)", position, reason);
    if (is_connected(task))
        return emit_rejection(task, position, raw, reason);
    if (task->rejected <= LOGGED_REJECTIONS)
        log_rejection(task, position, shown, reason);
    return chain_status(task->chain);
}

int spate_reject_raw(spate_task *task, const char *position, spate_string raw, const char *reason, ...)
{
    va_list arguments;
    va_start(arguments, reason);
    int status = reject(task, position ? position : "a row", raw, raw, sample_wants_rejection(task), reason,
                        arguments);
    va_end(arguments);
    return status;
}

/* A tuple is usually of the input, but may be of a batch that the operator was about to emit. */
static const spate_schema *schema_of(const spate_tuple *tuple)
{
    const spate_task *task = tuple->task;
    if (task->input_batch && batch_matches(tuple->batch, &task->plan->inputs[task->input].schema))
        return &task->plan->inputs[task->input].schema;
    const spate_schema *output = &task->plan->streams[SPATE_DEFAULT_STREAM].schema;
    return batch_matches(tuple->batch, output) ? output : NULL;
}

int spate_reject(const spate_tuple *tuple, const char *reason, ...)
{
    spate_task *task = tuple->task;
    uint64_t rows_before =
        task->input_batch ? task->rows_in - task->input_batch->rows : task->rows_out + task->rejected;
    char position[64];
    snprintf(position, sizeof position, "row %" PRIu64 " of task %u", rows_before + tuple->row + 1,
             spate_task_id(task));

    struct buffer raw = {0}, shown = {0};
    const spate_schema *schema = schema_of(tuple);
    bool is_sampled = sample_wants_rejection(task);
    bool has_row = schema && tuple->row < tuple->batch->rows;
    if (has_row && is_connected(task))
        json_append_row(&raw, schema, tuple->batch, tuple->row);
    if (has_row && (is_sampled || task->rejected < LOGGED_REJECTIONS))
        append_shown_row(&shown, schema, tuple->batch, tuple->row);

    va_list arguments;
    va_start(arguments, reason);
    int status = reject(task, position, (spate_string){raw.data, raw.size},
                        (spate_string){shown.data, shown.size}, is_sampled, reason, arguments);
    va_end(arguments);
    buffer_fini(&raw);
    buffer_fini(&shown);
    return status;
}
