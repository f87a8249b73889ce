#include <string.h>

#include "cli/manual/manual.h"

static const struct {
    const char *name;
    enum word_kind kind;
} paths[] = {
    {"FILE", WORD_FILE},    {"PATH", WORD_FILE},     {"DATA", WORD_FILE},        {"DIR", WORD_FOLDER},
    {"PLACE", WORD_FOLDER}, {"FOLDER", WORD_FOLDER}, {"SAVEPOINT", WORD_FOLDER},
};

void visit_commands(void (*visit)(const struct command *command))
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *const *command = group->commands; *command; command++)
            if ((*command)->summary)
                visit(*command);
}

static struct word word_of(const char *name, size_t size)
{
    struct word word = {0};
    if (name[0] == '[')
        name++, size -= 2;
    word.is_repeated = size > 3 && memcmp(name + size - 3, "...", 3) == 0;
    snprintf(word.text, sizeof word.text, "%.*s", (int)(word.is_repeated ? size - 3 : size), name);

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (strcmp(paths[i].name, word.text) == 0)
            word.kind = paths[i].kind;
    for (char *bar; (bar = strchr(word.text, '|')); *bar = ' ')
        word.kind = WORD_CHOICE;
    return word;
}

struct word word_of_flag(const struct flag *flag)
{
    return word_of(flag->value, strlen(flag->value));
}

bool take_argument(const char **arguments, struct word *word)
{
    if (!*arguments || !**arguments)
        return false;
    size_t size = strcspn(*arguments, " ");
    *word = word_of(*arguments, size);
    *arguments += size + strspn(*arguments + size, " ");
    return true;
}
