#include "worker/runner/seal.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <zmq.h>

#include "engine/base/memory.h"

enum {
    KEY_BYTES = 32,
    NONCE_BYTES = 12,
    PASSWORD_BYTES = 16,
    PASSWORD_TEXT_BYTES = PASSWORD_BYTES / 4 * 5, /* in Z85 */
};

struct secrets {
    uint8_t key[KEY_BYTES];
    uint8_t password[PASSWORD_BYTES];
};

struct seal {
    EVP_CIPHER_CTX *cipher;
    char password[PASSWORD_TEXT_BYTES + 1];
};

static bool agree(const struct curve_pair *own, const char *peer_key, uint8_t shared[CURVE_KEY_BYTES])
{
    uint8_t secret[CURVE_KEY_BYTES], public[CURVE_KEY_BYTES];
    if (!curve_key_is_valid(peer_key) || !zmq_z85_decode(public, peer_key) ||
        !zmq_z85_decode(secret, own->secret_key))
        return false;
    EVP_PKEY *ours = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, secret, sizeof secret);
    EVP_PKEY *theirs = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, public, sizeof public);
    EVP_PKEY_CTX *exchange = ours && theirs ? EVP_PKEY_CTX_new(ours, NULL) : NULL;
    size_t size = CURVE_KEY_BYTES;
    bool has_agreed = exchange && EVP_PKEY_derive_init(exchange) > 0 &&
                      EVP_PKEY_derive_set_peer(exchange, theirs) > 0 &&
                      EVP_PKEY_derive(exchange, shared, &size) > 0;
    EVP_PKEY_CTX_free(exchange);
    EVP_PKEY_free(theirs);
    EVP_PKEY_free(ours);
    OPENSSL_cleanse(secret, sizeof secret);
    return has_agreed;
}

static bool expand(uint8_t shared[CURVE_KEY_BYTES], char *label, struct secrets *secrets)
{
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, shared, CURVE_KEY_BYTES),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, label, strlen(label)),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = hkdf ? EVP_KDF_CTX_new(hkdf) : NULL;
    bool has_expanded = context && EVP_KDF_derive(context, (uint8_t *)secrets, sizeof *secrets, settings) > 0;
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return has_expanded;
}

int seal_new(const struct curve_pair *own, const char *peer_key, struct seal_purpose purpose,
             struct seal **made, struct error *error)
{
    char *label = string_format("spate plain link, attempt %u, lane %u, from %s to %s", purpose.attempt,
                                purpose.lane, purpose.is_outgoing ? own->public_key : peer_key,
                                purpose.is_outgoing ? peer_key : own->public_key);
    uint8_t shared[CURVE_KEY_BYTES];
    struct secrets secrets;
    struct seal *seal = memory_new(1, sizeof *seal);
    seal->cipher = EVP_CIPHER_CTX_new();
    bool is_made = seal->cipher && agree(own, peer_key, shared) && expand(shared, label, &secrets) &&
                   EVP_EncryptInit_ex(seal->cipher, EVP_aes_256_gcm(), NULL, secrets.key, NULL) > 0 &&
                   zmq_z85_encode(seal->password, secrets.password, sizeof secrets.password);
    OPENSSL_cleanse(shared, sizeof shared);
    OPENSSL_cleanse(&secrets, sizeof secrets);
    free(label);
    if (!is_made) {
        seal_free(seal);
        return error_set(error, ERROR_FAILED, "cannot derive the key of a plain link");
    }
    *made = seal;
    return 0;
}

void seal_free(struct seal *seal)
{
    if (seal)
        EVP_CIPHER_CTX_free(seal->cipher);
    free(seal);
}

/* GMAC is GCM with nothing to encrypt. */
static void compute_tag(struct seal *seal, uint64_t sequence, spate_string bytes, void *tag)
{
    uint8_t nonce[NONCE_BYTES] = {0};
    memcpy(nonce, &sequence, sizeof sequence);
    int written;
    if (EVP_EncryptInit_ex(seal->cipher, NULL, NULL, NULL, nonce) <= 0 ||
        EVP_EncryptUpdate(seal->cipher, NULL, &written, (const uint8_t *)bytes.data, (int)bytes.size) <= 0 ||
        EVP_EncryptFinal_ex(seal->cipher, tag, &written) <= 0 ||
        EVP_CIPHER_CTX_ctrl(seal->cipher, EVP_CTRL_AEAD_GET_TAG, SEAL_TAG_BYTES, tag) <= 0)
        abort(); /* with the key set, only misuse fails */
}

void seal_sign(struct seal *seal, uint64_t sequence, char *frame, size_t size)
{
    compute_tag(seal, sequence, (spate_string){frame, size}, frame + size);
}

bool seal_verify(struct seal *seal, uint64_t sequence, spate_string frame)
{
    if (frame.size < SEAL_TAG_BYTES)
        return false;
    uint8_t tag[SEAL_TAG_BYTES];
    frame.size -= SEAL_TAG_BYTES;
    compute_tag(seal, sequence, frame, tag);
    return CRYPTO_memcmp(tag, frame.data + frame.size, sizeof tag) == 0;
}

const char *seal_password(const struct seal *seal)
{
    return seal->password;
}

bool seal_has_password(const struct seal *seal, spate_string password)
{
    return password.size == PASSWORD_TEXT_BYTES &&
           CRYPTO_memcmp(password.data, seal->password, PASSWORD_TEXT_BYTES) == 0;
}
