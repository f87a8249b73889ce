/* The aggregate functions. Each keeps an accumulator, which is zero at first and holds no pointers, at an
 * offset in some block of a key's state. They know nothing of when results are due, or of whose block it is.
 */
#ifndef OPERATORS_AGGREGATE_FUNCTIONS_H
#define OPERATORS_AGGREGATE_FUNCTIONS_H

#include "engine/expr/expr.h"

/* One entry of `compute`. */
struct aggregate {
    const char *name;
    const struct aggregate_function *function;
    struct expr_call call;
    spate_type type; /* of the result */
    size_t offset;

    /* Texts lie in the key's tail, end to end, in the order of their aggregates. */
    const struct aggregate *previous_text;
};

struct aggregate_value {
    bool is_null;
    union {
        int64_t integer; /* int, time, bool */
        double real;
        spate_string text;
    };
};

/* Rows to add to their accumulators. For a result with text it is one row, whose key is the current one. */
struct fold {
    spate_task *task;
    const struct aggregate *aggregate;
    const spate_column *argument; /* NULL for count() */
    bool has_nulls;
    void *const *blocks; /* by row */
    uint32_t first;
    uint32_t end;
    spate_column *running; /* if not NULL, it gets the result after each row, */
    uint32_t running_base; /* at the row's number less this */
};

enum {
    TAKES_NOTHING = 1 << 8, /* beside a bit for each spate_type */
    TYPE_OF_ARGUMENT = -1,
};

/* Both steps return SPATE_OK or fail the task. */
struct aggregate_function {
    const char *name;
    uint32_t takes;
    int result_type;
    size_t accumulator_bytes;
    int (*update)(const struct fold *fold);

    /* Text is that of the current key, and lasts as its tail does. */
    int (*result)(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                  struct aggregate_value *value);
};

/* Ended by one without a name. A name has a row for each kind of argument that it treats differently. */
extern const struct aggregate_function aggregate_functions[];

#endif
