/* The two formats with a row on each line: text and JSON Lines. */
#include "tests/support/decoding.h"

#define LINE(text) "{\"line\":" #text "}\n"

static struct decoded lines(spate_type type, const char *text)
{
    return decode(&(struct format_options){.format = FORMAT_TEXT, .fields = FIELDS({"line", type, NULL})},
                  string_of(text));
}

static struct decoded objects(spate_schema fields, const char *text)
{
    return decode(&(struct format_options){.format = FORMAT_JSONL, .fields = fields}, string_of(text));
}

START_TEST(lines_end_in_any_usual_way)
{
    const char *const files[] = {"a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb\r", "a\n\r\nb"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        ck_assert_str_eq(lines(SPATE_STRING, files[i]).rows, LINE("a") LINE("") LINE("b"));
    ck_assert_str_eq(lines(SPATE_STRING, "1%\r2%\nok\n").rows, LINE("1%\r2%") LINE("ok"));
    ck_assert_str_eq(lines(SPATE_STRING, "").rows, "");
}
END_TEST

START_TEST(bytes_that_are_not_utf8_cost_no_line)
{
    const char *text = "a\nb\xff!\r\n\xe9\n";
    struct decoded result = lines(SPATE_STRING, text);
    ck_assert_str_eq(result.rows, LINE("a") "{\"line\":\"b\ufffd!\"}\n{\"line\":\"\ufffd\"}\n");
    ck_assert_str_eq(result.warnings,
                     "2|bytes that are not UTF-8 become U+FFFD, here and in later lines; set "
                     "`encoding`, or keep them with `fields: {line: bytes}`\n");
    ck_assert_str_eq(lines(SPATE_BYTES, text).rows,
                     LINE("a") "{\"line\":\"b\\udcff!\\r\"}\n{\"line\":\"\\udce9\"}\n");
}
END_TEST

START_TEST(members_are_matched_by_name)
{
    struct decoded result =
        objects(FIELDS({"n", SPATE_INT, NULL}, {"s", SPATE_STRING, NULL}, {"j", SPATE_JSON, NULL}),
                "{\"n\":9007199254740993,\"s\":\"a\\nb\",\"j\":\"x\"}\r\n\n"
                " { \"j\" : {\"n\": [1]} , \"other\": [{}], \"\\u006e\": \"7\", \"s\": 1.50 } \n"
                "{\"n\":5.0,\"s\":null,\"x\":NaN}\n{}");
    ck_assert_str_eq(result.rows, "{\"n\":9007199254740993,\"s\":\"a\\nb\",\"j\":\"x\"}\n"
                                  "{\"n\":7,\"s\":\"1.50\",\"j\":{\"n\": [1]}}\n"
                                  "{\"n\":5,\"s\":null,\"j\":null}\n{\"n\":null,\"s\":null,\"j\":null}\n");
    ck_assert_str_eq(result.warnings, "");
    ASSERT_CONTAINS(objects(FIELDS({"n", SPATE_INT, NULL}), "{\"N\":1}\n").warnings, "member 'n'");
}
END_TEST

START_TEST(bad_objects_are_rejected_with_line_bytes_and_reason)
{
    struct decoded result =
        objects(FIELDS({"v", SPATE_INT, NULL}), "{\"v\":1}\n{\"v\":12x\n\xff\n{\"v\":1.5}\n[1]\n{\"v\":1}{}\n"
                                                "{\"v\":1,}\n{\n{\"v\":2}\n");
    ck_assert_str_eq(result.rows, "{\"v\":1}\n{\"v\":2}\n");
    ck_assert_str_eq(
        result.rejected,
        "2|{\"v\":12x|field 'v': '12x' is not valid JSON, or the object is not closed\n"
        "3|\xff|byte 1 of the line, 0xff, is not UTF-8; set `encoding`, for example to windows-1252\n"
        "4|{\"v\":1.5}|field 'v': '1.5' is not an int\n"
        "5|[1]|the line is not a JSON object; `jq -c '.[]'` turns an array into JSON Lines\n"
        "6|{\"v\":1}{}|the line is not valid JSON from byte 8 on: '{}'\n"
        "7|{\"v\":1,}|the line is not valid JSON from byte 8 on: '}'\n"
        "8|{|the object is not closed; JSON Lines has each on one line\n");
}
END_TEST

START_TEST(json_spread_over_lines_fails_as_a_whole)
{
    struct decoded result = objects(FIELDS({"v", SPATE_INT, NULL}), "[\r\n{\"v\":1},\r\n{\"v\":2}\r\n]\r\n");
    ck_assert_str_eq(result.rows, "");
    ASSERT_CONTAINS(result.failure, "`jq -c '.[]'`");
    ASSERT_CONTAINS(objects(FIELDS({"v", SPATE_INT, NULL}), "{\n  \"v\": 1\n}\n").failure, "`jq -c '.'`");
}
END_TEST

TEST_SUITE("lines", lines_end_in_any_usual_way, bytes_that_are_not_utf8_cost_no_line,
           members_are_matched_by_name, json_spread_over_lines_fails_as_a_whole,
           bad_objects_are_rejected_with_line_bytes_and_reason)
