#include "tests/support/core_rig.h"

#include <jansson.h>
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "tests/support/rig_workers.h"
#include "tests/support/suite.h"

struct rig rig;

struct rig_letter {
    STAILQ_ENTRY(rig_letter) link;
    struct rig_peer *to;
    ProtobufCBinaryData bytes;
};

ProtobufCBinaryData rig_pack(const ProtobufCMessage *message)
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
    letter->bytes = rig_pack(&message->base);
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
    ProtobufCBinaryData bytes = rig_pack(&message->base);
    core_receive(rig.core, rig.now, &route, key, bytes.data, bytes.len);
    free(bytes.data);
}

void rig_flush(struct rig_peer *worker)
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
        for (size_t i = 0; i < RIG_MAX_RUNNERS; i++)
            peer->runners[i].id.topology = 0;
        peer->hello_number++;
    } else if (message->body_case == SPATE__FROM_COORDINATOR__BODY_PACKET && peer->has_session) {
        ProtobufCBinaryData bytes;
        struct error error;
        ASSERT_OK(session_receive(&peer->session, message->packet, &bytes, &error), &error);
        if (bytes.data)
            rig_obey(peer, bytes);
        rig_flush(peer);
    }
}

static void take_order(void *context, struct plan_order *order)
{
    (void)context;
    ASSERT_THAT(!rig.order, "the solver is given two orders at once");
    rig.order = order;
}

static void solve_order(void)
{
    struct plan_order *order = rig.order;
    rig.order = NULL;
    rig.solved_orders++;
    plan_order_solve(order);
    core_solved(rig.core, rig.now, order);
}

void rig_deliver_letters(void)
{
    while (!STAILQ_EMPTY(&rig.letters) || (rig.order && !rig.holds_orders)) {
        if (STAILQ_EMPTY(&rig.letters)) {
            solve_order();
            continue;
        }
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

void rig_solve(void)
{
    ASSERT_THAT(rig.order, "the solver has no order");
    solve_order();
    rig_deliver_letters();
}

void rig_send(struct rig_peer *peer, Spate__ToCoordinator *message)
{
    hand_in(peer, message);
    rig_deliver_letters();
}

void rig_report(struct rig_peer *worker, const Spate__FromWorker *message)
{
    session_send(&worker->session, &message->base);
    rig_flush(worker);
    rig_deliver_letters();
}

static void beat(struct rig_peer *peer)
{
    if (!peer->is_worker || peer->is_frozen || peer->is_disconnected)
        return;
    if (peer->has_session) {
        rig_queue_signs_of_life(peer);
        rig_flush(peer);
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
        rig_deliver_letters();
    }
}

void rig_restart_core(void)
{
    core_free(rig.core);
    plan_order_free(rig.order);
    rig.order = NULL;
    struct core_config config = {
        .host = {.send = post, .solve = take_order},
        .vault = rig.vault,
        .infrastructure = rig.infrastructure,
        .plan_time_ns = 60 * SECOND_NS,
        .store = rig.store,
        .scheduler = &spread_scheduler,
        .provisioner = rig.provisioner,
        .cluster_secret = spate_text(RIG_CLUSTER_SECRET),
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
    plan_order_free(rig.order);
    rig.store->free(rig.store);
    for (uint32_t i = 0; i < rig.peer_count; i++) {
        clear_reply(rig.peers[i]);
        session_fini(&rig.peers[i]->session);
        for (size_t at = 0; at < RIG_MAX_RUNNERS; at++) {
            protobuf_free(rig.peers[i]->runners[at].layout);
            free(rig.peers[i]->runners[at].tasks);
        }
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
    peer->runners[0] = (struct rig_runner){.worker = peer, .id = SPATE__RUNNER_ID__INIT};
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
    rig_deliver_letters();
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
    return rig_submit_graph(peer, &graph);
}

Spate__Reply *rig_submit_graph(struct rig_peer *peer, const Spate__Graph *graph)
{
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__Request__Submit submit = SPATE__REQUEST__SUBMIT__INIT;
    submit.source = &source;
    submit.graph = (Spate__Graph *)graph;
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
