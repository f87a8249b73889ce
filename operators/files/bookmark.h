/* Where `read` stands in one file, and whether that still holds for the file that has its name now. */
#ifndef OPERATORS_FILES_BOOKMARK_H
#define OPERATORS_FILES_BOOKMARK_H

#include "operators/files/division.h"
#include "operators/files/mark.h"

/* A split's position. */
struct bookmark {
    struct decoder_position decoder;
    struct file_part part; /* the decoder skims up to its start */
    struct file_mark mark; /* of a regular file: it covers all that was read */
    uint64_t reading;      /* a digest of the options that give the offset its meaning */
    uint64_t attempt;      /* a digest of the run and attempt that last opened it */
    bool is_listed;        /* some task has had the split */
    bool is_finished;
};

/* In open_split: whether the file has rows to come. Logs how it differs from what the checkpoint knew. */
bool bookmark_is_pending(spate_task *task, struct bookmark *bookmark, const char *name, const char *path);

/* Checks that reading can go on in a source that has just been opened. A pipe starts over. */
int bookmark_resume(spate_task *task, struct bookmark *bookmark, const struct source *source,
                    const char *name, uint64_t reading) MUST_CHECK;

/* After each read: follows a file that has grown, and fails if it has been cut. */
int bookmark_follow(spate_task *task, struct bookmark *bookmark, const struct source *source,
                    const char *name) MUST_CHECK;

#endif
