/* Appending to a spool, and letting go of what has been read. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/connectors/spool/internal.h"
#include "operators/connectors/spool/record.h"

enum {
    MAX_PENDING_BYTES = 4 << 20, /* an append that finds more syncs them */
    /* Space comes back a segment at a time, and never from the last. */
    SEGMENTS_WHEN_FULL = 8,
    LONGEST_SEGMENT_BYTES = 64 << 20,
};

static struct spool_segment *last_segment(const struct spool *spool)
{
    return &spool->segments[spool->segment_count - 1];
}

static bool is_long_enough(const struct spool *spool, uint64_t segment_bytes)
{
    return segment_bytes >= MIN_OF(spool->capacity / SEGMENTS_WHEN_FULL, LONGEST_SEGMENT_BYTES);
}

/* Makes it the one that is written. */
static int open_segment(struct spool *spool, uint64_t first, struct error *error)
{
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    char *path = spool_segment_path(spool->folder.path, first);
    spool->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, SPOOL_FILE_MODE);
    int status = spool->descriptor < 0 || fsync(spool->folder.descriptor) != 0
                     ? error_from_errno(error, "cannot write %s", path)
                     : 0;
    free(path);
    return status;
}

/* ---- Opening ---- */

/* A crash can have left part of a record, and whole ones that are not on disk yet. */
static int mend_tail(struct spool *spool, struct spool_cursor *cursor, struct error *error)
{
    struct spool_segment *last = last_segment(spool);
    if (spool_cursor_open(cursor, spool->folder.path, spool->folder.head.identity, last->first, error) ||
        open_segment(spool, last->first, error))
        return ERROR_FAILED;
    spate_string record;
    enum cursor_result result;
    do
        result = spool_cursor_next(cursor, last->bytes, &record, error);
    while (result == CURSOR_RECORD);
    if (result == CURSOR_FAILED)
        return ERROR_FAILED;
    if (result == CURSOR_BAD && cursor->number < spool->folder.head.end)
        return spool_cursor_blame(cursor, error);
    if (result == CURSOR_BAD)
        spate_log(spool->task, "cut off %" PRIu64 " bytes that a crash left unfinished at the end of %s",
                  last->bytes - cursor->offset, cursor->path);
    if (ftruncate(spool->descriptor, (off_t)cursor->offset) != 0 || fdatasync(spool->descriptor) != 0)
        return error_from_errno(error, "cannot write %s", cursor->path);
    last->bytes = cursor->offset;
    return 0;
}

static int recover(struct spool *spool, struct error *error)
{
    struct spool_cursor cursor = {0};
    int status = spool_segments_list(spool->folder.path, &spool->segments, &spool->segment_count, error);
    if (!status && spool->segment_count > 0)
        status = mend_tail(spool, &cursor, error);
    uint64_t end = cursor.number;
    spool_cursor_close(&cursor);
    if (status)
        return status;
    /* The numbers of messages that were removed are not given again. */
    spool->appended = spool->synced = MAX_OF(end, spool->folder.head.end);
    if (end < spool->synced || is_long_enough(spool, last_segment(spool)->bytes)) {
        *ARRAY_PUSH(spool->segments, spool->segment_count) = (struct spool_segment){spool->synced, 0};
        status = open_segment(spool, spool->synced, error);
    }
    for (size_t i = 0; i < spool->segment_count; i++)
        spool->bytes += spool->segments[i].bytes;
    return status;
}

int spool_open(spate_task *task, const char *path, uint64_t capacity, const struct payload_options *options,
               struct spool **result)
{
    struct spool *spool = *result = memory_new(1, sizeof *spool);
    *spool = (struct spool){.task = task,
                            .options = options,
                            .capacity = capacity,
                            .wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                            .closing_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                            .rows_per_message = 1,
                            .descriptor = -1};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&spool->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&spool->lock, NULL);
    if (spool_folder_open(task, &spool->folder, path))
        return SPATE_FAILED;
    if (spool->wake_descriptor < 0 || spool->closing_descriptor < 0)
        return spate_fail(task, "cannot open the spool %s: there are too many open files", path);
    struct error error;
    int status = recover(spool, &error);
    if (status)
        return (status == ERROR_INVALID ? spate_give_up : spate_fail)(task, "%s", error.message);
    spate_gauge_set(task, "spool_bytes", (double)spool->bytes);
    return SPATE_OK;
}

void spool_begin_closing(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_closing = true;
    eventfd_write(spool->closing_descriptor, 1);
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

void spool_free(struct spool *spool)
{
    if (spool->folder.head.end < spool->synced) {
        spool->folder.head.end = spool->synced;
        (void)!spool_folder_write_head(&spool->folder, NULL); /* it only helps to tell damage from a crash */
    }
    const int descriptors[] = {spool->descriptor, spool->wake_descriptor, spool->closing_descriptor};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    spool_folder_close(&spool->folder);
    spool_news_fini(&spool->news);
    buffer_fini(&spool->pending);
    buffer_fini(&spool->writing);
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    free(spool->segments);
    free(spool);
}

/* ---- Appending ---- */

static int write_records(struct spool *spool, struct error *error)
{
    if (file_write_all(spool->descriptor, spool->writing.data, spool->writing.size) != 0 ||
        fdatasync(spool->descriptor) != 0)
        return error_from_errno(error, "cannot write to the spool %s", spool->folder.path);
    return 0;
}

/* Figures are set from here, since a task that is held back gets no turn to do so. */
static void hand_over(struct spool *spool, uint64_t end, bool begins_segment)
{
    last_segment(spool)->bytes += spool->writing.size;
    if (begins_segment)
        *ARRAY_PUSH(spool->segments, spool->segment_count) = (struct spool_segment){end, 0};
    spate_add_backlog(spool->task, (uint64_t)((double)(end - spool->synced) * spool->rows_per_message));
    spate_gauge_set(spool->task, "spool_bytes", (double)spool->bytes);
    spool->synced = end;
    spool_wake_task(spool);
}

/* Others go on appending while this thread waits for the disk without the lock. */
static void sync_pending(struct spool *spool)
{
    struct buffer emptied = spool->writing;
    spool->writing = spool->pending;
    spool->pending = emptied;
    spool->is_syncing = true;
    uint64_t end = spool->appended;
    bool begins_segment = is_long_enough(spool, last_segment(spool)->bytes + spool->writing.size);
    pthread_mutex_unlock(&spool->lock);

    struct error error;
    bool has_failed = write_records(spool, &error) || (begins_segment && open_segment(spool, end, &error));

    pthread_mutex_lock(&spool->lock);
    if (has_failed)
        spool_break(spool, error.message, false);
    else
        hand_over(spool, end, begins_segment);
    spool->writing.size = 0;
    spool->is_syncing = false;
    pthread_cond_broadcast(&spool->changed);
}

static bool sync_locked(struct spool *spool)
{
    uint64_t wanted = spool->appended;
    while (spool->synced < wanted && !spool->is_broken) {
        if (spool->is_syncing)
            pthread_cond_wait(&spool->changed, &spool->lock);
        else
            sync_pending(spool);
    }
    return spool->synced >= wanted;
}

bool spool_sync(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    bool is_synced = sync_locked(spool);
    pthread_mutex_unlock(&spool->lock);
    return is_synced;
}

static enum spool_result admission(const struct spool *spool)
{
    if (spool->is_closing || spool->is_broken)
        return SPOOL_CLOSED;
    return spool->bytes < spool->capacity ? SPOOL_TAKEN : SPOOL_FULL;
}

static enum spool_result append_locked(struct spool *spool, const struct payload_message *message)
{
    size_t size = spool->pending.size;
    if (!record_append(&spool->pending, spool->options, message,
                       spool->folder.head.identity + spool->appended))
        return SPOOL_TOO_LARGE;
    spool->bytes += spool->pending.size - size;
    spool->appended++;
    return SPOOL_TAKEN;
}

enum spool_result spool_append(struct spool *spool, const struct payload_message *message)
{
    pthread_mutex_lock(&spool->lock);
    /* What is not synced is not read, and so would never make room. */
    if (spool->pending.size > MAX_PENDING_BYTES || admission(spool) == SPOOL_FULL)
        sync_locked(spool);
    enum spool_result result = admission(spool);
    if (result == SPOOL_TAKEN)
        result = append_locked(spool, message);
    pthread_mutex_unlock(&spool->lock);
    return result;
}

/* ---- Room ---- */

bool spool_wait_for_room(struct spool *spool, int64_t timeout_ns)
{
    int64_t deadline_ns = clock_steady_ns() + CLAMP(timeout_ns, 0, SPATE_DAY);
    struct timespec deadline = {deadline_ns / SECOND_NS, deadline_ns % SECOND_NS};
    pthread_mutex_lock(&spool->lock);
    for (bool has_time = timeout_ns > 0; has_time && admission(spool) == SPOOL_FULL;)
        has_time = pthread_cond_timedwait(&spool->changed, &spool->lock, &deadline) != ETIMEDOUT;
    bool has_room = admission(spool) == SPOOL_TAKEN;
    pthread_mutex_unlock(&spool->lock);
    return has_room;
}

bool spool_has_room(struct spool *spool)
{
    return spool_wait_for_room(spool, 0);
}

int spool_closing_descriptor(const struct spool *spool)
{
    return spool->closing_descriptor;
}

bool spool_is_closing(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    bool is_closing = admission(spool) == SPOOL_CLOSED;
    pthread_mutex_unlock(&spool->lock);
    return is_closing;
}

/* Returns false if none has only messages before this one. */
static bool drop_oldest_segment(struct spool *spool, uint64_t number, uint64_t *first)
{
    pthread_mutex_lock(&spool->lock);
    bool is_spent = spool->segment_count > 1 && spool->segments[1].first <= number;
    if (is_spent) {
        *first = spool->segments[0].first;
        spool->bytes -= spool->segments[0].bytes;
        ARRAY_REMOVE(spool->segments, spool->segment_count, 0);
        spate_gauge_set(spool->task, "spool_bytes", (double)spool->bytes);
        spool_wake_task(spool);
        pthread_cond_broadcast(&spool->changed);
    }
    pthread_mutex_unlock(&spool->lock);
    return is_spent;
}

int spool_release(struct spool *spool, uint64_t number)
{
    struct spool_head *head = &spool->folder.head;
    struct error error;
    if (number > head->released) {
        head->released = number;
        pthread_mutex_lock(&spool->lock);
        head->end = spool->synced;
        pthread_mutex_unlock(&spool->lock);
        if (spool_folder_write_head(&spool->folder, &error))
            return spate_fail(spool->task, "%s", error.message);
    }
    int status = SPATE_OK;
    for (uint64_t first; !status && drop_oldest_segment(spool, number, &first);) {
        char *path = spool_segment_path(spool->folder.path, first);
        if (unlink(path) != 0 && errno != ENOENT)
            status = spate_fail(spool->task, "cannot remove %s: %s", path, strerror(errno));
        free(path);
    }
    return status;
}
