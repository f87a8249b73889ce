/* Whether this machine has the paths that a topology uses. */
#ifndef WORKER_SUPERVISOR_PROBE_H
#define WORKER_SUPERVISOR_PROBE_H

#include "engine/base/error.h"
#include "proto/topology.pb-c.h"

/* The error does not show the values of environment variables. */
int probe_path(const Spate__LocalPath *local, struct error *error) MUST_CHECK;

#endif
