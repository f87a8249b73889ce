#include "engine/expr/syntax/lexer.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool starts_word(char letter)
{
    return letter == '_' || (letter & 0x80) || isalpha((unsigned char)letter);
}

static const char *skip_space(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '-' || at[1] != '-')
            return at;
        at += strcspn(at, "\n");
    }
}

static const char *skip_unset(const char *at)
{
    static const char opening[] = "${env:";
    const char *close = strncmp(at, opening, sizeof opening - 1) == 0 ? strchr(at, '}') : NULL;
    return close ? close + 1 : at;
}

/* Words and numbers both run on over letters, digits and dots, so that `1.2.3` is one bad number. */
static const char *skip_word(const char *at, enum token_kind *kind)
{
    for (const char *start = at;;) {
        bool exponent_sign = *kind == TOKEN_NUMBER && at > start + 1 && (*at == '-' || *at == '+') &&
                             (at[-1] == 'e' || at[-1] == 'E') && !starts_word(at[-2]);
        if (starts_word(*at) || is_digit(*at) || *at == '.' || exponent_sign) {
            at++;
        } else if (skip_unset(at) != at) {
            at = skip_unset(at);
            *kind = TOKEN_UNSET;
        } else {
            return at;
        }
    }
}

/* Two quotes in a row stand for one. */
static const char *skip_quoted(const char *at, enum token_kind *kind)
{
    char quote = *at;
    while (*at == quote) {
        const char *close = strchr(at + 1, quote);
        if (!close) {
            *kind = TOKEN_UNCLOSED;
            return at + strlen(at);
        }
        at = close + 1;
    }
    return at;
}

static const char *skip_symbol(const char *at)
{
    static const char pairs[][3] = {"<=", ">=", "<>", "!=", "==", "||", "&&"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strncmp(at, pairs[i], 2) == 0)
            return at + 2;
    }
    return at + 1;
}

struct token token_read(const char *at)
{
    const char *start = skip_space(at), *end = start;
    enum token_kind kind = TOKEN_END;
    if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        kind = TOKEN_NUMBER;
        end = skip_word(start, &kind);
    } else if (starts_word(*start) || skip_unset(start) != start) {
        kind = TOKEN_WORD;
        end = skip_word(start, &kind);
    } else if (*start == '\'' || *start == '"' || *start == '`') {
        kind = *start == '\'' ? TOKEN_STRING : TOKEN_NAME;
        end = skip_quoted(start, &kind);
    } else if (*start) {
        kind = TOKEN_SYMBOL;
        end = skip_symbol(start);
    }
    return (struct token){kind, {start, (size_t)(end - start)}};
}

bool token_is(struct token token, const char *text)
{
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) && token.text.size == strlen(text) &&
           strncasecmp(token.text.data, text, token.text.size) == 0;
}

char *token_content(struct token token, struct arena *arena)
{
    char *content = arena_string(arena, token.text.data, token.text.size);
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_NAME)
        return content;
    char *end = content;
    for (size_t i = 1; i + 1 < token.text.size; i++) {
        *end++ = token.text.data[i];
        i += token.text.data[i] == token.text.data[0];
    }
    *end = '\0';
    return content;
}
