#include "engine/net/uplink.h"

#include "engine/base/protobuf.h"
#include "engine/net/socket.h"
#include "tests/support/suite.h"

/* A socket that plays a coordinator. */
struct peer {
    void *socket;
    char address[ADDRESS_TEXT_BYTES];
    uint8_t route[PROTOCOL_ROUTE_BYTES];
};

static void *zmq_context;
static struct curve_pair cluster;
static struct peer first, second;
static struct uplink uplink;
static struct error error;

static void open_peer(struct peer *peer)
{
    char endpoint[ADDRESS_TEXT_BYTES];
    size_t size = sizeof endpoint;
    ASSERT_OK(socket_open(zmq_context, ZMQ_ROUTER, &peer->socket, &error), &error);
    ASSERT_OK(curve_make_server(peer->socket, &cluster, &error), &error);
    socket_set(peer->socket, ZMQ_ROUTER_HANDOVER, true);
    ck_assert_int_eq(zmq_bind(peer->socket, "tcp://127.0.0.1:*"), 0);
    zmq_getsockopt(peer->socket, ZMQ_LAST_ENDPOINT, endpoint, &size);
    memcpy(peer->address, endpoint + strlen("tcp://"), size - strlen("tcp://"));
}

/* Its key file names only the first. */
static void set_up(void)
{
    struct keyfile key = {.name = "ann", .role = ROLE_ADMIN};
    ASSERT_OK(socket_context_new(&zmq_context, &error), &error);
    ASSERT_OK(curve_pair_generate(&cluster, &error) || curve_pair_generate(&key.pair, &error), &error);
    open_peer(&first);
    open_peer(&second);
    memcpy(key.address, first.address, sizeof key.address);
    memcpy(key.coordinator_key, cluster.public_key, sizeof key.coordinator_key);
    ASSERT_OK(uplink_init(&uplink, zmq_context, &key, &error), &error);
}

static void tear_down(void)
{
    uplink_fini(&uplink);
    zmq_close(first.socket);
    zmq_close(second.socket);
    socket_context_free(zmq_context);
}

/* Returns the size of the next message that reaches the peer. */
static size_t hear(struct peer *peer)
{
    while (zmq_poll(&(zmq_pollitem_t){.socket = peer->socket, .events = ZMQ_POLLIN}, 1, 10) < 1)
        ASSERT_OK(uplink_check_handshake(&uplink, &error), &error);
    zmq_msg_t parts[2];
    socket_receive(peer->socket, parts, 2);
    memcpy(peer->route, zmq_msg_data(&parts[0]), sizeof peer->route);
    size_t size = zmq_msg_size(&parts[1]);
    socket_close_parts(parts, 2);
    return size;
}

static void expect_to_reach(struct peer *peer)
{
    uplink_send(&uplink, &(Spate__ToCoordinator)SPATE__TO_COORDINATOR__INIT);
    ck_assert_uint_gt(hear(peer), 0);
}

/* Returns whether the uplink heeded it. */
static bool say(struct peer *peer, uint64_t term, char *refusal)
{
    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT, *received;
    message.has_term = true;
    message.term = term;
    message.coordinators = (char *[]){first.address, second.address};
    message.n_coordinators = 2;
    message.body_case =
        refusal ? SPATE__FROM_COORDINATOR__BODY_REFUSAL : SPATE__FROM_COORDINATOR__BODY__NOT_SET;
    message.refusal = refusal;
    socket_send(peer->socket, peer->route, sizeof peer->route, ZMQ_SNDMORE);
    socket_send_message(peer->socket, &message.base);
    void *line = uplink.lines[peer == &second].socket;
    ck_assert_int_eq(zmq_poll(&(zmq_pollitem_t){.socket = line, .events = ZMQ_POLLIN}, 1, -1), 1);
    bool is_heeded = uplink_receive(&uplink, &received, &error) != 0 || received;
    protobuf_free(received);
    return is_heeded;
}

START_TEST(it_learns_of_standbys_and_never_goes_back_to_an_older_leader)
{
    set_up();
    expect_to_reach(&first);
    ck_assert(say(&first, 5, NULL));
    ck_assert_uint_eq(hear(&second), 0);
    ck_assert(say(&second, 9, NULL) && uplink_take_turn(&uplink));
    ck_assert_uint_eq(hear(&first), 0);
    ck_assert(!say(&first, 5, NULL));
    ck_assert(!say(&first, 5, "go away"));
    expect_to_reach(&second);
    ck_assert(say(&first, 12, NULL));
    expect_to_reach(&first);
    tear_down();
}
END_TEST

START_TEST(a_second_address_of_the_same_leader_is_left_alone)
{
    set_up();
    expect_to_reach(&first);
    ck_assert(say(&first, 5, NULL));
    hear(&second);
    ck_assert(!say(&second, 5, NULL) && !uplink_take_turn(&uplink));
    expect_to_reach(&first);
    tear_down();
}
END_TEST

TEST_SUITE("uplink", it_learns_of_standbys_and_never_goes_back_to_an_older_leader,
           a_second_address_of_the_same_leader_is_left_alone)
