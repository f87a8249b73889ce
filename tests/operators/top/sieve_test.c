/* Senders drop rows that cannot win. A constant text before the score changes no order, but rules that out.
 */
#include "tests/support/shaking.h"
#include "tests/support/suite.h"

/* Some rows are late, and those tend to have the best scores. */
#define SHAKEN                                                                             \
    SHAKING_ROWS                                                                           \
    "        v: %s\n"                                                                      \
    "        k: n %% 3\n"                                                                  \
    "        id: n\n"                                                                      \
    "        same: \"'x'\"\n"                                                              \
    "  relay: {use: filter, from: rows, parallelism: 2, with: {where: k >= 0}}\n"          \
    "  bolt: {use: top, from: relay, %s with: {by: [%sv %s], %s}}\n"                       \
    "  check:\n"                                                                           \
    "    use: aggregate\n"                                                                 \
    "    from: bolt\n"                                                                     \
    "    with: {emit: end, compute: {results: count(), mix: sum(id * id * (rank + 7))}}\n" \
    "  out: {use: write, from: check, with: {path: '-', format: csv}}\n"

static const struct {
    const char *score, *direction, *key, *options;
} modes[] = {
    {"n * n * 7 % 353", "desc", "key: k,", "n: 3, window: {tumble: 400ms}"},
    {"0 - n * n * 7 % 353", "asc", "", "n: 2, ties: true, window: {slide: 900ms, every: 600ms}"},
    {"if(n % 5 > 0, null, n * n % 31 * 0.5)", "asc", "key: k,", "n: 9, window: {slide: 100ms, every: 300ms}"},
    {"if(n % 997 = 0, cast('NaN' as float), n * n % 1009 - 500.5)", "desc", "", "n: 20, emit: end"},
    {"from_epoch_ms(n * n % 97 - 40)", "asc", "key: k,", "n: 1, ties: true, emit: end"},
};

static struct simulation *begin(size_t mode, const char *lead, uint64_t seed)
{
    static char topology[2048];
    snprintf(topology, sizeof topology, SHAKEN, modes[mode].score, modes[mode].key, lead,
             modes[mode].direction, modes[mode].options);
    return shaking_begin(topology, seed);
}

START_TEST(results_and_counts_are_as_without_it)
{
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct buffer expected = {0};
        const struct outcome *plain = harness_finish(begin(mode, "same, ", 0));
        ck_assert_int_eq(status_count(plain->status, "bolt", "late") > 0,
                         strstr(modes[mode].options, "window") != NULL);
        shaking_describe(&expected, plain);
        int rescales = 0;
        for (uint64_t seed = 4 * mode; seed < 4 * mode + 4; seed++)
            rescales += shaking_check(begin(mode, "", seed), seed, buffer_text(&expected));
        ck_assert_int_gt(rescales, 2);
        buffer_fini(&expected);
    }
}
END_TEST

START_TEST(a_final_ranking_has_the_time_of_the_last_row_though_that_was_dropped)
{
    const struct outcome *outcome = run_topology(
        "operators:\n"
        "  rows: {use: generate, time: {field: t, lag: 1h}, with: {count: 5000, splits: 1, fields: {t: "
        "from_epoch(n), v: n, k: n %% 2}}}\n"
        "  best: {use: top, from: rows, key: k, parallelism: 2, with: {n: 1, by: v, emit: end}}\n"
        "  count: {use: aggregate, from: best, with: {window: {tumble: 1m}, compute: {c: count()}}}\n"
        "  out: {use: write, from: count, with: {path: '-', format: csv, header: false}}\n");
    ASSERT_CONTAINS(outcome->output, "1970-01-01T01:23:00Z,1970-01-01T01:24:00Z,2\n");
}
END_TEST

/* Returns how many of 100,000 rows travel. */
static uint64_t rows_sent(const char *bolt)
{
    char topology[512];
    snprintf(topology, sizeof topology,
             "operators:\n"
             "  rows: {use: generate, parallelism: 2, time: {field: t},\n"
             "         with: {count: 100000, fields: {v: n * n %% 99991, k: n %% 5, s: cast(n as string), t: "
             "from_epoch_ms(n)}}}\n"
             "  bolt: {use: top, from: rows, %s}\n",
             bolt);
    struct simulation *simulation = harness_begin(&(struct simulation_config){.topology = topology});
    ck_assert(simulation_run(simulation, 3600 * SECOND_NS));
    uint64_t sent = simulation_sent_rows(simulation);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "bolt", "rows_in"), 100000);
    return sent;
}

START_TEST(few_rows_travel_where_it_applies)
{
    ck_assert_uint_lt(rows_sent("with: {n: 3, by: v}"), 5000);
    ck_assert_uint_lt(rows_sent("key: k, with: {n: 3, by: [v desc, s], window: {tumble: 20s}}"), 10000);
    ck_assert_uint_eq(rows_sent("with: {n: 3, by: s}"), 100000);
    ck_assert_uint_eq(rows_sent("with: {n: 101, by: v}"), 100000);
    ck_assert_uint_eq(rows_sent("with: {n: 3, by: v, window: {session: 1s}}"), 100000);
    ck_assert_uint_eq(rows_sent("with: {n: 3, by: v, window: {rows: 1000}}"), 100000);
}
END_TEST

TEST_SUITE("sieve", results_and_counts_are_as_without_it,
           a_final_ranking_has_the_time_of_the_last_row_though_that_was_dropped,
           few_rows_travel_where_it_applies)
