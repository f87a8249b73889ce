#include "operators/confidential/decrypt_options.h"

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

static int plan_fields(spate_plan *plan, struct decrypt_options *options)
{
    const spate_schema *input = options->input = spate_plan_input(plan, 0);
    spate_field *opened = spate_plan_alloc(plan, input->count * sizeof *opened);
    options->opened = (spate_schema){input->count, opened};
    options->origins = new_list(plan);
    options->outputs = new_list(plan);
    for (uint32_t i = 0; i < input->count; i++) {
        opened[i] = (spate_field){input->fields[i].name, plain_type(&input->fields[i]), NULL};
        if (field_is_origin(&input->fields[i])) {
            options->origins.fields[options->origins.count++] = i;
            continue;
        }
        options->outputs.fields[options->outputs.count++] = i;
        if (plan_add_field(plan, SPATE_DEFAULT_STREAM, opened[i], NULL))
            return SPATE_FAILED;
    }
    if (options->origins.count == 0)
        return spate_plan_error(plan, NULL,
                                "its input is not sealed: it has no field such as '" ORIGIN_FIELD
                                "', which `encrypt` and a sealed `read` add");
    return SPATE_OK;
}

int decrypt_plan(spate_plan *plan, void *untyped)
{
    struct decrypt_options *options = untyped;
    options->name = plan_operator_name(plan);
    spate_plan_path(plan, options->key_path, SPATE_PATH_READ);
    plan_clear_lineage(plan);
    return plan_providers(plan, options) || plan_fields(plan, options) ? SPATE_FAILED : SPATE_OK;
}
