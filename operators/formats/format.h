/* The formats of rows in files and payloads, and the options that say how one is spelled. */
#ifndef OPERATORS_FORMATS_FORMAT_H
#define OPERATORS_FORMATS_FORMAT_H

#include <spate.h>

#include "engine/data/convert.h"

enum format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSONL,
    FORMAT_SEALED,
    FORMAT_GPX,
};
#define FORMAT_CHOICES "text|csv|jsonl|sealed"
#define FORMAT_READ_CHOICES FORMAT_CHOICES "|gpx" /* GPX is only read, and only by `read` */

enum decimal_mark {
    DECIMAL_AUTO,
    DECIMAL_POINT,
    DECIMAL_COMMA,
};
#define DECIMAL_CHOICES "auto|point|comma"

enum quoting {
    QUOTING_DOUBLE,
    QUOTING_NONE,
};
#define QUOTING_CHOICES "double|none"

/* An operator's option table fills this, under the same names. */
struct format_options {
    int format; /* enum format */
    spate_schema fields;
    const char *delimiter; /* one byte once planned; NULL if the user gave none */
    int quotes;            /* enum quoting */
    bool header;
    bool skip_empty;
    bool escape_formulas;
    int decimal;      /* enum decimal_mark */
    int time_format;  /* enum time_format */
    const char *null; /* or NULL */
    bool parts;       /* sealed rows are parts of results that a `decrypt` would have merged */
};

// clang-format off
#define FORMAT_AT(at, member) ((at) + offsetof(struct format_options, member))

/* Rows of an option table that all readers share, for a struct at this offset. */
#define FORMAT_FIELDS_OPTION(at)                                                                             \
    {"fields", SPATE_OPTION_FIELDS, FORMAT_AT(at, fields),                                                   \
     .help = "The name and type of each column or member to read; text has {line: string}."}

#define FORMAT_SPELLING_OPTIONS(at)                                                                          \
    {"quotes", SPATE_OPTION_CHOICE, FORMAT_AT(at, quotes), .fallback = "double",                             \
     .choices = QUOTING_CHOICES,                                                                             \
     .help = "With none, a quote in CSV is an ordinary character, as in many tab-separated files."},         \
    {"skip_empty", SPATE_OPTION_BOOL, FORMAT_AT(at, skip_empty), .fallback = "true",                         \
     .help = "Whether to skip CSV rows whose values are all empty, rather than read them as nulls."},        \
    {"null", SPATE_OPTION_STRING, FORMAT_AT(at, null),                                                       \
     .help = "A word that stands for no value, such as NA."},                                                \
    {"decimal", SPATE_OPTION_CHOICE, FORMAT_AT(at, decimal), .fallback = "auto",                             \
     .choices = DECIMAL_CHOICES,                                                                             \
     .help = "The decimal mark, which settles numbers such as 1,234."},                                      \
    {"time_format", SPATE_OPTION_CHOICE, FORMAT_AT(at, time_format), .fallback = "auto",                     \
     .choices = TIME_FORMAT_CHOICES,                                                                         \
     .help = "The order in dates such as 03/04/2024, or the unit of times counted from 1970."},              \
    {"parts", SPATE_OPTION_BOOL, FORMAT_AT(at, parts), .fallback = "false",                                  \
     .help = "Whether to read sealed results that were computed apart for each provider and policy "         \
             "version."}
// clang-format on

/* Complete and check the options. Without a `format` the extension of `path`, which may be NULL, decides.
 * Reading adds the output fields, and writing takes the input's. */
int format_plan_reading(spate_plan *plan, struct format_options *options, const char *path);
int format_plan_writing(spate_plan *plan, struct format_options *options, const char *path);

/* The enum format that the extension stands for. */
int format_of_path(const char *path, int fallback);

/* The one byte that a user's `delimiter` means, or NULL if it breaks the rule. */
const char *format_read_delimiter(const char *text);
#define DELIMITER_RULE "`tab` or one character that numbers and times do not use, such as \";\" or \"|\""

/* Without the dot. */
const char *format_extension(const struct format_options *options);

/* Whether lines are to be kept byte for byte, whatever their encoding. */
static inline bool format_is_raw(const struct format_options *options)
{
    return options->format == FORMAT_TEXT && options->fields.fields[0].type == SPATE_BYTES;
}

#endif
