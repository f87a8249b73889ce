/* A service that is down for an hour, as timelines on a fake clock. */
#include "tests/support/harness.h"
#include "tests/support/suite.h"

#define HOUR_NS (3600 * SECOND_NS)

#define INTO_CLIENT(settings)                                     \
    "operators:\n"                                                \
    "  rows: {use: generate, with: {count: 20000, rate: 1000}}\n" \
    "  out: {use: client, from: rows, key: [n], with: {password: swordfish}, " settings "}\n"

static enum callback {
    IN_PREPARE,
    IN_EXECUTE,
    IN_CHECKPOINT,
    IN_COMMIT,
    CALLBACK_COUNT
} stalled_callback;

static int call_service(spate_task *task, enum callback callback)
{
    const char *password = *(const char *const *)spate_options(task);
    while (callback == stalled_callback && spate_now(task) < SIMULATION_EPOCH_NS + HOUR_NS) {
        spate_report_disconnected(task, "no answer from db://me:%s@host", password);
        if (spate_sleep(task, 5 * SECOND_NS))
            return SPATE_FAILED;
    }
    spate_report_connected(task);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    return call_service(task, IN_PREPARE);
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    (void)batch;
    return call_service(task, IN_EXECUTE);
}

static int checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    return call_service(task, IN_CHECKPOINT);
}

static int commit(spate_task *task, uint64_t number)
{
    (void)number;
    return call_service(task, IN_COMMIT);
}

static const spate_option options[] = {
    {"password", SPATE_OPTION_STRING, 0, .flags = SPATE_OPTION_SECRET, .help = "A secret."}, {0}};

SPATE_BOLT(client, .options = options, .options_size = sizeof(const char *), .prepare = prepare,
           .execute_batch = execute_batch, .checkpoint = checkpoint, .commit = commit);

static struct simulation *begin_outage(const char *topology, enum callback callback)
{
    static const spate_operator *const operators[] = {&spate_operator_client, NULL};
    stalled_callback = callback;
    struct simulation *simulation = harness_begin(&(struct simulation_config){
        .topology = topology, .operators = operators, .workers = 2, .has_disk = true});
    ck_assert(!simulation_run(simulation, 10 * SECOND_NS));
    return simulation;
}

static void assert_connection(json_t *status, const char *state, const char *reason, const char *since)
{
    json_t *operators = json_object_get(status, "operators");
    json_t *connection = json_object_get(json_object_get(operators, "out"), "connection");
    ck_assert_pstr_eq(json_string_value(json_object_get(connection, "state")), state);
    ck_assert_pstr_eq(json_string_value(json_object_get(connection, "reason")), reason);
    ASSERT_CONTAINS(json_string_value(json_object_get(connection, "since")), since);
    ck_assert_ptr_null(json_object_get(json_object_get(operators, "rows"), "connection"));
}

static void assert_finishes_without_restart(struct simulation *simulation)
{
    const struct outcome *outcome = harness_finish(simulation);
    ASSERT_OK(outcome->error.code, &outcome->error);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 0);
    ck_assert_int_eq(status_count(outcome->status, "out", "rows_in"), 20000);
    assert_connection(outcome->status, "connected", NULL, "2020-01-01T01:00:0");
    ASSERT_CONTAINS(outcome->log,
                    "out: not connected, and will keep trying: no answer from db://me:(secret)@");
    ck_assert_ptr_null(strstr(outcome->log, "swordfish"));
}

START_TEST(an_outage_in_any_callback_is_shown_and_adds_neither_restarts_nor_tasks)
{
    for (enum callback callback = 0; callback < CALLBACK_COUNT; callback++) {
        struct simulation *simulation =
            begin_outage(INTO_CLIENT("scale: {max: 4, out: {busy: 0.8, backlog: 100}}"), callback);
        ck_assert(!simulation_run(simulation, HOUR_NS / 2));
        json_t *status = job_status(simulation_job(simulation), simulation_now(simulation));
        assert_connection(status, "disconnected", "no answer from db://me:(secret)@host",
                          "2020-01-01T00:00:0");
        json_t *out = json_object_get(json_object_get(status, "operators"), "out");
        json_t *task = json_array_get(json_object_get(out, "tasks"), 0);
        ck_assert_double_ge(json_real_value(json_object_get(task, "blocked")), 0.9);
        ck_assert_double_le(json_real_value(json_object_get(task, "busy")), 0.1);
        json_decref(status);
        ck_assert_ptr_null(strstr(simulation_events(simulation), "scale"));
        assert_finishes_without_restart(simulation);
    }
}
END_TEST

START_TEST(a_handoff_waits_for_the_end_of_an_outage)
{
    struct simulation *simulation =
        begin_outage("checkpoint: off\n" INTO_CLIENT("parallelism: 1"), IN_EXECUTE);
    struct error error;
    ASSERT_OK(simulation_scale(simulation, "out", 2, &error), &error);
    ck_assert_int_ge(simulation_now(simulation), HOUR_NS);
    assert_finishes_without_restart(simulation);
}
END_TEST

START_TEST(a_second_stop_does_not_wait_for_the_service)
{
    for (enum callback callback = 0; callback < CALLBACK_COUNT; callback++) {
        struct simulation *simulation = begin_outage(INTO_CLIENT("parallelism: 2"), callback);
        job_stop(simulation_job(simulation), simulation_now(simulation));
        job_stop(simulation_job(simulation), simulation_now(simulation));
        ck_assert(simulation_run(simulation, SECOND_NS));
        ck_assert_int_eq(job_state(simulation_job(simulation)), JOB_STOPPED);
        harness_finish(simulation);
    }
}
END_TEST

TEST_SUITE("outage", an_outage_in_any_callback_is_shown_and_adds_neither_restarts_nor_tasks,
           a_handoff_waits_for_the_end_of_an_outage, a_second_stop_does_not_wait_for_the_service)
