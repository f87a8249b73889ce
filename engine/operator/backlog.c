/* The rows that wait at a spout's source.
 *
 * What is kept is the sum of those and the rows that the spout has produced. Emitting does not change it, so
 * the backlog that is reported always fits the counters that go with it. */
#include "engine/base/clock.h"
#include "engine/operator/split.h"

/* More than any source has, and safe to add to. */
#define MAX_BACKLOG_ROWS 1e18

static void set_backlog(spate_task *task, uint64_t rows, struct backlog_growth growth)
{
    struct backlog *backlog = &task->chain->backlog;
    pthread_mutex_lock(&backlog->lock);
    backlog->offered_rows = spout_rows_produced(task) + MIN_OF(rows, (uint64_t)MAX_BACKLOG_ROWS);
    backlog->growth = growth;
    pthread_mutex_unlock(&backlog->lock);
}

void spate_set_backlog(spate_task *task, uint64_t rows)
{
    set_backlog(task, rows, (struct backlog_growth){0});
}

void spate_set_growing_backlog(spate_task *task, uint64_t rows, double rows_per_second, uint64_t rows_to_come)
{
    set_backlog(task, rows,
                (struct backlog_growth){.since_ns = spate_now(task),
                                        .rows_per_second = rows_per_second > 0 ? rows_per_second : 0,
                                        .most_rows = MIN_OF((double)rows_to_come, MAX_BACKLOG_ROWS)});
}

void spate_add_backlog(spate_task *task, uint64_t rows)
{
    task->chain->backlog.offered_rows += MIN_OF(rows, UINT32_MAX);
}

/* The total is kept one too high, so that zero can stand for unknown. */
void spate_set_rows_left(spate_task *task, uint64_t rows)
{
    atomic_store_explicit(&task->chain->backlog.total_rows,
                          spout_rows_produced(task) + MIN_OF(rows, (uint64_t)MAX_BACKLOG_ROWS) + 1,
                          memory_order_relaxed);
}

bool backlog_read_rows_left(const struct chain *chain, uint64_t produced_rows, uint64_t *rows_left)
{
    uint64_t total = chain->backlog.total_rows;
    *rows_left = total > produced_rows ? total - produced_rows - 1 : 0;
    return total > 0 && chain_is_spout(chain) && chain->members[0].plan->is_finite;
}

uint64_t backlog_as_told(const spate_task *task)
{
    uint64_t offered = task->chain->backlog.offered_rows, produced = spout_rows_produced(task);
    return offered > produced ? offered - produced : 0;
}

void backlog_keep_part(spate_task *task, double part)
{
    struct backlog_growth growth = task->chain->backlog.growth;
    growth.rows_per_second *= part;
    growth.most_rows *= part;
    set_backlog(task, (uint64_t)((double)backlog_as_told(task) * part), growth);
}

void chain_rest(struct chain *chain)
{
    if (chain->backlog.growth.rows_per_second > 0)
        spate_set_backlog(&chain->members[0], backlog_as_told(&chain->members[0]));
}

uint64_t backlog_read(struct chain *chain, uint64_t produced_rows)
{
    pthread_mutex_lock(&chain->backlog.lock);
    uint64_t offered = chain->backlog.offered_rows;
    struct backlog_growth growth = chain->backlog.growth;
    pthread_mutex_unlock(&chain->backlog.lock);
    int64_t passed_ns = chain->config.host.wall_ns(chain->config.host.context) - growth.since_ns;
    if (growth.rows_per_second > 0 && passed_ns > 0)
        offered += (uint64_t)MIN_OF(growth.rows_per_second * (double)passed_ns / SECOND_NS, growth.most_rows);
    return offered > produced_rows ? offered - produced_rows : 0;
}
