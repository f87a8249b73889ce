#include <unistd.h>

#include "cli/output.h"
#include "cli/shared/progress.h"
#include "cli/shared/screen.h"
#include "cli/shared/signals.h"
#include "cli/shared/terminal.h"
#include "engine/base/clock.h"

struct options {
    int64_t interval_ns;
    bool is_once;
    const char *cluster;
    bool json;
};

/* ---- Asking ---- */

static int add_status(struct client *client, const char *name, json_t *statuses, struct error *error)
{
    json_t *status;
    int result = client_ask(client, REQUEST(STATUS, .status = TARGET((char *)name)), &status, error);
    if (!result)
        json_array_append_new(statuses, status);
    return result;
}

/* Adds the status of the named topology, or else of all that have not ended. */
static int gather(struct client *client, const char *name, json_t *statuses, struct error *error)
{
    if (name)
        return add_status(client, name, statuses, error);
    json_t *list = NULL;
    int result = client_ask(client, REQUEST(LIST, .list = EMPTY), &list, error);
    for (size_t i = 0; !result && i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (!*member_text(entry, "ended"))
            result = add_status(client, member_text(entry, "name"), statuses, error);
    }
    json_decref(list);
    return result;
}

/* ---- Printing ---- */

static size_t count_tasks(json_t *operators)
{
    size_t count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach (operators, name, entry) {
        if (strcmp(member_text(entry, "chain"), name) == 0)
            count += json_array_size(json_object_get(entry, "tasks"));
    }
    return count;
}

static void add_topology(struct table *table, const json_t *status)
{
    const json_t *summary = json_object_get(status, "summary");
    const json_t *age_ms = json_object_get(status, "checkpoint_age_ms");
    table_cell(table, "%s", member_text(status, "name"));
    table_cell(table, "%s", member_text(status, "state"));
    table_cell(table, "%zu", count_tasks(json_object_get(status, "operators")));
    table_cell(table, "%s", rate_label(member_number(summary, "rate_in")).text);
    table_cell(table, "%s", rate_label(member_number(summary, "rate_out")).text);
    table_cell(table, "%s", count_label(member_int(status, "restarts")).text);
    table_cell(table, "%s",
               json_is_integer(age_ms)
                   ? format_duration_rounded(json_integer_value(age_ms) * MILLISECOND_NS).text
                   : "-");
    if (progress_share(status) >= 0)
        table_cell(table, "%d%%", (int)(100 * progress_share(status)));
    else
        table_cell(table, "-");
}

static void add_operator(struct table *table, const char *name, const json_t *entry)
{
    double busy = 0, blocked = 0, latency_ms = 0;
    int64_t state_bytes = 0;
    size_t index;
    json_t *task;
    json_array_foreach (json_object_get(entry, "tasks"), index, task) {
        busy = MAX_OF(busy, member_number(task, "busy"));
        blocked = MAX_OF(blocked, member_number(task, "blocked"));
        latency_ms = MAX_OF(latency_ms, member_number(json_object_get(task, "latency"), "p99_ms"));
        state_bytes += member_int(task, "state_bytes");
    }
    bool starts_chain = strcmp(member_text(entry, "chain"), name) == 0;
    const char *kind = member_text(entry, "kind");
    table_cell(table, "%s%s", starts_chain ? "" : "+ ", name);
    table_cell(table, "%s",
               strcmp(kind, "spout") == 0 ? "-" : rate_label(member_number(entry, "rate_in")).text);
    table_cell(table, "%s",
               strcmp(kind, "sink") == 0 ? "-" : rate_label(member_number(entry, "rate_out")).text);
    if (starts_chain) {
        table_cell(table, "%s", count_label(member_int(entry, "parallelism")).text);
        table_cell(table, "%.0f%%", 100 * busy);
        table_cell(table, "%.0f%%", 100 * blocked);
        table_cell(table, "%.*fms", latency_ms < 10, latency_ms);
    }
    for (int shared = 0; !starts_chain && shared < 4; shared++)
        table_cell(table, "%s", "");
    int64_t backlog = member_int(entry, "backlog"), rejected = member_int(entry, "rejected");
    table_cell(table, "%s", backlog ? count_label(backlog).text : "-");
    table_cell(table, "%s", state_bytes ? format_size_rounded(state_bytes).text : "-");
    table_cell(table, "%s", rejected ? count_label(rejected).text : "-");
}

static void print_operators(const json_t *status, FILE *stream)
{
    struct table title = {.columns = 1}, table = {0};
    static const char *const troubles[] = {"error", "waiting_for", "checkpoint_error"};
    table_cell(&title, "%s:", member_text(status, "name"));
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        if (*member_text(status, troubles[i]))
            table_cell(&title, "! %s", member_text(status, troubles[i]));
    }
    table_heading(&table, "OPERATOR|>IN/S|>OUT/S|>TASKS|>BUSY|>BLOCKED|>P99|>BACKLOG|>STATE|>REJECTED");
    json_t *operators = json_object_get(status, "operators"), *entry;
    const char *name;
    json_object_foreach (operators, name, entry)
        add_operator(&table, name, entry);
    fputc('\n', stream);
    table_print(&title, stream);
    table_print(&table, stream);
}

static void print_tables(const json_t *statuses, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "TOPOLOGY|STATE|>TASKS|>IN/S|>OUT/S|>RESTARTS|>CHECKPOINT|>READ");
    for (size_t i = 0; i < json_array_size(statuses); i++)
        add_topology(&table, json_array_get(statuses, i));
    table_print(&table, stream);
    for (size_t i = 0; i < json_array_size(statuses); i++)
        print_operators(json_array_get(statuses, i), stream);
}

/* ---- Live ---- */

/* `trouble` is why the figures are old, or NULL. Returns whether to go on. */
static bool show(struct screen *screen, const json_t *statuses, const struct error *trouble,
                 const struct options *options, int signals)
{
    struct buffer title = {0};
    if (trouble) {
        buffer_append_text(&title, "Not up to date: ");
        buffer_append_printable(&title, trouble->message, strlen(trouble->message));
    } else {
        buffer_printf(&title, "Every %s; q quits", format_duration(options->interval_ns).text);
    }
    char *lines;
    size_t size;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream)
        memory_exhausted(0);
    fputc('\n', stream);
    print_tables(statuses, stream);
    fclose(stream);
    bool goes_on =
        screen_show(screen, buffer_text(&title), lines, clock_steady_ns() + options->interval_ns, signals);
    free(lines);
    buffer_fini(&title);
    return goes_on;
}

static int follow(struct client *client, const char *name, json_t **statuses, const struct options *options,
                  struct error *error)
{
    int signals, result = 0;
    if (signals_catch(&signals, error))
        return ERROR_FAILED;
    client_set_interrupt(client, signals);
    struct screen screen;
    screen_open(&screen);
    while (result != CLIENT_INTERRUPTED &&
           show(&screen, *statuses, result ? error : NULL, options, signals)) {
        json_t *latest = json_array();
        result = gather(client, name, latest, error);
        json_decref(result ? latest : *statuses);
        *statuses = result ? *statuses : latest;
    }
    screen_close(&screen);
    return 0;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct client *client;
    int result = remote_connect(options->cluster, &client, error);
    if (result)
        return result;
    json_t *statuses = json_array();
    result = gather(client, arguments[0], statuses, error);
    if (!result && options->json)
        print_json(json_incref(statuses), stdout);
    else if (!result && (options->is_once || !terminal_can_redraw(STDOUT_FILENO)))
        print_tables(statuses, stdout);
    else if (!result)
        result = follow(client, arguments[0], &statuses, options, error);
    json_decref(statuses);
    client_free(client);
    return result;
}

static const struct flag flags[] = {
    {.name = "interval",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, interval_ns),
     .value = "DURATION",
     .fallback = "1s",
     .minimum = 100 * MILLISECOND_NS,
     .maximum = 3600 * SECOND_NS,
     .help = "How often to refresh"},
    {.name = "once",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, is_once),
     .help = "Print the tables once, as it does when the output is not a terminal"},
    CLUSTER_FLAG(struct options, cluster),
    JSON_FLAG(struct options, json),
    {0},
};

const struct command top_command = {
    .name = "top",
    .arguments = "[NAME]",
    .summary = "Show the load of running topologies and their operators, live",
    .details =
        "BUSY, BLOCKED and the latency P99 are those of an operator's worst task. An operator with a +\n"
        "is chained, and shares those. --json prints a list of statuses.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
