/* What tasks measure for the scaler. */
#include <stdio.h>

#include "tests/support/simulation/simulation.h"
#include "tests/support/suite.h"

#define NUMBERS "operators:\n  rows: {use: generate, with: {rate: 1000}}\n"
#define SKEWED(rate) \
    "operators:\n  rows: {use: generate, with: {rate: " rate ", fields: {k: \"if(n % 10 = 0, n, -1)\"}}}\n"

static struct simulation *simulation;
static struct arena arena;

static void begin(const char *topology)
{
    struct simulation_config config = {
        .topology = topology, .seed = 1, .workers = 2, .max_delay_ns = 100 * MICROSECOND_NS};
    struct error error;
    ASSERT_OK(simulation_new(&config, &simulation, &error), &error);
}

static void end(void)
{
    simulation_free(simulation);
    arena_fini(&arena);
}

static Spate__FromRunner__Metrics measure_after(int64_t duration_ns, const char *name, size_t task_count)
{
    simulation_run(simulation, duration_ns);
    Spate__FromRunner__Metrics metrics = simulation_measure(simulation, name, &arena);
    ck_assert_uint_eq(metrics.n_tasks, task_count);
    return metrics;
}

static const Spate__TaskMetrics *measure_one(int64_t after_ns, const char *name)
{
    return measure_after(after_ns, name, 1).tasks[0];
}

static void scale(const char *name, uint32_t parallelism)
{
    struct error error;
    ASSERT_OK(simulation_scale(simulation, name, parallelism, &error), &error);
}

static double latency_ms(const Spate__TaskMetrics *task)
{
    return (double)task->latency_ns / (double)task->batches / MILLISECOND_NS;
}

/* Rows emitted or waiting, over all of a spout's tasks. */
static double offered(Spate__FromRunner__Metrics metrics)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < metrics.n_tasks; i++)
        rows += metrics.tasks[i]->operators[0]->rows_out + metrics.tasks[i]->backlog;
    return (double)rows;
}

static double demand(size_t task_count)
{
    double before = offered(measure_after(0, "rows", task_count));
    return offered(measure_after(SECOND_NS, "rows", task_count)) - before;
}

START_TEST(latency_includes_the_wait_in_the_queue)
{
    begin("operators:\n  rows: {use: generate, with: {rate: 10}}\n"
          "  slow: {use: delay, from: rows, parallelism: 1, with: {per_row: 20ms}}\n");
    const Spate__TaskMetrics *slow = measure_one(5 * SECOND_NS, "slow");
    ck_assert_double_eq_tol(latency_ms(slow), 20, 0.5);
    ck_assert_uint_eq(slow->batches, 50);
    /* Sleeping is busy, but takes no CPU. */
    ck_assert_int_gt(slow->cpu_ns, 0);
    ck_assert_int_lt(slow->cpu_ns, slow->busy_ns / 100);
    ck_assert(!slow->spread && !slow->has_open_splits);
    end();

    begin("operators:\n  rows: {use: generate, with: {rate: 100}}\n"
          "  slow: {use: delay, from: rows, parallelism: 1, with: {per_row: 20ms}}\n");
    slow = measure_one(5 * SECOND_NS, "slow");
    ck_assert_double_gt((double)slow->latency_ns, 1.3 * (double)slow->busy_ns);
    end();
}
END_TEST

START_TEST(latency_leaves_out_the_wait_for_later_stages)
{
    begin(NUMBERS "  quick: {use: filter, from: rows, parallelism: 1, with: {where: n >= 0}}\n"
                  "  slow: {use: delay, from: quick, parallelism: 1, with: {per_row: 20ms}}\n");
    const Spate__TaskMetrics *quick = measure_one(5 * SECOND_NS, "quick");
    ck_assert_int_gt(quick->blocked_ns, 4 * SECOND_NS);
    ck_assert_double_ge(latency_ms(quick), 0);
    ck_assert_double_lt(latency_ms(quick), 1);
    ck_assert_double_lt(latency_ms(measure_one(0, "rows")), 1);
    end();
}
END_TEST

/* Every group must be listed by just one task, and the hot key by the task that has its group. */
static void assert_spreads(Spate__FromRunner__Metrics metrics, double least_hot_share)
{
    uint32_t listed[PLAN_DEFAULT_KEY_GROUPS] = {0}, hot_tasks = 0;
    for (size_t i = 0; i < metrics.n_tasks; i++) {
        const Spate__TaskMetrics__Spread *spread = metrics.tasks[i]->spread;
        double sum = 0, of_hot_group = 0;
        for (size_t at = 0; at < spread->n_groups; at++) {
            listed[spread->groups[at]]++;
            sum += spread->shares[at];
            if (spread->n_hot_keys && spread->hot_keys[0]->group == spread->groups[at])
                of_hot_group = spread->shares[at];
        }
        ck_assert_double_eq_tol(sum, 1, 1e-4);
        if (spread->n_hot_keys == 0)
            continue;
        hot_tasks++;
        ck_assert_str_eq(spread->hot_keys[0]->text, "-1");
        ck_assert_double_gt(spread->hot_keys[0]->share, least_hot_share);
        ck_assert_double_gt(of_hot_group, least_hot_share);
    }
    ck_assert_uint_eq(hot_tasks, 1);
    for (size_t group = 0; group < COUNT_OF(listed); group++)
        ck_assert_uint_eq(listed[group], 1);
}

START_TEST(a_hot_key_is_named_by_its_task_through_rescales)
{
    begin(SKEWED("2000") "  work: {use: delay, from: rows, key: k, parallelism: 1, with: {per_row: 1us}}\n");
    assert_spreads(measure_after(2 * SECOND_NS, "work", 1), 0.87);
    scale("work", 4);
    assert_spreads(measure_after(SECOND_NS, "work", 4), 0.95);
    scale("work", 1);
    ck_assert_double_lt(measure_one(0, "work")->spread->samples, 100);
    assert_spreads(measure_after(SECOND_NS, "work", 1), 0.87);
    end();
}
END_TEST

START_TEST(a_partial_key_counts_for_the_group_that_its_task_owns)
{
    begin(SKEWED("2000") "  work: {use: delay, from: rows, key: k, grouping: partial-key, parallelism: 256,\n"
                         "         with: {per_row: 1us}}\n");
    Spate__FromRunner__Metrics metrics = measure_after(SECOND_NS, "work", PLAN_DEFAULT_KEY_GROUPS);
    uint32_t hot_tasks = 0;
    for (size_t i = 0; i < metrics.n_tasks; i++) {
        const Spate__TaskMetrics__Spread *spread = metrics.tasks[i]->spread;
        hot_tasks += spread->n_hot_keys && spread->hot_keys[0]->group == spread->groups[0];
    }
    ck_assert_uint_eq(hot_tasks, 2);
    end();
}
END_TEST

START_TEST(a_combined_key_is_hot_but_its_group_has_little_work)
{
    begin("operators:\n"
          "  rows: {use: generate, with: {rate: 500000, fields: {k: \"if(n % 10 = 0, n % 500, -1)\"}}}\n"
          "  counts: {use: aggregate, from: rows, key: k, parallelism: 1,\n"
          "           with: {emit: end, compute: {c: count()}}}\n");
    const Spate__TaskMetrics__Spread *spread = measure_one(SECOND_NS, "counts")->spread;
    ck_assert_uint_eq(spread->n_hot_keys, 1);
    ck_assert_double_eq_tol(spread->hot_keys[0]->share, 0.9, 0.04);
    ck_assert_double_lt(spread->shares[spread->hot_keys[0]->group], 0.1);
    end();
}
END_TEST

START_TEST(a_backlog_keeps_growing_while_its_spout_is_blocked)
{
    static const struct {
        const char *spout;
        double rate;
    } cases[] = {{"generate, with: {rate: 1000}", 1000},
                 {"generate, with: {rate: 1000, count: 500}", 0},
                 {"nexmark, with: {kind: bid, rate: 1000}", 920}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *topology =
            string_format("operators:\n  rows: {use: %s, parallelism: 2}\n"
                          "  stuck: {use: delay, from: rows, parallelism: 1, with: {per_row: 1h}}\n",
                          cases[i].spout);
        begin(topology);
        double rows = offered(measure_after(3 * SECOND_NS, "rows", 2));
        ck_assert_double_eq_tol(rows, cases[i].rate ? 3 * cases[i].rate : 500, 15);
        ck_assert_double_eq_tol(demand(2), cases[i].rate, 3);
        end();
        free(topology);
    }
}
END_TEST

START_TEST(a_backlog_goes_with_its_splits)
{
    begin("operators:\n  rows: {use: generate, parallelism: 1, with: {rate: 1000, splits: 8}}\n"
          "  slow: {use: delay, from: rows, parallelism: 1, with: {per_row: 10ms}}\n");
    ck_assert_uint_eq(measure_one(10 * SECOND_NS, "rows")->open_splits, 8);
    scale("rows", 2);
    Spate__FromRunner__Metrics metrics = measure_after(0, "rows", 2);
    ck_assert_double_eq_tol(offered(metrics), (double)simulation_now(simulation) / MILLISECOND_NS, 50);
    for (size_t i = 0; i < metrics.n_tasks; i++) {
        ck_assert_uint_eq(metrics.tasks[i]->open_splits, 4);
        ck_assert_uint_eq(metrics.tasks[i]->spread->n_groups, 4);
        ck_assert_double_eq_tol(metrics.tasks[i]->spread->shares[0], 0.25, 1e-6);
    }
    ck_assert_double_eq_tol(demand(2), 1000, 10);
    end();
}
END_TEST

static void begin_reading(const char *per_row)
{
    const char *folder = scratch_folder();
    for (int number = 0; number < 3; number++) {
        char *path = string_format("%s/%d.txt", folder, number);
        FILE *file = fopen(path, "w");
        for (int row = 0; row < 5000; row++)
            fputs("a line\n", file);
        ck_assert_int_eq(fclose(file), 0);
        free(path);
    }
    char *topology = string_format(
        "operators:\n  rows: {use: read, parallelism: 1, with: {path: '%s/*.txt', rate: 1000}}\n"
        "  slow: {use: delay, from: rows, parallelism: 1, with: {per_row: %s}}\n",
        folder, per_row);
    begin(topology);
    free(topology);
}

START_TEST(a_paced_read_has_only_due_rows_as_its_backlog)
{
    begin_reading("1us");
    ck_assert_uint_le(measure_one(2 * SECOND_NS, "rows")->backlog, 2);
    ck_assert_double_eq_tol(demand(1), 1000, 3);
    end();

    begin_reading("10ms");
    ck_assert_double_eq_tol((double)measure_one(5 * SECOND_NS, "rows")->backlog, 4500, 150);
    ck_assert_double_eq_tol(demand(1), 1000, 3);
    scale("slow", 20);
    ck_assert_uint_le(measure_one(2 * SECOND_NS, "rows")->backlog, 2);
    end();
}
END_TEST

START_TEST(a_spout_lists_the_splits_that_have_not_ended)
{
    begin_reading("1us");
    ck_assert_uint_eq(measure_one(SECOND_NS, "rows")->open_splits, 3);
    const Spate__TaskMetrics *rows = measure_one(6 * SECOND_NS, "rows");
    ck_assert_uint_eq(rows->open_splits, 2);
    ck_assert_uint_eq(rows->spread->n_groups, 2);
    ck_assert_double_eq(MAX_OF(rows->spread->shares[0], rows->spread->shares[1]), 1);
    ck_assert_double_gt(rows->spread->samples, 1000);
    end();
}
END_TEST

TEST_SUITE("measure", latency_includes_the_wait_in_the_queue, latency_leaves_out_the_wait_for_later_stages,
           a_hot_key_is_named_by_its_task_through_rescales,
           a_partial_key_counts_for_the_group_that_its_task_owns,
           a_combined_key_is_hot_but_its_group_has_little_work,
           a_backlog_keeps_growing_while_its_spout_is_blocked, a_backlog_goes_with_its_splits,
           a_paced_read_has_only_due_rows_as_its_backlog, a_spout_lists_the_splits_that_have_not_ended)
