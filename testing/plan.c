/* Plans the operator under test within a made-up topology, so that it is checked as any other is. */
#include <unistd.h>

#include "testing/internal.h"

enum {
    MAX_INPUTS = 1 + COUNT_OF(((spate_test_setup *)0)->more_inputs)
};

static int emit_nothing(spate_task *task)
{
    (void)task;
    return SPATE_END;
}

static int ignore_row(spate_task *task, const spate_tuple *tuple)
{
    (void)task, (void)tuple;
    return SPATE_OK;
}

#define STAND_IN(kind_) \
    .struct_size = sizeof(spate_operator), .abi_version = SPATE_ABI_VERSION, .kind = (kind_)

static const spate_operator origin = {STAND_IN(SPATE_KIND_SPOUT), .name = "test-origin",
                                      .outputs = "at: time", .next_tuple = emit_nothing};

static uint32_t list_inputs(const spate_test_setup *setup, const spate_operator *descriptor,
                            spate_test_input *inputs)
{
    if (descriptor->kind == SPATE_KIND_SPOUT)
        return 0;
    uint32_t count = 1;
    inputs[0] = (spate_test_input){setup->fields ? setup->fields : descriptor->inputs, setup->key, NULL};
    for (const spate_test_input *more = setup->more_inputs;
         count < MAX_INPUTS && (more->fields || more->key || more->grouping); more++) {
        inputs[count] = *more;
        inputs[count++].fields = more->fields ? more->fields : inputs[0].fields;
    }
    return count;
}

static void write_topology(struct buffer *text, const spate_test_setup *setup, const char *name,
                           const spate_test_input *inputs, uint32_t count)
{
    buffer_printf(text, "{name: test, operators: {test-origin: {use: test-origin%s}",
                  setup->has_event_time ? ", time: {field: at}" : "");
    for (uint32_t i = 0; i < count; i++)
        buffer_printf(text, ", input-%u: {use: input-%u, from: test-origin}", i, i);
    buffer_printf(text, ", %s: {use: %s, with: {%s}", name, name, setup->with ? setup->with : "");
    if (setup->time)
        buffer_printf(text, ", time: {%s}", setup->time);
    for (uint32_t i = 0; i < count; i++) {
        buffer_printf(text, "%s{op: input-%u", i ? ", " : ", from: [", i);
        if (inputs[i].key)
            buffer_printf(text, ", key: [%s]", inputs[i].key);
        if (inputs[i].grouping)
            buffer_printf(text, ", grouping: %s", inputs[i].grouping);
        buffer_append_text(text, i + 1 < count ? "}" : "}]");
    }
    buffer_append_text(text, "}}}");
}

/* Gives the operator a stage of its own, and each of its streams a reader, so that exits are numbered as
 * streams. */
static void isolate(spate_test *test, const char *name)
{
    uint32_t count = test->plan->operator_count;
    struct plan_operator *operators = arena_new(&test->arena, count + PLAN_MAX_STREAMS, sizeof *operators);
    struct plan_stage *stage = arena_new(&test->arena, 1, sizeof *stage);
    uint32_t *index = arena_new(&test->arena, 1, sizeof *index);
    for (uint32_t i = 0; i < count; i++) {
        operators[i] = test->plan->operators[i];
        operators[i].stage = strcmp(operators[i].name, name) != 0;
        operators[i].is_from_library = true;
        *index = operators[i].stage == 0 ? i : *index;
    }
    for (uint32_t stream = 0; stream < operators[*index].stream_count; stream++) {
        struct plan_input *input = arena_new(&test->arena, 1, sizeof *input);
        *input = (struct plan_input){.from = *index, .stream = stream};
        operators[count++] =
            (struct plan_operator){.name = "reader", .stage = 1, .input_count = 1, .inputs = input};
    }
    *stage = (struct plan_stage){1, index};
    test->alone = *test->plan;
    test->alone.operators = operators;
    test->alone.operator_count = count;
    test->alone.stages = stage;
    test->alone.stage_count = 1;
}

int test_plan(spate_test *test, const spate_operator *descriptor)
{
    if (!descriptor || !descriptor->name)
        return test_fail(test, "the test was given no operator");
    spate_test_input inputs[MAX_INPUTS];
    spate_operator feeders[MAX_INPUTS];
    const spate_operator *builtins[MAX_INPUTS + 3] = {descriptor, &origin};
    uint32_t count = list_inputs(&test->setup, descriptor, inputs);
    for (uint32_t i = 0; i < count; i++) {
        feeders[i] =
            (spate_operator){STAND_IN(SPATE_KIND_BOLT), .name = arena_format(&test->arena, "input-%u", i),
                             .outputs = inputs[i].fields, .execute = ignore_row};
        builtins[2 + i] = &feeders[i];
    }
    struct buffer text = {0};
    write_topology(&text, &test->setup, descriptor->name, inputs, count);
    char *here = getcwd(NULL, 0);
    Spate__Source source = SPATE__SOURCE__INIT;
    source.file = arena_text(&test->arena, "setup");
    source.folder = source.caller_folder = arena_text(&test->arena, here ? here : "/");
    source.text = (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
    int status = plan_new(&source, &(struct plan_environment){.builtins = builtins, .runs_here = true},
                          &test->plan, &test->error);
    free(here);
    buffer_fini(&text);
    if (status) {
        test->plan = NULL;
        return SPATE_FAILED;
    }
    isolate(test, descriptor->name);
    return SPATE_OK;
}
