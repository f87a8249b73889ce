#include "cli/manual/manual.h"

/* It splits the line itself, because COMP_WORDS also breaks at `=` and `:`. */
static const char COMPLETER[] =
    "_spate() {\n"
    "    local -A flags=()\n"
    "    local -a words arguments=()\n"
    "    local word offer='' position=0\n"
    "    read -a words <<<\"${COMP_LINE:0:COMP_POINT}.\" # the dot stands for the cursor\n"
    "    local current=${words[-1]%.}\n"
    "    if ((${#words[@]} == 2)) || [[ ${#words[@]} == 3 && ${words[1]} == help ]]; then\n"
    "        COMPREPLY=($(compgen -W \"${_spate_commands[*]}\" -- \"$2\"))\n"
    "        return\n"
    "    fi\n"
    "    _spate_describe \"${words[1]}\"\n"
    "    for word in \"${words[@]:2:${#words[@]}-3}\"; do\n"
    "        if [[ $offer ]]; then\n"
    "            offer=''\n"
    "        elif [[ $word == -* ]]; then\n"
    "            offer=${flags[$word]-}\n"
    "        else\n"
    "            position=$((position + 1))\n"
    "        fi\n"
    "    done\n"
    "    [[ $offer ]] || case $current in\n"
    "    --*=*) offer=${flags[${current%%=*}]-} ;;\n"
    "    -*) offer=\"${!flags[*]} --help\" ;;\n"
    "    *) offer=${arguments[position]-} ;;\n"
    "    esac\n"
    "    case $offer in\n"
    "    FILE) compopt -o default ;;\n"
    "    FOLDER) compopt -o dirnames ;;\n"
    "    TEXT) ;;\n"
    "    *) COMPREPLY=($(compgen -W \"$offer\" -- \"$2\")) ;;\n"
    "    esac\n"
    "}\n\n"
    "complete -F _spate spate\n";

static void print_offer(const struct word *word)
{
    static const char *const kinds[] = {[WORD_TEXT] = "TEXT", [WORD_FILE] = "FILE", [WORD_FOLDER] = "FOLDER"};
    printf("'%s'", word->kind == WORD_CHOICE ? word->text : kinds[word->kind]);
}

static void print_flag(const struct flag *flag, const char *dashes, const char *name)
{
    printf(" [%s%s]=", dashes, name);
    if (flag->value) {
        const struct word word = word_of_flag(flag);
        print_offer(&word);
    }
}

static void print_case(const struct command *command)
{
    printf("    %s)\n        flags=(", command->name);
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        print_flag(flag, "--", flag->name);
        if (flag->letter)
            print_flag(flag, "-", (const char[]){flag->letter, 0});
    }
    fputs(" )\n        arguments=(", stdout);
    struct word word;
    for (const char *rest = command->arguments; take_argument(&rest, &word);) {
        putchar(' ');
        print_offer(&word);
    }
    puts(" )\n        ;;");
}

static void print_name(const struct command *command)
{
    printf(" %s", command->name);
}

void manual_print_bash(void)
{
    fputs("# Made by `spate manual bash`.\n\n_spate_commands=(help --help --version", stdout);
    visit_commands(print_name);
    puts(")\n\n_spate_describe() {\n    case $1 in");
    visit_commands(print_case);
    printf("    esac\n}\n\n%s", COMPLETER);
}
