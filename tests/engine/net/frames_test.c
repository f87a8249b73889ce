#include "engine/net/frames.h"

#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "tests/support/suite.h"

static const size_t SIZES[] = {0, 1, 3 << 20, 65532, 5};

static struct {
    uv_loop_t loop;
    int peer;
    struct frames *reader;
    size_t count;
    struct error error;
} test;

static void on_frame(void *context, const uint8_t *bytes, size_t size)
{
    (void)context;
    ck_assert_uint_eq(size, SIZES[test.count++]);
    ck_assert(size == 0 || (bytes[0] == test.count && bytes[size - 1] == test.count));
}

static void on_end(void *context, const struct error *error)
{
    (void)context;
    if (error)
        test.error = *error;
    frames_free(test.reader);
}

static const struct frames_handler HANDLER = {NULL, on_frame, on_end};

static void set_up(void)
{
    memset(&test, 0, sizeof test);
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    uv_loop_init(&test.loop);
    test.reader = frames_new(&test.loop, ends[0], &HANDLER);
    test.peer = ends[1];
}

static void run_to_end(void)
{
    uv_run(&test.loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&test.loop), 0);
}

START_TEST(messages_of_any_size_arrive_whole_and_wait_for_a_paused_reader)
{
    set_up();
    struct frames *writer = frames_new(&test.loop, test.peer, &HANDLER);
    frames_pause(test.reader, true);
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        void *bytes = memset(memory_new(1, SIZES[i]), (int)i + 1, SIZES[i]);
        frames_send_bytes(writer, bytes, SIZES[i]);
        free(bytes);
    }
    uv_run(&test.loop, UV_RUN_NOWAIT);
    ck_assert_uint_eq(test.count, 0);
    ck_assert_uint_gt(frames_queued_bytes(writer), 0);

    frames_pause(test.reader, false);
    while (frames_queued_bytes(writer))
        uv_run(&test.loop, UV_RUN_ONCE);
    frames_free(writer);
    run_to_end();
    ck_assert_uint_eq(test.count, COUNT_OF(SIZES));
    ck_assert_int_eq(test.error.code, ERROR_NONE);
}
END_TEST

START_TEST(last_words_arrive_from_a_peer_that_left_ours_unread)
{
    set_up();
    frames_send_bytes(test.reader, "unread", 6);
    ck_assert_int_eq(write(test.peer, "\0\0\0\0\1\0\0\0\2", 9), 9);
    close(test.peer);
    frames_send_bytes(test.reader, "no SIGPIPE", 10);
    run_to_end();
    ck_assert_uint_eq(test.count, 2);
    ck_assert_int_eq(test.error.code, ERROR_NONE);
}
END_TEST

START_TEST(a_cut_or_oversized_message_is_an_error)
{
    static const char *const cases[][2] = {{"\5\0\0\0a", "ended within a message"},
                                           {"\0\0\0\177a", "over the limit"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_up();
        ck_assert_int_eq(write(test.peer, cases[i][0], 5), 5);
        close(test.peer);
        run_to_end();
        ASSERT_CONTAINS(test.error.message, cases[i][1]);
    }
}
END_TEST

TEST_SUITE("frames", messages_of_any_size_arrive_whole_and_wait_for_a_paused_reader,
           last_words_arrive_from_a_peer_that_left_ours_unread, a_cut_or_oversized_message_is_an_error)
