/* The limits that the child keeps itself. Passing one ends the process, so the code cannot catch it. */
#ifndef ENGINE_SANDBOX_CHILD_GUARD_H
#define ENGINE_SANDBOX_CHILD_GUARD_H

#include "engine/sandbox/child/lua_api.h"
#include "engine/sandbox/sandbox.h"

/* An empty state with that much memory. The name, which is for messages, is borrowed. */
lua_State *guard_new_state(const char *name, const struct sandbox_limits *limits);

/* Keeps `pcall` and its like, which must have been opened, from catching Lua's own limits. */
void guard_protected_calls(lua_State *state);

/* Each of these returns only if the limit has not been passed. */
void guard_check_memory(void);
void guard_check_output(size_t bytes);
void guard_check_fetches(uint32_t count);
void guard_check_error(lua_State *state, int index);

#endif
