/* A task's part in checkpoints. docs/architecture.md describes the protocol. */
#include "engine/base/clock.h"
#include "engine/task/internal.h"

/* Between two pieces of state that are saved ahead of a barrier, so that rows get most of the time. */
#define SAVE_AHEAD_GAP_NS (4 * MILLISECOND_NS)

/* Steps that follow each other this closely are taken for one rescale. */
#define RESCALE_GAP_NS (100 * MILLISECOND_NS)

enum {
    SAVE_AHEAD_TURNS = 128 /* between two barriers, unless it is behind */
};

/* Orders can arrive in the middle of an operator's callback, so most are only noted. */
void barrier_take_order(struct task *task, const struct order *order)
{
    struct barriers *barriers = &task->barriers;
    if (order->kind == SPATE__ORDER__KIND__COMMIT) {
        barriers->due_commit = MAX_OF(barriers->due_commit, order->barrier);
        chain_note_stored(task->chain, order->barrier);
    } else if (order->kind == SPATE__ORDER__KIND__REBASE) {
        barriers->due_rebase = MAX_OF(barriers->due_rebase, order->barrier);
    } else if (order->kind == SPATE__ORDER__KIND__RESUME) {
        task->is_suspended = false;
        task_report(task, SPATE__TASK_REPORT__KIND__RESUMED, order->barrier);
    } else if (order->barrier > barriers->due) {
        barriers->due = order->barrier;
        barriers->flags = order->barrier_flags;
    }
}

static bool commit(struct task *task)
{
    struct barriers *barriers = &task->barriers;
    if (barriers->due_commit == barriers->committed)
        return false;
    barriers->committed = barriers->due_commit;
    if (chain_commit(task->chain, barriers->committed) == SPATE_OK)
        task_report(task, SPATE__TASK_REPORT__KIND__COMMITTED, barriers->committed);
    return true;
}

static bool rebase(struct task *task)
{
    struct barriers *barriers = &task->barriers;
    if (barriers->due_rebase > barriers->begun_rebase) {
        barriers->begun_rebase = barriers->due_rebase;
        chain_rebase(task->chain, barriers->begun_rebase);
        return true;
    }
    if (barriers->rebased == barriers->begun_rebase || chain_has_unsaved_groups(task->chain))
        return false;
    barriers->rebased = barriers->begun_rebase;
    task_report(task, SPATE__TASK_REPORT__KIND__REBASED, barriers->rebased);
    return true;
}

static void save(struct task *task)
{
    Spate__Saved summary = SPATE__SAVED__INIT;
    summary.task = task->id;
    summary.barrier = task->barriers.aligned;
    summary.has_finished = task->life == LIFE_FINISHED;
    summary.watermark = task->watermark;
    summary.has_watermark = summary.watermark != INT64_MIN;
    summary.onward_watermark = chain_onward_watermark(task->chain, summary.watermark);
    summary.has_onward_watermark = summary.onward_watermark != summary.watermark;
    chain_save(task->chain, summary);
    task->barriers.saved_at_ns = task->host.steady_ns(task->host.context);
}

static bool pass(struct task *task)
{
    struct barriers *barriers = &task->barriers;
    /* Finishing goes first, so that a checkpoint has all the tasks of a bolt finished or none. */
    if (barriers->due == barriers->aligned || !inlets_are_at_barrier(task) || task_is_about_to_finish(task))
        return false;
    if ((task->life == LIFE_RUNNING && task_settle(task, barriers->flags & BARRIER_SUSPENDS)) ||
        chain_reach_barrier(task->chain, barriers->due))
        return true;
    barriers->aligned = barriers->due;
    task->is_suspended = barriers->flags & BARRIER_SUSPENDS;
    router_punctuate(task->router, MESSAGE_BARRIER, barriers->aligned, barriers->flags);
    for (uint32_t i = 0; i < task->inlet_count; i++)
        task->inlets[i]->is_at_barrier = false;
    task_report(task, SPATE__TASK_REPORT__KIND__ALIGNED, barriers->aligned);
    if (barriers->flags & BARRIER_SAVES)
        save(task);
    else
        chain_skip_saving(task->chain);
    return true;
}

/* Once between two barriers. */
static void ask_for_checkpoint(struct task *task)
{
    struct barriers *barriers = &task->barriers;
    if (barriers->asked_after == barriers->aligned + 1)
        return;
    barriers->asked_after = barriers->aligned + 1;
    task_report(task, SPATE__TASK_REPORT__KIND__WANTS_CHECKPOINT, 0);
}

bool barrier_proceed(struct task *task)
{
    if (chain_wants_checkpoint(task->chain))
        ask_for_checkpoint(task);
    return commit(task) || rebase(task) || pass(task);
}

int64_t barrier_save_ahead(struct task *task)
{
    if (task->life == LIFE_RETIRING || !chain_can_save_ahead(task->chain))
        return NEVER_NS;
    int64_t now_ns = task->host.steady_ns(task->host.context);
    struct barriers *barriers = &task->barriers;
    int64_t interval_ns = MAX_OF(task->plan->checkpoint_interval_ns, 1);
    /* Unsaved groups hold the next barrier up, so they do not wait for a long rest to end. */
    int64_t rest_ns = barriers->save_ahead_at_ns - now_ns;
    if (rest_ns > 0 && (rest_ns <= SAVE_AHEAD_GAP_NS || !chain_has_unsaved_groups(task->chain)))
        return rest_ns;
    bool has_more =
        task->host.saving_is_backed_up(task->host.context) ||
        chain_save_ahead(task->chain, (double)(now_ns - barriers->saved_at_ns) / (double)interval_ns,
                         task->handoff.prepared_at_ns &&
                             now_ns - task->handoff.prepared_at_ns < RESCALE_GAP_NS);
    rest_ns = has_more ? SAVE_AHEAD_GAP_NS : MAX_OF(SAVE_AHEAD_GAP_NS, interval_ns / SAVE_AHEAD_TURNS);
    barriers->save_ahead_at_ns = task->host.steady_ns(task->host.context) + rest_ns;
    return barriers->rebased == barriers->begun_rebase ? rest_ns : SAVE_AHEAD_GAP_NS;
}

uint32_t barrier_spout_room(struct task *task)
{
    uint32_t uncovered, pending = chain_pending_ids(task->chain, &uncovered);
    if (uncovered >= SPATE_MAX_PENDING / 2)
        ask_for_checkpoint(task);
    return SPATE_MAX_PENDING - MIN_OF(pending, SPATE_MAX_PENDING);
}
