/* The bytes of a file, a pipe or standard input, unpacked, and as UTF-8 without a byte order mark. It never
 * blocks on a pipe. Offsets count the bytes that it gives out, which need not be those of the file. */
#ifndef OPERATORS_FILES_SOURCE_H
#define OPERATORS_FILES_SOURCE_H

#include <spate.h>

#include "engine/base/error.h"

struct source;

enum source_result {
    SOURCE_READ,    /* it got further, or found the end */
    SOURCE_BLOCKED, /* try again once the descriptor is readable */
    SOURCE_FAILED,  /* with ERROR_INVALID if trying again cannot help */
};

/* Whether iconv can convert from this encoding. */
bool source_knows_encoding(const char *encoding);

/* How messages name the path, which is "-" for standard input. */
const char *source_name(const char *path);

/* Without an `encoding` it is UTF-8, unless the first bytes show UTF-16 or UTF-32. `raw` gives out the file's
 * own bytes. The strings must outlive the source. Returns NULL on failure. */
struct source *source_open(const char *path, const char *encoding, bool raw, struct error *error);

/* The same for a file that is open already. It takes over the descriptor. */
struct source *source_adopt(int descriptor, const char *path, const char *encoding, bool raw);
void source_close(struct source *source);

/* A descriptor for source_adopt, or -1 with errno. It never blocks. */
int source_open_file(const char *path);

int source_descriptor(const struct source *source);

/* Whether it can be opened again and give the same bytes. */
bool source_is_repeatable(const struct source *source);

/* Whether it has turned out to be a file whose bytes are given out as they are, so that it can seek. */
bool source_is_plain(const struct source *source);

/* While this is set, the end of a regular file blocks, as a pipe does. */
void source_await_more(struct source *source, bool awaits);

/* How far it has got in the file's own bytes. */
uint64_t source_file_offset(const struct source *source);

/* What has been read from `offset` on, until the next source_read. `offset` never goes down. */
spate_string source_view(struct source *source, uint64_t offset, bool *is_last);

/* Reads some more, and lets go of what lies before the last view. */
enum source_result source_read(struct source *source, struct error *error) MUST_CHECK;

/* About how many bytes are waiting, from the last view on. */
uint64_t source_bytes_left(const struct source *source);

#endif
