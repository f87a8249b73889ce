/* Windows by example: their edges, the clock, what is refused, and the size of their state. */
#include <stdio.h>

#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

#define COUNTS "compute: {c: count()}}"
#define AGGREGATE "use: aggregate, with: {"

/* The results as lines of start, end and count, with times in milliseconds from `origin`. */
static const char *windows_of(const char *rows, const char *window, const char *origin)
{
    const struct outcome *outcome =
        run_topology("operators:\n"
                     "  rows: {use: generate, %s}\n"
                     "  bolt: {from: rows, use: aggregate, with: {window: %s, compute: {c: count()}}}\n"
                     "  short: {use: map, from: bolt, with: {keep: [a, b, c], set: {\n"
                     "    a: epoch_ms(window_start) - %s, b: epoch_ms(window_end) - %s}}}\n"
                     "  out: {use: write, from: short, with: {path: '-', format: csv, header: false}}\n",
                     rows, window, origin, origin);
    ck_assert_str_eq(outcome->error.message, "");
    return outcome->output;
}

START_TEST(a_late_row_goes_aside_however_the_rows_are_batched)
{
    for (int rate = 1; rate <= 1000000; rate *= 1000) {
        for (int reads_late = 0; reads_late < 2; reads_late++) {
            const struct outcome *outcome =
                run_topology("operators:\n"
                             "  rows: {use: generate, time: {field: at, lag: 2s}, with: {count: 5, rate: %d, "
                             "fields: {at: \n"
                             "    'from_epoch(case n when 0 then 1 when 1 then 11 when 2 then 9 when 3 then "
                             "13 else 3 end)'}}}\n"
                             "  bolt: {from: rows, " AGGREGATE "window: {tumble: 10s}, " COUNTS "}\n"
                             "  out: {use: write, from: %s, with: {path: '-', format: csv}}\n",
                             rate, reads_late ? "bolt.late" : "bolt");
            ck_assert_str_eq(outcome->error.message, "");
            ck_assert_str_eq(outcome->output, reads_late ? "at\n1970-01-01T00:00:03Z\n"
                                                         : "window_start,window_end,c\n"
                                                           "1970-01-01T00:00:00Z,1970-01-01T00:00:10Z,2\n"
                                                           "1970-01-01T00:00:10Z,1970-01-01T00:00:20Z,2\n");
        }
    }
}
END_TEST

START_TEST(without_event_time_windows_follow_the_clock)
{
    /* Rows come at 0, 400 and 800 ms, and at 5000 and 5400 ms. */
    const char *rows =
        "with: {phases: [{rate: 2.5, for: 1200ms}, {rate: 0, for: 3800ms}, {rate: 2.5, for: 800ms}]}";
    const char *origin = "1577836800000";
    ck_assert_str_eq(windows_of(rows, "{tumble: 750ms}", origin),
                     "0,750,2\n750,1500,1\n4500,5250,1\n5250,6000,1\n");
    ck_assert_str_eq(windows_of(rows, "{slide: 3s, every: 2s}", origin),
                     "-2000,1000,3\n0,3000,3\n4000,7000,2\n");
    ck_assert_str_eq(windows_of(rows, "{slide: 300ms, every: 1s}", origin), "0,300,1\n5000,5300,1\n");
    ck_assert_str_eq(windows_of(rows, "{session: 1s}", origin), "0,1800,3\n5000,6400,2\n");
}
END_TEST

START_TEST(windows_by_the_clock_move_with_their_keys)
{
    const char *const windows[] = {"{tumble: 1s}", "{slide: 2s, every: 1s}", "{session: 1s}"};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        char topology[1024];
        snprintf(topology, sizeof topology,
                 "operators:\n"
                 "  rows: {use: generate, with: {count: 3000, rate: 1000, fields: {k: n %% 30}}}\n"
                 "  bolt: {from: rows, key: k, " AGGREGATE "window: %s, " COUNTS "}\n"
                 "  again: {from: bolt, key: [k, window_start], " AGGREGATE "emit: end,\n"
                 "    compute: {times: count(), c: sum(c)}}}\n"
                 "  all: {from: again, " AGGREGATE "emit: end, compute: {a: max(times), b: sum(c)}}}\n"
                 "  out: {use: write, from: all, with: {path: '-', header: false}}\n",
                 windows[i]);
        struct simulation *simulation = harness_begin(&(struct simulation_config){
            .topology = topology, .seed = i, .workers = 3, .max_delay_ns = MILLISECOND_NS});
        const uint32_t steps[] = {4, 2, 3, 1};
        for (size_t step = 0; step < COUNT_OF(steps); step++) {
            struct error error;
            ck_assert(!simulation_run(simulation, 450 * MILLISECOND_NS));
            ASSERT_OK(simulation_scale(simulation, "bolt", steps[step], &error), &error);
        }
        ck_assert_str_eq(harness_finish(simulation)->output, i == 1 ? "1,6000\n" : "1,3000\n");
    }
}
END_TEST

START_TEST(windows_stop_at_the_ends_of_time)
{
    const char *rows = "time: {field: at, max_ahead: 100000d}, with: {count: 2, fields: "
                       "{at: 'from_epoch(if(n = 0, -9223372036, 9223372036))'}}";
    const char *both_days = "-9223372036855,-9223286400000,1\n9223286400000,9223372036854,1\n";
    ck_assert_str_eq(windows_of(rows, "{tumble: 1d}", "0"), both_days);
    ck_assert_str_eq(windows_of(rows, "{slide: 1500ms, every: 1s}", "0"),
                     "-9223372036855,-9223372035500,1\n-9223372036000,-9223372034500,1\n"
                     "9223372035000,9223372036500,1\n9223372036000,9223372036854,1\n");
    ck_assert_str_eq(windows_of(rows, "{session: 1s}", "0"),
                     "-9223372036000,-9223372035000,1\n9223372036000,9223372036854,1\n");
}
END_TEST

START_TEST(a_partial_row_count_window_ends_at_its_last_row)
{
    check_bolt("count: 5", AGGREGATE "window: {rows: 2}, " COUNTS,
               "window_start,window_end,c\n0,2,2\n2,4,2\n4,5,1\n");
    check_bolt("count: 5", AGGREGATE "window: {rows: 3, every: 2}, " COUNTS,
               "window_start,window_end,c\n0,3,3\n2,5,3\n4,5,1\n");
}
END_TEST

START_TEST(no_rows_give_no_windows)
{
    check_bolt("count: 0", AGGREGATE "window: {tumble: 1s}, " COUNTS, "window_start,window_end,c\n");
}
END_TEST

START_TEST(a_rejected_row_opens_no_window)
{
    check_bolt("count: 3, fields: {n: n}",
               "key: n, " AGGREGATE "window: {rows: 2}, compute: {c: sum(6 / (n - 1))}}",
               "n,window_start,window_end,c\n0,0,1,-6\n2,0,1,6\n");
}
END_TEST

START_TEST(a_ttl_follows_the_clock_without_event_time)
{
    const char *rows = "phases: [{rate: 1, for: 3s}, {rate: 0, for: 10s}, {rate: 1, for: 2s}]";
    check_bolt(rows, AGGREGATE "ttl: 2s, " COUNTS, "c\n1\n2\n3\n1\n2\n");
    check_bolt(rows, AGGREGATE "ttl: 20s, " COUNTS, "c\n1\n2\n3\n4\n5\n");
    check_bolt(rows, AGGREGATE "ttl: 2s, emit: end, " COUNTS, "c\n3\n2\n");
    check_bolt(rows, AGGREGATE "ttl: 2s, emit: 1500ms, " COUNTS, "c\n2\n3\n1\n2\n");
    check_bolt(rows, AGGREGATE "ttl: 2s, emit: 1h, " COUNTS, "c\n3\n2\n");
    check_bolt(rows, AGGREGATE "ttl: 2s, window: {rows: 2}, " COUNTS,
               "window_start,window_end,c\n0,2,2\n2,3,1\n0,2,2\n");
}
END_TEST

/* It looks before the end, which frees what the keys have left. */
static int64_t state_bytes_with(int rows, const char *key, const char *options)
{
    char topology[1024];
    snprintf(topology, sizeof topology,
             "key_groups: 1\n"
             "operators:\n"
             "  rows: {use: generate, time: {field: at, lag: 40s}, with: {count: %d, rate: 10, fields:\n"
             "    {k: '%s', v: n %% 7, s: \"'a' || v\", at: from_epoch(n + n / 20 * 10 - n %% 3 * 2)}}}\n"
             "  bolt: {use: aggregate, from: rows, key: k, with: {%s}}\n"
             "  out: {use: discard, from: bolt}\n",
             rows + 10, key, options);
    struct simulation *simulation = harness_begin(&(struct simulation_config){.topology = topology});
    int64_t bytes = state_bytes_after(simulation, rows * SECOND_NS / 10);
    ck_assert_str_eq(harness_finish(simulation)->error.message, "");
    return bytes;
}

START_TEST(state_does_not_grow_with_the_stream)
{
    const char *const kinds[] = {
        "window: {tumble: 4s}",  "window: {slide: 30s, every: 4s}",      "window: {slide: 2s, every: 9s}",
        "window: {session: 4s}", "window: {rows: 5, every: 2}, ttl: 4s", "ttl: 4s"};
    /* One key that lasts, keys that come and go, and keys whose only row is rejected. */
    const char *const keys[] = {"0", "n / 7", "n"};
    for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(keys); i++) {
        char options[256];
        snprintf(options, sizeof options,
                 "%s, compute: {a: max(s), b: median(v), c: count(distinct s), d: sum(1 / v)}",
                 kinds[i / COUNT_OF(keys)]);
        const char *key = keys[i % COUNT_OF(keys)];
        int64_t early = state_bytes_with(400, key, options), late = state_bytes_with(4000, key, options);
        ASSERT_THAT(early > 0 && late <= 2 * early, "%s, key %s: from %d to %d bytes", options, key,
                    (int)early, (int)late);
    }
}
END_TEST

START_TEST(options_that_do_not_fit_are_refused)
{
    const char *const cases[][2] = {
        {"window: {tumble: 1s}, emit: each", "'emit' does not go with 'window'"},
        {"window: {session: 1s}, ttl: 1m", "'ttl' does not go with a time window"},
        {"window: 10s", "'window' is {tumble: D}"},
        {"window: {}", "'window' is one of"},
        {"window: {tumble: 1s, session: 1s}", "'window' is one of"},
        {"window: {tumbel: 1s}", "tumble"},
        {"window: {tumble: 0s}", "1us"},
        {"window: {rows: 0}", "rows"},
        {"window: {slide: 1m}", "needs 'every'"},
        {"window: {tumble: 1m, every: 1s}", "'every' goes only with"},
        {"window: {slide: 1d, every: 1001ms}", "the limit is 100000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char bolt[256];
        snprintf(bolt, sizeof bolt, AGGREGATE "%s, " COUNTS, cases[i][0]);
        check_bolt_refused("count: 1", bolt, cases[i][1]);
    }
    check_bolt_refused("count: 1, fields: {window_end: n}",
                       "use: aggregate, key: window_end, with: {window: {tumble: 1s}, " COUNTS,
                       "rename them with a map");
    check_bolt_refused("count: 1", AGGREGATE "window: {rows: 1}, compute: {window_end: count()}}",
                       "window_end");
}
END_TEST

TEST_SUITE("windows", a_late_row_goes_aside_however_the_rows_are_batched,
           without_event_time_windows_follow_the_clock, windows_by_the_clock_move_with_their_keys,
           windows_stop_at_the_ends_of_time, a_partial_row_count_window_ends_at_its_last_row,
           no_rows_give_no_windows, a_rejected_row_opens_no_window,
           a_ttl_follows_the_clock_without_event_time, state_does_not_grow_with_the_stream,
           options_that_do_not_fit_are_refused)
