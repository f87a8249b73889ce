/* How a stage's load divides among its key groups, from the samples of its tasks. */
#include <math.h>

#include "coordinator/job/internal.h"

/* Every group counts for something, so that idle ones, with their state, do not pile up in one task. */
#define EVEN_SHARE 0.1

/* Differences among groups count only where they are this many times what sampling alone would give. */
#define SIGNIFICANCE 1.5

/* Below this, a task's time goes on batches rather than rows, and its rows tell its load better. */
#define TELLING_BUSY 0.5

/* Tasks whose loads are this close count as even. */
#define EVEN_RATIO 1.1

enum {
    MIN_SAMPLES = 200
};

void spread_update(const struct job *job, struct job_task *task, const Spate__TaskMetrics__Spread *spread)
{
    bool fits = spread->n_groups == spread->n_shares && spread->samples >= 0;
    for (size_t i = 0; fits && i < spread->n_groups; i++)
        fits = spread->groups[i] < job->graph->key_groups && spread->shares[i] >= 0 && spread->shares[i] <= 1;
    for (size_t i = 0; fits && i < spread->n_hot_keys; i++)
        fits = spread->hot_keys[i]->share >= 0 && spread->hot_keys[i]->share <= 1;
    protobuf_free(task->load.spread);
    task->load.spread = fits ? protobuf_copy(&spread->base) : NULL;
}

static double stage_rate(const struct job_stage *stage)
{
    double rate = 0;
    for (uint32_t i = 0; i < stage->task_count; i++)
        rate += stage->tasks[i]->load.recent.rows;
    return rate;
}

double spread_share_of_key(const struct job *job, const struct job_task *task,
                           const Spate__TaskMetrics__HotKey *key)
{
    double rate = stage_rate(&job->stages[task->stage]);
    return rate > 0 ? key->share * task->load.recent.rows / rate : 0;
}

/* How much of the differences among a task's groups is real, from 0 to 1. */
static double credibility(const struct job_task *task)
{
    const Spate__TaskMetrics__Spread *spread = task->load.spread;
    if (!spread || spread->samples < 1 || task->group_count == 0)
        return 0;
    double even = 1.0 / task->group_count, scatter = -even;
    for (size_t i = 0; i < spread->n_shares; i++)
        scatter += (double)spread->shares[i] * spread->shares[i];
    double noise = (1 - even) / spread->samples;
    return scatter > SIGNIFICANCE * noise ? 1 - noise / scatter : 0;
}

static bool is_worth_weighing(const struct job_stage *stage, bool *goes_by_busy)
{
    double samples = 0, least = INFINITY, most = 0;
    bool is_uneven = false;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        samples += task->load.spread ? task->load.spread->samples : 0;
        is_uneven |= credibility(task) > 0;
        *goes_by_busy |= task->load.recent.busy > TELLING_BUSY;
    }
    for (uint32_t i = 0; *goes_by_busy && i < stage->task_count; i++) {
        double each = stage->tasks[i]->load.recent.busy / stage->tasks[i]->group_count;
        least = MIN_OF(least, each);
        most = MAX_OF(most, each);
    }
    return samples >= MIN_SAMPLES && (is_uneven || most > least * EVEN_RATIO);
}

static double weigh_tasks(const struct job *job, const struct job_stage *stage, bool goes_by_busy, double *weights)
{
    double *base_of_task = memory_new(job->task_id_count, sizeof *base_of_task), total = 0;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        const Spate__TaskMetrics__Spread *spread = task->load.spread;
        double load = goes_by_busy ? task->load.recent.busy : task->load.recent.rows, real = credibility(task);
        base_of_task[task->id] = load * (1 - real) / task->group_count;
        for (size_t at = 0; real > 0 && at < spread->n_groups; at++) {
            if (stage->owners[spread->groups[at]] == task->id)
                weights[spread->groups[at]] = load * real * spread->shares[at];
        }
    }
    for (uint32_t group = 0; group < job->graph->key_groups; group++)
        total += weights[group] += base_of_task[stage->owners[group]];
    free(base_of_task);
    return total;
}

void spread_weigh(const struct job *job, struct job_stage *stage)
{
    uint32_t count = job->graph->key_groups;
    bool goes_by_busy = false;
    free(stage->weights);
    stage->weights = NULL;
    stage->hottest_share = 0;
    if (!is_worth_weighing(stage, &goes_by_busy))
        return;
    double *weights = memory_new(count, sizeof *weights);
    double total = weigh_tasks(job, stage, goes_by_busy, weights);
    if (total <= 0) {
        free(weights);
        return;
    }
    for (uint32_t group = 0; group < count; group++) {
        if (weights[group] / total > stage->hottest_share) {
            stage->hottest_share = weights[group] / total;
            stage->hottest_group = group;
        }
        weights[group] = weights[group] / total * (1 - EVEN_SHARE) + EVEN_SHARE / count;
    }
    stage->weights = weights;
}

const char *spread_name_hottest(const struct job *job, const struct job_stage *stage, struct arena *arena)
{
    const struct job_task *task = job->task_of_id[stage->owners[stage->hottest_group]];
    const Spate__TaskMetrics__Spread *spread = task->load.spread;
    for (size_t i = 0; spread && i < spread->n_hot_keys; i++) {
        if (spread->hot_keys[i]->group == stage->hottest_group)
            return arena_format(arena, "the key '%.100s' in task %u", spread->hot_keys[i]->text, task->id);
    }
    if (job->graph->stages[task->stage]->n_inputs == 0)
        return arena_format(arena, "a split in task %u", task->id);
    return arena_format(arena, "key group %u in task %u", stage->hottest_group, task->id);
}
