#include "cli/command.h"

const struct command manual_command = {.name = "manual"};
