/* The etcd store, on the server at $ETCD_URLS. Its terms never lapse, so only etcd can stop a leader. */
#include <inttypes.h>

#include "coordinator/etcd/gateway.h"
#include "coordinator/etcd/messages.h"
#include "coordinator/store/etcd/store.h"
#include "engine/base/entropy.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "tests/coordinator/store/conformance.h"

static char prefix[32];
static struct etcd_settings settings = {.prefix = prefix};
static uint64_t abandoned_term;

static bool holds(void *context, uint64_t term)
{
    (void)context, (void)term;
    return true;
}

static void give_up(void *context, uint64_t term, const char *reason)
{
    (void)context, (void)reason;
    abandoned_term = term;
}

static json_t *run(json_t *operation)
{
    struct gateway *gateway;
    json_t *request = etcd_transaction(NULL, json_pack("[o]", operation), NULL), *answer;
    ASSERT_OK(gateway_new(&settings, &gateway, &error), &error);
    ASSERT_OK(gateway_call(gateway, "kv/txn", request, 60000, &answer, &error), &error);
    gateway_free(gateway);
    json_decref(request);
    return answer;
}

static size_t count_parts(void)
{
    json_t *answer = run(etcd_get_range(&settings, "store/parts/", "store/parts0", 0, true));
    size_t count = json_array_size(etcd_entries(answer, 0));
    json_decref(answer);
    return count;
}

static uint64_t elect(void)
{
    json_decref(run(etcd_delete(&settings, ETCD_LEADER_KEY)));
    json_t *answer = run(etcd_put(&settings, ETCD_LEADER_KEY, "", 0, 0));
    uint64_t term = (uint64_t)etcd_revision(answer);
    json_decref(answer);
    return term;
}

static int open_term(void)
{
    struct etcd_store_config config = {
        &settings, {elect(), NULL, holds, give_up}, path, LIMITS, .may_found = true};
    return etcd_store_new(&config, &store, &error);
}

static void move_to_another_machine(void)
{
    snprintf(path, sizeof path, "%s/logs.db", scratch_folder());
}

static void open_fresh(void)
{
    settings.urls = getenv("ETCD_URLS");
    snprintf(prefix, sizeof prefix, "/%" PRIx64 "/", entropy_next());
    move_to_another_machine();
    ASSERT_OK(open_term(), &error);
}

static void reopen(void)
{
    store->free(store);
    ASSERT_OK(open_term(), &error);
}

START_TEST(etcd_refuses_a_leader_that_believes_it_still_leads)
{
    open_fresh();
    uint64_t id = add("job"), successor = elect();
    struct store_member member = {"late", ROLE_ADMIN, .public_key = "key"};
    ck_assert_int_eq(store->add_member(store, &member, &error), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "no longer leads");
    ck_assert(abandoned_term > 0 && abandoned_term < successor);
    ASSERT_OK(store->add_event(store, id, "late", &error), &error);
    reopen();
    expect_seen(store->read_members(store, see_member, &seen, &error), "");
    expect_seen(store->read_events(store, id, see_event, &seen, &error), "");
    store->free(store);
}
END_TEST

static int submit_large(uint64_t *id, size_t size, char letter)
{
    Spate__Source source = SPATE__SOURCE__INIT;
    Spate__Graph graph = SPATE__GRAPH__INIT;
    graph.name = memset(memory_new(size + 1, 1), letter, size);
    struct store_topology topology = {.name = "large", .state = "running", .status = "{}"};
    int status = *id ? store->replace_submission(store, *id, &source, &graph, &error)
                     : store->add_topology(store, &topology, &source, &graph, &error);
    *id = *id ? *id : topology.id;
    free(graph.name);
    return status;
}

static void expect_large(uint64_t id, size_t size, const char *letter)
{
    struct store_submission submission;
    ASSERT_OK(store->read_submission(store, id, &submission, &error), &error);
    ck_assert_uint_eq(strlen(submission.graph->name), size);
    ck_assert_uint_eq(strspn(submission.graph->name, letter), size);
    store_submission_fini(&submission);
}

START_TEST(a_large_submission_is_kept_in_parts_that_go_with_it)
{
    open_fresh();
    uint64_t id = 0;
    ASSERT_OK(submit_large(&id, 3 << 20, 'a'), &error);
    reopen();
    expect_large(id, 3 << 20, "a");
    ASSERT_OK(submit_large(&id, 2 << 20, 'b'), &error);
    ck_assert_uint_eq(count_parts(), 9);
    ck_assert_int_eq(submit_large(&id, ETCD_STORE_MAX_SUBMISSION_BYTES, 'c'), ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "the limit with etcd is 32 MiB");
    expect_large(id, 2 << 20, "b");
    add("large");
    ck_assert_uint_eq(count_parts(), 0);
    store->free(store);
}
END_TEST

static void count_stream(void *context, const struct store_stream *stream)
{
    *(size_t *)context += stream->next;
}

START_TEST(many_records_take_several_transactions_and_pages)
{
    open_fresh();
    struct arena arena = {0};
    struct store_stream streams[600];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = (struct store_stream){arena_format(&arena, "/s/%zu", i), "w", .next = 1};
    ASSERT_OK(store->save_streams(store, streams, COUNT_OF(streams), &error), &error);
    reopen();
    size_t count = 0;
    ASSERT_OK(store->read_streams(store, count_stream, &count, &error), &error);
    ck_assert_uint_eq(count, COUNT_OF(streams));
    arena_fini(&arena);
    store->free(store);
}
END_TEST

START_TEST(a_successor_goes_on_where_the_log_ended)
{
    open_fresh();
    uint64_t id = add("job");
    append(id, "first");
    move_to_another_machine();
    reopen();
    ASSERT_OK(store->read_log(store, id, 0, see_chunk, &seen, &error), &error);
    ck_assert_ptr_eq(strstr(buffer_text(&seen), "5:spate: the leader has changed"), seen.data);
    seen.size = 0;
    store->free(store);
}
END_TEST

START_TEST(a_newer_store_is_refused)
{
    open_fresh();
    store->free(store);
    json_decref(run(etcd_put(&settings, "store/values/version", "=2", 2, 0)));
    ck_assert_int_eq(open_term(), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "has version 2, and this Spate reads up to version 1");
}
END_TEST

TEST_SUITE("etcd store", CONFORMANCE_TESTS, etcd_refuses_a_leader_that_believes_it_still_leads,
           a_large_submission_is_kept_in_parts_that_go_with_it,
           many_records_take_several_transactions_and_pages, a_successor_goes_on_where_the_log_ended,
           a_newer_store_is_refused)
