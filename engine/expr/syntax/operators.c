/* A function for each level of precedence, from the tightest to the loosest. */
#include <string.h>

#include "engine/expr/syntax/grammar.h"

typedef struct term *level(struct parser *parser);

static struct term *parse_deeper(struct parser *parser, level *parse)
{
    if (parser->depth == EXPR_MAX_DEPTH) {
        parser->compiler->blamed = parser->token.text.data;
        return compile_error(parser->compiler, "the expression nests more than %d deep", EXPR_MAX_DEPTH);
    }
    parser->depth++;
    struct term *term = parse(parser);
    parser->depth--;
    return term;
}

static struct term *note_written(const struct parser *parser, const char *start, struct term *term)
{
    if (term)
        term->written = (spate_string){start, (size_t)(parser->taken - start)};
    return term;
}

static struct term *parse_signed(struct parser *parser)
{
    const char *start = parser->token.text.data;
    bool negative = parser_accept(parser, "-");
    if (!negative && !parser_accept(parser, "+"))
        return parse_operand(parser);
    /* The least int has no positive counterpart to negate. */
    if (parser->token.kind == TOKEN_NUMBER)
        return parse_number_literal(parser, start, negative);
    struct term *operand = parse_deeper(parser, parse_signed);
    struct compiler *compiler = parser_locate(parser, start, start);
    return negative ? build_negation(compiler, operand)
                    : build_arithmetic(compiler, '+', build_int(compiler, SPATE_INT, 0), operand);
}

static struct term *parse_arithmetic(struct parser *parser, const char *symbols, level *parse)
{
    const char *start = parser->token.text.data;
    struct term *left = parse(parser);
    while (left && parser->token.kind == TOKEN_SYMBOL && strchr(symbols, parser->token.text.data[0])) {
        const char *symbol = parser_take(parser).text.data;
        struct term *right = parse(parser);
        left = build_arithmetic(parser_locate(parser, start, symbol), *symbol, left, right);
    }
    return left;
}

static struct term *parse_product(struct parser *parser)
{
    return parse_arithmetic(parser, "*/%", parse_signed);
}

static struct term *parse_sum(struct parser *parser)
{
    return parse_arithmetic(parser, "+-", parse_product);
}

/* A chain becomes one term, so that a long one is not a deep one. */
static struct term *parse_chain(struct parser *parser, const char *joint, level *parse,
                                struct term *(*build)(struct compiler *, struct term_list))
{
    const char *start = parser->token.text.data;
    struct term *operand = parse(parser);
    if (!operand || !token_is(parser->token, joint))
        return operand;
    const char *first_joint = parser->token.text.data;
    struct term_list operands = {0};
    term_list_add(parser->compiler, &operands, operand);
    while (parser_accept(parser, joint)) {
        operand = parse(parser);
        if (!operand)
            return NULL;
        term_list_add(parser->compiler, &operands, operand);
    }
    return build(parser_locate(parser, start, first_joint), operands);
}

static struct term *parse_concatenation(struct parser *parser)
{
    const char *start = parser->token.text.data;
    return note_written(parser, start, parse_chain(parser, "||", parse_sum, build_concatenation));
}

/* A test whose operator has been read. */
struct test {
    const char *start;
    const char *keyword;
    struct term *operand;
};

static struct term *parse_in(struct parser *parser, struct test test)
{
    struct term_list items = {0};
    if (!parser_expect(parser, "(") || !parse_list(parser, &items))
        return NULL;
    return build_in(parser_locate(parser, test.start, test.keyword), test.operand, items);
}

static struct term *parse_between(struct parser *parser, struct test test)
{
    struct term *low = parse_concatenation(parser);
    if (!low || !parser_expect(parser, "and"))
        return NULL;
    struct term *high = parse_concatenation(parser);
    struct compiler *compiler = parser_locate(parser, test.start, test.keyword);
    struct term *above = build_comparison(compiler, COMPARE_GREATER_OR_EQUAL, test.operand, low);
    struct term *below = build_comparison(compiler, COMPARE_LESS_OR_EQUAL, test.operand, high);
    return build_and(compiler, TERMS(above, below));
}

static struct term *parse_like(struct parser *parser, struct test test, bool any_case)
{
    struct term *pattern = parse_concatenation(parser);
    if (!pattern)
        return NULL;
    struct term *escape = parser_accept(parser, "escape")
                              ? parse_string(parser)
                              : build_text(parser->compiler, SPATE_STRING, (spate_string){"", 0});
    struct compiler *compiler = parser_locate(parser, test.start, test.keyword);
    struct term *text = build_conversion(compiler, test.operand, SPATE_STRING, "what 'like' tests");
    pattern = build_conversion(compiler, pattern, SPATE_STRING, "the pattern of 'like'");
    if (any_case) {
        text = build_call(compiler, "lower", TERMS(text));
        pattern = build_call(compiler, "lower", TERMS(pattern));
        escape = build_call(compiler, "lower", TERMS(escape));
    }
    return build_like(compiler, text, pattern, escape);
}

static struct term *parse_is(struct parser *parser, struct test test)
{
    bool negated = parser_accept(parser, "not");
    struct term *other = NULL;
    if (token_is(parser->token, "null") || token_is(parser->token, "true") ||
        token_is(parser->token, "false")) {
        other = parse_operand(parser);
    } else if (parser_accept(parser, "distinct")) {
        negated = !negated;
        other = parser_expect(parser, "from") ? parse_concatenation(parser) : NULL;
    } else {
        parser_refuse(parser, "null, true, false or 'distinct from'");
    }
    struct compiler *compiler = parser_locate(parser, test.start, test.keyword);
    struct term *same = build_is_same(compiler, test.operand, other);
    return negated ? build_not(compiler, same) : same;
}

static bool accept_comparison(struct parser *parser, enum comparison *comparison)
{
    static const struct {
        const char *symbol;
        enum comparison comparison;
    } symbols[] = {
        {"=", COMPARE_EQUAL},    {"==", COMPARE_EQUAL},
        {"<>", COMPARE_UNEQUAL}, {"!=", COMPARE_UNEQUAL},
        {"<", COMPARE_LESS},     {"<=", COMPARE_LESS_OR_EQUAL},
        {">", COMPARE_GREATER},  {">=", COMPARE_GREATER_OR_EQUAL},
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (parser_accept(parser, symbols[i].symbol)) {
            *comparison = symbols[i].comparison;
            return true;
        }
    }
    return false;
}

static struct term *parse_comparison(struct parser *parser)
{
    struct test test = {.start = parser->token.text.data};
    test.operand = parse_concatenation(parser);
    test.keyword = parser->token.text.data;
    if (!test.operand)
        return NULL;

    enum comparison comparison;
    if (accept_comparison(parser, &comparison)) {
        struct term *right = parse_concatenation(parser);
        return build_comparison(parser_locate(parser, test.start, test.keyword), comparison, test.operand,
                                right);
    }
    bool negated = parser_accept(parser, "not");
    struct term *result = NULL;
    if (parser_accept(parser, "in"))
        result = parse_in(parser, test);
    else if (parser_accept(parser, "between"))
        result = parse_between(parser, test);
    else if (token_is(parser->token, "like") || token_is(parser->token, "ilike"))
        result = parse_like(parser, test, token_is(parser_take(parser), "ilike"));
    else if (negated)
        parser_refuse(parser, "'in', 'between' or 'like'");
    else
        result = test.operand;
    return negated ? build_not(parser->compiler, result) : result;
}

static struct term *parse_test(struct parser *parser)
{
    struct test test = {.start = parser->token.text.data};
    test.operand = parse_comparison(parser);
    while (test.operand && token_is(parser->token, "is")) {
        test.keyword = parser_take(parser).text.data;
        test.operand = parse_is(parser, test);
    }
    return test.operand;
}

static struct term *parse_negation(struct parser *parser)
{
    const char *start = parser->token.text.data;
    if (!parser_accept(parser, "not"))
        return parse_test(parser);
    struct term *operand = parse_deeper(parser, parse_negation);
    return build_not(parser_locate(parser, start, start), operand);
}

static struct term *parse_conjunction(struct parser *parser)
{
    return parse_chain(parser, "and", parse_negation, build_and);
}

static struct term *parse_disjunction(struct parser *parser)
{
    return parse_chain(parser, "or", parse_conjunction, build_or);
}

struct term *parse_expression(struct parser *parser)
{
    const char *start = parser->token.text.data;
    return note_written(parser, start, parse_deeper(parser, parse_disjunction));
}
