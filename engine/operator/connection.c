/* Whether an operator can reach its service, for the status. */
#include <stdio.h>

#include "engine/operator/instance.h"

static void set_connection(spate_task *task, enum connection_state state, const char *reason)
{
    struct connection *connection = &task->connection;
    pthread_mutex_lock(&task->chain->connection_lock);
    if (connection->state != state)
        connection->since_ns = spate_now(task);
    connection->state = state;
    snprintf(connection->reason, sizeof connection->reason, "%s", reason);
    pthread_mutex_unlock(&task->chain->connection_lock);
    if (task->plan->descriptor.kind == SPATE_KIND_SPOUT)
        spate_set_connected(task, state == CONNECTION_UP);
}

void spate_report_connected(spate_task *task)
{
    if (task->connection.state == CONNECTION_UP)
        return;
    if (task->connection.state == CONNECTION_DOWN)
        spate_log(task, "connected");
    set_connection(task, CONNECTION_UP, "");
}

void spate_report_disconnected(spate_task *task, const char *reason, ...)
{
    if (!member_has_argument(task, reason, "a reason"))
        return;
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    if (task->connection.state != CONNECTION_DOWN)
        spate_log(task, "not connected, and will keep trying: %s", text);
    plan_hide_secrets(task->chain->config.plan, text, sizeof text);
    set_connection(task, CONNECTION_DOWN, text);
}

Spate__TaskMetrics__Connection *member_describe_connection(const spate_task *task, struct arena *arena)
{
    Spate__TaskMetrics__Connection *described = NULL;
    const struct connection *connection = &task->connection;
    pthread_mutex_lock(&task->chain->connection_lock);
    if (connection->state != CONNECTION_NONE) {
        described = arena_new(arena, 1, sizeof *described);
        spate__task_metrics__connection__init(described);
        described->since_ns = connection->since_ns;
        described->outage =
            connection->state == CONNECTION_DOWN ? arena_text(arena, connection->reason) : NULL;
    }
    pthread_mutex_unlock(&task->chain->connection_lock);
    return described;
}
