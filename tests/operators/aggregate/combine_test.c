/* Combining must change nothing but how many rows travel. */
#include "engine/topology/combining.h"
#include "tests/support/shaking.h"
#include "tests/support/suite.h"

/* Some rows are late and some fail. `check` boils the results down, in state, so that it counts each once. */
#define SHAKEN                                                                                            \
    SHAKING_ROWS                                                                                          \
    "        v: if(n %% 5 = 0, null, n * 31 %% 101)\n"                                                    \
    "        name: if(n %% 11 = 0, null, repeat('k', n * n %% 7 * 5))\n"                                  \
    "        k: n %% 2\n"                                                                                 \
    "  relay: {use: filter, from: rows, %s with: {where: k >= 0}}\n"                                      \
    "  bolt:\n"                                                                                           \
    "    use: aggregate\n"                                                                                \
    "    from: relay\n"                                                                                   \
    "    key: [k, name]\n"                                                                                \
    "    with:\n"                                                                                         \
    "      %s\n"                                                                                          \
    "      combine: %s\n"                                                                                 \
    "      compute: {a: count(), b: sum(600 / v), c: min(v), d: max(v), e: avg(v * 0.1)}\n"               \
    "  check:\n"                                                                                          \
    "    use: aggregate\n"                                                                                \
    "    from: bolt\n"                                                                                    \
    "    with:\n"                                                                                         \
    "      emit: end\n"                                                                                   \
    "      combine: false\n"                                                                              \
    "      compute:\n"                                                                                    \
    "        results: count()\n"                                                                          \
    "        rows: sum(a)\n"                                                                              \
    "        mix: sum((a * a + b * 3 + c * 5 + d * 7) * (k + 2 * coalesce(length(name), 99) + 1) * %s)\n" \
    "        floats: sum(e)\n"                                                                            \
    "  out: {use: write, from: check, with: {path: '-', format: csv}}\n"

static const char *const modes[][2] = {
    {"emit: end", "1"},
    {"window: {tumble: 400ms}", "(epoch_ms(window_start) + 7)"},
    {"window: {slide: 900ms, every: 600ms}", "(epoch_ms(window_start) + 7)"},
    {"window: {slide: 200ms, every: 100ms}", "(epoch_ms(window_start) + 7)"},
};

static struct simulation *begin(size_t mode, const char *combine, uint64_t seed)
{
    static char topology[2048];
    snprintf(topology, sizeof topology, SHAKEN, seed % 2 ? "parallelism: 2," : "", modes[mode][0], combine,
             modes[mode][1]);
    return shaking_begin(topology, seed);
}

START_TEST(results_and_counts_are_as_without_it)
{
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct buffer expected = {0};
        const struct outcome *plain = harness_finish(begin(mode, "false", 0));
        ck_assert_int_gt(status_count(plain->status, "bolt", "rejected"), 0);
        ck_assert_int_eq(status_count(plain->status, "bolt", "late") > 0, mode > 0);
        shaking_describe(&expected, plain);
        int rescales = 0;
        for (uint64_t seed = 6 * mode; seed < 6 * mode + 6; seed++)
            rescales += shaking_check(begin(mode, "true", seed), seed, buffer_text(&expected));
        ck_assert_int_gt(rescales, 6);
        buffer_fini(&expected);
    }
}
END_TEST

/* Where the clock decides which result a row is in, it is each key's totals over its results that must agree.
 */
static const struct {
    const char *mode, *total;
    int windows_per_row;
} clock_modes[] = {
    {"emit: 1s", "last", 1},
    {"window: {tumble: 1s}", "sum", 1},
    {"window: {slide: 2s, every: 1s}", "sum", 2},
};

/* Returns how many rows travel. */
static uint64_t check_clock_totals(size_t mode, const char *combine, uint64_t seed)
{
    char topology[1024], expected[128];
    const char *total = clock_modes[mode].total;
    snprintf(topology, sizeof topology,
             "operators:\n"
             "  rows: {use: generate, with: {count: 420, rate: 120, fields: {k: n %% 3, v: n, text: "
             "\"repeat('x ', 50)\"}}}\n"
             "  bursts: {use: split, from: rows, with: {field: text, as: piece}}\n"
             "  bolt: {use: aggregate, from: bursts, key: k, with: {%s, combine: %s, compute: {c: count(), "
             "s: sum(v), low: min(v), high: max(v)}}}\n"
             "  check: {use: aggregate, from: bolt, key: k, with: {emit: end, compute: {c: %s(c), s: %s(s), "
             "low: min(low), high: max(high)}}}\n"
             "  sorted: {use: top, from: check, with: {n: 9, by: k, emit: end}}\n"
             "  out: {use: write, from: sorted, with: {path: '-', format: csv, header: false}}\n",
             clock_modes[mode].mode, combine, total, total);
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = topology, .seed = seed, .workers = 3, .max_delay_ns = MILLISECOND_NS});
    for (uint32_t step = 0; seed > 0 && step < 2; step++) {
        struct error error;
        ck_assert(!simulation_run(simulation, (int64_t)(900 + 40 * seed) * MILLISECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "bolt", step ? 2 : 3, &error), &error);
    }
    ck_assert(simulation_run(simulation, 3600 * SECOND_NS));
    uint64_t sent = simulation_sent_rows(simulation);
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    int times = clock_modes[mode].windows_per_row, size = 0;
    for (int k = 0; k < 3; k++)
        size += snprintf(expected + size, sizeof expected - (size_t)size, "%d,%d,%d,%d,%d,%d\n", k,
                         times * 7000, times * 3500 * (417 + 2 * k), k, 417 + k, k + 1);
    ck_assert_str_eq(outcome->output, expected);
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rows_in"), 21000);
    ck_assert_int_ge(status_count(outcome->status, "bolt", "rows_out"), 12);
    return sent;
}

START_TEST(results_by_the_clock_add_up_as_without_it)
{
    for (size_t mode = 0; mode < COUNT_OF(clock_modes); mode++) {
        ck_assert_uint_ge(check_clock_totals(mode, "false", 0), 21000);
        for (uint64_t seed = 0; seed < 4; seed++)
            ck_assert_uint_lt(check_clock_totals(mode, "true", seed), 10000);
    }
}
END_TEST

/* In the silence time follows the clock, so the rows after it are late, though not by their own split. A
 * sender that starts during the silence has not seen time move. */
START_TEST(a_new_sender_combines_no_row_that_time_has_passed)
{
    for (int is_killed = 0; is_killed < 2; is_killed++) {
        struct simulation *simulation = harness_begin(&(struct simulation_config){
            .topology = "checkpoint: 100ms\n"
                        "operators:\n"
                        "  rows:\n"
                        "    use: generate\n"
                        "    time: {field: t, advance_after: 3s}\n"
                        "    with:\n"
                        "      phases: [{rate: 100, for: 1s}, {rate: 0, for: 5s}, {rate: 100, for: 1s}]\n"
                        "      splits: 2\n"
                        "      fields: {t: from_epoch_ms(n), k: 1}\n"
                        "  bolt: {use: aggregate, from: rows, key: k, with: {window: {tumble: 1h}, compute: "
                        "{c: count()}}}\n",
            .has_disk = true,
            .on_event = fail_if_partial_is_blamed});
        struct error error;
        ck_assert(!simulation_run(simulation, 5 * SECOND_NS));
        if (is_killed)
            simulation_kill_runner(simulation, 0);
        else
            ASSERT_OK(simulation_scale(simulation, "rows", 2, &error), &error);
        const struct outcome *outcome = harness_finish(simulation);
        ck_assert_str_eq(outcome->error.message, "");
        ck_assert_int_eq(status_count(outcome->status, "bolt", "late"), 100);
    }
}
END_TEST

/* Returns how many of 200,000 rows travel. `bolt` must emit `results` rows. */
static uint64_t rows_sent(const char *key, const char *options, int64_t results)
{
    char topology[512];
    snprintf(topology, sizeof topology,
             "operators:\n"
             "  rows: {use: generate, parallelism: 2, with: {count: 200000, fields: {v: n, k: \"%s\"}}}\n"
             "  bolt: {use: aggregate, from: rows, key: k, parallelism: 4, with: {emit: end, %s}}\n",
             key, options);
    struct simulation *simulation = harness_begin(&(struct simulation_config){.topology = topology});
    ck_assert(simulation_run(simulation, 3600 * SECOND_NS));
    uint64_t sent = simulation_sent_rows(simulation);
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rows_in"), 200000);
    ck_assert_int_eq(status_count(outcome->status, "bolt", "rows_out"), results);
    return sent;
}

#define HOT_KEY "if(n % 10 > 0, 0, n % 1000)"

START_TEST(a_hot_key_arrives_as_few_partials)
{
    ck_assert_uint_lt(rows_sent(HOT_KEY, "compute: {c: count()}", 100), 2000);
    ck_assert_uint_eq(rows_sent(HOT_KEY, "compute: {c: count()}, combine: false", 100), 200000);
    ck_assert_uint_eq(rows_sent(HOT_KEY, "compute: {c: last(v)}", 100), 200000);
}
END_TEST

START_TEST(a_full_table_goes_out)
{
    ck_assert_uint_lt(rows_sent("repeat('long', 30) || if(n % 10 > 0, 0, n)", "compute: {c: count()}", 20000),
                      21000);
    ck_assert_uint_eq(rows_sent("n", "compute: {c: count()}", 200000), 200000);
}
END_TEST

/* Two rows a key would halve the traffic if it went on. */
START_TEST(it_rests_while_it_does_not_pay)
{
    ck_assert_uint_gt(rows_sent("n / 512 * 256 + n % 256", "compute: {c: count()}", 100096), 130000);
}
END_TEST

/* The usual table is too small for them. Only a first trial and the rest after it go uncombined. */
START_TEST(many_keys_that_come_round_again_are_combined)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = "operators:\n"
                    "  rows: {use: generate, with: {count: 1500000, fields: {k: n % 100000, v: n}}}\n"
                    "  bolt: {use: aggregate, from: rows, key: k, with: {emit: end, compute: {c: count(), s: "
                    "sum(v)}}}\n"
                    "  right: {use: filter, from: bolt, with: {where: c = 15 and s = 15 * k + 10500000}}\n"});
    ck_assert(simulation_run(simulation, 3600 * SECOND_NS));
    ck_assert_uint_lt(simulation_sent_rows(simulation), 600000);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "right", "rows_out"), 100000);
}
END_TEST

START_TEST(a_sum_overflows_only_if_its_total_does)
{
    static const char topology[] =
        "operators:\n"
        "  rows: {use: generate, with: {count: %d, rate: 10, fields: {k: 1, v: 'if(n < 3, 1, -1) * "
        "9000000000000000000'}}}\n"
        "  bolt: {use: aggregate, from: rows, key: k, with: {emit: end, compute: {s: sum(v)}}}\n"
        "  out: {use: write, from: bolt, with: {path: '-', format: csv}}\n";
    ck_assert_str_eq(run_topology(topology, 5)->output, "k,s\n1,9000000000000000000\n");
    ASSERT_CONTAINS(run_topology(topology, 4)->error.message, "the sum 's' overflows");
}
END_TEST

START_TEST(inputs_may_order_their_fields_differently)
{
    ck_assert_str_eq(
        run_topology(
            "operators:\n"
            "  a: {use: generate, with: {count: 4, fields: {k: 1, v: n}}}\n"
            "  b: {use: generate, with: {count: 3, fields: {v: 10 * n, k: 1}}}\n"
            "  bolt: {use: aggregate, from: [a, b], key: k, with: {emit: end, compute: {s: sum(v)}}}\n"
            "  out: {use: write, from: bolt, with: {path: '-', format: csv}}\n")
            ->output,
        "k,s\n1,36\n");
}
END_TEST

/* As with the ids of hom sums, a partial takes a few values, and none below its first. */
static void fold_rising(const void *options, const spate_batch *batch, int64_t now_ns, void **targets)
{
    (void)options, (void)now_ns;
    for (uint32_t row = 0; row < batch->rows; row++) {
        int64_t *first = targets[row], value = batch->columns[0]->ints[row];
        *first = *first ? *first : value;
        targets[row] = value < *first ? NULL : first;
    }
}

static int plan_rising(spate_plan *plan, void *options)
{
    (void)options;
    plan_offer_combining(plan,
                         &(struct combining){.bytes = sizeof(int64_t), .most_rows = 48, .fold = fold_rising});
    return SPATE_OK;
}

static int ignore_rows(spate_task *task, const spate_batch *batch)
{
    (void)task, (void)batch;
    return SPATE_OK;
}

SPATE_BOLT(rising, .plan = plan_rising, .execute_batch = ignore_rows);

START_TEST(a_partial_that_turns_a_row_away_gives_way_to_a_new_one)
{
    struct simulation *simulation = harness_begin(
        &(struct simulation_config){.topology = "operators:\n"
                                                "  rows: {use: generate, with: {count: 200000, splits: 1, "
                                                "fields: {v: 1 + n % 20000, k: n % 97}}}\n"
                                                "  bolt: {use: rising, from: rows, key: k, parallelism: 2}\n",
                                    .operators = (const spate_operator *[]){&spate_operator_rising, NULL}});
    ck_assert(simulation_run(simulation, 3600 * SECOND_NS));
    uint64_t sent = simulation_sent_rows(simulation);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "bolt", "rows_in"), 200000);
    /* Full partials, and up to two batches of rows after each of the nine falls. */
    ck_assert_uint_lt(sent, 200000 / 48 + 9 * (97 + 2 * SPATE_BATCH_ROWS));
}
END_TEST

TEST_SUITE("combining", results_and_counts_are_as_without_it, results_by_the_clock_add_up_as_without_it,
           a_new_sender_combines_no_row_that_time_has_passed, a_hot_key_arrives_as_few_partials,
           a_full_table_goes_out, a_partial_that_turns_a_row_away_gives_way_to_a_new_one,
           it_rests_while_it_does_not_pay, many_keys_that_come_round_again_are_combined,
           a_sum_overflows_only_if_its_total_does, inputs_may_order_their_fields_differently)
