#include "engine/sandbox/protocol.h"

#include <unistd.h>

void note_append(struct buffer *buffer, enum note_kind kind, unsigned flags, spate_string text)
{
    struct note_header header = {.kind = kind, .flags = flags, .size = text.size};
    buffer_append(buffer, &header, sizeof header);
    buffer_append(buffer, text.data, text.size);
}

bool note_take(struct note_reader *reader, struct note *note)
{
    *note = (struct note){0};
    size_t left = reader->bytes.size - reader->taken;
    if (left < sizeof note->header)
        return false;
    const char *start = reader->bytes.data + reader->taken;
    memcpy(&note->header, start, sizeof note->header);
    if (left - sizeof note->header < note->header.size)
        return false;
    note->text = (spate_string){start + sizeof note->header, note->header.size};
    reader->taken += sizeof note->header + note->header.size;
    return true;
}

ptrdiff_t note_receive(struct note_reader *reader, int descriptor)
{
    if (reader->taken)
        buffer_consume(&reader->bytes, reader->taken);
    reader->taken = 0;
    ssize_t size = read(descriptor, buffer_reserve(&reader->bytes, SANDBOX_READ_BYTES), SANDBOX_READ_BYTES);
    reader->bytes.size += (size_t)MAX_OF(size, 0);
    return size;
}
