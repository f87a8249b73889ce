/* What a node configuration's launcher is run with. docs/placement.md lists the variables. */
#ifndef WORKER_SUPERVISOR_LAUNCH_H
#define WORKER_SUPERVISOR_LAUNCH_H

#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "proto/topology.pb-c.h"

struct launch {
    char *const *words; /* at least one */
    size_t word_count;
    const char *config;
    const char *library_folder, *copy_folder; /* either may be NULL */
    const char *stream_root;                  /* or NULL */
    const char *key_path, *snapshot_key_path,
        *worker_folder; /* which a runner must not see; each may be NULL */
    Spate__LocalPath *const *paths;
    size_t path_count;
};

/* The worker's environment with the launcher's variables, ended by NULL. It makes the folders that the runner
 * would have made, since only what exists can be let into a container. */
int launch_environment(const struct launch *launch, const char *program, struct arena *arena,
                       char ***environment, struct error *error) MUST_CHECK;

#endif
