#include <spate.h>

static int plan(spate_plan *plan, void *options)
{
    (void)options;
    spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "it leaves nothing to undo");
    return SPATE_OK;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    (void)task;
    (void)batch;
    return SPATE_OK;
}

SPATE_BOLT(discard, .summary = "Takes rows and drops them", .flags = SPATE_SEPARATE_INPUTS, .plan = plan,
           .execute_batch = execute_batch);
