/* The physical topology: which tasks there are, where they run, and which key groups each owns. */
#include <string.h>

#include "coordinator/job/internal.h"

void stages_init(struct job *job)
{
    const Spate__Graph *graph = job->graph;
    job->stages = memory_new(graph->n_stages, sizeof *job->stages);
    for (uint32_t i = 0; i < graph->n_operators; i++) {
        struct job_stage *stage = &job->stages[graph->operators[i]->stage];
        *ARRAY_PUSH(stage->operators, stage->operator_count) = i;
    }
    for (struct job_stage *stage = job->stages; stage < job->stages + graph->n_stages; stage++) {
        stage->owners = memory_new(graph->key_groups, sizeof *stage->owners);
        stage->retired = memory_new(stage->operator_count, sizeof *stage->retired);
    }
}

static void remove_all_tasks(struct job *job)
{
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        if (job->task_of_id[id])
            task_remove(job, job->task_of_id[id]);
    }
}

void stages_fini(struct job *job)
{
    remove_all_tasks(job);
    for (struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        free(stage->operators);
        free(stage->tasks);
        free(stage->owners);
        free(stage->retired);
        free(stage->weights);
    }
    free(job->stages);
    free(job->task_of_id);
}

static struct operator_counts saved_counts(const Spate__Checkpoint__Operator *saved)
{
    struct operator_counts counts = {
        saved->rows_in, saved->rows_out, saved->rejected, saved->late, 0, {0}, NULL};
    metric_sums_read(&counts.metrics, saved->metrics, saved->n_metrics);
    return counts;
}

struct operator_counts stage_counts(const struct job *job, const struct job_stage *stage, uint32_t member)
{
    /* These hold even if a runner is lost before its last metrics. */
    if (job->has_ended_at_checkpoint && job->checkpoints.latest) {
        const Spate__Checkpoint__Operator *saved =
            job->checkpoints.latest->operators[stage->operators[member]];
        return saved_counts(saved);
    }
    struct operator_counts total = stage->retired[member];
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct operator_counts *counts = &stage->tasks[i]->load.operators[member];
        total.rows_in += counts->rows_in;
        total.rows_out += counts->rows_out;
        total.rejected += counts->rejected;
        total.late += counts->late;
        metric_sums_add(&total.metrics, &counts->metrics);
    }
    return total;
}

struct job_task *task_add(struct job *job, uint32_t stage_index, const char *worker)
{
    struct job_stage *stage = &job->stages[stage_index];
    struct job_task *task = memory_new(1, sizeof *task);
    *task = (struct job_task){.id = job->task_id_count, .stage = stage_index, .worker = string_copy(worker)};
    task->load.watermark = INT64_MIN;
    task->load.operators = memory_new(stage->operator_count, sizeof *task->load.operators);
    *ARRAY_PUSH(job->task_of_id, job->task_id_count) = task;
    *ARRAY_PUSH(stage->tasks, stage->task_count) = task;
    job->unfinished_tasks++;
    return task;
}

void task_remove(struct job *job, struct job_task *task)
{
    struct job_stage *stage = &job->stages[task->stage];
    for (uint32_t i = 0; i < stage->operator_count; i++) {
        stage->retired[i].rows_in += task->load.operators[i].rows_in;
        stage->retired[i].rows_out += task->load.operators[i].rows_out;
        stage->retired[i].rejected += task->load.operators[i].rejected;
        stage->retired[i].late += task->load.operators[i].late;
        metric_sums_add(&stage->retired[i].metrics, &task->load.operators[i].metrics);
        metric_sums_drop_gauges(&stage->retired[i].metrics);
    }
    uint32_t index = 0;
    while (stage->tasks[index] != task)
        index++;
    ARRAY_REMOVE(stage->tasks, stage->task_count, index);
    task_heard(job, task, task->awaited);
    job->unfinished_tasks -= !task->has_finished;
    job->task_of_id[task->id] = NULL;
    protobuf_free(task->saved);
    load_reset(job, task);
    free(task->load.operators);
    free(task->worker);
    free(task);
}

void job_explain_home(const struct job *job, uint32_t index, struct error *error)
{
    const struct job_stage *stage = &job->stages[index];
    const Spate__Graph__Stage *shape = job->graph->stages[index];
    error_format(error, ERROR_NO_PLACEMENT, "'%s' needs worker '%s', which has %s",
                 job->graph->operators[stage->operators[0]]->name, seat_worker(stage->tasks[0]->worker).text,
                 shape->n_paths ? shape->paths[0]->path : "files");
}

enum room tasks_confirm_room(struct job *job, uint32_t stage, const char *wanted, struct error *reason)
{
    return job->host.confirm_room ? job->host.confirm_room(job->host.context, stage, wanted, reason)
                                  : ROOM_FOUND;
}

int tasks_admit(struct job *job, struct error *error)
{
    return job->host.admit ? job->host.admit(job->host.context, error) : 0;
}

const char *tasks_choose_worker(struct job *job, uint32_t stage, const char *preferred, struct error *error)
{
    const Spate__Graph__Stage *shape = job->graph->stages[stage];
    const char *home =
        shape->is_pinned && job->stages[stage].task_count ? job->stages[stage].tasks[0]->worker : NULL;
    const char *worker = job->host.place(job->host.context, stage, home ? home : preferred, error);
    if (!home || (worker && seat_is_on(worker, home)))
        return worker;
    job_explain_home(job, stage, error);
    return NULL;
}

static const Spate__Checkpoint__Operator *saved_head(const struct job *job, uint32_t stage,
                                                     const Spate__Checkpoint *checkpoint)
{
    return checkpoint ? checkpoint->operators[job->stages[stage].operators[0]] : NULL;
}

/* A stage that scales by itself goes on with as many tasks as it had. */
uint32_t job_first_parallelism(const struct job *job, uint32_t stage, const Spate__Checkpoint *checkpoint)
{
    const struct scale_policy *policy = &job->stages[stage].policy;
    const Spate__Checkpoint__Operator *saved = saved_head(job, stage, checkpoint);
    return saved && policy->is_on ? CLAMP(saved->parallelism, policy->minimum, policy->maximum)
                                  : job->graph->stages[stage]->parallelism;
}

static int place_stage(struct job *job, uint32_t index, struct error *error)
{
    struct job_stage *stage = &job->stages[index];
    uint32_t parallelism = job_first_parallelism(job, index, job->checkpoints.latest);
    const Spate__Checkpoint__Operator *saved = saved_head(job, index, job->checkpoints.latest);
    for (uint32_t i = 0; i < parallelism; i++) {
        const char *worker = tasks_choose_worker(job, index, saved && i == 0 ? saved->worker : NULL, error);
        if (!worker)
            return ERROR_NO_PLACEMENT;
        struct job_task *task = task_add(job, index, worker);
        /* In turns, so that splits with consecutive numbers spread evenly. */
        for (uint32_t group = i; group < job->graph->key_groups; group += parallelism) {
            stage->owners[group] = task->id;
            task->group_count++;
        }
    }
    return 0;
}

int tasks_place_all(struct job *job, struct error *error)
{
    int status = 0;
    for (uint32_t stage = 0; stage < job->graph->n_stages && status == 0; stage++)
        status = place_stage(job, stage, error);
    if (status || (status = tasks_admit(job, error)))
        remove_all_tasks(job);
    return status;
}

static void reset_stage(struct job *job, struct job_stage *stage)
{
    for (uint32_t i = stage->task_count; i-- > 0;) {
        struct job_task *task = stage->tasks[i];
        task_heard(job, task, task->awaited);
        job->unfinished_tasks += task->has_finished;
        task->has_finished = false;
        task->exhaustion = (struct exhaustion){0};
        load_reset(job, task);
    }
    const Spate__Checkpoint *checkpoint = job->checkpoints.latest;
    for (uint32_t member = 0; member < stage->operator_count; member++) {
        const Spate__Checkpoint__Operator *saved = checkpoint && checkpoint->run == job->run
                                                       ? checkpoint->operators[stage->operators[member]]
                                                       : NULL;
        stage->retired[member] = saved ? saved_counts(saved) : (struct operator_counts){0};
        metric_sums_drop_gauges(&stage->retired[member].metrics);
    }
}

void tasks_reset(struct job *job)
{
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++)
        reset_stage(job, &job->stages[stage]);
}

static struct job_task *task_of(const struct job *job, uint32_t id)
{
    return id < job->task_id_count ? job->task_of_id[id] : NULL;
}

/* A checkpoint does not care which task had a group. */
static void complete_move(struct job *job, const struct rescale *move)
{
    struct job_task *giver = task_of(job, move->moving_task), *heir = task_of(job, move->heir);
    if (!move->heir || !giver || !heir || heir->stage != giver->stage || heir->group_count == 0)
        return;
    uint32_t *owners = job->stages[giver->stage].owners;
    for (uint32_t group = 0; group < job->graph->key_groups; group++)
        owners[group] = owners[group] == giver->id ? heir->id : owners[group];
    heir->group_count += giver->group_count;
    giver->group_count = 0;
}

void tasks_drop_spares(struct job *job)
{
    if (job->rescale_count > 0 && job->rescales[0].is_move)
        complete_move(job, &job->rescales[0]);
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        if (job->task_of_id[id] && job->task_of_id[id]->group_count == 0)
            task_remove(job, job->task_of_id[id]);
    }
}

static int place_again(struct job *job, struct job_task *task, struct error *error)
{
    bool may_move = job->recovery.accepts_loss && task == job->stages[task->stage].tasks[0];
    const char *worker = may_move ? job->host.place(job->host.context, task->stage, task->worker, error)
                                  : tasks_choose_worker(job, task->stage, task->worker, error);
    if (!worker)
        return ERROR_NO_PLACEMENT;
    char *copy = string_copy(worker);
    free(task->worker);
    task->worker = copy;
    return 0;
}

int tasks_place_again(struct job *job, struct error *error)
{
    /* Pinned stages first, so that nothing is moved for an attempt that cannot begin. */
    for (int pinned = 1; pinned >= 0; pinned--) {
        for (uint32_t id = 0; id < job->task_id_count; id++) {
            struct job_task *task = job->task_of_id[id];
            if (task && !job->graph->stages[task->stage]->is_pinned == !pinned &&
                place_again(job, task, error))
                return ERROR_NO_PLACEMENT;
        }
    }
    return tasks_admit(job, error);
}

static bool is_exhausted(const struct job_stage *stage)
{
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        if (!task->has_finished && task->exhaustion.exhausted_before_step <= task->exhaustion.installed_step)
            return false;
    }
    return true;
}

void tasks_finish_exhausted_spouts(struct job *job)
{
    for (uint32_t index = 0; index < job->graph->n_stages; index++) {
        const struct job_stage *stage = &job->stages[index];
        bool is_stepping = job->step.phase != STEP_NONE && job->step.message.stage == index;
        if (job->graph->stages[index]->n_inputs > 0 || is_stepping || !is_exhausted(stage))
            continue;
        for (uint32_t i = 0; i < stage->task_count; i++) {
            struct job_task *task = stage->tasks[i];
            if (!task->has_finished && !task->exhaustion.may_finish)
                order_task(job, task, (Spate__Order){.kind = SPATE__ORDER__KIND__FINISH}, 0);
            task->exhaustion.may_finish = true;
        }
    }
}

/* A worker speaks only for the tasks that were placed on it. */
struct job_task *task_find(const struct job *job, uint32_t id, const char *worker)
{
    struct job_task *task = id < job->task_id_count ? job->task_of_id[id] : NULL;
    return task && strcmp(task->worker, worker) == 0 ? task : NULL;
}

void task_await(struct job *job, struct job_task *task, uint32_t reports)
{
    job->awaited_tasks += !task->awaited && reports;
    task->awaited |= reports;
}

void task_heard(struct job *job, struct job_task *task, uint32_t reports)
{
    job->awaited_tasks -= task->awaited && !(task->awaited & ~reports);
    task->awaited &= ~reports;
}

bool tasks_are_in(const struct job *job, const char *seat)
{
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        if (job->task_of_id[id] && strcmp(job->task_of_id[id]->worker, seat) == 0)
            return true;
    }
    return false;
}

uint32_t job_task_count(const struct job *job, const char *worker, uint32_t only_stage)
{
    uint32_t count = 0;
    for (uint32_t stage = 0; stage < job->graph->n_stages && job->state <= JOB_STOPPING; stage++) {
        if (only_stage != JOB_ANY_STAGE && only_stage != stage)
            continue;
        for (uint32_t i = 0; i < job->stages[stage].task_count; i++)
            count += seat_is_on(job->stages[stage].tasks[i]->worker, worker);
    }
    return count;
}

struct job_place *job_places(const struct job *job, uint32_t *count)
{
    bool is_moving = job->state == JOB_RUNNING && job->rescale_count > 0 && job->rescales[0].is_move;
    struct job_place *places = NULL;
    *count = 0;
    for (uint32_t stage = 0; stage < job->graph->n_stages && job->state <= JOB_STOPPING; stage++) {
        for (uint32_t i = 0; i < job->stages[stage].task_count; i++) {
            const struct job_task *task = job->stages[stage].tasks[i];
            *ARRAY_PUSH(places, *count) = (struct job_place){
                stage, task->worker, is_moving && task->id == job->rescales[0].moving_task};
        }
    }
    return places;
}
