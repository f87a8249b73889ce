/* Points on a spherical Earth, in degrees. */
#ifndef ENGINE_GEO_GEO_H
#define ENGINE_GEO_GEO_H

#include <math.h>

#include "engine/base/common.h"

#define EARTH_RADIUS_METRES 6371008.8 /* the mean radius */
#define RADIANS_A_DEGREE (M_PI / 180)

struct geo_point {
    double latitude, longitude;
};

/* Whether the latitude is between -90 and 90, and the longitude is finite. */
bool geo_is_valid(struct geo_point point);

/* In metres, along a great circle. */
double geo_distance(struct geo_point from, struct geo_point to);

/* Where `point` ends up when the sphere is turned so that `start` comes to (0, 0), with north still north
 * there. Unlike subtracting degrees, that keeps every distance. */
struct geo_point geo_shift_to_origin(struct geo_point start, struct geo_point point);

#endif
