/* Each function against a naive model: row by row, and merged from random parts in a random order. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/random.h"
#include "operators/aggregate/calls.h"
#include "operators/common/expressions.h"
#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

enum {
    MOST_VALUES = 60000,
    PARTS = 5,
};

/* A value is a whole number, which a float column holds in quarters and a string column as digits. */
struct sample {
    int64_t value, time;
    bool is_null;
};

struct accumulator {
    int64_t words[8];
};

static struct sample samples[MOST_VALUES];
static double sorted[MOST_VALUES];
static int checked_results;

/* ---- The model ---- */

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double model_of_sorted(const char *name, double fraction, int count, double *tolerance)
{
    long double sum = 0, squares = 0;
    int distinct = 0;
    for (int i = 0; i < count; i++) {
        sum += sorted[i];
        distinct += i == 0 || sorted[i] != sorted[i - 1];
    }
    if (strstr(name, "count")) {
        *tolerance = strstr(name, "approx") && distinct > 1024 ? 0.03 * distinct : 0;
        return strstr(name, "distinct") ? distinct : count;
    }
    if (count == 0)
        return NAN;
    if (strstr(name, "percentile") || strcmp(name, "median") == 0) {
        double position = fraction * (count - 1);
        double below = sorted[(int)position], above = sorted[(int)ceil(position)];
        *tolerance = fmax(fabs(below), fabs(above)) * (strstr(name, "approx") ? 1.0 / 128 : 1e-15);
        return below + (above - below) * (position - floor(position));
    }
    if (strcmp(name, "sum") == 0 || strcmp(name, "avg") == 0)
        return name[0] == 's' ? (double)sum : (double)sum / count;
    if (name[0] == 'm')
        return sorted[strcmp(name, "min") == 0 ? 0 : count - 1];
    for (int i = 0; i < count; i++)
        squares += (sorted[i] - sum / count) * (sorted[i] - sum / count);
    int freedom = count - !strstr(name, "pop");
    double variance = freedom ? (double)(squares / freedom) : NAN,
           spread = name[0] == 's' ? sqrt(variance) : variance;
    *tolerance = spread * 1e-11;
    return spread;
}

/* Of the first `rows` samples. NaN stands for null. */
static double model(const struct aggregate *aggregate, int rows, double *tolerance)
{
    const char *name = aggregate->function->name;
    double unit = aggregate->argument_type == SPATE_FLOAT ? 0.25 : 1;
    const struct sample *first = NULL, *last = NULL;
    int count = 0;
    for (const struct sample *sample = samples; sample < samples + rows; sample++) {
        if (sample->is_null)
            continue;
        sorted[count++] = (double)sample->value * unit;
        first = !first || sample->time < first->time ? sample : first;
        last = !last || sample->time >= last->time ? sample : last;
    }
    *tolerance = 0;
    if (strcmp(name, "first") == 0 || strcmp(name, "last") == 0)
        return first ? (double)(name[0] == 'f' ? first : last)->value * unit : NAN;
    qsort(sorted, (size_t)count, sizeof *sorted, compare_doubles);
    return model_of_sorted(name, aggregate->fraction, count, tolerance);
}

/* ---- A bolt that runs the trials, for the sake of its keyed state ---- */

enum {
    TEXT_BIAS = 2000000000
}; /* gives every text ten digits, so that they sort as their numbers do */

static double result_of(spate_task *task, const struct aggregate *aggregate,
                        const struct accumulator *accumulator)
{
    struct aggregate_value value;
    ck_assert_int_eq(aggregate->function->result(task, aggregate, accumulator, &value), SPATE_OK);
    if (value.is_null)
        return NAN;
    if (aggregate->type != SPATE_STRING)
        return aggregate->type == SPATE_FLOAT ? value.real : (double)value.integer;
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)value.text.size, value.text.data);
    return strtod(text, NULL) - TEXT_BIAS;
}

static void check(spate_task *task, const struct aggregate *aggregate, const struct accumulator *accumulator,
                  int rows)
{
    double tolerance, expected = model(aggregate, rows, &tolerance),
                      found = result_of(task, aggregate, accumulator);
    ASSERT_THAT(isnan(expected) ? isnan(found) : fabs(found - expected) <= tolerance,
                "%s(%s) of %d rows is %.17g, not %.17g", aggregate->function->name,
                spate_type_name(aggregate->argument_type), rows, found, expected);
    checked_results++;
}

static void add(spate_task *task, const struct aggregate *aggregate, struct accumulator *accumulator,
                struct sample sample)
{
    spate_column *column = spate_column_new(aggregate->argument_type, 1);
    char text[32];
    if (sample.is_null)
        spate_column_set_null(column, 0);
    else if (column->type == SPATE_INT)
        column->ints[0] = sample.value;
    else if (column->type == SPATE_FLOAT)
        column->floats[0] = (double)sample.value / 4;
    else /* with tails of different lengths */
        spate_column_set_string(
            column, 0,
            (spate_string){text, (size_t)snprintf(text, sizeof text, "%-*ld", (int)(labs(sample.value) % 30),
                                                  sample.value + TEXT_BIAS)});
    void *block = accumulator;
    struct fold fold = {.task = task,
                        .aggregate = aggregate,
                        .argument = column,
                        .has_nulls = sample.is_null,
                        .times = &sample.time,
                        .blocks = &block,
                        .end = 1};
    ASSERT_THAT(aggregate->function->update(&fold) == SPATE_OK, "the update failed");
    spate_column_unref(column);
}

static void release(spate_task *task, const struct aggregate *aggregate, struct accumulator *accumulator)
{
    if (aggregate->function->release)
        aggregate->function->release(task, accumulator);
}

/* As with panes, rows of one time share a part. */
static void run_trial(spate_task *task, const struct aggregate *aggregate, int rows, int64_t range,
                      uint64_t seed)
{
    struct accumulator whole = {0}, merged = {0}, parts[PARTS] = {0};
    for (int row = 0; row < rows; row++) {
        samples[row] = (struct sample){(int64_t)(random_next(&seed) % (uint64_t)range) - range / 3,
                                       (int64_t)(random_next(&seed) % 9) - 4, random_next(&seed) % 5 == 0};
        add(task, aggregate, &whole, samples[row]);
        add(task, aggregate, &parts[llabs(samples[row].time)], samples[row]);
        if (row < 40)
            check(task, aggregate, &whole, row + 1);
    }
    check(task, aggregate, &whole, rows);
    for (uint64_t i = 0, start = random_next(&seed) % PARTS; i < PARTS; i++) {
        struct accumulator *part = &parts[(start + 2 * i) % PARTS];
        double before = result_of(task, aggregate, part);
        ck_assert_int_eq(aggregate->function->merge(task, aggregate, &merged, part), SPATE_OK);
        ck_assert(isnan(before) || result_of(task, aggregate, part) == before);
        release(task, aggregate, part);
    }
    check(task, aggregate, &merged, rows);
    double expected = result_of(task, aggregate, &whole);
    if (!(aggregate->function->flags & NEEDS_ORDER) && !isnan(expected))
        ck_assert(result_of(task, aggregate, &merged) == expected);
    release(task, aggregate, &whole);
    release(task, aggregate, &merged);
}

struct trial_options {
    const spate_node *call;
    struct aggregate aggregate;
};

static int plan_trials(spate_plan *plan, void *untyped)
{
    struct trial_options *options = untyped;
    spate_plan_single_task(plan, "it is a test");
    return plan_call(plan, options->call, spate_plan_input(plan, 0), &options->aggregate.call) ||
                   aggregate_bind_call(plan, options->call, &options->aggregate)
               ? SPATE_FAILED
               : SPATE_OK;
}

static void release_trials(void *untyped)
{
    expr_call_fini(&((struct trial_options *)untyped)->aggregate.call);
}

static int run_trials(spate_task *task, const spate_tuple *tuple)
{
    (void)tuple;
    const struct aggregate *aggregate = &((const struct trial_options *)spate_options(task))->aggregate;
    ck_assert_uint_le(aggregate->function->accumulator_bytes, sizeof(struct accumulator));
    spate_state(task, 8);
    const int sizes[] = {0, 1, 2, 7, 300, 1400, 5000}, ranges[] = {1, 40, 1000000000};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(ranges); i++)
        run_trial(task, aggregate, sizes[i / COUNT_OF(ranges)], ranges[i % COUNT_OF(ranges)], i);
    if (strstr(aggregate->function->name, "approx"))
        run_trial(task, aggregate, MOST_VALUES, 1000000000, 1);
    return SPATE_OK;
}

static const spate_option trial_table[] = {
    {"call", SPATE_OPTION_NODE, .offset = offsetof(struct trial_options, call)}, {0}};

SPATE_BOLT(trials, .options = trial_table, .options_size = sizeof(struct trial_options), .plan = plan_trials,
           .release = release_trials, .execute = run_trials);

START_TEST(every_function_agrees_with_the_model)
{
    static const char *const calls[] = {"count(s)",
                                        "sum(i)",
                                        "sum(f)",
                                        "avg(i)",
                                        "avg(f)",
                                        "min(i)",
                                        "min(f)",
                                        "min(s)",
                                        "max(i)",
                                        "max(f)",
                                        "max(s)",
                                        "first(i)",
                                        "first(s)",
                                        "last(f)",
                                        "last(s)",
                                        "stddev(i)",
                                        "stddev_samp(f)",
                                        "stddev_pop(f)",
                                        "variance(f)",
                                        "var_samp(i)",
                                        "var_pop(i)",
                                        "count(distinct i)",
                                        "count_distinct(f)",
                                        "count(DISTINCT(s))",
                                        "approx_count_distinct(i)",
                                        "approx_count_distinct(s)",
                                        "median(i)",
                                        "percentile(f, 0)",
                                        "percentile(f, 0.1)",
                                        "percentile(i, 0.99)",
                                        "percentile(i, 1)",
                                        "approx_percentile(f, 0.1)",
                                        "approx_percentile(i, 0.5)",
                                        "approx_percentile(f, 0.99)"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        char topology[256];
        snprintf(topology, sizeof topology,
                 "operators:\n"
                 "  rows: {use: generate, with: {count: 1, fields: {i: n, f: n / 2.0, s: \"'x'\"}}}\n"
                 "  bolt: {use: trials, from: rows, with: {call: '%s'}}\n",
                 calls[i]);
        checked_results = 0;
        const spate_operator *const operators[] = {&spate_operator_trials, NULL};
        ck_assert_str_eq(harness_finish(harness_begin(&(struct simulation_config){.topology = topology,
                                                                                  .operators = operators}))
                             ->error.message,
                         "");
        ck_assert_int_gt(checked_results, 400);
    }
}
END_TEST

/* ---- Hard values ---- */

#define AT_END(compute) "use: aggregate, with: {emit: end, compute: {" compute "}}"

START_TEST(a_large_offset_costs_no_digits)
{
    check_bolt("count: 3, fields: {i: 9000000000000000000 + n, f: 1e15 + n}",
               AT_END("a: variance(i), b: stddev(f)"), "a,b\n1,1\n");
    check_bolt("count: 3, fields: {f: 'if(n = 1, 1, 1e20 * (n - 1))'}", AT_END("a: sum(f)"), "a\n1\n");
}
END_TEST

START_TEST(zeros_are_one_value_and_so_are_nans)
{
    check_bolt("count: 6, fields: {f: \"cast(case n when 0 then '0' when 1 then '-0' when 2 then 'inf' when "
               "3 then 'inf' else 'nan' end as float)\"}",
               AT_END("a: count(distinct f), b: approx_count_distinct(f), c: 'percentile(f, 0.2) ', d: "
                      "'approx_percentile(f, 0.2)', e: median(f) , g: 'approx_percentile(f, 0.5)'"),
               "a,b,c,d,e,g\n3,3,0,0,Infinity,Infinity\n");
}
END_TEST

START_TEST(the_empty_text_is_a_value)
{
    check_bolt("count: 5, fields: {s: \"repeat('x', n % 2)\"}",
               AT_END("a: count(distinct s), b: approx_count_distinct(s)"), "a,b\n2,2\n");
}
END_TEST

START_TEST(small_ints_have_exact_buckets)
{
    check_bolt("count: 255, fields: {i: n - 127}",
               AT_END("a: 'approx_percentile(i, 0.25)', b: 'approx_percentile(i, 0.75)'"),
               "a,b\n-63.5,63.5\n");
}
END_TEST

START_TEST(running_results_follow_each_row)
{
    check_bolt("count: 3, fields: {i: n * n % 3 * 6}",
               "use: aggregate, with: {compute: {a: median(i), b: count(distinct i), c: var_pop(i)}}",
               "a,b,c\n0,1,0\n3,2,9\n6,2,8\n");
}
END_TEST

START_TEST(bad_calls_are_refused)
{
    static const char *const cases[][2] = {
        {AT_END("a: percentile(n)"), "percentile takes two arguments, not 1"},
        {AT_END("a: 'percentile(n, 95)'"), "a constant from 0 to 1"},
        {AT_END("a: 'percentile(n, n)'"), "a constant from 0 to 1"},
        {AT_END("a: 'approx_percentile(n, null)'"), "a constant from 0 to 1"},
        {AT_END("a: 'median(n, 0.5)'"), "median takes one argument, not 2"},
        {AT_END("a: stddev(n > 0)"), "stddev does not take the type bool"},
        {AT_END("a: medain(n)"), "did you mean 'median'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_bolt_refused("count: 1", cases[i][0], cases[i][1]);
}
END_TEST

TEST_SUITE("aggregate functions", every_function_agrees_with_the_model, a_large_offset_costs_no_digits,
           zeros_are_one_value_and_so_are_nans, the_empty_text_is_a_value, small_ints_have_exact_buckets,
           running_results_follow_each_row, bad_calls_are_refused)
