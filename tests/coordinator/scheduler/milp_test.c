/* What the scheduler relies on in the solver module, and through it in GLPK. */
#include "coordinator/scheduler/sdp/milp.h"

#include <math.h>

#include "engine/base/clock.h"
#include "tests/support/suite.h"

static double values[64];

static struct milp_result solve(const struct milp *milp, int64_t deadline_ns)
{
    const char *reason;
    const struct milp_solver *solver = milp_solver_load(&reason);
    ASSERT_THAT(solver, "%s", reason);
    struct milp_result result = {.values = values};
    solver->solve(milp, deadline_ns, &result);
    return result;
}

/* The cheapest items that weigh 7 are the last two, for 9. The relaxation takes part of an item, for less. */
static struct milp covering(double cutoff)
{
    static const double WEIGHTS[] = {6, 4, 3}, COSTS[] = {6, 5, 4};
    struct milp milp = {.cutoff = cutoff};
    uint32_t row = milp_add_row(&milp, 7, INFINITY);
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++) {
        milp_add_entry(&milp, row, milp_add_column(&milp, 1, true), WEIGHTS[i]);
        milp.columns[i].cost = COSTS[i];
    }
    return milp;
}

START_TEST(only_solutions_below_the_cutoff_count)
{
    const double cutoffs[] = {INFINITY, 9.001, 9, 8, 1};
    for (size_t i = 0; i < COUNT_OF(cutoffs); i++) {
        struct milp milp = covering(cutoffs[i]);
        struct milp_result result = solve(&milp, NEVER_NS);
        ck_assert(result.is_complete);
        ck_assert(result.has_values == (cutoffs[i] > 9));
        ck_assert(!result.has_values || (values[0] == 0 && values[1] == 1 && values[2] == 1));
        milp_fini(&milp);
    }
}
END_TEST

START_TEST(infeasibility_is_proven_with_or_without_branching)
{
    const struct milp_row rows[] = {{14, INFINITY}, {8, 8}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct milp milp = covering(INFINITY);
        milp.rows[0] = rows[i];
        struct milp_result result = solve(&milp, NEVER_NS);
        ck_assert(result.is_complete && !result.has_values);
        milp_fini(&milp);
    }
}
END_TEST

/* Even numbers that add up to an odd one: branching needs about 2^30 steps to see that they cannot. */
START_TEST(a_deadline_stops_the_search_and_proves_nothing)
{
    struct milp milp = {.cutoff = INFINITY};
    uint32_t row = milp_add_row(&milp, 61, 61);
    for (size_t i = 0; i < 61; i++)
        milp_add_entry(&milp, row, milp_add_column(&milp, 1, true), 2);
    struct milp_result result = solve(&milp, clock_steady_ns() + 20 * MILLISECOND_NS);
    ck_assert(!result.is_complete && !result.has_values);
    ck_assert_str_eq(result.failure, "");
    milp_fini(&milp);
}
END_TEST

START_TEST(misuse_is_reported_and_the_next_run_is_unharmed)
{
    struct milp milp = covering(INFINITY);
    milp_add_entry(&milp, 0, 0, 1);
    struct milp_result result = solve(&milp, NEVER_NS);
    ck_assert(!result.is_complete && !result.has_values);
    ASSERT_CONTAINS(result.failure, "duplicate");

    milp_merge_entries(&milp);
    result = solve(&milp, NEVER_NS);
    ck_assert(result.is_complete && result.has_values);
    ck_assert(values[0] == 1 && values[1] == 0 && values[2] == 0);
    milp_fini(&milp);
}
END_TEST

TEST_SUITE("solver module", only_solutions_below_the_cutoff_count,
           infeasibility_is_proven_with_or_without_branching, a_deadline_stops_the_search_and_proves_nothing,
           misuse_is_reported_and_the_next_run_is_unharmed)
