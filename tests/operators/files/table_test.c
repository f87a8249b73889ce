/* Files as the table of a join: read once, followed and reloaded. */
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/scratch_files.h"
#include "tests/support/suite.h"

enum {
    KEYS = 60,
    READING_S = 6, /* of the table, at its `rate` */
};

static struct simulation *simulation;

static void wait_s(int seconds)
{
    simulation_run(simulation, seconds * SECOND_NS);
}

/* `between` holds further keys for a `filter` between the table and the join. */
static void enrich(uint64_t seed, const char *table, const char *between)
{
    scratch_append("asks.txt", "k\n");
    simulation = scratch_simulate(
        seed,
        "key_groups: 16\noperators:\n"
        "  asks: {use: read, with: {path: asks.txt, format: csv, fields: {k: int}, follow: true}}\n"
        "  table: {use: read, with: {fields: {k: int, v: int}, %s}}\n"
        "  rows: {use: filter, from: table, with: {where: true}, %s}\n"
        "  both: {use: join, from: [asks, rows], key: k, parallelism: 2, with: {table: rows, kind: left}}\n"
        "  out: {use: write, from: both, with: {path: out.csv, header: false}}",
        table, between);
}

/* An edition has the keys that are no multiples of its number, with that number as their value. */
static void write_edition(const char *name, int edition, int first_key, int end_key)
{
    struct buffer text = {0};
    for (int key = first_key; key < end_key; key++) {
        if (key % edition)
            buffer_printf(&text, "%d,%d\n", key, edition);
    }
    scratch_replace(name, "k,v\n%s", buffer_text(&text));
    buffer_fini(&text);
}

static void ask(int edition, struct buffer *expected)
{
    for (int key = KEYS; key-- > 0;) {
        scratch_append("asks.txt", "%d\n", key);
        buffer_printf(expected, key % edition ? "%d,%d\n" : "%d,\n", key, edition);
    }
}

static void shake(uint64_t *random, const char *const *scalable, uint32_t count)
{
    for (int step = 0; step < 6; step++) {
        struct error error;
        simulation_run(simulation, random_below(random, 1500) * MILLISECOND_NS);
        const char *victim = scalable[random_below(random, count)];
        if (random_below(random, 4) == 0)
            simulation_kill_runner(simulation, simulation_worker_of(simulation, victim));
        else
            ASSERT_OK(simulation_scale(simulation, victim, 1 + random_below(random, 4), &error), &error);
    }
    wait_s(3 * READING_S);
}

static const struct outcome *check(struct buffer *expected, uint64_t seed)
{
    wait_s(3);
    const struct outcome *outcome = scratch_stop(simulation);
    char what[32];
    snprintf(what, sizeof what, "with seed %d, the output", (int)seed);
    assert_same_lines(scratch_read("out.csv"), buffer_text(expected), what);
    buffer_fini(expected);
    return outcome;
}

START_TEST(no_early_row_misses_its_match_through_crashes_and_rescales)
{
    static const char *const scalable[] = {"both", "rows", "table"};
    for (uint64_t seed = 1; seed <= 16; seed++) {
        struct buffer expected = {0};
        uint64_t random = seed;
        bool follows = seed % 2, is_chained = seed % 4 < 2;
        scratch_begin();
        write_edition("t1.csv", 7, 0, 3);
        write_edition("t2.csv", 7, 3, 20);
        write_edition("t3.csv", 7, 20, KEYS);
        enrich(seed,
               follows ? "path: 't*.csv', rate: 10, follow: true" : "path: 't*.csv', rate: 10, reload: true",
               is_chained ? "" : "parallelism: 2");
        ask(7, &expected);
        shake(&random, scalable, follows ? 3 : is_chained ? 1 : 2);
        check(&expected, seed);
    }
}
END_TEST

START_TEST(rows_that_have_gone_stop_matching_through_crashes_and_rescales)
{
    for (uint64_t seed = 1; seed <= 16; seed++) {
        struct buffer expected = {0};
        uint64_t random = seed;
        scratch_begin();
        write_edition("t.csv", 2, 0, KEYS);
        enrich(seed, "path: t.csv, rate: 10, reload: 500ms", "");
        for (int edition = 2; edition < 5; edition++) {
            write_edition("t.csv", edition, 0, KEYS);
            shake(&random, (const char *[]){"both"}, 1);
            ask(edition, &expected);
            wait_s(4);
        }
        check(&expected, seed);
    }
}
END_TEST

/* The edition begins 200 ms after the change, and takes no time. */
START_TEST(an_edition_may_begin_and_end_at_any_point_of_a_handoff)
{
    struct buffer expected = {0};
    struct error error;
    scratch_begin();
    write_edition("t.csv", 2, 0, KEYS);
    enrich(1, "path: t.csv, reload: 1ms", "");
    wait_s(1);
    for (int step = 1; step < 60; step++) {
        write_edition("t.csv", 2 + step % 3, 0, KEYS);
        simulation_run(simulation, 200 * MILLISECOND_NS - step * MILLISECOND_NS / 4);
        ASSERT_OK(simulation_scale(simulation, "both", 2 + step % 2, &error), &error);
        simulation_run(simulation, 100 * MILLISECOND_NS);
        ask(2 + step % 3, &expected);
        simulation_run(simulation, 1100 * MILLISECOND_NS);
    }
    check(&expected, 1);
}
END_TEST

START_TEST(a_table_keeps_its_rows_while_it_is_reloaded_missing_or_unreadable)
{
    struct buffer expected = {0};
    scratch_begin();
    write_edition("t.csv", 7, 0, KEYS);
    enrich(1, "path: t.csv, rate: 10, reload: true", "");
    wait_s(2 * READING_S);
    write_edition("t.csv", 7, 0, KEYS);
    wait_s(2);
    ask(7, &expected);
    wait_s(2);
    assert_same_lines(scratch_read("out.csv"), buffer_text(&expected), "during a reload, the output");
    wait_s(READING_S);
    scratch_remove("t.csv");
    wait_s(3);
    ask(7, &expected);
    scratch_replace("t.csv", "k,v\n1,1\n2,1\n3,1\n");
    wait_s(3);
    scratch_replace("t.csv", "key,value\n1,1\n");
    wait_s(3);
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "both"));
    scratch_append("asks.txt", "3\n4\n");
    buffer_append_text(&expected, "3,1\n4,\n");
    const char *log = check(&expected, 1)->log;
    ASSERT_CONTAINS(log, "No such file or directory; the table keeps its rows");
    ASSERT_CONTAINS(log, "no column is named 'k'");
}
END_TEST

START_TEST(behind_another_stage_no_row_is_dropped)
{
    struct buffer expected = {0};
    scratch_begin();
    scratch_replace("t.csv", "k,v\n1,1\n2,1\n");
    enrich(1, "path: t.csv, rate: 10, reload: true", "parallelism: 1");
    wait_s(3);
    scratch_replace("t.csv", "k,v\n1,5\n");
    wait_s(3);
    scratch_append("asks.txt", "1\n2\n");
    buffer_append_text(&expected, "1,5\n2,1\n");
    check(&expected, 1);
}
END_TEST

TEST_SUITE("files as tables", no_early_row_misses_its_match_through_crashes_and_rescales,
           rows_that_have_gone_stop_matching_through_crashes_and_rescales,
           an_edition_may_begin_and_end_at_any_point_of_a_handoff,
           a_table_keeps_its_rows_while_it_is_reloaded_missing_or_unreadable,
           behind_another_stage_no_row_is_dropped)
