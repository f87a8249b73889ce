/* The elements of a ledger. A segment has their lines in one file, and in another where each lies. */
#include "engine/named/ledger.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/named/retrieval.h"

#define FIRST_FILE "first.json"

enum {
    SIZE_BITS = 24, /* of an index entry; the offset is above them */
    WRITE_BYTES = 128 << 10,
};

void ledger_segment_close(struct ledger_segment *segment)
{
    if (segment->is_open) {
        close(segment->rows);
        close(segment->index);
    }
    segment->is_open = false;
}

static int open_part(const char *folder, uint64_t number, const char *extension, int flags,
                     struct error *error)
{
    char *path = string_format("%s/%012" PRIu64 ".%s", folder, number, extension);
    int descriptor = open(path, flags | O_CLOEXEC, 0600);
    if (descriptor < 0)
        error_format_errno(error, "cannot open %s", path);
    free(path);
    return descriptor;
}

static bool holds(const struct ledger_segment *segment, uint64_t element)
{
    return segment->is_open && segment->number == element / LEDGER_SEGMENT_ELEMENTS;
}

static int open_segment(const char *folder, uint64_t element, int flags, struct ledger_segment *segment,
                        struct error *error)
{
    ledger_segment_close(segment);
    segment->number = element / LEDGER_SEGMENT_ELEMENTS;
    if ((segment->rows = open_part(folder, segment->number, "rows", flags, error)) < 0)
        return ERROR_FAILED;
    if ((segment->index = open_part(folder, segment->number, "index", flags, error)) < 0) {
        close(segment->rows);
        return ERROR_FAILED;
    }
    segment->is_open = true;
    return 0;
}

static off_t entry_offset(uint64_t element)
{
    return (off_t)(element % LEDGER_SEGMENT_ELEMENTS * sizeof(uint64_t));
}

static bool read_from(const struct ledger_segment *segment, uint64_t number, struct buffer *element)
{
    uint64_t entry;
    if (pread(segment->index, &entry, sizeof entry, entry_offset(number)) != sizeof entry)
        return false;
    entry = le64toh(entry);
    size_t size = entry % (1 << SIZE_BITS);
    if (size == 0 || size > MAX_ELEMENT_BYTES)
        return false;
    char *line = buffer_reserve(element, size + 1);
    if (pread(segment->rows, line, size + 1, (off_t)(entry >> SIZE_BITS)) != (ssize_t)size + 1 ||
        line[0] != '{' || line[size] != '\n')
        return false;
    element->size += size;
    return true;
}

int ledger_read(const char *folder, const struct ledger_head *head, struct ledger_segment *segment,
                uint64_t number, struct buffer *element, struct error *error)
{
    if (number == 0 && head->bounds.oldest > 0) {
        char *path = string_format("%s/" FIRST_FILE, folder);
        int status = file_read(path, MAX_ELEMENT_BYTES, element, error);
        free(path);
        return status;
    }
    if (!holds(segment, number) && open_segment(folder, number, O_RDONLY, segment, error))
        return ERROR_FAILED;
    if (!read_from(segment, number, element))
        return error_set(error, ERROR_FAILED, "element %" PRIu64 " in %s is damaged", number, folder);
    return 0;
}

int ledger_flush(struct ledger_writer *writer, struct error *error)
{
    if (writer->index.size == 0)
        return 0;
    const struct ledger_segment *segment = &writer->segment;
    off_t offset = entry_offset(writer->next - writer->index.size / sizeof(uint64_t));
    if (file_write_all(segment->rows, writer->rows.data, writer->rows.size) != 0 ||
        lseek(segment->index, offset, SEEK_SET) < 0 ||
        file_write_all(segment->index, writer->index.data, writer->index.size) != 0)
        return error_from_errno(error, "cannot write to %s", writer->folder);
    writer->rows.size = writer->index.size = 0;
    return 0;
}

int ledger_sync(struct ledger_writer *writer, struct error *error)
{
    const struct ledger_segment *segment = &writer->segment;
    if (writer->is_durable && segment->is_open && (fdatasync(segment->rows) || fdatasync(segment->index)))
        return error_from_errno(error, "cannot write to %s", writer->folder);
    return 0;
}

/* What an earlier attempt left beyond the head stays in the file, where no entry will point to it. */
static int turn_to_segment(struct ledger_writer *writer, struct error *error)
{
    if (ledger_flush(writer, error) || ledger_sync(writer, error) ||
        open_segment(writer->folder, writer->next, O_WRONLY | O_CREAT, &writer->segment, error))
        return ERROR_FAILED;
    off_t size = lseek(writer->segment.rows, 0, SEEK_END);
    writer->rows_size = (uint64_t)size;
    return size < 0 ? error_from_errno(error, "cannot write to %s", writer->folder) : 0;
}

static int keep_first(const struct ledger_writer *writer, spate_string element, struct error *error)
{
    char *path = string_format("%s/" FIRST_FILE, writer->folder);
    int status = file_replace(path, element.data, element.size, 0600, error);
    free(path);
    return status;
}

int ledger_append(struct ledger_writer *writer, spate_string element, struct error *error)
{
    assert(element.size > 0 && element.size <= MAX_ELEMENT_BYTES);
    if ((!holds(&writer->segment, writer->next) && turn_to_segment(writer, error)) ||
        (writer->next == 0 && keep_first(writer, element, error)))
        return ERROR_FAILED;
    uint64_t entry = htole64(writer->rows_size << SIZE_BITS | element.size);
    buffer_append(&writer->index, &entry, sizeof entry);
    buffer_append_view(&writer->rows, element);
    buffer_append_byte(&writer->rows, '\n');
    writer->rows_size += element.size + 1;
    writer->next++;
    return writer->rows.size >= WRITE_BYTES ? ledger_flush(writer, error) : 0;
}

void ledger_writer_fini(struct ledger_writer *writer)
{
    ledger_segment_close(&writer->segment);
    buffer_fini(&writer->rows);
    buffer_fini(&writer->index);
}

void ledger_trim(const char *folder, uint64_t oldest)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char *extension;
        uint64_t number = strtoull(entry->d_name, &extension, 10);
        if ((strcmp(extension, ".rows") == 0 || strcmp(extension, ".index") == 0) &&
            number < oldest / LEDGER_SEGMENT_ELEMENTS)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}
