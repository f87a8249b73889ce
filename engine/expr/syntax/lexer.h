/* Cuts an expression into tokens. */
#ifndef ENGINE_EXPR_SYNTAX_LEXER_H
#define ENGINE_EXPR_SYNTAX_LEXER_H

#include "engine/base/memory.h"
#include <spate.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,     /* a keyword, a field or a function */
    TOKEN_NAME,     /* a field in double quotes or backticks */
    TOKEN_STRING,   /* in single quotes */
    TOKEN_NUMBER,   /* with any unit that follows it */
    TOKEN_SYMBOL,   /* an operator, or any other character */
    TOKEN_UNSET,    /* a ${env:NAME} that has not been replaced, with the letters and digits around it */
    TOKEN_UNCLOSED, /* a quote that does not end */
};

struct token {
    enum token_kind kind;
    spate_string text;
};

/* The first token at or after `at`, in a text that ends with a zero. */
struct token token_read(const char *at);

static inline const char *token_end(struct token token)
{
    return token.text.data + token.text.size;
}

/* Whether it is this symbol, or this word in any case. */
bool token_is(struct token token, const char *text);

/* The token's text, without its quotes if it has any. */
char *token_content(struct token token, struct arena *arena);

#endif
