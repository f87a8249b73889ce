/* A row keeps its event time through every bolt that makes rows from rows, also when its neighbours fail. */
#include <stdio.h>

#include "tests/support/harness.h"
#include "tests/support/suite.h"

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    if (!batch->times)
        return spate_fail(task, "the rows have no event time");
    for (uint32_t row = 0; row < batch->rows; row++)
        printf("%d ", (int)(batch->times->ints[row] / SECOND_NS));
    return SPATE_OK;
}

SPATE_BOLT(print_seconds, .summary = "Prints each row's event time", .execute_batch = execute_batch);

static const char *seconds_after(const char *bolt)
{
    char topology[1024];
    snprintf(topology, sizeof topology,
             "operators:\n"
             "  rows:\n"
             "    use: generate\n"
             "    with: {count: 4, fields: {n: n, at: from_epoch(10 + n)}}\n"
             "    time: {field: at}\n"
             "  texts: {use: map, from: rows, with: {set: {s: \"repeat('a ', n)\"}, keep: [n, s]}}\n"
             "  bolt: {from: texts, %s}\n"
             "  out: {use: print_seconds, from: bolt}\n",
             bolt);
    const spate_operator *const operators[] = {&spate_operator_print_seconds, NULL};
    const struct outcome *outcome = harness_finish(
        harness_begin(&(struct simulation_config){.topology = topology, .operators = operators}));
    ck_assert_str_eq(outcome->error.message, "");
    return outcome->output;
}

START_TEST(rows_keep_their_times)
{
    ck_assert_str_eq(seconds_after("use: filter, with: {where: n <> 1}"), "10 12 13 ");
    ck_assert_str_eq(seconds_after("use: map, with: {set: {n: 1 / (n - 1)}}"), "10 12 13 ");
    ck_assert_str_eq(seconds_after("use: split, with: {field: s}"), "11 12 12 13 13 13 ");
    ck_assert_str_eq(seconds_after("use: delay, with: {per_row: 1s}"), "10 11 12 13 ");
    ck_assert_str_eq(seconds_after("use: aggregate, with: {compute: {c: sum(1 / (n - 1))}}"), "10 12 13 ");
    ck_assert_str_eq(seconds_after("use: aggregate, with: {compute: {s: \"max(repeat(s, 99999))\"}}"),
                     "10 11 12 13 ");
}
END_TEST

TEST_SUITE("event times through bolts", rows_keep_their_times)
