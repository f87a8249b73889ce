/* Keys and columns for the tests of the encryption schemes. */
#ifndef TESTS_SUPPORT_CIPHERS_H
#define TESTS_SUPPORT_CIPHERS_H

#include "engine/crypto/cipher.h"

enum {
    TEST_RING_KEYS = 16
};

/* Keys of one scheme and type, which are the same in every run. `keyring` has the first `count`. */
struct test_ring {
    struct spate_seal seal;
    struct keyring keyring;
    uint32_t count;
    uint64_t ids[TEST_RING_KEYS];
    struct cipher *ciphers[TEST_RING_KEYS];
};

void test_ring_init(struct test_ring *ring, enum scheme scheme, spate_type type, uint32_t decimals,
                    uint32_t count);
void test_ring_fini(struct test_ring *ring);

/* Extremes, small numbers that repeat, empty and long text, and nulls. */
spate_column *awkward_column(spate_type type, uint32_t rows, uint64_t *random);

spate_column *column_of_bytes(spate_string value);

#endif
