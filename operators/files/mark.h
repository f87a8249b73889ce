/* Recognises a file by what it holds, so that a copy passes and a reused inode does not. */
#ifndef OPERATORS_FILES_MARK_H
#define OPERATORS_FILES_MARK_H

#include "engine/base/common.h"

/* Stored in checkpoints. */
struct file_mark {
    uint64_t size;
    uint64_t digest; /* of eight stretches of 4 KiB, spread from the first byte to the last */
    uint64_t inode;
};

enum mark_match {
    MARK_SAME,
    MARK_LONGER, /* bytes have been added at the end */
    MARK_SHORTER,
    MARK_DIFFERENT,
    MARK_UNREADABLE, /* see errno */
};

/* Marks a regular file as it is now. Returns 0, or -1 with errno set. */
int mark_take(int descriptor, struct file_mark *mark) MUST_CHECK;

enum mark_match mark_compare(int descriptor, const struct file_mark *mark);

static inline bool mark_holds(int descriptor, const struct file_mark *mark)
{
    enum mark_match match = mark_compare(descriptor, mark);
    return match == MARK_SAME || match == MARK_LONGER;
}

#endif
