/* A multilang bolt. Tuples are pipelined, and a heartbeat follows them: its answer shows that the script has
 * read them. A batch is done then, so the task is as busy as its script. Tuples that the script holds on to
 * stay pending, and keep the watermark and the next barrier back. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/units.h"
#include "engine/data/convert.h"
#include "engine/data/json.h"
#include "operators/shell/handshake.h"
#include "operators/shell/pending.h"
#include "operators/shell/roles.h"
#include "operators/shell/script.h"

enum {
    MAX_PENDING_BYTES = 32 << 20, /* and one tuple */
    SPARE_RESTARTS = 10,          /* in a row that lead nowhere, beside `retries` */
    TICK_ID = -1,
    HEARTBEAT_ID = -2,
};

#define HEARTBEAT_INTERVAL_NS SECOND_NS
#define WAIT_NS (10 * MILLISECOND_NS)
#define LISTEN_WHILE_PENDING_NS (5 * MILLISECOND_NS)
#define LISTEN_WHILE_IDLE_NS (100 * MILLISECOND_NS)
#define DOUBT_NS (250 * MILLISECOND_NS)
#define HINT_AFTER_NS (5 * SECOND_NS)
#define FINISH_PATIENCE_NS (2 * SECOND_NS)
#define CLEANUP_PATIENCE_NS (100 * MILLISECOND_NS)

/* What is known of the present process. */
struct life {
    bool is_ready; /* it has answered a heartbeat, so it has initialised itself */
    bool owes_sync, may_have_synced, has_unread_tick;
    bool has_just_failed;
    int64_t heartbeat_id; /* of the last tuple before the heartbeat */
    int64_t heartbeat_at_ns;
    int64_t singly_until_id;
};

struct bolt {
    spate_task *task;
    const struct shell_options *options;
    struct script script;
    struct life life;
    struct emitter emitter;
    struct pending_tuples pending;
    struct buffer text;
    uint64_t row_count;
    int64_t tick_at_ns, listen_interval_ns, progress_ns;
    int64_t vain_restarts;
    bool has_acked, has_hinted;
};

static struct bolt *bolt_of(spate_task *task)
{
    return *(struct bolt **)spate_context(task);
}

/* ---- To the script ---- */

/* Names need no escapes. */
static void post_tuple(struct bolt *bolt, int64_t id, const char *source, const char *stream, int64_t task,
                       spate_string values)
{
    buffer_printf(&bolt->script.outgoing,
                  "{\"id\":\"%" PRId64 "\",\"comp\":\"%s\",\"stream\":\"%s\",\"task\":%" PRId64 ",\"tuple\":",
                  id, source, stream, task);
    buffer_append(&bolt->script.outgoing, values.data, values.size);
    script_post(&bolt->script, spate_text("}"));
}

static bool must_wait_for_last_tuple(const struct bolt *bolt)
{
    return bolt->pending.unread_count > 0 && bolt->pending.sent_id <= bolt->life.singly_until_id;
}

static void post_queued(struct bolt *bolt)
{
    const struct surroundings around = delegation_surroundings(bolt->task);
    for (const struct pending_tuple *tuple; bolt->life.is_ready && !must_wait_for_last_tuple(bolt) &&
                                            (tuple = pending_tuples_send(&bolt->pending));) {
        const struct plan_input *input = &around.planned->inputs[tuple->input];
        const struct plan_operator *from = &around.plan->operators[input->from];
        post_tuple(bolt, tuple->id, from->name, from->streams[input->stream].name,
                   handshake_task_number(around.plan, input->from, 0),
                   spate_bytes(tuple->values, tuple->size));
    }
}

/* Ticks do not pile up behind a slow script. */
static void post_tick_if_due(struct bolt *bolt, int64_t now_ns)
{
    int64_t tick_ns = bolt->options->tick_ns;
    if (!tick_ns || now_ns < bolt->tick_at_ns || !bolt->life.is_ready || bolt->life.has_unread_tick)
        return;
    bolt->tick_at_ns += ((now_ns - bolt->tick_at_ns) / tick_ns + 1) * tick_ns;
    bolt->life.has_unread_tick = true;
    char values[FORMATTED_BYTES];
    snprintf(values, sizeof values, "[%g]", (double)tick_ns / SECOND_NS);
    post_tuple(bolt, TICK_ID, "__system", "__tick", -1, spate_text(values));
}

static void post_heartbeat_if_due(struct bolt *bolt, int64_t now_ns)
{
    struct life *life = &bolt->life;
    if (life->owes_sync ||
        (bolt->pending.unread_count == 0 && !life->has_unread_tick && now_ns < life->heartbeat_at_ns))
        return;
    life->owes_sync = true;
    life->heartbeat_id = bolt->pending.sent_id;
    life->heartbeat_at_ns = now_ns + HEARTBEAT_INTERVAL_NS;
    script_expect_answer(&bolt->script);
    post_tuple(bolt, HEARTBEAT_ID, "__system", "__heartbeat", -1, spate_text("[]"));
}

/* ---- From the script ---- */

static struct pending_tuple *find_tuple(struct bolt *bolt, spate_string id)
{
    int64_t number;
    return parse_int(json_text_of(id, false, &bolt->text), &number)
               ? NULL
               : pending_tuples_find(&bolt->pending, number);
}

static void consider_anchor(struct bolt *bolt, spate_string id, const struct event_stamp **latest)
{
    const struct pending_tuple *anchor = find_tuple(bolt, id);
    if (anchor && (!*latest || anchor->stamp.time > (*latest)->time))
        *latest = &anchor->stamp;
}

/* That of the latest anchor. With none it is that of the oldest pending tuple, which a script that takes them
 * in turn is working on. */
static const struct event_stamp *stamp_of(struct bolt *bolt, spate_string anchors)
{
    if (!spate_output_has_times(bolt->task, SPATE_DEFAULT_STREAM))
        return NULL;
    const struct event_stamp *latest = NULL;
    if (anchors.size > 0 && anchors.data[0] == '[') {
        for (spate_string id; json_next_element(&anchors, &id);)
            consider_anchor(bolt, id, &latest);
    } else {
        consider_anchor(bolt, anchors, &latest);
    }
    const struct pending_tuple *oldest = pending_tuples_oldest(&bolt->pending);
    return latest || !oldest ? latest : &oldest->stamp;
}

static void complete(struct bolt *bolt, struct pending_tuple *tuple)
{
    free(pending_tuples_remove(&bolt->pending, tuple).values);
    bolt->progress_ns = bolt->script.listened_ns;
    bolt->has_acked = true;
    bolt->vain_restarts = 0;
    bolt->life.has_just_failed = false;
    bolt->script.journal.complaint[0] = '\0';
}

/* `how` completes "the script ...". */
static int retry_or_reject(struct bolt *bolt, struct pending_tuple *failed, const char *how)
{
    struct pending_tuple tuple = pending_tuples_remove(&bolt->pending, failed);
    bolt->progress_ns = bolt->script.listened_ns;
    if (++tuple.failures <= bolt->options->retries) {
        pending_tuples_add(&bolt->pending, tuple);
        return SPATE_OK;
    }
    char position[64];
    snprintf(position, sizeof position, "row %" PRIu64 " of task %u", tuple.number,
             spate_task_id(bolt->task));
    int status = spate_reject_raw(bolt->task, position, spate_bytes(tuple.values, tuple.size),
                                  "in try %u of %u, the script %s", tuple.failures, tuple.failures, how);
    free(tuple.values);
    return status;
}

static int take_failure(struct bolt *bolt, struct pending_tuple *tuple)
{
    const char *complaint = bolt->script.journal.complaint;
    char how[ERROR_MESSAGE_BYTES];
    snprintf(how, sizeof how, "failed it%s%s", *complaint ? ": " : "", complaint);
    bolt->life.has_just_failed = true;
    return retry_or_reject(bolt, tuple, how);
}

static void take_heartbeat_answer(struct bolt *bolt)
{
    struct life *life = &bolt->life;
    if (!life->owes_sync)
        return;
    life->is_ready = true;
    life->owes_sync = life->may_have_synced = life->has_unread_tick = life->has_just_failed = false;
    pending_tuples_mark_read(&bolt->pending, life->heartbeat_id);
    for (struct pending_tuple *tuple; !bolt->options->acks &&
                                      (tuple = pending_tuples_oldest(&bolt->pending)) &&
                                      tuple->id <= life->heartbeat_id;)
        complete(bolt, tuple);
}

static int take_message(struct bolt *bolt, const struct multilang_message *message)
{
    struct pending_tuple *tuple;
    switch (message->command) {
    case MULTILANG_EMIT:
        return emitter_emit(&bolt->emitter, bolt->task, message, stamp_of(bolt, message->anchors));
    case MULTILANG_ACK:
        if ((tuple = find_tuple(bolt, message->id)))
            complete(bolt, tuple);
        return SPATE_OK;
    case MULTILANG_FAIL:
        return (tuple = find_tuple(bolt, message->id)) ? take_failure(bolt, tuple) : SPATE_OK;
    case MULTILANG_SYNC:
        /* pystorm sends a spare one after each error. It is believed only if nothing better follows. */
        if (bolt->script.follows_error)
            bolt->life.may_have_synced = bolt->life.owes_sync;
        else
            take_heartbeat_answer(bolt);
        return SPATE_OK;
    default:
        return SPATE_OK;
    }
}

/* ---- Keeping it going ---- */

/* A script that fails a tuple and exits has named the culprit. Otherwise the next process gets the pending
 * tuples one at a time, so that only one that kills it on its own is blamed. */
static int restart(struct bolt *bolt)
{
    struct script *script = &bolt->script;
    if (!bolt->life.is_ready)
        return script_blame(script);
    bool is_explained = bolt->life.has_just_failed;
    struct pending_tuple *suspect = is_explained ? NULL : pending_tuples_suspect(&bolt->pending);
    bolt->vain_restarts += !bolt->has_acked || (!is_explained && !suspect);
    if (bolt->vain_restarts > bolt->options->retries + SPARE_RESTARTS)
        return spate_fail(bolt->task, "after %" PRId64 " restarts in a row, the script %s",
                          bolt->vain_restarts - 1, script->ending);
    char *line = string_format("the script %s; it is restarted, with %zu pending tuple%s", script->ending,
                               bolt->pending.count, bolt->pending.count == 1 ? "" : "s");
    journal_log(&script->journal, "warn", spate_text(line));
    free(line);
    spate_counter_add(bolt->task, JOURNAL_RESTARTS_METRIC, 1);
    if (suspect && retry_or_reject(bolt, suspect, script->ending))
        return SPATE_FAILED;
    pending_tuples_rewind(&bolt->pending);
    bolt->life =
        (struct life){.singly_until_id = is_explained ? bolt->life.singly_until_id : bolt->pending.last_id};
    return script_start(script, bolt->task);
}

/* Returns SPATE_WAIT if the script had nothing to say. */
static int converse(struct bolt *bolt, int64_t wait_ns)
{
    struct script *script = &bolt->script;
    int64_t now_ns = clock_steady_ns();
    post_queued(bolt);
    post_tick_if_due(bolt, now_ns);
    post_heartbeat_if_due(bolt, now_ns);
    struct multilang_message message;
    enum script_news news = script_receive(script, wait_ns, &message);
    if (news != SCRIPT_QUIET)
        return news == SCRIPT_MESSAGE ? take_message(bolt, &message)
               : news == SCRIPT_GONE  ? restart(bolt)
                                      : SPATE_FAILED;
    if (bolt->life.may_have_synced && script_silence_ns(script) > MIN_OF(DOUBT_NS, bolt->options->timeout_ns))
        take_heartbeat_answer(bolt);
    return bolt->life.owes_sync && script_end_if_hung(script) ? restart(bolt) : SPATE_WAIT;
}

static bool has_room(const struct bolt *bolt)
{
    return bolt->pending.count < (size_t)bolt->options->max_pending &&
           bolt->pending.bytes < MAX_PENDING_BYTES;
}

static bool has_read_all(const struct bolt *bolt)
{
    return bolt->pending.unsent == bolt->pending.end && bolt->pending.unread_count == 0;
}

static bool has_said_all(const struct bolt *bolt)
{
    return bolt->pending.count == 0 && bolt->life.is_ready && !bolt->life.owes_sync;
}

/* A script that is still at work on a tuple is not waited for in vain. */
static int check_progress(struct bolt *bolt)
{
    static const char advice[] = "set `tick` if it acks on ticks, or `acks: false` if it never acks";
    if (!has_read_all(bolt) || bolt->pending.count == 0)
        bolt->progress_ns = bolt->script.listened_ns;
    int64_t waited_ns = bolt->script.listened_ns - bolt->progress_ns;
    if (waited_ns > bolt->options->ack_timeout_ns)
        return spate_fail(bolt->task,
                          "the script has held %zu tuples for %s and acked none; raise `ack_timeout`, %s",
                          bolt->pending.count, format_duration(bolt->options->ack_timeout_ns).text, advice);
    if (waited_ns > HINT_AFTER_NS && !bolt->has_acked && !bolt->options->tick_ns && !bolt->has_hinted) {
        bolt->has_hinted = true;
        spate_log(bolt->task, "waiting for the script's first ack; %s", advice);
    }
    return SPATE_OK;
}

static int converse_until(struct bolt *bolt, bool (*is_done)(const struct bolt *bolt))
{
    bolt->progress_ns = bolt->script.listened_ns;
    while (!is_done(bolt)) {
        if (converse(bolt, WAIT_NS) == SPATE_FAILED || check_progress(bolt))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* Before each return to the engine. */
static int arrange_to_listen(struct bolt *bolt)
{
    if (spate_output_has_times(bolt->task, SPATE_DEFAULT_STREAM))
        delegation_hold_watermark(bolt->task, pending_tuples_lowest_watermark(&bolt->pending));
    int64_t tick_ns = bolt->options->tick_ns ? bolt->options->tick_ns / 4 : NEVER_NS;
    int64_t interval_ns =
        bolt->pending.count > 0 ? LISTEN_WHILE_PENDING_NS : MIN_OF(LISTEN_WHILE_IDLE_NS, tick_ns);
    if (interval_ns != bolt->listen_interval_ns)
        spate_tick_every(bolt->task, interval_ns);
    bolt->listen_interval_ns = interval_ns;
    return SPATE_OK;
}

/* ---- Callbacks ---- */

/* A last heartbeat fetches what the script emits after its last ack. */
static int settle(spate_task *task, bool is_pausing)
{
    (void)is_pausing;
    struct bolt *bolt = bolt_of(task);
    if (converse_until(bolt, has_said_all))
        return SPATE_FAILED;
    post_heartbeat_if_due(bolt, bolt->life.heartbeat_at_ns);
    return converse_until(bolt, has_said_all) ? SPATE_FAILED : arrange_to_listen(bolt);
}

int shell_bolt_prepare(spate_task *task)
{
    struct bolt *bolt = *(struct bolt **)spate_context(task) = memory_new(1, sizeof *bolt);
    bolt->task = task;
    bolt->options = spate_options(task);
    delegation_settle_with(task, settle);
    if (script_start(&bolt->script, task))
        return SPATE_FAILED;
    bolt->tick_at_ns = clock_steady_ns() + bolt->options->tick_ns;
    return arrange_to_listen(bolt);
}

static void queue_row(struct bolt *bolt, const spate_batch *batch, uint32_t row)
{
    struct buffer *text = &bolt->text;
    text->size = 0;
    for (uint32_t i = 0; i < batch->width; i++) {
        buffer_append_byte(text, i == 0 ? '[' : ',');
        json_append_value(text, batch->columns[i], row);
    }
    buffer_append_byte(text, ']');
    struct pending_tuple tuple = {.values = memory_copy(text->data, text->size),
                                  .size = text->size,
                                  .number = ++bolt->row_count,
                                  .input = spate_input(bolt->task),
                                  .watermark = spate_watermark(bolt->task)};
    /* A row with no time, as of a broadcast input, must not make its results late. */
    tuple.stamp = batch->times
                      ? (struct event_stamp){batch->times->ints[row], spate_column_is_null(batch->times, row)}
                      : (struct event_stamp){tuple.watermark, false};
    pending_tuples_add(&bolt->pending, tuple);
}

int shell_bolt_execute(spate_task *task, const spate_batch *batch)
{
    struct bolt *bolt = bolt_of(task);
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (converse_until(bolt, has_room))
            return SPATE_FAILED;
        queue_row(bolt, batch, row);
    }
    return converse_until(bolt, has_read_all) ? SPATE_FAILED : arrange_to_listen(bolt);
}

int shell_bolt_listen(spate_task *task)
{
    struct bolt *bolt = bolt_of(task);
    int64_t until_ns = clock_steady_ns() + WAIT_NS;
    int status;
    do
        status = converse(bolt, bolt->life.owes_sync ? MILLISECOND_NS : 0);
    while (status == SPATE_OK && clock_steady_ns() < until_ns);
    return status == SPATE_FAILED ? status : arrange_to_listen(bolt);
}

int shell_bolt_finish(spate_task *task)
{
    if (settle(task, false))
        return SPATE_FAILED;
    script_stop(&bolt_of(task)->script, FINISH_PATIENCE_NS);
    return SPATE_OK;
}

void shell_bolt_cleanup(spate_task *task)
{
    struct bolt *bolt = bolt_of(task);
    script_stop(&bolt->script, CLEANUP_PATIENCE_NS);
    script_fini(&bolt->script);
    emitter_fini(&bolt->emitter);
    pending_tuples_fini(&bolt->pending);
    buffer_fini(&bolt->text);
    free(bolt);
}
