/* A task's input: a queue per channel, consumed in turns. */
#include "engine/base/clock.h"
#include "engine/data/batch.h"
#include "engine/task/internal.h"

/* Longer than the usual time between barriers, which let rows through anyway. */
#define LET_THROUGH_INTERVAL_NS (2 * SECOND_NS)

void inlets_open(struct task *task, uint32_t from_stage, uint32_t from_task)
{
    for (uint32_t input = 0; input < task->head->input_count; input++) {
        if (task->plan->operators[task->head->inputs[input].from].stage != from_stage)
            continue;
        struct inlet *inlet = memory_new(1, sizeof *inlet);
        *inlet = (struct inlet){.task = from_task,
                                .input = input,
                                .watermark = task->watermark,
                                .granted_bytes = 1,
                                .granted_batches = MAX_BATCHES_IN_FLIGHT};
        *ARRAY_PUSH(task->inlets, task->inlet_count) = inlet;
    }
    tables_count_loading(task);
}

static void inlet_free(struct inlet *inlet)
{
    queue_clear(&inlet->queue);
    queue_clear(&inlet->parked);
    message_free(inlet->deferred_watermark);
    message_free(inlet->deferred_end);
    free(inlet);
}

void inlets_free(struct task *task)
{
    for (uint32_t i = 0; i < task->inlet_count; i++)
        inlet_free(task->inlets[i]);
    free(task->inlets);
}

static struct inlet *find_inlet(const struct task *task, uint32_t from_task, uint32_t input)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if (task->inlets[i]->task == from_task && task->inlets[i]->input == input)
            return task->inlets[i];
    }
    return NULL;
}

static bool rows_fit(const struct task *task, const struct message *message)
{
    const struct plan_input *input = &task->head->inputs[message->input];
    const struct plan_stream *stream = &task->plan->operators[input->from].streams[input->stream];
    return batch_matches(message->batch,
                         input_has_partials(input, message->batch) ? &input->partials : &stream->schema) &&
           stream->has_times == (message->batch->times != NULL);
}

void inlets_enqueue(struct task *task, struct message *message)
{
    struct inlet *inlet = find_inlet(task, message->from_task, message->input);
    if (!inlet || (message->kind == MESSAGE_ROWS && !rows_fit(task, message))) {
        chain_fail(task->chain, "task %u sent it a message that does not fit the topology",
                   message->from_task);
        message_free(message);
        return;
    }
    inlet->transit.round_trip_ns = message->round_trip_ns;
    /* Watermarks need no credit, so those that wait in a row are merged. */
    struct message *last = inlet->queue.last;
    if (message->kind == MESSAGE_WATERMARK && last && last->kind == MESSAGE_WATERMARK) {
        last->value = message->value;
        last->id = message->id;
        message_free(message);
        return;
    }
    /* Parking can divide a batch; this says which part stands for it in the count of batches. */
    if (message->kind == MESSAGE_ROWS)
        message->id = 1;
    queue_push(&inlet->queue, message);
}

static const struct plan_input *input_of(const struct task *task, const struct inlet *inlet)
{
    return &task->head->inputs[inlet->input];
}

static void follow_watermarks(struct task *task)
{
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    bool has_idle_inlet = false, has_exhausted_inlet = false, has_other_input = false,
         has_timed_input = false;
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        const struct inlet *inlet = task->inlets[i];
        if (!input_of(task, inlet)->holds_time) {
            has_other_input |= !inlet->has_ended;
            continue;
        }
        has_timed_input = true;
        has_exhausted_inlet |= inlet->watermark == WATERMARK_EXHAUSTED && !inlet->has_ended;
        if (inlet->watermark == WATERMARK_EXHAUSTED)
            continue;
        highest = MAX_OF(highest, inlet->watermark);
        has_idle_inlet |= inlet->is_idle && !inlet->has_ended;
        if (!inlet->has_ended && !inlet->is_idle)
            lowest = MIN_OF(lowest, inlet->watermark);
    }
    if (task->loading_inlets > 0 || !has_timed_input)
        return;
    /* Once all input has ended, the last rise comes with finishing, which a handoff can hold back. */
    if (lowest != INT64_MAX)
        task_advance_or_idle(task, lowest, false);
    else if (has_idle_inlet)
        task_advance_or_idle(task, highest, true);
    else if (has_other_input && !has_exhausted_inlet)
        task_advance_or_idle(task, INT64_MAX - 1, false);
}

/* After one of its inlets has ended or gone. */
static void note_ending(struct task *task, uint32_t input)
{
    if (tables_take_news(task, input, (struct table_news){.is_whole = true}))
        return;
    bool has_ended = true;
    for (uint32_t i = 0; i < task->inlet_count; i++)
        has_ended &= task->inlets[i]->input != input || task->inlets[i]->has_ended;
    if (!has_ended || task->life == LIFE_FINISHED || chain_end_input(task->chain, input) == SPATE_OK)
        follow_watermarks(task);
}

static void consume_rows(struct task *task, struct inlet *inlet, const struct message *message)
{
    int64_t began_ns = task_begin_rows(task);
    if (chain_push(task->chain, inlet->input, message->batch))
        return;
    task_end_rows(task, began_ns, message->batch->rows, message);
    pace_return_credit(task, inlet, (uint64_t)message->value, message->id);
}

static void close_inlet(struct task *task, struct inlet *inlet, uint32_t step_id)
{
    uint32_t from_task = inlet->task, input = inlet->input;
    bool has_others = false;
    for (uint32_t i = task->inlet_count; i-- > 0;) {
        if (task->inlets[i] == inlet)
            ARRAY_REMOVE(task->inlets, task->inlet_count, i);
        else
            has_others |= task->inlets[i]->task == from_task;
    }
    inlet_free(inlet);
    if (!has_others)
        task_report(task, SPATE__TASK_REPORT__KIND__REMOVED, step_id);
    note_ending(task, input);
}

static void consume(struct task *task, struct inlet *inlet, const struct message *message)
{
    switch (message->kind) {
    case MESSAGE_ROWS:
        consume_rows(task, inlet, message);
        break;
    case MESSAGE_WATERMARK:
        inlet->watermark = MAX_OF(inlet->watermark, message->value);
        inlet->is_idle = message->id;
        follow_watermarks(task);
        break;
    case MESSAGE_HOLD:
        inlet->watermark = task->watermark;
        inlet->is_idle = inlet->is_loaded = false;
        tables_count_loading(task);
        break;
    case MESSAGE_TABLE:
        inlet->is_loaded |= message->id != 0;
        if (tables_take_news(task, inlet->input, (struct table_news){message->value, message->id}) ==
            SPATE_OK)
            follow_watermarks(task);
        break;
    case MESSAGE_END:
        inlet->has_ended = true;
        note_ending(task, inlet->input);
        break;
    case MESSAGE_BARRIER:
        inlet->is_at_barrier = true;
        task->barriers.due = message->id;
        task->barriers.flags = (uint32_t)message->value;
        break;
    case MESSAGE_COMMAND:
        task->commands++;
        handoff_take_command(task, inlet, message->id);
        break;
    case MESSAGE_DRAIN:
        task_send(task, inlet->task, (struct message){.kind = MESSAGE_DRAINED, .id = message->id});
        break;
    default:
        assert(message->kind == MESSAGE_CLOSE);
        close_inlet(task, inlet, message->id);
    }
}

/* A barrier or a handoff needs every input to move, so it lets through what is in flight. */
static bool is_loading_first(const struct task *task)
{
    if (task->loading_inlets == 0 || task->handoff.phase != HANDOFF_NONE)
        return false;
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if (task->inlets[i]->is_at_barrier)
            return false;
    }
    return true;
}

/* A handoff of an earlier stage needs rows to move too, and cannot say so past the rows that wait for credit.
 */
static void let_some_through(struct task *task)
{
    if (!task->let_through_at_ns || task->host.wall_ns(task->host.context) < task->let_through_at_ns)
        return;
    task->let_through_at_ns = 0;
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        struct inlet *inlet = task->inlets[i];
        inlet->let_through = 0;
        for (const struct message *message = inlet->queue.first; message; message = message->next)
            inlet->let_through += message->kind == MESSAGE_ROWS;
    }
}

static bool waits_for_table(struct task *task, struct inlet *inlet)
{
    if (!input_of(task, inlet)->waits_for_tables || inlet->queue.first->kind != MESSAGE_ROWS)
        return false;
    if (inlet->let_through > 0) {
        inlet->let_through--;
        return false;
    }
    if (!task->let_through_at_ns)
        task->let_through_at_ns = task->host.wall_ns(task->host.context) + LET_THROUGH_INTERVAL_NS;
    return true;
}

bool inlets_consume(struct task *task)
{
    bool is_loading = is_loading_first(task);
    if (is_loading)
        let_some_through(task);
    else
        task->let_through_at_ns = 0;
    for (uint32_t tried = 0; tried < task->inlet_count; tried++) {
        task->next_inlet = task->next_inlet + 1 < task->inlet_count ? task->next_inlet + 1 : 0;
        struct inlet *inlet = task->inlets[task->next_inlet];
        if (!inlet->queue.first || inlet->is_at_barrier || (is_loading && waits_for_table(task, inlet)))
            continue;
        struct message *message = handoff_filter(task, inlet, queue_pop(&inlet->queue));
        if (message)
            consume(task, inlet, message);
        message_free(message);
        return true;
    }
    return false;
}

bool inlets_have_ended(const struct task *task)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if (!task->inlets[i]->has_ended)
            return false;
    }
    return true;
}

bool inlets_are_at_barrier(const struct task *task)
{
    for (uint32_t i = 0; i < task->inlet_count; i++) {
        if (!task->inlets[i]->is_at_barrier)
            return false;
    }
    return true;
}
