#include "engine/net/uplink.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/entropy.h"
#include "engine/net/socket.h"

enum {
    FIRST_RECONNECT_MS = 50,
    LONGEST_RECONNECT_MS = 250,
    /* After a cut link, TCP's own retries come minutes apart. A new connection is quicker. */
    UNANSWERED_MS = 5000
};

/* The coordinator addresses us by this id across reconnections. Being random, no other member can claim it.
 */
static void choose_route(void *socket)
{
    uint64_t route[PROTOCOL_ROUTE_BYTES / sizeof(uint64_t)] = {entropy_next(), entropy_next()};
    *(uint8_t *)route |= 1; /* ZeroMQ reserves ids that start with a zero */
    zmq_setsockopt(socket, ZMQ_ROUTING_ID, route, sizeof route);
}

static int start_monitor(struct uplink *uplink, void *zmq_context, struct error *error)
{
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "inproc://uplink-%" PRIx64, entropy_next());
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
    if (socket_open(zmq_context, ZMQ_PAIR, &uplink->monitor, error) != 0)
        return ERROR_FAILED;
    socket_set(uplink->monitor, ZMQ_RCVHWM, 0); /* a full monitor would block ZeroMQ's thread */
    if (zmq_socket_monitor(uplink->socket, endpoint, events) != 0 ||
        zmq_connect(uplink->monitor, endpoint) != 0)
        return error_from_errno(error, "cannot monitor a socket");
    return 0;
}

static int connect_remote(struct uplink *uplink, void *zmq_context, const struct keyfile *key,
                          struct error *error)
{
    memcpy(uplink->address, key->address, sizeof uplink->address);
    memcpy(uplink->name, key->name, sizeof uplink->name);
    if (key->role == ROLE_COORDINATOR)
        return error_set(error, ERROR_INVALID, "that is the coordinator's own key; use admin.key beside it");
    struct address address;
    int status;
    if ((status = address_parse(key->address, &address, error)) ||
        (status = curve_make_client(uplink->socket, &key->pair, key->coordinator_key, error)) ||
        (status = start_monitor(uplink, zmq_context, error)))
        return status;
    socket_set(uplink->socket, ZMQ_IPV6, address_is_ipv6(&address));
    socket_set(uplink->socket, ZMQ_RECONNECT_IVL, FIRST_RECONNECT_MS);
    socket_set(uplink->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_RECONNECT_MS);
    socket_set(uplink->socket, ZMQ_CONNECT_TIMEOUT, UNANSWERED_MS);
    socket_set(uplink->socket, ZMQ_TCP_MAXRT, UNANSWERED_MS);

    char endpoint[sizeof "tcp://" + ADDRESS_TEXT_BYTES];
    snprintf(endpoint, sizeof endpoint, "tcp://%s", key->address);
    if (zmq_connect(uplink->socket, endpoint) != 0)
        return error_from_errno(error, "cannot connect to %s", key->address);
    return 0;
}

int uplink_init(struct uplink *uplink, void *zmq_context, const struct keyfile *key, struct error *error)
{
    *uplink = (struct uplink){0};
    int status = socket_open(zmq_context, ZMQ_DEALER, &uplink->socket, error);
    if (status != 0)
        return status;
    choose_route(uplink->socket);
    socket_set(uplink->socket, ZMQ_SNDHWM, PROTOCOL_QUEUE_MESSAGES);
    if (key)
        status = connect_remote(uplink, zmq_context, key, error);
    else if (zmq_connect(uplink->socket, PROTOCOL_LOCAL_ENDPOINT) != 0)
        status = error_from_errno(error, "cannot connect to the coordinator");
    if (status != 0)
        uplink_fini(uplink);
    return status;
}

void uplink_fini(struct uplink *uplink)
{
    if (uplink->monitor) {
        zmq_socket_monitor(uplink->socket, NULL, 0);
        zmq_close(uplink->monitor);
    }
    if (uplink->socket)
        zmq_close(uplink->socket);
    uplink->socket = uplink->monitor = NULL;
}

void uplink_send(struct uplink *uplink, Spate__ToCoordinator *message)
{
    message->version = PROTOCOL_VERSION;
    socket_send_message(uplink->socket, &message->base);
}

int uplink_receive(struct uplink *uplink, Spate__FromCoordinator **message, struct error *error)
{
    zmq_msg_t part;
    size_t count = socket_receive(uplink->socket, &part, 1);
    *message = count ? spate__from_coordinator__unpack(NULL, zmq_msg_size(&part), zmq_msg_data(&part)) : NULL;
    socket_close_parts(&part, 1);
    if (count == 0)
        return 0;
    if (!*message)
        return error_set(error, ERROR_FAILED, "cannot understand the coordinator at %s", uplink->address);
    if ((*message)->body_case != SPATE__FROM_COORDINATOR__BODY_REFUSAL)
        return 0;
    error_format(error, ERROR_FAILED, "%s", (*message)->refusal);
    spate__from_coordinator__free_unpacked(*message, NULL);
    *message = NULL;
    return ERROR_FAILED;
}

int uplink_check_handshake(struct uplink *uplink, struct error *error)
{
    zmq_msg_t part;
    uint16_t event = 0;
    if (socket_receive(uplink->monitor, &part, 1) && zmq_msg_size(&part) >= sizeof event) {
        memcpy(&event, zmq_msg_data(&part), sizeof event);
        uplink->has_failed_handshake = event != ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    }
    socket_close_parts(&part, 1);
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
        return error_set(error, ERROR_FAILED,
                         "the coordinator at %s refused the key of '%s', which is unknown or revoked",
                         uplink->address, uplink->name);
    return 0;
}

void uplink_explain_silence(const struct uplink *uplink, struct error *error)
{
    if (uplink->has_failed_handshake)
        error_format(
            error, ERROR_FAILED,
            "cannot reach the coordinator at %s: what listens there refused the handshake; is the key "
            "from another cluster?",
            uplink->address);
    else
        error_format(error, ERROR_FAILED, "cannot reach the coordinator at %s; is it running?",
                     uplink->address);
}
