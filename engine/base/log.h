/* Messages of a running process, a line at a time on standard error. A runner's end up in its topology's log.
 */
#ifndef ENGINE_BASE_LOG_H
#define ENGINE_BASE_LOG_H

#include "engine/base/common.h"

/* Safe from any thread. Control characters are escaped, so users' text cannot forge a line or drive a
 * terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

#endif
