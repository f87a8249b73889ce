#include <math.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"

static void append_hex_escape(struct buffer *buffer, const char *prefix, unsigned char byte)
{
    static const char hex[] = "0123456789abcdef";
    buffer_append_text(buffer, prefix);
    buffer_append_byte(buffer, hex[byte >> 4]);
    buffer_append_byte(buffer, hex[byte & 15]);
}

static void append_escape(struct buffer *buffer, char byte)
{
    static const char bytes[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = memchr(bytes, byte, sizeof bytes - 1);
    if (found)
        buffer_append(buffer, (char[]){'\\', letters[found - bytes]}, 2);
    else
        append_hex_escape(buffer, "\\u00", (unsigned char)byte);
}

static void append_escaped(struct buffer *buffer, spate_string text)
{
    for (size_t done = 0; done < text.size;) {
        const char *at = text.data + done;
        size_t plain = (size_t)(json_skip_plain(at, text.data + text.size) - at);
        buffer_append(buffer, at, plain);
        done += plain;
        if (done < text.size)
            append_escape(buffer, text.data[done++]);
    }
}

void json_append_string(struct buffer *buffer, spate_string text)
{
    buffer_append_byte(buffer, '"');
    append_escaped(buffer, text);
    buffer_append_byte(buffer, '"');
}

void json_append_bytes(struct buffer *buffer, spate_string bytes)
{
    buffer_append_byte(buffer, '"');
    for (size_t done = 0; done < bytes.size;) {
        size_t valid = utf8_valid_prefix((spate_string){bytes.data + done, bytes.size - done});
        append_escaped(buffer, (spate_string){bytes.data + done, valid});
        done += valid;
        if (done < bytes.size)
            append_hex_escape(buffer, "\\udc", (unsigned char)bytes.data[done++]);
    }
    buffer_append_byte(buffer, '"');
}

/* In valid JSON a line break can only be white space. */
static void append_on_one_line(struct buffer *buffer, spate_string json)
{
    char *text = buffer_reserve(buffer, json.size);
    for (size_t i = 0; i < json.size; i++)
        text[i] = (char)(json.data[i] == '\n' || json.data[i] == '\r' ? ' ' : json.data[i]);
    buffer->size += json.size;
}

void json_append_value(struct buffer *buffer, const spate_column *column, uint32_t row)
{
    if (spate_column_is_null(column, row) ||
        (column->type == SPATE_FLOAT && !isfinite(column->floats[row]))) {
        buffer_append_text(buffer, "null");
        return;
    }
    char *text = buffer_reserve(buffer, FORMATTED_BYTES);
    switch (column->type) {
    case SPATE_INT:
        buffer->size += format_int(text, column->ints[row]);
        break;
    case SPATE_FLOAT:
        buffer->size += format_float(text, column->floats[row]);
        break;
    case SPATE_BOOL:
        buffer_append_text(buffer, column->bools[row] ? "true" : "false");
        break;
    case SPATE_TIME:
        text[0] = '"';
        buffer->size += 1 + format_time(text + 1, column->ints[row]);
        buffer_append_byte(buffer, '"');
        break;
    case SPATE_STRING:
        json_append_string(buffer, spate_column_string(column, row));
        break;
    case SPATE_BYTES:
        json_append_bytes(buffer, spate_column_string(column, row));
        break;
    case SPATE_JSON:
        append_on_one_line(buffer, spate_column_string(column, row));
        break;
    }
}

void json_append_masked_row(struct buffer *buffer, const spate_schema *schema, const spate_batch *batch,
                            uint32_t row, const char *(*mask_of)(const spate_field *field))
{
    buffer_append_byte(buffer, '{');
    for (uint32_t i = 0; i < schema->count; i++) {
        if (i > 0)
            buffer_append_byte(buffer, ',');
        json_append_string(buffer, (spate_string){schema->fields[i].name, strlen(schema->fields[i].name)});
        buffer_append_byte(buffer, ':');
        const char *mask = mask_of ? mask_of(&schema->fields[i]) : NULL;
        if (mask)
            json_append_string(buffer, spate_text(mask));
        else
            json_append_value(buffer, batch->columns[i], row);
    }
    buffer_append_byte(buffer, '}');
}

void json_append_row(struct buffer *buffer, const spate_schema *schema, const spate_batch *batch,
                     uint32_t row)
{
    json_append_masked_row(buffer, schema, batch, row, NULL);
}
