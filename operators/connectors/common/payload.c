/* The options of payloads. */
#include "operators/connectors/common/payload.h"

#include "engine/base/error.h"
#include "engine/config/fields.h"

static int find_kind(spate_plan *plan, const struct payload_options *options, const spate_node *name,
                     uint32_t *kind)
{
    const char *text = spate_node_text(name);
    for (*kind = 0; text && *kind < options->kind_count; ++*kind) {
        if (strcmp(options->kinds[*kind].name, text) == 0)
            return SPATE_OK;
    }
    struct buffer list = {0};
    for (uint32_t i = 0; i < options->kind_count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", options->kinds[i].name);
    spate_plan_error(plan, name, "unknown kind of metadata '%s'; there is: %s", text ? text : "",
                     buffer_text(&list));
    buffer_fini(&list);
    return SPATE_FAILED;
}

static int plan_metadata(spate_plan *plan, struct payload_options *options)
{
    const spate_node *map = options->metadata;
    if (spate_node_kind_of(map) != SPATE_NODE_MAP)
        return spate_plan_error(plan, map, "`metadata` gives each field a kind, as in {source: %s}",
                                options->kinds[0].name);
    options->metadata_count = spate_node_count(map);
    options->metadata_kinds = spate_plan_alloc(plan, options->metadata_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < options->metadata_count; i++) {
        const spate_node *field = spate_node_key_at(map, i);
        if (find_kind(plan, options, spate_node_at(map, i), &options->metadata_kinds[i]) ||
            spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, spate_node_text(field),
                                 options->kinds[options->metadata_kinds[i]].type, field) == SPATE_FAILED)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int payload_plan_reading(spate_plan *plan, struct payload_options *options, const struct metadata_kind *kinds)
{
    struct format_options *format = &options->format;
    bool is_text = options->whole || format->fields.count == 0 ||
                   (format->fields.count == 1 && strcmp(format->fields.fields[0].name, "line") == 0);
    if (format_plan_reading(plan, format, is_text ? NULL : ".jsonl"))
        return SPATE_FAILED;
    if (options->whole && format->format != FORMAT_TEXT)
        return spate_plan_error(plan, spate_plan_option(plan, "whole"), "`whole` is for `format: text`");
    /* Guessed from one message, it would make the reading of the others depend on which came first. */
    if (!format->delimiter && !format->header)
        format->delimiter = ",";
    options->kinds = kinds;
    while (kinds[options->kind_count].name)
        options->kind_count++;
    assert(options->kind_count > 0 && options->kind_count <= PAYLOAD_MAX_KINDS);
    return options->metadata ? plan_metadata(plan, options) : SPATE_OK;
}

bool payload_wants(const struct payload_options *options, uint32_t kind)
{
    for (uint32_t i = 0; i < options->metadata_count; i++) {
        if (options->metadata_kinds[i] == kind)
            return true;
    }
    return false;
}

static int find_kept_field(spate_plan *plan, const spate_schema *kept, const spate_node *name,
                           uint32_t *field)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    const char *text = spate_node_text(name) ? spate_node_text(name) : "";
    int found = spate_schema_find(input, text);
    if (found < 0) {
        struct error error;
        error_format(&error, ERROR_INVALID, "the input has no field '%s'", text);
        fields_suggest(input, text, &error);
        return spate_plan_error(plan, name, "%s", error.message);
    }
    *field = (uint32_t)found;
    return spate_schema_find(kept, text) < 0 ? SPATE_OK
                                             : spate_plan_error(plan, name, "`keep` has '%s' twice", text);
}

static int plan_keep(spate_plan *plan, struct payload_options *options)
{
    const spate_node *list = options->keep;
    if (options->format.format == FORMAT_SEALED)
        return spate_plan_error(plan, list, "`keep` does not apply to the format sealed; use a `map`");
    if (spate_node_kind_of(list) != SPATE_NODE_LIST || spate_node_count(list) == 0)
        return spate_plan_error(plan, list, "`keep` is a list of fields, as in [zone, fare]");
    spate_field *fields = spate_plan_alloc(plan, spate_node_count(list) * sizeof *fields);
    options->kept_fields = spate_plan_alloc(plan, spate_node_count(list) * sizeof(uint32_t));
    spate_schema kept = {0, fields};
    for (; kept.count < spate_node_count(list); kept.count++) {
        uint32_t *field = &options->kept_fields[kept.count];
        if (find_kept_field(plan, &kept, spate_node_at(list, kept.count), field))
            return SPATE_FAILED;
        fields[kept.count] = options->format.fields.fields[*field];
    }
    options->format.fields = kept;
    return SPATE_OK;
}

int payload_plan_writing(spate_plan *plan, struct payload_options *options)
{
    if (format_plan_writing(plan, &options->format, ".jsonl"))
        return SPATE_FAILED;
    return options->keep ? plan_keep(plan, options) : SPATE_OK;
}
