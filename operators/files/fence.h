/* Keeps an attempt that wakes up late away from a file or folder that a later attempt has had.
 *
 * The fence is kept in an extended attribute, or in a hidden file where those are not supported. */
#ifndef OPERATORS_FILES_FENCE_H
#define OPERATORS_FILES_FENCE_H

#include <spate.h>

#include "engine/base/error.h"
#include "operators/files/mark.h"

enum {
    FENCE_RUNS = 16 /* older ones are forgotten */
};

struct fence_entry {
    uint64_t run;
    uint64_t attempt;
};

/* Stored. Zero is none. */
struct fence {
    uint64_t version;
    struct fence_entry entries[FENCE_RUNS]; /* the latest first */

    /* How the latest run found the file, when the checkpoint that it restored did not know that file. */
    uint64_t found_at_checkpoint;
    struct file_mark found;
};

/* `descriptor` is that of `path`, which ends in a slash if it is a folder. */
int fence_read(int descriptor, const char *path, struct fence *fence, struct error *error) MUST_CHECK;

/* The highest attempt of the run that has raised it, or 0. */
uint64_t fence_attempt(const struct fence *fence, uint64_t run);

/* Reads it, and fails if a later attempt has raised it. */
int fence_pass(int descriptor, const char *path, const spate_origin *origin, struct fence *fence,
               struct error *error) MUST_CHECK;

/* Stores it with this attempt as the latest. A first attempt has nothing to keep out, and leaves no trace. */
int fence_raise(int descriptor, const char *path, const spate_origin *origin, struct fence *fence,
                struct error *error) MUST_CHECK;

#endif
