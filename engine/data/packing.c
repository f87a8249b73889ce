#include "engine/data/packing.h"

#include "engine/data/batch.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is the little-endian memory layout");

/* The columns follow, then the event times if there are any. */
struct packed_batch {
    uint16_t rows;
    uint16_t width;
    uint32_t has_times;
};

/* Followed by the validity bitmap if there is one, the values, and the text. */
struct packed_column {
    uint8_t type;
    uint8_t has_validity;
};

static size_t validity_bytes(bool has_validity, uint32_t rows)
{
    return has_validity ? (rows + 7) / 8 : 0;
}

static size_t column_packed_size(const spate_column *column, uint32_t rows)
{
    return sizeof(struct packed_column) + validity_bytes(column->validity, rows) +
           column_value_bytes(column->type, rows) + column_text_bytes(column, rows);
}

size_t batch_packed_size(const spate_batch *batch)
{
    size_t size = sizeof(struct packed_batch);
    for (uint32_t i = 0; i < batch->width; i++)
        size += column_packed_size(batch->columns[i], batch->rows);
    return size + (batch->times ? column_packed_size(batch->times, batch->rows) : 0);
}

static char *put(char *at, const void *bytes, size_t size)
{
    return size ? mempcpy(at, bytes, size) : at;
}

static char *put_column(char *at, const spate_column *column, uint32_t rows)
{
    struct packed_column header = {(uint8_t)column->type, column->validity != NULL};
    at = put(at, &header, sizeof header);
    if (column->validity)
        at = put(at, column->validity, validity_bytes(true, rows));
    at = put(at, column->values, column_value_bytes(column->type, rows));
    return put(at, column->text, column_text_bytes(column, rows));
}

void batch_pack(const spate_batch *batch, char *at)
{
    struct packed_batch shape = {(uint16_t)batch->rows, (uint16_t)batch->width, batch->times != NULL};
    at = put(at, &shape, sizeof shape);
    for (uint32_t i = 0; i < batch->width; i++)
        at = put_column(at, batch->columns[i], batch->rows);
    if (batch->times)
        put_column(at, batch->times, batch->rows);
}

bool take_bytes(spate_string *rest, void *target, size_t size)
{
    if (rest->size < size)
        return false;
    if (size)
        memcpy(target, rest->data, size);
    *rest = (spate_string){rest->data + size, rest->size - size};
    return true;
}

static bool take_text(spate_string *rest, spate_column *column, uint32_t rows)
{
    const uint32_t *offsets = column->offsets;
    bool is_bad = offsets[0] != 0 || offsets[rows] > rest->size;
    for (uint32_t row = 0; row < rows; row++)
        is_bad |=
            (offsets[row + 1] < offsets[row]) | (offsets[row + 1] - offsets[row] > SPATE_MAX_VALUE_BYTES);
    if (is_bad)
        return false;
    spate_column_reserve_text(column, offsets[rows]);
    return take_bytes(rest, column->text, offsets[rows]);
}

static bool take_column(spate_string *rest, uint32_t rows, spate_column **result)
{
    struct packed_column header;
    if (!take_bytes(rest, &header, sizeof header) || header.type >= TYPE_COUNT)
        return false;
    spate_column *column = *result = spate_column_new((spate_type)header.type, rows);
    if (header.has_validity && !take_bytes(rest, column_make_validity(column), validity_bytes(true, rows)))
        return false;
    if (!take_bytes(rest, column->values, column_value_bytes(column->type, rows)))
        return false;
    for (uint32_t row = 0; column->type == SPATE_BOOL && row < rows; row++)
        column->bools[row] = column->bools[row] != 0;
    return !spate_type_has_text(column->type) || take_text(rest, column, rows);
}

bool batch_unpack(spate_string *rest, spate_batch **result)
{
    struct packed_batch shape;
    if (!take_bytes(rest, &shape, sizeof shape) || shape.rows == 0 || shape.rows > SPATE_BATCH_ROWS ||
        shape.width > SPATE_MAX_FIELDS)
        return false;
    spate_batch *batch = *result = spate_batch_new(shape.width, shape.rows);
    for (uint32_t i = 0; i < batch->width; i++) {
        if (!take_column(rest, batch->rows, &batch->columns[i]))
            return false;
    }
    return !shape.has_times ||
           (take_column(rest, batch->rows, &batch->times) && batch->times->type == SPATE_TIME);
}
