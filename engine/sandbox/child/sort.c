/* A merge sort for `table.sort`. Lua's own takes pivots from the clock once a partition turns out uneven, so
 * equal elements would end up in a different order each time. */
#include <limits.h>

#include "engine/sandbox/child/library.h"

/* Places on the stack. */
enum {
    LIST = 1,
    COMPARISON,
    SPARE,
};

/* Whether the value on top belongs before the one under it. */
static bool top_is_less(lua_State *state)
{
    if (lua.lua_type(state, COMPARISON) == LUA_TNIL)
        return lua.lua_compare(state, -1, -2, LUA_OPLT);
    lua.lua_pushvalue(state, COMPARISON);
    lua.lua_pushvalue(state, -2);
    lua.lua_pushvalue(state, -4);
    lua.lua_call(state, 2, 1);
    bool is_less = lua.lua_toboolean(state, -1);
    lua.lua_pop(state, 1);
    return is_less;
}

static void merge(lua_State *state, lua_Integer first, lua_Integer middle, lua_Integer end)
{
    lua_Integer left_count = middle - first;
    for (lua_Integer i = 0; i < left_count; i++) {
        lua.lua_geti(state, LIST, first + i);
        lua.lua_rawseti(state, SPARE, i + 1);
    }
    for (lua_Integer left = 1, right = middle, to = first; left <= left_count; to++) {
        lua.lua_rawgeti(state, SPARE, left);
        if (right < end)
            lua.lua_geti(state, LIST, right);
        if (right < end && top_is_less(state)) {
            right++;
        } else {
            lua.lua_settop(state, SPARE + 1);
            left++;
        }
        lua.lua_seti(state, LIST, to);
        lua.lua_settop(state, SPARE);
    }
}

int stable_sort(lua_State *state)
{
    lua.luaL_checktype(state, LIST, LUA_TTABLE);
    lua.lua_settop(state, COMPARISON);
    if (lua.lua_type(state, COMPARISON) != LUA_TNIL)
        lua.luaL_checktype(state, COMPARISON, LUA_TFUNCTION);
    lua_Integer count = lua.luaL_len(state, LIST);
    if (count >= INT_MAX)
        return lua.luaL_argerror(state, LIST, "array too big");
    lua.lua_newtable(state);
    for (lua_Integer width = 1; width < count; width *= 2)
        for (lua_Integer first = 1; first + width <= count; first += 2 * width)
            merge(state, first, first + width, MIN_OF(first + 2 * width, count + 1));
    return 0;
}
