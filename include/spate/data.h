/* Types, columns and batches. Part of spate.h. */
#ifndef SPATE_DATA_H
#define SPATE_DATA_H

#include <string.h>

#include "base.h"

SPATE_BEGIN_DECLARATIONS

/* ---- Values ---- */

typedef enum spate_type {
    SPATE_INT,
    SPATE_FLOAT,
    SPATE_BOOL,
    SPATE_STRING, /* UTF-8 */
    SPATE_BYTES,
    SPATE_TIME, /* nanoseconds since the Unix epoch, UTC */
    SPATE_JSON, /* the text of one JSON value */
} spate_type;

/* Borrowed bytes, not terminated by a zero. */
typedef struct spate_string {
    const char *data;
    size_t size;
} spate_string;

static inline spate_string spate_bytes(const void *data, size_t size)
{
    spate_string bytes = {(const char *)data, size};
    return bytes;
}

/* A C string, without its zero. NULL is empty. */
static inline spate_string spate_text(const char *text)
{
    return text ? spate_bytes(text, strlen(text)) : spate_bytes("", 0);
}

static inline bool spate_string_equals(spate_string one, spate_string other)
{
    return one.size == other.size && (one.size == 0 || memcmp(one.data, other.data, one.size) == 0);
}

/* The arguments for "%.*s". */
#define SPATE_STRING_ARGS(string) (int)(string).size, (string).data

typedef struct spate_field {
    const char *name;
    spate_type type;
    /* Set where the values are ciphertext, or say who sealed the row. They can be passed on, with
     * spate_plan_add_fields and spate_put_tuple. */
    const struct spate_seal *seal;
} spate_field;

typedef struct spate_schema {
    uint32_t count;
    const spate_field *fields;
} spate_schema;

const char *spate_type_name(spate_type type);

/* The field's index, or -1. */
int spate_schema_find(const spate_schema *schema, const char *name);

static inline bool spate_type_has_text(spate_type type)
{
    return type == SPATE_STRING || type == SPATE_BYTES || type == SPATE_JSON;
}

/* ---- Columns and batches ----
 * Both are reference counted. Write only to one that you made and have not yet emitted or shared. */

/* Arrow's layout, except that a bool takes a byte. The value under a null is readable and means nothing. */
typedef struct spate_column {
    spate_type type;
    uint32_t capacity; /* rows */
    uint8_t *validity; /* bit `row` is clear for a null; NULL when there are none */
    union {
        void *values;
        int64_t *ints; /* int, time */
        double *floats;
        uint8_t *bools;    /* 0 or 1 */
        uint32_t *offsets; /* string, bytes, json: a row's text is [offsets[row], offsets[row + 1]), from 0 */
    };
    char *text;
    size_t text_capacity;
} spate_column;

typedef struct spate_batch {
    uint32_t rows;
    uint32_t width;
    spate_column **columns; /* the batch owns one reference to each */
    /* Each row's event time, or NULL where the stream has none. A null marks a late row, which keeps its
     * time. */
    spate_column *times;
} spate_batch;

spate_column *spate_column_new(spate_type type, uint32_t capacity);
spate_column *spate_column_ref(const spate_column *column);
void spate_column_unref(spate_column *column);

/* Makes `text` hold at least `size` bytes, keeping those in it. */
void spate_column_reserve_text(spate_column *column, size_t size);

/* The rows of a column with text must be set in order, nulls too. */
void spate_column_set_string(spate_column *column, uint32_t row, spate_string value);
void spate_column_set_null(spate_column *column, uint32_t row);

/* A new column of the listed rows, which may repeat. */
spate_column *spate_column_take(const spate_column *column, const uint16_t *rows, uint32_t count);

static inline bool spate_column_is_null(const spate_column *column, uint32_t row)
{
    return column->validity && !(column->validity[row / 8] >> (row % 8) & 1);
}

static inline spate_string spate_column_string(const spate_column *column, uint32_t row)
{
    return spate_bytes(column->text + column->offsets[row], column->offsets[row + 1] - column->offsets[row]);
}

/* A batch whose columns are NULL, for the caller to set. */
spate_batch *spate_batch_new(uint32_t width, uint32_t rows);

/* A batch of no rows, with an empty column of `capacity` for each field. */
spate_batch *spate_batch_new_for(const spate_schema *schema, uint32_t capacity);
spate_batch *spate_batch_ref(const spate_batch *batch);
void spate_batch_unref(spate_batch *batch);

/* A new batch of the listed rows, with their event times. */
spate_batch *spate_batch_take(const spate_batch *batch, const uint16_t *rows, uint32_t count);
spate_batch *spate_batch_slice(const spate_batch *batch, uint32_t first, uint32_t count);

SPATE_END_DECLARATIONS
#endif
