/* Runs untrusted Lua in a child process that can do nothing but compute and talk to its parent.
 *
 * The code is a chunk of text that returns a function. Values cross as JSON. Nothing here blocks, and one
 * thread at a time may use a sandbox. The child is this program, which must answer the argument `sandbox` by
 * calling sandbox_serve. */
#ifndef ENGINE_SANDBOX_SANDBOX_H
#define ENGINE_SANDBOX_SANDBOX_H

#include <spate.h>

#include "engine/base/error.h"

enum {
    SANDBOX_MAX_CODE_BYTES = 256 << 10
};

/* Each but the memory is for one call; loading the code counts towards the first. */
struct sandbox_limits {
    int64_t cpu_ns;
    int64_t wall_ns; /* without the time that it waits for sandbox_answer */
    size_t memory_bytes;
    size_t output_bytes; /* of the result, as JSON */
    uint32_t fetches;    /* with 0, the code has no `fetch` */
};

enum sandbox_event {
    SANDBOX_BUSY,   /* wait for sandbox_poll_events on the descriptor, or for the deadline */
    SANDBOX_FETCH,  /* the code has called `fetch`; the text is a JSON array of its arguments */
    SANDBOX_RESULT, /* the text is a JSON value; it may be called again */
    SANDBOX_RAISED, /* the text is the message of a Lua error; it may be called again */
    SANDBOX_BROKEN, /* the text says why: the code does not load, or passed a limit. Only free it now */
};

struct sandbox;

/* Messages name the code by `name`. */
int sandbox_start(const char *name, spate_string code, const struct sandbox_limits *limits,
                  struct sandbox **result, struct error *error) MUST_CHECK;

/* Kills the child. It accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* `arguments` is a JSON array. */
void sandbox_call(struct sandbox *sandbox, spate_string arguments);

/* After SANDBOX_FETCH: `fetch` returns this JSON value, or raises an error with this message. */
void sandbox_answer(struct sandbox *sandbox, spate_string value);
void sandbox_refuse(struct sandbox *sandbox, const char *message);

/* Sends and receives what it can. Call it after each of the three above, and whenever the wait of
 * SANDBOX_BUSY is over. `text` lasts until the sandbox is next used. */
enum sandbox_event sandbox_step(struct sandbox *sandbox, spate_string *text);

int sandbox_descriptor(const struct sandbox *sandbox);
short sandbox_poll_events(const struct sandbox *sandbox); /* POLLIN, and POLLOUT while it has more to send */
int64_t sandbox_deadline_ns(const struct sandbox *sandbox); /* by clock_steady_ns; each step may move it */

enum sandbox_flags {
    /* The child may keep the result back for some milliseconds, to send many at once. */
    SANDBOX_MAY_HOLD = 1 << 0,
    /* Strings need not be UTF-8: both ways, they are spelled as by json_append_bytes. */
    SANDBOX_BYTES = 1 << 1,
};

/* As sandbox_call, but earlier calls need not have ended. Each has limits of its own, and sandbox_step gives
 * their outcomes in order. Only for code without `fetch`. */
void sandbox_queue(struct sandbox *sandbox, spate_string arguments, unsigned flags);

/* After SANDBOX_BROKEN: whether results may have been lost with the child, because of SANDBOX_MAY_HOLD. If
 * not, the call that broke it is the first without an outcome. */
bool sandbox_may_have_lost_results(const struct sandbox *sandbox);

/* As far as sandbox_step has seen: whether the child is confined, so that what follows is the code's doing,
 * and whether the code has returned its function. */
bool sandbox_has_started(const struct sandbox *sandbox);
bool sandbox_is_loaded(const struct sandbox *sandbox);

/* After SANDBOX_BUSY: blocks until it is time for the next step, or for `most_ns`. */
void sandbox_wait(const struct sandbox *sandbox, int64_t most_ns);

/* Compiles the code in a sandbox and checks that it returns a function. This one blocks. */
int sandbox_check(const char *name, spate_string code, struct error *error) MUST_CHECK;

/* The same with other limits. Both give ERROR_INVALID for bad code, and ERROR_FAILED where this machine
 * cannot run any. */
int sandbox_check_within(const char *name, spate_string code, const struct sandbox_limits *limits,
                         struct error *error) MUST_CHECK;

/* The child's side. It returns only if this process was not started by sandbox_start. */
int sandbox_serve(struct error *error) MUST_CHECK;

#endif
