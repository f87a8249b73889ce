/* Paillier's scheme with a modulus of 2048 bits, for whoever has the key. sums.h adds. Numbers are
 * little-endian. */
#ifndef ENGINE_CRYPTO_PAILLIER_H
#define ENGINE_CRYPTO_PAILLIER_H

#include "engine/crypto/sums.h"

struct paillier;

/* The same secret gives the same primes. Finding them takes about a tenth of a second. */
struct paillier *paillier_new(spate_string secret);
void paillier_free(struct paillier *paillier); /* wipes it; accepts NULL */

spate_string paillier_modulus(const struct paillier *paillier);

/* The first call builds tables of 4 MB. */
void paillier_encrypt(struct paillier *paillier, int64_t value, char number[PAILLIER_NUMBER_BYTES]);

/* False unless it holds a total of less than 128 bits. */
bool paillier_decrypt(struct paillier *paillier, const char number[PAILLIER_NUMBER_BYTES], __int128 *total);

#endif
