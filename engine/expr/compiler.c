#include "engine/expr/compiler.h"

#include <string.h>

enum {
    MAX_FOLDED_BYTES = 4096 /* longer text is made when it is needed, so that a program stays small */
};

void compile_error_format(struct compiler *compiler, const char *format, ...)
{
    if (compiler->failed)
        return;
    compiler->failed = true;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(compiler->error, ERROR_INVALID, format, arguments);
    va_end(arguments);

    unsigned line = 1, column = 1;
    for (const char *at = compiler->expr->text; at < compiler->blamed; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    if (line > 1)
        error_prefix(compiler->error, "line %u, column %u", line, column);
    else
        error_prefix(compiler->error, "column %u", column);
}

void *compiler_allocate(struct compiler *compiler, size_t count, size_t size)
{
    return arena_new(&compiler->expr->arena, count, size);
}

void term_list_add(struct compiler *compiler, struct term_list *list, struct term *term)
{
    /* The capacity is the least power of two that holds the count. */
    if ((list->count & (list->count - 1)) == 0) {
        struct term **items = compiler_allocate(compiler, MAX_OF(list->count * 2, 1), sizeof *items);
        if (list->count)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    list->items[list->count++] = term;
}

const char *term_type_name(const struct term *term)
{
    return term->untyped ? "null" : spate_type_name(term->type);
}

static struct term *term_new(struct compiler *compiler, spate_type type)
{
    struct term *term = compiler_allocate(compiler, 1, sizeof *term);
    *term = (struct term){.type = type, .source = compiler->source, .steps = 1};
    return term;
}

static struct term *constant_from(struct compiler *compiler, spate_column *column)
{
    struct term *term = term_new(compiler, column->type);
    term->fixed = true;
    term->constant = column;
    *ARRAY_PUSH(compiler->expr->constants, compiler->expr->constant_count) = column;
    return term;
}

struct term *build_typed_null(struct compiler *compiler, spate_type type)
{
    struct term *term = constant_from(compiler, spate_column_new(type, 1));
    spate_column_set_null(term->constant, 0);
    return term;
}

struct term *build_null(struct compiler *compiler)
{
    struct term *term = build_typed_null(compiler, SPATE_STRING);
    term->untyped = true;
    return term;
}

struct term *build_int(struct compiler *compiler, spate_type type, int64_t value)
{
    struct term *term = constant_from(compiler, spate_column_new(type, 1));
    if (type == SPATE_BOOL)
        term->constant->bools[0] = value != 0;
    else
        term->constant->ints[0] = value;
    return term;
}

struct term *build_float(struct compiler *compiler, double value)
{
    struct term *term = constant_from(compiler, spate_column_new(SPATE_FLOAT, 1));
    term->constant->floats[0] = value;
    return term;
}

struct term *build_text(struct compiler *compiler, spate_type type, spate_string value)
{
    struct term *term = constant_from(compiler, spate_column_new(type, 1));
    spate_column_set_string(term->constant, 0, value);
    return term;
}

static struct value evaluate_field(const struct term *term, const struct frame *frame,
                                   const struct row_set *needed)
{
    (void)needed;
    return (struct value){.column = frame->batch->columns[term->field], .index_mask = UINT32_MAX};
}

struct term *build_field(struct compiler *compiler, uint32_t field)
{
    assert(field < COUNT_OF(compiler->expr->reads));
    struct term *term = term_new(compiler, compiler->scope->schema->fields[field].type);
    term->method.evaluate = evaluate_field;
    term->field = field;
    term->seal = compiler->scope->schema->fields[field].seal;
    compiler->expr->reads[field] = true;
    return term;
}

/* A constant that fails is not yet an error, since it may be in a branch that no row takes. */
static struct term *fold(struct compiler *compiler, struct term *term)
{
    struct expr_run run = {0};
    struct frame frame = {.rows = 1, .run = &run};
    struct row_set needed = {{1}};
    spate_column *column = value_to_column(term_evaluate(term, &frame, &needed), term, &frame, &needed);
    if (run.failed_count) {
        if (!term->unset)
            term->fault = arena_string(&compiler->expr->arena, run.reasons[0], strlen(run.reasons[0]));
    } else if (spate_type_has_text(term->type) && column->offsets[1] > MAX_FOLDED_BYTES) {
        term->fixed = false;
    } else {
        bool unset = term->unset;
        term = constant_from(compiler, spate_column_ref(column));
        term->unset = unset;
    }
    spate_column_unref(column);
    expr_run_fini(&run);
    return term;
}

struct term *build_term(struct compiler *compiler, struct method method, spate_type type,
                        struct term_list arguments, const void *prepared)
{
    if (!method.takes_ciphertext && refuses_ciphertext(compiler, "this expression", arguments))
        return NULL;
    struct term *term = term_new(compiler, type);
    term->method = method;
    term->prepared = prepared;
    term->fixed = !method.varies;
    term->argument_count = arguments.count;
    term->arguments = compiler_allocate(compiler, arguments.count, sizeof *term->arguments);
    for (uint32_t i = 0; i < arguments.count; i++) {
        struct term *argument = term->arguments[i] = arguments.items[i];
        if (!argument)
            return NULL;
        term->depth = MAX_OF(term->depth, argument->depth + 1);
        term->steps += argument->steps;
        term->fixed &= argument->fixed;
        term->unset |= argument->unset;
        if (!term->fault && (!method.evaluate || i == 0))
            term->fault = argument->fault;
    }
    if (term->depth > EXPR_MAX_DEPTH)
        return compile_error(compiler, "the expression nests more than %d deep", EXPR_MAX_DEPTH);
    if (term->steps > EXPR_MAX_STEPS)
        return compile_error(compiler, "the expression takes more than %d steps a row", EXPR_MAX_STEPS);
    return term->fixed && !term->fault ? fold(compiler, term) : term;
}
