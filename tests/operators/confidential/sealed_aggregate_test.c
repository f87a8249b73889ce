/* Aggregates of ciphertext against those of plaintext. */
#include "tests/support/suite.h"
#include "tests/support/twins.h"

#define MERGEABLE                                                                                      \
    "n: count(), texts: count(s), total: sum(h), mean: avg(h), amount: sum(f), typical: avg(f), low: " \
    "min(v), "                                                                                         \
    "high: max(v), least: min(w), most: max(w), plain: sum(c), middle: avg(c), floor: min(c)"

#define AGGREGATE(from_and_key, with) "  bolt: {use: aggregate, " from_and_key ", with: {" with "}}"
#define BY_K "from: [a, b], key: k"

START_TEST(totals_at_the_end_span_providers_and_policies)
{
    twins_check((struct twins){AGGREGATE("from: [a, b], key: [k, g]", "emit: end, compute: {" MERGEABLE "}"),
                               .seed = 1, .changes_policy = true});
}
END_TEST

START_TEST(tumbling_windows_span_a_policy_change)
{
    twins_check((struct twins){AGGREGATE(BY_K, "window: {tumble: 40s}, compute: {" MERGEABLE "}"), .seed = 2,
                               .changes_policy = true});
}
END_TEST

START_TEST(sliding_windows_by_an_ope_key)
{
    twins_check((struct twins){
        AGGREGATE("from: [a, b], key: v", "window: {slide: 90s, every: 20s}, compute: {" MERGEABLE "}"),
        .seed = 3, .shares_secret = true, .changes_policy = true});
}
END_TEST

START_TEST(combined_counts_and_extremes)
{
    twins_check((struct twins){
        AGGREGATE("from: [a, b], key: [c, k]",
                  "window: {tumble: 1m}, compute: {n: count(h), low: min(w), high: max(v), middle: avg(c)}"),
        .seed = 4, .changes_policy = true});
}
END_TEST

START_TEST(combined_sums_by_a_det_key)
{
    twins_check(
        (struct twins){AGGREGATE(BY_K, "emit: end, compute: {n: count(), total: sum(h), typical: avg(f)}"),
                       .seed = 21, .shares_secret = true, .changes_policy = true});
    twins_check((struct twins){AGGREGATE(BY_K, "window: {slide: 90s, every: 30s}, compute: {total: sum(h)}"),
                               .seed = 22, .changes_policy = true});
}
END_TEST

START_TEST(running_totals_end_at_the_same_values)
{
    twins_check((struct twins){AGGREGATE(BY_K, "compute: {" MERGEABLE "}"), .seed = 5, .changes_policy = true,
                               .last_by = "k"});
    twins_check(
        (struct twins){AGGREGATE(BY_K, "emit: 200ms, compute: {" MERGEABLE "}"), .seed = 6, .last_by = "k"});
}
END_TEST

START_TEST(without_a_key_there_is_one_group)
{
    twins_check((struct twins){AGGREGATE("from: [a, b]", "emit: end, compute: {" MERGEABLE "}"), .seed = 7,
                               .has_one_task = true, .changes_policy = true});
}
END_TEST

START_TEST(that_group_exists_with_no_rows)
{
    twins_check(
        (struct twins){"  none: {use: filter, from: [a, b], with: {where: id < 0}}\n" AGGREGATE(
                           "from: none", "emit: end, compute: {kinds: count(distinct k), " MERGEABLE "}"),
                       .seed = 8, .has_one_task = true});
}
END_TEST

START_TEST(paillier_sums_span_providers_and_policies)
{
    twins_check(
        (struct twins){AGGREGATE("from: [a, b], key: g",
                                 "window: {slide: 30s, every: 15s}, compute: {total: sum(h), mean: avg(h)}"),
                       .seed = 9, .rows = 40, .uses_paillier = true, .changes_policy = true});
}
END_TEST

#define UNMERGEABLE                                                                                     \
    "kinds: count(distinct g), levels: approx_count_distinct(v), opening: first(s), closing: last(h), " \
    "spread: median(c)"

START_TEST(what_does_not_merge_is_right_under_one_origin)
{
    twins_check((struct twins){
        AGGREGATE("from: a, key: k", "window: {tumble: 40s}, compute: {" UNMERGEABLE "}"), .seed = 10});
    twins_check((struct twins){
        AGGREGATE("from: a, key: k", "window: {session: 6s}, compute: {" MERGEABLE "}"), .seed = 11});
}
END_TEST

START_TEST(and_flagged_across_a_policy_change)
{
    twins_check((struct twins){
        AGGREGATE("from: a, key: k", "window: {slide: 40s, every: 20s}, compute: {" UNMERGEABLE "}"),
        .seed = 12, .claim = TWINS_RECOVERS, .changes_policy = true});
    twins_check((struct twins){AGGREGATE("from: a, key: k", "window: {rows: 7}, compute: {total: sum(h)}"),
                               .seed = 13, .claim = TWINS_ENDS_PARTIAL, .changes_policy = true});
}
END_TEST

START_TEST(a_filter_of_parts_is_flagged_only_near_the_change)
{
    twins_check((struct twins){"  sums: {use: aggregate, from: a, key: k, with: {window: {tumble: 20s}, "
                               "compute: {n: count(), middle: avg(c)}}}\n"
                               "  bolt: {use: filter, from: sums, parallelism: 2, with: {where: n > 1}}",
                               .seed = 14, .claim = TWINS_RECOVERS, .changes_policy = true});
}
END_TEST

TEST_SUITE("sealed aggregate", totals_at_the_end_span_providers_and_policies,
           tumbling_windows_span_a_policy_change, sliding_windows_by_an_ope_key, combined_counts_and_extremes,
           combined_sums_by_a_det_key, running_totals_end_at_the_same_values,
           without_a_key_there_is_one_group, that_group_exists_with_no_rows,
           paillier_sums_span_providers_and_policies, what_does_not_merge_is_right_under_one_origin,
           and_flagged_across_a_policy_change, a_filter_of_parts_is_flagged_only_near_the_change)
