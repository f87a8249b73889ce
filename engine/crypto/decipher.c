/* Decrypting values and opening sums. */
#include "engine/crypto/cipher_internal.h"
#include "engine/data/batch.h"
#include "engine/data/ordered_word.h"

static enum opening find_cipher(const struct keyring *keyring, const struct spate_seal *seal, uint64_t key_id,
                                struct cipher **cipher)
{
    if (!key_id)
        return DAMAGED;
    *cipher = keyring->find(keyring->context, key_id);
    if (!*cipher)
        return DENIED;
    return (*cipher)->scheme == seal->scheme && (*cipher)->type == seal->type ? OPENED : DAMAGED;
}

/* ---- rnd, det and ope ---- */

/* Rows from `first` to `end`, of which the listed ones have the same key and a possible size. The others are
 * null, or have their outcome already. */
struct chunk {
    const spate_column *sealed;
    spate_column *plain;
    uint8_t *outcomes;
    uint32_t first, end, count;
    uint64_t key_id;
    uint32_t rows[AES_BATCH];
};

static void gather(struct chunk *chunk, const struct spate_seal *seal, uint32_t rows)
{
    bool has_text = spate_type_has_text(seal->type);
    size_t least = seal->scheme == SCHEME_OPE ? OPE_BYTES
                                              : SIV_HEAD_BYTES + nonce_bytes(seal->scheme) +
                                                    (has_text ? 0 : fixed_bytes(seal->type));
    size_t most = has_text ? SIZE_MAX : least;
    const spate_column sealed = *chunk->sealed;
    uint32_t row = chunk->first, count = 0;
    uint64_t key_id = 0;
    for (; row < rows && count < AES_BATCH; row++) {
        spate_string value = spate_column_string(&sealed, row);
        if (UNLIKELY(spate_column_is_null(&sealed, row)))
            continue;
        if (UNLIKELY(value.size < least || value.size > most)) {
            chunk->outcomes[row] = DAMAGED;
            continue;
        }
        if (count > 0 && ciphertext_key_id(value) != key_id)
            break;
        key_id = ciphertext_key_id(value);
        chunk->rows[count++] = row;
    }
    chunk->end = row;
    chunk->count = count;
    chunk->key_id = key_id;
}

/* Sets every row, in the order that text needs. `values` is NULL if none was opened. */
static void store_values(const struct chunk *chunk, const spate_string *values, const bool *is_sound)
{
    spate_column *plain = chunk->plain;
    for (uint32_t row = chunk->first, next = 0; row < chunk->end; row++) {
        if (!values || next == chunk->count || chunk->rows[next] != row) {
            spate_column_set_null(plain, row);
            continue;
        }
        spate_string value = values[next];
        if (UNLIKELY(!is_sound[next++] || (plain->type == SPATE_BOOL && (uint8_t)*value.data > 1))) {
            chunk->outcomes[row] = DAMAGED;
            spate_column_set_null(plain, row);
        } else if (spate_type_has_text(plain->type)) {
            spate_column_set_string(plain, row, value);
        } else if (plain->type == SPATE_BOOL) {
            plain->bools[row] = (uint8_t)*value.data;
        } else {
            memcpy(&plain->ints[row], value.data, sizeof(int64_t));
        }
    }
}

static void decrypt_siv(struct cipher *cipher, const struct chunk *chunk)
{
    struct siv_message messages[AES_BATCH];
    spate_string values[AES_BATCH];
    bool is_authentic[AES_BATCH];
    const uint32_t *offsets = chunk->sealed->offsets, nonce = nonce_bytes(cipher->scheme);
    char *at = buffer_reserve(&cipher->plaintexts, offsets[chunk->end] - offsets[chunk->first]);
    for (uint32_t i = 0; i < chunk->count; i++) {
        spate_string value = spate_column_string(chunk->sealed, chunk->rows[i]);
        uint32_t size = (uint32_t)value.size - SIV_HEAD_BYTES;
        messages[i] = (struct siv_message){value.data + KEY_ID_BYTES, at, size};
        values[i] = spate_bytes(at + nonce, size - nonce);
        at += ROUND_UP(size, BLOCK_BYTES); /* overlapping writes would be slow to read back */
    }
    siv_decrypt(&cipher->siv, messages, chunk->count, is_authentic);
    store_values(chunk, values, is_authentic);
}

static void decrypt_ope(const struct cipher *cipher, const struct chunk *chunk)
{
    struct ope_digits digits[AES_BATCH];
    uint64_t words[AES_BATCH];
    spate_string values[AES_BATCH];
    bool is_sound[AES_BATCH];
    for (uint32_t i = 0; i < chunk->count; i++)
        memcpy(&digits[i], spate_column_string(chunk->sealed, chunk->rows[i]).data + KEY_ID_BYTES,
               sizeof *digits);
    ope_decrypt(&cipher->aes, digits, chunk->count, words, is_sound);
    for (uint32_t i = 0; i < chunk->count; i++) {
        if (cipher->type == SPATE_FLOAT)
            memcpy(&words[i], &(double){float_of_word(words[i])}, sizeof *words);
        else
            words[i] = (uint64_t)int_of_word(words[i]);
        is_sound[i] &= cipher->type != SPATE_BOOL || words[i] <= 1;
        values[i] = spate_bytes(&words[i], sizeof *words);
    }
    store_values(chunk, values, is_sound);
}

spate_column *ciphers_decrypt(const struct keyring *keyring, const struct spate_seal *seal,
                              const spate_column *sealed, uint32_t rows, uint8_t *outcomes)
{
    assert(!scheme_adds(seal->scheme) && scheme_takes(seal->scheme, seal->type));
    struct chunk chunk = {
        .sealed = sealed, .plain = spate_column_new(seal->type, rows), .outcomes = outcomes};
    if (spate_type_has_text(seal->type))
        spate_column_reserve_text(chunk.plain, column_text_bytes(sealed, rows));
    memset(outcomes, OPENED, rows);
    for (; chunk.first < rows; chunk.first = chunk.end) {
        gather(&chunk, seal, rows);
        struct cipher *cipher;
        enum opening outcome = find_cipher(keyring, seal, chunk.key_id, &cipher);
        if (outcome != OPENED) {
            for (uint32_t i = 0; i < chunk.count; i++)
                outcomes[chunk.rows[i]] = (uint8_t)outcome;
            store_values(&chunk, NULL, NULL);
        } else if (seal->scheme == SCHEME_OPE) {
            decrypt_ope(cipher, &chunk);
        } else {
            decrypt_siv(cipher, &chunk);
        }
    }
    return chunk.plain;
}

/* ---- hom and paillier ---- */

/* No more than this can come of adding so many values. A wrong pad all but surely gives more. */
static bool is_possible(const struct opened_sum *sum)
{
    __int128 bound = (__int128)sum->count << 63;
    return sum->count > 0 && sum->total >= -bound && sum->total < bound;
}

static void compute_pads(const struct cipher *cipher, const struct hom_range *ranges, size_t count,
                         aes_block *pads)
{
    for (size_t i = 0; i < count; i++) {
        pads[2 * i] = pad_input(ranges[i].first);
        pads[2 * i + 1] = pad_input(ranges[i].end);
    }
    aes_encrypt(&cipher->aes, pads, 2 * count);
}

static unsigned __int128 hom_number(spate_string value)
{
    unsigned __int128 number;
    memcpy(&number, value.data + KEY_ID_BYTES, sizeof number);
    return number;
}

static enum opening open_hom_sum(const struct keyring *keyring, const struct spate_seal *seal,
                                 spate_string value, struct opened_sum *sum, uint8_t *decimals)
{
    if (value.size < HOM_VALUE_BYTES)
        return DAMAGED;
    const uint8_t *bytes = (const uint8_t *)value.data;
    struct hom_reader reader = {.at = bytes + HOM_HEAD_BYTES, .end = bytes + value.size};
    struct hom_range ranges[AES_BATCH / 2];
    aes_block pads[AES_BATCH];
    unsigned __int128 total = hom_number(value), rows = 0;
    uint64_t key_id;
    for (size_t count; (count = hom_read_ranges(&reader, &key_id, ranges, COUNT_OF(ranges)));) {
        struct cipher *cipher;
        enum opening outcome = find_cipher(keyring, seal, key_id, &cipher);
        if (outcome != OPENED)
            return outcome;
        if (rows == 0 ? key_id != ciphertext_key_id(value) : cipher->decimals != *decimals)
            return DAMAGED;
        *decimals = (uint8_t)cipher->decimals;
        compute_pads(cipher, ranges, count, pads);
        for (size_t i = 0; i < count; i++) {
            total += pad_number(pads[2 * i + 1]) - pad_number(pads[2 * i]);
            rows += ranges[i].end - ranges[i].first;
        }
    }
    *sum = (struct opened_sum){(__int128)total, (uint64_t)rows};
    return !reader.is_malformed && rows <= INT64_MAX && is_possible(sum) ? OPENED : DAMAGED;
}

/* Opens single values of one key together, from the first row on. Returns how many. */
static uint32_t open_hom_values(const struct keyring *keyring, const struct spate_seal *seal,
                                const spate_column *sealed, uint32_t first, uint32_t end,
                                struct opened_sum *sums, uint8_t *decimals, uint8_t *outcomes)
{
    struct hom_range ranges[AES_BATCH / 2];
    aes_block pads[AES_BATCH];
    uint64_t key_id = ciphertext_key_id(spate_column_string(sealed, first));
    uint32_t count = 0;
    for (; first + count < end && count < COUNT_OF(ranges); count++) {
        spate_string value = spate_column_string(sealed, first + count);
        if (spate_column_is_null(sealed, first + count) || value.size != HOM_VALUE_BYTES ||
            ciphertext_key_id(value) != key_id)
            break;
        memcpy(&ranges[count].first, value.data + HOM_HEAD_BYTES, sizeof(uint64_t));
        ranges[count].end = ranges[count].first + 1;
    }
    struct cipher *cipher;
    enum opening outcome = find_cipher(keyring, seal, key_id, &cipher);
    if (outcome != OPENED) {
        memset(outcomes + first, (int)outcome, count);
        return count;
    }
    compute_pads(cipher, ranges, count, pads);
    for (size_t i = 0, row = first; i < count; i++, row++) {
        unsigned __int128 total = hom_number(spate_column_string(sealed, (uint32_t)row));
        sums[row] =
            (struct opened_sum){(__int128)(total + pad_number(pads[2 * i + 1]) - pad_number(pads[2 * i])), 1};
        decimals[row] = (uint8_t)cipher->decimals;
        outcomes[row] = is_possible(&sums[row]) ? OPENED : DAMAGED;
    }
    return count;
}

static enum opening open_paillier(const struct keyring *keyring, const struct spate_seal *seal,
                                  spate_string value, struct opened_sum *sum, uint8_t *decimals)
{
    struct cipher *cipher;
    enum opening outcome = value.size == PAILLIER_BYTES
                               ? find_cipher(keyring, seal, ciphertext_key_id(value), &cipher)
                               : DAMAGED;
    if (outcome != OPENED)
        return outcome;
    *decimals = (uint8_t)cipher->decimals;
    memcpy(&sum->count, value.data + KEY_ID_BYTES, sizeof sum->count);
    return paillier_decrypt(cipher->paillier, value.data + PAILLIER_HEAD_BYTES, &sum->total) &&
                   sum->count <= INT64_MAX && is_possible(sum)
               ? OPENED
               : DAMAGED;
}

void ciphers_open_sums(const struct keyring *keyring, const struct spate_seal *seal,
                       const spate_column *sealed, uint32_t rows, struct opened_sum *sums, uint8_t *decimals,
                       uint8_t *outcomes)
{
    assert(scheme_adds(seal->scheme));
    memset(decimals, 0, rows);
    for (uint32_t row = 0, count; row < rows; row += count) {
        spate_string value = spate_column_string(sealed, row);
        count = 1;
        if (spate_column_is_null(sealed, row))
            outcomes[row] = OPENED;
        else if (seal->scheme == SCHEME_PAILLIER)
            outcomes[row] = (uint8_t)open_paillier(keyring, seal, value, &sums[row], &decimals[row]);
        else if (value.size == HOM_VALUE_BYTES)
            count = open_hom_values(keyring, seal, sealed, row, rows, sums, decimals, outcomes);
        else
            outcomes[row] = (uint8_t)open_hom_sum(keyring, seal, value, &sums[row], &decimals[row]);
    }
    for (uint32_t row = 0; row < rows; row++)
        if (outcomes[row] != OPENED || spate_column_is_null(sealed, row))
            sums[row] = (struct opened_sum){0};
}
