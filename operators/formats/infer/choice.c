/* From what the columns have shown to their types. A file has one decimal mark, one order of dates and one
 * word for null, so one column can settle another. What stays ambiguous is left as a string. */
#include <ctype.h>
#include <strings.h>

#include "operators/formats/infer/internal.h"

static bool reads_as(const struct evidence *column, unsigned reading)
{
    return column->values > 0 && !(column->ruled_out & reading);
}

/* Whether some column can be read in the one way and not in the other. */
static bool shows(const struct survey *survey, unsigned reading, unsigned rather_than)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (reads_as(&survey->columns[i], reading) && !reads_as(&survey->columns[i], rather_than))
            return true;
    }
    return false;
}

static enum decimal_mark find_decimal_mark(const struct survey *survey)
{
    if (!shows(survey, READS_AS_FLOAT_BY_POINT, READS_AS_FLOAT_BY_COMMA))
        return shows(survey, READS_AS_FLOAT_BY_COMMA, READS_AS_FLOAT_BY_POINT) ? DECIMAL_COMMA : DECIMAL_AUTO;
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->columns[i].has_comma && reads_as(&survey->columns[i], READS_AS_FLOAT_BY_POINT))
            return DECIMAL_POINT;
    }
    return DECIMAL_AUTO;
}

static enum time_format find_date_order(const struct survey *survey)
{
    bool day_first = false, month_first = false;
    for (size_t i = 0; i < survey->count; i++) {
        const struct evidence *column = &survey->columns[i];
        bool needs_order = !reads_as(column, READS_AS_PLAIN_TIME);
        day_first |=
            needs_order && reads_as(column, READS_AS_DAY_FIRST) && !reads_as(column, READS_AS_MONTH_FIRST);
        month_first |= reads_as(column, READS_AS_MONTH_FIRST) && !reads_as(column, READS_AS_DAY_FIRST);
    }
    return day_first == month_first ? TIME_AUTO : day_first ? TIME_DAY_FIRST : TIME_MONTH_FIRST;
}

/* Only its name tells a count since 1970 from another large number. */
static bool has_name_of_time(const char *name)
{
    static const char *const endings[] = {"time", "timestamp", "date", "epoch", "ts", "at", "t", "ms", "ns"};
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (ending > size || strcasecmp(name + size - ending, endings[i]) != 0)
            continue;
        const char *start = name + size - ending;
        if (start == name || ending > 2 || !isalpha((unsigned char)start[-1]) ||
            (isupper((unsigned char)*start) && islower((unsigned char)start[-1])))
            return true;
    }
    return false;
}

static bool is_time(const struct evidence *column, enum time_format format)
{
    return reads_as(column, format == TIME_DAY_FIRST     ? READS_AS_DAY_FIRST
                            : format == TIME_MONTH_FIRST ? READS_AS_MONTH_FIRST
                                                         : READS_AS_PLAIN_TIME) ||
           (reads_as(column, READS_AS_PLAIN_TIME) && reads_as(column, READS_AS_FLOAT_BY_POINT));
}

static spate_type type_of(const struct evidence *column, const struct format_options *options)
{
    bool by_comma = options->decimal == DECIMAL_COMMA && options->format == FORMAT_CSV;
    bool is_number = reads_as(column, by_comma ? READS_AS_FLOAT_BY_COMMA : READS_AS_FLOAT_BY_POINT) &&
                     !(column->has_comma && options->decimal == DECIMAL_AUTO);
    if (column->has_container || reads_as(column, READS_AS_JSON))
        return SPATE_JSON;
    if (is_time(column, options->time_format) && (!is_number || has_name_of_time(column->name)))
        return SPATE_TIME;
    if (is_number)
        return reads_as(column, by_comma ? READS_AS_INT_BY_COMMA : READS_AS_INT_BY_POINT) ? SPATE_INT
                                                                                          : SPATE_FLOAT;
    return reads_as(column, READS_AS_BOOL) ? SPATE_BOOL : SPATE_STRING;
}

static void explain_string(struct inference *inference, const struct evidence *column)
{
    if (column->values == 0)
        inference_note(inference, "'%s' is a string, as it has no values to go by", column->name);
    else if (reads_as(column, READS_AS_DAY_FIRST) || reads_as(column, READS_AS_MONTH_FIRST))
        inference_note(inference,
                       "'%s' is left as a string, as its dates may have the day or the month first; add "
                       "--time-format dmy or mdy",
                       column->name);
    else if (reads_as(column, READS_AS_FLOAT_BY_POINT) || reads_as(column, READS_AS_FLOAT_BY_COMMA))
        inference_note(inference,
                       "'%s' is left as a string, as its marks may set off decimals or thousands; add "
                       "--decimal point or comma",
                       column->name);
}

static spate_field choose_field(struct inference *inference, const struct evidence *column)
{
    struct format_options *options = &inference->options;
    spate_field field = {.name = column->name, .type = type_of(column, options)};
    if (field.type == SPATE_STRING) {
        explain_string(inference, column);
    } else if (column->null_word && options->null && strcmp(options->null, column->null_word) != 0) {
        inference_note(inference, "'%s' is left as a string, as it has %s for no value, and others have %s",
                       column->name, column->null_word, options->null);
        field.type = SPATE_STRING;
    } else if (column->null_word) {
        options->null = column->null_word;
    }
    return field;
}

void choose_fields(const struct survey *survey)
{
    struct inference *inference = survey->inference;
    struct format_options *options = &inference->options;
    if (options->decimal == DECIMAL_AUTO)
        options->decimal = find_decimal_mark(survey);
    if (options->time_format == TIME_AUTO)
        options->time_format = find_date_order(survey);
    spate_field *fields = arena_new(&inference->arena, survey->count, sizeof *fields);
    options->fields = (spate_schema){.fields = fields};
    for (size_t i = 0; i < survey->count; i++) {
        if (!survey->columns[i].name)
            continue;
        if (options->fields.count == SPATE_MAX_FIELDS) {
            inference_note(inference, "a stream has at most %d fields, so the rest are left out",
                           SPATE_MAX_FIELDS);
            break;
        }
        fields[options->fields.count++] = choose_field(inference, &survey->columns[i]);
    }
}
