#include <sys/stat.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared/describe.h"
#include "cli/shared/requirements.h"
#include "engine/config/fields.h"
#include "engine/topology/plan.h"
#include "engine/topology/scale_settings.h"
#include "operators/builtins.h"

struct check_options {
    struct word_list definitions;
    bool json;
};

static const spate_schema *stream_schema(const struct plan *plan, const struct plan_input *input)
{
    return &plan->operators[input->from].streams[input->stream].schema;
}

/* A chained operator has no grouping: its rows stay on their thread. */
static bool is_chained(const struct plan *plan, const struct plan_operator *planned)
{
    return planned->input_count == 1 && plan->operators[planned->inputs[0].from].stage == planned->stage;
}

/* ---- Guarantees ---- */

static const char *const guarantee_names[] = {[SPATE_AT_MOST_ONCE] = "at-most-once",
                                              [SPATE_AT_LEAST_ONCE] = "at-least-once",
                                              [SPATE_EXACTLY_ONCE] = "exactly-once"};

struct promise {
    spate_guarantee guarantee; /* 0 for an operator that is neither a spout nor a sink */
    const char *reason;
};

/* A plan is the same on every machine, so it cannot tell a FIFO from a file. Here that shows. */
static struct promise promise_of(const struct plan_operator *planned)
{
    for (size_t i = 0; planned->guarantee == SPATE_EXACTLY_ONCE && i < planned->path_count; i++) {
        struct stat found;
        if (stat(planned->paths[i]->path, &found) != 0 || S_ISREG(found.st_mode) || S_ISDIR(found.st_mode))
            continue;
        if (planned->descriptor.kind == SPATE_KIND_SPOUT)
            return (struct promise){SPATE_AT_MOST_ONCE, "a FIFO or a device cannot be read twice"};
        return (struct promise){SPATE_AT_LEAST_ONCE, "a FIFO or a device cannot be cut back"};
    }
    return (struct promise){planned->guarantee, planned->guarantee_reason};
}

static void warn_of_loss(const struct plan *plan)
{
    fflush(stdout);
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        const struct plan_operator *planned = &plan->operators[i];
        struct promise promise = promise_of(planned);
        if (planned->descriptor.kind == SPATE_KIND_SPOUT && promise.guarantee == SPATE_AT_MOST_ONCE)
            fprintf(stderr, "spate: warning: '%s' cannot replay, so a recovery may lose rows: %s\n",
                    planned->name, promise.reason);
    }
}

/* ---- For people ---- */

static void append_input(struct buffer *text, const struct plan *plan, const struct plan_input *input)
{
    const struct plan_operator *from = &plan->operators[input->from];
    buffer_append_text(text, from->name);
    if (input->stream != SPATE_DEFAULT_STREAM)
        buffer_printf(text, ".%s", from->streams[input->stream].name);
    if (input->grouping == GROUPING_SHUFFLE)
        return;
    buffer_printf(text, " (%s", grouping_name(input->grouping));
    for (uint32_t i = 0; i < input->key_count; i++)
        buffer_printf(text, "%s%s", i ? ", " : " ", stream_schema(plan, input)->fields[input->key[i]].name);
    buffer_append_byte(text, ')');
}

static void append_outputs(struct buffer *text, const struct plan_operator *planned)
{
    fields_append(text, &planned->streams[SPATE_DEFAULT_STREAM].schema);
    if (planned->time.field >= 0)
        buffer_printf(text, " (event time %s, lag %s)",
                      planned->streams[SPATE_DEFAULT_STREAM].schema.fields[planned->time.field].name,
                      format_duration(planned->time.lag_ns).text);
    for (uint32_t i = 1; i + 1 < planned->stream_count; i++) {
        buffer_printf(text, "%sstream %s: ", text->size ? "; " : "", planned->streams[i].name);
        fields_append(text, &planned->streams[i].schema);
    }
}

static void add_operator_row(struct table *table, const struct plan *plan, uint32_t index)
{
    const struct plan_operator *planned = &plan->operators[index];
    struct buffer inputs = {0}, outputs = {0};
    for (uint32_t i = 0; i < planned->input_count; i++) {
        buffer_append_text(&inputs, i ? ", " : "");
        append_input(&inputs, plan, &planned->inputs[i]);
    }
    append_outputs(&outputs, planned);
    table_cell(table, "%s", planned->name);
    table_cell(table, "%s", plan->graph->operators[index]->use);
    table_cell(table, "%s", inputs.size ? buffer_text(&inputs) : "-");
    table_cell(table, "%s", outputs.size ? buffer_text(&outputs) : "-");
    buffer_fini(&inputs);
    buffer_fini(&outputs);
}

static void append_thresholds(struct buffer *text, const struct thresholds *thresholds, const char *joint)
{
    const char *before = "";
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!thresholds->is_set[measure])
            continue;
        const char *name = strchr(scale_key_name(SCALE_OUT + measure), '.') + 1;
        double value = thresholds->values[measure];
        if (measure == MEASURE_BUSY || measure == MEASURE_CPU)
            buffer_printf(text, "%s%g%% %s", before, value * 100, name);
        else
            buffer_printf(text, "%s%s %s", before, scale_value_text(SCALE_OUT + measure, value).text, name);
        before = joint;
    }
}

static void add_policy_cell(struct table *table, const struct scale_policy *policy)
{
    struct buffer out = {0}, in = {0};
    append_thresholds(&out, &policy->out, " or ");
    append_thresholds(&in, &policy->in, " and ");
    table_cell(table, "%u to %u tasks: out above %s, in below %s, for %s, cooldown %s", policy->minimum,
               policy->maximum, buffer_text(&out), buffer_text(&in), format_duration(policy->sustain_ns).text,
               format_duration(policy->cooldown_ns).text);
    buffer_fini(&out);
    buffer_fini(&in);
}

static void add_chain_row(struct table *table, const struct plan *plan, uint32_t index)
{
    const struct plan_stage *stage = &plan->stages[index];
    const Spate__Graph__Stage *described = plan->graph->stages[index];
    struct scale_policy policy = scale_policy_of_stage(plan->graph, index);
    struct buffer members = {0};
    for (uint32_t i = 0; i < stage->operator_count; i++)
        buffer_printf(&members, "%s%s", i ? ", " : "", plan->operators[stage->operators[i]].name);
    table_cell(table, "%s", buffer_text(&members));
    table_cell(table, "%u", described->parallelism);
    if (described->single_task_reason)
        table_cell(table, "none: %s", described->single_task_reason);
    else if (policy.is_on)
        add_policy_cell(table, &policy);
    else
        table_cell(table, "by `spate scale`");
    buffer_fini(&members);
}

static void print_guarantees(const struct plan *plan)
{
    struct table table = {0};
    table_heading(&table, "SPOUT OR SINK|GUARANTEE|BECAUSE");
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        struct promise promise = promise_of(&plan->operators[i]);
        if (!promise.guarantee)
            continue;
        table_cell(&table, "%s", plan->operators[i].name);
        table_cell(&table, "%s", guarantee_names[promise.guarantee]);
        table_cell(&table, "%s", promise.reason);
    }
    table_print(&table, stdout);
}

static void print_plan(const struct plan *plan)
{
    struct table operators = {0}, chains = {0};
    printf("The topology %s is valid.\n\n", plan->name);
    table_heading(&operators, "OPERATOR|USE|FROM|EMITS");
    for (uint32_t i = 0; i < plan->operator_count; i++)
        add_operator_row(&operators, plan, i);
    table_print(&operators, stdout);
    putchar('\n');
    table_heading(&chains, "CHAIN|>TASKS|SCALING");
    for (uint32_t i = 0; i < plan->stage_count; i++)
        add_chain_row(&chains, plan, i);
    table_print(&chains, stdout);
    putchar('\n');
    print_guarantees(plan);
    requirements_print(plan->graph, stdout);
}

/* ---- For scripts ---- */

static json_t *input_json(const struct plan *plan, const struct plan_input *input, bool chained)
{
    const struct plan_operator *from = &plan->operators[input->from];
    json_t *key = json_array();
    for (uint32_t i = 0; i < input->key_count; i++)
        json_array_append_new(key, json_text(stream_schema(plan, input)->fields[input->key[i]].name));
    return json_pack("{s:s, s:s, s:s?, s:o}", "op", from->name, "stream", from->streams[input->stream].name,
                     "grouping", chained ? NULL : grouping_name(input->grouping), "key", key);
}

static json_t *operator_json(const struct plan *plan, uint32_t index)
{
    const struct plan_operator *planned = &plan->operators[index];
    json_t *inputs = json_array(), *streams = json_object();
    for (uint32_t i = 0; i < planned->input_count; i++) {
        json_t *input = input_json(plan, &planned->inputs[i], is_chained(plan, planned));
        json_object_set_new(input, "link", link_json(plan->graph, index, i));
        json_array_append_new(inputs, input);
    }
    for (uint32_t i = 0; i < planned->stream_count; i++) {
        const struct plan_stream *stream = &planned->streams[i];
        json_object_set_new(
            streams, stream->name,
            json_pack("{s:o, s:b}", "fields", schema_json(&stream->schema), "event_time", stream->has_times));
    }
    return json_pack("{s:o, s:i, s:o, s:o, s:s?, s:o}", "use", json_text(plan->graph->operators[index]->use),
                     "chain", (int)planned->stage, "from", inputs, "streams", streams, "guarantee",
                     guarantee_names[promise_of(planned).guarantee], "place",
                     place_json(plan->graph->operators[index]->place));
}

static json_t *chain_json(const struct plan *plan, uint32_t index)
{
    const Spate__Graph__Stage *described = plan->graph->stages[index];
    struct scale_policy policy = scale_policy_of_stage(plan->graph, index);
    json_t *members = json_array();
    for (uint32_t i = 0; i < plan->stages[index].operator_count; i++)
        json_array_append_new(members, json_string(plan->operators[plan->stages[index].operators[i]].name));
    return json_pack("{s:o, s:i, s:o, s:o}", "operators", members, "parallelism", (int)described->parallelism,
                     "scale", scale_policy_json(&policy), "single_task",
                     json_text(described->single_task_reason));
}

static json_t *plan_json(const struct plan *plan)
{
    json_t *operators = json_object(), *chains = json_array();
    for (uint32_t i = 0; i < plan->operator_count; i++)
        json_object_set_new(operators, plan->operators[i].name, operator_json(plan, i));
    for (uint32_t i = 0; i < plan->stage_count; i++)
        json_array_append_new(chains, chain_json(plan, i));
    struct amount_text interval = format_duration(plan->checkpoint_interval_ns);
    const Spate__Graph *graph = plan->graph;
    json_t *restart = json_pack("{s:i, s:s, s:s}", "limit", (int)graph->restart_limit, "backoff",
                                format_duration(graph->restart_backoff_ns).text, "max_backoff",
                                format_duration(graph->restart_max_backoff_ns).text);
    struct amount_text memory = format_size(plan->memory_limit_bytes);
    return json_pack("{s:s, s:i, s:s, s:o, s:s?, s:o, s:o, s:o}", "name", plan->name, "key_groups",
                     (int)plan->key_groups, "checkpoint",
                     plan->checkpoint_interval_ns ? interval.text : "off", "restart", restart, "memory",
                     plan->memory_limit_bytes ? memory.text : NULL, "placement", goal_json(graph->placement),
                     "operators", operators, "chains", chains);
}

static int run(const void *given, char *const *arguments, struct error *error)
{
    const struct check_options *options = given;
    Spate__Source *source;
    struct plan *plan;
    int status = topology_source_read(arguments[0], options->definitions.words, options->definitions.count,
                                      &source, error);
    if (status != 0)
        return status;
    status = plan_new(source, &(struct plan_environment){.builtins = builtin_operators}, &plan, error);
    source_free(source);
    if (status != 0)
        return status;
    if (options->json)
        print_json(plan_json(plan), stdout);
    else
        print_plan(plan);
    warn_of_loss(plan);
    plan_free(plan);
    return 0;
}

static const struct flag flags[] = {
    DEFINE_FLAG(struct check_options, definitions),
    JSON_FLAG(struct check_options, json),
    {0},
};

const struct command check_command = {
    .name = "check",
    .arguments = "FILE",
    .summary = "Check a topology file, and show its fields, chains and guarantees",
    .details =
        "It opens no data file and reads no ${env:NAME}. It does load the operator libraries that the\n"
        "file names, which runs their code.",
    .flags = flags,
    .options_size = sizeof(struct check_options),
    .run = run,
};
