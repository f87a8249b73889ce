#include <spate.h>

static int execute(spate_task *task, const spate_tuple *tuple)
{
    (void)tuple;
    return spate_give_up(task, "this operator is only registered so far");
}

SPATE_BOLT(together, .summary = "Only registered so far", .execute = execute);
