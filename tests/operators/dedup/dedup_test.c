#include <stdio.h>
#include <stdlib.h>

#include "tests/support/shaken.h"
#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

/* The model forgets nothing. */
static void check_against_model(uint64_t seed, const char *with, int within_s)
{
    static struct shaken shaken;
    shaken_init(&shaken, seed);
    bool has_passed[SHAKEN_ROWS] = {0}, is_forever = within_s == INT32_MAX;
    struct buffer expected = {0};
    for (int i = 0; i < SHAKEN_ROWS; i++) {
        const struct shaken_row *row = &shaken.rows[i];
        has_passed[i] = is_forever || !row->is_late;
        for (const struct shaken_row *earlier = shaken.rows; earlier < row; earlier++)
            has_passed[i] &= !has_passed[earlier->id] || earlier->key != row->key ||
                             abs(earlier->at_s - row->at_s) > within_s;
        if (has_passed[i]) {
            shaken_append_row(&expected, row);
            buffer_append_byte(&expected, '\n');
        }
    }
    shaken_check(&shaken, "dedup", with, !is_forever, &expected);
}

START_TEST(agrees_with_a_model)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        check_against_model(seed, "within: 0", 0);
        check_against_model(seed, "within: 3s", 3);
        check_against_model(seed, "within: 45s", 45);
        check_against_model(seed, "within: forever", INT32_MAX);
    }
}
END_TEST

START_TEST(without_event_time_it_goes_by_the_clock)
{
    check_bolt("count: 8, rate: 1, fields: {n: n, k: 0}", "use: dedup, key: k, with: {within: 2500ms}",
               "n,k\n0,0\n3,0\n6,0\n");
}
END_TEST

START_TEST(state_does_not_grow_with_the_stream)
{
    const char *bolt = "use: dedup, with: {within: 2s}";
    check_state_is_bounded("n", true, bolt);
    check_state_is_bounded("n", false, bolt);
    check_state_is_bounded("n % 2", true, bolt);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    check_bolt_refused("count: 1", "use: dedup, with: {within: 1s}", "it needs a 'key'");
    check_bolt_refused("count: 1", "use: dedup, key: n, with: {within: 5}", "or forever, not '5'");
}
END_TEST

TEST_SUITE("dedup", agrees_with_a_model, without_event_time_it_goes_by_the_clock,
           state_does_not_grow_with_the_stream, bad_options_are_refused)
