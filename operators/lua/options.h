/* The options of `lua`, and what planning makes of them. */
#ifndef OPERATORS_LUA_OPTIONS_H
#define OPERATORS_LUA_OPTIONS_H

#include "engine/sandbox/sandbox.h"

struct lua_options {
    const spate_node *code, *file;
    spate_schema fields;
    int64_t cpu_ns, wall_ns, memory_bytes, output_bytes;

    const spate_schema *input;
    const char *name; /* of the code, in messages */
    spate_string text;
    struct sandbox_limits limits;
};

extern const spate_option lua_option_table[];

int lua_plan(spate_plan *plan, void *given);

#endif
