#include <stdio.h>
#include <stdlib.h>

#include "engine/base/memory.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

static struct error error;
static struct simulation *simulation;

static const char *topology_of(const char *spout)
{
    static char topology[1024];
    snprintf(
        topology, sizeof topology,
        "operators:\n  rows: {%s}\n"
        "  out: {use: write, from: rows, parallelism: 1, with: {path: '-', format: csv, header: false}}\n",
        spout);
    return topology;
}

static void begin(const char *spout, const struct backup *savepoint, uint64_t seed)
{
    simulation = harness_begin(&(struct simulation_config){.topology = topology_of(spout),
                                                           .seed = seed,
                                                           .workers = 3,
                                                           .max_delay_ns = MILLISECOND_NS,
                                                           .has_disk = true,
                                                           .backup = savepoint,
                                                           .is_savepoint = savepoint});
}

static int set(const char *operator_name, const char *key, const char *value)
{
    Spate__Assignment assignment = SPATE__ASSIGNMENT__INIT, *items[] = {&assignment};
    assignment.key = (char *)key;
    assignment.value = (char *)value;
    int64_t now_ns = simulation_now(simulation);
    json_t *answer = NULL;
    int status = job_set(simulation_job(simulation), now_ns, SIMULATION_EPOCH_NS + now_ns,
                         &(struct job_assignments){operator_name, items, 1}, &answer, &error);
    json_decref(answer);
    return status;
}

static int64_t count_of(const char *name)
{
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    int64_t count = status_count(status, "rows", name);
    json_decref(status);
    return count;
}

/* Counts lag by up to a report, so it lets the time of one pass first. */
static void check_rate(double rate)
{
    simulation_run(simulation, 2 * SECOND_NS);
    int64_t before = count_of("rows_out");
    ck_assert(!simulation_run(simulation, 10 * SECOND_NS));
    ck_assert_double_eq_tol((double)(count_of("rows_out") - before) / 10, rate, rate * 0.1);
}

static void set_rate(const char *rate, double rows_per_second)
{
    ASSERT_OK(set("rows", "rate", rate), &error);
    check_rate(rows_per_second);
}

static const struct outcome *stop(void)
{
    job_stop(simulation_job(simulation), simulation_now(simulation));
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    return outcome;
}

/* Each line starts with a number. Those that a recovery wrote again must be the same. */
static void check_rows(const char *output, int count, bool may_repeat)
{
    const char **lines = memory_new((size_t)count, sizeof *lines);
    for (const char *line = output; *line; line = strchr(line, '\n') + 1) {
        long number = strtol(line, NULL, 10);
        ASSERT_THAT(number < count, "there is a row %ld", number);
        ASSERT_THAT(!lines[number] ||
                        (may_repeat && strncmp(lines[number], line, strcspn(line, "\n") + 1) == 0),
                    "row %ld came again as %.50s", number, line);
        lines[number] = line;
    }
    for (int number = 0; number < count; number++)
        ASSERT_THAT(lines[number], "row %d is missing", number);
    free(lines);
}

START_TEST(a_rate_holds_from_when_it_was_set_through_scaling_and_failures)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        begin("use: generate, with: {count: 30000, rate: 20, fields: {n: n, due: due}}", NULL, seed);
        check_rate(20);
        ASSERT_OK(set("rows", "rate", "1000"), &error);
        simulation_run(simulation, 300 * MILLISECOND_NS);
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "rows"));
        check_rate(1000);
        ck_assert_int_le(count_of("rows_out"), 12 * 20 + 12300);
        ASSERT_OK(set("rows", "with.rate", "50"), &error);
        ASSERT_OK(simulation_scale(simulation, "rows", 3, &error), &error);
        check_rate(50);
        ASSERT_OK(set("rows", "rate", "200"), &error);
        simulation_crash_coordinator(simulation, SECOND_NS, true);
        check_rate(200);
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "rows"));
        simulation_run(simulation, 3 * SECOND_NS);
        check_rate(200);
        ASSERT_OK(set("rows", "rate", "1e6"), &error);
        check_rows(harness_finish(simulation)->output, 30000, true);
    }
}
END_TEST

/* This network carries only about a hundred rows a second, so that a spout without a rate takes time. */
static void begin_unpaced(const char *spout)
{
    simulation = harness_begin(&(struct simulation_config){.topology = topology_of(spout),
                                                           .workers = 3,
                                                           .places_in_turn = true,
                                                           .max_delay_ns = 50 * MILLISECOND_NS,
                                                           .max_turn_ns = 10 * MILLISECOND_NS,
                                                           .has_disk = true});
    while (count_of("rows_out") < 2000)
        ck_assert(!simulation_run(simulation, SECOND_NS));
}

START_TEST(a_spout_without_a_rate_takes_one_without_a_pause)
{
    begin_unpaced("use: generate, parallelism: 2, with: {count: 6000}");
    set_rate("20", 20);
    ASSERT_OK(simulation_scale(simulation, "rows", 1, &error), &error);
    check_rate(20);
    set_rate("50", 50);
    ASSERT_OK(set("rows", "rate", "1e6"), &error);
    check_rows(harness_finish(simulation)->output, 6000, false);
}
END_TEST

START_TEST(one_task_keeps_its_order)
{
    begin_unpaced("use: generate, with: {count: 6000}");
    set_rate("10", 10);
    ASSERT_OK(set("rows", "rate", "1e6"), &error);
    long expected = 0;
    for (const char *line = harness_finish(simulation)->output; *line; line = strchr(line, '\n') + 1)
        ASSERT_THAT(strtol(line, NULL, 10) == expected++, "row %ld is out of turn", expected - 1);
    ck_assert_int_eq(expected, 6000);
}
END_TEST

START_TEST(a_backlog_stays)
{
    begin("use: generate, with: {rate: 100}", NULL, 1);
    simulation_run(simulation, SECOND_NS);
    ASSERT_OK(simulation_pause(simulation, &error), &error);
    simulation_run(simulation, 9 * SECOND_NS);
    ASSERT_OK(set("rows", "rate", "1"), &error);
    ASSERT_OK(simulation_resume(simulation, false, &error), &error);
    simulation_run(simulation, 2 * SECOND_NS);
    ck_assert_double_eq_tol((double)status_count(stop()->status, "rows", "rows_out"), 1010, 20);
}
END_TEST

START_TEST(a_rate_replaces_the_remaining_phases_until_their_end)
{
    begin("use: generate, with: {phases: [{rate: 10, for: 5s}, {rate: 1000, for: 15s}]}", NULL, 1);
    simulation_run(simulation, 2 * SECOND_NS);
    set_rate("100", 100);
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_double_eq_tol((double)outcome->elapsed_ns / SECOND_NS, 20, 0.5);
    ck_assert_double_eq_tol((double)status_count(outcome->status, "rows", "rows_out"), 1815, 20);
}
END_TEST

START_TEST(a_savepoint_goes_on_at_the_rate_of_the_file)
{
    static const char *const rates[] = {"10", "1000"};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        begin("use: generate, with: {rate: 100}", NULL, 1);
        set_rate(rates[i], strtod(rates[i], NULL));
        ASSERT_OK(simulation_checkpoint(simulation, &error), &error);
        struct backup *savepoint = simulation_backup(simulation);
        stop();
        begin("use: generate, with: {rate: 100}", savepoint, 1);
        check_rate(100);
        ck_assert_int_le(status_count(stop()->status, "rows", "rows_out"), 1300);
        backup_free(savepoint);
    }
}
END_TEST

START_TEST(nexmark_takes_a_rate_and_gives_it_up)
{
    begin_unpaced("use: nexmark, with: {kind: bid, count: 6000, splits: 3, padding: false}");
    set_rate("25", 23);
    ASSERT_OK(simulation_scale(simulation, "rows", 2, &error), &error);
    set_rate("50", 46);
    ASSERT_OK(set("rows", "rate", "0"), &error);
    int64_t before = count_of("rows_out");
    simulation_run(simulation, 10 * SECOND_NS);
    ck_assert_int_gt(count_of("rows_out") - before, 800);
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 5520);
}
END_TEST

START_TEST(read_takes_a_rate)
{
    char *path = string_format("%s/in.txt", scratch_folder());
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    for (int number = 0; number < 6000; number++)
        fprintf(file, "%d\n", number);
    ck_assert_int_eq(fclose(file), 0);
    char *spout = string_format("use: read, with: {path: '%s'}", path);
    begin_unpaced(spout);
    set_rate("10", 10);
    set_rate("20", 20);
    ASSERT_OK(set("rows", "rate", "1e9"), &error);
    check_rows(harness_finish(simulation)->output, 6000, false);
    free(spout);
    free(path);
}
END_TEST

static int emit_option(spate_task *task, const spate_tuple *tuple)
{
    (void)tuple;
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, *(const int64_t *)spate_options(task));
    return spate_emit(row);
}

static const spate_option stamp_options[] = {
    {"max", SPATE_OPTION_INT, .fallback = "1", .maximum = "9", .flags = SPATE_OPTION_LIVE},
    {0},
};

SPATE_BOLT(stamp, .outputs = "stamp: int", .options = stamp_options, .options_size = sizeof(int64_t),
           .execute = emit_option);

START_TEST(a_bolt_in_a_chain_sees_its_live_option_without_a_callback)
{
    simulation = harness_begin(&(struct simulation_config){
        .topology = "operators:\n  rows: {use: generate, with: {count: 4, rate: 1}}\n"
                    "  stamp: {use: stamp, from: rows}\n"
                    "  out: {use: write, from: stamp, with: {path: '-', format: csv, header: false}}\n",
        .operators = (const spate_operator *const[]){&spate_operator_stamp, NULL}});
    simulation_run(simulation, 1500 * MILLISECOND_NS);
    ck_assert_int_eq(set("stamp", "max", "10"), ERROR_INVALID);
    ASSERT_OK(set("stamp", "scale.max", "10"), &error);
    ASSERT_OK(set("stamp", "max", "7"), &error);
    ck_assert_str_eq(harness_finish(simulation)->output, "1\n1\n7\n7\n");
}
END_TEST

START_TEST(changes_to_options_have_a_limit)
{
    begin("use: generate, with: {rate: 10}", NULL, 1);
    for (int i = 0; i < 4096; i++)
        ASSERT_OK(set("rows", "rate", i % 2 ? "10" : "20"), &error);
    ck_assert_int_eq(set("rows", "rate", "30"), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "4096 times");
    ASSERT_OK(set("rows", "max", "2"), &error);
    check_rate(10);
    stop();
}
END_TEST

TEST_SUITE("settings", a_rate_holds_from_when_it_was_set_through_scaling_and_failures,
           a_spout_without_a_rate_takes_one_without_a_pause, one_task_keeps_its_order, a_backlog_stays,
           a_rate_replaces_the_remaining_phases_until_their_end, a_savepoint_goes_on_at_the_rate_of_the_file,
           nexmark_takes_a_rate_and_gives_it_up, read_takes_a_rate,
           a_bolt_in_a_chain_sees_its_live_option_without_a_callback, changes_to_options_have_a_limit)
