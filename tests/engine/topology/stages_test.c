#include "engine/base/clock.h"
#include "engine/topology/scale_settings.h"
#include "tests/support/plans.h"

#define BOLT(keys) WITH_SOURCE "  b: {use: pass, from: s, " keys "}"

static uint32_t stage_count(const char *yaml)
{
    struct plan *plan = PLAN(yaml);
    uint32_t count = plan->stage_count;
    ck_assert_uint_eq(plan->graph->n_stages, count);
    plan_free(plan);
    return count;
}

START_TEST(an_operator_is_chained_unless_it_says_how_it_runs)
{
    ck_assert_uint_eq(stage_count(BOLT("on_reject: fail")), 1);
    ck_assert_uint_eq(stage_count(WITH_SOURCE "  b: {use: pass, from: [{op: s.rejected, prefix: x}]}"), 1);
    ck_assert_uint_eq(stage_count(BOLT("key: n")), 2);
    ck_assert_uint_eq(stage_count(BOLT("grouping: shuffle")), 2);
    ck_assert_uint_eq(stage_count(BOLT("parallelism: 1")), 2);
    ck_assert_uint_eq(stage_count(BOLT("scale: auto")), 2);
    ck_assert_uint_eq(stage_count(WITH_SOURCE "  b: {use: pass, from: {op: s, grouping: local}}"), 2);
}
END_TEST

START_TEST(a_single_task_joins_only_a_single_task)
{
    ck_assert_uint_eq(stage_count(BOLT("with: {single: true}")), 2);
    struct plan *plan =
        PLAN("operators:\n  s: {use: source, with: {single: true}}\n  a: {use: pass, from: s}\n"
             "  b: {use: pass, from: a, with: {single: true}}");
    ck_assert_uint_eq(plan->stage_count, 1);
    ck_assert_str_eq(plan->graph->stages[0]->single_task_reason,
                     "'s' runs as one task because it was told to");
    plan_free(plan);
    REFUSED(3, "cannot have parallelism 2: it runs as one task because it was told to",
            BOLT("with: {single: true}, parallelism: 2"));
    REFUSED(3, "cannot scale: it runs as one task", BOLT("with: {single: true}, scale: auto"));
}
END_TEST

START_TEST(the_graph_describes_a_diamond)
{
    struct plan *plan = PLAN("operators:\n"
                             "  s: {use: source, parallelism: 2, with: {path: in.csv}}\n"
                             "  keyed: {use: pass, from: s, key: n, parallelism: 3}\n"
                             "  left: {use: pass, from: s}\n"
                             "  right: {use: pass, from: keyed}\n"
                             "  out: {use: sink, from: [right, left, s]}\n");
    const Spate__Graph *graph = plan->graph;
    static const uint32_t stages[] = {0, 1, 0, 1, 2};
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        ck_assert(plan->operators[i].stage == stages[i] && graph->operators[i]->stage == stages[i]);
    ck_assert_str_eq(graph->operators[4]->use, "sink");
    ck_assert(plan->stages[1].operator_count == 2 && plan->stages[1].operators[1] == 3);
    ck_assert_int_eq(plan->operators[2].inputs[0].grouping, GROUPING_SHUFFLE);
    ck_assert(graph->stages[0]->parallelism == 2 && graph->stages[1]->parallelism == 3 &&
              graph->stages[2]->parallelism == 1);
    ck_assert(graph->stages[0]->n_inputs == 0 && graph->stages[2]->n_inputs == 2);
    ck_assert(graph->stages[2]->inputs[0] == 1 && graph->stages[2]->inputs[1] == 0);
    ck_assert(graph->stages[0]->n_paths == 1 && graph->stages[1]->n_paths == 0);
    ck_assert_str_eq(graph->stages[0]->paths[0]->path, "/project/in.csv");
    ck_assert(protobuf_c_message_check(&graph->base));
    plan_free(plan);
}
END_TEST

static struct scale_policy policy_of(const char *yaml, uint32_t parallelism)
{
    struct plan *plan = PLAN(yaml);
    ck_assert_uint_eq(plan->graph->stages[1]->parallelism, parallelism);
    struct scale_policy policy = scale_policy_of_stage(plan->graph, 1);
    plan_free(plan);
    return policy;
}

START_TEST(scale_has_defaults)
{
    struct scale_policy policy = policy_of(BOLT("scale: auto"), 1);
    ck_assert(policy.minimum == 1 && policy.maximum == 8 && policy.out.values[MEASURE_BUSY] == 0.8 &&
              policy.in.values[MEASURE_BUSY] == 0.3);
    ck_assert(policy.sustain_ns == 5 * SECOND_NS && policy.cooldown_ns == 15 * SECOND_NS);

    policy = policy_of(
        BOLT("scale: {min: 2, max: 5, out: {busy: 0.6}, in: {busy: 0.5}, for: 1s, cooldown: 0s}"), 2);
    ck_assert(policy.minimum == 2 && policy.maximum == 5 && policy.out.values[MEASURE_BUSY] == 0.6 &&
              policy.in.values[MEASURE_BUSY] == 0.5);
    ck_assert(policy.sustain_ns == SECOND_NS && policy.cooldown_ns == 0);

    ck_assert_uint_eq(policy_of(BOLT("scale: auto, parallelism: 10"), 10).maximum, 20);
    ck_assert_uint_eq(policy_of("key_groups: 4\n" BOLT("scale: auto"), 1).maximum, 4);
    ck_assert_double_eq_tol(policy_of(BOLT("scale: {out: {busy: 0.2}}"), 1).in.values[MEASURE_BUSY], 0.075,
                            1e-9);
}
END_TEST

START_TEST(scale_and_parallelism_are_checked)
{
    ck_assert_uint_eq(stage_count(BOLT("parallelism: 256")), 2);
    REFUSED(3, "257 is above the limit of 256, which 'key_groups' sets", BOLT("parallelism: 257"));
    REFUSED(3, "below the minimum of 1", BOLT("parallelism: 0"));
    REFUSED(3, "'max' is above the limit of 256", BOLT("scale: {max: 257}"));
    REFUSED(3, "'min' is above the limit of 256", BOLT("scale: {min: 9223372036854775807}"));
    REFUSED(3, "'min' (3) is above 'max' (2)", BOLT("scale: {min: 3, max: 2}"));
    REFUSED(3, "outside the range of 'scale', 2 to 4", BOLT("scale: {min: 2, max: 4}, parallelism: 5"));
    REFUSED(3, "outside the range of 'scale', 2 to 4", BOLT("scale: {min: 2, max: 4}, parallelism: 1"));
    REFUSED(3, "'in' (busy 0.5) must be below 'out' (busy 0.5)",
            BOLT("scale: {out: {busy: 0.5}, in: {busy: 0.5}}"));
    REFUSED(3, "must be below 'out'", BOLT("scale: {in: {busy: 0.9}}"));
    REFUSED(3, "above the maximum of 1", BOLT("scale: {out: {busy: 80}}"));
    REFUSED(3, "a map such as {busy: 0.5}", BOLT("scale: {out: 0.8}"));
    REFUSED(3, "takes 'auto' or a map", BOLT("scale: 4"));
}
END_TEST

START_TEST(restart_and_memory_are_checked)
{
    struct plan *plan = PLAN("memory: 1GiB\nrestart: {limit: 0, backoff: 1m}\n" WITH_SOURCE);
    ck_assert_int_eq(plan->memory_limit_bytes, 1 << 30);
    ck_assert(plan->graph->has_restart_limit && plan->graph->restart_limit == 0);
    ck_assert_int_eq(plan->graph->restart_backoff_ns, 60 * SECOND_NS);
    ck_assert_int_eq(plan->graph->restart_max_backoff_ns, 60 * SECOND_NS);
    plan_free(plan);
    REFUSED(1, "'restart' takes a map", "restart: 3\n" WITH_SOURCE);
    REFUSED(1, "'max_backoff' is below 'backoff'", "restart: {backoff: 2s, max_backoff: 1s}\n" WITH_SOURCE);
    REFUSED(1, "'limit'", "restart: {limt: 2}\n" WITH_SOURCE);
    REFUSED(1, "minimum of 16MiB", "memory: 512\n" WITH_SOURCE);
}
END_TEST

START_TEST(a_spout_with_neither_positions_nor_ack_cannot_replay)
{
    struct plan *plan = PLAN(WITH_SOURCE "  b: {use: pass, from: s}\n  out: {use: sink, from: b}");
    ck_assert_int_eq(plan->operators[0].guarantee, SPATE_AT_MOST_ONCE);
    ck_assert_int_eq(plan->operators[1].guarantee, 0);
    ck_assert_int_eq(plan->operators[2].guarantee, SPATE_AT_LEAST_ONCE);
    plan_free(plan);
}
END_TEST

TEST_SUITE("stages", restart_and_memory_are_checked, a_spout_with_neither_positions_nor_ack_cannot_replay,
           an_operator_is_chained_unless_it_says_how_it_runs, a_single_task_joins_only_a_single_task,
           the_graph_describes_a_diamond, scale_has_defaults, scale_and_parallelism_are_checked)
