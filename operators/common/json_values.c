#include "operators/common/json_values.h"

#include <math.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"

enum {
    SHOWN_BYTES = 60
};

bool json_next_element(spate_string *array, spate_string *element)
{
    const char *end = array->data + array->size, *at = json_skip_space(array->data, end);
    if (at == end || *at == ']' || *at == '}')
        return false;
    at = json_skip_space(at + 1, end);
    const char *after = json_skip_value(at, end);
    if (!after)
        return false;
    *element = spate_bytes(at, (size_t)(after - at));
    *array = spate_bytes(after, (size_t)(end - after));
    return true;
}

spate_string json_text_of(spate_string value, bool as_bytes, struct buffer *storage)
{
    if (value.size == 0 || value.data[0] != '"')
        return value.size ? value : spate_text("");
    if (!memchr(value.data, '\\', value.size))
        return spate_bytes(value.data + 1, value.size - 2);
    storage->size = 0;
    json_append_unescaped(storage, value, as_bytes);
    return spate_bytes(storage->data, storage->size);
}

static bool is_string(spate_string value)
{
    return value.data[0] == '"';
}

static bool is_number(spate_string value)
{
    return value.data[0] == '-' || (value.data[0] >= '0' && value.data[0] <= '9');
}

/* ---- Values. Each returns NULL, or a problem as the parsers of convert.h do. ---- */

static const char *put_int(spate_row *row, uint32_t field, spate_string value)
{
    if (!is_number(value))
        return "is not an int";
    /* Python writes a whole float so. */
    if (value.size > 2 && memcmp(value.data + value.size - 2, ".0", 2) == 0)
        value.size -= 2;
    int64_t number;
    const char *problem = parse_int(value, &number);
    if (!problem)
        spate_put_int(row, field, number);
    return problem;
}

static const char *put_float(spate_row *row, uint32_t field, spate_string value)
{
    double number;
    const char *problem =
        parse_float(is_string(value) ? spate_bytes(value.data + 1, value.size - 2) : value, &number);
    if (problem || (is_string(value) && isfinite(number)))
        return problem ? problem : "is not a float";
    spate_put_float(row, field, number);
    return NULL;
}

static const char *put_bool(spate_row *row, uint32_t field, spate_string value)
{
    if (value.data[0] != 't' && value.data[0] != 'f')
        return "is not a bool";
    spate_put_bool(row, field, value.data[0] == 't');
    return NULL;
}

static const char *put_time(spate_row *row, uint32_t field, spate_string text)
{
    int64_t time;
    const char *problem = parse_time_as(text, TIME_AUTO, &time);
    if (!problem)
        spate_put_time(row, field, time);
    return problem;
}

static const char *put_text(spate_row *row, uint32_t field, spate_type type, spate_string text)
{
    if (text.size > SPATE_MAX_VALUE_BYTES)
        return "is longer than 16 MiB";
    if (type != SPATE_BYTES && utf8_valid_prefix(text) < text.size)
        return "is not UTF-8";
    spate_put_string(row, field, text);
    return NULL;
}

static const char *put_value(spate_row *row, uint32_t field, spate_type type, spate_string value,
                             struct buffer *storage)
{
    if (value.data[0] == 'n') {
        spate_put_null(row, field);
        return NULL;
    }
    switch (type) {
    case SPATE_INT:
        return put_int(row, field, value);
    case SPATE_FLOAT:
        return put_float(row, field, value);
    case SPATE_BOOL:
        return put_bool(row, field, value);
    case SPATE_TIME:
        return put_time(row, field, json_text_of(value, false, storage));
    case SPATE_JSON:
        return put_text(row, field, type, value);
    default:
        if (!is_string(value))
            return "is not a string";
        return put_text(row, field, type, json_text_of(value, type == SPATE_BYTES, storage));
    }
}

int json_put_field(spate_row *row, const spate_schema *schema, uint32_t index, spate_string value,
                   struct buffer *storage, struct error *error)
{
    const spate_field *field = &schema->fields[index];
    const char *problem = put_value(row, index, field->type, value, storage);
    if (!problem)
        return 0;
    return error_set(error, ERROR_INVALID, "field '%s': %.*s%s %s", field->name,
                     (int)MIN_OF(value.size, SHOWN_BYTES), value.data, value.size > SHOWN_BYTES ? "..." : "",
                     problem);
}
