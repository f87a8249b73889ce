#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/nodes.h"
#include "cli/shared/remote.h"
#include "engine/base/clock.h"

static void print_operators(json_t *operators, FILE *stream)
{
    struct table table = {0};
    table_heading(&table,
                  "OPERATOR|CHAIN|>TASKS|>ROWS IN|>ROWS OUT|>REJECTED|>LATE|>BACKLOG|>STATE|WATERMARK");
    const char *name;
    json_t *entry;
    json_object_foreach (operators, name, entry) {
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", member_text(entry, "chain"));
        static const char *const counts[] = {"parallelism", "rows_in", "rows_out",
                                             "rejected",    "late",    "backlog"};
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            table_cell(&table, "%s", count_label(member_int(entry, counts[i])).text);

        int64_t state_bytes = 0;
        size_t index;
        json_t *task;
        json_array_foreach (json_object_get(entry, "tasks"), index, task)
            state_bytes += member_int(task, "state_bytes");
        table_cell(&table, "%s", state_bytes ? format_size_rounded(state_bytes).text : "-");
        const char *watermark = member_text(entry, "watermark");
        table_cell(&table, "%s", *watermark ? watermark : "-");
    }
    table_print(&table, stream);
}

static void print_metrics(json_t *operators, FILE *stream)
{
    struct table table = {0};
    bool has_any = false;
    const char *name, *metric;
    json_t *entry, *value;
    json_object_foreach (operators, name, entry) {
        json_object_foreach (json_object_get(entry, "metrics"), metric, value) {
            if (!has_any)
                table_heading(&table, "OPERATOR|METRIC|>VALUE");
            has_any = true;
            table_cell(&table, "%s", name);
            table_cell(&table, "%s", metric);
            if (json_is_integer(value))
                table_cell(&table, "%s", count_label(json_integer_value(value)).text);
            else
                table_cell(&table, "%.10g", json_number_value(value));
        }
    }
    if (has_any) {
        fputc('\n', stream);
        table_print(&table, stream);
    }
}

static void print_connections(json_t *operators, FILE *stream)
{
    struct table table = {0};
    const char *name;
    json_t *entry;
    json_object_foreach (operators, name, entry) {
        const json_t *connection = json_object_get(entry, "connection");
        if (!connection)
            continue;
        if (table.columns == 0)
            table_heading(&table, "OPERATOR|CONNECTION|SINCE|REASON");
        const char *reason = member_text(connection, "reason");
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", member_text(connection, "state"));
        table_cell(&table, "%s", member_text(connection, "since"));
        table_cell(&table, "%s", *reason ? reason : "-");
    }
    if (table.columns > 0) {
        fputc('\n', stream);
        table_print(&table, stream);
    }
}

static double member_percent(const json_t *object, const char *name)
{
    return 100 * member_number(object, name);
}

/* The members of a chain share their tasks, so those are listed once, under its first member. */
static void print_tasks(json_t *operators, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "CHAIN|>TASK|WORKER|>BUSY|>BLOCKED|>CPU|>ROWS/S|>LATENCY|>KEY GROUPS");
    const char *name;
    json_t *entry;
    json_object_foreach (operators, name, entry) {
        if (strcmp(member_text(entry, "chain"), name) != 0)
            continue;
        size_t index;
        json_t *task;
        json_array_foreach (json_object_get(entry, "tasks"), index, task) {
            table_cell(&table, "%s", name);
            table_cell(&table, "%" PRId64, member_int(task, "id"));
            const char *config = member_text(task, "config");
            table_cell(&table, "%s%s%s", member_text(task, "worker"), *config ? " as " : "", config);
            table_cell(&table, "%.0f%%", member_percent(task, "busy"));
            table_cell(&table, "%.0f%%", member_percent(task, "blocked"));
            table_cell(&table, "%.0f%%", member_percent(task, "cpu"));
            table_cell(&table, "%s", rate_label(member_number(task, "rate")).text);
            table_cell(&table, "%.1fms", member_number(task, "latency_ms"));
            table_cell(&table, "%" PRId64, member_int(task, "key_groups"));
        }
    }
    table_print(&table, stream);
}

static void print_hot_keys(json_t *operators, FILE *stream)
{
    struct table table = {0};
    const char *name;
    json_t *entry, *hot;
    json_object_foreach (operators, name, entry) {
        size_t index;
        json_array_foreach (json_object_get(entry, "hot_keys"), index, hot) {
            if (table.columns == 0)
                table_heading(&table, "OPERATOR|>TASK|WORKER|>SHARE|HOT KEY");
            const char *key = member_text(hot, "key");
            table_cell(&table, "%s", name);
            table_cell(&table, "%" PRId64, member_int(hot, "task"));
            table_cell(&table, "%s", member_text(hot, "worker"));
            table_cell(&table, "%.0f%%", member_percent(hot, "share"));
            table_cell(&table, "%s", *key ? key : "(null)");
        }
    }
    if (table.columns > 0) {
        fputc('\n', stream);
        table_print(&table, stream);
    }
}

static void print_streams(json_t *streams, FILE *stream)
{
    if (json_array_size(streams) == 0)
        return;
    struct table table = {0};
    table_heading(&table, "STREAM FROM|ON|TO|ON|LINK");
    size_t index;
    json_t *entry;
    json_array_foreach (streams, index, entry) {
        static const char *const names[] = {"from", "from_worker", "to", "to_worker", "config"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            table_cell(&table, "%s", member_text(entry, names[i]));
    }
    fputc('\n', stream);
    table_print(&table, stream);
}

static void add_headline(struct table *table, const char *title, const char *text)
{
    if (*text) {
        table_cell(table, "%s:", title);
        table_cell(table, "%s", text);
    }
}

static void print_headlines(json_t *status, FILE *stream)
{
    struct table table = {.columns = 2};
    add_headline(&table, "name", member_text(status, "name"));
    add_headline(&table, "state", member_text(status, "state"));
    add_headline(&table, "error", member_text(status, "error"));
    add_headline(&table, "waiting for", member_text(status, "waiting_for"));
    add_headline(&table, "restarts", count_label(member_int(status, "restarts")).text);
    add_headline(&table, "last restart", member_text(status, "restart_cause"));
    /* The status of an ended topology is as it was at the end, so the age would mislead. */
    const char *state = member_text(status, "state");
    if (!strcmp(state, "running") || !strcmp(state, "paused") || !strcmp(state, "recovering")) {
        const json_t *age_ms = json_object_get(status, "checkpoint_age_ms");
        table_cell(&table, "checkpoint:");
        if (json_is_integer(age_ms))
            table_cell(&table, "%s old",
                       format_duration_rounded(json_integer_value(age_ms) * MILLISECOND_NS).text);
        else
            table_cell(&table, "none");
    }
    add_headline(&table, "checkpoint error", member_text(status, "checkpoint_error"));
    const json_t *plan = json_object_get(status, "placement");
    if (plan) {
        table_cell(&table, "placement:");
        table_cell(&table, "%s, cost %.4g, latency %.4gms, satisfaction %.4g", member_text(plan, "status"),
                   member_number(plan, "cost"), member_number(plan, "latency_ms"),
                   member_number(plan, "satisfaction"));
        add_headline(&table, "out of bounds", member_text(plan, "reason"));
    }
    table_print(&table, stream);
}

static void print_nodes(json_t *nodes, FILE *stream)
{
    if (json_object_size(nodes) == 0)
        return;
    struct table table = {0};
    table_heading(&table, "NODE|" NODE_COUNTER_TITLES);
    const char *name;
    json_t *node;
    json_object_foreach (nodes, name, node) {
        table_cell(&table, "%s", name);
        node_counter_cells(&table, node);
    }
    fputc('\n', stream);
    table_print(&table, stream);
}

static void print_status(json_t *status, FILE *stream)
{
    print_headlines(status, stream);
    json_t *operators = json_object_get(status, "operators");
    if (!json_object_size(operators))
        return;
    fputc('\n', stream);
    print_operators(operators, stream);
    print_connections(operators, stream);
    print_metrics(operators, stream);
    const char *state = member_text(status, "state");
    if (!strcmp(state, "running") || !strcmp(state, "paused")) {
        fputc('\n', stream);
        print_tasks(operators, stream);
        print_streams(json_object_get(status, "streams"), stream);
        print_hot_keys(operators, stream);
    }
    print_nodes(json_object_get(status, "nodes"), stream);
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    return remote_report(options, REQUEST(STATUS, .status = TARGET(arguments[0])), print_status, error);
}

const struct command status_command = {
    .name = "status",
    .arguments = "NAME",
    .summary = "Show a topology's operators and tasks",
    .details = "A task is busy while it works, and blocked while a later operator has no room for its rows\n"
               "or its service is down.\n"
               "A hot key has a large share of its operator's rows, which more tasks cannot divide.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
