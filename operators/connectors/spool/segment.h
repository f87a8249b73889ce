/* The files that hold a spool's records. Each is named by the number of its first. */
#ifndef OPERATORS_CONNECTORS_SPOOL_SEGMENT_H
#define OPERATORS_CONNECTORS_SPOOL_SEGMENT_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

struct spool_segment {
    uint64_t first;
    uint64_t bytes; /* that are on disk */
};

/* The caller frees it. */
char *spool_segment_path(const char *folder, uint64_t first);

/* In order. The caller frees the list, also after a failure. */
int spool_segments_list(const char *folder, struct spool_segment **segments, size_t *count,
                        struct error *error) MUST_CHECK;

/* Reads the records of one in order. Zero is closed. */
struct spool_cursor {
    char *path;
    int descriptor;
    uint64_t identity;
    uint64_t first;
    uint64_t number, offset; /* of the next record */
    struct buffer ahead;
    size_t used; /* of `ahead` */
};

enum cursor_result {
    CURSOR_RECORD,
    CURSOR_END,
    CURSOR_BAD,    /* the next record is cut short or altered */
    CURSOR_FAILED, /* see the error */
};

/* It closes what was open. */
int spool_cursor_open(struct spool_cursor *cursor, const char *folder, uint64_t identity, uint64_t first,
                      struct error *error) MUST_CHECK;
void spool_cursor_close(struct spool_cursor *cursor);

/* Looks at the file's first `bytes` only. The record is intact, and lasts until the next call. */
enum cursor_result spool_cursor_next(struct spool_cursor *cursor, uint64_t bytes, spate_string *record,
                                     struct error *error) MUST_CHECK;

/* Says what CURSOR_BAD means and what a person can do. Returns ERROR_INVALID. */
int spool_cursor_blame(const struct spool_cursor *cursor, struct error *error);

#endif
