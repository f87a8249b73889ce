/* The man page and the shells' completion, made from the commands' descriptors. */
#ifndef CLI_MANUAL_MANUAL_H
#define CLI_MANUAL_MANUAL_H

#include "cli/command.h"

void manual_print_page(void);
void manual_print_bash(void);
void manual_print_zsh(void);
void manual_print_fish(void);

/* Visits the commands that help lists, in its order. */
void visit_commands(void (*visit)(const struct command *command));

enum word_kind {
    WORD_TEXT, /* nothing can be offered */
    WORD_FILE,
    WORD_FOLDER,
    WORD_CHOICE,
};

/* An argument or a flag's value, as help names it. */
struct word {
    enum word_kind kind;
    char text[128]; /* without the marks for optional and repeated; choices have spaces between them */
    bool is_repeated;
};

struct word word_of_flag(const struct flag *flag);

/* Takes the first word from a command's `arguments`, and returns false if there is none. */
bool take_argument(const char **arguments, struct word *word);

#endif
