/* Three-valued logic, and the forms that evaluate an operand only for the rows that reach it. */
#include "engine/base/pool.h"
#include "engine/expr/compiler.h"
#include "engine/expr/operations/loops.h"

/* One `decisive` operand settles a row: true for `or`, false for `and`. Failing that, a null makes it null.
 */
static struct value evaluate_junction(const struct term *term, const struct frame *frame,
                                      const struct row_set *needed, bool decisive)
{
    struct row_set open = *needed, decided = {0}, valid;
    row_set_fill(&valid, frame->rows);
    for (uint32_t i = 0; i < term->argument_count && !row_set_is_empty(&open); i++) {
        struct value operand = term_evaluate(term->arguments[i], frame, &open);
        struct row_set settled = open;
        value_keep_equal(operand, frame->rows, decisive, &settled);
        value_keep_valid(operand, frame->rows, &valid);
        value_release(operand);
        row_set_add(&decided, &settled);
        row_set_drop(&open, &settled);
    }
    spate_column *result = spate_column_new(SPATE_BOOL, frame->rows);
    row_set_to_bools(&decided, result->bools, frame->rows, decisive);
    row_set_add(&valid, &decided);
    column_set_validity(result, frame->rows, &valid);
    return value_of_column(result);
}

static struct value evaluate_and(const struct term *term, const struct frame *frame,
                                 const struct row_set *needed)
{
    return evaluate_junction(term, frame, needed, false);
}

static struct value evaluate_or(const struct term *term, const struct frame *frame,
                                const struct row_set *needed)
{
    return evaluate_junction(term, frame, needed, true);
}

static struct term *build_junction(struct compiler *compiler, struct term_list operands,
                                   term_evaluator *evaluate, const char *role)
{
    for (uint32_t i = 0; i < operands.count; i++)
        operands.items[i] = build_conversion(compiler, operands.items[i], SPATE_BOOL, role);
    return build_term(compiler, (struct method){.evaluate = evaluate}, SPATE_BOOL, operands, NULL);
}

struct term *build_and(struct compiler *compiler, struct term_list operands)
{
    return build_junction(compiler, operands, evaluate_and, "each side of 'and'");
}

struct term *build_or(struct compiler *compiler, struct term_list operands)
{
    return build_junction(compiler, operands, evaluate_or, "each side of 'or'");
}

VECTORISED static void invert(struct call *call)
{
    FOR_EACH_VALUE(call, uint8_t, uint8_t, a == 0);
}

struct term *build_not(struct compiler *compiler, struct term *operand)
{
    operand = build_conversion(compiler, operand, SPATE_BOOL, "what follows 'not'");
    return build_term(compiler, (struct method){.all_rows = invert}, SPATE_BOOL, TERMS(operand), NULL);
}

static void find_nulls(struct call *call)
{
    struct row_set valid;
    row_set_fill(&valid, call->frame->rows);
    value_keep_valid(call->arguments[0], call->frame->rows, &valid);
    row_set_to_bools(&valid, call->result->bools, call->frame->rows, false);
}

struct term *build_is_null(struct compiler *compiler, struct term *operand)
{
    struct method method = {.all_rows = find_nulls, .takes_nulls = true, .takes_ciphertext = true};
    return build_term(compiler, method, SPATE_BOOL, TERMS(operand), NULL);
}

struct term *build_is_same(struct compiler *compiler, struct term *left, struct term *right)
{
    if (right && right->untyped)
        return build_is_null(compiler, left);
    if (term_is_encrypted(left) || term_is_encrypted(right))
        return compile_error(compiler, "test an encrypted field with =, != or `is null`");
    struct term *equal = build_comparison(compiler, COMPARE_EQUAL, left, right);
    struct term *left_null = build_is_null(compiler, left), *right_null = build_is_null(compiler, right);
    struct term *both_null = build_and(compiler, TERMS(left_null, right_null));
    return build_coalesce(compiler, TERMS(equal, both_null));
}

/* The branches that rows have taken so far. Each has at least one row. */
struct branches {
    struct row_set open;
    uint32_t count;
    uint16_t picks[SPATE_BATCH_ROWS];
    struct value values[SPATE_BATCH_ROWS];
};

static struct branches *branches_new(const struct row_set *needed)
{
    struct branches *branches = pool_take(sizeof *branches);
    branches->open = *needed;
    branches->count = 0;
    return branches;
}

static void branches_add(struct branches *branches, struct value value, const struct row_set *rows)
{
    for (unsigned i = 0; i < ROW_SET_WORDS; i++) {
        for (uint64_t word = rows->words[i]; word; word &= word - 1)
            branches->picks[i * 64 + (unsigned)__builtin_ctzll(word)] = (uint16_t)branches->count;
    }
    branches->values[branches->count++] = value;
    row_set_drop(&branches->open, rows);
}

static struct value branches_merge(struct branches *branches, const struct term *term,
                                   const struct frame *frame, const struct row_set *needed)
{
    struct value merged;
    if (branches->count == 1 && row_set_is_empty(&branches->open)) {
        merged = branches->values[0];
    } else {
        struct row_set picked = *needed;
        row_set_drop(&picked, &branches->open);
        merged = value_of_column(values_gather(term, frame, branches->values, branches->picks, &picked));
        for (uint32_t i = 0; i < branches->count; i++)
            value_release(branches->values[i]);
    }
    pool_return(branches);
    return merged;
}

/* The arguments are the conditions, and then the results. */
static struct value evaluate_case(const struct term *term, const struct frame *frame,
                                  const struct row_set *needed)
{
    struct branches *branches = branches_new(needed);
    uint32_t conditions = term->argument_count / 2;
    for (uint32_t i = 0; i <= conditions && !row_set_is_empty(&branches->open); i++) {
        struct row_set taken = branches->open;
        if (i < conditions) {
            struct value condition = term_evaluate(term->arguments[i], frame, &branches->open);
            value_keep_equal(condition, frame->rows, true, &taken);
            value_release(condition);
        }
        if (!row_set_is_empty(&taken))
            branches_add(branches, term_evaluate(term->arguments[conditions + i], frame, &taken), &taken);
    }
    return branches_merge(branches, term, frame, needed);
}

static struct value evaluate_coalesce(const struct term *term, const struct frame *frame,
                                      const struct row_set *needed)
{
    struct branches *branches = branches_new(needed);
    for (uint32_t i = 0; i < term->argument_count && !row_set_is_empty(&branches->open); i++) {
        struct row_set taken = branches->open;
        struct value value = term_evaluate(term->arguments[i], frame, &taken);
        value_keep_valid(value, frame->rows, &taken);
        if (row_set_is_empty(&taken))
            value_release(value);
        else
            branches_add(branches, value, &taken);
    }
    return branches_merge(branches, term, frame, needed);
}

struct term *build_case(struct compiler *compiler, struct term_list conditions, struct term_list results)
{
    if (!unify_types(compiler, results, "the results"))
        return NULL;
    struct term_list arguments = {0};
    for (uint32_t i = 0; i < conditions.count; i++)
        term_list_add(compiler, &arguments, conditions.items[i]);
    for (uint32_t i = 0; i < results.count; i++)
        term_list_add(compiler, &arguments, results.items[i]);
    struct method method = {.evaluate = evaluate_case};
    struct term *term = build_term(compiler, method, results.items[0]->type, arguments, NULL);
    return term && results.items[0]->untyped ? results.items[0] : term;
}

struct term *build_coalesce(struct compiler *compiler, struct term_list operands)
{
    if (!unify_types(compiler, operands, "the arguments"))
        return NULL;
    if (operands.items[0]->untyped)
        return operands.items[0];
    struct method method = {.evaluate = evaluate_coalesce};
    return build_term(compiler, method, operands.items[0]->type, operands, NULL);
}
