/* Rows as bytes, for keeping in state: a bit for each null, then each other value. A bool takes a byte, text
 * its size in four bytes and then itself, and the rest eight bytes. */
#ifndef OPERATORS_COMMON_STORED_ROW_H
#define OPERATORS_COMMON_STORED_ROW_H

#include <spate.h>

#include "engine/base/buffer.h"

/* `fields` picks `count` columns; NULL takes the first `count`. Equal values give equal bytes. */
size_t stored_row_size(const spate_batch *batch, uint32_t row, const uint32_t *fields, uint32_t count);
void stored_row_write(char *bytes, const spate_batch *batch, uint32_t row, const uint32_t *fields,
                      uint32_t count);

/* Sets one row of `count` columns that have the types of those it came from. Rows must be set in order. Bytes
 * that are cut short give nulls. */
void stored_row_read(spate_string bytes, spate_column *const *columns, uint32_t count, uint32_t row);

/* Sets the first `count` fields of `out`, by way of row 0 of `scratch`, whose columns have their types. */
void stored_row_put(spate_row *out, spate_string bytes, spate_column *const *scratch, uint32_t count);

/* The names and types, for spate_plan_state_layout. */
void stored_row_describe(const spate_schema *schema, struct buffer *text);

#endif
