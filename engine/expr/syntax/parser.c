#include "engine/expr/syntax/parser.h"

#include <ctype.h>
#include <stdio.h>

#include "engine/expr/syntax/grammar.h"

struct token parser_take(struct parser *parser)
{
    struct token taken = parser->token;
    parser->taken = token_end(taken);
    parser->token = token_read(parser->taken);
    return taken;
}

bool parser_accept(struct parser *parser, const char *text)
{
    if (!token_is(parser->token, text))
        return false;
    parser_take(parser);
    return true;
}

bool parser_expect(struct parser *parser, const char *text)
{
    if (parser_accept(parser, text))
        return true;
    char wanted[32];
    snprintf(wanted, sizeof wanted, "'%s'", text);
    parser_refuse(parser, wanted);
    return false;
}

static const char *hint_for(struct token token)
{
    if (token_is(token, "&&"))
        return "; write 'and'";
    if (token_is(token, "!"))
        return "; write 'not'";
    if (token_is(token, "^"))
        return "; write power(x, y)";
    return "";
}

void parser_refuse(struct parser *parser, const char *wanted)
{
    struct token token = parser->token;
    struct compiler *compiler = parser->compiler;
    compiler->blamed = token.text.data;
    if (token.kind == TOKEN_UNCLOSED)
        compile_error_format(compiler, "this %c is never closed", token.text.data[0]);
    else if (token.kind == TOKEN_END)
        compile_error_format(compiler, "expected %s, but the expression ends", wanted);
    else if (token.kind == TOKEN_STRING || token.kind == TOKEN_NAME)
        compile_error_format(compiler, "expected %s, found %.*s", wanted, EXCERPT(token.text));
    else
        compile_error_format(compiler, "expected %s, found '%.*s'%s", wanted, EXCERPT(token.text),
                             hint_for(token));
}

struct compiler *parser_locate(struct parser *parser, const char *start, const char *blamed)
{
    parser->compiler->source = (spate_string){start, (size_t)(parser->taken - start)};
    parser->compiler->blamed = blamed;
    return parser->compiler;
}

char *parser_lower(struct parser *parser, struct token token)
{
    char *text = token_content(token, &parser->compiler->expr->arena);
    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text;
}

static struct parser parser_at(struct compiler *compiler, size_t offset)
{
    const char *at = compiler->expr->text + offset;
    return (struct parser){.compiler = compiler, .token = token_read(at), .taken = at};
}

static bool expect_end(struct parser *parser, const char *wanted)
{
    if (parser->token.kind != TOKEN_END)
        parser_refuse(parser, wanted);
    return parser->token.kind == TOKEN_END;
}

struct term *parse_whole(struct compiler *compiler)
{
    struct parser parser = parser_at(compiler, 0);
    if (parser.token.kind == TOKEN_END)
        return compile_error(compiler, "the expression is empty");
    struct term *root = parse_expression(&parser);
    return root && expect_end(&parser, "an operator or the end") ? root : NULL;
}

static bool expect_call_end(struct parser *parser)
{
    return parser_expect(parser, ")") &&
           expect_end(parser, "nothing after the call (compute further in a map that follows)");
}

bool parse_call_head(struct compiler *compiler, struct expr_call *call, size_t *offset, bool *more)
{
    struct parser parser = parser_at(compiler, 0);
    if (parser.token.kind != TOKEN_WORD || parser.token.text.size >= sizeof call->name ||
        !token_is(token_read(token_end(parser.token)), "(")) {
        parser_refuse(&parser, "a call such as count() or sum(x)");
        return false;
    }
    snprintf(call->name, sizeof call->name, "%s", parser_lower(&parser, parser_take(&parser)));
    parser_take(&parser);
    /* Before an operator or the closing parenthesis, it is the name of a field. */
    struct token next = token_read(token_end(parser.token));
    call->is_distinct =
        (next.kind != TOKEN_SYMBOL || token_is(next, "(")) && parser_accept(&parser, "distinct");
    *offset = (size_t)(parser.taken - compiler->expr->text);
    *more = !parser_accept(&parser, "*") && !token_is(parser.token, ")");
    return *more || expect_call_end(&parser);
}

struct term *parse_call_argument(struct compiler *compiler, size_t *offset, bool *more)
{
    struct parser parser = parser_at(compiler, *offset);
    struct term *root = parse_expression(&parser);
    if (!root)
        return NULL;
    *more = parser_accept(&parser, ",");
    *offset = (size_t)(parser.taken - compiler->expr->text);
    return *more || expect_call_end(&parser) ? root : NULL;
}
