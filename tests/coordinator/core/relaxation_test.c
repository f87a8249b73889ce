/* Scaling under a `min_satisfaction`, and what `spate set` does to one. */
#include "coordinator/core/planning.h"
#include "tests/support/placing.h"
#include "tests/support/plans.h"

/* Each has room for one task of `p`, but `small`, which has none. */
static const char nodes[] = "nodes:\n"
                            "  own: {offers: {trust: trusted}}\n"
                            "  near: {price: 2, offers: {trust: partner}}\n"
                            "  far1: {price: 1, offers: {trust: untrusted}}\n"
                            "  far2: {price: 1, offers: {trust: untrusted}}\n"
                            "  small: {cores: 0.5, offers: {trust: untrusted}}\n";

#define JOB(GOAL, PLACE)                                                                       \
    "placement: {objective: cost" GOAL "}\noperators:\n  s: {use: source}\n"                   \
    "  p: {use: pass, from: s, place: {cores: 1, require: {trust: {trusted: 1, partner: 0.8, " \
    "untrusted: 0.5}}" PLACE "}}\n"

#define SUCCEEDS(asker) rig_expect_success((asker)->reply)
#define HAS_NO_PLACE(asker, part) rig_expect_failure((asker)->reply, ERROR_NO_PLACEMENT, part)
#define IS_INVALID(asker, part) rig_expect_failure((asker)->reply, ERROR_INVALID, part)

static void start(const char *yaml)
{
    placing_start(nodes, "own near far1 far2 small");
    SUCCEEDS(placing_submit("job", yaml));
    ck_assert_str_eq(placing_seats("job", "p"), "own/process");
}

START_TEST(each_refusal_names_the_least_relaxation_that_then_works)
{
    start(JOB("", ", min_satisfaction: 1"));
    HAS_NO_PLACE(
        placing_scale("job", "p", 2),
        "`spate set job p min_satisfaction=0.8` would add 1 worker (near) for its next task, and that "
        "would learn in the clear: word, n, at");
    ck_assert_str_eq(placing_seats("job", "p"), "own/process");
    SUCCEEDS(placing_set("job", "p", "min_satisfaction", "0.8"));
    SUCCEEDS(placing_scale("job", "p", 2));
    ck_assert_str_eq(placing_seats("job", "p"), "own/process near/process");
    HAS_NO_PLACE(placing_scale("job", "p", 3), "min_satisfaction=0.4` would add 2 workers (far1, far2) for");
    SUCCEEDS(placing_set("job", "p", "min_satisfaction", "0.4"));
    SUCCEEDS(placing_scale("job", "p", 3));
    placing_end();
}
END_TEST

START_TEST(every_bound_in_the_way_is_named_as_set_takes_it)
{
    start(JOB(", min_satisfaction: {all: 1, trust: 0.9}", ", min_satisfaction: {all: 0.9, runtime: 1}"));
    HAS_NO_PLACE(placing_scale("job", "p", 2),
                 "`spate set job p placement.min_satisfaction=0.8`, which holds for all operators, with "
                 "`spate set job p min_satisfaction.trust=0.8`, which holds for all operators, with "
                 "`spate set job p min_satisfaction=0.8` would add 1 worker");
    SUCCEEDS(placing_set("job", "p", "placement.min_satisfaction", "0.8"));
    ASSERT_CONTAINS(SUCCEEDS(placing_set("job", "p", "min_satisfaction.trust", "0.8")),
                    "placement.min_satisfaction.trust");
    HAS_NO_PLACE(placing_scale("job", "p", 2), "; `spate set job p min_satisfaction=0.8` would add");
    SUCCEEDS(placing_set("job", "p", "min_satisfaction", "0.8"));
    SUCCEEDS(placing_scale("job", "p", 2));
    placing_end();
}
END_TEST

START_TEST(no_relaxation_is_offered_that_would_not_help)
{
    start(JOB(", budget: 0.5", ", min_satisfaction: 1"));
    HAS_NO_PLACE(placing_scale("job", "p", 2), "budget");
    ck_assert(!strstr(rig_events("job"), "`spate set"));
    placing_end();
}
END_TEST

START_TEST(recovery_keeps_the_bound_until_it_is_set)
{
    start(JOB("", ", min_satisfaction: 1"));
    placing_kill("own");
    ASSERT_CONTAINS(placing_text("job", "waiting_for"), "a min_satisfaction of 0.8 for 'p'");
    SUCCEEDS(placing_set("job", "p", "min_satisfaction", "0.8"));
    rig_pass_seconds(1);
    ck_assert_str_eq(placing_seats("job", "p"), "near/process");
    ck_assert_str_eq(placing_text("job", "state"), "running");
    placing_end();
}
END_TEST

START_TEST(set_checks_the_bound_and_can_restore_it)
{
    start(JOB("", ", min_satisfaction: {trust: 1}"));
    IS_INVALID(placing_set("job", "p", "min_satisfaction", "0.5"), "; it has 'min_satisfaction.trust'");
    IS_INVALID(placing_set("job", "s", "min_satisfaction.trust", "0.5"),
               "gives it no 'min_satisfaction.trust'");
    IS_INVALID(placing_set("job", "p", "min_satisfaction.trust", "1.5"), "1.5");
    IS_INVALID(placing_set("job", "p", "min_satisfaction.trust", "nan"), "nan");
    SUCCEEDS(placing_set("job", "p", "min_satisfaction.trust", "0"));
    SUCCEEDS(placing_set("job", "p", "min_satisfaction.trust", "default"));
    ASSERT_CONTAINS(rig_events("job"), "min_satisfaction.trust 0 -> 1, by `spate set`");
    HAS_NO_PLACE(placing_scale("job", "p", 2), "min_satisfaction.trust=0.8`");
    placing_end();
}
END_TEST

START_TEST(a_provisioned_worker_is_no_remedy_for_a_lack_of_trust)
{
    struct plan *plan = PLAN("operators:\n  s: {use: source, place: {require: {trust: trusted}}}\n"
                             "  p: {use: pass, from: s, place: {require: {trust: [trusted, untrusted]}}}\n");
    ck_assert(!atlas_suits_stranger(plan->graph, 0));
    ck_assert(atlas_suits_stranger(plan->graph, 1));
    plan_free(plan);
}
END_TEST

TEST_SUITE("relaxation", each_refusal_names_the_least_relaxation_that_then_works,
           every_bound_in_the_way_is_named_as_set_takes_it, no_relaxation_is_offered_that_would_not_help,
           recovery_keeps_the_bound_until_it_is_set, set_checks_the_bound_and_can_restore_it,
           a_provisioned_worker_is_no_remedy_for_a_lack_of_trust)
