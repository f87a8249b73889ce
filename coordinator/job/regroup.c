/* Plans where each key group of a stage goes, and cuts that into steps. A plan lasts for one attempt, and is
 * not stored: another is made from wherever the groups have got to. */
#include "coordinator/job/internal.h"

enum {
    STEP_BYTES = 4 << 20 /* or one group, if that is more; it bounds how long any row is parked */
};

#define NO_TASK UINT32_MAX

void regroup_fini(struct regrouping *plan)
{
    free(plan->seats);
    free(plan->goals);
    *plan = (struct regrouping){0};
}

void regroup_positions(const struct job *job, struct job_task *const *tasks, uint32_t count,
                       const uint32_t *owners, uint32_t *positions)
{
    uint32_t *position_after = memory_new(job->task_id_count, sizeof *position_after);
    for (uint32_t i = 0; i < count; i++)
        position_after[tasks[i]->id] = i + 1;
    for (uint32_t group = 0; group < job->graph->key_groups; group++)
        positions[group] =
            position_after[owners[group]] ? position_after[owners[group]] - 1 : BALANCE_HOMELESS;
    free(position_after);
}

/* The first `count` seats are those tasks', and any others are for tasks to come. */
static void begin_plan(struct job *job, uint32_t stage, struct job_task *const *tasks, uint32_t count,
                       uint32_t seat_count)
{
    struct regrouping *plan = &job->regrouping;
    regroup_fini(plan);
    *plan = (struct regrouping){.stage = stage,
                                .seats = memory_new(seat_count, sizeof *plan->seats),
                                .seat_count = seat_count,
                                .goals = memory_new(job->graph->key_groups, sizeof *plan->goals)};
    for (uint32_t seat = 0; seat < seat_count; seat++)
        plan->seats[seat] = seat < count ? tasks[seat]->id : NO_TASK;
    regroup_positions(job, tasks, count, job->stages[stage].owners, plan->goals);
}

/* Leaves the tasks that stay at the front, oldest first. */
static void drop_retirees(const struct job *job, struct job_task **tasks, uint32_t count, uint32_t staying)
{
    double *reliefs = memory_new(count, sizeof *reliefs);
    for (uint32_t i = 0; job->host.relief && count > staying && i < count; i++)
        reliefs[i] = job->host.relief(job->host.context, tasks[i]->worker);
    for (; count > staying; count--) {
        uint32_t retiree = 0;
        for (uint32_t i = 1; i < count; i++)
            retiree = reliefs[i] >= reliefs[retiree] ? i : retiree;
        memory_close_gap(tasks, count, retiree, sizeof *tasks);
        memory_close_gap(reliefs, count, retiree, sizeof *reliefs);
    }
    free(reliefs);
}

void regroup_plan_scale(struct job *job, const struct rescale *rescale)
{
    const struct job_stage *stage = &job->stages[rescale->stage];
    struct job_task **tasks = memory_copy(stage->tasks, stage->task_count * sizeof *tasks);
    uint32_t staying = MIN_OF(stage->task_count, rescale->parallelism);
    drop_retirees(job, tasks, stage->task_count, staying);
    begin_plan(job, rescale->stage, tasks, staying, rescale->parallelism);
    free(tasks);
    balance_groups(&(struct balance){job->graph->key_groups, rescale->parallelism,
                                     rescale->ignores_weights ? NULL : stage->weights,
                                     job->regrouping.goals});
}

void regroup_plan_move(struct job *job, const struct job_task *task, const struct job_task *heir)
{
    const struct job_stage *stage = &job->stages[task->stage];
    struct job_task **tasks = memory_new(stage->task_count, sizeof *tasks);
    uint32_t count = 0, heir_seat = NO_TASK;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        heir_seat = stage->tasks[i] == heir ? count : heir_seat;
        if (stage->tasks[i] != task)
            tasks[count++] = stage->tasks[i];
    }
    begin_plan(job, task->stage, tasks, count, count + !heir);
    free(tasks);
    for (uint32_t group = 0; group < job->graph->key_groups; group++) {
        if (job->regrouping.goals[group] == BALANCE_HOMELESS)
            job->regrouping.goals[group] = heir ? heir_seat : count;
    }
}

static bool stays(const struct regrouping *plan, const struct job_task *task)
{
    for (uint32_t seat = 0; seat < plan->seat_count; seat++) {
        if (plan->seats[seat] == task->id)
            return true;
    }
    return false;
}

/* A task that gave its last group away would retire. */
static uint32_t groups_to_spare(const struct regrouping *plan, const struct job_task *task)
{
    return task->group_count - stays(plan, task);
}

/* A group for a new task if there is any, so that all start to help early; or key_groups. */
static uint32_t next_group(const struct job *job)
{
    const struct regrouping *plan = &job->regrouping;
    const uint32_t *owners = job->stages[plan->stage].owners;
    uint32_t found = job->graph->key_groups;
    for (uint32_t group = 0; group < job->graph->key_groups; group++) {
        uint32_t goal = plan->seats[plan->goals[group]];
        bool is_better = found == job->graph->key_groups || goal == NO_TASK;
        if (goal == owners[group] || !is_better || groups_to_spare(plan, job->task_of_id[owners[group]]) == 0)
            continue;
        if (goal == NO_TASK)
            return group;
        found = group;
    }
    return found;
}

static uint32_t groups_per_step(const struct job *job, const struct job_task *giver)
{
    /* No checkpoint may find two tasks where there can be only one. */
    if (job->graph->stages[giver->stage]->single_task_reason)
        return giver->group_count;
    uint64_t count = (uint64_t)STEP_BYTES * giver->group_count / (load_state_bytes(job, giver) + 1);
    return (uint32_t)CLAMP(count, 1, groups_to_spare(&job->regrouping, giver));
}

/* Returns whether there is room for a new task. */
static bool has_room(struct job *job, const char *wanted, struct error *refusal)
{
    const struct job_stage *stage = &job->stages[job->regrouping.stage];
    if (job->graph->stages[job->regrouping.stage]->is_pinned)
        wanted = stage->tasks[0]->worker;
    struct error reason = {0};
    enum room room = job->host.seek_room
                         ? job->host.seek_room(job->host.context, job->regrouping.stage, wanted, &reason)
                         : ROOM_FOUND;
    if (room == ROOM_NONE)
        error_format(refusal, ERROR_NO_PLACEMENT, "%s", reason.message);
    return room == ROOM_FOUND;
}

enum step_result regroup_begin_step(struct job *job, const char *wanted, struct error *refusal)
{
    struct regrouping *plan = &job->regrouping;
    const uint32_t *owners = job->stages[plan->stage].owners;
    uint32_t first = next_group(job);
    if (first == job->graph->key_groups)
        return STEP_DONE;
    struct job_task *giver = job->task_of_id[owners[first]];
    uint32_t seat = plan->goals[first], most = groups_per_step(job, giver);
    uint32_t *groups = memory_new(most, sizeof *groups), count = 0;
    for (uint32_t group = first; group < job->graph->key_groups && count < most; group++) {
        if (owners[group] == giver->id && plan->goals[group] == seat)
            groups[count++] = group;
    }
    struct job_task *receiver = plan->seats[seat] == NO_TASK ? NULL : job->task_of_id[plan->seats[seat]];
    refusal->code = ERROR_NONE;
    if (!barriers_let_step_begin(job, count == giver->group_count) ||
        (!receiver && !has_room(job, wanted, refusal))) {
        free(groups);
        return refusal->code ? STEP_REFUSED : STEP_PENDING;
    }
    plan->seats[seat] = receiver ? receiver->id : job->task_id_count;
    step_begin(job, giver, receiver, groups, count);
    return STEP_PENDING;
}
