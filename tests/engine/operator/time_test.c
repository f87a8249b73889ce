/* Event time from end to end: late rows, idle splits, silence and clocks that are ahead. */
#include "engine/base/buffer.h"
#include "engine/base/random.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    PARTITIONS = 2,
    MAX_ROWS = 400
};

/* In seconds since the simulation began. */
struct scripted_row {
    double arrival, time;
};

static struct script {
    struct scripted_row rows[PARTITIONS][MAX_ROWS];
    int64_t counts[PARTITIONS];
    uint32_t batch_rows;
    double end, outage_from, outage_until;
} script;

static void add_row(int partition, double arrival, double time)
{
    script.rows[partition][script.counts[partition]++] = (struct scripted_row){arrival, time};
}

static int64_t moment(double seconds)
{
    return SIMULATION_EPOCH_NS + (int64_t)(seconds * SECOND_NS);
}

static int offer(spate_task *task)
{
    spate_split_offer(task, "first", 0);
    spate_split_offer(task, "second", 1);
    return SPATE_OK;
}

static int open_partition(spate_task *task, spate_split *split)
{
    ((spate_split **)spate_context(task))[spate_split_number(split)] = split;
    return SPATE_OK;
}

static void close_partition(spate_task *task, spate_split *split)
{
    ((spate_split **)spate_context(task))[spate_split_number(split)] = NULL;
}

static bool emit_due_rows(spate_task *task, spate_split *split)
{
    int64_t *next = spate_split_position(split), first = *next,
            partition = (int64_t)spate_split_number(split);
    spate_split_select(task, split);
    for (; *next < MIN_OF(script.counts[partition], first + script.batch_rows); ++*next) {
        const struct scripted_row *scripted = &script.rows[partition][*next];
        if (moment(scripted->arrival) > spate_now(task))
            break;
        spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
        spate_put_int(row, 0, partition);
        spate_put_time(row, 1, moment(scripted->time));
        spate_emit(row);
    }
    return *next > first;
}

static int follow_script(spate_task *task)
{
    int64_t now = spate_now(task);
    spate_set_connected(task, now < moment(script.outage_from) || now >= moment(script.outage_until));
    bool has_emitted = false;
    for (int partition = 0; partition < PARTITIONS; partition++) {
        spate_split *split = ((spate_split **)spate_context(task))[partition];
        has_emitted |= split && emit_due_rows(task, split);
    }
    return has_emitted ? SPATE_OK : now >= moment(script.end) ? SPATE_END : SPATE_WAIT;
}

SPATE_SPOUT(scripted, .outputs = "sensor: int, at: time", .context_size = PARTITIONS * sizeof(spate_split *),
            .position_size = sizeof(int64_t), .prepare = offer, .open_split = open_partition,
            .close_split = close_partition, .next_tuple = follow_script);

static int block_once(spate_task *task, const spate_tuple *in)
{
    (void)in;
    bool *has_blocked = spate_context(task);
    int64_t duration_ns = *has_blocked ? 0 : 5 * SECOND_NS;
    *has_blocked = true;
    return spate_sleep(task, duration_ns);
}

SPATE_BOLT(block_once, .context_size = sizeof(bool), .execute = block_once);

static struct simulation *begin(const char *source, const char *window, const char *more, uint64_t seed)
{
    static const spate_operator *const operators[] = {&spate_operator_scripted, &spate_operator_block_once,
                                                      NULL};
    struct buffer topology = {0};
    buffer_printf(
        &topology,
        "operators:\n"
        "  source: {use: scripted, %s}\n"
        "  counts: {use: aggregate, from: source, key: [sensor], parallelism: 2,\n"
        "           with: {window: {%s}, compute: {n: count()}}}\n"
        "  shown: {use: map, from: counts, with: {set: {at: second(window_start)}, keep: [at, n]}}\n"
        "  out: {use: write, from: shown, with: {path: '-', format: csv, header: false}}\n%s",
        source, window, more);
    script.batch_rows = MAX_OF(script.batch_rows, 1);
    struct simulation *simulation =
        harness_begin(&(struct simulation_config){.topology = buffer_text(&topology),
                                                  .operators = operators,
                                                  .seed = seed,
                                                  .workers = 3,
                                                  .has_disk = true,
                                                  .max_delay_ns = MILLISECOND_NS,
                                                  .max_turn_ns = 10 * MILLISECOND_NS});
    buffer_fini(&topology);
    return simulation;
}

static int64_t results_by(struct simulation *simulation, int seconds)
{
    ck_assert(!simulation_run(simulation, seconds * SECOND_NS - simulation_now(simulation)));
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    int64_t count = status_count(status, "out", "rows_in");
    json_decref(status);
    return count;
}

static const struct outcome *finish(struct simulation *simulation)
{
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    return outcome;
}

START_TEST(a_partition_without_data_holds_windows_back_only_until_it_is_idle)
{
    static const struct {
        const char *source;
        int64_t closed;
    } cases[] = {
        {"time: {field: at}", 0},
        {"time: {field: at, idle: 2s}", 3},
        {"time: {field: at, idle: 2s}, parallelism: 2", 3},
        {"time: {field: at, idle: 2s}, parallelism: 5", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        script = (struct script){.end = 40};
        for (int second = 0; second < 40; second++)
            add_row(0, second, second);
        struct simulation *simulation = begin(cases[i].source, "tumble: 10s", "", i);
        ck_assert_int_eq(results_by(simulation, 35), cases[i].closed);
        ck_assert_str_eq(finish(simulation)->output, "0,10\n10,10\n20,10\n30,10\n");
    }
}
END_TEST

START_TEST(idleness_outlasts_rescales)
{
    script = (struct script){.end = 60};
    for (int second = 0; second < 60; second++)
        add_row(0, second, second);
    struct simulation *simulation =
        begin("time: {field: at, idle: 2s}, parallelism: 2", "tumble: 10s", "", 1);
    struct error error;
    for (int round = 1; round <= 5; round++) {
        ck_assert_int_eq(results_by(simulation, 10 * round + 4), round);
        ASSERT_OK(
            simulation_scale(simulation, round % 3 ? "counts" : "source", round % 3 ? 6 - round : 1, &error),
            &error);
    }
    ck_assert_int_eq(status_count(finish(simulation)->status, "counts", "late"), 0);
}
END_TEST

START_TEST(back_pressure_is_not_idleness)
{
    for (uint32_t tasks = 1; tasks <= 2; tasks++) {
        script = (struct script){.end = 21};
        for (int i = 0; i < MAX_ROWS; i++) {
            add_row(0, i / 20.0, i / 20.0 + 30);
            add_row(1, i / 20.0, i / 20.0);
        }
        const struct outcome *outcome = finish(
            begin(tasks == 1 ? "time: {field: at, idle: 1s}" : "time: {field: at, idle: 1s}, parallelism: 2",
                  "tumble: 1s", "  stuck: {use: block_once, from: source, parallelism: 1}\n", tasks));
        ck_assert_int_eq(status_count(outcome->status, "counts", "late"), 0);
        ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 40);
    }
}
END_TEST

START_TEST(silence_closes_sessions_but_not_while_disconnected)
{
    for (int has_outage = 0; has_outage <= 1; has_outage++) {
        script = (struct script){.end = 60, .outage_from = 4, .outage_until = has_outage ? 40 : 4};
        for (int second = 0; second < 3; second++) {
            add_row(0, second, second);
            add_row(1, second, second);
        }
        struct simulation *simulation =
            begin("time: {field: at, lag: 1s, advance_after: 3s}", "session: 10s", "", 1);
        ck_assert_int_eq(results_by(simulation, 12), 0);
        ck_assert_int_eq(results_by(simulation, 14), has_outage ? 0 : 2);
        ck_assert_int_eq(results_by(simulation, 42), has_outage ? 0 : 2);
        ck_assert_int_eq(results_by(simulation, 44), 2);
        ck_assert_str_eq(finish(simulation)->output, "0,3\n0,3\n");
    }
}
END_TEST

START_TEST(a_clock_that_is_far_ahead_is_rejected)
{
    script = (struct script){0};
    for (int i = 0; i < 21; i++)
        add_row(0, 0, i == 7 ? 366 * 86400 : i / 4.0);
    const struct outcome *outcome = finish(begin("time: {field: at}", "tumble: 10s", "", 1));
    ck_assert_str_eq(outcome->output, "0,20\n");
    ck_assert_int_eq(status_count(outcome->status, "source", "rejected"), 1);
    ASSERT_CONTAINS(outcome->log,
                    "2021-01-01T00:00:00Z, is further ahead of the clock than `max_ahead` allows");

    outcome = finish(begin("time: {field: at, max_ahead: off}", "tumble: 10s", "", 1));
    ck_assert_int_eq(status_count(outcome->status, "counts", "late"), 13);
}
END_TEST

START_TEST(lateness_does_not_depend_on_batches_timing_or_restarts)
{
    static const double times[] = {1, 11, 9, 13, 3};
    for (uint64_t seed = 0; seed < 40; seed++) {
        uint64_t random = seed;
        script = (struct script){.batch_rows = 1 + seed % 5, .end = 6};
        for (size_t i = 0, arrival = 0; i < COUNT_OF(times); i++, arrival += random_below(&random, 2))
            add_row(0, (double)arrival, times[i]);
        struct simulation *simulation = begin(
            seed % 2 ? "time: {field: at, lag: 2s}" : "time: {field: at, lag: 2s, idle: 1s}", "tumble: 10s",
            "  late: {use: filter, from: counts.late, with: {where: second(at) = 3}}\n", seed);
        bool restarts = seed % 3 == 0;
        if (restarts && !simulation_run(simulation, random_below(&random, 5000) * MILLISECOND_NS))
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "source"));
        const struct outcome *outcome = finish(simulation);
        if (!restarts) /* standard output is at-least-once */
            ck_assert_str_eq(outcome->output, "0,2\n10,2\n");
        ck_assert_int_eq(status_count(outcome->status, "counts", "rows_out"), 2);
        ck_assert_int_eq(status_count(outcome->status, "counts", "late"), 1);
        ck_assert_int_eq(status_count(outcome->status, "late", "rows_out"), 1);
    }
}
END_TEST

START_TEST(late_rows_that_nobody_reads_are_logged)
{
    script = (struct script){0};
    for (int i = 0; i < 10; i++)
        add_row(0, 0, 20 - i);
    const struct outcome *outcome = finish(begin("time: {field: at}", "tumble: 10s", "", 1));
    ck_assert_int_eq(status_count(outcome->status, "counts", "late"), 9);
    ASSERT_CONTAINS(outcome->log, "counts: left out a late row of 2020-01-01T00:00:19Z: {\"sensor\":0,");
    ASSERT_CONTAINS(outcome->log, "`from: counts.late` gets them all");
    ck_assert_ptr_null(strstr(outcome->log, "00:00:14Z"));
}
END_TEST

TEST_SUITE("time", a_partition_without_data_holds_windows_back_only_until_it_is_idle,
           idleness_outlasts_rescales, back_pressure_is_not_idleness,
           silence_closes_sessions_but_not_while_disconnected, a_clock_that_is_far_ahead_is_rejected,
           lateness_does_not_depend_on_batches_timing_or_restarts, late_rows_that_nobody_reads_are_logged)
