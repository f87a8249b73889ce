/* A job as JSON. */
#include <math.h>

#include "coordinator/job/internal.h"
#include "engine/data/convert.h"

/* Of a stage's rows. */
#define HOT_SHARE 0.05

static const char *state_name(const struct job *job)
{
    switch (job->state) {
    case JOB_RECOVERING:
        return "recovering";
    case JOB_STARTING:
        return job->recovery.restarts ? "recovering" : "running";
    case JOB_RUNNING:
        return job->is_pause_wanted && job->is_suspended ? "paused" : "running";
    case JOB_FINISHED:
        return "finished";
    case JOB_STOPPED:
        return "stopped";
    case JOB_FAILED:
        return "failed";
    default:
        return "running";
    }
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN_OF(count, INT64_MAX));
}

json_t *json_recent(const struct job *job, double value)
{
    return json_real(job->state > JOB_STOPPING ? 0 : round(value * 1000) / 1000);
}

static json_t *json_time(int64_t time)
{
    char text[FORMATTED_BYTES];
    return time == INT64_MIN || time == INT64_MAX ? json_null() : json_stringn(text, format_time(text, time));
}

/* A failure can quote bad input, and is cut at a byte limit. */
static json_t *json_message(const char *message)
{
    struct buffer text = {0};
    utf8_append_repaired(&text, (spate_string){message, strlen(message)});
    json_t *json = json_string(buffer_text(&text));
    buffer_fini(&text);
    return json;
}

static json_t *describe_task(const struct job *job, const struct job_task *task, uint32_t member)
{
    const struct operator_counts *counts = &task->load.operators[member];
    const struct task_rates *recent = &task->load.recent;
    json_t *json = json_pack("{s:I, s:s, s:s?}", "id", (json_int_t)task->id, "worker",
                             seat_worker(task->worker).text, "config", seat_config(task->worker));
    json_object_set_new(json, "busy", json_recent(job, recent->busy));
    json_object_set_new(json, "blocked", json_recent(job, recent->blocked));
    json_object_set_new(json, "cpu", json_recent(job, recent->cpu));
    json_object_set_new(json, "rate", json_recent(job, recent->rows));
    json_object_set_new(json, "latency_ms", json_recent(job, recent->latency_s * 1000));
    json_object_set_new(json, "state_bytes", json_count(counts->state_bytes));
    json_object_set_new(json, "key_groups", json_count(task->group_count));
    json_object_set_new(json, "rows_in", json_count(counts->rows_in));
    traffic_describe_task(job, task, member, json);
    return json;
}

/* Hottest first. */
static json_t *describe_hot_keys(const struct job *job, const struct job_stage *stage)
{
    json_t *keys = json_array();
    for (uint32_t i = 0; i < stage->task_count && job->state <= JOB_STOPPING; i++) {
        const struct job_task *task = stage->tasks[i];
        for (size_t at = 0; task->load.spread && at < task->load.spread->n_hot_keys; at++) {
            const Spate__TaskMetrics__HotKey *key = task->load.spread->hot_keys[at];
            double share = spread_share_of_key(job, task, key);
            size_t rank = 0;
            while (json_real_value(json_object_get(json_array_get(keys, rank), "share")) > share)
                rank++;
            if (share >= HOT_SHARE)
                json_array_insert_new(keys, rank,
                                      json_pack("{s:o, s:o, s:I, s:s}", "key", json_message(key->text),
                                                "share", json_recent(job, share), "task",
                                                (json_int_t)task->id, "worker",
                                                seat_worker(task->worker).text));
        }
    }
    return keys;
}

/* The longest outage among its tasks, or else the newest connection. NULL if none has reported one. */
static json_t *describe_connection(const struct job_stage *stage, uint32_t member)
{
    const Spate__TaskMetrics__Connection *shown = NULL;
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const Spate__TaskMetrics__Connection *own = stage->tasks[i]->load.operators[member].connection;
        if (!own)
            continue;
        if (!shown || (own->outage ? !shown->outage || own->since_ns < shown->since_ns
                                   : !shown->outage && own->since_ns > shown->since_ns))
            shown = own;
    }
    if (!shown)
        return NULL;
    return json_pack("{s:s, s:o, s:o}", "state", shown->outage ? "disconnected" : "connected", "reason",
                     shown->outage ? json_message(shown->outage) : json_null(), "since",
                     json_time(shown->since_ns - shown->since_ns % MILLISECOND_NS));
}

static json_t *describe_operator(const struct job *job, const struct job_stage *stage, uint32_t member)
{
    struct operator_counts total = stage_counts(job, stage, member);
    int64_t watermark = INT64_MAX;
    uint64_t backlog = 0;
    json_t *tasks = json_array();
    for (uint32_t i = 0; i < stage->task_count; i++) {
        const struct task_load *load = &stage->tasks[i]->load;
        watermark = MIN_OF(watermark, load->watermark);
        backlog += member == 0 ? load->backlog : 0;
        json_array_append_new(tasks, describe_task(job, stage->tasks[i], member));
    }
    Spate__Graph__Operator *const *operators = job->graph->operators;
    json_t *json = json_object();
    json_object_set_new(json, "use", json_message(operators[stage->operators[member]]->use));
    json_object_set_new(json, "scale", scale_policy_json(&stage->policy));
    json_object_set_new(json, "chain", json_string(operators[stage->operators[0]]->name));
    json_object_set_new(json, "parallelism", json_count(stage->task_count));
    json_object_set_new(json, "rows_in", json_count(total.rows_in));
    json_object_set_new(json, "rows_out", json_count(total.rows_out));
    json_object_set_new(json, "rejected", json_count(total.rejected));
    json_object_set_new(json, "late", json_count(total.late));
    json_object_set_new(json, "watermark", json_time(watermark));
    json_object_set_new(json, "backlog", json_count(backlog));
    json_object_set_new(json, "metrics", metric_sums_json(&total.metrics));
    json_object_set_new(json, "hot_keys", member == 0 ? describe_hot_keys(job, stage) : json_array());
    traffic_describe_operator(job, stage, member, json);
    json_t *connection = describe_connection(stage, member);
    if (connection)
        json_object_set_new(json, "connection", connection);
    json_object_set_new(json, "tasks", tasks);
    return json;
}

static json_t *checkpoint_age(const struct job *job, int64_t now_ns)
{
    int64_t covered_ns = job->checkpoints.covered_wall_ns, age_ns = now_ns + job->wall_offset_ns - covered_ns;
    return covered_ns ? json_count((uint64_t)MAX_OF(age_ns, 0) / MILLISECOND_NS) : json_null();
}

static void add_error(json_t *status, const char *name, const struct error *error)
{
    if (error && error->code)
        json_object_set_new(status, name, json_message(error->message));
}

json_t *job_status(const struct job *job, int64_t now_ns)
{
    json_t *operators = json_object();
    for (const struct job_stage *stage = job->stages; stage < job->stages + job->graph->n_stages; stage++) {
        for (uint32_t member = 0; member < stage->operator_count; member++)
            json_object_set_new(operators, job->graph->operators[stage->operators[member]]->name,
                                describe_operator(job, stage, member));
    }
    json_t *status = json_pack("{s:s, s:s, s:I, s:o, s:o}", "name", job->graph->name, "state",
                               state_name(job), "restarts", (json_int_t)job->recovery.restarts,
                               "checkpoint_age_ms", checkpoint_age(job, now_ns), "operators", operators);
    traffic_describe_job(job, status);
    add_error(status, "error", job_failure(job));
    add_error(status, "restart_cause", &job->recovery.cause);
    add_error(status, "waiting_for", job->state == JOB_RECOVERING ? &job->recovery.obstacle : NULL);
    add_error(status, "checkpoint_error", &job->checkpoints.last_failure);
    return status;
}
