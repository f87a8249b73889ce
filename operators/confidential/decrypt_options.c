#include "operators/confidential/decrypt_options.h"

#include "engine/topology/queries.h"

#include "operators/common/stored_row.h"

#define AT(member) offsetof(struct decrypt_options, member)

const spate_option decrypt_option_table[] = {
    {"key", SPATE_OPTION_PATH, AT(key_path), .flags = SPATE_OPTION_REQUIRED,
     .help = "The consumer's key file. It is read on the worker, and never shipped."},
    {"providers", SPATE_OPTION_NODE, AT(providers_node), .flags = SPATE_OPTION_REQUIRED, .choices = "[path]",
     .help = "The .pub files of the providers that it trusts; the rows of any other signer are rejected."},
    {"accept", SPATE_OPTION_NODE, AT(accept_node), .choices = "expression",
     .help = "A condition over `provider`, `stream` and `time`; other rows are not sent to it."},
    {0},
};

static int plan_providers(spate_plan *plan, struct decrypt_options *options)
{
    const spate_node *list = options->providers_node;
    bool is_list = spate_node_kind_of(list) == SPATE_NODE_LIST && spate_node_count(list) > 0;
    options->provider_count = is_list ? spate_node_count(list) : 1;
    options->provider_paths = spate_plan_alloc(plan, options->provider_count * sizeof(char *));
    for (uint32_t i = 0; i < options->provider_count; i++) {
        const spate_node *node = is_list ? spate_node_at(list, i) : list;
        if (!spate_node_text(node) || !*spate_node_text(node))
            return spate_plan_error(
                plan, node, "'providers' lists the .pub files that it trusts, as in [clinic.key.pub]");
        options->provider_paths[i] = plan_node_path(plan, node);
        spate_plan_path(plan, options->provider_paths[i], SPATE_PATH_READ);
    }
    return SPATE_OK;
}

static struct field_list new_list(spate_plan *plan)
{
    return (struct field_list){0,
                               spate_plan_alloc(plan, spate_plan_input(plan, 0)->count * sizeof(uint32_t))};
}

static spate_type plain_type(const spate_field *field)
{
    return !field_is_encrypted(field)          ? field->type
           : field->seal->form == SEAL_AVERAGE ? SPATE_FLOAT
                                               : field->seal->type;
}

static bool has_role(const struct decrypt_options *options, uint32_t field, enum part_role role)
{
    return options->lineage.parts && options->lineage.parts->fields[field].role == role;
}

static int plan_lineage(spate_plan *plan, struct decrypt_options *options)
{
    uint32_t input_count = spate_plan_input_count(plan);
    for (uint32_t i = 0; i < input_count; i++) {
        const struct lineage *lineage = plan_input_lineage(plan, i);
        if (!lineage)
            continue;
        if (lineage->parts && input_count > 1)
            return spate_plan_error(plan, NULL,
                                    "'%s' gives parts of results, which it merges only if that is its one "
                                    "input; give each input its own `decrypt`",
                                    spate_plan_input_name(plan, i));
        uint32_t count = options->lineage.doubt_count;
        struct doubt *doubts = spate_plan_alloc(plan, (count + lineage->doubt_count) * sizeof *doubts);
        for (uint32_t at = 0; at < count + lineage->doubt_count; at++)
            doubts[at] = at < count ? options->lineage.doubts[at] : lineage->doubts[at - count];
        options->lineage = (struct lineage){lineage->parts, count + lineage->doubt_count, doubts};
        options->has_lineage = true;
    }
    options->merges = options->lineage.parts && options->lineage.parts->arrival != PARTS_UNMERGED;
    options->sources = plan_sealed_sources(plan);
    plan_clear_lineage(plan);
    return SPATE_OK;
}

static int plan_fields(spate_plan *plan, struct decrypt_options *options)
{
    const spate_schema *input = options->input = spate_plan_input(plan, 0);
    spate_field *opened = spate_plan_alloc(plan, input->count * sizeof *opened);
    options->opened = (spate_schema){input->count, opened};
    options->origins = new_list(plan);
    options->outputs = new_list(plan);
    for (uint32_t i = 0; i < input->count; i++) {
        const spate_field *field = &input->fields[i];
        opened[i] = (spate_field){field->name, plain_type(field), NULL};
        if (field_is_origin(field))
            options->origins.fields[options->origins.count++] = i;
        if (field_is_origin(field) || has_role(options, i, PART_WEIGHT))
            continue;
        options->outputs.fields[options->outputs.count++] = i;
        if (plan_add_field(plan, SPATE_DEFAULT_STREAM, opened[i], NULL))
            return SPATE_FAILED;
        if (options->merges && field->seal &&
            (has_role(options, i, PART_SUM) || has_role(options, i, PART_AVERAGE)))
            opened[i].type = SPATE_BYTES;
    }
    if (options->origins.count == 0)
        return spate_plan_error(plan, NULL,
                                "its input is not sealed: it has no field such as '" ORIGIN_FIELD
                                "', which `encrypt` and a sealed `read` add");
    if (options->has_lineage && spate_schema_find(input, "partial") >= 0)
        return spate_plan_error(plan, NULL,
                                "its input has a field 'partial' already; give that another name");
    return options->has_lineage
               ? spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "partial", SPATE_BOOL, NULL)
               : SPATE_OK;
}

/* As `top` orders plaintext: by `by`, and then by the other fields. The origins and the rank within a part
 * come last, where they order only rows that are the same once those are gone. */
static void plan_ranking(spate_plan *plan, struct decrypt_options *options)
{
    const struct parts *parts = options->lineage.parts;
    uint32_t width = options->input->count, count = 0;
    struct sort_field *order = spate_plan_alloc(plan, width * sizeof *order);
    bool *is_placed = spate_plan_alloc(plan, width);
    for (; count < parts->order_count; count++) {
        order[count] = (struct sort_field){.field = parts->order[count].field,
                                           .is_descending = parts->order[count].is_descending};
        is_placed[order[count].field] = true;
    }
    for (int is_last = 0; is_last <= 1; is_last++) {
        for (uint32_t field = 0; field < width; field++) {
            if (!is_placed[field] &&
                (has_role(options, field, PART_ORIGIN) || has_role(options, field, PART_RANK)) == is_last)
                order[count++].field = field;
        }
    }
    options->ranking = (struct top_options){.n = parts->limit,
                                            .keeps_ties = parts->ranks_ties,
                                            .emit = TOP_EMIT_END,
                                            .width = width,
                                            .order = order,
                                            .by_count = parts->order_count};
}

static void plan_layout(spate_plan *plan, const struct decrypt_options *options)
{
    const struct parts *parts = options->lineage.parts;
    struct buffer layout = {0};
    buffer_printf(&layout, "parts of kind %d with the roles ", (int)parts->arrival);
    for (uint32_t i = 0; i < options->input->count; i++)
        buffer_printf(&layout, "%d, ", (int)parts->fields[i].role);
    for (uint32_t i = 0; i < parts->order_count; i++)
        buffer_printf(&layout, "by %s%s, ", options->input->fields[parts->order[i].field].name,
                      parts->order[i].is_descending ? " desc" : "");
    buffer_append_text(&layout, "of ");
    stored_row_describe(options->input, &layout);
    spate_plan_state_layout(plan, buffer_text(&layout));
    buffer_fini(&layout);
}

static int plan_merging(spate_plan *plan, struct decrypt_options *options)
{
    assert(options->lineage.parts);
    if (spate_plan_key(plan)->count > 0)
        return spate_plan_error(plan, NULL,
                                "it merges the results of '%s' by their opened keys, so it takes no 'key'",
                                spate_plan_input_name(plan, 0));
    spate_plan_single_task(plan, "it merges results, whose parts have different ciphertexts for one key");
    options->grouping.order = spate_plan_alloc(plan, options->input->count * sizeof *options->grouping.order);
    for (uint32_t field = 0; field < options->input->count; field++) {
        if (has_role(options, field, PART_GROUP))
            options->grouping.order[options->grouping.by_count++].field = field;
        options->has_unmergeable |=
            has_role(options, field, PART_DISTINCT) || has_role(options, field, PART_UNMERGEABLE);
    }
    if (options->lineage.parts->order_count > 0)
        plan_ranking(plan, options);
    plan_layout(plan, options);
    return SPATE_OK;
}

int decrypt_plan(spate_plan *plan, void *untyped)
{
    struct decrypt_options *options = untyped;
    options->name = plan_operator_name(plan);
    options->queries = plan_queries(plan, &options->query_count);
    spate_plan_path(plan, options->key_path, SPATE_PATH_READ);
    if (plan_providers(plan, options) || plan_lineage(plan, options) || plan_fields(plan, options))
        return SPATE_FAILED;
    if (!options->merges)
        spate_plan_no_timers(plan);
    return options->merges ? plan_merging(plan, options) : SPATE_OK;
}
