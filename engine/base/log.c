#include "engine/base/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/buffer.h"

enum {
    MAX_LINE_BYTES = 2048,
    MAX_MARK_BYTES = 64,
};

static char open_prefix[MAX_MARK_BYTES];
static int rows_descriptor = STDOUT_FILENO;

static void write_line(const char *prefix, const char *format, va_list arguments) VPRINTF_LIKE(2);

static void write_line(const char *prefix, const char *format, va_list arguments)
{
    char text[MAX_LINE_BYTES];
    vsnprintf(text, sizeof text, format, arguments);

    struct buffer line = {0};
    buffer_append_text(&line, prefix);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            buffer_printf(&line, "\\x%02x", *at);
        else
            buffer_append_byte(&line, (char)*at);
    }
    buffer_append_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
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
