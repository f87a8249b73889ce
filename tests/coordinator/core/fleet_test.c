/* Room, moving, draining and packing. */
#include <stdio.h>

#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

static struct rig_peer *admin, *workers[3];

static void start_workers(size_t count, uint32_t slots)
{
    admin = rig_start(STORE_DEFAULT_LIMITS);
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "w%zu", i + 1);
        workers[i] = rig_invite(name, "worker");
        workers[i]->slots = slots;
        rig_join(workers[i]);
    }
}

static Spate__Reply *move_to(char *worker)
{
    Spate__Request__Move move = SPATE__REQUEST__MOVE__INIT;
    move.target = RIG_TARGET("job");
    move.operator_name = "source";
    move.worker = worker;
    return rig_ask(admin, RIG_REQUEST(MOVE, .move = &move));
}

static Spate__Reply *ask_drain(struct rig_peer *asker, char *worker, bool undo)
{
    Spate__Request__Drain drain = SPATE__REQUEST__DRAIN__INIT;
    drain.worker = worker;
    drain.has_undo = drain.undo = undo;
    return rig_ask(asker, RIG_REQUEST(DRAIN, .drain = &drain));
}

static Spate__Reply *drain(char *worker)
{
    return ask_drain(admin, worker, false);
}

static void say_leaving(struct rig_peer *worker)
{
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_DRAIN;
    message.drain = &(Spate__FromWorker__Leave)SPATE__FROM_WORKER__LEAVE__INIT;
    rig_report(worker, &message);
}

START_TEST(slots_are_a_hard_limit_at_submit_and_scale_out)
{
    start_workers(2, 2);
    rig_expect_failure(rig_submit(admin, "job", 5), ERROR_NO_PLACEMENT,
                       "no room for a task of 'source': w1 has 2 of its 2 slots taken; w2 has 2 of its 2");
    ck_assert_str_eq(rig_expect_success(rig_ask(admin, RIG_REQUEST(LIST, .list = RIG_EMPTY))), "[]");
    rig_expect_success(rig_submit(admin, "job", 3));
    rig_expect_failure(rig_submit(admin, "other", 2), ERROR_NO_PLACEMENT, "no room");
    rig_expect_success(rig_scale("job", 4));
    rig_expect_failure(rig_scale("job", 5), ERROR_NO_PLACEMENT, "w2 has 2 of its 2 slots taken");
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:active:2 ");
    rig_end();
}
END_TEST

START_TEST(tasks_that_share_files_go_where_all_of_them_fit)
{
    start_workers(1, 2);
    rig.pins_stages = true;
    rig_expect_failure(rig_submit(admin, "job", 3), ERROR_NO_PLACEMENT, "the 3 tasks of 'source'");
    rig_join(rig_invite("w2", "worker"));
    rig_expect_success(rig_submit(admin, "job", 3));
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:active:3 ");
    rig_end();
}
END_TEST

START_TEST(a_worker_with_no_cores_to_spare_is_the_last_choice)
{
    start_workers(2, 0);
    workers[0]->cores_per_task = 0.9;
    rig_expect_success(rig_submit(admin, "job", 4));
    rig_pass_seconds(5);
    rig_expect_success(rig_scale("job", 6));
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:active:4 ");
    workers[1]->cores_per_task = 1;
    rig_pass_seconds(5);
    rig_expect_success(rig_scale("job", 7));
    ck_assert_str_eq(rig_workers(), "w1:active:3 w2:active:4 ");
    rig_end();
}
END_TEST

START_TEST(a_move_goes_to_the_named_worker_or_nowhere)
{
    start_workers(3, 2);
    rig_expect_success(rig_submit(admin, "job", 2));
    rig_expect_success(move_to("w3"));
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:inactive:0 w3:active:2 ");
    rig_expect_failure(move_to("w33"), ERROR_INVALID, "no worker named 'w33'");
    rig_expect_success(drain("w1"));
    rig_expect_failure(move_to("w1"), ERROR_NO_PLACEMENT, "w1 is draining");
    workers[1]->is_frozen = true;
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S + 1);
    rig_expect_failure(move_to("w2"), ERROR_NO_PLACEMENT, "worker 'w2' is lost");
    ck_assert_str_eq(rig_workers(), "w1:draining:0 w2:lost:0 w3:active:2 ");
    rig_end();
}
END_TEST

START_TEST(a_drained_worker_gets_no_tasks_until_that_is_undone)
{
    start_workers(3, 0);
    rig_expect_success(rig_submit(admin, "job", 4));
    rig_expect_failure(ask_drain(rig_invite("eve", "viewer"), "w1", false), ERROR_FAILED,
                       "permission denied");
    rig_expect_success(drain("w1"));
    ck_assert_uint_eq(workers[0]->runners[0].id.topology, 0);
    ASSERT_CONTAINS(rig_events("job"), "w1 is being drained, and has 2 of its tasks");
    rig_expect_success(rig_scale("job", 6));
    ck_assert_str_eq(rig_workers(), "w1:draining:0 w2:active:3 w3:active:3 ");
    rig_expect_success(ask_drain(admin, "w1", true));
    rig_expect_success(rig_scale("job", 7));
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:active:3 w3:active:3 ");
    rig_end();
}
END_TEST

START_TEST(the_mark_outlasts_the_coordinator_but_not_the_workers_process)
{
    start_workers(1, 0);
    rig_expect_success(drain("w1"));
    rig_restart_core();
    rig_pass_seconds(3);
    ck_assert_str_eq(rig_workers(), "w1:draining:0 ");
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_NO_PLACEMENT, "w1 is draining");
    workers[0]->is_disconnected = true;
    rig_join(rig_connect("w1"));
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 ");
    rig_end();
}
END_TEST

START_TEST(a_drain_moves_what_it_can_and_says_why_the_rest_stays)
{
    start_workers(2, 3);
    rig_expect_success(rig_submit(admin, "job", 4));
    rig_expect_failure(drain("w1"), ERROR_NO_PLACEMENT, "w2 has 3 of its 3 slots taken");
    ck_assert_str_eq(rig_workers(), "w1:draining:1 w2:active:3 ");
    ASSERT_CONTAINS(rig_events("job"), "drain-refused");
    rig_join(rig_invite("w3", "worker"));
    rig_expect_success(drain("w1"));
    ck_assert_str_eq(rig_workers(), "w1:draining:0 w2:active:3 w3:active:1 ");
    rig_end();
}
END_TEST

START_TEST(a_task_that_owns_files_stays)
{
    start_workers(2, 0);
    rig.pins_stages = true;
    rig_expect_success(rig_submit(admin, "job", 1));
    rig_expect_failure(drain("w1"), ERROR_FAILED, "/data/input");
    ck_assert_str_eq(rig_workers(), "w1:draining:1 w2:inactive:0 ");
    rig_end();
}
END_TEST

START_TEST(a_drain_that_waits_ends_with_its_worker_or_an_undo)
{
    start_workers(2, 0);
    rig_expect_success(rig_submit(admin, "job", 2));
    workers[0]->is_frozen = true;
    struct rig_peer *waiter = rig_connect("admin");
    ck_assert_ptr_null(ask_drain(waiter, "w1", false));
    rig_expect_success(ask_drain(admin, "w1", true));
    rig_expect_failure(waiter->reply, ERROR_FAILED, "was undone");
    ck_assert_ptr_null(ask_drain(waiter, "w1", false));
    rig_pass_seconds(RIG_WORKER_TIMEOUT_S + 1);
    rig_expect_failure(waiter->reply, ERROR_FAILED, "w1 was lost before it was drained");
    rig_end();
}
END_TEST

START_TEST(a_worker_that_is_leaving_is_told_when_it_may)
{
    start_workers(2, 0);
    rig_expect_success(rig_submit(admin, "job", 2));
    say_leaving(workers[0]);
    ck_assert(workers[0]->is_drained);
    ck_assert_str_eq(workers[0]->left_over, "");
    rig_expect_failure(ask_drain(admin, "w1", true), ERROR_FAILED, "is shutting down");
    say_leaving(workers[1]);
    ASSERT_CONTAINS(workers[1]->left_over, "2 of the tasks of 'job' stay");
    ck_assert_str_eq(rig_workers(), "w1:draining:0 w2:draining:2 ");
    rig_end();
}
END_TEST

START_TEST(scale_in_retires_the_task_whose_going_empties_a_worker)
{
    start_workers(2, 0);
    rig_expect_success(rig_submit(admin, "job", 1));
    rig_expect_success(rig_scale("job", 3));
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:active:1 ");
    rig_expect_success(rig_scale("job", 2));
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:inactive:0 ");
    rig_end();
}
END_TEST

static void leave_a_straggler_on_w2(void)
{
    start_workers(3, 0);
    rig_expect_success(rig_submit(admin, "job", 1));
    rig_expect_success(rig_scale("job", 3));
    rig_pass_seconds(30);
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:active:1 w3:active:1 ");
    rig_expect_success(rig_scale("job", 2));
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:active:1 w3:inactive:0 ");
}

START_TEST(stragglers_are_packed_once_they_have_fitted_for_a_while)
{
    leave_a_straggler_on_w2();
    workers[0]->cores_per_task = workers[1]->cores_per_task = 0.6;
    rig_pass_seconds(60);
    workers[0]->cores_per_task = workers[1]->cores_per_task = 0.3;
    rig_pass_seconds(9);
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:active:1 w3:inactive:0 ");
    rig_pass_seconds(5);
    ck_assert_str_eq(rig_workers(), "w1:active:2 w2:inactive:0 w3:inactive:0 ");
    ASSERT_CONTAINS(rig_events("job"), "so that w2 can rest after scale-in: its tasks use 0.30 cores");
    rig_end();
}
END_TEST

START_TEST(packing_undoes_no_move)
{
    leave_a_straggler_on_w2();
    rig_expect_success(move_to("w2"));
    rig_expect_success(rig_scale("job", 4));
    rig_expect_success(rig_scale("job", 3));
    rig_pass_seconds(60);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 w2:active:3 w3:inactive:0 ");
    rig_end();
}
END_TEST

START_TEST(packing_keeps_the_spread_of_the_submission)
{
    start_workers(3, 0);
    rig_expect_success(rig_submit(admin, "job", 2));
    rig_expect_success(rig_scale("job", 3));
    rig_expect_success(rig_scale("job", 2));
    rig_pass_seconds(60);
    ck_assert_str_eq(rig_workers(), "w1:active:1 w2:active:1 w3:inactive:0 ");
    rig_end();
}
END_TEST

TEST_SUITE("fleet", slots_are_a_hard_limit_at_submit_and_scale_out,
           tasks_that_share_files_go_where_all_of_them_fit,
           a_worker_with_no_cores_to_spare_is_the_last_choice, a_move_goes_to_the_named_worker_or_nowhere,
           a_drained_worker_gets_no_tasks_until_that_is_undone,
           the_mark_outlasts_the_coordinator_but_not_the_workers_process,
           a_drain_moves_what_it_can_and_says_why_the_rest_stays, a_task_that_owns_files_stays,
           a_drain_that_waits_ends_with_its_worker_or_an_undo, a_worker_that_is_leaving_is_told_when_it_may,
           scale_in_retires_the_task_whose_going_empties_a_worker,
           stragglers_are_packed_once_they_have_fitted_for_a_while, packing_undoes_no_move,
           packing_keeps_the_spread_of_the_submission)
