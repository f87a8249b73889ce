#include "cli/command.h"

const struct command get_command = {.name = "get"};
