#include "engine/operator/delegation.h"

#include "engine/data/batch.h"
#include "engine/operator/instance.h"

void delegation_settle_with(spate_task *task, int (*settle)(spate_task *task, bool is_pausing))
{
    task->settle = settle;
}

void delegation_hold_watermark(spate_task *task, int64_t watermark)
{
    task->chain->has_released_watermark |= watermark > task->held_watermark;
    task->held_watermark = watermark;
}

void delegation_put_event_time(spate_row *row, int64_t time, bool is_late)
{
    spate_put_event_time(row, time);
    if (is_late && row->has_own_time)
        column_mark_late(row->batch->times, row->batch->rows);
}

void delegation_await_ack(spate_task *task, uint64_t id)
{
    buffer_append(&task->chain->pending.ids, &id, sizeof id);
}

struct surroundings delegation_surroundings(const spate_task *task)
{
    const struct chain_config *config = &task->chain->config;
    return (struct surroundings){config->plan, task->plan, config->task_counts, config->rank};
}

int64_t chain_held_watermark(const struct chain *chain)
{
    int64_t lowest = INT64_MAX;
    for (uint32_t i = 0; i < chain->member_count; i++)
        lowest = MIN_OF(lowest, chain->members[i].held_watermark);
    return lowest;
}

bool chain_take_release(struct chain *chain)
{
    bool has_released = chain->has_released_watermark;
    chain->has_released_watermark = false;
    return has_released;
}

int chain_settle(struct chain *chain, bool is_pausing)
{
    for (uint32_t i = 0; i < chain->member_count; i++) {
        spate_task *task = &chain->members[i];
        if (task->settle) {
            spate_task *outer = member_enter(task);
            if (member_leave(task, outer, "settle", task->settle(task, is_pausing)))
                return SPATE_FAILED;
        }
        if (member_call(task, "flush", task->plan->descriptor.flush))
            return SPATE_FAILED;
    }
    return combiners_flush(chain);
}
