#include "tests/support/scenario/outside.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/memory.h"
#include "tests/support/scenario/probes.h"

#define RESULT_FIELDS "key: int, window: int, count: int"
#define IDLE_POLL_NS (100 * MILLISECOND_NS)

struct outside outside;

void outside_reset(uint32_t message_count)
{
    free(outside.ledger.rows);
    free(outside.file.rows);
    free(outside.messages);
    outside = (struct outside){.messages = memory_new(message_count, sizeof *outside.messages),
                               .message_count = message_count};
}

static void write_row(struct written_rows *written, spate_task *task, const spate_tuple *in,
                      bool is_committed)
{
    *ARRAY_PUSH(written->rows, written->count) =
        (struct written_row){spate_get_int(in, 0), spate_get_int(in, 1), spate_get_int(in, 2),
                             spate_last_checkpoint(task), is_committed};
}

static bool is_stored(uint64_t after_checkpoint)
{
    return after_checkpoint < simulation_disk(outside.simulation)->highest_checkpoint;
}

/* ---- probe_ledger. Any task commits the rows of all, since a task may retire before its rows are covered.
 * ---- */

static int ledger_commit(spate_task *task, uint64_t number)
{
    for (size_t i = 0; i < outside.ledger.count; i++) {
        struct written_row *row = &outside.ledger.rows[i];
        if (row->after_checkpoint >= number || row->after_checkpoint >> 32 != number >> 32)
            continue;
        if (!is_stored(row->after_checkpoint))
            return probe_violate(task, "a row was committed that no stored checkpoint covers");
        row->is_committed = true;
    }
    return SPATE_OK;
}

static int ledger_prepare(spate_task *task)
{
    return ledger_commit(task, spate_task_origin(task)->checkpoint);
}

static int ledger_execute(spate_task *task, const spate_tuple *in)
{
    write_row(&outside.ledger, task, in, false);
    return SPATE_OK;
}

SPATE_BOLT(probe_ledger, .inputs = RESULT_FIELDS, .prepare = ledger_prepare, .execute = ledger_execute,
           .commit = ledger_commit);

/* ---- probe_file ---- */

static bool holds_file(const spate_task *task)
{
    return spate_task_origin(task)->attempt == outside.file_holder;
}

static int file_prepare(spate_task *task)
{
    const spate_origin *origin = spate_task_origin(task);
    outside.file_holder = MAX_OF(outside.file_holder, origin->attempt);
    if (!holds_file(task) || origin->start == SPATE_START_SAVEPOINT)
        return SPATE_OK;
    size_t count = 0;
    if (origin->note_count != (origin->start == SPATE_START_RECOVERY))
        return probe_violate(task, "the file's sink was given %u notes", origin->note_count);
    if (origin->note_count)
        memcpy(&count, origin->notes[0].data, sizeof count);
    if (count > outside.file.count)
        return probe_violate(task, "the file is shorter than its checkpoint says");
    outside.file.count = count;
    return SPATE_OK;
}

static int file_execute(spate_task *task, const spate_tuple *in)
{
    if (holds_file(task))
        write_row(&outside.file, task, in, true);
    return SPATE_OK;
}

static int file_checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    spate_save_note(task, (spate_string){(const char *)&outside.file.count, sizeof outside.file.count});
    return SPATE_OK;
}

SPATE_BOLT(probe_file, .flags = SPATE_SINGLE_TASK, .inputs = RESULT_FIELDS, .prepare = file_prepare,
           .execute = file_execute, .checkpoint = file_checkpoint);

/* ---- probe_queue. As a broker does, it sends a later attempt again what an earlier one did not ack. ---- */

struct consumer {
    bool is_open[QUEUE_SPLITS];
    uint32_t next_id;
    int64_t due_ns;
};

static int queue_prepare(spate_task *task)
{
    for (uint32_t i = 0; i < QUEUE_SPLITS; i++)
        spate_split_offer(task, (char[]){(char)('a' + i), 0}, i);
    return SPATE_OK;
}

static int queue_open(spate_task *task, spate_split *split)
{
    struct consumer *consumer = spate_context(task);
    consumer->is_open[spate_split_number(split)] = true;
    return SPATE_OK;
}

static void queue_close(spate_task *task, spate_split *split)
{
    ((struct consumer *)spate_context(task))->is_open[spate_split_number(split)] = false;
}

static int emit_message(spate_task *task, uint32_t id)
{
    outside.messages[id].holder = spate_task_origin(task)->attempt;
    outside.messages[id].after_checkpoint = spate_last_checkpoint(task);
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, id);
    spate_put_int(row, 1, QUEUE_WINDOW);
    spate_put_int(row, 2, id);
    return spate_emit_with_id(row, id);
}

static int queue_next(spate_task *task)
{
    struct consumer *consumer = spate_context(task);
    if (spate_now(task) < consumer->due_ns) {
        spate_wake_at(task, consumer->due_ns);
        return SPATE_WAIT;
    }
    for (uint32_t tried = 0; tried < outside.message_count; tried++) {
        uint32_t id = consumer->next_id++ % outside.message_count;
        if (consumer->is_open[id % QUEUE_SPLITS] && !outside.messages[id].is_acked &&
            outside.messages[id].holder < spate_task_origin(task)->attempt) {
            consumer->due_ns = spate_now(task) + outside.message_gap_ns;
            return emit_message(task, id);
        }
    }
    spate_wake_at(task, spate_now(task) + IDLE_POLL_NS);
    return outside.is_queue_open ? SPATE_WAIT : SPATE_END;
}

static void queue_ack(spate_task *task, uint64_t id)
{
    struct queued_message *message = &outside.messages[id];
    if (message->holder == spate_task_origin(task)->attempt && !is_stored(message->after_checkpoint))
        probe_violate(task, "message %" PRIu64 " was acked before a stored checkpoint covered it", id);
    outside.acked_count += !message->is_acked;
    message->is_acked = true;
}

static void queue_fail(spate_task *task, uint64_t id)
{
    if (outside.messages[id].holder == spate_task_origin(task)->attempt)
        outside.messages[id].holder = 0;
}

SPATE_SPOUT(probe_queue, .outputs = RESULT_FIELDS, .context_size = sizeof(struct consumer),
            .prepare = queue_prepare, .open_split = queue_open, .close_split = queue_close,
            .next_tuple = queue_next, .ack = queue_ack, .fail = queue_fail);
