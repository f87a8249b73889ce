/* The child's life: it confines itself, loads the code, and answers calls until its parent has gone. */
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/sandbox/child/channel.h"
#include "engine/sandbox/child/confine.h"
#include "engine/sandbox/child/guard.h"
#include "engine/sandbox/child/library.h"
#include "engine/sandbox/child/values.h"

/* What stays at the bottom of Lua's stack. */
enum {
    HANDLER = 1,
    FUNCTION,
};

static struct sandbox_limits limits;
static char *chunk_name; /* the name after a "=", which has Lua show it as it is */
static const char *name;

static struct {
    struct note note;
    bool as_bytes;
    bool may_fetch; /* a finalizer can run at any time, even while a note is being read */
    uint32_t fetches;
    spate_string result;
} call;

static int push_answer(lua_State *state)
{
    struct note note = channel_receive();
    if (note.header.kind == NOTE_ANSWER) {
        value_push(state, note.text, call.as_bytes);
        return 1;
    }
    lua.luaL_where(state, 2);
    lua.lua_pushlstring(state, note.text.data, note.text.size);
    lua.lua_concat(state, 2);
    return lua.lua_error(state);
}

static int fetch(lua_State *state)
{
    if (!call.may_fetch)
        return lua.luaL_error(state, "'fetch' works only while the function is being called");
    guard_check_memory();
    spate_string arguments = values_to_json(state, call.as_bytes);
    guard_check_fetches(++call.fetches);
    channel_send(NOTE_FETCH, arguments, false);
    call.may_fetch = false;
    lua.lua_pushcfunction(state, push_answer);
    int status = lua.lua_pcall(state, 0, 1, 0);
    call.may_fetch = true;
    return status == LUA_OK ? 1 : lua.lua_error(state);
}

static int describe_error(lua_State *state)
{
    guard_check_error(state, 1);
    library_push_text(state, 1);
    if (lua.lua_type(state, 1) == LUA_TTABLE && lua.luaL_getmetafield(state, 1, "__tostring") == LUA_TNIL)
        lua.lua_pushfstring(state, "%s: a table was raised as an error", name);
    else if (lua.lua_type(state, 1) == LUA_TTABLE)
        lua.lua_pop(state, 1);
    return 1;
}

static spate_string error_on_top(lua_State *state)
{
    guard_check_error(state, -1);
    spate_string message = lua.lua_isstring(state, -1) ? string_at(state, -1) : spate_text("an error");
    message.size = MIN_OF(message.size, (size_t)SANDBOX_MAX_MESSAGE_BYTES);
    return message;
}

static int open_globals(lua_State *state)
{
    library_open(state);
    if (limits.fetches) {
        lua.lua_pushcfunction(state, fetch);
        lua.lua_setglobal(state, "fetch");
    }
    return 0;
}

/* Lua reads the clock and so on while it sets itself up, so that comes before the filter. */
static lua_State *set_up(void)
{
    memcpy(&limits, channel_receive().text.data, sizeof limits);
    spate_string given = channel_receive().text;
    chunk_name = string_format("=%.*s", (int)given.size, given.data);
    name = chunk_name + 1;

    struct error error;
    if (dynamic_load(&lua_library, &error))
        channel_break("cannot run Lua: %s", error.message);
    lua_State *state = guard_new_state(name, &limits);
    lua.lua_pushcfunction(state, describe_error);
    lua.lua_pushcfunction(state, open_globals);
    if (lua.lua_pcall(state, 0, 0, HANDLER) != LUA_OK)
        channel_break("cannot run Lua: %s", error_on_top(state).data);
    if (sandbox_confine(&limits, &error))
        channel_break("cannot confine Lua: %s", error.message);
    channel_send(NOTE_CONFINED, spate_text(""), false);
    return state;
}

static void load_function(lua_State *state)
{
    spate_string code = channel_receive().text;
    if (code.size && code.data[0] == LUA_SIGNATURE[0])
        channel_break("%s: the code must be text, not bytecode", name);
    if (lua.luaL_loadbufferx(state, code.data, code.size, chunk_name, "t") != LUA_OK ||
        lua.lua_pcall(state, 0, 1, HANDLER) != LUA_OK)
        channel_break("%s", error_on_top(state).data);
    guard_check_memory();
    if (lua.lua_type(state, FUNCTION) != LUA_TFUNCTION)
        channel_break("%s: the code must end with `return function(...) ... end`, but it returns %s", name,
                      lua.lua_typename(state, lua.lua_type(state, FUNCTION)));
    channel_send(NOTE_LOADED, spate_text(""), false);
}

static int run_call(lua_State *state)
{
    int count = values_push(state, call.note.text, call.as_bytes);
    call.may_fetch = true;
    lua.lua_call(state, count, 1);
    call.may_fetch = false;
    call.result = value_to_json(state, call.as_bytes);
    return 0;
}

static void answer_call(lua_State *state)
{
    call.note = channel_receive();
    call.as_bytes = call.note.header.flags & SANDBOX_BYTES;
    call.fetches = 0;
    lua.lua_pushcfunction(state, run_call);
    lua.lua_pushvalue(state, FUNCTION);
    int status = lua.lua_pcall(state, 1, 0, HANDLER);
    call.may_fetch = false;
    guard_check_memory();
    bool may_hold = call.note.header.flags & SANDBOX_MAY_HOLD;
    if (status == LUA_OK)
        channel_send(NOTE_RESULT, call.result, may_hold);
    else
        channel_send(NOTE_RAISED, error_on_top(state), may_hold);
    lua.lua_settop(state, FUNCTION);
}

int sandbox_serve(struct error *error)
{
    struct stat channel;
    if (fstat(SANDBOX_CHANNEL, &channel) != 0 || !S_ISSOCK(channel.st_mode) || environ[0])
        return error_set(error, ERROR_INVALID, "only Spate itself starts a sandbox");
    prctl(PR_SET_NAME, "spate-sandbox");
    lua_State *state = set_up();
    load_function(state);
    for (;;)
        answer_call(state);
}
