/* Needs a function that nothing defines, as a library built for a later Spate would. */
#include <spate.h>

int spate_not_there(void);

static int execute(spate_task *task, const spate_tuple *tuple)
{
    (void)task, (void)tuple;
    return spate_not_there();
}

SPATE_BOLT(needy, .execute = execute);
