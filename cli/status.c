#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/remote.h"

static void print_operators(json_t *operators, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "OPERATOR|CHAIN|>TASKS|>ROWS IN|>ROWS OUT|>REJECTED|>BACKLOG|>STATE|WATERMARK");
    const char *name;
    json_t *entry;
    json_object_foreach (operators, name, entry) {
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", member_text(entry, "chain"));
        static const char *const counts[] = {"parallelism", "rows_in", "rows_out", "rejected", "backlog"};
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

static double member_percent(const json_t *object, const char *name)
{
    return 100 * json_number_value(json_object_get(object, name));
}

/* The members of a chain share their tasks, so those are listed once, under its first member. */
static void print_tasks(json_t *operators, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "CHAIN|>TASK|WORKER|>BUSY|>BLOCKED|>KEY GROUPS");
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
            table_cell(&table, "%s", member_text(task, "worker"));
            table_cell(&table, "%.0f%%", member_percent(task, "busy"));
            table_cell(&table, "%.0f%%", member_percent(task, "blocked"));
            table_cell(&table, "%" PRId64, member_int(task, "key_groups"));
        }
    }
    table_print(&table, stream);
}

static void print_status(json_t *status, FILE *stream)
{
    struct table table = {.columns = 2};
    static const char *const headlines[] = {"name", "state", "error"};
    for (size_t i = 0; i < COUNT_OF(headlines); i++) {
        if (*member_text(status, headlines[i])) {
            table_cell(&table, "%s:", headlines[i]);
            table_cell(&table, "%s", member_text(status, headlines[i]));
        }
    }
    table_print(&table, stream);

    json_t *operators = json_object_get(status, "operators");
    if (!json_object_size(operators))
        return;
    fputc('\n', stream);
    print_operators(operators, stream);
    if (strcmp(member_text(status, "state"), "running") == 0) {
        fputc('\n', stream);
        print_tasks(operators, stream);
    }
}

static int run(const void *options, char *const *arguments, struct error *error)
{
    return remote_report(options, REQUEST(STATUS, .status = TARGET(arguments[0])), print_status, error);
}

const struct command status_command = {
    .name = "status",
    .arguments = "NAME",
    .summary = "Show a topology's operators and tasks",
    .details = "A task is busy while it works, and blocked while a later operator has no room for its rows.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
