/* Literals, operators and casts. */
#include "tests/support/evaluation.h"
#include "tests/support/suite.h"

START_TEST(literals_have_their_types)
{
    static const struct example examples[] = {
        {"007", "int 7"},
        {"-9223372036854775808", "int -9223372036854775808"},
        {".5", "float 0.5"},
        {"1e-3", "float 0.001"},
        {"'it''s'", "string it's"},
        {"'a\\n'", "string a\\n"},
        {"TRUE", "bool true"},
        {"null", "null string"},
        {"1 -- one\n + 2", "int 3"},
        {"time '2020-01-02 03:04:05+01:00'", "time 2020-01-02T02:04:05Z"},
        {"date '2020-02-29'", "time 2020-02-29T00:00:00Z"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(durations_are_nanoseconds)
{
    static const struct example examples[] = {
        {"1.1s", "int 1100000000"},
        {"1w - 6d - 23h - 59m - 59s - 999ms - 999us - 999ns", "int 1"},
        {"1minute-1s", "int 59000000000"},
        {"interval '5 minutes' = 5m", "bool true"},
        {"interval '-5' minute = -5m", "bool true"},
        {"interval 2 HOURS = 2h", "bool true"},
        {"200000d", "! integer overflow"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(operators_bind_as_in_sql)
{
    static const struct example examples[] = {
        {"1 + 2 * 3", "int 7"},
        {"(1 + 2) * 3", "int 9"},
        {"10 - 3 - 2", "int 5"},
        {"100 / 10 / 5", "int 2"},
        {"- - 3 + +1", "int 4"},
        {"'a' || 1 + 2", "string a3"},
        {"true or false and false", "bool true"},
        {"not false and false", "bool false"},
        {"not 1 = 2", "bool true"},
        {"1 = null is null", "bool true"},
        {"2 between 1 and 3 and false", "bool false"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(division_truncates)
{
    static const struct example examples[] = {
        {"7 / 2", "int 3"},
        {"-7 / 2", "int -3"},
        {"7 / -2", "int -3"},
        {"-7 % 3", "int -1"},
        {"-7 % 4", "int -3"},
        {"7 % -3", "int 1"},
        {"7 / 2.0", "float 3.5"},
        {"7.5 % 2", "float 1.5"},
        {"1 / 0", "! division by zero"},
        {"1 % 0", "! division by zero"},
        {"1.5 / 0", "! division by zero"},
        {"1.5 % 0.0", "! division by zero"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(ints_never_wrap)
{
    static const struct example examples[] = {
        {"9223372036854775806 + 1", "int 9223372036854775807"},
        {"9223372036854775807 + 1", "! integer overflow"},
        {"-9223372036854775807 - 1", "int -9223372036854775808"},
        {"-9223372036854775807 - 2", "! integer overflow"},
        {"4294967296 * 2147483648", "! integer overflow"},
        {"-4294967296 * 2147483648", "int -9223372036854775808"},
        {"-(-9223372036854775807 - 1)", "! integer overflow"},
        {"(-9223372036854775807 - 1) / -1", "! integer overflow"},
        {"(-9223372036854775807 - 1) % -1", "int 0"},
        {"1e308 * 10 > 1e308", "bool true"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(times_take_durations)
{
    static const struct example examples[] = {
        {"cast('2020-01-01' as time) + 36h", "time 2020-01-02T12:00:00Z"},
        {"1.5 * 1s + cast('2020-01-01' as time)", "time 2020-01-01T00:00:01.5Z"},
        {"cast('2020-01-01' as time) - '2019-12-31' = 1d", "bool true"},
        {"cast('2020-01-01' as time) > '2019-12-31'", "bool true"},
        {"cast('2262-01-01' as time) + 365d", "! the time is out of range"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(nulls_spread)
{
    static const struct example examples[] = {
        {"1 + null", "null int"},
        {"1.5 * null", "null float"},
        {"null / 0", "null int"},
        {"'a' || null", "null string"},
        {"null = null", "null bool"},
        {"'a' <> null", "null bool"},
        {"null like 'a%'", "null bool"},
        {"1 between null and 2", "null bool"},
        {"3 between null and 2", "bool false"},
        {"cast(null as time) + 1s", "null time"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(logic_has_three_values)
{
    static const struct example examples[] = {
        {"true and null", "null bool"},
        {"null and false", "bool false"},
        {"null or true", "bool true"},
        {"false or null", "null bool"},
        {"not null", "null bool"},
        {"null is null", "bool true"},
        {"'' is not null", "bool true"},
        {"null is true", "bool false"},
        {"(1 = null) is not false", "bool true"},
        {"1 is distinct from null", "bool true"},
        {"nullif(1, 1) is not distinct from nullif(2, 2)", "bool true"},
        {"1 in (2, null)", "null bool"},
        {"1 in (1, null)", "bool true"},
        {"1 not in (2, 3, 4, 5, 6, null)", "null bool"},
        {"'c' in ('e', 'd', 'c', 'b', 'a')", "bool true"},
        {"3 in (1, 2, 3.0, 4, 5)", "bool true"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(only_the_branch_taken_can_fail)
{
    static const struct example examples[] = {
        {"case when 0 = 0 then 1 else 1 / 0 end", "int 1"},
        {"case when 0 = 1 then 1 else 1 / 0 end", "! division by zero"},
        {"case 2 when 1 then 'a' when 2 then 'b' end", "string b"},
        {"case 3 when 1 then 'a' end", "null string"},
        {"case when null then 1 else 2.5 end", "float 2.5"},
        {"0 <> 0 and 1 / 0 > 1", "bool false"},
        {"0 = 0 or 1 / 0 > 1", "bool true"},
        {"coalesce(1, 1 / 0)", "int 1"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(comparisons_are_exact)
{
    static const struct example examples[] = {
        {"9007199254740993 > 9007199254740992.0", "bool true"},
        {"9007199254740992.0 = 9007199254740993", "bool false"},
        {"9223372036854775807 < 9223372036854775808.0", "bool true"},
        {"0.0 = -0.0", "bool true"},
        {"cast('NaN' as float) = cast('NaN' as float)", "bool false"},
        {"1 <> cast('NaN' as float)", "bool true"},
        {"'Z' < 'a'", "bool true"},
        {"'é' > 'z'", "bool true"},
        {"'a' < 'ab'", "bool true"},
        {"false < true", "bool true"},
        {"1 == 1 and 1 != 2", "bool true"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(like_matches_characters)
{
    static const struct example examples[] = {
        {"'héllo' like 'h_llo'", "bool true"},
        {"'hello' like 'H%'", "bool false"},
        {"'ÉCOLE' ilike 'é%e'", "bool true"},
        {"'' like '%'", "bool true"},
        {"'' like '_'", "bool false"},
        {"'abab' like '%ab'", "bool true"},
        {"'aXbXc' like 'a%X_'", "bool true"},
        {"'50%' like '50!%' escape '!'", "bool true"},
        {"'500' like '50!%' escape '!'", "bool false"},
        {"'a\\b' like 'a\\b'", "bool true"},
        {"'abc' not like '%b%'", "bool false"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(casts_convert_or_fail)
{
    static const struct example examples[] = {
        {"cast(' 12 ' as int)", "int 12"},
        {"cast('12x' as integer)", "! '12x' is not an int"},
        {"cast('1.5' as int)", "! '1.5' is not an int"},
        {"try_cast('12x' as int)", "null int"},
        {"try_cast(1 / 0 as string)", "! division by zero"},
        {"cast(-2.9 as int)", "int -2"},
        {"cast(1e19 as int)", "! 1e+19 does not fit an int"},
        {"try_cast(cast('NaN' as float) as int)", "null int"},
        {"cast(0.1 as string)", "string 0.1"},
        {"cast(true as float)", "float 1"},
        {"cast(2 as bool)", "bool true"},
        {"cast('Yes' as boolean)", "bool true"},
        {"cast('maybe' as bool)", "! 'maybe' is not true or false"},
        {"cast(1 as time)", "time 1970-01-01T00:00:00.000000001Z"},
        {"cast(cast('1970-01-01T00:00:01Z' as time) as int)", "int 1000000000"},
        {"cast(cast('é' as bytes) as string)", "string é"},
        {"cast('{\"a\": 1}' as json)", "json {\"a\": 1}"},
        {"cast('{a}' as json)", "! '{a}' is not JSON"},
        {"cast(cast('\"12\"' as json) as int)", "int 12"},
        {"cast(cast('null' as json) as int)", "null int"},
        {"cast(cast('\"a\"' as json) as string)", "string \"a\""},
        {"cast(1.5 as json)", "json 1.5"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

TEST_SUITE("expression operators", literals_have_their_types, durations_are_nanoseconds,
           operators_bind_as_in_sql, division_truncates, ints_never_wrap, times_take_durations, nulls_spread,
           logic_has_three_values, only_the_branch_taken_can_fail, comparisons_are_exact,
           like_matches_characters, casts_convert_or_fail)
