#include "tests/support/core_rig.h"

#include <jansson.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "proto/runner.pb-c.h"
#include "tests/support/suite.h"

struct rig rig;

struct rig_letter {
    STAILQ_ENTRY(rig_letter) link;
    struct rig_peer *to;
    ProtobufCBinaryData bytes;
};

static ProtobufCBinaryData pack(const ProtobufCMessage *message)
{
    uint8_t *bytes = memory_resize(NULL, 1, protobuf_c_message_get_packed_size(message));
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

void rig_make_key(const char *name, char key[CURVE_KEY_TEXT_BYTES])
{
    memset(key, '0', CURVE_KEY_TEXT_BYTES - 1);
    key[CURVE_KEY_TEXT_BYTES - 1] = '\0';
    memcpy(key, name, strnlen(name, CURVE_KEY_TEXT_BYTES - 1));
}

static bool post(void *context, const struct route *route, const Spate__FromCoordinator *message)
{
    (void)context;
    uint32_t number;
    memcpy(&number, route->bytes, sizeof number);
    if (rig.peers[number]->is_disconnected)
        return false;
    struct rig_letter *letter = memory_new(1, sizeof *letter);
    letter->to = rig.peers[number];
    letter->bytes = pack(&message->base);
    STAILQ_INSERT_TAIL(&rig.letters, letter, link);
    return true;
}

static void hand_in(struct rig_peer *peer, Spate__ToCoordinator *message)
{
    if (message->version == 0)
        message->version = PROTOCOL_VERSION;
    struct route route = {0};
    memcpy(route.bytes, &peer->number, sizeof peer->number);
    char key[CURVE_KEY_TEXT_BYTES];
    rig_make_key(peer->name, key);
    ProtobufCBinaryData bytes = pack(&message->base);
    core_receive(rig.core, rig.now, &route, key, bytes.data, bytes.len);
    free(bytes.data);
}

static void flush(struct rig_peer *worker)
{
    Spate__Packet packet;
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    message.body_case = SPATE__TO_COORDINATOR__BODY_PACKET;
    message.packet = &packet;
    while (session_next_packet(&worker->session, &packet))
        hand_in(worker, &message);
}

static void say_hello(struct rig_peer *worker)
{
    Spate__Hello hello = SPATE__HELLO__INIT;
    hello.instance = hello.pid = worker->number;
    hello.number = worker->hello_number;
    hello.has_slots = worker->slots > 0;
    hello.slots = worker->slots;
    hello.has_cores = true;
    hello.cores = RIG_CORES;
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    message.body_case = SPATE__TO_COORDINATOR__BODY_HELLO;
    message.hello = &hello;
    hand_in(worker, &message);
}

static void queue_relay(struct rig_peer *worker, const Spate__FromRunner *content)
{
    Spate__Relay relay = SPATE__RELAY__INIT;
    relay.runner = &worker->runner;
    relay.message = pack(&content->base);
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_RELAY;
    message.relay = &relay;
    session_send(&worker->session, &message.base);
    free(relay.message.data);
}

static void queue_exit(struct rig_peer *worker, const char *cause)
{
    Spate__FromWorker__Exited exited = SPATE__FROM_WORKER__EXITED__INIT;
    exited.runner = &worker->runner;
    exited.cause = (char *)cause;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_EXITED;
    message.exited = &exited;
    session_send(&worker->session, &message.base);
    worker->runner.topology = 0;
}

static void queue_report(struct rig_peer *worker, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id)
{
    Spate__TaskReport report = {
        PROTOBUF_C_MESSAGE_INIT(&spate__task_report__descriptor), kind, task, true, id, NULL};
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_REPORT;
    message.report = &report;
    queue_relay(worker, &message);
}

static void queue_metrics(struct rig_peer *worker, uint32_t task)
{
    Spate__TaskMetrics metrics = SPATE__TASK_METRICS__INIT;
    metrics.task = task;
    metrics.elapsed_ns = rig.now.steady_ns;
    metrics.has_cpu_ns = true;
    metrics.cpu_ns = (int64_t)(worker->cpu_seconds * SECOND_NS);
    metrics.n_operators = 1;
    metrics.operators = (Spate__TaskMetrics__Operator *[]){
        &(Spate__TaskMetrics__Operator)SPATE__TASK_METRICS__OPERATOR__INIT};
    Spate__FromRunner__Metrics all = SPATE__FROM_RUNNER__METRICS__INIT;
    all.n_tasks = 1;
    all.tasks = (Spate__TaskMetrics *[]){&metrics};
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_METRICS;
    message.metrics = &all;
    queue_relay(worker, &message);
}

static void queue_signs_of_life(struct rig_peer *worker)
{
    worker->cpu_seconds += worker->cores_per_task * PROTOCOL_HEARTBEAT_MS / 1000;
    for (size_t i = 0; worker->runner.topology && i < worker->task_count; i++)
        queue_metrics(worker, worker->tasks[i]);
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_METRICS;
    message.metrics = &(Spate__FromRunner__Metrics)SPATE__FROM_RUNNER__METRICS__INIT;
    if (worker->runner.topology)
        queue_relay(worker, &message);
    session_heartbeat(&worker->session);
}

static void install(const Spate__Step *step, uint64_t topology)
{
    for (uint32_t p = 0; p < rig.peer_count; p++) {
        struct rig_peer *peer = rig.peers[p];
        for (size_t i = 0; peer->runner.topology == topology && i < peer->task_count; i++) {
            if (peer->tasks[i] != step->to_task)
                continue;
            queue_report(peer, step->to_task, SPATE__TASK_REPORT__KIND__INSTALLED, step->id);
            flush(peer);
        }
    }
}

static void act_as_spout(struct rig_peer *worker, const Spate__Order *order)
{
    if (order->kind == SPATE__ORDER__KIND__BARRIER && !order->suspend) {
        queue_report(worker, order->task, SPATE__TASK_REPORT__KIND__ALIGNED, order->barrier);
    } else if (order->kind == SPATE__ORDER__KIND__PREPARE) {
        queue_report(worker, order->task, SPATE__TASK_REPORT__KIND__PREPARED, order->step->id);
    } else if (order->kind == SPATE__ORDER__KIND__CANCEL) {
        queue_report(worker, order->task, SPATE__TASK_REPORT__KIND__CANCELLED, order->step->id);
    } else if (order->kind == SPATE__ORDER__KIND__MOVE) {
        queue_report(worker, order->task, SPATE__TASK_REPORT__KIND__MOVED, order->step->id);
        queue_report(worker, order->task, SPATE__TASK_REPORT__KIND__SHIPPED, order->step->id);
        install(order->step, worker->runner.topology);
    }
}

static void act_as_runner(struct rig_peer *worker, ProtobufCBinaryData bytes)
{
    Spate__ToRunner *message = spate__to_runner__unpack(NULL, bytes.len, bytes.data);
    if (message->body_case == SPATE__TO_RUNNER__BODY_LAYOUT) {
        worker->task_count = 0;
        for (size_t i = 0; i < message->layout->n_tasks; i++)
            if (strcmp(message->layout->tasks[i]->worker, worker->name) == 0)
                *ARRAY_PUSH(worker->tasks, worker->task_count) = message->layout->tasks[i]->task;
        Spate__FromRunner__Configured configured = SPATE__FROM_RUNNER__CONFIGURED__INIT;
        configured.version = message->layout->version;
        Spate__FromRunner answer = SPATE__FROM_RUNNER__INIT;
        answer.body_case = SPATE__FROM_RUNNER__BODY_CONFIGURED;
        answer.configured = &configured;
        queue_relay(worker, &answer);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_START) {
        for (size_t i = 0; i < worker->task_count; i++)
            queue_report(worker, worker->tasks[i], SPATE__TASK_REPORT__KIND__STARTED, 0);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_ORDER) {
        act_as_spout(worker, message->order);
    } else if (message->body_case == SPATE__TO_RUNNER__BODY_EXIT) {
        queue_exit(worker, NULL);
    }
    spate__to_runner__free_unpacked(message, NULL);
}

static void answer_probe(struct rig_peer *worker, const Spate__ToWorker__Probe *probe)
{
    char *problem = (char *)(worker->path_problem ? worker->path_problem : "");
    Spate__FromWorker__Probed probed = SPATE__FROM_WORKER__PROBED__INIT;
    probed.id = probe->id;
    probed.n_problems = 1;
    probed.problems = &problem;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_PROBED;
    message.probed = &probed;
    session_send(&worker->session, &message.base);
}

static void obey(struct rig_peer *worker, ProtobufCBinaryData bytes)
{
    Spate__ToWorker *order = spate__to_worker__unpack(NULL, bytes.len, bytes.data);
    if (order->body_case == SPATE__TO_WORKER__BODY_PROBE) {
        answer_probe(worker, order->probe);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_START) {
        worker->runner = *order->start->runner;
        Spate__FromRunner__Listening listening = SPATE__FROM_RUNNER__LISTENING__INIT;
        listening.endpoint = listening.public_key = worker->name;
        Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
        message.body_case = SPATE__FROM_RUNNER__BODY_LISTENING;
        message.listening = &listening;
        queue_relay(worker, &message);
    } else if (order->body_case == SPATE__TO_WORKER__BODY_KILL) {
        queue_exit(worker, "it was killed by SIGKILL");
    } else if (order->body_case == SPATE__TO_WORKER__BODY_DRAINED) {
        worker->is_drained = true;
        snprintf(worker->left_over, sizeof worker->left_over, "%s", order->drained);
    } else {
        act_as_runner(worker, order->relay->message);
    }
    spate__to_worker__free_unpacked(order, NULL);
}

static void clear_reply(struct rig_peer *peer)
{
    if (peer->reply)
        spate__reply__free_unpacked(peer->reply, NULL);
    peer->reply = NULL;
}

static void take(struct rig_peer *peer, Spate__FromCoordinator *message)
{
    if (message->body_case == SPATE__FROM_COORDINATOR__BODY_REFUSAL) {
        snprintf(peer->refusal, sizeof peer->refusal, "%s", message->refusal);
        peer->is_worker = peer->has_session = false;
    } else if (message->body_case == SPATE__FROM_COORDINATOR__BODY_REPLY) {
        clear_reply(peer);
        peer->reply = message->reply;
        message->body_case = SPATE__FROM_COORDINATOR__BODY__NOT_SET;
    } else if (message->body_case == SPATE__FROM_COORDINATOR__BODY_WELCOME && !peer->has_session) {
        session_fini(&peer->session);
        session_init(&peer->session, message->welcome->session);
        peer->has_session = true;
    } else if (message->body_case == SPATE__FROM_COORDINATOR__BODY_RESET &&
               message->reset == peer->session.id) {
        peer->has_session = false; /* it says Hello at its next heartbeat */
        peer->runner.topology = 0;
        peer->hello_number++;
    } else if (message->body_case == SPATE__FROM_COORDINATOR__BODY_PACKET && peer->has_session) {
        ProtobufCBinaryData bytes;
        struct error error;
        ASSERT_OK(session_receive(&peer->session, message->packet, &bytes, &error), &error);
        if (bytes.data)
            obey(peer, bytes);
        flush(peer);
    }
}

static void deliver_letters(void)
{
    while (!STAILQ_EMPTY(&rig.letters)) {
        struct rig_letter *letter = STAILQ_FIRST(&rig.letters);
        STAILQ_REMOVE_HEAD(&rig.letters, link);
        Spate__FromCoordinator *message =
            spate__from_coordinator__unpack(NULL, letter->bytes.len, letter->bytes.data);
        if (!letter->to->is_frozen)
            take(letter->to, message);
        spate__from_coordinator__free_unpacked(message, NULL);
        free(letter->bytes.data);
        free(letter);
    }
}

void rig_send(struct rig_peer *peer, Spate__ToCoordinator *message)
{
    hand_in(peer, message);
    deliver_letters();
}

void rig_report(struct rig_peer *worker, const Spate__FromWorker *message)
{
    session_send(&worker->session, &message->base);
    flush(worker);
    deliver_letters();
}

void rig_finish_tasks(struct rig_peer *worker)
{
    Spate__TaskReport report = SPATE__TASK_REPORT__INIT;
    report.kind = SPATE__TASK_REPORT__KIND__FINISHED;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_REPORT;
    message.report = &report;
    for (size_t i = 0; i < worker->task_count; i++) {
        report.task = worker->tasks[i];
        queue_relay(worker, &message);
    }
    flush(worker);
    deliver_letters();
}

void rig_exit_runner(struct rig_peer *worker, const char *cause)
{
    queue_exit(worker, cause);
    flush(worker);
    deliver_letters();
}

static void beat(struct rig_peer *peer)
{
    if (!peer->is_worker || peer->is_frozen || peer->is_disconnected)
        return;
    if (peer->has_session) {
        queue_signs_of_life(peer);
        flush(peer);
    } else {
        say_hello(peer);
    }
}

void rig_pass_seconds(int seconds)
{
    for (int ms = CORE_TICK_MS; ms <= seconds * 1000; ms += CORE_TICK_MS) {
        rig.now.steady_ns += CORE_TICK_MS * MILLISECOND_NS;
        rig.now.wall_ns += CORE_TICK_MS * MILLISECOND_NS;
        core_tick(rig.core, rig.now);
        for (uint32_t i = 0; i < rig.peer_count && ms % PROTOCOL_HEARTBEAT_MS == 0; i++)
            beat(rig.peers[i]);
        deliver_letters();
    }
}

void rig_restart_core(void)
{
    core_free(rig.core);
    struct core_config config = {
        .host.send = post,
        .store = rig.store,
        .scheduler = &spread_scheduler,
        .provisioner = rig.provisioner,
        .seed = ++rig.last_id,
        .worker_timeout_ns = RIG_WORKER_TIMEOUT_S * SECOND_NS,
    };
    struct error error;
    ASSERT_OK(core_new(&config, rig.now, &rig.core, &error), &error);
}

struct rig_peer *rig_start(struct store_limits limits)
{
    rig = (struct rig){.now = {SECOND_NS, 1600000000 * SECOND_NS}};
    STAILQ_INIT(&rig.letters);
    char key[CURVE_KEY_TEXT_BYTES];
    rig_make_key("admin", key);
    struct error error;
    ASSERT_OK(sqlite_store_new(NULL, limits, &rig.store, &error), &error);
    ASSERT_OK(rig.store->add_member(rig.store, &(struct store_member){"admin", ROLE_ADMIN, .public_key = key},
                                    &error),
              &error);
    rig_restart_core();
    return rig_connect("admin");
}

void rig_end(void)
{
    core_free(rig.core);
    rig.store->free(rig.store);
    for (uint32_t i = 0; i < rig.peer_count; i++) {
        clear_reply(rig.peers[i]);
        session_fini(&rig.peers[i]->session);
        free(rig.peers[i]->tasks);
        free(rig.peers[i]);
    }
    rig = (struct rig){0}; /* so that what is left counts as leaked */
}

struct rig_peer *rig_connect(const char *name)
{
    assert(rig.peer_count < RIG_MAX_PEERS);
    struct rig_peer *peer = memory_new(1, sizeof *peer);
    snprintf(peer->name, sizeof peer->name, "%s", name);
    peer->number = rig.peer_count++;
    spate__runner_id__init(&peer->runner);
    return rig.peers[peer->number] = peer;
}

struct rig_peer *rig_invite(const char *name, const char *role)
{
    char key[CURVE_KEY_TEXT_BYTES];
    rig_make_key(name, key);
    Spate__Request__Invite invite = SPATE__REQUEST__INVITE__INIT;
    invite.name = (char *)name;
    invite.role = (char *)role;
    invite.public_key = key;
    rig_expect_success(rig_ask(rig.peers[0], RIG_REQUEST(INVITE, .invite = &invite)));
    return rig_connect(name);
}

struct rig_peer *rig_join(struct rig_peer *peer)
{
    peer->is_worker = true;
    say_hello(peer);
    deliver_letters();
    return peer;
}

Spate__Reply *rig_ask(struct rig_peer *peer, Spate__Request *request)
{
    clear_reply(peer);
    if (request->id == 0)
        request->id = ++rig.last_id;
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    message.body_case = SPATE__TO_COORDINATOR__BODY_REQUEST;
    message.request = request;
    rig_send(peer, &message);
    return peer->reply;
}

Spate__Reply *rig_submit(struct rig_peer *peer, const char *name, uint32_t parallelism)
{
    Spate__LocalPath path = SPATE__LOCAL_PATH__INIT;
    path.path = "/data/input";
    Spate__Graph__Stage stage = SPATE__GRAPH__STAGE__INIT;
    stage.parallelism = parallelism;
    stage.has_is_pinned = stage.is_pinned = rig.pins_stages;
    stage.n_paths = 1;
    stage.paths = (Spate__LocalPath *[]){&path};
    Spate__Graph__Operator spout = SPATE__GRAPH__OPERATOR__INIT;
    spout.name = "source";
    spout.use = "read";
    spout.shape = &(Spate__StateShape)SPATE__STATE_SHAPE__INIT;
    Spate__Graph graph = SPATE__GRAPH__INIT;
    graph.name = (char *)name;
    graph.key_groups = 1024;
    graph.n_operators = graph.n_stages = 1;
    graph.operators = (Spate__Graph__Operator *[]){&spout};
    graph.stages = (Spate__Graph__Stage *[]){&stage};
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__Request__Submit submit = SPATE__REQUEST__SUBMIT__INIT;
    submit.source = &source;
    submit.graph = &graph;
    return rig_ask(peer, RIG_REQUEST(SUBMIT, .submit = &submit));
}

Spate__Reply *rig_scale(const char *name, uint32_t parallelism)
{
    Spate__Request__Scale scale = SPATE__REQUEST__SCALE__INIT;
    scale.target = RIG_TARGET((char *)name);
    scale.operator_name = "source";
    scale.parallelism = parallelism;
    return rig_ask(rig.peers[0], RIG_REQUEST(SCALE, .scale = &scale));
}

const char *rig_events(const char *name)
{
    return rig_expect_success(rig_ask(rig.peers[0], RIG_REQUEST(EVENTS, .events = RIG_TARGET((char *)name))));
}

const char *rig_expect_success(const Spate__Reply *reply)
{
    ASSERT_THAT(reply && reply->progress == SPATE__REPLY__PROGRESS__DONE, "there is no answer");
    ASSERT_THAT(!reply->failure, "the request failed: %s", reply->failure->message);
    return reply->json;
}

void rig_expect_failure(const Spate__Reply *reply, enum error_code code, const char *part)
{
    ASSERT_THAT(reply && reply->failure, "the request did not fail with \"%s\"", part);
    ASSERT_CONTAINS(reply->failure->message, part);
    ck_assert_int_eq(reply->failure->code, code);
}

const char *rig_workers(void)
{
    static struct buffer text;
    text.size = 0;
    json_t *workers = json_loads(
        rig_expect_success(rig_ask(rig.peers[0], RIG_REQUEST(WORKERS, .workers = RIG_EMPTY))), 0, NULL);
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const char *name, *state;
        int tasks;
        json_unpack(json_array_get(workers, i), "{ss ss si}", "name", &name, "state", &state, "tasks",
                    &tasks);
        buffer_printf(&text, "%s:%s:%d ", name, state, tasks);
    }
    json_decref(workers);
    return buffer_text(&text);
}
