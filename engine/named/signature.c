#include "engine/named/signature.h"

#include <math.h>

#include "engine/base/suggest.h"
#include "engine/data/convert.h"

/* s: a stream; n: an element's number; c: a count of elements; t: text; f: a float that is not negative. */
static const struct signature {
    const char *name, *kinds, *usage;
    uint32_t least_count;
    bool is_stream_without_last;
} signatures[] = {
    [BUILTIN_ORIGIN] = {"origin", "sn", "origin(stream[, seq])", 2, true},
    [BUILTIN_DISTANCE] = {"distance", "snn", "distance(stream, from[, to])", 3, true},
    [BUILTIN_AVERAGE] = {"average", "stcn", "average(stream, field, n[, seq])", 4, true},
    [BUILTIN_TOGETHER] = {"together", "ssnff", "together(a, b, seq, metres[, seconds])", 4, false},
};

enum builtin_function builtin_function_named(const char *name)
{
    enum builtin_function found = 0;
    while (found < BUILTIN_NONE && strcmp(signatures[found].name, name) != 0)
        found++;
    return found;
}

bool formula_sequence(const struct formula *formula, uint64_t *number)
{
    int64_t value;
    if (formula->kind != FORMULA_VALUE || parse_int(spate_text(formula->text), &value) || value < 0 ||
        (uint64_t)value > MAX_SEQUENCE)
        return false;
    *number = (uint64_t)value;
    return true;
}

/* What the argument should have been, or NULL if it is that or may yet turn out to be. */
static const char *misfit(const struct formula *argument, char kind)
{
    if (kind == 's')
        return formula_is_stream(argument) ? NULL : "a stream";
    if ((argument->kind == FORMULA_CALL && !formula_is_stream(argument)) ||
        (argument->kind == FORMULA_HOLE && kind == 'n'))
        return NULL;
    uint64_t number;
    double amount;
    bool is_value = argument->kind == FORMULA_VALUE;
    if (kind == 'n')
        return formula_sequence(argument, &number) ? NULL : "an element's number, from 0";
    if (kind == 'c')
        return formula_sequence(argument, &number) && number > 0 ? NULL : "a whole number, from 1";
    if (kind == 't')
        return is_value && argument->text[0] == '"' ? NULL : "a field's name";
    return is_value && !parse_float(spate_text(argument->text), &amount) && amount >= 0 && isfinite(amount)
               ? NULL
               : "a number that is not negative";
}

int formula_check_arguments(const struct formula *call, struct error *error)
{
    for (uint32_t i = 0; call->builtin != BUILTIN_NONE && i < call->count; i++) {
        const struct signature *signature = &signatures[call->builtin];
        const char *wanted = misfit(&call->arguments[i], signature->kinds[i]);
        if (wanted)
            return error_set(error, ERROR_INVALID, "argument %u of %s must be %s", i + 1, signature->usage,
                             wanted);
    }
    return 0;
}

static void add_hole(struct formula *call, struct arena *arena)
{
    struct formula *arguments = arena_new(arena, call->count + 1, sizeof *arguments);
    for (uint32_t i = 0; i < call->count; i++)
        arguments[i] = call->arguments[i];
    arguments[call->count++] = (struct formula){.kind = FORMULA_HOLE, .text = "*"};
    call->arguments = arguments;
}

static void open_published_call(struct formula *formula, struct arena *arena)
{
    if (formula->kind == FORMULA_CALL && formula->builtin == BUILTIN_NONE && !formula_is_stream(formula))
        add_hole(formula, arena);
}

int formula_make_stream(struct formula *formula, struct arena *arena, struct error *error)
{
    open_published_call(formula, arena);
    if (formula_is_stream(formula))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "%s%s is one value, not a stream; write * for the element's number", formula->text,
                     formula->kind == FORMULA_CALL ? "(...)" : "");
}

static int refuse_unknown(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        suggestion_offer(&suggestion, signatures[i].name);
    error_format(error, ERROR_INVALID, "there is no built-in function '%s'", name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

int signature_settle(struct formula *call, struct arena *arena, struct error *error)
{
    call->builtin = builtin_function_named(call->text);
    if (call->builtin == BUILTIN_NONE)
        return call->text[0] == '/' ? 0 : refuse_unknown(call->text, error);
    const struct signature *signature = &signatures[call->builtin];
    if (signature->is_stream_without_last && call->count + 1 == signature->least_count)
        add_hole(call, arena);
    if (call->count < signature->least_count || call->count > strlen(signature->kinds))
        return error_set(error, ERROR_INVALID, "%s cannot take %u argument%s", signature->usage, call->count,
                         call->count == 1 ? "" : "s");
    for (uint32_t i = 0; i < call->count; i++)
        if (signature->kinds[i] == 's')
            open_published_call(&call->arguments[i], arena);
    return formula_check_arguments(call, error);
}

bool signature_implies_hole(const struct formula *call)
{
    return call->builtin != BUILTIN_NONE && signatures[call->builtin].is_stream_without_last &&
           call->arguments[call->count - 1].kind == FORMULA_HOLE;
}
