#include "engine/sandbox/child/channel.h"

#include <errno.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"

/* Small enough that the parent works on some results while the next are computed. */
enum {
    MAX_HELD_BYTES = 16 << 10
};

static struct note_reader incoming;
static struct buffer held;
static int64_t held_since_ns;

static void flush(void)
{
    for (size_t sent = 0; sent < held.size;) {
        ssize_t size = write(SANDBOX_CHANNEL, held.data + sent, held.size - sent);
        if (size < 0 && errno != EINTR)
            _exit(0);
        sent += (size_t)MAX_OF(size, 0);
    }
    held.size = 0;
    held_since_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
}

struct note channel_receive(void)
{
    struct note note;
    while (!note_take(&incoming, &note)) {
        flush();
        ptrdiff_t size = note_receive(&incoming, SANDBOX_CHANNEL);
        if (size == 0 || (size < 0 && errno != EINTR))
            _exit(0);
    }
    return note;
}

void channel_send(enum note_kind kind, spate_string text, bool may_hold)
{
    note_append(&held, kind, 0, text);
    /* The parent counts a call's time from the last result that it saw, so none is held past a clock tick. */
    if (!may_hold || held.size >= MAX_HELD_BYTES || clock_read_ns(CLOCK_MONOTONIC_COARSE) != held_since_ns)
        flush();
}

void channel_break(const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    channel_send(NOTE_BROKEN,
                 (spate_string){error.message, strnlen(error.message, SANDBOX_MAX_MESSAGE_BYTES)}, false);
    _exit(0);
}
