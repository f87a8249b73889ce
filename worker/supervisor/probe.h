/* Whether this machine has the paths that a topology uses. */
#ifndef WORKER_SUPERVISOR_PROBE_H
#define WORKER_SUPERVISOR_PROBE_H

#include "engine/base/error.h"
#include "proto/topology.pb-c.h"

/* The error does not show the values of environment variables. */
int probe_path(const Spate__LocalPath *local, struct error *error) MUST_CHECK;

/* Of an absolute path. Returns false at the root. */
bool cut_to_folder(char *path);

/* Shortens a pattern to the folder where its search begins, and leaves any other path. Returns whether the
 * result can be accessed. */
bool cut_to_search_start(char *path, int access_mode);

#endif
