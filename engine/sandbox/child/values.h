/* Lua values to and from JSON. These raise Lua errors. `as_bytes` is as SANDBOX_BYTES. */
#ifndef ENGINE_SANDBOX_CHILD_VALUES_H
#define ENGINE_SANDBOX_CHILD_VALUES_H

#include "engine/base/buffer.h"
#include "engine/sandbox/child/lua_api.h"

/* Names the metatable of a table that came as an object without values, and so does not go back as `[]`. */
#define EMPTY_OBJECT "object"

void value_push(lua_State *state, spate_string json, bool as_bytes);

/* Pushes each element of an array, and returns how many. */
int values_push(lua_State *state, spate_string json, bool as_bytes);

/* The value on top, and the whole stack as an array. Both keep the limit on output and run none of the code,
 * not even a finalizer. The text lasts until either is called again. */
spate_string value_to_json(lua_State *state, bool as_bytes);
spate_string values_to_json(lua_State *state, bool as_bytes);

#endif
