/* For a built-in that hands its rows to something else, such as a process, and gets the results in a later
 * callback. */
#ifndef ENGINE_OPERATOR_DELEGATION_H
#define ENGINE_OPERATOR_DELEGATION_H

#include "engine/topology/plan.h"

/* Has `settle` called before each barrier and handoff. It returns once all that the task was given has been
 * dealt with, and may emit. `is_pausing` says that no rows follow until the topology is resumed. */
void delegation_settle_with(spate_task *task, int (*settle)(spate_task *task, bool is_pausing));

/* Keeps the watermark of later operators from passing this one. INT64_MAX lets it go. */
void delegation_hold_watermark(spate_task *task, int64_t watermark);

/* As spate_put_event_time, for the result of a row that may have been late. Call it just before emitting. */
void delegation_put_event_time(spate_row *row, int64_t time, bool is_late);

/* As spate_emit_with_id without the row, which may be emitted directly, or rejected. */
void delegation_await_ack(spate_task *task, uint64_t id);

/* Where a task stands in its topology, as of its start. */
struct surroundings {
    const struct plan *plan;
    const struct plan_operator *planned;
    const uint32_t *task_counts; /* by stage */
    uint32_t rank;               /* among the tasks of its stage, from 0 */
};

struct surroundings delegation_surroundings(const spate_task *task);

#endif
