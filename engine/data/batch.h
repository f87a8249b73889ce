/* What the engine needs of columns and batches beyond spate.h. */
#ifndef ENGINE_DATA_BATCH_H
#define ENGINE_DATA_BATCH_H

#include <spate.h>

#include "engine/base/common.h"

enum {
    TYPE_COUNT = SPATE_JSON + 1
};

/* The size of `values` for this many rows. */
static inline size_t column_value_bytes(spate_type type, uint32_t rows)
{
    if (spate_type_has_text(type))
        return ((size_t)rows + 1) * sizeof(uint32_t);
    return type == SPATE_BOOL ? rows : (size_t)rows * sizeof(int64_t);
}

static inline size_t column_text_bytes(const spate_column *column, uint32_t rows)
{
    return spate_type_has_text(column->type) ? column->offsets[rows] : 0;
}

/* The validity bitmap, made with every row valid if there was none. Its size is a multiple of 8 bytes. */
uint8_t *column_make_validity(spate_column *column);

/* Undoes spate_column_set_null. */
static inline void column_set_valid(spate_column *column, uint32_t row)
{
    if (column->validity)
        column->validity[row / 8] |= (uint8_t)(1U << (row % 8));
}

/* In a column of event times. Unlike a null, it keeps the value. */
static inline void column_mark_late(spate_column *times, uint32_t row)
{
    column_make_validity(times)[row / 8] &= (uint8_t) ~(1U << (row % 8));
}

spate_column *column_slice(const spate_column *column, uint32_t first, uint32_t count);

/* The memory that the column holds on to, used or not. */
size_t column_footprint(const spate_column *column);

/* The bytes that the rows take, which is what they cost in credit. At least one a row. */
size_t batch_bytes(const spate_batch *batch);
size_t batch_footprint(const spate_batch *batch);

/* A batch that shares the listed columns (the first `count` if `fields` is NULL), and the event times. */
spate_batch *batch_project(const spate_batch *batch, const uint32_t *fields, uint32_t count);

/* Whether the batch has the schema's columns, each with room for its rows, and no more rows than a batch may.
 */
bool batch_matches(const spate_batch *batch, const spate_schema *schema);

unsigned batch_references(const spate_batch *batch);

/* ---- Guarding against the mistakes of operators from libraries ---- */

/* The task of such an operator, while this thread runs it. */
extern _Thread_local spate_task *batch_guarded_task;

/* Fails that task. Without one the mistake is the engine's own, and ends the process. */
void batch_blame(const char *function, const char *problem) __attribute__((cold));

/* NULL, or what is wrong with the first rows, or with one. It completes "the field ...". */
const char *column_problem(const spate_column *column, uint32_t rows);
const char *column_offsets_problem(const spate_column *column, uint32_t row);

/* The type with this name, or false. */
bool type_from_name(const char *name, spate_type *type);

/* Between places that have SPATE_PADDING after them. A fixed size compiles to a few moves and no call. */
static inline void copy_padded(char *to, const char *from, size_t size)
{
    if (LIKELY(size <= 16))
        memcpy(to, from, 16);
    else if (size <= 48)
        memcpy(to, from, 48);
    else
        memcpy(to, from, size);
}

#endif
