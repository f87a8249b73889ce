/* Which policies a provider's stream is under: those of the topology file, and the changes that `spate set`
 * has made to them since. */
#ifndef OPERATORS_CONFIDENTIAL_VERSIONS_H
#define OPERATORS_CONFIDENTIAL_VERSIONS_H

#include "engine/base/memory.h"
#include "operators/confidential/encrypt_options.h"
#include "proto/confidential.pb-c.h"

Spate__Policies *policies_of_file(const struct encrypt_options *options, struct arena *arena);

/* The field's own, or else the stream's. */
char *policy_for_field(const Spate__Policies *policies, const char *field);

bool policies_equal(const Spate__Policies *one, const Spate__Policies *other);

/* The policies for the version after `last`. Each that was edited in the file holds as it is there. The
 * others go on as they were, lest an edit to something else undo a revocation. It borrows from both. */
Spate__Policies *policies_after(const Spate__PolicyChange *last, const Spate__Policies *file,
                                const struct encrypt_options *options, struct arena *arena);

#endif
