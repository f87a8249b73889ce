/* A command is one descriptor and one flag table. Parsing, `--help` and the hints for mistyped names all come
 * from them. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdio.h>

#include "engine/base/error.h"

enum flag_type {
    FLAG_SWITCH,   /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_NUMBER,   /* int64_t, from `minimum` to `maximum` */
    FLAG_DURATION, /* int64_t, nanoseconds, likewise */
    FLAG_SIZE,     /* int64_t, bytes */
    FLAG_LIST,     /* struct word_list: the flag may be repeated */
};

/* The words are those of argv. */
struct word_list {
    char **words;
    size_t count;
};

struct flag {
    const char *name; /* without dashes; NULL ends the table */
    char letter;      /* the short form, or 0 */
    enum flag_type type;
    size_t offset;        /* in the command's options */
    const char *value;    /* what help calls the value, such as "FILE" */
    const char *fallback; /* the default, as a user would write it; without one the value stays zero */
    int64_t minimum;
    int64_t maximum;
    bool required;
    const char *help;
};

/* Rows that several commands share. */
#define DEFINE_FLAG(options, member)                                                             \
    {                                                                                            \
        .name = "define", .letter = 'D', .type = FLAG_LIST, .offset = offsetof(options, member), \
        .value = "NAME=VALUE", .help = "Set one of the file's params; may be repeated"           \
    }
#define JSON_FLAG(options, member)                                                \
    {                                                                             \
        .name = "json", .type = FLAG_SWITCH, .offset = offsetof(options, member), \
        .help = "Print JSON, for scripts"                                         \
    }
#define SLOTS_FLAG(options, member)                                                                        \
    {                                                                                                      \
        .name = "slots", .type = FLAG_NUMBER, .offset = offsetof(options, member), .value = "N",           \
        .fallback = "1024", .minimum = 1, .maximum = 1000000, .help = "The most tasks that a worker takes" \
    }

struct command {
    const char *name;
    /* One word per argument, optional ones last and in brackets: "FILE [NAME]". A last one that
     * ends in "..." may be repeated. NULL if it takes none. */
    const char *arguments;
    const char *summary;      /* one line with no full stop; NULL hides the command from help */
    const char *details;      /* further lines for `--help`, or NULL */
    const struct flag *flags; /* may be NULL */
    size_t options_size;

    /* `arguments` has the words that were given, then NULL. The result is the exit status; when it is not 0,
     * the error's message is printed, unless it is empty. */
    int (*run)(const void *options, char *const *arguments, struct error *error);
};

struct command_group {
    const char *title;                  /* NULL ends the table */
    const struct command *commands[16]; /* ended by NULL */
};

/* Defined in cli/main.c. */
extern const struct command_group command_groups[];
extern const char spate_version[];

/* Parses the words after the command's name, which end with NULL, then runs it or prints its help. */
int command_execute(const struct command *command, char **words, struct error *error) MUST_CHECK;
void command_print_help(const struct command *command, FILE *stream);

/* Never NULL. */
const struct flag *command_flags(const struct command *command);

/* Reads a whole number. `what` names it in the error. */
int parse_number(const char *what, const char *text, int64_t minimum, int64_t maximum, int64_t *number,
                 struct error *error) MUST_CHECK;

/* Each is defined in the file of its name. */
extern const struct command backup_command, call_command, check_command, coordinator_command,
    dashboard_command, drain_command, events_command, function_command, get_command, infer_command,
    invite_command, keys_command, list_command, logs_command, manual_command, move_command, new_command,
    operators_command, pack_command, packer_command, pause_command, plan_command, reload_command,
    resume_command, revoke_command, rotate_command, run_command, runner_command, sandbox_command,
    savepoint_command, scale_command, set_command, status_command, stop_command, submit_command, tap_command,
    top_command, up_command, wait_command, worker_command, workers_command;

#endif
