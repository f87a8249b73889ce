#include "tests/support/plans.h"

#include <stdio.h>

#include "engine/config/fields.h"

int planned_unreleased;

static int next_tuple(spate_task *task)
{
    (void)task;
    return SPATE_END;
}

static int execute(spate_task *task, const spate_tuple *tuple)
{
    (void)task, (void)tuple;
    return SPATE_OK;
}

static void add_fields(spate_plan *plan, uint32_t stream, const spate_schema *schema)
{
    for (uint32_t i = 0; i < schema->count; i++)
        spate_plan_add_field(plan, stream, schema->fields[i].name, schema->fields[i].type, NULL);
}

static const spate_option source_options[] = {
    {"fields", SPATE_OPTION_FIELDS, offsetof(struct planned_source, fields),
     .fallback = "word: string, n: int, at: time"},
    {"path", SPATE_OPTION_PATH, .offset = offsetof(struct planned_source, path)},
    {"single", SPATE_OPTION_BOOL, .offset = offsetof(struct planned_source, single)},
    {"rate", SPATE_OPTION_INT, offsetof(struct planned_source, rate), .minimum = "1"},
    {"token", SPATE_OPTION_STRING, offsetof(struct planned_source, token), .flags = SPATE_OPTION_SECRET},
    {0},
};

static int plan_source(spate_plan *plan, void *given)
{
    const struct planned_source *options = given;
    add_fields(plan, SPATE_DEFAULT_STREAM, &options->fields);
    spate_plan_path(plan, options->path, SPATE_PATH_READ);
    if (options->single)
        spate_plan_single_task(plan, "it was told to");
    return SPATE_OK;
}

struct pass_options {
    bool keyed;
    bool single;
    const char *stream;
    const char *refuse;
};

static const spate_option pass_options[] = {
    {"keyed", SPATE_OPTION_BOOL, .offset = offsetof(struct pass_options, keyed)},
    {"single", SPATE_OPTION_BOOL, .offset = offsetof(struct pass_options, single)},
    {"stream", SPATE_OPTION_STRING, .offset = offsetof(struct pass_options, stream)},
    {"refuse", SPATE_OPTION_STRING, .offset = offsetof(struct pass_options, refuse)},
    {0},
};

static int plan_pass(spate_plan *plan, void *given)
{
    const struct pass_options *options = given;
    planned_unreleased++;
    add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0));
    if (options->stream) /* unchecked, as a careless author would leave it */
        add_fields(plan, (uint32_t)spate_plan_add_stream(plan, options->stream), spate_plan_input(plan, 0));
    if (options->keyed)
        spate_plan_keyed_state(plan);
    if (options->single)
        spate_plan_single_task(plan, "it was told to");
    if (options->refuse && !*options->refuse)
        return SPATE_FAILED;
    if (options->refuse)
        return spate_plan_error(plan, spate_plan_option(plan, "refuse"), "no to '%s'", options->refuse);
    return SPATE_OK;
}

static void release_pass(void *options)
{
    (void)options;
    planned_unreleased--;
}

#define DESCRIPTOR(kind_, name_, ...)                                                                        \
    &(const spate_operator)                                                                                  \
    {                                                                                                        \
        .struct_size = sizeof(spate_operator), .abi_version = SPATE_ABI_VERSION, .kind = SPATE_KIND_##kind_, \
        .name = (name_), __VA_ARGS__                                                                         \
    }
#define PASSING                                                                              \
    .options = pass_options, .options_size = sizeof(struct pass_options), .plan = plan_pass, \
    .release = release_pass, .execute = execute

const spate_operator *const planned_operators[] = {
    DESCRIPTOR(SPOUT, "source", .options = source_options, .options_size = sizeof(struct planned_source),
               .plan = plan_source, .next_tuple = next_tuple),
    DESCRIPTOR(BOLT, "pass", PASSING),
    DESCRIPTOR(BOLT, "join", PASSING, .flags = SPATE_SEPARATE_INPUTS),
    DESCRIPTOR(BOLT, "count", .inputs = "n: int, word: string", .outputs = "total: int",
               .streams = (const spate_stream[]){{"odd", "word: string"}, {0}}, .execute = execute),
    DESCRIPTOR(BOLT, "sink", .execute = execute),
    NULL,
};

/* Everything that the plan is given is freed before it is used, so a sanitizer sees any reference to it. */
int plan_attempt(struct plan_request request, struct plan **plan, struct error *error)
{
    Spate__Source *source = memory_new(1, sizeof *source);
    spate__source__init(source);
    source->file = string_copy("job.yaml");
    source->folder = string_copy("/project");
    source->caller_folder = string_copy("/caller");
    source->text = (ProtobufCBinaryData){strlen(request.yaml), (uint8_t *)string_copy(request.yaml)};
    if (request.definition[0]) {
        Spate__Source__Definition *definition = memory_new(1, sizeof *definition);
        spate__source__definition__init(definition);
        definition->name = string_copy(request.definition[0]);
        definition->value = string_copy(request.definition[1]);
        *ARRAY_PUSH(source->definitions, source->n_definitions) = definition;
    }
    struct plan_environment environment = {
        .builtins = request.builtins ? request.builtins : planned_operators, .runs_here = request.runs_here};
    int status = plan_new(source, &environment, plan, error);
    source_free(source);
    return status;
}

struct plan *plan_accepted(struct plan_request request)
{
    struct plan *plan;
    struct error error;
    ASSERT_OK(plan_attempt(request, &plan, &error), &error);
    return plan;
}

const char *plan_refused(unsigned line, const char *part, struct plan_request request)
{
    static struct error error;
    struct plan *plan;
    char place[32];
    ASSERT_THAT(plan_attempt(request, &plan, &error) == ERROR_INVALID, "accepted, but expected \"%s\"", part);
    snprintf(place, sizeof place, "job.yaml:%u: ", line);
    ASSERT_THAT(strncmp(error.message, place, strlen(place)) == 0, "not at line %u: %s", line, error.message);
    ASSERT_CONTAINS(error.message, part);
    ck_assert_int_eq(error.code, ERROR_INVALID);
    return error.message;
}

const char *schema_spelled(const spate_schema *schema)
{
    static struct buffer text;
    text.size = 0;
    fields_append(&text, schema);
    return buffer_text(&text);
}
