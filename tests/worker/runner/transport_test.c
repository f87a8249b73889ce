/* Two runners' transports, on one loop and the loopback. */
#include "worker/runner/transport.h"

#include "engine/base/clock.h"
#include "engine/net/socket.h"
#include "tests/support/suite.h"
#include "worker/runner/lane.h"
#include "worker/supervisor/hosts.h"

struct end {
    Spate__Boot boot;
    Spate__Peer peer;
    struct transport *transport;
    struct buffer heard; /* "input:value " for each message, and any failure */
};

static uv_loop_t loop;
static struct end ann, bob;
static struct error error;
static const char *dialers = ""; /* the names of those that only dial out */

static void on_message(void *context, const struct peer *sender, struct message *message)
{
    (void)sender;
    buffer_printf(&((struct end *)context)->heard, "%u:%d ", message->input, (int)message->value);
    message_free(message);
}

static void on_failure(void *context, const struct error *failure)
{
    buffer_append_text(&((struct end *)context)->heard, failure->message);
}

static void open_end(struct end *end, char *name, bool may_be_plain, char *ipv6_host)
{
    *end = (struct end){.boot = SPATE__BOOT__INIT, .peer = SPATE__PEER__INIT};
    end->boot.worker = end->peer.worker = name;
    end->boot.host = end->boot.ipv4_host = "127.0.0.1";
    end->boot.ipv6_host = ipv6_host;
    end->boot.dials_only = strstr(dialers, name) != NULL;
    struct transport_handler handler = {end, on_message, on_failure};
    ASSERT_OK(transport_new(&loop, &end->boot, may_be_plain, &handler, &end->transport, &error), &error);
    const Spate__FromRunner__Listening *listening = transport_listening(end->transport);
    end->peer.endpoint = listening->endpoint;
    end->peer.public_key = listening->public_key;
    end->peer.ports = listening->ports;
    end->peer.n_ports = listening->n_ports;
    end->peer.traits = listening->traits;
}

/* Input N of stage 1 takes lane N from ann to bob, if that is among the bits of `lanes`. */
static int connect_end(struct end *end, uint32_t lanes)
{
    Spate__Route routes[LANE_COUNT], *listed[LANE_COUNT];
    Spate__Layout layout = SPATE__LAYOUT__INIT;
    layout.link_timeout_ns = 60 * SECOND_NS;
    layout.peers = (Spate__Peer *[]){&ann.peer, &bob.peer};
    layout.n_peers = 2;
    layout.routes = listed;
    for (uint32_t i = 0; i < LANE_COUNT; i++) {
        routes[i] = (Spate__Route){.to_stage = 1,
                                   .input = i,
                                   .from_worker = "ann",
                                   .to_worker = "bob",
                                   .is_plain = lane_is_plain(i),
                                   .family = i % FAMILY_COUNT};
        if (lanes >> i & 1)
            listed[layout.n_routes++] = &routes[i];
    }
    return transport_set_peers(end->transport, &layout, &error);
}

static int connect_ends(uint32_t lanes)
{
    return connect_end(&ann, lanes) || connect_end(&bob, lanes);
}

static void close_ends(void)
{
    transport_close(ann.transport);
    transport_close(bob.transport);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    transport_free(ann.transport);
    transport_free(bob.transport);
    buffer_fini(&ann.heard);
    buffer_fini(&bob.heard);
    dialers = "";
}

static void send_to_bob(enum message_kind kind, uint32_t stage, uint32_t input, int64_t value)
{
    struct message message = {.kind = kind, .input = input, .value = value};
    ASSERT_OK(peer_send(transport_find_peer(ann.transport, "bob"), stage, &message, &error), &error);
}

static void wait_for_bob(const char *text)
{
    while (!strstr(buffer_text(&bob.heard), text))
        uv_run(&loop, UV_RUN_ONCE);
}

static Spate__Port *port_of(const struct end *end, uint32_t number)
{
    for (size_t i = 0; i < end->peer.n_ports; i++) {
        if (lane_number(end->peer.ports[i]->is_plain, end->peer.ports[i]->family) == number)
            return end->peer.ports[i];
    }
    return NULL;
}

START_TEST(every_lane_carries_its_stream_and_the_delay_is_measured)
{
    char *ipv6 = host_is_usable("::1") ? "::1" : NULL;
    uv_loop_init(&loop);
    open_end(&ann, "ann", true, ipv6);
    open_end(&bob, "bob", true, ipv6);
    uint32_t lanes = 0;
    for (uint32_t i = 1; i < LANE_COUNT; i++) {
        bool is_ipv6 = i % FAMILY_COUNT == FAMILY(V6);
        if (is_ipv6 && !ipv6)
            continue;
        lanes |= 1U << i;
        ASSERT_CONTAINS(port_of(&bob, i)->endpoint, is_ipv6 ? "tcp://[::1]:" : "tcp://127.0.0.1:");
    }
    ASSERT_OK(connect_ends(lanes), &error);
    for (uint32_t i = 0; i < LANE_COUNT; i++) {
        char expected[32];
        snprintf(expected, sizeof expected, "%u:1 %u:2 ", i, i);
        send_to_bob(MESSAGE_WATERMARK, 1, i, 1);
        send_to_bob(MESSAGE_BARRIER, 1, i, 2);
        wait_for_bob(expected);
    }
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    while (metrics.n_delays == 0) {
        uv_run(&loop, UV_RUN_ONCE);
        transport_describe_delays(ann.transport, &arena, &metrics);
    }
    ck_assert_str_eq(metrics.delays[0]->worker, "bob");
    ck_assert_int_gt(metrics.delays[0]->round_trip_ns, 0);
    ck_assert_str_eq(buffer_text(&ann.heard), "");
    arena_fini(&arena);
    close_ends();
}
END_TEST

START_TEST(only_the_channels_of_a_plain_stream_go_to_the_plain_port)
{
    uint32_t plain = lane_number(true, FAMILY(DEFAULT));
    uv_loop_init(&loop);
    open_end(&ann, "ann", true, NULL);
    open_end(&bob, "bob", true, NULL);
    port_of(&bob, plain)->endpoint = "inproc://nowhere";
    ASSERT_OK(connect_ends(1U << plain), &error);
    send_to_bob(MESSAGE_WATERMARK, 1, plain, 1);
    send_to_bob(MESSAGE_WATERMARK, 2, plain, 2);
    send_to_bob(MESSAGE_WATERMARK, 1, 0, 3);
    send_to_bob(MESSAGE_CREDIT, 1, plain, 4);
    send_to_bob(MESSAGE_STATE_END, 1, plain, 5);
    wait_for_bob(":5 ");
    ck_assert_str_eq(buffer_text(&bob.heard), "3:2 0:3 3:4 3:5 ");
    close_ends();
}
END_TEST

START_TEST(a_runner_has_only_the_ports_that_it_was_asked_for)
{
    uv_loop_init(&loop);
    open_end(&ann, "ann", true, NULL);
    open_end(&bob, "bob", false, NULL);
    ck_assert_uint_eq(bob.peer.n_ports, 1);
    ck_assert_str_eq(port_of(&bob, lane_number(false, FAMILY(V4)))->endpoint, bob.peer.endpoint);
    ck_assert_int_ne(connect_ends(1U << lane_number(true, FAMILY(V4))), 0);
    ck_assert_str_eq(error.message, "the runner on worker 'bob' has no port for a planned plain IPv4 link");
    ck_assert_int_ne(connect_ends(1U << lane_number(false, FAMILY(V6))), 0);
    ASSERT_CONTAINS(error.message, "no port for a planned IPv6 link");
    close_ends();
}
END_TEST

/* Returns the event that ends its handshake. */
static int try_plain_port(void *context, const char *endpoint, const char *name, const char *password)
{
    static int tries;
    char address[32];
    snprintf(address, sizeof address, "inproc://events-%d", tries++);
    void *socket = lane_open_socket(context, ZMQ_PUSH), *events = lane_open_socket(context, ZMQ_PAIR);
    if (name) {
        zmq_setsockopt(socket, ZMQ_PLAIN_USERNAME, name, strlen(name));
        zmq_setsockopt(socket, ZMQ_PLAIN_PASSWORD, password, strlen(password));
    }
    zmq_socket_monitor(socket, address, ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
    ck_assert(zmq_connect(events, address) == 0 && zmq_connect(socket, endpoint) == 0);
    uint16_t event = 0;
    while (zmq_poll(&(zmq_pollitem_t){.socket = events, .events = ZMQ_POLLIN}, 1, 1) <= 0)
        uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_int_gt(zmq_recv(events, &event, sizeof event, 0), 0);
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(socket);
    zmq_close(events);
    return event;
}

START_TEST(the_plain_port_turns_away_whoever_lacks_the_password)
{
    uint32_t plain = lane_number(true, FAMILY(DEFAULT));
    uv_loop_init(&loop);
    open_end(&ann, "ann", true, NULL);
    open_end(&bob, "bob", true, NULL);
    ASSERT_OK(connect_ends(1U << plain), &error);
    void *context;
    ASSERT_OK(socket_context_new(&context, &error), &error);
    const char *endpoint = port_of(&bob, plain)->endpoint;
    ck_assert_int_eq(try_plain_port(context, endpoint, NULL, NULL), ZMQ_EVENT_DISCONNECTED);
    ck_assert_int_eq(try_plain_port(context, endpoint, "eve", "secret"), ZMQ_EVENT_DISCONNECTED);
    ck_assert_int_eq(try_plain_port(context, endpoint, ann.peer.public_key, "01234567890123456789"),
                     ZMQ_EVENT_DISCONNECTED);
    socket_context_free(context);
    send_to_bob(MESSAGE_WATERMARK, 1, plain, 1);
    wait_for_bob(":1 ");
    ck_assert_str_eq(buffer_text(&bob.heard), "3:1 ");
    close_ends();
}
END_TEST

static void on_time_up(uv_timer_t *timer)
{
    uv_stop(timer->loop);
    uv_close((uv_handle_t *)timer, NULL);
}

START_TEST(a_runner_that_only_dials_out_gets_every_stream_though_it_was_refused_at_first)
{
    uint32_t ipv4 = lane_number(false, FAMILY(V4)), plain = lane_number(true, FAMILY(DEFAULT));
    uint32_t lanes = 1U << ipv4 | 1U << plain;
    dialers = "bob";
    uv_loop_init(&loop);
    open_end(&ann, "ann", true, NULL);
    open_end(&bob, "bob", true, NULL);
    ck_assert(!bob.peer.endpoint && bob.peer.n_ports == 0);
    ASSERT_OK(connect_end(&bob, lanes), &error);
    uv_timer_t lateness; /* of ann's layout */
    uv_timer_init(&loop, &lateness);
    uv_timer_start(&lateness, on_time_up, 200, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    ASSERT_OK(connect_end(&ann, lanes), &error);
    send_to_bob(MESSAGE_CREDIT, 1, 0, 1);
    send_to_bob(MESSAGE_WATERMARK, 1, plain, 2);
    wait_for_bob("0:1 3:2 ");
    send_to_bob(MESSAGE_WATERMARK, 1, ipv4, 3);
    wait_for_bob("1:3 ");
    ck_assert_str_eq(buffer_text(&ann.heard), "");
    close_ends();
}
END_TEST

START_TEST(sending_between_two_that_only_dial_out_fails_at_once)
{
    dialers = "ann bob";
    uv_loop_init(&loop);
    open_end(&ann, "ann", false, NULL);
    open_end(&bob, "bob", false, NULL);
    ASSERT_OK(connect_ends(0), &error);
    ck_assert_int_ne(peer_send(transport_find_peer(ann.transport, "bob"), 1,
                               &(struct message){.kind = MESSAGE_END}, &error),
                     0);
    ASSERT_CONTAINS(error.message, "both it and this one only dial out");
    close_ends();
}
END_TEST

TEST_SUITE("transport", a_runner_that_only_dials_out_gets_every_stream_though_it_was_refused_at_first,
           sending_between_two_that_only_dial_out_fails_at_once,
           every_lane_carries_its_stream_and_the_delay_is_measured,
           only_the_channels_of_a_plain_stream_go_to_the_plain_port,
           a_runner_has_only_the_ports_that_it_was_asked_for,
           the_plain_port_turns_away_whoever_lacks_the_password)
