/* For callers that have no event loop. */
#include <poll.h>

#include "engine/base/clock.h"
#include "engine/sandbox/sandbox.h"

static const struct sandbox_limits check_limits = {
    .cpu_ns = 2 * SECOND_NS,
    .wall_ns = 60 * SECOND_NS,
    .memory_bytes = 256 << 20,
    .fetches = 1, /* so that the code may keep `fetch` in a local */
};

void sandbox_wait(const struct sandbox *sandbox, int64_t most_ns)
{
    int64_t left_ns = sandbox_deadline_ns(sandbox) - clock_steady_ns();
    left_ns = CLAMP(left_ns, 0, most_ns);
    struct pollfd channel = {.fd = sandbox_descriptor(sandbox), .events = sandbox_poll_events(sandbox)};
    ppoll(&channel, 1, &(struct timespec){left_ns / SECOND_NS, left_ns % SECOND_NS}, NULL);
}

int sandbox_check_within(const char *name, spate_string code, const struct sandbox_limits *limits,
                         struct error *error)
{
    struct sandbox *sandbox;
    int status = sandbox_start(name, code, limits, &sandbox, error);
    if (status)
        return status;
    spate_string text;
    while (sandbox_step(sandbox, &text) == SANDBOX_BUSY && !sandbox_is_loaded(sandbox))
        sandbox_wait(sandbox, NEVER_NS);
    if (!sandbox_is_loaded(sandbox))
        status = error_set(error, sandbox_has_started(sandbox) ? ERROR_INVALID : ERROR_FAILED, "%.*s",
                           SPATE_STRING_ARGS(text));
    sandbox_free(sandbox);
    return status;
}

int sandbox_check(const char *name, spate_string code, struct error *error)
{
    return sandbox_check_within(name, code, &check_limits, error);
}
