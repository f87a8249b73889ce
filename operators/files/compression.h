/* gzip and zstd. Both allow members to follow each other, so a file can grow by whole members. */
#ifndef OPERATORS_FILES_COMPRESSION_H
#define OPERATORS_FILES_COMPRESSION_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
};
#define COMPRESSION_CHOICES "none|gzip|zstd"

enum {
    COMPRESSION_MAGIC_BYTES = 4
};

/* By the first COMPRESSION_MAGIC_BYTES, which may be fewer only if that is all. */
enum compression compression_of_content(spate_string first);
enum compression compression_of_file(int descriptor);

/* Whether fewer than COMPRESSION_MAGIC_BYTES could be the start of compressed data. */
bool compression_may_begin(spate_string first);

enum compression compression_of_name(const char *path);
const char *compression_name(enum compression compression);
const char *compression_suffix(enum compression compression); /* with the dot, or empty */

struct unpacker *unpacker_new(enum compression compression);
void unpacker_free(struct unpacker *unpacker);

/* Appends up to `most` bytes, and takes what it has used off `packed`. It stops short of `most` only if it
 * needs more input. */
int unpacker_run(struct unpacker *unpacker, spate_string *packed, struct buffer *unpacked, size_t most,
                 struct error *error) MUST_CHECK;

/* Fails unless the input so far ends where a member does. */
int unpacker_check_end(const struct unpacker *unpacker, struct error *error) MUST_CHECK;

struct packer *packer_new(enum compression compression);
void packer_free(struct packer *packer);

/* One whole member with a checksum, which lasts until the next call. */
spate_string packer_pack(struct packer *packer, spate_string bytes);

#endif
