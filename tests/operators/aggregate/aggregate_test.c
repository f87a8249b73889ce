#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

#define ALL_OF_V "rows: count(*), count: count(v), sum: sum(v), avg: avg(v), min: min(v), last: last(v)"

START_TEST(nulls_are_passed_over)
{
    check_bolt("count: 4, fields: {v: 'if(n % 3 = 0, null, n)'}",
               "use: aggregate, with: {compute: {" ALL_OF_V "}}",
               "rows,count,sum,avg,min,last\n1,0,,,,\n2,1,1,1,1,1\n3,2,3,1.5,1,2\n4,2,3,1.5,1,2\n");
}
END_TEST

START_TEST(only_the_group_without_keys_exists_without_rows)
{
    const char *rows = "count: 0, fields: {v: n}";
    check_bolt(rows, "use: aggregate, with: {emit: end, compute: {" ALL_OF_V ", s: max('' || v)}}",
               "rows,count,sum,avg,min,last,s\n0,0,,,,,\n");
    check_bolt(rows, "use: aggregate, key: v, with: {emit: end, compute: {c: count()}}", "v,c\n");
    check_bolt(rows, "use: aggregate, with: {compute: {c: count()}}", "c\n");
}
END_TEST

START_TEST(null_is_a_key_of_its_own)
{
    const char *rows = "count: 4, fields: {a: 'if(n % 2 = 0, null, 0)', b: \"if(n < 2, null, '')\"}";
    check_bolt(rows, "use: aggregate, key: a, with: {compute: {c: count()}}", "a,c\n,1\n0,1\n,2\n0,2\n");
    check_bolt(rows, "use: aggregate, key: [b, a], with: {compute: {c: count()}}",
               "b,a,c\n,,1\n,0,1\n\"\",,1\n\"\",0,1\n");
}
END_TEST

START_TEST(results_keep_their_types)
{
    const char *rows = "count: 3, fields: {t: from_epoch(n), b: n = 1, j: cast(n as json), "
                       "f: \"if(n = 1, cast('NaN' as float), n - 0.5)\"}";
#define TYPED "compute: {t: max(t), b: max(b), j: last(j), low: min(f), high: max(f)}"
    check_bolt(rows, "use: aggregate, with: {emit: end, " TYPED "}",
               "t,b,j,low,high\n1970-01-01T00:00:02Z,true,2,-0.5,NaN\n");
    ASSERT_CONTAINS(run_bolt(rows, "use: aggregate, with: {" TYPED "}")->output,
                    "\n1970-01-01T00:00:02Z,true,2,-0.5,NaN\n");
}
END_TEST

START_TEST(a_sum_fails_only_if_its_result_overflows)
{
    const char *rows = "count: 3, fields: {v: 'if(n < 2, 1, -1) * 9223372036854775807'}";
    check_bolt(rows, "use: aggregate, with: {emit: end, compute: {s: sum(v)}}", "s\n9223372036854775807\n");
    ASSERT_CONTAINS(run_bolt(rows, "use: aggregate, with: {compute: {s: sum(v)}}")->error.message,
                    "the sum 's' overflows");
}
END_TEST

START_TEST(a_row_that_fails_counts_in_no_result)
{
    const struct outcome *outcome =
        check_bolt("count: 4, fields: {k: n % 2, n: n}",
                   "use: aggregate, key: k, with: {compute: {c: count(), s: sum(6 / n), m: min('' || n)}}",
                   "k,c,s,m\n1,1,6,1\n0,1,3,2\n1,2,8,1\n");
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rejected"), 1);
    check_bolt("count: 1", "use: aggregate, key: n, with: {emit: end, compute: {s: sum(6 / n)}}", "n,s\n");
    check_bolt("count: 1", "use: aggregate, key: n, with: {compute: {s: max('' || 6 / n)}}", "n,s\n");
}
END_TEST

START_TEST(an_interval_emits_the_keys_with_news)
{
    check_bolt("count: 7, rate: 2, fields: {k: n / 4}",
               "use: aggregate, key: k, with: {emit: 1s, compute: {c: count()}}",
               "k,c\n0,2\n0,4\n1,2\n1,3\n");
}
END_TEST

START_TEST(long_texts_cost_no_row)
{
    check_bolt("count: 6, fields: {k: n % 2, n: n}",
               "use: aggregate, key: k, with: {compute: {s: \"max(right(repeat('x', 12000000) || n, 1))\"}}",
               "k,s\n0,0\n1,1\n0,2\n1,3\n0,4\n1,5\n");
    const struct outcome *outcome = run_topology(
        "operators:\n"
        "  rows: {use: generate, with: {count: 100}}\n"
        "  bolt: {use: aggregate, from: rows, with: {compute: {c: count(), s: \"first(repeat('x', 99999 - "
        "n))\"}}}\n"
        "  total: {use: aggregate, from: bolt, with: {emit: end, compute: {c: sum(c), s: sum(length(s))}}}\n"
        "  out: {use: write, from: total, with: {path: '-', format: csv}}\n");
    ck_assert_str_eq(outcome->output, "c,s\n5050,9999900\n");
}
END_TEST

START_TEST(bad_options_are_refused)
{
    static const char *const cases[][2] = {
        {"use: aggregate, with: {compute: {c: cout()}}", "did you mean 'count'"},
        {"use: aggregate, with: {compute: {c: n}}", "expected a call such as count() or sum(x)"},
        {"use: aggregate, with: {compute: {c: sum()}}", "sum takes one argument, not 0"},
        {"use: aggregate, with: {compute: {c: 'count(n, n)'}}", "at most one argument, not 2"},
        {"use: aggregate, with: {compute: {c: 'max(n, n, n, n, n)'}}", "more than 4 arguments"},
        {"use: aggregate, with: {compute: {c: sum(n > 1)}}", "sum does not take the type bool"},
        {"use: aggregate, with: {compute: {c: sum(n) / 2}}", "nothing after the call"},
        {"use: aggregate, with: {compute: {c: sum(distinct n)}}", "only count takes 'distinct'"},
        {"use: aggregate, with: {compute: {c: count()}, emit: 0s}", "'emit' is each, end, or a duration"},
        {"use: aggregate, key: n, with: {compute: {n: count()}}", "two fields named 'n'"},
        {"use: aggregate, parallelism: 2, with: {compute: {c: count()}}", "form one group"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_bolt_refused("count: 1", cases[i][0], cases[i][1]);
}
END_TEST

TEST_SUITE("aggregate", nulls_are_passed_over, only_the_group_without_keys_exists_without_rows,
           null_is_a_key_of_its_own, results_keep_their_types, a_sum_fails_only_if_its_result_overflows,
           a_row_that_fails_counts_in_no_result, an_interval_emits_the_keys_with_news, long_texts_cost_no_row,
           bad_options_are_refused)
