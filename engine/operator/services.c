/* What an operator can ask of its task: its options, the time, logging and failing. */
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/operator/instance.h"
#include "engine/operator/openly.h"

/* A built-in operator reads no row while it is being prepared. */
static bool may_quote_protected_rows(const spate_task *task)
{
    return task->plan->is_protected && (task->plan->is_from_library || task->phase != MEMBER_PREPARING);
}

static void member_vfail(spate_task *task, const char *format, va_list arguments) VPRINTF_LIKE(2);

/* The first failure is the cause; the later ones follow from it. */
static void member_vfail(spate_task *task, const char *format, va_list arguments)
{
    struct error *error = &task->chain->error;
    if (error->code)
        return;
    error_vformat(error, ERROR_FAILED, format, arguments);
    plan_hide_secrets(task->chain->config.plan, error->message, sizeof error->message);
    error_prefix(error, "operator '%s'", task->plan->name);
    task->chain->protected_culprit = may_quote_protected_rows(task) ? task->plan->name : NULL;
}

int spate_fail(spate_task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    member_vfail(task, format, arguments);
    va_end(arguments);
    return SPATE_FAILED;
}

int spate_give_up(spate_task *task, const char *format, ...)
{
    task->chain->error_is_final |= !task->chain->error.code;
    va_list arguments;
    va_start(arguments, format);
    member_vfail(task, format, arguments);
    va_end(arguments);
    return SPATE_FAILED;
}

int give_up_openly(spate_task *task, const char *format, ...)
{
    if (chain_status(task->chain))
        return SPATE_FAILED;
    va_list arguments;
    va_start(arguments, format);
    member_vfail(task, format, arguments);
    va_end(arguments);
    task->chain->error_is_final = true;
    task->chain->protected_culprit = NULL;
    return SPATE_FAILED;
}

int chain_fail(struct chain *chain, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    member_vfail(&chain->members[0], format, arguments);
    va_end(arguments);
    return SPATE_FAILED;
}

void spate_log(spate_task *task, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    plan_hide_secrets(task->chain->config.plan, text, sizeof text);
    (task->plan->is_protected ? log_private_line : log_line)("%s: %s", task->plan->name, text);
}

void log_openly(spate_task *task, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    plan_hide_secrets(task->chain->config.plan, text, sizeof text);
    log_line("%s: %s", task->plan->name, text);
}

void *spate_context(spate_task *task)
{
    return task->context;
}

const void *spate_options(const spate_task *task)
{
    return task->live_options ? task->live_options : task->plan->options;
}

const spate_schema *spate_output_schema(const spate_task *task, uint32_t stream)
{
    static const spate_schema no_fields;
    return stream < task->plan->stream_count ? &task->plan->streams[stream].schema : &no_fields;
}

uint32_t spate_input(const spate_task *task)
{
    return task->input;
}

int64_t spate_now(const spate_task *task)
{
    const struct chain_host *host = &task->chain->config.host;
    return host->wall_ns(host->context);
}

int64_t spate_start_time(const spate_task *task)
{
    return task->chain->config.start_time_ns;
}

int64_t spate_watermark(const spate_task *task)
{
    return task->watermark;
}

uint32_t spate_task_id(const spate_task *task)
{
    return task->chain->config.task;
}

uint32_t spate_key_groups(const spate_task *task)
{
    return task->chain->space.group_count;
}

int spate_sleep(spate_task *task, int64_t duration_ns)
{
    const struct chain_host *host = &task->chain->config.host;
    if (duration_ns > 0 &&
        !host->sleep(host->context, duration_ns, task->connection.state == CONNECTION_DOWN))
        return chain_stopped(task->chain);
    return chain_status(task->chain);
}

void spate_tick_every(spate_task *task, int64_t interval_ns)
{
    if (interval_ns > 0 && !task->plan->descriptor.on_tick)
        spate_give_up(task, "it asked for ticks but has no on_tick callback");
    task->tick_interval_ns = interval_ns;
    if (interval_ns <= 0 || __builtin_add_overflow(spate_now(task), interval_ns, &task->next_tick_ns))
        task->next_tick_ns = NEVER_NS;
}
