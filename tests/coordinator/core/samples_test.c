/* The limits on what a coordinator keeps of samples, and on how long it has them taken. */
#include "coordinator/core/reel.h"
#include "coordinator/job/job.h"
#include "engine/net/request.h"
#include "tests/support/core_rig.h"
#include "tests/support/suite.h"

struct page {
    uint64_t cursor;
    int count, left_out, has_gap;
};

/* Takes the answer. */
static struct page page_of(json_t *answer)
{
    struct page page = {.cursor = (uint64_t)json_integer_value(json_object_get(answer, "cursor")),
                        .count = (int)json_array_size(json_object_get(answer, "samples"))};
    ck_assert(!json_unpack(answer, "{si sb}", "left_out", &page.left_out, "has_gap", &page.has_gap));
    json_decref(answer);
    return page;
}

static void expect_page(struct page page, int count, int left_out, bool has_gap)
{
    ASSERT_THAT(page.count == count && page.left_out == left_out && page.has_gap == has_gap,
                "%d samples, %d left out, gap %d", page.count, page.left_out, page.has_gap);
}

static void add_samples(struct reel *reel, int count, size_t text_bytes)
{
    Spate__Sample sample = SPATE__SAMPLE__INIT;
    sample.text = string_format("%*s", (int)text_bytes, "");
    for (int i = 0; i < count; i++)
        reel_add(reel, &sample);
    free(sample.text);
}

START_TEST(a_reader_is_told_of_all_that_it_does_not_get)
{
    struct reel reel;
    reel_init(&reel, 1000, 200, 10000);
    uint64_t cursor = page_of(reel_read(&reel, 0)).cursor;
    add_samples(&reel, 150, 1);
    reel_leave_out(&reel, 7);
    expect_page(page_of(reel_read(&reel, cursor)), 150, 7, false);
    expect_page(page_of(reel_read(&reel, 0)), 100, 57, false);
    add_samples(&reel, 150, 1);
    expect_page(page_of(reel_read(&reel, cursor)), 200, 107, false);

    cursor = page_of(reel_read(&reel, cursor)).cursor;
    expect_page(page_of(reel_read(&reel, cursor)), 0, 0, false);
    add_samples(&reel, 5, 4000);
    reel_add_gap(&reel);
    expect_page(page_of(reel_read(&reel, cursor)), 2, 3, true);
    add_samples(&reel, 1, 20000);
    ck_assert_uint_eq(reel.bytes, 0);
    reel_clear(&reel);
    expect_page(page_of(reel_read(&reel, cursor)), 0, 0, true);
    expect_page(page_of(reel_read(&reel, UINT64_MAX)), 0, 0, true);
}
END_TEST

static Spate__Reply *ask(const char *topology, const char *operator_name, uint64_t cursor)
{
    Spate__Request__Samples samples = SPATE__REQUEST__SAMPLES__INIT;
    samples.target = TARGET((char *)topology);
    samples.operator_name = (char *)operator_name;
    samples.has_cursor = true;
    samples.cursor = cursor;
    return rig_ask(rig.peers[0], REQUEST(SAMPLES, .samples = &samples));
}

static struct page read_page(const char *topology, const char *operator_name, uint64_t cursor)
{
    return page_of(json_loads(rig_expect_success(ask(topology, operator_name, cursor)), 0, NULL));
}

static void submit_long_chain(struct rig_peer *admin)
{
    enum {
        COUNT = JOB_MAX_SAMPLED_OPERATORS + 1
    };
    struct arena arena = {0};
    Spate__Graph__Operator operators[COUNT], *list[COUNT];
    Spate__StateShape shape = SPATE__STATE_SHAPE__INIT;
    for (int i = 0; i < COUNT; i++) {
        spate__graph__operator__init(list[i] = &operators[i]);
        operators[i].name = arena_format(&arena, "%c", 'a' + i);
        operators[i].use = "map";
        operators[i].shape = &shape;
    }
    Spate__Graph__Stage stage = SPATE__GRAPH__STAGE__INIT;
    stage.parallelism = 1;
    Spate__Graph graph = SPATE__GRAPH__INIT;
    graph.name = "long";
    graph.key_groups = graph.n_stages = 1;
    graph.stages = (Spate__Graph__Stage *[]){&stage};
    graph.n_operators = COUNT;
    graph.operators = list;
    rig_expect_success(rig_submit_graph(admin, &graph));
    arena_fini(&arena);
}

START_TEST(leases_are_limited_and_last_only_while_someone_asks)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS);
    rig_join(rig_invite("w1", "worker"));
    submit_long_chain(admin);
    uint64_t cursors[JOB_MAX_SAMPLED_OPERATORS];
    for (int i = 0; i < JOB_MAX_SAMPLED_OPERATORS; i++)
        cursors[i] = read_page("long", (char[]){(char)('a' + i), 0}, 0).cursor;
    rig_expect_failure(ask("long", "q", 0), ERROR_FAILED, "16 operators of 'long' are being sampled");
    for (int i = 0; i < 3; i++) {
        rig_pass_seconds(3);
        expect_page(read_page("long", "a", cursors[0]), 0, 0, false);
    }
    expect_page(read_page("long", "b", cursors[1]), 0, 0, true);
    rig_expect_success(ask("long", "q", 0));
    rig_end();
}
END_TEST

START_TEST(only_the_last_topologies_to_end_keep_their_samples)
{
    struct rig_peer *admin = rig_start(STORE_DEFAULT_LIMITS), *worker = rig_join(rig_invite("w1", "worker"));
    for (int i = 0; i < 17; i++) {
        rig_expect_success(rig_submit(admin, (char[]){(char)('a' + i), 0}, 1));
        rig_finish_tasks(worker);
    }
    expect_page(read_page("a", "source", 0), 0, 0, true);
    expect_page(read_page("b", "source", 0), 0, 0, false);
    ASSERT_CONTAINS(rig_expect_success(ask("b", "source", 0)), "\"has_ended\":true");
    rig_end();
}
END_TEST

TEST_SUITE("samples", a_reader_is_told_of_all_that_it_does_not_get,
           leases_are_limited_and_last_only_while_someone_asks,
           only_the_last_topologies_to_end_keep_their_samples)
