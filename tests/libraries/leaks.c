/* Operators that take memory with malloc. */
#include <spate.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

enum {
    BLOCK_BYTES = 64 << 10,
    MAX_BLOCKS = 32 << 10, /* so that a broken limit does not take the machine down */
};

struct hoard {
    void *blocks[MAX_BLOCKS];
    size_t count;
};

static bool take_block(spate_task *task)
{
    struct hoard *hoard = spate_context(task);
    void *block = hoard->count < MAX_BLOCKS ? malloc(BLOCK_BYTES) : NULL;
    if (block)
        hoard->blocks[hoard->count++] = memset(block, 1, BLOCK_BYTES);
    return block;
}

static void cleanup(spate_task *task)
{
    struct hoard *hoard = spate_context(task);
    while (hoard->count > 0)
        free(hoard->blocks[--hoard->count]);
}

static int leak(spate_task *task, const spate_tuple *in)
{
    if (!take_block(task))
        return spate_give_up(task, "nothing stopped it");
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(out, 0, spate_get_int(in, 0));
    return spate_emit(out);
}

SPATE_BOLT(leak, .inputs = "n: int", .outputs = "n: int", .context_size = sizeof(struct hoard),
           .execute = leak, .cleanup = cleanup);

/* Stays in its first callback. */
static int runaway(spate_task *task, const spate_tuple *in)
{
    (void)in;
    while (take_block(task))
        thrd_sleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    return spate_give_up(task, "nothing stopped it");
}

SPATE_BOLT(runaway, .inputs = "n: int", .outputs = "n: int", .context_size = sizeof(struct hoard),
           .execute = runaway, .cleanup = cleanup);
