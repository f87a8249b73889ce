/* Segments in storage. A large one is kept as several files, ID.seg, ID.seg.1 and so on, whose contents
 * follow each other. Unlike a multipart upload, they leave nothing unlisted when their writer is killed. */
#ifndef ENGINE_CHECKPOINT_PARTS_H
#define ENGINE_CHECKPOINT_PARTS_H

#include "engine/checkpoint/segment.h"
#include "engine/storage/storage.h"

enum {
    PART_BYTES = 8 << 20 /* of each but the last; a segment in one file may be larger */
};

/* The file by which a runner knows that it sees the right folder. */
#define SHELF_LANDMARK "landmark"

/* The caller frees it. */
char *part_address(const char *folder, uint64_t segment, uint64_t index);

/* Also for what an unfinished write has left. */
bool part_parse_name(const char *name, uint64_t *segment);

/* Zero, but for the segment, is one that has written nothing. */
struct part_writer {
    uint64_t segment;
    uint64_t index;
    struct buffer waiting; /* less than a part */
};

int parts_append(struct storage *storage, const char *folder, struct part_writer *writer, spate_string bytes,
                 struct error *error) MUST_CHECK;

/* Writes the rest, and frees the buffer. */
int parts_finish(struct storage *storage, const char *folder, struct part_writer *writer,
                 struct error *error) MUST_CHECK;

/* Into an empty buffer, and without verifying it. */
int parts_read(struct storage *storage, const char *folder, const Spate__Segment *segment,
               struct buffer *bytes, struct error *error) MUST_CHECK;

/* Finds how many files the segment has in the folder's listing, and fails unless they are all of it. */
int parts_count(const char *folder, const struct storage_listing *listing, const Spate__Segment *segment,
                uint64_t *count, struct error *error) MUST_CHECK;

/* `listing` is that of `from`. */
int parts_copy(struct storage *storage, const char *from, const struct storage_listing *listing,
               const Spate__Segment *segment, const char *to, struct error *error) MUST_CHECK;

#endif
