/* What the user is told when there is no placement. */
#include "tests/support/placement/written.h"

#define SOURCE(place) "operators:\n  s: {use: source, place: {" place "}}\n"
#define PAIR(source, sink, link) SOURCE(source) "  out: {use: sink, from: s, place: {" sink "}" link "}\n"

#define KINDS                                                                \
    "node_configs:\n"                                                        \
    "  process: {offers: {isolation: process, tenancy: shared}}\n"           \
    "  vm: {offers: {isolation: vm, tenancy: dedicated}, exclusive: true}\n" \
    "link_configs: {plain: {offers: {encryption: plain}}, encrypted: {}}\n"  \
    "nodes:\n"                                                               \
    "  a: {site: x, cores: 2, price: 1, configs: [process]}\n"               \
    "  b: {site: y, cores: 4, price: 2, speed: 2}\n"
#define JOINED KINDS "links: [{between: [x, y], delay: 5ms, bandwidth: 1MB/s}]\n"

static void expect_reason(struct written *written, const char *reason)
{
    written_solve(written, PLACEMENT_INFEASIBLE);
    ck_assert_str_eq(written->placement.reason.message, reason);
}

static void expect(const char *topology, const char *infrastructure, const char *reason)
{
    struct written written;
    written_init(&written, topology, infrastructure);
    expect_reason(&written, reason);
    written_fini(&written);
}

START_TEST(an_operator_with_no_place)
{
    expect(SOURCE("require: {tenancy: shared, isolation: [container, enclave]}"), JOINED,
           "operator 's' has no place: it requires isolation: container or enclave, which no node offers");
    expect(SOURCE("require: {tenancy: shared, isolation: vm}"), JOINED,
           "operator 's' has no place: it requires tenancy: shared, and isolation: vm, which no node offers "
           "in one configuration");
    expect(SOURCE("pin: a, require: {isolation: vm}"), JOINED,
           "operator 's' has no place: it requires isolation: vm, which no node that it is pinned to offers "
           "('a'); see the pin at job.yaml:2");
    expect(SOURCE("cores: 5"), JOINED,
           "operator 's' has no place: it needs 5 cores on one node, and the most that is free where it may "
           "run is 4, on 'b'");
    expect(SOURCE("rate: 300, capacity: 100"), JOINED,
           "operator 's' has no place: each task gets 300 rows a second, and its capacity is at most 200, on "
           "'b'; it needs more tasks");
}
END_TEST

START_TEST(a_node_that_would_do_but_for_its_state)
{
    struct written written;
    written_init(&written, SOURCE("require: {isolation: vm}"), JOINED);
    const struct node_state usual = written.nodes[1];
    written.nodes[1].configs = 0;
    written.nodes[1].problem = "it is draining";
    expect_reason(&written, "operator 's' has no place: 'b' would do, but takes no tasks: it is draining");
    written.nodes[1].configs = 1;
    written.nodes[1].problem = NULL;
    expect_reason(&written, "operator 's' has no place: 'b' would do, but cannot provide 'vm'");
    written.nodes[1] = usual;
    written.nodes[1].has_tasks = true;
    expect_reason(
        &written,
        "operator 's' has no place: 'b' would do, but 'vm' is exclusive and the node would have other tasks");
    written.nodes[1].is_taken_exclusively = true;
    expect_reason(&written, "operator 's' has no place: 'b' would do, but another task has it exclusively");
    written.nodes[1] = usual;
    written.nodes[1].free_slots = 0;
    expect_reason(&written, "operator 's' has no place: 'b' would do, but has too few free slots");
    written.stages[0].may_run_on = (bool[]){true, false};
    expect_reason(&written,
                  "operator 's' has no place: 'b' would do, but lacks a file or a folder that it uses");
    written_fini(&written);
}
END_TEST

START_TEST(a_stream_with_no_way)
{
    expect(PAIR("", "", ", link: {ip: v6}"), JOINED,
           "the stream from 's' to 'out' has no link configuration: it requires ip: v6, and encryption, as "
           "its `link` does not list plain");
    expect(PAIR("pin: a", "pin: b", ""), KINDS "links: [{between: [x, y], configs: [plain]}]\n",
           "the stream from 's' to 'out' has no link between nodes where they may run that offers "
           "encryption, as its `link` does not list plain");
}
END_TEST

START_TEST(too_little_room_for_all)
{
    expect("operators:\n  s: {use: source, parallelism: 4, place: {cores: 1.5}}\n", JOINED,
           "operator 's' needs room for 4 tasks of 1.5 cores, and the nodes where it may run have the cores "
           "and slots for 3");
    expect(PAIR("cores: 2, pin: a", "cores: 1, pin: a", ""), JOINED,
           "the tasks need 3 cores, and the nodes where they may run have 2 free");
    expect(PAIR("cores: 3", "cores: 2", ""), KINDS,
           "no placement keeps every limit: each operator has a place, but the nodes where they may run and "
           "reach each other lack the cores or slots for all");
    expect(PAIR("require: {isolation: vm}", "pin: b", ""), JOINED,
           "no placement keeps every limit: each operator has a place, but there are too few nodes for those "
           "that need one exclusively, or too few links between them");
}
END_TEST

START_TEST(the_limit_that_binds_and_what_would_do)
{
    expect("placement: {budget: 3}\n" PAIR("cores: 2", "cores: 1, deadline: 1s", ""), JOINED,
           "no placement keeps every limit: the least that would do is a budget of 4 (it is 3)");
    expect(PAIR("pin: a", "pin: b, capacity: 1500, deadline: 2ms", ""), JOINED,
           "no placement keeps every limit: the least that would do is a deadline of 5.334ms for 'out' (it "
           "is 2ms)");
    expect(SOURCE("pin: a, min_satisfaction: {physical: 0.9}, require: {isolation: {process: 0.5}, tenancy: "
                  "{dedicated: 1, shared: 0.8}}"),
           JOINED,
           "no placement keeps every limit: the most that would do is a min_satisfaction of 0.8 in "
           "'physical' for 's' (it is 0.9)");
    expect(PAIR("pin: b, rate: 1000, row_bytes: 2500", "pin: a", ""), JOINED,
           "no placement keeps every limit: one would fit a bandwidth of 2.5 MB/s from 'y' to 'x' (1 MB/s is "
           "free)");
}
END_TEST

START_TEST(limits_that_bind_each_other_or_together)
{
    expect("placement: {budget: 5}\n" PAIR("cores: 2", "cores: 1, deadline: 1ms", ""), JOINED,
           "no placement keeps every limit: the least that would do is a budget of 6 (it is 5); or the least "
           "that would do is a deadline of 5ms for 'out' (it is 1ms)");
    expect("placement: {budget: 1}\n" PAIR("cores: 2, pin: a", "cores: 1, deadline: 1ms", ""), JOINED,
           "no placement keeps every limit: one would fit a budget of 4 (it is 1) together with a deadline "
           "of 5ms for 'out' (it is 1ms)");
}
END_TEST

TEST_SUITE("placement reasons", an_operator_with_no_place, a_node_that_would_do_but_for_its_state,
           a_stream_with_no_way, too_little_room_for_all, the_limit_that_binds_and_what_would_do,
           limits_that_bind_each_other_or_together)
