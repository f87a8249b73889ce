#include <math.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"
#include "engine/sandbox/child/values.h"

enum {
    SLOTS_PER_LEVEL = 4,
    USUAL_MEMBERS = 8, /* room for a row, which saves growing its table three times */
};

struct decoder {
    lua_State *state;
    const char *at, *end;
    bool as_bytes;
    int depth;
};

static void push_value(struct decoder *decoder);

static void require(const struct decoder *decoder, bool is_valid)
{
    if (!is_valid)
        lua.luaL_error(decoder->state, "the code was given something that is not JSON");
}

static char peek(struct decoder *decoder)
{
    decoder->at = json_skip_space(decoder->at, decoder->end);
    return (char)(decoder->at < decoder->end ? *decoder->at : '\0');
}

static bool take(struct decoder *decoder, char wanted)
{
    bool is_there = peek(decoder) == wanted;
    decoder->at += is_there;
    return is_there;
}

/* Steps to the element or member with that number, counting from 0, unless the bracket comes first. */
static bool has_item(struct decoder *decoder, lua_Integer number, char bracket)
{
    if (take(decoder, bracket))
        return false;
    require(decoder, !number || take(decoder, ','));
    return true;
}

static void push_string(struct decoder *decoder)
{
    static struct buffer unescaped;
    bool has_escapes = false;
    require(decoder, peek(decoder) == '"');
    const char *start = decoder->at;
    decoder->at = json_skip_string(start, decoder->end, &has_escapes);
    require(decoder, decoder->at);
    spate_string quoted = {start, (size_t)(decoder->at - start)};
    if (has_escapes) {
        unescaped.size = 0;
        json_append_unescaped(&unescaped, quoted, decoder->as_bytes);
        lua.lua_pushlstring(decoder->state, unescaped.data, unescaped.size);
    } else {
        lua.lua_pushlstring(decoder->state, quoted.data + 1, quoted.size - 2);
    }
}

static bool looks_whole(spate_string number)
{
    for (size_t i = 0; i < number.size; i++)
        if (number.data[i] == '.' || number.data[i] == 'e' || number.data[i] == 'E')
            return false;
    return true;
}

static void push_number(lua_State *state, spate_string text)
{
    int64_t whole;
    double real;
    if (looks_whole(text) && !parse_int(text, &whole))
        lua.lua_pushinteger(state, whole);
    else if (!parse_float(text, &real))
        lua.lua_pushnumber(state, real);
    else
        lua.lua_pushnumber(state, text.data[0] == '-' ? -HUGE_VAL : HUGE_VAL);
}

static void push_scalar(struct decoder *decoder)
{
    const char *start = decoder->at;
    decoder->at = json_skip_value(start, decoder->end);
    if (!decoder->at)
        require(decoder, false);
    else if (*start == 'n')
        lua.lua_pushnil(decoder->state);
    else if (*start == 't' || *start == 'f')
        lua.lua_pushboolean(decoder->state, *start == 't');
    else
        push_number(decoder->state, (spate_string){start, (size_t)(decoder->at - start)});
}

static void push_array(struct decoder *decoder)
{
    lua.lua_newtable(decoder->state);
    for (lua_Integer count = 0; has_item(decoder, count, ']'); count++) {
        push_value(decoder);
        lua.lua_rawseti(decoder->state, -2, count + 1);
    }
}

static void push_object(struct decoder *decoder)
{
    lua_State *state = decoder->state;
    lua.lua_createtable(state, 0, decoder->depth == 1 ? USUAL_MEMBERS : 0);
    bool is_empty = true;
    for (lua_Integer count = 0; has_item(decoder, count, '}'); count++) {
        push_string(decoder);
        require(decoder, take(decoder, ':'));
        is_empty = is_empty && peek(decoder) == 'n';
        push_value(decoder);
        lua.lua_rawset(state, -3);
    }
    if (is_empty) {
        lua.luaL_newmetatable(state, EMPTY_OBJECT);
        lua.lua_setmetatable(state, -2);
    }
}

static void push_value(struct decoder *decoder)
{
    char first = peek(decoder);
    if (first == '"') {
        push_string(decoder);
    } else if (first == '[' || first == '{') {
        require(decoder, ++decoder->depth <= JSON_MAX_DEPTH + 1); /* a row around the deepest of values */
        lua.luaL_checkstack(decoder->state, SLOTS_PER_LEVEL, NULL);
        decoder->at++;
        (first == '[' ? push_array : push_object)(decoder);
        decoder->depth--;
    } else {
        push_scalar(decoder);
    }
}

void value_push(lua_State *state, spate_string json, bool as_bytes)
{
    struct decoder decoder = {state, json.data, json.data + json.size, as_bytes, 0};
    push_value(&decoder);
    require(&decoder, json_skip_space(decoder.at, decoder.end) == decoder.end);
}

int values_push(lua_State *state, spate_string json, bool as_bytes)
{
    struct decoder decoder = {state, json.data, json.data + json.size, as_bytes, 0};
    require(&decoder, take(&decoder, '['));
    int count = 0;
    for (; has_item(&decoder, count, ']'); count++) {
        lua.luaL_checkstack(state, SLOTS_PER_LEVEL, "too many arguments");
        push_value(&decoder);
    }
    require(&decoder, json_skip_space(decoder.at, decoder.end) == decoder.end);
    return count;
}
