/* Every kind of window must give what a plain loop over all the rows gives, whatever their disorder, the
 * batches, the number of tasks, and the rescales and crashes on the way. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "operators/common/window.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    ROWS = 900,
    MOST_KEYS = 12,
    SEEDS = SEED_COUNT(24),
    ROW_INTERVAL_NS = 6000000,
};

/* Times are in seconds. */
struct row {
    int key, time, value;
    bool is_null, is_late;
};

static struct trial {
    uint64_t seed, dice;
    enum window_kind kind;
    int length, every, ttl, lag, keys, largest_batch, late_count;
    size_t result_count;
    bool has_faults;
    struct row rows[ROWS];
} trial;

static int roll(int low, int high)
{
    return low + (int)random_below(&trial.dice, (uint32_t)(high - low + 1));
}

/* ---- The topology's own operators ---- */

/* Texts sort as their values do, and differ in length. */
static spate_string text_of(int value, char text[static 64])
{
    return (spate_string){
        text, (size_t)snprintf(text, 64, "%d%.*s", value, value % 30, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx")};
}

static int open_rows(spate_task *task, spate_split *split)
{
    *(int64_t **)spate_context(task) = spate_split_position(split);
    return SPATE_OK;
}

static int next_rows(spate_task *task)
{
    int64_t *next = *(int64_t **)spate_context(task), due = spate_start_time(task) + *next * ROW_INTERVAL_NS;
    if (spate_now(task) < due) {
        spate_wake_at(task, due);
        return SPATE_WAIT;
    }
    for (int left = roll(1, trial.largest_batch); left > 0 && *next < ROWS; left--) {
        const struct row *row = &trial.rows[(*next)++];
        char text[64];
        spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
        spate_put_int(out, 0, row->key);
        spate_put_time(out, 1, row->time * SECOND_NS);
        if (row->is_null) {
            spate_put_null(out, 2);
            spate_put_null(out, 3);
        } else {
            spate_put_int(out, 2, row->value);
            spate_put_string(out, 3, text_of(row->value, text));
        }
        if (spate_emit(out) != SPATE_OK)
            return SPATE_FAILED;
    }
    return *next < ROWS ? SPATE_OK : SPATE_END;
}

SPATE_SPOUT(trial_rows, .summary = "The rows of the trial", .flags = SPATE_SINGLE_TASK,
            .outputs = "k: int, at: time, v: int, s: string", .context_size = sizeof(int64_t *),
            .position_size = sizeof(int64_t), .open_split = open_rows, .next_tuple = next_rows);

static int check_time(spate_task *task, const spate_tuple *result)
{
    if (spate_event_time(result) != spate_get_time(result, 0) - 1 ||
        spate_is_late(task, result->batch, result->row))
        return spate_give_up(task, "a result is late, or is not stamped just before its window's end");
    return SPATE_OK;
}

SPATE_BOLT(check_times, .summary = "Checks the event times of results", .inputs = "window_end: time",
           .execute = check_time);

extern const spate_operator spate_operator_aggregate;

static int refuse_key(spate_task *task, void *state)
{
    (void)state;
    return spate_give_up(task, "a key has outlived its timers");
}

static int finish_without_keys(spate_task *task)
{
    return spate_state_each(task, refuse_key);
}

/* ---- The model ---- */

enum window_measure {
    ROW_COUNT,
    COUNT,
    SUM,
    MEAN,
    LEAST,
    GREATEST,
    VARIANCE,
    SAMPLE_VARIANCE,
    DEVIATION,
    SAMPLE_DEVIATION,
    FIRST,
    LAST,
    DISTINCT,
    MEDIAN,
    WINDOW_MEASURE_COUNT,
};

/* A trial takes the first few, since combining, order and blocks each make for another path. */
static const struct {
    const char *call;
    enum window_measure measure;
    double tolerance;
} results[] = {
    {"count()", ROW_COUNT, 0},
    {"count(s)", COUNT, 0},
    {"sum(v)", SUM, 0},
    {"sum(v * 1.0)", SUM, 0},
    {"avg(v)", MEAN, 1e-12},
    {"min(v)", LEAST, 0},
    {"max(v)", GREATEST, 0},
    {"var_pop(v)", VARIANCE, 1e-9},
    {"var_samp(v)", SAMPLE_VARIANCE, 1e-9},
    {"stddev_pop(v * 1.0)", DEVIATION, 1e-9},
    {"stddev(v)", SAMPLE_DEVIATION, 1e-9},
    {"first(v)", FIRST, 0},
    {"last(v)", LAST, 0},
    {"min(s)", LEAST, 0},
    {"max(s)", GREATEST, 0},
    {"first(s)", FIRST, 0},
    {"last(s)", LAST, 0},
    {"count(distinct s)", DISTINCT, 0},
    {"approx_count_distinct(v)", DISTINCT, 0.03},
    {"median(v)", MEDIAN, 0},
    {"percentile(v, 1)", GREATEST, 0},
    {"approx_percentile(v, 0)", LEAST, 0.02},
};
static const size_t result_counts[] = {7, 11, 13, COUNT_OF(results)};

static bool is_timed(void)
{
    return trial.kind != WINDOW_NONE && trial.kind != WINDOW_ROWS;
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* The rows are in the order of arrival. NAN stands for null. */
static void measure_rows(const struct row *const *rows, int row_count, double measures[WINDOW_MEASURE_COUNT])
{
    int values[ROWS], count = 0, distinct = 0;
    double sum = 0, squares = 0;
    const struct row *first = NULL, *last = NULL;
    for (int i = 0; i < row_count; i++) {
        if (rows[i]->is_null)
            continue;
        sum += values[count++] = rows[i]->value;
        first = !first || (is_timed() && rows[i]->time < first->time) ? rows[i] : first;
        last = !last || !is_timed() || rows[i]->time >= last->time ? rows[i] : last;
    }
    qsort(values, (size_t)count, sizeof *values, compare_ints);
    for (int i = 0; i < count; i++) {
        distinct += i == 0 || values[i] != values[i - 1];
        squares += (values[i] - sum / count) * (values[i] - sum / count);
    }
    for (int i = 0; i < WINDOW_MEASURE_COUNT; i++)
        measures[i] = NAN;
    measures[ROW_COUNT] = row_count;
    measures[COUNT] = count;
    measures[DISTINCT] = distinct;
    if (!first || !last)
        return;
    measures[SUM] = sum;
    measures[MEAN] = sum / count;
    measures[LEAST] = values[0];
    measures[GREATEST] = values[count - 1];
    measures[VARIANCE] = squares / count;
    measures[SAMPLE_VARIANCE] = count > 1 ? squares / (count - 1) : NAN;
    measures[DEVIATION] = sqrt(measures[VARIANCE]);
    measures[SAMPLE_DEVIATION] = sqrt(measures[SAMPLE_VARIANCE]);
    measures[FIRST] = first->value;
    measures[LAST] = last->value;
    int middle_pair = values[(count - 1) / 2] + values[count / 2];
    measures[MEDIAN] = middle_pair * 0.5;
}

/* The lines of one key, as they are checked off in order. */
struct lines {
    const char *next;
    int key;
};

static const char *take_line(struct lines *lines)
{
    while (*lines->next) {
        const char *line = lines->next;
        lines->next = strchr(line, '\n') + 1;
        if (strtol(line, NULL, 10) == lines->key)
            return line;
    }
    return NULL;
}

/* Checks the field after `at`, and returns where it ends. */
static const char *expect_field(const char *line, const char *at, const char *what, double expected,
                                double tolerance)
{
    size_t size = strcspn(++at, ",\n");
    double found = size ? strtod(at, NULL) : NAN;
    bool is_right = isnan(expected) ? size == 0 : fabs(found - expected) <= tolerance * (1 + fabs(expected));
    ASSERT_THAT(is_right, "seed %" PRIu64 ": %s should be %g in %.*s", trial.seed, what, expected,
                (int)strcspn(line, "\n"), line);
    char text[64];
    if (size && strstr(what, "(s)") && !strstr(what, "count"))
        ASSERT_THAT(size == text_of((int)expected, text).size, "seed %" PRIu64 ": bad text", trial.seed);
    return at + size;
}

static void expect_result(struct lines *lines, int start, int end, const struct row *const *rows, int count)
{
    if (count == 0)
        return;
    const char *line = take_line(lines);
    ASSERT_THAT(line, "seed %" PRIu64 ": key %d lacks [%d, %d)", trial.seed, lines->key, start, end);
    const char *at = strchr(line, ',');
    if (trial.kind != WINDOW_NONE)
        at = expect_field(line, expect_field(line, at, "the start", start, 0), "the end", end, 0);
    double measures[WINDOW_MEASURE_COUNT];
    measure_rows(rows, count, measures);
    for (size_t i = 0; i < trial.result_count; i++)
        at = expect_field(line, at, results[i].call, measures[results[i].measure], results[i].tolerance);
}

static int rows_between(const struct row *const *rows, int count, int start, int end,
                        const struct row **found)
{
    int found_count = 0;
    for (int i = 0; i < count; i++)
        if (!rows[i]->is_late && rows[i]->time >= start && rows[i]->time < end)
            found[found_count++] = rows[i];
    return found_count;
}

static void expect_time_windows(struct lines *lines, const struct row *const *rows, int count)
{
    const struct row *found[ROWS];
    int earliest = 0, latest = 0;
    for (int i = 0; i < count; i++) {
        earliest = MIN_OF(earliest, rows[i]->time);
        latest = MAX_OF(latest, rows[i]->time);
    }
    for (int start = earliest - trial.length, end; start <= latest; start++) {
        end = start + trial.length;
        if (trial.kind == WINDOW_SESSION ? !rows_between(rows, count, start, start + 1, found)
                                         : start % trial.every != 0)
            continue;
        for (int time = start; trial.kind == WINDOW_SESSION && time < end; time++)
            end = rows_between(rows, count, time, time + 1, found) ? time + trial.length : end;
        expect_result(lines, start, end, found, rows_between(rows, count, start, end, found));
        start = trial.kind == WINDOW_SESSION ? end - 1 : start;
    }
}

/* Row-count windows, or none, over each run of rows that the `ttl` does not break. */
static void expect_runs(struct lines *lines, const struct row *const *rows, int count)
{
    for (int size; count > 0; rows += size, count -= size) {
        int latest = rows[0]->time;
        for (size = 0; size < count && (!trial.ttl || rows[size]->time < latest + trial.ttl); size++)
            latest = MAX_OF(latest, rows[size]->time);
        if (trial.kind == WINDOW_NONE)
            expect_result(lines, 0, 0, rows, size);
        for (int start = 0; trial.kind == WINDOW_ROWS && start < size; start += trial.every) {
            int end = MIN_OF(start + trial.length, size);
            expect_result(lines, start, end, rows + start, end - start);
        }
    }
}

static void expect_output(const char *output)
{
    for (int key = 0; key < MOST_KEYS; key++) {
        const struct row *rows[ROWS];
        int count = 0;
        for (int i = 0; i < ROWS; i++)
            if (trial.rows[i].key == key)
                rows[count++] = &trial.rows[i];
        struct lines lines = {output, key};
        (is_timed() ? expect_time_windows : expect_runs)(&lines, rows, count);
        const char *extra = take_line(&lines);
        ASSERT_THAT(!extra, "seed %" PRIu64 ": one result too many: %.100s", trial.seed, extra);
    }
}

/* ---- Trials ---- */

/* They begin before 1970, and now and then pause for longer than any window. */
static void make_rows(void)
{
    int disorder = (int[]){0, 5, 40, 600}[roll(0, 3)], null_share = roll(0, 2) * 35, now = -roll(0, 700);
    int latest = INT32_MIN / 2;
    trial.lag = trial.ttl || roll(0, 1) ? disorder : disorder / 2;
    for (struct row *row = trial.rows; row < trial.rows + ROWS; row++) {
        now += roll(0, 99) ? roll(0, 2) : roll(0, 120);
        row->key = roll(0, roll(0, trial.keys - 1));
        row->time = now - roll(0, disorder);
        row->value = roll(100, 199);
        row->is_null = roll(0, 99) < null_share;
        latest = MAX_OF(latest, row->time);
        row->is_late = is_timed() && row->time < latest - trial.lag;
        trial.late_count += row->is_late;
    }
}

static void write_topology(struct buffer *text)
{
    buffer_printf(text,
                  "checkpoint: 200ms\n"
                  "operators:\n"
                  "  rows: {use: trial_rows, time: {field: at, lag: %ds}}\n"
                  "  bolt: {use: %s, from: rows, key: k, parallelism: %d, with: {",
                  trial.lag, is_timed() || trial.ttl ? "expiring" : "aggregate", roll(1, 4));
    if (trial.kind == WINDOW_NONE)
        buffer_printf(text, "emit: end");
    else if (trial.kind == WINDOW_ROWS)
        buffer_printf(text, "window: {rows: %d, every: %d}", trial.length, trial.every);
    else if (trial.kind == WINDOW_SLIDE)
        buffer_printf(text, "window: {slide: %ds, every: %ds}", trial.length, trial.every);
    else
        buffer_printf(text, "window: {%s: %ds}", trial.kind == WINDOW_TUMBLE ? "tumble" : "session",
                      trial.length);
    if (trial.ttl)
        buffer_printf(text, ", ttl: %ds", trial.ttl);
    buffer_printf(text, ", compute: {");
    for (size_t i = 0; i < trial.result_count; i++)
        buffer_printf(text, "%sr%zu: '%s'", i ? ", " : "", i, results[i].call);
    buffer_printf(text, "}}}\n  out: {use: write, from: %s, with: {path: out.csv, header: false}}\n",
                  is_timed() ? "seconds" : "bolt");
    if (is_timed())
        buffer_printf(text, "  times: {use: check_times, from: bolt}\n"
                            "  seconds: {use: map, from: bolt, with: {set: "
                            "{window_start: epoch(window_start), window_end: epoch(window_end)}}}\n");
}

static void disturb(struct simulation *simulation)
{
    for (int round = 0; round < 4; round++) {
        struct error error;
        if (simulation_run(simulation, roll(300, 700) * MILLISECOND_NS))
            return;
        if (round % 2 == 0)
            ASSERT_OK(simulation_scale(simulation, "bolt", (uint32_t)roll(1, 5), &error), &error);
        else
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "bolt"));
    }
}

static void run_trial(void)
{
    /* By the end of the input every timer has fired, so none of its keys may be left. */
    spate_operator expiring = spate_operator_aggregate;
    expiring.name = "expiring";
    expiring.finish = finish_without_keys;
    const spate_operator *const operators[] = {&spate_operator_trial_rows, &spate_operator_check_times,
                                               &expiring, NULL};
    struct buffer topology = {0}, output = {0};
    write_topology(&topology);
    const char *folder = scratch_folder();
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = buffer_text(&topology),
        .folder = folder,
        .operators = operators,
        .seed = trial.seed,
        .workers = 3,
        .max_delay_ns = 3 * MILLISECOND_NS,
        .has_disk = trial.has_faults,
    });
    if (trial.has_faults)
        disturb(simulation);
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "seed %" PRIu64 ": %s", trial.seed, outcome->error.message);
    if (trial.has_faults)
        ck_assert_int_ge(json_integer_value(json_object_get(outcome->status, "restarts")), 1);
    else
        ck_assert_int_eq(status_count(outcome->status, "bolt", "late"), trial.late_count);

    struct error error;
    char *path = string_format("%s/out.csv", folder);
    ASSERT_OK(file_read(path, 1 << 26, &output, &error), &error);
    expect_output(buffer_text(&output));
    free(path);
    buffer_fini(&topology);
    buffer_fini(&output);
}

static void run_trials(enum window_kind kind)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        trial = (struct trial){.seed = seed, .dice = seed * 8 + kind, .kind = kind, .has_faults = seed % 2};
        trial.result_count = result_counts[seed / 2 % COUNT_OF(result_counts)];
        trial.keys = roll(1, MOST_KEYS);
        trial.largest_batch = (int[]){3, 20, 150}[roll(0, 2)];
        trial.length = trial.every = roll(1, kind == WINDOW_SESSION ? 12 : 40);
        if (kind == WINDOW_SLIDE || (kind == WINDOW_ROWS && roll(0, 3)))
            trial.every = roll(1, roll(0, 3) ? trial.length : 50);
        if (kind == WINDOW_NONE || (kind == WINDOW_ROWS && roll(0, 1)))
            trial.ttl = roll(1, 50);
        make_rows();
        run_trial();
    }
}

START_TEST(tumbling_windows)
{
    run_trials(WINDOW_TUMBLE);
}
END_TEST

START_TEST(sliding_windows)
{
    run_trials(WINDOW_SLIDE);
}
END_TEST

START_TEST(sessions)
{
    run_trials(WINDOW_SESSION);
}
END_TEST

START_TEST(row_count_windows)
{
    run_trials(WINDOW_ROWS);
}
END_TEST

START_TEST(totals_with_a_ttl)
{
    run_trials(WINDOW_NONE);
}
END_TEST

TEST_SUITE("windows against a model", tumbling_windows, sliding_windows, sessions, row_count_windows,
           totals_with_a_ttl)
