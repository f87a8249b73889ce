/* Files that are read and written while runners die, workers are cut off and stages scale. */
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/random.h"
#include "operators/files/source.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

enum {
    SEEDS = 6,
    WORKERS = 3,
    ROWS = 3000,
};

static const char *content_of(const char *folder, const char *name, struct buffer *text)
{
    struct error error;
    char *path = string_format("%s/%s", folder, name);
    text->size = 0;
    struct source *source = source_open(path, NULL, true, &error);
    bool is_last = false;
    while (!is_last) {
        ASSERT_THAT(source && source_read(source, &error) == SOURCE_READ, "%s", error.message);
        spate_string bytes = source_view(source, text->size, &is_last);
        buffer_append(text, bytes.data, bytes.size);
    }
    source_close(source);
    free(path);
    return buffer_text(text);
}

static struct simulation *begin(const char *topology, const char *folder, uint64_t seed)
{
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .folder = folder,
                                                     .seed = seed,
                                                     .workers = WORKERS,
                                                     .max_delay_ns = 5 * MILLISECOND_NS,
                                                     .has_disk = true,
                                                     .max_disk_ns = 100 * MILLISECOND_NS});
}

/* Kills the operator's runner, or cuts its worker off so that it goes on as an old attempt. */
static const struct outcome *run_with_faults(struct simulation *simulation, uint64_t seed, const char *victim,
                                             bool scales)
{
    for (uint64_t round = 0; round < 8; round++) {
        uint64_t dice = random_mix(seed * 100 + round);
        if (simulation_run(simulation, (int64_t)(300 + dice % 1500) * MILLISECOND_NS))
            break;
        struct error error;
        if (scales)
            ASSERT_OK(simulation_scale(simulation, victim, 1 + (uint32_t)(dice >> 16) % 4, &error), &error);
        simulation_run(simulation, (int64_t)((dice >> 24) % 1200) * MILLISECOND_NS);
        if (round == 3)
            simulation_lose_worker(simulation, simulation_worker_of(simulation, victim), OUTAGE_PARTITION,
                                   SIMULATION_WORKER_TIMEOUT_NS + 3 * SECOND_NS);
        else
            simulation_kill_runner(simulation, simulation_worker_of(simulation, victim));
    }
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "seed %d: %s", (int)seed, outcome->error.message);
    ASSERT_THAT(json_integer_value(json_object_get(outcome->status, "restarts")) >= 2, "too few restarts");
    return outcome;
}

/* The numbers below ROWS must each be in the files once, under one header a file. */
static void assert_each_number_once(const char *folder, const char *pattern, uint64_t seed)
{
    char *whole = string_format("%s/%s", folder, pattern);
    glob_t matches;
    ASSERT_THAT(glob(whole, 0, NULL, &matches) == 0, "nothing matches %s", whole);
    int seen[ROWS] = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *at = content_of("", matches.gl_pathv[i], &text);
        ASSERT_THAT(strncmp(at, "n\n", 2) == 0, "%s has no header", matches.gl_pathv[i]);
        for (char *end = text.data + 1; end[1];) {
            long number = strtol(end + 1, &end, 10);
            ASSERT_THAT(*end == '\n' && number >= 0 && number < ROWS, "seed %d: a bad line", (int)seed);
            seen[number]++;
        }
    }
    for (int number = 0; number < ROWS; number++)
        ASSERT_THAT(seen[number] == 1, "seed %d: %d came %d times", (int)seed, number, seen[number]);
    buffer_fini(&text);
    globfree(&matches);
    free(whole);
}

#define NUMBERS \
    "restart: {limit: 20}\noperators:\n  numbers: {use: generate, with: {count: 3000, rate: 100}}\n"

START_TEST(a_file_gets_each_row_once)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const char *folder = scratch_folder();
        const char *topology = seed % 3 ? NUMBERS
                                   "  out: {use: write, from: numbers, with: {path: out.csv, shared: true}}"
                                        : "checkpoint: off\n" NUMBERS
                                          "  out: {use: write, from: numbers, with: {path: out.csv}}";
        run_with_faults(begin(topology, folder, seed), seed, "out", false);
        assert_each_number_once(folder, "out.csv", seed);
    }
}
END_TEST

START_TEST(a_folder_gets_each_row_once)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const char *folder = scratch_folder();
        const char *topology =
            NUMBERS "  out: {use: write, from: numbers, key: n, with: {path: out/, shared: true}}";
        run_with_faults(begin(topology, folder, seed), seed, "out", true);
        assert_each_number_once(folder, "out/*", seed);
        char *pending = string_format("%s/out/.pending", folder);
        ASSERT_THAT(access(pending, F_OK) != 0, "seed %d: parts are left pending", (int)seed);
        free(pending);
    }
}
END_TEST

START_TEST(compressed_outputs_get_each_row_once_and_are_read_again_exactly)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const char *folder = scratch_folder(), *file = seed % 2 ? "out.csv.gz" : "out.csv.zst";
        char *writing = string_format(NUMBERS "  file: {use: write, from: numbers, with: {path: %s}}\n"
                                              "  out: {use: write, from: numbers, key: n, with: {path: out/, "
                                              "shared: true, compression: %s}}",
                                      file, seed % 2 ? "zstd" : "gzip");
        run_with_faults(begin(writing, folder, seed), seed, "out", true);
        assert_each_number_once(folder, file, seed);
        assert_each_number_once(folder, seed % 2 ? "out/*.csv.zst" : "out/*.csv.gz", seed);
        char *reading = string_format("restart: {limit: 20}\noperators:\n"
                                      "  rows: {use: read, with: {path: %s, fields: {n: int}, rate: 100}}\n"
                                      "  out: {use: write, from: rows, with: {path: copy.csv}}",
                                      file);
        run_with_faults(begin(reading, folder, seed), seed, "rows", false);
        assert_each_number_once(folder, "copy.csv", seed);
        free(writing);
        free(reading);
    }
}
END_TEST

START_TEST(a_slow_stream_is_compressed_a_second_at_a_time)
{
    const char *folder = scratch_folder();
    struct simulation *simulation =
        begin("checkpoint: off\noperators:\n"
              "  numbers: {use: generate, with: {phases: [{rate: 100, for: 2500ms}, {rate: 0, for: 1m}]}}\n"
              "  out: {use: write, from: numbers, with: {path: out.csv.gz}}",
              folder, 1);
    simulation_run(simulation, 5 * SECOND_NS);
    struct buffer text = {0};
    content_of(folder, "out.csv.gz", &text);
    harness_finish(simulation);
    ASSERT_CONTAINS(text.data, "\n249\n");
    char *path = string_format("%s/out.csv.gz", folder);
    struct stat found;
    ck_assert_int_eq(stat(path, &found), 0);
    ck_assert_int_lt(found.st_size, text.size);
    free(path);
    buffer_fini(&text);
}
END_TEST

START_TEST(an_idle_sink_gives_checkpoints_nothing_to_store)
{
    struct simulation *simulation =
        begin("operators:\n"
              "  numbers: {use: generate, with: {phases: [{rate: 10, for: 1s}, {rate: 0, for: 1m}]}}\n"
              "  file: {use: write, from: numbers, with: {path: out.csv}}\n"
              "  parts: {use: write, from: numbers, with: {path: out/}}",
              scratch_folder(), 1);
    simulation_run(simulation, 10 * SECOND_NS);
    uint64_t before = simulation_disk(simulation)->checkpoints;
    simulation_run(simulation, 30 * SECOND_NS);
    uint64_t after = simulation_disk(simulation)->checkpoints;
    harness_finish(simulation);
    ck_assert_uint_gt(before, 0);
    ck_assert_uint_eq(after, before);
}
END_TEST

/* With a title, values of two lines, and a bad row after every hundred. Odd ones are UTF-16. */
static void write_input(const char *folder, int file, int files)
{
    struct buffer text = {0}, wide = {0};
    buffer_append_text(&text, "Title\r\n\r\nnote;n\r\n");
    for (int number = file; number < ROWS; number += files)
        buffer_printf(&text, "\"a\r\nb\";%d\r\n%s", number, number % 100 == 0 ? "bad;x\r\n" : "");
    buffer_append_text(&wide, "\xff\xfe");
    for (size_t i = 0; i < text.size; i++)
        buffer_append(&wide, (char[]){text.data[i], 0}, 2);
    const struct buffer *chosen = file % 2 ? &wide : &text;
    char *path = string_format("%s/in%d.csv", folder, file);
    struct error error;
    ASSERT_OK(file_replace(path, chosen->data, chosen->size, 0600, &error), &error);
    free(path);
    buffer_fini(&text);
    buffer_fini(&wide);
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

START_TEST(reading_goes_on_in_mid_file_with_the_right_line_numbers)
{
    enum {
        FILES = 3
    };
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const char *folder = scratch_folder();
        for (int file = 0; file < FILES; file++)
            write_input(folder, file, FILES);
        const char *topology =
            "restart: {limit: 20}\noperators:\n"
            "  rows: {use: read, with: {path: 'in*.csv', fields: {n: int}, rate: 50, shared: true}}\n"
            "  out: {use: write, from: rows, with: {path: out.csv}}\n"
            "  bad: {use: write, from: rows.rejected, with: {path: bad.txt}}";
        run_with_faults(begin(topology, folder, seed), seed, "rows", true);
        assert_each_number_once(folder, "out.csv", seed);
        struct buffer text = {0};
        const char *bad = content_of(folder, "bad.txt", &text);
        ck_assert_int_eq(count_of(bad, "\n"), ROWS / 100);
        for (int number = 0; number < ROWS; number += 100) {
            char place[32];
            snprintf(place, sizeof place, "in%d.csv:%d\t", number % FILES,
                     3 + 2 * (number / FILES + 1) + number / (100 * FILES) + 1);
            ASSERT_CONTAINS(bad, place);
        }
        buffer_fini(&text);
    }
}
END_TEST

START_TEST(a_result_that_was_due_later_survives_a_restore)
{
    const char *folder = scratch_folder();
    struct simulation *simulation =
        begin("operators:\n"
              "  numbers: {use: generate, with: {phases: [{rate: 10, for: 1s}, {rate: 0, for: 1m}]}}\n"
              "  total: {use: aggregate, from: numbers, with: {emit: 20s, compute: {rows: count()}}}\n"
              "  out: {use: write, from: total, with: {path: out.csv}}",
              folder, 1);
    struct buffer early = {0}, due = {0}, last = {0};
    simulation_run(simulation, 5 * SECOND_NS);
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "total"));
    simulation_run(simulation, 10 * SECOND_NS);
    content_of(folder, "out.csv", &early);
    simulation_run(simulation, 10 * SECOND_NS);
    content_of(folder, "out.csv", &due);
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "total"));
    ck_assert_int_eq(json_integer_value(json_object_get(harness_finish(simulation)->status, "restarts")), 2);
    ck_assert_str_eq(buffer_text(&early), "rows\n");
    ck_assert_str_eq(buffer_text(&due), "rows\n10\n");
    ck_assert_str_eq(content_of(folder, "out.csv", &last), "rows\n10\n");
    buffer_fini(&early);
    buffer_fini(&due);
    buffer_fini(&last);
}
END_TEST

TEST_SUITE("recovery of files", a_file_gets_each_row_once, a_folder_gets_each_row_once,
           compressed_outputs_get_each_row_once_and_are_read_again_exactly,
           a_slow_stream_is_compressed_a_second_at_a_time, an_idle_sink_gives_checkpoints_nothing_to_store,
           reading_goes_on_in_mid_file_with_the_right_line_numbers,
           a_result_that_was_due_later_survives_a_restore)
