#include "tests/support/ciphers.h"

#include <float.h>
#include <math.h>

#include "engine/base/random.h"

static struct cipher *find(void *context, uint64_t key_id)
{
    const struct test_ring *ring = context;
    for (uint32_t i = 0; i < ring->count; i++)
        if (ring->ids[i] == key_id)
            return ring->ciphers[i];
    return NULL;
}

void test_ring_init(struct test_ring *ring, enum scheme scheme, spate_type type, uint32_t decimals,
                    uint32_t count)
{
    *ring =
        (struct test_ring){.seal = {.scheme = scheme, .type = type}, .keyring = {ring, find}, .count = count};
    for (uint32_t i = 0; i < count; i++) {
        struct field_key key = {scheme, type, decimals, {(uint8_t)i}};
        ring->ids[i] = field_key_id(&key);
        ring->ciphers[i] = cipher_new(&key);
    }
}

void test_ring_fini(struct test_ring *ring)
{
    for (uint32_t i = 0; i < TEST_RING_KEYS; i++)
        cipher_free(ring->ciphers[i]);
}

static int64_t awkward_int(uint64_t *random)
{
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, -1, 0, 1, INT64_MAX - 1, INT64_MAX};
    if (random_below(random, 4) == 0)
        return extremes[random_below(random, COUNT_OF(extremes))];
    int64_t bits = (int64_t)random_next(random);
    return bits >> random_below(random, 64);
}

static double awkward_float(uint64_t *random)
{
    static const double extremes[] = {-INFINITY, -DBL_MAX, -DBL_TRUE_MIN, -0.0, 0.0,
                                      DBL_MIN,   DBL_MAX,  INFINITY,      NAN,  -NAN};
    return random_below(random, 4) ? (double)awkward_int(random) / 1000
                                   : extremes[random_below(random, COUNT_OF(extremes))];
}

static void set_awkward_text(spate_column *column, uint32_t row, uint64_t *random)
{
    static const uint32_t limits[] = {3, 3, 20, 20, 70, 70, 300};
    char text[10000];
    uint32_t limit = random_below(random, 100) ? limits[random_below(random, COUNT_OF(limits))] : sizeof text;
    uint32_t size = random_below(random, limit);
    for (uint32_t i = 0; i < size; i++)
        text[i] = (char)random_below(random, 3);
    spate_column_set_string(column, row, spate_bytes(text, size));
}

spate_column *awkward_column(spate_type type, uint32_t rows, uint64_t *random)
{
    spate_column *column = spate_column_new(type, rows);
    for (uint32_t row = 0; row < rows; row++) {
        if (random_below(random, 10) == 0)
            spate_column_set_null(column, row);
        else if (spate_type_has_text(type))
            set_awkward_text(column, row, random);
        else if (type == SPATE_FLOAT)
            column->floats[row] = awkward_float(random);
        else if (type == SPATE_BOOL)
            column->bools[row] = (uint8_t)random_below(random, 2);
        else
            column->ints[row] = awkward_int(random);
    }
    return column;
}

spate_column *column_of_bytes(spate_string value)
{
    spate_column *column = spate_column_new(SPATE_BYTES, 1);
    spate_column_set_string(column, 0, value);
    return column;
}
