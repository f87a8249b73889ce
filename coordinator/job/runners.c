/* A job's runners: starting them, telling them the layout, and letting them go. */
#include <string.h>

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

static void send_to(struct job *job, const char *worker, Spate__ToRunner message)
{
    message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__to_runner__descriptor);
    job->host.send(job->host.context, worker, job->attempt, &message);
}

void runner_start(struct job *job, const char *worker)
{
    struct job_runner *runner = memory_new(1, sizeof *runner);
    runner->worker = string_copy(worker);
    runner->deadline_ns = job->now_ns + START_PATIENCE_NS;
    *ARRAY_PUSH(job->runners, job->runner_count) = runner;
    job->host.start_runner(job->host.context, worker, job->attempt);
}

void runner_dismiss(struct job *job, struct job_runner *runner, int64_t patience_ns)
{
    if (runner->state != RUNNER_EXITING) {
        Spate__ToRunner__Exit exit = SPATE__TO_RUNNER__EXIT__INIT;
        send_to(job, runner->worker,
                (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_EXIT, .exit = &exit});
        runner->state = RUNNER_EXITING;
        runner->deadline_ns = NEVER_NS;
    }
    runner->deadline_ns = MIN_OF(runner->deadline_ns, job->now_ns + patience_ns);
}

void runner_remove(struct job *job, struct job_runner *runner)
{
    uint32_t index = 0;
    while (job->runners[index] != runner)
        index++;
    ARRAY_REMOVE(job->runners, job->runner_count, index);
    free(runner->worker);
    free(runner->endpoint);
    free(runner->public_key);
    free(runner);
}

void runners_check_deadlines(struct job *job)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        struct job_runner *runner = job->runners[i];
        if (job->now_ns < runner->deadline_ns)
            continue;
        runner->deadline_ns = NEVER_NS;
        if (runner->state == RUNNER_EXITING)
            job->host.kill_runner(job->host.context, runner->worker, job->attempt);
        else
            job_fail(job, ERROR_FAILED, "the runner on worker '%s' did not start in time", runner->worker);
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

static bool is_in_layout(const struct job_runner *runner)
{
    return runner->state == RUNNER_LISTENING || runner->state == RUNNER_RUNNING;
}

static void describe_peers(const struct job *job, struct arena *arena, Spate__Layout *layout)
{
    Spate__Peer *peers = arena_new(arena, job->runner_count, sizeof *peers);
    layout->peers = arena_new(arena, job->runner_count, sizeof *layout->peers);
    for (uint32_t i = 0; i < job->runner_count; i++) {
        const struct job_runner *runner = job->runners[i];
        if (!is_in_layout(runner))
            continue;
        Spate__Peer *peer = layout->peers[layout->n_peers++] = &peers[i];
        spate__peer__init(peer);
        peer->worker = runner->worker;
        peer->endpoint = runner->endpoint;
        peer->public_key = runner->public_key;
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

void runners_send_layout(struct job *job)
{
    struct arena arena = {0};
    Spate__Layout layout = SPATE__LAYOUT__INIT;
    layout.version = ++job->layout_version;
    layout.seed = job->seed;
    layout.start_time_ns = job->start_time_ns;
    layout.tasks = arena_new(&arena, job->task_id_count, sizeof *layout.tasks);
    layout.tables = arena_new(&arena, job->graph->n_stages, sizeof *layout.tables);
    describe_peers(job, &arena, &layout);
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++)
        describe_stage(job, stage, &arena, &layout);
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (is_in_layout(job->runners[i]))
            send_to(job, job->runners[i]->worker,
                    (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_LAYOUT, .layout = &layout});
    }
    arena_fini(&arena);
}

bool runners_settle(struct job *job)
{
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (is_in_layout(job->runners[i]) && job->runners[i]->layout_version != job->layout_version)
            return false;
    }
    Spate__ToRunner__Start start = SPATE__TO_RUNNER__START__INIT;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        struct job_runner *runner = job->runners[i];
        if (runner->state == RUNNER_LEAVING) {
            runner_dismiss(job, runner, IDLE_EXIT_PATIENCE_NS);
        } else if (runner->state == RUNNER_LISTENING && runner->layout_version) {
            send_to(job, runner->worker,
                    (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_START, .start = &start});
            runner->state = RUNNER_RUNNING;
            runner->deadline_ns = NEVER_NS;
        }
    }
    return true;
}

void order_task(struct job *job, struct job_task *task, Spate__Order order, uint32_t reports)
{
    order.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__order__descriptor);
    order.task = task->id;
    task_await(job, task, reports);
    send_to(job, task->worker, (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_ORDER, .order = &order});
}
