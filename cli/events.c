#include <inttypes.h>

#include "cli/output.h"
#include "cli/shared/remote.h"

static void add_event(void *context, const json_t *event)
{
    struct table *table = context;
    table_cell(table, "%s", member_time(event, "time").text);
    table_cell(table, "%s", member_text(event, "kind"));
    table_cell(table, "%s", member_text(event, "operator"));
    int64_t from = member_int(event, "from"), to = member_int(event, "to");
    if (from || to)
        table_cell(table, "%" PRId64 " -> %" PRId64, from, to);
    else
        table_cell(table, "%s", "");
    table_cell(table, "%s", member_text(event, "reason"));
}

static int print_events(const Spate__Reply *reply, struct error *error)
{
    struct table table = {0};
    table_heading(&table, "TIME|KIND|OPERATOR|TASKS|REASON");
    int status = reply_each_line(reply, add_event, &table, error);
    table_print(&table, stdout);
    return status;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    Spate__Reply *reply;
    int status =
        remote_call(options->cluster, REQUEST(EVENTS, .events = TARGET(arguments[0])), &reply, error);
    if (status)
        return status;
    if (options->json)
        fputs(reply->json ? reply->json : "", stdout);
    else
        status = print_events(reply, error);
    client_reply_free(reply);
    return status;
}

const struct command events_command = {
    .name = "events",
    .arguments = "NAME",
    .summary = "Show when a topology started, scaled, recovered and ended, and why",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
