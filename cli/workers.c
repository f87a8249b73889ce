#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/remote.h"

static void print_workers(json_t *workers, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "NAME|STATE|>TASKS|>SLOTS|>CORES USED|HOST|>PID");
    size_t index;
    json_t *worker;
    json_array_foreach (workers, index, worker) {
        table_cell(&table, "%s", member_text(worker, "name"));
        table_cell(&table, "%s", member_text(worker, "state"));
        table_cell(&table, "%" PRId64, member_int(worker, "tasks"));
        table_cell(&table, "%" PRId64, member_int(worker, "slots"));
        table_cell(&table, "%.1f of %" PRId64, json_number_value(json_object_get(worker, "cores_used")),
                   member_int(worker, "cores"));
        table_cell(&table, "%s", member_text(worker, "host"));
        table_cell(&table, "%.0" PRId64, member_int(worker, "pid")); /* nothing for 0 */
    }
    table_print(&table, stream);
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
