#include "worker/runner/transport.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <pthread.h>

#include "engine/base/clock.h"
#include "engine/base/pool.h"
#include "engine/net/curve.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"
#include "engine/net/zap.h"
#include "engine/task/wire.h"

enum {
    MAX_FRAME_BYTES = 1 << 30, /* batches are cut to their window, so only a single huge row comes near it */
    MAX_SOCKETS = 1 << 15,
    HEARTBEAT_MS = 1000,
};

/* A frame with nothing after this is a heartbeat. */
struct frame_header {
    uint64_t sequence;
    uint64_t attempt;
};

struct peer {
    struct transport *transport;
    char *worker, *endpoint, *public_key;

    pthread_mutex_t lock; /* which is the barrier that ZeroMQ asks for when a socket changes threads */
    void *socket;         /* connected on first use, since most pairs of runners share no channel */
    uint64_t sent;

    uint64_t received;
    uint32_t silent_beats;
};

struct transport {
    struct transport_handler handler;
    uint32_t attempt;
    struct curve_pair keys;
    char endpoint[256];
    void *context, *listener;
    struct zap *zap;
    struct watcher *watcher;
    uv_timer_t heartbeat;
    /* Counted in this runner's own heartbeats, so that time that it spent frozen is not held against a peer.
     */
    uint32_t max_silent_beats;
    struct peer **peers;
    uint32_t peer_count;
};

static int zmq_error(struct error *error, const char *doing, const char *address)
{
    return error_set(error, ERROR_FAILED, "cannot %s %s: %s", doing, address, zmq_strerror(zmq_errno()));
}

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

/* Credit bounds what is queued, so there is no high-water mark to block or drop at. */
static void *open_socket(struct transport *transport, int type, const char *address)
{
    void *socket = zmq_socket(transport->context, type);
    if (!socket)
        return NULL;
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_LINGER, 0);
    set_option(socket, ZMQ_IPV6, strchr(address, '[') != NULL);
    int64_t limit = MAX_FRAME_BYTES + (1 << 10); /* CURVE adds a little */
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &limit, sizeof limit);
    return socket;
}

/* ---- Sending ---- */

static int connect_peer(struct peer *peer, struct error *error)
{
    void *socket = open_socket(peer->transport, ZMQ_PUSH, peer->endpoint);
    if (!socket)
        return zmq_error(error, "open a socket for", peer->endpoint);
    int status = curve_make_client(socket, &peer->transport->keys, peer->public_key, error);
    if (status == 0 && zmq_connect(socket, peer->endpoint) != 0)
        status = zmq_error(error, "connect to", peer->endpoint);
    if (status)
        zmq_close(socket);
    else
        peer->socket = socket;
    return status;
}

static void release_frame(void *frame, void *unused)
{
    (void)unused;
    pool_return(frame);
}

/* Takes the frame, and fills in its header. */
static int send_frame(struct peer *peer, char *frame, size_t size, struct error *error)
{
    zmq_msg_t part;
    if (zmq_msg_init_data(&part, frame, size, release_frame, NULL) != 0)
        memory_exhausted(sizeof part);
    pthread_mutex_lock(&peer->lock);
    struct frame_header header = {++peer->sent, peer->transport->attempt};
    memcpy(frame, &header, sizeof header);
    int status = peer->socket ? 0 : connect_peer(peer, error);
    while (status == 0 && zmq_msg_send(&part, peer->socket, ZMQ_DONTWAIT) < 0) {
        if (zmq_errno() != EINTR)
            status = zmq_error(error, "send to the runner on worker", peer->worker);
    }
    pthread_mutex_unlock(&peer->lock);
    zmq_msg_close(&part);
    return status;
}

int peer_send(struct peer *peer, const struct message *message, struct error *error)
{
    size_t size = sizeof(struct frame_header) + wire_size(message);
    if (size > MAX_FRAME_BYTES)
        return error_set(error, ERROR_FAILED,
                         "%zu bytes of rows cannot go to worker '%s' at once; the limit is %d", size,
                         peer->worker, MAX_FRAME_BYTES);
    char *frame = pool_take(size);
    wire_encode(message, frame + sizeof(struct frame_header));
    return send_frame(peer, frame, size, error);
}

/* Either side's first frame starts the heartbeats, in both directions. */
static int beat(struct peer *peer, struct error *error)
{
    pthread_mutex_lock(&peer->lock);
    bool is_in_use = peer->sent > 0 || peer->received > 0;
    pthread_mutex_unlock(&peer->lock);
    if (!is_in_use)
        return 0;
    if (++peer->silent_beats > peer->transport->max_silent_beats)
        return error_set(error, ERROR_FAILED,
                         "the runner on worker '%s', at %s, has not been heard for %d seconds", peer->worker,
                         peer->endpoint, (int)peer->transport->max_silent_beats * HEARTBEAT_MS / 1000);
    return send_frame(peer, pool_take(sizeof(struct frame_header)), sizeof(struct frame_header), error);
}

static void on_heartbeat(uv_timer_t *timer)
{
    struct transport *transport = timer->data;
    struct error error;
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        if (beat(transport->peers[i], &error))
            transport->handler.on_failure(transport->handler.context, &error);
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

static int take_frame(struct peer *peer, spate_string frame, struct error *error)
{
    struct transport *transport = peer->transport;
    struct frame_header header = {0};
    if (frame.size >= sizeof header)
        memcpy(&header, frame.data, sizeof header);
    if (header.attempt != transport->attempt || header.sequence != peer->received + 1)
        return error_set(error, ERROR_FAILED,
                         "the link from worker '%s' was cut, and lost frames after number %" PRIu64,
                         peer->worker, peer->received);
    peer->received++;
    peer->silent_beats = 0;
    if (frame.size == sizeof header)
        return 0;
    struct message *message;
    if (wire_decode((spate_string){frame.data + sizeof header, frame.size - sizeof header}, &message, error))
        return ERROR_FAILED;
    transport->handler.on_message(transport->handler.context, peer, message);
    return 0;
}

static void on_readable(void *context)
{
    struct transport *transport = context;
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    if (zmq_msg_recv(&frame, transport->listener, ZMQ_DONTWAIT) >= 0) {
        /* Checked per frame, since a peer that has left the layout may still be connected. */
        struct peer *peer = find_by_key(transport, zap_sender_key(&frame));
        struct error error;
        if (peer && take_frame(peer, (spate_string){zmq_msg_data(&frame), zmq_msg_size(&frame)}, &error))
            transport->handler.on_failure(transport->handler.context, &error);
    }
    zmq_msg_close(&frame);
}

/* ---- Peers ---- */

static void peer_free(struct peer *peer)
{
    if (peer->socket)
        zmq_close(peer->socket);
    pthread_mutex_destroy(&peer->lock);
    free(peer->worker);
    free(peer->endpoint);
    free(peer->public_key);
    free(peer);
}

static struct peer *peer_new(struct transport *transport, const Spate__Peer *planned)
{
    struct peer *peer = memory_new(1, sizeof *peer);
    peer->transport = transport;
    peer->worker = string_copy(planned->worker);
    peer->endpoint = string_copy(planned->endpoint);
    peer->public_key = string_copy(planned->public_key);
    pthread_mutex_init(&peer->lock, NULL);
    return peer;
}

static bool is_in_layout(const struct peer *peer, const Spate__Layout *layout)
{
    for (size_t i = 0; i < layout->n_peers; i++) {
        if (strcmp(layout->peers[i]->public_key, peer->public_key) == 0)
            return true;
    }
    return false;
}

void transport_set_peers(struct transport *transport, const Spate__Layout *layout)
{
    transport->max_silent_beats = (uint32_t)(layout->link_timeout_ns / MILLISECOND_NS / HEARTBEAT_MS);
    for (uint32_t i = transport->peer_count; i-- > 0;) {
        if (is_in_layout(transport->peers[i], layout))
            continue;
        peer_free(transport->peers[i]);
        ARRAY_REMOVE(transport->peers, transport->peer_count, i);
    }
    for (size_t i = 0; i < layout->n_peers; i++) {
        const char *key = layout->peers[i]->public_key;
        if (strcmp(key, transport->keys.public_key) != 0 && !find_by_key(transport, key))
            *ARRAY_PUSH(transport->peers, transport->peer_count) = peer_new(transport, layout->peers[i]);
    }
}

struct peer *transport_find_peer(const struct transport *transport, const char *worker)
{
    for (uint32_t i = 0; i < transport->peer_count; i++) {
        if (strcmp(transport->peers[i]->worker, worker) == 0)
            return transport->peers[i];
    }
    return NULL;
}

/* ---- Life ---- */

static int listen_on(struct transport *transport, const char *host, struct error *error)
{
    bool needs_brackets = strchr(host, ':') && host[0] != '[';
    char *address = string_format(needs_brackets ? "tcp://[%s]:*" : "tcp://%s:*", host);
    size_t size = sizeof transport->endpoint;
    transport->listener = open_socket(transport, ZMQ_PULL, address);
    int status = transport->listener ? curve_make_server(transport->listener, &transport->keys, error)
                                     : zmq_error(error, "open a socket for", address);
    if (status == 0 &&
        (zmq_bind(transport->listener, address) != 0 ||
         zmq_getsockopt(transport->listener, ZMQ_LAST_ENDPOINT, transport->endpoint, &size) != 0))
        status = zmq_error(error, "listen for other runners on", address);
    free(address);
    return status;
}

int transport_new(uv_loop_t *loop, const char *host, uint32_t attempt,
                  const struct transport_handler *handler, struct transport **made, struct error *error)
{
    struct transport *transport = *made = memory_new(1, sizeof *transport);
    transport->handler = *handler;
    transport->attempt = attempt;
    transport->heartbeat.data = transport;
    uv_timer_init(loop, &transport->heartbeat);
    transport->context = zmq_ctx_new();
    if (!transport->context)
        return zmq_error(error, "start", "ZeroMQ");
    zmq_ctx_set(transport->context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    if (curve_pair_generate(&transport->keys, error) ||
        zap_new(loop, transport->context, is_planned_peer, transport, &transport->zap, error) ||
        listen_on(transport, host, error))
        return ERROR_FAILED;
    transport->watcher = watcher_new(loop, transport->listener, on_readable, transport);
    uv_timer_start(&transport->heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    return 0;
}

void transport_close(struct transport *transport)
{
    uv_close((uv_handle_t *)&transport->heartbeat, NULL);
    while (transport->peer_count > 0)
        peer_free(transport->peers[--transport->peer_count]);
    if (transport->watcher)
        watcher_free(transport->watcher);
    if (transport->listener)
        zmq_close(transport->listener);
    if (transport->zap)
        zap_free(transport->zap);
}

void transport_free(struct transport *transport)
{
    socket_context_free(transport->context);
    OPENSSL_cleanse(&transport->keys, sizeof transport->keys);
    free(transport->peers);
    free(transport);
}

const char *transport_endpoint(const struct transport *transport)
{
    return transport->endpoint;
}

const char *transport_public_key(const struct transport *transport)
{
    return transport->keys.public_key;
}
