/* AES-128 on many blocks at once. A call of OpenSSL costs as much as ten blocks, and blocks that do not
 * depend on each other overlap in the processor, so the schemes gather a block from each row. */
#ifndef ENGINE_CRYPTO_AES_H
#define ENGINE_CRYPTO_AES_H

#include <openssl/types.h>
#include <string.h>

#include "engine/base/common.h"

enum {
    AES_KEY_BYTES = 16,
    BLOCK_BYTES = 16,
    AES_BATCH = 256, /* blocks for one call: enough to hide its cost, and few enough to stay in the cache */
};

typedef uint64_t aes_block __attribute__((vector_size(BLOCK_BYTES)));

static inline aes_block block_load(const void *bytes)
{
    aes_block block;
    memcpy(&block, bytes, sizeof block);
    return block;
}

static inline void block_store(void *bytes, aes_block block)
{
    memcpy(bytes, &block, sizeof block);
}

struct aes {
    EVP_CIPHER_CTX *context;
};

void aes_init(struct aes *aes, const uint8_t key[AES_KEY_BYTES]);
void aes_fini(struct aes *aes);                                           /* wipes it; accepts zeroes */
void aes_encrypt(const struct aes *aes, aes_block *blocks, size_t count); /* in place */

#endif
