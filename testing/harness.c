/* Starts the operator under test, and gives it rows and time. */
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/data/batch.h"
#include "testing/internal.h"

enum {
    MAX_EMPTY_TURNS = 100000 /* of a spout that returns SPATE_OK */
};

int test_status(spate_test *test)
{
    if (!test->error.code && test->chain && chain_error(test->chain))
        test->error = *chain_error(test->chain);
    return test->error.code ? SPATE_FAILED : SPATE_OK;
}

int test_fail(spate_test *test, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (test_status(test) == SPATE_OK)
        error_vformat(&test->error, ERROR_INVALID, format, arguments);
    va_end(arguments);
    return SPATE_FAILED;
}

int test_check_running(spate_test *test)
{
    return test->has_finished ? test_fail(test, "the test went on after spate_test_finish")
                              : test_status(test);
}

const char *spate_test_error(const spate_test *test)
{
    if (test->error.code)
        return test->error.message;
    return test->chain && chain_error(test->chain) ? chain_error(test->chain)->message : NULL;
}

/* ---- Starting and ending ---- */

static bool collect(void *context, uint32_t stream, const spate_batch *batch, const spate_column *targets)
{
    (void)targets;
    spate_test *test = context;
    *ARRAY_PUSH(test->emitted, test->emitted_count) =
        (struct emitted){stream, 0, batch_project(batch, NULL, batch->width)};
    return true;
}

static bool pass_time(void *context, int64_t duration_ns, bool is_blocked)
{
    (void)is_blocked;
    spate_test *test = context;
    test->now_ns += MIN_OF(duration_ns, NEVER_NS - 1 - test->now_ns);
    return true;
}

static int64_t tell_time(void *context)
{
    return ((const spate_test *)context)->now_ns;
}

static int start(spate_test *test)
{
    const struct saved *saved = &test->saved;
    test->chain = chain_new(&(struct chain_config){
        .plan = &test->alone,
        .seed = 1,
        .start_time_ns = SPATE_TEST_START,
        .origin = {.start = saved->barrier ? SPATE_START_RECOVERY : SPATE_START_FRESH,
                   .attempt = ++test->attempt,
                   .run = 1,
                   .checkpoint = saved->barrier ? checkpoint_number(saved->attempt, saved->barrier) : 0,
                   .has_checkpoints = true},
        .barrier = saved->barrier,
        .host = {.context = test,
                 .output = collect,
                 .sleep = pass_time,
                 .wall_ns = tell_time,
                 .save = test_take_piece},
    });
    test->watermark = INT64_MIN;
    return test_prepare(test);
}

static void stop(spate_test *test)
{
    if (test->chain)
        chain_free(test->chain);
    test->chain = NULL;
    test->has_finished = false;
}

static void keep_text(spate_test *test, const char **text)
{
    *text = *text ? arena_text(&test->arena, *text) : NULL;
}

spate_test *spate_test_new(const spate_operator *descriptor, const spate_test_setup *setup)
{
    spate_test *test = memory_new(1, sizeof *test);
    test->now_ns = test->event_time = SPATE_TEST_START;
    if (setup)
        test->setup = *setup;
    keep_text(test, &test->setup.with);
    keep_text(test, &test->setup.key);
    keep_text(test, &test->setup.fields);
    keep_text(test, &test->setup.time);
    for (size_t i = 0; i < COUNT_OF(test->setup.more_inputs); i++) {
        keep_text(test, &test->setup.more_inputs[i].fields);
        keep_text(test, &test->setup.more_inputs[i].key);
        keep_text(test, &test->setup.more_inputs[i].grouping);
    }
    if (test_plan(test, descriptor) == SPATE_OK)
        start(test);
    return test;
}

int spate_test_restore(spate_test *test)
{
    if (!test->plan)
        return SPATE_FAILED;
    stop(test);
    test->error.code = ERROR_NONE;
    return start(test);
}

int spate_test_upgrade(spate_test *test, const spate_operator *descriptor)
{
    if (test->emitted_count > 0)
        return test_fail(test, "take every row before spate_test_upgrade, since the streams may change");
    stop(test);
    if (test->plan)
        plan_free(test->plan);
    test->plan = NULL;
    test->error.code = ERROR_NONE;
    return test_plan(test, descriptor) ? SPATE_FAILED : start(test);
}

void spate_test_free(spate_test *test)
{
    if (!test)
        return;
    stop(test);
    if (test->plan)
        plan_free(test->plan);
    for (uint32_t i = 0; i < test->emitted_count; i++)
        spate_batch_unref(test->emitted[i].batch);
    free(test->emitted);
    spate_batch_unref((spate_batch *)test->taken.batch);
    saved_fini(&test->saved);
    buffer_fini(&test->report);
    arena_fini(&test->arena);
    free(test);
}

/* ---- Rows ---- */

/* The task has nothing more to do, as after every step of a test. */
static int rest(spate_test *test)
{
    if (test_status(test) == SPATE_OK && chain_next_alarm(test->chain) <= test->now_ns)
        chain_run_alarms(test->chain, test->now_ns);
    if (test_status(test) == SPATE_OK)
        chain_flush(test->chain);
    return test_status(test);
}

int spate_test_use_input(spate_test *test, uint32_t input)
{
    if (test_check_running(test))
        return SPATE_FAILED;
    if (input >= tested_task(test)->plan->input_count)
        return test_fail(test, "the operator has no input %u", input);
    test->input = input;
    return SPATE_OK;
}

static int feed_rows(spate_test *test, const char *const *rows, uint32_t count, int64_t time)
{
    if (spate_test_use_input(test, test->input))
        return SPATE_FAILED;
    const struct plan_input *input = &tested_task(test)->plan->inputs[test->input];
    const spate_schema *schema = &test->plan->operators[input->from].streams[input->stream].schema;
    spate_batch *batch = spate_batch_new_for(schema, count);
    batch->times = test->setup.has_event_time ? spate_column_new(SPATE_TIME, count) : NULL;
    for (uint32_t row = 0; row < count && !test_parse_row(rows[row], schema, batch, NULL, &test->error);
         row++) {
        if (batch->times)
            batch->times->ints[row] = time;
        if (batch->times && time < test->watermark)
            column_mark_late(batch->times, row);
    }
    test->event_time = time;
    if (test_status(test) == SPATE_OK && count > 0)
        chain_push(test->chain, test->input, batch);
    spate_batch_unref(batch);
    return rest(test);
}

static int feed_formatted(spate_test *test, int64_t time, const char *format, va_list arguments)
    VPRINTF_LIKE(3);

static int feed_formatted(spate_test *test, int64_t time, const char *format, va_list arguments)
{
    char *row;
    if (vasprintf(&row, format, arguments) < 0)
        return test_fail(test, "cannot format the row \"%s\"", format);
    int status = feed_rows(test, (const char *[]){row}, 1, time);
    free(row);
    return status;
}

int spate_test_feed(spate_test *test, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int status = feed_formatted(test, MAX_OF(test->event_time, test->watermark), format, arguments);
    va_end(arguments);
    return status;
}

int spate_test_feed_at(spate_test *test, int64_t time, const char *format, ...)
{
    if (!test->setup.has_event_time)
        return test_fail(test, "spate_test_feed_at needs `.has_event_time = true` in the setup");
    va_list arguments;
    va_start(arguments, format);
    int status = feed_formatted(test, time, format, arguments);
    va_end(arguments);
    return status;
}

int spate_test_feed_batch(spate_test *test, const char *const *rows)
{
    uint32_t count = 0;
    while (rows[count] && count <= SPATE_BATCH_ROWS)
        count++;
    return count > SPATE_BATCH_ROWS ? test_fail(test, "a batch has at most %d rows", SPATE_BATCH_ROWS)
                                    : feed_rows(test, rows, count, MAX_OF(test->event_time, test->watermark));
}

int spate_test_pull(spate_test *test, uint32_t rows)
{
    if (test_check_running(test))
        return SPATE_FAILED;
    if (tested_task(test)->plan->descriptor.kind != SPATE_KIND_SPOUT)
        return test_fail(test, "spate_test_pull is for spouts");
    int status = SPATE_OK;
    for (uint32_t empty_turns = 0; status == SPATE_OK && rows > 0;) {
        struct spout_turn turn = {.watermark = INT64_MIN};
        status = chain_pull(test->chain, MIN_OF(rows, SPATE_BATCH_ROWS), &turn);
        rows -= MIN_OF(rows, turn.rows);
        if (spate_test_watermark(test, turn.watermark))
            return SPATE_FAILED;
        if (turn.rows == 0 && ++empty_turns == MAX_EMPTY_TURNS)
            return test_fail(test, "next_tuple keeps returning SPATE_OK with no rows; return SPATE_WAIT");
    }
    return status;
}

/* ---- Time ---- */

int spate_test_watermark(spate_test *test, int64_t time)
{
    if (test_check_running(test))
        return SPATE_FAILED;
    if (time > test->watermark)
        chain_advance(test->chain, test->watermark = time);
    return rest(test);
}

int spate_test_wait(spate_test *test, int64_t duration_ns)
{
    if (duration_ns < 0)
        return test_fail(test, "the clock cannot go back");
    int64_t end_ns = test->now_ns + MIN_OF(duration_ns, NEVER_NS - 1 - test->now_ns);
    for (int64_t due_ns; !test_check_running(test) && (due_ns = chain_next_alarm(test->chain)) <= end_ns;) {
        test->now_ns = MAX_OF(test->now_ns, due_ns);
        rest(test);
    }
    test->now_ns = MAX_OF(test->now_ns, end_ns);
    return test_status(test);
}

int spate_test_finish(spate_test *test)
{
    if (test_check_running(test))
        return SPATE_FAILED;
    for (uint32_t input = 0; input < tested_task(test)->plan->input_count && !test_status(test); input++)
        chain_end_input(test->chain, input);
    if (test_status(test) == SPATE_OK)
        chain_finish(test->chain, true);
    test->has_finished = true;
    return test_status(test);
}
