/* How a user's commands find their `spate up`. Each one that runs holds a lock on a file in the user's state
 * folder, and that file names its admin key. The lock goes with the process, so a crash leaves nothing that
 * misleads. */
#ifndef CLI_SHARED_REGISTRY_H
#define CLI_SHARED_REGISTRY_H

#include "engine/base/error.h"

/* `name` within $XDG_STATE_HOME/spate, or else ~/.local/state/spate. The caller frees it. */
char *registry_path(const char *name);

struct registration {
    char *path;
    int descriptor;
};

/* `key_path` is absolute. The key need not exist yet. Zero is a valid registration to remove. */
int registry_add(const char *key_path, struct registration *registration, struct error *error) MUST_CHECK;
void registry_remove(struct registration *registration);

/* The key's path for the cluster that started last, which the caller frees, or NULL if none runs. */
char *registry_find(size_t *running_count);

#endif
