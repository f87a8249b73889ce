#include "coordinator/vault/vault.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/file.h"

/* A segment that no stored checkpoint has passed yet. */
struct upload {
    uint64_t topology, segment;
    uint64_t begun_after; /* a checkpoint's number */
    uint64_t size;
    char *problem;
};

struct vault {
    uv_loop_t *loop;
    char *folder;
    vault_published *on_published; /* NULL once it is closed */
    void *context;
    struct upload *uploads;
    size_t upload_count;
    size_t publishing_count;
};

struct path_list {
    char **paths;
    size_t count;
};

struct publication {
    uv_work_t work;
    struct vault *vault;
    uint64_t topology;
    char *shelf;
    Spate__Checkpoint *checkpoint;
    uint64_t *new_segments;
    size_t new_count;
    struct path_list outdated; /* to remove after success */
    struct path_list wasted;   /* and after failure */
    struct error error;
};

struct vault *vault_new(uv_loop_t *loop, const char *folder, vault_published *on_published, void *context)
{
    struct vault *vault = memory_new(1, sizeof *vault);
    *vault = (struct vault){
        .loop = loop, .folder = string_copy(folder), .on_published = on_published, .context = context};
    return vault;
}

void vault_close(struct vault *vault)
{
    if (!vault)
        return;
    vault->on_published = NULL;
    if (vault->publishing_count > 0)
        return;
    for (size_t i = 0; i < vault->upload_count; i++)
        free(vault->uploads[i].problem);
    free(vault->uploads);
    free(vault->folder);
    free(vault);
}

const char *vault_folder(const struct vault *vault)
{
    return vault->folder;
}

char *vault_shelf_in(const char *folder, uint64_t topology)
{
    return string_format("%s/checkpoints/%" PRIu64, folder, topology);
}

/* ---- Segments ---- */

static struct upload *find_upload(const struct vault *vault, uint64_t topology, uint64_t segment)
{
    for (size_t i = vault->upload_count; i-- > 0;) {
        if (vault->uploads[i].segment == segment && vault->uploads[i].topology == topology)
            return &vault->uploads[i];
    }
    return NULL;
}

static int write_chunk(const char *shelf, const Spate__Chunk *chunk, struct error *error)
{
    if (chunk->offset == 0 && folder_make(shelf, 0700, error))
        return ERROR_FAILED;
    /* Exclusively, so that no runner can change a segment that a checkpoint or a savepoint holds. */
    char *path = shelf_segment_path(shelf, chunk->segment);
    int descriptor =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | (chunk->offset ? 0 : O_CREAT | O_EXCL), 0600);
    int status = 0;
    if (descriptor < 0 || file_write_all(descriptor, chunk->data.data, chunk->data.len) != 0)
        status = error_from_errno(error, "cannot write %s", path);
    if (descriptor >= 0 && status)
        unlink(path);
    if (descriptor >= 0)
        close(descriptor);
    free(path);
    return status;
}

void vault_append(struct vault *vault, uint64_t topology, uint32_t attempt, const Spate__Chunk *chunk)
{
    struct upload *upload = find_upload(vault, topology, chunk->segment);
    /* The rest of one that an earlier coordinator began, or a repeat. */
    if (chunk->offset != (upload ? upload->size : 0) || (upload && upload->problem))
        return;
    if (!upload) {
        upload = ARRAY_PUSH(vault->uploads, vault->upload_count);
        *upload =
            (struct upload){topology, chunk->segment, checkpoint_number(attempt, chunk->barrier), 0, NULL};
    }
    char *shelf = vault_shelf_in(vault->folder, topology);
    struct error error;
    if (write_chunk(shelf, chunk, &error))
        upload->problem = string_copy(error.message);
    upload->size += chunk->data.len;
    free(shelf);
}

int vault_fetch(const struct vault *vault, uint64_t topology, const Spate__FromRunner__Fetch *fetch,
                struct buffer *bytes, struct error *error)
{
    char *shelf = vault_shelf_in(vault->folder, topology), *path = shelf_segment_path(shelf, fetch->segment);
    size_t wanted = MIN_OF(fetch->size, SEGMENT_CHUNK_BYTES);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC), status = 0;
    ssize_t size =
        descriptor < 0 ? -1 : pread(descriptor, buffer_reserve(bytes, wanted), wanted, (off_t)fetch->offset);
    if (size < 0)
        status = error_from_errno(error, "cannot read %s", path);
    else
        bytes->size += (size_t)size;
    if (descriptor >= 0)
        close(descriptor);
    free(path);
    free(shelf);
    return status;
}

/* ---- Publishing ---- */

static bool lists_segment(const Spate__Checkpoint *checkpoint, uint64_t segment)
{
    for (size_t i = 0; checkpoint && i < checkpoint->n_segments; i++) {
        if (checkpoint->segments[i]->id == segment)
            return true;
    }
    return false;
}

static uint64_t number_of(const Spate__Checkpoint *checkpoint)
{
    return checkpoint_number(checkpoint->attempt, checkpoint->barrier);
}

static void find_new_segments(struct publication *publication, const Spate__Checkpoint *previous)
{
    for (size_t i = 0; i < publication->checkpoint->n_segments; i++) {
        const Spate__Segment *segment = publication->checkpoint->segments[i];
        if (lists_segment(previous, segment->id))
            continue;
        const struct upload *upload = find_upload(publication->vault, publication->topology, segment->id);
        if (upload && upload->problem)
            error_format(&publication->error, ERROR_FAILED, "%s", upload->problem);
        else if (!upload || upload->size != segment->size)
            error_format(&publication->error, ERROR_FAILED,
                         "some of the state did not reach the coordinator");
        *ARRAY_PUSH(publication->new_segments, publication->new_count) = segment->id;
    }
}

/* Lists, as paths, and forgets the uploads that were begun before this checkpoint. */
static void close_uploads(struct vault *vault, uint64_t topology, uint64_t number, struct path_list *closed)
{
    char *shelf = vault_shelf_in(vault->folder, topology);
    for (size_t i = vault->upload_count; i-- > 0;) {
        const struct upload *upload = &vault->uploads[i];
        if (upload->topology != topology || upload->begun_after >= number)
            continue;
        if (!upload->problem)
            *ARRAY_PUSH(closed->paths, closed->count) = shelf_segment_path(shelf, upload->segment);
        free(upload->problem);
        ARRAY_REMOVE(vault->uploads, vault->upload_count, i);
    }
    free(shelf);
}

/* On the loop, since new uploads would appear behind another thread's back. */
static void find_outdated(struct publication *publication, const Spate__Checkpoint *previous)
{
    struct shelf_listing listing;
    if (shelf_list(publication->shelf, &listing, &publication->error))
        return;
    /* One that was imported is under a number of its own, and is the latest. */
    uint64_t kept = listing.manifest_count ? listing.manifests[listing.manifest_count - 1] : 0;
    for (size_t i = 0; previous && i < listing.manifest_count; i++)
        kept = listing.manifests[i] == number_of(previous) ? listing.manifests[i] : kept;
    struct path_list *outdated = &publication->outdated;
    for (size_t i = 0; i < listing.manifest_count; i++) {
        if ((!previous || listing.manifests[i] != kept) &&
            listing.manifests[i] != number_of(publication->checkpoint))
            *ARRAY_PUSH(outdated->paths, outdated->count) =
                shelf_manifest_path(publication->shelf, listing.manifests[i]);
    }
    for (size_t i = 0; i < listing.segment_count; i++) {
        uint64_t segment = listing.segments[i];
        if (!lists_segment(publication->checkpoint, segment) && !lists_segment(previous, segment) &&
            !find_upload(publication->vault, publication->topology, segment))
            *ARRAY_PUSH(outdated->paths, outdated->count) = shelf_segment_path(publication->shelf, segment);
    }
    shelf_listing_fini(&listing);
}

static void path_list_end(struct path_list *list, bool removes_files)
{
    for (size_t i = 0; i < list->count; i++) {
        if (removes_files)
            unlink(list->paths[i]);
        free(list->paths[i]);
    }
    free(list->paths);
}

static int store(struct publication *publication, const char *path)
{
    struct error *error = &publication->error;
    if (error->code || folder_make(publication->shelf, 0700, error))
        return ERROR_FAILED;
    for (size_t i = 0; i < publication->new_count; i++) {
        if (shelf_sync_segment(publication->shelf, publication->new_segments[i], error))
            return ERROR_FAILED;
    }
    /* The segments' names must be durable before a manifest can be, and at first the shelf's too. */
    if (file_sync_parent(publication->shelf, error) || file_sync_parent(path, error))
        return ERROR_FAILED;
    return shelf_write_manifest(path, publication->checkpoint, error);
}

static void publish(uv_work_t *work)
{
    struct publication *publication = work->data;
    char *path = shelf_manifest_path(publication->shelf, number_of(publication->checkpoint));
    bool is_stored = store(publication, path) == 0;
    if (!is_stored)
        unlink(path);
    path_list_end(&publication->outdated, is_stored);
    path_list_end(&publication->wasted, !is_stored);
    free(path);
}

static void on_published(uv_work_t *work, int status)
{
    (void)status;
    struct publication *publication = work->data;
    struct vault *vault = publication->vault;
    vault->publishing_count--;
    if (vault->on_published)
        vault->on_published(vault->context, publication->topology,
                            publication->error.code ? &publication->error : NULL);
    else
        vault_close(vault);
    checkpoint_free(publication->checkpoint);
    free(publication->new_segments);
    free(publication->shelf);
    free(publication);
}

void vault_publish(struct vault *vault, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous)
{
    struct publication *publication = memory_new(1, sizeof *publication);
    publication->work.data = publication;
    publication->vault = vault;
    publication->topology = topology;
    publication->shelf = vault_shelf_in(vault->folder, topology);
    publication->checkpoint = checkpoint_copy(checkpoint);
    find_new_segments(publication, previous);
    close_uploads(vault, topology, number_of(checkpoint), &publication->wasted);
    find_outdated(publication, previous);
    vault->publishing_count++;
    uv_queue_work(vault->loop, &publication->work, publish, on_published);
}

/* ---- Cleaning up ---- */

void vault_abandon_uploads(struct vault *vault, uint64_t topology)
{
    struct path_list closed = {0};
    close_uploads(vault, topology, UINT64_MAX, &closed);
    path_list_end(&closed, true);
}

void vault_remove(struct vault *vault, uint64_t topology)
{
    char *shelf = vault_shelf_in(vault->folder, topology);
    folder_remove(shelf);
    free(shelf);
}

void vault_sweep(struct vault *vault, const uint64_t *kept, size_t count)
{
    char *path = string_format("%s/checkpoints", vault->folder);
    DIR *listing = opendir(path);
    free(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *end;
        uint64_t topology = strtoull(entry->d_name, &end, 10);
        size_t at = 0;
        while (at < count && kept[at] != topology)
            at++;
        if (topology != 0 && *end == '\0' && at == count)
            vault_remove(vault, topology);
    }
    if (listing)
        closedir(listing);
}

int vault_read_attempt(const struct vault *vault, uint32_t *attempt, struct error *error)
{
    char *path = string_format("%s/attempt", vault->folder), *end;
    struct buffer text = {0};
    *attempt = 0;
    int status = 0;
    if (access(path, F_OK) == 0 && (status = file_read(path, 32, &text, error)) == 0) {
        *attempt = (uint32_t)strtoul(buffer_text(&text), &end, 10);
        if (*attempt == 0 || *end != '\n')
            status = error_set(error, ERROR_FAILED, "%s is damaged: it should hold a number", path);
    }
    buffer_fini(&text);
    free(path);
    return status;
}

int vault_write_attempt(const struct vault *vault, uint32_t attempt, struct error *error)
{
    char *path = string_format("%s/attempt", vault->folder), *text = string_format("%u\n", attempt);
    int status = file_replace(path, text, strlen(text), 0600, error);
    free(text);
    free(path);
    return status;
}

int vault_use_storage(struct vault *vault, const char *place, const char *cluster, struct error *error)
{
    (void)vault;
    (void)cluster;
    return error_set(error, ERROR_INVALID, "cannot use %s", place);
}
