#include <math.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/data/batch.h"
#include "tests/support/ciphers.h"
#include "tests/support/suite.h"

enum {
    ROWS = 700
};

/* NaN is equal to itself, and above all else. */
static int plain_order(const spate_column *one, uint32_t row, const spate_column *other, uint32_t other_row)
{
    if (spate_type_has_text(one->type))
        return !spate_string_equals(spate_column_string(one, row), spate_column_string(other, other_row));
    if (one->type == SPATE_BOOL)
        return one->bools[row] - other->bools[other_row];
    if (one->type != SPATE_FLOAT)
        return (one->ints[row] > other->ints[other_row]) - (one->ints[row] < other->ints[other_row]);
    double a = one->floats[row], b = other->floats[other_row];
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static void for_each_kind(void (*check)(struct test_ring *ring, const spate_column *plain))
{
    uint64_t random = 1;
    for (enum scheme scheme = SCHEME_RND; scheme <= SCHEME_OPE; scheme++) {
        for (spate_type type = 0; type <= SPATE_JSON; type++) {
            if (!scheme_takes(scheme, type))
                continue;
            struct test_ring ring;
            test_ring_init(&ring, scheme, type, 0, 3);
            spate_column *plain = awkward_column(type, ROWS, &random);
            check(&ring, plain);
            spate_column_unref(plain);
            test_ring_fini(&ring);
        }
    }
}

#define ASSERT_OF_ROW(condition, ring, row)                                            \
    ASSERT_THAT(condition, "%s(%s), row %u: not %s", scheme_name((ring)->seal.scheme), \
                spate_type_name((ring)->seal.type), row, #condition)

static void check_round_trip(struct test_ring *ring, const spate_column *plain)
{
    spate_column *sealed = cipher_encrypt(ring->ciphers[0], plain, ROWS, UINT64_MAX - 5);
    uint8_t outcomes[ROWS];
    spate_column *opened = ciphers_decrypt(&ring->keyring, &ring->seal, sealed, ROWS, outcomes);
    for (uint32_t row = 0; row < ROWS; row++) {
        bool is_null = spate_column_is_null(plain, row);
        ASSERT_OF_ROW(outcomes[row] == OPENED, ring, row);
        ASSERT_OF_ROW(spate_column_is_null(sealed, row) == is_null, ring, row);
        ASSERT_OF_ROW(spate_column_is_null(opened, row) == is_null, ring, row);
        ASSERT_OF_ROW(is_null || plain_order(plain, row, opened, row) == 0, ring, row);
    }
    spate_column_unref(opened);
    spate_column_unref(sealed);
}

START_TEST(values_come_back)
{
    for_each_kind(check_round_trip);
}
END_TEST

/* The two columns come from different calls, with different row ids. */
static void check_pairs(struct test_ring *ring, const spate_column *plain)
{
    enum scheme scheme = ring->seal.scheme;
    spate_column *ones = cipher_encrypt(ring->ciphers[0], plain, ROWS, 0);
    spate_column *others = cipher_encrypt(ring->ciphers[0], plain, ROWS, ROWS);
    int8_t orders[ROWS];
    for (uint32_t row = 0; row < ROWS; row++) {
        if (spate_column_is_null(plain, row))
            continue;
        spate_string other = spate_column_string(others, row);
        ope_compare_column(ones, ROWS, other, orders);
        for (uint32_t i = 0; i < ROWS; i++) {
            spate_string one = spate_column_string(ones, i);
            int order = spate_column_is_null(plain, i) ? OPE_INCOMPARABLE : plain_order(plain, i, plain, row);
            ASSERT_OF_ROW(spate_string_equals(one, other) == (scheme != SCHEME_RND && order == 0), ring, row);
            ASSERT_OF_ROW(scheme != SCHEME_OPE || (orders[i] == order && ope_compare(one, other) == order),
                          ring, row);
        }
    }
    spate_column_unref(ones);
    spate_column_unref(others);
}

START_TEST(ciphertexts_compare_as_their_scheme_allows)
{
    for_each_kind(check_pairs);
}
END_TEST

/* The keyring lacks the last of three keys, and some rows are cut short. */
static void check_mixed_keys(struct test_ring *ring, const spate_column *plain)
{
    spate_column *sealed[3], *mixed = spate_column_new(SPATE_BYTES, ROWS);
    for (int key = 0; key < 3; key++)
        sealed[key] = cipher_encrypt(ring->ciphers[key], plain, ROWS, 0);
    uint64_t random = 2;
    uint8_t expected[ROWS], outcomes[ROWS];
    for (uint32_t row = 0, key = 0; row < ROWS; row++) {
        key = random_below(&random, 4) ? key : random_below(&random, 3);
        spate_string value = spate_column_string(sealed[key], row);
        expected[row] = key == 2 ? DENIED : OPENED;
        if (key < 2 && value.size && random_below(&random, 8) == 0) {
            value.size = random_below(&random, (uint32_t)value.size);
            expected[row] = DAMAGED;
        }
        spate_column_set_string(mixed, row, value);
        if (spate_column_is_null(plain, row)) {
            spate_column_set_null(mixed, row);
            expected[row] = OPENED;
        }
    }
    ring->count = 2;
    spate_column *opened = ciphers_decrypt(&ring->keyring, &ring->seal, mixed, ROWS, outcomes);
    for (uint32_t row = 0; row < ROWS; row++) {
        bool is_null = expected[row] != OPENED || spate_column_is_null(plain, row);
        ASSERT_OF_ROW(outcomes[row] == expected[row], ring, row);
        ASSERT_OF_ROW(spate_column_is_null(opened, row) == is_null, ring, row);
        ASSERT_OF_ROW(is_null || plain_order(plain, row, opened, row) == 0, ring, row);
        ASSERT_OF_ROW(ope_compare(spate_column_string(sealed[0], row), spate_column_string(sealed[1], row)) ==
                          OPE_INCOMPARABLE,
                      ring, row);
    }
    for (int key = 0; key < 3; key++)
        spate_column_unref(sealed[key]);
    spate_column_unref(mixed);
    spate_column_unref(opened);
}

START_TEST(each_row_has_its_own_outcome)
{
    for_each_kind(check_mixed_keys);
}
END_TEST

static enum opening open_one(const struct test_ring *ring, const struct spate_seal *seal, spate_string value)
{
    spate_column *column = column_of_bytes(value);
    uint8_t outcome;
    spate_column *opened = ciphers_decrypt(&ring->keyring, seal, column, 1, &outcome);
    ASSERT_THAT(spate_column_is_null(opened, 0) == (outcome != OPENED), "a value came with outcome %d",
                outcome);
    spate_column_unref(opened);
    spate_column_unref(column);
    return outcome;
}

/* ope has no tag: a change near its end can give a value close to the true one. */
static void check_changes(struct test_ring *ring, const spate_column *plain)
{
    spate_column *sealed = cipher_encrypt(ring->ciphers[0], plain, 10, 0);
    struct spate_seal other_type = ring->seal;
    other_type.type = plain->type == SPATE_INT ? SPATE_TIME : SPATE_INT;
    for (uint32_t row = 0; row < 10; row++) {
        spate_string value = spate_column_string(sealed, row);
        size_t protected = ring->seal.scheme == SCHEME_OPE ? MIN_OF(value.size, 16) : MIN_OF(value.size, 100);
        for (size_t bit = 0; bit < 8 * protected; bit++) {
            uint8_t *byte = (uint8_t *)sealed->text + sealed->offsets[row] + bit / 8;
            *byte ^= 1 << bit % 8;
            ASSERT_OF_ROW(open_one(ring, &ring->seal, value) == (bit / 8 < KEY_ID_BYTES ? DENIED : DAMAGED),
                          ring, row);
            *byte ^= 1 << bit % 8;
        }
        ASSERT_OF_ROW(open_one(ring, &other_type, value) == DAMAGED, ring, row);
    }
    spate_column_unref(sealed);
}

START_TEST(a_changed_bit_or_type_is_noticed)
{
    for_each_kind(check_changes);
}
END_TEST

START_TEST(the_longest_text_that_is_accepted_fits_a_value)
{
    struct test_ring ring;
    test_ring_init(&ring, SCHEME_RND, SPATE_BYTES, 0, 1);
    char *zeroes = memory_new(1, SPATE_MAX_VALUE_BYTES);
    spate_column *plain = column_of_bytes(spate_bytes(zeroes, SPATE_MAX_VALUE_BYTES - 31));
    ck_assert(cipher_may_refuse(ring.ciphers[0]));
    ASSERT_CONTAINS(cipher_refusal(ring.ciphers[0], plain, 0), "16 MiB");
    plain->offsets[1]--;
    ck_assert_ptr_null(cipher_refusal(ring.ciphers[0], plain, 0));
    spate_column *sealed = cipher_encrypt(ring.ciphers[0], plain, 1, 0);
    ck_assert_uint_eq(spate_column_string(sealed, 0).size, SPATE_MAX_VALUE_BYTES);
    ck_assert_int_eq(open_one(&ring, &ring.seal, spate_column_string(sealed, 0)), OPENED);
    spate_column_unref(sealed);
    spate_column_unref(plain);
    free(zeroes);
    test_ring_fini(&ring);
}
END_TEST

TEST_SUITE("cipher", values_come_back, ciphertexts_compare_as_their_scheme_allows,
           each_row_has_its_own_outcome, a_changed_bit_or_type_is_noticed,
           the_longest_text_that_is_accepted_fits_a_value)
