#include "engine/crypto/aead.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "engine/crypto/require.h"

enum {
    STEP_BYTES = 1 << 30 /* OpenSSL counts in ints */
};

static bool update(EVP_CIPHER_CTX *cipher, spate_string input, uint8_t *output)
{
    for (size_t at = 0; at < input.size; at += STEP_BYTES) {
        int size = (int)MIN_OF(input.size - at, STEP_BYTES);
        if (EVP_CipherUpdate(cipher, output ? output + at : NULL, &size, (const uint8_t *)input.data + at,
                             size) != 1)
            return false;
    }
    return true;
}

static bool transform(const uint8_t *key, const uint8_t *nonce, spate_string context, spate_string input,
                      uint8_t *output, uint8_t *tag, bool seals)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int size;
    bool has_worked =
        cipher && EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce, seals) == 1 &&
        update(cipher, context, NULL) && update(cipher, input, output) &&
        (seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, AEAD_TAG_BYTES, tag) == 1) &&
        EVP_CipherFinal_ex(cipher, output + input.size, &size) == 1 &&
        (!seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, AEAD_TAG_BYTES, tag) == 1);
    EVP_CIPHER_CTX_free(cipher);
    return has_worked;
}

void aead_seal_with_nonce(const uint8_t key[AEAD_KEY_BYTES], const uint8_t nonce[AEAD_NONCE_BYTES],
                          spate_string context, spate_string plain, struct buffer *sealed)
{
    buffer_append(sealed, nonce, AEAD_NONCE_BYTES);
    uint8_t *body = (uint8_t *)buffer_reserve(sealed, plain.size + AEAD_TAG_BYTES);
    require(transform(key, nonce, context, plain, body, body + plain.size, true));
    sealed->size += plain.size + AEAD_TAG_BYTES;
}

void aead_seal(const uint8_t key[AEAD_KEY_BYTES], spate_string context, spate_string plain,
               struct buffer *sealed)
{
    uint8_t nonce[AEAD_NONCE_BYTES];
    require(RAND_bytes(nonce, sizeof nonce) == 1);
    aead_seal_with_nonce(key, nonce, context, plain, sealed);
}

bool aead_open(const uint8_t key[AEAD_KEY_BYTES], spate_string context, spate_string sealed,
               struct buffer *plain)
{
    if (sealed.size < AEAD_OVERHEAD_BYTES)
        return false;
    spate_string body = {sealed.data + AEAD_NONCE_BYTES, sealed.size - AEAD_OVERHEAD_BYTES};
    uint8_t tag[AEAD_TAG_BYTES], *output = (uint8_t *)buffer_reserve(plain, body.size);
    memcpy(tag, body.data + body.size, sizeof tag);
    if (!transform(key, (const uint8_t *)sealed.data, context, body, output, tag, false)) {
        OPENSSL_cleanse(output, body.size);
        return false;
    }
    plain->size += body.size;
    return true;
}
