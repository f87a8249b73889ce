#include "worker/runner/transport.h"

#include <openssl/crypto.h>

#include "engine/base/clock.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"
#include "engine/net/zap.h"
#include "worker/runner/lane.h"

enum {
    MAX_SOCKETS = 1 << 15,
    ENDPOINT_BYTES = 256,
    PLAIN_QUEUE_FRAMES = 64, /* for each connection, since credit does not bound what a forger sends */
};

struct route {
    uint32_t to_stage, input;
    struct lane *lane;
};

struct peer {
    char *worker, *public_key;
    struct lane *lanes[LANE_COUNT]; /* the default, and those that a route in either direction has named */
    struct route *routes;           /* towards it */
    uint32_t route_count;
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
    void *context;
    struct zap *zap;
    struct listener listeners[2]; /* encrypted, and plain if the topology allows that */
    uv_timer_t heartbeat;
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

static void take_frame(const struct listener *listener, const struct peer *peer, spate_string frame)
{
    const struct transport_handler *handler = &listener->transport->handler;
    uint32_t number = lane_of_frame(frame);
    /* Only CURVE vouches for a frame of an encrypted lane, which has no MAC of its own. */
    if (number == LANE_COUNT || lane_is_plain(number) != listener->is_plain || !peer->lanes[number])
        return;
    struct message *message;
    struct error error;
    if (lane_receive(peer->lanes[number], frame, &message, &error))
        handler->on_failure(handler->context, &error);
    else if (message)
        handler->on_message(handler->context, peer, message);
}

static void on_readable(void *context)
{
    const struct listener *listener = context;
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    if (zmq_msg_recv(&frame, listener->socket, ZMQ_DONTWAIT) >= 0) {
        /* Checked per frame, since a peer that has left the layout may still be connected. */
        const struct peer *peer = find_by_key(listener->transport, zap_sender_key(&frame));
        if (peer)
            take_frame(listener, peer, (spate_string){zmq_msg_data(&frame), zmq_msg_size(&frame)});
    }
    zmq_msg_close(&frame);
}

/* ---- Peers ---- */

static void peer_free(struct peer *peer)
{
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

/* Heartbeats go both ways, so both runners must listen for it. */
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
                                 .endpoint = planned->endpoint};
    if (number != DEFAULT_LANE) {
        config.endpoint = find_port(planned->ports, planned->n_ports, number);
        if (!config.endpoint || !find_port(transport->listening.ports, transport->listening.n_ports, number))
            return error_set(error, ERROR_FAILED, "the runner on worker '%s' has no port for a planned %s",
                             config.endpoint ? transport->boot->worker : peer->worker, lane_name(number));
    }
    return lane_new(&config, &peer->lanes[number], error);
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
        uint32_t number = lane_number(route->is_plain, route->family);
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

int transport_set_peers(struct transport *transport, const Spate__Layout *layout, struct error *error)
{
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

static int bind_host(struct listener *listener, const char *host, char **endpoint, struct error *error)
{
    struct arena *arena = &listener->transport->arena;
    bool is_ipv6 = strchr(host, ':') != NULL;
    const char *address = arena_format(arena, is_ipv6 ? "tcp://[%s]:*" : "tcp://%s:*", host);
    size_t size = ENDPOINT_BYTES;
    *endpoint = arena_new(arena, size, 1);
    socket_set(listener->socket, ZMQ_IPV6, is_ipv6); /* it holds for the binds that follow */
    if (zmq_bind(listener->socket, address) != 0 ||
        zmq_getsockopt(listener->socket, ZMQ_LAST_ENDPOINT, *endpoint, &size) != 0)
        return error_set(error, ERROR_FAILED, "cannot listen for other runners on %s: %s", address,
                         zmq_strerror(zmq_errno()));
    return 0;
}

static void add_port(struct listener *listener, Spate__Route__Family family, char *endpoint)
{
    struct transport *transport = listener->transport;
    if (lane_number(listener->is_plain, family) == DEFAULT_LANE) {
        transport->listening.endpoint = endpoint;
        return;
    }
    Spate__Port *port = arena_new(&transport->arena, 1, sizeof *port);
    spate__port__init(port);
    port->is_plain = listener->is_plain;
    port->family = family;
    port->endpoint = endpoint;
    transport->listening.ports[transport->listening.n_ports++] = port;
}

static int bind_hosts(struct listener *listener, struct error *error)
{
    const Spate__Boot *boot = listener->transport->boot;
    const char *hosts[FAMILY_COUNT] = {boot->host, boot->ipv4_host, boot->ipv6_host};
    char *usual;
    if (bind_host(listener, boot->host, &usual, error))
        return ERROR_FAILED;
    for (Spate__Route__Family family = FAMILY(DEFAULT); family <= FAMILY(V6); family++) {
        char *endpoint = usual;
        if (!hosts[family])
            continue;
        if (strcmp(hosts[family], boot->host) != 0 && bind_host(listener, hosts[family], &endpoint, error))
            return ERROR_FAILED;
        add_port(listener, family, endpoint);
    }
    return 0;
}

static int listen_for(struct transport *transport, bool is_plain, struct error *error)
{
    struct listener *listener = &transport->listeners[is_plain];
    *listener = (struct listener){transport, is_plain, lane_open_socket(transport->context, ZMQ_PULL), NULL};
    if (!listener->socket)
        return error_from_errno(error, "cannot open a socket for other runners");
    if (is_plain)
        socket_set(listener->socket, ZMQ_RCVHWM, PLAIN_QUEUE_FRAMES);
    if ((is_plain ? zap_ask_passwords(transport->zap, listener->socket, knows_password, error)
                  : curve_make_server(listener->socket, &transport->keys, error)) ||
        bind_hosts(listener, error))
        return ERROR_FAILED;
    listener->watcher = watcher_new(transport->heartbeat.loop, listener->socket, on_readable, listener);
    return 0;
}

int transport_new(uv_loop_t *loop, const Spate__Boot *boot, bool may_be_plain,
                  const struct transport_handler *handler, struct transport **made, struct error *error)
{
    struct transport *transport = *made = memory_new(1, sizeof *transport);
    transport->handler = *handler;
    transport->boot = boot;
    spate__from_runner__listening__init(&transport->listening);
    transport->listening.public_key = transport->keys.public_key;
    transport->listening.ports = arena_new(&transport->arena, LANE_COUNT, sizeof(Spate__Port *));
    transport->heartbeat.data = transport;
    uv_timer_init(loop, &transport->heartbeat);
    transport->context = zmq_ctx_new();
    if (!transport->context)
        return error_from_errno(error, "cannot start ZeroMQ");
    zmq_ctx_set(transport->context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    if (curve_pair_generate(&transport->keys, error) ||
        zap_new(loop, transport->context, is_planned_peer, transport, &transport->zap, error) ||
        listen_for(transport, false, error) || (may_be_plain && listen_for(transport, true, error)))
        return ERROR_FAILED;
    uv_timer_start(&transport->heartbeat, on_heartbeat, LANE_HEARTBEAT_MS, LANE_HEARTBEAT_MS);
    return 0;
}

void transport_close(struct transport *transport)
{
    uv_close((uv_handle_t *)&transport->heartbeat, NULL);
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
