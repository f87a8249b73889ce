/* Finds the function that a call means, and holds those that take any type. */
#include "engine/expr/functions/functions.h"

#include <string.h>

#include "engine/base/suggest.h"

const struct function *const function_tables[] = {
    general_functions, text_functions, regexp_functions, maths_functions,
    time_functions,    json_functions, random_functions, NULL};

static spate_type parameter_type(char letter)
{
    static const char letters[] = {
        [SPATE_INT] = 'i',   [SPATE_FLOAT] = 'f', [SPATE_BOOL] = 'b', [SPATE_STRING] = 's',
        [SPATE_BYTES] = 'y', [SPATE_TIME] = 't',  [SPATE_JSON] = 'j'};
    return (spate_type)((const char *)memchr(letters, letter, sizeof letters) - letters);
}

/* The letter of the parameter for an argument, or zero if there is none. */
static char parameter_at(const char *parameters, uint32_t index)
{
    for (const char *at = parameters; *at; at++) {
        if (*at != '?' && (index-- == 0 || at[1] == '*'))
            return *at;
    }
    return 0;
}

static bool fits(const struct function *function, struct term_list arguments)
{
    if (arguments.count < strcspn(function->parameters, "?*"))
        return false;
    for (uint32_t i = 0; i < arguments.count; i++) {
        char letter = parameter_at(function->parameters, i);
        const struct term *argument = arguments.items[i];
        bool parsed_as_json = letter == 'j' && argument->type == SPATE_STRING;
        if (!letter ||
            (letter != 'a' && !parsed_as_json && !term_converts_to(argument, parameter_type(letter))))
            return false;
    }
    return true;
}

static struct term *build_function(struct compiler *compiler, const struct function *function,
                                   struct term_list arguments)
{
    for (uint32_t i = 0; i < arguments.count; i++) {
        char letter = parameter_at(function->parameters, i);
        if (letter != 'a')
            arguments.items[i] = build_cast(compiler, arguments.items[i], parameter_type(letter), false);
        if (!arguments.items[i])
            return NULL;
    }
    if (function->build)
        return function->build(compiler, function, arguments);
    return build_term(compiler, function->method, function->result, arguments, NULL);
}

static void append_parameters(struct error *error, const char *parameters)
{
    error_append(error, "(");
    for (const char *at = parameters; *at; at++) {
        const char *comma = at == parameters || at[-1] == '?' ? "" : ", ";
        if (*at == '?')
            error_append(error, "[%s", comma);
        else if (*at == '*')
            error_append(error, ", ...");
        else
            error_append(error, "%s%s", comma, *at == 'a' ? "any" : spate_type_name(parameter_type(*at)));
    }
    error_append(error, strchr(parameters, '?') ? "])" : ")");
}

static void explain_misfit(struct compiler *compiler, const struct function *first,
                           struct term_list arguments)
{
    compile_error_format(compiler, "%s takes ", first->name);
    for (const struct function *row = first; row->name && strcmp(row->name, first->name) == 0; row++) {
        error_append(compiler->error, row == first ? "" : " or ");
        append_parameters(compiler->error, row->parameters);
    }
    error_append(compiler->error, ", not (");
    for (uint32_t i = 0; i < arguments.count; i++)
        error_append(compiler->error, "%s%s", i ? ", " : "", term_type_name(arguments.items[i]));
    error_append(compiler->error, ")");
}

static void explain_unknown(struct compiler *compiler, const char *name)
{
    static const char *const aggregates[] = {"count", "sum", "avg", "min", "max"};
    compile_error_format(compiler, "unknown function '%.*s'", EXCERPT(((spate_string){name, strlen(name)})));
    for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
        if (strcmp(name, aggregates[i]) == 0) {
            error_append(compiler->error,
                         "; it works only as the outermost call under an aggregate's compute%s",
                         name[0] == 'm' ? " (within a row, use least or greatest)" : "");
            return;
        }
    }
    struct suggestion suggestion = {.typed = name};
    for (const struct function *const *table = function_tables; *table; table++) {
        for (const struct function *row = *table; row->name; row++) {
            if (row == *table || strcmp(row->name, row[-1].name) != 0)
                suggestion_offer(&suggestion, row->name);
        }
    }
    suggestion_append(&suggestion, compiler->error);
}

struct term *build_call(struct compiler *compiler, const char *name, struct term_list arguments)
{
    if (compiler->failed || refuses_ciphertext(compiler, "a function", arguments))
        return NULL;
    if (arguments.count > EXPR_MAX_ARGUMENTS)
        return compile_error(compiler, "a call has at most %d arguments", EXPR_MAX_ARGUMENTS);
    const struct function *first = NULL;
    for (const struct function *const *table = function_tables; *table; table++) {
        for (const struct function *row = *table; row->name; row++) {
            if (strcmp(row->name, name) != 0)
                continue;
            if (fits(row, arguments))
                return build_function(compiler, row, arguments);
            first = first ? first : row;
        }
    }
    if (first)
        explain_misfit(compiler, first, arguments);
    else
        explain_unknown(compiler, name);
    return NULL;
}

bool constant_argument(struct compiler *compiler, const struct function *function,
                       const struct term *argument, spate_string *text, struct term **instead)
{
    if (argument->unset || term_is_null(argument)) {
        *instead = build_typed_null(compiler, function->result);
        return false;
    }
    compiler->blamed = argument->source.data;
    if (!argument->constant) {
        *instead = compile_error(compiler, "%s needs a constant here", function->name);
        return false;
    }
    *text = spate_column_string(argument->constant, 0);
    return true;
}
