/* Divides a large file into parts, each a split, which hold the rows that begin in a range of its bytes. */
#ifndef OPERATORS_FILES_DIVISION_H
#define OPERATORS_FILES_DIVISION_H

#include "operators/files/reader.h"

/* Stored in checkpoints. Zero is a whole file. */
struct file_part {
    uint64_t file_size;
    uint32_t index, count;
};

/* The first part of a file. All tasks of a fresh start come to the same answer, or else one of them finds
 * later that the file's size has changed. */
struct file_part division_plan(spate_task *task, const char *path);

/* The name of the split of any part but the first, which has the path. It is the caller's. */
char *division_name(const char *path, struct file_part part);

/* Returns the path in a split's name, and sets `part` if the name has one. */
const char *division_parse_name(const char *name, struct file_part *part);

static inline uint64_t part_start(struct file_part part)
{
    return part.count ? part.file_size / part.count * part.index : 0;
}

/* 0 for the end of the file. */
static inline uint64_t part_limit(struct file_part part)
{
    return part.index + 1 < part.count ? part.file_size / part.count * (part.index + 1) : 0;
}

#endif
