#include "engine/state/key.h"

#include <math.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/state/key_layout.h"
#include "tests/support/suite.h"

enum {
    ROWS = 300,
    GROUPS = 256,
    SLOTS = 1024,
    SPREAD_BATCHES = 32,
};

static const uint32_t first_fields[] = {0, 1, 2};
static struct key_batch keys;

static void set_random_value(spate_column *column, uint32_t row, uint64_t *random)
{
    static const int64_t ints[] = {0, 1, -1, 256, INT64_MIN, INT64_MAX, 9007199254740992, 9007199254740993};
    static const double floats[] = {0.0, -0.0, 1.5, -1.5, 0.1, NAN, -NAN, INFINITY};
    static const size_t sizes[] = {0, 1, 7, 8, 9, 14, 15, 16, 17, 126, 127, 300};
    char text[300] = {0};
    size_t size = sizes[random_below(random, COUNT_OF(sizes))];
    text[size ? size - 1 : 0] = (char)random_below(random, 2);
    if (random_below(random, 8) == 0)
        spate_column_set_null(column, row);
    else if (spate_type_has_text(column->type))
        spate_column_set_string(column, row, (spate_string){text, size});
    else if (column->type == SPATE_FLOAT)
        column->floats[row] = floats[random_below(random, COUNT_OF(floats))];
    else if (column->type == SPATE_BOOL)
        column->bools[row] = (uint8_t)random_below(random, 2);
    else
        column->ints[row] = ints[random_below(random, COUNT_OF(ints))];
}

static bool cell_is(const spate_column *column, uint32_t row, struct key_value value)
{
    if (value.is_null || spate_column_is_null(column, row))
        return value.is_null == spate_column_is_null(column, row);
    if (spate_type_has_text(column->type)) {
        spate_string text = spate_column_string(column, row);
        return text.size == value.text.size && memcmp(text.data, value.text.data, text.size) == 0;
    }
    if (column->type == SPATE_FLOAT)
        return column->floats[row] == value.real || (isnan(column->floats[row]) && isnan(value.real));
    return value.integer == (column->type == SPATE_BOOL ? column->bools[row] : column->ints[row]);
}

static void check_keys_of(const spate_schema *schema, const spate_batch *batch)
{
    for (uint32_t row = 0; row < ROWS; row++) {
        struct key_value values[COUNT_OF(first_fields)];
        key_decode(&keys.keys[row], keys.long_keys.data, schema, values);
        for (uint32_t other = row; other < ROWS; other++) {
            bool is_equal = true;
            for (uint32_t i = 0; i < schema->count; i++)
                is_equal &= cell_is(batch->columns[i], other, values[i]);
            ASSERT_THAT(is_equal || other != row, "row %u decodes to other values", row);
            ASSERT_THAT(is_equal == (keys.hashes[row] == keys.hashes[other]), "rows %u and %u", row, other);
        }
    }
}

START_TEST(keys_decode_to_their_values_and_are_equal_when_those_are)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        uint64_t random = seed;
        spate_field fields[COUNT_OF(first_fields)];
        spate_schema schema = {1 + seed % COUNT_OF(fields), fields};
        for (uint32_t i = 0; i < schema.count; i++)
            fields[i] = (spate_field){"field", random_below(&random, SPATE_JSON + 1), NULL};
        spate_batch *batch = spate_batch_new_for(&schema, ROWS);
        for (; batch->rows < ROWS; batch->rows++)
            for (uint32_t i = 0; i < schema.count; i++)
                set_random_value(batch->columns[i], batch->rows, &random);
        key_batch_fill(&keys, &(struct key_space){seed, GROUPS}, batch, first_fields, schema.count);
        check_keys_of(&schema, batch);
        spate_batch_unref(batch);
    }
}
END_TEST

/* How many standard deviations the counts are less even than chance would leave them. */
static double unevenness(const uint32_t *counts, size_t bins)
{
    double expected = (double)SPREAD_BATCHES * SPATE_BATCH_ROWS / (double)bins, chi_square = 0;
    for (size_t i = 0; i < bins; i++)
        chi_square += pow(counts[i] - expected, 2) / expected;
    return (chi_square - (double)(bins - 1)) / sqrt(2.0 * (double)(bins - 1));
}

static void check_spread(spate_batch *const *batches, const char *what)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint32_t groups[GROUPS] = {0}, slots[SLOTS] = {0}, both[SLOTS] = {0}, second[GROUPS] = {0};
        struct key_space space = {seed, GROUPS};
        for (int i = 0; i < SPREAD_BATCHES; i++) {
            key_batch_fill(&keys, &space, batches[i], first_fields, 1);
            for (uint32_t row = 0; row < keys.rows; row++) {
                groups[keys.groups[row]]++;
                slots[keys.hashes[row] % SLOTS]++;
                both[keys.groups[row] % 32 * 32 + keys.hashes[row] % 32]++;
                uint16_t other = key_second_group(&space, keys.hashes[row]);
                ASSERT_THAT(other != keys.groups[row], "the second group is the first");
                second[other]++;
            }
        }
        double worst = fmax(fmax(unevenness(groups, GROUPS), unevenness(second, GROUPS)),
                            fmax(unevenness(slots, SLOTS), unevenness(both, SLOTS)));
        ASSERT_THAT(worst < 5, "%s with seed %d: %.1f deviations", what, (int)seed, worst);
    }
}

START_TEST(regular_keys_spread_evenly_over_groups_and_slots)
{
    static const struct {
        int64_t step;
        const char *prefix; /* NULL for ints */
    } series[] = {{1, NULL}, {-1, NULL}, {1000000000, NULL}, {INT64_C(1) << 44, NULL},
                  {1, ""},   {1, "w"},   {1, "customer-"},   {1, "a rather longer prefix "}};
    for (size_t which = 0; which < COUNT_OF(series); which++) {
        const char *prefix = series[which].prefix;
        spate_batch *batches[SPREAD_BATCHES];
        for (int i = 0; i < SPREAD_BATCHES; i++) {
            batches[i] = spate_batch_new(1, SPATE_BATCH_ROWS);
            spate_column *column = spate_column_new(prefix ? SPATE_STRING : SPATE_INT, SPATE_BATCH_ROWS);
            batches[i]->columns[0] = column;
            for (int row = 0; row < SPATE_BATCH_ROWS; row++) {
                char text[64];
                snprintf(text, sizeof text, "%s%d", prefix ? prefix : "", i * SPATE_BATCH_ROWS + row);
                if (prefix)
                    spate_column_set_string(column, row, string_of(text));
                else
                    column->ints[row] = (i * SPATE_BATCH_ROWS + row) * series[which].step;
            }
        }
        check_spread(batches, prefix ? prefix : "ints");
        for (int i = 0; i < SPREAD_BATCHES; i++)
            spate_batch_unref(batches[i]);
    }
}
END_TEST

START_TEST(without_fields_all_rows_share_group_zero)
{
    spate_batch *batch = spate_batch_new(0, 3);
    key_batch_fill(&keys, &(struct key_space){7, GROUPS}, batch, NULL, 0);
    for (uint32_t row = 0; row < 3; row++)
        ck_assert(keys.groups[row] == 0 && keys.hashes[row] == keys.hashes[0]);
    ck_assert_uint_eq(key_second_group(&(struct key_space){7, 1}, keys.hashes[0]), 0);
    spate_batch_unref(batch);
}
END_TEST

/* Saved state and the other workers rely on these. */
START_TEST(hashes_never_change)
{
    key_batch_fill_name(&keys, &(struct key_space){42, GROUPS}, string_of("word"));
    ck_assert_uint_eq(keys.hashes[0], 0xce55c275692a28c2U);
    key_batch_fill_name(&keys, &(struct key_space){42, GROUPS},
                        string_of("a key that is too long to lie inline"));
    ck_assert_uint_eq(keys.hashes[0], 0xbe137f9b3eace288U);
}
END_TEST

TEST_SUITE("keys", keys_decode_to_their_values_and_are_equal_when_those_are,
           regular_keys_spread_evenly_over_groups_and_slots, without_fields_all_rows_share_group_zero,
           hashes_never_change)
