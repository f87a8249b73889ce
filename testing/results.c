/* What the operator under test has emitted and counted, and comparing that with what the test expects. */
#include <math.h>
#include <stdio.h>

#include "engine/data/convert.h"
#include "testing/internal.h"

static int find_stream(spate_test *test, const char *name)
{
    const struct plan_operator *plan = tested_task(test)->plan;
    for (uint32_t i = 0; i < plan->stream_count; i++) {
        if (strcmp(plan->streams[i].name, name ? name : "default") == 0)
            return (int)i;
    }
    return test_fail(test, "the operator has no stream '%s'", name ? name : "default");
}

const spate_tuple *spate_test_next(spate_test *test, const char *stream)
{
    int number = test->chain ? find_stream(test, stream) : SPATE_FAILED;
    for (uint32_t i = 0; number >= 0 && i < test->emitted_count; i++) {
        struct emitted *emitted = &test->emitted[i];
        if (emitted->stream != (uint32_t)number)
            continue;
        spate_batch_unref((spate_batch *)test->taken.batch);
        test->taken = (spate_tuple){spate_batch_ref(emitted->batch), emitted->next_row++, tested_task(test)};
        if (emitted->next_row == emitted->batch->rows) {
            spate_batch_unref(emitted->batch);
            ARRAY_REMOVE(test->emitted, test->emitted_count, i);
        }
        return &test->taken;
    }
    return NULL;
}

double spate_test_metric(const spate_test *test, const char *name)
{
    for (uint32_t i = 0; test->chain && i < tested_task(test)->metric_count; i++) {
        const struct member_metric *metric = &tested_task(test)->metrics[i];
        if (strcmp(metric->name, name) == 0)
            return metric->is_gauge ? metric->level : (double)metric->count;
    }
    return 0;
}

size_t spate_test_key_count(const spate_test *test)
{
    size_t count = 0;
    for (struct state_entry at = {0}; test->chain && state_seek(tested_task(test)->state.keyed, &at);
         at.index++)
        count++;
    return count;
}

size_t spate_test_state_bytes(const spate_test *test)
{
    return test->chain ? state_bytes(tested_task(test)->state.keyed) : 0;
}

static bool are_equal(const spate_column *actual, uint32_t row, const spate_column *expected)
{
    if (spate_column_is_null(actual, row) || spate_column_is_null(expected, 0))
        return spate_column_is_null(actual, row) == spate_column_is_null(expected, 0);
    if (spate_type_has_text(actual->type))
        return spate_string_equals(spate_column_string(actual, row), spate_column_string(expected, 0));
    if (actual->type == SPATE_FLOAT)
        return actual->floats[row] == expected->floats[0] ||
               (isnan(actual->floats[row]) && isnan(expected->floats[0]));
    return actual->type == SPATE_BOOL ? actual->bools[row] == expected->bools[0]
                                      : actual->ints[row] == expected->ints[0];
}

static bool matches(spate_test *test, const spate_tuple *row, const spate_schema *schema, const char *text)
{
    bool is_named[SPATE_MAX_FIELDS] = {0};
    spate_batch *expected = spate_batch_new_for(schema, 1);
    bool is_match = test_parse_row(text, schema, expected, is_named, &test->error) == 0;
    for (uint32_t i = 0; is_match && i < schema->count; i++)
        is_match = !is_named[i] || are_equal(row->batch->columns[i], row->row, expected->columns[i]);
    spate_batch_unref(expected);
    return is_match;
}

const char *spate_test_check_row(spate_test *test, const char *stream, const char *expected)
{
    const spate_tuple *row = spate_test_next(test, stream);
    if (test_status(test))
        return spate_test_error(test);
    const spate_schema *schema = spate_output_schema(tested_task(test), (uint32_t)find_stream(test, stream));
    if (row && expected ? matches(test, row, schema, expected) : !row && !expected)
        return NULL;
    if (test_status(test))
        return spate_test_error(test);
    test->report.size = 0;
    if (expected)
        buffer_printf(&test->report, "expected {%s}, but got ", expected);
    else
        buffer_append_text(&test->report, "expected no row, but got ");
    if (row)
        json_append_row(&test->report, schema, row->batch, row->row);
    else
        buffer_append_text(&test->report, "no row");
    return buffer_text(&test->report);
}

const char *spate_test_check_error(spate_test *test, const char *part)
{
    const char *error = spate_test_error(test);
    if (error && strstr(error, part))
        return NULL;
    test->report.size = 0;
    buffer_printf(&test->report, "expected an error with \"%s\", but got %s%s", part,
                  error ? "this: " : "none", error ? error : "");
    return buffer_text(&test->report);
}

void spate_test_report(const char *file, int line, const char *problem)
{
    if (!problem)
        return;
    fprintf(stderr, "%s:%d: %s\n", file, line, problem);
    exit(1);
}
