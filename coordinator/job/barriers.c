/* The coordinator's part in checkpoints, pauses and the end. docs/architecture.md describes the protocol. */
#include <inttypes.h>
#include <stdio.h>

#include "coordinator/job/internal.h"

#define FIRST_RETRY_NS (500 * MILLISECOND_NS)
#define LONGEST_RETRY_NS (30 * SECOND_NS)
#define PROBATION_NS SECOND_NS
#define LONG_INTERVAL_NS (10 * SECOND_NS)

/* An event for every checkpoint would crowd out all others. */
#define RECORD_INTERVAL_NS (600 * SECOND_NS)

enum {
    MAX_LAST_FAILURES = 3, /* of the checkpoint at which the job ends */
    /* An idle job is spared most barriers, each of which costs a synced write. Timers and ticks can change
     * state without a row, so it is not spared all. */
    INTERVALS_AT_REST = 10,
};

bool job_has_checkpoints(const struct job *job)
{
    return job->host.publish && job->graph->checkpoint_interval_ns > 0;
}

static void forget_snapshots(struct job *job)
{
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        struct job_task *task = job->task_of_id[id];
        if (!task)
            continue;
        protobuf_free(task->saved);
        task->saved = NULL;
        task->owes_snapshot = false;
    }
    job->checkpoints.owed_snapshots = 0;
}

void barriers_reset(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    forget_snapshots(job);
    *checkpoints = (struct checkpoints){.latest = checkpoints->latest,
                                        .earlier = checkpoints->earlier,
                                        .covered_wall_ns = checkpoints->covered_wall_ns,
                                        .last_failure = checkpoints->last_failure};
}

/* ---- Orders ---- */

static Spate__Order numbered_order(const struct job *job, Spate__Order__Kind kind)
{
    return (Spate__Order){.kind = kind, .has_barrier = true, .barrier = job->checkpoints.barrier};
}

static void order_barrier(struct job *job, struct job_task *task)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    Spate__Order order = numbered_order(job, SPATE__ORDER__KIND__BARRIER);
    order.has_suspend = order.suspend = checkpoints->suspends;
    order.has_save = order.save = checkpoints->saves;
    task->owes_snapshot = checkpoints->saves && !checkpoints->is_void;
    checkpoints->owed_snapshots += task->owes_snapshot;
    if (job->graph->stages[task->stage]->n_inputs == 0)
        order_task(job, task, order, REPORT_BIT(ALIGNED));
    else
        task_await(job, task, REPORT_BIT(ALIGNED));
}

void barriers_give_orders(struct job *job)
{
    enum barrier_phase phase = job->checkpoints.phase;
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        struct job_task *task = job->task_of_id[id];
        if (task && phase == BARRIER_ALIGNING)
            order_barrier(job, task);
        else if (task && phase == BARRIER_REBASING)
            order_task(job, task, numbered_order(job, SPATE__ORDER__KIND__REBASE), REPORT_BIT(REBASED));
        else if (task && phase == BARRIER_RESUMING)
            order_task(job, task, numbered_order(job, SPATE__ORDER__KIND__RESUME), REPORT_BIT(RESUMED));
    }
}

/* The phase is stored first, so that another coordinator can repeat its orders. */
static void enter(struct job *job, enum barrier_phase phase)
{
    job->checkpoints.phase = phase;
    job->checkpoints.barrier++;
    job_remember(job, true);
    barriers_give_orders(job);
}

static void order_commits(struct job *job, uint32_t reports)
{
    for (const struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        bool commits = false;
        for (uint32_t member = 0; member < stage->operator_count; member++)
            commits |= job->graph->operators[stage->operators[member]]->commits;
        for (uint32_t i = 0; commits && i < stage->task_count; i++) {
            /* One that is being added has no part in this checkpoint, and may have no runner yet. */
            if (stage->tasks[i]->group_count > 0)
                order_task(job, stage->tasks[i], numbered_order(job, SPATE__ORDER__KIND__COMMIT), reports);
        }
    }
}

static void tell_runners_what_to_keep(struct job *job)
{
    const Spate__Checkpoint *latest = job->checkpoints.latest;
    Spate__ToRunner__Keep keep = SPATE__TO_RUNNER__KEEP__INIT;
    keep.barrier = latest->barrier;
    keep.segments = memory_new(latest->n_segments, sizeof *keep.segments);
    for (; keep.n_segments < latest->n_segments; keep.n_segments++)
        keep.segments[keep.n_segments] = latest->segments[keep.n_segments]->id;
    for (uint32_t i = 0; i < job->runner_count; i++) {
        if (job->runners[i]->state == RUNNER_RUNNING)
            runner_send(job, job->runners[i]->worker,
                        (Spate__ToRunner){.body_case = SPATE__TO_RUNNER__BODY_KEEP, .keep = &keep});
    }
    free(keep.segments);
}

/* ---- How a barrier ends ---- */

static void record_checkpoint(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    if (job->now_ns < checkpoints->record_due_ns && !checkpoints->last_failure.code)
        return;
    checkpoints->record_due_ns = job->now_ns + RECORD_INTERVAL_NS;
    uint64_t bytes = 0;
    for (size_t i = 0; i < checkpoints->latest->n_segments; i++)
        bytes += checkpoints->latest->segments[i]->size;
    char reason[128];
    snprintf(reason, sizeof reason, "stored in %" PRId64 " ms; its files hold %" PRIu64 " bytes",
             (job->now_ns - checkpoints->begun_ns) / MILLISECOND_NS, bytes);
    job_record(job, (struct job_event){.kind = "checkpoint", .reason = reason});
}

static void note_success(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    record_checkpoint(job);
    checkpoints->covered_wall_ns = checkpoints->begun_ns + job->wall_offset_ns;
    checkpoints->failures_in_a_row = 0;
    checkpoints->last_failure.code = ERROR_NONE;
    attempt_note_checkpoint(job);
    int64_t interval_ns = job->graph->checkpoint_interval_ns;
    if (!job_is_proven(job) && --job->recovery.checkpoints_until_proven > 0)
        interval_ns = MIN_OF(interval_ns, PROBATION_NS);
    checkpoints->due_ns = checkpoints->begun_ns + interval_ns;
}

static void succeed(struct job *job, bool has_news)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    if (checkpoints->saves)
        note_success(job);
    checkpoints->phase = checkpoints->is_last ? BARRIER_COMMITTING : BARRIER_IDLE;
    if (has_news || checkpoints->is_last)
        order_commits(job, checkpoints->is_last ? REPORT_BIT(COMMITTED) : 0);
    wishes_answer_barrier(job, NULL);
}

static void fail(struct job *job, const struct error *cause)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    struct error error = *cause;
    error_prefix(&error, "cannot store a checkpoint");
    if (checkpoints->latest)
        error_append(&error, "; the last good one is kept");
    if (!checkpoints->last_failure.code)
        job_record(job, (struct job_event){.kind = "checkpoint-failed", .reason = error.message});
    checkpoints->last_failure = error;
    checkpoints->phase = BARRIER_IDLE;
    checkpoints->needs_rebase = checkpoints->is_urgent = true;
    int64_t wait_ns = FIRST_RETRY_NS << MIN_OF(checkpoints->failures_in_a_row, 8);
    checkpoints->retry_ns = job->now_ns + MIN_OF(wait_ns, LONGEST_RETRY_NS);
    wishes_answer_barrier(job, &error);
    if (++checkpoints->failures_in_a_row >= MAX_LAST_FAILURES && checkpoints->is_last)
        job_fail(job, ERROR_FAILED, "%s", error.message);
}

void job_published(struct job *job, int64_t now_ns, const struct error *error)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    job->now_ns = now_ns;
    if (error && checkpoints->draft->barrier == FALLBACK_BARRIER)
        job_fail(job, ERROR_FAILED, "%s; that failed: %s", job->recovery.cause.message, error->message);
    if (error) {
        checkpoint_free(checkpoints->draft);
    } else {
        checkpoint_free(checkpoints->earlier);
        checkpoints->earlier = checkpoints->latest;
        checkpoints->latest = checkpoints->draft;
        checkpoints->covered_wall_ns = checkpoints->latest->taken_ns;
    }
    checkpoints->draft = NULL;
    if (job->state == JOB_RUNNING && error) {
        fail(job, error);
    } else if (job->state == JOB_RUNNING) {
        tell_runners_what_to_keep(job);
        succeed(job, true);
    }
    job_advance(job, now_ns);
}

/* ---- A barrier's progress ---- */

void barriers_take_saved(struct job *job, struct job_task *task, const Spate__Saved *saved)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    if (!task->owes_snapshot || saved->barrier != checkpoints->barrier)
        return;
    if (!saved_is_well_formed(job, task, saved)) {
        attempt_fail(job, FAULT_OUTSIDE, "task %u saved state that does not fit the topology", task->id);
        return;
    }
    if (!saved_fits_snapshot_key(job, task, saved)) {
        job_fail(job, ERROR_FAILED,
                 "the snapshot key of worker '%s' differs from that of another that runs '%s'; give them the "
                 "same --snapshot-key",
                 seat_worker(task->worker).text,
                 job->graph->operators[job->stages[task->stage].operators[0]]->name);
        return;
    }
    /* What it failed to sync may be gone for good, so only doing it again is safe. */
    if (saved->problem) {
        attempt_fail(job, FAULT_OWN, "%s", saved->problem);
        return;
    }
    task->saved = protobuf_copy(&saved->base);
    task->owes_snapshot = false;
    checkpoints->owed_snapshots--;
}

static void publish(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    Spate__Checkpoint *draft = manifest_build(job);
    forget_snapshots(job);
    if (checkpoints->latest && manifest_adds_nothing(draft, checkpoints->latest)) {
        checkpoint_free(draft);
        succeed(job, false);
        if (job_is_proven(job) && job->graph->checkpoint_interval_ns < LONG_INTERVAL_NS)
            checkpoints->rest_until_ns =
                checkpoints->begun_ns + INTERVALS_AT_REST * job->graph->checkpoint_interval_ns;
        return;
    }
    checkpoints->draft = draft;
    checkpoints->phase = BARRIER_PUBLISHING;
    job->host.publish(job->host.context, draft);
}

static void end_alignment(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    job->is_suspended = checkpoints->suspends;
    checkpoints->step_has_had_turn = false;
    if (checkpoints->is_void)
        checkpoints->phase = BARRIER_IDLE;
    else if (checkpoints->saves)
        checkpoints->phase = BARRIER_SAVING;
    else
        succeed(job, false);
}

void barriers_advance(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    if (checkpoints->phase == BARRIER_ALIGNING && job->awaited_tasks == 0)
        end_alignment(job);
    if (checkpoints->phase == BARRIER_SAVING && checkpoints->owed_snapshots == 0)
        publish(job);
    if (job->awaited_tasks > 0)
        return;
    if (checkpoints->phase == BARRIER_COMMITTING) {
        job->has_ended_at_checkpoint = checkpoints->saves;
        job_begin_ending(job, job->unfinished_tasks == 0 ? JOB_FINISHED : JOB_STOPPED);
    } else if (checkpoints->phase == BARRIER_REBASING) {
        checkpoints->needs_rebase = false;
        checkpoints->phase = BARRIER_IDLE;
    } else if (checkpoints->phase == BARRIER_RESUMING) {
        job->is_suspended = false;
        checkpoints->phase = BARRIER_IDLE;
        job_remember(job, false);
    }
}

/* ---- What comes next ---- */

static bool is_ending(const struct job *job)
{
    return job->is_stop_wanted || job->unfinished_tasks == 0;
}

/* So that a pause or the end need not wait for the back-off after a failure. */
static bool must_suspend(const struct job *job)
{
    return (job->is_pause_wanted || job->is_stop_wanted) && !job->is_suspended;
}

static bool is_at_rest(const struct job *job)
{
    return !job->checkpoints.has_moved && job->now_ns < job->checkpoints.rest_until_ns;
}

static bool is_barrier_due(const struct job *job)
{
    const struct checkpoints *checkpoints = &job->checkpoints;
    if (must_suspend(job) || wishes_want_checkpoint(job))
        return true;
    if (is_ending(job))
        return job->now_ns >= checkpoints->retry_ns || !checkpoints->is_last;
    bool is_time = job_has_checkpoints(job) && !job->is_suspended && job->now_ns >= checkpoints->due_ns &&
                   !is_at_rest(job);
    return (is_time || checkpoints->is_urgent) && job->now_ns >= checkpoints->retry_ns;
}

static bool is_resume_due(const struct job *job)
{
    const Spate__Checkpoint *latest = job->checkpoints.latest;
    bool lacks_first_checkpoint = latest && (latest->run != job->run || job->recovery.accepts_loss);
    return job->is_suspended && !job->is_pause_wanted && !job->is_stop_wanted && !lacks_first_checkpoint;
}

bool barriers_let_step_begin(const struct job *job, bool retires_task)
{
    enum barrier_phase phase = job->checkpoints.phase;
    /* A task must stay until its part of a checkpoint is stored and committed. */
    if (phase == BARRIER_SAVING || phase == BARRIER_PUBLISHING)
        return !retires_task && !job->checkpoints.is_last;
    /* Barriers that follow each other closely still leave room for a step each. */
    return phase == BARRIER_IDLE && !is_resume_due(job) &&
           (!is_barrier_due(job) || !job->checkpoints.step_has_had_turn);
}

static void begin_barrier(struct job *job)
{
    struct checkpoints *checkpoints = &job->checkpoints;
    /* With `checkpoint: off`, state is saved only when that is asked for. */
    checkpoints->saves = job_has_checkpoints(job) ||
                         (job->host.publish && (checkpoints->is_urgent || wishes_want_checkpoint(job)));
    checkpoints->suspends = job->is_suspended || job->is_pause_wanted || job->is_stop_wanted;
    checkpoints->is_last = is_ending(job);
    checkpoints->is_void = checkpoints->is_urgent = checkpoints->has_moved = false;
    checkpoints->rest_until_ns = 0;
    checkpoints->begun_ns = job->now_ns;
    enter(job, BARRIER_ALIGNING);
}

/* The latest checkpoint still covers every row that has been reported. */
static void rest(struct job *job)
{
    const int64_t report_travel_ns = 250 * MILLISECOND_NS; /* a generous allowance */
    int64_t still_ns = job->now_ns;
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        const struct job_task *task = job->task_of_id[id];
        if (task && !task->has_finished)
            still_ns = MIN_OF(still_ns, task->load.reported_ns - report_travel_ns);
    }
    job->checkpoints.covered_wall_ns =
        MAX_OF(job->checkpoints.covered_wall_ns, still_ns + job->wall_offset_ns);
    if (job->now_ns >= job->checkpoints.due_ns)
        job->checkpoints.due_ns = job->now_ns + job->graph->checkpoint_interval_ns;
}

void barriers_begin_next(struct job *job)
{
    if (job->state != JOB_RUNNING || job->checkpoints.phase != BARRIER_IDLE || job->step.phase != STEP_NONE)
        return;
    if (is_resume_due(job))
        enter(job, BARRIER_RESUMING);
    else if (is_barrier_due(job) && job->checkpoints.needs_rebase)
        enter(job, BARRIER_REBASING);
    else if (is_barrier_due(job))
        begin_barrier(job);
    else if (is_at_rest(job))
        rest(job);
}
