/* Where a runner listens, and what it tells the others of that. */
#ifndef WORKER_RUNNER_BINDING_H
#define WORKER_RUNNER_BINDING_H

#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "proto/runner.pb-c.h"

/* Binds the socket on each host of `boot`, and adds the endpoints to `listening`, which has room for a port
 * for each lane. */
int binding_listen(void *socket, bool is_plain, const Spate__Boot *boot, struct arena *arena,
                   Spate__FromRunner__Listening *listening, struct error *error) MUST_CHECK;

#endif
