#include "cli/command.h"

const struct command call_command = {.name = "call"};
