/* As in SQL, every function passes over nulls, and all but count give null until they have seen a value. */
#include "operators/aggregate/functions.h"

#include <math.h>
#include <string.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

typedef int add_step(const struct fold *fold, void *accumulator, uint32_t row);
typedef int result_step(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                        struct aggregate_value *value);

static ALWAYS_INLINE void store(spate_column *column, uint32_t row, struct aggregate_value value)
{
    if (UNLIKELY(value.is_null))
        spate_column_set_null(column, row);
    else if (LIKELY(column->type == SPATE_INT || column->type == SPATE_TIME))
        column->ints[row] = value.integer;
    else if (column->type == SPATE_FLOAT)
        column->floats[row] = value.real;
    else if (column->type == SPATE_BOOL)
        column->bools[row] = (uint8_t)value.integer;
    else
        spate_column_set_string(column, row, value.text);
}

static ALWAYS_INLINE int fold_rows(const struct fold *shared, add_step *add, result_step *result)
{
    const struct fold fold = *shared; /* in registers, whatever the loop stores */
    const size_t offset = fold.aggregate->offset;
    for (uint32_t row = fold.first; row < fold.end; row++) {
        void *accumulator = (char *)fold.blocks[row] + offset;
        if (!(fold.has_nulls && spate_column_is_null(fold.argument, row)) &&
            add(&fold, accumulator, row) != SPATE_OK)
            return SPATE_FAILED;
        if (fold.running) {
            struct aggregate_value value;
            if (result(fold.task, fold.aggregate, accumulator, &value) != SPATE_OK)
                return SPATE_FAILED;
            store(fold.running, row - fold.running_base, value);
        }
    }
    return SPATE_OK;
}

/* Gives each function a loop of its own, with its steps inlined. */
#define DEFINE_UPDATE(name, add, result)     \
    static int name(const struct fold *fold) \
    {                                        \
        return fold_rows(fold, add, result); \
    }

/* ---- count ---- */

static int count_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    (void)fold, (void)row;
    ++*(int64_t *)accumulator;
    return SPATE_OK;
}

static int count_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                        struct aggregate_value *value)
{
    (void)task, (void)aggregate;
    *value = (struct aggregate_value){.integer = *(const int64_t *)accumulator};
    return SPATE_OK;
}

DEFINE_UPDATE(count_update, count_add, count_result)

/* ---- sum and avg ---- */

/* No number of rows can overflow it, so whether a sum fits does not depend on their order. */
typedef __int128_t wide_int __attribute__((aligned(8)));

struct int_total {
    wide_int sum;
    int64_t count;
};

struct float_total {
    double sum;
    int64_t count;
};

static int int_total_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    struct int_total *total = accumulator;
    total->sum += fold->argument->ints[row];
    total->count++;
    return SPATE_OK;
}

static int float_total_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    struct float_total *total = accumulator;
    total->sum += fold->argument->floats[row];
    total->count++;
    return SPATE_OK;
}

static inline int int_sum_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                                 struct aggregate_value *value)
{
    const struct int_total *total = accumulator;
    *value = (struct aggregate_value){.is_null = total->count == 0, .integer = (int64_t)total->sum};
    if (UNLIKELY(value->integer != total->sum))
        return spate_give_up(task, "the sum '%s' overflows a 64-bit int; cast its argument as float",
                             aggregate->name);
    return SPATE_OK;
}

static inline int int_avg_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                                 struct aggregate_value *value)
{
    (void)task, (void)aggregate;
    const struct int_total *total = accumulator;
    *value = (struct aggregate_value){.is_null = total->count == 0,
                                      .real = (double)total->sum / (double)MAX_OF(total->count, 1)};
    return SPATE_OK;
}

static inline int float_sum_result(spate_task *task, const struct aggregate *aggregate,
                                   const void *accumulator, struct aggregate_value *value)
{
    (void)task, (void)aggregate;
    const struct float_total *total = accumulator;
    *value = (struct aggregate_value){.is_null = total->count == 0, .real = total->sum};
    return SPATE_OK;
}

static inline int float_avg_result(spate_task *task, const struct aggregate *aggregate,
                                   const void *accumulator, struct aggregate_value *value)
{
    (void)task, (void)aggregate;
    const struct float_total *total = accumulator;
    *value = (struct aggregate_value){.is_null = total->count == 0,
                                      .real = total->sum / (double)MAX_OF(total->count, 1)};
    return SPATE_OK;
}

DEFINE_UPDATE(int_sum_update, int_total_add, int_sum_result)
DEFINE_UPDATE(int_avg_update, int_total_add, int_avg_result)
DEFINE_UPDATE(float_sum_update, float_total_add, float_sum_result)
DEFINE_UPDATE(float_avg_update, float_total_add, float_avg_result)

/* ---- min, max, first and last, which keep one of their values ---- */

enum preference {
    KEEP_MIN,
    KEEP_MAX,
    KEEP_FIRST,
    KEEP_LAST,
};

struct kept {
    union {
        int64_t integer;
        double real;
        size_t text_size;
    };
    bool is_set;
};

/* `order` is below 0 if the new value is less than the kept one, and above if greater. */
static ALWAYS_INLINE bool replaces(enum preference preference, const struct kept *kept, int order)
{
    return !kept->is_set || preference == KEEP_LAST || (preference == KEEP_MIN && order < 0) ||
           (preference == KEEP_MAX && order > 0);
}

/* NaN is greater than any number, so that the result does not depend on the order of rows. */
static int compare_floats(double a, double b)
{
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

static ALWAYS_INLINE int keep_number(const struct fold *fold, struct kept *kept, uint32_t row,
                                     enum preference preference)
{
    const spate_column *column = fold->argument;
    if (column->type == SPATE_FLOAT) {
        if (replaces(preference, kept, compare_floats(column->floats[row], kept->real)))
            kept->real = column->floats[row];
    } else {
        int64_t value = column->type == SPATE_BOOL ? column->bools[row] : column->ints[row];
        if (replaces(preference, kept, (value > kept->integer) - (value < kept->integer)))
            kept->integer = value;
    }
    kept->is_set = true;
    return SPATE_OK;
}

static inline int number_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                                struct aggregate_value *value)
{
    (void)task, (void)aggregate;
    const struct kept *kept = accumulator;
    *value = (struct aggregate_value){.is_null = !kept->is_set, .integer = kept->integer}; /* or its `real` */
    return SPATE_OK;
}

static size_t text_start(const struct aggregate *aggregate, const struct kept *kept)
{
    const char *block = (const char *)kept - aggregate->offset;
    size_t start = 0;
    for (const struct aggregate *earlier = aggregate->previous_text; earlier;
         earlier = earlier->previous_text)
        start += ((const struct kept *)(block + earlier->offset))->text_size;
    return start;
}

static int compare_texts(spate_string a, spate_string b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN_OF(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int text_result(spate_task *task, const struct aggregate *aggregate, const void *accumulator,
                       struct aggregate_value *value)
{
    const struct kept *kept = accumulator;
    *value = (struct aggregate_value){.is_null = !kept->is_set, .text = {"", 0}};
    if (kept->text_size == 0)
        return SPATE_OK;
    spate_string tail = spate_tail(task);
    size_t start = text_start(aggregate, kept);
    if (start > tail.size || kept->text_size > tail.size - start)
        return spate_give_up(task, "the state of '%s' is damaged", aggregate->name);
    value->text = (spate_string){tail.data + start, kept->text_size};
    return SPATE_OK;
}

static int replace_in_tail(spate_task *task, size_t start, size_t old_size, spate_string text)
{
    size_t old_total = spate_tail(task).size, total = old_total - old_size + text.size;
    if (old_size == 0 && text.size == 0)
        return SPATE_OK;
    char *tail = spate_tail_resize(task, MAX_OF(old_total, total));
    if (!tail)
        return SPATE_FAILED;
    memmove(tail + start + text.size, tail + start + old_size, old_total - start - old_size);
    memcpy(tail + start, text.data, text.size);
    return total >= old_total || spate_tail_resize(task, total) ? SPATE_OK : SPATE_FAILED;
}

static int keep_text(const struct fold *fold, struct kept *kept, uint32_t row, enum preference preference)
{
    struct aggregate_value old;
    if (text_result(fold->task, fold->aggregate, kept, &old) != SPATE_OK)
        return SPATE_FAILED;
    spate_string text = spate_column_string(fold->argument, row);
    if (!replaces(preference, kept, compare_texts(text, old.text)))
        return SPATE_OK;
    kept->text_size = text.size;
    kept->is_set = true;
    return replace_in_tail(fold->task, text_start(fold->aggregate, kept), old.text.size, text);
}

#define DEFINE_KEEPER(name, preference)                                                       \
    static inline int name##_number(const struct fold *fold, void *accumulator, uint32_t row) \
    {                                                                                         \
        return keep_number(fold, accumulator, row, preference);                               \
    }                                                                                         \
    static int name##_text(const struct fold *fold, void *accumulator, uint32_t row)          \
    {                                                                                         \
        return keep_text(fold, accumulator, row, preference);                                 \
    }                                                                                         \
    DEFINE_UPDATE(name##_number_update, name##_number, number_result)                         \
    DEFINE_UPDATE(name##_text_update, name##_text, text_result)

DEFINE_KEEPER(min, KEEP_MIN)
DEFINE_KEEPER(max, KEEP_MAX)
DEFINE_KEEPER(first, KEEP_FIRST)
DEFINE_KEEPER(last, KEEP_LAST)

/* ---- The table ---- */

enum {
    INTS = 1 << SPATE_INT,
    FLOATS = 1 << SPATE_FLOAT,
    NUMBERS = INTS | FLOATS | 1 << SPATE_BOOL | 1 << SPATE_TIME,
    ORDERED_TEXTS = 1 << SPATE_STRING | 1 << SPATE_BYTES,
    TEXTS = ORDERED_TEXTS | 1 << SPATE_JSON,
};

const struct aggregate_function aggregate_functions[] = {
    {"count", TAKES_NOTHING | NUMBERS | TEXTS, SPATE_INT, sizeof(int64_t), count_update, count_result},
    {"sum", INTS, SPATE_INT, sizeof(struct int_total), int_sum_update, int_sum_result},
    {"sum", FLOATS, SPATE_FLOAT, sizeof(struct float_total), float_sum_update, float_sum_result},
    {"avg", INTS, SPATE_FLOAT, sizeof(struct int_total), int_avg_update, int_avg_result},
    {"avg", FLOATS, SPATE_FLOAT, sizeof(struct float_total), float_avg_update, float_avg_result},
    {"min", NUMBERS, TYPE_OF_ARGUMENT, sizeof(struct kept), min_number_update, number_result},
    {"min", ORDERED_TEXTS, TYPE_OF_ARGUMENT, sizeof(struct kept), min_text_update, text_result},
    {"max", NUMBERS, TYPE_OF_ARGUMENT, sizeof(struct kept), max_number_update, number_result},
    {"max", ORDERED_TEXTS, TYPE_OF_ARGUMENT, sizeof(struct kept), max_text_update, text_result},
    {"first", NUMBERS, TYPE_OF_ARGUMENT, sizeof(struct kept), first_number_update, number_result},
    {"first", TEXTS, TYPE_OF_ARGUMENT, sizeof(struct kept), first_text_update, text_result},
    {"last", NUMBERS, TYPE_OF_ARGUMENT, sizeof(struct kept), last_number_update, number_result},
    {"last", TEXTS, TYPE_OF_ARGUMENT, sizeof(struct kept), last_text_update, text_result},
    {0},
};
