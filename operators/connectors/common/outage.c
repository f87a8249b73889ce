#include "operators/connectors/common/outage.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/base/error.h"

#define FIRST_DELAY_NS (50 * SPATE_MILLISECOND)
#define LONGEST_DELAY_NS (5 * SPATE_SECOND)

int64_t outage_delay_ns(uint32_t failures)
{
    return MIN_OF(FIRST_DELAY_NS << MIN_OF(failures, 16), LONGEST_DELAY_NS);
}

void outage_note(spate_task *task, struct outage *outage, const char *format, ...)
{
    char reason[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    spate_report_disconnected(task, "%s", reason);
    if (outage->failures == 0)
        spate_counter_add(task, "outages", 1);
    outage->is_connected = false;
    outage->retry_at_ns = spate_now(task) + outage_delay_ns(outage->failures);
    outage->failures++;
}

void outage_end(spate_task *task, struct outage *outage)
{
    spate_report_connected(task);
    *outage = (struct outage){.is_connected = true};
}

int outage_wait(spate_task *task, const struct outage *outage)
{
    /* Never zero, since only a sleep notices that the task is being stopped. */
    int64_t delay_ns = outage->retry_at_ns - spate_now(task);
    return spate_sleep(task, CLAMP(delay_ns, 1, LONGEST_DELAY_NS));
}
