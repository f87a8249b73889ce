/* Turns a script's `emit` into a row, or rejects it with the reason. */
#ifndef OPERATORS_SHELL_EMISSION_H
#define OPERATORS_SHELL_EMISSION_H

#include "operators/shell/message.h"

struct event_stamp {
    int64_t time;
    bool is_late;
};

/* Zero is valid. */
struct emitter {
    struct buffer unescaped;
    uint64_t count;
    bool *is_direct; /* by stream */
};

/* With no `stamp` the row has the event time that any other of the task's would. */
int emitter_emit(struct emitter *emitter, spate_task *task, const struct multilang_message *message,
                 const struct event_stamp *stamp);
void emitter_fini(struct emitter *emitter);

#endif
