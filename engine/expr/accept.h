/* A consumer's policy: the condition of `accept`. */
#ifndef ENGINE_EXPR_ACCEPT_H
#define ENGINE_EXPR_ACCEPT_H

#include "engine/expr/expr.h"

enum {
    ACCEPT_PROVIDER,
    ACCEPT_STREAM,
    ACCEPT_TIME,
};

extern const spate_schema accept_schema;

int accept_compile(const char *text, struct expr **condition, struct error *error) MUST_CHECK;

#endif
