/* Scaling by command and by thresholds, on a fake clock. */
#include "engine/base/buffer.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define WORK_AND_SINK                                                                       \
    "  work: {use: delay, from: rows, key: [n], with: {per_row: 1ms},\n"                    \
    "         scale: {max: 4, out: {busy: 0.8}, in: {busy: 0.3}, for: 1s, cooldown: 1s}}\n" \
    "  out: {use: discard, from: work}\n"

static struct simulation *begin(const char *topology)
{
    return harness_begin(
        &(struct simulation_config){.topology = topology, .workers = 3, .max_delay_ns = MILLISECOND_NS});
}

static int64_t count_now(struct simulation *simulation, const char *operator_name, const char *count_name)
{
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    int64_t count = status_count(status, operator_name, count_name);
    json_decref(status);
    return count;
}

static struct simulation *begin_counting(void)
{
    return begin("operators:\n"
                 "  rows: {use: generate, with: {count: 100000, rate: 10000, fields: {k: n % 100}}}\n"
                 "  count: {use: aggregate, from: rows, key: [k], with: {compute: {n: count()}, emit: end}}\n"
                 "  right: {use: filter, from: count, with: {where: n = 1000}}\n"
                 "  out: {use: write, from: right, with: {path: '-', format: csv}}\n");
}

START_TEST(counts_stay_right_through_rescales)
{
    struct simulation *simulation = begin_counting();
    struct error error;
    for (const uint32_t *tasks = (const uint32_t[]){2, 5, 1, 3, 8, 0}; *tasks; tasks++) {
        ck_assert(!simulation_run(simulation, SECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "count", *tasks, &error), &error);
        ck_assert_int_eq(count_now(simulation, "right", "parallelism"), *tasks);
    }
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_int_eq(status_count(outcome->status, "count", "rows_in"), 100000);
    ck_assert_int_eq(status_count(outcome->status, "count", "rows_out"), 100);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 100);
}
END_TEST

START_TEST(a_rescale_that_cannot_be_is_refused_with_its_cause)
{
    struct simulation *simulation = begin_counting();
    struct error error;
    ck_assert_int_eq(simulation_scale(simulation, "count", 257, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "1 to 256, which is the topology's key_groups");
    ck_assert_int_eq(simulation_scale(simulation, "out", 2, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "runs as one task because");
    ck_assert_int_eq(simulation_scale(simulation, "cuont", 2, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "'count'");
    ck_assert(simulation_run(simulation, 60 * SECOND_NS));
    ck_assert_int_eq(simulation_scale(simulation, "count", 2, &error), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "not running");
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 100);
}
END_TEST

START_TEST(a_load_that_wavers_around_capacity_scales_once)
{
    struct buffer topology = {0};
    buffer_append_text(&topology, "operators:\n  rows:\n    use: generate\n    with:\n      phases:\n");
    for (int i = 0; i < 15; i++)
        buffer_append_text(&topology, "      - {rate: 900, for: 2s}\n      - {rate: 1100, for: 2s}\n");
    buffer_append_text(&topology, WORK_AND_SINK);
    struct simulation *simulation = begin(buffer_text(&topology));
    ck_assert(simulation_run(simulation, 120 * SECOND_NS));
    ck_assert_str_eq(simulation_events(simulation), "start\nscale-out work 1 2\nfinish\n");
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 60000);
    buffer_fini(&topology);
}
END_TEST

START_TEST(thresholds_that_overlap_are_refused)
{
    const struct outcome *outcome =
        run_topology("operators:\n"
                     "  rows: {use: generate}\n"
                     "  out: {use: discard, from: rows, scale: {out: {busy: 0.5}, in: {busy: 0.5}}}\n");
    ck_assert_int_eq(outcome->error.code, ERROR_INVALID);
    ASSERT_CONTAINS(outcome->error.message, "test.yaml:3: ");
    ASSERT_CONTAINS(outcome->error.message, "must be below 'out'");
}
END_TEST

START_TEST(a_surge_scales_out_to_the_limit_and_back_in)
{
    struct simulation *simulation = begin("operators:\n"
                                          "  rows: {use: generate, with: {phases: [{rate: 3600, for: 15s}, "
                                          "{rate: 100, for: 15s}]}}\n" WORK_AND_SINK);
    ck_assert(simulation_run(simulation, 120 * SECOND_NS));
    ck_assert_str_eq(simulation_events(simulation), "start\nscale-out work 1 2\nscale-out work 2 4\n"
                                                    "scale-refused work 4 5\nscale-in work 4 1\nfinish\n");
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 55500);
}
END_TEST

START_TEST(nothing_scales_in_while_there_is_a_backlog)
{
    struct simulation *simulation = begin(
        "operators:\n"
        "  rows: {use: generate, with: {phases: [{rate: 100000000, for: 10ms}, {rate: 10, for: 60s}]}}\n"
        "  slow: {use: delay, from: rows, parallelism: 1, with: {per_row: 20us}}\n"
        "  light: {use: discard, from: slow, parallelism: 3, scale: {for: 1s, cooldown: 1s}}\n");
    while (!strstr(simulation_events(simulation), "scale-in"))
        ck_assert(!simulation_run(simulation, 100 * MILLISECOND_NS));
    ck_assert_int_ge(count_now(simulation, "slow", "rows_in"), 1000000);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "light", "parallelism"), 1);
}
END_TEST

START_TEST(a_spout_scales_while_any_of_its_tasks_has_rows)
{
    struct simulation *simulation =
        begin("operators:\n"
              "  rows: {use: generate, parallelism: 3, with: {count: 6000, rate: 1000, splits: 1}}\n"
              "  out: {use: discard, from: rows, parallelism: 1}\n");
    struct error error;
    for (const uint32_t *tasks = (const uint32_t[]){2, 5, 1, 4, 0}; *tasks; tasks++) {
        ck_assert(!simulation_run(simulation, SECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "rows", *tasks, &error), &error);
    }
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 6000);
}
END_TEST

START_TEST(stopping_lets_the_rows_in_flight_through)
{
    struct simulation *simulation = begin("operators:\n  rows: {use: generate}\n" WORK_AND_SINK);
    ck_assert(!simulation_run(simulation, 500 * MILLISECOND_NS));
    job_stop(simulation_job(simulation), simulation_now(simulation));
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(json_string_value(json_object_get(outcome->status, "state")), "stopped");
    ck_assert_int_gt(status_count(outcome->status, "rows", "rows_out"), 0);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"),
                     status_count(outcome->status, "rows", "rows_out"));
}
END_TEST

TEST_SUITE("scaling", counts_stay_right_through_rescales, a_rescale_that_cannot_be_is_refused_with_its_cause,
           a_load_that_wavers_around_capacity_scales_once, thresholds_that_overlap_are_refused,
           a_surge_scales_out_to_the_limit_and_back_in, nothing_scales_in_while_there_is_a_backlog,
           a_spout_scales_while_any_of_its_tasks_has_rows, stopping_lets_the_rows_in_flight_through)
