/* A bolt with metrics whose names Prometheus would not take as they are. */
#include <math.h>
#include <spate.h>

static int gauged(spate_task *task, const spate_tuple *in)
{
    spate_counter_add(task, "seen_count", 1);
    spate_gauge_set(task, "wait_ms", 2.5);
    spate_gauge_set(task, "unknown", NAN);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    return spate_emit(out);
}

SPATE_BOLT(gauged, .inputs = "bucket: int", .outputs = "bucket: int", .execute = gauged);
