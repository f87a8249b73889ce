/* How messages become rows. */
#include "operators/connectors/common/payload.h"

#include <spate_test.h>

#include "operators/connectors/common/connector.h"
#include "tests/support/suite.h"

static const struct metadata_kind kinds[] = {{"topic", SPATE_STRING}, {"serial", SPATE_INT}, {0}};
static const char *const *messages;

static int plan(spate_plan *plan, void *options)
{
    return payload_plan_reading(plan, options, kinds);
}

static int next_tuple(spate_task *task)
{
    struct payload_decoder *decoder = payload_decoder_new(task, spate_options(task));
    int status = SPATE_OK;
    for (uint32_t i = 0; status == SPATE_OK && messages[i]; i++) {
        const struct metadata_value values[] = {{.text = spate_text("a\xff")}, {.number = i + 1}};
        status = payload_decode(decoder, &(struct payload_message){.bytes = spate_text(messages[i]),
                                                                   .metadata = values,
                                                                   .source = spate_text("far"),
                                                                   .number = i + 1});
    }
    status = status ? status : payload_flush(decoder);
    payload_decoder_free(decoder);
    return status ? status : SPATE_END;
}

static const spate_option options[] = {PAYLOAD_READING_OPTIONS(0, "topic or serial"), {0}};

CONNECTOR_SPOUT(mail, "mail", .options = options, .options_size = sizeof(struct payload_options),
                .plan = plan, .next_tuple = next_tuple);

#define DECODE(with, ...) decode(with, (const char *const[]){__VA_ARGS__, NULL})

static spate_test *decode(const char *with, const char *const *list)
{
    messages = list;
    spate_test *test = spate_test_new(&spate_operator_mail, &(spate_test_setup){.with = with});
    spate_test_pull(test, UINT32_MAX);
    return test;
}

static void expect_no_more(spate_test *test)
{
    SPATE_EXPECT_NO_ROW(test);
    SPATE_EXPECT_ROW_ON(test, "rejected", NULL);
    spate_test_free(test);
}

START_TEST(json_may_be_lines_an_array_or_one_object_over_several_lines)
{
    spate_test *test = DECODE("fields: {v: int}, metadata: {n: serial, t: topic}", "{\"v\":1}\r\n{\"v\":2}",
                              "", " [ ] ", "\ufeff[{\"v\":3},\n {\"v\":\n4}]", "{\n \"v\": 5\n}\n");
    SPATE_EXPECT_ROW(test, "v: 1, n: 1, t: a\ufffd");
    SPATE_EXPECT_ROW(test, "v: 2, n: 1");
    SPATE_EXPECT_ROW(test, "v: 3, n: 4");
    SPATE_EXPECT_ROW(test, "v: 4, n: 4");
    SPATE_EXPECT_ROW(test, "v: 5, n: 5");
    expect_no_more(test);
}
END_TEST

START_TEST(bad_json_is_rejected_and_spares_the_next_message)
{
    spate_test *test = DECODE("fields: {v: int}, metadata: {n: serial}", "{\"v\":1}\n{\"v\":2x\n{\"v\":3}",
                              "[\n{\"v\":4},", "[5, {\"v\":6}]", "{\"v\":7}");
    SPATE_EXPECT_ROW(test, "v: 1, n: 1");
    SPATE_EXPECT_ROW(test, "v: 3, n: 1");
    SPATE_EXPECT_ROW(test, "v: 6, n: 3");
    SPATE_EXPECT_ROW(test, "v: 7, n: 4");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#1:2', raw: '{\"v\":2x'");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#2:1', reason: the message is not valid JSON");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#3:1', raw: '5'");
    expect_no_more(test);
}
END_TEST

START_TEST(csv_without_a_header_has_commas_whatever_came_first)
{
    spate_test *test =
        DECODE("format: csv, fields: {a: int, b: string}", "1;x", "2,\"open", "3,\"y\nz\"\r\n4,w");
    SPATE_EXPECT_ROW(test, "a: 3, b: \"y\\nz\"");
    SPATE_EXPECT_ROW(test, "a: 4, b: w");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#1:1'");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#2:1'");
    expect_no_more(test);
}
END_TEST

START_TEST(each_csv_message_has_its_own_header)
{
    spate_test *test =
        DECODE("format: csv, header: true, fields: {a: int, b: int}", "a,b\n1,2", "a,c\n9,9", "B;A\n4;3\n");
    SPATE_EXPECT_ROW(test, "a: 1, b: 2");
    SPATE_EXPECT_ROW(test, "a: 3, b: 4");
    SPATE_EXPECT_ROW_ON(test, "rejected", "position: 'far#2:1', raw: \"a,c\\n9,9\"");
    expect_no_more(test);
}
END_TEST

START_TEST(text_has_a_row_for_each_line_or_for_the_whole)
{
    spate_test *test = DECODE("", "a\r\n\nb", "");
    SPATE_EXPECT_ROW(test, "line: a");
    SPATE_EXPECT_ROW(test, "line: ''");
    SPATE_EXPECT_ROW(test, "line: b");
    SPATE_EXPECT_ROW(test, "line: ''");
    expect_no_more(test);
    test = DECODE("whole: true", "a\nb\n", "");
    SPATE_EXPECT_ROW(test, "line: \"a\\nb\\n\"");
    SPATE_EXPECT_ROW(test, "line: ''");
    expect_no_more(test);
}
END_TEST

START_TEST(metadata_stays_with_its_rows_across_batches)
{
    enum {
        LINES = SPATE_BATCH_ROWS + 7
    };
    static char lines[LINES + 1];
    memset(lines, '\n', LINES);
    spate_test *test = DECODE("metadata: {n: serial}", lines, lines, lines);
    for (int i = 0; i < 3 * LINES; i++) {
        const spate_tuple *row = spate_test_next(test, NULL);
        ASSERT_THAT(row && spate_get_int(row, 1) == i / LINES + 1, "row %d is missing or wrong", i);
    }
    expect_no_more(test);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    static const char *const cases[][2] = {
        {"metadata: {n: qos}", "unknown kind of metadata 'qos'; there is: topic, serial"},
        {"metadata: [topic]", "`metadata` gives each field a kind"},
        {"fields: {v: int}, metadata: {v: serial}", "'v'"},
        {"format: csv, fields: {v: int}, whole: true", "`whole` is for `format: text`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        spate_test *test = DECODE(cases[i][0], "");
        SPATE_EXPECT_ERROR(test, cases[i][1]);
        spate_test_free(test);
    }
}
END_TEST

TEST_SUITE("payload", json_may_be_lines_an_array_or_one_object_over_several_lines,
           bad_json_is_rejected_and_spares_the_next_message,
           csv_without_a_header_has_commas_whatever_came_first, each_csv_message_has_its_own_header,
           text_has_a_row_for_each_line_or_for_the_whole, metadata_stays_with_its_rows_across_batches,
           bad_options_are_refused)
