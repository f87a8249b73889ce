#include "coordinator/vault/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "coordinator/vault/board_file.h"
#include "engine/base/file.h"
#include "engine/base/protobuf.h"

enum {
    MAX_MANIFEST_BYTES = 1 << 30,
    MANIFEST_NAME_BYTES = 32,
};

struct manifest_header {
    char magic[8];
    uint64_t version;
    uint64_t checksum; /* of the rest */
};

static const struct manifest_header current_header = {
    {'S', 'P', 'A', 'T', 'E', 'C', 'K', 'P'}, MANIFEST_VERSION, 0};

/* ---- Names ---- */

static void manifest_file_name(uint64_t number, char name[MANIFEST_NAME_BYTES])
{
    snprintf(name, MANIFEST_NAME_BYTES, "%016" PRIx64 ".checkpoint", number);
}

static bool parse_manifest_file_name(const char *name, uint64_t *number)
{
    char expected[MANIFEST_NAME_BYTES];
    *number = strtoull(name, NULL, 16);
    manifest_file_name(*number, expected);
    return strcmp(name, expected) == 0;
}

char *shelf_segment_path(const char *folder, uint64_t segment)
{
    char name[SEGMENT_NAME_BYTES];
    segment_file_name(segment, name);
    return string_format("%s/%s", folder, name);
}

char *shelf_manifest_path(const char *folder, uint64_t number)
{
    char name[MANIFEST_NAME_BYTES];
    manifest_file_name(number, name);
    return string_format("%s/%s", folder, name);
}

int shelf_list(const char *folder, struct shelf_listing *listing, struct error *error)
{
    *listing = (struct shelf_listing){0};
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, "cannot read %s", folder);
    for (int i = 0; i < count; i++) {
        uint64_t number;
        if (parse_manifest_file_name(entries[i]->d_name, &number))
            *ARRAY_PUSH(listing->manifests, listing->manifest_count) = number;
        else if (segment_parse_file_name(entries[i]->d_name, &number))
            *ARRAY_PUSH(listing->segments, listing->segment_count) = number;
        free(entries[i]);
    }
    free(entries);
    return 0;
}

void shelf_listing_fini(struct shelf_listing *listing)
{
    free(listing->manifests);
    free(listing->segments);
}

/* ---- Manifests ---- */

int shelf_write_manifest(const char *path, const Spate__Checkpoint *checkpoint, struct error *error)
{
    struct manifest_header header = current_header;
    struct buffer bytes = {0};
    buffer_append(&bytes, &header, sizeof header);
    protobuf_append(&bytes, &checkpoint->base);
    header.checksum = XXH3_64bits(bytes.data + sizeof header, bytes.size - sizeof header);
    memcpy(bytes.data, &header, sizeof header);
    int status = file_replace(path, bytes.data, bytes.size, 0600, error);
    buffer_fini(&bytes);
    return status;
}

static int decode_manifest(const char *path, const struct buffer *bytes, Spate__Checkpoint **checkpoint,
                           struct error *error)
{
    struct manifest_header header;
    if (bytes->size < sizeof header || memcmp(bytes->data, current_header.magic, sizeof header.magic) != 0)
        return error_set(error, ERROR_FAILED, "%s is damaged, or is not a checkpoint", path);
    memcpy(&header, bytes->data, sizeof header);
    if (header.version > MANIFEST_VERSION)
        return error_set(error, ERROR_INVALID,
                         "%s has version %" PRIu64 ", and this Spate reads up to version %d", path,
                         header.version, MANIFEST_VERSION);
    const uint8_t *body = (const uint8_t *)bytes->data + sizeof header;
    size_t size = bytes->size - sizeof header;
    if (XXH3_64bits(body, size) != header.checksum)
        return error_set(error, ERROR_FAILED, "%s is damaged: its checksum is wrong", path);
    Spate__Checkpoint *decoded = spate__checkpoint__unpack(NULL, size, body);
    if (!decoded || !checkpoint_is_well_formed(decoded)) {
        checkpoint_free(decoded);
        return error_set(error, ERROR_FAILED, "%s is damaged: it is not well formed", path);
    }
    *checkpoint = decoded;
    return 0;
}

int shelf_read_manifest(const char *path, Spate__Checkpoint **checkpoint, struct error *error)
{
    struct buffer bytes = {0};
    int status = file_read(path, MAX_MANIFEST_BYTES, &bytes, error)
                     ? ERROR_FAILED
                     : decode_manifest(path, &bytes, checkpoint, error);
    buffer_fini(&bytes);
    return status;
}

int shelf_read_top(const char *folder, struct shelf_top *top, struct error *error)
{
    *top = (struct shelf_top){0};
    struct shelf_listing listing;
    int status = shelf_list(folder, &listing, error);
    for (size_t i = listing.manifest_count; i-- > 0 && !top->earlier && status == 0;) {
        char *path = shelf_manifest_path(folder, listing.manifests[i]);
        struct error problem;
        int code = shelf_read_manifest(path, top->latest ? &top->earlier : &top->latest, &problem);
        /* One from a later release is not damaged, and must not be passed over. */
        if (code == ERROR_INVALID && !top->latest)
            status = error_set(error, ERROR_INVALID, "%s", problem.message);
        else if (code && !top->latest && !top->damage.code)
            top->damage = problem;
        free(path);
    }
    shelf_listing_fini(&listing);
    return status;
}

void shelf_top_fini(struct shelf_top *top)
{
    checkpoint_free(top->latest);
    checkpoint_free(top->earlier);
}

/* ---- Segments ---- */

int shelf_sync_segment(const char *folder, uint64_t segment, struct error *error)
{
    char *path = shelf_segment_path(folder, segment);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int status =
        descriptor < 0 || fsync(descriptor) != 0 ? error_from_errno(error, "cannot write %s", path) : 0;
    if (descriptor >= 0)
        close(descriptor);
    free(path);
    return status;
}

static int copy_file(const char *from, const char *to, struct error *error)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return error_from_errno(error, "cannot read %s", from);
    int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = -1;
    while (target >= 0 && (sent = sendfile(target, source, NULL, 1 << 30)) > 0)
        continue;
    int status = sent < 0 || fsync(target) != 0 ? error_from_errno(error, "cannot write %s", to) : 0;
    if (target >= 0)
        close(target);
    close(source);
    return status;
}

static int copy_segment(const char *from, const Spate__Segment *segment, const char *to, struct error *error)
{
    char *source = shelf_segment_path(from, segment->id), *target = shelf_segment_path(to, segment->id);
    struct stat found, present;
    int status = 0;
    if (stat(source, &found) != 0) {
        status = error_from_errno(error, "cannot read %s", source);
    } else if ((uint64_t)found.st_size != segment->size) {
        status = error_set(error, ERROR_FAILED, "%s is damaged: it has %jd bytes instead of %" PRIu64, source,
                           (intmax_t)found.st_size, segment->size);
    } else if (stat(target, &present) != 0 || present.st_dev != found.st_dev ||
               present.st_ino != found.st_ino) {
        unlink(target);
        if (link(source, target) != 0)
            status = copy_file(source, target, error);
    }
    free(source);
    free(target);
    return status;
}

static void remove_other_manifests(const char *folder, uint64_t kept)
{
    struct shelf_listing listing;
    if (shelf_list(folder, &listing, NULL))
        return;
    for (size_t i = 0; i < listing.manifest_count; i++) {
        char *path = shelf_manifest_path(folder, listing.manifests[i]);
        if (listing.manifests[i] != kept)
            unlink(path);
        free(path);
    }
    shelf_listing_fini(&listing);
}

int shelf_copy(const char *from, const Spate__Checkpoint *checkpoint, const char *to, uint64_t number,
               struct error *error)
{
    char *path = shelf_manifest_path(to, number);
    int status = folder_make(to, 0700, error);
    for (size_t i = 0; i < checkpoint->n_segments && status == 0; i++)
        status = copy_segment(from, checkpoint->segments[i], to, error);
    if (status == 0 && (board_file_copy(from, to, error) || file_sync_parent(to, error) ||
                        file_sync_parent(path, error) || shelf_write_manifest(path, checkpoint, error)))
        status = ERROR_FAILED;
    if (status == 0)
        remove_other_manifests(to, number);
    free(path);
    return status;
}
