#include "engine/base/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/buffer.h"

enum {
    MAX_LINE_BYTES = 2048,
    MAX_MARK_BYTES = 64,
};

static char open_prefix[MAX_MARK_BYTES];
static int rows_descriptor = STDOUT_FILENO;

void log_show_passing_line(const char *text)
{
    static atomic_bool is_shown; /* under the stream's lock, which ThreadSanitizer cannot see */
    flockfile(stderr);
    if (text || is_shown)
        fprintf(stderr, "\r%s\033[K", text ? text : "");
    is_shown = text != NULL;
    funlockfile(stderr);
}

static void write_line(const char *prefix, const char *format, va_list arguments) VPRINTF_LIKE(2);

static void write_line(const char *prefix, const char *format, va_list arguments)
{
    char text[MAX_LINE_BYTES];
    vsnprintf(text, sizeof text, format, arguments);

    struct buffer line = {0};
    buffer_append_text(&line, prefix);
    buffer_append_printable(&line, text, strlen(text));
    buffer_append_byte(&line, '\n');
    flockfile(stderr);
    log_show_passing_line(NULL);
    fwrite(line.data, 1, line.size, stderr);
    funlockfile(stderr);
    buffer_fini(&line);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(open_prefix, format, arguments);
    va_end(arguments);
}

void log_private_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("", format, arguments);
    va_end(arguments);
}

int log_mark_open_lines(const char *mark)
{
    /* The line break ends whatever a library has left unfinished. */
    snprintf(open_prefix, sizeof open_prefix, "\n%s", mark);
    rows_descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (rows_descriptor < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    return 0;
}

int log_rows_descriptor(void)
{
    return rows_descriptor;
}
