#include <inttypes.h>

#include "engine/named/signature.h"

static void print(const struct formula *formula, const struct formula *routed, struct buffer *text)
{
    buffer_append_text(text, routed && formula == routed ? "_" : formula->text);
    if (formula->kind != FORMULA_CALL)
        return;
    buffer_append_byte(text, '(');
    for (uint32_t i = 0; i + signature_implies_hole(formula) < formula->count; i++) {
        if (i > 0)
            buffer_append_byte(text, ',');
        print(&formula->arguments[i], routed, text);
    }
    buffer_append_byte(text, ')');
}

void formula_print(const struct formula *formula, struct buffer *text)
{
    print(formula, NULL, text);
}

/* A built-in's first argument is a stream, so one without any named stream leads to a published function. */
static const struct formula *routed_part(const struct formula *formula)
{
    const struct formula *stream = formula_first_stream(formula);
    while (!stream && formula->builtin != BUILTIN_NONE)
        formula = &formula->arguments[0];
    return stream ? stream : formula;
}

void formula_append_name(const struct formula *formula, struct buffer *name)
{
    const struct formula *routed = routed_part(formula);
    if (name_from_plain_uri(spate_text(routed->text), name, NULL) != 0)
        abort(); /* parsing has checked it */
    if (formula->kind != FORMULA_CALL)
        return;
    size_t start = name->size;
    print(formula, routed, name);
    tlv_enclose(name, start, TLV_GENERIC);
    tlv_append(name, TLV_GENERIC, spate_text("NFN"));
}

bool formula_is_stream(const struct formula *formula)
{
    for (uint32_t i = 0; i < formula->count; i++)
        if (formula->arguments[i].kind == FORMULA_HOLE)
            return true;
    return formula->kind == FORMULA_NAME;
}

struct formula formula_element(const struct formula *stream, uint64_t number, struct arena *arena)
{
    struct formula call = *stream;
    const struct formula value = {.kind = FORMULA_VALUE, .text = arena_format(arena, "%" PRIu64, number)};
    call.arguments = arena_new(arena, call.count, sizeof *call.arguments);
    for (uint32_t i = 0; i < call.count; i++)
        call.arguments[i] = stream->arguments[i].kind == FORMULA_HOLE ? value : stream->arguments[i];
    return call;
}

const struct formula *formula_first_stream(const struct formula *formula)
{
    const struct formula *found = formula->kind == FORMULA_NAME ? formula : NULL;
    for (uint32_t i = 0; !found && i < formula->count; i++)
        found = formula_first_stream(&formula->arguments[i]);
    return found;
}

bool formula_runs_published_code(const struct formula *formula)
{
    for (uint32_t i = 0; i < formula->count; i++)
        if (formula_runs_published_code(&formula->arguments[i]))
            return true;
    return formula->kind == FORMULA_CALL && formula->builtin == BUILTIN_NONE;
}
