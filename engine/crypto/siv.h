/* AES-SIV (RFC 5297) with a key of 256 bits, on many messages at once. */
#ifndef ENGINE_CRYPTO_SIV_H
#define ENGINE_CRYPTO_SIV_H

#include "engine/crypto/aes.h"

enum {
    SIV_KEY_BYTES = 2 * AES_KEY_BYTES,
    SIV_TAG_BYTES = BLOCK_BYTES,
};

struct siv {
    struct aes mac, counter;
    aes_block subkeys[2]; /* CMAC's, for a whole last block and for a padded one */
    aes_block digest[3];  /* S2V's D, between two blocks of zeroes */
    /* What to add to a message's last block, by whether the message has a whole block, and by its size. */
    aes_block endings[2][BLOCK_BYTES + 1];
};

void siv_init(struct siv *siv, const uint8_t key[SIV_KEY_BYTES]);
void siv_fini(struct siv *siv); /* wipes it; accepts zeroes */

/* Adds a string to the associated data of all later messages. */
void siv_associate(struct siv *siv, const uint8_t *data, size_t size);

/* A block past the end of `from` may be read, and one past the end of `to` overwritten. So the results of one
 * call must lie in the order of their messages, and apart from every input. */
struct siv_message {
    const char *from;
    char *to;
    uint32_t size; /* of the plaintext; the ciphertext has the tag before that many bytes */
};

/* Both take up to AES_BATCH messages. Plaintext that is not authentic is zeroed. */
void siv_encrypt(const struct siv *siv, const struct siv_message *messages, uint32_t count);
void siv_decrypt(const struct siv *siv, const struct siv_message *messages, uint32_t count,
                 bool *is_authentic);

#endif
