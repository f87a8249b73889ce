/* Names the operator at fault when a signal kills the process. */
#ifndef WORKER_RUNNER_CRASH_H
#define WORKER_RUNNER_CRASH_H

#include <uv.h>

/* With `messenger`, the crashed thread wakes it and waits a moment, so that the loop can send crash_message
 * on before the process dies. Without, the message goes to standard error and the exit status is 1. */
void crash_watch_process(uv_async_t *messenger);

/* NULL unless an operator has crashed. */
const char *crash_message(void);

/* Gives this thread a stack to handle signals on, since the fault may be that its own has overflowed. */
void *crash_watch_thread(void);
void crash_forget_thread(void *stack);

#endif
