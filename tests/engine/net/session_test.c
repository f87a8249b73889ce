#include "engine/net/session.h"

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

/* One end, and the packets that it has sent which are still on their way. */
struct end {
    struct session session;
    Spate__Packet **flying;
    size_t flying_count;
    uint32_t sent;
    uint32_t delivered;
    size_t data_packets;
};

/* Every tenth spans segments, with sizes on both sides of their boundaries. */
static size_t size_of_message(uint32_t number)
{
    return number % 10 == 9 ? (number / 10 % 3 + 1) * SESSION_SEGMENT_BYTES - number / 10 % 9
                            : number % 50 + 1;
}

static void transmit(struct end *end)
{
    for (Spate__Packet packet; session_next_packet(&end->session, &packet);) {
        uint8_t *bytes = memory_resize(NULL, 1, spate__packet__get_packed_size(&packet));
        size_t size = spate__packet__pack(&packet, bytes);
        *ARRAY_PUSH(end->flying, end->flying_count) = spate__packet__unpack(NULL, size, bytes);
        end->data_packets += packet.has_data;
        free(bytes);
    }
}

static void send_next(struct end *end)
{
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    chunk.text.len = size_of_message(end->sent);
    chunk.text.data = memset(memory_new(1, chunk.text.len), (uint8_t)end->sent++, chunk.text.len);
    session_send(&end->session, &chunk.base);
    free(chunk.text.data);
    transmit(end);
}

static void deliver(struct end *to, const Spate__Packet *packet)
{
    ProtobufCBinaryData message;
    struct error error;
    ASSERT_OK(session_receive(&to->session, packet, &message, &error), &error);
    if (message.data) {
        Spate__LogChunk *chunk = spate__log_chunk__unpack(NULL, message.len, message.data);
        uint32_t number = to->delivered++;
        ASSERT_THAT(chunk && chunk->text.len == size_of_message(number) &&
                        chunk->text.data[0] == (uint8_t)number &&
                        chunk->text.data[chunk->text.len - 1] == (uint8_t)number,
                    "message %u is wrong", number);
        spate__log_chunk__free_unpacked(chunk, NULL);
    }
    transmit(to);
}

static void drop(struct end *from, size_t index)
{
    spate__packet__free_unpacked(from->flying[index], NULL);
    ARRAY_REMOVE(from->flying, from->flying_count, index);
}

static void beat(struct end *end)
{
    session_heartbeat(&end->session);
    transmit(end);
}

static void drain(struct end ends[2])
{
    while (ends[0].flying_count || ends[1].flying_count)
        for (int side = 0; side < 2; side++)
            for (; ends[side].flying_count; drop(&ends[side], 0))
                deliver(&ends[!side], ends[side].flying[0]);
}

static void expect_all_delivered(struct end ends[2])
{
    for (int side = 0; side < 2; side++) {
        ck_assert_uint_eq(ends[!side].delivered, ends[side].sent);
        ck_assert_uint_eq(ends[side].session.backlog_bytes, 0);
        session_fini(&ends[side].session);
        free(ends[side].flying);
    }
}

START_TEST(a_slow_link_gets_one_window_and_no_repeats)
{
    struct end ends[2] = {0};
    for (int i = 0; i < 200; i++)
        send_next(&ends[0]);
    for (int i = 0; i < 30; i++)
        beat(&ends[0]);
    ck_assert_uint_eq(ends[0].data_packets, SESSION_WINDOW_SEGMENTS);
    drain(ends);
    ck_assert_uint_eq(ends[0].data_packets, ends[1].session.received);
    expect_all_delivered(ends);
}
END_TEST

START_TEST(a_heartbeat_reveals_that_the_last_message_was_lost)
{
    struct end ends[2] = {0};
    send_next(&ends[0]);
    drop(&ends[0], 0);
    beat(&ends[0]);
    drain(ends);
    expect_all_delivered(ends);
}
END_TEST

START_TEST(one_loss_costs_one_resend)
{
    struct end ends[2] = {0};
    for (int i = 0; i < 8; i++)
        send_next(&ends[0]);
    drop(&ends[0], 2);
    drain(ends);
    ck_assert_uint_eq(ends[0].data_packets, 8 + 6);
    expect_all_delivered(ends);
}
END_TEST

static void misbehave(struct end ends[2], uint64_t *random)
{
    uint32_t side = random_below(random, 2), dice = random_below(random, 100);
    struct end *from = &ends[side];
    if (dice < 15) {
        send_next(from);
    } else if (dice < 20) {
        beat(from);
    } else if (from->flying_count) {
        size_t index = dice < 30 ? random_below(random, (uint32_t)from->flying_count) : 0;
        if (dice < 90)
            deliver(&ends[!side], from->flying[index]);
        if (dice % 20 != 0) /* otherwise it comes again */
            drop(from, index);
    }
}

START_TEST(messages_arrive_once_and_in_order_despite_loss_repeats_and_reordering)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct end ends[2] = {0};
        uint64_t random = seed;
        for (int step = 0; step < 1500; step++)
            misbehave(ends, &random);
        for (int round = 0; round < 3; round++) {
            beat(&ends[0]);
            beat(&ends[1]);
            drain(ends);
        }
        ASSERT_THAT(ends[0].delivered == ends[1].sent, "seed %d is stuck", (int)seed);
        expect_all_delivered(ends);
    }
}
END_TEST

START_TEST(an_acknowledgement_of_the_unsent_is_an_error)
{
    struct session session;
    session_init(&session, 1);
    Spate__Packet packet = SPATE__PACKET__INIT;
    packet.received = 1;
    ProtobufCBinaryData message;
    ck_assert_int_eq(session_receive(&session, &packet, &message, NULL), ERROR_FAILED);
    session_fini(&session);
}
END_TEST

TEST_SUITE("session", a_slow_link_gets_one_window_and_no_repeats,
           a_heartbeat_reveals_that_the_last_message_was_lost, one_loss_costs_one_resend,
           messages_arrive_once_and_in_order_despite_loss_repeats_and_reordering,
           an_acknowledgement_of_the_unsent_is_an_error)
