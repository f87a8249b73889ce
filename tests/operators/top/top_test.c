#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

START_TEST(every_type_sorts_both_ways_with_nulls_last)
{
    const char *floats = "count: 7, fields: {x: \"cast(nullif(split_part('2.5 NaN ? -0.5 -inf 0 -7', ' ', n "
                         "+ 1), '?') as float)\"}";
    check_bolt(floats, "use: top, with: {n: 4, by: x, emit: end}",
               "x,rank\n-Infinity,1\n-7,2\n-0.5,3\n0,4\n");
    check_bolt(floats, "use: top, with: {n: 2, by: x DESC, emit: end}", "x,rank\nNaN,1\n2.5,2\n");
    const char *texts = "count: 4, fields: {s: \"nullif(repeat('a', n + 1), 'aaa')\", b: n % 2 = 0}";
    check_bolt(texts, "use: top, with: {n: 9, by: s desc, emit: end}",
               "s,b,rank\naaaa,false,1\naa,false,2\na,true,3\n,true,4\n");
    check_bolt(texts, "use: top, with: {n: 9, by: [b desc, s asc], emit: end}",
               "s,b,rank\na,true,1\n,true,2\naa,false,3\naaaa,false,4\n");
}
END_TEST

START_TEST(long_scores_are_compared_to_their_end)
{
    check_bolt("count: 50, fields: {s: \"'the same for a long while ' || (n * 7 % 50)\"}",
               "use: top, with: {n: 2, by: s desc, emit: end}",
               "s,rank\nthe same for a long while 9,1\nthe same for a long while 8,2\n");
}
END_TEST

START_TEST(ties_share_a_rank)
{
    check_bolt("count: 6, fields: {n: n, v: n / 2}",
               "use: top, with: {n: 3, by: v desc, ties: true, emit: end}",
               "n,v,rank\n4,2,1\n5,2,1\n2,1,3\n3,1,3\n");
}
END_TEST

START_TEST(an_interval_repeats_the_ranking_only_if_it_changed)
{
    check_bolt("count: 6, rate: 1, fields: {v: \"if(n < 4, 5 - n, n * 2)\"}",
               "use: top, with: {n: 2, by: v desc, emit: 1900ms}", "v,rank\n5,1\n4,2\n10,1\n8,2\n");
}
END_TEST

START_TEST(windows_follow_the_clock_without_event_time)
{
    check_bolt("count: 5, rate: 1",
               "use: top, with: {n: 1, by: n desc, window: {tumble: 2500ms}, bounds: true}",
               "n,rank,window_start,window_end\n2,1,2020-01-01T00:00:00Z,2020-01-01T00:00:02.5Z\n"
               "4,1,2020-01-01T00:00:02.5Z,2020-01-01T00:00:05Z\n");
}
END_TEST

START_TEST(state_does_not_grow_with_the_stream)
{
    check_state_is_bounded("n", true, "use: top, with: {n: 2, by: at, window: {slide: 4s, every: 2s}}");
    check_state_is_bounded("n", false, "use: top, with: {n: 2, by: at, window: {session: 1s}}");
    check_state_is_bounded("n % 2", true, "use: top, with: {n: 2, by: at, window: {tumble: 1s}}");
    check_state_is_bounded("n % 2", true, "use: top, with: {n: 2, by: at desc, emit: end}");
    check_state_is_bounded("n % 2", true, "use: top, with: {n: 2, by: k, ties: true}");
}
END_TEST

START_TEST(bad_options_are_refused)
{
    const char *rows = "count: 1, fields: {price: n, j: cast(n as json)}";
    check_bolt_refused(rows, "use: top, with: {n: 1, by: prise desc}", "did you mean 'price'?");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: 'price, j'}", "write a list");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: []}", "'by' is `field`");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: j}", "json, which has no order");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: [price, price desc]}", "twice");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: price, emit: end, window: {tumble: 1s}}",
                       "not both");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: price, bounds: true}", "needs a 'window'");
    check_bolt_refused(rows, "use: top, with: {n: 1, by: price, emit: often}", "not 'often'");
    check_bolt_refused("count: 1, fields: {rank: n}", "use: top, with: {n: 1, by: rank}", "'rank' already");
}
END_TEST

TEST_SUITE("top", every_type_sorts_both_ways_with_nulls_last, long_scores_are_compared_to_their_end,
           ties_share_a_rank, an_interval_repeats_the_ranking_only_if_it_changed,
           windows_follow_the_clock_without_event_time, state_does_not_grow_with_the_stream,
           bad_options_are_refused)
