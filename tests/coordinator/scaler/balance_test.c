/* Sharing key groups out among tasks. */
#include <math.h>

#include "coordinator/scaler/balance.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

enum {
    GROUPS = 256,
    MAX_TASKS = 40
};

/* From a fresh start with `before` tasks. Returns how many groups moved. */
static uint32_t rescale(uint32_t before, const struct balance *balance)
{
    for (uint32_t group = 0; group < balance->group_count; group++)
        balance->tasks[group] = group % before < balance->task_count ? group % before : BALANCE_HOMELESS;
    balance_groups(balance);
    uint32_t moved = 0;
    for (uint32_t group = 0; group < balance->group_count; group++)
        moved += balance->tasks[group] != group % before;
    return moved;
}

static uint32_t groups_of(const struct balance *balance, uint32_t task)
{
    uint32_t count = 0;
    for (uint32_t group = 0; group < balance->group_count; group++)
        count += balance->tasks[group] == task;
    return count;
}

START_TEST(equal_groups_divide_evenly_and_as_few_move_as_can)
{
    uint32_t tasks[GROUPS];
    for (uint32_t before = 1; before <= MAX_TASKS; before++) {
        for (uint32_t after = 1; after <= MAX_TASKS; after++) {
            struct balance balance = {GROUPS, after, NULL, tasks};
            uint32_t moved = rescale(before, &balance), may_stay = 0;
            for (uint32_t task = 0; task < after; task++) {
                ASSERT_THAT(groups_of(&balance, task) - GROUPS / after <= 1, "%u to %u", before, after);
                if (task < before)
                    may_stay += MIN_OF(GROUPS / before + (task < GROUPS % before),
                                       GROUPS / after + (task < GROUPS % after));
            }
            ASSERT_THAT(moved == GROUPS - may_stay, "%u to %u moved %u", before, after, moved);
        }
    }
}
END_TEST

START_TEST(no_task_is_left_empty_or_more_than_one_group_above_its_share)
{
    uint32_t tasks[GROUPS];
    double weights[GROUPS];
    for (uint64_t seed = 1; seed <= 500; seed++) {
        uint64_t random = seed;
        uint32_t groups = MAX_TASKS + random_below(&random, GROUPS - MAX_TASKS);
        double total = 0, heaviest = 0, skew = random_below(&random, 30) / 10.0;
        for (uint32_t group = 0; group < groups; group++) {
            total += weights[group] = pow(1 + random_below(&random, groups), -skew);
            heaviest = MAX_OF(heaviest, weights[group]);
        }
        struct balance balance = {groups, 1 + random_below(&random, MAX_TASKS), weights, tasks};
        rescale(1 + random_below(&random, MAX_TASKS), &balance);
        for (uint32_t task = 0; task < balance.task_count; task++)
            ASSERT_THAT(groups_of(&balance, task) > 0, "seed %d", (int)seed);
        ASSERT_THAT(balance_peak(&balance) <= 1.05 / balance.task_count + heaviest / total, "seed %d",
                    (int)seed);
    }
}
END_TEST

START_TEST(hot_groups_get_tasks_of_their_own)
{
    uint32_t tasks[GROUPS];
    double weights[GROUPS];
    for (uint32_t group = 0; group < GROUPS; group++)
        weights[group] = group == 0 || group == 4 ? GROUPS : 1;
    struct balance balance = {GROUPS, 4, weights, tasks};
    rescale(4, &balance);
    ck_assert_uint_eq(groups_of(&balance, tasks[0]), 1);
    ck_assert_uint_eq(groups_of(&balance, tasks[4]), 1);
}
END_TEST

TEST_SUITE("balance", equal_groups_divide_evenly_and_as_few_move_as_can,
           no_task_is_left_empty_or_more_than_one_group_above_its_share, hot_groups_get_tasks_of_their_own)
