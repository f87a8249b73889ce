/* The input is what a person gives to `spate get` or `spate call`. */
#include "engine/named/bounds.h"
#include "engine/named/query.h"
#include "tests/fuzz/fuzz.h"

static const char *printed(const struct formula *formula, struct arena *arena)
{
    struct buffer text = {0};
    formula_print(formula, &text);
    const char *kept = arena_text(arena, buffer_text(&text));
    buffer_fini(&text);
    return kept;
}

static void check_text(const char *text, struct arena *arena)
{
    struct formula again;
    struct error error;
    REQUIRE(!formula_parse(spate_text(text), NULL, arena, &again, &error), "%s: %s", text, error.message);
    REQUIRE(strcmp(printed(&again, arena), text) == 0, "%s is read as %s", text, printed(&again, arena));
}

static void check_name(const struct formula *formula, const char *text, struct arena *arena)
{
    struct buffer name = {0};
    struct query query;
    struct formula again;
    struct error error;
    formula_append_name(formula, &name);
    REQUIRE(name_is_valid(buffer_view(&name)), "the name of %s is invalid", text);
    query_parse(buffer_view(&name), &query);
    REQUIRE(query.kind == QUERY_WHOLE, "the name of %s asks for something else", text);
    REQUIRE(!query_formula(&query, arena, &again, &error), "the name of %s: %s", text, error.message);
    REQUIRE(strcmp(printed(&again, arena), text) == 0, "%s arrives as %s", text, printed(&again, arena));
    buffer_fini(&name);
}

static void check_stream(struct formula *formula, struct arena *arena)
{
    struct error error;
    if (formula_make_stream(formula, arena, &error))
        return;
    if (bounds_source(formula)) {
        struct bounds bounds = bounds_derive(formula, (struct bounds){3, 1000});
        REQUIRE(bounds.oldest <= bounds.next, "%s ends before it begins", printed(formula, arena));
    }
    if (formula->kind == FORMULA_CALL) {
        struct formula element = formula_element(formula, 7, arena);
        REQUIRE(!formula_is_stream(&element), "the element %s is a stream", printed(&element, arena));
    }
}

static void check_typed_name(const char *text)
{
    struct buffer name = {0};
    struct error error;
    if (!query_name_from_text(text, &name, &error))
        REQUIRE(name_is_valid(buffer_view(&name)), "%s gives an invalid name", text);
    buffer_fini(&name);
}

void fuzz_one(spate_string input)
{
    struct arena arena = {0};
    struct formula formula;
    struct error error;
    if (!formula_parse(input, "/runner/ana", &arena, &formula, &error)) {
        const char *text = printed(&formula, &arena);
        check_text(text, &arena);
        check_name(&formula, text, &arena);
        check_stream(&formula, &arena);
    }
    check_typed_name(arena_string(&arena, input.data, input.size));
    arena_fini(&arena);
}
