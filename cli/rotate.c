#include "cli/command.h"

const struct command rotate_command = {.name = "rotate"};
