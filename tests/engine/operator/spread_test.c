/* Shares of key groups and hot keys, from batches alone. tests/engine/task/measure_test.c has whole jobs. */
#include "engine/operator/spread.h"

#include "engine/base/clock.h"
#include "engine/base/random.h"
#include "engine/operator/hot_keys.h"
#include "tests/support/suite.h"

enum {
    GROUPS = 16,
    ZIPF_KEYS = 1000,
};

static const struct key_space space = {.seed = 7, .group_count = GROUPS};
static const uint32_t key_fields[] = {0, 1, 2, 3, 4, 5};
static const struct plan_input by_key = {.grouping = GROUPING_KEY, .key_count = 1, .key = key_fields};

static struct spread *spread;
static struct arena arena;
static struct key_batch keys;
static uint64_t randomness, fed_rows, rows_of_group[GROUPS];
static int64_t now_ns;

static void end(void)
{
    spread_free(spread);
    arena_fini(&arena);
    key_batch_fini(&keys);
}

static void begin(void)
{
    spread = spread_new(space, 1);
    for (uint32_t group = 0; group < GROUPS; group++)
        spread_hold(spread, group);
    memset(rows_of_group, 0, sizeof rows_of_group);
    randomness = fed_rows = 0;
}

/* In a hundred batches a second, or more if they are full. */
static void feed(int64_t (*key_of)(uint64_t n), double rate, double seconds)
{
    uint32_t rows = (uint32_t)CLAMP(rate / 100, 1, 2000);
    spate_batch *batch = spate_batch_new(1, rows);
    batch->columns[0] = spate_column_new(SPATE_INT, rows);
    for (uint64_t last = fed_rows + (uint64_t)(rate * seconds); fed_rows < last;) {
        for (uint32_t row = 0; row < rows; row++)
            batch->columns[0]->ints[row] = key_of(fed_rows++);
        key_batch_fill(&keys, &space, batch, key_fields, 1);
        for (uint32_t row = 0; row < rows; row++)
            rows_of_group[keys.groups[row]]++;
        spread_sample(spread, &by_key, batch);
        spread_pass_time(spread, now_ns += (int64_t)(rows / rate * SECOND_NS));
    }
    spate_batch_unref(batch);
}

static int64_t unique(uint64_t n)
{
    return (int64_t)n;
}

static int64_t periodic(uint64_t n)
{
    return (int64_t)(n % 100);
}

static int64_t mostly_42(uint64_t n)
{
    return random_below(&randomness, 10) ? 42 : 1000 + (int64_t)n;
}

static int64_t always_7(uint64_t n)
{
    (void)n;
    return 7;
}

/* Rank r has 1 / r of the first's rows, which are 13.4% of all. */
static int64_t zipf(uint64_t n)
{
    (void)n;
    static double sums[ZIPF_KEYS + 1];
    for (int rank = 1; sums[ZIPF_KEYS] == 0; rank++)
        sums[rank] = sums[rank - 1] + 1.0 / rank;
    double point = sums[ZIPF_KEYS] * random_below(&randomness, 1 << 30) / (1 << 30);
    int64_t rank = 1;
    while (sums[rank] < point)
        rank++;
    return rank;
}

static const Spate__TaskMetrics__Spread *assert_shares_are_true(double tolerance)
{
    const Spate__TaskMetrics__Spread *found = spread_describe(spread, &arena);
    ck_assert_uint_eq(found->n_groups, GROUPS);
    for (uint32_t group = 0; group < GROUPS; group++)
        ck_assert_double_eq_tol(found->shares[group], (double)rows_of_group[group] / fed_rows, tolerance);
    return found;
}

static void assert_hot(const Spate__TaskMetrics__Spread *found, size_t rank, const char *text, double share,
                       double tolerance)
{
    ck_assert_uint_gt(found->n_hot_keys, rank);
    ck_assert_str_eq(found->hot_keys[rank]->text, text);
    ck_assert_double_eq_tol(found->hot_keys[rank]->share, share, tolerance);
}

START_TEST(periodic_keys_do_not_fall_in_step_with_the_sample)
{
    begin();
    /* One row in a hundred is picked, and every batch begins with the same key. */
    feed(periodic, 400000, 4);
    const Spate__TaskMetrics__Spread *found = assert_shares_are_true(0.012);
    ck_assert_uint_eq(found->n_hot_keys, 0);
    ck_assert_double_eq_tol(found->samples, 15000, 3000);
    end();
}
END_TEST

START_TEST(a_surge_is_not_sampled_whole)
{
    struct tally tally;
    tally_init(&tally, 1, 1000, 1);
    while (tally.skip < 7500000)
        tally_add_sample(&tally, 0);
    ck_assert_uint_lt(tally.samples, 5000);
    ck_assert_double_eq_tol(tally.total / 7500000, 1, 0.15);
    tally_fini(&tally);
}
END_TEST

START_TEST(the_head_of_a_zipf_distribution_is_named)
{
    begin();
    feed(zipf, 20000, 6);
    const Spate__TaskMetrics__Spread *found = assert_shares_are_true(0.012);
    assert_hot(found, 0, "1", 0.134, 0.02);
    assert_hot(found, 1, "2", 0.067, 0.015);
    ck_assert_uint_le(found->n_hot_keys, 3);
    end();
}
END_TEST

START_TEST(a_hot_key_is_found_at_any_rate)
{
    static const struct {
        double rate, seconds, tolerance;
    } cases[] = {{0.1, 3000, 0.08}, {200, 5, 0.04}, {1e6, 2, 0.03}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin();
        feed(mostly_42, cases[i].rate, cases[i].seconds);
        const Spate__TaskMetrics__Spread *found = assert_shares_are_true(cases[i].tolerance);
        assert_hot(found, 0, "42", 0.9, cases[i].tolerance);
        ck_assert_uint_eq(found->n_hot_keys, 1);
        ck_assert_double_gt(found->shares[found->hot_keys[0]->group], 0.8);
        end();
    }
}
END_TEST

START_TEST(a_few_rows_prove_nothing)
{
    begin();
    feed(always_7, 100, 0.3);
    ck_assert_uint_eq(spread_describe(spread, &arena)->n_hot_keys, 0);
    ck_assert_double_eq_tol(spread_describe(spread, &arena)->samples, 30, 1);
    end();
}
END_TEST

START_TEST(rows_fade_by_half_in_three_seconds)
{
    begin();
    feed(always_7, 10000, 20);
    feed(unique, 10000, 3);
    assert_hot(spread_describe(spread, &arena), 0, "7", 0.5, 0.04);
    feed(unique, 10000, 12);
    ck_assert_uint_eq(spread_describe(spread, &arena)->n_hot_keys, 0);
    end();
}
END_TEST

START_TEST(a_flood_does_not_hide_what_follows)
{
    begin();
    feed(always_7, 2e6, 1);
    feed(mostly_42, 500, 15);
    assert_hot(spread_describe(spread, &arena), 0, "42", 0.8, 0.1);
    end();
}
END_TEST

START_TEST(a_group_that_leaves_drops_out_at_once)
{
    begin();
    feed(mostly_42, 10000, 3);
    uint32_t hot_group = spread_describe(spread, &arena)->hot_keys[0]->group;
    spread_release(spread, hot_group);
    const Spate__TaskMetrics__Spread *found = spread_describe(spread, &arena);
    ck_assert_uint_eq(found->n_hot_keys, 0);
    ck_assert_uint_eq(found->n_groups, GROUPS - 1);
    ck_assert_double_lt(found->samples, 1500);
    for (size_t i = 0; i < found->n_groups; i++) {
        ck_assert_uint_ne(found->groups[i], hot_group);
        ck_assert_double_eq_tol(found->shares[i], 1.0 / (GROUPS - 1), 0.035);
    }

    spread_hold(spread, hot_group);
    spread_restart(spread);
    found = spread_describe(spread, &arena);
    ck_assert_double_eq(found->samples, 0);
    ck_assert_double_eq(found->shares[hot_group], 1.0 / GROUPS);
    end();
}
END_TEST

/* Takes the batch, which has one row. */
static void assert_named(spate_batch *batch, const char *text)
{
    struct plan_input input = {.grouping = GROUPING_KEY, .key_count = batch->width, .key = key_fields};
    begin();
    for (int i = 0; i < 100; i++)
        spread_sample(spread, &input, batch);
    const Spate__TaskMetrics__Spread *found = spread_describe(spread, &arena);
    assert_hot(found, 0, text, 1, 1e-6);
    key_batch_fill(&keys, &space, batch, key_fields, batch->width);
    ck_assert_uint_eq(found->hot_keys[0]->group, keys.groups[0]);
    spate_batch_unref(batch);
    end();
}

static spate_batch *one_text(spate_type type, spate_string text)
{
    spate_batch *batch = spate_batch_new(1, 1);
    batch->columns[0] = spate_column_new(type, 1);
    if (text.data)
        spate_column_set_string(batch->columns[0], 0, text);
    else
        spate_column_set_null(batch->columns[0], 0);
    return batch;
}

START_TEST(keys_are_spelled_as_in_csv)
{
    assert_named(one_text(SPATE_STRING, string_of("Zürich")), "Zürich");
    assert_named(one_text(SPATE_STRING, string_of("a,\"b\"")), "\"a,\"\"b\"\"\"");
    assert_named(one_text(SPATE_STRING, string_of("")), "\"\"");
    assert_named(one_text(SPATE_STRING, (spate_string){0}), "");
    assert_named(one_text(SPATE_STRING, (spate_string){"a\0b", 3}), "a\uFFFDb");
    assert_named(one_text(SPATE_BYTES, (spate_string){"\0\xff", 2}), "00ff");

    struct buffer whole = {0}, shortened = {0};
    for (int i = 0; i < 500; i++) {
        buffer_append_text(&whole, "é");
        buffer_append_text(&shortened, i < 38 ? "é" : i == 38 ? "..." : "");
    }
    assert_named(one_text(SPATE_STRING, (spate_string){whole.data, whole.size}), buffer_text(&shortened));
    buffer_fini(&whole);
    buffer_fini(&shortened);

    static const spate_type types[] = {SPATE_INT, SPATE_FLOAT, SPATE_STRING, SPATE_BOOL, SPATE_TIME};
    spate_batch *batch = spate_batch_new(COUNT_OF(types), 1);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        batch->columns[i] = spate_column_new(types[i], 1);
    batch->columns[0]->ints[0] = -3;
    batch->columns[1]->floats[0] = 2.5;
    spate_column_set_null(batch->columns[2], 0);
    batch->columns[3]->bools[0] = true;
    batch->columns[4]->ints[0] = SECOND_NS;
    assert_named(batch, "-3,2.5,,true,1970-01-01T00:00:01Z");
}
END_TEST

TEST_SUITE("spread", periodic_keys_do_not_fall_in_step_with_the_sample, a_surge_is_not_sampled_whole,
           the_head_of_a_zipf_distribution_is_named, a_hot_key_is_found_at_any_rate, a_few_rows_prove_nothing,
           rows_fade_by_half_in_three_seconds, a_flood_does_not_hide_what_follows,
           a_group_that_leaves_drops_out_at_once, keys_are_spelled_as_in_csv)
