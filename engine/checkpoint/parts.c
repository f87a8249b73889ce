#include "engine/checkpoint/parts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/memory.h"

enum {
    READING_ROOM_BYTES = 128 << 10 /* so that looking for a file's end does not double the buffer */
};

char *part_address(const char *folder, uint64_t segment, uint64_t index)
{
    char name[SEGMENT_NAME_BYTES];
    segment_file_name(segment, name);
    return index ? string_format("%s/%s.%" PRIu64, folder, name, index)
                 : string_format("%s/%s", folder, name);
}

bool part_parse_name(const char *name, uint64_t *segment)
{
    char first[SEGMENT_NAME_BYTES];
    *segment = strtoull(name, NULL, 16);
    segment_file_name(*segment, first);
    return strncmp(name, first, strlen(first)) == 0;
}

static int write_waiting(struct storage *storage, const char *folder, struct part_writer *writer,
                         struct error *error)
{
    char *address = part_address(folder, writer->segment, writer->index++);
    int status = storage_write(storage, address, writer->waiting.data, writer->waiting.size, error);
    writer->waiting.size = 0;
    free(address);
    return status;
}

int parts_append(struct storage *storage, const char *folder, struct part_writer *writer, spate_string bytes,
                 struct error *error)
{
    int status = 0;
    for (size_t taken = 0; taken < bytes.size && status == 0;) {
        size_t size = MIN_OF(bytes.size - taken, PART_BYTES - writer->waiting.size);
        buffer_append(&writer->waiting, bytes.data + taken, size);
        taken += size;
        if (writer->waiting.size == PART_BYTES)
            status = write_waiting(storage, folder, writer, error);
    }
    return status;
}

int parts_finish(struct storage *storage, const char *folder, struct part_writer *writer, struct error *error)
{
    int status = writer->waiting.size > 0 ? write_waiting(storage, folder, writer, error) : 0;
    buffer_fini(&writer->waiting);
    return status;
}

int parts_read(struct storage *storage, const char *folder, const Spate__Segment *segment,
               struct buffer *bytes, struct error *error)
{
    int status = 0;
    /* A part that is not full is the last, so one that is cut short is named as that. */
    for (uint64_t index = 0; status == 0 && bytes->size < segment->size && bytes->size == index * PART_BYTES;
         index++) {
        char *address = part_address(folder, segment->id, index);
        buffer_reserve(bytes, segment->size - bytes->size + (index == 0 ? READING_ROOM_BYTES : 0));
        status = storage_read(storage, address, segment->size - bytes->size, bytes, error);
        if (status == ERROR_INVALID)
            status = error_set(error, ERROR_FAILED, "%s is damaged: it is too long", address);
        free(address);
    }
    return status;
}

int parts_count(const char *folder, const struct storage_listing *listing, const Spate__Segment *segment,
                uint64_t *count, struct error *error)
{
    uint64_t size = 0;
    int status = 0;
    for (*count = 0; status == 0 && (*count == 0 || size < segment->size); ++*count) {
        char *address = part_address(folder, segment->id, *count);
        const struct storage_entry *part = storage_listing_find(listing, strrchr(address, '/') + 1);
        if (!part)
            status = error_set(error, ERROR_FAILED, "cannot read %s: No such file or directory", address);
        else if (part->size != segment->size - size &&
                 (part->size != PART_BYTES || part->size > segment->size - size))
            status =
                error_set(error, ERROR_FAILED, "%s is damaged: it has %" PRIu64 " bytes instead of %" PRIu64,
                          address, part->size, segment->size - size);
        else
            size += part->size;
        free(address);
    }
    return status;
}

/* A coordinator's own folder has each segment in one file, which may be too large for memory. */
static int divide_file(struct storage *storage, const char *path, uint64_t segment, const char *to,
                       struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno(error, "cannot read %s", path);
    struct part_writer writer = {.segment = segment};
    char *chunk = memory_resize(NULL, 1, SEGMENT_CHUNK_BYTES);
    int status = 0;
    for (ssize_t size; status == 0 && (size = read(descriptor, chunk, SEGMENT_CHUNK_BYTES)) != 0;)
        status = size < 0 ? error_from_errno(error, "cannot read %s", path)
                          : parts_append(storage, to, &writer, (spate_string){chunk, (size_t)size}, error);
    if (status == 0)
        status = parts_finish(storage, to, &writer, error);
    buffer_fini(&writer.waiting);
    free(chunk);
    close(descriptor);
    return status;
}

int parts_copy(struct storage *storage, const char *from, const struct storage_listing *listing,
               const Spate__Segment *segment, const char *to, struct error *error)
{
    uint64_t count;
    int status = parts_count(from, listing, segment, &count, error);
    bool must_divide = count == 1 && segment->size > PART_BYTES && !storage_is_s3(from) && storage_is_s3(to);
    for (uint64_t index = 0; index < count && status == 0; index++) {
        char *source = part_address(from, segment->id, index), *target = part_address(to, segment->id, index);
        status = must_divide ? divide_file(storage, source, segment->id, to, error)
                             : storage_copy(storage, source, target, error);
        free(source);
        free(target);
    }
    return status;
}
