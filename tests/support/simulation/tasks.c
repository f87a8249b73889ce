/* Stands in for a task's thread, for the transport and for the keeper. */
#include <poll.h>
#include <xxhash.h>

#include "engine/task/wire.h"
#include "tests/support/simulation/fiber.h"
#include "tests/support/simulation/internal.h"
#include "tests/support/simulation/monitor.h"

#define MAX_TURN_GAP_NS (20 * MICROSECOND_NS)
#define DESCRIPTOR_POLL_NS MILLISECOND_NS

enum {
    BACKED_UP_BYTES = 32 << 10
};

struct fake_task {
    struct fake_runner *runner;
    struct simulation *simulation;
    uint32_t id, stage;
    struct task *task;
    struct fiber *fiber;
    struct message_queue mail;
    bool is_started, is_stopping, wakes_on_mail;
    uint64_t wait_number; /* so that the alarm of an earlier wait wakes nothing */
    int64_t drift_ns;
    int64_t cpu_ns; /* the gaps after its busy turns, which stand for their work */
    struct monitor monitor;
    XXH3_state_t *checksum; /* of its open segment */
    enum task_activity activity;
    int64_t began_ns, activity_since_ns, spent_ns[TASK_BLOCKED + 1];
};

static void account(struct fake_task *task, enum task_activity next)
{
    task->spent_ns[task->activity] += task->simulation->now_ns - task->activity_since_ns;
    task->activity = next;
    task->activity_since_ns = task->simulation->now_ns;
}

static void wake(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    if (event->number == event->task->wait_number && !fiber_has_returned(event->task->fiber))
        fiber_resume(event->task->fiber);
}

static void wake_after(struct fake_task *task, int64_t delay_ns)
{
    event_schedule(task->simulation, MAX_OF(delay_ns, 0),
                   (struct event){.happen = wake,
                                  .route = ROUTE_WITHIN,
                                  .runner = task->runner,
                                  .task = task,
                                  .number = task->wait_number});
}

static void wait_for(struct fake_task *task, enum task_activity activity, int64_t timeout_ns,
                     bool wakes_on_mail)
{
    if (!task->is_stopping && !(wakes_on_mail && task->mail.first)) {
        if (timeout_ns != NEVER_NS)
            wake_after(task, timeout_ns);
        task->wakes_on_mail = wakes_on_mail;
        account(task, activity);
        fiber_yield(task->fiber);
        account(task, TASK_BUSY);
        task->wakes_on_mail = false;
        task->wait_number++;
    }
    for (struct message *message; (message = queue_pop(&task->mail));)
        task_deliver(task->task, message);
}

void fake_task_post(struct fake_task *task, struct message *message)
{
    account(task, task->activity);
    message->arrived_ns = task->simulation->now_ns + task->drift_ns - task->spent_ns[TASK_BLOCKED];
    queue_push(&task->mail, message);
    if (task->wakes_on_mail)
        wake_after(task, 0);
    task->wakes_on_mail = false;
}

/* A runner drops what is to or from a task that its layout lacks. */
static void arrive(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    const struct fake_runner *runner = event->runner;
    bool is_lost = event->route == ROUTE_PEER && (runner->has_cut_links || event->sender->has_cut_links ||
                                                  !fake_runner_knows_task(runner, event->message->from_task));
    if (is_lost || fiber_has_returned(event->task->fiber))
        return;
    monitor_note_arrival(&event->task->monitor, event->message);
    fake_task_post(event->task, event->message);
    event->message = NULL;
}

static struct message *through_wire(const struct simulation *simulation, struct message *message)
{
    struct buffer bytes = {0};
    size_t size = wire_size(message);
    wire_encode(message, buffer_reserve(&bytes, size));
    message_free(message);
    struct error error;
    if (wire_decode((spate_string){bytes.data, size}, &message, &error))
        simulation_abort(simulation, "%s", error.message);
    buffer_fini(&bytes);
    return message;
}

static void check_sending(struct fake_task *task, const struct message *message)
{
    struct arena arena = {0};
    uint64_t rows_in = message->kind == MESSAGE_CREDIT
                           ? chain_describe_members(task_chain(task->task), &arena)[0]->rows_in
                           : 0;
    arena_fini(&arena);
    const char *fault = monitor_check_sending(&task->monitor, message, rows_in);
    if (fault)
        simulation_abort(task->simulation, "task %u: %s", task->id, fault);
}

static void send_message(void *context, struct message *message)
{
    struct fake_task *task = context;
    struct simulation *simulation = task->simulation;
    uint32_t to = message->to_task;
    check_sending(task, message);
    simulation->sent_rows += message->batch ? message->batch->rows : 0;
    if (task->runner->has_exited || !fake_runner_knows_task(task->runner, to)) {
        message_free(message);
        return;
    }
    struct fake_task *receiver = fake_runner_find_task(task->runner, to);
    if (!receiver)
        simulation_abort(simulation, "task %u sent a message to task %u, which does not exist", task->id, to);
    bool is_local = receiver->runner == task->runner;
    event_transmit(simulation, (uint64_t)(task->id + 1) << 32 | to, simulation->config.max_delay_ns,
                   (struct event){.happen = arrive,
                                  .route = is_local ? ROUTE_WITHIN : ROUTE_PEER,
                                  .runner = receiver->runner,
                                  .sender = task->runner,
                                  .task = receiver,
                                  .message = is_local ? message : through_wire(simulation, message)});
}

static void report(void *context, Spate__TaskReport__Kind kind, uint32_t id)
{
    struct fake_task *task = context;
    herald_leave_report(&task->runner->herald, (struct task_report){task->id, kind, id});
    herald_tell_news(&task->runner->herald);
}

static void post_notice(void *context, const Spate__Notice *notice)
{
    struct fake_task *task = context;
    herald_leave_post(&task->runner->herald, task->id, notice);
    herald_tell_news(&task->runner->herald);
}

static void send_chunk(struct fake_task *task, const struct snapshot_piece *piece)
{
    if (!task->checksum)
        task->checksum = XXH3_createState();
    if (piece->offset == 0)
        XXH3_64bits_reset(task->checksum);
    XXH3_64bits_update(task->checksum, piece->bytes.data, piece->bytes.size);
    Spate__Chunk chunk = SPATE__CHUNK__INIT;
    chunk.segment = piece->segment;
    chunk.offset = piece->offset;
    chunk.data = (ProtobufCBinaryData){piece->bytes.size, (uint8_t *)piece->bytes.data};
    chunk.has_barrier = true;
    chunk.barrier = piece->barrier;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_CHUNK;
    message.chunk = &chunk;
    control_tell(task->runner, &message);
}

static void send_piece(struct simulation *simulation, struct event *event)
{
    const struct snapshot_piece *piece = event->piece;
    event->runner->unsent_bytes -= piece->bytes.size;
    if (event->runner->has_exited)
        return;
    if (piece->bytes.size > 0)
        send_chunk(event->task, piece);
    if (!piece->saved) {
        simulation->disk.totals.pieces_ahead++;
        return;
    }
    if (piece->saved->segment)
        piece->saved->segment->checksum = XXH3_64bits_digest(event->task->checksum);
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_SAVED;
    message.saved = piece->saved;
    control_tell(event->runner, &message);
}

static void save(void *context, struct snapshot_piece *piece)
{
    struct fake_task *task = context;
    task->runner->unsent_bytes += piece->bytes.size;
    event_transmit(task->simulation, ~(uint64_t)task->runner->number, task->simulation->config.max_disk_ns,
                   (struct event){.happen = send_piece,
                                  .route = ROUTE_WITHIN,
                                  .runner = task->runner,
                                  .task = task,
                                  .piece = piece});
}

static bool saving_is_backed_up(void *context)
{
    const struct fake_task *task = context;
    return task->runner->unsent_bytes > BACKED_UP_BYTES;
}

static int64_t wall_ns(void *context)
{
    const struct fake_task *task = context;
    return task->simulation->epoch_ns + task->simulation->now_ns;
}

static int64_t steady_ns(void *context)
{
    struct fake_task *task = context;
    struct simulation *simulation = task->simulation;
    task->drift_ns +=
        (int64_t)(random_next(&simulation->random) % (uint64_t)(simulation->config.max_turn_ns + 1));
    return simulation->now_ns + task->drift_ns;
}

static int64_t blocked_ns(void *context)
{
    const struct fake_task *task = context;
    return task->spent_ns[TASK_BLOCKED];
}

static bool pause_turn(void *context, enum task_activity activity, int64_t timeout_ns)
{
    struct fake_task *task = context;
    wait_for(task, activity, timeout_ns, true);
    return !task->is_stopping;
}

static void wait_for_work(struct fake_task *task, enum task_activity activity, const struct task_wait *wait)
{
    int64_t timeout_ns =
        wait->until_wall_ns == NEVER_NS ? NEVER_NS : MAX_OF(wait->until_wall_ns, 0) - wall_ns(task);
    if (wait->descriptor >= 0 && !task->simulation->config.ignores_descriptors) {
        /* A descriptor lives in real time, so here the two clocks keep step. */
        poll(&(struct pollfd){.fd = wait->descriptor, .events = POLLIN}, 1,
             DESCRIPTOR_POLL_NS / MILLISECOND_NS);
        timeout_ns = MIN_OF(timeout_ns, DESCRIPTOR_POLL_NS);
    }
    wait_for(task, activity, timeout_ns, true);
}

static void spend_turn(struct fake_task *task)
{
    int64_t gap_ns = 1 + random_below(&task->simulation->random, MAX_TURN_GAP_NS);
    wait_for(task, TASK_BUSY, gap_ns, false);
    task->cpu_ns += gap_ns;
}

static void give_turns(void *context)
{
    struct fake_task *task = context;
    wait_for(task, TASK_BUSY, 0, false);
    while (!task->is_stopping) {
        struct task_wait wait;
        enum task_activity activity = task_turn(task->task, &wait);
        if (activity == TASK_FAILED && !task->is_stopping)
            herald_tell_failure(&task->runner->herald, task_failure_kind(task->task),
                                task_error(task->task)->message);
        if (activity == TASK_FAILED || activity == TASK_RETIRED)
            break;
        if (activity == TASK_BUSY)
            spend_turn(task);
        else
            wait_for_work(task, activity, &wait);
    }
    task_close(task->task);
    account(task, TASK_IDLE);
}

struct fake_task *fake_task_new(struct fake_runner *runner, const Spate__TaskPlace *place)
{
    struct simulation *simulation = runner->simulation;
    struct fake_task *task = memory_new(1, sizeof *task);
    *task = (struct fake_task){
        .runner = runner, .simulation = simulation, .id = place->task, .stage = place->stage};
    task->began_ns = task->activity_since_ns = simulation->now_ns;
    task->activity = TASK_IDLE;
    task->fiber = fiber_new(give_turns, task);
    task->task = task_new(&(struct task_config){
        .plan = simulation->plan,
        .layout = runner->layout->message,
        .snapshot = runner->layout->message->checkpoint ? &runner->snapshot : NULL,
        .place = place,
        .saving_pass_bytes = simulation->config.saving_pass_bytes,
        .host = {.context = task,
                 .send = send_message,
                 .report = report,
                 .post = post_notice,
                 .wall_ns = wall_ns,
                 .steady_ns = steady_ns,
                 .blocked_ns = blocked_ns,
                 .pause = pause_turn,
                 .save = save,
                 .saving_is_backed_up = saving_is_backed_up},
    });
    return task;
}

void fake_task_start(struct fake_task *task)
{
    if (!task->is_started)
        wake_after(task, 0);
    task->is_started = true;
}

void fake_task_stop(struct fake_task *task)
{
    task->is_stopping = true;
    if (!fiber_has_returned(task->fiber))
        fiber_resume(task->fiber);
}

void fake_task_free(struct fake_task *task)
{
    fiber_free(task->fiber);
    task_free(task->task);
    queue_clear(&task->mail);
    monitor_fini(&task->monitor);
    XXH3_freeState(task->checksum);
    free(task);
}

Spate__TaskMetrics *fake_task_describe(struct fake_task *task, struct arena *arena)
{
    Spate__TaskMetrics *metrics = task_describe(task->task, arena);
    account(task, task->activity);
    metrics->elapsed_ns = task->activity_since_ns - task->began_ns;
    metrics->busy_ns = task->spent_ns[TASK_BUSY];
    metrics->blocked_ns = task->spent_ns[TASK_BLOCKED];
    metrics->has_cpu_ns = true;
    metrics->cpu_ns = task->cpu_ns;
    return metrics;
}

Spate__FromRunner__Metrics simulation_measure(struct simulation *simulation, const char *operator_name,
                                              struct arena *arena)
{
    const struct plan *plan = simulation->plan;
    size_t most = 0;
    for (uint32_t i = 0; i < simulation->runner_count; i++)
        most += simulation->runners[i]->task_count;
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    metrics.tasks = arena_new(arena, most, sizeof *metrics.tasks);
    for (uint32_t i = 0; i < simulation->runner_count; i++) {
        for (uint32_t at = 0; at < simulation->runners[i]->task_count; at++) {
            struct fake_task *task = simulation->runners[i]->tasks[at];
            const char *head = plan->operators[plan->stages[task->stage].operators[0]].name;
            if (!fiber_has_returned(task->fiber) && strcmp(head, operator_name) == 0)
                metrics.tasks[metrics.n_tasks++] = fake_task_describe(task, arena);
        }
    }
    return metrics;
}
