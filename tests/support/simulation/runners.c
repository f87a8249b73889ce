/* Stands in for workers and for a runner's loop. */
#include <check.h>

#include "tests/support/simulation/internal.h"
#include "worker/runner/deployment.h"

#define METRICS_INTERVAL_NS (250 * MILLISECOND_NS)

static struct buffer pack(const ProtobufCMessage *message)
{
    struct buffer bytes = {0};
    char *room = buffer_reserve(&bytes, protobuf_c_message_get_packed_size(message));
    bytes.size = protobuf_c_message_pack(message, (uint8_t *)room);
    return bytes;
}

static void transmit_up(struct fake_runner *runner, struct event event)
{
    event.runner = runner;
    event_transmit(runner->simulation, 2 * (uint64_t)runner->number, event);
}

static void transmit_down(struct fake_runner *runner, struct event event)
{
    event.runner = runner;
    event_transmit(runner->simulation, 2 * (uint64_t)runner->number + 1, event);
}

/* ---- To the job ---- */

static void reach_job(struct simulation *simulation, struct event *event)
{
    Spate__FromRunner *message =
        spate__from_runner__unpack(NULL, event->bytes.size, (uint8_t *)event->bytes.data);
    job_receive(simulation->job, simulation->now_ns, event->runner->worker, event->runner->attempt, message);
    spate__from_runner__free_unpacked(message, NULL);
}

static void tell(struct fake_runner *runner, Spate__FromRunner message)
{
    message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__from_runner__descriptor);
    transmit_up(runner, (struct event){.happen = reach_job, .bytes = pack(&message.base)});
}

static void tell_metrics(struct fake_runner *runner)
{
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    metrics.tasks = arena_new(&arena, runner->task_count, sizeof *metrics.tasks);
    for (; metrics.n_tasks < runner->task_count; metrics.n_tasks++)
        metrics.tasks[metrics.n_tasks] = fake_task_describe(runner->tasks[metrics.n_tasks], &arena);
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_METRICS, .metrics = &metrics});
    arena_fini(&arena);
}

static void tell_metrics_regularly(struct simulation *simulation, struct event *event)
{
    if (event->runner->has_exited)
        return;
    tell_metrics(event->runner);
    event_schedule(simulation, METRICS_INTERVAL_NS, *event);
}

void fake_runner_report(struct fake_runner *runner, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id)
{
    if (kind == SPATE__TASK_REPORT__KIND__SHIPPED)
        tell_metrics(runner);
    Spate__TaskReport report = {PROTOBUF_C_MESSAGE_INIT(&spate__task_report__descriptor), kind, task, true,
                                id};
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_REPORT, .report = &report});
}

void fake_runner_fail(struct fake_runner *runner, const struct error *error)
{
    Spate__FromRunner__Failure failure = SPATE__FROM_RUNNER__FAILURE__INIT;
    failure.message = (char *)error->message;
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_FAILURE, .failure = &failure});
}

static void reach_job_with_exit(struct simulation *simulation, struct event *event)
{
    job_runner_exited(simulation->job, simulation->now_ns, event->runner->worker, event->runner->attempt,
                      event->number ? "it was killed by SIGKILL" : NULL);
}

void fake_runner_stop(struct fake_runner *runner)
{
    for (uint32_t i = 0; i < runner->task_count; i++)
        fake_task_stop(runner->tasks[i]);
}

static void exit_runner(struct fake_runner *runner, bool is_killed)
{
    if (runner->has_exited)
        return;
    fake_runner_stop(runner);
    if (!is_killed)
        tell_metrics(runner);
    runner->has_exited = true;
    transmit_up(runner, (struct event){.happen = reach_job_with_exit, .number = is_killed});
}

/* ---- From the job ---- */

static void start_tasks(struct fake_runner *runner)
{
    for (uint32_t i = 0; runner->is_started && i < runner->task_count; i++)
        fake_task_start(runner->tasks[i]);
}

static void apply_layout(struct fake_runner *runner, Spate__ToRunner *message)
{
    struct simulation *simulation = runner->simulation;
    if (runner->layout)
        spate__to_runner__free_unpacked(runner->layout, NULL);
    runner->layout = message;
    const Spate__Layout *layout = message->layout;
    struct error error;
    if (layout_validate(layout, simulation->plan, &error))
        ck_abort_msg("%s", error.message);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        bool exists = place->task < simulation->task_id_count && simulation->task_of_id[place->task];
        if (!exists && strcmp(place->worker, runner->worker) == 0) {
            struct fake_task *task = fake_task_new(runner, place);
            *ARRAY_PUSH(runner->tasks, runner->task_count) = task;
        }
    }
    start_tasks(runner);
    Spate__FromRunner__Configured configured = SPATE__FROM_RUNNER__CONFIGURED__INIT;
    configured.version = layout->version;
    tell(runner,
         (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_CONFIGURED, .configured = &configured});
}

static void pass_order(struct fake_runner *runner, const Spate__Order *order)
{
    struct message *message;
    struct error error;
    if (order_to_message(order, runner->layout->layout, &message, &error))
        ck_abort_msg("%s", error.message);
    fake_task_post(runner->simulation->task_of_id[order->task], message);
}

static void reach_runner(struct simulation *simulation, struct event *event)
{
    struct fake_runner *runner = event->runner;
    if (runner->has_exited)
        return;
    Spate__ToRunner *message =
        spate__to_runner__unpack(NULL, event->bytes.size, (uint8_t *)event->bytes.data);
    if (message->body_case == SPATE__TO_RUNNER__BODY_LAYOUT) {
        apply_layout(runner, message);
        return;
    }
    if (message->body_case == SPATE__TO_RUNNER__BODY_START) {
        runner->is_started = true;
        start_tasks(runner);
        event_schedule(simulation, METRICS_INTERVAL_NS,
                       (struct event){.happen = tell_metrics_regularly, .runner = runner});
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_ORDER) {
        pass_order(runner, message->order);
    } else {
        exit_runner(runner, false);
    }
    spate__to_runner__free_unpacked(message, NULL);
}

static struct fake_runner *find_runner(const struct simulation *simulation, const char *worker,
                                       uint32_t attempt)
{
    for (uint32_t i = simulation->runner_count; i-- > 0;) {
        if (simulation->runners[i]->attempt == attempt && strcmp(simulation->runners[i]->worker, worker) == 0)
            return simulation->runners[i];
    }
    ck_abort_msg("the job addressed a runner on %s that it never started", worker);
    abort();
}

void fake_runner_send(void *context, const char *worker, uint32_t attempt, const Spate__ToRunner *message)
{
    transmit_down(find_runner(context, worker, attempt),
                  (struct event){.happen = reach_runner, .bytes = pack(&message->base)});
}

static void boot(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    Spate__FromRunner__Listening listening = SPATE__FROM_RUNNER__LISTENING__INIT;
    tell(event->runner,
         (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_LISTENING, .listening = &listening});
}

void fake_runner_start(void *context, const char *worker, uint32_t attempt)
{
    struct simulation *simulation = context;
    struct fake_runner *runner = memory_new(1, sizeof *runner);
    *runner = (struct fake_runner){.simulation = simulation,
                                   .worker = string_copy(worker),
                                   .attempt = attempt,
                                   .number = simulation->runner_count};
    *ARRAY_PUSH(simulation->runners, simulation->runner_count) = runner;
    transmit_down(runner, (struct event){.happen = boot});
}

static void die(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    exit_runner(event->runner, true);
}

void fake_runner_kill(void *context, const char *worker, uint32_t attempt)
{
    transmit_down(find_runner(context, worker, attempt), (struct event){.happen = die});
}

void fake_runner_free(struct fake_runner *runner)
{
    for (uint32_t i = 0; i < runner->task_count; i++)
        fake_task_free(runner->tasks[i]);
    if (runner->layout)
        spate__to_runner__free_unpacked(runner->layout, NULL);
    free(runner->tasks);
    free(runner->worker);
    free(runner);
}
