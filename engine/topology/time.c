/* Event time in a plan: a spout's `time`, what bolts inherit, late rows, and inputs that are tables. */
#include "engine/base/clock.h"
#include "engine/base/units.h"
#include "engine/config/fields.h"
#include "engine/topology/editions.h"
#include "engine/topology/planning.h"
#include "engine/topology/sealing.h"

struct written_time {
    const char *field;
    const char *max_ahead;
    struct event_time time;
};

#define AT(member) .offset = offsetof(struct written_time, member)
static const spate_option time_keys[] = {
    {"field", SPATE_OPTION_STRING, AT(field), .flags = SPATE_OPTION_REQUIRED,
     .help = "It names the field that holds each row's event time."},
    {"lag", SPATE_OPTION_DURATION, AT(time.lag_ns)},
    {"idle", SPATE_OPTION_DURATION, AT(time.idle_ns), .minimum = "1ms"},
    {"advance_after", SPATE_OPTION_DURATION, AT(time.advance_after_ns), .minimum = "1ms"},
    {"max_ahead", SPATE_OPTION_STRING, AT(max_ahead), .fallback = "1h"},
    {0},
};

static int read_time(struct spate_plan *plan, struct written_time *written)
{
    const spate_node *node = plan->declaration->time;
    struct error *error = plan->planner->error;
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, error, "'time' takes a map such as {field: at, lag: 2s}");
    if (options_read(&plan->planner->reader, node, node, time_keys, written, error) != 0)
        return ERROR_INVALID;
    written->time.max_ahead_ns = NEVER_NS;
    if (strcmp(written->max_ahead, "off") != 0 && strcmp(written->max_ahead, "false") != 0 &&
        parse_duration(written->max_ahead, &written->time.max_ahead_ns))
        return node_error(spate_node_find(node, "max_ahead"), error,
                          "max_ahead: '%s' is neither 'off' nor a duration such as 1h", written->max_ahead);
    return 0;
}

static int bind_event_time(struct spate_plan *plan)
{
    struct error *error = plan->planner->error;
    struct written_time written = {.field = "", .max_ahead = ""};
    if (read_time(plan, &written) != 0)
        return ERROR_INVALID;
    struct plan_stream *stream = &plan->kept_streams[SPATE_DEFAULT_STREAM];
    const spate_node *name = spate_node_find(plan->declaration->time, "field");
    int field = spate_schema_find(&stream->schema, written.field);
    if (field < 0) {
        node_format_error(name, error, "it emits no field '%s' to take the time from", written.field);
        fields_suggest(&stream->schema, written.field, error);
        return ERROR_INVALID;
    }
    if (stream->schema.fields[field].type != SPATE_TIME)
        return node_error(name, error, "event time needs a field of type time, but '%s' is %s", written.field,
                          field_type_text(&stream->schema.fields[field]).text);
    plan->planned->time = written.time;
    plan->planned->time.field = field;
    stream->has_times = true;
    return 0;
}

static struct plan_input *input_at(const struct plan_operator *planned, uint32_t index)
{
    return (struct plan_input *)&planned->inputs[index];
}

static bool brings_times(const struct planner *planner, const struct plan_input *input)
{
    return !input->is_table && planner->operators[input->from].streams[input->stream].has_times;
}

/* Broadcast inputs, such as rules, count only if there are no others, and tables never. */
bool spate_plan_has_event_time(const spate_plan *plan)
{
    const struct plan_operator *planned = plan->planned;
    bool has_main_input = false, all_have_times = true, main_have_times = true;
    for (uint32_t i = 0; i < planned->input_count; i++) {
        const struct plan_input *input = &planned->inputs[i];
        all_have_times &= brings_times(plan->planner, input);
        if (input->grouping != GROUPING_ALL && !input->is_table) {
            has_main_input = true;
            main_have_times &= brings_times(plan->planner, input);
        }
    }
    return planned->input_count == 0 ? plan->declaration->time != NULL
           : has_main_input          ? main_have_times
                                     : all_have_times;
}

bool plan_is_time_field(const spate_plan *plan, const char *name)
{
    const struct plan_operator *operators = plan->planner->operators;
    bool is_upstream[PLAN_MAX_OPERATORS] = {0};
    is_upstream[plan->declaration->index] = spate_plan_has_event_time(plan);
    for (uint32_t index = plan->declaration->index + 1; index-- > 0;) {
        const struct plan_operator *planned = &operators[index];
        if (!is_upstream[index])
            continue;
        if (planned->time.field >= 0 &&
            strcmp(planned->streams[SPATE_DEFAULT_STREAM].schema.fields[planned->time.field].name, name) == 0)
            return true;
        for (uint32_t i = 0; i < planned->input_count; i++)
            is_upstream[planned->inputs[i].from] |=
                planned->inputs[i].holds_time || index == plan->declaration->index;
    }
    return false;
}

void plan_keep_editions(spate_plan *plan)
{
    plan->planned->keeps_editions = true;
}

static void inherit_loading(struct spate_plan *plan)
{
    struct plan_operator *planned = plan->planned;
    planned->loads = !planned->is_finite;
    planned->keeps_editions &= planned->input_count == 1;
    for (uint32_t i = 0; i < planned->input_count; i++) {
        const struct plan_operator *from = &plan->planner->operators[planned->inputs[i].from];
        planned->loads &= from->loads || from->is_finite;
        planned->keeps_editions &= from->keeps_editions;
    }
}

int time_settle(struct spate_plan *plan)
{
    struct plan_operator *planned = plan->planned;
    if (planned->descriptor.kind == SPATE_KIND_SPOUT)
        return plan->declaration->time ? bind_event_time(plan) : 0;
    bool has_times = spate_plan_has_event_time(plan);
    for (uint32_t i = 0; i < plan->stream_count; i++)
        plan->kept_streams[i].has_times = has_times;
    planned->is_finite = true;
    for (uint32_t i = 0; i < planned->input_count; i++) {
        input_at(planned, i)->holds_time = has_times && brings_times(plan->planner, &planned->inputs[i]);
        planned->is_finite &= plan->planner->operators[planned->inputs[i].from].is_finite;
    }
    inherit_loading(plan);
    return 0;
}

/* Falling back on the clock for all would quietly ignore the `time` of some. */
static int check_inputs_agree(spate_plan *plan)
{
    for (uint32_t i = 0; !spate_plan_has_event_time(plan) && i < plan->planned->input_count; i++) {
        const struct plan_input *input = &plan->planned->inputs[i];
        if (brings_times(plan->planner, input) && input->grouping != GROUPING_ALL)
            return spate_plan_error(
                plan, plan->declaration->inputs[i].node,
                "'%s' has event time, but another input has none; give every spout before it a "
                "'time', or none",
                plan->declaration->inputs[i].reference);
    }
    return SPATE_OK;
}

int spate_plan_late_stream(spate_plan *plan, bool diverts)
{
    static const spate_field shared_fields[] = {[LATE_INPUT] = {"input", SPATE_STRING, NULL},
                                                [LATE_TIME] = {"time", SPATE_TIME, NULL},
                                                [LATE_ROW] = {"row", SPATE_JSON, NULL}};
    const spate_schema *schema = plan->planned->descriptor.flags & SPATE_SEPARATE_INPUTS
                                     ? &(const spate_schema){COUNT_OF(shared_fields), shared_fields}
                                     : spate_plan_input(plan, 0);
    int stream = spate_plan_add_stream(plan, "late");
    if (stream < 0 || (diverts && check_inputs_agree(plan)))
        return SPATE_FAILED;
    plan->planned->late_stream = (uint32_t)stream;
    plan->planned->diverts_late_rows = diverts;
    return spate_plan_add_fields(plan, (uint32_t)stream, schema);
}

uint32_t spate_plan_most_tasks(const spate_plan *plan)
{
    const struct declaration *declaration = plan->declaration;
    return declaration->scale ? declaration->scale_maximum : (uint32_t)MAX_OF(declaration->parallelism, 1);
}

/* ---- Tables ---- */

void spate_plan_finite(spate_plan *plan)
{
    plan->planned->is_finite = true;
}

void spate_plan_loads(spate_plan *plan)
{
    plan->planned->loads = plan->planned->keeps_editions = true;
}

bool spate_plan_table_input(spate_plan *plan, uint32_t index)
{
    if (index >= plan->planned->input_count) {
        spate_plan_error(plan, NULL, "it takes input %u as a table, which it does not have", index);
        return false;
    }
    struct plan_input *input = input_at(plan->planned, index);
    input->is_table = true;
    const struct plan_operator *from = &plan->planner->operators[input->from];
    return input->is_awaited_table = from->is_finite || (from->loads && plan->planned->descriptor.on_table);
}

/* An input must not wait if it comes from anything that also feeds a table, since the wait would reach back
 * there and keep that table from ending. */
void tables_settle(struct planner *planner)
{
    uint32_t count = planner->plan.operator_count;
    bool *is_tied = memory_new(count, sizeof *is_tied);
    for (uint32_t index = count; index-- > 0;) {
        for (uint32_t i = 0; i < planner->operators[index].input_count; i++) {
            const struct plan_input *input = &planner->operators[index].inputs[i];
            is_tied[input->from] |= is_tied[index] || input->is_awaited_table;
        }
    }
    for (uint32_t index = 0; index < count; index++) {
        for (uint32_t i = 0; i < planner->operators[index].input_count; i++) {
            struct plan_input *input = input_at(&planner->operators[index], i);
            input->waits_for_tables = !is_tied[input->from];
            is_tied[index] |= is_tied[input->from];
        }
    }
    free(is_tied);
}
