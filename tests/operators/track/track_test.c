/* origin and distance. */
#include "engine/geo/geo.h"
#include "tests/support/scratch_files.h"
#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

static const struct outcome *run_on(const char *fields, const char *rows, const char *bolt, const char *shown)
{
    scratch_begin();
    scratch_append("in.csv", "%s", rows);
    const struct outcome *outcome =
        run_topology("operators:\n"
                     "  rows: {use: read, with: {path: %s, header: false, delimiter: ',', fields: {%s}}}\n"
                     "  bolt: {from: rows, %s}\n"
                     "  shown: {use: map, from: bolt, with: {%s}}\n"
                     "  out: {use: write, from: shown, with: {path: '-', format: csv, header: false}}\n"
                     "  why: {use: map, from: bolt.rejected, with: {keep: [reason]}}\n"
                     "  bad: {use: write, from: why, with: {path: %s}}\n",
                     scratch_path("in.csv"), fields, bolt, shown, scratch_path("bad.txt"));
    ASSERT_THAT(!outcome->error.code, "%s", outcome->error.message);
    return outcome;
}

START_TEST(each_key_starts_at_the_origin)
{
    const struct outcome *outcome = run_on(
        "k: string, x: float, y: float", "a,14,46\nb,100,0\na,14,48\nb,103,0\n",
        "use: origin, key: k, with: {lat: y, lon: x}", "set: {y: round(y), x: round(x)}, keep: [k, y, x]");
    ck_assert_str_eq(outcome->output, "a,0,0\nb,0,0\na,2,0\nb,0,3\n");
}
END_TEST

START_TEST(distance_leaves_out_the_jumps_between_segments)
{
    const char *rows = "0,0,0\n1,0,0\n5,0,1\n6,0,1\n9,0,\n10,0,\n20,0,0\n";
    const char *named = "lat: float, lon: float, segment: int", *other = "lat: float, lon: float, lap: int";
    const char *within = "0\n111\n111\n222\n222\n334\n334\n",
               *kilometres = "set: {km: round(distance / 1000)}, keep: [km]";
    ck_assert_str_eq(run_on(named, rows, "use: distance", kilometres)->output, within);
    ck_assert_str_eq(run_on(other, rows, "use: distance, with: {segment: lap, as: m}",
                            "set: {km: round(m / 1000)}, keep: [km]")
                         ->output,
                     within);
    ck_assert_str_eq(run_on(other, rows, "use: distance", kilometres)->output,
                     "0\n111\n556\n667\n1001\n1112\n2224\n");
}
END_TEST

START_TEST(bad_coordinates_are_rejected_and_leave_no_trace)
{
    const char *rows = ",1\n91,1\n10,1\n5,\n5,inf\nNaN,1\n11,1\n", *fields = "lat: float, lon: float";
    const char *reasons =
        "field 'lat' is null\nfield 'lat': 91 is not between -90 and 90\nfield 'lon' is null\n"
        "field 'lon': Infinity is not a longitude\nfield 'lat': NaN is not between -90 and 90\n";
    ck_assert_str_eq(run_on(fields, rows, "use: origin", "set: {lat: round(lat)}, keep: [lat]")->output,
                     "0\n1\n");
    ck_assert_str_eq(scratch_read("bad.txt"), reasons);
    ck_assert_str_eq(run_on(fields, rows, "use: distance", "set: {m: round(distance)}, keep: [m]")->output,
                     "0\n111195\n");
    ck_assert_str_eq(scratch_read("bad.txt"), reasons);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    const char *rows = "count: 1, fields: {lat: 1.5, lon: 2.5, n: n}";
    check_bolt_refused("count: 1", "use: origin", "has no field 'lat'; name another with `lat`");
    check_bolt_refused(rows, "use: origin, with: {lon: n}", "must be of type float, not int");
    check_bolt_refused(rows, "use: origin, with: {lon: lat}", "both the latitude and the longitude");
    check_bolt_refused(rows, "use: distance, with: {segment: lap}", "has no field 'lap'");
    check_bolt_refused(rows, "use: distance, with: {as: n}", "name the new one with `as`");
}
END_TEST

/* Each runner, known by `ele`, goes north by 0.01 degrees a point. */
static void write_runners(int runners, int steps, struct buffer *expected)
{
    scratch_append("in.gpx", "<gpx><trk><trkseg>\n");
    for (int step = 0; step < steps; step++) {
        for (int runner = 0; runner < runners; runner++) {
            scratch_append("in.gpx", "<trkpt lat='%.2f' lon='14'><ele>%d</ele></trkpt>\n",
                           runner + step / 100.0, runner);
            buffer_printf(expected, "%d,%d,%.0f\n", runner, step,
                          step / 100.0 * RADIANS_A_DEGREE * EARTH_RADIUS_METRES);
        }
    }
    scratch_append("in.gpx", "</trkseg></trk></gpx>\n");
}

START_TEST(tracks_from_gpx_survive_crashes_and_rescaling)
{
    struct buffer expected = {0};
    scratch_begin();
    write_runners(8, 150, &expected);
    struct simulation *simulation =
        scratch_simulate(1, "checkpoint: 300ms\nkey_groups: 16\noperators:\n"
                            "  rows: {use: read, with: {path: in.gpx, rate: 100}}\n"
                            "  moved: {use: origin, from: rows, key: ele}\n"
                            "  far: {use: distance, from: moved, key: ele, parallelism: 2}\n"
                            "  shown: {use: map, from: far,\n"
                            "    with: {set: {y: round(lat * 100), m: round(distance)}, keep: [ele, y, m]}}\n"
                            "  out: {use: write, from: shown, with: {path: out.csv, header: false}}\n");
    for (uint32_t step = 0; step < 3; step++) {
        struct error error;
        ck_assert(!simulation_run(simulation, SECOND_NS));
        ASSERT_OK(simulation_scale(simulation, step % 2 ? "far" : "moved", 2 + step, &error), &error);
        ck_assert(!simulation_run(simulation, SECOND_NS));
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "rows"));
    }
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_THAT(!outcome->error.code, "%s", outcome->error.message);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 3);
    assert_same_lines(scratch_read("out.csv"), buffer_text(&expected), "out.csv");
    buffer_fini(&expected);
}
END_TEST

TEST_SUITE("track", each_key_starts_at_the_origin, distance_leaves_out_the_jumps_between_segments,
           bad_coordinates_are_rejected_and_leave_no_trace, bad_options_are_refused,
           tracks_from_gpx_survive_crashes_and_rescaling)
