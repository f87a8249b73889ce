#include "tests/support/rig_workers.h"

#include "coordinator/job/seat.h"
#include "engine/base/clock.h"
#include "engine/base/protobuf.h"
#include "tests/support/suite.h"

static void queue_relay(struct rig_runner *runner, const Spate__FromRunner *content)
{
    Spate__Relay relay = SPATE__RELAY__INIT;
    relay.runner = &runner->id;
    relay.message = rig_pack(&content->base);
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_RELAY;
    message.relay = &relay;
    session_send(&runner->worker->session, &message.base);
    free(relay.message.data);
}

static void queue_exit(struct rig_runner *runner, const char *cause)
{
    Spate__FromWorker__Exited exited = SPATE__FROM_WORKER__EXITED__INIT;
    exited.runner = &runner->id;
    exited.cause = (char *)cause;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_EXITED;
    message.exited = &exited;
    session_send(&runner->worker->session, &message.base);
    runner->id.topology = 0;
}

static void queue_report(struct rig_runner *runner, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id)
{
    Spate__TaskReport report = {
        PROTOBUF_C_MESSAGE_INIT(&spate__task_report__descriptor), kind, task, true, id, NULL};
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_REPORT;
    message.report = &report;
    queue_relay(runner, &message);
}

static void queue_metrics(struct rig_runner *runner, uint32_t task)
{
    Spate__TaskMetrics metrics = SPATE__TASK_METRICS__INIT;
    metrics.task = task;
    metrics.elapsed_ns = rig.now.steady_ns;
    metrics.has_cpu_ns = true;
    metrics.cpu_ns = (int64_t)(runner->worker->cpu_seconds * SECOND_NS);
    metrics.n_operators = 1;
    metrics.operators = (Spate__TaskMetrics__Operator *[]){
        &(Spate__TaskMetrics__Operator)SPATE__TASK_METRICS__OPERATOR__INIT};
    metrics.operators[0]->rows_in = metrics.operators[0]->rows_out = (uint64_t)runner->worker->rows;
    Spate__FromRunner__Metrics all = SPATE__FROM_RUNNER__METRICS__INIT;
    all.n_tasks = 1;
    all.tasks = (Spate__TaskMetrics *[]){&metrics};
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_METRICS;
    message.metrics = &all;
    queue_relay(runner, &message);
}

void rig_queue_signs_of_life(struct rig_peer *worker)
{
    worker->cpu_seconds += worker->cores_per_task * PROTOCOL_HEARTBEAT_MS / 1000;
    worker->rows += worker->rows_per_second * PROTOCOL_HEARTBEAT_MS / 1000;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_METRICS;
    message.metrics = &(Spate__FromRunner__Metrics)SPATE__FROM_RUNNER__METRICS__INIT;
    for (struct rig_runner *runner = worker->runners; runner < worker->runners + RIG_MAX_RUNNERS; runner++) {
        if (!runner->id.topology)
            continue;
        for (size_t i = 0; i < runner->task_count; i++)
            queue_metrics(runner, runner->tasks[i]);
        queue_relay(runner, &message);
    }
    session_heartbeat(&worker->session);
}

static void report_handoff(struct rig_runner *runner, const Spate__Step *step)
{
    for (size_t i = 0; i < runner->task_count; i++) {
        uint32_t task = runner->tasks[i];
        if (task == step->from_task)
            queue_report(runner, task, SPATE__TASK_REPORT__KIND__SHIPPED, step->id);
        else if (task == step->to_task)
            queue_report(runner, task, SPATE__TASK_REPORT__KIND__INSTALLED, step->id);
        else if (step->from_retires)
            queue_report(runner, task, SPATE__TASK_REPORT__KIND__REMOVED, step->id);
    }
}

static void hand_off(const Spate__Step *step, Spate__RunnerId id)
{
    for (uint32_t p = 0; p < rig.peer_count; p++) {
        struct rig_peer *peer = rig.peers[p];
        for (size_t i = 0; i < RIG_MAX_RUNNERS && !peer->is_frozen; i++) {
            if (peer->runners[i].id.topology != id.topology || peer->runners[i].id.attempt != id.attempt)
                continue;
            report_handoff(&peer->runners[i], step);
            rig_flush(peer);
        }
    }
}

static void act_as_task(struct rig_runner *runner, const Spate__Order *order)
{
    if (order->kind == SPATE__ORDER__KIND__BARRIER && !order->suspend) {
        queue_report(runner, order->task, SPATE__TASK_REPORT__KIND__ALIGNED, order->barrier);
    } else if (order->kind == SPATE__ORDER__KIND__PREPARE) {
        queue_report(runner, order->task, SPATE__TASK_REPORT__KIND__PREPARED, order->step->id);
    } else if (order->kind == SPATE__ORDER__KIND__CANCEL) {
        queue_report(runner, order->task, SPATE__TASK_REPORT__KIND__CANCELLED, order->step->id);
    } else if (order->kind == SPATE__ORDER__KIND__MOVE) {
        queue_report(runner, order->task, SPATE__TASK_REPORT__KIND__MOVED, order->step->id);
        hand_off(order->step, runner->id);
    }
}

static void act_as_runner(struct rig_runner *runner, ProtobufCBinaryData bytes)
{
    Spate__ToRunner *message = spate__to_runner__unpack(NULL, bytes.len, bytes.data);
    if (message->body_case == SPATE__TO_RUNNER__BODY_LAYOUT) {
        if (rig.on_layout)
            rig.on_layout(runner, message->layout);
        protobuf_free(runner->layout);
        runner->layout = protobuf_copy(&message->layout->base);
        runner->task_count = 0;
        for (size_t i = 0; i < message->layout->n_tasks; i++)
            if (strcmp(message->layout->tasks[i]->worker, runner->seat) == 0)
                *ARRAY_PUSH(runner->tasks, runner->task_count) = message->layout->tasks[i]->task;
        Spate__FromRunner__Configured configured = SPATE__FROM_RUNNER__CONFIGURED__INIT;
        configured.version = message->layout->version;
        Spate__FromRunner answer = SPATE__FROM_RUNNER__INIT;
        answer.body_case = SPATE__FROM_RUNNER__BODY_CONFIGURED;
        answer.configured = &configured;
        queue_relay(runner, &answer);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_START) {
        for (size_t i = 0; i < runner->task_count; i++)
            queue_report(runner, runner->tasks[i], SPATE__TASK_REPORT__KIND__STARTED, 0);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_ORDER) {
        act_as_task(runner, message->order);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_EXIT) {
        queue_exit(runner, NULL);
    }
    spate__to_runner__free_unpacked(message, NULL);
}

static void answer_probe(struct rig_peer *worker, const Spate__ToWorker__Probe *probe)
{
    char *problem = (char *)(worker->path_problem ? worker->path_problem : "");
    Spate__FromWorker__Probed probed = SPATE__FROM_WORKER__PROBED__INIT;
    probed.has_snapshot_key_id = true;
    probed.id = probe->id;
    probed.n_problems = 1;
    probed.problems = &problem;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_PROBED;
    message.probed = &probed;
    session_send(&worker->session, &message.base);
}

static void answer_survey(struct rig_peer *worker, const Spate__ToWorker__Survey *survey)
{
    Spate__FromWorker__Surveyed surveyed = SPATE__FROM_WORKER__SURVEYED__INIT;
    surveyed.id = survey->id;
    surveyed.has_ipv4 = true;
    surveyed.has_ipv6 = !worker->lacks_ipv6;
    for (size_t i = 0; i < survey->n_configs; i++)
        *ARRAY_PUSH(surveyed.problems, surveyed.n_problems) =
            (char *)(survey->configs[i]->n_launcher && worker->launcher_problem ? worker->launcher_problem
                                                                                : "");
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_SURVEYED;
    message.surveyed = &surveyed;
    session_send(&worker->session, &message.base);
    free(surveyed.problems);
}

static void start_runner(struct rig_peer *worker, const Spate__RunnerId *id)
{
    struct rig_runner *runner = worker->runners;
    while (runner->id.topology)
        ASSERT_THAT(++runner < worker->runners + RIG_MAX_RUNNERS, "%s has too many runners", worker->name);
    protobuf_free(runner->layout);
    free(runner->tasks);
    *runner = (struct rig_runner){.worker = worker, .id = *id};
    snprintf(runner->seat, sizeof runner->seat, "%s%s%s", worker->name, id->config ? "/" : "",
             id->config ? id->config : "");
    runner->id.config = (char *)seat_config(runner->seat);
    Spate__FromRunner__Listening listening = SPATE__FROM_RUNNER__LISTENING__INIT;
    listening.endpoint = listening.public_key = runner->seat;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_LISTENING;
    message.listening = &listening;
    queue_relay(runner, &message);
}

/* NULL if it has exited. */
static struct rig_runner *find_runner(struct rig_peer *worker, const Spate__RunnerId *id)
{
    for (struct rig_runner *runner = worker->runners; runner < worker->runners + RIG_MAX_RUNNERS; runner++) {
        if (runner->id.topology == id->topology && runner->id.attempt == id->attempt &&
            (!id->config || strcmp(runner->id.config, id->config) == 0))
            return runner;
    }
    return NULL;
}

void rig_obey(struct rig_peer *worker, ProtobufCBinaryData bytes)
{
    Spate__ToWorker *order = spate__to_worker__unpack(NULL, bytes.len, bytes.data);
    if (rig.on_order)
        rig.on_order(worker, order);
    struct rig_runner *runner;
    if (order->body_case == SPATE__TO_WORKER__BODY_SURVEY) {
        answer_survey(worker, order->survey);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_PROBE) {
        answer_probe(worker, order->probe);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_START) {
        start_runner(worker, order->start->runner);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_KILL &&
               (runner = find_runner(worker, order->kill))) {
        queue_exit(runner, "it was killed by SIGKILL");
    } else if (order->body_case == SPATE__TO_WORKER__BODY_DRAINED) {
        worker->is_drained = true;
        snprintf(worker->left_over, sizeof worker->left_over, "%s", order->drained);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_RELAY &&
               (runner = find_runner(worker, order->relay->runner))) {
        act_as_runner(runner, order->relay->message);
    }
    spate__to_worker__free_unpacked(order, NULL);
}

void rig_finish_tasks(struct rig_peer *worker)
{
    Spate__TaskReport report = SPATE__TASK_REPORT__INIT;
    report.kind = SPATE__TASK_REPORT__KIND__FINISHED;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_REPORT;
    message.report = &report;
    for (size_t i = 0; i < worker->runners->task_count; i++) {
        report.task = worker->runners->tasks[i];
        queue_relay(worker->runners, &message);
    }
    rig_flush(worker);
    rig_deliver_letters();
}

void rig_report_delay(struct rig_peer *worker, const char *peer, int64_t round_trip_ns)
{
    Spate__FromRunner__Metrics__Delay delay = SPATE__FROM_RUNNER__METRICS__DELAY__INIT;
    delay.worker = (char *)peer;
    delay.round_trip_ns = round_trip_ns;
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    metrics.n_delays = 1;
    metrics.delays = (Spate__FromRunner__Metrics__Delay *[]){&delay};
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_METRICS;
    message.metrics = &metrics;
    queue_relay(worker->runners, &message);
    rig_flush(worker);
    rig_deliver_letters();
}

void rig_exit_runner(struct rig_peer *worker, const char *cause)
{
    queue_exit(worker->runners, cause);
    rig_flush(worker);
    rig_deliver_letters();
}
