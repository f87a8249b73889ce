/* Says what a worker learns of the rows if it runs a stage. */
#include "engine/base/buffer.h"
#include "engine/topology/planner.h"

enum {
    MAX_LISTED_BYTES = 60, /* of the names under one scheme, so that all schemes fit in a message */
    IN_THE_CLEAR = SCHEME_COUNT,
};

struct field_names {
    const char *listed[MAX_LISTED_BYTES];
    size_t count, bytes;
    bool has_more;
};

static void add_name(struct field_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->listed[i], name) == 0)
            return;
    }
    size_t bytes = names->bytes + strlen(name) + strlen(", ");
    if (bytes > MAX_LISTED_BYTES) {
        names->has_more = true;
        return;
    }
    names->listed[names->count++] = name;
    names->bytes = bytes;
}

static void add_fields(struct field_names *by_scheme, const spate_schema *schema)
{
    for (uint32_t i = 0; i < schema->count; i++) {
        const spate_field *field = &schema->fields[i];
        if (!field_is_origin(field))
            add_name(&by_scheme[field->seal ? (int)field->seal->scheme : IN_THE_CLEAR], field->name);
    }
}

static void append_names(struct buffer *text, const struct field_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(text, "%s%s", i ? ", " : "", names->listed[i]);
    if (names->has_more)
        buffer_append_text(text, names->count ? " and more" : "some fields");
}

char *exposure_describe(struct planner *planner, const struct plan_operator *first)
{
    if (first->is_protected)
        return arena_text(&planner->arena, "protected fields in the clear, and any key that it uses");
    /* Whole streams, since the fields that an operator ignores may reach its worker too. */
    struct field_names by_scheme[IN_THE_CLEAR + 1] = {0};
    for (uint32_t i = 0; i < first->input_count; i++)
        add_fields(by_scheme,
                   &planner->operators[first->inputs[i].from].streams[first->inputs[i].stream].schema);
    if (first->input_count == 0)
        add_fields(by_scheme, &first->streams[SPATE_DEFAULT_STREAM].schema);

    struct buffer text = {0};
    for (int scheme = 0; scheme <= IN_THE_CLEAR; scheme++) {
        if (by_scheme[scheme].count == 0 && !by_scheme[scheme].has_more)
            continue;
        buffer_printf(&text, "%s%s", text.size ? "; " : "",
                      scheme == IN_THE_CLEAR ? "in the clear: " : "of ");
        append_names(&text, &by_scheme[scheme]);
        if (scheme != IN_THE_CLEAR)
            buffer_printf(&text, " (%s): %s", scheme_name((enum scheme)scheme),
                          scheme_leakage((enum scheme)scheme));
    }
    char *exposure = text.size ? arena_text(&planner->arena, buffer_text(&text)) : NULL;
    buffer_fini(&text);
    return exposure;
}
