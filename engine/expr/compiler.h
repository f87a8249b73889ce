/* Builds terms, checking types and folding constants on the way. A builder returns NULL once it has set the
 * error, and passes on a NULL operand, so that calls can be nested. */
#ifndef ENGINE_EXPR_COMPILER_H
#define ENGINE_EXPR_COMPILER_H

#include "engine/base/memory.h"
#include "engine/expr/evaluate.h"
#include "engine/expr/questions.h"

enum {
    EXPR_MAX_STEPS = 1 << 18, /* `between` and the like evaluate an operand twice, so text is no measure */
    EXPR_MAX_ARGUMENTS = 4096,
};

struct expr {
    struct arena arena;
    const char *text;
    struct term *root;
    spate_column **constants;
    size_t constant_count;
    struct expr_question *questions;
    uint32_t question_count;
    struct expr_pair *pairs;
    uint32_t pair_count;
    bool reads[SPATE_MAX_FIELDS + 2]; /* generate adds two fields of its own */
};

struct compiler {
    struct expr *expr;
    const struct expr_scope *scope;
    struct error *error;
    bool failed;
    spate_string source; /* the text of what is being built */
    const char *blamed;  /* where in the text an error points */
    uint32_t random_calls;
    uint32_t hidden_constants;
};

struct term_list {
    struct term **items;
    uint32_t count;
};

/* Only the first error is kept. A macro, so that the analyzer sees the NULL. */
#define compile_error(compiler, ...) (compile_error_format(compiler, __VA_ARGS__), (struct term *)NULL)
void compile_error_format(struct compiler *compiler, const char *format, ...) PRINTF_LIKE(2);

void *compiler_allocate(struct compiler *compiler, size_t count, size_t size) NEVER_NULL;
void term_list_add(struct compiler *compiler, struct term_list *list, struct term *term);

/* ---- Leaves ---- */

struct term *build_null(struct compiler *compiler);
struct term *build_typed_null(struct compiler *compiler, spate_type type);
struct term *build_int(struct compiler *compiler, spate_type type, int64_t value); /* int, time or bool */
struct term *build_float(struct compiler *compiler, double value);
struct term *build_text(struct compiler *compiler, spate_type type, spate_string value);
struct term *build_field(struct compiler *compiler, uint32_t field);

static inline bool term_is_null(const struct term *term)
{
    return term->constant && spate_column_is_null(term->constant, 0);
}

/* A constant that is not null. */
static inline bool term_is_known(const struct term *term)
{
    return term->constant && !spate_column_is_null(term->constant, 0);
}

static inline bool term_is_number(const struct term *term)
{
    return !term->untyped && (term->type == SPATE_INT || term->type == SPATE_FLOAT);
}

const char *term_type_name(const struct term *term);

/* ---- Branches ---- */

/* The arguments already have the types that the method expects. `prepared` may be NULL. */
struct term *build_term(struct compiler *compiler, struct method method, spate_type type,
                        struct term_list arguments, const void *prepared);

#define TERMS(...)                                      \
    ((struct term_list){(struct term *[]){__VA_ARGS__}, \
                        sizeof((struct term *[]){__VA_ARGS__}) / sizeof(void *)})

/* ---- Types (operations/cast.c) ---- */

struct term *build_cast(struct compiler *compiler, struct term *term, spate_type type, bool lenient);

/* Without a cast, a null becomes anything, an int a float, and a string constant a time, bytes or json. */
bool term_converts_to(const struct term *term, spate_type type);

/* `role` completes "... must be a bool". */
struct term *build_conversion(struct compiler *compiler, struct term *term, spate_type type,
                              const char *role);

/* Converts the terms to one type, in place. `role` completes "... must have one type". */
bool unify_types(struct compiler *compiler, struct term_list terms, const char *role);

/* ---- Operators (operations/) ---- */

enum comparison {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_LESS,
    COMPARE_LESS_OR_EQUAL,
    COMPARE_GREATER,
    COMPARE_GREATER_OR_EQUAL,
};

/* `symbol` is one of + - * / %. */
struct term *build_arithmetic(struct compiler *compiler, char symbol, struct term *left, struct term *right);
struct term *build_negation(struct compiler *compiler, struct term *operand);

struct term *build_comparison(struct compiler *compiler, enum comparison comparison, struct term *left,
                              struct term *right);
struct term *build_in(struct compiler *compiler, struct term *operand, struct term_list items);

/* `escape` is a constant, empty for none. */
struct term *build_like(struct compiler *compiler, struct term *text, struct term *pattern,
                        struct term *escape);

struct term *build_and(struct compiler *compiler, struct term_list operands);
struct term *build_or(struct compiler *compiler, struct term_list operands);
struct term *build_not(struct compiler *compiler, struct term *operand);
struct term *build_is_null(struct compiler *compiler, struct term *operand);
struct term *build_is_same(struct compiler *compiler, struct term *left, struct term *right);

/* There is a result for each condition, and then one for the rows that meet none. */
struct term *build_case(struct compiler *compiler, struct term_list conditions, struct term_list results);
struct term *build_coalesce(struct compiler *compiler, struct term_list operands);

/* ---- Ciphertext (operations/sealed.c) ---- */

bool term_is_encrypted(const struct term *term); /* accepts NULL */

/* Sets the error if any of the terms is ciphertext or a placeholder. `action` begins "... cannot take". */
bool refuses_ciphertext(struct compiler *compiler, const char *action, struct term_list terms);
struct term *build_sealed_comparison(struct compiler *compiler, enum comparison comparison, struct term *left,
                                     struct term *right);
bool build_answer(struct compiler *compiler, const struct expr_question *question, struct term *constant,
                  struct expr_answer *answer);

/* ---- Functions (functions/) ---- */

struct term *build_call(struct compiler *compiler, const char *name, struct term_list arguments);
struct term *build_concatenation(struct compiler *compiler, struct term_list operands);

/* What a JSON value says as a string: without its quotes and escapes, and null for JSON's null. */
struct term *build_json_scalar(struct compiler *compiler, struct term *json);

#endif
