#include <signal.h>

#include "cli/command.h"
#include "cli/output.h"
#include "engine/base/suggest.h"

#define SPATE_VERSION "0.1.0"

const char spate_version[] = SPATE_VERSION;

const struct command_group command_groups[] = {
    {"Write and try a topology",
     {&run_command, &check_command, &plan_command, &operators_command, &infer_command, &new_command}},
    {"Set up a cluster",
     {&up_command, &coordinator_command, &worker_command, &drain_command, &invite_command, &revoke_command,
      &keys_command, &rotate_command, &reload_command, &backup_command, &runner_command, &manual_command}},
    {"Run topologies on it",
     {&submit_command, &scale_command, &move_command, &set_command, &pause_command, &resume_command,
      &savepoint_command, &stop_command, &wait_command, &pack_command, &packer_command}},
    {"Named streams and functions", {&get_command, &call_command, &function_command, &sandbox_command}},
    {"Look at it",
     {&dashboard_command, &list_command, &status_command, &workers_command, &events_command, &logs_command,
      &tap_command, &top_command}},
    {0},
};

static void print_overview(FILE *stream)
{
    fputs("Spate runs stream processing topologies, in one process or on a cluster.\n\n"
          "Usage: spate COMMAND [ARGUMENTS] [OPTIONS]\n",
          stream);
    for (size_t i = 0; command_groups[i].title; i++) {
        fprintf(stream, "\n%s:\n", command_groups[i].title);
        for (const struct command *const *command = command_groups[i].commands; *command; command++)
            if ((*command)->summary)
                fprintf(stream, "  %-13s%s\n", (*command)->name, (*command)->summary);
    }
    fputs("\n`spate COMMAND --help` describes a command, and `spate --version` prints the version.\n"
          "Exit status: 0 done, 1 failed while running, 2 bad usage or bad file, 3 no placement.\n",
          stream);
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; command_groups[i].title; i++) {
        for (const struct command *const *command = command_groups[i].commands; *command; command++) {
            if (strcmp((*command)->name, name) == 0)
                return *command;
            if ((*command)->summary)
                suggestion_offer(&suggestion, (*command)->name);
        }
    }
    if (name[0] == '-') {
        error_format(error, ERROR_INVALID, "expected a command before '%s'; `spate --help` lists them", name);
        return NULL;
    }
    error_format(error, ERROR_INVALID, "unknown command '%s'", name);
    suggestion_append(&suggestion, error);
    return NULL;
}

static int dispatch(char **words, struct error *error)
{
    if (!words[0]) {
        print_overview(stderr);
        return ERROR_INVALID;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("spate " SPATE_VERSION);
        return 0;
    }
    bool wants_help =
        strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
    if (wants_help && !words[1]) {
        print_overview(stdout);
        return 0;
    }
    const struct command *command = find_command(words[wants_help ? 1 : 0], error);
    if (!command)
        return ERROR_INVALID;
    if (!wants_help)
        return command_execute(command, words + 1, error);
    command_print_help(command, stdout);
    return 0;
}

int main(int argc, char **argv)
{
    /* A peer that goes away must be an error of that one write, and not the end of the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* likewise a file that reaches `ulimit -f` */

    struct error error = {0};
    int status = dispatch(argc ? argv + 1 : argv, &error);
    if (!status)
        status = output_flush(&error);
    if (status == OUTPUT_CLOSED)
        return 0;
    if (status && error.message[0])
        fprintf(stderr, "spate: %s\n", error.message);
    return status;
}
