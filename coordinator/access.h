/* The server policy: `access` in the coordinator's configuration. docs/access.md describes it. */
#ifndef COORDINATOR_ACCESS_H
#define COORDINATOR_ACCESS_H

#include "engine/base/buffer.h"
#include "engine/config/options.h"

enum {
    ACCESS_MAX_RULES = 10000
};

/* Appends a packed ServerPolicy, which is nothing where there are no rules. `node` may be NULL. */
int access_read(const struct option_reader *reader, const spate_node *node, struct buffer *packed,
                struct error *error) MUST_CHECK;

#endif
