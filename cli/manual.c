#include "cli/manual/manual.h"

#include <string.h>

static const struct form {
    const char *name;
    void (*print)(void);
} forms[] = {
    {"man", manual_print_page},
    {"bash", manual_print_bash},
    {"zsh", manual_print_zsh},
    {"fish", manual_print_fish},
};

static int run(const void *options, char *const *arguments, struct error *error)
{
    (void)options;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(forms[i].name, arguments[0]) == 0) {
            forms[i].print();
            return 0;
        }
    }
    return error_set(error, ERROR_INVALID, "expected man, bash, zsh or fish, not '%s'", arguments[0]);
}

const struct command manual_command = {
    .name = "manual",
    .arguments = "man|bash|zsh|fish",
    .details = "Prints the man page, or the completion for a shell.",
    .run = run,
};
