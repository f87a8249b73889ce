/* Reads a YAML or JSON file, in UTF-8 or UTF-16, into a tree of nodes. Aliases and `<<` are expanded. */
#ifndef ENGINE_CONFIG_DOCUMENT_H
#define ENGINE_CONFIG_DOCUMENT_H

#include "engine/config/node.h"

enum {
    DOCUMENT_MAX_BYTES = 4 << 20,
    DOCUMENT_MAX_DEPTH = 64,
    DOCUMENT_MAX_KEYS = 4096, /* of one map */
    DOCUMENT_MAX_ANCHORS = 4096,
    /* These two count what aliases expand to. */
    DOCUMENT_MAX_NODES = 250000,
    DOCUMENT_MAX_TEXT_BYTES = 16 << 20,
};

/* `file` is for messages, and relative paths start from `folder`. The tree lives in `arena` and refers to no
 * argument; an empty file gives a blank node. Errors are ERROR_INVALID and begin with "FILE:LINE: ". */
int document_parse(const char *file, const char *folder, spate_string content, struct arena *arena,
                   spate_node **root, struct error *error) MUST_CHECK;

/* Reads and parses a file. */
int document_read(const char *path, struct arena *arena, spate_node **root, struct error *error) MUST_CHECK;

/* The absolute folder in which the file's relative paths start: its own, or the current one if it is a pipe
 * or a device. The caller frees it. */
int document_folder(const char *path, char **folder, struct error *error) MUST_CHECK;

#endif
