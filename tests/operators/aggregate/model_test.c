/* Every row that aggregate emits must be what a plain loop gives for that many of the key's rows. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/buffer.h"
#include "engine/data/convert.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    ROWS = 4000,
    KEYS = 101,
};

#define TOPOLOGY                                                                                      \
    "operators:\n"                                                                                    \
    "  rows:\n"                                                                                       \
    "    use: generate\n"                                                                             \
    "    with:\n"                                                                                     \
    "      count: 4000\n"                                                                             \
    "      rate: %d\n"                                                                                \
    "      fields:\n"                                                                                 \
    "        k: n * n %% 101\n"                                                                       \
    "        v: if(n %% 3 = 0 or k = 4, null, n * 7919 %% 201 - 100)\n"                               \
    "        f: v / 4.0\n"                                                                            \
    "        s: repeat('' || v, abs(v) %% 7 + 1)\n"                                                   \
    "  bolt:\n"                                                                                       \
    "    use: aggregate\n"                                                                            \
    "    from: rows\n"                                                                                \
    "    key: k\n"                                                                                    \
    "    parallelism: %d\n"                                                                           \
    "    with:\n"                                                                                     \
    "      emit: %s\n"                                                                                \
    "      compute: {rows: count(), count: count(s), a: sum(v), b: avg(v), c: min(v), d: max(v), e: " \
    "first(v),\n"                                                                                     \
    "        f: last(v), g: sum(f), h: avg(f), i: min(f), j: max(f), l: first(f), m: last(f)%s}\n"    \
    "  out: {use: write, from: bolt, with: {path: '-', format: csv, header: false}}\n"

#define TEXT_RESULTS ", n: min(s), o: max(s), p: first(s), q: last(s)"

struct group {
    int next_row; /* of the input */
    int rows, count, sum, min, max, first, last;
    char texts[4][32]; /* min, max, first, last */
};

static void add_value(struct group *group, int value)
{
    char text[sizeof group->texts[0]];
    for (int i = 0, size = 0; i <= abs(value) % 7; i++)
        size += snprintf(text + size, sizeof text - (size_t)size, "%d", value);
    bool is_first = group->count++ == 0;
    group->sum += value;
    group->min = is_first || value < group->min ? value : group->min;
    group->max = is_first || value > group->max ? value : group->max;
    group->first = is_first ? value : group->first;
    group->last = value;
    const bool replaces[] = {strcmp(text, group->texts[0]) < 0, strcmp(text, group->texts[1]) > 0, false,
                             true};
    for (size_t i = 0; i < COUNT_OF(replaces); i++) {
        if (is_first || replaces[i])
            memcpy(group->texts[i], text, sizeof text);
    }
}

/* Adds the key's next row, if it has one. */
static bool advance(struct group *group, int key)
{
    while (group->next_row < ROWS) {
        int n = group->next_row++;
        if (n * n % KEYS != key)
            continue;
        group->rows++;
        if (n % 3 && key != 4)
            add_value(group, n * 7919 % 201 - 100);
        return true;
    }
    return false;
}

static void describe(struct buffer *line, const struct group *group, int key, bool with_texts)
{
    buffer_printf(line, "%d,%d,%d", key, group->rows, group->count);
    const double numbers[] = {group->sum,   (double)group->sum / MAX_OF(group->count, 1),
                              group->min,   group->max,
                              group->first, group->last};
    for (size_t i = 0; i < 2 * COUNT_OF(numbers); i++) {
        char text[FORMATTED_BYTES];
        size_t size = format_float(text, numbers[i % COUNT_OF(numbers)] / (i < COUNT_OF(numbers) ? 1 : 4));
        buffer_printf(line, ",%.*s", group->count ? (int)size : 0, text);
    }
    for (size_t i = 0; with_texts && i < COUNT_OF(group->texts); i++)
        buffer_printf(line, ",%s", group->texts[i]);
    buffer_append_byte(line, '\n');
}

/* Returns the most lines that any key has. */
static int check_output(const char *output, bool with_texts, bool has_every_row)
{
    struct group groups[KEYS] = {0};
    int lines[KEYS] = {0}, most = 0;
    struct buffer expected = {0};
    for (const char *line = output; *line; line += expected.size) {
        char *rest;
        int key = (int)strtol(line, &rest, 10), rows = (int)strtol(rest + 1, NULL, 10);
        ASSERT_THAT(key >= 0 && key < KEYS && rows > groups[key].rows, "out of place: %.100s", line);
        ASSERT_THAT(!has_every_row || rows == groups[key].rows + 1, "a result is missing before %.100s",
                    line);
        while (groups[key].rows < rows)
            ASSERT_THAT(advance(&groups[key], key), "too many rows: %.100s", line);
        expected.size = 0;
        describe(&expected, &groups[key], key, with_texts);
        ASSERT_THAT(strncmp(line, buffer_text(&expected), expected.size) == 0, "expected %sbut found %.300s",
                    expected.data, line);
        lines[key]++;
        most = MAX_OF(most, lines[key]);
    }
    for (int key = 0; key < KEYS; key++)
        ASSERT_THAT(!advance(&groups[key], key), "key %d lacks its last result", key);
    buffer_fini(&expected);
    return most;
}

/* In odd runs the rows come in a few large batches; in even ones they take 4 s, during which it rescales. */
static int run_and_check(const char *emit, int run)
{
    bool with_texts = run / 2 % 2, rescales = run % 2 == 0;
    char topology[2048];
    snprintf(topology, sizeof topology, TOPOLOGY, rescales ? 1000 : 100000000, run / 2 + 1, emit,
             with_texts ? TEXT_RESULTS : "");
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = topology, .seed = (uint64_t)run, .workers = 3, .max_delay_ns = MILLISECOND_NS});
    const uint32_t steps[] = {5, 2, 1, 3};
    for (size_t i = 0; rescales && i < COUNT_OF(steps); i++) {
        struct error error;
        ck_assert(!simulation_run(simulation, 700 * MILLISECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "bolt", steps[i], &error), &error);
    }
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    return check_output(outcome->output, with_texts, strcmp(emit, "each") == 0);
}

START_TEST(each_row_gives_a_result)
{
    for (int run = 0; run < 8; run++)
        run_and_check("each", run);
}
END_TEST

START_TEST(the_end_gives_one_result_a_key)
{
    for (int run = 0; run < 8; run++)
        ck_assert_int_eq(run_and_check("end", run), 1);
}
END_TEST

START_TEST(each_interval_gives_one_result_a_key)
{
    /* The clock starts on a boundary, so 4 s touch three intervals. */
    for (int run = 0; run < 8; run++)
        ck_assert_int_eq(run_and_check("1500ms", run), run % 2 ? 1 : 3);
}
END_TEST

TEST_SUITE("aggregate against a model", each_row_gives_a_result, the_end_gives_one_result_a_key,
           each_interval_gives_one_result_a_key)
