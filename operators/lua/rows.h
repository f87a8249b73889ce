/* Rows as the code's arguments, and its results as rows. */
#ifndef OPERATORS_LUA_ROWS_H
#define OPERATORS_LUA_ROWS_H

#include <spate.h>

#include "engine/base/buffer.h"

/* Zero is valid but for the schemas, which are borrowed. */
struct lua_rows {
    const spate_schema *input, *output;
    struct buffer arguments, unescaped;
};

/* The text lasts until the next call. */
spate_string lua_rows_arguments(struct lua_rows *rows, const spate_tuple *tuple);

/* Emits all the rows of the result, which is valid JSON, or else rejects the tuple. */
int lua_rows_emit(struct lua_rows *rows, const spate_tuple *tuple, spate_string result);

void lua_rows_fini(struct lua_rows *rows);

#endif
