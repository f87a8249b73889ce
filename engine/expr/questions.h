/* Comparing an encrypted field with a constant. The expression only asks; whoever holds the key answers with
 * a token, which is the constant under that key. */
#ifndef ENGINE_EXPR_QUESTIONS_H
#define ENGINE_EXPR_QUESTIONS_H

#include "engine/expr/expr.h"

enum {
    EXPR_MAX_QUESTIONS = 4096
};

/* What stands in an expression for a constant that was taken out of it. */
#define EXPR_PLACEHOLDER "?"

struct expr_question {
    const struct spate_seal *seal;
    int comparison;
    spate_string constant; /* as it is written, within expr_text */
    uint32_t placeholder;  /* which one that is, from 1, or 0; the environment can bring more questions */
};

const char *expr_text(const struct expr *expr);
const struct expr_question *expr_questions(const struct expr *expr, uint32_t *count);

/* Bits for how a value can compare with a token. Under det, one that differs counts as both less and greater.
 */
enum {
    TRUE_IF_LESS = 1,
    TRUE_IF_EQUAL = 2,
    TRUE_IF_GREATER = 4,
};

/* An answer in the clear. `values` has the value to compare with, a null if every result is; and for an
 * ordered float NaN, for which the result is false whatever the order says. */
struct expr_answer {
    spate_column *values;
    uint32_t value_count;
    uint32_t truths;
};

int expr_answer(const struct expr_question *question, const char *constant, struct expr_answer *answer,
                struct error *error) MUST_CHECK;

struct expr_token {
    spate_string value; /* empty if every result is null */
    spate_string exception;
    uint32_t truths;
};

/* For a run. Rows for which `find` gives NULL get a null, and are marked. */
struct expr_tokens {
    void *context;
    const struct expr_token *(*find)(void *context, uint32_t question, uint64_t key_id);
    bool has_denied;
    bool is_denied[SPATE_BATCH_ROWS];
};

#endif
