/* Encrypting and decrypting a column at a time, and computing on ciphertext without a key. Every ciphertext
 * begins with the id of its key, so it can be opened wherever it has been. A null stays a null. */
#ifndef ENGINE_CRYPTO_CIPHER_H
#define ENGINE_CRYPTO_CIPHER_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "engine/crypto/seal.h"

enum {
    FIELD_KEY_BYTES = 32,
    KEY_ID_BYTES = 8,
    CIPHER_MAX_DECIMALS = 12,
};

struct field_key {
    enum scheme scheme;
    spate_type type;
    uint32_t decimals;
    uint8_t secret[FIELD_KEY_BYTES]; /* all else is derived from it, Paillier's primes too */
};

/* The id is public, and a function of the whole key. It is never 0. */
uint64_t field_key_id(const struct field_key *key);

/* 0 if the value is too short. */
static inline uint64_t ciphertext_key_id(spate_string value)
{
    uint64_t id = 0;
    if (value.size >= KEY_ID_BYTES)
        memcpy(&id, value.data, sizeof id);
    return id;
}

/* ---- With a key. A cipher is for one thread. ---- */

struct cipher;

struct cipher *cipher_new(const struct field_key *key);
void cipher_free(struct cipher *cipher); /* wipes it; accepts NULL */

/* What adding needs: Paillier's modulus. Empty for the other schemes. */
spate_string cipher_public_part(struct cipher *cipher);

/* NULL, or why this value, which is not null, cannot be encrypted: a float that its decimals cannot hold, or
 * text that would pass SPATE_MAX_VALUE_BYTES. It does not quote the value. */
const char *cipher_refusal(const struct cipher *cipher, const spate_column *plain, uint32_t row);
bool cipher_may_refuse(const struct cipher *cipher);

/* Rows get the ids from `first_row_id` on. Under rnd and hom an id must never be used twice with a key.
 * Values that are equal to the engine, such as 0 and -0, are equal under det and ope. */
spate_column *cipher_encrypt(struct cipher *cipher, const spate_column *plain, uint32_t rows,
                             uint64_t first_row_id);

/* The sum of ints is exact beyond 64 bits, and floats are summed as multiples of their last decimal. */
struct opened_sum {
    __int128 total;
    uint64_t count; /* of values */
};

/* Gives the cipher for an id, or NULL if the caller may not have it. */
struct keyring {
    void *context;
    struct cipher *(*find)(void *context, uint64_t key_id);
};

enum opening {
    OPENED,  /* also a null */
    DENIED,  /* the keyring lacks a key */
    DAMAGED, /* altered, malformed, or of another scheme or type than `seal` says */
};

/* For rnd, det and ope. It sets an outcome for each row; those that were not opened are null. */
spate_column *ciphers_decrypt(const struct keyring *keyring, const struct spate_seal *seal,
                              const spate_column *sealed, uint32_t rows, uint8_t *outcomes);

/* For hom and paillier. A null has a count of 0. `decimals` gets each row's. */
void ciphers_open_sums(const struct keyring *keyring, const struct spate_seal *seal,
                       const spate_column *sealed, uint32_t rows, struct opened_sum *sums, uint8_t *decimals,
                       uint8_t *outcomes);

/* ---- Without a key. All of it is safe on malformed values. ---- */

enum {
    OPE_BYTES = KEY_ID_BYTES + 16,
    OPE_INCOMPARABLE = 2, /* under different keys, or malformed */
};

/* Returns -1, 0, 1 or OPE_INCOMPARABLE. */
int ope_compare(spate_string one, spate_string other);

/* Compares each row with one value. */
void ope_compare_column(const spate_column *column, uint32_t rows, spate_string other, int8_t *orders);

/* Compares each row with the same row of another column. */
void ope_compare_columns(const spate_column *one, const spate_column *other, uint32_t rows, int8_t *orders);

#endif
