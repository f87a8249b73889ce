/* What goes wrong with runners, workers, links and the coordinator, and how the cluster comes to notice. */
#include "tests/support/simulation/internal.h"

/* How long the old runners of a worker that has returned may live on. */
#define ZOMBIE_LIFE_NS (200 * MILLISECOND_NS)

static struct fake_runner *newest_runner(const struct simulation *simulation, uint32_t worker)
{
    for (uint32_t i = simulation->runner_count; i-- > 0;) {
        struct fake_runner *runner = simulation->runners[i];
        if (runner->worker == &simulation->workers[worker] && runner->is_booted && !runner->has_exited)
            return runner;
    }
    return NULL;
}

uint32_t simulation_worker_of(struct simulation *simulation, const char *operator_name)
{
    if (simulation->layout_count == 0)
        return 0;
    const Spate__Layout *layout = simulation->layouts[simulation->layout_count - 1]->message;
    const struct plan *plan = simulation->plan;
    size_t first = random_below(&simulation->random, (uint32_t)layout->n_tasks);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[(first + i) % layout->n_tasks];
        const struct plan_stage *stage = &plan->stages[place->stage];
        for (uint32_t member = 0; member < stage->operator_count; member++) {
            if (!operator_name || strcmp(plan->operators[stage->operators[member]].name, operator_name) == 0)
                return (uint32_t)strtoul(place->worker + 1, NULL, 10);
        }
    }
    simulation_abort(simulation, "there is no operator '%s'", operator_name);
}

void simulation_kill_runner(struct simulation *simulation, uint32_t worker)
{
    struct fake_runner *runner = newest_runner(simulation, worker);
    if (runner)
        fake_runner_exit(runner, true);
}

void simulation_freeze_runner(struct simulation *simulation, uint32_t worker, int64_t duration_ns)
{
    struct fake_runner *runner = newest_runner(simulation, worker);
    if (runner)
        runner->frozen_until_ns = MAX_OF(runner->frozen_until_ns, simulation->now_ns + duration_ns);
}

static void notice_cut(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    herald_tell_failure(&event->runner->herald, SPATE__FROM_RUNNER__FAILURE__KIND__LINK, "a link was cut");
}

void simulation_cut_links(struct simulation *simulation, uint32_t worker)
{
    struct fake_runner *runner = newest_runner(simulation, worker);
    if (!runner)
        return;
    runner->has_cut_links = true;
    event_schedule(simulation, random_duration(simulation, SECOND_NS),
                   (struct event){.happen = notice_cut, .route = ROUTE_WITHIN, .runner = runner});
}

/* ---- Workers ---- */

static void give_up_worker(struct simulation *simulation, struct event *event)
{
    struct fake_worker *worker = &simulation->workers[event->number];
    worker->is_given_up = true;
    /* Ending one may start others. */
    for (uint32_t i = 0, count = simulation->runner_count; i < count; i++) {
        struct fake_runner *runner = simulation->runners[i];
        if (runner->worker != worker || !runner->coordinator)
            continue;
        if (simulation->job && runner->coordinator == simulation->coordinator)
            control_end_runner(runner, "its worker was lost");
        else if (runner->awaited_by == simulation->coordinator)
            control_end_runner(runner, "its worker did not come back");
        runner->coordinator = runner->awaited_by = 0;
    }
}

static void kill_zombie(struct simulation *simulation, struct event *event)
{
    (void)simulation;
    fake_runner_exit(event->runner, true);
}

static void kill_soon(struct fake_runner *runner)
{
    event_schedule(runner->simulation, random_duration(runner->simulation, ZOMBIE_LIFE_NS),
                   (struct event){.happen = kill_zombie, .route = ROUTE_TO_WORKER, .runner = runner});
}

static void rejoin(struct simulation *simulation, struct event *event)
{
    struct fake_worker *worker = &simulation->workers[event->number];
    worker->is_given_up = false;
    for (uint32_t i = 0; i < simulation->runner_count; i++) {
        if (simulation->runners[i]->worker == worker && !simulation->runners[i]->coordinator)
            kill_soon(simulation->runners[i]);
    }
    if (simulation->job && job_state(simulation->job) < JOB_FINISHED)
        job_tick(simulation->job, simulation->now_ns);
}

void simulation_lose_worker(struct simulation *simulation, uint32_t number, enum outage outage,
                            int64_t duration_ns)
{
    struct fake_worker *worker = &simulation->workers[number];
    if (worker->is_given_up || worker->away_until_ns > simulation->now_ns)
        return;
    worker->away_until_ns = simulation->now_ns + duration_ns;
    if (outage == OUTAGE_PARTITION)
        worker->isolated_until_ns = worker->away_until_ns;
    for (uint32_t i = 0; i < simulation->runner_count; i++) {
        struct fake_runner *runner = simulation->runners[i];
        if (runner->worker == worker && outage == OUTAGE_CRASH)
            fake_runner_exit(runner, true);
        if (runner->worker == worker && outage == OUTAGE_FREEZE)
            runner->frozen_until_ns = MAX_OF(runner->frozen_until_ns, worker->away_until_ns);
    }
    if (duration_ns <= SIMULATION_WORKER_TIMEOUT_NS)
        return;
    event_schedule(simulation, SIMULATION_WORKER_TIMEOUT_NS,
                   (struct event){.happen = give_up_worker, .number = number});
    event_schedule(simulation, duration_ns, (struct event){.happen = rejoin, .number = number});
}

/* ---- The coordinator ---- */

static void find_runner(struct simulation *simulation, struct event *event)
{
    struct fake_runner *runner = event->runner;
    if (event->number != simulation->coordinator || runner->awaited_by != simulation->coordinator)
        return;
    runner->awaited_by = 0;
    if (!runner->coordinator || !runner->is_booted || runner->has_exited) {
        kill_soon(runner);
        control_end_runner(runner, "its worker no longer has it");
        return;
    }
    runner->coordinator = simulation->coordinator;
    job_runner_found(simulation->job, simulation->now_ns, runner->worker->name, runner->attempt);
    control_empty_outbox(runner, true);
}

static void look_for_runners(struct simulation *simulation, const Spate__JobRecord *record)
{
    for (size_t i = 0; i < record->n_runners; i++) {
        struct fake_runner *runner =
            control_find_runner(simulation, record->runners[i]->peer->worker, record->layout->attempt);
        runner->awaited_by = simulation->coordinator;
        event_schedule(simulation, random_duration(simulation, 10 * simulation->config.max_delay_ns),
                       (struct event){.happen = find_runner,
                                      .route = runner->coordinator ? ROUTE_TO_WORKER : ROUTE_NONE,
                                      .runner = runner,
                                      .number = simulation->coordinator});
    }
    for (uint32_t i = 0; i < simulation->runner_count; i++) {
        struct fake_runner *runner = simulation->runners[i];
        if (runner->coordinator && runner->awaited_by != simulation->coordinator) {
            runner->coordinator = 0;
            kill_soon(runner);
        }
    }
}

void simulation_crash_coordinator(struct simulation *simulation, int64_t duration_ns, bool is_power_cut)
{
    if (job_state(simulation->job) >= JOB_FINISHED)
        return;
    job_free(simulation->job);
    simulation->job = NULL;
    for (uint64_t i = 0; i < simulation->ticket_count; i++) {
        if (!simulation->answers[i].has_come)
            error_format(&simulation->answers[i].error, ERROR_FAILED, "the coordinator crashed");
        simulation->answers[i].has_come = true;
    }
    for (uint32_t i = 0; i < simulation->runner_count; i++) {
        struct fake_runner *runner = simulation->runners[i];
        if (runner->coordinator != simulation->coordinator)
            continue;
        runner->deaf_from_ns =
            simulation->now_ns + random_duration(simulation, simulation->config.max_delay_ns);
        runner->keeps_reports = random_below(&simulation->random, 2);
    }
    simulation->coordinator++;
    simulation->unanswered_moves = 0;
    Spate__JobRecord *record = disk_crash(simulation, is_power_cut);
    simulation_run(simulation, duration_ns);

    const struct backup *stored = &simulation->disk.stored;
    struct error error;
    if (simulation_new_job(simulation, &error) ||
        job_take_up(simulation->job, simulation->now_ns, simulation->epoch_ns + simulation->now_ns, record,
                    &(struct job_origin){.checkpoint = stored->latest, .earlier = stored->earlier}, &error))
        simulation_abort(simulation, "%s", error.message);
    look_for_runners(simulation, record);
    protobuf_free(record);
}
