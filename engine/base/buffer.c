#include "engine/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/base/memory.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->capacity = MAX_OF(buffer->size + extra, MAX_OF(buffer->capacity * 2, 192));
    buffer->data = memory_resize(buffer->data, 1, buffer->capacity + BUFFER_PADDING);
}

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0)
        return;
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)size + 1), (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void buffer_append_printable(struct buffer *buffer, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = text[i];
        unsigned char next = i + 1 < size ? text[i + 1] : 0;
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(buffer, "\\x%02x", byte);
        else if (byte == 0xc2 && next >= 0x80 && next <= 0x9f) /* U+0080 to U+009F are controls too */
            buffer_printf(buffer, "\\u%04x", (unsigned char)text[++i]);
        else
            buffer_append_byte(buffer, text[i]);
    }
}
