#include "tests/support/scratch_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "tests/support/suite.h"

static const char *folder;

void scratch_begin(void)
{
    folder = scratch_folder();
}

const char *scratch_path(const char *name)
{
    static char paths[2][PATH_MAX];
    static int turn;
    turn = !turn;
    snprintf(paths[turn], sizeof paths[turn], "%s/%s", folder, name);
    return paths[turn];
}

const char *scratch_read(const char *name)
{
    static struct buffer texts[2];
    static int turn;
    struct error error;
    struct buffer *text = &texts[turn = !turn];
    text->size = 0;
    if (access(scratch_path(name), F_OK) == 0)
        ASSERT_OK(file_read(scratch_path(name), 1 << 28, text, &error), &error);
    return buffer_text(text);
}

VPRINTF_LIKE(3)
static void put(const char *name, const char *mode, const char *format, va_list arguments)
{
    FILE *file = fopen(scratch_path(name), mode);
    ASSERT_THAT(file && vfprintf(file, format, arguments) >= 0 && fclose(file) == 0, "cannot write %s", name);
}

void scratch_append(const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(name, "ae", format, arguments);
    va_end(arguments);
}

void scratch_overwrite(const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(name, "we", format, arguments);
    va_end(arguments);
}

void scratch_replace(const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put(".new", "we", format, arguments);
    va_end(arguments);
    scratch_rename(".new", name);
}

void scratch_rename(const char *from, const char *to)
{
    ASSERT_THAT(rename(scratch_path(from), scratch_path(to)) == 0, "cannot rename %s", from);
}

void scratch_remove(const char *name)
{
    ASSERT_THAT(unlink(scratch_path(name)) == 0, "cannot remove %s", name);
}

void scratch_set_time(const char *name, int64_t seconds)
{
    struct timespec times[2] = {{.tv_sec = seconds}, {.tv_sec = seconds}};
    ASSERT_THAT(utimensat(AT_FDCWD, scratch_path(name), times, 0) == 0, "cannot set the time of %s", name);
}

struct simulation *scratch_simulate(uint64_t seed, const char *format, ...)
{
    static char topology[4096];
    int size = snprintf(topology, sizeof topology, "restart: {limit: 50, backoff: 1ms}\n");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(topology + size, sizeof topology - (size_t)size, format, arguments);
    va_end(arguments);
    return harness_begin(&(struct simulation_config){.topology = topology,
                                                     .folder = folder,
                                                     .seed = seed,
                                                     .workers = 3,
                                                     .max_delay_ns = MILLISECOND_NS,
                                                     .ignores_descriptors = true,
                                                     .has_disk = true,
                                                     .max_disk_ns = 10 * MILLISECOND_NS});
}

const struct outcome *scratch_stop(struct simulation *simulation)
{
    const struct error *failure = job_failure(simulation_job(simulation));
    ASSERT_THAT(!failure, "it failed: %s", failure->message);
    job_stop(simulation_job(simulation), simulation_now(simulation));
    return harness_finish(simulation);
}

/* NULL follows the last. */
static char **sorted_lines(char *text)
{
    char **lines = NULL;
    size_t count = 0;
    while (text)
        *ARRAY_PUSH(lines, count) = strsep(&text, "\n");
    *ARRAY_PUSH(lines, count) = NULL;
    qsort(lines, count - 1, sizeof *lines, string_order);
    return lines;
}

void assert_same_lines(const char *found, const char *expected, const char *what)
{
    char *found_copy = string_copy(found), *expected_copy = string_copy(expected);
    char **got = sorted_lines(found_copy), **wanted = sorted_lines(expected_copy);
    for (size_t i = 0; got[i] || wanted[i]; i++)
        ASSERT_THAT(got[i] && wanted[i] && strcmp(got[i], wanted[i]) == 0, "%s has `%.300s`, not `%.300s`",
                    what, got[i] ? got[i] : "no more", wanted[i] ? wanted[i] : "the end");
    free(got);
    free(wanted);
    free(found_copy);
    free(expected_copy);
}
