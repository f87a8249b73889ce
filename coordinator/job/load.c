/* Turns the totals that tasks report into rates. */
#include <math.h>

#include "coordinator/job/internal.h"

#define SMOOTHING_NS (500 * MILLISECOND_NS)

/* Shorter samples, such as the one that comes with a report, say little. */
#define MIN_SAMPLE_NS (100 * MILLISECOND_NS)

/* A spout that keeps up still has this much waiting between its turns. */
#define HARMLESS_BACKLOG_SECONDS 0.25
enum {
    HARMLESS_BACKLOG_ROWS = 10
};

static void smooth(double *average, double sample, double weight)
{
    *average += (sample - *average) * weight;
}

static double share(int64_t part_ns, double whole_ns)
{
    return CLAMP((double)part_ns / whole_ns, 0, 1);
}

static void update_rates(struct task_load *load, const Spate__TaskMetrics *metrics)
{
    if (metrics->busy_ns < load->busy_ns || metrics->blocked_ns < load->blocked_ns ||
        metrics->elapsed_ns < load->elapsed_ns + MIN_SAMPLE_NS)
        return;
    double sample_ns = (double)(metrics->elapsed_ns - load->elapsed_ns);
    double weight = load->is_measured ? 1 - exp(-sample_ns / SMOOTHING_NS) : 1;
    uint64_t rows = metrics->operators[0]->rows_out;
    smooth(&load->busy, share(metrics->busy_ns - load->busy_ns, sample_ns), weight);
    smooth(&load->blocked, share(metrics->blocked_ns - load->blocked_ns, sample_ns), weight);
    smooth(&load->rows_per_second, (double)(rows - load->rows) * SECOND_NS / sample_ns, weight);
    load->is_measured = true;
    load->elapsed_ns = metrics->elapsed_ns;
    load->busy_ns = metrics->busy_ns;
    load->blocked_ns = metrics->blocked_ns;
    load->rows = rows;
}

void load_update(struct job *job, struct job_task *task, const Spate__TaskMetrics *metrics)
{
    if (metrics->n_operators != job->stages[task->stage].operator_count)
        return;
    update_rates(&task->load, metrics);
    task->load.backlog = metrics->backlog;
    task->load.watermark = metrics->has_watermark ? metrics->watermark : INT64_MIN;
    for (size_t i = 0; i < metrics->n_operators; i++) {
        const Spate__TaskMetrics__Operator *counts = metrics->operators[i];
        const struct operator_counts *known = &task->load.operators[i];
        job->checkpoints.has_moved |=
            counts->rows_in != known->rows_in || counts->rows_out != known->rows_out ||
            counts->rejected != known->rejected || counts->state_bytes != known->state_bytes;
        task->load.operators[i] = (struct operator_counts){
            counts->rows_in, counts->rows_out, counts->rejected, counts->late, counts->state_bytes, {0}};
        metric_sums_read(&task->load.operators[i].metrics, counts->metrics, counts->n_metrics);
    }
}

static bool has_backlog(const struct job_stage *stage)
{
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct task_load *load = &stage->tasks[i]->load;
        if ((double)load->backlog > load->rows_per_second * HARMLESS_BACKLOG_SECONDS + HARMLESS_BACKLOG_ROWS)
            return true;
    }
    return false;
}

static bool is_behind(const struct job *job, uint32_t stage)
{
    /* Inputs come before their readers, so one pass backwards finds every stage that feeds this one. */
    bool *feeds = memory_new(stage + 1, sizeof *feeds);
    feeds[stage] = true;
    bool found = false;
    for (uint32_t index = stage + 1; index-- > 0 && !found;) {
        const Spate__Graph__Stage *shape = job->graph->stages[index];
        for (size_t i = 0; feeds[index] && i < shape->n_inputs; i++)
            feeds[shape->inputs[i]] = true;
        found = feeds[index] && has_backlog(&job->stages[index]);
    }
    free(feeds);
    return found;
}

bool load_of_stage(const struct job *job, uint32_t index, struct stage_load *load)
{
    const struct job_stage *stage = &job->stages[index];
    *load = (struct stage_load){.parallelism = stage->task_count, .is_behind = is_behind(job, index)};
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        if (!task->load.is_measured || task->has_finished)
            return false;
        load->busiest = MAX_OF(load->busiest, task->load.busy);
        load->total += task->load.busy;
    }
    return true;
}
