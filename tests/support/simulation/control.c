/* Stands in for what lies between a job and its runners: placement, workers and the control links. */
#include "tests/support/simulation/internal.h"
#include "worker/runner/deployment.h"

static struct fake_worker *worker_named(const struct simulation *simulation, const char *name)
{
    unsigned long number = strtoul(name + 1, NULL, 10);
    return number < simulation->config.workers ? &simulation->workers[number] : NULL;
}

const char *control_place(void *context, uint32_t stage, const char *preferred, struct error *error)
{
    (void)stage;
    struct simulation *simulation = context;
    uint32_t count = simulation->config.workers;
    unsigned long home = preferred ? strtoul(preferred + 1, NULL, 10) : count;
    if (home < count && !simulation->workers[home].is_given_up)
        return preferred;
    uint32_t first = simulation->config.places_in_turn ? simulation->next_worker++
                                                       : random_below(&simulation->random, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = (first + i) % count;
        if (!simulation->workers[number].is_given_up)
            return simulation->workers[number].name;
    }
    error_format(error, ERROR_NO_PLACEMENT, "there is no worker");
    return NULL;
}

void control_transmit(struct fake_runner *runner, enum route route, struct event event)
{
    event.runner = runner;
    event.route = route;
    event.coordinator = runner->coordinator;
    if (runner->coordinator)
        event_transmit(runner->simulation, 2 * (uint64_t)runner->number + (route != ROUTE_UP),
                       runner->simulation->config.max_delay_ns, event);
    else
        protobuf_free(event.control);
}

bool control_is_connected(const struct simulation *simulation, const struct event *event)
{
    if (!event->coordinator)
        return true;
    if (event->route == ROUTE_UP && event->control && event->runner->keeps_reports)
        return event->runner->coordinator != 0;
    if (event->route == ROUTE_UP)
        return event->coordinator == simulation->coordinator &&
               event->coordinator == event->runner->coordinator;
    /* A runner that has been given up still finds what had reached it before. */
    return event->coordinator == simulation->coordinator ||
           (event->coordinator == event->runner->coordinator &&
            simulation->now_ns < event->runner->deaf_from_ns);
}

/* ---- To the job ---- */

static void deliver(struct fake_runner *runner, const Spate__FromRunner *message)
{
    struct simulation *simulation = runner->simulation;
    if (message->body_case == SPATE__FROM_RUNNER__BODY_CHUNK)
        disk_take_chunk(simulation, runner->attempt, message->chunk);
    if (message->body_case == SPATE__FROM_RUNNER__BODY_REPORT &&
        message->report->kind == SPATE__TASK_REPORT__KIND__MOVED)
        simulation->unanswered_moves -= simulation->unanswered_moves > 0;
    job_receive(simulation->job, simulation->now_ns, runner->worker->name, runner->attempt, message);
}

static void reach_job(struct simulation *simulation, struct event *event)
{
    struct fake_runner *runner = event->runner;
    if (runner->coordinator == simulation->coordinator) {
        deliver(runner, event->control);
        return;
    }
    *ARRAY_PUSH(runner->outbox, runner->outbox_count) = event->control;
    event->control = NULL;
}

void control_empty_outbox(struct fake_runner *runner, bool delivers)
{
    for (size_t i = 0; i < runner->outbox_count; i++) {
        if (delivers)
            deliver(runner, runner->outbox[i]);
        protobuf_free(runner->outbox[i]);
    }
    free(runner->outbox);
    runner->outbox = NULL;
    runner->outbox_count = 0;
}

void control_tell(void *runner, const Spate__FromRunner *message)
{
    control_transmit(runner, ROUTE_UP,
                     (struct event){.happen = reach_job, .control = protobuf_copy(&message->base)});
}

void control_end_runner(struct fake_runner *runner, const char *cause)
{
    struct simulation *simulation = runner->simulation;
    runner->coordinator = 0;
    job_runner_exited(simulation->job, simulation->now_ns, runner->worker->name, runner->attempt, cause);
}

static void reach_job_with_exit(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    control_end_runner(event->runner, event->runner->was_killed ? "it was killed by SIGKILL" : NULL);
}

void control_tell_exit(struct fake_runner *runner)
{
    control_transmit(runner, ROUTE_UP, (struct event){.happen = reach_job_with_exit});
}

/* ---- From the job ---- */

struct fake_runner *control_find_runner(const struct simulation *simulation, const char *worker,
                                        uint32_t attempt)
{
    const struct fake_worker *home = worker_named(simulation, worker);
    for (uint32_t i = simulation->runner_count; i-- > 0;) {
        if (simulation->runners[i]->attempt == attempt && simulation->runners[i]->worker == home)
            return simulation->runners[i];
    }
    simulation_abort(simulation, "the job addressed a runner on %s that it never started", worker);
}

static uint32_t share_layout(struct simulation *simulation, const Spate__Layout *layout)
{
    struct shared_layout *shared =
        simulation->layout_count ? simulation->layouts[simulation->layout_count - 1] : NULL;
    if (shared && shared->coordinator == simulation->coordinator &&
        shared->message->attempt == layout->attempt && shared->message->version == layout->version)
        return simulation->layout_count - 1;
    struct error error;
    if (layout_validate(layout, simulation->plan, &error))
        simulation_abort(simulation, "%s", error.message);
    shared = memory_new(1, sizeof *shared);
    shared->message = protobuf_copy(&layout->base);
    shared->coordinator = simulation->coordinator;
    for (size_t i = 0; i < layout->n_tasks; i++)
        shared->id_count = MAX_OF(shared->id_count, layout->tasks[i]->task + 1);
    shared->has_task = memory_new(shared->id_count, sizeof *shared->has_task);
    for (size_t i = 0; i < layout->n_tasks; i++)
        shared->has_task[layout->tasks[i]->task] = true;
    *ARRAY_PUSH(simulation->layouts, simulation->layout_count) = shared;
    return simulation->layout_count - 1;
}

static void reach_runner(struct simulation *simulation, struct event *event)
{
    if (event->control)
        fake_runner_obey(event->runner, event->control);
    else
        fake_runner_apply_layout(event->runner, simulation->layouts[event->number]);
}

static void note_order(struct simulation *simulation, Spate__Order__Kind kind)
{
    simulation->sent_orders |= 1U << kind;
    simulation->unanswered_moves += kind == SPATE__ORDER__KIND__MOVE;
    if (simulation->unanswered_moves &&
        (kind == SPATE__ORDER__KIND__PREPARE || kind == SPATE__ORDER__KIND__BARRIER))
        simulation_abort(simulation, "the job went on before every task had answered its MOVE");
}

void control_send(void *context, const char *worker, uint32_t attempt, const Spate__ToRunner *message)
{
    struct simulation *simulation = context;
    struct event event = {.happen = reach_runner};
    if (message->body_case == SPATE__TO_RUNNER__BODY_KEEP) /* fake workers keep no copies */
        return;
    if (message->body_case == SPATE__TO_RUNNER__BODY_ORDER)
        note_order(simulation, message->order->kind);
    if (message->body_case == SPATE__TO_RUNNER__BODY_LAYOUT)
        event.number = share_layout(simulation, message->layout);
    else
        event.control = protobuf_copy(&message->base);
    control_transmit(control_find_runner(simulation, worker, attempt), ROUTE_DOWN, event);
}

static void boot(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    fake_runner_boot(event->runner);
}

static void be_refused(struct simulation *simulation, struct event *event)
{
    if (event->runner->coordinator == simulation->coordinator)
        control_end_runner(event->runner, "its worker was lost");
}

void control_start_runner(void *context, const char *worker, uint32_t attempt)
{
    struct simulation *simulation = context;
    if (attempt >= simulation->attempt_count)
        simulation->unanswered_moves = 0;
    struct fake_runner *runner = fake_runner_new(simulation, worker_named(simulation, worker), attempt);
    if (runner->worker->is_given_up)
        event_schedule(simulation, 0, (struct event){.happen = be_refused, .runner = runner});
    else
        control_transmit(runner, ROUTE_TO_WORKER, (struct event){.happen = boot});
}

static void die(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    fake_runner_exit(event->runner, true);
}

void control_kill_runner(void *context, const char *worker, uint32_t attempt)
{
    control_transmit(control_find_runner(context, worker, attempt), ROUTE_TO_WORKER,
                     (struct event){.happen = die});
}

void control_fini(struct simulation *simulation)
{
    for (uint32_t i = 0; i < simulation->runner_count; i++)
        fake_runner_exit(simulation->runners[i], true);
    for (uint32_t i = 0; i < simulation->runner_count; i++)
        fake_runner_free(simulation->runners[i]);
    for (uint32_t i = 0; i < simulation->attempt_count; i++)
        free(simulation->attempts[i].task_of_id);
    for (uint32_t i = 0; i < simulation->layout_count; i++) {
        protobuf_free(simulation->layouts[i]->message);
        free(simulation->layouts[i]->has_task);
        free(simulation->layouts[i]);
    }
    free(simulation->runners);
    free(simulation->attempts);
    free(simulation->layouts);
}
