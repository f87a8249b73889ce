/* One runner, as its worker sees it: a process or a thread, with its control socket and its output. */
#ifndef WORKER_SUPERVISOR_CHILD_H
#define WORKER_SUPERVISOR_CHILD_H

#include <spate.h>
#include <uv.h>

#include "engine/base/error.h"
#include "proto/control.pb-c.h"
#include "proto/runner.pb-c.h"
#include "worker/supervisor/launch.h"

struct child;

struct child_handler {
    void *context;

    /* A report or a Saved comes after the rows that were written before it, so that no checkpoint covers a
     * row that the log lacks. */
    void (*on_message)(void *context, const uint8_t *bytes, size_t size);
    void (*on_output)(void *context, Spate__LogChunk__Stream stream, const char *text, size_t size);

    /* Comes after all messages and output, and the child must not be used again. `cause` is NULL after exit
     * status 0. */
    void (*on_exit)(void *context, const char *cause);
};

/* With `builtins` the runner is a thread, which writes to this process's own output. Otherwise it is a
 * process, which goes through a launcher unless `launch` is NULL. */
int child_start(uv_loop_t *loop, const spate_operator *const *builtins, const struct launch *launch,
                const Spate__ToRunner *boot, const struct child_handler *handler, struct child **result,
                struct error *error) MUST_CHECK;
void child_send(struct child *child, const uint8_t *bytes, size_t size);

/* A runner that is not read from blocks once its pipes are full. */
void child_pause(struct child *child, bool pauses_output, bool pauses_messages);

/* The first `cause` that is not NULL replaces the one that the exit would give. */
void child_kill(struct child *child, const char *cause);

#endif
