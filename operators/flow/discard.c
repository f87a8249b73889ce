#include <spate.h>

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    (void)task;
    (void)batch;
    return SPATE_OK;
}

SPATE_BOLT(discard, .summary = "Takes rows and drops them", .flags = SPATE_SEPARATE_INPUTS,
           .execute_batch = execute_batch);
