#include "worker/runner/herald.h"

#include "tests/support/suite.h"

static size_t group_count, spreads;
static bool is_resting;

static void describe(void *context, uint32_t task, struct arena *arena, Spate__FromRunner__Metrics *metrics)
{
    (void)context, (void)task;
    static uint64_t backlog;
    metrics->tasks = arena_new(arena, 1, sizeof *metrics->tasks);
    Spate__TaskMetrics *one = metrics->tasks[metrics->n_tasks++] = arena_new(arena, 1, sizeof *one);
    one->backlog = backlog += !is_resting;
    one->spread = arena_new(arena, 1, sizeof *one->spread);
    one->spread->n_groups = group_count;
}

static void count_spreads(void *context, const Spate__FromRunner *message)
{
    (void)context;
    bool is_report = message->body_case == SPATE__FROM_RUNNER__BODY_REPORT;
    spreads += (is_report ? message->report->metrics : message->metrics->tasks[0])->spread != NULL;
}

static size_t spreads_in_40_offers(struct herald *herald, size_t groups)
{
    group_count = groups;
    spreads = 0;
    for (int i = 0; i < 40; i++)
        herald_offer_metrics(herald);
    return spreads;
}

START_TEST(large_spreads_go_with_every_fourth_offer_and_with_handoffs)
{
    struct herald herald;
    herald_init(&herald, (struct herald_host){NULL, count_spreads, describe});
    ck_assert_uint_eq(spreads_in_40_offers(&herald, 256), 40);
    ck_assert_uint_eq(spreads_in_40_offers(&herald, 32768), 10);
    is_resting = true;
    ck_assert_uint_eq(spreads_in_40_offers(&herald, 32768), 10);
    herald_leave_report(&herald, (struct task_report){0, SPATE__TASK_REPORT__KIND__INSTALLED, 1});
    herald_leave_report(&herald, (struct task_report){0, SPATE__TASK_REPORT__KIND__SHIPPED, 2});
    herald_tell_news(&herald);
    ck_assert_uint_eq(spreads, 12);
    herald_fini(&herald);
}
END_TEST

TEST_SUITE("herald", large_spreads_go_with_every_fourth_offer_and_with_handoffs)
