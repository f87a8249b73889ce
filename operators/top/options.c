#include "operators/top/options.h"

#include <inttypes.h>
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/base/suggest.h"
#include "engine/base/units.h"
#include "engine/topology/sealing.h"
#include "operators/common/stored_row.h"
#include "operators/top/sieve.h"

#define AT(member) .offset = offsetof(struct top_options, member)

const spate_option top_option_table[] = {
    {"n", SPATE_OPTION_INT, AT(n), .minimum = "1", .maximum = "100000", .flags = SPATE_OPTION_REQUIRED,
     .help = "How many rows to keep for each key, or in all without a `key`."},
    {"by", SPATE_OPTION_NODE, AT(by), .choices = "field, field desc, or a list of those",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "The order; nulls come last, and equal rows are ordered by their other fields, ascending."},
    {"ties", SPATE_OPTION_BOOL, AT(keeps_ties), .fallback = "false",
     .help = "Gives rows that are equal in `by` the same rank, and keeps all that tie for the last place."},
    {"window", SPATE_OPTION_NODE, AT(window_node), .choices = WINDOW_SHAPES,
     .help = "Ranks the rows of each window when it closes; after a windowed `aggregate`, tumble as often as "
             "its windows end."},
    {"bounds", SPATE_OPTION_BOOL, AT(has_bounds), .fallback = "false",
     .help = "Adds `window_start` and `window_end` after `rank`."},
    {"emit", SPATE_OPTION_STRING, AT(emit_text), .fallback = "each",
     .help = "Without a window: `each` row that enters the top, with its rank then; or the whole ranking, at "
             "the `end` or, given a duration, that often if it has changed."},
    {0},
};

/* Cuts a final " asc" or " desc" off the name, and returns whether it was the latter. */
static bool cut_direction(char *name)
{
    char *word = strrchr(name, ' ');
    if (!word || (strcasecmp(word, " asc") != 0 && strcasecmp(word, " desc") != 0))
        return false;
    bool is_descending = strcasecmp(word, " desc") == 0;
    while (word > name && word[-1] == ' ')
        word--;
    *word = '\0';
    return is_descending;
}

static bool is_in_order(const struct top_options *options, uint32_t count, uint32_t field)
{
    for (uint32_t i = 0; i < count; i++) {
        if (options->order[i].field == field)
            return true;
    }
    return false;
}

static int refuse_field(spate_plan *plan, const spate_node *node, const char *name)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    struct suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; i < input->count; i++)
        suggestion_offer(&suggestion, input->fields[i].name);
    struct error error;
    error_format(&error, ERROR_INVALID, "its input has no field '%s' to rank by", name);
    suggestion_append(&suggestion, &error);
    return spate_plan_error(plan, node, "%s%s", error.message,
                            strchr(name, ',') ? " (for several, write a list: [a desc, b])" : "");
}

static int plan_sort_field(spate_plan *plan, struct top_options *options, const spate_node *node)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    const char *text = spate_node_text(node);
    if (!text)
        return spate_plan_error(plan, node, "'by' is `field`, `field desc`, or a list of those");
    char *name = memcpy(spate_plan_alloc(plan, strlen(text) + 1), text, strlen(text) + 1);
    bool is_descending = spate_schema_find(input, name) < 0 && cut_direction(name);
    int field = spate_schema_find(input, name);
    if (field < 0)
        return refuse_field(plan, node, name);
    if (input->fields[field].type == SPATE_JSON)
        return spate_plan_error(plan, node, "'%s' is json, which has no order", name);
    if (is_in_order(options, options->by_count, (uint32_t)field))
        return spate_plan_error(plan, node, "'by' names '%s' twice", name);
    const struct spate_seal *seal = input->fields[field].seal;
    if (seal && (seal->form != SEAL_VALUE || seal->scheme != SCHEME_OPE))
        return plan_refuse_scheme(plan, node, "'by'", &input->fields[field], SCHEME_OPE);
    options->has_ope |= seal != NULL;
    options->order[options->by_count++] =
        (struct sort_field){(uint32_t)field, is_descending, seal != NULL, input->fields[field].type};
    return SPATE_OK;
}

static int plan_order(spate_plan *plan, struct top_options *options)
{
    options->order = spate_plan_alloc(plan, options->width * sizeof *options->order);
    bool is_list = spate_node_kind_of(options->by) == SPATE_NODE_LIST && spate_node_count(options->by) > 0;
    for (uint32_t i = 0; i < (is_list ? spate_node_count(options->by) : 1); i++) {
        if (plan_sort_field(plan, options, is_list ? spate_node_at(options->by, i) : options->by))
            return SPATE_FAILED;
    }
    for (uint32_t field = 0, count = options->by_count; field < options->width; field++) {
        if (!is_in_order(options, options->by_count, field))
            options->order[count++].field = field;
    }
    return SPATE_OK;
}

static int plan_emit(spate_plan *plan, struct top_options *options)
{
    const char *text = options->emit_text;
    const spate_node *node = spate_plan_option(plan, "emit");
    if (options->window_node)
        return node ? spate_plan_error(plan, node, "give either 'window' or 'emit', not both") : SPATE_OK;
    if (options->has_bounds)
        return spate_plan_error(plan, spate_plan_option(plan, "bounds"), "'bounds' needs a 'window'");
    options->emit = strcmp(text, "each") == 0  ? TOP_EMIT_EACH
                    : strcmp(text, "end") == 0 ? TOP_EMIT_END
                                               : TOP_EMIT_EVERY;
    if (options->emit != TOP_EMIT_EVERY)
        spate_plan_no_timers(plan);
    else if (parse_duration(text, &options->interval_ns) || options->interval_ns < MILLISECOND_NS)
        return spate_plan_error(plan, node, "'emit' is each, end, or a duration of at least 1ms, not '%s'",
                                text);
    return SPATE_OK;
}

static int plan_key(spate_plan *plan)
{
    spate_plan_keyed_state(plan);
    if (spate_plan_key(plan)->count == 0) {
        spate_plan_single_task(plan, "without a 'key' all of its rows are ranked together");
        return SPATE_OK;
    }
    for (uint32_t input = 0; input < spate_plan_input_count(plan); input++) {
        if (!spate_plan_key_fields(plan, input))
            return spate_plan_error(plan, NULL, "some of its inputs have a 'key', so all of them need one");
    }
    return SPATE_OK;
}

static int plan_fields(spate_plan *plan, const struct top_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    if (spate_schema_find(input, "rank") >= 0)
        return spate_plan_error(plan, NULL,
                                "its input has a field 'rank' already; leave that out with a map");
    if (spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, input) ||
        spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "rank", SPATE_INT, NULL))
        return SPATE_FAILED;
    return options->has_bounds ? window_plan_fields(plan, &options->window) : SPATE_OK;
}

/* ---- Sealed rows ---- */

static bool is_in_key(const spate_plan *plan, uint32_t field)
{
    for (uint32_t i = 0; i < spate_plan_key(plan)->count; i++) {
        if (spate_plan_key_fields(plan, 0)[i] == field)
            return true;
    }
    return false;
}

static void describe_parts(spate_plan *plan, const struct top_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    struct part_field *fields = spate_plan_alloc(plan, (options->width + 3) * sizeof *fields);
    for (uint32_t i = 0; i < options->width; i++)
        fields[i].role = field_is_origin(&input->fields[i]) ? PART_ORIGIN
                         : is_in_key(plan, i)               ? PART_GROUP
                                                            : PART_RANKED;
    fields[options->width].role = PART_RANK;
    fields[options->width + 1].role = fields[options->width + 2].role = PART_GROUP; /* with `bounds` */
    struct rank_order *order = spate_plan_alloc(plan, options->by_count * sizeof *order);
    for (uint32_t i = 0; i < options->by_count; i++)
        order[i] = (struct rank_order){options->order[i].field, options->order[i].is_descending};
    plan_set_parts(
        plan, &(struct parts){.fields = fields,
                              .arrival = options->emit == TOP_EMIT_END ? PARTS_AT_END : PARTS_BY_WATERMARK,
                              .horizon_ns = window_horizon(&options->window),
                              .order_count = options->by_count,
                              .order = order,
                              .limit = options->n,
                              .ranks_ties = options->keeps_ties && !options->forces_ties});
}

/* Plaintext breaks ties by a row's other fields. Where one is encrypted, only a `decrypt` that merges can. */
static int plan_sealed_ties(spate_plan *plan, struct top_options *options, bool merges)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    for (uint32_t i = options->by_count; i < options->width && !options->keeps_ties; i++) {
        const spate_field *field = &input->fields[options->order[i].field];
        if (!field_is_encrypted(field) || is_in_key(plan, options->order[i].field))
            continue;
        if (!merges || !plan_parts_reach_consumer(plan))
            return spate_plan_error(
                plan, NULL,
                "it cannot break ties by '%s', which is %s; set 'ties: true', leave that field out with a "
                "map, or let a `decrypt` read it under 'emit: end' or a window of event time",
                field->name, field_type_text(field).text);
        options->keeps_ties = options->forces_ties = true;
    }
    return SPATE_OK;
}

/* Ciphertexts compare only under one key, so each origin is ranked apart, and `decrypt` ranks them together.
 */
static int plan_sealed(spate_plan *plan, struct top_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    bool merges = options->emit == TOP_EMIT_END ||
                  (options->emit == TOP_EMIT_WINDOW && window_ignores_other_rows(&options->window));
    if (plan_sealed_ties(plan, options, merges))
        return SPATE_FAILED;
    plan_set_reach(plan, window_horizon(&options->window));
    if (!schema_has_origin(input) || !(options->has_ope || schema_has_ciphertext(spate_plan_key(plan)) ||
                                       plan_consumers(plan, NULL, 0) > 0))
        return SPATE_OK;
    if (plan_key_by_origins(plan))
        return SPATE_FAILED;
    if (merges)
        describe_parts(plan, options);
    else
        plan_add_doubt(plan, (struct doubt){.horizon_ns = INT64_MAX});
    return SPATE_OK;
}

/* ---- The whole ---- */

static void plan_layout(spate_plan *plan, const struct top_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    struct buffer layout = {0};
    buffer_printf(&layout, "the top %" PRId64 "%s by ", options->n, options->keeps_ties ? " with ties" : "");
    for (uint32_t i = 0; i < options->by_count; i++)
        buffer_printf(&layout, "%s%s, ", input->fields[options->order[i].field].name,
                      options->order[i].is_descending ? " desc" : "");
    if (options->emit == TOP_EMIT_WINDOW)
        window_describe(&options->window, &layout);
    else
        buffer_printf(&layout, "emit: %s",
                      options->emit == TOP_EMIT_EVERY ? "a duration" : options->emit_text);
    buffer_append_text(&layout, ", of ");
    stored_row_describe(input, &layout);
    spate_plan_state_layout(plan, buffer_text(&layout));
    buffer_fini(&layout);
}

int top_plan(spate_plan *plan, void *untyped)
{
    struct top_options *options = untyped;
    options->width = spate_plan_input(plan, 0)->count;
    if (plan_order(plan, options) || plan_emit(plan, options) || plan_key(plan) ||
        window_plan(plan, options->window_node, &options->window) || plan_fields(plan, options) ||
        plan_sealed(plan, options))
        return SPATE_FAILED;
    plan_layout(plan, options);
    sieve_plan(plan, options);
    return SPATE_OK;
}
