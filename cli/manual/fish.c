#include "cli/manual/manual.h"

static const char PREAMBLE[] =
    "# Made by `spate manual fish`.\n\n"
    "function __spate_wants_command\n"
    "    string match -qr '^\\S+( help)?$' -- (commandline -opc | string join ' ')\n"
    "end\n\n"
    "function __spate_in\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = $argv[1]\n"
    "end\n\n"
    "complete -c spate -f\n"
    "complete -c spate -s h -l help -d 'Show this help'\n"
    "complete -c spate -n __spate_wants_command -l version -d 'Print the version'\n"
    "complete -c spate -n __spate_wants_command -a help -d 'Describe a command'\n";

static void print_description(const char *text)
{
    fputs(" -d '", stdout);
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\')
            putchar('\\');
        putchar(*text);
    }
    puts("'");
}

static void print_offer(const struct word *word)
{
    static const char *const offers[] = {
        [WORD_TEXT] = " -f", [WORD_FILE] = " -F", [WORD_FOLDER] = " -f -a '(__fish_complete_directories)'"};
    if (word->kind == WORD_CHOICE)
        printf(" -f -a '%s'", word->text);
    else
        fputs(offers[word->kind], stdout);
}

static void print_flag(const struct command *command, const struct flag *flag)
{
    printf("complete -c spate -n '__spate_in %s' -l %s", command->name, flag->name);
    if (flag->letter)
        printf(" -s %c", flag->letter);
    if (flag->value) {
        const struct word word = word_of_flag(flag);
        fputs(" -r", stdout);
        print_offer(&word);
    }
    print_description(flag->help);
}

static void print_argument(const struct command *command, const struct word *word)
{
    printf("complete -c spate -n '__spate_in %s", command->name);
    if (word->kind == WORD_CHOICE)
        printf("; and not __fish_seen_subcommand_from %s", word->text);
    putchar('\'');
    print_offer(word);
    putchar('\n');
}

static void print_command(const struct command *command)
{
    printf("\ncomplete -c spate -n __spate_wants_command -a %s", command->name);
    print_description(command->summary);
    for (const struct flag *flag = command_flags(command); flag->name; flag++)
        print_flag(command, flag);
    struct word word;
    for (const char *rest = command->arguments; take_argument(&rest, &word);)
        if (word.kind != WORD_TEXT)
            print_argument(command, &word);
}

void manual_print_fish(void)
{
    fputs(PREAMBLE, stdout);
    visit_commands(print_command);
}
