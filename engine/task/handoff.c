/* A task's part in one step of a handoff: as the giver, the receiver, or a task before or after them.
 * docs/architecture.md describes the protocol. */
#include "engine/task/internal.h"

enum {
    STATE_PART_BYTES = 256 << 10
};

void handoff_fini(struct handoff *handoff)
{
    free(handoff->step.groups);
    handoff->step.groups = NULL;
    buffer_fini(&handoff->parcel);
    handoff->phase = HANDOFF_NONE;
    handoff->has_move = handoff->has_peer_word = false;
}

bool handoff_is_receiving(const struct handoff *handoff)
{
    return handoff->phase >= HANDOFF_RECEIVER_PREVIEWING;
}

/* ---- Orders. They can arrive in the middle of an operator's callback, so they call none. ---- */

static void prepare(struct task *task, struct step *step)
{
    struct handoff *handoff = &task->handoff;
    bool is_giver = step->from_task == task->id, is_receiver = step->to_task == task->id;
    if (step->id > handoff->prepared_id) {
        /* Its keys' last rows are out, so nothing that it takes or gives could be finished exactly once. */
        if ((is_giver || is_receiver) && task->life == LIFE_FINISHED) {
            task_report(task, SPATE__TASK_REPORT__KIND__REFUSED, step->id);
            return;
        }
        handoff->prepared_id = step->id;
        if (is_giver || is_receiver) {
            assert(handoff->phase == HANDOFF_NONE);
            handoff->phase = is_giver ? HANDOFF_GIVER_WAITING : HANDOFF_RECEIVER_PREVIEWING;
            handoff->prepared_at_ns = task->host.steady_ns(task->host.context);
            handoff->step = *step;
            step->groups = NULL;
            if (is_receiver)
                task_send(task, step->from_task,
                          (struct message){.kind = MESSAGE_WANT_PREVIEW, .id = step->id});
        } else if (step->to_is_new) {
            inlets_open(task, step->stage, step->to_task);
        }
    }
    if (handoff->phase != HANDOFF_RECEIVER_PREVIEWING)
        task_report(task, SPATE__TASK_REPORT__KIND__PREPARED, step->id);
}

static void move(struct task *task, const struct step *step)
{
    struct handoff *handoff = &task->handoff;
    if (step->id > handoff->moved_id) {
        handoff->moved_id = step->id;
        if (step->from_task == task->id)
            handoff->has_move = true;
        else
            router_move(task->router, step);
    }
    task_report(task, SPATE__TASK_REPORT__KIND__MOVED, step->id);
}

static void cancel(struct task *task, uint32_t step_id)
{
    if (task->handoff.phase == HANDOFF_GIVER_WAITING && task->handoff.step.id == step_id)
        handoff_fini(&task->handoff);
    task_report(task, SPATE__TASK_REPORT__KIND__CANCELLED, step_id);
}

void handoff_take_order(struct task *task, struct order *order)
{
    if (order->kind == SPATE__ORDER__KIND__PREPARE)
        prepare(task, &order->step);
    else if (order->kind == SPATE__ORDER__KIND__MOVE)
        move(task, &order->step);
    else
        cancel(task, order->step.id);
}

/* ---- Messages ---- */

static void fail_out_of_turn(struct task *task, uint32_t from_task, uint32_t step_id)
{
    chain_fail(task->chain, "task %u sent it a message of handoff step %u out of turn", from_task, step_id);
}

static bool is_expected(enum handoff_phase phase, enum message_kind kind)
{
    if (kind == MESSAGE_READY || kind == MESSAGE_WANT_PREVIEW)
        return phase == HANDOFF_GIVER_WAITING;
    return (phase == HANDOFF_RECEIVER_PREVIEWING && kind != MESSAGE_STATE_END) ||
           (phase == HANDOFF_RECEIVER_READY && kind != MESSAGE_PREVIEW_END);
}

void handoff_take_message(struct task *task, const struct message *message)
{
    struct handoff *handoff = &task->handoff;
    if (!is_expected(handoff->phase, message->kind) || handoff->step.id != message->id) {
        fail_out_of_turn(task, message->from_task, message->id);
    } else if (message->kind == MESSAGE_WANT_PREVIEW) {
        handoff->owes_preview = true;
    } else if (message->kind == MESSAGE_STATE_PART) {
        buffer_append(&handoff->parcel, message->bytes.data, message->bytes.size);
    } else {
        handoff->has_peer_word = true;
        handoff->peer_watermark = message->value;
    }
}

void handoff_take_command(struct task *task, struct inlet *inlet, uint32_t step_id)
{
    if (task->handoff.phase == HANDOFF_NONE || task->handoff.step.id != step_id)
        fail_out_of_turn(task, inlet->task, step_id);
    inlet->has_command = true;
}

static struct message *take_rows(const struct message *message, const bool *is_owned, bool wanted)
{
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < message->batch->rows; row++) {
        rows[count] = (uint16_t)row;
        count += is_owned[row] == wanted;
    }
    return message_new(&(struct message){.kind = MESSAGE_ROWS,
                                         .arrived_ns = message->arrived_ns,
                                         .batch = spate_batch_take(message->batch, rows, count)});
}

/* Parks the rows of the groups that are on their way. They keep their share of the credit. */
static struct message *park_moving_rows(struct task *task, struct inlet *inlet, struct message *message)
{
    bool is_owned[SPATE_BATCH_ROWS];
    uint32_t rows = message->batch->rows;
    uint32_t owned = chain_mark_owned_rows(task->chain, inlet->input, message->batch, is_owned);
    if (owned == rows)
        return message;
    if (owned == 0) {
        queue_push(&inlet->parked, message);
        return NULL;
    }
    struct message *now = take_rows(message, is_owned, true), *later = take_rows(message, is_owned, false);
    now->value = message->value * owned / rows;
    later->value = message->value - now->value;
    later->id = message->id;
    queue_push(&inlet->parked, later);
    message_free(message);
    return now;
}

static struct message *filter_rows(struct task *task, struct inlet *inlet, struct message *message)
{
    const struct handoff *handoff = &task->handoff;
    enum grouping grouping = task->head->inputs[inlet->input].grouping;
    /* A new task starts from the giver's broadcast state as it was at the command tuples. Until it has that,
     * it can process nothing, and the giver must apply no later broadcast row. */
    if (handoff->step.to_is_new && (handoff_is_receiving(handoff) || grouping == GROUPING_ALL)) {
        queue_push(&inlet->parked, message);
        return NULL;
    }
    bool is_keyed =
        grouping == GROUPING_KEY || grouping == GROUPING_PARTIAL_KEY || grouping == GROUPING_GLOBAL;
    return handoff_is_receiving(handoff) && is_keyed ? park_moving_rows(task, inlet, message) : message;
}

struct message *handoff_filter(struct task *task, struct inlet *inlet, struct message *message)
{
    if (LIKELY(!inlet->has_command))
        return message;
    inlet->parks_all |= message->kind == MESSAGE_TABLE;
    if (inlet->parks_all && (message->kind == MESSAGE_ROWS || message->kind == MESSAGE_TABLE)) {
        queue_push(&inlet->parked, message);
        return NULL;
    }
    if (message->kind == MESSAGE_ROWS)
        return filter_rows(task, inlet, message);
    /* Time must not pass the moving groups' timers and parked rows while neither task can act on them. */
    if (message->kind == MESSAGE_WATERMARK) {
        message_free(inlet->deferred_watermark);
        inlet->deferred_watermark = message;
        return NULL;
    }
    if (message->kind == MESSAGE_END) {
        inlet->deferred_end = message;
        return NULL;
    }
    return message;
}

/* ---- Actions ---- */

static bool has_every_command(const struct task *task)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if (!task->inlets[i]->has_command)
            return false;
    }
    return true;
}

static void resume_inlets(struct task *task)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        struct inlet *inlet = task->inlets[i];
        if (inlet->deferred_watermark)
            queue_push(&inlet->parked, inlet->deferred_watermark);
        if (inlet->deferred_end)
            queue_push(&inlet->parked, inlet->deferred_end);
        inlet->deferred_watermark = inlet->deferred_end = NULL;
        inlet->has_command = inlet->parks_all = false;
        queue_move_to_front(&inlet->queue, &inlet->parked);
    }
}

/* The groups leave the operators before the drain, so that no timer emits for them after it. */
static void pack_state(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    const struct step *step = &handoff->step;
    /* A spout's watermark says how far its own splits have come, so it never takes on another's. */
    if (!task_is_spout(task) && task_advance(task, handoff->peer_watermark))
        return;
    if (task_settle(task, false))
        return;
    handoff->peer_watermark = task->watermark;
    chain_release_groups(task->chain, step->groups, step->group_count, &handoff->parcel);
    if (step->to_is_new)
        chain_copy_broadcast_state(task->chain, &handoff->parcel);
    router_punctuate(task->router, MESSAGE_DRAIN, step->id, 0);
    handoff->phase = HANDOFF_GIVER_DRAINING;
    resume_inlets(task);
}

static void retire(struct task *task, uint32_t step_id)
{
    task->life = LIFE_RETIRING;
    /* It has no keys left, but an operator may hold results of its own. */
    if (chain_finish(task->chain, false))
        return;
    /* The next checkpoint covers what it wrote, and will not find it there. */
    chain_skip_saving(task->chain);
    if (!task_error(task))
        router_punctuate(task->router, MESSAGE_CLOSE, step_id, 0);
}

static void send_parcel(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    struct step step = handoff->step;
    for (size_t at = 0; at < handoff->parcel.size; at += STATE_PART_BYTES) {
        struct message part = {.kind = MESSAGE_STATE_PART, .id = step.id};
        buffer_append(&part.bytes, handoff->parcel.data + at,
                      MIN_OF(handoff->parcel.size - at, STATE_PART_BYTES));
        task_send(task, step.to_task, part);
    }
    handoff->parcel.size = 0;
}

static void send_preview(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    const struct step *step = &handoff->step;
    handoff->owes_preview = false;
    chain_write_preview(task->chain, step->groups, step->group_count, &handoff->parcel);
    send_parcel(task);
    task_send(task, step->to_task, (struct message){.kind = MESSAGE_PREVIEW_END, .id = step->id});
}

static void load_preview(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    if (chain_load_preview(task->chain, (spate_string){handoff->parcel.data, handoff->parcel.size}))
        return;
    handoff->parcel.size = 0;
    handoff->has_peer_word = false;
    handoff->phase = HANDOFF_RECEIVER_WAITING;
    task_report(task, SPATE__TASK_REPORT__KIND__PREPARED, handoff->step.id);
}

static void ship_state(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    struct step step = handoff->step;
    send_parcel(task);
    task_send(task, step.to_task,
              (struct message){.kind = MESSAGE_STATE_END, .id = step.id, .value = handoff->peer_watermark});
    handoff_fini(handoff);
    if (step.from_retires)
        retire(task, step.id);
    task_report(task, SPATE__TASK_REPORT__KIND__SHIPPED, step.id);
}

static void say_ready(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    handoff->phase = HANDOFF_RECEIVER_READY;
    task_send(task, handoff->step.from_task,
              (struct message){.kind = MESSAGE_READY, .id = handoff->step.id, .value = task->watermark});
}

/* The splits on their way may be behind this spout's own. Until the giver lets go of them, its watermark
 * keeps later stages from passing them; from then on this task's must. */
static void hold_watermark(struct task *task)
{
    task->watermark = INT64_MIN;
    task->is_idle = false;
    task->said_table = (struct table_news){0};
    router_punctuate(task->router, MESSAGE_HOLD, 0, INT64_MIN);
    router_punctuate(task->router, MESSAGE_DRAIN, task->handoff.step.id, 0);
    task->handoff.phase = HANDOFF_RECEIVER_HOLDING;
}

static void install_state(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    uint32_t step_id = handoff->step.id;
    chain_mark_unsaved(task->chain, handoff->step.groups, handoff->step.group_count);
    if (chain_load_parcel(task->chain, (spate_string){handoff->parcel.data, handoff->parcel.size}) ||
        chain_adopt_groups(task->chain, handoff->step.groups, handoff->step.group_count))
        return;
    task->life = LIFE_RUNNING;
    task->spout_has_ended = task->has_said_exhausted = false;
    handoff->installed_id = step_id;
    if (!task_is_spout(task) && task_advance(task, handoff->peer_watermark))
        return;
    handoff_fini(handoff);
    resume_inlets(task);
    task_report(task, SPATE__TASK_REPORT__KIND__INSTALLED, step_id);
}

bool handoff_proceed(struct task *task)
{
    struct handoff *handoff = &task->handoff;
    if (handoff->owes_preview) {
        send_preview(task);
        return true;
    }
    switch (handoff->phase) {
    case HANDOFF_GIVER_WAITING:
        if (!handoff->has_peer_word || !(task_is_spout(task) ? handoff->has_move : has_every_command(task)))
            return false;
        pack_state(task);
        return true;
    case HANDOFF_GIVER_DRAINING:
        if (!router_is_drained(task->router))
            return false;
        ship_state(task);
        return true;
    case HANDOFF_RECEIVER_PREVIEWING:
        if (!handoff->has_peer_word)
            return false;
        load_preview(task);
        return true;
    case HANDOFF_RECEIVER_WAITING:
        if (!has_every_command(task))
            return false;
        if (task_is_spout(task) && !handoff->step.to_is_new)
            hold_watermark(task);
        else
            say_ready(task);
        return true;
    case HANDOFF_RECEIVER_HOLDING:
        if (!router_is_drained(task->router))
            return false;
        say_ready(task);
        return true;
    case HANDOFF_RECEIVER_READY:
        if (!handoff->has_peer_word)
            return false;
        install_state(task);
        return true;
    default:
        return false;
    }
}
