/* An acking spout over an endless queue of numbers. A file stands for the broker: it has a line for each
 * `ack` and `fail`, and delivery starts after the last number that was acknowledged. */
#include <inttypes.h>
#include <spate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct queue {
    FILE *ledger;
    uint64_t next;
};

static int prepare(spate_task *task)
{
    const char *const *path = spate_options(task);
    struct queue *queue = spate_context(task);
    if (!(queue->ledger = fopen(*path, "a+e")))
        return spate_fail(task, "cannot open %s", *path);
    setvbuf(queue->ledger, NULL, _IOLBF, 0);
    for (char line[64]; fgets(line, sizeof line, queue->ledger);) {
        if (strncmp(line, "ack ", 4) == 0)
            queue->next = strtoull(line + 4, NULL, 10) + 1;
    }
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct queue *queue = spate_context(task);
    if (queue->ledger)
        fclose(queue->ledger);
}

static int next_tuple(spate_task *task)
{
    struct queue *queue = spate_context(task);
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_int(row, 0, (int64_t)queue->next);
    return spate_emit_with_id(row, queue->next++) == SPATE_OK ? SPATE_WAIT : SPATE_FAILED;
}

static void ack(spate_task *task, uint64_t id)
{
    struct queue *queue = spate_context(task);
    fprintf(queue->ledger, "ack %" PRIu64 "\n", id);
}

static void fail(spate_task *task, uint64_t id)
{
    struct queue *queue = spate_context(task);
    fprintf(queue->ledger, "fail %" PRIu64 "\n", id);
}

static const spate_option options[] = {
    {.name = "ledger", .type = SPATE_OPTION_PATH, .flags = SPATE_OPTION_REQUIRED},
    {0},
};

SPATE_SPOUT(queue, .outputs = "id: int", .options = options, .options_size = sizeof(const char *),
            .context_size = sizeof(struct queue), .prepare = prepare, .cleanup = cleanup,
            .next_tuple = next_tuple, .ack = ack, .fail = fail);
