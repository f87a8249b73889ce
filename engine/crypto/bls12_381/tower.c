/* Fp6 and Fp12. */
#include <openssl/crypto.h>

#include "engine/crypto/bls12_381/field.h"

static fp2 times_twist(fp2 value)
{
    return (fp2){fp_subtract(value.real, value.imaginary), fp_add(value.real, value.imaginary)};
}

static fp6 fp6_add(fp6 one, fp6 other)
{
    for (int i = 0; i < 3; i++)
        one.terms[i] = fp2_add(one.terms[i], other.terms[i]);
    return one;
}

static fp6 fp6_subtract(fp6 one, fp6 other)
{
    for (int i = 0; i < 3; i++)
        one.terms[i] = fp2_subtract(one.terms[i], other.terms[i]);
    return one;
}

static fp6 times_v(fp6 value)
{
    return (fp6){{times_twist(value.terms[2]), value.terms[0], value.terms[1]}};
}

/* one[i] other[j] + one[j] other[i], by Karatsuba. */
static fp2 cross_terms(const fp6 *one, const fp6 *other, const fp2 *products, int i, int j)
{
    fp2 sums = fp2_multiply(fp2_add(one->terms[i], one->terms[j]), fp2_add(other->terms[i], other->terms[j]));
    return fp2_subtract(sums, fp2_add(products[i], products[j]));
}

static fp6 fp6_multiply(fp6 one, fp6 other)
{
    fp2 products[3];
    for (int i = 0; i < 3; i++)
        products[i] = fp2_multiply(one.terms[i], other.terms[i]);
    return (fp6){{fp2_add(products[0], times_twist(cross_terms(&one, &other, products, 1, 2))),
                  fp2_add(cross_terms(&one, &other, products, 0, 1), times_twist(products[2])),
                  fp2_add(cross_terms(&one, &other, products, 0, 2), products[1])}};
}

/* The product of a value and its adjugate lies in Fp2. */
static fp6 fp6_invert(fp6 value)
{
    const fp2 *terms = value.terms;
    fp6 adjugate = {
        {fp2_subtract(fp2_multiply(terms[0], terms[0]), times_twist(fp2_multiply(terms[1], terms[2]))),
         fp2_subtract(times_twist(fp2_multiply(terms[2], terms[2])), fp2_multiply(terms[0], terms[1])),
         fp2_subtract(fp2_multiply(terms[1], terms[1]), fp2_multiply(terms[0], terms[2]))}};
    return fp6_multiply(adjugate, (fp6){.terms[0] = fp2_invert(fp6_multiply(value, adjugate).terms[0])});
}

fp12 fp12_one(void)
{
    return (fp12){.even.terms[0].real = fp_one()};
}

fp12 fp12_multiply(const fp12 *one, const fp12 *other)
{
    fp6 evens = fp6_multiply(one->even, other->even), odds = fp6_multiply(one->odd, other->odd);
    fp6 sums = fp6_multiply(fp6_add(one->even, one->odd), fp6_add(other->even, other->odd));
    return (fp12){fp6_add(evens, times_v(odds)), fp6_subtract(sums, fp6_add(evens, odds))};
}

fp12 fp12_conjugate(const fp12 *value)
{
    static const fp6 zero;
    return (fp12){value->even, fp6_subtract(zero, value->odd)};
}

fp12 fp12_invert(const fp12 *value)
{
    fp12 conjugate = fp12_conjugate(value);
    return fp12_multiply(&conjugate, &(fp12){.even = fp6_invert(fp12_multiply(value, &conjugate).even)});
}

fp12 fp12_frobenius(const fp12 *value)
{
    fp12 result = *value;
    fp2 factor = {.real = fp_one()};
    for (int power_of_w = 0; power_of_w < 6; power_of_w++) {
        fp2 *term = &(power_of_w % 2 ? &result.odd : &result.even)->terms[power_of_w / 2];
        *term = fp2_multiply((fp2){term->real, fp_negate(term->imaginary)}, factor);
        factor = fp2_multiply(factor, fp2_frobenius_constant());
    }
    return result;
}

bool fp12_equals(const fp12 *one, const fp12 *other)
{
    return CRYPTO_memcmp(one, other, sizeof *one) == 0;
}

static fp *coefficient(fp12 *value, size_t index)
{
    fp2 *term = &(index < 6 ? &value->even : &value->odd)->terms[index % 6 / 2];
    return index % 2 ? &term->imaginary : &term->real;
}

bool fp12_from_bytes(fp12 *result, const uint8_t bytes[FP12_BYTES])
{
    bool is_valid = true;
    for (size_t i = 0; i < 12; i++)
        is_valid &= fp_from_bytes(coefficient(result, i), bytes + i * FP_BYTES);
    return is_valid;
}

void fp12_to_bytes(uint8_t bytes[FP12_BYTES], const fp12 *value)
{
    for (size_t i = 0; i < 12; i++)
        fp_to_bytes(bytes + i * FP_BYTES, *coefficient((fp12 *)value, i));
}
