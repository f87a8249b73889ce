#include "operators/track/coordinates.h"

#include <stdio.h>

#include "engine/data/convert.h"
#include "engine/topology/sealing.h"

int track_plan_field(spate_plan *plan, uint32_t input, const char *option, const char *name, spate_type type,
                     uint32_t *field)
{
    const spate_schema *schema = spate_plan_input(plan, input);
    const spate_node *where = spate_plan_option(plan, option);
    int found = spate_schema_find(schema, name);
    if (found < 0)
        return spate_plan_error(plan, where, "its input '%s' has no field '%s'; name another with `%s`",
                                spate_plan_input_name(plan, input), name, option);
    if (schema->fields[found].seal)
        return plan_refuse_scheme(plan, where, "a track", &schema->fields[found], SCHEME_COUNT);
    if (schema->fields[found].type != type)
        return spate_plan_error(plan, where, "the field '%s' must be of type %s, not %s", name,
                                spate_type_name(type), spate_type_name(schema->fields[found].type));
    *field = (uint32_t)found;
    return SPATE_OK;
}

void track_plan_state(spate_plan *plan)
{
    if (spate_plan_key(plan)->count == 0)
        spate_plan_single_task(plan, "it has no key");
    spate_plan_keyed_state(plan);
    /* An encrypted key that is renewed begins another track. */
    plan_doubt_key(plan, INT64_MAX);
}

static int plan_coordinate(spate_plan *plan, uint32_t input, const char *option_prefix, const char *option,
                           struct coordinate *coordinate)
{
    char whole_option[32];
    snprintf(whole_option, sizeof whole_option, "%s%s", option_prefix, option);
    return track_plan_field(plan, input, whole_option, coordinate->name, SPATE_FLOAT, &coordinate->field);
}

int coordinates_plan(spate_plan *plan, uint32_t input, const char *option_prefix,
                     struct coordinates *coordinates)
{
    if (plan_coordinate(plan, input, option_prefix, "lat", &coordinates->latitude) ||
        plan_coordinate(plan, input, option_prefix, "lon", &coordinates->longitude))
        return SPATE_FAILED;
    if (coordinates->latitude.field == coordinates->longitude.field)
        return spate_plan_error(plan, NULL, "'%s' cannot be both the latitude and the longitude",
                                coordinates->latitude.name);
    return SPATE_OK;
}

static const struct coordinate *first_null(const struct coordinates *coordinates, const spate_tuple *tuple)
{
    if (spate_is_null(tuple, coordinates->latitude.field))
        return &coordinates->latitude;
    return spate_is_null(tuple, coordinates->longitude.field) ? &coordinates->longitude : NULL;
}

static struct geo_point point_of(const struct coordinates *coordinates, const spate_tuple *tuple)
{
    return (struct geo_point){spate_get_float(tuple, coordinates->latitude.field),
                              spate_get_float(tuple, coordinates->longitude.field)};
}

bool coordinates_read(const struct coordinates *coordinates, const spate_tuple *tuple,
                      struct geo_point *point)
{
    *point = point_of(coordinates, tuple);
    return !first_null(coordinates, tuple) && geo_is_valid(*point);
}

int coordinates_reject(const struct coordinates *coordinates, const spate_tuple *tuple)
{
    const struct coordinate *null = first_null(coordinates, tuple);
    if (null)
        return spate_reject(tuple, "field '%s' is null", null->name);
    struct geo_point point = point_of(coordinates, tuple);
    bool has_latitude = geo_is_valid((struct geo_point){point.latitude, 0});
    char text[FORMATTED_BYTES];
    int size = (int)format_float(text, has_latitude ? point.longitude : point.latitude);
    if (has_latitude)
        return spate_reject(tuple, "field '%s': %.*s is not a longitude", coordinates->longitude.name, size,
                            text);
    return spate_reject(tuple, "field '%s': %.*s is not between -90 and 90", coordinates->latitude.name, size,
                        text);
}
