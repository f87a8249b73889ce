/* A bolt that uses nothing newer than the header beside it. It is also valid C++. */
#include <spate.h>

static int count(spate_task *task, const spate_tuple *in)
{
    int64_t *seen = (int64_t *)spate_state(task, sizeof *seen);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    spate_put_int(out, 1, ++*seen);
    return spate_emit(out);
}

SPATE_BOLT(count, .inputs = "bucket: int", .outputs = "bucket: int, seen: int", .execute = count);
