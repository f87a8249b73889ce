#include "operators/common/stored_row.h"

#include "engine/crypto/seal.h"
#include "engine/data/batch.h"

static size_t null_bytes(uint32_t count)
{
    return (count + 7) / 8;
}

static size_t fixed_bytes(spate_type type)
{
    return type == SPATE_BOOL ? 1 : spate_type_has_text(type) ? sizeof(uint32_t) : sizeof(int64_t);
}

size_t stored_row_size(const spate_batch *batch, uint32_t row, const uint32_t *fields, uint32_t count)
{
    size_t size = null_bytes(count);
    for (uint32_t i = 0; i < count; i++) {
        const spate_column *column = batch->columns[fields ? fields[i] : i];
        if (!spate_column_is_null(column, row))
            size += fixed_bytes(column->type) +
                    (spate_type_has_text(column->type) ? spate_column_string(column, row).size : 0);
    }
    return size;
}

void stored_row_write(char *bytes, const spate_batch *batch, uint32_t row, const uint32_t *fields,
                      uint32_t count)
{
    uint8_t *nulls = memset(bytes, 0, null_bytes(count));
    char *at = bytes + null_bytes(count);
    for (uint32_t i = 0; i < count; i++) {
        const spate_column *column = batch->columns[fields ? fields[i] : i];
        if (spate_column_is_null(column, row)) {
            nulls[i / 8] |= (uint8_t)(1U << i % 8);
        } else if (spate_type_has_text(column->type)) {
            spate_string text = spate_column_string(column, row);
            at = mempcpy(mempcpy(at, &(uint32_t){(uint32_t)text.size}, sizeof(uint32_t)), text.data,
                         text.size);
        } else if (column->type == SPATE_BOOL) {
            *at++ = (char)column->bools[row];
        } else {
            at = mempcpy(at, &column->ints[row], sizeof(int64_t));
        }
    }
}

/* Returns how many bytes the value took, or 0 if they are not there. */
static size_t read_value(const char *at, size_t left, spate_column *column, uint32_t row)
{
    size_t size = fixed_bytes(column->type);
    if (left < size)
        return 0;
    if (column->type == SPATE_BOOL) {
        column->bools[row] = *at != 0;
    } else if (!spate_type_has_text(column->type)) {
        memcpy(&column->ints[row], at, sizeof(int64_t));
    } else {
        uint32_t text_size;
        memcpy(&text_size, at, sizeof text_size);
        if (left - size < text_size)
            return 0;
        spate_column_set_string(column, row, (spate_string){at + size, text_size});
        size += text_size;
    }
    return size;
}

void stored_row_read(spate_string bytes, spate_column *const *columns, uint32_t count, uint32_t row)
{
    size_t at = null_bytes(count);
    for (uint32_t i = 0; i < count; i++) {
        bool is_null = at > bytes.size || (uint8_t)bytes.data[i / 8] >> i % 8 & 1;
        size_t size = is_null ? 0 : read_value(bytes.data + at, bytes.size - at, columns[i], row);
        if (size == 0)
            spate_column_set_null(columns[i], row);
        at += size;
    }
}

static void put_value(spate_row *out, uint32_t field, const spate_column *column)
{
    if (spate_column_is_null(column, 0))
        spate_put_null(out, field);
    else if (spate_type_has_text(column->type))
        spate_put_string(out, field, spate_column_string(column, 0));
    else if (column->type == SPATE_FLOAT)
        spate_put_float(out, field, column->floats[0]);
    else if (column->type == SPATE_BOOL)
        spate_put_bool(out, field, column->bools[0]);
    else if (column->type == SPATE_TIME)
        spate_put_time(out, field, column->ints[0]);
    else
        spate_put_int(out, field, column->ints[0]);
}

void stored_row_put(spate_row *out, spate_string bytes, spate_column *const *scratch, uint32_t count)
{
    stored_row_read(bytes, scratch, count, 0);
    for (uint32_t field = 0; field < count; field++) {
        put_value(out, field, scratch[field]);
        column_set_valid(scratch[field], 0);
    }
}

void stored_row_describe(const spate_schema *schema, struct buffer *text)
{
    for (uint32_t i = 0; i < schema->count; i++)
        buffer_printf(text, "%s%s: %s", i ? ", " : "", schema->fields[i].name,
                      field_type_text(&schema->fields[i]).text);
}
