#include "worker/supervisor/lines.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/base/buffer.h"
#include "engine/base/memory.h"

enum {
    READ_BYTES =
        60 << 10 /* with the rest of an earlier line, this usually fits in one segment of a session */
};

struct lines {
    uv_poll_t poll;
    int descriptor;
    bool is_closed; /* by the writer */
    struct buffer pending;
    lines_handler *on_lines;
    void *context;
};

static void pass_on(struct lines *lines, size_t size)
{
    if (size == 0)
        return;
    lines->on_lines(lines->context, lines->pending.data, size);
    buffer_consume(&lines->pending, size);
}

static ssize_t read_some(struct lines *lines)
{
    char *fresh = buffer_reserve(&lines->pending, READ_BYTES);
    ssize_t size;
    while ((size = read(lines->descriptor, fresh, READ_BYTES)) < 0 && errno == EINTR)
        continue;
    if (size <= 0) {
        lines->is_closed = size == 0 || errno != EAGAIN;
        return 0;
    }
    lines->pending.size += (size_t)size;
    const char *newline = memrchr(fresh, '\n', (size_t)size);
    if (newline)
        pass_on(lines, (size_t)(newline + 1 - lines->pending.data));
    else if (lines->pending.size > LINES_MAX_LINE_BYTES)
        pass_on(lines, lines->pending.size);
    return size;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct lines *lines = poll->data;
    read_some(lines);
    if (lines->is_closed)
        uv_poll_stop(poll);
}

struct lines *lines_new(uv_loop_t *loop, int descriptor, lines_handler *on_lines, void *context)
{
    struct lines *lines = memory_new(1, sizeof *lines);
    *lines = (struct lines){.descriptor = descriptor, .on_lines = on_lines, .context = context};
    if (uv_poll_init(loop, &lines->poll, descriptor) != 0) /* this also makes it non-blocking */
        abort();
    lines->poll.data = lines;
    lines_pause(lines, false);
    return lines;
}

void lines_pause(struct lines *lines, bool is_paused)
{
    if (is_paused || lines->is_closed)
        uv_poll_stop(&lines->poll);
    else if (!uv_is_active((uv_handle_t *)&lines->poll))
        uv_poll_start(&lines->poll, UV_READABLE, on_readable);
}

static void on_closed(uv_handle_t *poll)
{
    struct lines *lines = poll->data;
    buffer_fini(&lines->pending);
    free(lines);
}

void lines_catch_up(struct lines *lines)
{
    int left = 0;
    ioctl(lines->descriptor, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read_some(lines)) > 0;)
        left -= (int)size;
}

void lines_end(struct lines *lines, bool keeps_unfinished_line)
{
    lines_catch_up(lines);
    if (keeps_unfinished_line)
        pass_on(lines, lines->pending.size);
    uv_close((uv_handle_t *)&lines->poll, on_closed);
    close(lines->descriptor);
}
