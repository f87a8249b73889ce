/* `follow`, on real files and a fake clock. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/random.h"
#include "operators/files/compression.h"
#include "tests/support/scratch_files.h"
#include "tests/support/suite.h"

static struct simulation *simulation;

static void follow(const char *path)
{
    simulation = scratch_simulate(1,
                                  "operators:\n"
                                  "  rows: {use: read, with: {path: '%s', follow: true}}\n"
                                  "  out: {use: write, from: rows, with: {path: out.txt}}",
                                  path);
}

static void wait_s(int seconds)
{
    simulation_run(simulation, seconds * SECOND_NS);
}

static const char *output_soon(void)
{
    wait_s(5);
    return scratch_read("out.txt");
}

/* What follows this happens before the next attempt looks, and while no file is open. */
static void crash(void)
{
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "rows"));
}

START_TEST(rotations_that_it_did_not_see_are_read_in_order)
{
    scratch_begin();
    scratch_append("a.log.1", "older\n");
    scratch_set_time("a.log.1", 1000);
    scratch_append("a.log", "one\n");
    follow("a.log");
    ck_assert_str_eq(output_soon(), "one\n");
    crash();
    scratch_append("a.log", "two");
    scratch_rename("a.log.1", "a.log.4");
    scratch_rename("a.log", "a.log.3");
    scratch_append("a.log.2", "three\n");
    scratch_append("a.log.1", "four\n");
    scratch_append("a.log.bak", "a backup\n");
    scratch_append("b.log.1", "another log\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\nthree\nfour\n");
    scratch_append("a.log", "five\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\nthree\nfour\nfive\n");
    scratch_stop(simulation);
}
END_TEST

START_TEST(a_writer_may_stay_with_the_old_file_while_the_new_one_is_empty)
{
    scratch_begin();
    scratch_append("a.log", "one\n");
    follow("a.log");
    wait_s(2);
    scratch_rename("a.log", "old");
    scratch_append("a.log", "%s", "");
    wait_s(100);
    scratch_append("old", "two\n");
    scratch_append("a.log", "one\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\none\n");
    scratch_stop(simulation);
}
END_TEST

START_TEST(the_rest_of_a_truncated_file_is_read_from_its_copy)
{
    scratch_begin();
    scratch_append("a.log.2", "one\nof long ago\n");
    scratch_set_time("a.log.2", 1000);
    scratch_append("a.log", "one\n");
    scratch_set_time("a.log", 2000);
    follow("a.log");
    ck_assert_str_eq(output_soon(), "one\n");
    scratch_append("a.log.1", "one\ntwo\n");
    scratch_overwrite("a.log", "three\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\nthree\n");
    ASSERT_CONTAINS(scratch_stop(simulation)->log, "a.log was truncated or rewritten after line 1");
}
END_TEST

START_TEST(a_file_that_is_saved_anew_with_more_rows_is_not_read_again)
{
    scratch_begin();
    scratch_append("a.log", "one\n");
    follow("a.log");
    wait_s(3);
    scratch_replace("a.log", "one\ntwo\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\n");
    crash();
    scratch_replace("a.log", "one\ntwo\nthree\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\nthree\n");
    scratch_replace("a.log", "1\n2\n3\nand a long one\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\nthree\n1\n2\n3\nand a long one\n");
    scratch_stop(simulation);
}
END_TEST

START_TEST(a_file_is_read_once_under_all_its_names_and_a_twin_is_read_too)
{
    scratch_begin();
    follow("*.log");
    wait_s(2);
    scratch_append("b.log", "one\n");
    ck_assert_int_eq(symlink("b.log", scratch_path("a.log")), 0);
    ck_assert_str_eq(output_soon(), "one\n");
    scratch_rename("b.log", "c.log");
    scratch_append("c.log", "two\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\n");
    scratch_remove("c.log");
    wait_s(5);
    scratch_append("c.log", "one\ntwo\n");
    ck_assert_str_eq(output_soon(), "one\ntwo\none\ntwo\n");
    ASSERT_CONTAINS(scratch_stop(simulation)->log, "*.log yet");
}
END_TEST

START_TEST(more_files_are_followed_than_are_kept_open)
{
    struct buffer expected = {0};
    scratch_begin();
    follow("*.log");
    for (int round = 0; round < 2; round++) {
        for (int file = 0; file < 150; file++) {
            char name[24];
            snprintf(name, sizeof name, "%03d.log", file);
            scratch_append(name, "%d.%d\n", round, file);
            buffer_printf(&expected, "%d.%d\n", round, file);
        }
        assert_same_lines(output_soon(), buffer_text(&expected), "the output");
    }
    int descriptors = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        descriptors += fstat(descriptor, &(struct stat){0}) == 0;
    ck_assert_int_lt(descriptors, 100);
    scratch_stop(simulation);
    buffer_fini(&expected);
}
END_TEST

START_TEST(a_compressed_file_may_grow_by_a_byte_at_a_time)
{
    struct packer *packer = packer_new(COMPRESSION_GZIP);
    scratch_begin();
    follow("*.gz");
    for (int member = 0; member < 2; member++) {
        spate_string packed = packer_pack(packer, string_of(member ? "wo\n" : "one\nt"));
        for (size_t i = 0; i < packed.size; i++) {
            scratch_append("a.gz", "%c", packed.data[i]);
            wait_s(1);
        }
        crash();
    }
    ck_assert_str_eq(output_soon(), "one\ntwo\n");
    scratch_stop(simulation);
    packer_free(packer);
}
END_TEST

START_TEST(a_missing_file_and_a_wrong_header_are_named)
{
    scratch_begin();
    simulation =
        scratch_simulate(1, "operators:\n"
                            "  rows: {use: read, with: {path: a.csv, fields: {n: int}, follow: true}}\n"
                            "  out: {use: write, from: rows, with: {path: out.txt}}");
    wait_s(2);
    scratch_append("a.csv", "x,y\n1,2\n");
    ck_assert_str_eq(output_soon(), "");
    scratch_overwrite("a.csv", "n\n5\n6");
    ck_assert_str_eq(output_soon(), "5\n");
    const char *log = scratch_stop(simulation)->log;
    ASSERT_CONTAINS(log, "there is no file");
    ASSERT_CONTAINS(log, "no column is named 'n'; the columns found in line 1 are 'x', 'y'");
    ASSERT_CONTAINS(log, "a.csv:3 waits for the end of its line");
}
END_TEST

/* ---- Time ---- */

static void count_by_window(const char *time, int tasks)
{
    simulation = scratch_simulate(
        1,
        "operators:\n"
        "  rows: {use: read, parallelism: %d, time: {field: at, %s},\n"
        "    with: {path: 'in*.csv', fields: {at: time}, time_format: unix, follow: true}}\n"
        "  counts: {use: aggregate, from: rows, with: {window: {tumble: 10s}, compute: {n: count()}}}\n"
        "  only: {use: map, from: counts, with: {keep: [n]}}\n"
        "  out: {use: write, from: only, with: {path: out.txt}}",
        tasks, time);
}

START_TEST(each_file_holds_time_back_until_it_is_idle_or_gone)
{
    for (int tasks = 1; tasks <= 4; tasks += 3) {
        scratch_begin();
        scratch_append("in1.csv", "at\n1\n2\n11\n21\n");
        scratch_append("in2.csv", "at\n");
        count_by_window("lag: 0s", tasks);
        ck_assert_str_eq(output_soon(), "");
        scratch_append("in2.csv", "3\n12\n");
        ck_assert_str_eq(output_soon(), "3\n");
        scratch_remove("in2.csv");
        ck_assert_str_eq(output_soon(), "3\n2\n");
        scratch_stop(simulation);

        scratch_append("in2.csv", "at\n");
        count_by_window("idle: 8s", tasks);
        ck_assert_str_eq(output_soon(), "");
        ck_assert_str_eq(output_soon(), "2\n1\n");
        scratch_stop(simulation);
    }
}
END_TEST

START_TEST(a_file_turns_idle_while_another_keeps_the_task_busy)
{
    scratch_begin();
    scratch_append("in1.csv", "at\n");
    scratch_append("in2.csv", "at\n");
    for (int second = 0; second < 1000; second++)
        scratch_append("in2.csv", "%d\n", second);
    simulation = scratch_simulate(
        1, "operators:\n"
           "  rows: {use: read, time: {field: at, idle: 2s},\n"
           "    with: {path: 'in*.csv', fields: {at: time}, time_format: unix, follow: true, rate: 10}}\n"
           "  counts: {use: aggregate, from: rows, with: {window: {tumble: 10s}, compute: {n: count()}}}\n"
           "  out: {use: write, from: counts, with: {path: out.txt}}");
    ASSERT_CONTAINS(output_soon(), "00:00:10Z\t10\n");
    scratch_stop(simulation);
}
END_TEST

START_TEST(time_follows_the_clock_after_silence_even_with_half_a_line)
{
    scratch_begin();
    scratch_append("in1.csv", "at\n1\n2\n%0100d", 0);
    count_by_window("advance_after: 8s", 2);
    ck_assert_str_eq(output_soon(), "");
    ck_assert_str_eq(output_soon(), "2\n");
    scratch_stop(simulation);
}
END_TEST

START_TEST(an_idle_follower_gives_checkpoints_nothing_to_store)
{
    scratch_begin();
    scratch_append("a.log", "one\nhalf");
    follow("*.log");
    wait_s(10);
    uint64_t before = simulation_disk(simulation)->checkpoints;
    wait_s(30);
    ck_assert_uint_gt(before, 0);
    ck_assert_uint_eq(simulation_disk(simulation)->checkpoints, before);
    scratch_stop(simulation);
}
END_TEST

/* ---- Writers, rotations, crashes and rescales at random ---- */

enum {
    LOGS = 3,
};

struct log {
    char name[24];
    int rotations;
    struct buffer unwritten; /* the end of a row */
};

static void rotate(struct log *log)
{
    scratch_append(log->name, "%s", buffer_text(&log->unwritten));
    log->unwritten.size = 0;
    char from[48], to[48];
    for (int number = log->rotations++; number >= 0; number--) {
        snprintf(from, sizeof from, number ? "%s.%d" : "%s", log->name, number);
        snprintf(to, sizeof to, "%s.%d", log->name, number + 1);
        scratch_rename(from, to);
    }
    scratch_append(log->name, "note,n\n");
}

static void write_rows(struct log *log, uint64_t *random, int *number, struct buffer *expected)
{
    for (uint32_t rows = 1 + random_below(random, 30); rows-- > 0; ++*number) {
        buffer_printf(&log->unwritten, "\"a\r\nb\",%d\r\n", *number);
        buffer_printf(expected, "%d\n", *number);
    }
    size_t size = log->unwritten.size - random_below(random, 9);
    scratch_append(log->name, "%.*s", (int)size, log->unwritten.data);
    buffer_consume(&log->unwritten, size);
}

static void shake_logs(uint64_t seed, const char *pattern)
{
    struct log logs[LOGS] = {0};
    struct buffer expected = {0};
    struct error error;
    uint64_t random = seed;
    scratch_begin();
    for (int i = 0; i < LOGS; i++) {
        snprintf(logs[i].name, sizeof logs[i].name, "in%d.csv", i);
        scratch_append(logs[i].name, "note,n\n");
    }
    simulation = scratch_simulate(
        seed,
        "operators:\n"
        "  rows: {use: read, with: {path: '%s', format: csv, fields: {n: int}, follow: true, rate: 40}}\n"
        "  out: {use: write, from: rows, with: {path: out.txt}}",
        pattern);
    wait_s(3);
    for (int step = 0, number = 0; step < 80; step++) {
        struct log *log = &logs[random_below(&random, LOGS)];
        uint32_t dice = random_below(&random, 10);
        if (dice < 2)
            rotate(log);
        else if (dice == 2)
            crash();
        else if (dice == 3)
            ASSERT_OK(simulation_scale(simulation, "rows", 1 + random_below(&random, 4), &error), &error);
        else
            write_rows(log, &random, &number, &expected);
        simulation_run(simulation, random_below(&random, 2) * random_below(&random, 900) * MILLISECOND_NS);
    }
    for (int i = 0; i < LOGS; i++) {
        scratch_append(logs[i].name, "%s", buffer_text(&logs[i].unwritten));
        buffer_fini(&logs[i].unwritten);
    }
    wait_s(60);
    const struct outcome *outcome = scratch_stop(simulation);
    char what[64];
    snprintf(what, sizeof what, "with seed %d, the copy of %s", (int)seed, pattern);
    assert_same_lines(scratch_read("out.txt"), buffer_text(&expected), what);
    ASSERT_THAT(!strstr(outcome->log, "warning"), "%s: %s", what, outcome->log);
    buffer_fini(&expected);
}

START_TEST(each_row_comes_once_through_rotations_crashes_and_rescales)
{
    for (uint64_t seed = 1; seed <= 12; seed++)
        shake_logs(seed, seed % 2 ? "in*.csv" : "in*");
}
END_TEST

TEST_SUITE("following files", rotations_that_it_did_not_see_are_read_in_order,
           a_writer_may_stay_with_the_old_file_while_the_new_one_is_empty,
           the_rest_of_a_truncated_file_is_read_from_its_copy,
           a_file_that_is_saved_anew_with_more_rows_is_not_read_again,
           a_file_is_read_once_under_all_its_names_and_a_twin_is_read_too,
           more_files_are_followed_than_are_kept_open, a_compressed_file_may_grow_by_a_byte_at_a_time,
           a_missing_file_and_a_wrong_header_are_named, each_file_holds_time_back_until_it_is_idle_or_gone,
           a_file_turns_idle_while_another_keeps_the_task_busy,
           time_follows_the_clock_after_silence_even_with_half_a_line,
           an_idle_follower_gives_checkpoints_nothing_to_store,
           each_row_comes_once_through_rotations_crashes_and_rescales)
