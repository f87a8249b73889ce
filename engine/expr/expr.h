/* SQL expressions, type-checked once and then evaluated a column at a time. docs/expressions.md has the
 * language. */
#ifndef ENGINE_EXPR_EXPR_H
#define ENGINE_EXPR_EXPR_H

#include <spate.h>

#include "engine/base/error.h"

enum {
    EXPR_MAX_TEXT_BYTES = 256 << 10,
    EXPR_MAX_DEPTH = 200,
    EXPR_MAX_COLUMN_BYTES = 4 * SPATE_MAX_VALUE_BYTES, /* the text that one step makes for one batch */
    EXPR_REASON_BYTES = 240,
    EXPR_MAX_CALL_ARGUMENTS = 4,
};

/* Immutable, so any number of threads may evaluate one at once. */
struct expr;

/* What makes uniform, normal, zipf and choice pure functions of a row's number. */
struct expr_random {
    uint64_t seed;
    uint32_t number_field; /* an int that is never null */
};

/* What an expression may name. It is needed only while compiling. */
struct expr_scope {
    const spate_schema *schema;
    const struct expr_random *random; /* NULL where there are no random functions */
    bool quoted;                      /* YAML took quotes off the text, which earns a hint */
    bool asks_questions;              /* see questions.h */
    bool has_placeholders;
};

/* An error is ERROR_INVALID, and gives the column within `text` and the cause. */
int expr_compile(const char *text, const struct expr_scope *scope, struct expr **expr,
                 struct error *error) MUST_CHECK;
void expr_free(struct expr *expr); /* accepts NULL */

spate_type expr_type(const struct expr *expr);

/* NULL unless it is a bare sealed field. */
const struct spate_seal *expr_seal(const struct expr *expr);

/* Whether the result may be used as `type`. A bare null, which otherwise counts as a string, becomes one. */
bool expr_settle_type(struct expr *expr, spate_type type);

bool expr_reads_field(const struct expr *expr, uint32_t field);

/* Two encrypted fields that it compares with each other. */
struct expr_pair {
    uint32_t left, right;
};

const struct expr_pair *expr_pairs(const struct expr *expr, uint32_t *count);

/* A call whose name the caller gives a meaning to, such as `sum(coalesce(fare, 0))`. `count(*)` has no
 * arguments. */
struct expr_call {
    char name[64];    /* in lower case */
    bool is_distinct; /* as in `count(distinct x)` */
    uint32_t argument_count;
    struct expr *arguments[EXPR_MAX_CALL_ARGUMENTS];
};

/* A failure leaves nothing to free. */
int expr_compile_call(const char *text, const struct expr_scope *scope, struct expr_call *call,
                      struct error *error) MUST_CHECK;
void expr_call_fini(struct expr_call *call);

/* The evaluation of any number of expressions over one batch. Set `now` and zero the rest. */
struct expr_run {
    int64_t now;                /* what now() gives */
    struct expr_tokens *tokens; /* set it too where there are questions */
    bool expects_other_keys;    /* two fields under different keys then compare as null, and fail no row */
    uint32_t failed_count;
    uint64_t failed[SPATE_BATCH_ROWS / 64];
    char (*reasons)[EXPR_REASON_BYTES]; /* by row: the first reason why a failed row failed */
    bool too_large; /* rows failed for EXPR_MAX_COLUMN_BYTES, and would not have in a smaller batch */
};

/* A reference to a column with a value for each row of the batch. Rows that fail, by overflow or a bad cast
 * for example, are added to `run`, and their values mean nothing. */
spate_column *expr_evaluate(const struct expr *expr, const spate_batch *batch, struct expr_run *run);

static inline bool expr_row_failed(const struct expr_run *run, uint32_t row)
{
    return run->failed[row / 64] >> (row % 64) & 1;
}

/* Lists the rows below `count` that have not failed, and returns how many there are. */
uint32_t expr_good_rows(const struct expr_run *run, uint32_t count, uint16_t *rows);

/* Lists the rows for which a bool expression is true and that have not failed, and returns how many there
 * are. `rows` has room for SPATE_BATCH_ROWS. */
uint32_t expr_select(const struct expr *condition, const spate_batch *batch, struct expr_run *run,
                     uint16_t *rows);

void expr_run_fini(struct expr_run *run);

#endif
