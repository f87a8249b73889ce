#include "operators/formats/encoder.h"

/* An empty string has quotes to tell it from null, and spaces at the ends have them to tell them from
 * padding. */
static inline bool needs_quotes(spate_string text, char delimiter)
{
    if (text.size == 0 || text.data[0] == ' ' || text.data[text.size - 1] == ' ')
        return true;
    bool found = false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        found |= (byte == delimiter) | (byte == '"') | (byte == '\n') | (byte == '\r');
    }
    return found;
}

/* Spreadsheets pass over white space, and Japanese ones also take the full-width signs. */
static bool may_be_formula(spate_string text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    while (text.size > 0 && (unsigned char)text.data[0] <= ' ')
        text.data++, text.size--;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (text.size >= strlen(signs[i]) && memcmp(text.data, signs[i], strlen(signs[i])) == 0)
            return true;
    }
    return false;
}

/* With `escape_formulas` all text has quotes, since a spreadsheet may also divide at other delimiters. */
static void append_cell(struct buffer *buffer, spate_string text, const struct format_options *options)
{
    if (!options->escape_formulas && !needs_quotes(text, options->delimiter[0])) {
        buffer_append(buffer, text.data, text.size);
        return;
    }
    char *start = buffer_reserve(buffer, 2 * text.size + 3), *at = start;
    *at++ = '"';
    if (options->escape_formulas && may_be_formula(text))
        *at++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"')
            *at++ = '"';
        *at++ = text.data[i];
    }
    *at++ = '"';
    buffer->size += (size_t)(at - start);
}

static inline void append_value(struct buffer *buffer, const struct format_options *options,
                                const spate_column *column, uint32_t row)
{
    char *text = buffer_reserve(buffer, FORMATTED_BYTES);
    if (column->type == SPATE_INT) {
        buffer->size += format_int(text, column->ints[row]);
    } else if (column->type == SPATE_FLOAT) {
        buffer->size += format_float(text, column->floats[row]);
    } else if (column->type == SPATE_TIME) {
        buffer->size += format_time(text, column->ints[row]);
    } else if (column->type == SPATE_BOOL) {
        buffer_append_text(buffer, column->bools[row] ? "true" : "false");
    } else if (options->format == FORMAT_CSV) {
        append_cell(buffer, spate_column_string(column, row), options);
    } else {
        spate_string value = spate_column_string(column, row);
        buffer_append(buffer, value.data, value.size);
    }
}

static void append_delimited_row(struct buffer *buffer, const struct format_options *options,
                                 const spate_batch *batch, uint32_t row)
{
    for (uint32_t i = 0; i < options->fields.count; i++) {
        if (i > 0)
            buffer_append_byte(buffer, options->delimiter[0]);
        if (!spate_column_is_null(batch->columns[i], row))
            append_value(buffer, options, batch->columns[i], row);
    }
}

void encode_header(struct buffer *buffer, const struct format_options *options)
{
    if (options->format != FORMAT_CSV || !options->header)
        return;
    for (uint32_t i = 0; i < options->fields.count; i++) {
        const char *name = options->fields.fields[i].name;
        if (i > 0)
            buffer_append_byte(buffer, options->delimiter[0]);
        append_cell(buffer, (spate_string){name, strlen(name)}, options);
    }
    buffer_append_byte(buffer, '\n');
}

void encode_row(struct buffer *buffer, const struct format_options *options, const spate_batch *batch,
                uint32_t row)
{
    if (options->format == FORMAT_JSONL)
        json_append_row(buffer, &options->fields, batch, row);
    else
        append_delimited_row(buffer, options, batch, row);
    buffer_append_byte(buffer, '\n');
}

void encode_rows(struct buffer *buffer, const struct format_options *options, const spate_batch *batch)
{
    for (uint32_t row = 0; row < batch->rows; row++)
        encode_row(buffer, options, batch, row);
}
