/* /metrics, in Prometheus's text format. Every figure is taken from a status or from the list of workers. */
#include "coordinator/http/internal.h"

/* What a sample is about. */
enum subject_kind {
    OF_STORED, /* a topology, even one that has ended */
    OF_TOPOLOGY,
    OF_OPERATOR,
    OF_OWN_METRIC,
    OF_TASK,
    OF_EDGE,
    OF_WORKER,
    SUBJECT_KINDS,
};

/* A counter if its name ends in "_total", and otherwise a gauge. */
static const struct family {
    const char *name;
    enum subject_kind kind;
    const char *member; /* of the subject's JSON, or OUTER.INNER; if it ends in "_ms" it becomes seconds */
    const char *help;
    const char *const *states; /* each gets a sample, which is 1 if the member has that text */
} FAMILIES[] = {
    // clang-format off
    {"topology_state", OF_STORED, "state", "Whether the topology is in this state.",
     (const char *const[]){"running", "paused", "recovering", "finished", "stopped", "failed", NULL}},
    {"topology_restarts_total", OF_TOPOLOGY, "restarts", .help = "Restarts from a checkpoint."},
    {"topology_checkpoint_age_seconds", OF_TOPOLOGY, "checkpoint_age_ms", .help = "The age of the latest checkpoint."},

    {"operator_rows_in_total", OF_OPERATOR, "rows_in", .help = "Rows taken."},
    {"operator_rows_out_total", OF_OPERATOR, "rows_out", .help = "Rows emitted."},
    {"operator_rejected_rows_total", OF_OPERATOR, "rejected", .help = "Rows rejected."},
    {"operator_late_rows_total", OF_OPERATOR, "late", .help = "Rows that came after the watermark."},
    {"operator_backlog_rows", OF_OPERATOR, "backlog", .help = "Rows that wait for the operator."},
    {"operator_parallelism", OF_OPERATOR, "parallelism", .help = "The number of tasks."},
    {"operator_connection_state", OF_OPERATOR, "connection.state", "Whether a connector is in this state.",
     (const char *const[]){"connected", "disconnected", NULL}},
    {"operator_own_total", OF_OWN_METRIC, "count", .help = "A counter of the operator's own."},
    {"operator_own_level", OF_OWN_METRIC, "level", .help = "A gauge of the operator's own, summed over its tasks."},

    {"task_busy_ratio", OF_TASK, "busy", .help = "The share of its time that the task works."},
    {"task_blocked_ratio", OF_TASK, "blocked", .help = "The share of its time that the task waits for credit."},
    {"task_cpu_ratio", OF_TASK, "cpu", .help = "The share of a core that the task uses."},
    {"task_state_bytes", OF_TASK, "state_bytes", .help = "The size of the operator's state in the task."},
    {"task_latency_p50_seconds", OF_TASK, "latency.p50_ms", .help = "The median of recent latencies."},
    {"task_latency_p90_seconds", OF_TASK, "latency.p90_ms", .help = "The 90th percentile of recent latencies."},
    {"task_latency_p99_seconds", OF_TASK, "latency.p99_ms", .help = "The 99th percentile of recent latencies."},

    {"edge_rows_per_second", OF_EDGE, "rate", .help = "The recent rate of rows from one operator to another."},
    {"edge_blocked_ratio", OF_EDGE, "blocked", .help = "The share of their time that its senders wait for credit."},

    {"worker_state", OF_WORKER, "state", "Whether the worker is in this state.",
     (const char *const[]){"active", "inactive", "draining", "lost", NULL}},
    {"worker_tasks", OF_WORKER, "tasks", .help = "The tasks that the worker runs."},
    {"worker_slots", OF_WORKER, "slots", .help = "The most tasks that the worker takes."},
    {"worker_cores", OF_WORKER, "cores", .help = "The cores of the worker's machine."},
    {"worker_used_cores", OF_WORKER, "cores_used", .help = "The cores that the worker's tasks use."},

    {"node_hits_total", OF_WORKER, "node.hits", .help = "Interests answered from the content store."},
    {"node_misses_total", OF_WORKER, "node.misses", .help = "Interests that the content store could not answer."},
    {"node_computations_total", OF_WORKER, "node.computations", .help = "Calls that the node has computed."},
    {"node_elements_read_total", OF_WORKER, "node.elements_read", .help = "Elements that its computations have read."},
    {"node_interests_in_total", OF_WORKER, "node.interests_in", .help = "Interests received."},
    {"node_interests_out_total", OF_WORKER, "node.interests_out", .help = "Interests sent."},
    {"node_data_in_total", OF_WORKER, "node.data_in", .help = "Data packets received."},
    {"node_data_out_total", OF_WORKER, "node.data_out", .help = "Data packets sent."},
    {"node_bytes_in_total", OF_WORKER, "node.bytes_in", .help = "Bytes received on its faces."},
    {"node_bytes_out_total", OF_WORKER, "node.bytes_out", .help = "Bytes sent on its faces."},
    {"node_refusals_total", OF_WORKER, "node.refusals", .help = "Requests that the node has refused."},
    {"node_pending_interests", OF_WORKER, "node.pending", .help = "Interests that wait for an answer."},
    {"node_stored_packets", OF_WORKER, "node.stored_packets", .help = "Packets in the content store."},
    {"node_stored_bytes", OF_WORKER, "node.stored_bytes", .help = "The size of the content store."},
    {"node_running_computations", OF_WORKER, "node.computing", .help = "Calls that the node is computing."},
    {"node_faces", OF_WORKER, "node.faces", .help = "The node's open connections."},
    // clang-format on
};

struct subject {
    const char *labels;
    json_t *figures;
};

struct survey {
    struct subject *subjects[SUBJECT_KINDS];
    size_t counts[SUBJECT_KINDS];
    struct arena arena;
};

/* `labels` with one more. */
static const char *label(struct survey *survey, const char *labels, const char *name, const char *value)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s%s%s=\"", labels, *labels ? "," : "", name);
    for (const char *at = value ? value : ""; *at; at++) {
        if (strchr("\\\"\n", *at))
            buffer_append_byte(&text, '\\');
        buffer_append(&text, *at == '\n' ? "n" : at, 1);
    }
    buffer_append_byte(&text, '"');
    const char *whole = arena_text(&survey->arena, buffer_text(&text));
    buffer_fini(&text);
    return whole;
}

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Takes the figures. */
static void add(struct survey *survey, enum subject_kind kind, const char *labels, json_t *figures)
{
    *ARRAY_PUSH(survey->subjects[kind], survey->counts[kind]) = (struct subject){labels, figures};
}

static void add_operator(struct survey *survey, const char *labels, json_t *described)
{
    add(survey, OF_OPERATOR, labels, json_incref(described));
    const char *name;
    json_t *item;
    json_object_foreach (json_object_get(described, "metrics"), name, item)
        add(survey, OF_OWN_METRIC, label(survey, labels, "metric", name),
            json_pack("{sO}", json_is_integer(item) ? "count" : "level", item));
    size_t index;
    json_array_foreach (json_object_get(described, "tasks"), index, item) {
        const char *id =
            arena_format(&survey->arena, "%lld", json_integer_value(json_object_get(item, "id")));
        add(survey, OF_TASK,
            label(survey, label(survey, labels, "task", id), "worker", text_of(item, "worker")),
            json_incref(item));
    }
}

/* An operator may take one stream twice, as a join with itself does, and labels must differ. */
static void add_edge(struct survey *survey, const char *labels, json_t *edge, json_t *seen)
{
    static const char *const names[] = {"from", "stream", "to"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        labels = label(survey, labels, names[i], text_of(edge, names[i]));
    if (!json_object_get(seen, labels))
        add(survey, OF_EDGE, labels, json_incref(edge));
    json_object_set_new(seen, labels, json_true());
}

/* Takes the status. */
static void add_topology(struct survey *survey, json_t *status)
{
    const char *labels = label(survey, "", "topology", text_of(status, "name")), *name;
    add(survey, OF_STORED, labels, json_incref(status));
    add(survey, OF_TOPOLOGY, labels, status);
    json_t *item, *seen = json_object();
    json_object_foreach (json_object_get(status, "operators"), name, item)
        add_operator(survey, label(survey, labels, "operator", name), item);
    size_t index;
    json_array_foreach (json_object_get(status, "edges"), index, item)
        add_edge(survey, labels, item, seen);
    json_decref(seen);
}

static void add_ended(void *context, const struct store_topology *topology)
{
    if (!topology->ended_ns)
        return;
    json_t *figures =
        json_pack("{so so}", "name", json_repaired(topology->name), "state", json_repaired(topology->state));
    add(context, OF_STORED, label(context, "", "topology", text_of(figures, "name")), figures);
}

static int take_survey(struct survey *survey, const struct api *api, struct error *error)
{
    size_t count, index;
    uint64_t *running = core_running(api->core, &count);
    for (size_t i = 0; i < count; i++)
        add_topology(survey, core_status(api->core, core_time_now(), running[i]));
    free(running);
    json_t *workers = core_workers(api->core, core_time_now()), *worker;
    json_array_foreach (workers, index, worker)
        add(survey, OF_WORKER, label(survey, "", "worker", text_of(worker, "name")), json_incref(worker));
    json_decref(workers);
    return api->config.store->read_topologies(api->config.store, NULL, add_ended, survey, error);
}

static void survey_fini(struct survey *survey)
{
    for (size_t kind = 0; kind < SUBJECT_KINDS; kind++) {
        for (size_t i = 0; i < survey->counts[kind]; i++)
            json_decref(survey->subjects[kind][i].figures);
        free(survey->subjects[kind]);
    }
    arena_fini(&survey->arena);
}

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) && strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

static void write_samples(const struct family *family, const struct subject *subject, struct buffer *text)
{
    const char *member = family->member, *dot = strchr(member, '.');
    const json_t *holder =
        dot ? json_object_getn(subject->figures, member, (size_t)(dot - member)) : subject->figures;
    const json_t *value = json_object_get(holder, dot ? dot + 1 : member);
    if (json_is_number(value))
        buffer_printf(text, "spate_%s{%s} %.15g\n", family->name, subject->labels,
                      json_number_value(value) / (ends_with(member, "_ms") ? 1000 : 1));
    for (const char *const *state = family->states; state && *state && json_is_string(value); state++)
        buffer_printf(text, "spate_%s{%s,state=\"%s\"} %d\n", family->name, subject->labels, *state,
                      strcmp(*state, json_string_value(value)) == 0);
}

int serve_metrics(struct inquiry *inquiry, struct error *error)
{
    struct survey survey = {0};
    struct buffer text = {0};
    int status = take_survey(&survey, inquiry->api, error);
    for (const struct family *family = FAMILIES; family < FAMILIES + COUNT_OF(FAMILIES); family++) {
        buffer_printf(&text, "# HELP spate_%s %s\n# TYPE spate_%s %s\n", family->name, family->help,
                      family->name, ends_with(family->name, "_total") ? "counter" : "gauge");
        for (size_t i = 0; i < survey.counts[family->kind]; i++)
            write_samples(family, &survey.subjects[family->kind][i], &text);
    }
    if (status == 0)
        exchange_answer(inquiry->exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text.data,
                        text.size);
    buffer_fini(&text);
    survey_fini(&survey);
    return status;
}
