/* A job's life: starting, taking its runners' messages, and ending. */
#include "coordinator/job/internal.h"

/* How long the rows in flight get to reach the sinks, and how long runners then get to clean up. */
#define STOP_PATIENCE_NS (60 * SECOND_NS)
#define CLEAN_EXIT_PATIENCE_NS (60 * SECOND_NS)
#define HASTY_EXIT_PATIENCE_NS (2 * SECOND_NS)

int job_new(const Spate__Graph *graph, const struct job_host *host, uint64_t seed, struct job **job,
            struct error *error)
{
    int status = graph_validate(graph, error);
    if (status)
        return status;
    *job = memory_new(1, sizeof **job);
    **job = (struct job){.graph = graph, .host = *host, .seed = seed, .attempt = 1};
    stages_init(*job);
    return 0;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    while (job->runner_count > 0)
        runner_remove(job, job->runners[0]);
    stages_fini(job);
    step_fini(&job->step);
    free(job->runners);
    free(job->rescales);
    free(job);
}

void job_record(struct job *job, struct job_event event)
{
    job->host.record(job->host.context, &event);
}

enum job_state job_state(const struct job *job)
{
    return job->state;
}

const struct error *job_failure(const struct job *job)
{
    return job->state == JOB_FAILED ? &job->failure : NULL;
}

/* ---- Ending ---- */

static void begin_ending(struct job *job, enum job_state outcome, int64_t patience_ns)
{
    job->state = JOB_STOPPING;
    job->outcome = outcome;
    for (uint32_t i = 0; i < job->runner_count; i++)
        runner_dismiss(job, job->runners[i], patience_ns);
}

void job_fail(struct job *job, enum error_code code, const char *format, ...)
{
    /* The first failure is the cause; the later ones follow from it. */
    if (job->failure.code || job->state > JOB_STOPPING || job->is_abandoned)
        return;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&job->failure, code, format, arguments);
    va_end(arguments);
    begin_ending(job, JOB_FAILED, HASTY_EXIT_PATIENCE_NS);
}

static void abandon(struct job *job)
{
    job->is_abandoned = true;
    begin_ending(job, job->state == JOB_STOPPING ? job->outcome : JOB_STOPPED, HASTY_EXIT_PATIENCE_NS);
}

static void end(struct job *job)
{
    job->state = job->outcome;
    if (job->state == JOB_FINISHED)
        job_record(job, (struct job_event){.kind = "finish", .reason = "all input has ended"});
    else if (job->state == JOB_FAILED)
        job_record(job, (struct job_event){.kind = "fail", .reason = job->failure.message});
    else
        job_record(job, (struct job_event){.kind = "stop",
                                           .reason = job->is_abandoned
                                                         ? "stopped without waiting for rows in flight"
                                                         : "stopped after the rows in flight"});
}

static void send_last_barrier(struct job *job)
{
    job->is_aligning = true;
    Spate__Order order = {.kind = SPATE__ORDER__KIND__BARRIER,
                          .has_barrier = true,
                          .barrier = ++job->barrier,
                          .has_suspend = true,
                          .suspend = true};
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++) {
        for (uint32_t i = 0; i < job->stages[stage].task_count; i++) {
            if (job->graph->stages[stage]->n_inputs == 0)
                order_task(job, job->stages[stage].tasks[i], order, REPORT_BIT(ALIGNED));
            else
                task_await(job, job->stages[stage].tasks[i], REPORT_BIT(ALIGNED));
        }
    }
}

/* ---- What is due, whatever the event was ---- */

static void advance_start(struct job *job)
{
    if (job->layout_version == 0) {
        if (!runners_are_listening(job))
            return;
        /* Taken only now, so that the time it took to start does not become a paced spout's backlog. */
        job->start_time_ns = job->now_ns + job->wall_offset_ns;
        runners_send_layout(job);
    } else if (runners_settle(job)) {
        job->state = JOB_RUNNING;
        job_record(job, (struct job_event){.kind = "start", .reason = "every task is placed"});
    }
}

static void advance_run(struct job *job)
{
    rescales_advance(job);
    if (job->state != JOB_RUNNING || job->step.phase != STEP_NONE)
        return;
    if (job->unfinished_tasks == 0)
        begin_ending(job, JOB_FINISHED, CLEAN_EXIT_PATIENCE_NS);
    else if (job->is_stop_wanted && !job->is_aligning)
        send_last_barrier(job);
    else if (job->is_stop_wanted && job->awaited_tasks == 0)
        begin_ending(job, JOB_STOPPED, CLEAN_EXIT_PATIENCE_NS);
}

void job_advance(struct job *job, int64_t now_ns)
{
    job->now_ns = now_ns;
    if (job->state == JOB_STARTING)
        advance_start(job);
    if (job->state == JOB_RUNNING)
        advance_run(job);
    if (job->state == JOB_STOPPING) {
        rescales_abandon(job);
        if (job->runner_count == 0)
            end(job);
    }
}

/* ---- Events ---- */

int job_start(struct job *job, int64_t now_ns, int64_t wall_ns, struct error *error)
{
    job->now_ns = now_ns;
    job->wall_offset_ns = wall_ns - now_ns;
    int status = tasks_place_all(job, error);
    for (uint32_t id = 0; status == 0 && id < job->task_id_count; id++) {
        if (job->task_of_id[id] && !runner_find(job, job->task_of_id[id]->worker))
            runner_start(job, job->task_of_id[id]->worker);
    }
    return status;
}

static void take_report(struct job *job, struct job_task *task, const Spate__TaskReport *report)
{
    if (report->kind == SPATE__TASK_REPORT__KIND__FINISHED) {
        job->unfinished_tasks -= !task->has_finished;
        task->has_finished = true;
        return;
    }
    if (report->id !=
        (report->kind == SPATE__TASK_REPORT__KIND__ALIGNED ? job->barrier : job->step.message.id))
        return;
    if (report->kind == SPATE__TASK_REPORT__KIND__REFUSED) {
        job->step.was_refused |= task->awaited & REPORT_BIT(PREPARED);
        task_heard(job, task, REPORT_BIT(PREPARED));
    } else if ((unsigned)report->kind < SPATE__TASK_REPORT__KIND__FINISHED) {
        task_heard(job, task, 1U << report->kind);
    }
}

static void take_listening(struct job_runner *runner, const Spate__FromRunner__Listening *listening)
{
    if (runner->state != RUNNER_STARTING)
        return;
    runner->state = RUNNER_LISTENING;
    runner->endpoint = string_copy(listening->endpoint ? listening->endpoint : "");
    runner->public_key = string_copy(listening->public_key ? listening->public_key : "");
}

static void take_message(struct job *job, struct job_runner *runner, const Spate__FromRunner *message)
{
    struct job_task *task;
    switch (message->body_case) {
    case SPATE__FROM_RUNNER__BODY_LISTENING:
        take_listening(runner, message->listening);
        break;
    case SPATE__FROM_RUNNER__BODY_CONFIGURED:
        runner->layout_version = message->configured->version;
        break;
    case SPATE__FROM_RUNNER__BODY_REPORT:
        if ((task = task_find(job, message->report->task, runner->worker)))
            take_report(job, task, message->report);
        break;
    case SPATE__FROM_RUNNER__BODY_METRICS:
        for (size_t i = 0; i < message->metrics->n_tasks; i++) {
            if ((task = task_find(job, message->metrics->tasks[i]->task, runner->worker)))
                load_update(job, task, message->metrics->tasks[i]);
        }
        break;
    case SPATE__FROM_RUNNER__BODY_FAILURE:
        job_fail(job, message->failure->is_invalid ? ERROR_INVALID : ERROR_FAILED, "%s",
                 message->failure->message);
        break;
    default:
        break;
    }
}

void job_receive(struct job *job, int64_t now_ns, const char *worker, uint32_t attempt,
                 const Spate__FromRunner *message)
{
    struct job_runner *runner = attempt == job->attempt ? runner_find(job, worker) : NULL;
    if (!runner)
        return;
    job->now_ns = now_ns;
    take_message(job, runner, message);
    if (message->body_case != SPATE__FROM_RUNNER__BODY_METRICS)
        job_advance(job, now_ns);
}

void job_runner_exited(struct job *job, int64_t now_ns, const char *worker, uint32_t attempt,
                       const char *cause)
{
    struct job_runner *runner = attempt == job->attempt ? runner_find(job, worker) : NULL;
    if (!runner)
        return;
    job->now_ns = now_ns;
    /* One whose tasks have all retired has nothing left to lose. */
    bool is_harmless = runner->has_retired || (runner->state == RUNNER_EXITING && !cause);
    runner_remove(job, runner);
    if (!is_harmless)
        job_fail(job, ERROR_FAILED, "the runner on worker '%s' ended: %s", worker,
                 cause ? cause : "it exited early");
    job_advance(job, now_ns);
}

void job_tick(struct job *job, int64_t now_ns)
{
    job->now_ns = now_ns;
    runners_check_deadlines(job);
    if (job->state == JOB_RUNNING && !job->is_stop_wanted)
        rescales_consult_scalers(job);
    if (job->state == JOB_RUNNING && job->is_stop_wanted && now_ns >= job->stop_deadline_ns)
        abandon(job);
    job_advance(job, now_ns);
}

void job_stop(struct job *job, int64_t now_ns)
{
    if (job->state > JOB_STOPPING)
        return;
    job->now_ns = now_ns;
    if (job->is_stop_wanted || job->state == JOB_STARTING)
        abandon(job);
    job->is_stop_wanted = true;
    job->stop_deadline_ns = now_ns + STOP_PATIENCE_NS;
    job_advance(job, now_ns);
}
