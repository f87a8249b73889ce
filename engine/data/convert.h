/* Values to and from text: the one spelling that files, casts and messages share. Nothing depends on the
 * locale. */
#ifndef ENGINE_DATA_CONVERT_H
#define ENGINE_DATA_CONVERT_H

#include <spate.h>

#include "engine/base/buffer.h"

/* Each parser reads all of `text`. It returns NULL, or a constant that says what is wrong and completes
 * "'12x' ...", such as "is not an int". */
const char *parse_int(spate_string text, int64_t *value) MUST_CHECK;
const char *parse_float(spate_string text, double *value) MUST_CHECK; /* also NaN, inf and Infinity */
const char *parse_bool(spate_string text, bool *value) MUST_CHECK;    /* true, t, yes, y, 1; any case */

/* ISO 8601 and other spellings with one meaning, such as "3 Apr 2024 1:05 PM". UTC unless it has an offset.
 */
const char *parse_time(spate_string text, int64_t *value) MUST_CHECK;

/* Settles what a time's text leaves open. */
enum time_format {
    TIME_AUTO, /* as parse_time, and a count since 1970 whose 10, 13, 16 or 19 digits give its unit away */
    TIME_DAY_FIRST,
    TIME_MONTH_FIRST,
    TIME_UNIX_SECONDS,
    TIME_UNIX_MILLISECONDS,
    TIME_UNIX_MICROSECONDS,
    TIME_UNIX_NANOSECONDS,
};
#define TIME_FORMAT_CHOICES "auto|dmy|mdy|unix|unix_ms|unix_us|unix_ns"

const char *parse_time_as(spate_string text, enum time_format format, int64_t *value) MUST_CHECK;

/* The two problems that a time_format settles, for callers that can name such an option. */
extern const char time_order_is_ambiguous[];
extern const char time_unit_is_ambiguous[];

/* Each formatter writes at most this many bytes, without a final zero, and returns how many. */
enum {
    FORMATTED_BYTES = 40
};
size_t format_int(char *text, int64_t value);
size_t format_float(char *text, double value); /* the shortest that reads back the same */
size_t format_time(char *text, int64_t value); /* 2020-01-01T00:00:00Z, with a fraction unless it is zero */

/* How many bytes at the start of `text` are whole, valid UTF-8 characters. */
size_t utf8_valid_prefix(spate_string text);

/* Appends `text` with U+FFFD in place of each invalid sequence. */
void utf8_append_repaired(struct buffer *buffer, spate_string text);

/* Appends the row as one JSON object on one line. NaN and the infinities, which JSON lacks, become null. */
void json_append_row(struct buffer *buffer, const spate_schema *schema, const spate_batch *batch,
                     uint32_t row);

/* The same, but a field for which `mask_of` returns a text has that in place of its value. */
void json_append_masked_row(struct buffer *buffer, const spate_schema *schema, const spate_batch *batch,
                            uint32_t row, const char *(*mask_of)(const spate_field *field));

#endif
