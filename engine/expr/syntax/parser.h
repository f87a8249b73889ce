/* Reads the text of compiler->expr and builds its terms. NULL and false mean that the error is set. */
#ifndef ENGINE_EXPR_SYNTAX_PARSER_H
#define ENGINE_EXPR_SYNTAX_PARSER_H

#include "engine/expr/compiler.h"

struct term *parse_whole(struct compiler *compiler);

/* For a text that is one call: its start, then each argument. `offset` says where to go on, and `more`
 * whether an argument follows. */
bool parse_call_head(struct compiler *compiler, struct expr_call *call, size_t *offset, bool *more);
struct term *parse_call_argument(struct compiler *compiler, size_t *offset, bool *more);

#endif
