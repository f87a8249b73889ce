/* Numbers, durations and strings. A duration is an int of nanoseconds. */
#include <string.h>

#include "engine/base/clock.h"
#include "engine/data/convert.h"
#include "engine/expr/syntax/grammar.h"

static const struct {
    const char *symbol, *word, *plural;
    int64_t nanoseconds;
} units[] = {
    {"ns", "nanosecond", "nanoseconds", 1},
    {"us", "microsecond", "microseconds", MICROSECOND_NS},
    {"ms", "millisecond", "milliseconds", MILLISECOND_NS},
    {"s", "second", "seconds", SECOND_NS},
    {"m", "minute", "minutes", 60 * SECOND_NS},
    {"h", "hour", "hours", 3600 * SECOND_NS},
    {"d", "day", "days", 86400 * SECOND_NS},
    {"w", "week", "weeks", 604800 * SECOND_NS},
};

/* The unit's length, or 0. A symbol is in lower case, so that `1M` is not mistaken for a minute. */
static int64_t unit_nanoseconds(struct token unit)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if ((token_is(unit, units[i].symbol) &&
             memcmp(unit.text.data, units[i].symbol, unit.text.size) == 0) ||
            token_is(unit, units[i].word) || token_is(unit, units[i].plural))
            return units[i].nanoseconds;
    }
    return 0;
}

static struct term *build_number(struct compiler *compiler, spate_string digits, bool negative)
{
    char *text = compiler_allocate(compiler, digits.size + 2, 1);
    text[0] = '-';
    memcpy(text + negative, digits.data, digits.size);
    spate_string number = {text, digits.size + negative};
    int64_t whole = 0;
    double real = 0;
    bool is_int = !strpbrk(text, ".eE");
    const char *problem = is_int ? parse_int(number, &whole) : parse_float(number, &real);
    if (problem)
        return compile_error(compiler, "'%.*s' %s", EXCERPT(number), problem);
    return is_int ? build_int(compiler, SPATE_INT, whole) : build_float(compiler, real);
}

static struct term *build_duration(struct compiler *compiler, struct term *amount, struct token unit)
{
    if (!amount)
        return NULL;
    int64_t length = unit_nanoseconds(unit);
    if (!length)
        return compile_error(compiler, "'%.*s' is not a unit of time; use ns, us, ms, s, m, h, d or w",
                             EXCERPT(unit.text));
    struct term *product = build_arithmetic(compiler, '*', amount, build_int(compiler, SPATE_INT, length));
    return build_cast(compiler, build_call(compiler, "round", TERMS(product)), SPATE_INT, false);
}

/* Moves the letters at the end of a number to a token of their own. */
static struct token split_unit(struct token *number)
{
    size_t size = number->text.size;
    while (size > 0 && !strchr("0123456789.", number->text.data[size - 1]))
        size--;
    struct token unit = {TOKEN_WORD, {number->text.data + size, number->text.size - size}};
    number->text.size = size;
    return unit;
}

struct term *parse_number_literal(struct parser *parser, const char *start, bool negative)
{
    struct token number = parser_take(parser);
    struct token unit = split_unit(&number);
    struct compiler *compiler = parser_locate(parser, start, start);
    struct term *amount = build_number(compiler, number.text, negative);
    return unit.text.size ? build_duration(compiler, amount, unit) : amount;
}

struct term *parse_string(struct parser *parser)
{
    if (parser->token.kind != TOKEN_STRING) {
        parser_refuse(parser, "a string");
        return NULL;
    }
    struct token token = parser_take(parser);
    struct compiler *compiler = parser_locate(parser, token.text.data, token.text.data);
    const char *content = token_content(token, &compiler->expr->arena);
    struct term *term = build_text(compiler, SPATE_STRING, (spate_string){content, strlen(content)});
    term->unset = strstr(content, "${env:") != NULL;
    return term;
}

/* `interval '5 minutes'`, `interval '5' minute` and `interval 5 minutes` are all in use. */
struct term *parse_interval(struct parser *parser, const char *start)
{
    const char *content = token_content(parser_take(parser), &parser->compiler->expr->arena);
    struct token number = token_read(content);
    bool negative = token_is(number, "-");
    if (negative)
        number = token_read(token_end(number));
    struct token unit = split_unit(&number);
    if (!unit.text.size)
        unit = token_read(token_end(number));
    bool well_formed = number.kind == TOKEN_NUMBER && token_read(token_end(unit)).kind == TOKEN_END;
    if (unit.kind == TOKEN_END && unit_nanoseconds(parser->token))
        unit = parser_take(parser);

    struct compiler *compiler = parser_locate(parser, start, start);
    if (strstr(content, "${env:"))
        return build_typed_null(compiler, SPATE_INT);
    if (!well_formed || unit.kind != TOKEN_WORD)
        return compile_error(compiler, "an interval is one number and a unit up to weeks, as in '5 minutes'");
    return build_duration(compiler, build_number(compiler, number.text, negative), unit);
}
