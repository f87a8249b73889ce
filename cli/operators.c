#include "cli/command.h"
#include "cli/output.h"
#include "cli/shared/describe.h"
#include "engine/config/node.h"
#include "engine/topology/catalog.h"
#include "engine/topology/library.h"
#include "operators/builtins.h"

struct operators_options {
    bool json;
    bool markdown;
};

/* The operators that the argument names. */
struct selection {
    spate_operator *descriptors;
    size_t count;
    bool is_one; /* it was named, rather than being the only one of a library */
    struct arena arena;
};

static int add_builtin(struct selection *selection, const char *name, struct error *error)
{
    return catalog_find_builtin(builtin_operators, name, ARRAY_PUSH(selection->descriptors, selection->count),
                                error);
}

static int add_from_library(struct selection *selection, const char *path, const char *name,
                            struct error *error)
{
    return catalog_load(path_within(".", path, &selection->arena), path, name,
                        ARRAY_PUSH(selection->descriptors, selection->count), error);
}

static int add_library(struct selection *selection, const char *path, struct error *error)
{
    const char **names;
    if (library_list(path, &selection->arena, &names, error) != 0) {
        error_prefix(error, "cannot load %s", path);
        return ERROR_INVALID;
    }
    if (!*names)
        return error_set(error, ERROR_INVALID,
                         "%s has no operators; declare one with SPATE_BOLT or SPATE_SPOUT", path);
    int status = 0;
    for (; *names && status == 0; names++)
        status = add_from_library(selection, path, *names, error);
    return status;
}

static int select_operators(struct selection *selection, const char *argument, struct error *error)
{
    if (!argument) {
        int status = 0;
        for (const spate_operator *const *builtin = builtin_operators; *builtin && status == 0; builtin++)
            status = add_builtin(selection, (*builtin)->name, error);
        return status;
    }
    size_t path_size = catalog_library_path_size(argument);
    if (path_size == 0 && catalog_looks_like_path(argument))
        return add_library(selection, argument, error);
    selection->is_one = true;
    if (path_size == 0)
        return add_builtin(selection, argument, error);
    return add_from_library(selection, arena_string(&selection->arena, argument, path_size),
                            argument + path_size + 1, error);
}

static json_t *selection_json(const struct selection *selection)
{
    if (selection->is_one)
        return describe_as_json(selection->descriptors);
    json_t *list = json_array();
    for (size_t i = 0; i < selection->count; i++)
        json_array_append_new(list, describe_as_json(&selection->descriptors[i]));
    return list;
}

static void print_selection(const struct selection *selection, const struct operators_options *options)
{
    if (options->json)
        print_json(selection_json(selection), stdout);
    else if (options->markdown)
        describe_as_markdown(selection->descriptors, selection->count, stdout);
    else if (selection->is_one)
        describe_as_text(selection->descriptors, stdout);
    else
        describe_as_list(selection->descriptors, selection->count, stdout);
}

static int run(const void *given, char *const *arguments, struct error *error)
{
    const struct operators_options *options = given;
    if (options->json && options->markdown)
        return error_set(error, ERROR_INVALID, "give either --json or --markdown");
    struct selection selection = {0};
    int status = select_operators(&selection, arguments[0], error);
    if (status == 0)
        print_selection(&selection, options);
    free(selection.descriptors);
    arena_fini(&selection.arena);
    return status;
}

static const struct flag flags[] = {
    JSON_FLAG(struct operators_options, json),
    {.name = "markdown",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct operators_options, markdown),
     .help = "Print a reference page"},
    {0},
};

const struct command operators_command = {
    .name = "operators",
    .arguments = "[NAME]",
    .summary = "List the operators, or show the options of one",
    .details = "NAME is a built-in operator, ./library.so:name for one of your own, or ./library.so for all\n"
               "that it holds. Loading a library runs its code.",
    .flags = flags,
    .options_size = sizeof(struct operators_options),
    .run = run,
};
