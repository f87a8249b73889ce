/* Every function but the random ones. */
#include "tests/support/evaluation.h"
#include "tests/support/suite.h"

START_TEST(picks_an_argument)
{
    static const struct example examples[] = {
        {"coalesce(null, nullif(1, 1), 2.5)", "float 2.5"},
        {"coalesce(null, null)", "null string"},
        {"if(1 > 2, 'a', 'b')", "string b"},
        {"if(null, 1, 2)", "int 2"},
        {"nullif('a', 'b')", "string a"},
        {"nullif(1, null)", "int 1"},
        {"least(3, null, 1.5)", "float 1.5"},
        {"greatest(null, 'a', 'b')", "string b"},
        {"greatest(false, true)", "bool true"},
        {"least(nullif(1, 1), null)", "null int"},
        {"greatest(1, cast('NaN' as float))", "float NaN"},
        {"greatest(cast('NaN' as float), 1)", "float NaN"},
        {"least(cast('NaN' as float), 1)", "float 1"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(measures_and_searches_text)
{
    static const struct example examples[] = {
        {"length('né😀')", "int 3"},
        {"length(cast('né' as bytes))", "int 3"},
        {"length(null)", "null int"},
        {"octet_length('né😀')", "int 7"},
        {"strpos('néné', 'én')", "int 2"},
        {"strpos('a', 'b')", "int 0"},
        {"strpos('', '')", "int 1"},
        {"contains('abc', 'bc')", "bool true"},
        {"contains('', 'a')", "bool false"},
        {"starts_with('abc', 'ab')", "bool true"},
        {"starts_with('a', 'ab')", "bool false"},
        {"ends_with('abc', 'bc')", "bool true"},
        {"ends_with('c', 'bc')", "bool false"},
        {"hex('é')", "string c3a9"},
        {"hash('')", "int 1622210670741801569"}, /* half of XXH3's 0x2d06800538d394c2 */
        {"hash(12) = hash('12')", "bool true"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(cuts_text)
{
    static const struct example examples[] = {
        {"trim('  a b ')", "string a b"},
        {"trim('éxéaé', 'xé')", "string a"},
        {"ltrim(' a ')", "string a "},
        {"rtrim('xax', 'x')", "string xa"},
        {"substr('héllo', 2, 3)", "string éll"},
        {"substr('héllo', -2)", "string lo"},
        {"substr('héllo', 0, 2)", "string h"},
        {"substring('abc', 9)", "string "},
        {"substr('abc', 2, 9223372036854775807)", "string bc"},
        {"substr('abc', 1, -1)", "! the length is negative"},
        {"left('héllo', 2)", "string hé"},
        {"left('héllo', -2)", "string hél"},
        {"right('héllo', 4)", "string éllo"},
        {"right('héllo', -2)", "string llo"},
        {"right('ab', 5)", "string ab"},
        {"split_part('a,b,,d', ',', 2)", "string b"},
        {"split_part('a,b,', ',', -2)", "string b"},
        {"split_part('a::b', '::', -1)", "string b"},
        {"split_part('a,b', ',', 3)", "string "},
        {"split_part('a,b', ',', -3)", "string "},
        {"split_part('a', ',', 0)", "! parts count from 1, or back from -1"},
        {"split_part('a', '', 1)", "! the separator is empty"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(makes_text)
{
    static const struct example examples[] = {
        {"lower('ÀB Ω')", "string àb ω"},
        {"upper('àb ω')", "string ÀB Ω"},
        {"upper(repeat('éa', 300)) = repeat('ÉA', 300)", "bool true"},
        {"concat('a', null, 1, true, 2.5)", "string a1true2.5"},
        {"cast('a' as bytes) || 'b'", "bytes ab"},
        {"replace('aaa', 'aa', 'b')", "string ba"},
        {"replace('abc', '', 'x')", "string abc"},
        {"repeat('ab', 3)", "string ababab"},
        {"repeat('ab', -1)", "string "},
        {"repeat('', 9223372036854775807)", "string "},
        {"lpad('7', 3, '0')", "string 007"},
        {"lpad('héllo', 2)", "string hé"},
        {"rpad('a', 4, 'éx')", "string aéxé"},
        {"rpad('a', 2)", "string a "},
        {"reverse('né😀')", "string 😀én"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(rounds_numbers)
{
    static const struct example examples[] = {
        {"abs(-3)", "int 3"},
        {"abs(-2.5)", "float 2.5"},
        {"abs(-9223372036854775807 - 1)", "! integer overflow"},
        {"sign(-0.1)", "int -1"},
        {"floor(-1.5)", "float -2"},
        {"floor(9007199254740993)", "int 9007199254740993"},
        {"ceil(1.2)", "float 2"},
        {"trunc(-1.7)", "float -1"},
        {"round(2.5)", "float 3"},
        {"round(-0.4)", "float 0"},
        {"round(1.256, 2)", "float 1.26"},
        {"round(1250.0, -2)", "float 1300"},
        {"round(1e300, 300)", "float 1e+300"},
        {"round(-1250, -2)", "int -1300"},
        {"round(12, 2)", "int 12"},
        {"round(12, -99)", "int 0"},
        {"round(9223372036854775807, -1)", "! integer overflow"},
        {"mod(-7, 3)", "int -1"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(computes_with_floats)
{
    static const struct example examples[] = {
        {"sqrt(9)", "float 3"},
        {"sqrt(-1)", "! there is no finite result for -1"},
        {"power(2, 10)", "float 1024"},
        {"pow(0, -1)", "! there is no finite result for 0 and -1"},
        {"round(exp(1), 6)", "float 2.718282"},
        {"round(ln(10), 6)", "float 2.302585"},
        {"ln(0)", "! there is no finite result for 0"},
        {"log10(1000)", "float 3"},
        {"log2(8)", "float 3"},
        {"round(sin(1), 6)", "float 0.841471"},
        {"round(cos(1), 6)", "float 0.540302"},
        {"round(tan(1), 6)", "float 1.557408"},
        {"round(asin(0.5), 6)", "float 0.523599"},
        {"round(acos(0.5), 6)", "float 1.047198"},
        {"round(atan(2), 6)", "float 1.107149"},
        {"round(atan2(1, -1), 6)", "float 2.356194"},
        {"degrees(pi())", "float 180"},
        {"radians(90) = pi() / 2", "bool true"},
        {"is_nan(sqrt(cast('NaN' as float)))", "bool true"},
        {"is_nan(1)", "bool false"},
        {"round(distance(0, 179.5, 0, -179.5))", "float 111195"},
        {"round(distance(90, 0, -90, 0))", "float 20015114"},
        {"round(distance(60, 0, 60, 180))", "float 6671705"},
        {"distance(91, 0, 0, 0)", "! the latitude 91 is not between -90 and 90"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(takes_times_apart)
{
    static const struct example examples[] = {
        {"now()", "time 2020-01-01T00:00:00Z"},
        {"now() - now() + 1", "int 1"},
        {"year(from_epoch(-1))", "int 1969"},
        {"month('2024-02-29')", "int 2"},
        {"day('2024-02-29')", "int 29"},
        {"hour(from_epoch(-1))", "int 23"},
        {"minute('2024-02-29T13:14:15Z')", "int 14"},
        {"second('2024-02-29T13:14:15.9Z')", "int 15"},
        {"day_of_week('2024-03-03')", "int 7"},
        {"day_of_week('1969-12-29')", "int 1"},
        {"day_of_year('2024-12-31')", "int 366"},
        {"extract(year from time '2024-02-29')", "int 2024"},
        {"epoch('1969-12-31T23:59:59.5Z')", "int -1"},
        {"epoch_ms('1970-01-01T00:00:01.5Z')", "int 1500"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(makes_times)
{
    static const struct example examples[] = {
        {"from_epoch(1577836800.1)", "time 2020-01-01T00:00:00.1Z"},
        {"from_epoch(-0.25)", "time 1969-12-31T23:59:59.75Z"},
        {"from_epoch(1577836800000)", "! the time is out of range"},
        {"from_epoch(1e300)", "! the time is out of range"},
        {"from_epoch_ms(1577836800001)", "time 2020-01-01T00:00:00.001Z"},
        {"from_epoch_ms(1.5)", "time 1970-01-01T00:00:00.0015Z"},
        {"time_bucket(15m, from_epoch(-1))", "time 1969-12-31T23:45:00Z"},
        {"time_bucket(0, now())", "! the width must be more than zero"},
        {"date_trunc('hour', '2024-05-15T13:14:15Z')", "time 2024-05-15T13:00:00Z"},
        {"date_trunc('week', '2024-05-15T13:14:15Z')", "time 2024-05-13T00:00:00Z"},
        {"date_trunc('Quarter', '2024-05-15T13:14:15Z')", "time 2024-04-01T00:00:00Z"},
        {"date_trunc('year', '1677-12-01')", "! the time is out of range"},
        {"format_time(from_epoch(0), '%a %d %b %Y %H:%M %Z 100%%')", "string Thu 01 Jan 1970 00:00 UTC 100%"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(looks_into_json)
{
    static const struct example examples[] = {
        {"json_value('{\"a\": {\"b\": [1, \"x\\ny\"]}}', '$.a.b[0]')", "string 1"},
        {"json_value('{\"a\": \"\\u00e9\\\"\\ud83d\\ude00\"}', 'a')", "string é\"😀"},
        {"json_value('{\"\\u0061\": 1}', 'a')", "string 1"},
        {"json_value('{\"a.b\": true}', '$[\"a.b\"]')", "string true"},
        {"json_value('{\"a\": null}', '$.a')", "null string"},
        {"json_value('{\"b\": {\"a\": 1}}', '$.a')", "null string"},
        {"json_value('[1]', '$[1]')", "null string"},
        {"json_value(' \"\" ')", "string "},
        {"json_value('{', '$.a')", "! '{' is not JSON"},
        {"json_value('{}', null)", "null string"},
        {"json_extract('{\"a\": [1, {\"b\": \"}\"}] }', '$.a[1]')", "json {\"b\": \"}\"}"},
        {"json_extract('{\"a\": null}', '$.a')", "json null"},
        {"json_exists('{\"a\": null}', '$.a')", "bool true"},
        {"json_exists('3', '$.a')", "bool false"},
        {"json_type('[false, 1.5]', '[0]')", "string bool"},
        {"json_type('-1')", "string number"},
        {"json_array_length('[ ]')", "int 0"},
        {"json_array_length('{\"a\": [1, [2, 3] , \"]\"]}', 'a')", "int 3"},
        {"json_array_length('{}')", "null int"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(matches_patterns)
{
    static const struct example examples[] = {
        {"regexp_like('Éa1', '(?i)^é\\w+$')", "bool true"},
        {"regexp_like('', 'a')", "bool false"},
        {"regexp_like(null, 'a')", "null bool"},
        {"regexp_extract('GET /a 404', '\\d+')", "string 404"},
        {"regexp_extract('GET /a 404', '(\\S+) (\\S+)', 2)", "string /a"},
        {"regexp_extract('b', '(a)?b', 1)", "null string"},
        {"regexp_extract('b', 'a')", "null string"},
        {"regexp_extract('b', '(b)', 2)", "! the pattern has no group 2"},
        {"regexp_replace('a1 b2', '(\\w)(\\d)(x)?', '\\2\\1\\3\\\\1\\n')", "string 1a\\1\\n 2b\\1\\n"},
        {"regexp_replace('éxb', 'x*', '-')", "string -é--b-"},
        {"regexp_replace('a', 'a', '\\1')", "! the pattern has no group 1"},
        {"regexp_like('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!', '(*LIMIT_MATCH=9999)^(a+)+$')",
         "! match limit exceeded"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(follows_the_calendar)
{
    static const struct example examples[] = {
        {"extract(quarter from time '2020-10-01')", "int 4"},
        {"week(time '2021-01-03')", "int 53"},
        {"week(time '2024-12-30')", "int 1"},
        {"add_months(time '2020-01-31T10:00:00Z', 1)", "time 2020-02-29T10:00:00Z"},
        {"add_months(time '1970-03-15T01:00:00.5Z', -14)", "time 1969-01-15T01:00:00.5Z"},
        {"add_months(time '2020-01-01', 9223372036854775807)", "! the time is out of range"},
        {"parse_time('10/Oct/2000:13:55:36 -0700', '%d/%b/%Y:%T %z')", "time 2000-10-10T20:55:36Z"},
        {"parse_time('20240229', '%Y%m%d')", "time 2024-02-29T00:00:00Z"},
        {"parse_time('20230229', '%Y%m%d')", "! is not a time in that format"},
        {"parse_time('2024 or so', '%Y')", "! is not a time in that format"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(combines_bits)
{
    static const struct example examples[] = {
        {"bit_and(12, 10)", "int 8"},
        {"bit_or(12, 10)", "int 14"},
        {"bit_xor(-1, 10)", "int -11"},
    };
    check_examples(examples, COUNT_OF(examples));
}
END_TEST

TEST_SUITE("expression functions", matches_patterns, follows_the_calendar, combines_bits, picks_an_argument,
           measures_and_searches_text, cuts_text, makes_text, rounds_numbers, computes_with_floats,
           takes_times_apart, makes_times, looks_into_json)
