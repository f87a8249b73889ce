#include <stdio.h>

#include "engine/base/clock.h"
#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

static struct rig_peer *admin, *w1, *w2;

static void start_two_workers(void)
{
    admin = rig_start(STORE_DEFAULT_LIMITS);
    w1 = rig_join(rig_invite("w1", "worker"));
    w2 = rig_join(rig_invite("w2", "worker"));
}

static const char *status(void)
{
    return rig_expect_success(rig_ask(admin, RIG_REQUEST(STATUS, .status = RIG_TARGET("job"))));
}

START_TEST(a_silent_worker_is_lost_with_its_runners_and_may_come_back)
{
    start_two_workers();
    rig_expect_success(rig_submit(admin, "job", 3));
    w1->is_frozen = true;
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S);
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:active:1 ");
    rig_pass_seconds(1);
    ck_assert_str_eq(rig_workers(), "w1:lost:0 w2:inactive:0 ");
    ASSERT_CONTAINS(status(), "its worker was lost");

    w1->is_frozen = false;
    rig_pass_seconds(2);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:inactive:0 ");
    ck_assert_uint_eq(w1->runners[0].id.topology, 0);
    rig_end();
}
END_TEST

START_TEST(orders_lost_in_a_short_outage_are_sent_again)
{
    start_two_workers();
    rig_expect_success(rig_submit(admin, "job", 2));
    w1->is_disconnected = true;
    rig_exit_runner(w2, "it was killed by SIGSEGV");
    rig_pass_seconds(3);
    ck_assert_uint_ne(w1->runners[0].id.topology, 0);
    w1->is_disconnected = false;
    rig_pass_seconds(2);
    ck_assert_uint_eq(w1->runners[0].id.topology, 0);
    ck_assert_uint_eq(w1->hello_number, 0);
    ASSERT_CONTAINS(status(), "SIGSEGV");
    rig_end();
}
END_TEST

START_TEST(a_suspended_coordinator_loses_nobody)
{
    start_two_workers();
    rig.now.steady_ns += 3600 * SECOND_NS;
    core_tick(rig.core, rig.now);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:inactive:0 ");
    rig_pass_seconds(1);
    rig_end();
}
END_TEST

START_TEST(a_restart_or_a_farewell_is_noticed_at_once)
{
    start_two_workers();
    rig_expect_success(rig_submit(admin, "job", 1));
    w1->is_disconnected = true;
    ck_assert(rig_join(rig_connect("w1"))->has_session);
    ASSERT_CONTAINS(status(), "its worker was lost and restarted");

    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_LEAVE;
    message.leave = &(Spate__FromWorker__Leave)SPATE__FROM_WORKER__LEAVE__INIT;
    rig_report(w2, &message);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:lost:0 ");
    rig_end();
}
END_TEST

START_TEST(a_second_worker_is_refused_unless_the_first_stays_silent)
{
    start_two_workers();
    struct rig_peer *second = rig_join(rig_connect("w1"));
    w2->is_frozen = true; /* as when its machine has lost power */
    struct rig_peer *successor = rig_join(rig_connect("w2"));
    rig_pass_seconds(2);
    ASSERT_CONTAINS(second->refusal, "a worker with the key of 'w1' is already running");
    ck_assert(w1->has_session && w1->hello_number == 0);
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S);
    ck_assert(successor->has_session);
    rig_end();
}
END_TEST

START_TEST(a_worker_speaks_only_for_its_own_runners)
{
    start_two_workers();
    rig_expect_success(rig_submit(admin, "job", 1));
    w2->runners[0].id = w1->runners[0].id;
    rig_exit_runner(w2, "it was killed by SIGSEGV");
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:inactive:0 ");
    rig_end();
}
END_TEST

START_TEST(tasks_go_only_where_their_paths_are)
{
    admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_NO_PLACEMENT, "no worker has joined");
    w1 = rig_join(rig_invite("w1", "worker"));
    w1->path_problem = "there is no /data/input";
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_NO_PLACEMENT,
                       "no worker can run 'source': on w1, there is no /data/input");
    rig_join(rig_invite("w2", "worker"));
    rig_expect_success(rig_submit(admin, "job", 2));
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:active:2 ");
    rig_end();
}
END_TEST

START_TEST(a_submission_goes_round_dead_and_stuck_workers)
{
    start_two_workers();
    rig_join(rig_invite("w3", "worker"));
    w1->is_disconnected = w2->is_frozen = true;
    ck_assert_ptr_null(rig_submit(admin, "job", 3));
    rig_pass_seconds(2);
    rig_expect_success(admin->reply);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:inactive:0 w3:active:3 ");
    rig_end();
}
END_TEST

START_TEST(a_thousand_workers_join_and_stay)
{
    admin = rig_start(STORE_DEFAULT_LIMITS);
    for (int i = 0; i < 1000; i++) {
        char name[16];
        snprintf(name, sizeof name, "w%03d", i);
        rig_join(rig_invite(name, "worker"));
    }
    rig_expect_success(rig_submit(admin, "job", 100));
    rig_pass_seconds(2 * RIG_WORKER_TIMEOUT_S);
    const char *workers = rig_workers();
    ck_assert(strstr(workers, "w099:active:1 w100:inactive:0") && strstr(workers, "w999") &&
              !strstr(workers, "lost"));
    rig_end();
}
END_TEST

TEST_SUITE("workers", a_silent_worker_is_lost_with_its_runners_and_may_come_back,
           orders_lost_in_a_short_outage_are_sent_again, a_suspended_coordinator_loses_nobody,
           a_restart_or_a_farewell_is_noticed_at_once,
           a_second_worker_is_refused_unless_the_first_stays_silent, a_worker_speaks_only_for_its_own_runners,
           tasks_go_only_where_their_paths_are, a_submission_goes_round_dead_and_stuck_workers,
           a_thousand_workers_join_and_stay)
