#include "coordinator/scheduler/scheduler.h"
#include "tests/support/suite.h"

static void place_stage(struct candidate *candidates, size_t count, uint32_t tasks)
{
    for (size_t i = 0; i < count; i++)
        candidates[i].stage_tasks = 0;
    for (uint32_t task = 0; task < tasks; task++) {
        struct candidate *chosen = &candidates[spread_scheduler.choose(&spread_scheduler, candidates, count)];
        chosen->stage_tasks++;
        chosen->all_tasks++;
    }
}

START_TEST(a_stage_is_spread_even_over_a_busy_worker)
{
    struct candidate candidates[] = {{"a", .all_tasks = 50}, {.worker = "b"}, {.worker = "c"}};
    place_stage(candidates, 3, 5);
    ck_assert_uint_eq(candidates[0].stage_tasks, 1);
    ck_assert_uint_eq(candidates[1].stage_tasks, 2);
    ck_assert_uint_eq(candidates[2].stage_tasks, 2);
}
END_TEST

START_TEST(stages_of_any_size_leave_the_workers_level)
{
    struct candidate candidates[7] = {0};
    uint32_t total = 0;
    for (uint32_t tasks = 1; tasks <= 30; tasks++) {
        place_stage(candidates, 7, tasks);
        total += tasks;
        for (size_t i = 0; i < 7; i++) {
            ASSERT_THAT(candidates[i].stage_tasks - tasks / 7 <= 1, "a stage of %u is uneven", tasks);
            ASSERT_THAT(candidates[i].all_tasks - total / 7 <= 1, "%u tasks are uneven", total);
        }
    }
}
END_TEST

TEST_SUITE("spread", a_stage_is_spread_even_over_a_busy_worker, stages_of_any_size_leave_the_workers_level)
