/* When the core starts and releases workers. */
#include <stdio.h>

#include "engine/base/clock.h"
#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

enum {
    TIMEOUT_S = 60,
    IDLE_S = 100,
    BACKOFF_S = 20
};

static const struct provision_settings SETTINGS = {.prefix = "x",
                                                   .max_workers = 2,
                                                   .timeout_ns = TIMEOUT_S * SECOND_NS,
                                                   .idle_ns = IDLE_S * SECOND_NS,
                                                   .backoff_ns = BACKOFF_S * SECOND_NS};

static struct rig_peer *admin, *w1;
static char trace[64]; /* a letter for each start, release and forgetting */
static char latest[MEMBER_NAME_BYTES];

static void add_to_trace(char letter)
{
    trace[strlen(trace)] = letter;
}

static int make_key(struct provisioner *provisioner, const char *worker, char key[CURVE_KEY_TEXT_BYTES],
                    struct error *error)
{
    (void)provisioner, (void)error;
    rig_make_key(worker, key);
    return 0;
}

static int run(struct provisioner *provisioner, enum provision_command command, const char *worker,
               struct error *error)
{
    (void)provisioner, (void)error;
    add_to_trace(command == PROVISION_START ? 's' : 'r');
    snprintf(latest, sizeof latest, "%s", worker);
    return 0;
}

static void forget(struct provisioner *provisioner, const char *worker)
{
    (void)provisioner, (void)worker;
    add_to_trace('f');
}

static void start_cluster(uint32_t slots)
{
    static struct provisioner provisioner = {&SETTINGS, make_key, run, forget};
    memset(trace, 0, sizeof trace);
    admin = rig_start(STORE_DEFAULT_LIMITS);
    rig.provisioner = &provisioner;
    rig_restart_core();
    w1 = rig_invite("w1", "worker");
    w1->slots = slots;
    rig_join(w1);
}

static void end_command(enum provision_command command, const char *problem)
{
    struct error error;
    error_format(&error, ERROR_FAILED, "%s", problem ? problem : "");
    core_command_ended(rig.core, rig.now, command, latest, problem ? &error : NULL);
    rig_pass_seconds(1);
}

static struct rig_peer *join_latest(const char *path_problem)
{
    struct rig_peer *worker = rig_connect(latest);
    worker->slots = 1;
    worker->path_problem = path_problem;
    rig_join(worker);
    end_command(PROVISION_START, NULL);
    return worker;
}

static struct rig_peer *scale_onto_a_new_worker(void)
{
    start_cluster(1);
    rig_expect_success(rig_submit(admin, "job", 1));
    ck_assert_ptr_null(rig_scale("job", 2));
    rig_pass_seconds(5);
    ck_assert_str_eq(trace, "s");
    struct rig_peer *worker = join_latest(NULL);
    rig_expect_success(admin->reply);
    ck_assert_uint_eq(worker->runners[0].task_count, 1);
    return worker;
}

START_TEST(a_worker_is_started_for_scale_out_and_released_when_long_inactive)
{
    struct rig_peer *worker = scale_onto_a_new_worker();
    ASSERT_CONTAINS(rig_events("job"), "number 1 of at most 2: no room for a task of 'source': w1 has 1 of");
    ASSERT_CONTAINS(rig_events("job"), "with 1 slots and 2 cores");
    rig_pass_seconds(2 * IDLE_S);
    rig_expect_success(rig_scale("job", 1));
    rig_pass_seconds(IDLE_S - 1);
    ck_assert_str_eq(trace, "s");
    rig_pass_seconds(2);
    ck_assert_str_eq(trace, "sr");
    ASSERT_CONTAINS(rig_workers(), ":draining:0");
    ASSERT_CONTAINS(rig_events("job"), "which has been inactive for 100s");
    end_command(PROVISION_RELEASE, NULL);
    ASSERT_CONTAINS(worker->refusal, "revoked");

    rig_finish_tasks(w1);
    rig_pass_seconds(2 * IDLE_S);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 ");
    ck_assert_str_eq(trace, "srf");
    rig_end();
}
END_TEST

START_TEST(a_submission_gets_workers_one_at_a_time_up_to_the_limit)
{
    start_cluster(1);
    ck_assert_ptr_null(rig_submit(admin, "job", 3));
    rig_pass_seconds(5);
    ck_assert_str_eq(trace, "s");
    join_latest(NULL);
    ck_assert_ptr_null(admin->reply);
    join_latest(NULL);
    rig_expect_success(admin->reply);
    ASSERT_CONTAINS(rig_events("job"), "number 2 of at most 2");
    rig_expect_failure(rig_scale("job", 4), ERROR_NO_PLACEMENT, "provisioning is at its max_workers of 2");
    ck_assert_str_eq(trace, "ss");
    rig_end();
}
END_TEST

START_TEST(a_start_that_fails_is_cleaned_up_and_backed_off_from)
{
    start_cluster(1);
    ck_assert_ptr_null(rig_submit(admin, "job", 2));
    end_command(PROVISION_START, "no quota");
    rig_expect_failure(admin->reply, ERROR_NO_PLACEMENT, "did not start, so none is tried for 20s: no quota");
    end_command(PROVISION_RELEASE, NULL);
    rig_expect_failure(rig_submit(admin, "job", 2), ERROR_NO_PLACEMENT, "no quota");
    ck_assert_str_eq(trace, "srf");

    rig_pass_seconds(BACKOFF_S);
    ck_assert_ptr_null(rig_submit(admin, "job", 2));
    rig_pass_seconds(TIMEOUT_S + 1);
    rig_expect_failure(admin->reply, ERROR_NO_PLACEMENT, "tried for 40s: it has not joined within 1m");
    ck_assert_str_eq(trace, "srfsr");
    rig_end();
}
END_TEST

START_TEST(busy_cores_ask_for_a_worker_but_do_without)
{
    start_cluster(0);
    w1->cores_per_task = 0.9;
    rig_expect_success(rig_submit(admin, "job", 2));
    rig_pass_seconds(5);
    ck_assert_ptr_null(rig_scale("job", 3));
    end_command(PROVISION_START, "no quota");
    rig_expect_success(admin->reply);
    ASSERT_CONTAINS(rig_workers(), "w1:active:3");
    ASSERT_CONTAINS(rig_events("job"), "w1 uses 1.80 of its 2 cores");
    ASSERT_CONTAINS(rig_events("job"), "provision-failed");
    rig_end();
}
END_TEST

START_TEST(no_more_are_started_for_a_path_that_they_lack)
{
    start_cluster(1);
    w1->path_problem = "it is missing";
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_NO_PLACEMENT, "it is missing");
    w1->path_problem = NULL;
    ck_assert_ptr_null(rig_submit(admin, "job", 2));
    join_latest("it is missing");
    rig_expect_failure(admin->reply, ERROR_NO_PLACEMENT, "it is missing");
    ck_assert_str_eq(trace, "s");
    rig_end();
}
END_TEST

START_TEST(a_drain_gets_a_worker_to_move_to)
{
    start_cluster(0);
    rig_expect_success(rig_submit(admin, "job", 1));
    Spate__Request__Drain drain = SPATE__REQUEST__DRAIN__INIT;
    drain.worker = "w1";
    ck_assert_ptr_null(rig_ask(admin, RIG_REQUEST(DRAIN, .drain = &drain)));
    ck_assert_uint_eq(join_latest(NULL)->runners[0].task_count, 1);
    rig_expect_success(admin->reply);
    rig_end();
}
END_TEST

START_TEST(a_restarted_coordinator_releases_what_it_provisioned_even_if_lost)
{
    struct rig_peer *worker = scale_onto_a_new_worker();
    worker->is_frozen = true;
    rig_restart_core();
    rig_pass_seconds(TIMEOUT_S - 1);
    ck_assert_str_eq(trace, "s");
    rig_pass_seconds(2);
    ck_assert_str_eq(trace, "sr");
    ck_assert_str_eq(latest, worker->name);
    rig_end();
}
END_TEST

START_TEST(a_release_that_fails_or_hangs_is_tried_three_times)
{
    struct rig_peer *worker = scale_onto_a_new_worker();
    rig_expect_success(rig_scale("job", 1));
    rig_pass_seconds(IDLE_S + 1);
    end_command(PROVISION_RELEASE, "busy");
    ck_assert_str_eq(trace, "sr");
    rig_pass_seconds(BACKOFF_S);
    ck_assert_str_eq(trace, "srr");
    rig_pass_seconds(TIMEOUT_S + 2 * BACKOFF_S);
    ck_assert_str_eq(trace, "srrr");
    ck_assert_str_eq(worker->refusal, "");
    end_command(PROVISION_RELEASE, "busy");
    ck_assert_str_eq(trace, "srrrf");
    ASSERT_CONTAINS(worker->refusal, "revoked");
    rig_end();
}
END_TEST

TEST_SUITE("provisioning", a_worker_is_started_for_scale_out_and_released_when_long_inactive,
           a_submission_gets_workers_one_at_a_time_up_to_the_limit,
           a_start_that_fails_is_cleaned_up_and_backed_off_from, busy_cores_ask_for_a_worker_but_do_without,
           no_more_are_started_for_a_path_that_they_lack, a_drain_gets_a_worker_to_move_to,
           a_restarted_coordinator_releases_what_it_provisioned_even_if_lost,
           a_release_that_fails_or_hangs_is_tried_three_times)
