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
    }
    free(job->stages);
    free(job->task_of_id);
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
    }
    uint32_t index = 0;
    while (stage->tasks[index] != task)
        index++;
    ARRAY_REMOVE(stage->tasks, stage->task_count, index);
    task_heard(job, task, task->awaited);
    job->unfinished_tasks -= !task->has_finished;
    job->task_of_id[task->id] = NULL;
    free(task->load.operators);
    free(task->worker);
    free(task);
}

static int place_stage(struct job *job, uint32_t index, struct error *error)
{
    struct job_stage *stage = &job->stages[index];
    uint32_t parallelism = job->graph->stages[index]->parallelism;
    for (uint32_t i = 0; i < parallelism; i++) {
        const char *worker = job->host.place(job->host.context, index, error);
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
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++) {
        int status = place_stage(job, stage, error);
        if (status) {
            remove_all_tasks(job);
            return status;
        }
    }
    return 0;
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

static uint32_t count_tasks(const struct job *job, const char *worker, uint32_t only_stage)
{
    uint32_t count = 0;
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++) {
        if (only_stage != JOB_ANY_STAGE && only_stage != stage)
            continue;
        for (uint32_t i = 0; i < job->stages[stage].task_count; i++)
            count += strcmp(job->stages[stage].tasks[i]->worker, worker) == 0;
    }
    return count;
}

bool tasks_are_on(const struct job *job, const char *worker)
{
    return count_tasks(job, worker, JOB_ANY_STAGE) > 0;
}

uint32_t job_task_count(const struct job *job, const char *worker, uint32_t stage)
{
    return job->state > JOB_STOPPING ? 0 : count_tasks(job, worker, stage);
}
