/* Moves tasks to other workers, one after another: each hands all of its groups to an heir, and retires. */
#include "coordinator/job/internal.h"

int move_check_task(const struct job *job, const struct job_task *task, struct error *error)
{
    const Spate__Graph__Stage *shape = job->graph->stages[task->stage];
    if (shape->is_pinned)
        return error_set(error, ERROR_FAILED, "it uses %s on worker '%s'",
                         shape->n_paths ? shape->paths[0]->path : "files", seat_worker(task->worker).text);
    if (shape->lone_operator)
        return error_set(
            error, ERROR_FAILED,
            "'%s' never has two tasks, so it goes elsewhere only by a restart, once its worker stops",
            shape->lone_operator);
    return task->has_finished ? error_set(error, ERROR_FAILED, "its input has ended") : 0;
}

static bool is_to_move(const struct rescale *rescale, const struct job_task *task)
{
    return task && (rescale->stage == JOB_ANY_STAGE || rescale->stage == task->stage) &&
           (!rescale->from || seat_is_on(task->worker, rescale->from)) &&
           (!rescale->to || !seat_is_on(task->worker, rescale->to));
}

static const char *name_of(const struct job *job, const struct rescale *rescale, uint32_t stage)
{
    uint32_t index =
        rescale->stage == JOB_ANY_STAGE ? job->stages[stage].operators[0] : rescale->operator_index;
    return job->graph->operators[index]->name;
}

static void record(struct job *job, const struct rescale *rescale, const char *kind, uint32_t stage,
                   const char *reason)
{
    uint32_t tasks = job->stages[stage].task_count;
    job_record(job, (struct job_event){kind, name_of(job, rescale, stage), tasks, tasks, reason});
}

static void go_on_to_next_task(struct job *job, struct rescale *rescale)
{
    regroup_fini(&job->regrouping);
    rescale->moving_task++;
    rescale->heir = 0;
}

void move_skip_task(struct job *job, struct rescale *rescale, const struct error *cause)
{
    const struct job_task *task = job->task_of_id[rescale->moving_task];
    struct error error = *cause;
    error_prefix(&error, "cannot move '%s'", name_of(job, rescale, task->stage));
    if (!rescale->refusal.code || strcmp(rescale->refusal.message, error.message) != 0)
        record(job, rescale, "scale-refused", task->stage, error.message);
    if (!rescale->refusal.code)
        rescale->refusal = error;
    go_on_to_next_task(job, rescale);
}

static void end_task(struct job *job, struct rescale *rescale, const struct job_task *heir)
{
    char *reason = string_format("task %u became task %u on worker '%s': %s", rescale->moving_task, heir->id,
                                 seat_worker(heir->worker).text, rescale->reason);
    record(job, rescale, "move", heir->stage, reason);
    free(reason);
    autoscale_rest(job, heir->stage);
}

static struct job_task *heir_of(const struct job *job, const struct rescale *rescale)
{
    return rescale->heir && rescale->heir < job->task_id_count ? job->task_of_id[rescale->heir] : NULL;
}

bool move_advance(struct job *job, struct rescale *rescale)
{
    if (!rescale->has_begun)
        rescale->task_limit = job->task_id_count;
    rescale->has_begun = true;
    while (rescale->moving_task < rescale->task_limit) {
        const struct job_task *task = job->task_of_id[rescale->moving_task], *heir = heir_of(job, rescale);
        struct error error;
        /* One that has begun goes on, wherever a recovery may have put it. */
        if (!task || (!heir && !is_to_move(rescale, task))) {
            if (heir)
                end_task(job, rescale, heir);
            go_on_to_next_task(job, rescale);
            continue;
        }
        if (move_check_task(job, task, &error) == 0) {
            if (!job->regrouping.goals)
                regroup_plan_move(job, task, heir);
            rescale->heir = heir ? heir->id : job->task_id_count;
            if (regroup_begin_step(job, rescale->to, &error) != STEP_REFUSED)
                return false;
        }
        move_skip_task(job, rescale, &error);
    }
    return true;
}
