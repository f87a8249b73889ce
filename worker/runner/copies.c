#include "worker/runner/copies.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"

static char *path_of(const char *folder, uint64_t segment)
{
    char name[SEGMENT_NAME_BYTES];
    segment_file_name(segment, name);
    return string_format("%s/%s", folder, name);
}

int copies_append(const char *folder, const struct snapshot_piece *piece, struct error *error)
{
    if (piece->offset == 0 && folder_make(folder, 0700, error))
        return ERROR_FAILED;
    char *path = path_of(folder, piece->segment);
    int descriptor =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | (piece->offset ? 0 : O_CREAT | O_TRUNC), 0600);
    bool was_given_up = descriptor < 0 && errno == ENOENT && piece->offset > 0;
    int status = 0;
    if (!was_given_up &&
        (descriptor < 0 || file_write_all(descriptor, piece->bytes.data, piece->bytes.size))) {
        status = error_from_errno(error, "cannot write %s", path);
        unlink(path);
    }
    if (descriptor >= 0)
        close(descriptor);
    free(path);
    return status;
}

spate_string copies_map(const char *folder, const Spate__Segment *segment)
{
    char *path = path_of(folder, segment->id);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (descriptor < 0)
        return (spate_string){0};
    struct stat file;
    void *mapping = fstat(descriptor, &file) == 0 && (uint64_t)file.st_size == segment->size
                        ? mmap(NULL, segment->size, PROT_READ, MAP_SHARED | MAP_POPULATE, descriptor, 0)
                        : MAP_FAILED;
    close(descriptor);
    if (mapping == MAP_FAILED)
        return (spate_string){0};
    spate_string bytes = {mapping, segment->size};
    if (segment_verify(segment, bytes, NULL) == 0)
        return bytes;
    copies_unmap(bytes);
    return (spate_string){0};
}

void copies_unmap(spate_string bytes)
{
    munmap((void *)bytes.data, bytes.size);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void copies_prune(const char *folder, const uint64_t *kept, size_t count)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    uint64_t *sorted = memory_copy(kept, count * sizeof *kept), id;
    qsort(sorted, count, sizeof *sorted, compare_ids);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (segment_parse_file_name(entry->d_name, &id) &&
            !bsearch(&id, sorted, count, sizeof id, compare_ids))
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    free(sorted);
    closedir(listing);
}
