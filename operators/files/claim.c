#include "operators/files/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/files/fence.h"

#define LOCK_POLL_NS (20 * MILLISECOND_NS)
#define REMEDY "; put it back, or write to another path"

static int fail_with_errno(spate_task *task, const char *doing, const struct output *output)
{
    return spate_fail(task, "cannot %s %s: %s", doing, output->name, strerror(errno));
}

static int lock(spate_task *task, const struct output *output)
{
    const spate_origin *origin = spate_task_origin(task);
    bool has_forerunner = origin->start != SPATE_START_FRESH || origin->attempt > 1;
    for (bool has_waited = false; flock(output->descriptor, LOCK_EX | LOCK_NB) != 0; has_waited = true) {
        if (errno != EWOULDBLOCK)
            return fail_with_errno(task, "lock", output);
        struct fence fence;
        struct error error;
        if (fence_pass(output->descriptor, output->name, origin, &fence, &error))
            return spate_fail(task, "%s", error.message);
        if (!has_forerunner || fence_attempt(&fence, origin->run) == origin->attempt)
            return spate_fail(task, "%s is locked: another operator or run is writing it", output->name);
        if (!has_waited)
            spate_log(task, "waiting for %s, which an earlier attempt or another run has locked",
                      output->name);
        if (spate_sleep(task, LOCK_POLL_NS))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* Why the file cannot be cut back to the mark, or NULL if it can. */
static const char *obstacle_to_cutting(const struct file_mark *mark, const struct file_mark *now,
                                       enum mark_match match)
{
    if (match == MARK_SHORTER)
        return "it is shorter now";
    if (match == MARK_DIFFERENT)
        return "it holds other bytes now";
    /* What follows the mark in another file is not known to be ours. */
    return match == MARK_LONGER && now->inode != mark->inode ? "it has been replaced" : NULL;
}

/* Decides how many bytes a recovery keeps. `known` is NULL if the checkpoint does not know the file. */
static int size_to_recover(spate_task *task, const struct output *output, const struct file_mark *known,
                           struct fence *fence, uint64_t *size)
{
    const spate_origin *origin = spate_task_origin(task);
    bool was_found = fence->entries[0].run == origin->run && fence->found_at_checkpoint == origin->checkpoint;
    const struct file_mark *mark = was_found ? &fence->found : known;
    struct file_mark now;
    enum mark_match match = mark ? mark_compare(output->descriptor, mark) : MARK_SAME;
    if (match == MARK_UNREADABLE || mark_take(output->descriptor, &now))
        return fail_with_errno(task, "read", output);
    const char *obstacle = mark ? obstacle_to_cutting(mark, &now, match) : NULL;
    if (obstacle && !origin->accepts_loss)
        return spate_give_up(task,
                             "cannot go on writing %s: it had %llu bytes at the checkpoint, and %s" REMEDY,
                             output->name, (unsigned long long)mark->size, obstacle);
    bool is_stranger = !mark || obstacle;
    if (is_stranger)
        spate_log(task, "warning: %s %s the rows from before the checkpoint; going on at its end",
                  output->name, mark || now.size == 0 ? "lacks" : "may lack");
    if (is_stranger || now.inode != mark->inode) {
        fence->found_at_checkpoint = origin->checkpoint;
        fence->found = now;
    }
    *size = is_stranger ? now.size : mark->size;
    return SPATE_OK;
}

static int rewind_file(spate_task *task, const struct output *output, const struct file_mark *known)
{
    const spate_origin *origin = spate_task_origin(task);
    struct fence fence;
    struct error error;
    if (fence_pass(output->descriptor, output->name, origin, &fence, &error))
        return spate_fail(task, "%s", error.message);
    if (fence.entries[0].run != origin->run)
        fence.found_at_checkpoint = 0;
    uint64_t size = 0;
    if (origin->start == SPATE_START_RECOVERY && size_to_recover(task, output, known, &fence, &size))
        return SPATE_FAILED;
    if (fence_raise(output->descriptor, output->name, origin, &fence, &error))
        return spate_fail(task, "%s", error.message);
    /* Cutting to the same size would still change the file's time. */
    if (origin->start != SPATE_START_SAVEPOINT && lseek(output->descriptor, 0, SEEK_END) != (off_t)size &&
        ftruncate(output->descriptor, (off_t)size) != 0)
        return fail_with_errno(task, "cut", output);
    return SPATE_OK;
}

static bool holds_at(const struct output *output, off_t offset, spate_string expected)
{
    char *found = memory_new(expected.size + 1, 1);
    bool holds = pread(output->descriptor, found, expected.size, offset) == (ssize_t)expected.size &&
                 memcmp(found, expected.data, expected.size) == 0;
    free(found);
    return holds;
}

static int make_ready_for_rows(spate_task *task, struct output *output, spate_string header)
{
    static const spate_string line_end = {"\n", 1};
    off_t size = lseek(output->descriptor, 0, SEEK_END);
    if (size == 0)
        return output_write(task, output, header);
    enum compression found = compression_of_file(output->descriptor), wanted = compression_of_content(header);
    if (found != wanted)
        return spate_give_up(task, "cannot add to %s: its compression is %s, not %s", output->name,
                             compression_name(found), compression_name(wanted));
    if (header.size > 0 && !holds_at(output, 0, header))
        spate_log(task, "warning: the header of %s does not name the fields of the rows that are added to it",
                  output->name);
    return found != COMPRESSION_NONE || holds_at(output, size - 1, line_end)
               ? SPATE_OK
               : output_write(task, output, line_end);
}

int claim_file(spate_task *task, const char *path, const struct note *note, spate_string header,
               struct output *output)
{
    const spate_origin *origin = spate_task_origin(task);
    /* A FIFO that had this path left a mark of zeros. */
    bool is_known =
        origin->start == SPATE_START_RECOVERY && strcmp(note->path, path) == 0 && note->mark.inode;
    bool must_exist = is_known && note->mark.size > 0 && !origin->accepts_loss;
    int descriptor = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC | (must_exist ? 0 : O_CREAT), OUTPUT_FILE_MODE);
    if (descriptor < 0 && errno == ENOENT && must_exist)
        return spate_give_up(
            task, "cannot go on writing %s: it had %llu bytes at the checkpoint, and is gone" REMEDY, path,
            (unsigned long long)note->mark.size);
    if (descriptor < 0)
        return spate_fail(task, "cannot write %s: %s", path, strerror(errno));
    output_adopt(output, path, descriptor, true);
    if (lock(task, output) || rewind_file(task, output, is_known ? &note->mark : NULL))
        return SPATE_FAILED;
    char *copy = string_copy(path);
    output_sync_folder_with_checkpoint(task, dirname(copy));
    free(copy);
    return make_ready_for_rows(task, output, header);
}
