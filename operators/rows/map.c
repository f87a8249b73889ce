/* map: computes, replaces, drops and reorders fields. */
#include <string.h>

#include "engine/base/suggest.h"
#include "engine/topology/editions.h"
#include "engine/topology/queries.h"
#include "engine/topology/sealing.h"
#include "operators/common/expressions.h"

/* A field of the input, or of `set`. */
struct map_field {
    const char *name;
    spate_type type;
    const struct spate_seal *seal;
    const spate_node *named_at;
    struct expr *value; /* NULL for an input field that passes through; it has the same index there */
};

struct map_options {
    const spate_node *set, *keep;
    struct map_field *fields;
    uint32_t field_count;
    uint32_t *outputs; /* indexes into `fields` */
    uint32_t output_count;
};

static const spate_option option_table[] = {
    {"set", SPATE_OPTION_NODE, offsetof(struct map_options, set), .choices = "{name: expression}",
     .help = "Fields to add or replace; every expression sees the input row."},
    {"keep", SPATE_OPTION_NODE, offsetof(struct map_options, keep), .choices = "[name]",
     .help = "The fields to emit, in this order; all of them if left out."},
    {0},
};

static uint32_t find_field(const struct map_options *options, const char *name)
{
    uint32_t index = 0;
    while (index < options->field_count && strcmp(options->fields[index].name, name) != 0)
        index++;
    return index;
}

static int plan_fields(spate_plan *plan, struct map_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    if (options->set && plan_expression_map(plan, options->set, "set"))
        return SPATE_FAILED;
    uint32_t set_count = options->set ? spate_node_count(options->set) : 0;
    options->fields = spate_plan_alloc(plan, (input->count + set_count) * sizeof *options->fields);
    for (uint32_t i = 0; i < input->count; i++)
        options->fields[options->field_count++] = (struct map_field){
            .name = input->fields[i].name, .type = input->fields[i].type, .seal = input->fields[i].seal};

    for (uint32_t i = 0; i < set_count; i++) {
        const spate_node *key = spate_node_key_at(options->set, i);
        uint32_t index = find_field(options, spate_node_text(key));
        struct map_field *field = &options->fields[index];
        if (index < input->count && field_is_origin(&input->fields[index]))
            return spate_plan_error(plan, key, "'%s' says who sealed a row, and cannot be set", field->name);
        if (plan_expression(plan, spate_node_at(options->set, i), input, NULL, &field->value))
            return SPATE_FAILED;
        plan_doubt_pairs(plan, field->value);
        if (index < options->field_count)
            expr_settle_type(field->value, field->type);
        else
            options->field_count++;
        field->name = spate_node_text(key);
        field->type = expr_type(field->value);
        field->seal = expr_seal(field->value) == &origin_seal ? NULL : expr_seal(field->value);
        field->named_at = key;
    }
    return SPATE_OK;
}

static int add_output(spate_plan *plan, struct map_options *options, uint32_t index, const spate_node *where)
{
    const struct map_field *field = &options->fields[index];
    options->outputs[options->output_count++] = index;
    return plan_add_field(plan, SPATE_DEFAULT_STREAM, (spate_field){field->name, field->type, field->seal},
                          where);
}

/* Keys and policies go by them, so they stay for as long as anything needs those. */
static int keep_origins(spate_plan *plan, struct map_options *options)
{
    bool is_kept[SPATE_MAX_FIELDS + 1] = {0}, are_needed = plan_consumers(plan, NULL, 0) > 0;
    for (uint32_t i = 0; i < options->output_count; i++) {
        const struct spate_seal *seal = options->fields[options->outputs[i]].seal;
        is_kept[MIN_OF(options->outputs[i], SPATE_MAX_FIELDS)] = true;
        are_needed |= seal && seal->form != SEAL_ORIGIN;
    }
    const spate_schema *input = spate_plan_input(plan, 0);
    for (uint32_t i = 0; are_needed && i < input->count; i++) {
        if (field_is_origin(&input->fields[i]) && !is_kept[i] && add_output(plan, options, i, NULL))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int keep_field(spate_plan *plan, struct map_options *options, const spate_node *entry)
{
    const char *name = spate_node_text(entry);
    if (!name)
        return spate_plan_error(plan, entry, "'keep' must be a list of field names");
    uint32_t index = find_field(options, name);
    if (index < options->field_count)
        return add_output(plan, options, index, entry);

    struct suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; i < options->field_count; i++)
        suggestion_offer(&suggestion, options->fields[i].name);
    struct error error;
    error_format(&error, ERROR_INVALID, "unknown field '%s' in 'keep'", name);
    suggestion_append(&suggestion, &error);
    return spate_plan_error(plan, entry, "%s", error.message);
}

static int plan(spate_plan *plan, void *target)
{
    struct map_options *options = target;
    plan_keep_editions(plan);
    if (!options->set && !options->keep)
        return spate_plan_error(plan, NULL, "map needs 'set', 'keep' or both");
    if (plan_fields(plan, options))
        return SPATE_FAILED;

    const spate_node *keep = options->keep;
    bool is_list = keep && spate_node_kind_of(keep) == SPATE_NODE_LIST;
    uint32_t count = is_list ? spate_node_count(keep) : keep ? 1 : options->field_count;
    if (!count)
        return spate_plan_error(plan, keep, "'keep' must name at least one field");
    options->outputs = spate_plan_alloc(plan, (count + options->field_count) * sizeof *options->outputs);
    for (uint32_t i = 0; i < count; i++) {
        if (keep ? keep_field(plan, options, is_list ? spate_node_at(keep, i) : keep)
                 : add_output(plan, options, i, options->fields[i].named_at))
            return SPATE_FAILED;
    }
    return keep_origins(plan, options);
}

static void release(void *target)
{
    struct map_options *options = target;
    for (uint32_t i = 0; i < options->field_count; i++)
        expr_free(options->fields[i].value);
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct map_options *options = spate_options(task);
    struct expr_run run = {.now = spate_now(task)};
    spate_batch *output = spate_batch_new(options->output_count, batch->rows);
    output->times = spate_column_ref(batch->times);
    for (uint32_t i = 0; i < options->output_count; i++) {
        uint32_t index = options->outputs[i];
        const struct expr *value = options->fields[index].value;
        output->columns[i] =
            value ? expr_evaluate(value, batch, &run) : spate_column_ref(batch->columns[index]);
    }
    if (run.too_large && batch->rows > 1) {
        spate_batch_unref(output);
        expr_run_fini(&run);
        return execute_in_halves(task, batch, execute_batch);
    }
    int status = reject_failed_rows(task, batch, &run);
    if (status)
        spate_batch_unref(output);
    else
        status = emit_good_rows(task, output, &run);
    expr_run_fini(&run);
    return status;
}

SPATE_BOLT(map, .summary = "Computes, replaces and drops fields",
           .emits = "its input with `set` applied, then only `keep` if that is given",
           .options = option_table, .options_size = sizeof(struct map_options), .plan = plan,
           .release = release, .execute_batch = execute_batch);
