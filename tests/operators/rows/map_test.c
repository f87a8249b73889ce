#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

static const char rows[] = "count: 2, fields: {a: n, b: n + 10}";

START_TEST(every_expression_sees_the_input_row)
{
    check_bolt(rows, "use: map, with: {set: {c: a + b, a: b, b: a}}", "a,b,c\n10,0,10\n11,1,12\n");
    check_bolt(rows, "use: map, with: {set: {a: \"'#' || a\", b: null}}", "a,b\n#0,\n#1,\n");
}
END_TEST

START_TEST(keep_picks_and_orders)
{
    check_bolt(rows, "use: map, with: {set: {c: 1.5}, keep: [c, a]}", "c,a\n1.5,0\n1.5,1\n");
    check_bolt(rows, "use: map, with: {keep: b}", "b\n10\n11\n");
}
END_TEST

START_TEST(a_row_that_fails_is_rejected_once)
{
    const struct outcome *outcome =
        check_bolt(rows, "use: map, with: {set: {c: b / a, d: b % a}}", "a,b,c,d\n1,11,11,0\n");
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rejected"), 1);
    ASSERT_CONTAINS(outcome->log, "b / a: division by zero");
    check_bolt(rows, "use: map, with: {set: {c: b / (a - a)}}", "a,b,c\n");
}
END_TEST

START_TEST(text_too_large_for_one_batch_costs_no_row)
{
    const struct outcome *outcome =
        check_bolt("count: 7", "use: map, with: {set: {n: \"octet_length(repeat('x', 12000000 + 6 / n))\"}}",
                   "n\n12000006\n12000003\n12000002\n12000001\n12000001\n12000001\n");
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rejected"), 1);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    check_bolt_refused(rows, "use: map", "map needs 'set', 'keep' or both");
    check_bolt_refused(rows, "use: map, with: {keep: []}", "at least one field");
    check_bolt_refused(rows, "use: map, with: {keep: [a, a]}", "two fields named 'a'");
    check_bolt_refused(rows, "use: map, with: {keep: {a: b}}", "a list of field names");
    check_bolt_refused(rows, "use: map, with: {set: {total: a}, keep: [totl]}", "did you mean 'total'");
    check_bolt_refused(rows, "use: map, with: {set: [a]}", "must be a map");
    check_bolt_refused(rows, "use: map, with: {set: {c: a, d: c}}", "unknown field 'c'");
}
END_TEST

START_TEST(the_traps_of_yaml_get_hints)
{
    check_bolt_refused(rows, "use: map, with: {set: {c: coalesce(a, 0)}}", "cut short at a comma");
    check_bolt_refused(rows, "use: map, with: {set: {c: 'icu'}}", "write \"'icu'\"");
    check_bolt_refused(rows, "use: map, with: {set: {c: '2020-01-31'}}", "write \"'2020-01-31'\"");
}
END_TEST

TEST_SUITE("map", every_expression_sees_the_input_row, keep_picks_and_orders,
           a_row_that_fails_is_rejected_once, text_too_large_for_one_batch_costs_no_row,
           bad_options_are_refused, the_traps_of_yaml_get_hints)
