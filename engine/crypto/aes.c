#include "engine/crypto/aes.h"

#include <openssl/evp.h>

#include "engine/crypto/require.h"

void aes_init(struct aes *aes, const uint8_t key[AES_KEY_BYTES])
{
    aes->context = EVP_CIPHER_CTX_new();
    require(aes->context && EVP_EncryptInit_ex(aes->context, EVP_aes_128_ecb(), NULL, key, NULL) == 1);
}

void aes_fini(struct aes *aes)
{
    EVP_CIPHER_CTX_free(aes->context);
    aes->context = NULL;
}

void aes_encrypt(const struct aes *aes, aes_block *blocks, size_t count)
{
    int size = (int)(count * BLOCK_BYTES), written = 0;
    require(count == 0 ||
            EVP_EncryptUpdate(aes->context, (uint8_t *)blocks, &written, (const uint8_t *)blocks, size) == 1);
    require(written == size);
}
