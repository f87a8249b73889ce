/* The order-revealing encryption of Chenette, Lewi, Weis and Wu (FSE 2016), on 64-bit words. cipher.h has the
 * comparator. */
#ifndef ENGINE_CRYPTO_OPE_H
#define ENGINE_CRYPTO_OPE_H

#include "engine/crypto/aes.h"

/* A digit modulo 4 for each bit of the word, the most significant first. */
struct ope_digits {
    uint64_t halves[2];
};

/* Both take up to AES_BATCH values. */
void ope_encrypt(const struct aes *aes, const uint64_t *words, uint32_t count, struct ope_digits *digits);
void ope_decrypt(const struct aes *aes, const struct ope_digits *digits, uint32_t count, uint64_t *words,
                 bool *is_sound);

#endif
