/* What `write` stores with a checkpoint. */
#ifndef OPERATORS_FILES_NOTE_H
#define OPERATORS_FILES_NOTE_H

#include <limits.h>
#include <spate.h>

#include "operators/files/mark.h"

/* Stored, up to the end of the path. */
struct note {
    uint64_t version;
    uint64_t run;
    struct file_mark mark; /* zero unless the path is a regular file */
    char path[PATH_MAX];
};

void note_save(spate_task *task, const char *path, struct file_mark mark);

/* In `prepare`. Without a note, its path is empty. */
int note_load(spate_task *task, struct note *note) MUST_CHECK;

#endif
