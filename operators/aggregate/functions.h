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
    const struct bundling *bundling; /* or NULL */
    spate_type type;                 /* of the result */
    spate_type argument_type;
    double fraction; /* of a percentile */
    size_t offset;
    const struct spate_seal *seal, *argument_seal; /* NULL in the clear */
    uint32_t weight; /* of a clear average that `decrypt` merges: the entry that counts its values, or 0 */
    bool is_weight;
};

struct aggregate_value {
    bool is_null;
    union {
        int64_t integer; /* int, time, bool */
        double real;
        spate_string text;
    };
};

/* Rows to add to their accumulators. */
struct fold {
    spate_task *task;
    const struct aggregate *aggregate;
    const spate_column *argument; /* NULL for count() */
    bool has_nulls;
    const int64_t *times; /* by row: what first and last go by; NULL for the order of arrival */
    void *const *blocks;  /* by row */
    uint32_t first;
    uint32_t end;
    spate_column *running;   /* if not NULL, it gets the result after each row, */
    uint32_t running_base;   /* at the row's number less this */
    const struct rows *rows; /* for fold_select_key */
};

enum {
    TAKES_NOTHING = 1 << 8, /* beside a bit for each spate_type */
    TYPE_OF_ARGUMENT = -1,
};

enum {
    /* The accumulator refers to blocks of its key. Every step then needs that key to be the current one, and
     * the accumulators to be in memory that does not move: the key's fixed state, or a copy of what lies in a
     * block. `update` takes one row at a time. Copying such an accumulator moves it; `merge` duplicates. */
    OWNS_BLOCKS = 1 << 0,
    /* Its result can depend on the order in which rows arrive. */
    NEEDS_ORDER = 1 << 1,
    /* It has a second argument, which is constant. */
    TAKES_FRACTION = 1 << 2,
    /* With OWNS_BLOCKS: `update` takes many rows, and calls fold_select_key before it touches a block. */
    SELECTS_KEYS = 1 << 3,
    /* Its result is text that gets longer with the rows that it has seen. */
    GROWS = 1 << 4,
};

/* The steps take accumulators, not their blocks, and return SPATE_OK or fail the task. */
struct aggregate_function {
    const char *name;
    uint32_t takes;
    int result_type;
    size_t accumulator_bytes; /* a multiple of 8 */
    uint32_t flags;
    int (*update)(const struct fold *fold);

    /* Text is that of the current key, and lasts until one of its blocks is resized. */
    int (*result)(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                  struct aggregate_value *value);

    /* Adds the rows of `from`, which count as having arrived later, and leaves `from` as it was. */
    int (*merge)(spate_task *task, const struct aggregate *aggregate, void *into, const void *from);

    /* Frees its blocks, after which it may only be zeroed or forgotten. NULL without OWNS_BLOCKS. */
    void (*release)(spate_task *task, void *accumulator);
};

/* How a function that OWNS_BLOCKS is combined all the same: its partial has another layout, within the
 * accumulator's size, for a few rows. */
struct bundling {
    uint32_t most_rows;
    /* Sets a row's entry of `targets` to NULL if its partial cannot take it. */
    void (*admit)(const spate_column *argument, uint32_t rows, size_t offset, void **targets);
    void (*add)(const spate_column *argument, uint32_t rows, size_t offset, void *const *targets);
    /* With the accumulator's key as the current one. */
    int (*merge)(spate_task *task, const struct aggregate *aggregate, void *into, const void *partial);
};

/* Each is ended by one without a name. A name has a row for each kind of argument that it treats differently.
 */
extern const struct aggregate_function basic_functions[], variance_functions[], distinct_functions[],
    percentile_functions[];

/* For ciphertext, which sealed.c chooses by its scheme. */
extern const struct aggregate_function sealed_extreme_functions[];

/* The tables for values in the clear, ended by NULL. */
extern const struct aggregate_function *const aggregate_families[];

#endif
