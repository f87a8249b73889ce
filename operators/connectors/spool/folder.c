#include "operators/connectors/spool/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/connectors/spool/segment.h"

#define HEAD_NAME "head"
#define MAGIC "SPATESPL"
#define LOCK_POLL_NS (20 * MILLISECOND_NS)

/* For a run that has just been stopped or replaced to let go. */
#define STRANGER_PATIENCE_NS (2 * SECOND_NS)

enum {
    FOLDER_MODE = 0700
};

static uint64_t checksum_of(const struct spool_head *head)
{
    return XXH3_64bits(head, offsetof(struct spool_head, checksum));
}

/* A head that is missing stays zero. */
static int read_head(struct spool_folder *folder, struct error *error)
{
    struct spool_head *head = &folder->head;
    *head = (struct spool_head){0};
    int descriptor = openat(folder->descriptor, HEAD_NAME, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, "cannot read %s/" HEAD_NAME, folder->path);
    ssize_t size = read(descriptor, head, sizeof *head);
    close(descriptor);
    bool has_magic = memcmp(head->magic, MAGIC, sizeof head->magic) == 0;
    if (has_magic && head->version > SPOOL_VERSION)
        return error_set(error, ERROR_INVALID,
                         "the spool %s has version %" PRIu64 ", and this Spate knows only %d", folder->path,
                         head->version, SPOOL_VERSION);
    if (size != sizeof *head || !has_magic || head->checksum != checksum_of(head))
        return error_set(error, ERROR_INVALID, "%s/" HEAD_NAME " is damaged, or is not the head of a spool",
                         folder->path);
    return 0;
}

static int refuse_if_superseded(spate_task *task, const struct spool_folder *folder)
{
    const spate_origin *origin = spate_task_origin(task);
    if (folder->head.run != origin->run || folder->head.attempt <= origin->attempt)
        return SPATE_OK;
    return spate_fail(task, "attempt %u leaves the spool %s alone, since attempt %" PRIu64 " has had it",
                      origin->attempt, folder->path, folder->head.attempt);
}

static int take_lock(spate_task *task, struct spool_folder *folder)
{
    const spate_origin *origin = spate_task_origin(task);
    int64_t deadline_ns = clock_steady_ns() + STRANGER_PATIENCE_NS;
    for (bool has_told = false; flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0;) {
        if (errno != EWOULDBLOCK)
            return spate_fail(task, "cannot lock %s: %s", folder->path, strerror(errno));
        if (read_head(folder, NULL) == 0 && folder->head.run == origin->run &&
            folder->head.attempt < origin->attempt) {
            if (!has_told)
                spate_log(task, "waiting for the spool %s, which an earlier attempt has locked",
                          folder->path);
            has_told = true;
            deadline_ns = clock_steady_ns() + STRANGER_PATIENCE_NS;
        } else if (clock_steady_ns() > deadline_ns) {
            return spate_fail(task,
                              "the spool %s is in use by another run or operator; give each its own `spool`",
                              folder->path);
        }
        if (spate_sleep(task, LOCK_POLL_NS))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* The head is what makes records readable, so a new one would condemn those that are there. */
static int begin_spool(struct spool_folder *folder, struct error *error)
{
    struct spool_segment *segments = NULL;
    size_t count = 0;
    int status = spool_segments_list(folder->path, &segments, &count, error);
    free(segments);
    if (!status && count > 0)
        return error_set(error, ERROR_INVALID, "the spool %s has lost its file " HEAD_NAME, folder->path);
    folder->head = (struct spool_head){MAGIC, SPOOL_VERSION, entropy_next() | 1, .released = 1, .end = 1};
    return status;
}

/* Any of them may just have been made. One that cannot be opened was not. */
static void sync_parents(const char *path)
{
    char *copy = string_copy(path);
    for (char *slash; *copy && file_sync_parent(copy, NULL) == 0 && (slash = strrchr(copy, '/'));)
        *slash = '\0';
    free(copy);
}

static int claim(struct spool_folder *folder, const spate_origin *origin, struct error *error)
{
    if (!folder->head.identity) {
        int status = begin_spool(folder, error);
        if (status)
            return status;
        sync_parents(folder->path);
    }
    folder->head.run = origin->run;
    folder->head.attempt = origin->attempt;
    folder->head.checksum = checksum_of(&folder->head);
    char *path = string_format("%s/" HEAD_NAME, folder->path);
    int status = file_replace(path, &folder->head, sizeof folder->head, SPOOL_FILE_MODE, error);
    if (!status && (folder->head_descriptor = open(path, O_WRONLY | O_CLOEXEC)) < 0)
        status = error_from_errno(error, "cannot write %s", path);
    free(path);
    return status;
}

int spool_folder_open(spate_task *task, struct spool_folder *folder, const char *path)
{
    *folder = (struct spool_folder){.path = path, .descriptor = -1, .head_descriptor = -1};
    struct error error;
    if (folder_make(path, FOLDER_MODE, &error))
        return spate_fail(task, "%s; `spool` sets another place for the spool", error.message);
    folder->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0)
        return spate_fail(task, "cannot open the spool %s: %s", path, strerror(errno));
    if (take_lock(task, folder))
        return SPATE_FAILED;
    int status = read_head(folder, &error);
    if (!status && refuse_if_superseded(task, folder))
        return SPATE_FAILED;
    if (!status)
        status = claim(folder, spate_task_origin(task), &error);
    return status ? (status == ERROR_INVALID ? spate_give_up : spate_fail)(task, "%s", error.message)
                  : SPATE_OK;
}

void spool_folder_close(struct spool_folder *folder)
{
    if (folder->head_descriptor >= 0)
        close(folder->head_descriptor);
    if (folder->descriptor >= 0)
        close(folder->descriptor);
}

int spool_folder_write_head(struct spool_folder *folder, struct error *error)
{
    folder->head.checksum = checksum_of(&folder->head);
    if (pwrite(folder->head_descriptor, &folder->head, sizeof folder->head, 0) != sizeof folder->head)
        return error_from_errno(error, "cannot write %s/" HEAD_NAME, folder->path);
    return 0;
}
