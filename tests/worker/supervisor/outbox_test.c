#include "worker/supervisor/outbox.h"

#include "tests/support/suite.h"

enum {
    LARGE_BYTES = 2 * SESSION_SEGMENT_BYTES + 100 /* three segments */
};

/* Both ends of a session, and what has arrived, as "topology.attempt:size ". */
struct link {
    struct session worker, coordinator;
    struct buffer arrived;
};

static void link_init(struct link *link, uint64_t id)
{
    *link = (struct link){0};
    session_init(&link->worker, id);
    session_init(&link->coordinator, id);
}

static void link_fini(struct link *link)
{
    session_fini(&link->worker);
    session_fini(&link->coordinator);
    buffer_fini(&link->arrived);
}

#define RUNNER(topology, attempt, config) \
    (&(Spate__RunnerId){PROTOBUF_C_MESSAGE_INIT(&spate__runner_id__descriptor), topology, attempt, config})

static void relay(struct outbox *outbox, struct session *session, Spate__RunnerId *runner, size_t size)
{
    static uint8_t bytes[LARGE_BYTES];
    Spate__Relay content = {PROTOBUF_C_MESSAGE_INIT(&spate__relay__descriptor), runner, {size, bytes}};
    Spate__FromWorker report = SPATE__FROM_WORKER__INIT;
    report.body_case = SPATE__FROM_WORKER__BODY_RELAY;
    report.relay = &content;
    outbox_send(outbox, session, &report);
}

/* Carries up to this many segments, and their acknowledgements. */
static void carry(struct link *link, struct outbox *outbox, int segments)
{
    Spate__Packet packet;
    ProtobufCBinaryData bytes;
    while (segments-- > 0 && session_next_packet(&link->worker, &packet)) {
        ck_assert_int_eq(session_receive(&link->coordinator, &packet, &bytes, NULL), 0);
        if (bytes.data) {
            Spate__FromWorker *report = spate__from_worker__unpack(NULL, bytes.len, bytes.data);
            buffer_printf(&link->arrived, "%d.%u:%zu ", (int)report->relay->runner->topology,
                          report->relay->runner->attempt, report->relay->message.len);
            spate__from_worker__free_unpacked(report, NULL);
        }
        ck_assert(session_next_packet(&link->coordinator, &packet));
        ck_assert_int_eq(session_receive(&link->worker, &packet, &bytes, NULL), 0);
        outbox_trim(outbox, &link->worker);
    }
}

START_TEST(a_new_session_carries_whole_what_the_last_one_left_of_the_kept_runners)
{
    struct outbox outbox = {0};
    struct link link;
    link_init(&link, 1);
    relay(&outbox, &link.worker, RUNNER(9, 1, NULL), 1);
    relay(&outbox, &link.worker, RUNNER(7, 2, "vm"), LARGE_BYTES);
    relay(&outbox, &link.worker, RUNNER(7, 1, "vm"), 3);
    relay(&outbox, &link.worker, RUNNER(7, 2, NULL), 6);
    relay(&outbox, &link.worker, RUNNER(7, 2, "container"), 7);
    carry(&link, &outbox, 3);
    ck_assert_str_eq(buffer_text(&link.arrived), "9.1:1 ");
    link_fini(&link);
    relay(&outbox, NULL, RUNNER(7, 2, "vm"), 4);

    struct runner_ids named = {0}, kept = {0};
    outbox_list_runners(&outbox, &named);
    ck_assert(named.count == 4 && runner_ids_have(&named, RUNNER(7, 1, "vm")) &&
              runner_ids_have(&named, RUNNER(7, 2, NULL)));
    runner_ids_add(&kept, RUNNER(7, 2, "vm"));

    link_init(&link, 2);
    outbox_resend(&outbox, &link.worker, &kept);
    relay(&outbox, &link.worker, RUNNER(7, 2, "vm"), 5);
    carry(&link, &outbox, 100);
    ck_assert_str_eq(buffer_text(&link.arrived), "7.2:131172 7.2:4 7.2:5 ");
    ck_assert_uint_eq(outbox.total_bytes, 0);
    runner_ids_fini(&named);
    runner_ids_fini(&kept);
    link_fini(&link);
}
END_TEST

START_TEST(output_is_counted_apart_from_messages)
{
    struct outbox outbox = {0};
    relay(&outbox, NULL, RUNNER(1, 1, NULL), LARGE_BYTES);
    ck_assert_uint_eq(outbox.output_bytes, 0);

    Spate__RunnerId runner = SPATE__RUNNER_ID__INIT;
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    Spate__FromWorker__Output output = SPATE__FROM_WORKER__OUTPUT__INIT;
    output.runner = &runner;
    output.chunk = &chunk;
    Spate__FromWorker report = SPATE__FROM_WORKER__INIT;
    report.body_case = SPATE__FROM_WORKER__BODY_OUTPUT;
    report.output = &output;
    outbox_send(&outbox, NULL, &report);
    ck_assert_uint_gt(outbox.output_bytes, 0);
    ck_assert_uint_gt(outbox.total_bytes, outbox.output_bytes + LARGE_BYTES);
    outbox_fini(&outbox);
    ck_assert_uint_eq(outbox.output_bytes, 0);
}
END_TEST

TEST_SUITE("outbox", a_new_session_carries_whole_what_the_last_one_left_of_the_kept_runners,
           output_is_counted_apart_from_messages)
