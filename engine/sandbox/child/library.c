#include "engine/sandbox/child/library.h"

#include "engine/sandbox/child/guard.h"

static const char *const absent_globals[] = {"io",       "os",     "debug", "package", "require", "load",
                                             "loadfile", "dofile", "print", "warn",    "fetch"};

static const struct {
    const char *library, *name;
} absent_members[] = {{LUA_STRLIBNAME, "dump"}, {LUA_MATHLIBNAME, "random"}, {LUA_MATHLIBNAME, "randomseed"}};

static int refuse(lua_State *state, const char *name)
{
    return lua.luaL_error(state, "'%s' is not available in the sandbox", name);
}

static int read_missing_global(lua_State *state)
{
    if (lua.lua_type(state, 2) != LUA_TSTRING)
        return 0;
    for (size_t i = 0; i < COUNT_OF(absent_globals); i++)
        if (strcmp(string_at(state, 2).data, absent_globals[i]) == 0)
            return refuse(state, absent_globals[i]);
    return 0;
}

static int call_absent_member(lua_State *state)
{
    return refuse(state, string_at(state, lua_upvalueindex(1)).data);
}

static void remove_absent(lua_State *state)
{
    for (size_t i = 0; i < COUNT_OF(absent_members); i++) {
        lua.lua_getglobal(state, absent_members[i].library);
        lua.lua_pushfstring(state, "%s.%s", absent_members[i].library, absent_members[i].name);
        lua.lua_pushcclosure(state, call_absent_member, 1);
        lua.lua_setfield(state, -2, absent_members[i].name);
        lua.lua_pop(state, 1);
    }
    for (size_t i = 0; i < COUNT_OF(absent_globals); i++) {
        lua.lua_pushnil(state);
        lua.lua_setglobal(state, absent_globals[i]);
    }
    lua.lua_getglobal(state, LUA_GNAME);
    lua.lua_newtable(state);
    lua.lua_pushcfunction(state, read_missing_global);
    lua.lua_setfield(state, -2, "__index");
    lua.lua_setmetatable(state, -2);
    lua.lua_pop(state, 1);
}

void library_push_text(lua_State *state, int index)
{
    int type = lua.lua_type(state, index);
    if (type == LUA_TNIL || type == LUA_TBOOLEAN || type == LUA_TNUMBER || type == LUA_TSTRING)
        lua.luaL_tolstring(state, index, NULL);
    else if (!lua.luaL_callmeta(state, index, "__tostring"))
        lua.lua_pushstring(state, lua.lua_typename(state, type));
    else if (!lua.lua_isstring(state, -1))
        lua.luaL_error(state, "'__tostring' must return a string");
}

static int to_string(lua_State *state)
{
    lua.luaL_checkany(state, 1);
    library_push_text(state, 1);
    return 1;
}

static int format_without_addresses(lua_State *state)
{
    size_t size;
    const char *at = lua.luaL_checklstring(state, 1, &size), *end = at + size;
    for (int argument = 1; at < end && (at = memchr(at, '%', (size_t)(end - at))); at++) {
        if (*++at == '%')
            continue;
        at += strspn(at, "-+ #.0123456789");
        if (*at == 'p')
            return refuse(state, "%p");
        if (++argument <= lua.lua_gettop(state) && *at == 's') {
            library_push_text(state, argument);
            lua.lua_copy(state, -1, argument);
            lua.lua_pop(state, 1);
        }
    }
    return call_wrapped(state);
}

static int collect_only(lua_State *state)
{
    const char *option = lua.luaL_optlstring(state, 1, "collect", NULL);
    if (strcmp(option, "collect") != 0)
        return refuse(state, lua.lua_pushfstring(state, "collectgarbage(\"%s\")", option));
    return call_wrapped(state);
}

static void make_repeatable(lua_State *state)
{
    lua.lua_getglobal(state, LUA_GNAME);
    wrap_member(state, "tostring", to_string);
    wrap_member(state, "collectgarbage", collect_only);
    lua.lua_getglobal(state, LUA_STRLIBNAME);
    wrap_member(state, "format", format_without_addresses);
    lua.lua_getglobal(state, LUA_TABLIBNAME);
    wrap_member(state, "sort", stable_sort);
    lua.lua_pop(state, 3);
    ordered_keys_open(state);
}

void library_open(lua_State *state)
{
    const luaL_Reg libraries[] = {
        {LUA_GNAME, lua.luaopen_base},       {LUA_COLIBNAME, lua.luaopen_coroutine},
        {LUA_TABLIBNAME, lua.luaopen_table}, {LUA_STRLIBNAME, lua.luaopen_string},
        {LUA_MATHLIBNAME, lua.luaopen_math}, {LUA_UTF8LIBNAME, lua.luaopen_utf8},
    };
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        lua.luaL_requiref(state, libraries[i].name, libraries[i].func, true);
        lua.lua_pop(state, 1);
    }
    make_repeatable(state);
    guard_protected_calls(state);
    remove_absent(state);
}
