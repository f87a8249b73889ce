/* The child's end of the channel. It blocks, and the process exits once the parent has gone. */
#ifndef ENGINE_SANDBOX_CHILD_CHANNEL_H
#define ENGINE_SANDBOX_CHILD_CHANNEL_H

#include "engine/sandbox/protocol.h"

/* Sends what is held before it waits. The text lasts until the next call. */
struct note channel_receive(void);

void channel_send(enum note_kind kind, spate_string text, bool may_hold);

/* Sends what is held, then the message, and exits. No `pcall` can catch that. */
_Noreturn void channel_break(const char *format, ...) PRINTF_LIKE(1);

#endif
