/* The optimal ate pairing, and its target group. */
#include <openssl/crypto.h>

#include "engine/base/memory.h"
#include "engine/crypto/bls12_381/curve.h"

/* The curve's parameter is minus this. */
#define PARAMETER UINT64_C(0xd201000000010000)

/* On the twist: slope `rise` / `run`, and -`offset` / `run` where x is 0. Untwisted and taken at the point,
 * it is this up to a factor that the final exponentiation removes. */
static fp12 line_at(fp2 rise, fp2 run, fp2 offset, const struct point *at)
{
    return (fp12){.even.terms = {offset, fp2_scale(rise, fp_negate(at->x.real))},
                  .odd.terms[1] = fp2_scale(run, at->y.real)};
}

static fp12 tangent_at(const struct point *point, const struct point *at)
{
    fp2 square = fp2_multiply(point->x, point->x), rise = fp2_add(fp2_add(square, square), square);
    fp2 run = fp2_multiply(fp2_add(point->y, point->y), point->z);
    fp2 offset = fp2_subtract(fp2_multiply(rise, point->x), fp2_multiply(run, point->y));
    return line_at(fp2_multiply(rise, point->z), fp2_multiply(run, point->z), offset, at);
}

static fp12 chord_at(const struct point *point, const struct point *affine, const struct point *at)
{
    fp2 rise = fp2_subtract(point->y, fp2_multiply(affine->y, point->z));
    fp2 run = fp2_subtract(point->x, fp2_multiply(affine->x, point->z));
    return line_at(rise, run, fp2_subtract(fp2_multiply(rise, affine->x), fp2_multiply(run, affine->y)), at);
}

struct walk {
    struct pairing_term affine;
    struct point multiple;
};

static fp12 miller_loop(struct walk *walks, size_t count)
{
    fp12 result = fp12_one();
    for (int bit = 62; bit >= 0; bit--) {
        result = fp12_multiply(&result, &result);
        for (struct walk *walk = walks; walk < walks + count; walk++) {
            fp12 line = tangent_at(&walk->multiple, &walk->affine.first);
            result = fp12_multiply(&result, &line);
            walk->multiple = point_add(GROUP_2, &walk->multiple, &walk->multiple);
            if (!(PARAMETER >> bit & 1))
                continue;
            line = chord_at(&walk->multiple, &walk->affine.second, &walk->affine.first);
            result = fp12_multiply(&result, &line);
            walk->multiple = point_add(GROUP_2, &walk->multiple, &walk->affine.second);
        }
    }
    return fp12_conjugate(&result);
}

/* From here on values are in the cyclotomic subgroup, where the conjugate is the inverse. */
static fp12 divide(fp12 one, const fp12 *other)
{
    fp12 inverse = fp12_conjugate(other);
    return fp12_multiply(&one, &inverse);
}

static fp12 multiply(fp12 one, fp12 other)
{
    return fp12_multiply(&one, &other);
}

static fp12 to_parameter(fp12 base)
{
    fp12 result = base;
    for (int bit = 62; bit >= 0; bit--) {
        result = fp12_multiply(&result, &result);
        if (PARAMETER >> bit & 1)
            result = fp12_multiply(&result, &base);
    }
    return fp12_conjugate(&result);
}

static fp12 frobenius_twice(const fp12 *value)
{
    fp12 once = fp12_frobenius(value);
    return fp12_frobenius(&once);
}

/* After (p^6 - 1)(p^2 + 1), it uses 3 (p^4 - p^2 + 1) / r = (x - 1)^2 (x + p)(x^2 + p^2 - 1) + 3. */
static fp12 final_exponentiation(const fp12 *value)
{
    fp12 base = multiply(fp12_conjugate(value), fp12_invert(value));
    base = multiply(frobenius_twice(&base), base);
    fp12 result = divide(to_parameter(base), &base);
    result = divide(to_parameter(result), &result);
    result = multiply(to_parameter(result), fp12_frobenius(&result));
    result = divide(multiply(to_parameter(to_parameter(result)), frobenius_twice(&result)), &result);
    return multiply(result, multiply(multiply(base, base), base));
}

fp12 pairing_product(const struct pairing_term *terms, size_t count)
{
    struct walk *walks = memory_new(count, sizeof *walks);
    size_t walk_count = 0;
    for (const struct pairing_term *term = terms; term < terms + count; term++) {
        if (fp2_is_zero(term->first.z) || fp2_is_zero(term->second.z))
            continue;
        struct point second = point_affine(&term->second);
        walks[walk_count++] = (struct walk){{point_affine(&term->first), second}, second};
    }
    fp12 product = miller_loop(walks, walk_count);
    OPENSSL_cleanse(walks, count * sizeof *walks);
    free(walks);
    return final_exponentiation(&product);
}

fp12 target_power(const fp12 *base, const struct scalar *exponent)
{
    fp12 powers[1 << WINDOW_BITS] = {fp12_one()}, result = fp12_one(), chosen = result;
    for (size_t i = 1; i < COUNT_OF(powers); i++)
        powers[i] = fp12_multiply(&powers[i - 1], base);
    for (unsigned bit = 8 * SCALAR_BYTES; bit > 0; bit -= WINDOW_BITS) {
        for (int i = 0; i < WINDOW_BITS; i++)
            result = fp12_multiply(&result, &result);
        mpn_sec_tabselect((mp_limb_t *)&chosen, (const mp_limb_t *)powers, sizeof chosen / sizeof(mp_limb_t),
                          COUNT_OF(powers), scalar_window(exponent, bit - WINDOW_BITS));
        result = fp12_multiply(&result, &chosen);
    }
    OPENSSL_cleanse(&chosen, sizeof chosen);
    return result;
}

bool target_decode(const uint8_t bytes[FP12_BYTES], fp12 *element)
{
    fp12 one = fp12_one();
    if (!fp12_from_bytes(element, bytes) || fp12_equals(element, &one))
        return false;
    struct scalar order = scalar_order();
    fp12 power = target_power(element, &order);
    return fp12_equals(&power, &one);
}
