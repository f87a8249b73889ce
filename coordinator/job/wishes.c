/* Requests to pause, to resume and to take a checkpoint, which wait for barriers. */
#include "coordinator/job/internal.h"

enum {
    MAX_WISHES = 64
};

static int add(struct job *job, struct wish wish, const char *verb, struct error *error)
{
    if (job->state >= JOB_STOPPING || job->is_stop_wanted)
        return error_set(error, ERROR_FAILED, "cannot %s '%s': it is not running", verb, job->graph->name);
    if (job->wish_count == MAX_WISHES)
        return error_set(error, ERROR_FAILED, "cannot %s '%s': %d requests are waiting already", verb,
                         job->graph->name, MAX_WISHES);
    wish.after_barrier = checkpoint_number(job->attempt, job->checkpoints.barrier);
    *ARRAY_PUSH(job->wishes, job->wish_count) = wish;
    return 0;
}

static void answer(struct job *job, uint32_t index, const struct error *error)
{
    uint64_t ticket = job->wishes[index].ticket;
    ARRAY_REMOVE(job->wishes, job->wish_count, index);
    job->host.answer(job->host.context, ticket, error);
}

static void want_pause(struct job *job, bool is_wanted)
{
    if (job->is_pause_wanted != is_wanted)
        job_record(job, (struct job_event){.kind = is_wanted ? "pause" : "resume",
                                           .reason = is_wanted ? "asked for by `spate pause`"
                                                               : "asked for by `spate resume`"});
    job->is_pause_wanted = is_wanted;
    job_remember(job, false);
}

int job_pause(struct job *job, int64_t now_ns, uint64_t ticket, struct error *error)
{
    if (add(job, (struct wish){.kind = WISH_PAUSE, .ticket = ticket}, "pause", error))
        return ERROR_FAILED;
    want_pause(job, true);
    job_advance(job, now_ns);
    return 0;
}

int job_resume(struct job *job, int64_t now_ns, bool accepts_loss, uint64_t ticket, struct error *error)
{
    const struct error *obstacle = &job->recovery.obstacle;
    bool is_waiting = job->state == JOB_RECOVERING && obstacle->code;
    if (accepts_loss && !is_waiting)
        return error_set(error, ERROR_FAILED, "'%s' is not waiting for a lost worker", job->graph->name);
    if (!accepts_loss && is_waiting)
        return error_set(error, ERROR_FAILED, "'%s' cannot go on: %s", job->graph->name, obstacle->message);
    if (add(job, (struct wish){.kind = WISH_RESUME, .ticket = ticket}, "resume", error))
        return ERROR_FAILED;
    job->recovery.accepts_loss |= accepts_loss;
    job->recovery.is_loss_untried |= accepts_loss;
    want_pause(job, false);
    job_advance(job, now_ns);
    return 0;
}

/* It has found no other worker either. */
void wishes_refuse_loss(struct job *job, const struct error *obstacle)
{
    job->recovery.accepts_loss = job->recovery.is_loss_untried = false;
    for (uint32_t i = job->wish_count; i-- > 0;) {
        if (job->wishes[i].kind == WISH_RESUME)
            answer(job, i, obstacle);
    }
}

int job_take_checkpoint(struct job *job, int64_t now_ns, uint64_t ticket, struct error *error)
{
    if (!job->host.publish)
        return error_set(error, ERROR_FAILED, "there is nowhere to store a checkpoint");
    if (add(job, (struct wish){.kind = WISH_CHECKPOINT, .ticket = ticket}, "save", error))
        return ERROR_FAILED;
    job_advance(job, now_ns);
    return 0;
}

bool wishes_want_checkpoint(const struct job *job)
{
    for (uint32_t i = 0; i < job->wish_count; i++) {
        if (job->wishes[i].kind == WISH_CHECKPOINT)
            return true;
    }
    return false;
}

void wishes_answer_barrier(struct job *job, const struct error *error)
{
    uint64_t barrier = checkpoint_number(job->attempt, job->checkpoints.barrier);
    for (uint32_t i = job->wish_count; i-- > 0;) {
        if (job->wishes[i].kind == WISH_CHECKPOINT && job->wishes[i].after_barrier < barrier &&
            job->checkpoints.saves)
            answer(job, i, error);
    }
}

void wishes_answer_met(struct job *job)
{
    if (job->state != JOB_RUNNING || job->checkpoints.phase == BARRIER_RESUMING)
        return;
    struct error overruled;
    error_format(&overruled, ERROR_FAILED, "a later request has overruled this one");
    for (uint32_t i = job->wish_count; i-- > 0;) {
        bool wants_pause = job->wishes[i].kind == WISH_PAUSE;
        if (job->wishes[i].kind == WISH_CHECKPOINT)
            continue;
        if (wants_pause != job->is_pause_wanted)
            answer(job, i, &overruled);
        else if (wants_pause == job->is_suspended &&
                 (job->checkpoints.phase == BARRIER_IDLE || !(wants_pause || job->checkpoints.suspends)))
            answer(job, i, NULL);
    }
}

void wishes_abandon(struct job *job)
{
    struct error error;
    error_format(&error, ERROR_FAILED, "'%s' is ending", job->graph->name);
    while (job->wish_count > 0)
        answer(job, 0, job->wishes[0].kind == WISH_RESUME && job->outcome == JOB_FINISHED ? NULL : &error);
}
