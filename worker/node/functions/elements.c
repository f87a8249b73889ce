#include "worker/node/functions/elements.h"

#include <inttypes.h>

#include "engine/data/convert.h"
#include "engine/data/json.h"

/* It quotes no value, since the stream may be private and the function public. */
static enum progress blame(struct computation *computation, const struct element *element, spate_string field,
                           const char *problem)
{
    struct buffer stream = {0};
    formula_print(element->stream, &stream);
    enum progress progress =
        computation_fail(computation, "%s: in element %" PRIu64 " of %s, '%.*s' %s", computation->call.text,
                         element->number, buffer_text(&stream), SPATE_STRING_ARGS(field), problem);
    buffer_fini(&stream);
    return progress;
}

static bool find_field(spate_string text, spate_string field, spate_string *value)
{
    *value = text;
    return json_find_member(text, field, value) ||
           (text.data[0] != '{' && spate_string_equals(field, spate_text("value")));
}

enum progress element_number(struct computation *computation, const struct element *element,
                             spate_string field, bool *is_null, double *number)
{
    spate_string value;
    if (!find_field(element->text, field, &value))
        return blame(computation, element, field, "is missing");
    *number = 0;
    *is_null = spate_string_equals(value, spate_text("null"));
    return *is_null || !parse_float(value, number) ? PROGRESS_READY
                                                   : blame(computation, element, field, "is not a number");
}

enum progress element_fix(struct computation *computation, const struct element *element, struct fix *fix)
{
    bool lacks_latitude = true, lacks_longitude = true;
    if (element_number(computation, element, spate_text("lat"), &lacks_latitude, &fix->position.latitude) ||
        element_number(computation, element, spate_text("lon"), &lacks_longitude, &fix->position.longitude))
        return PROGRESS_FAILED;
    fix->has_position = !lacks_latitude && !lacks_longitude;
    return geo_is_valid(fix->position)
               ? PROGRESS_READY
               : blame(computation, element, spate_text("lat"), "is not between -90 and 90");
}

enum progress element_time(struct computation *computation, const struct element *element, int64_t *time)
{
    spate_string field = spate_text("time"), value;
    if (!find_field(element->text, field, &value))
        return blame(computation, element, field, "is missing");
    if (value.data[0] == '"')
        value = spate_bytes(value.data + 1, value.size - 2);
    return parse_time_as(value, TIME_AUTO, time) ? blame(computation, element, field, "is not a time")
                                                 : PROGRESS_READY;
}

void append_float(struct buffer *text, double value)
{
    char digits[FORMATTED_BYTES];
    if (isfinite(value))
        buffer_append(text, digits, format_float(digits, value));
    else
        buffer_append_text(text, "null");
}
