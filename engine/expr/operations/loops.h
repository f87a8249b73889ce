/* The loops of kernels that fill a whole column. `formula` is in terms of `a`, and of `b` for a pair. */
#ifndef ENGINE_EXPR_OPERATIONS_LOOPS_H
#define ENGINE_EXPR_OPERATIONS_LOOPS_H

#include "engine/expr/evaluate.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): types cannot be put in parentheses */

#define FOR_EACH_VALUE(call, in_type, out_type, formula)                      \
    do {                                                                      \
        const in_type *restrict in = (call)->arguments[0].column->values;     \
        out_type *restrict out = (call)->result->values;                      \
        for (size_t row = 0, rows = (call)->frame->rows; row < rows; row++) { \
            in_type a = in[row];                                              \
            out[row] = (formula);                                             \
        }                                                                     \
    } while (0)

#define PAIR_LOOP_(in_type, left_value, right_value, formula) \
    for (size_t row = 0; row < rows; row++) {                 \
        in_type a = (left_value), b = (right_value);          \
        out[row] = (formula);                                 \
    }

/* A scalar gets a loop of its own, in which it stays in a register. */
#define FOR_EACH_PAIR(call, in_type, out_type, formula)                      \
    do {                                                                     \
        const in_type *restrict left = (call)->arguments[0].column->values;  \
        const in_type *restrict right = (call)->arguments[1].column->values; \
        out_type *restrict out = (call)->result->values;                     \
        size_t rows = (call)->frame->rows;                                   \
        if (!(call)->arguments[1].index_mask) {                              \
            in_type scalar = right[0];                                       \
            PAIR_LOOP_(in_type, left[row], scalar, formula)                  \
        } else if (!(call)->arguments[0].index_mask) {                       \
            in_type scalar = left[0];                                        \
            PAIR_LOOP_(in_type, scalar, right[row], formula)                 \
        } else {                                                             \
            PAIR_LOOP_(in_type, left[row], right[row], formula)              \
        }                                                                    \
    } while (0)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
