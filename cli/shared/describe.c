#include "cli/shared/describe.h"

#include "cli/output.h"
#include "engine/config/fields.h"
#include "engine/config/options.h"
#include "engine/crypto/seal.h"
#include "engine/topology/catalog.h"

static const char *kind_name(const spate_operator *descriptor)
{
    if (descriptor->flags & CATALOG_EITHER_KIND)
        return "spout or bolt";
    return descriptor->kind == SPATE_KIND_SPOUT ? "spout" : "bolt";
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static bool has_options(const spate_operator *descriptor)
{
    return descriptor->options && descriptor->options->name;
}

/* `quote` goes around what a user would type. */
static void append_values(struct buffer *text, const spate_option *option, const char *quote)
{
    if (option->type == SPATE_OPTION_CHOICE) {
        for (const char *choice = option->choices; choice;) {
            int size = (int)strcspn(choice, "|");
            buffer_printf(text, "%s%s%.*s%s", choice == option->choices ? "" : ", ", quote, size, choice,
                          quote);
            choice = choice[size] ? choice + size + 1 : NULL;
        }
    } else if (option->type == SPATE_OPTION_FIELDS) {
        buffer_printf(text, "%s{name: type}%s", quote, quote);
    } else if (option->type == SPATE_OPTION_NODE) {
        buffer_printf(text, "%s%s%s", quote, option->choices ? option->choices : "any", quote);
    } else {
        buffer_append_text(text, option_type_name(option->type));
    }
    if (option->minimum && option->maximum)
        buffer_printf(text, ", %s to %s", option->minimum, option->maximum);
    else if (option->minimum || option->maximum)
        buffer_printf(text, ", at %s %s", option->minimum ? "least" : "most",
                      option->minimum ? option->minimum : option->maximum);
    if (option->flags & SPATE_OPTION_SECRET)
        buffer_append_text(text, ", secret");
}

/* The default to show, or NULL. */
static const char *default_of(const spate_option *option)
{
    return option->flags & (SPATE_OPTION_REQUIRED | SPATE_OPTION_SECRET) ? NULL : option->fallback;
}

/* Prints a line for what it reads and for each stream, each after `bullet`. */
static void print_streams(const spate_operator *descriptor, const char *bullet, const char *quote,
                          FILE *stream)
{
    if (descriptor->inputs)
        fprintf(stream, "%sReads: %s%s%s\n", bullet, quote, descriptor->inputs, quote);
    if (descriptor->emits)
        fprintf(stream, "%sEmits: %s\n", bullet, descriptor->emits);
    else if (descriptor->outputs)
        fprintf(stream, "%sEmits: %s%s%s\n", bullet, quote, descriptor->outputs, quote);
    for (const spate_stream *named = descriptor->streams; named && named->name; named++)
        fprintf(stream, "%sEmits on %s: %s%s%s\n", bullet, named->name, quote, or_empty(named->fields),
                quote);
    if (descriptor->flags & SPATE_SINGLE_TASK)
        fprintf(stream, "%sRuns as one task\n", bullet);
}

/* ---- JSON ---- */

json_t *schema_json(const spate_schema *schema)
{
    json_t *fields = json_array();
    for (uint32_t i = 0; i < schema->count; i++)
        json_array_append_new(fields, json_pack("{s:o, s:s}", "name", json_text(schema->fields[i].name),
                                                "type", field_type_text(&schema->fields[i]).text));
    return fields;
}

static json_t *fields_json(const char *text)
{
    struct arena arena = {0};
    spate_schema schema;
    json_t *fields =
        text && fields_parse(text, &arena, &schema, NULL) == 0 ? schema_json(&schema) : json_null();
    arena_fini(&arena);
    return fields;
}

static json_t *option_json(const spate_option *option)
{
    struct buffer values = {0};
    append_values(&values, option, "");
    json_t *described = json_pack(
        "{s:o, s:s, s:o, s:b, s:b, s:o, s:o, s:o, s:o}", "name", json_text(option->name), "type",
        option_type_name(option->type), "values", json_text(buffer_text(&values)), "required",
        (int)(option->flags & SPATE_OPTION_REQUIRED), "secret", (int)(option->flags & SPATE_OPTION_SECRET),
        "default", json_text(default_of(option)), "minimum", json_text(option->minimum), "maximum",
        json_text(option->maximum), "help", json_text(option->help));
    json_object_set_new(described, "live", json_boolean(option->flags & SPATE_OPTION_LIVE));
    buffer_fini(&values);
    return described;
}

json_t *describe_as_json(const spate_operator *descriptor)
{
    json_t *options = json_array(), *streams = json_object();
    for (const spate_option *option = descriptor->options; option && option->name; option++)
        json_array_append_new(options, option_json(option));
    for (const spate_stream *named = descriptor->streams; named && named->name; named++)
        json_object_set_new(streams, named->name, fields_json(named->fields));
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "name", json_text(descriptor->name), "kind",
                     kind_name(descriptor), "summary", json_text(descriptor->summary), "inputs",
                     fields_json(descriptor->inputs), "outputs", fields_json(descriptor->outputs), "streams",
                     streams, "emits", json_text(descriptor->emits), "options", options);
}

/* ---- Text ---- */

void describe_as_text(const spate_operator *descriptor, FILE *stream)
{
    fprintf(stream, "%s (%s)%s%s\n", descriptor->name, kind_name(descriptor), descriptor->summary ? ": " : "",
            or_empty(descriptor->summary));
    print_streams(descriptor, "  ", "", stream);
    fputs(has_options(descriptor) ? "\nOptions, under `with`:\n" : "\nIt has no options.\n", stream);
    for (const spate_option *option = descriptor->options; option && option->name; option++) {
        struct buffer values = {0};
        append_values(&values, option, "");
        if (option->flags & SPATE_OPTION_REQUIRED)
            buffer_append_text(&values, " (required)");
        if (option->flags & SPATE_OPTION_LIVE)
            buffer_append_text(&values, " (live)");
        if (default_of(option))
            buffer_printf(&values, " (default: %s)", default_of(option));
        fprintf(stream, "  %s: %s\n", option->name, buffer_text(&values));
        if (option->help)
            fprintf(stream, "      %s\n", option->help);
        buffer_fini(&values);
    }
}

void describe_as_list(const spate_operator *descriptors, size_t count, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "NAME|KIND|SUMMARY");
    for (size_t i = 0; i < count; i++) {
        table_cell(&table, "%s", descriptors[i].name);
        table_cell(&table, "%s", kind_name(&descriptors[i]));
        table_cell(&table, "%s", or_empty(descriptors[i].summary));
    }
    table_print(&table, stream);
}

/* ---- Markdown ---- */

static void print_cell(const char *text, FILE *stream)
{
    fputc(' ', stream);
    for (; *text; text++) {
        if (*text == '|')
            fputc('\\', stream);
        fputc(*text, stream);
    }
    fputs(" |", stream);
}

static void print_option_row(const spate_option *option, FILE *stream)
{
    struct buffer values = {0}, fallback = {0};
    append_values(&values, option, "`");
    if (option->flags & SPATE_OPTION_LIVE)
        buffer_append_text(&values, "; `spate set` changes it");
    if (option->flags & SPATE_OPTION_REQUIRED)
        buffer_append_text(&fallback, "required");
    if (default_of(option))
        buffer_printf(&fallback, "`%s`", default_of(option));
    fprintf(stream, "| `%s` |", option->name);
    print_cell(buffer_text(&values), stream);
    print_cell(buffer_text(&fallback), stream);
    print_cell(or_empty(option->help), stream);
    fputc('\n', stream);
    buffer_fini(&values);
    buffer_fini(&fallback);
}

static void print_section(const spate_operator *descriptor, FILE *stream)
{
    fprintf(stream, "\n## %s\n\n- A %s%s%s\n", descriptor->name, kind_name(descriptor),
            descriptor->summary ? ": " : "", or_empty(descriptor->summary));
    print_streams(descriptor, "- ", "`", stream);
    if (has_options(descriptor))
        fputs("\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n", stream);
    for (const spate_option *option = descriptor->options; option && option->name; option++)
        print_option_row(option, stream);
}

void describe_as_markdown(const spate_operator *descriptors, size_t count, FILE *stream)
{
    fputs("# Operators\n\n"
          "<!-- Generated by `spate operators --markdown`: change the descriptors, not this page. -->\n\n"
          "A topology names an operator with `use` and gives its options under `with`.\n\n"
          "| Operator | Kind | Summary |\n|---|---|---|\n",
          stream);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "| [`%s`](#%s) | %s |", descriptors[i].name, descriptors[i].name,
                kind_name(&descriptors[i]));
        print_cell(or_empty(descriptors[i].summary), stream);
        fputc('\n', stream);
    }
    for (size_t i = 0; i < count; i++)
        print_section(&descriptors[i], stream);
}
