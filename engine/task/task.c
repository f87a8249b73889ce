/* A task's life, and what it does with each turn. */
#include "engine/base/clock.h"
#include "engine/task/internal.h"

/* One callback may queue this many batches before it has to wait for credit. */
enum {
    MAX_WAITING_BATCHES = 4
};

/* How long operators may keep output in their buffers while the task never runs out of work. */
#define FLUSH_INTERVAL_NS (100 * MILLISECOND_NS)

static int64_t steady_ns(const struct task *task)
{
    return task->host.steady_ns(task->host.context);
}

static int64_t wall_ns(void *context)
{
    const struct task *task = context;
    return task->host.wall_ns(task->host.context);
}

static bool output(void *context, uint32_t exit, const spate_batch *batch, const spate_column *targets)
{
    struct task *task = context;
    router_push_rows(task->router, exit, batch, targets);
    if (!task->host.pause || router_waiting(task->router) <= MAX_WAITING_BATCHES)
        return true;
    int64_t began_ns = steady_ns(task);
    while (router_waiting(task->router) > MAX_WAITING_BATCHES) {
        if (!task->host.pause(task->host.context, TASK_BLOCKED, NEVER_NS) || task_error(task))
            return false;
    }
    task->blocked_ns += steady_ns(task) - began_ns;
    return true;
}

static bool sleep_for(void *context, int64_t duration_ns)
{
    struct task *task = context;
    int64_t began_ns = steady_ns(task);
    for (int64_t slept_ns = 0; task->host.pause && slept_ns < duration_ns;
         slept_ns = steady_ns(task) - began_ns) {
        if (!task->host.pause(task->host.context, TASK_BUSY, duration_ns - slept_ns))
            return false;
    }
    return true;
}

struct task *task_new(const struct task_config *config)
{
    const Spate__Layout *layout = config->layout;
    uint32_t stage = config->place->stage;
    struct task *task = memory_new(1, sizeof *task);
    task->host = config->host;
    task->plan = config->plan;
    task->head = &config->plan->operators[config->plan->stages[stage].operators[0]];
    task->id = config->place->task;
    task->watermark = INT64_MIN;
    task->chain = chain_new(&(struct chain_config){
        .plan = config->plan,
        .stage = stage,
        .task = task->id,
        .seed = layout->seed,
        .start_time_ns = layout->start_time_ns,
        .host = {task, output, sleep_for, wall_ns},
    });
    task->router = router_new(config, task->chain);
    for (size_t i = 0; i < layout->n_tasks; i++)
        inlets_open(task, layout->tasks[i]->stage, layout->tasks[i]->task);
    for (uint32_t group = 0; group < layout->tables[stage]->n_owners; group++) {
        if (layout->tables[stage]->owners[group] == task->id)
            *ARRAY_PUSH(task->first_groups, task->first_group_count) = group;
    }
    return task;
}

void task_close(struct task *task)
{
    chain_close(task->chain);
}

void task_free(struct task *task)
{
    chain_free(task->chain);
    router_free(task->router);
    inlets_free(task);
    handoff_fini(&task->handoff);
    free(task->first_groups);
    free(task);
}

void task_send(struct task *task, uint32_t to_task, struct message content)
{
    content.from_task = task->id;
    content.to_task = to_task;
    task->host.send(task->host.context, message_new(&content));
}

static void take_order(struct task *task, struct order *order)
{
    if (order->kind != SPATE__ORDER__KIND__BARRIER) {
        handoff_take_order(task, order);
    } else if (order->barrier > task->due_barrier) {
        task->due_barrier = order->barrier;
        task->suspends_at_barrier = order->suspend;
    }
}

void task_deliver(struct task *task, struct message *message)
{
    task->delivered_count++;
    switch (message->kind) {
    case MESSAGE_CREDIT:
        router_take_credit(task->router, message);
        break;
    case MESSAGE_DRAINED:
        router_take_drained(task->router);
        break;
    case MESSAGE_READY:
    case MESSAGE_STATE_PART:
    case MESSAGE_STATE_END:
        handoff_take_message(task, message);
        break;
    case MESSAGE_ORDER:
        take_order(task, message->order);
        break;
    default:
        inlets_enqueue(task, message);
        return;
    }
    message_free(message);
}

int task_advance(struct task *task, int64_t watermark)
{
    if (watermark <= task->watermark)
        return SPATE_OK;
    atomic_store_explicit(&task->watermark, watermark, memory_order_relaxed);
    if (chain_advance(task->chain, watermark))
        return SPATE_FAILED;
    router_punctuate(task->router, MESSAGE_WATERMARK, 0, watermark);
    return SPATE_OK;
}

int64_t task_begin_rows(struct task *task)
{
    /* What timers emitted says nothing of the work that a row makes. */
    router_discount_load(task->router);
    task->blocked_ns = 0;
    return steady_ns(task);
}

void task_end_rows(struct task *task, int64_t began_ns, uint32_t rows, size_t bytes)
{
    pace_record(task, rows, bytes, steady_ns(task) - began_ns - task->blocked_ns);
}

/* ---- The kinds of work. Each returns whether there was any. ---- */

static bool start(struct task *task)
{
    if (task->life != LIFE_NEW)
        return false;
    task->life = task->first_group_count ? LIFE_RUNNING : LIFE_JOINING;
    if (chain_prepare(task->chain) == SPATE_OK)
        chain_adopt_groups(task->chain, task->first_groups, task->first_group_count);
    return true;
}

static bool pass_barrier(struct task *task)
{
    if (task->due_barrier == task->aligned_barrier || !inlets_are_at_barrier(task))
        return false;
    if (task->life == LIFE_RUNNING && chain_flush(task->chain))
        return true;
    task->aligned_barrier = task->due_barrier;
    task->is_suspended = task->suspends_at_barrier;
    router_punctuate(task->router, MESSAGE_BARRIER, task->aligned_barrier, task->is_suspended);
    for (uint32_t i = 0; i < task->inlet_count; i++)
        task->inlets[i]->is_at_barrier = false;
    task_report(task, SPATE__TASK_REPORT__KIND__ALIGNED, task->aligned_barrier);
    return true;
}

static bool is_active(const struct task *task)
{
    return task->life == LIFE_RUNNING && !task->is_suspended;
}

static int64_t next_alarm(struct task *task)
{
    return is_active(task) ? chain_next_alarm(task->chain) : NEVER_NS;
}

static bool run_alarms(struct task *task)
{
    int64_t due_ns = next_alarm(task);
    if (due_ns == NEVER_NS)
        return false;
    int64_t now_ns = wall_ns(task);
    return due_ns <= now_ns && chain_run_alarms(task->chain, now_ns) == SPATE_OK;
}

static bool pull_from_spout(struct task *task, struct task_wait *wait)
{
    if (!is_active(task) || task->spout_has_ended)
        return false;
    struct spout_turn turn;
    int64_t began_ns = task_begin_rows(task);
    int status = chain_pull(task->chain, pace_rows_wanted(task), &turn);
    if (status == SPATE_FAILED)
        return true;
    if (turn.rows > 0)
        task_end_rows(task, began_ns, turn.rows, 0);
    if (!handoff_is_receiving(&task->handoff))
        task_advance(task, turn.watermark);
    task->spout_has_ended = status == SPATE_END;
    if (status != SPATE_WAIT)
        return true;
    if (turn.rows > 0)
        task->has_unflushed_output = true;
    *wait = (struct task_wait){turn.wake_at_ns, turn.descriptor};
    return false;
}

static bool finish(struct task *task)
{
    bool has_ended = task_is_spout(task) ? task->spout_has_ended : inlets_have_ended(task);
    if (!is_active(task) || task->handoff.phase != HANDOFF_NONE || !has_ended)
        return false;
    /* Set first: a handoff must be refused from the first final row on. */
    task->life = LIFE_FINISHED;
    if (chain_advance(task->chain, INT64_MAX) == SPATE_OK && chain_finish(task->chain) == SPATE_OK) {
        router_punctuate(task->router, MESSAGE_END, 0, 0);
        task_report(task, SPATE__TASK_REPORT__KIND__FINISHED, 0);
    }
    return true;
}

static void flush(struct task *task, bool is_busy)
{
    task->has_unflushed_output |= is_busy;
    if (!task->has_unflushed_output || task->life != LIFE_RUNNING)
        return;
    int64_t now_ns = steady_ns(task);
    if (is_busy && now_ns - task->flushed_at_ns < FLUSH_INTERVAL_NS)
        return;
    task->flushed_at_ns = now_ns;
    task->has_unflushed_output = chain_flush(task->chain) != SPATE_OK;
}

static bool work(struct task *task, struct task_wait *wait)
{
    if (start(task) || handoff_proceed(task) || pass_barrier(task))
        return true;
    if (router_waiting(task->router) > 0 || task->life == LIFE_RETIRING)
        return false;
    /* Both get their turn, so that neither alarms nor rows can starve the other. */
    bool ran_alarms = run_alarms(task);
    if (task_error(task))
        return true;
    bool had_input = task_is_spout(task) ? pull_from_spout(task, wait) : inlets_consume(task);
    return had_input || ran_alarms || finish(task);
}

enum task_activity task_turn(struct task *task, struct task_wait *wait)
{
    *wait = (struct task_wait){.until_wall_ns = NEVER_NS, .descriptor = -1};
    uint64_t delivered = task->delivered_count;
    bool is_busy = !task_error(task) && work(task, wait);
    if (!task_error(task))
        flush(task, is_busy);
    if (task_error(task))
        return TASK_FAILED;
    /* A message that came during a pause has not been looked at yet. */
    if (is_busy || delivered != task->delivered_count)
        return TASK_BUSY;
    if (router_waiting(task->router) > 0)
        return TASK_BLOCKED;
    int64_t alarm_ns = next_alarm(task);
    wait->until_wall_ns = MIN_OF(wait->until_wall_ns, alarm_ns);
    return task->life == LIFE_RETIRING ? TASK_RETIRED : TASK_IDLE;
}

const struct error *task_error(const struct task *task)
{
    return chain_error(task->chain);
}

const struct chain *task_chain(const struct task *task)
{
    return task->chain;
}

int64_t task_read_watermark(const struct task *task)
{
    return task->watermark;
}
