#include <stdio.h>
#include <stdlib.h>

#include "engine/base/buffer.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define TOPOLOGY                                             \
    "operators:\n"                                           \
    "  rows: {use: generate, parallelism: %d, with: {%s}}\n" \
    "  out: {use: write, from: rows, with: {path: '-', format: csv, header: false}}\n"

#define RANDOM_FIELDS                                                                                      \
    "fields: {n: n, due: due, u: 'uniform(1, 1000000)', g: normal(), z: zipf(100), c: \"choice('a', 'b') " \
    "|| u\"}"

static const struct outcome *generate(int parallelism, const char *with)
{
    const struct outcome *outcome = run_topology(TOPOLOGY, parallelism, with);
    ck_assert_str_eq(outcome->error.message, "");
    return outcome;
}

static void check_elapsed(const struct outcome *outcome, int64_t expected_ms)
{
    ck_assert_int_ge(outcome->elapsed_ns, expected_ms * MILLISECOND_NS);
    ck_assert_int_le(outcome->elapsed_ns, (expected_ms + 100) * MILLISECOND_NS);
}

START_TEST(counts_from_zero)
{
    ck_assert_str_eq(generate(1, "count: 0")->output, "");
    ck_assert_str_eq(generate(1, "count: 3")->output, "0\n1\n2\n");
    ck_assert_str_eq(generate(5, "count: 1")->output, "0\n");
    ck_assert_str_eq(generate(1, "count: 2, fields: {a: n + 5, b: a * 2}")->output, "5,10\n6,12\n");
}
END_TEST

START_TEST(the_rate_is_over_all_tasks)
{
    check_elapsed(generate(1, "count: 1001, rate: 100"), 10000);
    check_elapsed(generate(3, "count: 1001, rate: 100"), 10000);
    const struct outcome *outcome =
        generate(1, "count: 3, rate: 0.5, fields: {at: epoch(now()) % 60, due: second(due)}");
    ck_assert_str_eq(outcome->output, "0,0\n2,2\n4,4\n");
}
END_TEST

START_TEST(phases_follow_each_other_to_the_end_of_the_last)
{
#define PHASES                                                                                            \
    "phases: [{rate: 1, for: 2s}, {rate: 0, for: 3s}, {rate: 9, for: 0s}, {rate: 3, for: 1s}, {rate: 0, " \
    "for: 4s}]"
    const struct outcome *outcome = generate(1, PHASES ", fields: {at: epoch(now()) % 60}");
    ck_assert_str_eq(outcome->output, "0\n1\n5\n5\n5\n");
    check_elapsed(outcome, 10000);
    outcome = generate(3, PHASES ", count: 3");
    ck_assert_str_eq(outcome->output, "0\n1\n2\n");
    check_elapsed(outcome, 5000);
    ck_assert_str_eq(generate(1, PHASES ", count: 99")->output, "0\n1\n2\n3\n4\n");
}
END_TEST

enum {
    ROWS = 3000
};

/* The lines in the order of the number that they start with, each of which must come once. */
static char *in_order(const char *output)
{
    const char *lines[ROWS] = {0};
    for (const char *line = output; *line; line = strchr(line, '\n') + 1) {
        unsigned long n = strtoul(line, NULL, 10);
        ASSERT_THAT(n < ROWS && !lines[n], "row %lu is one too many", n);
        lines[n] = line;
    }
    struct buffer sorted = {0};
    for (int n = 0; n < ROWS; n++) {
        ASSERT_THAT(lines[n], "row %d is missing", n);
        buffer_append(&sorted, lines[n], strcspn(lines[n], "\n") + 1);
    }
    char *text = strdup(buffer_text(&sorted));
    buffer_fini(&sorted);
    return text;
}

static bool has_rows(const char *output, const char *expected)
{
    char *sorted = in_order(output);
    bool same = strcmp(sorted, expected) == 0;
    free(sorted);
    return same;
}

START_TEST(rows_depend_only_on_the_seed)
{
    const char *with = "count: 3000, rate: 1000, seed: 7, " RANDOM_FIELDS;
    char *expected = strdup(generate(1, with)->output);
    for (int parallelism = 1; parallelism <= 7; parallelism += 2)
        ck_assert(has_rows(generate(parallelism, with)->output, expected));
    ck_assert(!has_rows(generate(1, "count: 3000, rate: 1000, seed: 8, " RANDOM_FIELDS)->output, expected));

    char topology[1024];
    snprintf(topology, sizeof topology, TOPOLOGY, 1, with);
    struct simulation *simulation =
        harness_begin(&(struct simulation_config){.topology = topology, .workers = 3});
    const uint32_t steps[] = {3, 2, 5, 1};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct error error;
        ck_assert(!simulation_run(simulation, 417 * MILLISECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "rows", steps[i], &error), &error);
    }
    ck_assert(has_rows(harness_finish(simulation)->output, expected));
    free(expected);
}
END_TEST

START_TEST(a_new_field_changes_no_other)
{
    char *alone = strdup(generate(1, "count: 1, fields: {a: uniform()}")->output);
    const char *both = generate(1, "count: 1, fields: {b: uniform(), a: uniform()}")->output;
    ck_assert_str_eq(strchr(both, ',') + 1, alone);
    ck_assert(strtod(both, NULL) != strtod(alone, NULL));
    free(alone);
}
END_TEST

START_TEST(a_row_that_fails_is_rejected_by_its_number)
{
    const struct outcome *outcome = generate(1, "count: 3, fields: {a: 6 / (n - 1), b: a / (n - 1)}");
    ck_assert_str_eq(outcome->output, "-6,6\n6,6\n");
    ck_assert_int_eq(status_count(outcome->status, "rows", "rejected"), 1);
    ASSERT_CONTAINS(outcome->log, "n=1");
}
END_TEST

START_TEST(text_too_large_for_one_batch_costs_no_row)
{
    const char *with = "count: 6, fields: {a: \"octet_length(repeat('x', 12000000 + n)) % 10\"}";
    ck_assert_str_eq(generate(1, with)->output, "0\n1\n2\n3\n4\n5\n");
}
END_TEST

START_TEST(bad_options_are_refused)
{
    static const char *const cases[][2] = {
        {"count: -1", "count"},
        {"rate: 0", "rate"},
        {"rate: NaN", "rate"},
        {"rate: 1, phases: [{rate: 1, for: 1s}]", "either 'rate' or 'phases'"},
        {"phases: []", "'phases' must be a list"},
        {"phases: [{rate: 1}]", "'for'"},
        {"fields: {}", "at least one"},
        {"fields: {a: b, b: n}", "unknown field 'b'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome *outcome = run_topology(TOPOLOGY, 1, cases[i][0]);
        ASSERT_THAT(!outcome->status, "%s is not refused", cases[i][0]);
        ASSERT_CONTAINS(outcome->error.message, cases[i][1]);
    }
}
END_TEST

TEST_SUITE("generate", counts_from_zero, the_rate_is_over_all_tasks,
           phases_follow_each_other_to_the_end_of_the_last, rows_depend_only_on_the_seed,
           a_new_field_changes_no_other, a_row_that_fails_is_rejected_by_its_number,
           text_too_large_for_one_batch_costs_no_row, bad_options_are_refused)
