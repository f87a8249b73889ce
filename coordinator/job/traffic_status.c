/* The parts of a job's status that show its graph, and what flows through it. */
#include "coordinator/job/internal.h"
#include "engine/data/json_value.h"

static const struct task_traffic *traffic_of(const struct job_task *task)
{
    static const struct task_traffic silence;
    return task->load.traffic ? task->load.traffic : &silence;
}

static struct member_traffic member_traffic_of(const struct job_task *task, uint32_t member)
{
    return task->load.traffic ? task->load.traffic->members[member] : (struct member_traffic){0};
}

static bool is_spout(const struct job *job, uint32_t stage, uint32_t member)
{
    return member == 0 && job->graph->stages[stage]->n_inputs == 0;
}

/* ---- A task ---- */

static json_t *describe_latency(const struct job *job, const struct task_traffic *traffic)
{
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {{"p50_ms", 0.5}, {"p90_ms", 0.9}, {"p99_ms", 0.99}, {"max_ms", 1}};
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        json_object_set_new(
            json, quantiles[i].name,
            json_recent(job, (double)traffic_latency_ns(traffic, quantiles[i].share) / MILLISECOND_NS));
    return json;
}

static json_t *describe_tuples(const struct job *job, const struct job_task *task, uint32_t member)
{
    const struct operator_counts *counts = &task->load.operators[member];
    const Spate__TaskMetrics__Tuples *tuples = &traffic_of(task)->tuples;
    return json_pack("{so so so so so so so}", "rows",
                     json_count(is_spout(job, task->stage, member) ? counts->rows_out : counts->rows_in),
                     "watermarks", json_count(tuples->watermarks), "barriers", json_count(tuples->barriers),
                     "commands", json_count(tuples->commands), "punctuations",
                     json_count(tuples->punctuations), "rejected", json_count(counts->rejected), "late",
                     json_count(counts->late));
}

static json_t *describe_values(struct member_traffic traffic)
{
    json_t *json = json_pack("{so}", "plain", json_count(traffic.values[SCHEME_COUNT]));
    for (int scheme = 0; scheme < SCHEME_COUNT; scheme++)
        json_object_set_new(json, scheme_name((enum scheme)scheme), json_count(traffic.values[scheme]));
    return json;
}

void traffic_describe_task(const struct job *job, const struct job_task *task, uint32_t member, json_t *json)
{
    json_object_set_new(json, "latency", describe_latency(job, traffic_of(task)));
    json_object_set_new(json, "tuples", describe_tuples(job, task, member));
    json_object_set_new(json, "values", describe_values(member_traffic_of(task, member)));
}

/* ---- An operator ---- */

struct rates {
    double in, out;
};

static struct rates rates_of(const struct job_stage *stage, uint32_t member)
{
    struct rates rates = {0};
    for (uint32_t i = 0; i < stage->task_count; i++) {
        struct member_traffic traffic = member_traffic_of(stage->tasks[i], member);
        rates.in += traffic.rows_in.per_second;
        rates.out += traffic.rows_out.per_second;
    }
    return rates;
}

static json_t *describe_fields(const Spate__Graph__Operator *described)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < described->n_fields; i++) {
        const Spate__Graph__Field *field = described->fields[i];
        json_array_append_new(fields,
                              json_pack("{so so so}", "name", json_repaired(field->name), "type",
                                        json_repaired(field->type), "scheme", json_repaired(field->scheme)));
    }
    return fields;
}

void traffic_describe_operator(const struct job *job, const struct job_stage *stage, uint32_t member,
                               json_t *json)
{
    const Spate__Graph__Operator *described = job->graph->operators[stage->operators[member]];
    const char *kind = described->is_sink                        ? "sink"
                       : is_spout(job, described->stage, member) ? "spout"
                                                                 : "bolt";
    struct rates rates = rates_of(stage, member);
    json_object_set_new(json, "kind", json_string(kind));
    json_object_set_new(json, "fields", describe_fields(described));
    json_object_set_new(json, "rate_in", json_recent(job, rates.in));
    json_object_set_new(json, "rate_out", json_recent(job, rates.out));
    json_object_set_new(json, "live", settings_live_json(job, stage->operators[member]));
}

/* ---- The whole ---- */

static struct edge_traffic find_edge(const struct task_traffic *traffic, uint32_t to, uint32_t input)
{
    for (uint32_t i = 0; i < traffic->edge_count; i++) {
        if (traffic->edges[i].to_operator == to && traffic->edges[i].input == input)
            return traffic->edges[i];
    }
    return (struct edge_traffic){0};
}

static json_t *describe_edge(const struct job *job, uint32_t to, uint32_t index)
{
    const Spate__Graph__Operator *receiver = job->graph->operators[to];
    const Spate__Graph__Input *input = receiver->inputs[index];
    const Spate__Graph__Operator *sender = job->graph->operators[input->from_operator];
    const struct job_stage *stage = &job->stages[sender->stage];
    double rate = 0, blocked = 0;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        struct edge_traffic edge = find_edge(traffic_of(stage->tasks[i]), to, index);
        rate += edge.rows.per_second;
        blocked += MIN_OF(edge.blocked_s.per_second, 1) / stage->task_count;
    }
    return json_pack("{so so so so sb so so}", "from", json_repaired(sender->name), "stream",
                     json_repaired(input->stream_name), "to", json_repaired(receiver->name), "grouping",
                     json_repaired(input->grouping), "chained", sender->stage == receiver->stage, "rate",
                     json_recent(job, rate), "blocked", json_recent(job, blocked));
}

static json_t *describe_summary(const struct job *job)
{
    struct rates sum = {0};
    for (uint32_t index = 0; index < job->graph->n_stages; index++) {
        const struct job_stage *stage = &job->stages[index];
        for (uint32_t member = 0; member < stage->operator_count; member++) {
            if (is_spout(job, index, member))
                sum.in += rates_of(stage, member).out;
            else if (job->graph->operators[stage->operators[member]]->is_sink)
                sum.out += rates_of(stage, member).in;
        }
    }
    return json_pack("{so so}", "rate_in", json_recent(job, sum.in), "rate_out", json_recent(job, sum.out));
}

/* Null unless every task of every spout knows how much it has left. */
static json_t *describe_progress(const struct job *job)
{
    uint64_t rows = 0, rows_left = 0;
    for (uint32_t index = 0; index < job->graph->n_stages; index++) {
        const struct job_stage *stage = &job->stages[index];
        if (!is_spout(job, index, 0))
            continue;
        struct operator_counts counts = stage_counts(job, stage, 0);
        rows += counts.rows_out + counts.rejected;
        for (uint32_t i = 0; i < stage->task_count; i++) {
            const struct task_traffic *traffic = traffic_of(stage->tasks[i]);
            if (!traffic->knows_rows_left && !stage->tasks[i]->has_finished)
                return json_null();
            rows_left += traffic->rows_left;
        }
    }
    return json_pack("{so so}", "rows", json_count(rows), "rows_left", json_count(rows_left));
}

void traffic_describe_job(const struct job *job, json_t *json)
{
    json_t *edges = json_array();
    for (uint32_t to = 0; to < job->graph->n_operators; to++) {
        for (uint32_t input = 0; input < job->graph->operators[to]->n_inputs; input++)
            json_array_append_new(edges, describe_edge(job, to, input));
    }
    json_object_set_new(json, "edges", edges);
    json_object_set_new(json, "summary", describe_summary(job));
    json_object_set_new(json, "progress", describe_progress(job));
}
