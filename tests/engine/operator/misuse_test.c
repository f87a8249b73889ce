/* Every wrong use of spate.h fails the task with a message that names the operator. */
#include "tests/support/harness.h"
#include "tests/support/suite.h"

static void get_wrong_type(spate_task *task, const spate_tuple *in)
{
    (void)task;
    spate_get_string(in, 0);
}

static void get_missing_field(spate_task *task, const spate_tuple *in)
{
    (void)task;
    spate_get_int(in, 1);
}

static void put_wrong_type(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_put_float(spate_row_begin(task, SPATE_DEFAULT_STREAM), 0, 1);
}

static void put_missing_field(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_put_int(spate_row_begin(task, SPATE_DEFAULT_STREAM), 9, 1);
}

static void leave_field_unset(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_emit(spate_row_begin(task, SPATE_DEFAULT_STREAM));
}

static void emit_twice(spate_task *task, const spate_tuple *in)
{
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, spate_get_int(in, 0));
    spate_emit(row);
    spate_emit(row);
}

static void emit_to_missing_stream(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_put_int(spate_row_begin(task, 7), 0, 1);
}

static void emit_wrong_batch(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_emit_batch(task, SPATE_DEFAULT_STREAM, spate_batch_new(0, 1));
}

static void use_state(spate_task *task, const spate_tuple *in)
{
    (void)in;
    memset(spate_state(task, 100), 1, 100);
}

static void change_state_size(spate_task *task, const spate_tuple *in)
{
    spate_state(task, 8);
    use_state(task, in);
}

static void set_timer_without_callback(spate_task *task, const spate_tuple *in)
{
    use_state(task, in);
    spate_timer_set(task, SPATE_EVENT_TIME, 0);
}

static void write_broadcast_state(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_broadcast_write(task, string_of("rule"), 8);
}

static void act_as_spout(spate_task *task, const spate_tuple *in)
{
    (void)in;
    spate_wake_at(task, 0);
}

static const struct {
    void (*misuse)(spate_task *task, const spate_tuple *in);
    bool has_key;
    const char *message;
} cases[] = {
    {get_wrong_type, false, "spate_get_string was used on field 0, whose type is int"},
    {get_missing_field, false, "spate_get_int asked for field 1, but the tuple has 1"},
    {put_wrong_type, false, "spate_put_float was used on the field 'n', whose type is int"},
    {put_missing_field, false, "spate_put_int was given field 9"},
    {leave_field_unset, false, "without setting the field 'n'"},
    {emit_twice, false, "spate_emit was called without spate_row_begin"},
    {emit_to_missing_stream, false, "it emitted to stream 7, but its last is 0"},
    {emit_wrong_batch, false, "does not match the fields of stream 'default'"},
    {use_state, false, "give it `key: [FIELD]`"},
    {change_state_size, true, "100"},
    {set_timer_without_callback, true, "spate_timer_set needs an on_timer callback"},
    {write_broadcast_state, true, "only for a row that came by `grouping: all`"},
    {act_as_spout, false, "spate_wake_at is for spouts"},
};

static size_t current;

static int execute(spate_task *task, const spate_tuple *in)
{
    cases[current].misuse(task, in);
    return SPATE_OK;
}

SPATE_BOLT(careless, .inputs = "n: int", .outputs = "n: int", .execute = execute);

#define TOPOLOGY(spread)                                 \
    "operators:\n"                                       \
    "  numbers: {use: generate, with: {count: 3}}\n"     \
    "  mine: {use: careless, from: numbers" spread "}\n" \
    "  out: {use: discard, from: mine}\n"

START_TEST(misuse_fails_the_task_and_says_how)
{
    for (current = 0; current < COUNT_OF(cases); current++) {
        const struct outcome *outcome = harness_finish(harness_begin(&(struct simulation_config){
            .topology = cases[current].has_key ? TOPOLOGY(", key: [n]") : TOPOLOGY(""),
            .operators = (const spate_operator *const[]){&spate_operator_careless, NULL}}));
        ASSERT_CONTAINS(outcome->error.message, "operator 'mine': ");
        ASSERT_CONTAINS(outcome->error.message, cases[current].message);
    }
}
END_TEST

TEST_SUITE("misuse", misuse_fails_the_task_and_says_how)
