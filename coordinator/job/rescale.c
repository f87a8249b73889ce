/* The queue of requests to scale and to move, each of which is a series of steps. */
#include <stdio.h>
#include <string.h>

#include "coordinator/job/internal.h"

enum {
    MAX_QUEUED_RESCALES = 64
};

void rescales_enqueue(struct job *job, struct rescale rescale, const char *reason)
{
    snprintf(rescale.reason, sizeof rescale.reason, "%s", reason);
    rescale.from = rescale.from ? string_copy(rescale.from) : NULL;
    rescale.to = rescale.to ? string_copy(rescale.to) : NULL;
    *ARRAY_PUSH(job->rescales, job->rescale_count) = rescale;
}

static void remove_first(struct job *job)
{
    free(job->rescales[0].from);
    free(job->rescales[0].to);
    ARRAY_REMOVE(job->rescales, job->rescale_count, 0);
    regroup_fini(&job->regrouping);
}

void rescales_fini(struct job *job)
{
    while (job->rescale_count > 0)
        remove_first(job);
    free(job->rescales);
}

bool job_is_rescaling(const struct job *job)
{
    return job->rescale_count > 0;
}

/* ---- Requests ---- */

static int check_parallelism(const struct job *job, uint32_t operator_index, uint32_t parallelism,
                             struct error *error)
{
    const Spate__Graph *graph = job->graph;
    const Spate__Graph__Operator *named = graph->operators[operator_index];
    const char *single_task_reason = graph->stages[named->stage]->single_task_reason;
    const struct scale_policy *policy = &job->stages[named->stage].policy;
    if (parallelism < 1 || parallelism > graph->key_groups)
        return error_set(error, ERROR_INVALID,
                         "cannot scale '%s' to %u: the range is 1 to %u, which is the topology's key_groups",
                         named->name, parallelism, graph->key_groups);
    if (parallelism > 1 && single_task_reason)
        return error_set(error, ERROR_INVALID, "cannot scale '%s': %s%s", named->name, single_task_reason,
                         job->stages[named->stage].operator_count > 1
                             ? "; an operator with a `parallelism` of its own is not chained to it"
                             : "");
    if (policy->is_on && (parallelism < policy->minimum || parallelism > policy->maximum))
        return error_set(
            error, ERROR_INVALID,
            "cannot scale '%s' to %u: its `scale` keeps it from %u to %u; `spate set %s %s %s=%u` "
            "changes that",
            named->name, parallelism, policy->minimum, policy->maximum, graph->name, named->name,
            parallelism < policy->minimum ? "min" : "max", parallelism);
    return 0;
}

static int take_request(struct job *job, int64_t now_ns, struct rescale rescale, const char *reason,
                        struct error *error)
{
    const char *verb = rescale.is_move ? "move" : "scale", *topology = job->graph->name;
    const char *name =
        rescale.stage == JOB_ANY_STAGE ? topology : job->graph->operators[rescale.operator_index]->name;
    if (job->state > JOB_RUNNING || job->is_stop_wanted)
        return error_set(error, ERROR_FAILED, "cannot %s '%s': '%s' is not running", verb, name, topology);
    if (job->rescale_count >= MAX_QUEUED_RESCALES)
        return error_set(error, ERROR_FAILED, "%d requests to scale '%s' are waiting already",
                         MAX_QUEUED_RESCALES, topology);
    rescales_enqueue(job, rescale, reason);
    job_remember(job, false); /* it may have to wait for a barrier before its first step */
    job_advance(job, now_ns);
    return 0;
}

int job_scale(struct job *job, int64_t now_ns, const char *operator_name, uint32_t parallelism,
              uint64_t ticket, struct error *error)
{
    uint32_t index;
    int status = graph_find_operator(job->graph, operator_name, &index, error);
    if (status || (status = check_parallelism(job, index, parallelism, error)))
        return status;
    struct rescale rescale = {.stage = job->graph->operators[index]->stage,
                              .operator_index = index,
                              .parallelism = parallelism,
                              .ticket = ticket};
    return take_request(job, now_ns, rescale, "asked for by `spate scale`", error);
}

int job_move(struct job *job, int64_t now_ns, const struct job_move *move, uint64_t ticket,
             struct error *error)
{
    struct rescale rescale = {.is_move = true,
                              .stage = JOB_ANY_STAGE,
                              .from = (char *)move->from,
                              .to = (char *)move->to,
                              .ticket = ticket};
    if (move->operator_name) {
        if (graph_find_operator(job->graph, move->operator_name, &rescale.operator_index, error))
            return ERROR_INVALID;
        rescale.stage = job->graph->operators[rescale.operator_index]->stage;
    }
    return take_request(job, now_ns, rescale, move->reason, error);
}

/* ---- Carrying them out ---- */

static void record_scaling(struct job *job, struct rescale *rescale)
{
    uint32_t old = rescale->old_parallelism, reached = job->stages[rescale->stage].task_count;
    const char *name = job->graph->operators[rescale->operator_index]->name;
    const char *kind = reached > old ? "scale-out" : reached < old ? "scale-in" : "balance";
    if (rescale->has_begun && (reached != old || (rescale->has_moved_groups && !rescale->refusal.code)))
        job_record(job, (struct job_event){kind, name, old, reached, rescale->reason});
    if (!rescale->refusal.code)
        return;
    uint32_t wanted = rescale->wanted_parallelism ? rescale->wanted_parallelism : rescale->parallelism;
    char *reason = string_format("%s (%s)", rescale->refusal.message, rescale->reason);
    if (reached != wanted || reached == old)
        job_record(job, (struct job_event){"scale-refused", name, reached, wanted, reason});
    free(reason);
    error_prefix(&rescale->refusal, "cannot scale '%s' to %u", name, wanted);
}

static void end_first(struct job *job)
{
    struct rescale *first = &job->rescales[0];
    if (!first->is_move) {
        record_scaling(job, first);
        autoscale_rest(job, first->stage);
    }
    uint64_t ticket = first->ticket;
    struct error refusal = first->refusal;
    remove_first(job);
    job_remember(job, false);
    if (ticket)
        job->host.answer(job->host.context, ticket, refusal.code ? &refusal : NULL);
}

void rescales_abandon(struct job *job)
{
    while (job->rescale_count > 0) {
        error_format(&job->rescales[0].refusal, ERROR_FAILED, "the topology is ending");
        end_first(job);
    }
}

void rescales_refuse_drains(struct job *job, const struct error *obstacle)
{
    for (size_t i = 0; i < job->rescale_count;) {
        struct rescale drain = job->rescales[i];
        if (!drain.from) {
            i++;
            continue;
        }
        memmove(job->rescales + 1, job->rescales, i * sizeof drain);
        job->rescales[0] = drain;
        error_format(&job->rescales[0].refusal, ERROR_NO_PLACEMENT, "it is waiting to restart: %s",
                     obstacle->message);
        end_first(job);
    }
}

/* The tasks that did find room still get their full share. Returns whether there is no more to do. */
static bool cut_short(struct job *job, struct rescale *rescale, const struct error *cause)
{
    uint32_t reached = job->stages[rescale->stage].task_count;
    rescale->refusal = *cause;
    regroup_fini(&job->regrouping);
    if (cause->code != ERROR_NO_PLACEMENT || reached <= rescale->old_parallelism ||
        reached >= rescale->parallelism)
        return true;
    rescale->wanted_parallelism = rescale->parallelism;
    rescale->parallelism = reached;
    return false;
}

/* Returns whether it has ended. */
static bool scale_advance(struct job *job, struct rescale *rescale)
{
    if (!rescale->has_begun)
        rescale->old_parallelism = job->stages[rescale->stage].task_count;
    rescale->has_begun = true;
    enum step_result result;
    struct error error;
    do {
        if (!job->regrouping.goals)
            regroup_plan_scale(job, rescale);
        result = regroup_begin_step(job, NULL, &error);
    } while (result == STEP_REFUSED && !cut_short(job, rescale, &error));
    rescale->has_moved_groups |= job->step.phase != STEP_NONE;
    return result != STEP_PENDING;
}

void rescales_advance(struct job *job)
{
    while (job->rescale_count > 0 && job->state == JOB_RUNNING) {
        struct rescale *rescale = &job->rescales[0];
        struct error error;
        enum step_result result = job->step.phase == STEP_NONE ? STEP_DONE : step_advance(job, &error);
        if (result == STEP_REFUSED && rescale->is_move) {
            move_skip_task(job, rescale, &error);
        } else if (result == STEP_REFUSED && cut_short(job, rescale, &error)) {
            end_first(job);
            continue;
        }
        if (result == STEP_PENDING || !runners_settle(job) || job->is_stop_wanted ||
            !(rescale->is_move ? move_advance(job, rescale) : scale_advance(job, rescale)))
            return;
        end_first(job);
    }
}
