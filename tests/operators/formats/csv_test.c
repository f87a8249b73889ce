#include "tests/support/decoding.h"

#define CSV(...) (&(struct format_options){.format = FORMAT_CSV, .header = true, __VA_ARGS__})
#define ZONES .fields = FIELDS({"zone", SPATE_STRING, NULL}, {"trip_count", SPATE_INT, NULL})
#define ROW(zone, count) "{\"zone\":" #zone ",\"trip_count\":" #count "}\n"

static struct decoded zones(const char *text)
{
    return decode(CSV(ZONES), string_of(text));
}

START_TEST(the_same_table_saved_in_many_ways_gives_the_same_rows)
{
    const char *const files[] = {
        "zone,trip_count\na b,1\nc,2\n",
        "zone,trip_count\r\na b,1\r\nc,2",
        "zone,trip_count\ra b,1\rc,2\r",
        "\nzone,trip_count\n\na b,1\r\n  \nc,2\n\n\n",
        "\"zone\",\"trip_count\"\n\"a b\",\"1\"\n\"c\",\"2\"",
        "zone;trip_count;x,y\na b;1;0,5\nc;2;1,5\n",
        "trip_count\tzone\n1\ta b\n2\tc\n",
        "zone|trip_count\na b|1\nc|2\n",
        " ZONE ,Trip Count\na b, 1 \nc,2.0\n",
        "zone, trip_count\n\"a b\" , 1\n \"c\", 2\n",
        "Trips by \"zone\", 2024\n,\nzone,trip_count\na b,1\nc,2\n",
        "sep=;\nzone;trip_count\na b;1\nc;2\n",
        "zone,trip_count,\na b,1,\nc,2\n",
        "zone,trip_count\na b,1,\nc,2,,\n",
        ",Zone,zone,\"trip\ncount\"\n0,\xff,a b,1\n1,,c,2\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct decoded result = zones(files[i]);
        ASSERT_THAT(strcmp(result.rows, ROW("a b", 1) ROW("c", 2)) == 0 && !*result.rejected,
                    "%s gave %s%s%s", files[i], result.rows, result.rejected, result.failure);
    }
    ck_assert_str_eq(zones("Title\nzone,trip_count\n").warnings,
                     "1|the header is in line 2; what is above it is skipped\n");
}
END_TEST

START_TEST(options_give_the_layout)
{
    ck_assert_str_eq(decode(CSV(ZONES, .delimiter = "~"), string_of("zone~trip_count\na,b~1\n")).rows,
                     ROW("a,b", 1));
    struct format_options headless = {.format = FORMAT_CSV, ZONES};
    ck_assert_str_eq(decode(&headless, string_of("a;1\nb;2\n")).rows, ROW("a", 1) ROW("b", 2));
    ck_assert_str_eq(
        decode(CSV(ZONES, .quotes = QUOTING_NONE), string_of("zone\ttrip_count\n\"a\" b\t1\n\"c\t2\n")).rows,
        ROW("\"a\" b", 1) ROW("\"c", 2));
}
END_TEST

START_TEST(without_a_header_two_possible_delimiters_are_not_guessed_between)
{
    struct format_options headless = {.format = FORMAT_CSV,
                                      .fields = FIELDS({"s", SPATE_STRING, NULL}, {"f", SPATE_FLOAT, NULL})};
    ASSERT_CONTAINS(decode(&headless, string_of("a;1,5\n")).failure,
                    "`delimiter: \",\"` or `delimiter: \";\"`");
    headless.decimal = DECIMAL_COMMA;
    ck_assert_str_eq(decode(&headless, string_of("a;1,5\n")).rows, "{\"s\":\"a\",\"f\":1.5}\n");
}
END_TEST

START_TEST(a_header_that_comes_again_gets_a_warning)
{
    ASSERT_CONTAINS(zones("zone,trip_count\na,1\nzone,trip_count\n").warnings, "3|the header comes again");
    ASSERT_CONTAINS(zones("zone,trip_count\n\ufeffzone,trip_count\n").warnings, "2|the header comes again");
    ck_assert_str_eq(zones("zone,trip_count\nzone,1234567890\n").warnings, "");
}
END_TEST

START_TEST(a_decimal_comma_after_a_guessed_point_gets_a_warning)
{
    const struct format_options *floats = CSV(.fields = FIELDS({"v", SPATE_FLOAT, NULL}), .delimiter = ";");
    ASSERT_CONTAINS(decode(floats, string_of("v\n1.234\n12,5\n")).warnings,
                    "3|this line has a decimal comma");
    ASSERT_CONTAINS(decode(floats, string_of("v\n 1.234 \n12,5\n")).warnings, "3|this line has a decimal");
    ck_assert_str_eq(decode(floats, string_of("v\n0.125\n1234.567\n1.25\n12,5\n")).warnings, "");
}
END_TEST

START_TEST(a_header_that_lacks_a_field_fails_with_the_columns_found)
{
    ck_assert_str_eq(zones("Title\nzone;trips\na;1\n").failure,
                     "no column is named 'trip_count'; the columns found in line 2 are 'zone', 'trips'");
    ASSERT_CONTAINS(zones("zone,zone,trip_count\n").failure, "more than one column is named 'zone'");
    ASSERT_CONTAINS(zones("a,1\nb,2\n").failure, "`header: false`");
    ASSERT_CONTAINS(zones("zone~trip_count\n").failure, "`delimiter`");
    ASSERT_CONTAINS(zones("\"zone,trip_count\n").failure, "stray quote");
    ck_assert_str_eq(zones("").failure, "");
    ck_assert_str_eq(zones("\r\n").failure, "");
}
END_TEST

START_TEST(empty_cells_are_null_and_empty_quotes_are_not)
{
    const char *text = "zone,trip_count\n,1\n\"\",\n,\n";
    ck_assert_str_eq(zones(text).rows, ROW(null, 1) ROW("", null) ROW(null, null));
    ASSERT_CONTAINS(decode(CSV(ZONES, .skip_empty = true), string_of(text)).warnings,
                    "4|a row whose values are all empty is skipped");
    ck_assert_str_eq(
        decode(CSV(ZONES, .skip_empty = true), string_of("zone,trip_count\n\"\",\"1\"\n\"\",\"\"\n")).rows,
        ROW(null, 1));
    ck_assert_str_eq(decode(CSV(ZONES, .skip_empty = true), string_of(text)).rows,
                     ROW(null, 1) ROW("", null));
    ck_assert_str_eq(decode(CSV(ZONES, .null = "NA"), string_of("zone,trip_count\nNA,1\n\"NA\",NA\n")).rows,
                     ROW(null, 1) ROW("NA", null));
}
END_TEST

START_TEST(many_blank_lines_are_an_empty_file_however_they_arrive)
{
    char text[200] = "";
    memset(text, '\n', sizeof text - 1);
    ck_assert_str_eq(zones(text).rows, "");
}
END_TEST

START_TEST(bad_rows_are_rejected_with_line_bytes_and_reason)
{
    struct decoded result =
        zones("zone,trip_count\n\"a\r\nb\",1\n,12x\nc,2\nd\ne,f,3\n\xe9,4\ng,NA\n5\" nail,5\n");
    ck_assert_str_eq(result.rows, ROW("a\r\nb", 1) ROW("c", 2) ROW("5\" nail", 5));
    ck_assert_str_eq(
        result.rejected,
        "4|,12x|field 'trip_count': '12x' is not an int\n"
        "6|d|the row has 1 value, but the header has 2\n"
        "7|e,f,3|the row has 3 values, but the header has 2; a value that holds the delimiter needs quotes\n"
        "8|\xe9,4|field 'zone': '\\xe9' is not UTF-8; set `encoding`, for example to windows-1252\n"
        "9|g,NA|field 'trip_count': 'NA' is not an int; if it stands for no value, give it as the option "
        "`null`\n");
}
END_TEST

START_TEST(a_stray_quote_costs_one_line)
{
    const char *const strays[] = {"\"a,1", "\"a\"b,1", "a,\"1"};
    for (size_t i = 0; i < 2 * COUNT_OF(strays); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "zone,trip_count\n%s\nb,2\n%s,3\n", strays[i / 2], i % 2 ? "\"c\"" : "c");
        struct decoded result = zones(buffer_text(&text));
        ck_assert_str_eq(result.rows, ROW("b", 2) ROW("c", 3));
        ASSERT_THAT(result.rejected[0] == '2' && strstr(result.rejected, "a quote is not closed"), "%s",
                    result.rejected);
        buffer_fini(&text);
    }
}
END_TEST

/* The value that the last of the cells gives, or why it was rejected. */
static const char *last_value(spate_type type, enum decimal_mark decimal, const char *cells)
{
    static struct buffer text;
    text.size = 0;
    buffer_printf(&text, "v\n%s", cells);
    struct decoded result =
        decode(CSV(.fields = FIELDS({"v", type, NULL}), .delimiter = ";", .decimal = decimal),
               (spate_string){text.data, text.size});
    if (*result.rejected)
        return result.rejected;
    text.size = 0;
    buffer_append_text(&text, strrchr(result.rows, '{') + strlen("{\"v\":"));
    text.size -= strlen("}\n");
    return buffer_text(&text);
}

START_TEST(numbers_are_read_if_they_have_one_meaning)
{
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1.234"), "1.234");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "-1,5"), "-1.5");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "0,125"), "0.125");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1.234,5"), "1234.5");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1,234.5"), "1234.5");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1,5\n1,234"), "1.234");
    ck_assert_str_eq(last_value(SPATE_INT, DECIMAL_AUTO, "\u22121 234 567"), "-1234567");
    ck_assert_str_eq(last_value(SPATE_FLOAT, DECIMAL_COMMA, "1.234"), "1234");
    ck_assert_str_eq(last_value(SPATE_INT, DECIMAL_POINT, "1,234"), "1234");
    ASSERT_CONTAINS(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1,234"), "`decimal: comma`");
    ASSERT_CONTAINS(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1,5\n1.234"), "`decimal: comma`");
    ASSERT_CONTAINS(last_value(SPATE_INT, DECIMAL_AUTO, "1.000"), "`decimal: comma`");
    ASSERT_CONTAINS(last_value(SPATE_FLOAT, DECIMAL_POINT, "1,5"), "is not a float");
    ASSERT_CONTAINS(last_value(SPATE_FLOAT, DECIMAL_COMMA, "1.5"), "decimal comma");
    ASSERT_CONTAINS(last_value(SPATE_FLOAT, DECIMAL_AUTO, "1.234,567.8"), "is not a float");
    ASSERT_CONTAINS(last_value(SPATE_INT, DECIMAL_AUTO, "1.5"), "is not an int");
    ck_assert_str_eq(last_value(SPATE_INT, DECIMAL_AUTO, "1e+05"), "100000");
    ck_assert_str_eq(last_value(SPATE_INT, DECIMAL_AUTO, "-9.007199254740993e15"), "-9007199254740993");
    const char *const not_ints[] = {"1.25e1", "1e-1", "1e19", "e5", "-e5", "1.23457E+11"};
    for (size_t i = 0; i < COUNT_OF(not_ints); i++)
        ASSERT_CONTAINS(last_value(SPATE_INT, DECIMAL_AUTO, not_ints[i]), "is not an int");
    ASSERT_CONTAINS(last_value(SPATE_TIME, DECIMAL_AUTO, "03/04/2024"), "`time_format: dmy`");
    ASSERT_CONTAINS(last_value(SPATE_JSON, DECIMAL_AUTO, "{1}"), "is not JSON");
}
END_TEST

TEST_SUITE("csv", the_same_table_saved_in_many_ways_gives_the_same_rows, options_give_the_layout,
           without_a_header_two_possible_delimiters_are_not_guessed_between,
           a_header_that_comes_again_gets_a_warning, a_decimal_comma_after_a_guessed_point_gets_a_warning,
           a_header_that_lacks_a_field_fails_with_the_columns_found,
           empty_cells_are_null_and_empty_quotes_are_not,
           many_blank_lines_are_an_empty_file_however_they_arrive,
           bad_rows_are_rejected_with_line_bytes_and_reason, a_stray_quote_costs_one_line,
           numbers_are_read_if_they_have_one_meaning)
