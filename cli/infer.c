#include <ctype.h>
#include <poll.h>

#include "cli/command.h"
#include "cli/output.h"
#include "operators/files/source.h"
#include "operators/formats/infer/infer.h"

enum {
    SAMPLE_BYTES = 32 << 20 /* more than the longest row */
};

struct infer_options {
    const char *format, *encoding, *delimiter, *header, *decimal, *time_format;
    bool json;
};

/* Leaves `index` alone if the flag was not given. */
static int read_choice(const char *flag, const char *text, const char *choices, int *index,
                       struct error *error)
{
    const char *at = choices;
    for (int i = 0; text && *at; i++) {
        size_t size = strcspn(at, "|");
        if (size == strlen(text) && memcmp(at, text, size) == 0) {
            *index = i;
            return 0;
        }
        at += size + (at[size] == '|');
    }
    return text ? error_set(error, ERROR_INVALID, "--%s must be one of %s, not '%s'", flag, choices, text)
                : 0;
}

static json_t *choice_json(const char *choices, int index)
{
    while (index-- > 0)
        choices = strchr(choices, '|') + 1;
    return json_stringn(choices, strcspn(choices, "|"));
}

static int read_flags(const struct infer_options *given, const char *path, struct inference *inference,
                      struct error *error)
{
    struct format_options *options = &inference->options;
    inference->header = INFER_UNDECIDED;
    options->format = format_of_path(path, INFER_UNDECIDED);
    /* People also save tables and JSON Lines as .txt and .log. */
    if (options->format == FORMAT_TEXT)
        options->format = INFER_UNDECIDED;
    if (given->encoding && !source_knows_encoding(given->encoding))
        return error_set(error, ERROR_INVALID, "unknown encoding '%s'; `iconv -l` lists them",
                         given->encoding);
    if (given->delimiter && !(options->delimiter = format_read_delimiter(given->delimiter)))
        return error_set(error, ERROR_INVALID, "--delimiter must be " DELIMITER_RULE ", not '%s'",
                         given->delimiter);
    if (read_choice("format", given->format, "text|csv|jsonl", &options->format, error) ||
        read_choice("header", given->header, "no|yes", &inference->header, error) ||
        read_choice("decimal", given->decimal, DECIMAL_CHOICES, &options->decimal, error) ||
        read_choice("time-format", given->time_format, "auto|dmy|mdy", &options->time_format, error))
        return ERROR_INVALID;
    return 0;
}

static int read_sample(struct source *source, struct sample *sample, struct error *error)
{
    while (!sample->is_whole && sample->text.size < SAMPLE_BYTES) {
        enum source_result result = source_read(source, error);
        if (result == SOURCE_FAILED)
            return ERROR_INVALID;
        if (result == SOURCE_BLOCKED)
            poll(&(struct pollfd){.fd = source_descriptor(source), .events = POLLIN}, 1, -1);
        sample->text = source_view(source, 0, &sample->is_whole);
    }
    return 0;
}

/* As a topology file has it, where ${ would start a parameter. */
static json_t *literal_json(const char *text)
{
    struct buffer literal = {0};
    for (; *text; text++)
        buffer_printf(&literal, "%s%c", text[0] == '$' && text[1] == '{' ? "$" : "", *text);
    json_t *value = json_text(buffer_text(&literal));
    buffer_fini(&literal);
    return value;
}

/* The options of `read`, without those that would only repeat a default. */
static json_t *options_json(const struct format_options *options, const char *path, const char *encoding)
{
    json_t *with = json_pack("{s:o, s:s*}", "path", literal_json(path), "encoding", encoding);
    if (options->format != format_of_path(path, FORMAT_TEXT))
        json_object_set_new(with, "format", choice_json(FORMAT_CHOICES, options->format));
    if (options->format == FORMAT_TEXT)
        return with;
    if (options->format == FORMAT_CSV)
        json_object_set_new(with, "delimiter",
                            json_string(*options->delimiter == '\t' ? "tab" : options->delimiter));
    if (options->format == FORMAT_CSV && !options->header)
        json_object_set_new(with, "header", json_false());
    if (options->decimal != DECIMAL_AUTO)
        json_object_set_new(with, "decimal", choice_json(DECIMAL_CHOICES, options->decimal));
    if (options->time_format != TIME_AUTO)
        json_object_set_new(with, "time_format", choice_json(TIME_FORMAT_CHOICES, options->time_format));
    if (options->null)
        json_object_set_new(with, "null", json_string(options->null));
    json_t *fields = json_object();
    for (uint32_t i = 0; i < options->fields.count; i++) {
        const spate_field *field = &options->fields.fields[i];
        json_t *name = json_text(field->name);
        json_object_set_new(fields, json_string_value(name), json_string(spate_type_name(field->type)));
        json_decref(name);
    }
    json_object_set_new(with, "fields", fields);
    return with;
}

static bool is_plain_in_yaml(const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || *at == '_' || *at == '/' ||
           (at > text && (*at == '.' || *at == '-')))
        at++;
    return at > text && !*at && strcasecmp(text, "null") != 0;
}

/* YAML takes JSON's escapes, except for surrogate pairs. It would fold or refuse some controls. */
static void print_scalar(const char *text)
{
    if (is_plain_in_yaml(text)) {
        fputs(text, stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_high_control = at[0] == 0xc2 && at[1] < 0xa0;
        at += is_high_control;
        if (*at < ' ' || *at == 0x7f || is_high_control)
            printf("\\x%02x", *at);
        else
            printf("%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    putchar('"');
}

static void print_yaml(json_t *map, int indent)
{
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value) {
        printf("%*s", indent, "");
        print_scalar(key);
        fputs(json_is_object(value) ? ":\n" : ": ", stdout);
        if (json_is_object(value)) {
            print_yaml(value, indent + 2);
            continue;
        }
        print_scalar(json_is_false(value) ? "false" : json_string_value(value));
        putchar('\n');
    }
}

static void print_for_people(const struct inference *inference, json_t *with, bool is_whole)
{
    printf("# The options of `read`, from %s %s row%s\n", is_whole ? "its" : "the first",
           count_label(inference->rows).text, inference->rows == 1 ? "" : "s");
    for (size_t i = 0; i < inference->note_count; i++) {
        struct buffer note = {0};
        buffer_append_printable(&note, inference->notes[i], strlen(inference->notes[i]));
        json_t *repaired = json_text(buffer_text(&note));
        printf("# Note: %s\n", json_string_value(repaired));
        json_decref(repaired);
        buffer_fini(&note);
    }
    print_yaml(with, 0);
    json_decref(with);
}

static void print_for_scripts(const struct inference *inference, json_t *with, bool is_whole)
{
    json_t *notes = json_array();
    for (size_t i = 0; i < inference->note_count; i++)
        json_array_append_new(notes, json_text(inference->notes[i]));
    print_json(json_pack("{s:o, s:I, s:b, s:o}", "with", with, "rows", (json_int_t)inference->rows,
                         "whole_file", is_whole, "notes", notes),
               stdout);
}

static int infer_from_file(const struct infer_options *given, const char *path, struct inference *inference,
                           struct error *error)
{
    struct source *source = source_open(path, given->encoding, false, error);
    struct sample sample = {0};
    int status = source ? read_sample(source, &sample, error) : ERROR_INVALID;
    if (status == 0 && (status = infer_options(inference, sample, error)) != 0)
        error_prefix(error, "%s", source_name(path));
    if (status == 0)
        (given->json ? print_for_scripts : print_for_people)(
            inference, options_json(&inference->options, path, given->encoding), sample.is_whole);
    source_close(source);
    return status;
}

static int run(const void *given, char *const *arguments, struct error *error)
{
    struct inference inference = {0};
    int status = read_flags(given, arguments[0], &inference, error);
    if (status == 0)
        status = infer_from_file(given, arguments[0], &inference, error);
    inference_fini(&inference);
    return status;
}

#define TEXT_FLAG(flag, member, what, sentence)                                              \
    {                                                                                        \
        .name = (flag), .type = FLAG_TEXT, .offset = offsetof(struct infer_options, member), \
        .value = (what), .help = (sentence)                                                  \
    }

static const struct flag flags[] = {
    TEXT_FLAG("format", format, "NAME",
              "text, csv or jsonl; by default the extension or the content shows it"),
    TEXT_FLAG("encoding", encoding, "NAME", "That of a file that is neither UTF-8 nor UTF-16"),
    TEXT_FLAG("delimiter", delimiter, "CHARACTER", "What stands between CSV values, or tab"),
    TEXT_FLAG("header", header, "yes|no", "Whether CSV starts with the names of its columns"),
    TEXT_FLAG("decimal", decimal, "point|comma", "The decimal mark"),
    TEXT_FLAG("time-format", time_format, "dmy|mdy", "The order in dates such as 03/04/2024"),
    JSON_FLAG(struct infer_options, json),
    {0},
};

const struct command infer_command = {
    .name = "infer",
    .arguments = "DATA",
    .summary = "Suggest the fields and options that read a data file",
    .details = "It looks at the first 32 MiB of the file, or of standard input for \"-\", and prints what "
               "goes under\n"
               "`with:` of a `read`. Where the values leave a choice, a note names the flag that settles it.",
    .flags = flags,
    .options_size = sizeof(struct infer_options),
    .run = run,
};
