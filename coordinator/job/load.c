/* Turns the totals that tasks report into rates. */
#include <math.h>

#include "coordinator/job/internal.h"

#define SMOOTHING_NS (500 * MILLISECOND_NS)
#define LASTING_NS (4 * SECOND_NS)

/* Shorter samples, such as the one that comes with a report, say little. */
#define MIN_SAMPLE_NS (100 * MILLISECOND_NS)

#define NEVER_IDLE_SHARE 0.9

static void smooth(double *average, double sample, double weight)
{
    *average += (sample - *average) * weight;
}

static struct task_totals totals_of(const Spate__TaskMetrics *metrics, bool is_spout)
{
    const Spate__TaskMetrics__Operator *first = metrics->operators[0];
    struct task_totals totals = {.elapsed_ns = (double)metrics->elapsed_ns,
                                 .busy_ns = (double)metrics->busy_ns,
                                 .blocked_ns = (double)metrics->blocked_ns,
                                 .cpu_ns = (double)metrics->cpu_ns,
                                 .latency_ns = (double)metrics->latency_ns,
                                 .batches = (double)metrics->batches,
                                 .rows = (double)(is_spout ? first->rows_out : first->rows_in),
                                 .rows_out = (double)metrics->operators[metrics->n_operators - 1]->rows_out};
    totals.rows_due = totals.rows + (double)metrics->backlog;
    return totals;
}

static struct task_rates rates_between(const struct task_totals *old, const struct task_totals *new)
{
    double sample_ns = new->elapsed_ns - old->elapsed_ns, seconds = sample_ns / SECOND_NS;
    double batches = new->batches - old->batches;
    return (struct task_rates){
        .busy = CLAMP((new->busy_ns - old->busy_ns) / sample_ns, 0, 1),
        .blocked = CLAMP((new->blocked_ns - old->blocked_ns) / sample_ns, 0, 1),
        .cpu = CLAMP((new->cpu_ns - old->cpu_ns) / sample_ns, 0, 1),
        .latency_s = batches > 0 ? MAX_OF(new->latency_ns - old->latency_ns, 0) / batches / SECOND_NS : 0,
        .rows = MAX_OF(new->rows - old->rows, 0) / seconds,
        .rows_out = MAX_OF(new->rows_out - old->rows_out, 0) / seconds,
        .arrival = (new->rows_due - old->rows_due) / seconds,
    };
}

static double weight_of(const struct task_load *load, double sample_ns)
{
    if (sample_ns < MIN_SAMPLE_NS)
        return 0;
    return load->is_measured ? 1 - exp(-sample_ns / SMOOTHING_NS) : 1;
}

static void update_rates(struct task_load *load, struct task_totals totals, double sample_ns, double weight)
{
    struct task_rates *recent = &load->recent, latest = rates_between(&load->totals, &totals);
    smooth(&recent->busy, latest.busy, weight);
    smooth(&recent->blocked, latest.blocked, weight);
    smooth(&recent->cpu, latest.cpu, weight);
    smooth(&recent->rows, latest.rows, weight);
    /* A task in the middle of a long batch has not become quick. */
    if (totals.batches > load->totals.batches || latest.busy < NEVER_IDLE_SHARE)
        smooth(&recent->latency_s, latest.latency_s, weight);
    load->lasted_ns = MIN_OF(load->lasted_ns, LASTING_NS) + sample_ns;
    smooth(&load->lasting_busy, latest.busy, sample_ns / load->lasted_ns);
    smooth(&load->lasting_rows, latest.rows, sample_ns / load->lasted_ns);
    load->latest = latest;
    load->totals = totals;
    load->knows_arrival = load->is_measured || totals.rows_due <= totals.rows;
    load->is_measured = true;
}

void load_update(struct job *job, struct job_task *task, const Spate__TaskMetrics *metrics)
{
    struct job_stage *stage = &job->stages[task->stage];
    if (metrics->n_operators != stage->operator_count)
        return;
    double sample_ns = (double)metrics->elapsed_ns - task->load.totals.elapsed_ns;
    double weight = weight_of(&task->load, sample_ns);
    if (weight > 0)
        update_rates(&task->load, totals_of(metrics, job->graph->stages[task->stage]->n_inputs == 0),
                     sample_ns, weight);
    traffic_update(job, task, metrics, sample_ns, weight);
    task->load.reported_ns = job->now_ns;
    task->load.backlog = metrics->backlog;
    task->load.open_splits = metrics->open_splits;
    stage->tells_backlog |= metrics->backlog > 0;
    task->load.watermark = metrics->has_watermark ? metrics->watermark : INT64_MIN;
    if (metrics->spread)
        spread_update(job, task, metrics->spread);
    for (size_t i = 0; i < metrics->n_operators; i++) {
        const Spate__TaskMetrics__Operator *counts = metrics->operators[i];
        const struct operator_counts *known = &task->load.operators[i];
        job->checkpoints.has_moved |=
            counts->rows_in != known->rows_in || counts->rows_out != known->rows_out ||
            counts->rejected != known->rejected || counts->state_bytes != known->state_bytes;
        protobuf_free(known->connection);
        task->load.operators[i] = (struct operator_counts){
            .rows_in = counts->rows_in,
            .rows_out = counts->rows_out,
            .rejected = counts->rejected,
            .late = counts->late,
            .state_bytes = counts->state_bytes,
            .connection = counts->connection ? protobuf_copy(&counts->connection->base) : NULL};
        metric_sums_read(&task->load.operators[i].metrics, counts->metrics, counts->n_metrics);
    }
}

void load_reset(const struct job *job, struct job_task *task)
{
    for (uint32_t i = 0; i < job->stages[task->stage].operator_count; i++) {
        protobuf_free(task->load.operators[i].connection);
        task->load.operators[i] = (struct operator_counts){0};
    }
    protobuf_free(task->load.spread);
    traffic_free(task->load.traffic);
    task->load = (struct task_load){.watermark = INT64_MIN, .operators = task->load.operators};
}

bool load_has_outage(const struct job *job, double least_blocked)
{
    for (uint32_t id = 0; id < job->task_id_count; id++) {
        const struct job_task *task = job->task_of_id[id];
        for (uint32_t i = 0; task && i < job->stages[task->stage].operator_count; i++) {
            const Spate__TaskMetrics__Connection *connection = task->load.operators[i].connection;
            if (connection && connection->outage && task->load.latest.blocked >= least_blocked)
                return true;
        }
    }
    return false;
}

uint64_t load_state_bytes(const struct job *job, const struct job_task *task)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < job->stages[task->stage].operator_count; i++)
        bytes += task->load.operators[i].state_bytes;
    return bytes;
}

/* Totals are of the latest sample, since the scaler averages them in its own way. */
static void add_task(const struct job *job, const struct job_task *task, struct stage_load *sum)
{
    const struct task_rates *latest = &task->load.latest, *recent = &task->load.recent;
    double bytes = (double)load_state_bytes(job, task), backlog = (double)task->load.backlog;
    const double totals[MEASURE_COUNT] = {latest->busy,      latest->cpu,  bytes,
                                          latest->latency_s, latest->rows, backlog};
    const double levels[MEASURE_COUNT] = {recent->busy,      recent->cpu,  bytes,
                                          recent->latency_s, recent->rows, backlog};
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        sum->total[measure] += totals[measure];
        sum->highest[measure] = MAX_OF(sum->highest[measure], levels[measure]);
    }
    sum->lasting_busy = MAX_OF(sum->lasting_busy, task->load.lasting_busy);
    sum->rows_out += latest->rows_out;
    sum->arrival += latest->arrival;
    sum->open_splits += task->load.open_splits;
    sum->is_held_back |=
        !job->stages[task->stage].tells_backlog && recent->busy + recent->blocked > NEVER_IDLE_SHARE;
}

bool load_of_stage(const struct job *job, uint32_t index, struct stage_load *load)
{
    const struct job_stage *stage = &job->stages[index];
    *load = (struct stage_load){.policy = &stage->policy,
                                .inputs = job->graph->stages[index]->inputs,
                                .input_count = (uint32_t)job->graph->stages[index]->n_inputs,
                                .parallelism = stage->task_count};
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct job_task *task = stage->tasks[i];
        if (task->has_finished)
            load->has_finished = true;
        else if (task->load.knows_arrival)
            add_task(job, task, load);
        else
            return false;
    }
    return true;
}

bool job_measured_rates(const struct job *job, uint32_t index, double *rows_in, double *rows_out)
{
    const struct job_stage *stage = &job->stages[index];
    bool is_known = false;
    *rows_in = *rows_out = 0;
    for (uint32_t i = 0; i < stage->task_count && !job->is_suspended; i++) {
        const struct task_load *load = &stage->tasks[i]->load;
        is_known |= load->is_measured;
        if (stage->tasks[i]->has_finished || load->totals.rows <= 0)
            continue;
        *rows_in += load->lasting_rows;
        *rows_out += load->lasting_rows * load->totals.rows_out / load->totals.rows;
    }
    return is_known;
}

struct job_usage job_usage_on(const struct job *job, const char *worker)
{
    struct job_usage usage = {0};
    for (uint32_t id = 0; id < job->task_id_count && job->state <= JOB_STOPPING; id++) {
        const struct job_task *task = job->task_of_id[id];
        if (!task || !seat_is_on(task->worker, worker))
            continue;
        usage.busy += task->load.recent.busy;
        usage.cores += task->load.recent.cpu;
        usage.tasks++;
        usage.fixed_tasks += move_check_task(job, task, NULL) != 0;
    }
    return usage;
}
