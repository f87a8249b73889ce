/* A user's library. The tests compile it as the manual says. */
#include <poll.h>
#include <signal.h>
#include <spate.h>
#include <unistd.h>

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

/* Blocks until the file that its option names exists, then passes its rows on. */
static int gate(spate_task *task, const spate_tuple *in)
{
    const char *const *path = spate_options(task);
    bool *is_open = spate_context(task);
    while (!*is_open && access(*path, F_OK) != 0)
        poll(NULL, 0, 10);
    *is_open = true;
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    return spate_emit(out);
}

static const spate_option gate_options[] = {
    {.name = "path", .type = SPATE_OPTION_PATH, .flags = SPATE_OPTION_REQUIRED},
    {0},
};

SPATE_BOLT(gate, .inputs = "id: int", .outputs = "id: int", .options = gate_options,
           .options_size = sizeof(const char *), .context_size = sizeof(bool), .execute = gate);
