#include "engine/base/buffer.h"
#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

static void check_elapsed(const struct outcome *outcome, int64_t least_ms, int64_t most_ms)
{
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_int_ge(outcome->elapsed_ns, least_ms * MILLISECOND_NS);
    ck_assert_int_le(outcome->elapsed_ns, most_ms * MILLISECOND_NS);
}

START_TEST(passes_every_row_on_after_its_time)
{
    struct buffer expected = {0};
    buffer_append_text(&expected, "s\n");
    for (int n = 0; n < 3000; n++)
        buffer_printf(&expected, "row %d\n", n);
    const char *rows = "count: 3000, fields: {s: \"'row ' || n\"}";
    check_elapsed(check_bolt(rows, "use: delay, with: {per_row: 3ms}", buffer_text(&expected)), 9000, 9200);
    check_elapsed(check_bolt(rows, "use: delay, with: {per_row: 0s}", buffer_text(&expected)), 0, 200);
    check_elapsed(check_bolt("count: 2", "use: delay, with: {per_row: 1m}", "n\n0\n1\n"), 120000, 120200);
    buffer_fini(&expected);
}
END_TEST

START_TEST(tasks_wait_side_by_side)
{
    const struct outcome *outcome =
        run_bolt("count: 4000", "use: delay, parallelism: 4, with: {per_row: 10ms}");
    check_elapsed(outcome, 10000, 12000);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 4000);
}
END_TEST

START_TEST(bad_times_are_refused)
{
    check_bolt_refused("count: 1", "use: delay", "per_row");
    check_bolt_refused("count: 1", "use: delay, with: {per_row: 2h}", "1h");
}
END_TEST

TEST_SUITE("delay", passes_every_row_on_after_its_time, tasks_wait_side_by_side, bad_times_are_refused)
