#include "worker/supervisor/private_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/data/convert.h"

struct private_log *private_log_new(const char *worker_folder, const char *worker, const char *topology)
{
    struct private_log *log = memory_new(1, sizeof *log);
    log->path = string_format("%s/protected.log", worker_folder);
    log->place = string_format("%s on worker '%s'", log->path, worker);
    log->topology = string_copy(topology);
    log->mark = string_format("%016" PRIx64 "%016" PRIx64, entropy_next(), entropy_next());
    return log;
}

void private_log_free(struct private_log *log)
{
    if (!log)
        return;
    free(log->path);
    free(log->place);
    free(log->topology);
    free(log->mark);
    free(log);
}

/* These two return 0, or else errno. */
static int make_room(const char *path, size_t size)
{
    struct stat file;
    if (stat(path, &file) != 0 || (size_t)file.st_size + size <= PRIVATE_LOG_MAX_BYTES)
        return 0;
    char *earlier = string_format("%s.1", path);
    int problem = rename(path, earlier) != 0 ? errno : 0;
    free(earlier);
    return problem;
}

static int store(const char *path, const struct buffer *lines)
{
    int problem = make_room(path, lines->size);
    if (problem)
        return problem;
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return errno;
    problem = file_write_all(descriptor, lines->data, lines->size) ? errno : 0;
    close(descriptor);
    return problem;
}

static void keep_line(struct private_log *log, const char *line, size_t size, struct buffer *kept)
{
    char time[FORMATTED_BYTES];
    int64_t now_ns = clock_wall_ns();
    buffer_append(kept, time, format_time(time, now_ns - now_ns % MILLISECOND_NS));
    buffer_printf(kept, " %s: ", log->topology);
    buffer_append(kept, line, MIN_OF(size, PRIVATE_LOG_MAX_LINE_BYTES));
    buffer_append_byte(kept, '\n');
    log->kept_count++;
}

static void tell_count(struct private_log *log, struct buffer *open_lines)
{
    log->told_count = log->kept_count;
    buffer_printf(open_lines, "spate: %" PRIu64 " %s may quote protected rows %s in %s\n", log->kept_count,
                  log->kept_count == 1 ? "message that" : "messages that",
                  log->kept_count == 1 ? "is" : "are", log->place);
}

void private_log_sift(struct private_log *log, const char *text, size_t size, struct buffer *open_lines)
{
    struct buffer kept = {0};
    size_t mark_size = strlen(log->mark);
    for (size_t at = 0, line_size; at < size; at += line_size + 1) {
        const char *line = text + at, *newline = memchr(line, '\n', size - at);
        line_size = newline ? (size_t)(newline - line) : size - at;
        if (newline && line_size >= mark_size && memcmp(line, log->mark, mark_size) == 0)
            buffer_append(open_lines, line + mark_size, line_size + 1 - mark_size);
        else if (line_size > 0)
            keep_line(log, line, line_size, &kept);
    }
    int problem = kept.size > 0 ? store(log->path, &kept) : 0;
    if (problem && !log->has_told_of_loss)
        buffer_printf(open_lines, "spate: warning: messages are lost, since %s cannot be written: %s\n",
                      log->place, strerror(problem));
    log->has_told_of_loss |= problem != 0;
    if (kept.size > 0 && log->kept_count >= 10 * log->told_count)
        tell_count(log, open_lines);
    buffer_fini(&kept);
}

void private_log_end(struct private_log *log, struct buffer *open_lines)
{
    if (log->kept_count > log->told_count)
        tell_count(log, open_lines);
}
