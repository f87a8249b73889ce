/* The rules that placement_solve adds to the model, and the cases in which a reduction could go wrong. */
#include <math.h>

#include "coordinator/scheduler/sdp/search.h"
#include "engine/base/clock.h"
#include "tests/support/placement/written.h"

#define THREE_SITES                                                                     \
    "nodes: {a: {site: x, cores: 4}, b: {site: y, cores: 4}, c: {site: z, cores: 4}}\n" \
    "links: [{between: [x, y], delay: 1ms}, {between: [x, z], delay: 2ms}, {between: [y, z], delay: 3ms}]\n"

#define ALONE_OR_NOT                                             \
    "node_configs:\n"                                            \
    "  alone: {offers: {tenancy: dedicated}, exclusive: true}\n" \
    "  shared: {offers: {tenancy: shared}}\n"

#define PLAIN_OR_NOT "link_configs: {plain: {offers: {encryption: plain}}, encrypted: {delay: 1ms}}\n"

static uint32_t tasks_on(const struct written *written, uint32_t node, uint32_t stage)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < written->placement.task_count; i++)
        count += written->placement.tasks[i].node == node && written->placement.tasks[i].stage == stage;
    return count;
}

START_TEST(tasks_that_state_nothing_are_spread_in_spite_of_delays)
{
    struct written written;
    written_init(
        &written,
        "operators:\n  s: {use: source, parallelism: 3}\n  out: {use: sink, from: s, parallelism: 6}\n",
        THREE_SITES);
    written_solve(&written, PLACEMENT_OPTIMAL);
    for (uint32_t node = 0; node < 3; node++) {
        ck_assert_uint_eq(tasks_on(&written, node, 0), 1);
        ck_assert_uint_eq(tasks_on(&written, node, 1), 2);
    }
    written_fini(&written);
}
END_TEST

START_TEST(asking_for_latency_packs_them)
{
    struct written written;
    written_init(&written,
                 "placement: {objective: latency}\noperators:\n  s: {use: source, place: {pin: b}}\n  out: "
                 "{use: sink, from: s, parallelism: 3}\n",
                 THREE_SITES);
    written_solve(&written, PLACEMENT_OPTIMAL);
    ck_assert_str_eq(written_nodes(&written), "b b b b");
    written_fini(&written);
}
END_TEST

START_TEST(replicas_are_spread_where_that_costs_nothing)
{
    struct written written;
    written_init(&written, "operators:\n  s: {use: source, parallelism: 3, place: {cores: 1}}\n",
                 "nodes: {a: {cores: 8}, b: {cores: 4}, c: {cores: 8}}");
    written_solve(&written, PLACEMENT_OPTIMAL);
    for (uint32_t node = 0; node < 3; node++)
        ck_assert_uint_eq(tasks_on(&written, node, 0), 1);
    written_fini(&written);
}
END_TEST

START_TEST(a_new_task_avoids_its_stage_then_other_tasks_then_load)
{
    struct written written;
    written_init(
        &written,
        "operators:\n  s: {use: source, parallelism: 2}\n  out: {use: sink, from: s, parallelism: 3}\n",
        "nodes: {a: {}, b: {}, c: {}, d: {}}");
    const uint32_t held[] = {1, 1, 0, 0};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        written.tasks[i] = (struct placed_task){written.tasks[i].stage, held[i], 0};
    written.nodes[2].load = 0.9;
    written.nodes[3].load = 0.5;
    const char *const expected[] = {"b b a a d", "b b a a c", "b b a a b", "b b a a a"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        written_solve(&written, PLACEMENT_OPTIMAL);
        ck_assert_str_eq(written_nodes(&written), expected[i]);
        written.nodes[written.placement.tasks[4].node].configs = 0;
    }
    written_fini(&written);
}
END_TEST

START_TEST(a_task_that_reserves_nothing_neither_shares_nor_needlessly_takes_an_exclusive_node)
{
    struct written written;
    written_init(&written,
                 "operators:\n  s: {use: source, place: {pin: a, require: {tenancy: dedicated}}}\n  out: "
                 "{use: sink, from: s, parallelism: 2}\n",
                 ALONE_OR_NOT "nodes: {a: {}, b: {}, c: {}}");
    written_solve(&written, PLACEMENT_OPTIMAL);
    ck_assert_uint_eq(tasks_on(&written, 0, 1), 0);
    ck_assert_uint_eq(written.placement.tasks[1].config, 1);
    ck_assert_uint_eq(written.placement.tasks[2].config, 1);
    written_fini(&written);
}
END_TEST

START_TEST(a_held_task_stays_though_its_node_is_closed_and_it_cannot_keep_up)
{
    struct written written;
    written_init(&written,
                 "operators:\n  s: {use: source, place: {capacity: 100, cores: 9, pin: c}}\n  out: {use: "
                 "sink, from: s, place: {cores: 1}}\n",
                 THREE_SITES);
    written.tasks[0] = (struct placed_task){0, 1, 0};
    written.nodes[1].configs = 0;
    written.stages[0] = (struct stage_state){.has_rates = true, .rows_in = 500, .rows_out = 500};
    written_solve(&written, PLACEMENT_OPTIMAL);
    ck_assert_str_eq(written_nodes(&written), "b a");
    written_fini(&written);
}
END_TEST

START_TEST(a_stage_with_a_local_path_stays_on_one_node)
{
    struct written written;
    written_init(&written, "operators:\n  s: {use: source, parallelism: 3, place: {cores: 1}}\n",
                 "nodes: {a: {cores: 2}, b: {cores: 3}, c: {cores: 2}}");
    written.plan->graph->stages[0]->is_pinned = true;
    written_solve(&written, PLACEMENT_OPTIMAL);
    ck_assert_str_eq(written_nodes(&written), "b b b");
    written_fini(&written);
}
END_TEST

START_TEST(a_stream_is_plain_only_if_its_link_says_so)
{
    struct written written;
    written_init(&written,
                 "placement: {objective: latency}\noperators:\n  s: {use: source}\n  secret: {use: sink, "
                 "from: s, place: {cores: 1}}\n  open: {use: sink, from: s, link: {encryption: [encrypted, "
                 "plain]}, place: {deadline: 0.5ms}}\n",
                 PLAIN_OR_NOT "nodes: {a: {}}");
    written_solve(&written, PLACEMENT_OPTIMAL);
    ck_assert_uint_eq(written.placement.stream_count, 2);
    for (uint32_t i = 0; i < 2; i++) {
        const struct placed_stream *stream = &written.placement.streams[i];
        const char *reader =
            written.plan->operators[written.plan->graph->streams[stream->stream]->to_operator].name;
        ck_assert_str_eq(written.infrastructure->link_configs[stream->config].name,
                         strcmp(reader, "open") == 0 ? "plain" : "encrypted");
    }
    written_fini(&written);
}
END_TEST

/* The two cheap nodes have six cores between them, but room for only two of the tasks. */
START_TEST(merged_nodes_are_taken_apart_when_the_tasks_do_not_pack)
{
    struct written written;
    written_init(&written, "operators:\n  s: {use: source, parallelism: 3, place: {cores: 2}}\n",
                 "nodes: {a: {cores: 3, price: 1}, b: {cores: 3, price: 1}, c: {cores: 3, price: 5}}");
    struct problem problem;
    struct error error;
    ASSERT_OK(problem_init(&problem, &written.request, &error), &error);
    struct search search;
    search_init(&search, &problem);
    struct aim aim = aim_at(AIM_FIGURE, FIGURE_COST);
    ck_assert(search_exactly(&search, &aim, NEVER_NS));
    ck_assert(search.is_apart[0] && search.is_apart[1] && !search.is_apart[2]);
    ck_assert_double_eq_tol(search.best.figures[FIGURE_COST], 14, 1e-9);
    search_fini(&search);
    problem_fini(&problem);
    written_fini(&written);
}
END_TEST

START_TEST(a_problem_too_large_to_prove_is_feasible_and_says_so)
{
    struct written written;
    written_init(&written,
                 "operators:\n  s: {use: source, parallelism: 60, place: {cores: 0.1}}\n  out: {use: sink, "
                 "from: s, parallelism: 60, place: {cores: 0.05}}\n",
                 THREE_SITES);
    for (uint32_t i = 0; i + 1 < written.request.task_count; i++)
        written.tasks[i] = (struct placed_task){written.tasks[i].stage, i % 3, 0};
    written_solve(&written, PLACEMENT_FEASIBLE);
    ck_assert_str_eq(written.placement.reason.message,
                     "a better placement may exist: the problem is too large for the exact solver");
    written_fini(&written);
}
END_TEST

static void expect_refusal(const char *topology, const char *part)
{
    struct written written;
    struct error error;
    written_init(&written, topology, THREE_SITES);
    ck_assert_int_eq(placement_solve(&written.request, &written.placement, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, part);
    written_fini(&written);
}

START_TEST(a_pin_or_a_scope_that_does_not_exist_is_an_error)
{
    expect_refusal("operators:\n  s: {use: source, place: {pin: [a, zz]}}\n",
                   "operator 's': it is pinned to 'zz', which is not among the nodes");
    expect_refusal("placement: {min_satisfaction: {netwrk: 1}}\n" WITH_SOURCE, "did you mean 'network'");
}
END_TEST

START_TEST(a_place_is_lawful_by_its_pins_and_requirements)
{
    struct written written;
    written_init(
        &written,
        "operators:\n  s: {use: source, place: {pin: [a, b, d], require: {tenancy: shared, trust: high}}}\n",
        ALONE_OR_NOT "nodes: {a: {offers: {trust: high}}, b: {offers: {trust: low}}, c: {offers: {trust: "
                     "high}}, d: {offers: {trust: high}, configs: [alone]}}");
    for (uint32_t node = 0; node <= 4; node++)
        for (uint32_t config = 0; config <= 2; config++)
            ck_assert(placement_is_lawful(written.infrastructure, written.plan->graph, 0, node, config) ==
                      (node == 0 && config == 1));
    written_fini(&written);
}
END_TEST

TEST_SUITE("placement solver", tasks_that_state_nothing_are_spread_in_spite_of_delays,
           asking_for_latency_packs_them, replicas_are_spread_where_that_costs_nothing,
           a_new_task_avoids_its_stage_then_other_tasks_then_load,
           a_task_that_reserves_nothing_neither_shares_nor_needlessly_takes_an_exclusive_node,
           a_held_task_stays_though_its_node_is_closed_and_it_cannot_keep_up,
           a_stage_with_a_local_path_stays_on_one_node, a_stream_is_plain_only_if_its_link_says_so,
           merged_nodes_are_taken_apart_when_the_tasks_do_not_pack,
           a_problem_too_large_to_prove_is_feasible_and_says_so,
           a_pin_or_a_scope_that_does_not_exist_is_an_error, a_place_is_lawful_by_its_pins_and_requirements)
