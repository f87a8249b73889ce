#include "engine/sandbox/sandbox.h"

#include "cli/command.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)parsed, (void)arguments;
    return sandbox_serve(error);
}

const struct command sandbox_command = {
    .name = "sandbox",
    .details = "The process in which Lua code runs.",
    .run = run,
};
