/* A job's runners: starting them, telling them the layout, and letting them go. */
#include <string.h>

#include "coordinator/job/agreement.h"
#include "coordinator/job/internal.h"

/* Long enough to ship the largest libraries over a slow link. */
#define START_PATIENCE_NS (300 * SECOND_NS)
#define IDLE_EXIT_PATIENCE_NS (60 * SECOND_NS)

struct job_runner *runner_find(const struct job *job, const char *worker)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (strcmp(job->runners[i]->worker, worker) == 0)
            return job->runners[i];
    }
    return NULL;
}

void runner_send(struct job *job, const char *worker, Spate__ToRunner message)
{
    message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__to_runner__descriptor);
    job->host.send(job->host.context, worker, job->attempt, &message);
}

struct job_runner *runner_add(struct job *job, const char *worker)
{
    struct job_runner *runner = memory_new(1, sizeof *runner);
    runner->worker = string_copy(worker);
    runner->deadline_ns = job->now_ns + START_PATIENCE_NS;
    *ARRAY_PUSH(job->runners, job->runner_count) = runner;
    return runner;
}

void runner_start(struct job *job, struct job_runner *runner)
{
    job->host.start_runner(job->host.context, runner->worker, job->attempt);
}

void runner_dismiss(struct job *job, struct job_runner *runner, int64_t patience_ns)
{
    if (runner->state != RUNNER_EXITING && !runner->is_away) {
        Spate__ToRunner__Exit exit = SPATE__TO_RUNNER__EXIT__INIT;
        runner_send(job, runner->worker,
                    (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_EXIT, .exit = &exit});
        runner->state = RUNNER_EXITING;
        runner->deadline_ns = NEVER_NS;
    }
    runner->deadline_ns = MIN_OF(runner->deadline_ns, job->now_ns + patience_ns);
}

void runners_dismiss(struct job *job, int64_t patience_ns)
{
    for (uint32_t i = 0; i < job->runner_count; i++)
        runner_dismiss(job, job->runners[i], patience_ns);
}

static bool is_spooling(const struct job *job, const struct job_runner *runner)
{
    for (uint32_t id = 0; runner_is_in_layout(runner) && !runner->is_away && id < job->task_id_count; id++) {
        const struct job_task *task = task_find(job, id, runner->worker);
        if (task && job->graph->stages[task->stage]->has_spool)
            return true;
    }
    return false;
}

void runners_dismiss_all_but_spoolers(struct job *job, int64_t patience_ns)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (!is_spooling(job, job->runners[i]))
            runner_dismiss(job, job->runners[i], patience_ns);
    }
}

bool runners_are_going(const struct job *job)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (job->runners[i]->state == RUNNER_EXITING || job->runners[i]->is_away)
            return true;
    }
    return false;
}

void runner_remove(struct job *job, struct job_runner *runner)
{
    uint32_t index = 0;
    while (job->runners[index] != runner)
        index++;
    ARRAY_REMOVE(job->runners, job->runner_count, index);
    free(runner->worker);
    protobuf_free(runner->listening);
    free(runner);
}

static void check_deadline(struct job *job, struct job_runner *runner)
{
    if (runner->state != RUNNER_STARTING && runner->state != RUNNER_EXITING) {
        /* Longer than it takes to notice a lost worker, which makes for the better message. */
        if (runner->silent_ns > job->worker_timeout_ns + 2 * SECOND_NS)
            attempt_fail(job, FAULT_OUTSIDE, "the runner on worker '%s' has been silent for %d seconds",
                         seat_worker(runner->worker).text, (int)(runner->silent_ns / SECOND_NS));
    } else if (job->now_ns >= runner->deadline_ns) {
        runner->deadline_ns = NEVER_NS;
        if (runner->state == RUNNER_EXITING)
            job->host.kill_runner(job->host.context, runner->worker, job->attempt);
        else
            attempt_fail(job, FAULT_OUTSIDE, "the runner on worker '%s' did not start in time",
                         seat_worker(runner->worker).text);
    }
}

void runners_check_deadlines(struct job *job)
{
    /* While the coordinator was suspended or stuck, nobody could be heard. */
    int64_t passed_ns = MIN_OF(job->now_ns - job->ticked_ns, SECOND_NS);
    job->ticked_ns = job->now_ns;
    agreement_check(job);
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (!job->runners[i]->is_away) {
            job->runners[i]->silent_ns += passed_ns;
            check_deadline(job, job->runners[i]);
        }
    }
}

bool runners_are_listening(const struct job *job)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (job->runners[i]->state == RUNNER_STARTING)
            return false;
    }
    return true;
}

bool runner_is_in_layout(const struct job_runner *runner)
{
    return runner && (runner->state == RUNNER_LISTENING || runner->state == RUNNER_RUNNING);
}

Spate__Peer *runner_describe(const struct job_runner *runner, struct arena *arena)
{
    static const Spate__FromRunner__Listening silence = SPATE__FROM_RUNNER__LISTENING__INIT;
    const Spate__FromRunner__Listening *listening = runner->listening ? runner->listening : &silence;
    Spate__Peer *peer = arena_new(arena, 1, sizeof *peer);
    spate__peer__init(peer);
    peer->worker = runner->worker;
    peer->endpoint = listening->endpoint ? listening->endpoint : (char *)"";
    peer->public_key = listening->public_key ? listening->public_key : (char *)"";
    peer->ports = listening->ports;
    peer->n_ports = listening->n_ports;
    peer->traits = listening->traits;
    return peer;
}

static void describe_peers(const struct job *job, struct arena *arena, Spate__Layout *layout)
{
    layout->peers = arena_new(arena, job->runner_count, sizeof *layout->peers);
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (runner_is_in_layout(job->runners[i]))
            layout->peers[layout->n_peers++] = runner_describe(job->runners[i], arena);
    }
}

static void describe_stage(const struct job *job, uint32_t index, struct arena *arena, Spate__Layout *layout)
{
    const struct job_stage *stage = &job->stages[index];
    Spate__RoutingTable *table = layout->tables[layout->n_tables++] = arena_new(arena, 1, sizeof *table);
    spate__routing_table__init(table);
    table->n_owners = job->graph->key_groups;
    table->owners = stage->owners;
    Spate__TaskPlace *places = arena_new(arena, stage->task_count, sizeof *places);
    for (uint32_t i = 0; i < stage->task_count; i++) {
        Spate__TaskPlace *place = layout->tasks[layout->n_tasks++] = &places[i];
        spate__task_place__init(place);
        place->task = stage->tasks[i]->id;
        place->stage = index;
        place->worker = stage->tasks[i]->worker;
    }
}

void runners_describe_layout(const struct job *job, struct arena *arena, Spate__Layout *layout)
{
    spate__layout__init(layout);
    layout->version = job->layout_version;
    layout->seed = job->seed;
    layout->start_time_ns = job->start_time_ns;
    layout->run = job->run;
    layout->attempt = job->attempt;
    layout->barrier = job->checkpoints.barrier;
    layout->has_checkpoints = job_has_checkpoints(job);
    layout->is_suspended = job->is_suspended;
    layout->changes = job->settings.changes;
    layout->n_changes = job->settings.change_count;
    layout->link_timeout_ns = 3 * job->worker_timeout_ns;
    layout->has_accepts_loss = layout->accepts_loss = job->recovery.accepts_loss;
    layout->tasks = arena_new(arena, job->task_id_count, sizeof *layout->tasks);
    layout->tables = arena_new(arena, job->graph->n_stages, sizeof *layout->tables);
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++)
        describe_stage(job, stage, arena, layout);
    if (job->host.describe_routes)
        job->host.describe_routes(job->host.context, layout, arena);
}

void runners_send_layout(struct job *job)
{
    job->layout_version++;
    job->is_layout_settled = false;
    uint32_t protocol = agreement_settle(job);
    /* An attempt that is still starting is not taken up, but begun again. */
    job_remember(job, job->state == JOB_RUNNING);
    struct arena arena = {0};
    Spate__Layout layout;
    runners_describe_layout(job, &arena, &layout);
    layout.has_protocol = true;
    layout.protocol = protocol;
    describe_peers(job, &arena, &layout);
    board_describe(job, &layout);
    if (job->state == JOB_STARTING && (layout.checkpoint = job->checkpoints.latest))
        layout.has_is_savepoint = layout.is_savepoint = layout.checkpoint->run != job->run;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (runner_is_in_layout(job->runners[i]))
            runner_send(job, job->runners[i]->worker,
                        (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_LAYOUT, .layout = &layout});
    }
    arena_fini(&arena);
}

bool runners_settle(struct job *job)
{
    if (job->is_layout_settled)
        return true;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (runner_is_in_layout(job->runners[i]) && job->runners[i]->layout_version != job->layout_version)
            return false;
    }
    Spate__ToRunner__Start start = SPATE__TO_RUNNER__START__INIT;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        struct job_runner *runner = job->runners[i];
        if (runner->state == RUNNER_LEAVING) {
            runner_dismiss(job, runner, IDLE_EXIT_PATIENCE_NS);
        } else if (runner->state == RUNNER_LISTENING && runner->layout_version) {
            leases_tell_runner(job, runner);
            runner_send(job, runner->worker,
                        (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_START, .start = &start});
            runner->state = RUNNER_RUNNING;
        }
    }
    job->is_layout_settled = true;
    return true;
}

void order_task(struct job *job, struct job_task *task, Spate__Order order, uint32_t reports)
{
    order.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__order__descriptor);
    order.task = task->id;
    task_await(job, task, reports);
    runner_send(job, task->worker,
                (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_ORDER, .order = &order});
}
