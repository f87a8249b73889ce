/* A file that is divided among tasks gives the rows, good and bad, that one task gives. */
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "operators/formats/decoder.h"
#include "tests/support/scratch_files.h"
#include "tests/support/suite.h"

enum {
    ROWS = 400,
    LONG_AGO_S = 1000, /* a file that has changed since the start is not divided */
};

#define PICK(random, ...) \
    pick(random, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

/* Mostly the first, so that there are long plain stretches too. */
static const char *pick(uint64_t *random, const char *const *choices, uint32_t count)
{
    return choices[random_below(random, 4) ? 0 : random_below(random, count)];
}

static const char *line_end(uint64_t *random, uint64_t seed)
{
    return seed % 7 == 0 ? "\r" : seed % 7 == 1 ? "\r\n" : PICK(random, "\n", "\n", "\r\n", "\n\n", "\r");
}

/* What "1,234" and "1.234" mean depends on whether the one decimal comma has come. */
static void write_csv(struct buffer *text, uint64_t *random, uint64_t seed)
{
    char delimiter = ",;\t"[random_below(random, 3)];
    int comma_row = (int)random_below(random, ROWS * 5 / 4);
    buffer_printf(text, "%sid%cnote%cx\n", PICK(random, "", "\ufeff", "A title\n\n"), delimiter, delimiter);
    for (int row = 0; row < ROWS; row++) {
        const char *note = PICK(random, "a plain note of some length", "\"two\nlines\"",
                                "\"7,x,1\r\n8;x;2\n9\tx\t3\n\"", "\"say \"\"hi\"\"\n\"", "5\" nail",
                                "\"never closed", "closed\"", "\"a\"b", "\xff", "", "a,b;c\td");
        const char *comma = delimiter == ',' || row % 2 ? "\"2,5\"" : "2,5";
        buffer_printf(text, "%d%c%s%c%s%s", row, delimiter, note, delimiter,
                      row == comma_row ? comma : PICK(random, "7", "1.234", "\"1,234\"", "x", ""),
                      line_end(random, seed));
    }
}

static void write_json_lines(struct buffer *text, uint64_t *random, uint64_t seed)
{
    int comma_row = (int)random_below(random, ROWS * 5 / 4);
    const char *comma = PICK(random, "\"2,5\"", "\"2,\"", "\",5\"", "\"2\\u002c5\"", "\"\\t,5\"", "\"2, \"");
    for (int row = 0; row < ROWS; row++)
        buffer_printf(text, "{\"id\":%d, \"x\":%s,\"note\":%s}%s", row,
                      row == comma_row ? comma : PICK(random, "7", "\"1.234\"", "\"1,234\"", "12x"),
                      PICK(random, "\"a note, of some length\"", "[1,2]", "\"\xff\"", "\"a\nb\""),
                      line_end(random, seed));
}

static struct simulation *begin(uint64_t seed, const char *name, const char *with, uint32_t tasks)
{
    return scratch_simulate(seed,
                            "checkpoint: 200ms\nkey_groups: 32\noperators:\n"
                            "  rows: {use: read, parallelism: %u, with: {path: %s, shared: true, %s}}\n"
                            "  out: {use: write, from: rows, with: {path: out.jsonl}}\n"
                            "  bad: {use: write, from: rows.rejected, with: {path: bad.jsonl}}",
                            tasks, name, with);
}

static void shake(struct simulation *simulation, uint64_t *random)
{
    for (int step = 0; step < 5 && !simulation_run(simulation, random_below(random, 800) * MILLISECOND_NS);
         step++) {
        struct error error;
        if (random_below(random, 2))
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "rows"));
        else if (simulation_scale(simulation, "rows", 1 + random_below(random, 6), &error))
            return; /* its input has ended meanwhile */
    }
}

/* Returns whether the rows came in another order, which shows that the file was divided. */
static bool compare_with_one_task(uint64_t seed, const char *name, const char *with, bool shakes)
{
    uint64_t random = seed;
    scratch_set_time(name, LONG_AGO_S);
    const struct outcome *outcome = harness_finish(begin(seed, name, with, 1));
    ASSERT_THAT(!outcome->error.code, "seed %d: %s", (int)seed, outcome->error.message);
    char *rows = string_copy(scratch_read("out.jsonl")), *bad = string_copy(scratch_read("bad.jsonl"));
    struct simulation *simulation = begin(seed, name, with, 2 + random_below(&random, 3));
    if (shakes)
        shake(simulation, &random);
    outcome = harness_finish(simulation);
    char what[32];
    snprintf(what, sizeof what, "with seed %d, the output", (int)seed);
    ASSERT_THAT(!outcome->error.code, "%s: %s", what, outcome->error.message);
    assert_same_lines(scratch_read("out.jsonl"), rows, what);
    assert_same_lines(scratch_read("bad.jsonl"), bad, what);
    bool is_reordered = strcmp(scratch_read("out.jsonl"), rows) != 0;
    free(rows);
    free(bad);
    return is_reordered;
}

START_TEST(parts_give_the_rows_of_the_whole_through_crashes_and_rescales)
{
    enum {
        SEEDS = SEED_COUNT(120)
    };
    static const char *const names[] = {"in.csv", "in.csv", "in.jsonl", "in.txt"};
    int reordered = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct buffer text = {0};
        uint64_t random = random_mix(seed);
        const char *name = names[seed % COUNT_OF(names)];
        (seed % COUNT_OF(names) == 2 ? write_json_lines : write_csv)(&text, &random, seed);
        scratch_begin();
        scratch_append(name, "%.*s", (int)(text.size - random_below(&random, 2)), text.data);
        char *with =
            string_format("rate: 40, divide_every: %u, %s", 1 + random_below(&random, 2000),
                          seed % COUNT_OF(names) == 3 ? "" : "fields: {id: int, note: string, x: float}");
        reordered += compare_with_one_task(seed, name, with, true);
        free(with);
        buffer_fini(&text);
    }
    ck_assert_int_gt(reordered, SEEDS * 3 / 4);
}
END_TEST

START_TEST(a_row_beyond_the_limit_may_span_parts)
{
    scratch_begin();
    scratch_append("in.csv", "n,s\n1,a\n2,\"%*s\n3,b\nx,c\n", DECODER_MAX_ROW_BYTES + 10, "");
    compare_with_one_task(1, "in.csv", "divide_every: 6MiB, fields: {n: int}", false);
    ASSERT_CONTAINS(scratch_read("bad.jsonl"), "in.csv:5");
}
END_TEST

START_TEST(a_divided_file_that_grows_fails_the_topology)
{
    scratch_begin();
    for (int row = 0; row < 100; row++)
        scratch_append("in.txt", "%d\n", row);
    scratch_set_time("in.txt", LONG_AGO_S);
    struct simulation *simulation = begin(1, "in.txt", "rate: 10, divide_every: 10", 2);
    simulation_run(simulation, SECOND_NS);
    scratch_append("in.txt", "more\n");
    ASSERT_CONTAINS(harness_finish(simulation)->error.message,
                    "in.txt has changed in size since it was divided");
}
END_TEST

START_TEST(a_file_in_another_encoding_is_read_whole)
{
    scratch_begin();
    for (int row = 0; row < 100; row++)
        scratch_append("in.txt", "caf\xe9 %d\n", row);
    ck_assert(!compare_with_one_task(1, "in.txt", "rate: 10, divide_every: 10, encoding: latin1", false));
}
END_TEST

TEST_SUITE("dividing files", parts_give_the_rows_of_the_whole_through_crashes_and_rescales,
           a_row_beyond_the_limit_may_span_parts, a_divided_file_that_grows_fails_the_topology,
           a_file_in_another_encoding_is_read_whole)
