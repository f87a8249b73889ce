/* A bolt that counts as `aggregate` does. The macros stand for its later releases. */
#include <spate.h>
#include <string.h>

#ifdef WIDENED
#define VERSION 2
struct tally {
    int64_t latest;
    int64_t seen;
};
#else
#define VERSION 1
struct tally {
    int32_t seen;
    int32_t latest;
};
#endif

static int execute(spate_task *task, const spate_tuple *in)
{
#ifdef FAULTY
    return spate_fail(task, "this release has a bug");
#endif
    struct tally *tally = spate_state(task, sizeof *tally);
    tally->latest = (int32_t)spate_get_int(in, 1);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    spate_put_int(out, 1, ++tally->seen);
    spate_put_int(out, 2, tally->latest);
    return spate_emit(out);
}

#ifdef MIGRATES
static int widen(spate_task *task, uint32_t old_version, spate_string old_state, spate_string old_tail)
{
    (void)old_tail;
    int32_t old[2];
    if (old_version != 1 || old_state.size != sizeof old)
        return spate_give_up(task, "cannot migrate %zu bytes of version %u", old_state.size, old_version);
    memcpy(old, old_state.data, sizeof old);
    *(struct tally *)spate_state(task, sizeof(struct tally)) =
        (struct tally){.seen = old[0], .latest = old[1]};
    return SPATE_OK;
}
#else
#define widen NULL
#endif

SPATE_BOLT(tally, .inputs = "bucket: int, id: int", .outputs = "bucket: int, seen: int, latest: int",
           .execute = execute, .state_version = VERSION, .migrate = widen);
