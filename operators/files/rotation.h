/* Finds what rotation has made of a followed file, in the folder of its name. The paths that are returned are
 * the caller's, or NULL. */
#ifndef OPERATORS_FILES_ROTATION_H
#define OPERATORS_FILES_ROTATION_H

#include "engine/base/memory.h"
#include "operators/files/mark.h"
#include "operators/files/sighting.h"

/* The entries of the folder that was searched last, since many files may leave it at once. */
struct rotation {
    const char *pattern; /* the files that it matches are followed under their own names */
    char *folder;
    struct folder_entry *entries;
    size_t count;
    struct arena arena;
};

/* Frees the entries, so that the next search lists the folder again. */
void rotation_forget(struct rotation *rotation);

/* How much of a path comes before the first dot in the file's name. Rotation usually keeps that. */
size_t rotation_stem_size(const char *path);

char *rotation_find_renamed(struct rotation *rotation, const char *name, struct identity identity);

/* A file such as NAME.1 that begins with the marked bytes, and was written after them. */
char *rotation_find_copy(struct rotation *rotation, const char *name, const struct file_mark *mark,
                         int64_t modified_ns);

/* The file that was rotated from `name` next after the one at `place`. Their names differ only in numbers. */
char *rotation_find_next(struct rotation *rotation, const char *name, const char *place);

#endif
