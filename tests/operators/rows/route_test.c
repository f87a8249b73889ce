#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

static const char *read_stream(const char *stream)
{
    const struct outcome *outcome =
        run_topology("operators:\n"
                     "  rows: {use: generate, with: {count: 7, fields: {v: \"nullif(n, 6)\"}}}\n"
                     "  bolt: {use: route, from: rows, with: {streams: {small: v < 2, odd: v %% 2 = 1,\n"
                     "    risky: 12 / (v * (v - 2)) > 0 and v > 9}}}\n"
                     "  out: {use: write, from: %s, with: {path: '-', format: jsonl}}\n",
                     stream);
    ck_assert_str_eq(outcome->error.message, "");
    /* Row 0 would divide by zero too, but has matched before that. */
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rejected"), 1);
    return outcome->output;
}

START_TEST(each_row_takes_exactly_one_stream)
{
    ck_assert_str_eq(read_stream("bolt.small"), "{\"v\":0}\n{\"v\":1}\n");
    ck_assert_str_eq(read_stream("bolt.odd"), "{\"v\":3}\n{\"v\":5}\n");
    ck_assert_str_eq(read_stream("bolt.risky"), "");
    ck_assert_str_eq(read_stream("bolt"), "{\"v\":4}\n{\"v\":null}\n");
    ck_assert(strstr(read_stream("bolt.rejected"), "division by zero"));
}
END_TEST

START_TEST(text_too_large_for_one_batch_costs_no_row)
{
    check_bolt(
        "count: 7",
        "use: route, with: {streams: {a: n = 0, b: \"repeat(cast(n as string), 12000000) like '5%'\"}}",
        "n\n1\n2\n3\n4\n6\n");
}
END_TEST

START_TEST(bad_streams_are_refused)
{
    check_bolt_refused("count: 1", "use: route, with: {streams: {a: n}}", "'a' needs a condition");
    check_bolt_refused("count: 1", "use: route, with: {streams: {rejected: n > 0}}", "already has a stream");
    check_bolt_refused("count: 1", "use: route, with: {streams: [a]}", "must be a map");
}
END_TEST

TEST_SUITE("route", each_row_takes_exactly_one_stream, text_too_large_for_one_batch_costs_no_row,
           bad_streams_are_refused)
