#include "cli/output.h"
#include "cli/shared/remote.h"

static void print_topologies(json_t *topologies, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "NAME|STATE|SUBMITTED|ENDED|");
    size_t index;
    json_t *topology;
    json_array_foreach (topologies, index, topology) {
        table_cell(&table, "%s", member_text(topology, "name"));
        table_cell(&table, "%s", member_text(topology, "state"));
        table_cell(&table, "%s", member_time(topology, "submitted").text);
        table_cell(&table, "%s", member_time(topology, "ended").text);
        table_cell(&table, "%s", member_text(topology, "error"));
    }
    table_print(&table, stream);
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    (void)arguments;
    return remote_report(options, REQUEST(LIST, .list = EMPTY), print_topologies, error);
}

const struct command list_command = {
    .name = "list",
    .summary = "List the topologies, running and ended",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
