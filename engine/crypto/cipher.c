/* Keys, and encrypting. docs/cryptography.md has the layouts. */
#include <openssl/crypto.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/crypto/cipher_internal.h"
#include "engine/crypto/keys.h"
#include "engine/data/ordered_word.h"

/* ---- Keys ---- */

static void derive(const struct field_key *key, const char *purpose, void *result, size_t size)
{
    char decimals[16];
    snprintf(decimals, sizeof decimals, "%u", key->decimals);
    const char *labels[] = {purpose, scheme_name(key->scheme), spate_type_name(key->type), decimals};
    derive_secret(spate_bytes(key->secret, sizeof key->secret), labels, COUNT_OF(labels), result, size);
}

uint64_t field_key_id(const struct field_key *key)
{
    uint64_t id;
    derive(key, "key id", &id, sizeof id);
    return id ? id : 1;
}

struct cipher *cipher_new(const struct field_key *key)
{
    struct cipher *cipher = memory_new(1, sizeof *cipher);
    cipher->scheme = key->scheme;
    cipher->type = key->type;
    cipher->decimals = key->decimals;
    cipher->key_id = field_key_id(key);
    cipher->scale = 1;
    for (uint32_t i = 0; i < MIN_OF(key->decimals, CIPHER_MAX_DECIMALS); i++)
        cipher->scale *= 10;
    uint8_t secret[SIV_KEY_BYTES];
    derive(key, "cipher", secret, sizeof secret);
    if (key->scheme == SCHEME_PAILLIER)
        cipher->paillier = paillier_new(spate_bytes(secret, sizeof secret));
    else if (key->scheme == SCHEME_OPE || key->scheme == SCHEME_HOM)
        aes_init(&cipher->aes, secret);
    else
        siv_init(&cipher->siv, secret);
    OPENSSL_cleanse(secret, sizeof secret);
    return cipher;
}

void cipher_free(struct cipher *cipher)
{
    if (!cipher)
        return;
    siv_fini(&cipher->siv);
    aes_fini(&cipher->aes);
    paillier_free(cipher->paillier);
    if (cipher->plaintexts.data)
        OPENSSL_cleanse(cipher->plaintexts.data, cipher->plaintexts.capacity);
    buffer_fini(&cipher->plaintexts);
    free(cipher);
}

spate_string cipher_public_part(struct cipher *cipher)
{
    return cipher->paillier ? paillier_modulus(cipher->paillier) : spate_text(NULL);
}

/* ---- What can be encrypted ---- */

bool cipher_may_refuse(const struct cipher *cipher)
{
    return scheme_adds(cipher->scheme) ? cipher->type == SPATE_FLOAT : spate_type_has_text(cipher->type);
}

const char *cipher_refusal(const struct cipher *cipher, const spate_column *plain, uint32_t row)
{
    if (!cipher_may_refuse(cipher))
        return NULL;
    if (spate_type_has_text(cipher->type))
        return spate_column_string(plain, row).size + SIV_HEAD_BYTES + nonce_bytes(cipher->scheme) >
                       SPATE_MAX_VALUE_BYTES
                   ? "the value would be over 16 MiB once it is encrypted"
                   : NULL;
    if (!isfinite(plain->floats[row]))
        return "only a finite number can be encrypted for adding";
    return fabs(plain->floats[row] * cipher->scale) < 0x1p63
               ? NULL
               : "the number has too many digits to be encrypted for adding; lower 'decimals'";
}

/* ---- Encrypting ---- */

/* Some rows that are not null. Their places in `sealed` are ready, and get the key id afterwards. */
struct chunk {
    const spate_column *plain;
    spate_column *sealed;
    uint64_t first_row_id;
    uint32_t count;
    uint32_t rows[AES_BATCH];
};

static char *body_of(const struct chunk *chunk, uint32_t index)
{
    return chunk->sealed->text + chunk->sealed->offsets[chunk->rows[index]] + KEY_ID_BYTES;
}

static spate_string bytes_of(const spate_column *plain, uint32_t row)
{
    if (spate_type_has_text(plain->type))
        return spate_column_string(plain, row);
    size_t size = fixed_bytes(plain->type);
    return spate_bytes((const char *)plain->values + row * size, size);
}

static void encrypt_rnd(struct cipher *cipher, const struct chunk *chunk)
{
    struct siv_message messages[AES_BATCH];
    /* The ciphertexts are longer than what is put together here. */
    size_t room =
        chunk->sealed->offsets[chunk->rows[chunk->count - 1] + 1] - chunk->sealed->offsets[chunk->rows[0]];
    char *at = buffer_reserve(&cipher->plaintexts, room);
    for (uint32_t i = 0; i < chunk->count; i++) {
        spate_string value = bytes_of(chunk->plain, chunk->rows[i]);
        uint64_t id = chunk->first_row_id + chunk->rows[i];
        memcpy(at, &id, sizeof id);
        if (value.size <= BLOCK_BYTES)
            memcpy(at + sizeof id, value.data, BLOCK_BYTES);
        else
            memcpy(at + sizeof id, value.data, value.size);
        messages[i] = (struct siv_message){at, body_of(chunk, i), (uint32_t)(sizeof id + value.size)};
        at += messages[i].size;
    }
    siv_encrypt(&cipher->siv, messages, chunk->count);
}

static void encrypt_det(struct cipher *cipher, const struct chunk *chunk)
{
    struct siv_message messages[AES_BATCH];
    for (uint32_t i = 0; i < chunk->count; i++) {
        spate_string value = bytes_of(chunk->plain, chunk->rows[i]);
        messages[i] = (struct siv_message){value.data, body_of(chunk, i), (uint32_t)value.size};
    }
    /* Zeroes and NaNs each get one form. */
    char *floats = buffer_reserve(&cipher->plaintexts, AES_BATCH * sizeof(double));
    for (uint32_t i = 0; cipher->type == SPATE_FLOAT && i < chunk->count; i++) {
        double value = float_of_word(word_of_float(chunk->plain->floats[chunk->rows[i]]));
        messages[i].from = memcpy(floats + i * sizeof value, &value, sizeof value);
    }
    siv_encrypt(&cipher->siv, messages, chunk->count);
}

static void encrypt_ope(struct cipher *cipher, const struct chunk *chunk)
{
    uint64_t words[AES_BATCH];
    struct ope_digits digits[AES_BATCH];
    const spate_column *plain = chunk->plain;
    for (uint32_t i = 0; i < chunk->count; i++) {
        uint32_t row = chunk->rows[i];
        words[i] = plain->type == SPATE_FLOAT
                       ? word_of_float(plain->floats[row])
                       : word_of_int(plain->type == SPATE_BOOL ? plain->bools[row] : plain->ints[row]);
    }
    ope_encrypt(&cipher->aes, words, chunk->count, digits);
    for (uint32_t i = 0; i < chunk->count; i++)
        memcpy(body_of(chunk, i), &digits[i], sizeof *digits);
}

static int64_t addend_of(const struct cipher *cipher, const spate_column *plain, uint32_t row)
{
    return cipher->type == SPATE_FLOAT ? llround(plain->floats[row] * cipher->scale) : plain->ints[row];
}

/* Each value gets the pad of its id less that of the next, so the pads of a run cancel but for its ends. */
static void encrypt_hom(struct cipher *cipher, const struct chunk *chunk)
{
    aes_block pads[AES_BATCH + 1];
    uint32_t first = chunk->rows[0], count = chunk->rows[chunk->count - 1] - first + 2;
    for (uint32_t i = 0; i < count; i++)
        pads[i] = pad_input(chunk->first_row_id + first + i);
    aes_encrypt(&cipher->aes, pads, count);
    for (uint32_t i = 0; i < chunk->count; i++) {
        uint32_t row = chunk->rows[i];
        uint64_t id = chunk->first_row_id + row;
        unsigned __int128 number = (unsigned __int128)addend_of(cipher, chunk->plain, row) +
                                   pad_number(pads[row - first]) - pad_number(pads[row - first + 1]);
        char *body = body_of(chunk, i);
        memcpy(body, &number, sizeof number);
        memcpy(body + sizeof number, &id, sizeof id);
    }
}

static void encrypt_paillier(struct cipher *cipher, const struct chunk *chunk)
{
    const uint64_t count = 1;
    for (uint32_t i = 0; i < chunk->count; i++) {
        char *body = body_of(chunk, i);
        memcpy(body, &count, sizeof count);
        paillier_encrypt(cipher->paillier, addend_of(cipher, chunk->plain, chunk->rows[i]),
                         body + sizeof count);
    }
}

static const struct {
    void (*encrypt)(struct cipher *cipher, const struct chunk *chunk);
    uint32_t bytes;
    bool adds_plaintext; /* to those bytes */
} encryptions[SCHEME_COUNT] = {
    [SCHEME_RND] = {encrypt_rnd, SIV_HEAD_BYTES + sizeof(uint64_t), true},
    [SCHEME_DET] = {encrypt_det, SIV_HEAD_BYTES, true},
    [SCHEME_OPE] = {encrypt_ope, OPE_BYTES, false},
    [SCHEME_HOM] = {encrypt_hom, HOM_VALUE_BYTES, false},
    [SCHEME_PAILLIER] = {encrypt_paillier, PAILLIER_BYTES, false},
};

/* A column with the offsets and nulls of the result. */
static spate_column *lay_out(enum scheme scheme, const spate_column *plain, uint32_t rows)
{
    spate_column *sealed = spate_column_new(SPATE_BYTES, rows);
    bool has_text = spate_type_has_text(plain->type);
    size_t end = 0, bytes = encryptions[scheme].bytes;
    if (encryptions[scheme].adds_plaintext && !has_text)
        bytes += fixed_bytes(plain->type);
    for (uint32_t row = 0; row < rows; row++) {
        if (UNLIKELY(spate_column_is_null(plain, row)))
            spate_column_set_null(sealed, row);
        else
            end += bytes + (has_text ? spate_column_string(plain, row).size : 0);
        sealed->offsets[row + 1] = (uint32_t)end;
    }
    spate_column_reserve_text(sealed, end);
    return sealed;
}

spate_column *cipher_encrypt(struct cipher *cipher, const spate_column *plain, uint32_t rows,
                             uint64_t first_row_id)
{
    assert(plain->type == cipher->type && scheme_takes(cipher->scheme, cipher->type));
    struct chunk chunk = {plain, lay_out(cipher->scheme, plain, rows), first_row_id, 0, {0}};
    const uint64_t key_id = cipher->key_id;
    for (uint32_t first = 0; first < rows; first += AES_BATCH) {
        uint32_t count = 0;
        for (uint32_t row = first; row < MIN_OF(first + AES_BATCH, rows); row++) {
            chunk.rows[count] = row;
            count += !spate_column_is_null(plain, row);
        }
        chunk.count = count;
        if (count > 0)
            encryptions[cipher->scheme].encrypt(cipher, &chunk);
        for (uint32_t i = 0; i < count; i++)
            memcpy(body_of(&chunk, i) - KEY_ID_BYTES, &key_id, sizeof key_id);
    }
    return chunk.sealed;
}
