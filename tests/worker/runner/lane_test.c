#include "worker/runner/lane.h"

#include <zstd.h>

#include "engine/base/memory.h"
#include "engine/net/socket.h"
#include "tests/support/suite.h"

enum {
    PLAIN = FAMILY_COUNT,
    ATTEMPT = 7
};

/* Both ends of a lane. What they send waits in `tap`, for the test to carry. */
static struct curve_pair ann, bob, eve;
static void *context, *tap;
static struct lane *sender, *receiver;
static struct error error;
static bool is_compressed;

static struct lane *make(const struct curve_pair *own, const struct curve_pair *peer, uint32_t attempt,
                         uint32_t number)
{
    struct lane *lane;
    struct lane_config config = {context,        own,  attempt,      number, "w", peer->public_key,
                                 "inproc://tap", NULL, is_compressed};
    ASSERT_OK(lane_new(&config, &lane, &error), &error);
    return lane;
}

static void begin(uint32_t number)
{
    ASSERT_OK(curve_pair_generate(&ann, &error) || curve_pair_generate(&bob, &error) ||
                  curve_pair_generate(&eve, &error) || socket_context_new(&context, &error),
              &error);
    tap = lane_open_socket(context, ZMQ_PULL);
    ck_assert_int_eq(zmq_bind(tap, "inproc://tap"), 0);
    sender = make(&ann, &bob, ATTEMPT, number);
    receiver = make(&bob, &ann, ATTEMPT, number);
}

static void end(void)
{
    lane_free(sender);
    lane_free(receiver);
    zmq_close(tap);
    socket_context_free(context);
    is_compressed = false;
}

/* It lasts until the next call. */
static spate_string next_frame(void)
{
    static char bytes[2 * LANE_PIECE_BYTES];
    int size = zmq_recv(tap, bytes, sizeof bytes, 0);
    ck_assert_int_gt(size, 0);
    return (spate_string){bytes, (size_t)size};
}

static spate_string frame_of(struct lane *lane, int64_t value)
{
    ASSERT_OK(lane_send(lane, &(struct message){.kind = MESSAGE_WATERMARK, .value = value}, &error), &error);
    return next_frame();
}

/* The value of the message that it gives, or 0. */
static int64_t deliver(struct lane *lane, spate_string frame)
{
    struct message *message;
    ASSERT_OK(lane_receive(lane, frame, &message, &error), &error);
    int64_t value = message ? message->value : 0;
    message_free(message);
    return value;
}

static const char *refusal_of(spate_string frame)
{
    struct message *message;
    ck_assert_int_ne(lane_receive(receiver, frame, &message, &error), 0);
    ck_assert_ptr_null(message);
    return error.message;
}

static void beat(struct lane *from, struct lane *to)
{
    ASSERT_OK(lane_beat(from, 3, &error), &error);
    ck_assert_int_eq(deliver(to, next_frame()), 0);
}

START_TEST(a_plain_frame_with_any_bit_flipped_or_its_end_cut_off_is_dropped)
{
    begin(PLAIN);
    spate_string frame = frame_of(sender, 42);
    char *bytes = (char *)frame.data;
    for (size_t bit = 0; bit < frame.size * 8; bit++) {
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
        ASSERT_THAT(deliver(receiver, frame) == 0, "bit %zu", bit);
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
    }
    for (size_t size = 0; size < frame.size; size++)
        ASSERT_THAT(deliver(receiver, (spate_string){bytes, size}) == 0, "size %zu", size);
    ck_assert_int_eq(deliver(receiver, frame), 42);
    end();
}
END_TEST

START_TEST(a_plain_frame_counts_once_and_only_for_its_sender_attempt_lane_and_direction)
{
    begin(PLAIN);
    struct lane *others[] = {make(&eve, &bob, ATTEMPT, PLAIN), make(&ann, &eve, ATTEMPT, PLAIN),
                             make(&ann, &bob, ATTEMPT + 1, PLAIN), make(&ann, &bob, ATTEMPT, PLAIN + 1),
                             make(&bob, &ann, ATTEMPT, PLAIN)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        ck_assert_int_eq(deliver(receiver, frame_of(others[i], 13)), 0);
        lane_free(others[i]);
    }
    spate_string frame = frame_of(sender, 42);
    ck_assert_int_eq(deliver(receiver, frame), 42);
    ck_assert_int_eq(deliver(receiver, frame), 0);
    ck_assert_int_eq(deliver(receiver, frame_of(sender, 43)), 43);
    end();
}
END_TEST

START_TEST(the_heartbeat_after_a_lost_or_damaged_frame_says_which_it_was)
{
    begin(lane_number(true, FAMILY(V6)));
    spate_string frame = frame_of(sender, 42);
    ASSERT_OK(lane_beat(sender, 3, &error), &error);
    char *damaged = memory_copy(frame.data, frame.size);
    size_t size = frame.size;
    damaged[size / 2] ^= 1;
    frame = next_frame();
    ck_assert_str_eq(refusal_of(frame),
                     "the plain IPv6 link from worker 'w' was cut, and lost frames after number 0");
    ck_assert_int_eq(deliver(receiver, (spate_string){damaged, size}), 0);
    ASSERT_CONTAINS(refusal_of(frame), "tampered with: frame 1 failed its MAC");
    free(damaged);
    end();
}
END_TEST

START_TEST(a_large_message_goes_in_pieces_and_arrives_whole)
{
    for (uint32_t number = DEFAULT_LANE; number <= PLAIN; number += PLAIN) {
        begin(number);
        struct message sent = {.kind = MESSAGE_STATE_PART}, *received = NULL;
        for (uint32_t i = 0; i < 2 * LANE_PIECE_BYTES; i++)
            buffer_append_byte(&sent.bytes, (char)(i % 251));
        ASSERT_OK(lane_send(sender, &sent, &error), &error);
        int frames = 0;
        for (; !received; frames++)
            ASSERT_OK(lane_receive(receiver, next_frame(), &received, &error), &error);
        ck_assert_int_eq(frames, 3);
        ck_assert_uint_eq(received->bytes.size, sent.bytes.size);
        ck_assert_mem_eq(received->bytes.data, sent.bytes.data, sent.bytes.size);
        ck_assert_int_eq(deliver(receiver, frame_of(sender, 42)), 42);
        message_free(received);
        buffer_fini(&sent.bytes);
        end();
    }
}
END_TEST

START_TEST(heartbeats_measure_the_round_trip_and_their_absence_is_an_error)
{
    begin(PLAIN);
    for (int i = 0; i < 10; i++) /* a lane that nobody uses is not watched */
        ASSERT_OK(lane_beat(sender, 3, &error), &error);
    ck_assert_int_eq(deliver(receiver, frame_of(sender, 42)), 42);
    beat(sender, receiver);
    ck_assert_int_eq(lane_round_trip_ns(receiver), 0);
    beat(receiver, sender);
    ck_assert_int_gt(lane_round_trip_ns(sender), 0);
    for (int i = 0; i < 3; i++)
        beat(sender, receiver);
    ck_assert_int_gt(lane_round_trip_ns(receiver), 0);
    ck_assert_int_ne(lane_beat(sender, 3, &error), 0);
    ASSERT_CONTAINS(error.message, "has not been heard for 3 seconds on the plain link");
    end();
}
END_TEST

static void send_state(size_t size)
{
    struct message sent = {.kind = MESSAGE_STATE_PART, .value = 42};
    for (size_t i = 0; i < size; i++)
        buffer_append_byte(&sent.bytes, (char)(i % 251));
    ASSERT_OK(lane_send(sender, &sent, &error), &error);
    buffer_fini(&sent.bytes);
}

START_TEST(compressed_pieces_are_small_and_arrive_whole)
{
    for (uint32_t number = DEFAULT_LANE; number <= PLAIN; number += PLAIN) {
        is_compressed = true;
        begin(number);
        send_state(2 * LANE_PIECE_BYTES);
        struct message *received = NULL;
        while (!received) {
            spate_string frame = next_frame();
            ck_assert_uint_lt(frame.size, 1000);
            ASSERT_OK(lane_receive(receiver, frame, &received, &error), &error);
        }
        ck_assert_uint_eq(received->bytes.size, 2 * LANE_PIECE_BYTES);
        for (size_t i = 0; i < received->bytes.size; i++)
            ASSERT_THAT(received->bytes.data[i] == (char)(i % 251), "byte %zu", i);
        message_free(received);
        end();
    }
}
END_TEST

START_TEST(a_compressed_frame_is_refused_if_it_is_cut_short_too_large_or_not_agreed)
{
    enum {
        HEADER_BYTES = 16
    };
    static char zeros[LANE_PIECE_BYTES + 1];
    is_compressed = true;
    begin(DEFAULT_LANE);
    send_state(10000);
    spate_string frame = next_frame();
    frame.size--;
    ASSERT_CONTAINS(refusal_of(frame), "damaged");
    send_state(10000);
    frame = next_frame();
    frame.size =
        HEADER_BYTES + ZSTD_compress((char *)frame.data + HEADER_BYTES, 1000, zeros, sizeof zeros, 1);
    ASSERT_CONTAINS(refusal_of(frame), "holds more than 262144 bytes");

    lane_free(sender);
    lane_free(receiver);
    sender = make(&ann, &bob, ATTEMPT, DEFAULT_LANE);
    is_compressed = false;
    receiver = make(&bob, &ann, ATTEMPT, DEFAULT_LANE);
    send_state(10000);
    ASSERT_CONTAINS(refusal_of(next_frame()), "compressed frame on a link that is not to be");
    end();
}
END_TEST

START_TEST(a_new_lane_knows_its_round_trip_without_waiting_for_a_timer)
{
    begin(DEFAULT_LANE);
    ck_assert_int_eq(deliver(receiver, frame_of(sender, 42)), 42);
    for (int turn = 0; turn < 3; turn++) {
        ASSERT_OK(lane_sound(turn % 2 ? sender : receiver, &error), &error);
        deliver(turn % 2 ? receiver : sender, next_frame());
    }
    struct message *message;
    ASSERT_OK(lane_receive(receiver, frame_of(sender, 43), &message, &error), &error);
    ck_assert_int_gt(message->round_trip_ns, 0);
    message_free(message);
    end();
}
END_TEST

TEST_SUITE("lane", compressed_pieces_are_small_and_arrive_whole,
           a_compressed_frame_is_refused_if_it_is_cut_short_too_large_or_not_agreed,
           a_new_lane_knows_its_round_trip_without_waiting_for_a_timer,
           a_plain_frame_with_any_bit_flipped_or_its_end_cut_off_is_dropped,
           a_plain_frame_counts_once_and_only_for_its_sender_attempt_lane_and_direction,
           the_heartbeat_after_a_lost_or_damaged_frame_says_which_it_was,
           a_large_message_goes_in_pieces_and_arrives_whole,
           heartbeats_measure_the_round_trip_and_their_absence_is_an_error)
