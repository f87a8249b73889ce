#include "worker/supervisor/lines.h"

#include <unistd.h>

#include "engine/base/buffer.h"
#include "tests/support/suite.h"

static void on_lines(void *context, const char *text, size_t size)
{
    buffer_printf(context, "[%.*s]", (int)size, text);
}

static void feed(uv_loop_t *loop, int pipe, const char *text)
{
    ck_assert_int_eq(write(pipe, text, strlen(text)), strlen(text));
    uv_run(loop, UV_RUN_NOWAIT);
}

START_TEST(only_whole_lines_pass_until_the_end_which_loses_nothing)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct buffer seen = {0};
    struct lines *lines = lines_new(&loop, ends[0], on_lines, &seen);
    feed(&loop, ends[1], "on");
    feed(&loop, ends[1], "e\ntwo\nthr");
    lines_pause(lines, true);
    feed(&loop, ends[1], "ee\nfour");
    ck_assert_str_eq(buffer_text(&seen), "[one\ntwo\n]");

    lines_end(lines, true); /* with the pipe still open */
    ck_assert_str_eq(buffer_text(&seen), "[one\ntwo\n][three\n][four]");
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    buffer_fini(&seen);
    close(ends[1]);
}
END_TEST

START_TEST(catching_up_overrides_a_pause_and_half_a_line_can_be_dropped)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct buffer seen = {0};
    struct lines *lines = lines_new(&loop, ends[0], on_lines, &seen);
    lines_pause(lines, true);
    feed(&loop, ends[1], "one\ntw");
    lines_catch_up(lines);
    feed(&loop, ends[1], "o\nthr");
    ck_assert_str_eq(buffer_text(&seen), "[one\n]");

    lines_end(lines, false);
    ck_assert_str_eq(buffer_text(&seen), "[one\n][two\n]");
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    buffer_fini(&seen);
    close(ends[1]);
}
END_TEST

TEST_SUITE("lines", only_whole_lines_pass_until_the_end_which_loses_nothing,
           catching_up_overrides_a_pause_and_half_a_line_can_be_dropped)
