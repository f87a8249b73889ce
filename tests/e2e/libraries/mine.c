/* A user's library. The tests compile it as the manual says. */
#include <signal.h>
#include <spate.h>

static int count(spate_task *task, const spate_tuple *in)
{
    int64_t *seen = spate_state(task, sizeof *seen);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    spate_put_int(out, 1, ++*seen);
    return spate_emit(out);
}

SPATE_BOLT(count, .inputs = "bucket: int", .outputs = "bucket: int, seen: int", .execute = count);

static int crash(spate_task *task, const spate_tuple *in)
{
    (void)task;
    if (spate_get_int(in, 0) == 500)
        raise(SIGSEGV);
    return SPATE_OK;
}

SPATE_BOLT(crash, .inputs = "id: int", .outputs = "id: int", .execute = crash);
