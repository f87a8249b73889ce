#include "engine/geo/geo.h"

bool geo_is_valid(struct geo_point point)
{
    return fabs(point.latitude) <= 90 && isfinite(point.longitude);
}

/* The haversine formula, which stays accurate for points that are close together. */
double geo_distance(struct geo_point from, struct geo_point to)
{
    double north = sin((to.latitude - from.latitude) * RADIANS_A_DEGREE / 2);
    double east = sin((to.longitude - from.longitude) * RADIANS_A_DEGREE / 2);
    double narrowing = cos(from.latitude * RADIANS_A_DEGREE) * cos(to.latitude * RADIANS_A_DEGREE);
    double haversine = north * north + narrowing * east * east;
    return 2 * EARTH_RADIUS_METRES * asin(sqrt(haversine > 1 ? 1 : haversine));
}

struct geo_point geo_shift_to_origin(struct geo_point start, struct geo_point point)
{
    if (point.latitude == start.latitude && point.longitude == start.longitude)
        return (struct geo_point){0, 0}; /* exactly, also where products are fused */

    /* Turn about the polar axis until `start` is on the prime meridian, then slide it to the equator. */
    double latitude = point.latitude * RADIANS_A_DEGREE, tilt = start.latitude * RADIANS_A_DEGREE;
    double longitude = (point.longitude - start.longitude) * RADIANS_A_DEGREE;
    double outward = cos(latitude) * cos(longitude), east = cos(latitude) * sin(longitude);
    double tilted_outward = outward * cos(tilt) + sin(latitude) * sin(tilt);
    double north = sin(latitude) * cos(tilt) - outward * sin(tilt);
    return (struct geo_point){atan2(north, hypot(tilted_outward, east)) / RADIANS_A_DEGREE,
                              atan2(east, tilted_outward) / RADIANS_A_DEGREE};
}
