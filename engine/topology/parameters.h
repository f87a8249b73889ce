/* ${name} and ${env:NAME} in the values of a topology file. */
#ifndef ENGINE_TOPOLOGY_PARAMETERS_H
#define ENGINE_TOPOLOGY_PARAMETERS_H

#include "engine/base/buffer.h"
#include "engine/config/node.h"
#include "engine/config/secrets.h"
#include "proto/topology.pb-c.h"

/* Replaces them throughout `root`, a map, by its `params` and the source's definitions. The environment is
 * read only if `secrets` is not NULL, which then gets its values. */
int parameters_apply(spate_node *root, const Spate__Source *source, struct secrets *secrets,
                     struct arena *arena, struct error *error) MUST_CHECK;

/* A pattern is text in which ${env:NAME} stands for a variable and $$ for a dollar sign. */
void pattern_append_literal(struct buffer *pattern, const char *text, size_t size);

/* Appends the pattern with its variables replaced. `secrets` may be NULL. */
int pattern_expand(const char *pattern, struct secrets *secrets, struct buffer *text,
                   struct error *error) MUST_CHECK;

#endif
