/* Rows and credit between tasks, without rescaling. */
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    FLOOD_ROWS = 1000000
};

static int64_t flooded, drained, most_in_flight;

static int flood(spate_task *task, const spate_tuple *in)
{
    (void)in;
    for (int64_t n = 0; n < FLOOD_ROWS; n++) {
        spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
        spate_put_int(row, 0, n);
        flooded++;
        most_in_flight = MAX_OF(most_in_flight, flooded - drained);
        if (spate_emit(row) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

SPATE_BOLT(flood, .outputs = "n: int", .execute = flood);

static int drain(spate_task *task, const spate_tuple *in)
{
    return spate_get_int(in, 0) == drained++ ? SPATE_OK : spate_fail(task, "a row is missing");
}

SPATE_BOLT(drain, .inputs = "n: int", .execute = drain);

static int stall(spate_task *task, const spate_tuple *in)
{
    int64_t n = spate_get_int(in, 0);
    if (n == 100 && spate_sleep(task, 10 * SECOND_NS) != SPATE_OK)
        return SPATE_FAILED;
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, n);
    return spate_emit(row);
}

SPATE_BOLT(stall, .inputs = "n: int", .outputs = "n: int", .execute = stall);

static struct simulation *begin(const char *topology, int64_t max_turn_ns)
{
    static const spate_operator *const operators[] = {&spate_operator_flood, &spate_operator_drain,
                                                      &spate_operator_stall, NULL};
    flooded = drained = most_in_flight = 0;
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .operators = operators,
                                                     .workers = 2,
                                                     .has_disk = true,
                                                     .max_delay_ns = 100 * MICROSECOND_NS,
                                                     .max_turn_ns = max_turn_ns});
}

static const struct outcome *finish(struct simulation *simulation)
{
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    return outcome;
}

START_TEST(a_line_of_single_tasks_keeps_its_order)
{
    finish(begin("operators:\n"
                 "  numbers: {use: generate, with: {count: 20000}}\n"
                 "  first: {use: filter, from: numbers, parallelism: 1, with: {where: n >= 0}}\n"
                 "  second: {use: filter, from: first, parallelism: 1, with: {where: n >= 0}}\n"
                 "  out: {use: drain, from: second, parallelism: 1}\n",
                 MILLISECOND_NS));
    ck_assert_int_eq(drained, 20000);
}
END_TEST

START_TEST(one_row_can_become_a_million_in_bounded_memory)
{
    finish(begin("operators:\n"
                 "  one: {use: generate, with: {count: 1}}\n"
                 "  many: {use: flood, from: one}\n"
                 "  slow: {use: delay, from: many, parallelism: 1, with: {per_row: 100us}}\n"
                 "  out: {use: drain, from: slow}\n",
                 0));
    ck_assert_int_eq(drained, FLOOD_ROWS);
    ck_assert_int_le(most_in_flight, 8L * SPATE_BATCH_ROWS);
}
END_TEST

START_TEST(a_slow_bolt_executes_each_row_once)
{
    const struct outcome *outcome =
        finish(begin("operators:\n"
                     "  numbers: {use: generate, with: {count: 1000}}\n"
                     "  slow: {use: delay, from: numbers, parallelism: 1, with: {per_row: 10ms}}\n"
                     "  out: {use: drain, from: slow}\n",
                     0));
    ck_assert_int_eq(drained, 1000);
    ck_assert_int_eq(status_count(outcome->status, "slow", "rows_in"), 1000);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 0);
    ck_assert_int_ge(outcome->elapsed_ns, 10 * SECOND_NS);
}
END_TEST

START_TEST(a_diamond_with_tiny_windows_outlasts_a_stalled_branch)
{
    struct simulation *simulation =
        begin("operators:\n"
              "  numbers: {use: generate, with: {count: 5000}}\n"
              "  left: {use: stall, from: numbers, parallelism: 1}\n"
              "  right: {use: filter, from: numbers, parallelism: 1, with: {where: n >= 0}}\n"
              "  both: {use: discard, from: [left, right]}\n",
              30 * MILLISECOND_NS);
    ck_assert(!simulation_run(simulation, 9 * SECOND_NS));
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    ck_assert_int_lt(status_count(status, "numbers", "rows_out"), 500);
    json_decref(status);
    ck_assert_int_eq(status_count(finish(simulation)->status, "both", "rows_in"), 10000);
}
END_TEST

static int64_t rows_of_task(const json_t *status, const char *operator_name, size_t index)
{
    const json_t *described = json_object_get(json_object_get(status, "operators"), operator_name);
    return json_integer_value(
        json_object_get(json_array_get(json_object_get(described, "tasks"), index), "rows_in"));
}

START_TEST(each_grouping_spreads_rows_as_it_says)
{
    const json_t *status =
        finish(begin("operators:\n"
                     "  rows: {use: generate, with: {count: 3000, rate: 1000, fields: {same: '1'}}}\n"
                     "  shuffled: {use: discard, from: rows, parallelism: 3}\n"
                     "  copied: {use: discard, from: rows, parallelism: 3, grouping: all}\n"
                     "  gathered: {use: discard, from: rows, parallelism: 3, grouping: global}\n"
                     "  keyed: {use: discard, from: rows, parallelism: 3, key: [same]}\n",
                     0))
            ->status;
    for (size_t i = 0; i < 3; i++) {
        ck_assert_int_gt(rows_of_task(status, "shuffled", i), 800);
        ck_assert_int_eq(rows_of_task(status, "copied", i), 3000);
        ck_assert_int_eq(rows_of_task(status, "gathered", i), i == 0 ? 3000 : 0);
        ck_assert_int_eq(rows_of_task(status, "keyed", i) % 3000, 0);
    }
    ck_assert_int_eq(status_count(status, "shuffled", "rows_in"), 3000);
    ck_assert_int_eq(status_count(status, "keyed", "rows_in"), 3000);
}
END_TEST

TEST_SUITE("flow", a_line_of_single_tasks_keeps_its_order, one_row_can_become_a_million_in_bounded_memory,
           a_slow_bolt_executes_each_row_once, a_diamond_with_tiny_windows_outlasts_a_stalled_branch,
           each_grouping_spreads_rows_as_it_says)
