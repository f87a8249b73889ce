/* Stands in for a runner's loop and its gatherer. Its herald is the real one. */
#include "tests/support/simulation/internal.h"
#include "worker/runner/deployment.h"

#define METRICS_INTERVAL_NS (250 * MILLISECOND_NS)

struct fake_task *fake_runner_find_task(const struct fake_runner *runner, uint32_t task)
{
    const struct fake_attempt *attempt = &runner->simulation->attempts[runner->attempt];
    return task < attempt->id_count ? attempt->task_of_id[task] : NULL;
}

bool fake_runner_knows_task(const struct fake_runner *runner, uint32_t task)
{
    return runner->layout && task < runner->layout->id_count && runner->layout->has_task[task];
}

static void describe(void *context, uint32_t task, struct arena *arena, Spate__FromRunner__Metrics *metrics)
{
    struct fake_runner *runner = context;
    metrics->tasks = arena_new(arena, runner->task_count, sizeof *metrics->tasks);
    for (uint32_t i = 0; i < runner->task_count; i++) {
        if (task == HERALD_ALL_TASKS || runner->tasks[i] == fake_runner_find_task(runner, task))
            metrics->tasks[metrics->n_tasks++] = fake_task_describe(runner->tasks[i], arena);
    }
}

static void tell(void *context, const Spate__FromRunner *message)
{
    const struct fake_runner *runner = context;
    if (!runner->has_exited)
        control_tell(context, message);
}

struct fake_runner *fake_runner_new(struct simulation *simulation, struct fake_worker *worker,
                                    uint32_t attempt)
{
    struct fake_runner *runner = memory_new(1, sizeof *runner);
    *runner = (struct fake_runner){.simulation = simulation,
                                   .worker = worker,
                                   .attempt = attempt,
                                   .number = simulation->runner_count,
                                   .coordinator = simulation->coordinator};
    herald_init(&runner->herald, (struct herald_host){runner, tell, describe});
    *ARRAY_PUSH(simulation->runners, simulation->runner_count) = runner;
    while (simulation->attempt_count <= attempt)
        (void)ARRAY_PUSH(simulation->attempts, simulation->attempt_count);
    return runner;
}

static void tell_metrics_regularly(struct simulation *simulation, struct event *event)
{
    if (event->runner->has_exited)
        return;
    herald_offer_metrics(&event->runner->herald);
    /* Those of an outage would only pile up, and they are most of what a long one costs. */
    int64_t away_ns = event->runner->worker->away_until_ns - simulation->now_ns;
    event_schedule(simulation, MAX_OF(METRICS_INTERVAL_NS, away_ns), *event);
}

void fake_runner_boot(struct fake_runner *runner)
{
    runner->is_booted = true;
    herald_tell_listening(&runner->herald, NULL);
    event_schedule(runner->simulation, METRICS_INTERVAL_NS,
                   (struct event){.happen = tell_metrics_regularly, .route = ROUTE_WITHIN, .runner = runner});
}

void fake_runner_exit(struct fake_runner *runner, bool is_killed)
{
    if (runner->has_exited)
        return;
    runner->has_exited = runner->was_killed = is_killed;
    for (uint32_t i = 0; i < runner->task_count; i++)
        fake_task_stop(runner->tasks[i]);
    herald_tell_metrics(&runner->herald, HERALD_ALL_TASKS);
    runner->has_exited = true;
    control_tell_exit(runner);
}

void fake_runner_free(struct fake_runner *runner)
{
    for (uint32_t i = 0; i < runner->task_count; i++)
        fake_task_free(runner->tasks[i]);
    for (size_t i = 0; runner->segments && i < runner->snapshot.checkpoint->n_segments; i++)
        free((char *)runner->segments[i].data);
    control_empty_outbox(runner, false);
    herald_fini(&runner->herald);
    free(runner->segments);
    free(runner->tasks);
    free(runner);
}

/* ---- Gathering a checkpoint ---- */

static void verify_segments(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    struct fake_runner *runner = event->runner;
    const Spate__Checkpoint *checkpoint = runner->snapshot.checkpoint;
    struct error error;
    for (size_t i = 0; i < checkpoint->n_segments; i++) {
        if (runner->segments[i].data &&
            segment_verify(checkpoint->segments[i], runner->segments[i], &error)) {
            herald_tell_failure(&runner->herald, SPATE__FROM_RUNNER__FAILURE__KIND__DAMAGE, error.message);
            return;
        }
    }
    herald_tell_configured(&runner->herald, runner->layout->message);
}

static void fetch_segments(struct simulation *simulation, struct event *event)
{
    struct fake_runner *runner = event->runner;
    if (job_state(simulation->job) != JOB_STARTING) /* the job may have let go of this checkpoint */
        return;
    const Spate__Layout *layout = runner->layout->message;
    bool *is_needed = layout_needed_segments(layout, simulation->plan, runner->worker->name);
    for (size_t i = 0; i < layout->checkpoint->n_segments; i++) {
        if (is_needed[i])
            runner->segments[i] = disk_read_segment(simulation, layout->checkpoint->segments[i]->id);
    }
    free(is_needed);
    control_transmit(runner, ROUTE_DOWN, (struct event){.happen = verify_segments});
}

static void begin_gathering(struct fake_runner *runner, const Spate__Checkpoint *checkpoint)
{
    runner->segments = memory_new(checkpoint->n_segments, sizeof *runner->segments);
    runner->snapshot = (struct snapshot){checkpoint, runner->segments};
    control_transmit(runner, ROUTE_UP, (struct event){.happen = fetch_segments});
}

/* ---- Obeying ---- */

static void start_tasks(struct fake_runner *runner)
{
    for (uint32_t i = 0; runner->is_started && i < runner->task_count; i++)
        fake_task_start(runner->tasks[i]);
}

static bool has_task(const struct fake_runner *runner, uint32_t id)
{
    for (uint32_t i = 0; i < runner->task_count; i++) {
        if (runner->tasks[i] == fake_runner_find_task(runner, id))
            return true;
    }
    return false;
}

static void add_task(struct fake_runner *runner, const Spate__TaskPlace *place)
{
    struct fake_attempt *attempt = &runner->simulation->attempts[runner->attempt];
    if (fake_runner_find_task(runner, place->task))
        simulation_abort(runner->simulation, "task %u was placed twice in one attempt", place->task);
    while (attempt->id_count <= place->task)
        (void)ARRAY_PUSH(attempt->task_of_id, attempt->id_count);
    attempt->task_of_id[place->task] = fake_task_new(runner, place);
    *ARRAY_PUSH(runner->tasks, runner->task_count) = attempt->task_of_id[place->task];
}

void fake_runner_apply_layout(struct fake_runner *runner, const struct shared_layout *shared)
{
    if (runner->has_exited || runner->herald.told_failure.code)
        return;
    const Spate__Layout *layout = shared->message;
    runner->layout = shared;
    if (layout->checkpoint)
        begin_gathering(runner, layout->checkpoint);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        if (strcmp(place->worker, runner->worker->name) == 0 && !has_task(runner, place->task))
            add_task(runner, place);
    }
    start_tasks(runner);
    if (!layout->checkpoint)
        herald_tell_configured(&runner->herald, layout);
}

static void pass_order(struct fake_runner *runner, const Spate__Order *order)
{
    struct message *message;
    struct error error;
    if (order_to_message(order, runner->layout ? runner->layout->message : NULL, &message, &error))
        simulation_abort(runner->simulation, "%s", error.message);
    if (!has_task(runner, order->task))
        simulation_abort(runner->simulation, "an order went to task %u, which is not there", order->task);
    fake_task_post(fake_runner_find_task(runner, order->task), message);
}

void fake_runner_obey(struct fake_runner *runner, const Spate__ToRunner *message)
{
    if (message->body_case == SPATE__TO_RUNNER__BODY_EXIT)
        fake_runner_exit(runner, false);
    if (message->body_case == SPATE__TO_RUNNER__BODY_REPEAT)
        herald_repeat(&runner->herald);
    if (runner->has_exited || runner->herald.told_failure.code)
        return;
    if (message->body_case == SPATE__TO_RUNNER__BODY_START) {
        runner->is_started = true;
        start_tasks(runner);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_ORDER) {
        pass_order(runner, message->order);
    }
}
