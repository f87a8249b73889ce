/* The harness for authors: it passes on what a test gives it, and its expectations can fail. */
#include <spate_test.h>

#include "tests/support/suite.h"

#define EXPECT_ON(test, stream, row)                                   \
    do {                                                               \
        const char *problem = spate_test_check_row(test, stream, row); \
        ASSERT_THAT(!problem, "%s", problem);                          \
    } while (0)

#define ASSERT_TELLS(problem, part)                      \
    do {                                                 \
        const char *told = problem;                      \
        ASSERT_THAT(told, "%s found nothing", #problem); \
        ASSERT_CONTAINS(told, part);                     \
    } while (0)

static const spate_option options[] = {{"every", SPATE_OPTION_DURATION, 0, .fallback = "0s"}, {0}};

static int plan(spate_plan *plan, void *given)
{
    (void)given;
    spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0));
    spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "note", SPATE_STRING, NULL);
    return spate_plan_late_stream(plan, true);
}

static int prepare(spate_task *task)
{
    spate_tick_every(task, *(const int64_t *)spate_options(task));
    return SPATE_OK;
}

static int execute(spate_task *task, const spate_tuple *in)
{
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_format(out, spate_put_tuple(out, 0, in), "%.*s %u", SPATE_STRING_ARGS(spate_text("input")),
                     spate_input(task));
    return spate_emit(out);
}

static int on_tick(spate_task *task)
{
    spate_counter_add(task, "ticks", 1);
    spate_gauge_set(task, "ticked_at", (double)(spate_now(task) - SPATE_TEST_START) / SPATE_SECOND);
    return SPATE_OK;
}

SPATE_BOLT(echo, .options = options, .options_size = sizeof(int64_t), .plan = plan, .prepare = prepare,
           .execute = execute, .on_tick = on_tick);

static spate_test *start_echo(spate_test_setup setup)
{
    setup.fields = "i: int, f: float, b: bool, s: string, y: bytes, t: time, j: json";
    return spate_test_new(&spate_operator_echo, &setup);
}

START_TEST(every_type_goes_through_and_is_compared)
{
    static const char row[] =
        "i: -3, f: 0.5, b: true, s: 'null', y: é, t: '2024-05-01T10:00:00Z', j: '[1, 2]'";
    static const char *const others[] = {"i: 3", "f: 0.25",       "b: false", "s: null",
                                         "y: e", "t: 2024-05-01", "j: '[]'",  NULL};
    spate_test *test = start_echo((spate_test_setup){0});
    spate_test_feed(test, row);
    EXPECT_ON(test, NULL, row);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        spate_test_feed(test, row);
        ASSERT_TELLS(spate_test_check_row(test, NULL, others[i]), "but got {\"i\":-3,");
    }
    ASSERT_TELLS(spate_test_check_row(test, NULL, "i: 1"), "expected {i: 1}, but got no row");
    ASSERT_TELLS(spate_test_check_error(test, ""), "but got none");
    spate_test_feed(test, "i: 7");
    const spate_tuple *tuple = spate_test_next(test, NULL);
    ck_assert(spate_get_int(tuple, 0) == 7 && spate_is_null(tuple, 3));
    spate_test_free(test);
}
END_TEST

START_TEST(inputs_late_rows_and_ticks)
{
    spate_test *test = start_echo((spate_test_setup){
        .with = "every: 2s", .has_event_time = true, .more_inputs = {{.grouping = "all"}}});
    spate_test_watermark(test, 100);
    spate_test_feed_at(test, 99, "i: 1");
    spate_test_use_input(test, 1);
    spate_test_feed_at(test, 100, "i: 2");
    EXPECT_ON(test, NULL, "i: 2, note: input 1");
    EXPECT_ON(test, "late", "i: 1");
    spate_test_wait(test, 7 * SPATE_SECOND);
    ck_assert(spate_test_metric(test, "ticks") == 3 && spate_test_metric(test, "ticked_at") == 6);
    ck_assert_int_eq(spate_test_finish(test), SPATE_OK);
    spate_test_feed(test, "i: 3");
    ASSERT_TELLS(spate_test_error(test), "after spate_test_finish");
    spate_test_free(test);
}
END_TEST

START_TEST(mistakes_in_a_test_fail_its_expectations)
{
    static const char *const rows[][2] = {{"ii: 1", "there is no field 'ii'"},
                                          {"i: x", "'i' is not an int"},
                                          {"j: [1]", "needs quotes"},
                                          {"j: nope", "not valid JSON"},
                                          {"s: 'open", "in the row \"s: 'open\""}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        spate_test *test = start_echo((spate_test_setup){0});
        ck_assert_int_eq(spate_test_feed(test, "%s", rows[i][0]), SPATE_FAILED);
        ASSERT_TELLS(spate_test_check_row(test, NULL, NULL), rows[i][1]);
        spate_test_restore(test);
        ASSERT_TELLS(spate_test_check_row(test, "nowhere", NULL), "no stream 'nowhere'");
        spate_test_free(test);
    }
    spate_test *test = start_echo((spate_test_setup){.with = "evry: 1s"});
    ck_assert(spate_test_feed(test, "i: 1") && spate_test_wait(test, 1) && spate_test_checkpoint(test) &&
              spate_test_restore(test) && spate_test_pull(test, 1) && spate_test_finish(test));
    ASSERT_TELLS(spate_test_check_row(test, NULL, NULL), "did you mean 'every'");
    spate_test_free(test);
}
END_TEST

TEST_SUITE("harness for authors", every_type_goes_through_and_is_compared, inputs_late_rows_and_ticks,
           mistakes_in_a_test_fail_its_expectations)
