#include <inttypes.h>

#include "coordinator/scheduler/infrastructure.h"
#include "engine/ndn/packet.h"
#include "tests/support/rig_nodes.h"
#include "tests/support/suite.h"

static struct buffer text;
static struct error error;

/* Such as "cloud>fog lost>- ". */
static const char *routes(const struct rig_node *node)
{
    text.size = 0;
    for (size_t i = 0; i < node->directory->n_nodes; i++) {
        const Spate__Directory__Node *entry = node->directory->nodes[i];
        const char *hop = entry->next_hop ? entry->next_hop : "-";
        buffer_printf(&text, "%s>%.*s ", entry->worker, (int)strcspn(hop, ":"), hop);
    }
    return buffer_text(&text);
}

static const char *streams(const struct rig_node *node)
{
    text.size = 0;
    for (size_t i = 0; i < node->directory->n_streams; i++) {
        const Spate__Directory__Stream *entry = node->directory->streams[i];
        buffer_printf(&text, "%s@%s:%" PRIu64 "%s%s ", entry->name, entry->worker, entry->next,
                      entry->was_open ? ",open" : "", entry->is_lost ? ",lost" : "");
    }
    return buffer_text(&text);
}

static void see_stream(void *context, const struct store_stream *stream)
{
    buffer_printf(context, "%s@%s:%" PRIu64 " ", stream->name, stream->worker, stream->next);
}

static const char *stored(void)
{
    text.size = 0;
    ASSERT_OK(rig.store->read_streams(rig.store, see_stream, &text, &error), &error);
    return buffer_text(&text);
}

static void claim(struct rig_node *node, const char *name, uint64_t next, bool is_open)
{
    rig_node_set_stream(node, name, next, is_open);
    rig_node_report(node);
}

START_TEST(without_an_infrastructure_nodes_go_direct_and_the_cluster_vouches_for_each)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *one = rig_node_add("w1"), *other = rig_node_add("w2");
    rig_join(rig_invite("faceless", "worker"));
    ck_assert_str_eq(routes(one), "w2>w2 ");
    ck_assert_str_eq(routes(other), "w1>w1 ");
    ck_assert_mem_eq(one->directory->nodes[0]->key.data, other->key.bytes, NDN_KEY_BYTES);

    struct ndn_identity cluster;
    ndn_identity_derive(&cluster, spate_text(RIG_CLUSTER_SECRET), "cluster");
    struct packet packet;
    struct ndn_key key;
    ProtobufCBinaryData certificate = one->directory->certificate;
    ck_assert_int_eq(packet_parse(spate_bytes(certificate.data, certificate.len), &packet), PACKET_DATA);
    ck_assert(data_verify(&packet.data, &cluster.key));
    ck_assert(certificate_key(&packet.data, &key) && ndn_key_equals(&key, &one->key));
    ndn_identity_fini(&cluster);

    other->report.address = "elsewhere:1";
    rig_node_report(other);
    ck_assert_str_eq(routes(one), "w2>elsewhere ");
    rig_nodes_end();
}
END_TEST

START_TEST(a_line_routes_through_its_middle_while_that_has_a_face)
{
    static const char LINE[] =
        "nodes: {edge: {site: a}, fog: {site: b}, cloud: {site: c}, island: {site: d}}\n"
        "links: [{between: [a, b], delay: 2ms}, {between: [b, c], delay: 20ms}]\n";
    struct infrastructure *line;
    ASSERT_OK(infrastructure_parse("line.yaml", LINE, strlen(LINE), &line, &error), &error);
    rig_start(STORE_DEFAULT_LIMITS);
    rig.infrastructure = line;
    rig_restart_core();
    struct rig_node *edge = rig_node_add("edge"), *cloud = rig_node_add("cloud");
    ck_assert_str_eq(routes(edge), "cloud>cloud ");
    struct rig_node *fog = rig_node_add("fog"), *unlisted = rig_node_add("unlisted");
    rig_node_add("island");
    ck_assert_str_eq(routes(edge), "cloud>fog fog>fog island>island unlisted>unlisted ");
    ck_assert_str_eq(routes(fog), "cloud>cloud edge>edge island>island unlisted>unlisted ");
    ck_assert_str_eq(routes(cloud), "edge>fog fog>fog island>island unlisted>unlisted ");
    ck_assert_str_eq(routes(unlisted), "cloud>cloud edge>edge fog>fog island>island ");

    rig_node_lose(fog);
    ck_assert_str_eq(routes(edge), "cloud>cloud fog>- island>island unlisted>unlisted ");
    rig_node_restart(fog);
    rig_revoke("island");
    ck_assert_str_eq(routes(edge), "cloud>fog fog>fog unlisted>unlisted ");
    rig_nodes_end();
    infrastructure_free(line);
}
END_TEST

START_TEST(numbers_alone_send_nothing_and_are_saved_once_a_second)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *owner = rig_node_add("w1"), *reader = rig_node_add("w2");
    claim(owner, "/a", 0, true);
    ck_assert_str_eq(streams(reader), "/a@w1:0,open ");
    uint32_t count = reader->directory_count;
    claim(owner, "/a", 7, true);
    ck_assert_str_eq(stored(), "/a@w1:0 ");
    rig_pass_seconds(1);
    ck_assert_str_eq(stored(), "/a@w1:7 ");
    ck_assert_uint_eq(reader->directory_count, count);

    claim(owner, "/a", 9, false);
    ck_assert_str_eq(streams(reader), "/a@w1:9 ");
    ck_assert_str_eq(stored(), "/a@w1:9 ");
    owner->report.n_streams = 0;
    rig_node_report(owner);
    ck_assert_str_eq(streams(reader), "");
    ck_assert_str_eq(stored(), "");
    rig_nodes_end();
}
END_TEST

START_TEST(a_name_outlasts_its_worker_and_the_coordinator)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *owner = rig_node_add("w1"), *reader = rig_node_add("w2");
    claim(owner, "/a", 0, true);
    claim(owner, "/a", 5, true);
    rig_node_lose(owner);
    ck_assert_str_eq(streams(reader), "/a@w1:5,open,lost ");
    rig_restart_core();
    rig_node_restart(reader);
    ck_assert_str_eq(streams(reader), "/a@w1:5,open,lost ");

    rig_join(rig_connect("w1")); /* without a face, it says nothing about its streams */
    ck_assert_str_eq(stored(), "/a@w1:5 ");
    rig.peers[rig.peer_count - 1]->is_disconnected = true;
    rig_node_set_stream(owner, "/a", 6, false);
    rig_node_restart(owner);
    ck_assert_str_eq(streams(reader), "/a@w1:6 ");
    rig_nodes_end();
}
END_TEST

START_TEST(the_higher_number_wins_a_name)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *one = rig_node_add("w1"), *other = rig_node_add("w2");
    claim(one, "/a", 5, false);
    claim(other, "/a", 4, true);
    ck_assert_str_eq(streams(one), "/a@w1:5 ");
    claim(other, "/a", 5, false);
    ck_assert_str_eq(streams(one), "/a@w1:5 ");
    claim(other, "/a", 5, true);
    ck_assert_str_eq(streams(one), "/a@w2:5,open ");
    rig_node_lose(other);
    ck_assert_str_eq(streams(one), "/a@w2:5,open,lost ");
    claim(one, "/a", 6, false);
    rig_node_restart(other);
    ck_assert_str_eq(streams(other), "/a@w1:6 ");

    other->is_slow = true; /* so that it does not repeat its claim */
    one->report.n_streams = 0;
    rig_node_report(one);
    ck_assert_str_eq(streams(one), "/a@w2:5,open ");
    ck_assert_str_eq(stored(), "/a@w2:5 ");
    rig_nodes_end();
}
END_TEST

START_TEST(a_revoked_worker_leaves_its_names_even_to_a_namesake)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *owner = rig_node_add("w1"), *reader = rig_node_add("w2");
    claim(owner, "/a", 5, true);
    rig_revoke("w1");
    ck_assert_str_eq(routes(reader), "");
    struct rig_node *namesake = rig_node_add("w1");
    ck_assert_str_eq(streams(reader), "/a@w1:5,open,lost ");
    rig_restart_core();
    rig_node_restart(namesake);
    claim(namesake, "/a", 4, false);
    ck_assert_str_eq(streams(namesake), "/a@w1:5,open,lost ");
    claim(namesake, "/a", 5, false);
    ck_assert_str_eq(streams(namesake), "/a@w1:5 ");
    rig_nodes_end();
}
END_TEST

static int refuse_streams(struct store *store, const struct store_stream *changes, size_t count,
                          struct error *problem)
{
    (void)store, (void)changes, (void)count;
    return error_set(problem, ERROR_FAILED, "the disk is full");
}

START_TEST(what_could_not_be_saved_is_saved_later)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *node = rig_node_add("w1");
    claim(node, "/a", 1, false);
    struct store working = *rig.store;
    rig.store->save_streams = refuse_streams;
    node->report.n_streams = 0;
    claim(node, "/b", 2, false);
    ck_assert_str_eq(streams(node), "/b@w1:2 ");
    ck_assert_str_eq(stored(), "/a@w1:1 ");
    *rig.store = working;
    rig_pass_seconds(1);
    ck_assert_str_eq(stored(), "/b@w1:2 ");
    rig_nodes_end();
}
END_TEST

START_TEST(an_invalid_report_ends_the_session_and_changes_nothing)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *node = rig_node_add("w1");
    claim(node, "/a", 1, false);
    Spate__NodeReport__Counter good = SPATE__NODE_REPORT__COUNTER__INIT, bad = good,
                               *many[CORE_MAX_NODE_COUNTERS + 1];
    good.name = "hits";
    bad.name = "two words";
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = &good;
    Spate__NodeReport__Stream known = *node->report.streams[0], uncanonical = known, numbered = known;
    uncanonical.name = "/%61";
    numbered.name = "/a/seq=1";
    Spate__NodeReport cases[9];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i] = node->report;
        cases[i].directory_version = cases[i].n_streams = 0;
    }
    cases[0].address = "nowhere";
    cases[1].address = "w1:0";
    cases[2].key.len--;
    cases[3].directory_version = UINT64_MAX;
    cases[4].counters = many, cases[4].n_counters = COUNT_OF(many);
    cases[5].counters = (Spate__NodeReport__Counter *[]){&bad}, cases[5].n_counters = 1;
    cases[6].streams = (Spate__NodeReport__Stream *[]){&uncanonical}, cases[6].n_streams = 1;
    cases[7].streams = (Spate__NodeReport__Stream *[]){&numbered}, cases[7].n_streams = 1;
    cases[8].streams = (Spate__NodeReport__Stream *[]){&known, &known}, cases[8].n_streams = 2;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
        message.body_case = SPATE__FROM_WORKER__BODY_NODE;
        message.node = &cases[i];
        rig_report(node->peer, &message);
        ASSERT_THAT(strcmp(rig_workers(), "w1:lost:0 ") == 0, "case %zu was accepted", i);
        ck_assert_str_eq(stored(), "/a@w1:1 ");
        rig_node_restart(node);
        ck_assert_str_eq(rig_workers(), "w1:inactive:0 ");
    }
    rig_nodes_end();
}
END_TEST

START_TEST(a_node_over_its_limit_keeps_the_names_that_it_had)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *node = rig_node_add("w1");
    claim(node, "/z", 1, false);
    for (int i = 0; i < CORE_MAX_NODE_STREAMS; i++)
        rig_node_set_stream(node, arena_format(&node->arena, "/s/%d", i), 0, false);
    rig_node_report(node);
    ck_assert_uint_eq(node->directory->n_streams, CORE_MAX_NODE_STREAMS);
    ASSERT_CONTAINS(streams(node), "/z@w1:1 ");
    rig_nodes_end();
}
END_TEST

START_TEST(a_full_directory_takes_no_new_name_and_goes_out_over_several_ticks)
{
    rig_start(STORE_DEFAULT_LIMITS);
    struct arena arena = {0};
    struct store_stream *all = arena_new(&arena, CORE_MAX_NAMED_STREAMS, sizeof *all);
    for (int i = 0; i < CORE_MAX_NAMED_STREAMS; i++)
        all[i] = (struct store_stream){.name = arena_format(&arena, "/%05d", i), .worker = "gone"};
    ASSERT_OK(rig.store->save_streams(rig.store, all, CORE_MAX_NAMED_STREAMS, &error), &error);
    arena_fini(&arena);
    rig_restart_core();
    struct rig_node *one = rig_node_add("w1"), *other = rig_node_add("w2");
    rig_node_set_stream(one, "/new", 1, true);
    claim(one, "/00000", 1, true);
    ck_assert_str_eq(other->directory->streams[0]->worker, "gone");
    one->peer->path_problem = "it lacks the file";
    rig_expect_success(rig_submit(rig.peers[0], "job", 1));
    ck_assert_str_eq(other->directory->streams[0]->worker, "w1"); /* a runner never starts on old news */
    claim(one, "/00000", 1, false);
    ck_assert(other->directory->streams[0]->was_open);
    rig_pass_seconds(1);
    ck_assert(!other->directory->streams[0]->was_open);
    ck_assert_uint_eq(other->directory->n_streams, CORE_MAX_NAMED_STREAMS);
    rig_nodes_end();
}
END_TEST

START_TEST(counters_are_shown_also_for_a_topology_that_has_ended)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    struct rig_node *node = rig_node_add("w1");
    Spate__NodeReport__Counter hits = SPATE__NODE_REPORT__COUNTER__INIT, clashing = hits;
    hits.name = "hits";
    clashing.name = "address";
    node->report.counters = (Spate__NodeReport__Counter *[]){&hits, &clashing};
    node->report.n_counters = 2;
    claim(node, "/a", UINT64_MAX, true);
    const char *workers = rig_expect_success(rig_ask(admin, RIG_REQUEST(WORKERS, .workers = RIG_EMPTY)));
    ASSERT_CONTAINS(workers, "\"node\":{\"address\":\"w1:6363\",\"key_name\":\"/spate/KEY/");
    ASSERT_CONTAINS(workers, "\"streams\":[{\"name\":\"/a\",\"next\":9223372036854775807,\"open\":true}]");

    rig_expect_success(rig_submit(admin, "job", 1));
    Spate__Request *status = RIG_REQUEST(STATUS, .status = RIG_TARGET("job"));
    const char *running = rig_expect_success(rig_ask(admin, status));
    ASSERT_CONTAINS(running, "\"nodes\":{\"w1\":{\"hits\":0,\"misses\":0,\"computations\":0");
    rig_finish_tasks(node->peer);
    hits.value = 3;
    rig_node_report(node);
    const char *ended = rig_expect_success(rig_ask(admin, status));
    ASSERT_CONTAINS(ended, "\"finished\"");
    ASSERT_CONTAINS(ended, "\"nodes\":{\"w1\":{\"hits\":3,");
    rig_node_lose(node);
    ck_assert_ptr_null(strstr(rig_expect_success(rig_ask(admin, status)), "\"nodes\""));
    rig_nodes_end();
}
END_TEST

TEST_SUITE("directory", without_an_infrastructure_nodes_go_direct_and_the_cluster_vouches_for_each,
           a_line_routes_through_its_middle_while_that_has_a_face,
           numbers_alone_send_nothing_and_are_saved_once_a_second,
           a_name_outlasts_its_worker_and_the_coordinator, the_higher_number_wins_a_name,
           a_revoked_worker_leaves_its_names_even_to_a_namesake, what_could_not_be_saved_is_saved_later,
           an_invalid_report_ends_the_session_and_changes_nothing,
           a_node_over_its_limit_keeps_the_names_that_it_had,
           a_full_directory_takes_no_new_name_and_goes_out_over_several_ticks,
           counters_are_shown_also_for_a_topology_that_has_ended)
