/* The folders, one for each topology under `root`, in which runners keep local copies of their checkpoints.
 * They are removed off the loop, since that takes long enough with gigabytes to hold heartbeats up. */
#ifndef WORKER_SUPERVISOR_COPY_FOLDERS_H
#define WORKER_SUPERVISOR_COPY_FOLDERS_H

#include <uv.h>

#include "engine/base/common.h"

/* The caller frees it. The runner of a node configuration, unless that is NULL, has a folder of its own
 * inside the topology's, since each prunes what it does not know. */
char *copy_folder_path(const char *root, uint64_t topology, const char *config);
void copy_folder_remove(uv_loop_t *loop, const char *root, uint64_t topology);

/* Removes those of all other topologies. */
void copy_folders_keep(uv_loop_t *loop, const char *root, const uint64_t *topologies, size_t count);

#endif
