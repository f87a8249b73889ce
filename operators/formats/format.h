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
};
#define FORMAT_CHOICES "text|csv|jsonl|sealed"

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
    int decimal;      /* enum decimal_mark */
    int time_format;  /* enum time_format */
    const char *null; /* or NULL */
    bool parts;       /* sealed rows are parts of results that a `decrypt` would have merged */
};

/* Complete and check the options. Without a `format` the extension of `path`, which may be NULL, decides.
 * Reading adds the output fields, and writing takes the input's. */
int format_plan_reading(spate_plan *plan, struct format_options *options, const char *path);
int format_plan_writing(spate_plan *plan, struct format_options *options, const char *path);

/* Without the dot. */
const char *format_extension(const struct format_options *options);

/* Whether lines are to be kept byte for byte, whatever their encoding. */
static inline bool format_is_raw(const struct format_options *options)
{
    return options->format == FORMAT_TEXT && options->fields.fields[0].type == SPATE_BYTES;
}

#endif
