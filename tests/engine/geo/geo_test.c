#include "engine/geo/geo.h"

#include "engine/base/random.h"
#include "tests/support/suite.h"

#define AT(latitude, longitude) ((struct geo_point){latitude, longitude})
#define DEGREE_METRES 111195.080

START_TEST(distances_are_along_great_circles)
{
    ck_assert_double_eq(geo_distance(AT(46, 14), AT(46, 14)), 0);
    ck_assert_double_eq_tol(geo_distance(AT(46, 14), AT(47, 14)), DEGREE_METRES, 0.001);
    ck_assert_double_eq_tol(geo_distance(AT(0, 179.5), AT(0, -179.5)), DEGREE_METRES, 0.001);
    ck_assert_double_eq_tol(geo_distance(AT(89.5, 0), AT(89.5, 180)), DEGREE_METRES, 0.001);
    ck_assert_double_eq_tol(geo_distance(AT(60, 0), AT(60, 2e-7)), DEGREE_METRES * 1e-7, 1e-9);
    ck_assert_double_eq_tol(geo_distance(AT(-12, 10), AT(12, -170)), DEGREE_METRES * 180, 1);
}
END_TEST

START_TEST(only_places_on_earth_are_valid)
{
    ck_assert(geo_is_valid(AT(90, 180)) && geo_is_valid(AT(-90, 359)));
    ck_assert(!geo_is_valid(AT(90.001, 0)) && !geo_is_valid(AT(-90.001, 0)));
    ck_assert(!geo_is_valid(AT(NAN, 0)) && !geo_is_valid(AT(0, NAN)) && !geo_is_valid(AT(0, INFINITY)));
}
END_TEST

START_TEST(a_shift_keeps_north_and_east)
{
    struct geo_point start = geo_shift_to_origin(AT(60, 14), AT(60, 14));
    struct geo_point north = geo_shift_to_origin(AT(60, 14), AT(61, 14));
    struct geo_point east = geo_shift_to_origin(AT(60, 14), AT(60, 14.002));
    ck_assert(start.latitude == 0 && start.longitude == 0);
    ck_assert_double_eq_tol(north.latitude, 1, 1e-12);
    ck_assert_double_eq_tol(north.longitude, 0, 1e-12);
    ck_assert_double_eq_tol(east.longitude, 0.001, 1e-9);
}
END_TEST

static struct geo_point anywhere(uint64_t *seed)
{
    double latitude = random_below(seed, 1801) / 10.0 - 90;
    return AT(latitude, random_below(seed, 3601) / 10.0 - 180);
}

START_TEST(a_shift_keeps_distances)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct geo_point start = anywhere(&seed), from = anywhere(&seed), to = anywhere(&seed);
        double shifted = geo_distance(geo_shift_to_origin(start, from), geo_shift_to_origin(start, to));
        ASSERT_THAT(fabs(shifted - geo_distance(from, to)) < 0.001, "round %d: %f", round, shifted);
    }
}
END_TEST

TEST_SUITE("geo", distances_are_along_great_circles, only_places_on_earth_are_valid,
           a_shift_keeps_north_and_east, a_shift_keeps_distances)
