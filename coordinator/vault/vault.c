#include "coordinator/vault/vault.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "coordinator/vault/depot.h"
#include "engine/base/file.h"

/* So that a stray folder cannot take ids beyond what JSON holds exactly. */
#define MAX_SHELF_ID ((uint64_t)1 << 52)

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
    struct errands *errands;

    /* With shared storage. */
    char *place, *root;
    struct vault_guard guard;
    struct depot *depot;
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

static void on_errand_ended(void *context)
{
    struct vault *vault = context;
    vault->on_published(vault->context, VAULT_ERRAND_ENDED, NULL);
}

struct vault *vault_new(uv_loop_t *loop, const char *folder, vault_published *on_published, void *context)
{
    struct vault *vault = memory_new(1, sizeof *vault);
    *vault = (struct vault){
        .loop = loop, .folder = string_copy(folder), .on_published = on_published, .context = context};
    vault->errands = errands_new(loop, on_errand_ended, vault);
    return vault;
}

static void free_when_unused(struct vault *vault)
{
    if (vault->publishing_count > 0)
        return;
    for (size_t i = 0; i < vault->upload_count; i++)
        free(vault->uploads[i].problem);
    free(vault->uploads);
    free(vault->folder);
    free(vault->place);
    free(vault->root);
    free(vault);
}

void vault_close(struct vault *vault)
{
    if (!vault)
        return;
    vault->on_published = NULL;
    errands_close(vault->errands);
    depot_free(vault->depot);
    free_when_unused(vault);
}

/* ---- Places ---- */

static int check_place(const char *place, struct error *error)
{
    int status = storage_check_address(place, error);
    struct stat found;
    if (status == 0 && !storage_is_s3(place) && (stat(place, &found) != 0 || !S_ISDIR(found.st_mode)))
        return error_set(error, ERROR_INVALID, "the storage %s is not a folder; make it or mount it first",
                         place);
    return status;
}

/* Not through links, which may differ between machines. */
static char *tidy_place(const char *place)
{
    char *start = *place == '/' || strstr(place, "://") ? NULL : getcwd(NULL, 0);
    char *tidy = start ? string_format("%s/%s", start, place) : string_copy(place);
    for (size_t size = strlen(tidy); size > 1 && tidy[size - 1] == '/'; size--)
        tidy[size - 1] = '\0';
    free(start);
    return tidy;
}

int vault_use_storage(struct vault *vault, const char *place, const char *cluster, struct error *error)
{
    vault->place = tidy_place(place);
    int status = check_place(vault->place, error);
    if (status != 0)
        return status;
    vault->root = string_format("%s/%016" PRIx64, vault->place, XXH3_64bits(cluster, strlen(cluster)));
    vault->depot = depot_new(vault, vault->on_published, vault->context);
    return 0;
}

void vault_set_guard(struct vault *vault, struct vault_guard guard)
{
    vault->guard = guard;
}

bool vault_is_shared(const struct vault *vault)
{
    return vault->depot != NULL;
}

const char *vault_root(const struct vault *vault)
{
    return vault->root ? vault->root : vault->folder;
}

char *vault_shelf(const struct vault *vault, uint64_t topology)
{
    return vault_shelf_in(vault_root(vault), topology);
}

const char *vault_folder(const struct vault *vault)
{
    return vault->folder;
}

char *vault_shelf_in(const char *folder, uint64_t topology)
{
    return string_format("%s/checkpoints/%" PRIu64, folder, topology);
}

struct errand *vault_send(struct vault *vault, struct errand_order order)
{
    order.is_quick &= !vault_is_shared(vault);
    order.storage.guard = (struct storage_guard){vault->guard.holds, vault->guard.context, vault->guard.term};
    order.storage.shared_root = vault->root;
    if (!order.storage.landmark && vault->place && !storage_is_s3(vault->place))
        order.storage.landmark = vault->place;
    return errand_send(vault->errands, &order);
}

struct errands *vault_errands(const struct vault *vault)
{
    return vault->errands;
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
    /* One that has come from shared storage may be in parts. */
    char *shelf = vault_shelf_in(vault->folder, topology);
    char *path = part_address(shelf, fetch->segment, fetch->offset / PART_BYTES);
    uint64_t offset = fetch->offset % PART_BYTES;
    if (access(path, F_OK) != 0) {
        free(path);
        path = shelf_segment_path(shelf, fetch->segment);
        offset = fetch->offset;
    }
    size_t wanted = MIN_OF(fetch->size, SEGMENT_CHUNK_BYTES);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC), status = 0;
    ssize_t size =
        descriptor < 0 ? -1 : pread(descriptor, buffer_reserve(bytes, wanted), wanted, (off_t)offset);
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

static void find_new_segments(struct publication *publication, const Spate__Checkpoint *previous)
{
    for (size_t i = 0; i < publication->checkpoint->n_segments; i++) {
        const Spate__Segment *segment = publication->checkpoint->segments[i];
        if (checkpoint_lists_segment(previous, segment->id))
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

static void add_parts(struct path_list *list, const char *shelf, uint64_t segment)
{
    char *path;
    for (uint64_t index = 0; access(path = part_address(shelf, segment, index), F_OK) == 0; index++)
        *ARRAY_PUSH(list->paths, list->count) = path;
    free(path);
}

/* On the loop, since new uploads would appear behind another thread's back. */
static void find_outdated(struct publication *publication, const Spate__Checkpoint *previous)
{
    struct shelf_listing listing;
    if (shelf_list(NULL, publication->shelf, &listing, &publication->error))
        return;
    /* One that was imported is under a number of its own, and is the latest. */
    uint64_t kept = listing.manifest_count ? listing.manifests[listing.manifest_count - 1] : 0;
    for (size_t i = 0; previous && i < listing.manifest_count; i++)
        kept = listing.manifests[i] == checkpoint_number_of(previous) ? listing.manifests[i] : kept;
    struct path_list *outdated = &publication->outdated;
    for (size_t i = 0; i < listing.manifest_count; i++) {
        if ((!previous || listing.manifests[i] != kept) &&
            listing.manifests[i] != checkpoint_number_of(publication->checkpoint))
            *ARRAY_PUSH(outdated->paths, outdated->count) =
                shelf_manifest_path(publication->shelf, listing.manifests[i]);
    }
    for (size_t i = 0; i < listing.segment_count; i++) {
        uint64_t segment = listing.segments[i];
        if (!checkpoint_lists_segment(publication->checkpoint, segment) &&
            !checkpoint_lists_segment(previous, segment) &&
            !find_upload(publication->vault, publication->topology, segment))
            add_parts(outdated, publication->shelf, segment);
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
    return shelf_write_manifest(NULL, path, publication->checkpoint, error);
}

static void publish(uv_work_t *work)
{
    struct publication *publication = work->data;
    char *path = shelf_manifest_path(publication->shelf, checkpoint_number_of(publication->checkpoint));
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
        free_when_unused(vault);
    checkpoint_free(publication->checkpoint);
    free(publication->new_segments);
    free(publication->shelf);
    free(publication);
}

void vault_publish(struct vault *vault, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous, const Spate__Board *board)
{
    if (vault->depot) {
        depot_publish(vault->depot, topology, checkpoint, previous, board);
        return;
    }
    struct publication *publication = memory_new(1, sizeof *publication);
    publication->work.data = publication;
    publication->vault = vault;
    publication->topology = topology;
    publication->shelf = vault_shelf_in(vault->folder, topology);
    publication->checkpoint = checkpoint_copy(checkpoint);
    find_new_segments(publication, previous);
    close_uploads(vault, topology, checkpoint_number_of(checkpoint), &publication->wasted);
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
    if (vault->depot)
        depot_forget(vault->depot, topology);
}

static int discard(struct storage *storage, void *folder, struct error *error)
{
    if (storage)
        return storage_remove_folder(storage, folder, error);
    folder_remove(folder);
    return 0;
}

void vault_discard(struct vault *vault, uint64_t lane, const char *folder)
{
    errand_detach(vault_send(vault, (struct errand_order){.lane = lane,
                                                          .is_quick = true,
                                                          .data = string_copy(folder),
                                                          .work = discard,
                                                          .free_data = free}));
}

void vault_remove(struct vault *vault, uint64_t topology)
{
    char *own = vault_shelf_in(vault->folder, topology), *shelf = vault_shelf(vault, topology);
    folder_remove(own);
    if (vault_is_shared(vault))
        vault_discard(vault, topology, shelf);
    free(own);
    free(shelf);
}

/* The topology whose shelf has this name, or 0. */
static uint64_t parse_shelf_name(const char *name)
{
    char *end;
    uint64_t topology = strtoull(name, &end, 10);
    return *end == '\0' && topology <= MAX_SHELF_ID ? topology : 0;
}

static int list_shelves(struct storage *storage, const char *root, struct storage_listing *listing,
                        struct error *error)
{
    char *folder = string_format("%s/checkpoints", root);
    int status = storage_list(storage, folder, listing, error);
    free(folder);
    return status ? ERROR_FAILED : 0;
}

int vault_find_last_shelf(struct storage *storage, const char *root, uint64_t *topology, struct error *error)
{
    struct storage_listing listing;
    int status = list_shelves(storage, root, &listing, error);
    *topology = 0;
    for (size_t i = 0; i < listing.count; i++)
        *topology = MAX_OF(*topology, parse_shelf_name(listing.entries[i].name));
    storage_listing_fini(&listing);
    return status;
}

void vault_sweep(struct vault *vault, const uint64_t *kept, size_t count)
{
    struct storage_listing listing;
    if (list_shelves(NULL, vault->folder, &listing, NULL))
        return;
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t topology = parse_shelf_name(listing.entries[i].name);
        bool is_kept = topology == 0;
        for (size_t k = 0; k < count && !is_kept; k++)
            is_kept = kept[k] == topology;
        char *shelf = vault_shelf_in(vault->folder, topology);
        if (!is_kept)
            folder_remove(shelf);
        free(shelf);
    }
    storage_listing_fini(&listing);
}

/* ---- Attempts ---- */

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
