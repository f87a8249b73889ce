/* The spool, under a spout whose receiver is the test. */
#include <fcntl.h>
#include <pthread.h>
#include <spate_test.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/spool/folder.h"
#include "operators/connectors/spool/record.h"
#include "operators/connectors/spool/segment.h"
#include "operators/connectors/spool/spout.h"
#include "tests/support/suite.h"

enum {
    SPOOL_BYTES = 4096,
    RECORD_BYTES = 32,
    PAYLOAD_BYTES = 18, /* a header, and two bytes for no source and no metadata, make the rest */
    PER_SEGMENT = SPOOL_BYTES / 8 / RECORD_BYTES,
    WHEN_FULL = SPOOL_BYTES / RECORD_BYTES,
    THREADS = 4,
    PER_THREAD = 200,
};

static const struct metadata_kind kinds[] = {{"topic", SPATE_STRING}, {"at", SPATE_TIME}, {0}};
static struct spool *spool;
static char folder[256];

static int plan(spate_plan *plan, void *options)
{
    return spooled_plan(plan, options, kinds);
}

static int prepare(spate_task *task)
{
    int status = spooled_prepare(task);
    spool = ((struct spooled_spout *)spate_context(task))->spool;
    return status;
}

static void cleanup(spate_task *task)
{
    spooled_stop(task);
    spooled_cleanup(task);
}

static const spate_option options[] = {SPOOLED_OPTIONS("topic or at"), {0}};

CONNECTOR_SPOUT(inbox, "inbox", SPOOLED_SPOUT_MEMBERS, .options = options,
                .options_size = sizeof(struct spooled_options), .context_size = sizeof(struct spooled_spout),
                .plan = plan, .prepare = prepare, .cleanup = cleanup);

static spate_test *reopen_with(const char *more)
{
    char *with = string_format("spool: '%s', spool_size: 4KiB, fields: {id: int}, %s", folder, more);
    spate_test *test = spate_test_new(&spate_operator_inbox, &(spate_test_setup){.with = with});
    free(with);
    return test;
}

static spate_test *begin_with(const char *more)
{
    snprintf(folder, sizeof folder, "%s/spool", scratch_folder());
    return reopen_with(more);
}

static enum spool_result append(int id)
{
    char text[64];
    snprintf(text, sizeof text, "{\"id\":%11d}", id);
    return spool_append(spool, &(struct payload_message){.bytes = spate_bytes(text, PAYLOAD_BYTES)});
}

/* Ids are the numbers of their messages, unless a test has lost some. */
static void receive(int first, int last)
{
    for (int id = first; id <= last; id++)
        ASSERT_THAT(append(id) == SPOOL_TAKEN && spool_sync(spool), "%d was not taken", id);
}

static void take_ids(spate_test *test, int first, int last)
{
    spate_test_pull(test, UINT32_MAX);
    for (int id = first; id <= last; id++) {
        char row[32];
        snprintf(row, sizeof row, "id: %d", id);
        SPATE_EXPECT_ROW(test, row);
    }
}

static void expect_ids(spate_test *test, int first, int last)
{
    take_ids(test, first, last);
    SPATE_EXPECT_NO_ROW(test);
}

/* The name lasts until the next call. */
static const char *segment_file(int first)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/%020d.spool", folder, first);
    return path;
}

static const char *head_file(void)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/head", folder);
    return path;
}

static void overwrite(const char *path, off_t offset, spate_string bytes)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(pwrite(descriptor, bytes.data, bytes.size, offset), bytes.size);
    close(descriptor);
}

static struct buffer content_of(const char *path)
{
    struct buffer content = {0};
    struct error error;
    ASSERT_OK(file_read(path, SPOOL_BYTES, &content, &error), &error);
    return content;
}

static void put_back(const char *path, const struct buffer *content, size_t size)
{
    struct error error;
    ASSERT_OK(file_replace(path, content->data, size, SPOOL_FILE_MODE, &error), &error);
}

static void expect_bytes(const spate_test *test, int records)
{
    struct spool_segment *segments = NULL;
    size_t count = 0;
    uint64_t bytes = 0;
    ck_assert_int_eq(spool_segments_list(folder, &segments, &count, NULL), 0);
    for (size_t i = 0; i < count; i++)
        bytes += segments[i].bytes;
    free(segments);
    ck_assert_uint_eq(bytes, (uint64_t)records * RECORD_BYTES);
    ck_assert_double_eq(spate_test_metric(test, "spool_bytes"), (double)bytes);
}

START_TEST(a_message_is_read_only_once_it_is_on_disk)
{
    spate_test *test = begin_with("");
    ck_assert_int_eq(append(1), SPOOL_TAKEN);
    expect_ids(test, 1, 0);
    ck_assert(spool_sync(spool));
    expect_ids(test, 1, 1);
    struct stat found;
    ck_assert(stat(segment_file(1), &found) == 0 && (found.st_mode & 077) == 0);
    spate_test_free(test);
}
END_TEST

START_TEST(a_full_spool_pushes_back_until_a_commit_covers_what_was_read)
{
    spate_test *test = begin_with("");
    receive(1, WHEN_FULL);
    ck_assert_int_eq(append(0), SPOOL_FULL);
    spate_test_checkpoint(test);
    ck_assert(!spool_wait_for_room(spool, SPATE_MILLISECOND));
    expect_ids(test, 1, WHEN_FULL);
    ck_assert(!spool_has_room(spool));
    expect_bytes(test, WHEN_FULL);
    spate_test_checkpoint(test);
    expect_bytes(test, 0);
    receive(WHEN_FULL + 1, 2 * WHEN_FULL);
    expect_ids(test, WHEN_FULL + 1, 2 * WHEN_FULL);
    spate_test_free(test);
}
END_TEST

START_TEST(a_commit_lets_go_only_of_segments_that_were_read_to_their_end)
{
    spate_test *test = begin_with("");
    receive(1, 3 * PER_SEGMENT);
    spate_test_pull(test, PER_SEGMENT + 1);
    spate_test_checkpoint(test);
    expect_bytes(test, 2 * PER_SEGMENT);
    spate_test_restore(test);
    expect_ids(test, 1, 3 * PER_SEGMENT);
    spate_test_free(test);
}
END_TEST

START_TEST(a_message_may_pass_the_size_of_the_spool_but_not_its_own_limit)
{
    spate_test *test = begin_with("");
    char *text = memset(memory_new(SPOOL_MAX_MESSAGE_BYTES, 1), ' ', (size_t)2 * SPOOL_BYTES);
    struct payload_message message = {.bytes = spate_bytes(text, SPOOL_MAX_MESSAGE_BYTES)};
    ck_assert_int_eq(spool_append(spool, &message), SPOOL_TOO_LARGE);
    message.bytes.size = (size_t)2 * SPOOL_BYTES;
    ck_assert_int_eq(spool_append(spool, &message), SPOOL_TAKEN);
    ck_assert_int_eq(append(0), SPOOL_FULL);
    expect_ids(test, 1, 0);
    spate_test_checkpoint(test);
    receive(2, 2);
    expect_ids(test, 2, 2);
    free(text);
    spate_test_free(test);
}
END_TEST

START_TEST(a_recovery_replays_what_came_after_the_checkpoint)
{
    spate_test *test = begin_with("");
    receive(1, 5);
    expect_ids(test, 1, 5);
    spate_test_restore(test);
    expect_ids(test, 1, 5);
    spate_test_checkpoint(test);
    receive(6, 40);
    expect_ids(test, 6, 40);
    spate_test_restore(test);
    receive(41, 42);
    expect_ids(test, 6, 42);
    spate_test_free(test);
}
END_TEST

START_TEST(a_fresh_start_reads_what_no_commit_has_covered)
{
    spate_test *test = begin_with("");
    receive(1, 3);
    expect_ids(test, 1, 3);
    spate_test_checkpoint(test);
    receive(4, 6);
    spate_test_free(test);
    test = reopen_with("");
    expect_ids(test, 4, 6);
    spate_test_free(test);
}
END_TEST

/* A crash leaves the head as it was when the spool was opened. */
START_TEST(a_torn_tail_is_cut_off)
{
    spate_test *test = begin_with("");
    struct buffer head = content_of(head_file());
    receive(1, 3);
    spate_test_free(test);
    struct buffer records = content_of(segment_file(1));
    const size_t torn_at[] = {1, RECORD_HEADER_BYTES, RECORD_BYTES - 1};
    for (size_t i = 0; i < COUNT_OF(torn_at); i++) {
        put_back(head_file(), &head, head.size);
        put_back(segment_file(1), &records, (size_t)2 * RECORD_BYTES + torn_at[i]);
        test = reopen_with("");
        expect_bytes(test, 2);
        receive(3, 4);
        expect_ids(test, 1, 4);
        spate_test_free(test);
    }
    buffer_fini(&head);
    buffer_fini(&records);
}
END_TEST

START_TEST(zeroes_or_an_old_record_at_the_tail_are_no_message)
{
    spate_test *test = begin_with("");
    receive(1, 2);
    struct buffer records = content_of(segment_file(1));
    const spate_string tails[] = {spate_bytes((char[100]){0}, 100), spate_bytes(records.data, RECORD_BYTES)};
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        overwrite(segment_file(1), (off_t)records.size, tails[i]);
        spate_test_restore(test);
        expect_ids(test, 1, 2);
        expect_bytes(test, 2);
    }
    buffer_fini(&records);
    spate_test_free(test);
}
END_TEST

static void expect_blame_and_follow_the_advice(spate_test *test)
{
    SPATE_EXPECT_ERROR(test, "00000000000000000001.spool is damaged at message 3; to go on without the rest "
                             "of that file, run `truncate -s 64` on it");
    ck_assert_int_eq(truncate(segment_file(1), 64), 0);
    spate_test_restore(test);
}

START_TEST(damage_to_any_byte_of_a_record_is_named_and_never_misread)
{
    for (int at = 2 * RECORD_BYTES; at < 3 * RECORD_BYTES; at++) {
        spate_test *test = begin_with("");
        receive(1, 5);
        struct buffer records = content_of(segment_file(1));
        overwrite(segment_file(1), at, spate_bytes(&(char){(char)(records.data[at] ^ 1)}, 1));
        spate_test_restore(test);
        SPATE_EXPECT_ERROR(test, "00000000000000000001.spool is damaged at message 3");
        buffer_fini(&records);
        spate_test_free(test);
    }
}
END_TEST

START_TEST(the_numbers_of_messages_that_were_cut_away_are_not_given_again)
{
    spate_test *test = begin_with("");
    receive(1, 5);
    overwrite(segment_file(1), 3 * RECORD_BYTES - 2, spate_text("9"));
    spate_test_restore(test);
    expect_blame_and_follow_the_advice(test);
    receive(6, 6);
    take_ids(test, 1, 2);
    expect_ids(test, 6, 6);
    ck_assert_int_eq(access(segment_file(6), F_OK), 0);
    spate_test_free(test);
}
END_TEST

START_TEST(damage_in_an_earlier_segment_costs_only_the_rest_of_it)
{
    spate_test *test = begin_with("");
    receive(1, PER_SEGMENT + 2);
    overwrite(segment_file(1), 3 * RECORD_BYTES - 2, spate_text("9"));
    spate_test_pull(test, UINT32_MAX);
    expect_blame_and_follow_the_advice(test);
    take_ids(test, 1, 2);
    expect_ids(test, PER_SEGMENT + 1, PER_SEGMENT + 2);
    spate_test_free(test);
}
END_TEST

static spate_test *begin_with_checkpoint(void)
{
    spate_test *test = begin_with("");
    receive(1, 3);
    expect_ids(test, 1, 3);
    spate_test_checkpoint(test);
    return test;
}

START_TEST(a_recovery_refuses_to_go_on_without_its_spool)
{
    spate_test *test = begin_with_checkpoint();
    receive(4, 5);
    char *aside = string_format("%s.aside", folder);
    ck_assert_int_eq(rename(folder, aside), 0);
    for (int i = 0; i < 2; i++) {
        spate_test_restore(test);
        spate_test_pull(test, 1);
        SPATE_EXPECT_ERROR(test, "is not the one that the checkpoint was reading; put the right one back");
    }
    folder_remove(folder);
    ck_assert_int_eq(rename(aside, folder), 0);
    spate_test_restore(test);
    expect_ids(test, 4, 5);
    free(aside);
    spate_test_free(test);
}
END_TEST

START_TEST(a_recovery_refuses_an_older_copy_of_its_spool)
{
    spate_test *test = begin_with_checkpoint();
    struct buffer head = content_of(head_file()), records = content_of(segment_file(1));
    receive(4, 5);
    expect_ids(test, 4, 5);
    spate_test_checkpoint(test);
    put_back(head_file(), &head, head.size);
    put_back(segment_file(1), &records, records.size);
    spate_test_restore(test);
    spate_test_pull(test, 1);
    SPATE_EXPECT_ERROR(test, "is older than the checkpoint");
    buffer_fini(&head);
    buffer_fini(&records);
    spate_test_free(test);
}
END_TEST

static void expect_refusal(const char *part)
{
    spate_test *test = reopen_with("");
    SPATE_EXPECT_ERROR(test, part);
    spate_test_free(test);
    ck_assert_int_eq(access(segment_file(1), F_OK), 0);
}

START_TEST(a_head_that_is_damaged_newer_or_gone_is_named_and_nothing_is_removed)
{
    spate_test_free(begin_with_checkpoint());
    overwrite(head_file(), offsetof(struct spool_head, released), spate_text("x"));
    expect_refusal("/head is damaged");
    overwrite(head_file(), offsetof(struct spool_head, version), spate_text("\2"));
    expect_refusal("has version 2, and this Spate knows only 1");
    unlink(head_file());
    expect_refusal("has lost its file head");
}
END_TEST

START_TEST(an_earlier_attempt_leaves_the_spool_alone)
{
    spate_test *test = begin_with_checkpoint();
    spate_test_restore(test);
    spate_test_free(test);
    expect_refusal("since attempt 2 has had it");
}
END_TEST

START_TEST(only_the_metadata_that_is_wanted_is_stored)
{
    spate_test *test = begin_with("metadata: {when: at}");
    const struct metadata_value values[] = {{.text = spate_text("a/b")}, {.number = SPATE_TEST_START}};
    struct payload_message message = {.bytes = spate_text("{\"id\":1}"), .metadata = values};
    ck_assert_int_eq(spool_append(spool, &message), SPOOL_TAKEN);
    message.source = spate_text("far");
    message.defect = spate_text("it was cut");
    ck_assert(spool_append(spool, &message) == SPOOL_TAKEN && spool_sync(spool));
    spate_test_free(test);
    test = reopen_with("metadata: {where: topic, when: at}");
    spate_test_pull(test, UINT32_MAX);
    SPATE_EXPECT_ROW(test, "id: 1, where: null, when: 2020-01-01");
    SPATE_EXPECT_ROW_ON(test, "rejected", "reason: it was cut, position: 'far#2:1'");
    spate_test_free(test);
}
END_TEST

static void *send_share(void *context)
{
    int first = *(const int *)context;
    for (int id = first; id < first + PER_THREAD; id++) {
        enum spool_result result;
        while ((result = append(id)) == SPOOL_FULL)
            spool_wait_for_room(spool, SPATE_MINUTE);
        ASSERT_THAT(result == SPOOL_TAKEN && spool_sync(spool), "%d was not taken", id);
    }
    return NULL;
}

START_TEST(receivers_that_wait_for_room_each_keep_their_order)
{
    spate_test *test = begin_with("");
    pthread_t threads[THREADS];
    int firsts[THREADS], counts[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        firsts[i] = i * PER_THREAD;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, send_share, &firsts[i]), 0);
    }
    for (int total = 0; total < THREADS * PER_THREAD;) {
        spate_test_pull(test, UINT32_MAX);
        for (const spate_tuple *row; (row = spate_test_next(test, NULL)); total++) {
            int64_t id = spate_get_int(row, 0);
            ASSERT_THAT(id % PER_THREAD == counts[id / PER_THREAD]++, "%d is out of order", (int)id);
        }
        if (!spool_has_room(spool))
            spate_test_checkpoint(test);
        ASSERT_THAT(!spate_test_error(test), "%s", spate_test_error(test));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    spate_test_free(test);
}
END_TEST

TEST_SUITE("spool", a_message_is_read_only_once_it_is_on_disk,
           a_full_spool_pushes_back_until_a_commit_covers_what_was_read,
           a_commit_lets_go_only_of_segments_that_were_read_to_their_end,
           a_message_may_pass_the_size_of_the_spool_but_not_its_own_limit,
           a_recovery_replays_what_came_after_the_checkpoint, a_fresh_start_reads_what_no_commit_has_covered,
           a_torn_tail_is_cut_off, zeroes_or_an_old_record_at_the_tail_are_no_message,
           damage_to_any_byte_of_a_record_is_named_and_never_misread,
           the_numbers_of_messages_that_were_cut_away_are_not_given_again,
           damage_in_an_earlier_segment_costs_only_the_rest_of_it,
           a_recovery_refuses_to_go_on_without_its_spool, a_recovery_refuses_an_older_copy_of_its_spool,
           a_head_that_is_damaged_newer_or_gone_is_named_and_nothing_is_removed,
           an_earlier_attempt_leaves_the_spool_alone, only_the_metadata_that_is_wanted_is_stored,
           receivers_that_wait_for_room_each_keep_their_order)
