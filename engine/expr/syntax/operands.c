/* What operators work on: fields, calls, and the forms that start with a keyword. */
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/data/batch.h"
#include "engine/expr/syntax/grammar.h"

bool parse_list(struct parser *parser, struct term_list *list)
{
    if (parser_accept(parser, ")"))
        return true;
    do {
        struct term *item = parse_expression(parser);
        if (!item)
            return false;
        term_list_add(parser->compiler, list, item);
    } while (parser_accept(parser, ","));
    return parser_expect(parser, ")");
}

static struct term *parse_case(struct parser *parser, const char *start)
{
    struct compiler *compiler = parser->compiler;
    struct term *subject = NULL;
    if (!token_is(parser->token, "when")) {
        subject = parse_expression(parser);
        if (!subject)
            return NULL;
    }
    struct term_list conditions = {0}, results = {0};
    do {
        const char *when = parser->token.text.data;
        struct term *condition = parser_expect(parser, "when") ? parse_expression(parser) : NULL;
        parser_locate(parser, start, when);
        condition = subject ? build_comparison(compiler, COMPARE_EQUAL, subject, condition)
                            : build_conversion(compiler, condition, SPATE_BOOL, "the condition after 'when'");
        struct term *result = condition && parser_expect(parser, "then") ? parse_expression(parser) : NULL;
        if (!result)
            return NULL;
        term_list_add(compiler, &conditions, condition);
        term_list_add(compiler, &results, result);
    } while (token_is(parser->token, "when"));

    struct term *otherwise = parser_accept(parser, "else") ? parse_expression(parser) : build_null(compiler);
    if (!otherwise || !parser_expect(parser, "end"))
        return NULL;
    term_list_add(compiler, &results, otherwise);
    return build_case(parser_locate(parser, start, start), conditions, results);
}

static bool parse_type(struct parser *parser, spate_type *type)
{
    static const struct {
        const char *name;
        spate_type type;
    } sql_names[] = {
        {"integer", SPATE_INT},  {"bigint", SPATE_INT},  {"double", SPATE_FLOAT},   {"real", SPATE_FLOAT},
        {"boolean", SPATE_BOOL}, {"text", SPATE_STRING}, {"varchar", SPATE_STRING}, {"timestamp", SPATE_TIME},
    };
    for (size_t i = 0; i < COUNT_OF(sql_names); i++) {
        if (parser_accept(parser, sql_names[i].name)) {
            *type = sql_names[i].type;
            return true;
        }
    }
    for (unsigned i = 0; i < TYPE_COUNT; i++) {
        *type = (spate_type)i;
        if (parser_accept(parser, spate_type_name(*type)))
            return true;
    }
    parser_refuse(parser, "a type (int, float, bool, string, bytes, time or json)");
    return false;
}

static struct term *parse_cast(struct parser *parser, const char *start, bool lenient)
{
    struct term *operand = parse_expression(parser);
    spate_type type;
    if (!operand || !parser_expect(parser, "as") || !parse_type(parser, &type) || !parser_expect(parser, ")"))
        return NULL;
    return build_cast(parser_locate(parser, start, start), operand, type, lenient);
}

static struct term *parse_extract(struct parser *parser, const char *start)
{
    static const char *const parts[] = {"year",   "quarter", "month",       "week",        "day",  "hour",
                                        "minute", "second",  "day_of_week", "day_of_year", "epoch"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parser_accept(parser, parts[i]))
            continue;
        struct term *time = parser_expect(parser, "from") ? parse_expression(parser) : NULL;
        if (!time || !parser_expect(parser, ")"))
            return NULL;
        return build_call(parser_locate(parser, start, start), parts[i], TERMS(time));
    }
    parser_refuse(parser, "year, month, day, hour, minute, second, day_of_week, day_of_year or epoch");
    return NULL;
}

static struct term *parse_call(struct parser *parser, struct token name)
{
    const char *start = name.text.data;
    if (token_is(name, "cast") || token_is(name, "try_cast"))
        return parse_cast(parser, start, token_is(name, "try_cast"));
    if (token_is(name, "extract"))
        return parse_extract(parser, start);
    struct term_list arguments = {0};
    if (!parse_list(parser, &arguments))
        return NULL;
    return build_call(parser_locate(parser, start, start), parser_lower(parser, name), arguments);
}

static void explain_unknown_field(struct compiler *compiler, struct token token, const char *name)
{
    const spate_schema *schema = compiler->scope->schema;
    struct suggestion suggestion = {.typed = name};
    compile_error_format(compiler, "unknown field '%.*s'", EXCERPT(((spate_string){name, strlen(name)})));
    for (uint32_t i = 0; i < schema->count; i++) {
        const spate_field *field = &schema->fields[i];
        size_t size = strlen(field->name);
        if (field->type == SPATE_JSON && strncmp(name, field->name, size) == 0 && name[size] == '.') {
            error_append(compiler->error, "; write json_value(%s, '$%s')", field->name, name + size);
            return;
        }
        suggestion_offer(&suggestion, field->name);
    }
    suggestion_append(&suggestion, compiler->error);
    if (token.kind == TOKEN_NAME)
        error_append(compiler->error, " (a string takes single quotes)");
}

static bool is_keyword(struct token token)
{
    static const char *const keywords[] = {"and", "or",   "not", "when", "then", "else",
                                           "end", "like", "in",  "is",   "as",   "between"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (token_is(token, keywords[i]))
            return true;
    }
    return false;
}

static struct term *parse_field(struct parser *parser)
{
    struct token token = parser->token;
    const char *name = token_content(token, &parser->compiler->expr->arena);
    int field = spate_schema_find(parser->compiler->scope->schema, name);
    if (field < 0 && is_keyword(token)) {
        parser_refuse(parser, "a value");
        return NULL;
    }
    parser_take(parser);
    struct compiler *compiler = parser_locate(parser, token.text.data, token.text.data);
    if (field >= 0)
        return build_field(compiler, (uint32_t)field);
    if (strstr(name, "${env:"))
        return build_null(compiler);
    explain_unknown_field(compiler, token, name);
    return NULL;
}

/* Few words are reserved: `time`, `end` or `interval` is a field wherever a field makes sense. */
static struct term *parse_word(struct parser *parser)
{
    struct token word = parser->token, next = token_read(token_end(word));
    const char *start = word.text.data;
    if (parser_accept(parser, "case"))
        return parse_case(parser, start);
    if (parser_accept(parser, "null"))
        return build_null(parser_locate(parser, start, start));
    if (parser_accept(parser, "true") || parser_accept(parser, "false"))
        return build_int(parser_locate(parser, start, start), SPATE_BOOL, token_is(word, "true"));
    if (token_is(next, "(") && !is_keyword(word)) {
        parser_take(parser);
        parser_take(parser);
        return parse_call(parser, word);
    }
    if ((next.kind == TOKEN_STRING || next.kind == TOKEN_NUMBER) && parser_accept(parser, "interval"))
        return parse_interval(parser, start);
    if (next.kind == TOKEN_STRING && (parser_accept(parser, "time") || parser_accept(parser, "timestamp") ||
                                      parser_accept(parser, "date"))) {
        struct term *text = parse_string(parser);
        return build_conversion(parser_locate(parser, start, next.text.data), text, SPATE_TIME, "a time");
    }
    return parse_field(parser);
}

struct term *parse_operand(struct parser *parser)
{
    const char *start = parser->token.text.data;
    switch (parser->token.kind) {
    case TOKEN_WORD:
        return parse_word(parser);
    case TOKEN_NAME:
        return parse_field(parser);
    case TOKEN_STRING:
        return parse_string(parser);
    case TOKEN_NUMBER:
        return parse_number_literal(parser, start, false);
    case TOKEN_UNSET:
        parser_take(parser);
        return build_null(parser_locate(parser, start, start));
    default:
        break;
    }
    if (parser->compiler->scope->has_placeholders && parser_accept(parser, EXPR_PLACEHOLDER)) {
        struct term *placeholder = build_null(parser_locate(parser, start, start));
        placeholder->is_placeholder = true;
        return placeholder;
    }
    if (!parser_accept(parser, "(")) {
        parser_refuse(parser, "a value");
        return NULL;
    }
    struct term *inner = parse_expression(parser);
    return inner && parser_expect(parser, ")") ? inner : NULL;
}
