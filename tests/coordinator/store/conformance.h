/* The tests that every kind of store must pass. A suite defines open_fresh and reopen. */
#ifndef TESTS_COORDINATOR_STORE_CONFORMANCE_H
#define TESTS_COORDINATOR_STORE_CONFORMANCE_H

#include <stdio.h>
#include <sys/stat.h>

#include "coordinator/store/store.h"
#include "engine/base/buffer.h"
#include "tests/support/suite.h"

static const struct store_limits LIMITS = {.ended_topologies = 2, .events = 3, .log_bytes = 10};

static char path[4096]; /* of its file */
static struct store *store;
static struct error error;
static struct buffer seen;

static void open_fresh(void);
static void reopen(void);

static void see_function(void *context, const struct store_function *function)
{
    buffer_printf(context, "%s/%s/%zu ", function->name, function->publisher, function->signed_code.len);
}

static void see_member(void *context, const struct store_member *member)
{
    buffer_printf(context, "%s/%s/%s ", member->name, role_name(member->role), member->public_key);
}

static void see_topology(void *context, const struct store_topology *topology)
{
    buffer_printf(context, "%s/%s/%s/%s ", topology->name, topology->state, topology->status,
                  topology->failure ? topology->failure : "-");
}

static void see_event(void *context, const char *json)
{
    buffer_append_text(context, json);
}

static bool see_chunk(void *context, const struct store_chunk *chunk)
{
    buffer_printf(context, "%d:%.*s ", (int)chunk->position, (int)chunk->size, chunk->text);
    return true;
}

static void expect_seen(int status, const char *expected)
{
    ASSERT_OK(status, &error);
    ck_assert_str_eq(buffer_text(&seen), expected);
    seen.size = 0;
}

static uint64_t add(const char *name)
{
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__Graph graph = SPATE__GRAPH__INIT;
    struct store_topology topology = {.name = name, .state = "running", .status = "{}", .submitted_ns = 1};
    ASSERT_OK(store->add_topology(store, &topology, &source, &graph, &error), &error);
    return topology.id;
}

static void end_at(uint64_t id, int64_t ended_ns)
{
    struct store_topology topology = {id, NULL, "failed", "[]", 0, ended_ns, ERROR_FAILED, "why"};
    ASSERT_OK(store->update_topology(store, &topology, &error), &error);
}

static void append(uint64_t id, const char *text)
{
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    chunk.text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    ASSERT_OK(store->append_log(store, id, &chunk, &error), &error);
}

START_TEST(everything_survives_reopening_and_text_stays_text)
{
    open_fresh();
    const char *odd = "it's \"odd\"; --";
    ASSERT_OK(
        store->add_member(store, &(struct store_member){"ann", ROLE_ADMIN, .public_key = "old"}, &error),
        &error);
    ASSERT_OK(
        store->add_member(store, &(struct store_member){"ann", ROLE_VIEWER, .public_key = "new"}, &error),
        &error);
    ASSERT_OK(
        store->add_member(store, &(struct store_member){odd, ROLE_WORKER, .public_key = "other"}, &error),
        &error);
    ASSERT_OK(store->remove_member(store, odd, &error), &error);
    uint64_t id = add(odd);
    append(id, "a'\n");
    ASSERT_OK(store->add_event(store, id, "'", &error), &error);
    end_at(id, 5);
    reopen();
    expect_seen(store->read_members(store, see_member, &seen, &error), "ann/viewer/new ");
    expect_seen(store->read_topologies(store, odd, see_topology, &seen, &error),
                "it's \"odd\"; --/failed/[]/why ");
    expect_seen(store->read_events(store, id, see_event, &seen, &error), "'");
    expect_seen(store->read_log(store, id, 0, see_chunk, &seen, &error), "0:a'\n ");
    struct stat found;
    ck_assert(stat(path, &found) == 0 && (found.st_mode & 0777) == 0600);
    store->free(store);
}
END_TEST

START_TEST(a_replaced_topology_takes_its_history_and_its_id_along)
{
    open_fresh();
    uint64_t first = add("job");
    append(first, "old");
    ASSERT_OK(store->add_event(store, first, "old", &error), &error);
    ck_assert_uint_gt(add("job"), first);
    expect_seen(store->read_log(store, first, 0, see_chunk, &seen, &error), "");
    expect_seen(store->read_events(store, first, see_event, &seen, &error), "");
    expect_seen(store->read_topologies(store, NULL, see_topology, &seen, &error), "job/running/{}/- ");
    store->free(store);
}
END_TEST

START_TEST(limits_drop_the_oldest)
{
    open_fresh();
    uint64_t id = add("live"), other = add("b");
    append(other, "kept");
    for (char digit[] = "1"; *digit <= '5'; ++*digit) {
        ASSERT_OK(store->add_event(store, id, digit, &error), &error);
        append(id, (char[]){*digit, '.', '.', '.', 0});
    }
    expect_seen(store->read_events(store, id, see_event, &seen, &error), "345");
    expect_seen(store->read_log(store, id, 0, see_chunk, &seen, &error), "8:3... 12:4... 16:5... ");
    expect_seen(store->read_log(store, id, 16, see_chunk, &seen, &error), "16:5... ");
    expect_seen(store->read_log(store, other, 0, see_chunk, &seen, &error), "0:kept ");
    append(id, "longer than the limit");
    expect_seen(store->read_log(store, id, 0, see_chunk, &seen, &error), "20:longer than the limit ");

    end_at(other, 30);
    end_at(add("c"), 10);
    end_at(add("d"), 20);
    add("e");
    expect_seen(store->read_topologies(store, NULL, see_topology, &seen, &error),
                "b/failed/[]/why d/failed/[]/why e/running/{}/- live/running/{}/- ");
    store->free(store);
}
END_TEST

static void see_stream(void *context, const struct store_stream *stream)
{
    buffer_printf(context, "%s/%s/%d%s ", stream->name, stream->worker, (int)stream->next,
                  stream->is_orphaned ? "/orphan" : "");
}

START_TEST(a_removed_member_loses_its_functions_and_orphans_its_streams)
{
    open_fresh();
    static const char *const names[] = {"ann", "bob"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct store_member member = {names[i], ROLE_WORKER, .public_key = names[i]};
        struct store_function function = {names[i], names[i], 1, {1, (uint8_t *)"x"}};
        ASSERT_OK(store->add_member(store, &member, &error), &error);
        ASSERT_OK(store->save_function(store, &function, &error), &error);
    }
    const struct store_stream streams[] = {{.name = "a"},
                                           {"a", "ann", .next = 1},
                                           {"b", "bob", .next = 2},
                                           {"c", "bob", .next = 3},
                                           {.name = "c"}};
    ASSERT_OK(store->save_streams(store, streams, COUNT_OF(streams), &error), &error);
    ASSERT_OK(store->remove_member(store, "ann", &error), &error);
    reopen();
    expect_seen(store->read_functions(store, see_function, &seen, &error), "bob/bob/1 ");
    expect_seen(store->read_streams(store, see_stream, &seen, &error), "a/ann/1/orphan b/bob/2 ");
    store->free(store);
}
END_TEST

static bool has_record(uint64_t id)
{
    struct store_submission submission;
    ASSERT_OK(store->read_submission(store, id, &submission, &error), &error);
    bool result = submission.record != NULL;
    store_submission_fini(&submission);
    return result;
}

static void save_record(uint64_t id)
{
    Spate__Layout layout = SPATE__LAYOUT__INIT;
    Spate__JobRecord record = SPATE__JOB_RECORD__INIT;
    record.layout = &layout;
    ASSERT_OK(store->save_job(store, id, &record, false, &error), &error);
}

START_TEST(a_new_version_and_a_backup_have_no_record)
{
    open_fresh();
    add("job");
    uint64_t id = add("job");
    save_record(id);
    reopen();
    ck_assert(has_record(id));
    char backup[sizeof path + 8];
    snprintf(backup, sizeof backup, "%s.backup", path);
    ASSERT_OK(store->back_up(store, backup, &error), &error);
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__Graph graph = SPATE__GRAPH__INIT;
    ASSERT_OK(store->replace_submission(store, id, &source, &graph, &error), &error);
    ck_assert(!has_record(id));
    store->free(store);
    ASSERT_OK(sqlite_store_new(backup, LIMITS, &store, &error), &error);
    ck_assert(!has_record(id));
    store->free(store);
}
END_TEST

#define CONFORMANCE_TESTS                                                               \
    everything_survives_reopening_and_text_stays_text,                                  \
        a_replaced_topology_takes_its_history_and_its_id_along, limits_drop_the_oldest, \
        a_removed_member_loses_its_functions_and_orphans_its_streams,                   \
        a_new_version_and_a_backup_have_no_record

#endif
