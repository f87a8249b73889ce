#include "engine/data/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/clock.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

static const char *float_text(double value)
{
    static char text[FORMATTED_BYTES + 1];
    text[format_float(text, value)] = '\0';
    return text;
}

/* The time as it is written, or the problem. */
static const char *reread_time(const char *input, enum time_format format)
{
    static char text[FORMATTED_BYTES + 1];
    int64_t time;
    const char *problem = parse_time_as(string_of(input), format, &time);
    if (!problem)
        text[format_time(text, time)] = '\0';
    return problem ? problem : text;
}

START_TEST(ints_keep_every_digit)
{
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        int64_t value = i == 0 ? INT64_MIN : i == 1 ? INT64_MAX : (int64_t)random_next(&seed) >> i % 64, read;
        char expected[FORMATTED_BYTES], text[FORMATTED_BYTES + 1];
        snprintf(expected, sizeof expected, "%" PRId64, value);
        text[format_int(text, value)] = '\0';
        ASSERT_THAT(strcmp(text, expected) == 0, "%s was written as %s", expected, text);
        ASSERT_THAT(!parse_int(string_of(text), &read) && read == value, "%s was misread", text);
    }
    int64_t value;
    ck_assert(!parse_int(string_of("+00000000000000000000000012"), &value) && value == 12);
    const char *const bad[] = {"",
                               "-",
                               "12x",
                               " 1",
                               "1.0",
                               "--1",
                               "9223372036854775808",
                               "-9223372036854775809",
                               "18446744073709551617"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(parse_int(string_of(bad[i]), &value), "'%s' was taken", bad[i]);
}
END_TEST

START_TEST(floats_are_read_as_libc_reads_them)
{
    uint64_t seed = 2;
    for (int i = 0; i < 200000; i++) {
        char text[80];
        uint64_t digits = random_next(&seed) >> random_below(&seed, 64);
        if (i % 4 == 0) /* halfway between two floats */
            snprintf(text, sizeof text, "%" PRIu64 ".5", (digits >> 12) | UINT64_C(1) << 52);
        else if (i % 4 == 1)
            snprintf(text, sizeof text, "-%u.%" PRIu64, random_below(&seed, 100), digits);
        else
            snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, (int)random_below(&seed, 60) - 30);
        double value;
        ASSERT_THAT(!parse_float(string_of(text), &value) && value == strtod(text, NULL), "%s was misread",
                    text);
    }
    double value;
    const char *const bad[] = {"",    ".",    "-",    "e5", "1e",    "1e+",
                               "1,5", "0x10", "1.5f", " 1", "1e999", "infinit"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(parse_float(string_of(bad[i]), &value), "'%s' was taken", bad[i]);
}
END_TEST

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text > '0' && *text <= '9')
            count += 1 + (count ? zeros : 0), zeros = 0;
        zeros += *text == '0';
    }
    return count;
}

static void assert_shortest(double value)
{
    const char *text = float_text(value);
    ASSERT_THAT(strtod(text, NULL) == value, "%a does not read back from %s", value, text);
    char other[FORMATTED_BYTES];
    int digits = significant_digits(text);
    snprintf(other, sizeof other, "%.*e", MAX_OF(digits - 2, 0), value);
    ASSERT_THAT(digits == 1 || strtod(other, NULL) != value, "%s is shorter than %s", other, text);
    snprintf(other, sizeof other, "%.*e", digits - 1, value);
    ASSERT_THAT(strtod(other, NULL) != value || strtold(other, NULL) == strtold(text, NULL),
                "%s is nearer than %s", other, text);
}

START_TEST(floats_are_written_in_the_shortest_form)
{
    uint64_t seed = 3;
    for (int power = -1074; power < 1024; power++)
        assert_shortest(ldexp(1, power));
    for (int i = 0; i < 30000; i++) {
        double mantissa = (double)(random_next(&seed) >> 11 | 1);
        assert_shortest(ldexp(mantissa, (int)random_below(&seed, 110) - 95));
        assert_shortest((1 + random_below(&seed, 10000000)) / 1000.0);
        if (i % 8 == 0)
            assert_shortest(ldexp(mantissa, (int)random_below(&seed, 2040) - 1074));
    }
    const char *const spellings[] = {"0",
                                     "-0",
                                     "5",
                                     "0.1",
                                     "-12.25",
                                     "0.30000000000000004",
                                     "1e+21",
                                     "1.5e-7",
                                     "0.000001",
                                     "1e+23",
                                     "5e-324",
                                     "100000000000000000000",
                                     "NaN",
                                     "-Infinity",
                                     "5.684341886080802e-14",
                                     "1.7976931348623157e+308"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        double value;
        ck_assert_ptr_null(parse_float(string_of(spellings[i]), &value));
        ck_assert_str_eq(float_text(value), spellings[i]);
    }
}
END_TEST

START_TEST(times_agree_with_libc_and_read_back)
{
    uint64_t seed = 4;
    for (int i = 0; i < 50000; i++) {
        int64_t time = i == 0 ? INT64_MIN : i == 1 ? INT64_MAX : (int64_t)random_next(&seed), read;
        char text[FORMATTED_BYTES + 1], expected[FORMATTED_BYTES];
        text[format_time(text, time)] = '\0';
        time_t seconds = time / SECOND_NS - (time % SECOND_NS < 0);
        size_t size = strftime(expected, sizeof expected, "%FT%T", gmtime(&seconds));
        ASSERT_THAT(memcmp(text, expected, size) == 0, "%s was written as %s", expected, text);
        ASSERT_THAT(!parse_time(string_of(text), &read) && read == time, "%s was misread", text);
        ASSERT_THAT(!parse_time_as(string_of(text), TIME_AUTO, &read) && read == time, "%s was misread",
                    text);
    }
}
END_TEST

START_TEST(times_with_one_meaning_are_read)
{
    const char *const same[] = {"2024-04-03T13:05:00Z",
                                "2024-04-03 13:05:00",
                                "2024-04-03t13:05z",
                                "2024-04-03T14:05:00+01:00",
                                "2024-04-03 07:35:00 -0530",
                                "2024-04-04 00:05:00+11",
                                "2024/4/3 1:05 PM",
                                "20240403T130500Z",
                                "3.4.2024 13:05",
                                "03-Apr-2024 13:05:00 UTC",
                                "April 3, 2024, 1:05pm",
                                "1712149500",
                                "Wed, 03 Apr 2024 13:05:00 GMT",
                                "1712149500000",
                                "1712149500000000"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        ASSERT_THAT(strcmp(reread_time(same[i], TIME_AUTO), same[0]) == 0, "%s gave %s", same[i],
                    reread_time(same[i], TIME_AUTO));
    ck_assert_str_eq(reread_time("2024-02-29", TIME_AUTO), "2024-02-29T00:00:00Z");
    ck_assert_str_eq(reread_time("20240229", TIME_AUTO), "2024-02-29T00:00:00Z");
    ck_assert_str_eq(reread_time("2024-02-29 12:00:00,250 AM", TIME_AUTO), "2024-02-29T00:00:00.25Z");
    ck_assert_str_eq(reread_time("2016-12-31T23:59:60Z", TIME_AUTO), "2017-01-01T00:00:00Z");
    ck_assert_str_eq(reread_time("1700000000123456789", TIME_AUTO), "2023-11-14T22:13:20.123456789Z");
    ck_assert_str_eq(reread_time("1700000000.123456789", TIME_AUTO), "2023-11-14T22:13:20.123456789Z");
}
END_TEST

START_TEST(ambiguous_and_impossible_times_are_refused)
{
    ck_assert_ptr_eq(reread_time("03/04/2024", TIME_AUTO), time_order_is_ambiguous);
    ck_assert_ptr_eq(reread_time("25/12/2024", TIME_AUTO), time_order_is_ambiguous);
    ck_assert_str_eq(reread_time("03/04/2024", TIME_DAY_FIRST), "2024-04-03T00:00:00Z");
    ck_assert_str_eq(reread_time("3/4/24 9:00", TIME_MONTH_FIRST), "2024-03-04T09:00:00Z");
    ck_assert_ptr_eq(reread_time("45385", TIME_AUTO), time_unit_is_ambiguous);
    ck_assert_str_eq(reread_time("-1.5", TIME_UNIX_SECONDS), "1969-12-31T23:59:58.5Z");
    ck_assert_str_eq(reread_time("1500", TIME_UNIX_MILLISECONDS), "1970-01-01T00:00:01.5Z");
    const char *const bad[] = {"",
                               "2023-02-29",
                               "1900-02-29",
                               "2024-13-01",
                               "2024-04-31",
                               "2024-01-01T25:00:00Z",
                               "2024-01-01T00:61:00",
                               "2024-01-01T",
                               "2024-01-01T00:00:00.",
                               "9999-12-31",
                               "0000-01-01",
                               "2024-01-01 00:00 CET",
                               "2024-01-01 13:00 PM",
                               "12:30",
                               "Monday"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ASSERT_THAT(strncmp(reread_time(bad[i], TIME_AUTO), "is ", 3) == 0, "'%s' was taken", bad[i]);
}
END_TEST

START_TEST(bools_have_several_spellings)
{
    bool value;
    ck_assert(!parse_bool(string_of("TRUE"), &value) && value);
    ck_assert(!parse_bool(string_of("no"), &value) && !value);
    ck_assert_ptr_nonnull(parse_bool(string_of("2"), &value));
}
END_TEST

START_TEST(bad_utf8_is_found_at_any_place_and_repaired)
{
    const char *const bad[] = {"\x80",     "\xc0\xaf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                               "\xe2\x82", "\xff"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        for (int place = 0; place < 80; place++) {
            char text[200];
            snprintf(text, sizeof text, "%*s\u00e9\u20ac\U0010ffff%s%*s", place, "", bad[i], 79 - place, "");
            ASSERT_THAT(utf8_valid_prefix(string_of(text)) == (size_t)place + 9, "case %zu at %d", i, place);
        }
    }
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, string_of("a\xe2\x82 \xff\xfe\u00e9\xf0\x9f"));
    ck_assert_str_eq(buffer_text(&repaired), "a\ufffd \ufffd\ufffd\u00e9\ufffd");
    buffer_fini(&repaired);
}
END_TEST

TEST_SUITE("convert", ints_keep_every_digit, floats_are_read_as_libc_reads_them,
           floats_are_written_in_the_shortest_form, times_agree_with_libc_and_read_back,
           times_with_one_meaning_are_read, ambiguous_and_impossible_times_are_refused,
           bools_have_several_spellings, bad_utf8_is_found_at_any_place_and_repaired)
