#include "engine/sandbox/child/guard.h"

#include <stdlib.h>

#include "engine/base/units.h"
#include "engine/sandbox/child/channel.h"

static const char *code_name;
static struct sandbox_limits allowed;

static size_t used_bytes;
static struct {
    const void *block;
    size_t size; /* 0 if nothing has been refused */
} refused;

static _Noreturn void break_for_memory(void)
{
    channel_break("%s: passed its memory limit of %s", code_name,
                  format_size((int64_t)allowed.memory_bytes).text);
}

/* After a refusal Lua collects its garbage and asks again. Anything else means that it has raised an error.
 */
static bool may_grow(const void *block, size_t old_size, size_t size)
{
    bool fits = size - old_size <= allowed.memory_bytes - used_bytes;
    if (refused.size && !(fits && refused.block == block && refused.size == size))
        break_for_memory();
    refused.block = block;
    refused.size = fits ? 0 : size;
    return fits;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    (void)context;
    if (!block)
        old_size = 0; /* Lua passes the type there */
    if (size > old_size && !may_grow(block, old_size, size))
        return NULL;
    used_bytes += size - old_size;
    if (!size) {
        free(block);
        return NULL;
    }
    void *moved = block ? realloc(block, size) : malloc(size);
    if (!moved)
        break_for_memory();
    return moved;
}

void guard_check_memory(void)
{
    if (refused.size)
        break_for_memory();
}

void guard_check_output(size_t bytes)
{
    if (bytes > allowed.output_bytes)
        channel_break("%s: passed its output limit of %s", code_name,
                      format_size((int64_t)allowed.output_bytes).text);
}

void guard_check_fetches(uint32_t count)
{
    if (count > allowed.fetches)
        channel_break("%s: passed its fetch limit of %u", code_name, allowed.fetches);
}

/* Lua reports its own limits as ordinary errors, which only their text tells apart. */
static void check_message(const char *message)
{
    guard_check_memory();
    if (strstr(message, "stack overflow"))
        channel_break("%s: passed the recursion limit (%s)", code_name, message);
    if (strstr(message, "resulting string too large"))
        break_for_memory();
}

void guard_check_error(lua_State *state, int index)
{
    check_message(lua.lua_type(state, index) == LUA_TSTRING ? string_at(state, index).data : "");
}

/* An error in a finalizer becomes a warning. */
static void on_warning(void *context, const char *message, int is_continued)
{
    (void)context, (void)is_continued;
    check_message(message);
}

lua_State *guard_new_state(const char *name, const struct sandbox_limits *limits)
{
    code_name = name;
    allowed = *limits;
    lua_State *state = lua.lua_newstate(allocate, NULL);
    if (!state)
        break_for_memory();
    lua.lua_setwarnf(state, on_warning, NULL);
    return state;
}

/* Its upvalue, if it has one, is the code's own handler. */
static int handle_error(lua_State *state)
{
    guard_check_error(state, 1);
    if (lua.lua_type(state, lua_upvalueindex(1)) == LUA_TFUNCTION) {
        lua.lua_pushvalue(state, lua_upvalueindex(1));
        lua.lua_insert(state, 1);
        lua.lua_call(state, 1, 1);
    }
    return 1;
}

/* It wraps `xpcall`, whose handler sees an error before a `__close` can replace it. */
static int guarded_pcall(lua_State *state)
{
    lua.luaL_checkany(state, 1);
    lua.lua_pushcfunction(state, handle_error);
    lua.lua_insert(state, 2);
    return call_wrapped(state);
}

static int guarded_xpcall(lua_State *state)
{
    lua.luaL_checktype(state, 2, LUA_TFUNCTION);
    lua.lua_pushvalue(state, 2);
    lua.lua_pushcclosure(state, handle_error, 1);
    lua.lua_copy(state, -1, 2);
    lua.lua_pop(state, 1);
    return call_wrapped(state);
}

/* For functions that return false and an error. */
static int guarded_coroutine_call(lua_State *state)
{
    int count = call_wrapped(state);
    if (count == 2 && !lua.lua_toboolean(state, -2))
        guard_check_error(state, -1);
    return count;
}

void guard_protected_calls(lua_State *state)
{
    lua.lua_getglobal(state, LUA_GNAME);
    lua.lua_getfield(state, -1, "xpcall");
    lua.lua_setfield(state, -2, "pcall");
    wrap_member(state, "pcall", guarded_pcall);
    wrap_member(state, "xpcall", guarded_xpcall);
    lua.lua_getglobal(state, LUA_COLIBNAME);
    wrap_member(state, "resume", guarded_coroutine_call);
    wrap_member(state, "close", guarded_coroutine_call);
    lua.lua_pop(state, 2);
}
