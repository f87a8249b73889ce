#include <string.h>

#include "cli/manual/manual.h"

static const char INTRODUCTION[] =
    ".SH NAME\n"
    "spate \\- run stream processing topologies, in one process or on a cluster\n"
    ".SH SYNOPSIS\n"
    ".B spate\n"
    "COMMAND [ARGUMENTS] [OPTIONS]\n"
    ".SH DESCRIPTION\n"
    "A topology is a YAML file of spouts, which emit rows, and bolts, which work on them.\n"
    "A cluster is a coordinator, and a worker on each machine.\n"
    ".PP\n"
    "Results go to standard output and messages to standard error.\n"
    "Every command takes \\fB\\-\\-help\\fR, and \\fBspate \\-\\-version\\fR prints the version.\n";

static const char CONCLUSION[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone.\n"
    ".TP\n1\nSomething failed while running, or the coordinator refused the key or could not be reached.\n"
    ".TP\n2\nBad usage or a bad file.\n"
    ".TP\n3\nNo worker can take the topology's tasks, or no placement was found.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B SPATE_CLUSTER\nThe key file of a command that has no \\fB\\-\\-cluster\\fR.\n"
    ".TP\n.B XDG_STATE_HOME\nWhere \\fBspate up\\fR keeps its cluster, and other commands find it.\n"
    ".SH FILES\n"
    ".TP\n.IR /etc/spate/coordinator.env \", \" /etc/spate/worker.env\n"
    "The flags of the systemd units \\fBspate\\-coordinator\\fR and \\fBspate\\-worker\\fR.\n"
    ".TP\n.IR /var/lib/spate \", \" /var/lib/spate\\-worker\nTheir folders.\n";

/* Left alone, roff would set hyphens and quotes as typography, which cannot be pasted into a shell. */
static void print_character(char character)
{
    static const char *const escapes[128] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['~'] = "\\(ti", ['"'] = "\\(dq"};
    unsigned char code = (unsigned char)character;
    if (code < COUNT_OF(escapes) && escapes[code])
        fputs(escapes[code], stdout);
    else
        putchar(code);
}

static void print_span(const char *text, size_t size)
{
    if (text[0] == '.')
        fputs("\\&", stdout); /* or else it might start a request */
    for (size_t i = 0; i < size; i++)
        print_character(text[i]);
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_span(text, strlen(text));
    fputs(after, stdout);
}

/* A line such as "  list   shows them" is a row of a table. */
static void print_row(const char *line, size_t size)
{
    const char *end = line + size, *term = line + strspn(line, " ");
    const char *gap = memmem(term, (size_t)(end - term), "  ", 2);
    const char *meaning = gap ? gap + strspn(gap, " ") : end;
    fputs(".TP\n\\fB", stdout);
    print_span(term, (size_t)((gap ? gap : end) - term));
    fputs("\\fR\n", stdout);
    print_span(meaning, (size_t)(end - meaning));
}

static void print_details(const char *text)
{
    for (bool starts_paragraph = true; *text; text += strspn(text, "\n")) {
        size_t size = strcspn(text, "\n");
        bool is_row = text[0] == ' ';
        if (is_row) {
            print_row(text, size);
        } else {
            fputs(starts_paragraph ? ".PP\n" : "", stdout);
            print_span(text, size);
        }
        putchar('\n');
        starts_paragraph = is_row;
        text += size;
    }
}

static void print_flag(const struct flag *flag)
{
    fputs(".TP\n", stdout);
    if (flag->letter)
        printf("\\fB\\-%c\\fR, ", flag->letter);
    print_between("\\fB\\-\\-", flag->name, "\\fR");
    if (flag->value)
        print_between(" \\fI", flag->value, "\\fR");
    print_between("\n", flag->help, flag->required ? " (required)" : "");
    if (flag->fallback)
        print_between(" (default: ", flag->fallback, ")");
    putchar('\n');
}

static void print_command(const struct command *command)
{
    print_between(".SS spate ", command->name, "");
    if (command->arguments)
        print_between(" ", command->arguments, "");
    print_between("\n", command->summary, ".\n");
    if (command->details)
        print_details(command->details);
    for (const struct flag *flag = command_flags(command); flag->name; flag++)
        print_flag(flag);
}

static void print_summary(const struct command *command)
{
    print_between(".TP 14\n.B ", command->name, "\n");
    print_between("", command->summary, "\n");
}

static void print_overview(void)
{
    for (const struct command_group *group = command_groups; group->title; group++) {
        print_between(".SS ", group->title, "\n.PD 0\n");
        for (const struct command *const *command = group->commands; *command; command++)
            if ((*command)->summary)
                print_summary(*command);
        puts(".PD");
    }
}

void manual_print_page(void)
{
    /* It has no date, so that builds are reproducible. */
    printf(".TH SPATE 1 \"\" \"Spate %s\" \"User Commands\"\n.nh\n.ad l\n%s", spate_version, INTRODUCTION);
    print_overview();
    puts(".SH COMMANDS");
    visit_commands(print_command);
    fputs(CONCLUSION, stdout);
}
