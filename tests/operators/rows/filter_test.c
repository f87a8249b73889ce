#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

START_TEST(keeps_the_rows_for_which_it_is_true)
{
    const char *rows = "count: 4, fields: {n: n, s: \"nullif('s' || n, 's1')\"}";
    check_bolt(rows, "use: filter, with: {where: s <> 's2'}", "n,s\n0,s0\n3,s3\n");
    check_bolt(rows, "use: filter, with: {where: true}", "n,s\n0,s0\n1,\n2,s2\n3,s3\n");
    check_bolt(rows, "use: filter, with: {where: null}", "n,s\n");
    check_bolt("count: 10000", "use: filter, with: {where: n % 4096 = 4095}", "n\n4095\n8191\n");
}
END_TEST

START_TEST(a_row_that_fails_is_rejected_with_its_reason)
{
    const struct outcome *outcome =
        run_topology("operators:\n"
                     "  rows: {use: generate, with: {count: 3}}\n"
                     "  bolt: {use: filter, from: rows, with: {where: 1 / (n - 1) > 0}}\n"
                     "  out: {use: write, from: bolt.rejected, with: {path: '-', format: csv}}\n");
    ASSERT_CONTAINS(outcome->output, "1 / (n - 1): division by zero,");
    ASSERT_CONTAINS(outcome->output, "{\"\"n\"\":1}");
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rejected"), 1);
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rows_out"), 1);

    outcome = run_bolt("count: 3", "use: filter, on_reject: fail, with: {where: 1 / (n - 1) > 0}");
    ASSERT_CONTAINS(outcome->error.message, "division by zero");
}
END_TEST

START_TEST(text_too_large_for_one_batch_costs_no_row)
{
    check_bolt("count: 6", "use: filter, with: {where: \"repeat(cast(n as string), 12000000) like '5%'\"}",
               "n\n5\n");
}
END_TEST

START_TEST(bad_conditions_are_refused)
{
    check_bolt_refused("count: 1", "use: filter, with: {where: n + 1}",
                       "must be a condition, of type bool, not int");
    check_bolt_refused("count: 1", "use: filter, with: {where: n > m}",
                       "in `n > m`, column 5: unknown field 'm'");
    check_bolt_refused("count: 1", "use: filter, with: {where: [n]}", "expected an expression, found a list");
    check_bolt_refused("count: 1", "use: filter, with: {where: n in (1, 2)}", "comma");
}
END_TEST

TEST_SUITE("filter", keeps_the_rows_for_which_it_is_true, a_row_that_fails_is_rejected_with_its_reason,
           text_too_large_for_one_batch_costs_no_row, bad_conditions_are_refused)
