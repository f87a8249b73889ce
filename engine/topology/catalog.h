/* Finds the descriptor that a `use` names: a built-in, or an operator in a shared library. Errors are
 * ERROR_INVALID and name no place in a topology file. */
#ifndef ENGINE_TOPOLOGY_CATALOG_H
#define ENGINE_TOPOLOGY_CATALOG_H

#include <spate.h>

#include "engine/base/error.h"

enum {
    /* A flag for built-ins. The descriptor is a bolt's that also has a spout's callbacks. */
    CATALOG_EITHER_KIND = 1 << 16
};

/* Makes such a descriptor a bolt's or a spout's, and leaves any other as it is. */
void catalog_choose_kind(spate_operator *descriptor, bool has_inputs);

/* For "./library.so:name", the length of the path. For the name of a built-in, 0. */
size_t catalog_library_path_size(const char *use);

/* Whether the text is more likely a library without its ":name" than a mistyped built-in. */
bool catalog_looks_like_path(const char *use);

/* `builtins` is ended by NULL. */
int catalog_find_builtin(const spate_operator *const *builtins, const char *name, spate_operator *descriptor,
                         struct error *error) MUST_CHECK;

/* Loads the library, which runs its code, and keeps it for the life of the process. `path` has a slash in it;
 * `shown_path` is for messages. */
int catalog_load(const char *path, const char *shown_path, const char *name, spate_operator *descriptor,
                 struct error *error) MUST_CHECK;

#endif
