/* Follows what tasks report for those who watch them: rates by operator and by edge, and latencies. */
#include "coordinator/job/internal.h"

/* Percentiles cover between one and two of these. */
#define LATENCY_WINDOW_NS (5 * SECOND_NS)

struct sample {
    double seconds, weight;
};

static struct task_traffic *traffic_new(const struct job *job, uint32_t stage)
{
    const Spate__Graph *graph = job->graph;
    struct task_traffic *traffic = memory_new(1, sizeof *traffic);
    traffic->members = memory_new(job->stages[stage].operator_count, sizeof *traffic->members);
    for (uint32_t to = 0; to < graph->n_operators; to++) {
        for (uint32_t input = 0; input < graph->operators[to]->n_inputs; input++) {
            if (graph->operators[graph->operators[to]->inputs[input]->from_operator]->stage == stage)
                *ARRAY_PUSH(traffic->edges, traffic->edge_count) =
                    (struct edge_traffic){.to_operator = to, .input = input};
        }
    }
    return traffic;
}

void traffic_free(struct task_traffic *traffic)
{
    if (!traffic)
        return;
    free(traffic->members);
    free(traffic->edges);
    free(traffic);
}

static void follow(struct flow *flow, double total, struct sample sample)
{
    if (sample.weight == 0)
        return;
    flow->per_second += (MAX_OF(total - flow->total, 0) / sample.seconds - flow->per_second) * sample.weight;
    flow->total = total;
}

static void update_member(struct member_traffic *member, const Spate__TaskMetrics__Operator *counts,
                          struct sample sample)
{
    follow(&member->rows_in, (double)counts->rows_in, sample);
    follow(&member->rows_out, (double)counts->rows_out, sample);
    for (size_t i = 0; i < MIN_OF(counts->n_values, COUNT_OF(member->values)); i++)
        member->values[i] = counts->values[i];
}

static void update_edge(const struct job *job, const struct job_stage *stage, struct edge_traffic *edge,
                        const Spate__TaskMetrics *metrics, struct sample sample)
{
    const Spate__Graph__Input *input = job->graph->operators[edge->to_operator]->inputs[edge->input];
    for (uint32_t member = 0; member < stage->operator_count; member++) {
        const Spate__TaskMetrics__Operator *counts = metrics->operators[member];
        if (stage->operators[member] == input->from_operator && input->stream < counts->n_stream_rows)
            follow(&edge->rows, (double)counts->stream_rows[input->stream], sample);
    }
    for (size_t i = 0; i < metrics->n_exits; i++) {
        const Spate__TaskMetrics__Exit *exit = metrics->exits[i];
        if (exit->to_operator == edge->to_operator && exit->input == edge->input)
            follow(&edge->blocked_s, (double)exit->blocked_ns / SECOND_NS, sample);
    }
}

static void update_latencies(struct task_traffic *traffic, const Spate__TaskMetrics__Histogram *histogram,
                             int64_t elapsed_ns)
{
    if (elapsed_ns > traffic->turned_ns && elapsed_ns - traffic->turned_ns >= LATENCY_WINDOW_NS) {
        memmove(traffic->latencies[1], traffic->latencies[0], 2 * sizeof traffic->latencies[0]);
        traffic->turned_ns = elapsed_ns;
    }
    for (size_t i = 0; i < histogram->n_counts && histogram->first_bucket + i < HISTOGRAM_BUCKETS; i++)
        traffic->latencies[0][histogram->first_bucket + i] = histogram->counts[i];
}

void traffic_update(const struct job *job, struct job_task *task, const Spate__TaskMetrics *metrics,
                    double sample_ns, double weight)
{
    const struct job_stage *stage = &job->stages[task->stage];
    if (!task->load.traffic)
        task->load.traffic = traffic_new(job, task->stage);
    struct task_traffic *traffic = task->load.traffic;
    struct sample sample = {sample_ns / SECOND_NS, weight};
    for (uint32_t i = 0; i < stage->operator_count; i++)
        update_member(&traffic->members[i], metrics->operators[i], sample);
    for (uint32_t i = 0; i < traffic->edge_count; i++)
        update_edge(job, stage, &traffic->edges[i], metrics, sample);
    if (metrics->latencies)
        update_latencies(traffic, metrics->latencies, metrics->elapsed_ns);
    if (metrics->tuples)
        traffic->tuples = *metrics->tuples;
    traffic->knows_rows_left = metrics->has_rows_left;
    traffic->rows_left = metrics->rows_left;
}

int64_t traffic_latency_ns(const struct task_traffic *traffic, double quantile)
{
    uint32_t recent[HISTOGRAM_BUCKETS];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        recent[i] = traffic->latencies[0][i] - traffic->latencies[2][i];
    return histogram_quantile_ns(recent, quantile);
}
