/* Filters, rankings, joins and dedup of ciphertext against those of plaintext. */
#include "tests/support/suite.h"
#include "tests/support/twins.h"

#define FILTER(where) "  bolt: {use: filter, from: [a, b], parallelism: 2, with: {where: \"" where "\"}}"

START_TEST(selections_span_providers_and_policies)
{
    twins_check((struct twins){FILTER("k in ('', 'ab') and g <> -1 or k is null and g = -1"), .seed = 1,
                               .changes_policy = true});
}
END_TEST

START_TEST(so_do_range_filters)
{
    twins_check(
        (struct twins){FILTER("v >= -7 and v < 3 and not (w > -20.5)"), .seed = 2, .changes_policy = true});
}
END_TEST

START_TEST(fields_of_one_row_compare_under_every_origin)
{
    twins_check(
        (struct twins){FILTER("v < u or u is null and s is not null"), .seed = 14, .changes_policy = true});
    twins_check((struct twins){
        "  sorted: {use: route, from: [a, b], with: {streams: {low: v < u, none: h is null}}}\n"
        "  bolt: {use: map, from: sorted.low, parallelism: 2, with: {set: {same: k = k, copy: h}}}",
        .seed = 15, .changes_policy = true});
}
END_TEST

START_TEST(filters_stand_before_and_after_other_operators)
{
    twins_check((struct twins){"  some: {use: filter, from: [a, b], with: {where: \"k <> ''\"}}\n"
                               "  fewer: {use: filter, from: some, with: {where: w between -100 and 50}}\n"
                               "  bolt: {use: aggregate, from: fewer, key: g, with: {window: {tumble: 1m}, "
                               "compute: {total: sum(h)}}}",
                               .seed = 16, .changes_policy = true});
    twins_check((struct twins){
        "  peaks: {use: aggregate, from: a, key: k, with: {window: {tumble: 20s}, compute: {peak: max(v)}}}\n"
        "  bolt: {use: filter, from: peaks, parallelism: 2, with: {where: peak > 2}}",
        .seed = 17, .claim = TWINS_RECOVERS, .changes_policy = true});
}
END_TEST

/* Here `level` is v at one provider and u at the other. */
#define LEVELS                                                                 \
    "  one: {use: map, from: a, with: {set: {level: v}, keep: [level, id]}}\n" \
    "  other: {use: map, from: b, with: {set: {level: u}, keep: [id, level]}}\n"

START_TEST(providers_may_name_a_field_differently)
{
    twins_check((struct twins){LEVELS "  bolt: {use: filter, from: [one, other], with: {where: level < -2}}",
                               .seed = 18, .changes_policy = true});
}
END_TEST

#define TOP(from_and_key, with) "  bolt: {use: top, " from_and_key ", with: {" with "}}"

START_TEST(ties_in_a_ranking_break_as_in_plaintext)
{
    twins_check((struct twins){TOP("from: [a, b], key: k", "n: 3, by: v desc, window: {tumble: 1m}"),
                               .seed = 3, .changes_policy = true});
    twins_check((struct twins){TOP("from: [a, b]", "n: 25, by: [c desc, v], emit: end"), .seed = 4,
                               .has_one_task = true, .changes_policy = true});
}
END_TEST

START_TEST(sliding_rankings_keep_ties)
{
    twins_check((struct twins){
        "  named: {use: map, from: [a, b], with: {set: {word: \"repeat('x', c + "
        "4)\"}}}\n" TOP(
            "from: named, key: g",
            "n: 4, by: [word desc, v], ties: true, bounds: true, window: {slide: 1m, every: 30s}"),
        .seed = 5, .changes_policy = true});
}
END_TEST

START_TEST(a_running_ranking_is_flagged_after_a_policy_change)
{
    twins_check((struct twins){
        "  levels: {use: map, from: a, with: {keep: [g, w]}}\n" TOP("from: levels, key: g", "n: 20, by: w"),
        .seed = 6, .claim = TWINS_ENDS_PARTIAL, .changes_policy = true});
}
END_TEST

/* Both sides have an origin of one name. */
#define JOIN(key, with)                                                                  \
    "  left: {use: map, from: a, with: {keep: [k, g, v, s, id]}}\n"                      \
    "  right: {use: map, from: b, with: {set: {other_k: k, other_v: v, other_id: id},\n" \
    "    keep: [other_k, other_v, h, other_id]}}\n"                                      \
    "  bolt: {use: join, " key ", with: {" with "}}"
#define ON_K "from: [{op: left, key: k}, {op: right, key: other_k}]"

START_TEST(equi_joins_match_across_providers)
{
    twins_check((struct twins){JOIN(ON_K, "within: 4s, kind: left"), .seed = 7, .shares_secret = true});
    twins_check((struct twins){JOIN(ON_K, "table: right, where: v <> other_v"), .seed = 8, .rows = 60,
                               .shares_secret = true});
}
END_TEST

START_TEST(so_do_range_joins)
{
    twins_check((struct twins){JOIN("from: [left, right]", "window: {tumble: 3s}, where: v < other_v"),
                               .seed = 9, .has_one_task = true, .shares_secret = true});
}
END_TEST

START_TEST(joins_are_flagged_only_near_a_policy_change)
{
    twins_check((struct twins){JOIN(ON_K, "within: 8s, kind: left, where: v >= other_v"), .seed = 10,
                               .claim = TWINS_RECOVERS, .shares_secret = true, .changes_policy = true});
    twins_check((struct twins){
        "  pairs: {use: join, from: [a, {op: b, prefix: b_}], key: k, with: {window: {tumble: 20s}}}\n"
        "  bolt: {use: aggregate, from: pairs, key: g, with: {window: {tumble: 40s}, compute: {n: count(), "
        "total: sum(b_h)}}}",
        .seed = 11, .claim = TWINS_RECOVERS, .shares_secret = true, .changes_policy = true});
}
END_TEST

#define PAIRS_BY_C \
    "  pairs: {use: join, from: [a, {op: b, prefix: b_}], key: c, with: {within: 6s, kind: left}}\n"

START_TEST(joined_rows_are_filtered_under_both_origins)
{
    twins_check((struct twins){PAIRS_BY_C "  bolt: {use: filter, from: pairs, parallelism: 2, with: {where: "
                                          "v > 0 and (b_v < 5 or b_id is null)}}",
                               .seed = 19, .changes_policy = true});
    twins_check((struct twins){PAIRS_BY_C
                               "  bolt: {use: filter, from: pairs, parallelism: 2, with: {where: v < b_u}}",
                               .seed = 20, .shares_secret = true});
}
END_TEST

START_TEST(and_flagged_where_a_policy_change_parts_their_keys)
{
    twins_check((struct twins){
        PAIRS_BY_C
        "  sorted: {use: route, from: pairs, with: {streams: {low: v < b_u}}}\n"
        "  bolt: {use: aggregate, from: sorted.low, key: c, with: {emit: end, compute: {n: count()}}}",
        .seed = 21, .claim = TWINS_ENDS_PARTIAL, .shares_secret = true, .changes_policy = true});
}
END_TEST

START_TEST(a_join_fails_if_its_sides_share_no_key)
{
    /* So few rows, over so many tasks, that no task need see both sides. */
    const struct outcome *outcome =
        twins_run_sealed((struct twins){JOIN(ON_K ", parallelism: 8", "within: 4s"), .seed = 7, .rows = 2,
                                        .shares_secret = true, .mixes_secrets = true});
    ASSERT_CONTAINS(outcome->error.message, "'k' of a/a and 'other_k' of b/b share no key");
}
END_TEST

#define DEDUP "  bolt: {use: dedup, from: a, key: [k, g], with: {within: 30s}}"

START_TEST(dedup_is_right_until_the_policy_changes)
{
    twins_check((struct twins){DEDUP, .seed = 12});
    twins_check((struct twins){DEDUP, .seed = 13, .claim = TWINS_ENDS_PARTIAL, .changes_policy = true});
}
END_TEST

TEST_SUITE("sealed rows", selections_span_providers_and_policies, so_do_range_filters,
           fields_of_one_row_compare_under_every_origin, filters_stand_before_and_after_other_operators,
           providers_may_name_a_field_differently, ties_in_a_ranking_break_as_in_plaintext,
           sliding_rankings_keep_ties, a_running_ranking_is_flagged_after_a_policy_change,
           equi_joins_match_across_providers, so_do_range_joins, joins_are_flagged_only_near_a_policy_change,
           joined_rows_are_filtered_under_both_origins, and_flagged_where_a_policy_change_parts_their_keys,
           a_join_fails_if_its_sides_share_no_key, dedup_is_right_until_the_policy_changes)
