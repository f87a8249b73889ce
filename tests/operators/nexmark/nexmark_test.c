#include "engine/base/memory.h"
#include "tests/support/harness.h"
#include "tests/support/suite.h"

/* The count and a checksum of 4,000 events' bids, with or without a rescale and a recovery on the way. */
static char *summarise_bids(bool is_disturbed)
{
    char *topology =
        string_format("checkpoint: 200ms\n"
                      "operators:\n"
                      "  bids: {use: nexmark, time: {field: date_time}, with: {kind: bid, count: 4000, %s}}\n"
                      "  all: {use: aggregate, from: bids, with: {emit: end, compute: {n: count(),\n"
                      "    sum: sum(hash(auction || bidder || price || date_time || extra) %% 1000000)}}}\n"
                      "  out: {use: write, from: all, with: {path: '-', format: csv}}\n",
                      is_disturbed ? "rate: 2000, splits: 5" : "rate: 0");
    struct simulation *simulation =
        harness_begin(&(struct simulation_config){.topology = topology, .workers = 3, .has_disk = true});
    for (uint32_t tasks = 3; is_disturbed && tasks > 1; tasks--) {
        struct error error;
        ck_assert(!simulation_run(simulation, 300 * MILLISECOND_NS));
        ASSERT_OK(simulation_scale(simulation, "bids", tasks, &error), &error);
        ck_assert(!simulation_run(simulation, 300 * MILLISECOND_NS));
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "bids"));
    }
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert(!is_disturbed || outcome->elapsed_ns >= 2 * SECOND_NS);
    free(topology);
    return string_copy(outcome->output);
}

START_TEST(the_events_do_not_depend_on_rate_splits_scaling_or_recovery)
{
    char *calm = summarise_bids(false), *disturbed = summarise_bids(true);
    ASSERT_CONTAINS(calm, "n,sum\n3680,");
    ck_assert_str_eq(disturbed, calm);
    free(calm);
    free(disturbed);
}
END_TEST

START_TEST(count_covers_all_three_kinds)
{
    const char *const kinds[] = {"person", "auction", "bid"};
    const int64_t rows[] = {3, 8, 92};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct outcome *outcome =
            run_topology("operators:\n"
                         "  events: {use: nexmark, parallelism: 4, with: {kind: %s, count: 103}}\n"
                         "  out: {use: discard, from: events}\n",
                         kinds[i]);
        ck_assert_int_eq(status_count(outcome->status, "events", "rows_out"), rows[i]);
    }
}
END_TEST

TEST_SUITE("nexmark", the_events_do_not_depend_on_rate_splits_scaling_or_recovery,
           count_covers_all_three_kinds)
