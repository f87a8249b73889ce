#include "tests/support/shaken.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/data/convert.h"
#include "tests/support/scratch_files.h"
#include "tests/support/suite.h"

void shaken_init(struct shaken *shaken, uint64_t seed)
{
    static const char *const texts[] = {NULL, "a", "ab", "b", "é"};
    *shaken = (struct shaken){.seed = seed};
    uint64_t random = seed;
    for (int id = 0, now = -200, latest = INT32_MIN; id < SHAKEN_ROWS; id++) {
        now += (int)random_below(&random, random_below(&random, 80) ? 3 : 100);
        struct shaken_row *row = &shaken->rows[id];
        row->id = id;
        row->key = (int)random_below(&random, SHAKEN_KEYS);
        row->value = random_below(&random, 5) ? (int)random_below(&random, 9) - 4 : SHAKEN_NULL;
        row->text = texts[random_below(&random, COUNT_OF(texts))];
        row->at_s = now - (int)random_below(&random, random_below(&random, 2) ? 1 : SHAKEN_LAG_S + 5);
        latest = MAX_OF(latest, row->at_s);
        row->is_late = row->at_s < latest - SHAKEN_LAG_S;
    }
}

void shaken_append_time(struct buffer *text, int at_s)
{
    char time[FORMATTED_BYTES];
    buffer_append(text, time, format_time(time, at_s * SECOND_NS));
}

void shaken_append_row(struct buffer *text, const struct shaken_row *row)
{
    if (row->key != SHAKEN_KEYS - 1)
        buffer_printf(text, "%d", row->key);
    buffer_append_byte(text, ',');
    if (row->value != SHAKEN_NULL)
        buffer_printf(text, "%d", row->value);
    buffer_printf(text, ",%s,", row->text ? row->text : "");
    shaken_append_time(text, row->at_s);
    buffer_printf(text, ",%d", row->id);
}

static void check_file(const char *folder, const char *name, struct buffer *expected, const char *what)
{
    char *path = string_format("%s/%s", folder, name);
    struct buffer found = {0};
    struct error error;
    ASSERT_OK(file_read(path, 1 << 24, &found, &error), &error);
    ASSERT_THAT(expected->size > 0, "%s: the model expects nothing in %s", what, name);
    char *place = string_format("%s: %s", what, name);
    assert_same_lines(buffer_text(&found), buffer_text(expected), place);
    free(place);
    free(path);
    buffer_fini(&found);
    buffer_fini(expected);
}

static void write_rows(const struct shaken *shaken, const char *folder)
{
    struct buffer text = {0};
    buffer_append_text(&text, "k,v,s,at,id\n");
    for (int i = 0; i < SHAKEN_ROWS; i++) {
        shaken_append_row(&text, &shaken->rows[i]);
        buffer_append_byte(&text, '\n');
    }
    char *path = string_format("%s/in.csv", folder);
    FILE *file = fopen(path, "we");
    ASSERT_THAT(file && fputs(buffer_text(&text), file) >= 0 && fclose(file) == 0, "cannot write %s", path);
    free(path);
    buffer_fini(&text);
}

static void shake(const struct shaken *shaken, struct simulation *simulation, int64_t pause_ns)
{
    uint64_t random = shaken->seed;
    for (uint32_t step = 0; step < 4; step++) {
        struct error error;
        ASSERT_THAT(!simulation_run(simulation, pause_ns), "it ended before step %u", step);
        if (step % 2)
            simulation_kill_runner(simulation, simulation_worker_of(simulation, "bolt"));
        else if (!shaken->has_no_key)
            ASSERT_OK(simulation_scale(simulation, "bolt", step ? 1 + random_below(&random, 3) : 5, &error),
                      &error);
    }
}

void shaken_check(const struct shaken *shaken, const char *use, const char *with, bool diverts_late_rows,
                  struct buffer *expected)
{
    /* From a row at a time to all at once, which leaves no time for faults. */
    static const int rates[] = {100, 3000, 100000000};
    int rate = rates[shaken->seed % COUNT_OF(rates)];
    const char *folder = scratch_folder();
    write_rows(shaken, folder);
    char *topology = string_format(
        "checkpoint: %dms\nkey_groups: 16\nrestart: {backoff: 1ms}\n"
        "operators:\n"
        "  rows: {use: read, time: {field: at, lag: %ds},\n"
        "    with: {path: in.csv, rate: %d, fields: {k: int, v: int, s: string, at: time, id: int}}}\n"
        "  mixed: {use: filter, from: rows, parallelism: %d, with: {where: true}}\n"
        "  bolt: {use: %s, from: mixed, %s parallelism: %d, with: {%s}}\n"
        "  out: {use: write, from: bolt, with: {path: out.csv, header: false}}\n%s",
        rate == rates[0] ? 300 : 10, SHAKEN_LAG_S, rate, shaken->mixes_arrival ? 3 : 1, use,
        shaken->has_no_key ? "" : "key: k,", shaken->has_no_key ? 1 : 1 + (int)(shaken->seed % 4), with,
        diverts_late_rows ? "  late: {use: write, from: bolt.late, with: {path: late.csv, header: false}}\n"
                          : "");
    struct simulation *simulation =
        harness_begin(&(struct simulation_config){.topology = topology,
                                                  .folder = folder,
                                                  .seed = shaken->seed,
                                                  .workers = 3,
                                                  .max_delay_ns = MILLISECOND_NS / 10,
                                                  .has_disk = true});
    if (rate != rates[2])
        shake(shaken, simulation, SHAKEN_ROWS * SECOND_NS / rate / 8);
    const struct outcome *outcome = harness_finish(simulation);
    char *what = string_format("seed %" PRIu64 ", %s", shaken->seed, with);
    ASSERT_THAT(!outcome->error.code, "%s: %s", what, outcome->error.message);
    ASSERT_THAT(rate == rates[2] || json_integer_value(json_object_get(outcome->status, "restarts")) > 0,
                "%s: no runner was killed", what);
    check_file(folder, "out.csv", expected, what);
    for (int i = 0; diverts_late_rows && i < SHAKEN_ROWS; i++) {
        if (shaken->rows[i].is_late) {
            shaken_append_row(expected, &shaken->rows[i]);
            buffer_append_byte(expected, '\n');
        }
    }
    if (diverts_late_rows)
        check_file(folder, "late.csv", expected, what);
    free(what);
    free(topology);
}
