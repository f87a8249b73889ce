/* The variant of Damgård, Jurik and Nielsen (2010, section 4.1): c = (1 + mn) * h^a mod n^2, where h is a
 * fixed n-th power and a has half the bits of n. Powers of h come from a table, modulo the square of each
 * prime. */
#include "engine/crypto/paillier.h"

#include <openssl/bn.h>

#include "engine/base/memory.h"
#include "engine/crypto/keys.h"
#include "engine/crypto/require.h"

enum {
    PRIME_BYTES = PAILLIER_MODULUS_BYTES / 2,
    PRIME_BITS = 8 * PRIME_BYTES,
    WINDOW_BITS = 5,
    WINDOWS = (PRIME_BITS + WINDOW_BITS - 1) / WINDOW_BITS,
    WINDOW_VALUES = 1 << WINDOW_BITS,
};

struct factor {
    BIGNUM *prime, *square;
    BN_MONT_CTX *montgomery;                /* of the square */
    BIGNUM *powers[WINDOWS][WINDOW_VALUES]; /* h^(value << window * WINDOW_BITS), in Montgomery's form */
};

struct paillier {
    BN_CTX *scratch;
    struct factor p, q;
    BIGNUM *n, *n_square;
    BIGNUM *root;             /* h is the n-th power of minus its square */
    BIGNUM *q_square_inverse; /* modulo p^2 */
    BIGNUM *minus_q_inverse;  /* modulo p */
    uint8_t modulus[PAILLIER_MODULUS_BYTES];
};

static BIGNUM *number_new(void)
{
    BIGNUM *number = BN_new();
    require(number);
    BN_set_flags(number, BN_FLG_CONSTTIME);
    return number;
}

/* It lasts until BN_CTX_end. */
static BIGNUM *temporary(BN_CTX *scratch)
{
    BIGNUM *number = BN_CTX_get(scratch);
    require(number);
    return number;
}

static BIGNUM *number_derive(spate_string secret, const char *name, size_t size)
{
    uint8_t bytes[PAILLIER_MODULUS_BYTES];
    derive_secret(secret, (const char *const[]){"paillier", name}, 2, bytes, size);
    BIGNUM *number = number_new();
    require(BN_lebin2bn(bytes, (int)size, number));
    OPENSSL_cleanse(bytes, sizeof bytes);
    return number;
}

/* ---- Keys ---- */

/* Whether gcd(p - 1, q - 1) is 2, for odd numbers. */
static bool have_coprime_halves(const BIGNUM *p, const BIGNUM *q, BN_CTX *scratch)
{
    BN_CTX_start(scratch);
    BIGNUM *one = temporary(scratch), *other = temporary(scratch), *divisor = temporary(scratch);
    require(BN_rshift1(one, p) && BN_rshift1(other, q) && BN_gcd(divisor, one, other, scratch));
    bool are_coprime = BN_is_one(divisor);
    BN_CTX_end(scratch);
    return are_coprime;
}

/* Fermat's test spares the full one for a prime that `other` then rules out. */
static bool is_fit_prime(const BIGNUM *candidate, const BIGNUM *other, BN_CTX *scratch)
{
    for (BN_ULONG divisor = 3; divisor < 1000; divisor += 2)
        if (BN_mod_word(candidate, divisor) == 0)
            return false;
    BN_CTX_start(scratch);
    BIGNUM *two = temporary(scratch), *power = temporary(scratch);
    require(BN_set_word(two, 2) &&
            BN_mod_exp_mont_consttime(power, two, candidate, candidate, scratch, NULL));
    bool is_likely = BN_is_word(power, 2);
    BN_CTX_end(scratch);
    if (!is_likely || (other && !have_coprime_halves(candidate, other, scratch)))
        return false;
    int verdict = BN_check_prime(candidate, scratch, NULL);
    require(verdict >= 0);
    return verdict;
}

/* Its prime is 3 modulo 4, and has two high bits so that the modulus has all of its own. */
static void factor_init(struct factor *factor, spate_string secret, const char *name, const BIGNUM *other,
                        BN_CTX *scratch)
{
    BIGNUM *prime = factor->prime = number_derive(secret, name, PRIME_BYTES);
    require(BN_set_bit(prime, 0) && BN_set_bit(prime, 1) && BN_set_bit(prime, PRIME_BITS - 2) &&
            BN_set_bit(prime, PRIME_BITS - 1));
    while (!is_fit_prime(prime, other, scratch))
        require(BN_add_word(prime, 4));
    factor->square = number_new();
    factor->montgomery = BN_MONT_CTX_new();
    require(factor->montgomery && BN_sqr(factor->square, prime, scratch) &&
            BN_MONT_CTX_set(factor->montgomery, factor->square, scratch));
}

static void factor_fini(struct factor *factor)
{
    BN_clear_free(factor->prime);
    BN_clear_free(factor->square);
    BN_MONT_CTX_free(factor->montgomery);
    for (int window = 0; window < WINDOWS; window++)
        for (int value = 0; value < WINDOW_VALUES; value++)
            BN_clear_free(factor->powers[window][value]);
}

struct paillier *paillier_new(spate_string secret)
{
    struct paillier *paillier = memory_new(1, sizeof *paillier);
    BN_CTX *scratch = paillier->scratch = BN_CTX_new();
    require(scratch);
    struct factor *p = &paillier->p, *q = &paillier->q;
    factor_init(p, secret, "p", NULL, scratch);
    factor_init(q, secret, "q", p->prime, scratch);
    paillier->root = number_derive(secret, "root", PAILLIER_MODULUS_BYTES);
    paillier->n = number_new();
    paillier->n_square = number_new();
    paillier->q_square_inverse = number_new();
    BIGNUM *inverse = paillier->minus_q_inverse = number_new();
    require(BN_mul(paillier->n, p->prime, q->prime, scratch) &&
            BN_sqr(paillier->n_square, paillier->n, scratch) &&
            BN_mod_inverse(paillier->q_square_inverse, q->square, p->square, scratch) &&
            BN_mod_inverse(inverse, q->prime, p->prime, scratch) && BN_sub(inverse, p->prime, inverse) &&
            BN_bn2lebinpad(paillier->n, paillier->modulus, PAILLIER_MODULUS_BYTES) > 0);
    return paillier;
}

void paillier_free(struct paillier *paillier)
{
    if (!paillier)
        return;
    factor_fini(&paillier->p);
    factor_fini(&paillier->q);
    BN_free(paillier->n);
    BN_free(paillier->n_square);
    BN_clear_free(paillier->root);
    BN_clear_free(paillier->q_square_inverse);
    BN_clear_free(paillier->minus_q_inverse);
    BN_CTX_free(paillier->scratch); /* which wipes its numbers */
    free(paillier);
}

spate_string paillier_modulus(const struct paillier *paillier)
{
    return spate_bytes(paillier->modulus, sizeof paillier->modulus);
}

/* ---- Encrypting ---- */

static void build_powers(const struct paillier *paillier, struct factor *factor)
{
    BN_CTX *scratch = paillier->scratch;
    BN_CTX_start(scratch);
    BIGNUM *base = temporary(scratch), *step = temporary(scratch);
    require(BN_mod_sqr(base, paillier->root, paillier->n, scratch) && BN_sub(base, paillier->n, base) &&
            BN_mod_exp_mont_consttime(step, base, paillier->n, factor->square, scratch, factor->montgomery) &&
            BN_to_montgomery(step, step, factor->montgomery, scratch));
    for (int window = 0; window < WINDOWS; window++) {
        BIGNUM **powers = factor->powers[window];
        for (int value = 0; value < WINDOW_VALUES; value++)
            powers[value] = number_new();
        require(BN_to_montgomery(powers[0], BN_value_one(), factor->montgomery, scratch));
        for (int value = 1; value < WINDOW_VALUES; value++)
            require(
                BN_mod_mul_montgomery(powers[value], powers[value - 1], step, factor->montgomery, scratch));
        require(BN_mod_mul_montgomery(step, step, powers[WINDOW_VALUES - 1], factor->montgomery, scratch));
    }
    BN_CTX_end(scratch);
}

static BIGNUM *power_of_base(struct paillier *paillier, struct factor *factor, const BIGNUM *exponent)
{
    if (!factor->powers[0][0])
        build_powers(paillier, factor);
    BIGNUM *power = temporary(paillier->scratch);
    require(BN_copy(power, factor->powers[0][0]));
    for (int window = 0; window < WINDOWS; window++) {
        int value = 0;
        for (int bit = 0; bit < WINDOW_BITS; bit++)
            value |= BN_is_bit_set(exponent, window * WINDOW_BITS + bit) << bit;
        require(BN_mod_mul_montgomery(power, power, factor->powers[window][value], factor->montgomery,
                                      paillier->scratch));
    }
    require(BN_from_montgomery(power, power, factor->montgomery, paillier->scratch));
    return power;
}

void paillier_encrypt(struct paillier *paillier, int64_t value, char number[PAILLIER_NUMBER_BYTES])
{
    BN_CTX *scratch = paillier->scratch;
    BN_CTX_start(scratch);
    BIGNUM *exponent = temporary(scratch), *message = temporary(scratch);
    require(BN_priv_rand(exponent, PRIME_BITS, BN_RAND_TOP_ANY, BN_RAND_BOTTOM_ANY));
    BIGNUM *mask = power_of_base(paillier, &paillier->p, exponent);
    const BIGNUM *modulo_q = power_of_base(paillier, &paillier->q, exponent);
    /* The Chinese remainder theorem. */
    require(BN_sub(mask, mask, modulo_q) &&
            BN_mod_mul(mask, mask, paillier->q_square_inverse, paillier->p.square, scratch) &&
            BN_mul(mask, mask, paillier->q.square, scratch) && BN_add(mask, mask, modulo_q));

    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    require(BN_lebin2bn((const uint8_t *)&magnitude, sizeof magnitude, message));
    BN_set_negative(message, value < 0);
    require(BN_mul(message, message, paillier->n, scratch) && BN_add(message, message, BN_value_one()) &&
            BN_mod_mul(message, message, mask, paillier->n_square, scratch) &&
            BN_bn2lebinpad(message, (uint8_t *)number, PAILLIER_NUMBER_BYTES) > 0);
    BN_CTX_end(scratch);
}

/* ---- Decrypting ---- */

/* A total is far smaller than p, so its residue modulo p is enough: c^(p-1) = 1 - mqp modulo p^2. */
bool paillier_decrypt(struct paillier *paillier, const char number[PAILLIER_NUMBER_BYTES], __int128 *total)
{
    BN_CTX *scratch = paillier->scratch;
    const struct factor *p = &paillier->p;
    BN_CTX_start(scratch);
    BIGNUM *sealed = temporary(scratch), *order = temporary(scratch), *power = temporary(scratch);
    BIGNUM *message = temporary(scratch), *rest = temporary(scratch), *negated = temporary(scratch);
    require(BN_lebin2bn((const uint8_t *)number, PAILLIER_NUMBER_BYTES, sealed) &&
            BN_sub(order, p->prime, BN_value_one()) &&
            BN_mod_exp_mont_consttime(power, sealed, order, p->square, scratch, p->montgomery) &&
            BN_div(message, rest, power, p->prime, scratch) &&
            BN_mod_mul(message, message, paillier->minus_q_inverse, p->prime, scratch) &&
            BN_sub(negated, p->prime, message));
    bool is_negative = BN_cmp(negated, message) < 0;
    const BIGNUM *magnitude = is_negative ? negated : message;
    bool is_sound = BN_is_one(rest) && BN_num_bits(magnitude) < 128;
    if (is_sound) {
        require(BN_bn2lebinpad(magnitude, (uint8_t *)total, sizeof *total) > 0);
        *total = is_negative ? -*total : *total;
    }
    BN_CTX_end(scratch);
    return is_sound;
}
