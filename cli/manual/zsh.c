#include <string.h>

#include "cli/manual/manual.h"

/* For use between single quotes. `special` are the characters that _arguments would take for its own. */
static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", stdout);
        else if (strchr(special, *text))
            putchar('\\');
        putchar(*text);
    }
}

static void print_action(const struct word *word)
{
    static const char *const actions[] = {
        [WORD_TEXT] = " ", [WORD_FILE] = "_files", [WORD_FOLDER] = "_files -/"};
    putchar(':');
    print_escaped(word->text, ":");
    if (word->kind == WORD_CHOICE)
        printf(":(%s)", word->text);
    else
        printf(":%s", actions[word->kind]);
}

/* `joiner` says how the value may be attached to the name. */
static void print_flag(const struct flag *flag, const char *dashes, const char *name, const char *joiner)
{
    printf(" \\\n        '%s%s%s%s[", flag->type == FLAG_LIST ? "*" : "", dashes, name,
           flag->value ? joiner : "");
    print_escaped(flag->help, "[]:\\");
    putchar(']');
    if (flag->value) {
        const struct word word = word_of_flag(flag);
        print_action(&word);
    }
    putchar('\'');
}

static void print_case(const struct command *command)
{
    printf("%s)\n    _arguments -S '--help[Show this help]'", command->name);
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        print_flag(flag, "--", flag->name, "=");
        if (flag->letter)
            print_flag(flag, "-", (const char[]){flag->letter, 0}, "+");
    }
    struct word word;
    for (const char *rest = command->arguments; take_argument(&rest, &word);) {
        printf(" \\\n        '%s", word.is_repeated ? "*" : "");
        print_action(&word);
        putchar('\'');
    }
    puts("\n    ;;");
}

static void print_summary(const struct command *command)
{
    printf("    '%s:", command->name);
    print_escaped(command->summary, "\\");
    puts("'");
}

void manual_print_zsh(void)
{
    puts("#compdef spate\n# Made by `spate manual zsh`.\n\nlocal -a summaries=(\n    'help:Describe a "
         "command'");
    visit_commands(print_summary);
    puts(")\n\n"
         "if ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then\n"
         "    _describe command summaries\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n\n"
         "case $words[1] in");
    visit_commands(print_case);
    puts("esac");
}
