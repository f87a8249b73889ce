/* What a protected operator logs or fails with stays on its worker, since it may quote rows. */
#ifndef ENGINE_OPERATOR_OPENLY_H
#define ENGINE_OPERATOR_OPENLY_H

#include <spate.h>

#include "engine/base/common.h"

/* As spate_log and spate_give_up, for text that tells nothing of any row, and so may reach the coordinator.
 */
void log_openly(spate_task *task, const char *format, ...) PRINTF_LIKE(2);
int give_up_openly(spate_task *task, const char *format, ...) PRINTF_LIKE(2);

#endif
