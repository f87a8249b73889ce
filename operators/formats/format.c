#include "operators/formats/format.h"

#include <ctype.h>
#include <strings.h>

#include "engine/topology/sealing.h"
#include "operators/formats/gpx/point.h"

static const char *const format_names[] = {"text", "csv", "jsonl", "sealed", "gpx"};

/* It looks past that of gzip or zstd. */
static bool has_extension(const char *path, const char *extension)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!dot)
        return false;
    if (strcasecmp(dot, ".gz") != 0 && strcasecmp(dot, ".zst") != 0)
        return strcasecmp(dot + 1, extension) == 0;
    size_t size = strlen(extension);
    return (size_t)(dot - path) > size && *(dot - size - 1) == '.' &&
           strncasecmp(dot - size, extension, size) == 0;
}

int format_of_path(const char *path, int fallback)
{
    static const struct {
        const char *extension;
        enum format format;
    } known[] = {{"csv", FORMAT_CSV},      {"tsv", FORMAT_CSV},       {"jsonl", FORMAT_JSONL},
                 {"ndjson", FORMAT_JSONL}, {"json", FORMAT_JSONL},    {"txt", FORMAT_TEXT},
                 {"log", FORMAT_TEXT},     {"sealed", FORMAT_SEALED}, {"gpx", FORMAT_GPX}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (has_extension(path, known[i].extension))
            return (int)known[i].format;
    }
    return fallback;
}

const char *format_extension(const struct format_options *options)
{
    if (options->format == FORMAT_CSV && options->delimiter && options->delimiter[0] == '\t')
        return "tsv";
    return options->format == FORMAT_TEXT ? "txt" : format_names[options->format];
}

static bool has_compressed_name(const char *path)
{
    static const char *const extensions[] = {"xz", "bz2", "lz4", "zip"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        if (has_extension(path, extensions[i]))
            return true;
    }
    return false;
}

const char *format_read_delimiter(const char *text)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        return "\t";
    bool is_valid =
        strlen(text) == 1 && isascii(text[0]) && !isalnum(text[0]) && !strchr("\"\r\n.:+-", text[0]);
    return is_valid ? text : NULL;
}

static int plan_delimiter(spate_plan *plan, struct format_options *options)
{
    const char *text = options->delimiter;
    if (text && !(options->delimiter = format_read_delimiter(text)))
        return spate_plan_error(plan, spate_plan_option(plan, "delimiter"),
                                "delimiter must be " DELIMITER_RULE ", not '%s'", text);
    return SPATE_OK;
}

static int refuse_options_of_other_formats(spate_plan *plan, enum format format)
{
    static const struct {
        const char *name;
        bool in_jsonl;
    } options[] = {{"delimiter", false},  {"quotes", false},         {"header", false},
                   {"skip_empty", false}, {"decimal", true},         {"null", true},
                   {"time_format", true}, {"escape_formulas", false}};
    for (size_t i = 0; format != FORMAT_CSV && i < COUNT_OF(options); i++) {
        const spate_node *given = spate_plan_option(plan, options[i].name);
        if (given && (format != FORMAT_JSONL || !options[i].in_jsonl))
            return spate_plan_error(plan, given, "`%s` does not apply to the format %s%s", options[i].name,
                                    format_names[format], format == FORMAT_GPX ? "" : "; set `format: csv`");
    }
    return SPATE_OK;
}

static int plan_text_field(spate_plan *plan, spate_schema *fields)
{
    static const spate_field line = {"line", SPATE_STRING, NULL};
    if (fields->count == 0)
        *fields = (spate_schema){1, &line};
    const spate_field *field = &fields->fields[0];
    /* Another name, with no format given, more likely means a column than the whole line. */
    bool means_line = spate_plan_option(plan, "format") || strcmp(field->name, line.name) == 0;
    if (fields->count > 1 || !means_line || (field->type != SPATE_STRING && field->type != SPATE_BYTES))
        return spate_plan_error(plan, spate_plan_option(plan, "fields"),
                                "the format is text, whose one field is {line: string} or {line: bytes}; "
                                "for other fields set `format: csv` or `format: jsonl`");
    return SPATE_OK;
}

static int plan_gpx_fields(spate_plan *plan, spate_schema *fields)
{
    if (fields->count == 0)
        *fields = gpx_schema;
    for (uint32_t i = 0; i < fields->count; i++) {
        const spate_field *field = &fields->fields[i];
        int found = spate_schema_find(&gpx_schema, field->name);
        if (found < 0 || gpx_schema.fields[found].type != field->type)
            return spate_plan_error(plan, spate_plan_option(plan, "fields"),
                                    "GPX has no `%s: %s`; pick from " GPX_FIELDS_TEXT, field->name,
                                    spate_type_name(field->type));
    }
    return SPATE_OK;
}

static const spate_field *first_field(const spate_schema *schema, bool (*test)(const spate_field *field))
{
    for (uint32_t i = 0; i < schema->count; i++) {
        if (test(&schema->fields[i]))
            return &schema->fields[i];
    }
    return NULL;
}

static int plan_sealed_fields(spate_plan *plan, struct format_options *options)
{
    spate_schema *schema = &options->fields;
    const spate_field *encrypted = first_field(schema, field_is_encrypted),
                      *origin = first_field(schema, field_is_origin);
    if (options->format != FORMAT_SEALED && (encrypted || origin))
        return spate_plan_error(
            plan, spate_plan_option(plan, "fields"), "'%s' is %s, which only `format: sealed` can hold",
            (encrypted ? encrypted : origin)->name, field_type_text(encrypted ? encrypted : origin).text);
    if (options->format != FORMAT_SEALED && options->parts)
        return spate_plan_error(plan, spate_plan_option(plan, "parts"), "`parts` is for `format: sealed`");
    if (encrypted && spate_schema_find(schema, ORIGIN_FIELD) < 0) {
        spate_field *fields = spate_plan_alloc(plan, (schema->count + 1) * sizeof *fields);
        memcpy(fields, schema->fields, schema->count * sizeof *fields);
        fields[schema->count] = (spate_field){ORIGIN_FIELD, SPATE_INT, &origin_seal};
        *schema = (spate_schema){schema->count + 1, fields};
    }
    return SPATE_OK;
}

int format_plan_reading(spate_plan *plan, struct format_options *options, const char *path)
{
    if (!spate_plan_option(plan, "format"))
        options->format = format_of_path(path, FORMAT_TEXT);
    if (options->format == FORMAT_TEXT && plan_text_field(plan, &options->fields))
        return SPATE_FAILED;
    if (options->format == FORMAT_GPX && plan_gpx_fields(plan, &options->fields))
        return SPATE_FAILED;
    if (options->fields.count == 0)
        return spate_plan_error(plan, NULL,
                                "reading %s needs `fields`, the name and type of each value to take, as in "
                                "`fields: {zone: string, at: time, fare: float}`",
                                format_names[options->format]);
    if (refuse_options_of_other_formats(plan, options->format) || plan_delimiter(plan, options))
        return SPATE_FAILED;
    if (!options->delimiter && has_extension(path, "tsv"))
        options->delimiter = "\t";
    if (plan_sealed_fields(plan, options))
        return SPATE_FAILED;
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, &options->fields);
}

int format_plan_writing(spate_plan *plan, struct format_options *options, const char *path)
{
    if (has_compressed_name(path))
        return spate_plan_error(plan, spate_plan_option(plan, "path"),
                                "%s names a compressed file, but output is compressed only as .gz or .zst",
                                path);
    if (!spate_plan_option(plan, "format"))
        options->format = format_of_path(path, FORMAT_CSV);
    if (options->format == FORMAT_GPX)
        return spate_plan_error(
            plan, spate_plan_option(plan, "path"),
            "GPX can be read but not written; name a .csv or .jsonl file, or set `format`");
    if (refuse_options_of_other_formats(plan, options->format) || plan_delimiter(plan, options))
        return SPATE_FAILED;
    if (!options->delimiter)
        options->delimiter = options->format == FORMAT_TEXT || has_extension(path, "tsv") ? "\t" : ",";
    options->fields = *spate_plan_input(plan, 0);
    if (options->format != FORMAT_SEALED)
        return SPATE_OK;
    for (uint32_t i = 0; i < spate_plan_input_count(plan); i++)
        options->parts |= plan_input_lineage(plan, i) != NULL;
    if (first_field(&options->fields, field_is_encrypted) && !first_field(&options->fields, field_is_origin))
        return spate_plan_error(plan, NULL,
                                "its rows have lost the field '%s', without which nobody could open them",
                                ORIGIN_FIELD);
    return SPATE_OK;
}
