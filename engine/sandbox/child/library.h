/* The globals that code sees: Lua's libraries without what reaches outside or differs from run to run. */
#ifndef ENGINE_SANDBOX_CHILD_LIBRARY_H
#define ENGINE_SANDBOX_CHILD_LIBRARY_H

#include "engine/sandbox/child/lua_api.h"

void library_open(lua_State *state);

/* As luaL_tolstring, but without addresses. */
void library_push_text(lua_State *state, int index);

/* These take the place of `pairs`, `next` and `table.sort`. */
void ordered_keys_open(lua_State *state);
int stable_sort(lua_State *state);

#endif
