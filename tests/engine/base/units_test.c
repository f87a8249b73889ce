#include "engine/base/units.h"

#include "engine/base/clock.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

struct spelling {
    const char *text;
    int64_t amount;
};

START_TEST(durations_are_read_exactly)
{
    static const struct spelling good[] = {
        {"0", 0},
        {"250ms", 250 * MILLISECOND_NS},
        {"0.3s", 300 * MILLISECOND_NS},
        {".5us", 500},
        {"2 s", 2 * SECOND_NS},
        {"1h30m", 5400 * SECOND_NS},
        {"1.5d", 129600 * SECOND_NS},
        {"9223372036854775807ns", INT64_MAX},
    };
    static const char *const bad[] = {"", "5", "s", "-1s", "1.s", "1x", "1M", "1s1m", "1s1s", "1m30", "1,5s"};
    int64_t amount;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        ASSERT_THAT(!parse_duration(good[i].text, &amount) && amount == good[i].amount, "%s", good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(parse_duration(bad[i], &amount), "'%s' was accepted", bad[i]);
    ck_assert_str_eq(parse_duration("9223372036854775808ns", &amount), "is too large");
    ck_assert_str_eq(parse_duration("106752d", &amount), "is too large");
}
END_TEST

START_TEST(sizes_tell_decimal_units_from_binary_ones)
{
    static const struct spelling good[] = {
        {"512", 512}, {"64KiB", 65536}, {"100MB", 100000000}, {"1.5 GiB", 3 << 29}};
    static const char *const bad[] = {"", "MB", "-1", "1.5", "1Mb", "1M", "1MB1", "9000000TiB"};
    int64_t amount;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        ASSERT_THAT(!parse_size(good[i].text, &amount) && amount == good[i].amount, "%s", good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(parse_size(bad[i], &amount), "'%s' was accepted", bad[i]);
}
END_TEST

START_TEST(formatted_amounts_read_back)
{
    ck_assert_str_eq(format_duration(90 * SECOND_NS).text, "90s");
    ck_assert_str_eq(format_size(64 << 10).text, "64KiB");
    ck_assert_str_eq(format_duration_rounded(1540 * MILLISECOND_NS).text, "1.5s");
    ck_assert_str_eq(format_size_rounded(100000000).text, "95.4MiB");
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        int64_t amount = random_below(&seed, 100), back;
        for (int factors = 0; factors < 5; factors++)
            amount *= (const int[]){1, 60, 1000, 1024}[random_below(&seed, 4)];
        ASSERT_THAT(!parse_duration(format_duration(amount).text, &back) && back == amount, "%s",
                    format_duration(amount).text);
        ASSERT_THAT(!parse_size(format_size(amount).text, &back) && back == amount, "%s",
                    format_size(amount).text);
    }
}
END_TEST

TEST_SUITE("units", durations_are_read_exactly, sizes_tell_decimal_units_from_binary_ones,
           formatted_amounts_read_back)
