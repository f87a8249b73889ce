/* Prints how many values a second of CPU time each scheme encrypts and decrypts, a batch at a time. */
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/random.h"
#include "engine/crypto/cipher.h"

enum {
    ROWS = SPATE_BATCH_ROWS,
    PAILLIER_ROWS = 100,
    STRETCH_NS = 300 * 1000 * 1000,
};

static const struct trial {
    enum scheme scheme;
    uint32_t text_bytes; /* on average, or 0 for ints */
} trials[] = {{SCHEME_RND, 0},  {SCHEME_RND, 10}, {SCHEME_RND, 80}, {SCHEME_DET, 0},     {SCHEME_DET, 10},
              {SCHEME_DET, 80}, {SCHEME_OPE, 0},  {SCHEME_HOM, 0},  {SCHEME_PAILLIER, 0}};

static spate_column *make_values(uint32_t text_bytes, uint32_t rows)
{
    spate_column *column = spate_column_new(text_bytes ? SPATE_STRING : SPATE_INT, rows);
    uint64_t random = 1;
    for (uint32_t row = 0; row < rows; row++) {
        char text[256];
        uint32_t size = text_bytes / 2 + random_below(&random, text_bytes + 1);
        for (uint32_t i = 0; i < size; i++)
            text[i] = (char)('a' + random_below(&random, 26));
        if (text_bytes)
            spate_column_set_string(column, row, spate_bytes(text, size));
        else
            column->ints[row] = (int64_t)random_next(&random);
    }
    return column;
}

static struct cipher *only_cipher(void *cipher, uint64_t key_id)
{
    (void)key_id;
    return cipher;
}

static bool open_all(struct cipher *cipher, const struct spate_seal *seal, const spate_column *sealed,
                     uint32_t rows)
{
    static struct opened_sum sums[ROWS];
    uint8_t decimals[ROWS], outcomes[ROWS];
    const struct keyring keyring = {cipher, only_cipher};
    if (scheme_adds(seal->scheme))
        ciphers_open_sums(&keyring, seal, sealed, rows, sums, decimals, outcomes);
    else
        spate_column_unref(ciphers_decrypt(&keyring, seal, sealed, rows, outcomes));
    return !memchr(outcomes, DAMAGED, rows);
}

static bool run_trial(const struct trial *trial)
{
    uint32_t rows = trial->scheme == SCHEME_PAILLIER ? PAILLIER_ROWS : ROWS;
    spate_column *plain = make_values(trial->text_bytes, rows);
    const struct spate_seal seal = {.scheme = trial->scheme, .type = plain->type};
    struct cipher *cipher = cipher_new(&(struct field_key){.scheme = seal.scheme, .type = seal.type});
    spate_column_unref(cipher_encrypt(cipher, plain, 1, 0)); /* builds Paillier's table */

    bool is_sound = true;
    int64_t encrypt_ns = 0, decrypt_ns = 0;
    uint64_t values = 0;
    for (; is_sound && encrypt_ns + decrypt_ns < STRETCH_NS; values += rows) {
        int64_t start = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        spate_column *sealed = cipher_encrypt(cipher, plain, rows, values + 1);
        int64_t middle = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        is_sound = open_all(cipher, &seal, sealed, rows);
        spate_column_unref(sealed);
        encrypt_ns += middle - start;
        decrypt_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - middle;
    }
    printf("{\"scheme\": \"%s\", \"text_bytes\": %u, \"encrypted\": %.0f, \"decrypted\": %.0f}\n",
           scheme_name(trial->scheme), trial->text_bytes, (double)values * SECOND_NS / (double)encrypt_ns,
           (double)values * SECOND_NS / (double)decrypt_ns);
    cipher_free(cipher);
    spate_column_unref(plain);
    return is_sound;
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        if (!run_trial(&trials[i])) {
            fprintf(stderr, "a value under %s did not open\n", scheme_name(trials[i].scheme));
            return 1;
        }
    }
    return 0;
}
