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

#define THROUGH(use)                                               \
    "operators:\n"                                                 \
    "  rows: {use: generate, with: {count: 100000, rate: 1000}}\n" \
    "  out: {use: " #use ", from: rows, parallelism: 1}\n"

enum {
    POISONED_ROW = 10
};

static struct {
    int64_t at_ns;
    spate_origin origin;
} starts[32];
static uint32_t start_count, open_spools;

static int note_start(spate_task *task)
{
    ASSERT_THAT(start_count < COUNT_OF(starts), "it was started without end");
    starts[start_count].at_ns = spate_now(task);
    starts[start_count++].origin = *spate_task_origin(task);
    return SPATE_OK;
}

static int choke(spate_task *task, const spate_tuple *in)
{
    return spate_get_int(in, 0) == POISONED_ROW ? spate_fail(task, "it cannot stomach this row") : SPATE_OK;
}

static int swallow(spate_task *task, const spate_tuple *in)
{
    (void)task, (void)in;
    return SPATE_OK;
}

static int plan_path(spate_plan *plan, void *options)
{
    (void)options;
    spate_plan_path(plan, "/spool", SPATE_PATH_WRITE);
    return SPATE_OK;
}

static int plan_spool(spate_plan *plan, void *options)
{
    (void)options;
    plan_note_spool(plan);
    return SPATE_OK;
}

static int open_spool(spate_task *task)
{
    (void)task;
    open_spools++;
    return SPATE_OK;
}

static void close_spool(spate_task *task)
{
    (void)task;
    open_spools--;
}

static int commit(spate_task *task, uint64_t number)
{
    (void)task, (void)number;
    return SPATE_OK;
}

SPATE_BOLT(choker, .prepare = note_start, .execute = choke);
SPATE_BOLT(plain, .prepare = note_start, .execute = swallow);
SPATE_BOLT(pinned, .plan = plan_path, .prepare = note_start, .execute = swallow);
SPATE_BOLT(spooler, .plan = plan_spool, .prepare = open_spool, .cleanup = close_spool, .execute = swallow);
SPATE_BOLT(committer, .prepare = note_start, .execute = swallow, .commit = commit);

static const spate_operator *const operators[] = {&spate_operator_choker,  &spate_operator_plain,
                                                  &spate_operator_pinned,  &spate_operator_committer,
                                                  &spate_operator_spooler, NULL};

static struct simulation_config cluster(const char *topology)
{
    return (struct simulation_config){.topology = topology,
                                      .operators = operators,
                                      .workers = 3,
                                      .places_in_turn = true,
                                      .max_delay_ns = MILLISECOND_NS,
                                      .has_disk = true,
                                      .max_disk_ns = 5 * MILLISECOND_NS};
}

static struct simulation *begin(struct simulation_config config)
{
    start_count = 0;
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

START_TEST(a_checkpoint_is_stored_while_a_new_sink_task_waits_for_its_runner)
{
    struct simulation_config config = cluster("checkpoint: 100ms\n"
                                              "operators:\n"
                                              "  rows: {use: generate, with: {count: 3000, rate: 100}}\n"
                                              "  count: {use: committer, from: rows, parallelism: 1}\n");
    config.workers = 20;
    config.max_delay_ns = 10 * MILLISECOND_NS;
    config.max_disk_ns = 50 * MILLISECOND_NS;
    struct simulation *simulation = begin(config);
    scale(simulation, 19);
    ck_assert_int_eq(json_integer_value(json_object_get(harness_finish(simulation)->status, "restarts")), 0);
}
END_TEST

static void expect_status(struct simulation *simulation, const char *name, const char *part)
{
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    const char *text = json_string_value(json_object_get(status, name));
    ASSERT_THAT(text, "the status has no %s", name);
    ASSERT_CONTAINS(text, part);
    json_decref(status);
}

static void expect_every_row_once(struct simulation *simulation, int64_t restarts)
{
    const struct outcome *outcome = harness_finish(simulation);
    ck_assert_str_eq(outcome->error.message, "");
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 100000);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), restarts);
}

static struct simulation *run_for_a_while(const char *topology)
{
    struct simulation *simulation = begin(cluster(topology));
    ck_assert(!simulation_run(simulation, 5500 * MILLISECOND_NS));
    return simulation;
}

START_TEST(a_row_that_always_fails_is_retried_with_back_off_up_to_the_limit)
{
    const struct outcome *outcome = harness_finish(begin(cluster(THROUGH(choker))));
    ck_assert_str_eq(outcome->error.message,
                     "operator 'out': it cannot stomach this row (after 5 restarts in a row)");
    const int64_t waits_ms[] = {0, 250, 500, 1000, 2000};
    ck_assert_uint_eq(start_count, COUNT_OF(waits_ms) + 1);
    for (uint32_t i = 0; i < COUNT_OF(waits_ms); i++) {
        int64_t gap_ms = (starts[i + 1].at_ns - starts[i].at_ns) / MILLISECOND_NS;
        ck_assert_int_ge(gap_ms, waits_ms[i]);
        ck_assert_int_lt(gap_ms, waits_ms[i] + 250);
        ck_assert_uint_eq(starts[i + 1].origin.attempt, i + 2);
    }
}
END_TEST

START_TEST(crashes_with_checkpoints_between_them_never_reach_the_limit)
{
    struct simulation *simulation = begin(cluster(THROUGH(plain)));
    for (int i = 0; i < 20; i++) {
        ck_assert(!simulation_run(simulation, 2 * SECOND_NS));
        simulation_kill_runner(simulation, simulation_worker_of(simulation, "out"));
    }
    expect_every_row_once(simulation, 20);
    ck_assert_int_eq(starts[20].origin.start, SPATE_START_RECOVERY);
    ck_assert_uint_eq(starts[20].origin.checkpoint >> 32, 20);
}
END_TEST

static struct simulation *lose_pinned_worker(int64_t duration_ns)
{
    struct simulation *simulation = run_for_a_while(THROUGH(pinned));
    simulation_lose_worker(simulation, simulation_worker_of(simulation, "out"), OUTAGE_CRASH, duration_ns);
    ck_assert(!simulation_run(simulation, 60 * SECOND_NS));
    ck_assert_str_eq(simulation_events(simulation), "start\ncheckpoint\nrecover\nwait\n");
    expect_status(simulation, "waiting_for", "'out' needs worker 'w1', which has /spool");
    ck_assert_uint_eq(start_count, 1);
    return simulation;
}

START_TEST(a_drain_is_answered_while_recovery_waits)
{
    struct simulation *simulation = lose_pinned_worker(600 * SECOND_NS);
    uint64_t ticket = simulation_ticket(simulation);
    struct job_move drain = {.from = "w0", .reason = "a test"};
    struct error error;
    ASSERT_OK(job_move(simulation_job(simulation), simulation_now(simulation), &drain, ticket, &error),
              &error);
    ck_assert_int_eq(simulation_await(simulation, ticket, &error), ERROR_NO_PLACEMENT);
    ASSERT_CONTAINS(error.message, "it is waiting to restart: 'out' needs worker 'w1'");
    expect_every_row_once(simulation, 1);
}
END_TEST

START_TEST(recovery_waits_for_the_worker_that_has_the_files)
{
    struct simulation *simulation = lose_pinned_worker(600 * SECOND_NS);
    struct error error;
    ck_assert_int_eq(simulation_resume(simulation, false, &error), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "--accept-loss");
    expect_every_row_once(simulation, 1);
    ck_assert_int_ge(starts[1].at_ns - starts[0].at_ns, 600 * SECOND_NS);
    ck_assert(!starts[1].origin.accepts_loss);
}
END_TEST

START_TEST(accepting_the_loss_moves_it_once)
{
    struct simulation *simulation = lose_pinned_worker(86400 * SECOND_NS);
    struct error error;
    ASSERT_OK(simulation_resume(simulation, true, &error), &error);
    ck_assert_uint_ne(simulation_worker_of(simulation, "out"), 1);
    ck_assert(starts[1].origin.accepts_loss);
    ck_assert_int_eq(simulation_resume(simulation, true, &error), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "is not waiting for a lost worker");
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "out"));
    expect_every_row_once(simulation, 2);
    ck_assert(!starts[2].origin.accepts_loss);
}
END_TEST

static struct simulation *lose_worker_beside_a_spool(void)
{
    struct simulation *simulation = run_for_a_while(THROUGH(pinned) "  inbox: {use: spooler, from: rows}\n");
    simulation_lose_worker(simulation, simulation_worker_of(simulation, "out"), OUTAGE_CRASH,
                           600 * SECOND_NS);
    ck_assert(!simulation_run(simulation, 500 * SECOND_NS));
    expect_status(simulation, "waiting_for", "'out' needs worker 'w1'");
    ck_assert_uint_eq(open_spools, 1);
    return simulation;
}

START_TEST(a_spool_stays_open_until_the_next_attempt_can_begin)
{
    expect_every_row_once(lose_worker_beside_a_spool(), 1);
    ck_assert_uint_eq(open_spools, 0);
}
END_TEST

START_TEST(a_stop_closes_a_spool_that_stayed_open)
{
    struct simulation *simulation = lose_worker_beside_a_spool();
    job_stop(simulation_job(simulation), simulation_now(simulation));
    ck_assert(simulation_run(simulation, 5 * SECOND_NS));
    ck_assert_uint_eq(open_spools, 0);
    harness_finish(simulation);
}
END_TEST

/* Tasks are at work before the coordinator has heard that all of them have started. */
START_TEST(a_stop_during_the_start_saves_whatever_has_run)
{
    uint32_t stops_with_tasks_at_work = 0;
    for (int64_t wait_ns = 0;; wait_ns += MILLISECOND_NS / 4) {
        start_count = 0;
        struct simulation *simulation = begin(cluster(THROUGH(plain)));
        struct job *job = simulation_job(simulation);
        simulation_run(simulation, wait_ns);
        bool is_starting = job_state(job) == JOB_STARTING;
        stops_with_tasks_at_work += is_starting && start_count > 0;
        job_stop(job, simulation_now(simulation));
        ck_assert(simulation_run(simulation, 5 * SECOND_NS));
        ck_assert_int_eq(job_ended_at_checkpoint(job), start_count > 0);
        harness_finish(simulation);
        if (!is_starting)
            break;
    }
    ck_assert_uint_gt(stops_with_tasks_at_work, 0);
}
END_TEST

static struct simulation *crash_with_damaged_checkpoint(const char *topology)
{
    struct simulation *simulation = run_for_a_while(topology);
    ck_assert(simulation_damage_checkpoint(simulation));
    simulation_kill_runner(simulation, 0);
    return simulation;
}

START_TEST(a_damaged_checkpoint_gives_way_to_the_one_before_for_good)
{
    struct simulation *simulation = crash_with_damaged_checkpoint(THROUGH(plain));
    uint64_t damaged_rows = job_checkpoint(simulation_job(simulation))->operators[1]->rows_in;
    ck_assert(!simulation_run(simulation, 500 * MILLISECOND_NS));
    expect_status(simulation, "restart_cause", "going back to the checkpoint before the latest");
    simulation_crash_coordinator(simulation, 0, false);
    ck_assert_uint_lt(job_checkpoint(simulation_job(simulation))->operators[1]->rows_in, damaged_rows);
    expect_every_row_once(simulation, 2);
}
END_TEST

START_TEST(a_damaged_checkpoint_that_was_committed_fails_the_job)
{
    const struct outcome *outcome = harness_finish(crash_with_damaged_checkpoint(THROUGH(committer)));
    ASSERT_CONTAINS(outcome->error.message, ".seg is damaged: its checksum is wrong");
    ASSERT_CONTAINS(outcome->error.message, "'out' cannot take back what it has committed");
    ck_assert_uint_eq(start_count, 1);
}
END_TEST

START_TEST(a_run_never_falls_back_to_the_savepoint_that_it_began_with)
{
    struct simulation *simulation = run_for_a_while(THROUGH(plain));
    struct simulation_config config = cluster(THROUGH(plain));
    struct backup *savepoint = simulation_backup(simulation);
    job_stop(simulation_job(simulation), simulation_now(simulation));
    harness_finish(simulation);
    config.backup = savepoint;
    config.is_savepoint = true;
    simulation = begin(config);
    ck_assert(!simulation_run(simulation, 500 * MILLISECOND_NS));
    ck_assert(simulation_damage_checkpoint(simulation));
    simulation_kill_runner(simulation, 0);
    ck_assert(simulation_run(simulation, 60 * SECOND_NS));
    ck_assert_str_eq(simulation_events(simulation), "start\ncheckpoint\nrecover\nfail\n");
    ASSERT_CONTAINS(harness_finish(simulation)->error.message, "cannot restore the checkpoint");
    backup_free(savepoint);
}
END_TEST

START_TEST(a_full_disk_keeps_the_last_checkpoint_usable_and_says_so)
{
    struct simulation *simulation = run_for_a_while(THROUGH(plain));
    uint64_t last_good = simulation_disk(simulation)->highest_checkpoint;
    simulation_fill_disk(simulation, 20 * SECOND_NS);
    ck_assert(!simulation_run(simulation, 10 * SECOND_NS));
    expect_status(simulation, "checkpoint_error", "No space left on device; the last good one is kept");
    simulation_kill_runner(simulation, 0);
    ck_assert(!simulation_run(simulation, 40 * SECOND_NS));
    ck_assert_uint_eq(starts[1].origin.checkpoint, last_good);
    ck_assert_str_eq(simulation_events(simulation),
                     "start\ncheckpoint\ncheckpoint-failed\nrecover\nrestart\ncheckpoint\n");
    expect_every_row_once(simulation, 1);
}
END_TEST

START_TEST(a_new_coordinator_goes_on_with_checkpoints_and_restarts_nothing)
{
    struct simulation *simulation = run_for_a_while(THROUGH(plain));
    simulation_crash_coordinator(simulation, 30 * SECOND_NS, true);
    ck_assert(!simulation_run(simulation, 100 * MILLISECOND_NS));
    ck_assert_uint_ge(job_checkpoint(simulation_job(simulation))->operators[1]->rows_in, 35000);
    expect_every_row_once(simulation, 0);
}
END_TEST

START_TEST(an_idle_job_is_spared_barriers_until_a_row_moves)
{
    struct simulation *simulation = begin(cluster("operators:\n"
                                                  "  rows: {use: generate, with: {count: 3, rate: 0.04}}\n"
                                                  "  out: {use: plain, from: rows, parallelism: 1}\n"));
    ck_assert(!simulation_run(simulation, 4 * SECOND_NS));
    ck_assert(!simulation_run_to_order(simulation, SPATE__ORDER__KIND__BARRIER, 7 * SECOND_NS));
    json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
    ck_assert_int_le(json_integer_value(json_object_get(status, "checkpoint_age_ms")), 1500);
    json_decref(status);
    ck_assert(simulation_run_to_order(simulation, SPATE__ORDER__KIND__BARRIER, 3 * SECOND_NS));

    /* The second row is due at 25 s. */
    ck_assert(!simulation_run(simulation, 27 * SECOND_NS - simulation_now(simulation)));
    ck_assert_uint_eq(job_checkpoint(simulation_job(simulation))->operators[1]->rows_in, 2);
    harness_finish(simulation);
}
END_TEST

START_TEST(the_age_of_a_checkpoint_never_hides_a_row_that_it_lacks)
{
    struct simulation *simulation = begin(cluster("checkpoint: 100ms\n"
                                                  "operators:\n"
                                                  "  rows: {use: generate, with: {count: 9, rate: 0.37}}\n"
                                                  "  out: {use: plain, from: rows, parallelism: 1}\n"));
    int64_t start_ns = simulation_now(simulation);
    ck_assert(!simulation_run(simulation, SECOND_NS));
    for (int step = 0; step < 1000; step++) {
        ck_assert(!simulation_run(simulation, 20 * MILLISECOND_NS));
        json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
        double age_s = (double)json_integer_value(json_object_get(status, "checkpoint_age_ms")) / 1000;
        json_decref(status);
        /* Less the time that the job took to start. */
        double covered_s = (double)(simulation_now(simulation) - start_ns) / SECOND_NS - age_s - 0.05;
        uint64_t saved_rows = job_checkpoint(simulation_job(simulation))->operators[1]->rows_in;
        ASSERT_THAT(saved_rows > (uint64_t)(covered_s * 0.37), "%.2f s are said to be covered", covered_s);
    }
    harness_finish(simulation);
}
END_TEST

TEST_SUITE("recovery", an_idle_job_is_spared_barriers_until_a_row_moves,
           the_age_of_a_checkpoint_never_hides_a_row_that_it_lacks,
           a_run_never_falls_back_to_the_savepoint_that_it_began_with,
           counts_survive_a_worker_lost_in_a_handoff_and_a_restore_at_4,
           a_checkpoint_is_stored_while_a_new_sink_task_waits_for_its_runner,
           a_row_that_always_fails_is_retried_with_back_off_up_to_the_limit,
           crashes_with_checkpoints_between_them_never_reach_the_limit,
           a_drain_is_answered_while_recovery_waits, recovery_waits_for_the_worker_that_has_the_files,
           accepting_the_loss_moves_it_once, a_damaged_checkpoint_gives_way_to_the_one_before_for_good,
           a_spool_stays_open_until_the_next_attempt_can_begin, a_stop_closes_a_spool_that_stayed_open,
           a_damaged_checkpoint_that_was_committed_fails_the_job,
           a_stop_during_the_start_saves_whatever_has_run,
           a_full_disk_keeps_the_last_checkpoint_usable_and_says_so,
           a_new_coordinator_goes_on_with_checkpoints_and_restarts_nothing)
