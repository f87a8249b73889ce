#include "operators/formats/value.h"

#include <strings.h>

#include "engine/data/digits.h"
#include "engine/data/json.h"

enum {
    MAX_NUMBER_BYTES = 64, /* with separators; plain numbers have no limit */
    MAX_INT_DIGITS = 19,
    GROUP_DIGITS = 3,
};

const char value_is_not_utf8[] = "is not UTF-8";
static const char mark_is_ambiguous[] = "is ambiguous: its mark may set off decimals or thousands";

bool value_is_usual_null_word(spate_string text)
{
    static const char *const null_words[] = {"null", "na", "n/a", "#n/a", "none", "nan", "\\N", "-"};
    for (size_t i = 0; i < COUNT_OF(null_words); i++) {
        if (text.size == strlen(null_words[i]) && strncasecmp(text.data, null_words[i], text.size) == 0)
            return true;
    }
    return false;
}

const char *value_remedy(spate_string text, const char *problem)
{
    if (problem == time_order_is_ambiguous)
        return "; set `time_format: dmy` or `time_format: mdy`";
    if (problem == time_unit_is_ambiguous)
        return "; set `time_format` to unix, unix_ms, unix_us or unix_ns, or, if it is a spreadsheet's day "
               "number, export it as a date";
    if (problem == mark_is_ambiguous)
        return "; set `decimal: point` or `decimal: comma`";
    if (problem == value_is_not_utf8)
        return "; set `encoding`, for example to windows-1252";
    return value_is_usual_null_word(text) ? "; if it stands for no value, give it as the option `null`" : "";
}

/* The size of a thousands separator at `at`, or 0. */
static size_t separator_size(const char *at, const char *end, char decimal_mark)
{
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; at < end && *at != decimal_mark && i < COUNT_OF(separators); i++) {
        size_t size = strlen(separators[i]);
        if ((size_t)(end - at) >= size && memcmp(at, separators[i], size) == 0)
            return size;
    }
    return 0;
}

static size_t copy_digits(const char **at, const char *end, char **plain)
{
    size_t count = 0;
    for (; *at < end && is_digit(**at); count++)
        *(*plain)++ = *(*at)++;
    return count;
}

/* Rewrites "-1.234,5" as "-1234.5". Returns the size, or 0 if the text is no number with that decimal mark.
 */
static size_t respell(spate_string text, char decimal_mark, char plain[MAX_NUMBER_BYTES])
{
    static const char minus_sign[] = "\u2212";
    const char *at = text.data, *end = at + text.size;
    char *to = plain;
    if (text.size > strlen(minus_sign) && memcmp(at, minus_sign, strlen(minus_sign)) == 0) {
        *to++ = '-';
        at += strlen(minus_sign);
    } else if (*at == '-' || *at == '+') {
        *to++ = *at++;
    }
    bool may_group = at < end && *at != '0';
    size_t leading = copy_digits(&at, end, &to);
    for (size_t size; (size = separator_size(at, end, decimal_mark)) > 0;) {
        at += size;
        if (!may_group || leading == 0 || leading > GROUP_DIGITS ||
            copy_digits(&at, end, &to) != GROUP_DIGITS)
            return 0;
    }
    if (at < end && *at == decimal_mark) {
        *to++ = '.';
        at++;
        copy_digits(&at, end, &to);
    }
    if (at < end && (*at | 0x20) != 'e')
        return 0;
    return (size_t)((char *)mempcpy(to, at, (size_t)(end - at)) - plain);
}

/* Spreadsheets and data frames write 5 as 5.0. */
static spate_string without_zero_fraction(spate_string text)
{
    size_t size = text.size;
    while (size > 0 && text.data[size - 1] == '0')
        size--;
    return size > 1 && text.data[size - 1] == '.' ? (spate_string){text.data, size - 1} : text;
}

/* R writes 100000 as 1e+05. With a capital E it is how a spreadsheet writes a long number that it has
 * rounded, which must not pass for the number. */
static bool parse_int_with_exponent(spate_string text, int64_t *value)
{
    const char *end = text.data + text.size, *mark = memchr(text.data, 'e', text.size);
    int64_t exponent;
    if (!mark || text.size > MAX_NUMBER_BYTES || parse_int(string_between(mark + 1, end), &exponent) ||
        exponent < 0 || exponent > MAX_INT_DIGITS)
        return false;
    const char *point = memchr(text.data, '.', (size_t)(mark - text.data));
    spate_string whole = string_between(text.data, point ? point : mark);
    spate_string fraction = string_between(point ? point + 1 : mark, mark);
    if (whole.size == 0 || !is_digit(whole.data[whole.size - 1]) || fraction.size > (size_t)exponent)
        return false;
    char digits[MAX_NUMBER_BYTES + MAX_INT_DIGITS];
    memset(digits, '0', sizeof digits);
    memcpy(mempcpy(digits, whole.data, whole.size), fraction.data, fraction.size);
    return !parse_int((spate_string){digits, whole.size + (size_t)exponent}, value);
}

const char *value_parse_plain_number(spate_column *column, uint32_t row, spate_string text)
{
    if (column->type == SPATE_FLOAT)
        return parse_float(text, &column->floats[row]);
    const char *problem = parse_int(without_zero_fraction(text), &column->ints[row]);
    return problem && !parse_int_with_exponent(text, &column->ints[row]) ? problem : NULL;
}

/* Notes a float whose point could as well set off thousands. */
static inline void note_decimal_point(struct decoder *decoder, spate_string text)
{
    if (decoder->position->guessed_decimal_point || text.size <= GROUP_DIGITS + 1 ||
        text.size > MAX_NUMBER_BYTES || text.data[text.size - GROUP_DIGITS - 1] != '.')
        return;
    char plain[MAX_NUMBER_BYTES];
    decoder->position->guessed_decimal_point = respell(text, ',', plain) > 0;
}

static void note_decimal_comma(struct decoder *decoder)
{
    struct decoder_position *position = decoder->position;
    if (!position->saw_decimal_comma && position->guessed_decimal_point)
        decoder_warn(decoder,
                     "this line has a decimal comma, but earlier values such as 1.234 were read with "
                     "a decimal point; if they group thousands, set `decimal: comma`");
    position->saw_decimal_comma = true;
}

/* Without the `decimal` option a number is taken if it has one reading. "1.234" is taken as it is in most
 * files, and "1,234" once the file has shown a decimal comma. */
static const char *parse_local_number(struct decoder *decoder, spate_column *column, uint32_t row,
                                      spate_string text)
{
    if (text.size > MAX_NUMBER_BYTES)
        return value_parse_plain_number(column, row, text);
    char point_text[MAX_NUMBER_BYTES], comma_text[MAX_NUMBER_BYTES];
    int decimal = decoder->options->decimal;
    spate_string by_point = {point_text, decimal == DECIMAL_COMMA ? 0 : respell(text, '.', point_text)};
    spate_string by_comma = {comma_text, decimal == DECIMAL_POINT ? 0 : respell(text, ',', comma_text)};
    bool has_comma = memchr(text.data, ',', text.size), has_point = memchr(text.data, '.', text.size);
    if (by_point.size && by_comma.size && (has_comma || has_point)) {
        if (column->type == SPATE_INT || has_comma != decoder->position->saw_decimal_comma)
            return mark_is_ambiguous;
        decoder->position->guessed_decimal_point |= !has_comma;
        return value_parse_plain_number(column, row, has_comma ? by_comma : by_point);
    }
    if (by_point.size)
        return value_parse_plain_number(column, row, by_point);
    if (!by_comma.size && decimal == DECIMAL_COMMA && has_point)
        return "is not a number with a decimal comma";
    const char *problem = value_parse_plain_number(column, row, by_comma.size ? by_comma : text);
    if (!problem && has_comma)
        note_decimal_comma(decoder);
    return problem;
}

static const char *parse_json(spate_column *column, uint32_t row, spate_string text)
{
    if (utf8_valid_prefix(text) < text.size)
        return value_is_not_utf8;
    if (!json_is_valid(text))
        return "is not JSON";
    spate_column_set_string(column, row, text);
    return NULL;
}

static const char *parse_loosely(struct decoder *decoder, spate_column *column, uint32_t row,
                                 spate_string text)
{
    text = string_trimmed(text);
    if (text.size == 0 || value_is_null_word(decoder, text)) {
        spate_column_set_null(column, row);
        return NULL;
    }
    if (column->type == SPATE_TIME)
        return parse_time_as(text, decoder->options->time_format, &column->ints[row]);
    if (column->type == SPATE_JSON)
        return parse_json(column, row, text);
    if (column->type != SPATE_BOOL)
        return parse_local_number(decoder, column, row, text);
    bool value = false;
    const char *problem = parse_bool(text, &value);
    column->bools[row] = value;
    return problem;
}

const char *value_parse(struct decoder *decoder, spate_column *column, uint32_t row, spate_string text)
{
    const struct format_options *options = decoder->options;
    if (value_is_null_word(decoder, text))
        return parse_loosely(decoder, column, row, text);
    bool done = false;
    if (column->type == SPATE_INT)
        done = !parse_int(text, &column->ints[row]);
    else if (column->type == SPATE_TIME)
        done = !parse_time_as(text, options->time_format, &column->ints[row]);
    else if (column->type == SPATE_FLOAT && options->decimal != DECIMAL_COMMA)
        done = !decoder->position->saw_decimal_comma && !parse_float(text, &column->floats[row]);
    if (done && column->type == SPATE_FLOAT)
        note_decimal_point(decoder, text);
    return LIKELY(done) ? NULL : parse_loosely(decoder, column, row, text);
}
