#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/nodes.h"
#include "cli/shared/remote.h"
#include "engine/base/buffer.h"

/* Only with an infrastructure file. */
static void print_offers(json_t *workers, FILE *stream)
{
    struct table table = {0};
    size_t index, position;
    const char *config;
    json_t *worker, *value;
    json_array_foreach (workers, index, worker) {
        if (!json_object_get(worker, "configs"))
            continue;
        if (table.columns == 0)
            table_heading(&table, "NAME|OFFERS");
        struct buffer offers = {0};
        json_array_foreach (json_object_get(worker, "configs"), position, value)
            buffer_printf(&offers, "%s%s", position ? ", " : "", json_string_value(value));
        const char *problem = member_text(worker, "problem");
        table_cell(&table, "%s", member_text(worker, "name"));
        table_cell(&table, "%s%s%s", offers.size ? buffer_text(&offers) : "nothing", *problem ? ": " : "",
                   problem);
        buffer_fini(&offers);
        json_object_foreach (json_object_get(worker, "withheld"), config, value) {
            table_cell(&table, "%s", "");
            table_cell(&table, "not %s: %s", config, json_string_value(value));
        }
    }
    if (table.columns > 0) {
        fputc('\n', stream);
        table_print(&table, stream);
    }
}

static void print_nodes(json_t *workers, FILE *stream)
{
    struct table table = {0};
    size_t index;
    json_t *worker;
    json_array_foreach (workers, index, worker) {
        const json_t *node = json_object_get(worker, "node");
        if (!node)
            continue;
        if (table.columns == 0)
            table_heading(&table, "NODE|FACE|>STREAMS|" NODE_COUNTER_TITLES);
        table_cell(&table, "%s", member_text(worker, "name"));
        table_cell(&table, "%s", member_text(node, "address"));
        table_cell(&table, "%zu", json_array_size(json_object_get(node, "streams")));
        node_counter_cells(&table, node);
    }
    if (table.columns > 0) {
        fputc('\n', stream);
        table_print(&table, stream);
    }
}

static void print_trusted(json_t *workers, FILE *stream)
{
    size_t index, count = 0;
    json_t *worker;
    json_array_foreach (workers, index, worker) {
        if (json_is_true(json_object_get(worker, "trusted")))
            fprintf(stream, "%s%s", count++ ? ", " : "\nTrusted: ", member_text(worker, "name"));
    }
    if (count > 0)
        fputc('\n', stream);
}

static void print_workers(json_t *workers, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "NAME|STATE|>TASKS|>SLOTS|>CORES USED|HOST|>PID|RELEASE|>PROTOCOL");
    size_t index;
    json_t *worker;
    json_array_foreach (workers, index, worker) {
        table_cell(&table, "%s", member_text(worker, "name"));
        table_cell(&table, "%s", member_text(worker, "state"));
        table_cell(&table, "%" PRId64, member_int(worker, "tasks"));
        table_cell(&table, "%" PRId64, member_int(worker, "slots"));
        table_cell(&table, "%.1f of %" PRId64, json_number_value(json_object_get(worker, "cores_used")),
                   member_int(worker, "cores"));
        table_cell(&table, "%s%s", member_text(worker, "host"),
                   json_is_true(json_object_get(worker, "dials_only")) ? " (dials only)" : "");
        table_cell(&table, "%.0" PRId64, member_int(worker, "pid")); /* nothing for 0 */
        table_cell(&table, "%s", member_text(worker, "release"));
        table_cell(&table, "%.0" PRId64, member_int(worker, "protocol"));
    }
    table_print(&table, stream);
    print_offers(workers, stream);
    print_nodes(workers, stream);
    print_trusted(workers, stream);
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    (void)arguments;
    return remote_report(options, REQUEST(WORKERS, .workers = EMPTY), print_workers, error);
}

const struct command workers_command = {
    .name = "workers",
    .summary = "List the workers",
    .details =
        "A worker is active while it has tasks, inactive while it has none, draining while it takes no\n"
        "new ones, and lost once it has left or fallen silent.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
