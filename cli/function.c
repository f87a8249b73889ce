#include "cli/command.h"

const struct command function_command = {.name = "function"};
