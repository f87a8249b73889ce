#include "engine/crypto/bls12_381/curve.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdlib.h>

#define ORDER "73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001"

struct scalar scalar_order(void)
{
    struct scalar order;
    limbs_from_hex(order.limbs, SCALAR_LIMBS, ORDER);
    return order;
}

/* From twice as many bits, so that it has no bias to speak of. */
struct scalar scalar_random(void)
{
    mp_limb_t wide[2 * SCALAR_LIMBS];
    if (RAND_priv_bytes((uint8_t *)wide, sizeof wide) != 1)
        abort();
    limbs_reduce(wide, COUNT_OF(wide), scalar_order().limbs, SCALAR_LIMBS);
    struct scalar result;
    memcpy(result.limbs, wide, sizeof result.limbs);
    OPENSSL_cleanse(wide, sizeof wide);
    return result;
}

struct scalar scalar_subtract(const struct scalar *one, const struct scalar *other)
{
    struct scalar result;
    mp_limb_t borrow = mpn_sub_n(result.limbs, one->limbs, other->limbs, SCALAR_LIMBS);
    mpn_cnd_add_n(borrow, result.limbs, result.limbs, scalar_order().limbs, SCALAR_LIMBS);
    return result;
}

static fp2 multiply(enum group group, fp2 one, fp2 other)
{
    return group == GROUP_1 ? (fp2){.real = fp_multiply(one.real, other.real)} : fp2_multiply(one, other);
}

static fp2 tripled(fp2 value)
{
    return fp2_add(fp2_add(value, value), value);
}

/* The curves are y^2 = x^3 + b, where b is 4 and 4 (u + 1). */
static fp2 times_b(enum group group, fp2 value)
{
    value = fp2_add(value, value);
    value = fp2_add(value, value);
    return group == GROUP_1
               ? value
               : (fp2){fp_subtract(value.real, value.imaginary), fp_add(value.real, value.imaginary)};
}

struct point point_identity(void)
{
    return (struct point){.y.real = fp_one()};
}

struct point point_generator(enum group group)
{
    if (group == GROUP_1)
        return (struct point){.x.real = fp_from_hex("17f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905"
                                                    "a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"),
                              .y.real = fp_from_hex("08b3f481e3aaa0f1a09e30ed741d8ae4fcf5e095d5d00af6"
                                                    "00db18cb2c04b3edd03cc744a2888ae40caa232946c5e7e1"),
                              .z.real = fp_one()};
    return (struct point){.x = {fp_from_hex("024aa2b2f08f0a91260805272dc51051c6e47ad4fa403b02"
                                            "b4510b647ae3d1770bac0326a805bbefd48056c8c121bdb8"),
                                fp_from_hex("13e02b6052719f607dacd3a088274f65596bd0d09920b61a"
                                            "b5da61bbdc7f5049334cf11213945d57e5ac7d055d042b7e")},
                          .y = {fp_from_hex("0ce5d527727d6e118cc9cdc6da2e351aadfd9baa8cbdd3a7"
                                            "6d429a695160d12c923ac9cc3baca289e193548608b82801"),
                                fp_from_hex("0606c4a02ea734cc32acd2b02bc28b99cb3e287e85a763af"
                                            "267492ab572e99ab3f370d275cec1da1aaa9075ff05f79be")},
                          .z.real = fp_one()};
}

/* a1 b2 + b1 a2, given a1 a2 and b1 b2. */
static fp2 cross(enum group group, fp2 sum_of_one, fp2 sum_of_other, fp2 first_product, fp2 second_product)
{
    return fp2_subtract(multiply(group, sum_of_one, sum_of_other), fp2_add(first_product, second_product));
}

/* The complete law of Renes, Costello and Batina: it also doubles, and takes the identity. */
struct point point_add(enum group group, const struct point *one, const struct point *other)
{
    fp2 xx = multiply(group, one->x, other->x), yy = multiply(group, one->y, other->y),
        zz = multiply(group, one->z, other->z);
    fp2 xy = cross(group, fp2_add(one->x, one->y), fp2_add(other->x, other->y), xx, yy);
    fp2 yz = cross(group, fp2_add(one->y, one->z), fp2_add(other->y, other->z), yy, zz);
    fp2 xz =
        tripled(times_b(group, cross(group, fp2_add(one->x, one->z), fp2_add(other->x, other->z), xx, zz)));
    xx = tripled(xx);
    zz = tripled(times_b(group, zz));
    fp2 sum = fp2_add(yy, zz), difference = fp2_subtract(yy, zz);
    return (struct point){fp2_subtract(multiply(group, xy, difference), multiply(group, yz, xz)),
                          fp2_add(multiply(group, sum, difference), multiply(group, xx, xz)),
                          fp2_add(multiply(group, yz, sum), multiply(group, xx, xy))};
}

struct point point_negate(const struct point *point)
{
    return (struct point){point->x, {fp_negate(point->y.real), fp_negate(point->y.imaginary)}, point->z};
}

struct point point_multiply(enum group group, const struct point *point, const struct scalar *scalar)
{
    struct point multiples[1 << WINDOW_BITS] = {point_identity()}, result = point_identity(), chosen = result;
    for (size_t i = 1; i < COUNT_OF(multiples); i++)
        multiples[i] = point_add(group, &multiples[i - 1], point);
    for (unsigned bit = 8 * SCALAR_BYTES; bit > 0; bit -= WINDOW_BITS) {
        for (int i = 0; i < WINDOW_BITS; i++)
            result = point_add(group, &result, &result);
        mpn_sec_tabselect((mp_limb_t *)&chosen, (const mp_limb_t *)multiples,
                          sizeof chosen / sizeof(mp_limb_t), COUNT_OF(multiples),
                          scalar_window(scalar, bit - WINDOW_BITS));
        result = point_add(group, &result, &chosen);
    }
    OPENSSL_cleanse(multiples, sizeof multiples);
    OPENSSL_cleanse(&chosen, sizeof chosen);
    return result;
}

struct point point_affine(const struct point *point)
{
    fp2 inverse = fp2_invert(point->z);
    return (struct point){fp2_multiply(point->x, inverse), fp2_multiply(point->y, inverse),
                          fp2_multiply(point->z, inverse)};
}

static size_t list_parts(enum group group, struct point *point, fp **parts)
{
    size_t count = 0;
    for (int i = 0; i < 2; i++) {
        fp2 *coordinate = i ? &point->y : &point->x;
        parts[count++] = &coordinate->real;
        if (group == GROUP_2)
            parts[count++] = &coordinate->imaginary;
    }
    return count;
}

void point_encode(enum group group, const struct point *point, uint8_t *bytes)
{
    struct point affine = point_affine(point);
    fp *parts[4];
    for (size_t i = 0, count = list_parts(group, &affine, parts); i < count; i++)
        fp_to_bytes(bytes + i * FP_BYTES, *parts[i]);
    OPENSSL_cleanse(&affine, sizeof affine);
}

bool point_decode(enum group group, const uint8_t *bytes, struct point *point)
{
    *point = (struct point){.z.real = fp_one()};
    fp *parts[4];
    bool is_valid = true;
    for (size_t i = 0, count = list_parts(group, point, parts); i < count; i++)
        is_valid &= fp_from_bytes(parts[i], bytes + i * FP_BYTES);
    fp2 right =
        fp2_add(multiply(group, multiply(group, point->x, point->x), point->x), times_b(group, point->z));
    if (!is_valid || !fp2_is_zero(fp2_subtract(multiply(group, point->y, point->y), right)))
        return false;
    struct scalar order = scalar_order();
    return fp2_is_zero(point_multiply(group, point, &order).z);
}
