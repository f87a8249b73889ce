#include "engine/topology/catalog.h"

#include <dlfcn.h>

#include "engine/base/suggest.h"
#include "engine/config/fields.h"
#include "engine/config/options.h"
#include "engine/topology/library.h"

enum {
    KNOWN_FLAGS = SPATE_SINGLE_TASK | SPATE_SEPARATE_INPUTS | SPATE_REOPENS_SPLITS | CATALOG_EITHER_KIND
};

void catalog_choose_kind(spate_operator *descriptor, bool has_inputs)
{
    if (!(descriptor->flags & CATALOG_EITHER_KIND))
        return;
    if (has_inputs) {
        descriptor->next_tuple = NULL;
        descriptor->ack = descriptor->fail = NULL;
    } else {
        descriptor->kind = SPATE_KIND_SPOUT;
        descriptor->execute = NULL;
        descriptor->execute_batch = NULL;
    }
}

size_t catalog_library_path_size(const char *use)
{
    const char *colon = strrchr(use, ':');
    return colon ? (size_t)(colon - use) : 0;
}

bool catalog_looks_like_path(const char *use)
{
    return strchr(use, '/') || strstr(use, ".so");
}

/* Returns NULL, or what is wrong. */
static const char *shape_problem(const spate_operator *descriptor)
{
    if (!descriptor->name)
        return "it has no name";
    if (descriptor->flags & ~(uint32_t)KNOWN_FLAGS)
        return "it has flags that this version of Spate does not know";
    if (descriptor->kind == SPATE_KIND_BOLT) {
        if (!descriptor->execute == !descriptor->execute_batch)
            return "a bolt needs either execute or execute_batch";
        bool may_be_spout = descriptor->flags & CATALOG_EITHER_KIND;
        if (!descriptor->next_tuple)
            return may_be_spout ? "a spout needs next_tuple" : NULL;
        return may_be_spout ? NULL : "a bolt cannot have next_tuple";
    }
    if (descriptor->kind != SPATE_KIND_SPOUT)
        return "it is neither a spout nor a bolt";
    if (descriptor->execute || descriptor->execute_batch || descriptor->inputs)
        return "a spout cannot have inputs, execute or execute_batch";
    return descriptor->next_tuple ? NULL : "a spout needs next_tuple";
}

static int check_fields(const char *text, const char *member, struct error *error)
{
    struct arena arena = {0};
    spate_schema schema;
    int status = fields_parse(text, &arena, &schema, error);
    if (status != 0)
        error_prefix(error, "in its %s", member);
    arena_fini(&arena);
    return status;
}

static int check_descriptor(const spate_operator *descriptor, struct error *error)
{
    const char *problem = shape_problem(descriptor);
    if (problem)
        return error_set(error, ERROR_INVALID, "%s", problem);
    if (check_fields(descriptor->inputs, "inputs", error) != 0 ||
        check_fields(descriptor->outputs, "outputs", error) != 0)
        return ERROR_INVALID;
    for (const spate_stream *stream = descriptor->streams; stream && stream->name; stream++) {
        if (check_fields(stream->fields, "streams", error) != 0)
            return ERROR_INVALID;
    }
    return options_check_table(descriptor->options, descriptor->options_size, error);
}

/* A descriptor from an older spate.h is shorter, and its missing members are zero. */
static int adopt(const spate_operator *found, const char *name, spate_operator *descriptor,
                 struct error *error)
{
    if (found->abi_version != SPATE_ABI_VERSION)
        return error_set(error, ERROR_INVALID,
                         "'%s' was built for version %u of spate.h, but this is version %d; rebuild it", name,
                         found->abi_version, SPATE_ABI_VERSION);
    if (found->struct_size < offsetof(spate_operator, summary))
        return error_set(error, ERROR_INVALID,
                         "the descriptor of '%s' is too small (%u bytes); declare it with SPATE_BOLT or "
                         "SPATE_SPOUT",
                         name, found->struct_size);
    memset(descriptor, 0, sizeof *descriptor);
    memcpy(descriptor, found, MIN_OF(found->struct_size, sizeof *descriptor));
    if (check_descriptor(descriptor, error) == 0)
        return 0;
    error_prefix(error, "the descriptor of '%s' is not valid", name);
    return ERROR_INVALID;
}

int catalog_find_builtin(const spate_operator *const *builtins, const char *name, spate_operator *descriptor,
                         struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (; *builtins; builtins++) {
        if (strcmp((*builtins)->name, name) == 0)
            return adopt(*builtins, name, descriptor, error);
        suggestion_offer(&suggestion, (*builtins)->name);
    }
    if (catalog_looks_like_path(name))
        return error_set(error, ERROR_INVALID, "name the operator in the library, as in %s:NAME", name);
    error_format(error, ERROR_INVALID, "unknown operator '%s'", name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static int find_symbol(const char *path, const char *name, const spate_operator **found, struct error *error)
{
    /* NODELETE keeps the descriptor valid after dlclose, and the symbols there for a sanitizer's report. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return error_set(error, ERROR_INVALID, "%s", dlerror());
    char *symbol = string_format(LIBRARY_SYMBOL_PREFIX "%s", name);
    *found = dlsym(library, symbol);
    free(symbol);
    dlclose(library);
    return 0;
}

static void refuse_name(const char *shown_path, const char *name, const char **names, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    error_format(error, ERROR_INVALID, "%s has no operator '%s'%s", shown_path, name,
                 *names ? "" : "; declare one with SPATE_BOLT or SPATE_SPOUT");
    for (; *names; names++)
        suggestion_offer(&suggestion, *names);
    suggestion_append(&suggestion, error);
}

int catalog_load(const char *path, const char *shown_path, const char *name, spate_operator *descriptor,
                 struct error *error)
{
    struct arena arena = {0};
    const char **names;
    const spate_operator *found = NULL;
    if (library_list(path, &arena, &names, error) != 0 || find_symbol(path, name, &found, error) != 0)
        error_prefix(error, "cannot load %s", shown_path);
    else if (!found)
        refuse_name(shown_path, name, names, error);
    arena_fini(&arena);
    return found ? adopt(found, name, descriptor, error) : ERROR_INVALID;
}
