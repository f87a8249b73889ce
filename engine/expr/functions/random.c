/* Random values that depend only on the seed, the row's number and which call in the text it is. So a row is
 * the same whichever task makes it, in whichever batch, however often. */
#include <math.h>

#include "engine/base/random.h"
#include "engine/expr/functions/functions.h"

struct site {
    uint64_t seed;
    uint32_t number_field;
    bool has_shape; /* for zipf with constant arguments */
    struct zipf_shape {
        double count, exponent;
        double first_area, last_area, sure_distance;
    } shape;
};

/* The state of a generator of the row's own. */
static inline uint64_t row_state(const struct call *call)
{
    const struct site *site = call->term->prepared;
    uint64_t number = (uint64_t)call->frame->batch->columns[site->number_field]->ints[call->row];
    return random_mix(site->seed + number * 0x9e3779b97f4a7c15U);
}

/* From 0 up to, but not including, 1. */
static inline double fraction_of(uint64_t bits)
{
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

static inline uint64_t up_to(uint64_t bits, uint64_t highest)
{
    return (uint64_t)(((__uint128_t)bits * highest + bits) >> 64);
}

static void uniform_int(struct call *call)
{
    int64_t low = int_argument(call, 0), high = int_argument(call, 1);
    if (low > high)
        fail_row(call, "the low end is above the high end");
    else
        give_int(call, (int64_t)((uint64_t)low + up_to(row_state(call), (uint64_t)high - (uint64_t)low)));
}

static void uniform_float(struct call *call)
{
    double low = has_argument(call, 0) ? float_argument(call, 0) : 0;
    double high = has_argument(call, 0) ? float_argument(call, 1) : 1;
    double value = low + fraction_of(row_state(call)) * (high - low);
    if (low > high)
        fail_row(call, "the low end is above the high end");
    else
        give_float(call, value < high ? value : low);
}

/* Box and Muller's transform. */
static void normal(struct call *call)
{
    double mean = has_argument(call, 0) ? float_argument(call, 0) : 0;
    double deviation = has_argument(call, 0) ? float_argument(call, 1) : 1;
    uint64_t state = row_state(call);
    double radius = sqrt(-2 * log(1 - fraction_of(random_next(&state))));
    double angle = 2 * M_PI * fraction_of(random_next(&state));
    if (deviation < 0)
        fail_row(call, "the standard deviation is negative");
    else
        give_float(call, mean + deviation * radius * cos(angle));
}

/* The area under x^-exponent from 1 to x, and its inverse. */
static double area_to(double x, double exponent)
{
    return exponent == 1 ? log(x) : expm1((1 - exponent) * log(x)) / (1 - exponent);
}

static double x_at_area(double area, double exponent)
{
    return exponent == 1 ? exp(area) : exp(log1p(fmax(area * (1 - exponent), -1)) / (1 - exponent));
}

static struct zipf_shape zipf_shape_of(int64_t count, double exponent)
{
    return (struct zipf_shape){
        .count = (double)count,
        .exponent = exponent,
        .first_area = area_to(1.5, exponent) - 1,
        .last_area = area_to((double)count + 0.5, exponent),
        .sure_distance = 2 - x_at_area(area_to(2.5, exponent) - pow(2, -exponent), exponent),
    };
}

/* Rejection-inversion, by Hörmann and Derflinger: draw from the continuous curve, and keep the nearest rank
 * if the draw falls in as much of its strip as the rank's weight. It needs no table, and seldom a second try.
 */
static void zipf(struct call *call)
{
    const struct site *site = call->term->prepared;
    int64_t count = int_argument(call, 0);
    double exponent = has_argument(call, 1) ? float_argument(call, 1) : 1;
    if (count < 1 || count > INT64_C(1) << 40 || !(exponent >= 0 && exponent <= 100)) {
        fail_row(call, "the count must be from 1 to 2^40, and the exponent from 0 to 100");
        return;
    }
    struct zipf_shape shape = site->has_shape ? site->shape : zipf_shape_of(count, exponent);
    for (uint64_t state = row_state(call);;) {
        double area =
            shape.first_area + fraction_of(random_next(&state)) * (shape.last_area - shape.first_area);
        double x = x_at_area(area, exponent), rank = fmin(fmax(floor(x + 0.5), 1), shape.count);
        if (rank - x <= shape.sure_distance || area >= area_to(rank + 0.5, exponent) - pow(rank, -exponent)) {
            give_int(call, (int64_t)rank);
            return;
        }
    }
}

static void choice(struct call *call)
{
    give_argument(call, (uint32_t)up_to(row_state(call), call->term->argument_count - 1));
}

static struct term *build_random(struct compiler *compiler, const struct function *function,
                                 struct term_list arguments)
{
    const struct expr_random *random = compiler->scope->random;
    if (!random)
        return compile_error(compiler,
                             "%s works only in generate, where a replay gives the same values; to sample "
                             "rows, use hash(x) %% 100",
                             function->name);
    struct site *site = compiler_allocate(compiler, 1, sizeof *site);
    site->seed = random_mix(random_mix(random->seed) + ++compiler->random_calls);
    site->number_field = random->number_field;
    compiler->expr->reads[random->number_field] = true;

    struct method method = function->method;
    method.varies = true;
    spate_type type = function->result;
    if (method.each_row == choice) {
        if (!unify_types(compiler, arguments, "the choices"))
            return NULL;
        type = arguments.items[0]->type;
    }
    if (method.each_row == zipf && arguments.items[0]->constant &&
        arguments.items[arguments.count - 1]->constant) {
        site->has_shape = true;
        site->shape = zipf_shape_of(arguments.items[0]->constant->ints[0],
                                    arguments.count > 1 ? arguments.items[1]->constant->floats[0] : 1);
    }
    return build_term(compiler, method, type, arguments, site);
}

const struct function random_functions[] = {
    {"uniform", "ii", SPATE_INT, .method.each_row = uniform_int, .build = build_random},
    {"uniform", "ff", SPATE_FLOAT, .method.each_row = uniform_float, .build = build_random},
    {"uniform", "", SPATE_FLOAT, .method.each_row = uniform_float, .build = build_random},
    {"normal", "ff", SPATE_FLOAT, .method.each_row = normal, .build = build_random},
    {"normal", "", SPATE_FLOAT, .method.each_row = normal, .build = build_random},
    {"zipf", "i?f", SPATE_INT, .method.each_row = zipf, .build = build_random},
    {"choice", "a*", .method = {.each_row = choice, .takes_nulls = true}, .build = build_random},
    {0},
};
