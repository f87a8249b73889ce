#include "engine/sandbox/child/lua_api.h"

DYNAMIC_DEFINE(lua, LUA_FUNCTIONS, "liblua5.4.so.0", "liblua5.4-0");
