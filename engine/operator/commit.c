/* Checkpoints as operators see them: notes, commits, and the ids of acking spouts. */
#include <errno.h>
#include <fcntl.h>

#include "engine/operator/instance.h"

enum {
    MAX_DESCRIPTORS = 256 /* of one task, for one checkpoint */
};

const spate_origin *spate_task_origin(const spate_task *task)
{
    return &task->origin;
}

uint64_t spate_last_checkpoint(const spate_task *task)
{
    return checkpoint_number(task->origin.attempt, task->chain->barrier);
}

uint64_t spate_stored_checkpoint(const spate_task *task)
{
    return checkpoint_number(task->origin.attempt, task->chain->stored_barrier);
}

void chain_note_stored(struct chain *chain, uint32_t barrier)
{
    chain->stored_barrier = MAX_OF(chain->stored_barrier, barrier);
}

void spate_save_note(spate_task *task, spate_string note)
{
    if (note.size > SPATE_MAX_STATE_BYTES) {
        spate_give_up(task, "its note has %zu bytes; the limit is %d", note.size, SPATE_MAX_STATE_BYTES);
        return;
    }
    if (!member_has_bytes(task, note))
        return;
    if (note.size != task->note.size || (note.size > 0 && memcmp(note.data, task->note.data, note.size) != 0))
        task->sealed_note.size = 0;
    task->has_note = true;
    task->note.size = 0;
    buffer_append(&task->note, note.data, note.size);
}

/* Its size differs from that of an item's context. */
static spate_string note_context(const spate_task *task, uint64_t *storage)
{
    *storage = segment_hash_operator(task->plan->name);
    return spate_bytes(storage, sizeof *storage);
}

spate_string note_as_stored(spate_task *task)
{
    spate_string note = {task->note.data, task->note.size};
    if (!member_seals(task))
        return note;
    uint64_t context;
    if (task->sealed_note.size == 0)
        sealer_seal(&task->chain->saver.sealer, note_context(task, &context), note, &task->sealed_note);
    return (spate_string){task->sealed_note.data, task->sealed_note.size};
}

int note_open(spate_task *task, spate_string *note, struct arena *arena, struct error *error)
{
    uint64_t context;
    struct buffer plain = {0};
    int status = sealer_open(&task->chain->saver.sealer, note_context(task, &context), *note, &plain, error);
    if (status == 0)
        *note = (spate_string){arena_string(arena, plain.data, plain.size), plain.size};
    buffer_fini(&plain);
    return status;
}

void spate_sync_with_checkpoint(spate_task *task, int descriptor)
{
    struct chain *chain = task->chain;
    if (chain->descriptor_count == MAX_DESCRIPTORS) {
        spate_give_up(task, "it asked one checkpoint to sync more than %d files", MAX_DESCRIPTORS);
        return;
    }
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        spate_fail(task, "cannot keep a file open for the checkpoint: %s", strerror(errno));
    else
        *ARRAY_PUSH(chain->descriptors, chain->descriptor_count) = copy;
}

void spate_request_checkpoint(spate_task *task)
{
    task->chain->wants_checkpoint = task->origin.has_checkpoints;
}

void spate_hold_finish(spate_task *task, bool is_held)
{
    if (!task->plan->may_hold_finish || task != task->chain->members) {
        spate_give_up(task, "spate_hold_finish needs spate_plan_held_finish");
        return;
    }
    task->chain->holds_finish = is_held && task->origin.has_checkpoints;
    task->chain->wants_checkpoint |= task->chain->holds_finish;
}

bool chain_wants_checkpoint(const struct chain *chain)
{
    return chain->wants_checkpoint;
}

bool chain_holds_finish(const struct chain *chain)
{
    return chain->holds_finish;
}

/* ---- Acking spouts ---- */

int spate_emit_with_id(spate_row *row, uint64_t id)
{
    spate_task *task = row->task;
    if (task->plan->descriptor.kind != SPATE_KIND_SPOUT || !task->plan->descriptor.ack)
        return spate_give_up(task, "spate_emit_with_id is for spouts that have an `ack` callback");
    buffer_append(&task->chain->pending.ids, &id, sizeof id);
    return spate_emit(row);
}

uint32_t chain_pending_ids(const struct chain *chain, uint32_t *uncovered)
{
    *uncovered = (uint32_t)((chain->pending.ids.size - chain->pending.covered_bytes) / sizeof(uint64_t));
    return (uint32_t)(chain->pending.ids.size / sizeof(uint64_t));
}

static void settle_ids(spate_task *task, size_t bytes, void (*callback)(spate_task *task, uint64_t id))
{
    struct pending *pending = &task->chain->pending;
    for (size_t at = 0; callback && at < bytes; at += sizeof(uint64_t)) {
        uint64_t id;
        memcpy(&id, pending->ids.data + at, sizeof id);
        callback(task, id);
    }
    buffer_consume(&pending->ids, bytes);
    pending->covered_bytes = 0;
}

static void acknowledge(spate_task *task, size_t bytes)
{
    if (bytes == 0)
        return;
    task->phase = MEMBER_SILENT;
    spate_task *outer = member_enter(task);
    settle_ids(task, bytes, task->plan->descriptor.ack);
    member_leave(task, outer, "ack", SPATE_OK);
    task->phase = MEMBER_RUNNING;
}

void pending_acknowledge_all(spate_task *task)
{
    acknowledge(task, task->chain->pending.ids.size);
}

void pending_fail_all(spate_task *task)
{
    if (task->chain->pending.ids.size > 0)
        settle_ids(task, task->chain->pending.ids.size, task->plan->descriptor.fail);
}

/* ---- The callbacks ---- */

static int call(spate_task *task, const char *name, int (*callback)(spate_task *task, uint64_t number),
                uint32_t barrier)
{
    if (!callback)
        return chain_status(task->chain);
    task->phase = MEMBER_SILENT;
    spate_task *outer = member_enter(task);
    int status =
        member_leave(task, outer, name, callback(task, checkpoint_number(task->origin.attempt, barrier)));
    task->phase = MEMBER_RUNNING;
    return status;
}

int chain_reach_barrier(struct chain *chain, uint32_t barrier)
{
    chain->wants_checkpoint = false;
    for (uint32_t i = 0; i < chain->member_count; i++) {
        if (call(&chain->members[i], "checkpoint", chain->members[i].plan->descriptor.checkpoint, barrier))
            return SPATE_FAILED;
        expiry_sweep(&chain->members[i], SPATE_BATCH_ROWS); /* so that an idle task frees its keys too */
        if (tap_is_leased(chain->members[i].tap))
            sample_mark(&chain->members[i], SAMPLE_KIND(BARRIER), barrier);
    }
    spout_save_positions(&chain->members[0]);
    chain->pending.covered_bytes = chain->pending.ids.size;
    chain->barrier = barrier;
    counter_add(&chain->barriers_seen, 1);
    return chain_status(chain);
}

int chain_commit(struct chain *chain, uint32_t barrier)
{
    /* Orders keep their order, so a spout hears of a checkpoint before it gets the next barrier. */
    acknowledge(&chain->members[0], chain->pending.covered_bytes);
    for (uint32_t i = 0; i < chain->member_count; i++) {
        if (call(&chain->members[i], "commit", chain->members[i].plan->descriptor.commit, barrier))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}
