/* A multilang spout. It is asked for the next tuple once it has answered every earlier command. Acks and
 * fails are pipelined, since a checkpoint brings many at once. */
#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/data/convert.h"
#include "engine/operator/delegation.h"
#include "operators/shell/emission.h"
#include "operators/shell/roles.h"
#include "operators/shell/script.h"

enum {
    MAX_ID_BYTES = 1024,
    MAX_DEFERRED_BYTES = 16 << 20, /* and one message */
};

#define TURN_NS (10 * MILLISECOND_NS)
#define ANSWER_WAIT_NS MILLISECOND_NS
#define LISTEN_INTERVAL_NS (20 * MILLISECOND_NS)
#define SHORTEST_REST_NS MILLISECOND_NS
#define LONGEST_REST_NS (16 * MILLISECOND_NS)
#define EXCUSE_AFTER_NS (500 * MILLISECOND_NS)
#define BRIEF_SILENCE_NS (100 * MILLISECOND_NS)
#define COMMIT_PATIENCE_NS (10 * SECOND_NS)

/* Together less than a runner is given to exit at a rollback. */
#define FAREWELL_PATIENCE_NS (300 * MILLISECOND_NS)
#define EXIT_PATIENCE_NS (100 * MILLISECOND_NS)

/* JSON texts, first in and first out, each ended by a zero. */
struct text_queue {
    struct buffer bytes;
    size_t start;
};

struct spout {
    spate_task *task;
    struct script script;
    struct emitter emitter;
    struct text_queue ids;      /* the engine acks and fails them in this order */
    struct text_queue deferred; /* emits that came while the task could not emit */
    uint64_t owed_syncs;
    uint64_t excused_syncs; /* Storm's JavaScript spouts answer `activate` and `deactivate` only if they
                               override them */
    bool is_active, is_asked, has_emitted;
    int64_t rest_ns, rest_until_ns;
};

static struct spout *spout_of(spate_task *task)
{
    return *(struct spout **)spate_context(task);
}

static void text_queue_push(struct text_queue *queue, spate_string text)
{
    if (queue->start > queue->bytes.size / 2) {
        buffer_consume(&queue->bytes, queue->start);
        queue->start = 0;
    }
    buffer_append(&queue->bytes, text.data, text.size);
    buffer_append_byte(&queue->bytes, '\0');
}

static size_t text_queue_bytes(const struct text_queue *queue)
{
    return queue->bytes.size - queue->start;
}

/* It lasts until the next push. */
static spate_string text_queue_pop(struct text_queue *queue)
{
    spate_string text = spate_text(queue->bytes.data + queue->start);
    queue->start += text.size + 1;
    return text;
}

/* ---- To the script ---- */

static void post_command(struct spout *spout, const char *command, spate_string id)
{
    struct script *script = &spout->script;
    if (!script->process.pid)
        return;
    if (spout->owed_syncs++ == 0)
        script_expect_answer(script);
    buffer_printf(&script->outgoing, "{\"command\":\"%s\"", command);
    if (id.size > 0)
        buffer_printf(&script->outgoing, ",\"id\":%.*s", SPATE_STRING_ARGS(id));
    script_post(script, spate_text("}"));
}

static void set_active(struct spout *spout, bool is_active)
{
    if (spout->is_active == is_active)
        return;
    spout->is_active = is_active;
    spout->excused_syncs++;
    post_command(spout, is_active ? "activate" : "deactivate", spate_text(""));
}

static void ask_if_due(struct spout *spout)
{
    if (spout->owed_syncs > 0 || clock_steady_ns() < spout->rest_until_ns)
        return;
    spout->is_asked = true;
    spout->has_emitted = false;
    post_command(spout, "next", spate_text(""));
}

/* ---- From the script ---- */

/* A rejected tuple is acked too, since sending it again would not mend it. */
static int emit(struct spout *spout, const struct multilang_message *message)
{
    if (message->id.size > MAX_ID_BYTES)
        return spate_give_up(spout->task, "the script gave a tuple an id of %zu bytes; the limit is %d",
                             message->id.size, MAX_ID_BYTES);
    if (message->id.size > 0) {
        text_queue_push(&spout->ids, message->id);
        delegation_await_ack(spout->task, 0);
    }
    return emitter_emit(&spout->emitter, spout->task, message, NULL);
}

static int emit_deferred(struct spout *spout)
{
    struct multilang_message message;
    const char *problem =
        multilang_parse(text_queue_pop(&spout->deferred), &spout->script.repaired, &message);
    return problem ? spate_fail(spout->task, "a message of the script %s", problem) : emit(spout, &message);
}

/* A spout that has nothing is asked less and less often. */
static void take_sync(struct spout *spout)
{
    if (spout->owed_syncs == 0 || --spout->owed_syncs > 0)
        return;
    spout->excused_syncs = 0;
    if (!spout->is_asked)
        return;
    spout->is_asked = false;
    spout->rest_ns = spout->has_emitted ? 0 : CLAMP(2 * spout->rest_ns, SHORTEST_REST_NS, LONGEST_REST_NS);
    spout->rest_until_ns = clock_steady_ns() + spout->rest_ns;
}

static int take_silence(struct spout *spout)
{
    struct script *script = &spout->script;
    if (spout->owed_syncs > spout->excused_syncs)
        return script_end_if_hung(script) ? script_blame(script) : SPATE_WAIT;
    if (script_silence_ns(script) > EXCUSE_AFTER_NS)
        spout->owed_syncs = spout->excused_syncs = 0;
    return SPATE_WAIT;
}

/* Returns SPATE_WAIT if the script had nothing to say. */
static int listen_to(struct spout *spout, bool may_emit)
{
    struct script *script = &spout->script;
    struct multilang_message message;
    enum script_news news = script_receive(script, spout->owed_syncs > 0 ? ANSWER_WAIT_NS : 0, &message);
    if (news == SCRIPT_QUIET)
        return take_silence(spout);
    if (news == SCRIPT_GONE)
        return script->has_ended_well ? SPATE_OK : script_blame(script);
    if (news == SCRIPT_FAILED)
        return SPATE_FAILED;
    if (message.command == MULTILANG_SYNC)
        take_sync(spout);
    if (message.command != MULTILANG_EMIT)
        return SPATE_OK;
    spout->has_emitted = true;
    if (may_emit)
        return emit(spout, &message);
    text_queue_push(&spout->deferred, message.whole);
    return SPATE_OK;
}

/* Gets the commands to the script now, for a task that may be given no more turns. It does not wait for a
 * script that has fallen silent, as one does that blocks in `next`. */
static int deliver_commands(struct spout *spout, int64_t patience_ns)
{
    struct script *script = &spout->script;
    int64_t deadline_ns = clock_steady_ns() + patience_ns, began_ns = script->listened_ns;
    while (script->process.pid && spout->owed_syncs > 0 && clock_steady_ns() < deadline_ns &&
           text_queue_bytes(&spout->deferred) < MAX_DEFERRED_BYTES) {
        int status = listen_to(spout, false);
        if (status == SPATE_FAILED)
            return status;
        if (status == SPATE_WAIT &&
            MIN_OF(script_silence_ns(script), script->listened_ns - began_ns) > BRIEF_SILENCE_NS)
            break;
    }
    return SPATE_OK;
}

/* ---- Callbacks ---- */

static int settle(spate_task *task, bool is_pausing)
{
    if (!is_pausing)
        return SPATE_OK;
    set_active(spout_of(task), false);
    return deliver_commands(spout_of(task), COMMIT_PATIENCE_NS);
}

int shell_spout_prepare(spate_task *task)
{
    struct spout *spout = *(struct spout **)spate_context(task) = memory_new(1, sizeof *spout);
    spout->task = task;
    delegation_settle_with(task, settle);
    /* As in Storm, every task runs the script. A task with no split would end at once. */
    for (uint32_t group = 0; group < spate_key_groups(task); group++) {
        char name[FORMATTED_BYTES + 1] = "";
        format_int(name, group);
        spate_split_offer(task, name, group);
    }
    return script_start(&spout->script, task);
}

static int wait_for_script(struct spout *spout)
{
    int64_t wait_ns = spout->owed_syncs > 0 ? LISTEN_INTERVAL_NS : spout->rest_until_ns - clock_steady_ns();
    spate_wake_on_readable(spout->task, spout->script.process.output);
    spate_wake_at(spout->task, spate_now(spout->task) + MAX_OF(wait_ns, 0));
    return SPATE_WAIT;
}

int shell_spout_next(spate_task *task)
{
    struct spout *spout = spout_of(task);
    uint64_t enough = spout->emitter.count + spate_rows_wanted(task);
    int64_t until_ns = clock_steady_ns() + TURN_NS;
    set_active(spout, true);
    int status = SPATE_OK;
    while (status == SPATE_OK && spout->emitter.count < enough && clock_steady_ns() < until_ns) {
        if (text_queue_bytes(&spout->deferred) > 0) {
            status = emit_deferred(spout);
        } else if (spout->script.process.pid) {
            ask_if_due(spout);
            status = listen_to(spout, true);
        } else {
            status = SPATE_END;
        }
    }
    return status == SPATE_WAIT ? wait_for_script(spout) : status;
}

void shell_spout_ack(spate_task *task, uint64_t number)
{
    (void)number;
    post_command(spout_of(task), "ack", text_queue_pop(&spout_of(task)->ids));
}

void shell_spout_fail(spate_task *task, uint64_t number)
{
    (void)number;
    post_command(spout_of(task), "fail", text_queue_pop(&spout_of(task)->ids));
}

int shell_spout_commit(spate_task *task, uint64_t checkpoint)
{
    (void)checkpoint;
    struct spout *spout = spout_of(task);
    return spout->owed_syncs > spout->is_asked ? deliver_commands(spout, COMMIT_PATIENCE_NS) : SPATE_OK;
}

void shell_spout_cleanup(spate_task *task)
{
    struct spout *spout = spout_of(task);
    spout->script.is_closing = true;
    set_active(spout, false);
    deliver_commands(spout, FAREWELL_PATIENCE_NS);
    script_stop(&spout->script, EXIT_PATIENCE_NS);
    script_fini(&spout->script);
    emitter_fini(&spout->emitter);
    buffer_fini(&spout->ids.bytes);
    buffer_fini(&spout->deferred.bytes);
    free(spout);
}
