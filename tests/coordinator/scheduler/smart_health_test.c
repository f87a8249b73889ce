/* The results that the paper publishes for its example. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "tests/support/placement/written.h"

enum {
    ROWS = 16,
    THREADS = 4,
};

struct row {
    char objective[16], optimum[16];
    double budget, min_satisfaction;
};

static void read_rows(struct row *rows)
{
    FILE *file = fopen("conf/smart-health/expected.csv", "r");
    ck_assert_ptr_nonnull(file);
    char line[128];
    size_t count = 0;
    for (struct row row; fgets(line, sizeof line, file);) {
        if (sscanf(line, "%15[^,],%lf,%lf,%15[^,\r\n]", row.objective, &row.budget, &row.min_satisfaction,
                   row.optimum) != 4)
            continue;
        ck_assert_uint_lt(count, ROWS);
        rows[count++] = row;
    }
    fclose(file);
    ck_assert_uint_eq(count, ROWS);
}

static struct placement solve_row(const struct written *written, const struct row *row)
{
    Spate__SatisfactionBound bound = SPATE__SATISFACTION_BOUND__INIT, *bounds = &bound;
    bound.scope = "all";
    bound.least = row->min_satisfaction;
    Spate__PlacementGoal goal = SPATE__PLACEMENT_GOAL__INIT;
    goal.has_objective = goal.has_budget = true;
    goal.objective = strcmp(row->objective, "latency") == 0 ? SPATE__PLACEMENT_GOAL__OBJECTIVE__LATENCY
                                                            : SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION;
    goal.budget = row->budget;
    goal.bounds = &bounds;
    goal.n_bounds = 1;
    struct placement_request request = written->request;
    request.goal = &goal;
    struct placement placement;
    struct error error;
    ASSERT_OK(placement_solve(&request, &placement, &error), &error);
    return placement;
}

struct share {
    const struct written *written;
    const struct row *rows;
    struct placement placements[ROWS / THREADS];
};

static void *solve_share(void *context)
{
    struct share *share = context;
    for (size_t i = 0; i < COUNT_OF(share->placements); i++)
        share->placements[i] = solve_row(share->written, &share->rows[i]);
    return NULL;
}

static void check_row(const struct row *row, const struct placement *placement)
{
    bool is_infeasible = strcmp(row->optimum, "infeasible") == 0;
    ASSERT_THAT(placement->status == (is_infeasible ? PLACEMENT_INFEASIBLE : PLACEMENT_OPTIMAL),
                "%s, %g, %g has status %d: %s", row->objective, row->budget, row->min_satisfaction,
                placement->status, placement->reason.message);
    double found =
        strcmp(row->objective, "latency") == 0 ? placement->latency_s * 1e3 : placement->satisfaction;
    ASSERT_THAT(is_infeasible || fabs(found - strtod(row->optimum, NULL)) <= 0.0005,
                "%s, %g, %g gives %g, not %s", row->objective, row->budget, row->min_satisfaction, found,
                row->optimum);
}

START_TEST(every_row_is_proven_by_threads_side_by_side)
{
    struct row rows[ROWS];
    read_rows(rows);
    struct written written;
    written_read(&written, "conf/smart-health");
    struct share shares[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        shares[i] = (struct share){.written = &written, .rows = rows + i * ROWS / THREADS};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, solve_share, &shares[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        for (size_t j = 0; j < ROWS / THREADS; j++) {
            check_row(&shares[i].rows[j], &shares[i].placements[j]);
            placement_fini(&shares[i].placements[j]);
        }
    }
    written_fini(&written);
}
END_TEST

static enum placement_status status_of(const struct written *written, struct row row)
{
    struct placement placement = solve_row(written, &row);
    enum placement_status status = placement.status;
    placement_fini(&placement);
    return status;
}

START_TEST(the_infeasible_row_names_the_least_budget_that_would_do)
{
    struct written written;
    written_read(&written, "conf/smart-health");
    struct placement placement = solve_row(&written, &(struct row){"latency", "", 5, 0.99});
    static const char LEAST[] = "the least that would do is a budget of ";
    ASSERT_CONTAINS(placement.reason.message, LEAST);
    ASSERT_CONTAINS(placement.reason.message,
                    "the most that would do is a min_satisfaction of 0.9 (it is 0.99)");
    double budget = strtod(strstr(placement.reason.message, LEAST) + strlen(LEAST), NULL);
    ck_assert_int_eq(status_of(&written, (struct row){"latency", "", budget, 0.99}), PLACEMENT_OPTIMAL);
    ck_assert_int_eq(status_of(&written, (struct row){"latency", "", budget - 0.002, 0.99}),
                     PLACEMENT_INFEASIBLE);
    placement_fini(&placement);
    written_fini(&written);
}
END_TEST

START_TEST(a_time_out_is_never_called_infeasible)
{
    struct written written;
    written_read(&written, "conf/smart-health");
    written.request.time_limit_ns = 0;
    struct placement placement = solve_row(&written, &(struct row){"latency", "", 5, 0.99});
    ck_assert_int_eq(placement.status, PLACEMENT_NOT_FOUND);
    ASSERT_CONTAINS(placement.reason.message, "though one may exist: the time limit");
    placement_fini(&placement);

    placement = solve_row(&written, &(struct row){"latency", "", 1000, 0});
    ck_assert(placement.status == PLACEMENT_FEASIBLE || placement.status == PLACEMENT_NOT_FOUND);
    ASSERT_CONTAINS(placement.reason.message, "the time limit");
    placement_fini(&placement);
    written_fini(&written);
}
END_TEST

TEST_SUITE("smart health", every_row_is_proven_by_threads_side_by_side,
           the_infeasible_row_names_the_least_budget_that_would_do, a_time_out_is_never_called_infeasible)
