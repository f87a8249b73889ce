/* Builds a chain and calls its members. */
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/data/batch.h"
#include "engine/operator/instance.h"
#include "engine/operator/meter.h"
#include "engine/operator/openly.h"

/* So that a burst of processing-time timers does not keep the task from its messages. */
enum {
    MAX_TIMERS_PER_TURN = 4096
};

static _Thread_local spate_task *volatile running_member;

static void set_running_member(spate_task *task)
{
    running_member = task;
    batch_guarded_task = task && task->plan->is_from_library ? task : NULL;
    meter_switch(task ? member_operator_index(task) : METER_NOBODY);
}

const char *chain_running_operator(void)
{
    spate_task *task = running_member;
    return task ? task->plan->name : NULL;
}

static spate_task *find_member(struct chain *chain, const struct plan_operator *plan)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        if (chain->members[i].plan == plan)
            return &chain->members[i];
    }
    return NULL;
}

static void connect_input(struct chain *chain, uint32_t operator_index, uint32_t input_index)
{
    const struct plan *plan = chain->config.plan;
    const struct plan_operator *consumer = &plan->operators[operator_index];
    const struct plan_input *input = &consumer->inputs[input_index];
    if (plan->operators[input->from].stage != chain->config.stage)
        return;
    spate_row *stream = &find_member(chain, &plan->operators[input->from])->streams[input->stream];
    *ARRAY_PUSH(stream->outlets, stream->outlet_count) = (struct outlet){
        .member = find_member(chain, consumer),
        .exit = chain->exit_count,
        .is_direct = input->grouping == GROUPING_DIRECT,
    };
    if (consumer->stage != chain->config.stage)
        *ARRAY_PUSH(chain->exits, chain->exit_count) = (struct chain_exit){operator_index, input_index};
}

static void member_init(spate_task *task, struct chain *chain, const struct plan_operator *plan)
{
    task->chain = chain;
    task->plan = plan;
    task->context = memory_new(1, plan->descriptor.context_size);
    task->watermark = task->event_time = INT64_MIN;
    task->held_watermark = INT64_MAX;
    task->next_tick_ns = NEVER_NS;
    task->origin = chain->config.origin;
    uint32_t index = member_operator_index(task);
    if (chain->config.taps && !samples_are_withheld(chain->config.plan->graph->operators[index], false))
        task->tap = &chain->config.taps[index];
    live_options_init(task);
    streams_init(task);
    state_access_init(task);
}

struct chain *chain_new(const struct chain_config *config)
{
    const struct plan *plan = config->plan;
    const struct plan_stage *stage = &plan->stages[config->stage];
    struct chain *chain = memory_new(1, sizeof *chain);
    chain->config = *config;
    chain->space = (struct key_space){.seed = config->seed, .group_count = plan->key_groups};
    chain->owns_group = memory_new(plan->key_groups, sizeof *chain->owns_group);
    chain->spread = spread_new(chain->space, config->seed + config->task);
    pthread_mutex_init(&chain->backlog.lock, NULL);
    pthread_mutex_init(&chain->connection_lock, NULL);
    chain->barrier = config->barrier;
    chain->member_count = stage->operator_count;
    saver_init(chain);
    chain->members = memory_new(stage->operator_count, sizeof *chain->members);
    for (uint32_t i = 0; i < stage->operator_count; i++)
        member_init(&chain->members[i], chain, &plan->operators[stage->operators[i]]);
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        for (uint32_t input = 0; input < plan->operators[i].input_count; input++)
            connect_input(chain, i, input);
    }
    combiners_init(chain);
    return chain;
}

void chain_close(struct chain *chain)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        if (task->phase == MEMBER_NEW || task->phase == MEMBER_CLOSED)
            continue;
        task->phase = MEMBER_CLOSED;
        spate_task *outer = member_enter(task);
        if (i == 0) {
            pending_fail_all(task);
            spout_close_all_splits(task);
        }
        if (task->plan->descriptor.cleanup)
            task->plan->descriptor.cleanup(task);
        chain->running = outer;
        set_running_member(outer);
    }
}

void chain_free(struct chain *chain)
{
    chain_close(chain);
    for (uint32_t i = 0; i < chain->member_count; i++) {
        streams_fini(&chain->members[i]);
        state_access_fini(&chain->members[i]);
        buffer_fini(&chain->members[i].note);
        buffer_fini(&chain->members[i].sealed_note);
        free(chain->members[i].context);
        free(chain->members[i].metrics);
    }
    live_options_fini(chain);
    board_fini(&chain->board);
    combiners_fini(chain);
    spout_fini(&chain->spout);
    saver_fini(chain);
    chain_drop_previews(chain);
    buffer_fini(&chain->pending.ids);
    for (uint32_t i = 0; i < chain->descriptor_count; i++)
        close(chain->descriptors[i]);
    free(chain->descriptors);
    free(chain->members);
    free(chain->exits);
    free(chain->owns_group);
    spread_free(chain->spread);
    pthread_mutex_destroy(&chain->backlog.lock);
    pthread_mutex_destroy(&chain->connection_lock);
    free(chain);
}

const struct chain_exit *chain_exits(const struct chain *chain, uint32_t *count)
{
    *count = chain->exit_count;
    return chain->exits;
}

const struct error *chain_error(const struct chain *chain)
{
    return chain->error.code ? &chain->error : NULL;
}

bool chain_error_is_final(const struct chain *chain)
{
    return chain->error_is_final;
}

const char *chain_protected_culprit(const struct chain *chain)
{
    return chain->protected_culprit;
}

int chain_stopped(struct chain *chain)
{
    return chain_fail(chain, "it was stopped");
}

spate_task *member_enter(spate_task *task)
{
    spate_task *outer = task->chain->running;
    task->chain->running = task;
    set_running_member(task);
    return outer;
}

int member_leave(spate_task *task, spate_task *outer, const char *callback, int status)
{
    if (status != SPATE_OK)
        spate_fail(task, "its %s callback returned %d", callback, status);
    task->input_batch = NULL;
    task->padded_text.size = 0;
    task->state.current.kind = KEY_NONE;
    streams_flush(task);
    state_access_publish_size(task);
    task->chain->running = outer;
    set_running_member(outer);
    return chain_status(task->chain);
}

int member_call(spate_task *task, const char *name, int (*callback)(spate_task *))
{
    if (!callback)
        return chain_status(task->chain);
    spate_task *outer = member_enter(task);
    return member_leave(task, outer, name, callback(task));
}

static int prepare_member(spate_task *task, const Spate__Checkpoint__Operator *saved)
{
    size_t count = saved ? saved->n_notes : 0;
    struct arena arena = {0};
    struct error error;
    spate_string *notes = arena_new(&arena, count, sizeof *notes);
    for (size_t i = 0; i < count; i++) {
        notes[i] = (spate_string){(const char *)saved->notes[i].data, saved->notes[i].len};
        if (saved->has_snapshot_key_id && note_open(task, &notes[i], &arena, &error)) {
            arena_fini(&arena);
            return give_up_openly(task, "cannot restore its note: %s", error.message);
        }
    }
    task->origin.notes = notes;
    task->origin.note_count = (uint32_t)count;
    int status = member_call(task, "prepare", task->plan->descriptor.prepare);
    task->origin.notes = NULL;
    task->origin.note_count = 0;
    arena_fini(&arena);
    return status;
}

int chain_prepare(struct chain *chain, const Spate__Checkpoint *checkpoint)
{
    if (checkpoint)
        combiners_restore(chain, checkpoint);
    /* Spouts first, so that a missing input fails before a sink has emptied its file. */
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        task->phase = MEMBER_PREPARING;
        if (prepare_member(task, checkpoint ? checkpoint->operators[member_operator_index(task)] : NULL))
            return SPATE_FAILED;
        if (task->plan->descriptor.kind == SPATE_KIND_SPOUT)
            spout_init(task);
        task->phase = MEMBER_RUNNING;
    }
    return chain_status(chain);
}

static int execute_each(spate_task *task, const spate_batch *batch)
{
    int (*execute)(spate_task *, const spate_tuple *) = task->plan->descriptor.execute;
    const enum error_code *failed = &task->chain->error.code;
    spate_tuple tuple = {.batch = batch, .task = task};
    for (uint32_t i = 0; i < batch->width && task->padded_text.size == 0; i++)
        task->padded_text =
            spate_bytes(batch->columns[i]->text, column_text_bytes(batch->columns[i], batch->rows));
    for (uint32_t row = 0; row < batch->rows; row++) {
        task->row = tuple.row = row;
        task->state.current.kind = KEY_OF_ROW;
        int status = execute(task, &tuple);
        if (UNLIKELY(status != SPATE_OK || *failed))
            return status;
    }
    return SPATE_OK;
}

static void take_back_batch(spate_task *task, spate_batch *lent)
{
    task->lent_batch = NULL;
    if (batch_references(lent) < LENT_REFERENCES)
        spate_give_up(task, "it called spate_batch_unref on its input, which is borrowed");
    else
        spate_batch_unref(lent);
}

/* For what it emits when no row is at hand. */
static void note_event_time(spate_task *task, const spate_batch *batch)
{
    if (batch->times)
        task->event_time = MAX_OF(task->event_time, batch->times->ints[batch->rows - 1]);
}

static int execute_rows(spate_task *task, uint32_t input_index, const spate_batch *batch)
{
    const struct plan_input *input = &task->plan->inputs[input_index];
    bool is_lent = task->plan->is_from_library;
    spate_batch *projected =
        input->projection || is_lent ? batch_project(batch, input->projection, input->schema.count) : NULL;
    task->lent_batch = is_lent ? spate_batch_ref(projected) : NULL;
    task->input_batch = batch;
    task->input = input_index;
    task->row = batch->rows - 1;
    task->state.keys_are_filled = task->state.batch_is_resolved = false;
    note_event_time(task, batch);

    spate_task *outer = member_enter(task);
    const spate_batch *seen = projected ? projected : batch;
    if (UNLIKELY(tap_is_leased(task->tap)))
        sample_input(task, input_index, seen);
    const spate_operator *descriptor = &task->plan->descriptor;
    int status;
    if (input_has_partials(input, batch))
        status = task->plan->combining.merge(
            task, seen, batch->columns[batch->width - PARTIAL_EXTRA_FIELDS + PARTIAL_ACCUMULATORS]->text);
    else
        status = descriptor->execute_batch ? descriptor->execute_batch(task, seen) : execute_each(task, seen);
    if (is_lent)
        take_back_batch(task, projected);
    spate_batch_unref(projected);
    member_leave(task, outer, descriptor->execute_batch ? "execute_batch" : "execute", status);
    expiry_sweep(task, batch->rows);
    return chain_status(task->chain);
}

int member_process(spate_task *task, uint32_t input, const spate_batch *batch)
{
    counter_add(&task->rows_in, batch->rows);
    if (!task->plan->diverts_late_rows)
        return execute_rows(task, input, batch);
    spate_batch *on_time = late_rows_divert(task, input, batch);
    int status = on_time->rows && !chain_status(task->chain) ? execute_rows(task, input, on_time)
                                                             : streams_flush(task);
    spate_batch_unref(on_time);
    return status;
}

int chain_end_input(struct chain *chain, uint32_t input)
{
    spate_task *task = &chain->members[0];
    if (!task->plan->descriptor.on_input_end)
        return chain_status(chain);
    spate_task *outer = member_enter(task);
    return member_leave(task, outer, "on_input_end", task->plan->descriptor.on_input_end(task, input));
}

int chain_tell_table(struct chain *chain, uint32_t input, struct table_news news)
{
    spate_task *task = &chain->members[0];
    spate_task *outer = member_enter(task);
    return member_leave(task, outer, "on_table",
                        task->plan->descriptor.on_table(task, input, news.edition, news.is_whole));
}

int chain_push(struct chain *chain, uint32_t input, const spate_batch *batch)
{
    spate_task *head = &chain->members[0];
    spread_sample(chain->spread, &head->plan->inputs[input], batch);
    if (!input_has_partials(&head->plan->inputs[input], batch))
        return member_process(head, input, batch);
    if (partials_admit(head, batch))
        return SPATE_FAILED;
    if (head->plan->combining.merge)
        return execute_rows(head, input, batch);
    note_event_time(head, batch);
    return SPATE_OK;
}

void chain_pass_time(struct chain *chain, int64_t now_ns)
{
    spread_pass_time(chain->spread, now_ns);
}

static int fire_timers(spate_task *task, spate_clock clock, int64_t now, uint64_t limit)
{
    if (!task->plan->descriptor.on_timer || state_timer_next(task->state.keyed, clock) > now)
        return SPATE_OK;
    spate_task *outer = member_enter(task);
    int64_t earlier_event_time = task->event_time, time;
    struct state_entry entry;
    int status = SPATE_OK;
    while (status == SPATE_OK && chain_status(task->chain) == SPATE_OK && limit-- > 0 &&
           state_timer_pop(task->state.keyed, clock, now, &entry, &time)) {
        task->state.current = (struct current_key){KEY_RESOLVED, entry};
        if (clock == SPATE_EVENT_TIME)
            task->event_time = time;
        if (UNLIKELY(task->state.expiry.trailer_bytes))
            expiry_meet_timer(task, clock, time);
        status = task->plan->descriptor.on_timer(task, clock, time);
    }
    task->event_time = MAX_OF(task->event_time, earlier_event_time);
    return member_leave(task, outer, "on_timer", status);
}

static int64_t less_delay(const struct chain *chain, int64_t watermark)
{
    int64_t onward;
    return __builtin_sub_overflow(watermark, chain->members[0].plan->time_delay_ns, &onward) ? INT64_MIN
                                                                                             : onward;
}

int64_t chain_onward_watermark(const struct chain *chain, int64_t watermark)
{
    int64_t onward = less_delay(chain, watermark), held = chain_held_watermark(chain);
    return MIN_OF(onward, held);
}

int chain_advance(struct chain *chain, int64_t watermark)
{
    int64_t onward = less_delay(chain, watermark);
    counter_add(&chain->watermarks_seen, watermark > chain->members[0].watermark);
    /* In chain order, so that what one member's timers emit reaches the next before the watermark does. */
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        int64_t own = i == 0 ? watermark : onward;
        bool rises = own > task->watermark;
        task->watermark = MAX_OF(task->watermark, own);
        if (fire_timers(task, SPATE_EVENT_TIME, task->watermark, UINT64_MAX))
            return SPATE_FAILED;
        if (UNLIKELY(tap_is_leased(task->tap)) && rises)
            sample_mark(task, SAMPLE_KIND(WATERMARK), own);
        task->event_time = MAX_OF(task->event_time, own);
        expiry_advance(task);
        onward = MIN_OF(onward, task->held_watermark);
    }
    for (uint32_t exit = 0; exit < chain->exit_count; exit++) {
        if (combiners_advance_one(chain, exit, onward))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int64_t chain_next_alarm(struct chain *chain)
{
    int64_t next = NEVER_NS;
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        next = MIN_OF(next, task->next_tick_ns);
        if (task->plan->descriptor.on_timer) {
            int64_t timer = state_timer_next(task->state.keyed, SPATE_PROCESSING_TIME);
            next = MIN_OF(next, timer);
        }
    }
    return next;
}

static int run_tick(spate_task *task, int64_t now_ns)
{
    if (task->next_tick_ns > now_ns)
        return SPATE_OK;
    /* Ticks that were missed are not made up for. */
    int64_t missed = (now_ns - task->next_tick_ns) / task->tick_interval_ns;
    task->next_tick_ns += (missed + 1) * task->tick_interval_ns;
    task->is_ticking = true;
    int status = member_call(task, "on_tick", task->plan->descriptor.on_tick);
    task->is_ticking = false;
    return status;
}

int chain_run_alarms(struct chain *chain, int64_t now_ns)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        if (fire_timers(task, SPATE_PROCESSING_TIME, now_ns, MAX_TIMERS_PER_TURN) || run_tick(task, now_ns))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int chain_flush(struct chain *chain)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        if (member_call(&chain->members[i], "flush", chain->members[i].plan->descriptor.flush))
            return SPATE_FAILED;
    }
    return combiners_flush(chain);
}

int chain_flush_at_leisure(struct chain *chain)
{
    chain->flush_may_wait = true;
    int status = chain_flush(chain);
    chain->flush_may_wait = false;
    return status;
}

bool spate_flush_may_wait(const spate_task *task)
{
    return task->chain->flush_may_wait;
}

int chain_finish(struct chain *chain, bool has_input_ended)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        /* One at a time, so that what earlier members emit as they finish is not late. */
        task->watermark = has_input_ended ? INT64_MAX : task->watermark;
        if (fire_timers(task, SPATE_EVENT_TIME, task->watermark, UINT64_MAX))
            return SPATE_FAILED;
        expiry_advance(task);
        if (member_call(task, "flush", task->plan->descriptor.flush) ||
            member_call(task, "finish", task->plan->descriptor.finish))
            return SPATE_FAILED;
        member_drop_vacant_groups(task);
    }
    spate_set_backlog(&chain->members[0], 0);
    return combiners_flush(chain);
}

Spate__TaskMetrics__Operator **chain_describe_members(const struct chain *chain, struct arena *arena)
{
    Spate__TaskMetrics__Operator **members = arena_new(arena, chain->member_count, sizeof *members);
    for (uint32_t i = 0; i < chain->member_count; i++) {
        const spate_task *task = &chain->members[i];
        Spate__TaskMetrics__Operator *counts = members[i] = arena_new(arena, 1, sizeof *counts);
        spate__task_metrics__operator__init(counts);
        counts->rows_in = task->rows_in;
        counts->rows_out = task->rows_out;
        counts->rejected = task->rejected;
        counts->late = task->late;
        counts->state_bytes = task->state_bytes;
        counts->metrics = member_describe_metrics(task, arena, &counts->n_metrics);
        counts->connection = member_describe_connection(task, arena);
    }
    return members;
}

void chain_measure(struct chain *chain, struct arena *arena, Spate__TaskMetrics *metrics)
{
    metrics->n_operators = chain->member_count;
    metrics->operators = chain_describe_members(chain, arena);
    for (uint32_t i = 0; i < chain->member_count; i++)
        member_count_values(&chain->members[i], arena, metrics->operators[i]);
    metrics->tuples = chain_count_tuples(chain, arena);
    uint64_t produced_rows = metrics->operators[0]->rows_out + metrics->operators[0]->rejected;
    metrics->backlog = backlog_read(chain, produced_rows);
    metrics->has_rows_left = backlog_read_rows_left(chain, produced_rows, &metrics->rows_left);
    metrics->has_open_splits = chain_is_spout(chain);
    metrics->open_splits = chain->live_splits;
    const struct plan_operator *head = chain->members[0].plan;
    bool has_spread = chain_is_spout(chain);
    for (uint32_t i = 0; i < head->input_count; i++)
        has_spread |= input_is_spread_by_key(&head->inputs[i]);
    metrics->spread = has_spread ? spread_describe(chain->spread, arena) : NULL;
}
