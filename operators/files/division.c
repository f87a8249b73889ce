#include "operators/files/division.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/memory.h"
#include "engine/data/digits.h"
#include "operators/files/sighting.h"

enum {
    PARTS_PER_TASK = 8 /* so that scaling has some to move */
};

static bool is_plain(const struct read_options *options, const char *path)
{
    struct source *source = source_open(path, options->encoding, format_is_raw(&options->format), NULL);
    bool plain = source && source_read(source, NULL) == SOURCE_READ && source_is_plain(source);
    source_close(source);
    return plain;
}

struct file_part division_plan(spate_task *task, const char *path)
{
    const struct read_options *options = spate_options(task);
    uint32_t tasks = options->dividing_tasks;
    if (tasks < 2 || spate_task_origin(task)->start != SPATE_START_FRESH)
        return (struct file_part){0};
    struct sighting file = sight_path(path);
    uint32_t count =
        (uint32_t)MIN_OF(file.size / (uint64_t)options->part_bytes, (uint64_t)tasks * PARTS_PER_TASK);
    count -= count > tasks ? count % tasks : 0;
    /* Another task may have seen a file before a change since the start, and so have left it whole. */
    if (count < 2 || file.modified_ns >= spate_start_time(task) || !is_plain(options, path))
        return (struct file_part){0};
    return (struct file_part){.file_size = file.size, .count = count};
}

/* Paths are absolute, so none begins like this. */
char *division_name(const char *path, struct file_part part)
{
    return string_format("%" PRIu32 ":%" PRIu32 ":%" PRIu64 ":%s", part.index, part.count, part.file_size,
                         path);
}

const char *division_parse_name(const char *name, struct file_part *part)
{
    uint64_t numbers[3] = {0};
    const char *at = name, *end = name + strlen(name);
    for (size_t i = 0; i < COUNT_OF(numbers); i++, at++) {
        if (!is_digit(*at))
            return name;
        at = take_digits(at, end, &numbers[i]);
        if (*at != ':')
            return name;
    }
    *part = (struct file_part){numbers[2], (uint32_t)numbers[0], (uint32_t)numbers[1]};
    return at;
}
