/* Sizes credit windows and a spout's turns to about 10 ms of work, so that queues stay short under overload
 * and punctuations get through.
 *
 * The work of a row is the greater of this task's own time and the share of later windows that its output
 * fills. So a slow stage narrows every window before it, even while load is light and nothing is blocked. */
#include "engine/base/clock.h"
#include "engine/task/internal.h"

#define WINDOW_NS (10 * MILLISECOND_NS)
#define LONGEST_AMPLE_WINDOW 10 /* times as long */
#define FADE 0.875

enum {
    MIN_WINDOW_ROWS = 8, /* so that a slow task does not wait for each row */
    /* Keys arrive unevenly, and one full window stops the sender. With only a few rows in each, tasks idle
     * for a sixth of their time under overload. */
    AMPLE_WINDOW_ROWS = 32,
    MAX_WINDOW_BYTES = 2 << 20,
    MAX_TASK_WINDOW_BYTES = 8 << 20, /* over all of a task's inlets */
};

void pace_record(struct task *task, uint32_t rows, size_t bytes, int64_t busy_ns)
{
    struct pace *pace = &task->pace;
    pace->rows = pace->rows * FADE + rows;
    pace->bytes = pace->bytes * FADE + (double)bytes;
    pace->busy_ns = pace->busy_ns * FADE + (double)MAX_OF(busy_ns, 1);
    double later_windows = router_measure_load(task->router, FADE);
    pace->windows = MAX_OF(pace->busy_ns / WINDOW_NS, later_windows);
}

uint32_t pace_rows_wanted(const struct task *task)
{
    const struct pace *pace = &task->pace;
    double rows = pace->windows > 0 ? pace->rows / pace->windows : 1;
    /* The first few rows say little, so a turn is at most a few times larger than the recent ones. */
    rows = MIN_OF(rows, MIN_WINDOW_ROWS * pace->rows);
    return (uint32_t)CLAMP(rows, 1, SPATE_BATCH_ROWS);
}

static uint32_t window_bytes(const struct task *task)
{
    const struct pace *pace = &task->pace;
    if (pace->rows == 0)
        return 1;
    double bytes = pace->bytes / pace->windows / task->inlet_count;
    double most = MIN_OF(MAX_WINDOW_BYTES, MAX_TASK_WINDOW_BYTES / task->inlet_count + 1);
    bytes = MAX_OF(bytes, MIN_OF(AMPLE_WINDOW_ROWS * pace->bytes / pace->rows, LONGEST_AMPLE_WINDOW * bytes));
    return (uint32_t)CLAMP(bytes, MIN_WINDOW_ROWS * pace->bytes / pace->rows, most);
}

void pace_return_credit(struct task *task, struct inlet *inlet, uint64_t bytes, uint32_t batches)
{
    inlet->consumed_bytes += bytes;
    inlet->consumed_batches += batches;
    uint32_t window = window_bytes(task);
    if (inlet->granted_bytes > inlet->consumed_bytes + window / 2 &&
        inlet->granted_batches - inlet->consumed_batches > MAX_BATCHES_IN_FLIGHT / 2)
        return;
    /* This may take back credit that the sender has not used yet. */
    inlet->granted_bytes = inlet->consumed_bytes + window;
    inlet->granted_batches = inlet->consumed_batches + MAX_BATCHES_IN_FLIGHT;
    task_send(task, inlet->task,
              (struct message){.kind = MESSAGE_CREDIT,
                               .input = inlet->input,
                               .value = (int64_t)inlet->granted_bytes,
                               .id = inlet->granted_batches,
                               .window = window});
}
