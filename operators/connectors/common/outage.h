/* A task's connection to a service. An outage is no failure: it is shown in the status, logged when it begins
 * and ends, and retried with back-off for as long as it takes. Only the task's own thread may call these. */
#ifndef OPERATORS_CONNECTORS_COMMON_OUTAGE_H
#define OPERATORS_CONNECTORS_COMMON_OUTAGE_H

#include <spate.h>

#include "engine/base/common.h"

/* Zero is a connection that has not been tried. */
struct outage {
    bool is_connected;
    uint32_t failures;   /* in a row */
    int64_t retry_at_ns; /* by spate_now; a spout passes it to spate_wake_at */
};

/* The connection was lost, or a try has failed. Secret options and ${env:NAME} are hidden in the reason. */
void outage_note(spate_task *task, struct outage *outage, const char *format, ...) PRINTF_LIKE(3);

/* The service has answered. It is cheap to repeat. */
void outage_end(spate_task *task, struct outage *outage);

/* For a sink: holds back its input until the next try is due. It fails only when the task is being stopped.
 */
int outage_wait(spate_task *task, const struct outage *outage) MUST_CHECK;

/* For a thread that retries by itself: how long to wait after a failure that follows this many others. */
int64_t outage_delay_ns(uint32_t failures);

#endif
