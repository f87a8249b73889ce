/* Tries requests again, and tells a missing file from a missing place. */
#include "engine/storage/storage.h"

#include <pthread.h>

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/memory.h"
#include "engine/storage/request.h"

#define FIRST_WAIT_NS (50 * MILLISECOND_NS)
#define LONGEST_WAIT_NS (3 * SECOND_NS)

/* Stores turn a request down now and then, which is no news. */
#define QUIET_NS (500 * MILLISECOND_NS)

enum {
    BRIEF_TRIES = 4
};

#define MAX_RELAYED_BYTES ((size_t)5 << 30) /* the most that S3 takes in one request */

struct storage {
    enum storage_patience patience;
    char *landmark, *shared_root;
    struct storage_guard guard;
    atomic_bool is_cancelled;

    pthread_mutex_t lock;
    pthread_cond_t cancellation;
    int troubled_calls;
    struct error trouble;
};

struct storage *storage_new(const struct storage_config *config)
{
    struct storage *storage = memory_new(1, sizeof *storage);
    storage->patience = config->patience;
    storage->landmark = config->landmark ? string_copy(config->landmark) : NULL;
    storage->shared_root = config->shared_root ? string_copy(config->shared_root) : NULL;
    storage->guard = config->guard;
    pthread_mutex_init(&storage->lock, NULL);
    pthread_cond_init(&storage->cancellation, NULL);
    return storage;
}

void storage_free(struct storage *storage)
{
    if (!storage)
        return;
    pthread_cond_destroy(&storage->cancellation);
    pthread_mutex_destroy(&storage->lock);
    free(storage->landmark);
    free(storage->shared_root);
    free(storage);
}

void storage_cancel(struct storage *storage)
{
    pthread_mutex_lock(&storage->lock);
    storage->is_cancelled = true;
    pthread_cond_broadcast(&storage->cancellation);
    pthread_mutex_unlock(&storage->lock);
}

bool storage_has_trouble(struct storage *storage, struct error *trouble)
{
    pthread_mutex_lock(&storage->lock);
    bool has_trouble = storage->troubled_calls > 0;
    if (has_trouble)
        *trouble = storage->trouble;
    pthread_mutex_unlock(&storage->lock);
    return has_trouble;
}

bool storage_is_s3(const char *address)
{
    return strncmp(address, S3_SCHEME, strlen(S3_SCHEME)) == 0;
}

int storage_check_address(const char *address, struct error *error)
{
    if (storage_is_s3(address))
        return s3_check_address(address, error);
    if (*address != '/')
        return error_set(error, ERROR_INVALID, "'%s' is neither an absolute path nor s3://BUCKET/PREFIX",
                         address);
    return 0;
}

/* ---- Trying ---- */

static int try_plainly(const struct storage_request *request, struct error *error)
{
    size_t earlier_size = request->content ? request->content->size : 0;
    int status = storage_is_s3(request->address) ? s3_try(request, error) : folder_try(request, error);
    if (status && request->content)
        request->content->size = earlier_size;
    if (status && request->listing)
        storage_listing_fini(request->listing);
    return status;
}

static int look_for_landmark(struct storage *storage, struct error *error)
{
    struct storage_request request = {
        .kind = REQUEST_FIND, .address = storage->landmark, .is_cancelled = &storage->is_cancelled};
    int status = storage->landmark ? try_plainly(&request, error) : 0;
    if (status != STORAGE_ABSENT)
        return status;
    return problem_set(error, STORAGE_REFUSAL, "cannot see %s; %s", storage->landmark,
                       storage_is_s3(storage->landmark)
                           ? "AWS_ENDPOINT_URL must name the same store on every machine"
                           : "the shared folder must be mounted at the same path on every machine");
}

static int try_once(struct storage *storage, const struct storage_request *request, struct error *error)
{
    const struct storage_guard *guard = &storage->guard;
    if (storage->is_cancelled)
        return problem_set(error, STORAGE_OUTAGE, "gave up on %s", request->address);
    if (request->kind >= REQUEST_WRITE && guard->holds && !guard->holds(guard->context, guard->term))
        return problem_set(error, STORAGE_OUTAGE, "cannot change %s: this coordinator no longer leads",
                           request->address);
    if (request->kind == REQUEST_FIND)
        return look_for_landmark(storage, error);
    int status = request->kind == REQUEST_MAKE_FOLDER ? look_for_landmark(storage, error) : 0;
    if (status == 0)
        status = try_plainly(request, error);
    bool has_found_nothing =
        status == STORAGE_ABSENT || (status == 0 && request->listing && request->listing->count == 0);
    int doubt = has_found_nothing ? look_for_landmark(storage, error) : 0;
    return doubt ? doubt : status;
}

static bool should_try_again(const struct storage *storage, int status, uint64_t tries)
{
    if (storage->is_cancelled)
        return false;
    if (status == STORAGE_OUTAGE)
        return storage->patience != STORAGE_BRIEF || tries < BRIEF_TRIES;
    return status == STORAGE_REFUSAL && storage->patience == STORAGE_ENDLESS;
}

static void note_trouble(struct storage *storage, int more_calls, const struct error *trouble)
{
    pthread_mutex_lock(&storage->lock);
    storage->troubled_calls += more_calls;
    if (trouble)
        storage->trouble = *trouble;
    pthread_mutex_unlock(&storage->lock);
}

static void wait_after(struct storage *storage, uint64_t tries)
{
    /* Partly at random, so that a fleet does not come back all at once. */
    int64_t longest_ns = MIN_OF(FIRST_WAIT_NS << MIN_OF(tries - 1, 16), LONGEST_WAIT_NS);
    int64_t end_ns = clock_wall_ns() + longest_ns - (int64_t)(entropy_next() % (uint64_t)(longest_ns / 2));
    struct timespec end = {end_ns / SECOND_NS, end_ns % SECOND_NS};
    pthread_mutex_lock(&storage->lock);
    while (!storage->is_cancelled &&
           pthread_cond_timedwait(&storage->cancellation, &storage->lock, &end) == 0)
        continue;
    pthread_mutex_unlock(&storage->lock);
}

static int carry_out(struct storage *storage, struct storage_request request, struct error *error)
{
    if (!storage)
        return try_plainly(&request, error);
    request.is_cancelled = &storage->is_cancelled;
    request.shared_root = storage->shared_root;
    struct error problem;
    int64_t began_ns = clock_steady_ns();
    bool is_troubled = false;
    int status;
    for (uint64_t tries = 1;
         (status = try_once(storage, &request, &problem)) && should_try_again(storage, status, tries);
         tries++) {
        if (clock_steady_ns() - began_ns >= QUIET_NS) {
            note_trouble(storage, !is_troubled, &problem);
            is_troubled = true;
        }
        wait_after(storage, tries);
    }
    if (is_troubled)
        note_trouble(storage, -1, NULL);
    if (status && error)
        *error = problem;
    return status;
}

/* ---- Files ---- */

int storage_find_landmark(struct storage *storage, struct error *error)
{
    if (!storage || !storage->landmark)
        return 0;
    return carry_out(storage, (struct storage_request){.kind = REQUEST_FIND, .address = storage->landmark},
                     error);
}

int storage_read(struct storage *storage, const char *address, size_t limit, struct buffer *content,
                 struct error *error)
{
    struct storage_request request = {
        .kind = REQUEST_READ, .address = address, .size = limit, .content = content};
    return carry_out(storage, request, error);
}

int storage_write(struct storage *storage, const char *address, const void *bytes, size_t size,
                  struct error *error)
{
    struct storage_request request = {
        .kind = REQUEST_WRITE, .address = address, .bytes = bytes, .size = size};
    return carry_out(storage, request, error);
}

int storage_copy(struct storage *storage, const char *from, const char *to, struct error *error)
{
    if (strcmp(from, to) == 0)
        return 0;
    if (storage_is_s3(from) == storage_is_s3(to))
        return carry_out(
            storage, (struct storage_request){.kind = REQUEST_COPY, .address = to, .source = from}, error);
    struct buffer content = {0};
    int status = storage_read(storage, from, MAX_RELAYED_BYTES, &content, error);
    if (status == 0)
        status = storage_write(storage, to, content.data, content.size, error);
    buffer_fini(&content);
    return status;
}

int storage_remove(struct storage *storage, const char *address, struct error *error)
{
    int status =
        carry_out(storage, (struct storage_request){.kind = REQUEST_REMOVE, .address = address}, error);
    return status == STORAGE_ABSENT ? 0 : status;
}

/* ---- Folders ---- */

int storage_make_folder(struct storage *storage, const char *address, struct error *error)
{
    return carry_out(storage, (struct storage_request){.kind = REQUEST_MAKE_FOLDER, .address = address},
                     error);
}

int storage_remove_folder(struct storage *storage, const char *address, struct error *error)
{
    struct storage_listing listing;
    int status = storage_list(storage, address, &listing, error);
    for (size_t i = 0; i < listing.count && status == 0; i++) {
        char *file = string_format("%s/%s", address, listing.entries[i].name);
        status = storage_remove(storage, file, error);
        free(file);
    }
    storage_listing_fini(&listing);
    return status || storage_is_s3(address) ? status : storage_remove(storage, address, error);
}

int request_add_entry(const struct storage_request *request, struct storage_entry entry, struct error *error)
{
    *ARRAY_PUSH(request->listing->entries, request->listing->count) = entry;
    if (request->listing->count > STORAGE_MAX_ENTRIES)
        return error_set(error, ERROR_FAILED, "%s has more than the limit of %d files", request->address,
                         STORAGE_MAX_ENTRIES);
    return 0;
}

static int compare_entries(const void *one, const void *other)
{
    return strcmp(((const struct storage_entry *)one)->name, ((const struct storage_entry *)other)->name);
}

int storage_list(struct storage *storage, const char *address, struct storage_listing *listing,
                 struct error *error)
{
    *listing = (struct storage_listing){0};
    struct storage_request request = {.kind = REQUEST_LIST, .address = address, .listing = listing};
    int status = carry_out(storage, request, error);
    if (listing->count > 0)
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    return status == STORAGE_ABSENT ? 0 : status;
}

const struct storage_entry *storage_listing_find(const struct storage_listing *listing, const char *name)
{
    struct storage_entry wanted = {.name = (char *)name};
    return listing->count ? bsearch(&wanted, listing->entries, listing->count, sizeof wanted, compare_entries)
                          : NULL;
}

void storage_listing_fini(struct storage_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (struct storage_listing){0};
}
