#include "cli/command.h"

const struct command sandbox_command = {.name = "sandbox"};
