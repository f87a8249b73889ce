/* A value in a YAML file, which knows its place there. Scalars stay text until an option gives them a type.
 */
#ifndef ENGINE_CONFIG_NODE_H
#define ENGINE_CONFIG_NODE_H

#include <spate.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"

struct spate_node {
    spate_node_kind kind;
    const char *file;
    uint32_t line; /* from 1, as is the column */
    uint32_t column;
    size_t start, end; /* of text, in characters of what syntax_append_as_yaml gives */

    const char *text;
    bool quoted;
    bool blank;         /* nothing was written, as after `key:` */
    const char *folder; /* where the text starts from if it is a relative path */

    /* Set if the text has a ${env:NAME}: the text with those left as they are. Messages show this. */
    const char *pattern;
    bool unresolved; /* the environment was not read, so `text` still has them too */

    uint32_t count;
    spate_node **items; /* of a list, or the values of a map */
    spate_node **keys;  /* of a map; all are text */
};

/* As ERROR_INVALID, after the node's "FILE:LINE: ". */
#define node_error(node, error, ...) (node_format_error(node, error, __VA_ARGS__), (int)ERROR_INVALID)
void node_format_error(const spate_node *node, struct error *error, const char *format, ...) PRINTF_LIKE(3);

/* Puts the node's place before an error that has none, and makes it ERROR_INVALID. */
#define node_blame(node, error) (node_prefix_error(node, error), (int)ERROR_INVALID)
void node_prefix_error(const spate_node *node, struct error *error);

/* "text", "a list", "a map" or "nothing". */
const char *node_kind_name(const spate_node *node);

/* Whether it is absent, blank, `null` or `~`, each of which may stand for an empty map. */
bool node_is_nothing(const spate_node *node);

/* The text as an absolute path. "-" and a final slash are kept, and so is a path that starts with an
 * unresolved ${env:NAME}. */
const char *node_path(const spate_node *node, struct arena *arena);

/* `path` if it is absolute, else `path` within `folder`. */
const char *path_within(const char *folder, const char *path, struct arena *arena);

#endif
