#include <ctype.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"
#include "engine/named/signature.h"

struct parser {
    const char *start, *at, *end;
    const char *prefix;
    struct arena *arena;
    struct buffer scratch;
    struct error *error;
};

static int expected(const struct parser *parser, const char *what)
{
    if (parser->at == parser->end)
        return error_set(parser->error, ERROR_INVALID, "expected %s at the end", what);
    return error_set(parser->error, ERROR_INVALID, "expected %s at byte %td", what,
                     parser->at - parser->start + 1);
}

static bool take(struct parser *parser, char mark)
{
    parser->at = json_skip_space(parser->at, parser->end);
    bool is_there = parser->at < parser->end && *parser->at == mark;
    parser->at += is_there;
    return is_there;
}

static const char *keep_scratch(struct parser *parser)
{
    return arena_text(parser->arena, buffer_text(&parser->scratch));
}

static void make_text(struct parser *parser, spate_string text, struct formula *formula)
{
    parser->scratch.size = 0;
    json_append_string(&parser->scratch, text);
    *formula = (struct formula){.kind = FORMULA_VALUE, .text = keep_scratch(parser)};
}

/* After the opening quote. Double quotes are JSON's, and single ones have no escapes. */
static int parse_quoted(struct parser *parser, struct formula *formula)
{
    const char *opening = parser->at - 1;
    bool has_escapes;
    const char *closing = *opening == '"' ? json_skip_string(opening, parser->end, &has_escapes)
                                          : memchr(parser->at, '\'', (size_t)(parser->end - parser->at));
    if (!closing)
        return expected(parser, "text with a closing quote");
    struct buffer text = {0};
    if (*opening == '"')
        json_append_unescaped(&text, spate_bytes(opening, (size_t)(closing - opening)), false);
    else
        buffer_append(&text, parser->at, (size_t)(closing++ - parser->at));
    make_text(parser, buffer_view(&text), formula);
    buffer_fini(&text);
    parser->at = closing;
    return 0;
}

static spate_string take_word(struct parser *parser)
{
    const char *start = parser->at;
    while (parser->at < parser->end && (unsigned char)*parser->at > ' ' && !strchr("(),\"'", *parser->at))
        parser->at++;
    return spate_bytes(start, (size_t)(parser->at - start));
}

static bool is_name(spate_string word)
{
    return word.data[0] == '/' || spate_string_equals(word, spate_text("_"));
}

static int resolve_name(struct parser *parser, spate_string word, const char **uri)
{
    if (word.data[0] == '_') {
        *uri = parser->prefix;
        return *uri ? 0
                    : error_set(parser->error, ERROR_INVALID,
                                "_ stands for the name before the call, and there is none");
    }
    parser->scratch.size = 0;
    if (name_canonical_plain_uri(word, &parser->scratch, parser->error))
        return ERROR_INVALID;
    *uri = keep_scratch(parser);
    return 0;
}

static int parse_word(struct parser *parser, spate_string word, struct formula *formula)
{
    *formula =
        (struct formula){.kind = FORMULA_VALUE, .text = arena_string(parser->arena, word.data, word.size)};
    if (is_name(word)) {
        formula->kind = FORMULA_NAME;
        return resolve_name(parser, word, &formula->text);
    }
    if (strcmp(formula->text, "*") == 0)
        formula->kind = FORMULA_HOLE;
    else if (json_is_valid(word) && !strchr("[{", word.data[0]))
        return 0;
    else if (isalpha((unsigned char)word.data[0]) || word.data[0] == '_' || word.data[0] & 0x80)
        make_text(parser, word, formula);
    else
        return error_set(parser->error, ERROR_INVALID, "'%s' is not a number, a word or a name",
                         formula->text);
    return 0;
}

static int parse_formula(struct parser *parser, int depth, struct formula *formula);

static int parse_arguments(struct parser *parser, int depth, struct formula *call)
{
    if (take(parser, ')'))
        return 0;
    struct formula arguments[FORMULA_MAX_ARGUMENTS];
    do {
        if (call->count == FORMULA_MAX_ARGUMENTS)
            return error_set(parser->error, ERROR_INVALID, "a call has at most %d arguments",
                             FORMULA_MAX_ARGUMENTS);
        if (parse_formula(parser, depth + 1, &arguments[call->count++]))
            return ERROR_INVALID;
    } while (take(parser, ','));
    call->arguments = arena_new(parser->arena, call->count, sizeof *arguments);
    memcpy(call->arguments, arguments, call->count * sizeof *arguments);
    return take(parser, ')') ? 0 : expected(parser, ", or )");
}

static int parse_formula(struct parser *parser, int depth, struct formula *formula)
{
    if (take(parser, '"') || take(parser, '\''))
        return parse_quoted(parser, formula);
    spate_string word = take_word(parser);
    if (word.size == 0)
        return expected(parser, "a name, a call or a value");
    if (!take(parser, '('))
        return parse_word(parser, word, formula);
    if (depth == FORMULA_MAX_DEPTH)
        return error_set(parser->error, ERROR_INVALID, "calls nest at most %d deep", FORMULA_MAX_DEPTH);
    *formula =
        (struct formula){.kind = FORMULA_CALL, .text = arena_string(parser->arena, word.data, word.size)};
    if ((is_name(word) && resolve_name(parser, word, &formula->text)) ||
        parse_arguments(parser, depth, formula))
        return ERROR_INVALID;
    return signature_settle(formula, parser->arena, parser->error);
}

static int refuse_length(struct error *error)
{
    return error_set(error, ERROR_INVALID, "a call has at most %d bytes", FORMULA_MAX_BYTES);
}

static int check_whole(struct parser *parser, const struct formula *formula)
{
    parser->at = json_skip_space(parser->at, parser->end);
    if (parser->at < parser->end)
        return expected(parser, "nothing more");
    if (formula->kind != FORMULA_NAME && formula->kind != FORMULA_CALL)
        return error_set(
            parser->error, ERROR_INVALID,
            "expected a name such as /runner/ana, or a call such as distance(/runner/ana, 0, 9)");
    parser->scratch.size = 0;
    formula_print(formula, &parser->scratch);
    return parser->scratch.size > FORMULA_MAX_BYTES ? refuse_length(parser->error) : 0;
}

int formula_parse(spate_string text, const char *prefix, struct arena *arena, struct formula *formula,
                  struct error *error)
{
    if (text.size > FORMULA_MAX_BYTES)
        return refuse_length(error);
    if (utf8_valid_prefix(text) < text.size)
        return error_set(error, ERROR_INVALID, "a call must be UTF-8");
    struct parser parser = {text.data, text.data, text.data + text.size, prefix, arena, {0}, error};
    int status = parse_formula(&parser, 0, formula);
    if (!status)
        status = check_whole(&parser, formula);
    buffer_fini(&parser.scratch);
    return status;
}
