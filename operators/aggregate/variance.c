/* Variance and standard deviation, by Welford's update and Chan's merge. Values count from the first one, so
 * that a large common offset costs no digits, not even for ints that no float can hold. */
#include <math.h>

#include "operators/aggregate/fold.h"

union number {
    int64_t integer;
    double real;
};

struct moments {
    int64_t count;
    union number origin;
    double mean;    /* less the origin */
    double squares; /* the sum of the squared distances from the mean */
};

static ALWAYS_INLINE double distance(spate_type type, union number from, union number to)
{
    int64_t difference;
    if (type == SPATE_FLOAT)
        return to.real - from.real;
    return __builtin_sub_overflow(to.integer, from.integer, &difference)
               ? (double)to.integer - (double)from.integer
               : (double)difference;
}

static inline int moments_add(const struct fold *fold, void *accumulator, uint32_t row)
{
    struct moments *moments = accumulator;
    const spate_column *column = fold->argument;
    union number value = column->type == SPATE_FLOAT ? (union number){.real = column->floats[row]}
                                                     : (union number){.integer = column->ints[row]};
    if (moments->count++ == 0)
        moments->origin = value;
    double shifted = distance(column->type, moments->origin, value), step = shifted - moments->mean;
    moments->mean += step / (double)moments->count;
    moments->squares += step * (shifted - moments->mean);
    return SPATE_OK;
}

static int moments_merge(spate_task *task, const struct aggregate *aggregate, void *into, const void *from)
{
    (void)task;
    struct moments *moments = into;
    const struct moments *other = from;
    if (moments->count == 0) {
        *moments = *other;
    } else if (other->count > 0) {
        double step =
            distance(aggregate->argument_type, moments->origin, other->origin) + other->mean - moments->mean;
        double share = (double)other->count / (double)(moments->count + other->count);
        moments->mean += step * share;
        moments->squares += other->squares + step * step * share * (double)moments->count;
        moments->count += other->count;
    }
    return SPATE_OK;
}

static ALWAYS_INLINE struct aggregate_value spread_of(const struct moments *moments, bool is_sample,
                                                      bool is_root)
{
    int64_t freedom = moments->count - is_sample;
    double variance = moments->squares / (double)MAX_OF(freedom, 1);
    return (struct aggregate_value){.is_null = freedom < 1, .real = is_root ? sqrt(variance) : variance};
}

#define DEFINE_SPREAD(name, is_sample, is_root)                                             \
    static inline int name##_result(spate_task *task, const struct aggregate *aggregate,    \
                                    const void *accumulator, struct aggregate_value *value) \
    {                                                                                       \
        (void)task, (void)aggregate;                                                        \
        *value = spread_of(accumulator, is_sample, is_root);                                \
        return SPATE_OK;                                                                    \
    }                                                                                       \
    DEFINE_UPDATE(name##_update, moments_add, name##_result)

DEFINE_SPREAD(stddev_samp, true, true)
DEFINE_SPREAD(stddev_pop, false, true)
DEFINE_SPREAD(var_samp, true, false)
DEFINE_SPREAD(var_pop, false, false)

/* The order of rows decides how the last digits are rounded. */
#define SPREAD(name, steps)                                                                    \
    {                                                                                          \
        name, INTS | FLOATS, SPATE_FLOAT, sizeof(struct moments), NEEDS_ORDER, steps##_update, \
            steps##_result, moments_merge, NULL                                                \
    }

const struct aggregate_function variance_functions[] = {
    SPREAD("stddev", stddev_samp),
    SPREAD("stddev_samp", stddev_samp),
    SPREAD("stddev_pop", stddev_pop),
    SPREAD("variance", var_samp),
    SPREAD("var_samp", var_samp),
    SPREAD("var_pop", var_pop),
    {0},
};
