#include "operators/formats/gpx/point.h"

#include <ctype.h>
#include <math.h>

#include "engine/data/batch.h"
#include "operators/formats/parser.h"

static const spate_field all_fields[] = {{"lat", SPATE_FLOAT, NULL},
                                         {"lon", SPATE_FLOAT, NULL},
                                         {"ele", SPATE_FLOAT, NULL},
                                         {"time", SPATE_TIME, NULL},
                                         {"segment", SPATE_INT, NULL}};
const spate_schema gpx_schema = {COUNT_OF(all_fields), all_fields};

void gpx_point_clear(struct gpx_point *point)
{
    for (size_t i = 0; i < GPX_TEXT_COUNT; i++)
        point->texts[i].size = 0;
    point->raw.size = 0;
}

void gpx_point_fini(struct gpx_point *point)
{
    for (size_t i = 0; i < GPX_TEXT_COUNT; i++)
        buffer_fini(&point->texts[i]);
    buffer_fini(&point->raw);
}

void gpx_point_add_text(struct gpx_point *point, enum gpx_field field, spate_string text)
{
    struct buffer *kept = &point->texts[field];
    buffer_append(kept, text.data, MIN_OF(text.size, GPX_MAX_TEXT_BYTES + 1 - kept->size));
}

static spate_string without_space(const struct buffer *text)
{
    size_t start = 0, end = text->size;
    while (start < end && isspace((unsigned char)text->data[start]))
        start++;
    while (start < end && isspace((unsigned char)text->data[end - 1]))
        end--;
    return start < end ? spate_bytes(text->data + start, end - start) : spate_text("");
}

static bool is_ascii(spate_string text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!isascii(text.data[i]))
            return false;
    }
    return true;
}

/* Returns NULL or the problem, as the parsers of convert.h do. */
static const char *parse_value(enum gpx_field field, spate_string text, spate_column *column, uint32_t row)
{
    if (field == GPX_TIME)
        return parse_time(text, &column->ints[row]);
    const char *problem = parse_float(text, &column->floats[row]);
    if (problem)
        return memchr(text.data, ',', text.size) ? "has a comma, but GPX has only decimal points" : problem;
    double size = fabs(column->floats[row]);
    if (field == GPX_LATITUDE)
        return size <= 90 ? NULL : "is not between -90 and 90";
    if (field == GPX_LONGITUDE)
        return size <= 180 ? NULL : "is not between -180 and 180";
    if (isnan(size)) /* as some programs write an unknown height */
        spate_column_set_null(column, row);
    return isinf(size) ? "is not finite" : NULL;
}

static bool refuse(struct buffer *reason, enum gpx_field field, const char *problem)
{
    buffer_printf(reason, "field '%s' %s", all_fields[field].name, problem);
    return false;
}

static bool set_value(const struct gpx_point *point, enum gpx_field field, spate_column *column, uint32_t row,
                      struct buffer *reason)
{
    column_set_valid(column, row); /* a rejected point may have left a null here */
    if (field == GPX_SEGMENT) {
        column->ints[row] = point->segment;
        return true;
    }
    if (point->texts[field].size > GPX_MAX_TEXT_BYTES)
        return refuse(reason, field, "is too long");
    spate_string text = without_space(&point->texts[field]);
    if (text.size == 0 && (field == GPX_LATITUDE || field == GPX_LONGITUDE))
        return refuse(reason, field, "is missing");
    if (text.size == 0) {
        column->ints[row] = 0;
        spate_column_set_null(column, row);
        return true;
    }
    if (!is_ascii(text)) /* it cannot be quoted; see xml_parse */
        return refuse(reason, field, "has a character that is not ASCII");
    const char *problem = parse_value(field, text, column, row);
    if (problem) {
        buffer_printf(reason, "field '%s': ", all_fields[field].name);
        append_quoted_sample(reason, text);
        buffer_printf(reason, " %s", problem);
    }
    return !problem;
}

bool gpx_point_to_row(const struct gpx_point *point, const spate_schema *fields, spate_batch *batch,
                      struct buffer *reason)
{
    reason->size = 0;
    if (point->segment == GPX_NO_SEGMENT) {
        buffer_append_text(reason, "the trkpt is not in a trkseg");
        return false;
    }
    for (uint32_t i = 0; i < fields->count; i++) {
        enum gpx_field field = spate_schema_find(&gpx_schema, fields->fields[i].name);
        if (!set_value(point, field, batch->columns[i], batch->rows, reason))
            return false;
    }
    batch->rows++;
    return true;
}
