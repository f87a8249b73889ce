/* AES-256-GCM with a random nonce. A key may seal 2^32 messages. */
#ifndef ENGINE_CRYPTO_AEAD_H
#define ENGINE_CRYPTO_AEAD_H

#include <spate.h>

#include "engine/base/buffer.h"

enum {
    AEAD_KEY_BYTES = 32,
    AEAD_NONCE_BYTES = 12,
    AEAD_TAG_BYTES = 16,
    AEAD_OVERHEAD_BYTES = AEAD_NONCE_BYTES + AEAD_TAG_BYTES,
};

/* Both append. `context` is authenticated but not stored. */
void aead_seal(const uint8_t key[AEAD_KEY_BYTES], spate_string context, spate_string plain,
               struct buffer *sealed);
bool aead_open(const uint8_t key[AEAD_KEY_BYTES], spate_string context, spate_string sealed,
               struct buffer *plain);

/* The caller sees to it that no two different messages share a key and a nonce. */
void aead_seal_with_nonce(const uint8_t key[AEAD_KEY_BYTES], const uint8_t nonce[AEAD_NONCE_BYTES],
                          spate_string context, spate_string plain, struct buffer *sealed);

#endif
