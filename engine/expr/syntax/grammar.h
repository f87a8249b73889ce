/* What the parts of the parser share. It descends recursively, to at most EXPR_MAX_DEPTH levels. */
#ifndef ENGINE_EXPR_SYNTAX_GRAMMAR_H
#define ENGINE_EXPR_SYNTAX_GRAMMAR_H

#include "engine/expr/compiler.h"
#include "engine/expr/syntax/lexer.h"

struct parser {
    struct compiler *compiler;
    struct token token; /* the next one */
    const char *taken;  /* the end of the last one */
    uint32_t depth;
};

/* ---- parser.c ---- */

struct token parser_take(struct parser *parser);
bool parser_accept(struct parser *parser, const char *text);
bool parser_expect(struct parser *parser, const char *text);

/* Sets the error "expected `wanted`, found ...". */
void parser_refuse(struct parser *parser, const char *wanted);

/* The compiler, told that it builds the text from `start` to here and that errors point at `blamed`. */
struct compiler *parser_locate(struct parser *parser, const char *start, const char *blamed);

/* The token's text in lower case. */
char *parser_lower(struct parser *parser, struct token token);

/* ---- operators.c ---- */

struct term *parse_expression(struct parser *parser);

/* ---- operands.c ---- */

struct term *parse_operand(struct parser *parser);

/* The expressions after an opening parenthesis, and the closing one. */
bool parse_list(struct parser *parser, struct term_list *list);

/* ---- literals.c ---- */

/* These start at the next token. */
struct term *parse_number_literal(struct parser *parser, const char *start, bool negative);
struct term *parse_string(struct parser *parser);
struct term *parse_interval(struct parser *parser, const char *start);

#endif
