/* What a running operator can ask of its task. Part of spate.h. */
#ifndef SPATE_TASK_H
#define SPATE_TASK_H

#include "data.h"

SPATE_BEGIN_DECLARATIONS

/* ---- The task ---- */

/* `context_size` bytes of this task's own, zero at first. They are not handed off. */
void *spate_context(spate_task *task);

/* The struct that the option table and `plan` filled. All tasks share it; with live options, each has a
 * shallow copy. */
const void *spate_options(const spate_task *task);
const spate_schema *spate_output_schema(const spate_task *task, uint32_t stream);

/* Fails the task with a message, and the topology starts again from its last checkpoint. Returns
 * SPATE_FAILED. */
int spate_fail(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* The same where trying again cannot help: the topology fails at once. */
int spate_give_up(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* Writes a line to the topology's log. Here and in failures, secret options and ${env:NAME} are hidden. On a
 * cluster, an operator that may see protected fields in the clear writes both to its worker's protected.log.
 */
void spate_log(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* The processing time, and the time at which the topology started; the latter is the same for every task. */
int64_t spate_now(const spate_task *task);
int64_t spate_start_time(const spate_task *task);

/* No row with an earlier event time is still to come, late ones aside. INT64_MIN at first. */
int64_t spate_watermark(const spate_task *task);

/* Unique among the tasks of the topology. */
uint32_t spate_task_id(const spate_task *task);
uint32_t spate_key_groups(const spate_task *task);

/* Blocks, which counts as busy, or as blocked during an outage. Returns SPATE_FAILED early when the task is
 * being stopped. */
int spate_sleep(spate_task *task, int64_t duration_ns);

/* Calls on_tick this often; 0 turns it off. */
void spate_tick_every(spate_task *task, int64_t interval_ns);

/* In `flush`: whether it is only a pause in the work, which no checkpoint, handoff or end depends on. */
bool spate_flush_may_wait(const spate_task *task);

/* ---- Outages ----
 * An operator that depends on a service reports whether it can reach it, and tries again rather than fail. A
 * bolt waits with spate_sleep, in any callback and for as long as it takes. `spate status` shows the state
 * with the latest reason, and each change is logged. For a spout these also call spate_set_connected. */

void spate_report_connected(spate_task *task); /* cheap to repeat */
void spate_report_disconnected(spate_task *task, const char *reason, ...) SPATE_PRINTF(2);

/* ---- Metrics ----
 * `spate status` shows each one summed over the operator's tasks. A name has a-z, 0-9 and '_', and starts
 * with a letter. Counters roll back with a checkpoint, as row counts do; a gauge lasts as long as its task.
 * Once the task has set a gauge, any thread may set it again. */

void spate_counter_add(spate_task *task, const char *name, int64_t amount);
void spate_gauge_set(spate_task *task, const char *name, double value); /* ignores NaN and the infinities */

SPATE_END_DECLARATIONS
#endif
