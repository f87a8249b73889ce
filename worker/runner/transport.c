#include "worker/runner/transport.h"

#include <openssl/crypto.h>

#include "engine/base/clock.h"
#include "engine/net/protocol.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"
#include "engine/net/zap.h"
#include "worker/runner/binding.h"
#include "worker/runner/call.h"

enum {
    MAX_SOCKETS = 1 << 15,
    PLAIN_QUEUE_FRAMES = 64, /* for each connection, since credit does not bound what a forger sends */
};

struct route {
    uint32_t to_stage, input;
    struct lane *lane;
};

struct peer {
    struct transport *transport;
    char *worker, *public_key;
    struct lane *lanes[LANE_COUNT]; /* the default, and those that a route in either direction has named */
    struct route *routes;           /* towards it */
    uint32_t route_count;
    /* For each lane, if this runner only dials out, and if the peer does. */
    struct call *calls[FAMILY_COUNT];
    struct answer *answers[FAMILY_COUNT];
};

struct listener {
    struct transport *transport;
    bool is_plain;
    void *socket;
    struct watcher *watcher;
};

struct transport {
    struct transport_handler handler;
    const Spate__Boot *boot;
    struct curve_pair keys;
    struct arena arena;
    Spate__FromRunner__Listening listening;
    Spate__Traits traits;
    bool is_compression_forbidden;
    void *context;
    struct zap *zap;
    struct listener listeners[2]; /* encrypted, and plain if the topology allows that */
    uv_timer_t heartbeat;
    uv_async_t has_answers;
    /* Counted in this runner's own heartbeats, so that time that it spent frozen is not held against a peer.
     */
    uint32_t max_silent_beats;
    struct peer **peers;
    uint32_t peer_count;
};

/* ---- Sending ---- */

int peer_send(struct peer *peer, uint32_t to_stage, const struct message *message, struct error *error)
{
    for (uint32_t i = 0; message_is_along_channel(message) && i < peer->route_count; i++) {
        if (peer->routes[i].to_stage == to_stage && peer->routes[i].input == message->input)
            return lane_send(peer->routes[i].lane, message, error);
    }
    return lane_send(peer->lanes[DEFAULT_LANE], message, error);
}

static void on_heartbeat(uv_timer_t *timer)
{
    struct transport *transport = timer->data;
    struct error error;
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        for (uint32_t number = 0; number < LANE_COUNT; number++) {
            struct lane *lane = transport->peers[i]->lanes[number];
            if (lane && lane_beat(lane, transport->max_silent_beats, &error))
                transport->handler.on_failure(transport->handler.context, &error);
        }
    }
}

static void on_answers(uv_async_t *async)
{
    const struct transport *transport = async->data;
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        for (uint32_t number = 0; number < FAMILY_COUNT; number++) {
            if (transport->peers[i]->answers[number])
                answer_flush(transport->peers[i]->answers[number]);
        }
    }
}

/* ---- Receiving ---- */

static struct peer *find_by_key(const struct transport *transport, const char *public_key)
{
    for (uint32_t i = 0; public_key && i < transport->peer_count; i++) {
        if (strcmp(transport->peers[i]->public_key, public_key) == 0)
            return transport->peers[i];
    }
    return NULL;
}

static bool is_planned_peer(void *context, const char *public_key)
{
    return find_by_key(context, public_key) != NULL;
}

static bool knows_password(void *context, const char *public_key, const char *password, size_t size)
{
    const struct peer *peer = find_by_key(context, public_key);
    for (uint32_t number = 0; peer && number < LANE_COUNT; number++) {
        if (peer->lanes[number] && lane_admits(peer->lanes[number], (spate_string){password, size}))
            return true;
    }
    return false;
}

static void on_link_failure(void *context, const struct error *error)
{
    const struct transport_handler *handler = &((struct peer *)context)->transport->handler;
    handler->on_failure(handler->context, error);
}

static void on_frame(void *context, struct lane *lane, spate_string frame)
{
    struct peer *peer = context;
    const struct transport_handler *handler = &peer->transport->handler;
    struct message *message;
    struct error error;
    if (lane_receive(lane, frame, &message, &error) || lane_sound(lane, &error))
        on_link_failure(peer, &error);
    if (message)
        handler->on_message(handler->context, peer, message);
}

static void take_frame(const struct listener *listener, struct peer *peer, spate_string frame)
{
    uint32_t number = lane_of_frame(frame);
    /* Only CURVE vouches for a frame of an encrypted lane, which has no MAC of its own. */
    if (number != LANE_COUNT && lane_is_plain(number) == listener->is_plain && peer->lanes[number])
        on_frame(peer, peer->lanes[number], frame);
}

static void take_greeting(const struct peer *peer, zmq_msg_t *route, zmq_msg_t *greeting)
{
    uint8_t number = *(uint8_t *)zmq_msg_data(greeting);
    if (number < FAMILY_COUNT && peer->answers[number])
        answer_take_greeting(peer->answers[number], route, greeting);
}

static void on_readable(void *context)
{
    const struct listener *listener = context;
    size_t count = listener->is_plain ? 1 : 2; /* a ROUTER puts the routing id first */
    zmq_msg_t parts[2], *frame = &parts[count - 1];
    bool is_whole = socket_receive(listener->socket, parts, count) == count;
    /* Checked per frame, since a peer that has left the layout may still be connected. */
    struct peer *peer = is_whole ? find_by_key(listener->transport, zap_sender_key(frame)) : NULL;
    if (peer && !listener->is_plain && zmq_msg_size(frame) == CALL_GREETING_BYTES)
        take_greeting(peer, &parts[0], frame);
    else if (peer)
        take_frame(listener, peer, (spate_string){zmq_msg_data(frame), zmq_msg_size(frame)});
    socket_close_parts(parts, count);
}

/* ---- Peers ---- */

static void peer_free(struct peer *peer)
{
    for (uint32_t number = 0; number < FAMILY_COUNT; number++) {
        call_free(peer->calls[number]);
        answer_free(peer->answers[number]);
    }
    for (uint32_t number = 0; number < LANE_COUNT; number++)
        lane_free(peer->lanes[number]);
    free(peer->routes);
    free(peer->worker);
    free(peer->public_key);
    free(peer);
}

static const char *find_port(Spate__Port *const *ports, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++) {
        if (lane_number(ports[i]->is_plain, ports[i]->family) == number)
            return ports[i]->endpoint;
    }
    return NULL;
}

static bool dials_only(const Spate__Peer *planned)
{
    return planned->traits && planned->traits->dials_only;
}

static bool is_compressed(const struct transport *transport, const Spate__Peer *planned)
{
    return !transport->is_compression_forbidden &&
           (transport->boot->wants_compression || (planned->traits && planned->traits->wants_compression));
}

/* Heartbeats go both ways, so both runners must listen for the lane, unless they only dial out. */
static int find_endpoint(const struct transport *transport, const Spate__Peer *planned, uint32_t number,
                         const char **endpoint, struct error *error)
{
    const Spate__FromRunner__Listening *own = &transport->listening;
    if (number == DEFAULT_LANE) {
        *endpoint = dials_only(planned) ? NULL : planned->endpoint;
        return 0;
    }
    *endpoint = find_port(planned->ports, planned->n_ports, number);
    bool peer_lacks_it = !*endpoint && !dials_only(planned);
    if (!peer_lacks_it && (transport->boot->dials_only || find_port(own->ports, own->n_ports, number)))
        return 0;
    return error_set(error, ERROR_FAILED, "the runner on worker '%s' has no port for a planned %s",
                     peer_lacks_it ? planned->worker : transport->boot->worker, lane_name(number));
}

static int open_lane(struct transport *transport, struct peer *peer, const Spate__Peer *planned,
                     uint32_t number, struct error *error)
{
    if (peer->lanes[number])
        return 0;
    struct lane_config config = {.context = transport->context,
                                 .keys = &transport->keys,
                                 .attempt = transport->boot->attempt,
                                 .number = number,
                                 .worker = peer->worker,
                                 .public_key = peer->public_key,
                                 .is_compressed = is_compressed(transport, planned)};
    if (find_endpoint(transport, planned, number, &config.endpoint, error))
        return ERROR_FAILED;
    if (dials_only(planned) && !transport->boot->dials_only)
        config.answer = peer->answers[number] =
            answer_new(transport->listeners[false].socket, &transport->has_answers);
    if (lane_new(&config, &peer->lanes[number], error))
        return ERROR_FAILED;
    if (transport->boot->dials_only && config.endpoint)
        peer->calls[number] =
            call_new(&(struct call_config){transport->heartbeat.loop, peer->lanes[number], (uint8_t)number,
                                           peer, on_frame, on_link_failure});
    return 0;
}

/* Whoever has read a plain link could greet in a runner's name, so one that only dials out has none. */
static uint32_t lane_for(const struct transport *transport, const Spate__Peer *planned,
                         const Spate__Route *route)
{
    return lane_number(route->is_plain && !transport->boot->dials_only && !dials_only(planned),
                       route->family);
}

static int follow_routes(struct transport *transport, struct peer *peer, const Spate__Peer *planned,
                         const Spate__Layout *layout, struct error *error)
{
    const char *own = transport->boot->worker;
    free(peer->routes);
    peer->routes = NULL;
    peer->route_count = 0;
    for (size_t i = 0; i < layout->n_routes; i++) {
        const Spate__Route *route = layout->routes[i];
        bool is_outgoing = strcmp(route->from_worker, own) == 0;
        if ((!is_outgoing && strcmp(route->to_worker, own) != 0) ||
            strcmp(is_outgoing ? route->to_worker : route->from_worker, peer->worker) != 0)
            continue;
        uint32_t number = lane_for(transport, planned, route);
        if (open_lane(transport, peer, planned, number, error))
            return ERROR_FAILED;
        if (is_outgoing)
            *ARRAY_PUSH(peer->routes, peer->route_count) =
                (struct route){route->to_stage, route->input, peer->lanes[number]};
    }
    return 0;
}

static int set_peer(struct transport *transport, const Spate__Peer *planned, const Spate__Layout *layout,
                    struct error *error)
{
    struct peer *peer = find_by_key(transport, planned->public_key);
    if (!peer) {
        peer = *ARRAY_PUSH(transport->peers, transport->peer_count) = memory_new(1, sizeof *peer);
        peer->transport = transport;
        peer->worker = string_copy(planned->worker);
        peer->public_key = string_copy(planned->public_key);
    }
    if (open_lane(transport, peer, planned, DEFAULT_LANE, error))
        return ERROR_FAILED;
    return follow_routes(transport, peer, planned, layout, error);
}

static bool is_in_layout(const struct peer *peer, const Spate__Layout *layout)
{
    for (size_t i = 0; i < layout->n_peers; i++) {
        if (strcmp(layout->peers[i]->public_key, peer->public_key) == 0)
            return true;
    }
    return false;
}

void transport_forbid_compression(struct transport *transport)
{
    transport->is_compression_forbidden = true;
}

int transport_set_peers(struct transport *transport, const Spate__Layout *layout, struct error *error)
{
    if (layout->has_protocol && !versions_include(protocol_spoken, layout->protocol))
        return error_set(
            error, ERROR_FAILED,
            "worker '%s' speaks %s of the protocol, and so none that the rest of the attempt does",
            transport->boot->worker, versions_describe(protocol_spoken).text);
    transport->max_silent_beats = (uint32_t)(layout->link_timeout_ns / MILLISECOND_NS / LANE_HEARTBEAT_MS);
    for (uint32_t i = transport->peer_count; i-- > 0;) {
        if (is_in_layout(transport->peers[i], layout))
            continue;
        peer_free(transport->peers[i]);
        ARRAY_REMOVE(transport->peers, transport->peer_count, i);
    }
    for (size_t i = 0; i < layout->n_peers; i++) {
        if (strcmp(layout->peers[i]->public_key, transport->keys.public_key) != 0 &&
            set_peer(transport, layout->peers[i], layout, error))
            return ERROR_FAILED;
    }
    return 0;
}

struct peer *transport_find_peer(const struct transport *transport, const char *worker)
{
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        if (strcmp(transport->peers[i]->worker, worker) == 0)
            return transport->peers[i];
    }
    return NULL;
}

void transport_describe_delays(const struct transport *transport, struct arena *arena,
                               Spate__FromRunner__Metrics *metrics)
{
    metrics->delays = arena_new(arena, transport->peer_count, sizeof *metrics->delays);
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        const struct peer *peer = transport->peers[i];
        int64_t round_trip_ns = lane_round_trip_ns(peer->lanes[DEFAULT_LANE]);
        if (round_trip_ns == 0)
            continue;
        Spate__FromRunner__Metrics__Delay *delay = arena_new(arena, 1, sizeof *delay);
        spate__from_runner__metrics__delay__init(delay);
        delay->worker = peer->worker;
        delay->round_trip_ns = round_trip_ns;
        metrics->delays[metrics->n_delays++] = delay;
    }
}

/* ---- Life ---- */

static int secure(struct listener *listener, struct error *error)
{
    if (listener->is_plain) {
        socket_set(listener->socket, ZMQ_RCVHWM, PLAIN_QUEUE_FRAMES);
        return zap_ask_passwords(listener->transport->zap, listener->socket, knows_password, error);
    }
    socket_set(listener->socket, ZMQ_ROUTER_MANDATORY, true);
    socket_set(listener->socket, ZMQ_ROUTER_HANDOVER, true); /* a NAT may drop a connection without a word */
    return curve_make_server(listener->socket, &listener->transport->keys, error);
}

static int listen_for(struct transport *transport, bool is_plain, struct error *error)
{
    struct listener *listener = &transport->listeners[is_plain];
    void *socket = lane_open_socket(transport->context, is_plain ? ZMQ_PULL : ZMQ_ROUTER);
    *listener = (struct listener){transport, is_plain, socket, NULL};
    if (!socket)
        return error_from_errno(error, "cannot open a socket for other runners");
    if (secure(listener, error) ||
        binding_listen(socket, is_plain, transport->boot, &transport->arena, &transport->listening, error))
        return ERROR_FAILED;
    listener->watcher = watcher_new(transport->heartbeat.loop, socket, on_readable, listener);
    return 0;
}

static int begin_listening(struct transport *transport, bool may_be_plain, struct error *error)
{
    if (zap_new(transport->heartbeat.loop, transport->context, is_planned_peer, transport, &transport->zap,
                error) ||
        listen_for(transport, false, error))
        return ERROR_FAILED;
    return may_be_plain ? listen_for(transport, true, error) : 0;
}

static void describe_self(struct transport *transport)
{
    Spate__Traits *traits = &transport->traits;
    spate__traits__init(traits);
    traits->oldest_protocol = protocol_spoken.oldest;
    traits->newest_protocol = protocol_spoken.newest;
    traits->has_dials_only = traits->dials_only = transport->boot->dials_only;
    traits->has_wants_compression = traits->wants_compression = transport->boot->wants_compression;
    spate__from_runner__listening__init(&transport->listening);
    transport->listening.traits = traits;
    transport->listening.public_key = transport->keys.public_key;
    transport->listening.ports = arena_new(&transport->arena, LANE_COUNT, sizeof(Spate__Port *));
}

int transport_new(uv_loop_t *loop, const Spate__Boot *boot, bool may_be_plain,
                  const struct transport_handler *handler, struct transport **made, struct error *error)
{
    struct transport *transport = *made = memory_new(1, sizeof *transport);
    transport->handler = *handler;
    transport->boot = boot;
    describe_self(transport);
    transport->heartbeat.data = transport->has_answers.data = transport;
    uv_async_init(loop, &transport->has_answers, on_answers); /* cannot fail on a loop that has been made */
    uv_timer_init(loop, &transport->heartbeat);
    transport->context = zmq_ctx_new();
    if (!transport->context)
        return error_from_errno(error, "cannot start ZeroMQ");
    zmq_ctx_set(transport->context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    if (curve_pair_generate(&transport->keys, error) ||
        (!boot->dials_only && begin_listening(transport, may_be_plain, error)))
        return ERROR_FAILED;
    uv_timer_start(&transport->heartbeat, on_heartbeat, LANE_HEARTBEAT_MS, LANE_HEARTBEAT_MS);
    return 0;
}

void transport_close(struct transport *transport)
{
    uv_close((uv_handle_t *)&transport->heartbeat, NULL);
    uv_close((uv_handle_t *)&transport->has_answers, NULL);
    while (transport->peer_count > 0)
        peer_free(transport->peers[--transport->peer_count]);
    for (size_t i = 0; i < COUNT_OF(transport->listeners); i++) {
        watcher_free(transport->listeners[i].watcher);
        if (transport->listeners[i].socket)
            zmq_close(transport->listeners[i].socket);
    }
    zap_free(transport->zap);
}

void transport_free(struct transport *transport)
{
    socket_context_free(transport->context);
    OPENSSL_cleanse(&transport->keys, sizeof transport->keys);
    arena_fini(&transport->arena);
    free(transport->peers);
    free(transport);
}

const Spate__FromRunner__Listening *transport_listening(const struct transport *transport)
{
    return &transport->listening;
}
