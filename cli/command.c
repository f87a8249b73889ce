#include "cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "cli/output.h"
#include "engine/base/memory.h"
#include "engine/base/suggest.h"

enum {
    MAX_FLAGS = 32 /* of one command */
};

struct parser {
    const struct command *command;
    char **words; /* those still to be read, then NULL */
    char *options;
    bool given[MAX_FLAGS];
    struct word_list arguments;
};

const struct flag *command_flags(const struct command *command)
{
    static const struct flag none = {0};
    return command->flags ? command->flags : &none;
}

int parse_number(const char *what, const char *text, int64_t minimum, int64_t maximum, int64_t *number,
                 struct error *error)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (!errno && end != text && !*end && *number >= minimum && *number <= maximum)
        return 0;
    /* A maximum that is only the size of a type would mislead someone who is not near it. */
    if (maximum >= INT32_MAX && !errno && *number <= maximum)
        return error_set(error, ERROR_INVALID, "%s must be a whole number of at least %" PRId64 ", not '%s'",
                         what, minimum, text);
    return error_set(error, ERROR_INVALID,
                     "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'", what, minimum,
                     maximum, text);
}

static int store_duration(const struct flag *flag, const char *text, int64_t *duration_ns,
                          struct error *error)
{
    const char *problem = parse_duration(text, duration_ns);
    if (problem)
        return error_set(error, ERROR_INVALID, "--%s: '%s' %s", flag->name, text, problem);
    if (*duration_ns < flag->minimum || *duration_ns > flag->maximum)
        return error_set(error, ERROR_INVALID, "--%s must be from %s to %s, not '%s'", flag->name,
                         format_duration(flag->minimum).text, format_duration(flag->maximum).text, text);
    return 0;
}

static int store_value(struct parser *parser, const struct flag *flag, const char *text, struct error *error)
{
    void *target = parser->options + flag->offset;
    if (flag->type == FLAG_NUMBER) {
        char what[64];
        snprintf(what, sizeof what, "--%s", flag->name);
        return parse_number(what, text, flag->minimum, flag->maximum, target, error);
    }
    if (flag->type == FLAG_DURATION)
        return store_duration(flag, text, target, error);
    if (flag->type == FLAG_SIZE) {
        const char *problem = parse_size(text, target);
        return problem ? error_set(error, ERROR_INVALID, "--%s: '%s' %s", flag->name, text, problem) : 0;
    }
    if (flag->type == FLAG_LIST) {
        struct word_list *list = target;
        *ARRAY_PUSH(list->words, list->count) = (char *)text;
    } else {
        *(const char **)target = text;
    }
    return 0;
}

/* Recognises --name, --name=value, -n and -nvalue. */
static bool flag_matches(const struct flag *flag, const char *word, const char **value)
{
    if (word[1] != '-') {
        *value = word[2] ? word + 2 : NULL;
        return word[1] == flag->letter;
    }
    size_t size = strcspn(word + 2, "=");
    *value = word[2 + size] ? word + 3 + size : NULL;
    return strlen(flag->name) == size && memcmp(flag->name, word + 2, size) == 0;
}

static int refuse_flag(const struct command *command, const char *word, struct error *error)
{
    char typed[64];
    const char *name = word + strspn(word, "-");
    snprintf(typed, sizeof typed, "--%.*s", (int)strcspn(name, "="), name);

    char names[MAX_FLAGS][32];
    struct suggestion suggestion = {.typed = typed};
    const struct flag *flags = command_flags(command);
    for (size_t i = 0; flags[i].name; i++) {
        snprintf(names[i], sizeof names[i], "--%s", flags[i].name);
        suggestion_offer(&suggestion, names[i]);
    }
    suggestion_offer(&suggestion, "--help");
    error_format(error, ERROR_INVALID, "%s has no option '%.*s'", command->name, (int)strcspn(word, "="),
                 word);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static int parse_flag(struct parser *parser, const char *word, struct error *error)
{
    const struct flag *flags = command_flags(parser->command);
    const char *value = NULL;
    size_t index = 0;
    while (flags[index].name && !flag_matches(&flags[index], word, &value))
        index++;
    const struct flag *flag = &flags[index];
    if (!flag->name)
        return refuse_flag(parser->command, word, error);
    if (parser->given[index] && flag->type != FLAG_LIST && flag->type != FLAG_SWITCH)
        return error_set(error, ERROR_INVALID, "--%s is given twice", flag->name);
    parser->given[index] = true;

    if (flag->type == FLAG_SWITCH) {
        *(bool *)(parser->options + flag->offset) = true;
        return value ? error_set(error, ERROR_INVALID, "--%s takes no value", flag->name) : 0;
    }
    if (!value && *parser->words && strncmp(*parser->words, "--", 2) != 0)
        value = *parser->words++;
    if (!value || !*value)
        return error_set(error, ERROR_INVALID, "--%s needs a value: --%s %s", flag->name, flag->name,
                         flag->value);
    return store_value(parser, flag, value, error);
}

static int settle_absent_flags(struct parser *parser, struct error *error)
{
    const struct flag *flags = command_flags(parser->command);
    for (size_t i = 0; flags[i].name; i++) {
        if (parser->given[i])
            continue;
        if (flags[i].required)
            return error_set(error, ERROR_INVALID, "%s needs --%s %s", parser->command->name, flags[i].name,
                             flags[i].value);
        if (flags[i].fallback && store_value(parser, &flags[i], flags[i].fallback, error))
            return ERROR_INVALID;
    }
    return 0;
}

static int check_arguments(const struct parser *parser, struct error *error)
{
    const char *declared = parser->command->arguments ? parser->command->arguments : "";
    for (size_t i = 0; i < parser->arguments.count; i++) {
        if (!*declared)
            return error_set(error, ERROR_INVALID, "unexpected argument '%s'", parser->arguments.words[i]);
        if (strstr(declared, "...") && !strchr(declared, ' '))
            return 0;
        declared += strcspn(declared, " ");
        declared += strspn(declared, " ");
    }
    if (*declared && *declared != '[')
        return error_set(error, ERROR_INVALID, "%s needs %.*s", parser->command->name,
                         (int)strcspn(declared, " "), declared);
    return 0;
}

static int parse(struct parser *parser, struct error *error)
{
    bool flags_ended = false;
    while (*parser->words) {
        char *word = *parser->words++;
        if (flags_ended || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1]))
            *ARRAY_PUSH(parser->arguments.words, parser->arguments.count) = word;
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (parse_flag(parser, word, error))
            return ERROR_INVALID;
    }
    if (check_arguments(parser, error) || settle_absent_flags(parser, error))
        return ERROR_INVALID;
    *ARRAY_PUSH(parser->arguments.words, parser->arguments.count) = NULL;
    return 0;
}

static void parser_fini(struct parser *parser)
{
    for (const struct flag *flag = command_flags(parser->command); flag->name; flag++)
        if (flag->type == FLAG_LIST)
            free(((struct word_list *)(parser->options + flag->offset))->words);
    free(parser->arguments.words);
    free(parser->options);
}

static void append_usage(struct buffer *text, const struct command *command)
{
    buffer_printf(text, "Usage: spate %s", command->name);
    if (command->arguments)
        buffer_printf(text, " %s", command->arguments);
    bool has_optional = false;
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        if (!flag->required)
            has_optional = true;
        else if (flag->letter)
            buffer_printf(text, " -%c %s", flag->letter, flag->value);
        else
            buffer_printf(text, " --%s %s", flag->name, flag->value);
    }
    if (has_optional)
        buffer_append_text(text, " [OPTIONS]");
}

void command_print_help(const struct command *command, FILE *stream)
{
    struct buffer usage = {0};
    append_usage(&usage, command);
    fprintf(stream, "%s\n\n", buffer_text(&usage));
    buffer_fini(&usage);
    if (command->summary)
        fprintf(stream, "%s.\n\n", command->summary);
    if (command->details)
        fprintf(stream, "%s\n\n", command->details);

    fputs("Options:\n", stream);
    struct table table = {.columns = 2, .indent = 2};
    for (const struct flag *flag = command_flags(command); flag->name; flag++) {
        const char letter[] = {'-', flag->letter, ',', 0};
        table_cell(&table, "%3s --%s %s", flag->letter ? letter : "", flag->name,
                   flag->value ? flag->value : "");
        if (flag->fallback)
            table_cell(&table, "%s (default: %s)", flag->help, flag->fallback);
        else
            table_cell(&table, "%s", flag->help);
    }
    table_cell(&table, "-h, --help");
    table_cell(&table, "Show this help");
    table_print(&table, stream);
}

static bool asks_for_help(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

int command_execute(const struct command *command, char **words, struct error *error)
{
    if (asks_for_help(words)) {
        command_print_help(command, stdout);
        return 0;
    }
    struct parser parser = {command, words, .options = memory_new(1, command->options_size + 1)};
    int status = parse(&parser, error);
    if (status) {
        struct buffer usage = {0};
        append_usage(&usage, command);
        error_append(error, "\n%s", buffer_text(&usage));
        buffer_fini(&usage);
    } else {
        status = command->run(parser.options, parser.arguments.words, error);
    }
    parser_fini(&parser);
    return status;
}
