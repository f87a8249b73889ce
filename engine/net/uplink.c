#include "engine/net/uplink.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/log.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"

enum {
    FIRST_RECONNECT_MS = 50,
    LONGEST_RECONNECT_MS = 250,
    /* After a cut link, TCP's own retries come minutes apart. A new connection is quicker. */
    UNANSWERED_MS = 5000,
    LEADER_SILENCE_MS = 30000 /* longer than a failover takes */
};

/* The coordinator addresses us by this id across reconnections. Being random, no other member can claim it.
 */
static void choose_route(void *socket)
{
    uint64_t route[PROTOCOL_ROUTE_BYTES / sizeof(uint64_t)] = {entropy_next(), entropy_next()};
    *(uint8_t *)route |= 1; /* ZeroMQ reserves ids that start with a zero */
    zmq_setsockopt(socket, ZMQ_ROUTING_ID, route, sizeof route);
}

static int start_monitor(struct uplink_line *line, void *zmq_context, struct error *error)
{
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "inproc://uplink-%" PRIx64, entropy_next());
    int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
    if (socket_open(zmq_context, ZMQ_PAIR, &line->monitor, error) != 0)
        return ERROR_FAILED;
    socket_set(line->monitor, ZMQ_RCVHWM, 0); /* a full monitor would block ZeroMQ's thread */
    if (zmq_socket_monitor(line->socket, endpoint, events) != 0 || zmq_connect(line->monitor, endpoint) != 0)
        return error_from_errno(error, "cannot monitor a socket");
    return 0;
}

/* Drops any connection that it had, with all that waited to go over it. */
static int dial(struct uplink_line *line, struct error *error)
{
    char endpoint[sizeof "tcp://" + ADDRESS_TEXT_BYTES];
    snprintf(endpoint, sizeof endpoint, "tcp://%s", line->address);
    line->dialled_ns = clock_steady_ns();
    line->is_refused = false;
    zmq_disconnect(line->socket, endpoint);
    if (zmq_connect(line->socket, endpoint) != 0)
        return error_from_errno(error, "cannot connect to %s", line->address);
    return 0;
}

static int set_keys(const struct uplink *uplink, const struct uplink_line *line, struct error *error)
{
    const struct keyfile *key = &uplink->key;
    return curve_make_client(line->socket, &key->pair,
                             line->expects_next_key ? key->next_coordinator_key : key->coordinator_key,
                             error);
}

static void expect_key(const struct uplink *uplink, struct uplink_line *line, bool is_next)
{
    line->expects_next_key = is_next;
    if (set_keys(uplink, line, NULL) == 0)
        dial(line, NULL);
}

static int connect_remote(const struct uplink *uplink, struct uplink_line *line, struct error *error)
{
    struct address address;
    int status;
    if ((status = address_parse(line->address, &address, error)) ||
        (status = set_keys(uplink, line, error)) ||
        (status = start_monitor(line, uplink->zmq_context, error)))
        return status;
    socket_set(line->socket, ZMQ_IPV6, address_is_ipv6(&address));
    socket_set(line->socket, ZMQ_RECONNECT_IVL, FIRST_RECONNECT_MS);
    socket_set(line->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_RECONNECT_MS);
    socket_set(line->socket, ZMQ_CONNECT_TIMEOUT, UNANSWERED_MS);
    socket_set(line->socket, ZMQ_TCP_MAXRT, UNANSWERED_MS);
    return dial(line, error);
}

static void close_line(struct uplink_line *line)
{
    watcher_free(line->watcher);
    watcher_free(line->monitor_watcher);
    if (line->monitor) {
        zmq_socket_monitor(line->socket, NULL, 0);
        zmq_close(line->monitor);
    }
    if (line->socket)
        zmq_close(line->socket);
    *line = (struct uplink_line){0};
}

static void on_line_message(void *context)
{
    struct uplink *uplink = context;
    uplink->on_message(uplink->context);
    if (uplink_take_turn(uplink))
        uplink->on_handshake(uplink->context);
}

static void watch_line(struct uplink *uplink, struct uplink_line *line)
{
    line->watcher = watcher_new(uplink->loop, line->socket, on_line_message, uplink);
    if (line->monitor)
        line->monitor_watcher =
            watcher_new(uplink->loop, line->monitor, uplink->on_handshake, uplink->context);
}

/* An empty address is the coordinator in this process. */
static int add_line(struct uplink *uplink, const char *address, struct error *error)
{
    for (size_t i = 0; i < uplink->line_count; i++)
        if (strcmp(uplink->lines[i].address, address) == 0)
            return 0;
    if (uplink->line_count == UPLINK_MAX_LINES)
        return error_set(error, ERROR_FAILED, "it knows %d coordinators already", UPLINK_MAX_LINES);
    struct uplink_line *line = &uplink->lines[uplink->line_count];
    snprintf(line->address, sizeof line->address, "%s", address);
    if (socket_open(uplink->zmq_context, ZMQ_DEALER, &line->socket, error) != 0)
        return ERROR_FAILED;
    choose_route(line->socket);
    socket_set(line->socket, ZMQ_SNDHWM, PROTOCOL_QUEUE_MESSAGES);
    int status = *address ? connect_remote(uplink, line, error) : 0;
    if (!*address && zmq_connect(line->socket, PROTOCOL_LOCAL_ENDPOINT) != 0)
        status = error_from_errno(error, "cannot connect to the coordinator");
    if (status != 0) {
        close_line(line);
        return status;
    }
    uplink->line_count++;
    if (uplink->loop)
        watch_line(uplink, line);
    return 0;
}

int uplink_init(struct uplink *uplink, void *zmq_context, const struct keyfile *key, struct error *error)
{
    *uplink = (struct uplink){.zmq_context = zmq_context, .address = uplink->lines[0].address};
    if (key && key->role == ROLE_COORDINATOR)
        return error_set(error, ERROR_INVALID, "that is the coordinator's own key; use admin.key beside it");
    if (key)
        uplink->key = *key;
    int status = add_line(uplink, uplink->key.address, error);
    for (size_t i = 0; status == 0 && i < uplink->key.coordinators.count; i++)
        status = add_line(uplink, uplink->key.coordinators.addresses[i], error);
    if (status != 0)
        uplink_fini(uplink);
    return status;
}

void uplink_fini(struct uplink *uplink)
{
    while (uplink->line_count > 0)
        close_line(&uplink->lines[--uplink->line_count]);
    uplink->has_turned = false;
}

void uplink_watch(struct uplink *uplink, uv_loop_t *loop, void (*on_message)(void *context),
                  void (*on_handshake)(void *context), void *context)
{
    uplink->loop = loop;
    uplink->on_message = on_message;
    uplink->on_handshake = on_handshake;
    uplink->context = context;
    for (size_t i = 0; i < uplink->line_count; i++)
        watch_line(uplink, &uplink->lines[i]);
}

int uplink_poll_items(const struct uplink *uplink, zmq_pollitem_t items[2 * UPLINK_MAX_LINES])
{
    int count = 0;
    for (size_t i = 0; i < uplink->line_count; i++) {
        items[count++] = (zmq_pollitem_t){.socket = uplink->lines[i].socket, .events = ZMQ_POLLIN};
        if (uplink->lines[i].monitor)
            items[count++] = (zmq_pollitem_t){.socket = uplink->lines[i].monitor, .events = ZMQ_POLLIN};
    }
    return count;
}

bool uplink_take_turn(struct uplink *uplink)
{
    bool has_turned = uplink->has_turned;
    uplink->has_turned = false;
    return has_turned;
}

void uplink_send(struct uplink *uplink, Spate__ToCoordinator *message)
{
    for (size_t i = 0; i < uplink->line_count; i++) {
        struct uplink_line *line = &uplink->lines[i];
        if (line->is_refused &&
            clock_steady_ns() - line->dialled_ns >= PROTOCOL_HEARTBEAT_MS * MILLISECOND_NS)
            dial(line, NULL);
    }
    protocol_offer(message);
    socket_send_message(uplink->lines[uplink->current].socket, &message->base);
}

static void turn_to(struct uplink *uplink, size_t index, uint64_t term)
{
    if (index != uplink->current) {
        /* What waits there must not be carried out if that coordinator leads some day. */
        dial(&uplink->lines[uplink->current], NULL);
        uplink->current = index;
        uplink->address = uplink->lines[index].address;
        uplink->has_turned = true;
    }
    uplink->term = term;
    uplink->has_failed_handshake = false;
    if (term != 0 && uplink->key.role == ROLE_WORKER)
        log_line("worker %s follows the leader of term %" PRIu64 " at %s", uplink->key.name, term,
                 uplink->address);
}

static void learn_roster(struct uplink *uplink, const Spate__FromCoordinator *message)
{
    if (message->n_coordinators > 0)
        uplink->roster.count = 0;
    for (size_t i = 0; i < message->n_coordinators; i++)
        if (roster_add(&uplink->roster, message->coordinators[i]))
            add_line(uplink, message->coordinators[i], NULL); /* it can do without */
}

/* Whether the message is from the latest leader, by the line that we use. A second line may reach it too. */
static bool is_from_leader(struct uplink *uplink, size_t index, const Spate__FromCoordinator *message)
{
    if (!uplink->has_heard || message->term > uplink->term)
        turn_to(uplink, index, message->term);
    uplink->has_heard = true;
    uplink->has_heard_older = message->term < uplink->term;
    if (uplink->has_heard_older || index != uplink->current)
        return false;
    uplink->heard_ns = clock_steady_ns();
    learn_roster(uplink, message);
    return true;
}

/* Returns the index of the line from which it has taken one, or `line_count`. */
static size_t take_any(struct uplink *uplink, Spate__FromCoordinator **message)
{
    for (size_t i = 0; i < uplink->line_count; i++) {
        zmq_msg_t part;
        size_t count = socket_receive(uplink->lines[i].socket, &part, 1);
        *message =
            count ? spate__from_coordinator__unpack(NULL, zmq_msg_size(&part), zmq_msg_data(&part)) : NULL;
        socket_close_parts(&part, 1);
        if (count > 0)
            return i;
    }
    return uplink->line_count;
}

int uplink_receive(struct uplink *uplink, Spate__FromCoordinator **message, struct error *error)
{
    *message = NULL;
    size_t index = take_any(uplink, message);
    if (index == uplink->line_count)
        return 0;
    if (!*message)
        return error_set(error, ERROR_FAILED, "cannot understand the coordinator at %s",
                         uplink->lines[index].address);
    bool counts = is_from_leader(uplink, index, *message);
    if (counts && (*message)->body_case != SPATE__FROM_COORDINATOR__BODY_REFUSAL)
        return 0;
    int status = counts ? error_set(error, ERROR_FAILED, "%s", (*message)->refusal) : 0;
    spate__from_coordinator__free_unpacked(*message, NULL);
    *message = NULL;
    return status;
}

static uint16_t take_event(void *monitor)
{
    zmq_msg_t part;
    uint16_t event = 0;
    if (socket_receive(monitor, &part, 1) && zmq_msg_size(&part) >= sizeof event)
        memcpy(&event, zmq_msg_data(&part), sizeof event);
    socket_close_parts(&part, 1);
    return event;
}

void uplink_change_keys(struct uplink *uplink, const struct keyfile *key)
{
    uplink->key = *key;
    for (size_t i = 0; i < uplink->line_count; i++) {
        while (take_event(uplink->lines[i].monitor)) /* a refusal of the old key must not count */
            continue;
        expect_key(uplink, &uplink->lines[i], false);
    }
}

/* A standby that was started amiss knows no member, and must not end the workers of a sound cluster. */
static bool passes_over_refusal(const struct uplink *uplink, struct uplink_line *line)
{
    line->is_refused = line != &uplink->lines[uplink->current] && uplink->has_heard &&
                       clock_steady_ns() - uplink->heard_ns < LEADER_SILENCE_MS * MILLISECOND_NS;
    if (line->is_refused && uplink->key.role == ROLE_WORKER && !line->has_told_of_refusal)
        log_line("worker %s stays with its leader, though the coordinator at %s refused its key",
                 uplink->key.name, line->address);
    line->has_told_of_refusal = true;
    return line->is_refused;
}

int uplink_check_handshake(struct uplink *uplink, struct error *error)
{
    for (size_t i = 0; i < uplink->line_count && uplink->lines[i].monitor; i++) {
        struct uplink_line *line = &uplink->lines[i];
        uint16_t event = take_event(line->monitor);
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH && passes_over_refusal(uplink, line))
            continue;
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
            return error_set(error, ERROR_FAILED,
                             "the coordinator at %s refused the key of '%s', which is unknown or revoked",
                             line->address, uplink->key.name);
        /* A coordinator with another key just hangs up. The pause keeps one that has neither from a flood. */
        if (event && event != ZMQ_EVENT_HANDSHAKE_SUCCEEDED && *uplink->key.next_coordinator_key &&
            clock_steady_ns() - line->dialled_ns >= LONGEST_RECONNECT_MS * MILLISECOND_NS)
            expect_key(uplink, line, !line->expects_next_key);
        if (event && i == uplink->current)
            uplink->has_failed_handshake = event != ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
            socket_send(line->socket, "", 0, 0); /* which asks for its term */
    }
    return 0;
}

void uplink_explain_silence(const struct uplink *uplink, struct error *error)
{
    if (uplink->has_heard_older) {
        error_format(error, ERROR_FAILED,
                     "the coordinator that answers is older than the leader of term %" PRIu64
                     "; if the cluster was restored, start this again",
                     uplink->term);
    } else if (uplink->has_failed_handshake) {
        error_format(
            error, ERROR_FAILED,
            "cannot reach the coordinator at %s: what listens there refused the handshake; is the key "
            "from another cluster?",
            uplink->address);
    } else if (uplink->line_count > 1) {
        error_format(error, ERROR_FAILED, "cannot reach a leader at %s", uplink->lines[0].address);
        for (size_t i = 1; i < uplink->line_count; i++)
            error_append(error, " or %s", uplink->lines[i].address);
        error_append(error, "; are the coordinators and etcd running?");
    } else {
        error_format(error, ERROR_FAILED, "cannot reach the coordinator at %s; is it running?",
                     uplink->address);
    }
}
