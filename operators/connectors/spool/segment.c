#include "operators/connectors/spool/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "operators/connectors/spool/record.h"

#define EXTENSION ".spool"

enum {
    NAME_DIGITS = 20,
    READ_BYTES = 256 << 10,
};

char *spool_segment_path(const char *folder, uint64_t first)
{
    return string_format("%s/%0*" PRIu64 EXTENSION, folder, NAME_DIGITS, first);
}

static int by_first(const void *one, const void *other)
{
    const struct spool_segment *left = one, *right = other;
    return (left->first > right->first) - (left->first < right->first);
}

int spool_segments_list(const char *folder, struct spool_segment **segments, size_t *count,
                        struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return error_from_errno(error, "cannot list %s", folder);
    int status = 0;
    for (const struct dirent *entry; !status && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        struct stat found;
        if (strspn(name, "0123456789") != NAME_DIGITS || strcmp(name + NAME_DIGITS, EXTENSION) != 0)
            continue;
        if (fstatat(dirfd(listing), name, &found, 0) != 0)
            status = error_from_errno(error, "cannot read %s/%s", folder, name);
        else
            *ARRAY_PUSH(*segments, *count) =
                (struct spool_segment){strtoull(name, NULL, 10), (uint64_t)found.st_size};
    }
    closedir(listing);
    if (*count > 1)
        qsort(*segments, *count, sizeof **segments, by_first);
    return status;
}

int spool_cursor_open(struct spool_cursor *cursor, const char *folder, uint64_t identity, uint64_t first,
                      struct error *error)
{
    spool_cursor_close(cursor);
    *cursor = (struct spool_cursor){
        .path = spool_segment_path(folder, first), .identity = identity, .first = first, .number = first};
    cursor->descriptor = open(cursor->path, O_RDONLY | O_CLOEXEC);
    return cursor->descriptor < 0 ? error_from_errno(error, "cannot read %s", cursor->path) : 0;
}

void spool_cursor_close(struct spool_cursor *cursor)
{
    if (cursor->path && cursor->descriptor >= 0)
        close(cursor->descriptor);
    free(cursor->path);
    buffer_fini(&cursor->ahead);
    *cursor = (struct spool_cursor){0};
}

/* Has `size` bytes from the next record on in `ahead`. */
static enum cursor_result read_ahead(struct spool_cursor *cursor, size_t size, uint64_t bytes,
                                     struct error *error)
{
    struct buffer *ahead = &cursor->ahead;
    if (size == 0 || size > bytes - cursor->offset)
        return CURSOR_BAD;
    while (ahead->size - cursor->used < size) {
        if (cursor->used > 0)
            buffer_consume(ahead, cursor->used);
        cursor->used = 0;
        size_t wanted = (size_t)MIN_OF(MAX_OF(size, READ_BYTES), bytes - cursor->offset) - ahead->size;
        ssize_t got = pread(cursor->descriptor, buffer_reserve(ahead, wanted), wanted,
                            (off_t)(cursor->offset + ahead->size));
        if (got == 0)
            return CURSOR_BAD;
        if (got < 0 && errno != EINTR) {
            error_format_errno(error, "cannot read %s", cursor->path);
            return CURSOR_FAILED;
        }
        ahead->size += (size_t)MAX_OF(got, 0);
    }
    return CURSOR_RECORD;
}

enum cursor_result spool_cursor_next(struct spool_cursor *cursor, uint64_t bytes, spate_string *record,
                                     struct error *error)
{
    if (cursor->offset >= bytes)
        return CURSOR_END;
    enum cursor_result result = read_ahead(cursor, RECORD_HEADER_BYTES, bytes, error);
    if (result != CURSOR_RECORD)
        return result;
    size_t size = record_size(cursor->ahead.data + cursor->used);
    result = read_ahead(cursor, size, bytes, error);
    if (result != CURSOR_RECORD)
        return result;
    *record = spate_bytes(cursor->ahead.data + cursor->used, size);
    if (!record_is_intact(*record, cursor->identity + cursor->number))
        return CURSOR_BAD;
    cursor->used += size;
    cursor->offset += size;
    cursor->number++;
    return CURSOR_RECORD;
}

int spool_cursor_blame(const struct spool_cursor *cursor, struct error *error)
{
    return error_set(error, ERROR_INVALID,
                     "%s is damaged at message %" PRIu64 "; to go on without the rest of that file, run "
                     "`truncate -s %" PRIu64 "` on it",
                     cursor->path, cursor->number, cursor->offset);
}
