/* Checkpoints and recovery, as timelines on a fake clock. */
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define COUNTING(tasks)                                                                   \
    "operators:\n"                                                                        \
    "  rows: {use: generate, with: {count: 100000, rate: 10000, fields: {k: n % 100}}}\n" \
    "  count: {use: aggregate, from: rows, key: [k], parallelism: " #tasks ",\n"          \
    "          with: {compute: {n: count()}, emit: end}}\n"                               \
    "  right: {use: filter, from: count, with: {where: n = 1000}}\n"                      \
    "  out: {use: discard, from: right}\n"

static struct simulation_config cluster(const char *topology)
{
    return (struct simulation_config){.topology = topology,
                                      .workers = 3,
                                      .places_in_turn = true,
                                      .max_delay_ns = MILLISECOND_NS,
                                      .has_disk = true,
                                      .max_disk_ns = 5 * MILLISECOND_NS};
}

static struct simulation *begin(struct simulation_config config)
{
    return harness_begin(&config);
}

static void scale(struct simulation *simulation, uint32_t tasks)
{
    struct error error;
    ck_assert(!simulation_run(simulation, SECOND_NS));
    ASSERT_OK(simulation_scale(simulation, "count", tasks, &error), &error);
}

START_TEST(counts_survive_a_worker_lost_in_a_handoff_and_a_restore_at_4)
{
    struct simulation *simulation = begin(cluster(COUNTING(1)));
    scale(simulation, 2);
    scale(simulation, 5);
    struct error error;
    uint64_t ticket = simulation_ticket(simulation);
    ASSERT_OK(job_scale(simulation_job(simulation), simulation_now(simulation), "count", 1, ticket, &error),
              &error);
    ck_assert(simulation_run_to_order(simulation, SPATE__ORDER__KIND__MOVE, SECOND_NS));
    simulation_lose_worker(simulation, simulation_worker_of(simulation, "count"), OUTAGE_CRASH, SECOND_NS);
    ASSERT_OK(simulation_await(simulation, ticket, &error), &error);
    ASSERT_CONTAINS(simulation_events(simulation), "recover\nrestart\nscale-in count 5 1\n");
    scale(simulation, 3);
    ASSERT_OK(simulation_checkpoint(simulation, &error), &error);
    struct backup *backup = simulation_backup(simulation);
    ck_assert_int_eq(status_count(harness_finish(simulation)->status, "out", "rows_in"), 100);

    struct simulation_config config = cluster(COUNTING(4));
    config.backup = backup;
    config.is_savepoint = true;
    const struct outcome *outcome = harness_finish(begin(config));
    ck_assert_int_eq(status_count(outcome->status, "count", "parallelism"), 4);
    ck_assert_int_lt(status_count(outcome->status, "count", "rows_in"), 70000);
    ck_assert_int_eq(status_count(outcome->status, "count", "rows_out"), 100);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 100);
    backup_free(backup);
}
END_TEST

static int take_row(spate_task *task, const spate_tuple *row)
{
    (void)task, (void)row;
    return SPATE_OK;
}

static int commit(spate_task *task, uint64_t checkpoint)
{
    (void)task, (void)checkpoint;
    return SPATE_OK;
}

START_TEST(a_checkpoint_is_stored_while_a_new_sink_task_waits_for_its_runner)
{
    static const spate_operator sink = {.struct_size = sizeof sink,
                                        .abi_version = SPATE_ABI_VERSION,
                                        .kind = SPATE_KIND_BOLT,
                                        .name = "sink",
                                        .summary = "Commits",
                                        .execute = take_row,
                                        .commit = commit};
    struct simulation_config config = cluster("checkpoint: 100ms\n"
                                              "operators:\n"
                                              "  rows: {use: generate, with: {count: 3000, rate: 100}}\n"
                                              "  count: {use: sink, from: rows, parallelism: 1}\n");
    config.operators = (const spate_operator *const[]){&sink, NULL};
    config.workers = 20;
    config.max_delay_ns = 10 * MILLISECOND_NS;
    config.max_disk_ns = 50 * MILLISECOND_NS;
    struct simulation *simulation = begin(config);
    scale(simulation, 19);
    ck_assert_int_eq(json_integer_value(json_object_get(harness_finish(simulation)->status, "restarts")), 0);
}
END_TEST

TEST_SUITE("recovery", a_checkpoint_is_stored_while_a_new_sink_task_waits_for_its_runner,
           counts_survive_a_worker_lost_in_a_handoff_and_a_restore_at_4)
