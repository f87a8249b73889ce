/* What is refused while compiling, and in which words. */
#include <stdlib.h>

#include "tests/support/evaluation.h"
#include "tests/support/suite.h"

static const spate_field fields[] = {
    {"n", SPATE_INT, NULL},         {"fare", SPATE_FLOAT, NULL}, {"ward", SPATE_STRING, NULL},
    {"ok", SPATE_BOOL, NULL},       {"at", SPATE_TIME, NULL},    {"body", SPATE_JSON, NULL},
    {"two words", SPATE_INT, NULL}, {"end", SPATE_INT, NULL},
};
static const spate_schema schema = {COUNT_OF(fields), fields};
static const struct expr_scope scope = {.schema = &schema};

/* It lasts until the next call. */
static const char *refusal_of(const char *text, bool quoted)
{
    static struct error error;
    struct expr *expr;
    int status = expr_compile(text, &(struct expr_scope){.schema = &schema, .quoted = quoted}, &expr, &error);
    ASSERT_THAT(status == ERROR_INVALID && !expr, "%.200s is not refused", text);
    return error.message;
}

static void check_refusals(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ck_assert_str_eq(refusal_of(examples[i].text, false), examples[i].outcome);
}

START_TEST(bad_syntax_is_located)
{
    static const struct example examples[] = {
        {" ", "column 1: the expression is empty"},
        {"n +", "column 4: expected a value, but the expression ends"},
        {"(n + 1", "column 7: expected ')', but the expression ends"},
        {"n 1", "column 3: expected an operator or the end, found '1'"},
        {"1 < n < 3", "column 7: expected an operator or the end, found '<'"},
        {"'é' = 'icu", "column 7: this ' is never closed"},
        {"ok and\n  or ok", "line 2, column 3: expected a value, found 'or'"},
        {"ok && ok", "column 4: expected an operator or the end, found '&&'; write 'and'"},
        {"!ok", "column 1: expected a value, found '!'; write 'not'"},
        {"n ^ 2", "column 3: expected an operator or the end, found '^'; write power(x, y)"},
        {"n not 3", "column 7: expected 'in', 'between' or 'like', found '3'"},
        {"n is 3", "column 6: expected null, true, false or 'distinct from', found '3'"},
        {"n in ()", "column 3: the list after 'in' is empty"},
        {"case when ok then 1", "column 20: expected 'end', but the expression ends"},
        {"cast(n as long)",
         "column 11: expected a type (int, float, bool, string, bytes, time or json), found 'long'"},
    };
    check_refusals(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(bad_literals_are_named)
{
    static const struct example examples[] = {
        {"1.2.3", "column 1: '1.2.3' is not a float"},
        {"n + 9223372036854775808", "column 5: '9223372036854775808' does not fit a 64-bit int"},
        {"1M", "column 1: 'M' is not a unit of time; use ns, us, ms, s, m, h, d or w"},
        {"interval '1 day 2 hours'",
         "column 1: an interval is one number and a unit up to weeks, as in '5 minutes'"},
        {"ok and at > '2021-02-30'",
         "column 13: at > '2021-02-30': '2021-02-30' is not a date and time that exists"},
        {"n + 1 / 0", "column 5: 1 / 0: division by zero"},
    };
    check_refusals(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(unknown_names_get_suggestions)
{
    static const struct example examples[] = {
        {"frae > 1", "column 1: unknown field 'frae'; did you mean 'fare'?"},
        {"body.user.id", "column 1: unknown field 'body.user.id'; write json_value(body, '$.user.id')"},
        {"lenght(ward)", "column 1: unknown function 'lenght'; did you mean 'length'?"},
        {"1 + sum(n)", "column 5: unknown function 'sum'; it works only as the outermost call under an "
                       "aggregate's compute"},
        {"uniform()", "column 1: uniform works only in generate, where a replay gives the same values; to "
                      "sample rows, use hash(x) % 100"},
    };
    check_refusals(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(wrong_types_are_named)
{
    static const struct example examples[] = {
        {"ward + 1",
         "column 6: cannot compute string + int; join strings with ||, or convert one with cast(x as ...)"},
        {"at + at", "column 4: cannot compute time + time"},
        {"-ward", "column 1: cannot negate a value of type string"},
        {"n = '1'", "column 3: cannot compare int with string; convert one with cast(x as ...)"},
        {"n in (1, 'a')", "column 10: cannot compare int with string; convert one with cast(x as ...)"},
        {"body = body", "column 6: cannot compare json; take a value out with json_value or cast"},
        {"n and ok", "column 3: each side of 'and' must be of type bool, not int"},
        {"ok || ok", "column 4: || joins strings; for conditions, write 'or'"},
        {"n like 'a'", "column 3: what 'like' tests must be of type string, not int"},
        {"ward like 'a' escape 'ab'", "column 6: the escape of 'like' must be one character"},
        {"if(ok, n, ward)", "column 1: the results must have one type, but there are both int and string"},
        {"cast(fare as time)", "column 1: cannot cast float to time; use from_epoch(seconds)"},
        {"substr(ward)", "column 1: substr takes (string, int[, int]), not (string)"},
        {"abs(ward)", "column 1: abs takes (int) or (float), not (string)"},
        {"coalesce()", "column 1: coalesce takes (any, ...), not ()"},
    };
    check_refusals(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(constant_arguments_are_checked)
{
    static const struct example examples[] = {
        {"json_value(body, ward)", "column 18: json_value needs a constant here"},
        {"json_value(body, '$.a[*]')", "column 18: '$.a[*]' is not a path such as $.items[0].name"},
        {"date_trunc('days', at)",
         "column 12: 'days' is not second, minute, hour, day, week, month, quarter or year"},
        {"format_time(at, 'YYYY')", "column 17: the format has no conversion; write one such as '%Y-%m-%d'"},
        {"format_time(at, '%s')",
         "column 17: in a format, % must be followed by one of aAbBdDeFgGHIjmMpRSTuUVwWyYzZ%"},
    };
    check_refusals(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(text_that_lost_its_quotes_to_yaml_is_caught)
{
    ASSERT_CONTAINS(refusal_of("icu", true), "for a string, write \"'icu'\"");
    ASSERT_CONTAINS(refusal_of("2020-01-31", true), "write \"'2020-01-31'\"");
    ASSERT_CONTAINS(refusal_of("2020-01-31", false), "write \"'2020-01-31'\"");
    ASSERT_CONTAINS(refusal_of("01234", true), "write \"'01234'\"");
    const char *const numbers[] = {"0", "0.5", "1234", "2020 - 01 - 31", "0-1"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        expr_free(must_compile(numbers[i], &(struct expr_scope){.schema = &schema, .quoted = true}));
}
END_TEST

START_TEST(any_field_can_be_named)
{
    struct expr *expr = must_compile("case when ok then end else \"two words\" + `two words` end", &scope);
    for (uint32_t i = 0; i < schema.count; i++)
        ck_assert_int_eq(expr_reads_field(expr, i), i == 3 || i >= 6);
    expr_free(expr);
}
END_TEST

static void check_nested(const char *opening, const char *closing, int times, const char *refusal)
{
    struct buffer text = {0};
    for (int i = 0; i < times; i++)
        buffer_append_text(&text, opening);
    buffer_append_text(&text, "n");
    for (int i = 0; i < times; i++)
        buffer_append_text(&text, closing);
    if (refusal)
        ASSERT_CONTAINS(refusal_of(buffer_text(&text), false), refusal);
    else
        expr_free(must_compile(buffer_text(&text), &scope));
    buffer_fini(&text);
}

START_TEST(size_is_limited)
{
    check_nested("abs(", ")", EXPR_MAX_DEPTH - 1, NULL);
    check_nested("n || ", "", 5000, NULL);
    check_nested("(", ")", 50000, "nests more than 200 deep");
    check_nested("- ", "", 50000, "nests more than 200 deep");
    check_nested("not ", "", 50000, "nests more than 200 deep");
    check_nested("n + ", "", 50000, "nests more than 200 deep");
    check_nested("nullif(", ", 1)", 40, "takes more than 262144 steps a row");
    check_nested(" ", "", EXPR_MAX_TEXT_BYTES, "longer than 256 KiB");
    ck_assert_str_eq(refusal_of("'\xff'", false), "the expression is not valid UTF-8");
}
END_TEST

START_TEST(an_expression_cut_anywhere_is_refused_with_a_place)
{
    static const char whole[] =
        "case when n not in (1, -2.5e+3) and ward ilike 'é''%' escape '!' or at - interval '5' minute "
        "between "
        "time '2020-01-01' and now() then try_cast(json_value(body, '$.a[0]') as int) is distinct from "
        "extract(hour from at) % \"two words\" else not ok end";
    expr_free(must_compile(whole, &scope));
    for (size_t size = 0; size < strlen(whole); size++) {
        char *prefix = strndup(whole, size);
        const char *message = refusal_of(prefix, false);
        ASSERT_THAT(strstr(message, "column ") || strstr(message, "UTF-8"), "%s: %s", prefix, message);
        free(prefix);
    }
}
END_TEST

TEST_SUITE("expression errors", bad_syntax_is_located, bad_literals_are_named, unknown_names_get_suggestions,
           wrong_types_are_named, constant_arguments_are_checked, text_that_lost_its_quotes_to_yaml_is_caught,
           any_field_can_be_named, size_is_limited, an_expression_cut_anywhere_is_refused_with_a_place)
