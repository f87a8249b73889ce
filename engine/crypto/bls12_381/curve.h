/* BLS12-381: its three groups, and the pairing between them. Time depends on no scalar and on no point,
 * except in hashing and in decoding what is invalid. Call field_set_up first. */
#ifndef ENGINE_CRYPTO_BLS12_381_CURVE_H
#define ENGINE_CRYPTO_BLS12_381_CURVE_H

#include <spate.h>

#include "engine/crypto/bls12_381/field.h"

enum {
    SCALAR_BYTES = 32,
    SCALAR_LIMBS = SCALAR_BYTES / sizeof(mp_limb_t),
    G1_BYTES = 2 * FP_BYTES,
    G2_BYTES = 4 * FP_BYTES,
    WINDOW_BITS = 4,
};

struct scalar {
    mp_limb_t limbs[SCALAR_LIMBS];
};

struct scalar scalar_order(void); /* of the groups */
struct scalar scalar_random(void);
struct scalar scalar_subtract(const struct scalar *one, const struct scalar *other);

static inline mp_size_t scalar_window(const struct scalar *scalar, unsigned bit)
{
    return (mp_size_t)(scalar->limbs[bit / GMP_NUMB_BITS] >> bit % GMP_NUMB_BITS & ((1U << WINDOW_BITS) - 1));
}

enum group {
    GROUP_1, /* over Fp, so the imaginary parts are 0 */
    GROUP_2,
};

/* In projective coordinates. */
struct point {
    fp2 x, y, z;
};

struct point point_identity(void);
struct point point_generator(enum group group);
struct point point_add(enum group group, const struct point *one, const struct point *other);
struct point point_negate(const struct point *point);
struct point point_multiply(enum group group, const struct point *point, const struct scalar *scalar);
struct point point_affine(const struct point *point); /* z is 1, or 0 for the identity */

/* x and then y, big-endian and real parts first. Decoding refuses the identity, and all that is not in the
 * group. */
void point_encode(enum group group, const struct point *point, uint8_t *bytes);
bool point_decode(enum group group, const uint8_t *bytes, struct point *point);

/* RFC 9380's BLS12381G1_XMD:SHA-256_SSWU_RO_. The tag has at most 255 bytes. */
struct point point_hash(const char *tag, spate_string message);

struct pairing_term {
    struct point first, second; /* of GROUP_1 and GROUP_2 */
};

/* The product of the terms' pairings, each the cube of the optimal ate pairing. */
fp12 pairing_product(const struct pairing_term *terms, size_t count);
fp12 target_power(const fp12 *base, const struct scalar *exponent);
bool target_decode(const uint8_t bytes[FP12_BYTES],
                   fp12 *element); /* refuses 1, and all that is not in the group */

#endif
