/* Takes from this process all that computing does not need. */
#ifndef ENGINE_SANDBOX_CHILD_CONFINE_H
#define ENGINE_SANDBOX_CHILD_CONFINE_H

#include "engine/sandbox/sandbox.h"

/* Afterwards it can use its channel, get memory, read the clock and exit. Any other system call kills it.
 * Run no foreign code if this fails. */
int sandbox_confine(const struct sandbox_limits *limits, struct error *error) MUST_CHECK;

#endif
