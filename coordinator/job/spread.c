/* How a stage's load divides among its key groups, from the samples of its tasks. */
#include <math.h>

#include "coordinator/job/internal.h"

/* Every group counts for something, so that idle ones, with their state, do not pile up in one task. */
#define EVEN_SHARE 0.1

/* A difference counts only if it is this many standard deviations of what chance would give. */
#define SIGNIFICANCE 4

/* Below this, a task's time goes on batches rather than rows, and its rows tell its load better. */
#define TELLING_BUSY 0.5

/* A task whose groups are this close to the average counts as even, however many samples there are. */
#define EVEN_MARGIN 0.05

enum {
    MIN_SAMPLES = 100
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
    return scatter > noise * (1 + SIGNIFICANCE * sqrt(2 * even)) && noise > 0 ? 1 - noise / scatter : 0;
}

struct weighing {
    bool goes_by_busy;
    double per_group; /* the average load */
};

static double samples_of(const struct job_task *task)
{
    return task->load.spread ? task->load.spread->samples : 0;
}

static double measured_load(const struct weighing *weighing, const struct job_task *task)
{
    return weighing->goes_by_busy ? task->load.lasting_busy : task->load.lasting_rows;
}

static bool stands_out(const struct weighing *weighing, const struct job_task *task)
{
    double usual = weighing->per_group * task->group_count;
    double margin = EVEN_MARGIN + SIGNIFICANCE / sqrt(MAX_OF(samples_of(task), MIN_SAMPLES));
    return fabs(measured_load(weighing, task) - usual) > usual * margin;
}

static bool is_worth_weighing(const struct job *job, const struct job_stage *stage, struct weighing *weighing)
{
    double samples = 0;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        samples += samples_of(stage->tasks[i]);
        weighing->goes_by_busy |= stage->tasks[i]->load.lasting_busy > TELLING_BUSY;
    }
    for (uint32_t i = 0; i < stage->task_count; i++)
        weighing->per_group += measured_load(weighing, stage->tasks[i]) / job->graph->key_groups;
    bool is_uneven = false;
    for (uint32_t i = 0; i < stage->task_count; i++)
        is_uneven |= credibility(stage->tasks[i]) > 0 || stands_out(weighing, stage->tasks[i]);
    return samples >= MIN_SAMPLES && weighing->per_group > 0 && is_uneven;
}

static double weigh_tasks(const struct job *job, const struct job_stage *stage,
                          const struct weighing *weighing, double *weights)
{
    double *base_of_task = memory_new(job->task_id_count, sizeof *base_of_task), total = 0;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        const Spate__TaskMetrics__Spread *spread = task->load.spread;
        double real = credibility(task);
        double load = real > 0 || stands_out(weighing, task) ? measured_load(weighing, task)
                                                             : weighing->per_group * task->group_count;
        base_of_task[task->id] = load * (1 - real) / task->group_count;
        for (size_t at = 0; real > 0 && at < spread->n_groups; at++) {
            if (stage->owners[spread->groups[at]] == task->id)
                weights[spread->groups[at]] = load * real * spread->shares[at];
        }
    }
    for (uint32_t group = 0; group < job->graph->key_groups; group++) {
        weights[group] += base_of_task[stage->owners[group]];
        total += weights[group];
    }
    free(base_of_task);
    return total;
}

void spread_weigh(const struct job *job, struct job_stage *stage)
{
    uint32_t count = job->graph->key_groups;
    struct weighing weighing = {0};
    free(stage->weights);
    stage->weights = NULL;
    stage->hottest_share = 0;
    if (!is_worth_weighing(job, stage, &weighing))
        return;
    double *weights = memory_new(count, sizeof *weights);
    double total = weigh_tasks(job, stage, &weighing, weights);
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
