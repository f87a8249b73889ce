/* A rescale: the series of steps that takes a stage to another parallelism, moving as few key groups as it
 * can. */
#include <stdio.h>
#include <string.h>

#include "coordinator/job/internal.h"
#include "engine/base/suggest.h"

enum {
    STEP_BYTES = 4 << 20, /* or one group, if that is more; it bounds how long any row is parked */
    MAX_QUEUED_RESCALES = 64,
};

void rescales_enqueue(struct job *job, struct rescale rescale, const char *reason)
{
    snprintf(rescale.reason, sizeof rescale.reason, "%s", reason);
    *ARRAY_PUSH(job->rescales, job->rescale_count) = rescale;
}

static int find_operator(const Spate__Graph *graph, const char *name, uint32_t *index, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (*index = 0; *index < graph->n_operators; ++*index) {
        if (strcmp(graph->operators[*index]->name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, graph->operators[*index]->name);
    }
    error_format(error, ERROR_INVALID, "'%s' has no operator '%s'", graph->name, name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static int check_request(const struct job *job, uint32_t operator_index, uint32_t parallelism,
                         struct error *error)
{
    const Spate__Graph *graph = job->graph;
    const Spate__Graph__Operator *named = graph->operators[operator_index];
    const char *single_task_reason = graph->stages[named->stage]->single_task_reason;
    if (parallelism < 1 || parallelism > graph->key_groups)
        return error_set(error, ERROR_INVALID,
                         "cannot scale '%s' to %u: the range is 1 to %u, which is the topology's key_groups",
                         named->name, parallelism, graph->key_groups);
    if (parallelism > 1 && single_task_reason)
        return error_set(error, ERROR_INVALID, "cannot scale '%s': %s%s", named->name, single_task_reason,
                         job->stages[named->stage].operator_count > 1
                             ? "; an operator with a `parallelism` of its own is not chained to it"
                             : "");
    if (job->state > JOB_RUNNING || job->is_stop_wanted)
        return error_set(error, ERROR_FAILED, "cannot scale '%s': '%s' is not running", named->name,
                         graph->name);
    if (job->rescale_count == MAX_QUEUED_RESCALES)
        return error_set(error, ERROR_FAILED, "%d requests to scale '%s' are waiting already",
                         MAX_QUEUED_RESCALES, graph->name);
    return 0;
}

int job_scale(struct job *job, int64_t now_ns, const char *operator_name, uint32_t parallelism,
              uint64_t ticket, struct error *error)
{
    uint32_t index;
    int status = find_operator(job->graph, operator_name, &index, error);
    if (status || (status = check_request(job, index, parallelism, error)))
        return status;
    rescales_enqueue(job,
                     (struct rescale){.stage = job->graph->operators[index]->stage,
                                      .operator_index = index,
                                      .parallelism = parallelism,
                                      .ticket = ticket},
                     "asked for by `spate scale`");
    job_remember(job, false); /* it may have to wait for a barrier before its first step */
    job_advance(job, now_ns);
    return 0;
}

static void record(struct job *job, const char *kind, const struct rescale *rescale, const char *reason)
{
    job_record(job, (struct job_event){kind, job->graph->operators[rescale->operator_index]->name,
                                       rescale->old_parallelism, rescale->parallelism, reason});
}

static void end_first(struct job *job, struct error *error)
{
    struct rescale rescale = job->rescales[0];
    ARRAY_REMOVE(job->rescales, job->rescale_count, 0);
    struct job_stage *stage = &job->stages[rescale.stage];
    if (!rescale.has_begun)
        rescale.old_parallelism = stage->task_count;
    if (error) {
        record(job, "scale-refused", &rescale, error->message);
        error_prefix(error, "cannot scale '%s' to %u", job->graph->operators[rescale.operator_index]->name,
                     rescale.parallelism);
    } else if (rescale.parallelism != rescale.old_parallelism) {
        record(job, rescale.parallelism > rescale.old_parallelism ? "scale-out" : "scale-in", &rescale,
               rescale.reason);
    }
    if (stage->policy.is_on)
        scaler_rest(&stage->scaler, &stage->policy, job->now_ns);
    job_remember(job, false);
    if (rescale.ticket)
        job->host.answer(job->host.context, rescale.ticket, error);
}

void rescales_abandon(struct job *job)
{
    while (job->rescale_count > 0) {
        struct error error;
        error_format(&error, ERROR_FAILED, "the topology is ending");
        end_first(job, &error);
    }
}

/* The oldest tasks stay, and get the groups that do not divide evenly, as they did at the start. */
static uint32_t quota_of(const struct job *job, uint32_t position, uint32_t parallelism)
{
    uint32_t groups = job->graph->key_groups;
    return position < parallelism ? groups / parallelism + (position < groups % parallelism) : 0;
}

static int64_t surplus(const struct job *job, const struct rescale *rescale, uint32_t position)
{
    const struct job_stage *stage = &job->stages[rescale->stage];
    uint32_t held = position < stage->task_count ? stage->tasks[position]->group_count : 0;
    return (int64_t)held - quota_of(job, position, rescale->parallelism);
}

static uint32_t groups_per_step(const struct job *job, const struct job_task *giver)
{
    uint64_t bytes = 1;
    for (uint32_t i = 0; i < job->stages[giver->stage].operator_count; i++)
        bytes += giver->load.operators[i].state_bytes;
    return (uint32_t)CLAMP((uint64_t)STEP_BYTES * giver->group_count / bytes, 1, giver->group_count);
}

/* Prefers the groups that a fresh start would give the receiver, which keeps a spout's splits spread evenly.
 */
static uint32_t *choose_groups(const struct job *job, const struct rescale *rescale,
                               const struct job_task *giver, uint32_t receiver_position, uint32_t count)
{
    const uint32_t *owners = job->stages[rescale->stage].owners;
    uint32_t *groups = memory_new(count, sizeof *groups), chosen = 0;
    for (uint32_t group = receiver_position; group < job->graph->key_groups && chosen < count;
         group += rescale->parallelism) {
        if (owners[group] == giver->id)
            groups[chosen++] = group;
    }
    for (uint32_t group = job->graph->key_groups; group-- > 0 && chosen < count;) {
        if (owners[group] == giver->id && group % rescale->parallelism != receiver_position)
            groups[chosen++] = group;
    }
    return groups;
}

/* From the task with the most groups to spare to the one that lacks most. New tasks are added first, so that
 * they all start to help early. Returns false when the stage is as it should be; a step may have to wait. */
static bool begin_next_step(struct job *job, const struct rescale *rescale)
{
    const struct job_stage *stage = &job->stages[rescale->stage];
    uint32_t from = 0, to = 0;
    for (uint32_t position = 1; position < stage->task_count; position++) {
        if (surplus(job, rescale, position) >= surplus(job, rescale, from))
            from = position;
        if (surplus(job, rescale, position) < surplus(job, rescale, to))
            to = position;
    }
    if (stage->task_count < rescale->parallelism)
        to = stage->task_count;
    int64_t spare = surplus(job, rescale, from), lacking = -surplus(job, rescale, to);
    if (spare <= 0)
        return false;
    struct job_task *giver = stage->tasks[from];
    uint32_t most = groups_per_step(job, giver), count = (uint32_t)MIN_OF(MIN_OF(spare, lacking), most);
    if (barriers_let_step_begin(job, count == giver->group_count))
        step_begin(job, giver, to < stage->task_count ? stage->tasks[to] : NULL,
                   choose_groups(job, rescale, giver, to, count), count);
    return true;
}

void rescales_advance(struct job *job)
{
    while (job->rescale_count > 0 && job->state == JOB_RUNNING) {
        struct rescale *rescale = &job->rescales[0];
        struct error error;
        enum step_result result = job->step.phase == STEP_NONE ? STEP_DONE : step_advance(job, &error);
        if (result == STEP_REFUSED) {
            end_first(job, &error);
            continue;
        }
        if (result == STEP_PENDING || !runners_settle(job) || job->is_stop_wanted)
            return;
        if (!rescale->has_begun) {
            rescale->has_begun = true;
            rescale->old_parallelism = job->stages[rescale->stage].task_count;
        }
        if (begin_next_step(job, rescale))
            return;
        end_first(job, NULL);
    }
}

static bool is_rescaling(const struct job *job, uint32_t stage)
{
    for (uint32_t i = 0; i < job->rescale_count; i++) {
        if (job->rescales[i].stage == stage)
            return true;
    }
    return false;
}

void rescales_consult_scalers(struct job *job)
{
    for (uint32_t index = 0; index < job->graph->n_stages; index++) {
        const struct scale_policy *policy =
            job->stages[index].policy.is_on ? &job->stages[index].policy : NULL;
        struct job_stage *stage = &job->stages[index];
        struct stage_load load;
        if (!policy || is_rescaling(job, index) || !load_of_stage(job, index, &load))
            continue;
        struct scale_decision decision = scaler_observe(&stage->scaler, policy, &load, job->now_ns);
        struct rescale rescale = {.stage = index,
                                  .operator_index = stage->operators[0],
                                  .parallelism = decision.parallelism,
                                  .old_parallelism = stage->task_count};
        if (decision.kind == DECIDE_SCALE)
            rescales_enqueue(job, rescale, decision.reason);
        else if (decision.kind == DECIDE_AT_LIMIT)
            record(job, "scale-refused", &rescale, decision.reason);
    }
}
