/* What a join emits and when, and what it refuses. */
#include <stdio.h>

#include "engine/base/buffer.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define TIMED ", time: {field: at}"
#define BY_KEY "from: [a, b], key: k, "

/* The first two are the insides of entries of generate, and the last that of the join. */
static const struct outcome *run_join(const char *a, const char *b, const char *join)
{
    return run_topology("operators:\n"
                        "  a: {use: generate, %s}\n"
                        "  b: {use: generate, %s}\n"
                        "  j: {use: join, %s}\n"
                        "  out: {use: write, from: j, with: {path: '-', format: csv}}\n",
                        a, b, join);
}

static const struct outcome *check_join(const char *a, const char *b, const char *join, const char *output)
{
    const struct outcome *outcome = run_join(a, b, join);
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_str_eq(outcome->output, output);
    return outcome;
}

START_TEST(keys_pair_by_position_and_appear_once)
{
    check_join("with: {count: 2, fields: {x: n + 0.5, k: n, s: \"'s'\"}}",
               "with: {count: 2, fields: {name: \"'s'\", id: n + 1, x: n = 0}}",
               "from: [{op: a, key: [k, s], prefix: a_}, {op: b, key: [id, name]}], with: {within: 1h}",
               "a_x,k,s,x\n1.5,1,s,true\n");
}
END_TEST

START_TEST(an_input_may_be_nothing_but_its_key)
{
    const char *keys = "with: {count: 1, fields: {k: n + 1}}";
    check_join("with: {count: 3, fields: {k: n}}", keys, BY_KEY "with: {table: b}", "k\n1\n");
    check_join("with: {count: 3, fields: {k: n}}", keys, BY_KEY "with: {within: 1h}", "k\n1\n");
}
END_TEST

START_TEST(without_a_key_where_picks_from_all_pairs)
{
    check_join("with: {count: 3, fields: {x: n}}", "with: {count: 3, fields: {y: n}}",
               "from: [a, b], with: {within: 1h, where: x = y + 2}", "x,y\n2,0\n");
}
END_TEST

START_TEST(an_unmatched_row_keeps_values_of_every_type)
{
    check_join("with: {count: 2, fields: {k: 1, f: 'if(n = 0, null, 1.5)', b: n = 1, t: from_epoch(n), "
               "s: \"if(n = 0, null, 'é')\"}}",
               "with: {count: 0, fields: {k: n, y: n}}", BY_KEY "with: {within: 1h, kind: left}",
               "k,f,b,t,s,y\n1,,false,1970-01-01T00:00:00Z,,\n1,1.5,true,1970-01-01T00:00:01Z,é,\n");
}
END_TEST

/* Key n comes by `a` after n seconds, and by `b` after 2n. */
#define FAST "with: {count: 5, rate: 1, fields: {k: n}}"
#define SLOW "with: {count: 5, rate: 0.5, fields: {k: n, y: n}}"

START_TEST(without_event_time_the_clock_decides)
{
    check_join(FAST, SLOW, BY_KEY "with: {within: 2500ms}", "k,y\n0,0\n1,1\n2,2\n");
    check_join(FAST, SLOW, BY_KEY "with: {within: forever, ttl: 1500ms, kind: left}",
               "k,y\n0,0\n1,1\n2,\n3,\n4,\n");
    check_join(FAST, SLOW, BY_KEY "with: {window: {tumble: 5s}, where: k > 0}", "k,y\n1,1\n2,2\n");
}
END_TEST

START_TEST(an_unmatched_row_comes_once_time_has_passed_its_partners)
{
    /* Row 0 is given up when both inputs have passed second 2, which is between the matches of 3 and 4. */
    const struct outcome *outcome = run_topology(
        "operators:\n"
        "  a: {use: generate, with: {count: 6, rate: 1, fields: {k: n, at: from_epoch(n)}}" TIMED "}\n"
        "  j: {use: join, from: [a, {op: a, prefix: b_}], key: k, with: {within: 2s, kind: left, where: k > "
        "0}}\n"
        "  keys: {use: map, from: j, with: {keep: [k]}}\n"
        "  out: {use: write, from: keys, with: {path: '-', format: csv}}\n");
    ck_assert_str_eq(outcome->output, "k\n1\n2\n3\n0\n4\n5\n");
}
END_TEST

START_TEST(a_table_may_come_first_and_its_last_row_counts)
{
    check_join("with: {count: 6, fields: {k: n % 2, x: n}}", "with: {count: 3, fields: {k: n, y: n}}",
               BY_KEY "with: {table: a}", "k,x,y\n0,4,0\n1,5,1\n");
}
END_TEST

START_TEST(an_endless_table_is_read_as_it_is_at_the_moment)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = "operators:\n"
                    "  a: {use: generate, with: {count: 4, rate: 1, fields: {k: 0, x: n}}}\n"
                    "  b: {use: generate, with: {rate: 0.8, fields: {k: 'if(n = 0, 1, 0)', y: n}}}\n"
                    "  j: {use: join, " BY_KEY "with: {table: b, kind: left}}\n"
                    "  out: {use: write, from: j, with: {path: '-', format: csv}}\n"});
    ck_assert(!simulation_run(simulation, 5 * SECOND_NS));
    job_stop(simulation_job(simulation), simulation_now(simulation));
    ck_assert_str_eq(harness_finish(simulation)->output, "k,x,y\n0,0,\n0,1,\n0,2,1\n0,3,2\n");
}
END_TEST

START_TEST(a_pair_for_which_where_fails_is_rejected_and_does_not_match)
{
    const char *a = "with: {count: 1, fields: {k: n}}", *b = "with: {count: 1, fields: {k: n, y: n}}";
    const char *const joins[] = {BY_KEY "with: {within: 1h, kind: left, where: 1 / y > 0}",
                                 BY_KEY "with: {table: b, kind: left, where: 1 / y > 0}"};
    for (size_t i = 0; i < COUNT_OF(joins); i++) {
        const struct outcome *outcome = check_join(a, b, joins[i], "k,y\n0,\n");
        ck_assert_int_eq(status_count(outcome->status, "j", "rejected"), 1);
    }
}
END_TEST

/* Once with the window in the join's chain, and once behind a shuffle, where rows are combined. */
START_TEST(a_window_counts_an_unmatched_row_at_its_own_time)
{
    for (int is_apart = 0; is_apart < 2; is_apart++) {
        const struct outcome *outcome = run_topology(
            "operators:\n"
            "  a: {use: generate, with: {count: 30, rate: 10, fields: {k: n, at: from_epoch(n)}}" TIMED "}\n"
            "  b: {use: generate, with: {count: 30, rate: 10, fields: {k: n * n, at: from_epoch(n)}}" TIMED
            "}\n"
            "  j: {use: join, from: [a, {op: b, prefix: b_}], key: k, with: {within: 7s, kind: left}}\n"
            "  w: {use: aggregate, from: j, %s with: {window: {tumble: 10s}, compute: {all: count(), "
            "matched: count(b_at)}}}\n"
            "  m: {use: map, from: w, with: {keep: [all, matched]}}\n"
            "  out: {use: write, from: m, with: {path: '-', format: csv}}\n",
            is_apart ? "parallelism: 1," : "");
        ck_assert_str_eq(outcome->error.message, "");
        ck_assert_str_eq(outcome->output, "all,matched\n10,4\n10,0\n10,0\n");
    }
}
END_TEST

START_TEST(late_rows_of_both_inputs_share_a_stream)
{
    const struct outcome *outcome = run_topology(
        "operators:\n"
        "  a: {use: generate, with: {count: 2, fields: {k: n, at: from_epoch(9 - n)}}" TIMED "}\n"
        "  b: {use: generate, with: {count: 1, fields: {k: 1, at: from_epoch(9)}}" TIMED "}\n"
        "  j: {use: join, from: [a, {op: b, prefix: b_}], key: k, with: {within: 1h}}\n"
        "  out: {use: write, from: j.late, with: {path: '-', format: jsonl}}\n");
    ck_assert_str_eq(outcome->output, "{\"input\":\"a\",\"time\":\"1970-01-01T00:00:08Z\","
                                      "\"row\":{\"k\":1,\"at\":\"1970-01-01T00:00:08Z\"}}\n");
    ck_assert_int_eq(status_count(outcome->status, "j", "rows_out"), 0);
}
END_TEST

static size_t most_text_bytes;

static int measure(spate_task *task, const spate_batch *batch)
{
    (void)task;
    most_text_bytes = MAX_OF(most_text_bytes, batch->columns[0]->offsets[batch->rows]);
    return SPATE_OK;
}

SPATE_BOLT(measure, .inputs = "s: string", .execute_batch = measure);

START_TEST(a_long_row_that_matches_many_goes_out_in_small_batches)
{
    const struct outcome *outcome = harness_finish(harness_begin(&(struct simulation_config){
        .topology =
            "operators:\n"
            "  a: {use: generate, with: {count: 5000, fields: {k: 1}}}\n"
            "  b: {use: generate, with: {count: 2, rate: 1, fields: {k: n, s: \"repeat('x', 9999)\"}}}\n"
            "  j: {use: join, " BY_KEY "with: {within: 1h}}\n"
            "  out: {use: measure, from: j}\n",
        .operators = (const spate_operator *const[]){&spate_operator_measure, NULL}}));
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 5000);
    ck_assert_uint_le(most_text_bytes, SPATE_BATCH_BYTES + 9999);
}
END_TEST

/* ---- A table that is slow to read ---- */

static int64_t join_count(struct simulation *simulation, const char *count)
{
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    int64_t value = status_count(status, "j", count);
    json_decref(status);
    return value;
}

START_TEST(no_early_row_misses_its_match_in_a_slow_table)
{
    const char *folder = scratch_folder();
    struct buffer path = {0};
    buffer_printf(&path, "%s/names.csv", folder);
    FILE *file = fopen(buffer_text(&path), "w");
    fputs("k,square\n", file);
    for (int k = 0; k < 100; k++)
        fprintf(file, "%d,%d\n", k, k * k);
    fclose(file);
    buffer_fini(&path);
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology =
            "operators:\n"
            "  a: {use: generate, with: {count: 100000, fields: {k: 99 - n % 100}}}\n"
            "  b: {use: read, with: {path: names.csv, rate: 10, fields: {k: int, square: int}}}\n"
            "  j: {use: join, " BY_KEY "parallelism: 2, with: {table: b, kind: left}}\n"
            "  sum: {use: aggregate, from: j, with: {emit: end, compute: {n: count(), s: sum(square)}}}\n"
            "  out: {use: write, from: sum, with: {path: '-', format: csv}}\n",
        .folder = folder,
        .seed = 1,
        .workers = 2,
        .max_delay_ns = MILLISECOND_NS,
        .max_turn_ns = MILLISECOND_NS,
        .has_disk = true});
    const uint32_t steps[] = {4, 1, 3};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct error error;
        simulation_run(simulation, 2 * SECOND_NS);
        ASSERT_OK(simulation_scale(simulation, "j", steps[i], &error), &error);
    }
    ck_assert_uint_ge(simulation_disk(simulation)->checkpoints, 4);
    ck_assert_int_eq(join_count(simulation, "rows_out"), 0);
    ck_assert_int_gt(join_count(simulation, "rows_in"), 100);
    ck_assert_int_lt(join_count(simulation, "rows_in"), 100000);
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "j"));
    ck_assert_str_eq(harness_finish(simulation)->output, "n,s\n100000,328350000\n");
}
END_TEST

START_TEST(the_waiting_input_can_be_rescaled_while_a_table_loads)
{
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = "operators:\n"
                    "  a: {use: generate, with: {count: 1000000, fields: {k: n % 100}}}\n"
                    "  b: {use: generate, with: {count: 100, rate: 1, fields: {k: n, y: n}}}\n"
                    "  j: {use: join, " BY_KEY "with: {table: b}}\n"
                    "  out: {use: discard, from: j}\n",
        .max_turn_ns = MILLISECOND_NS});
    struct error error;
    simulation_run(simulation, 2 * SECOND_NS);
    ASSERT_OK(simulation_scale(simulation, "a", 2, &error), &error);
    ck_assert_int_lt(simulation_now(simulation), 20 * SECOND_NS);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 1000000);
}
END_TEST

START_TEST(one_spout_can_feed_the_table_and_the_stream)
{
    const struct outcome *outcome = run_topology(
        "operators:\n"
        "  a: {use: generate, with: {count: 50000, fields: {k: n %% 10, x: n}}}\n"
        "  b: {use: aggregate, from: a, key: k, parallelism: 2, with: {emit: end, compute: {most: max(x)}}}\n"
        "  j: {use: join, " BY_KEY "parallelism: 2, with: {table: b, where: x < most}}\n"
        "  out: {use: discard, from: j}\n");
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 50000 - 10);
}
END_TEST

/* ---- Refusals ---- */

START_TEST(mistakes_are_explained)
{
    static const char *const cases[][2] = {
        {"from: a, key: k, with: {within: 1s}", "takes two inputs"},
        {BY_KEY "with: {kind: left}", "exactly one of 'within', 'window' and 'table'"},
        {BY_KEY "with: {within: 1s, table: b}", "exactly one of"},
        {BY_KEY "with: {within: 5}", "'5' is neither 'forever' nor a duration"},
        {BY_KEY "with: {within: forever}", "needs a 'ttl'"},
        {BY_KEY "with: {within: 1s, ttl: 1s}", "'ttl' goes only with 'within: forever'"},
        {BY_KEY "with: {window: {slide: 2s, every: 1s}}", "takes only {tumble: D}"},
        {BY_KEY "with: {window: {session: 2s}}", "use 'within'"},
        {BY_KEY "with: {window: {rows: 2}}", "takes only {tumble: D}"},
        {BY_KEY "with: {table: c}", "one of the inputs, 'a' or 'b', not 'c'"},
        {BY_KEY "with: {table: a, kind: left}", "list 'b' before 'a'"},
        {BY_KEY "with: {within: 1s, where: x + y}", "must be a condition"},
        {BY_KEY "with: {within: 1s, where: z > 1}", "'z'"},
        {"from: [a, a], key: k, with: {within: 1s}", "both inputs have a field 'x'; give one a 'prefix'"},
        {"from: [{op: a, key: x}, {op: b, key: y}], with: {within: 1s}", "both inputs have a field 'k'"},
        {"from: [a, b], with: {within: 1s}", "'a' needs a 'key'"},
        {"from: [{op: a, key: k}, b], with: {within: 1s}", "'b' needs a 'key' to be joined by, as the other"},
        {"from: [{op: a, key: k}, {op: b, key: [k, y]}], with: {within: 1s}", "does not pair"},
        {"from: [{op: a, key: k}, {op: b, grouping: all}], with: {table: b}", "by 'grouping: all'"},
        {BY_KEY "grouping: partial-key, with: {within: 1s}", "by 'grouping: partial-key'"},
    };
    const char *a = "with: {count: 1, fields: {k: n, x: n}}";
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome *outcome = run_join(a, "with: {count: 1, fields: {k: n, y: n}}", cases[i][0]);
        ck_assert_int_eq(outcome->error.code, ERROR_INVALID);
        ASSERT_CONTAINS(outcome->error.message, ":4:");
        ASSERT_CONTAINS(outcome->error.message, cases[i][1]);
    }
    const char *timed = "with: {count: 1, fields: {k: n, at: from_epoch(n)}}" TIMED;
    const struct outcome *outcome = run_join(a, timed, BY_KEY "with: {within: 1s}");
    ASSERT_CONTAINS(outcome->error.message, "'b' has event time, but another input has none");
}
END_TEST

TEST_SUITE("join", keys_pair_by_position_and_appear_once, an_input_may_be_nothing_but_its_key,
           without_a_key_where_picks_from_all_pairs, an_unmatched_row_keeps_values_of_every_type,
           without_event_time_the_clock_decides, an_unmatched_row_comes_once_time_has_passed_its_partners,
           a_table_may_come_first_and_its_last_row_counts, an_endless_table_is_read_as_it_is_at_the_moment,
           a_pair_for_which_where_fails_is_rejected_and_does_not_match,
           a_window_counts_an_unmatched_row_at_its_own_time, late_rows_of_both_inputs_share_a_stream,
           a_long_row_that_matches_many_goes_out_in_small_batches,
           no_early_row_misses_its_match_in_a_slow_table,
           the_waiting_input_can_be_rescaled_while_a_table_loads, one_spout_can_feed_the_table_and_the_stream,
           mistakes_are_explained)
