#include "engine/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/base/buffer.h"

enum {
    MAX_LINE_BYTES = 2048
};

void log_line(const char *format, ...)
{
    char text[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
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
