/* Functions of numbers. */
#include <float.h>
#include <math.h>

#include "engine/expr/functions/functions.h"
#include "engine/geo/geo.h"

/* Fails the row if finite arguments gave no finite result. */
static void give_finite(struct call *call, double result)
{
    give_float(call, result);
    if (LIKELY(isfinite(result)))
        return;
    for (uint32_t i = 0; has_argument(call, i); i++) {
        if (!isfinite(float_argument(call, i)))
            return;
    }
    if (has_argument(call, 1))
        fail_row(call, "there is no finite result for %g and %g", float_argument(call, 0),
                 float_argument(call, 1));
    else
        fail_row(call, "there is no finite result for %g", float_argument(call, 0));
}

#define OF_FLOAT(name, formula)              \
    static void name##_of(struct call *call) \
    {                                        \
        double x = float_argument(call, 0);  \
        give_finite(call, formula);          \
    }

OF_FLOAT(abs, fabs(x))
OF_FLOAT(floor, floor(x))
OF_FLOAT(ceil, ceil(x))
OF_FLOAT(trunc, trunc(x))
OF_FLOAT(sqrt, sqrt(x))
OF_FLOAT(exp, exp(x))
OF_FLOAT(ln, log(x))
OF_FLOAT(log10, log10(x))
OF_FLOAT(log2, log2(x))
OF_FLOAT(sin, sin(x))
OF_FLOAT(cos, cos(x))
OF_FLOAT(tan, tan(x))
OF_FLOAT(asin, asin(x))
OF_FLOAT(acos, acos(x))
OF_FLOAT(atan, atan(x))
OF_FLOAT(atan2, atan2(x, float_argument(call, 1)))
OF_FLOAT(power, pow(x, float_argument(call, 1)))
OF_FLOAT(degrees, x / RADIANS_A_DEGREE)
OF_FLOAT(radians, (x * RADIANS_A_DEGREE))

static void abs_of_int(struct call *call)
{
    if (int_argument(call, 0) == INT64_MIN)
        fail_row(call, "integer overflow");
    else
        give_int(call, llabs(int_argument(call, 0)));
}

static void sign(struct call *call)
{
    give_int(call, (float_argument(call, 0) > 0) - (float_argument(call, 0) < 0));
}

#define OF_BITS(name, symbol)                                               \
    static void name(struct call *call)                                     \
    {                                                                       \
        give_int(call, int_argument(call, 0) symbol int_argument(call, 1)); \
    }

OF_BITS(bit_and, &)
OF_BITS(bit_or, |)
OF_BITS(bit_xor, ^)

static void is_nan(struct call *call)
{
    give_bool(call, isnan(float_argument(call, 0)));
}

static void pi(struct call *call)
{
    give_float(call, M_PI);
}

static void round_float(struct call *call)
{
    double value = float_argument(call, 0);
    int64_t digits =
        has_argument(call, 1) ? CLAMP(int_argument(call, 1), -DBL_MAX_10_EXP, DBL_MAX_10_EXP) : 0;
    double scale = digits ? pow(10, (double)llabs(digits)) : 1;
    double scaled = digits < 0 ? value / scale : value * scale;
    /* From 2^52 on, a float has no fraction to round. */
    if (fabs(scaled) < 0x1p52)
        value = digits < 0 ? round(scaled) * scale : round(scaled) / scale;
    /* Adding zero turns -0 into 0. */
    give_float(call, value + 0.0);
}

static void round_int(struct call *call)
{
    __int128 value = int_argument(call, 0), unit = 1;
    for (int64_t digits = MAX_OF(int_argument(call, 1), -20); digits < 0; digits++)
        unit *= 10;
    value = (value + (value < 0 ? -unit : unit) / 2) / unit * unit;
    if (value < INT64_MIN || value > INT64_MAX)
        fail_row(call, "integer overflow");
    else
        give_int(call, (int64_t)value);
}

static struct term *build_unchanged(struct compiler *compiler, const struct function *function,
                                    struct term_list arguments)
{
    (void)compiler;
    (void)function;
    return arguments.items[0];
}

static struct term *build_mod(struct compiler *compiler, const struct function *function,
                              struct term_list arguments)
{
    (void)function;
    return build_arithmetic(compiler, '%', arguments.items[0], arguments.items[1]);
}

static void distance(struct call *call)
{
    struct geo_point from = {float_argument(call, 0), float_argument(call, 1)};
    struct geo_point to = {float_argument(call, 2), float_argument(call, 3)};
    if (fabs(from.latitude) > 90 || fabs(to.latitude) > 90) {
        fail_row(call, "the latitude %g is not between -90 and 90",
                 fabs(from.latitude) > 90 ? from.latitude : to.latitude);
        return;
    }
    give_float(call, geo_distance(from, to));
}

const struct function maths_functions[] = {
    {"abs", "i", SPATE_INT, .method.each_row = abs_of_int},
    {"abs", "f", SPATE_FLOAT, .method.each_row = abs_of},
    {"sign", "f", SPATE_INT, .method.each_row = sign},
    {"floor", "i", .build = build_unchanged},
    {"floor", "f", SPATE_FLOAT, .method.each_row = floor_of},
    {"ceil", "i", .build = build_unchanged},
    {"ceil", "f", SPATE_FLOAT, .method.each_row = ceil_of},
    {"trunc", "i", .build = build_unchanged},
    {"trunc", "f", SPATE_FLOAT, .method.each_row = trunc_of},
    {"round", "i", .build = build_unchanged},
    {"round", "ii", SPATE_INT, .method.each_row = round_int},
    {"round", "f?i", SPATE_FLOAT, .method.each_row = round_float},
    {"mod", "aa", .build = build_mod},
    {"bit_and", "ii", SPATE_INT, .method.each_row = bit_and},
    {"bit_or", "ii", SPATE_INT, .method.each_row = bit_or},
    {"bit_xor", "ii", SPATE_INT, .method.each_row = bit_xor},
    {"sqrt", "f", SPATE_FLOAT, .method.each_row = sqrt_of},
    {"power", "ff", SPATE_FLOAT, .method.each_row = power_of},
    {"pow", "ff", SPATE_FLOAT, .method.each_row = power_of},
    {"exp", "f", SPATE_FLOAT, .method.each_row = exp_of},
    {"ln", "f", SPATE_FLOAT, .method.each_row = ln_of},
    {"log10", "f", SPATE_FLOAT, .method.each_row = log10_of},
    {"log2", "f", SPATE_FLOAT, .method.each_row = log2_of},
    {"sin", "f", SPATE_FLOAT, .method.each_row = sin_of},
    {"cos", "f", SPATE_FLOAT, .method.each_row = cos_of},
    {"tan", "f", SPATE_FLOAT, .method.each_row = tan_of},
    {"asin", "f", SPATE_FLOAT, .method.each_row = asin_of},
    {"acos", "f", SPATE_FLOAT, .method.each_row = acos_of},
    {"atan", "f", SPATE_FLOAT, .method.each_row = atan_of},
    {"atan2", "ff", SPATE_FLOAT, .method.each_row = atan2_of},
    {"degrees", "f", SPATE_FLOAT, .method.each_row = degrees_of},
    {"radians", "f", SPATE_FLOAT, .method.each_row = radians_of},
    {"pi", "", SPATE_FLOAT, .method.each_row = pi},
    {"is_nan", "f", SPATE_BOOL, .method.each_row = is_nan},
    {"distance", "ffff", SPATE_FLOAT, .method.each_row = distance},
    {0},
};
