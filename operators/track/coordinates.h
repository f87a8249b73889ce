/* What the bolts for tracks share: finding a row's coordinates, and keeping state for each track. */
#ifndef OPERATORS_TRACK_COORDINATES_H
#define OPERATORS_TRACK_COORDINATES_H

#include <spate.h>

#include "engine/geo/geo.h"

struct coordinate {
    const char *name;
    uint32_t field; /* from planning */
};

struct coordinates {
    struct coordinate latitude, longitude;
};

// clang-format off
/* Rows of an option table, for a struct at this offset. */
#define COORDINATES_OPTIONS(at)                                                                              \
    {"lat", SPATE_OPTION_STRING, (at) + offsetof(struct coordinates, latitude.name), .fallback = "lat",      \
     .help = "The field with the latitude, in degrees."},                                                    \
    {"lon", SPATE_OPTION_STRING, (at) + offsetof(struct coordinates, longitude.name), .fallback = "lon",     \
     .help = "The field with the longitude, in degrees."}
// clang-format on

/* Finds a field that must be in the clear and have this type. `option` is the one that names it. */
int track_plan_field(spate_plan *plan, uint32_t input, const char *option, const char *name, spate_type type,
                     uint32_t *field) MUST_CHECK;

/* A track is the rows of one key or, without a key, all rows. */
void track_plan_state(spate_plan *plan);

/* `option_prefix` comes before "lat" and "lon" in the names of the options. */
int coordinates_plan(spate_plan *plan, uint32_t input, const char *option_prefix,
                     struct coordinates *coordinates) MUST_CHECK;

/* False if they are null or impossible. Then return coordinates_reject. */
bool coordinates_read(const struct coordinates *coordinates, const spate_tuple *tuple,
                      struct geo_point *point);
int coordinates_reject(const struct coordinates *coordinates, const spate_tuple *tuple);

#endif
