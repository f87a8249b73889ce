/* The file that `spate coordinator --config` names. conf/coordinator.yaml shows every key. */
#ifndef COORDINATOR_CONFIG_H
#define COORDINATOR_CONFIG_H

#include "coordinator/coordinator.h"
#include "engine/base/memory.h"

/* Fills the members that are still zero, so flags win. What they point to lives in `arena`. Errors are
 * ERROR_INVALID, and name the file and the line. */
int coordinator_config_read(const char *path, struct arena *arena, struct coordinator_config *config,
                            struct error *error) MUST_CHECK;

#endif
