#include "operators/join/options.h"

#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/base/units.h"
#include "engine/topology/sealing.h"
#include "engine/topology/time_delay.h"
#include "operators/common/expressions.h"
#include "operators/common/stored_row.h"
#include "operators/join/sealed.h"

#define AT(member) .offset = offsetof(struct join_options, member)

const spate_option join_option_table[] = {
    {"within", SPATE_OPTION_STRING, AT(written.within),
     .help = "Pairs rows whose times are at most this duration apart, or with `forever` at any distance."},
    {"ttl", SPATE_OPTION_DURATION, AT(written.ttl_ns), .minimum = "1ms",
     .help = "With `within: forever`, how long a row is kept after it arrives, by the clock."},
    {"window", SPATE_OPTION_NODE, AT(written.window), .choices = "{tumble: D}",
     .help = "Pairs rows that fall in the same window."},
    {"table", SPATE_OPTION_STRING, AT(written.table),
     .help = "The input to keep as the latest row per key, in which the other's rows are looked up."},
    {"kind", SPATE_OPTION_CHOICE, AT(kind), .fallback = "inner", .choices = "inner|left",
     .help = "With `left`, a row of the first input that matches nothing is emitted with nulls."},
    {"where", SPATE_OPTION_NODE, AT(written.where), .choices = "expression",
     .help = "A condition over the fields of both inputs that a pair must also meet to match."},
    {0},
};

/* ---- Which rows meet ---- */

static int plan_within(spate_plan *plan, struct join_options *options)
{
    const spate_node *node = spate_plan_option(plan, "within");
    if (strcmp(options->written.within, "forever") == 0) {
        options->method = JOIN_FOREVER;
        options->clock = SPATE_PROCESSING_TIME;
        options->reach_ns = options->written.ttl_ns;
        if (options->reach_ns)
            return SPATE_OK;
        return spate_plan_error(
            plan, node, "'within: forever' needs a 'ttl', such as 1d, after which a row is forgotten");
    }
    if (parse_duration(options->written.within, &options->reach_ns))
        return spate_plan_error(plan, node, "within: '%s' is neither 'forever' nor a duration such as 10s",
                                options->written.within);
    options->method = JOIN_WITHIN;
    options->clock = spate_plan_has_event_time(plan) ? SPATE_EVENT_TIME : SPATE_PROCESSING_TIME;
    /* A row is known to have no match only once the watermark is that far past its time. */
    if (options->kind == JOIN_LEFT && options->clock == SPATE_EVENT_TIME)
        plan_delay_time(plan, options->reach_ns);
    return spate_plan_late_stream(plan, true);
}

static int plan_window(spate_plan *plan, struct join_options *options)
{
    if (window_plan(plan, options->written.window, &options->window))
        return SPATE_FAILED;
    options->method = JOIN_WINDOW;
    options->clock = options->window.clock;
    if (options->window.kind == WINDOW_TUMBLE)
        return SPATE_OK;
    return spate_plan_error(plan, options->written.window,
                            "a join takes only {tumble: D} as its window; to pair rows that are near each "
                            "other in time, use 'within'");
}

static int plan_table(spate_plan *plan, struct join_options *options)
{
    const spate_node *node = spate_plan_option(plan, "table");
    const char *left = spate_plan_input_name(plan, LEFT), *right = spate_plan_input_name(plan, RIGHT);
    options->method = JOIN_TABLE;
    options->table = strcmp(options->written.table, right) == 0 ? RIGHT : LEFT;
    if (options->table == LEFT && strcmp(options->written.table, left) != 0)
        return spate_plan_error(plan, node, "'table' must name one of the inputs, '%s' or '%s', not '%s'",
                                left, right, options->written.table);
    if (options->table == LEFT && options->kind == JOIN_LEFT)
        return spate_plan_error(plan, node,
                                "a left join keeps the rows of its first input, which cannot be the table; "
                                "list '%s' before '%s' in 'from'",
                                right, left);
    options->is_table_awaited = spate_plan_table_input(plan, options->table);
    spate_plan_no_timers(plan);
    return SPATE_OK;
}

static int plan_method(spate_plan *plan, struct join_options *options)
{
    if (!options->written.within + !options->written.window + !options->written.table != 2)
        return spate_plan_error(plan, NULL, "a join takes exactly one of 'within', 'window' and 'table'");
    if (options->written.within  ? plan_within(plan, options)
        : options->written.table ? plan_table(plan, options)
                                 : plan_window(plan, options))
        return SPATE_FAILED;
    if (options->written.ttl_ns && options->method != JOIN_FOREVER)
        return spate_plan_error(plan, spate_plan_option(plan, "ttl"),
                                "'ttl' goes only with 'within: forever'");
    return SPATE_OK;
}

/* ---- Keys and fields ---- */

static int plan_keys(spate_plan *plan, struct join_options *options)
{
    options->key_count = spate_plan_key(plan)->count;
    for (uint32_t i = 0; i < SIDE_COUNT; i++) {
        const char *grouping = spate_plan_input_grouping(plan, i);
        options->sides[i].key_fields = spate_plan_key_fields(plan, i);
        if (strcmp(grouping, "all") == 0 || strcmp(grouping, "partial-key") == 0)
            return spate_plan_error(plan, NULL,
                                    "a join keeps each key on one task, so '%s' cannot come by "
                                    "'grouping: %s'; give it just a 'key'",
                                    spate_plan_input_name(plan, i), grouping);
        if (!options->sides[i].key_fields && (options->key_count > 0 || !options->written.where))
            return spate_plan_error(
                plan, NULL, "its input '%s' needs a 'key' to be joined by%s", spate_plan_input_name(plan, i),
                options->key_count ? ", as the other has" : "; to try every pair instead, give a 'where'");
    }
    if (options->key_count == 0)
        spate_plan_single_task(plan, "it has no key");
    spate_plan_keyed_state(plan);
    return SPATE_OK;
}

/* Which part of the key a field of the input is, or -1. */
static int key_part(const struct join_options *options, const struct side *side, uint32_t field)
{
    for (uint32_t i = 0; i < options->key_count; i++) {
        if (side->key_fields[i] == field)
            return (int)i;
    }
    return -1;
}

/* Both inputs have origins of one name, which users did not choose. */
static const char *unused_origin_name(spate_plan *plan, const spate_schema *output)
{
    size_t size = sizeof ORIGIN_FIELD "_4294967295";
    char *name = spate_plan_alloc(plan, size);
    uint32_t number = 2;
    do
        snprintf(name, size, ORIGIN_FIELD "_%u", number++);
    while (spate_schema_find(output, name) >= 0 ||
           spate_schema_find(spate_plan_input(plan, RIGHT), name) >= 0);
    return name;
}

/* Appends the input's fields to `output`, whose `fields` are `all`. */
static int plan_side(spate_plan *plan, struct join_options *options, uint32_t index, spate_field *all,
                     spate_schema *output)
{
    const spate_schema *input = spate_plan_input(plan, index);
    struct side *side = &options->sides[index];
    uint32_t *fields = spate_plan_alloc(plan, input->count * sizeof *fields);
    side->fields = fields;
    side->first_output = output->count;
    side->schema.fields = all + output->count;
    for (uint32_t i = 0; i < input->count; i++) {
        int part = key_part(options, side, i);
        if (part >= 0 && index == RIGHT)
            continue;
        spate_field field = part >= 0 ? spate_plan_key(plan)->fields[part] : input->fields[i];
        if (field_is_origin(&field) && spate_schema_find(output, field.name) >= 0)
            field.name = unused_origin_name(plan, output);
        if (index == RIGHT && spate_schema_find(output, field.name) >= 0)
            return spate_plan_error(plan, NULL,
                                    "both inputs have a field '%s'; give one a 'prefix' in 'from', as in "
                                    "{op: %s, prefix: other_}",
                                    field.name, spate_plan_input_name(plan, RIGHT));
        if (plan_add_field(plan, SPATE_DEFAULT_STREAM, field, NULL))
            return SPATE_FAILED;
        fields[side->schema.count++] = i;
        all[output->count++] = field;
    }
    return SPATE_OK;
}

static int plan_fields(spate_plan *plan, struct join_options *options)
{
    size_t most = (size_t)spate_plan_input(plan, LEFT)->count + spate_plan_input(plan, RIGHT)->count;
    spate_field *all = spate_plan_alloc(plan, most * sizeof *all);
    spate_schema output = {.fields = all};
    if (plan_side(plan, options, LEFT, all, &output) || plan_side(plan, options, RIGHT, all, &output))
        return SPATE_FAILED;
    const spate_node *where = options->written.where;
    if (where && plan_expression(plan, where, &output, NULL, &options->condition))
        return SPATE_FAILED;
    if (where && !expr_settle_type(options->condition, SPATE_BOOL))
        return spate_plan_error(plan, where, "'where' must be a condition, of type bool, not %s",
                                spate_type_name(expr_type(options->condition)));
    return sealed_join_plan(plan, options, &output);
}

/* It leaves out what kept rows can outlive a change of, such as `where` and `ttl`. */
static void describe_state(spate_plan *plan, const struct join_options *options)
{
    struct buffer text = {0};
    if (options->method == JOIN_TABLE) {
        buffer_printf(&text, "a join whose %s input is %s table,",
                      options->table == LEFT ? "first" : "second",
                      options->is_table_awaited ? "an awaited" : "an endless");
    } else {
        buffer_printf(&text, "%s join in ", options->kind == JOIN_LEFT ? "a left" : "an inner");
        if (options->method == JOIN_WINDOW)
            window_describe(&options->window, &text);
        else if (options->clock == SPATE_EVENT_TIME)
            buffer_printf(&text, "event time, within %s,", format_duration(options->reach_ns).text);
        else
            buffer_append_text(&text, "processing time");
    }
    buffer_append_text(&text, " of (");
    stored_row_describe(&options->sides[LEFT].schema, &text);
    buffer_append_text(&text, ") and (");
    stored_row_describe(&options->sides[RIGHT].schema, &text);
    buffer_append_text(&text, ")");
    spate_plan_state_layout(plan, buffer_text(&text));
    buffer_fini(&text);
}

int join_plan(spate_plan *plan, void *target)
{
    struct join_options *options = target;
    if (spate_plan_input_count(plan) != SIDE_COUNT)
        return spate_plan_error(plan, NULL,
                                "a join takes two inputs, as in 'from: [orders, payments]', not %u",
                                spate_plan_input_count(plan));
    if (plan_method(plan, options) || plan_keys(plan, options) || plan_fields(plan, options))
        return SPATE_FAILED;
    describe_state(plan, options);
    return SPATE_OK;
}

void join_release(void *target)
{
    struct join_options *options = target;
    expr_free(options->condition);
    free(options->pairings);
}
