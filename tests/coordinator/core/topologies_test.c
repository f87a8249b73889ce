#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

static struct rig_peer *admin, *viewer, *worker;

static uint64_t start_job(struct store_limits limits)
{
    admin = rig_start(limits);
    viewer = rig_invite("vera", "viewer");
    worker = rig_join(rig_invite("w1", "worker"));
    rig_expect_success(rig_submit(admin, "job", 2));
    return admin->reply->topology_id;
}

static void print(const char *text)
{
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    chunk.text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    Spate__FromWorker__Output output = SPATE__FROM_WORKER__OUTPUT__INIT;
    output.runner = &worker->runners[0].id;
    output.chunk = &chunk;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_OUTPUT;
    message.output = &output;
    rig_report(worker, &message);
}

static Spate__Reply *follow(uint64_t cursor)
{
    Spate__Request__Logs logs = SPATE__REQUEST__LOGS__INIT;
    logs.target = RIG_TARGET("job");
    logs.cursor = cursor;
    logs.follow = true;
    return rig_ask(viewer, RIG_REQUEST(LOGS, .logs = &logs));
}

static Spate__Reply *wait_for_job(void)
{
    return rig_ask(viewer, RIG_REQUEST(WAIT, .wait = RIG_TARGET("job")));
}

static const char *events(void)
{
    return rig_expect_success(rig_ask(viewer, RIG_REQUEST(EVENTS, .events = RIG_TARGET("job"))));
}

START_TEST(a_name_is_taken_until_its_topology_ends)
{
    uint64_t first = start_job(STORE_DEFAULT_LIMITS);
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_FAILED, "already running");
    ck_assert_ptr_null(wait_for_job());
    Spate__Request *reminder = RIG_REQUEST(REMIND, .id = rig.last_id, .remind = RIG_EMPTY);
    ck_assert_int_eq(rig_ask(viewer, reminder)->progress, SPATE__REPLY__PROGRESS__PENDING);
    rig_finish_tasks(worker);
    ck_assert_str_eq(viewer->reply->ending->state, "finished");

    worker->path_problem = "gone"; /* a submission that cannot start leaves the history alone */
    rig_expect_failure(rig_submit(admin, "job", 1), ERROR_NO_PLACEMENT, "gone");
    ck_assert_uint_eq(wait_for_job()->topology_id, first);
    worker->path_problem = NULL;
    rig_expect_success(rig_submit(admin, "job", 1));

    Spate__Target *pinned = RIG_TARGET("job");
    pinned->has_id = true;
    pinned->id = first;
    rig_expect_failure(rig_ask(admin, RIG_REQUEST(STOP, .stop = pinned)), ERROR_FAILED, "has taken its name");
    rig_expect_failure(rig_ask(admin, RIG_REQUEST(STATUS, .status = RIG_TARGET("jbo"))), ERROR_INVALID,
                       "'job'");
    rig_end();
}
END_TEST

START_TEST(a_follower_is_woken_by_output_and_by_the_end)
{
    start_job(STORE_DEFAULT_LIMITS);
    ck_assert_ptr_null(follow(0));
    print("one\n");
    const Spate__LogPage *page = viewer->reply->page;
    ck_assert(page->n_chunks == 1 && page->cursor == 4 && page->is_caught_up && !page->is_end);
    ck_assert_mem_eq(page->chunks[0]->text.data, "one\n", 4);
    ck_assert_ptr_null(follow(4));
    rig_finish_tasks(worker);
    ck_assert(viewer->reply->page->n_chunks == 0 && viewer->reply->page->is_end);
    rig_end();
}
END_TEST

START_TEST(a_long_log_is_paged_and_a_late_reader_is_told_what_it_missed)
{
    start_job((struct store_limits){10, 10, 3 << 20});
    static char line[(1 << 19) + 1];
    memset(line, 'x', sizeof line - 1);
    for (int i = 0; i < 10; i++)
        print(line);
    rig_finish_tasks(worker);
    uint64_t cursor = 0;
    for (int number = 0; number < 3; number++) {
        const Spate__LogPage *page = follow(cursor)->page;
        ck_assert_uint_eq(page->skipped_bytes, number == 0 ? 2 << 20 : 0);
        ck_assert_uint_eq(page->n_chunks, 2);
        ck_assert_int_eq(page->is_end, number == 2);
        cursor = page->cursor;
    }
    rig_end();
}
END_TEST

START_TEST(a_restart_keeps_what_has_ended_and_fails_what_ran)
{
    start_job(STORE_DEFAULT_LIMITS);
    print("kept\n");
    rig_finish_tasks(worker);
    rig_expect_success(rig_submit(admin, "other", 1));
    rig_restart_core();

    ck_assert_str_eq(wait_for_job()->ending->state, "finished");
    ASSERT_CONTAINS(viewer->reply->json, "\"source\"");
    ASSERT_CONTAINS(events(), "\"kind\":\"finish\"");
    ck_assert_uint_eq(follow(0)->page->cursor, 5);
    const Spate__Reply *other = rig_ask(viewer, RIG_REQUEST(WAIT, .wait = RIG_TARGET("other")));
    ASSERT_CONTAINS(other->ending->failure->message, "the coordinator was restarted");
    ASSERT_CONTAINS(other->json, "\"state\":\"failed\"");
    rig_pass_seconds(2);
    ck_assert_str_eq(rig_workers(), "w1:inactive:0 ");
    ck_assert_uint_eq(worker->runners[0].id.topology, 0);
    rig_end();
}
END_TEST

static int refuse_log(struct store *store, uint64_t topology, const Spate__LogChunk *chunk,
                      struct error *error)
{
    (void)store, (void)topology, (void)chunk;
    return error_set(error, ERROR_FAILED, "the disk is full");
}

START_TEST(output_that_cannot_be_kept_fails_the_topology)
{
    start_job(STORE_DEFAULT_LIMITS);
    rig.store->append_log = refuse_log;
    print("lost\n");
    ASSERT_CONTAINS(wait_for_job()->ending->failure->message, "cannot keep its output: the disk is full");
    ASSERT_CONTAINS(viewer->reply->json, "\"state\":\"failed\"");
    ASSERT_CONTAINS(events(), "\"kind\":\"fail\"");
    rig_end();
}
END_TEST

START_TEST(a_repeated_stop_is_not_a_second_one)
{
    start_job(STORE_DEFAULT_LIMITS);
    Spate__Request *stop = RIG_REQUEST(STOP, .stop = RIG_TARGET("job"));
    ck_assert_ptr_null(rig_ask(admin, stop));
    ck_assert_int_eq(rig_ask(admin, stop)->progress, SPATE__REPLY__PROGRESS__PENDING);
    ck_assert_uint_ne(worker->runners[0].id.topology, 0);
    ck_assert_str_eq(rig_ask(admin, RIG_REQUEST(STOP, .stop = RIG_TARGET("job")))->ending->state, "stopped");
    ck_assert_str_eq(rig_ask(admin, stop)->ending->state, "stopped");
    rig_end();
}
END_TEST

START_TEST(a_stop_withdraws_a_submission_that_still_waits_for_workers)
{
    admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_join(rig_invite("w1", "worker"))->is_frozen = true;
    ck_assert_ptr_null(rig_submit(admin, "job", 1));
    rig_expect_success(rig_ask(rig_connect("admin"), RIG_REQUEST(STOP, .stop = RIG_TARGET("job"))));
    rig_expect_failure(admin->reply, ERROR_FAILED, "stopped before it started");
    rig_end();
}
END_TEST

START_TEST(every_request_to_scale_gets_an_answer)
{
    start_job(STORE_DEFAULT_LIMITS);
    Spate__Request__Scale scale = SPATE__REQUEST__SCALE__INIT;
    scale.target = RIG_TARGET("job");
    scale.operator_name = "missing";
    scale.parallelism = 2;
    rig_expect_failure(rig_ask(admin, RIG_REQUEST(SCALE, .scale = &scale)), ERROR_INVALID, "missing");
    scale.operator_name = "source";
    rig_expect_success(rig_ask(admin, RIG_REQUEST(SCALE, .scale = &scale)));
    scale.parallelism = 3;
    worker->is_frozen = true;
    ck_assert_ptr_null(rig_ask(admin, RIG_REQUEST(SCALE, .scale = &scale)));
    rig_exit_runner(worker, "it was killed by SIGKILL");
    ck_assert(admin->reply && admin->reply->failure);
    rig_expect_failure(rig_ask(admin, RIG_REQUEST(SCALE, .scale = &scale)), ERROR_FAILED, "is not running");
    rig_end();
}
END_TEST

TEST_SUITE("topologies", a_name_is_taken_until_its_topology_ends,
           a_follower_is_woken_by_output_and_by_the_end,
           a_long_log_is_paged_and_a_late_reader_is_told_what_it_missed,
           a_restart_keeps_what_has_ended_and_fails_what_ran, output_that_cannot_be_kept_fails_the_topology,
           a_repeated_stop_is_not_a_second_one, a_stop_withdraws_a_submission_that_still_waits_for_workers,
           every_request_to_scale_gets_an_answer)
