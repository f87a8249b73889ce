#include "engine/crypto/siv.h"

#include <openssl/evp.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

struct bytes {
    uint8_t data[128];
    size_t size;
};

static struct bytes from_hex(const char *hex)
{
    struct bytes bytes = {0};
    ck_assert(OPENSSL_hexstr2buf_ex(bytes.data, sizeof bytes.data, &bytes.size, hex, '\0'));
    return bytes;
}

static void check_vector(const char *key, const char *const *associated, const char *plain_hex,
                         const char *sealed_hex)
{
    struct siv siv;
    siv_init(&siv, from_hex(key).data);
    for (; *associated; associated++) {
        struct bytes data = from_hex(*associated);
        siv_associate(&siv, data.data, data.size);
    }
    struct bytes plain = from_hex(plain_hex), sealed = from_hex(sealed_hex);
    char result[sizeof plain.data];
    siv_encrypt(&siv, &(struct siv_message){(char *)plain.data, result, (uint32_t)plain.size}, 1);
    ck_assert_mem_eq(result, sealed.data, sealed.size);
    bool is_authentic;
    siv_decrypt(&siv, &(struct siv_message){(char *)sealed.data, result, (uint32_t)plain.size}, 1,
                &is_authentic);
    ck_assert(is_authentic);
    ck_assert_mem_eq(result, plain.data, plain.size);
    siv_fini(&siv);
}

START_TEST(matches_rfc_5297)
{
    check_vector("fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
                 (const char *[]){"101112131415161718191a1b1c1d1e1f2021222324252627", NULL},
                 "112233445566778899aabbccddee",
                 "85632d07c6e8f37f950acd320a2ecc9340c02b9690c4dc04daef7f6afe5c");
    check_vector(
        "7f7e7d7c7b7a79787776757473727170404142434445464748494a4b4c4d4e4f",
        (const char *[]){"00112233445566778899aabbccddeeffdeaddadadeaddadaffeeddccbbaa99887766554433221100",
                         "102030405060708090a0", "09f911029d74e35bd84156c5635688c0", NULL},
        "7468697320697320736f6d6520706c61696e7465787420746f20656e6372797074207573696e67205349562d414553",
        "7bdb6e3b432667eb06f4d14bff2fbd0fcb900f2fddbe404326601965c889bf17dba77ceb094fa663b7a3f748ba8af829"
        "ea64ad544a272e9c485b62a3fd5c0d");
}
END_TEST

static void openssl_siv(const uint8_t *key, const struct siv_message *message, uint8_t *sealed)
{
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, "AES-128-SIV", NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int size;
    ASSERT_THAT(EVP_EncryptInit_ex(context, cipher, NULL, key, NULL) &&
                    EVP_EncryptUpdate(context, sealed + SIV_TAG_BYTES, &size, (const uint8_t *)message->from,
                                      (int)message->size) &&
                    EVP_EncryptFinal_ex(context, sealed, &size) &&
                    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, SIV_TAG_BYTES, sealed),
                "OpenSSL failed");
    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_free(cipher);
}

static void openssl_cmac(const uint8_t *key, const uint8_t *block, uint8_t *mac)
{
    ASSERT_THAT(EVP_Q_mac(NULL, "CMAC", NULL, "AES-128-CBC", NULL, key, AES_KEY_BYTES, block, BLOCK_BYTES,
                          mac, BLOCK_BYTES, NULL),
                "OpenSSL failed");
}

/* OpenSSL's SIV does not take an empty message, so this is S2V by its CMAC. */
static void openssl_empty_tag(const uint8_t *key, uint8_t *tag)
{
    uint8_t block[BLOCK_BYTES] = {0}, digest[BLOCK_BYTES + 1] = {0};
    openssl_cmac(key, block, digest);
    for (int i = 0; i < BLOCK_BYTES; i++)
        block[i] = (uint8_t)(digest[i] << 1 | digest[i + 1] >> 7);
    block[BLOCK_BYTES - 1] ^= digest[0] >> 7 ? 0x87 : 0;
    block[0] ^= 0x80;
    openssl_cmac(key, block, tag);
}

START_TEST(a_batch_of_every_size_matches_openssl)
{
    enum {
        LONGEST = 70000,
        ROOM = AES_BATCH * (AES_BATCH + SIV_TAG_BYTES) + LONGEST
    };
    char *plain = memory_new(1, ROOM), *sealed = memory_new(1, ROOM);
    uint8_t *expected = memory_new(1, ROOM);
    for (uint64_t seed = 0; seed < 8; seed++) {
        uint64_t random = seed;
        for (size_t i = 0; i < ROOM; i++)
            plain[i] = (char)random_next(&random);
        const uint8_t *key = (uint8_t *)plain + ROOM - SIV_KEY_BYTES;
        struct siv_message messages[AES_BATCH];
        for (uint32_t i = 0, at = 0; i < AES_BATCH; i++) {
            uint32_t size = (i * 37 + (uint32_t)seed) % AES_BATCH;
            messages[i] =
                (struct siv_message){plain + at, sealed + at, size == AES_BATCH - 1 ? LONGEST : size};
            at += messages[i].size + SIV_TAG_BYTES;
        }
        struct siv siv;
        siv_init(&siv, key);
        siv_encrypt(&siv, messages, AES_BATCH);
        siv_fini(&siv);
        for (const struct siv_message *message = messages; message < messages + AES_BATCH; message++) {
            if (message->size)
                openssl_siv(key, message, expected);
            else
                openssl_empty_tag(key, expected);
            ASSERT_THAT(memcmp(message->to, expected, SIV_TAG_BYTES + message->size) == 0, "%u bytes differ",
                        message->size);
        }
    }
    free(plain);
    free(sealed);
    free(expected);
}
END_TEST

TEST_SUITE("siv", matches_rfc_5297, a_batch_of_every_size_matches_openssl)
