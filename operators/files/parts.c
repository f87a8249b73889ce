#include "operators/files/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/files/fence.h"

#define PREFIX "part-"
#define PENDING ".pending/"

enum {
    START_BYTES = sizeof "20240403T130500Z" - 1,
    MAX_TRIES = 2 * 1024, /* more than a task has operators that could take a name first */
};

/* part-START-GENERATION-ATTEMPT-BARRIER-TASK-RUN.EXTENSION, where the barrier is the one before its rows. */
struct part_name {
    const char *start;
    uint64_t generation, attempt, barrier, task, run;
};

static bool take_number(const char **at, int base, uint64_t *number)
{
    if (**at != '-')
        return false;
    const char *digits = *at + 1;
    char *end;
    *number = strtoull(digits, &end, base);
    *at = end;
    return end > digits;
}

static bool parse_name(const char *text, struct part_name *name)
{
    if (strncmp(text, PREFIX, strlen(PREFIX)) != 0 || strlen(text) < strlen(PREFIX) + START_BYTES)
        return false;
    name->start = text + strlen(PREFIX);
    const char *at = name->start + START_BYTES;
    return take_number(&at, 10, &name->generation) && take_number(&at, 10, &name->attempt) &&
           take_number(&at, 10, &name->barrier) && take_number(&at, 10, &name->task) &&
           take_number(&at, 16, &name->run);
}

/* ---- Committing ---- */

struct verdict {
    uint64_t run;
    uint64_t checkpoint;     /* the parts that it covers are committed */
    uint64_t living_attempt; /* the other parts of attempts before this one are removed */
};

static int settle_part(spate_task *task, const char *folder, const char *text, const struct verdict *verdict)
{
    struct part_name name;
    if (!parse_name(text, &name) || name.run != verdict->run)
        return SPATE_OK;
    /* What a checkpoint covers of earlier attempts was committed before its own attempt had started. */
    bool is_covered =
        name.attempt == verdict->checkpoint >> 32 && name.barrier < (uint32_t)verdict->checkpoint;
    if (!is_covered && name.attempt >= verdict->living_attempt)
        return SPATE_OK;
    char *from = string_format("%s" PENDING "%s", folder, text), *to = string_format("%s%s", folder, text);
    int status = SPATE_OK;
    /* Another task may have come first. */
    if ((is_covered ? rename(from, to) : unlink(from)) != 0 && errno != ENOENT)
        status =
            spate_fail(task, "cannot %s %s: %s", is_covered ? "commit" : "remove", from, strerror(errno));
    free(from);
    free(to);
    return status;
}

/* In the order of their names, so that parts appear in that order. */
static int settle(spate_task *task, const char *folder, struct verdict verdict)
{
    char *pending = string_format("%s" PENDING, folder);
    struct dirent **entries = NULL;
    int count = scandir(pending, &entries, NULL, alphasort), status = SPATE_OK;
    if (count < 0 && errno != ENOENT)
        status = spate_fail(task, "cannot list %s: %s", pending, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (status == SPATE_OK)
            status = settle_part(task, folder, entries[i]->d_name, &verdict);
        free(entries[i]);
    }
    free(entries);
    free(pending);
    return status;
}

int parts_commit(spate_task *task, struct part_files *parts, uint64_t checkpoint)
{
    const spate_origin *origin = spate_task_origin(task);
    parts->has_committed = true;
    return settle(task, parts->folder, (struct verdict){origin->run, checkpoint, origin->attempt});
}

/* ---- Opening ---- */

static int recover(spate_task *task, struct part_files *parts, const struct note *note)
{
    const spate_origin *origin = spate_task_origin(task);
    bool is_own_run = origin->start != SPATE_START_SAVEPOINT;
    struct verdict verdict = {is_own_run ? origin->run : note->run, origin->checkpoint,
                              is_own_run ? origin->attempt : 0};
    bool had_other_folder =
        *note->path && note->path[strlen(note->path) - 1] == '/' && strcmp(note->path, parts->folder) != 0;
    if ((had_other_folder && settle(task, note->path, verdict)) || settle(task, parts->folder, verdict))
        return SPATE_FAILED;
    /* A later checkpoint would not commit these again. */
    if (origin->checkpoint)
        spate_sync_with_checkpoint(task, parts->descriptor);
    return SPATE_OK;
}

static int find_generation(spate_task *task, struct part_files *parts)
{
    DIR *listing = opendir(parts->folder);
    if (!listing)
        return spate_fail(task, "cannot list %s: %s", parts->folder, strerror(errno));
    parts->generation = 1;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct part_name name;
        if (!parse_name(entry->d_name, &name) || memcmp(name.start, parts->start, START_BYTES) != 0)
            continue;
        if (name.run == spate_task_origin(task)->run) {
            parts->generation = (uint32_t)name.generation;
            break;
        }
        parts->generation = MAX_OF(parts->generation, (uint32_t)name.generation + 1);
    }
    closedir(listing);
    return SPATE_OK;
}

int parts_open(spate_task *task, struct part_files *parts, const char *folder, const struct note *note)
{
    const spate_origin *origin = spate_task_origin(task);
    struct error error;
    if (folder_make(folder, OUTPUT_FOLDER_MODE, &error))
        return spate_fail(task, "%s", error.message);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return spate_fail(task, "cannot open %s: %s", folder, strerror(errno));
    *parts = (struct part_files){
        .folder = folder, .pending = string_format("%s" PENDING, folder), .descriptor = descriptor};
    struct tm fields;
    strftime(parts->start, sizeof parts->start, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){spate_start_time(task) / SECOND_NS}, &fields));
    char *parent = string_format("%s..", folder);
    output_sync_folder_with_checkpoint(task, parent);
    free(parent);

    /* No lock is needed: an old attempt that slips through can only leave pending parts, which never count.
     */
    struct fence fence;
    if (fence_pass(descriptor, folder, origin, &fence, &error) ||
        (fence_attempt(&fence, origin->run) < origin->attempt &&
         fence_raise(descriptor, folder, origin, &fence, &error)))
        return spate_fail(task, "%s", error.message);
    if (origin->start != SPATE_START_SCALING && recover(task, parts, note))
        return SPATE_FAILED;
    return find_generation(task, parts);
}

void parts_close(struct part_files *parts)
{
    if (!parts->folder)
        return;
    rmdir(parts->pending); /* fails while it holds a part */
    /* Nothing would commit the last parts again after a power cut. */
    if (parts->has_committed)
        fsync(parts->descriptor);
    close(parts->descriptor);
    free(parts->pending);
    *parts = (struct part_files){0};
}

/* ---- Writing ---- */

static int create(spate_task *task, const struct part_files *parts, const char *stem, const char *extension,
                  struct output *output)
{
    bool is_pending = spate_task_origin(task)->has_checkpoints;
    for (unsigned tries = 1, twin = 1; !output->name; tries++) {
        char *path = twin == 1 ? string_format("%s.%s", stem, extension)
                               : string_format("%s_%u.%s", stem, twin, extension);
        int descriptor = -1;
        if (!is_pending || mkdir(parts->pending, OUTPUT_FOLDER_MODE) == 0 || errno == EEXIST)
            descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, OUTPUT_FILE_MODE);
        int status = SPATE_OK;
        if (descriptor >= 0)
            output_adopt(output, path, descriptor, true);
        /* A task that ends removes the pending folder if that is empty. */
        else if ((errno != EEXIST && errno != ENOENT) || tries == MAX_TRIES)
            status = spate_fail(task, "cannot write %s: %s", path, strerror(errno));
        else
            twin += errno == EEXIST;
        free(path);
        if (status)
            return status;
    }
    return SPATE_OK;
}

int parts_begin(spate_task *task, struct part_files *parts, const char *extension, struct output *output)
{
    const spate_origin *origin = spate_task_origin(task);
    struct fence fence;
    struct error error;
    if (fence_pass(parts->descriptor, parts->folder, origin, &fence, &error))
        return spate_fail(task, "%s", error.message);
    char *stem = string_format("%s" PREFIX "%s-%04u-%06u-%010u-%04u-%016" PRIx64,
                               origin->has_checkpoints ? parts->pending : parts->folder, parts->start,
                               parts->generation, origin->attempt, (uint32_t)spate_last_checkpoint(task),
                               spate_task_id(task), origin->run);
    int status = create(task, parts, stem, extension, output);
    free(stem);
    if (status)
        return status;
    if (origin->has_checkpoints)
        output_sync_folder_with_checkpoint(task, parts->pending);
    spate_sync_with_checkpoint(task, parts->descriptor);
    return SPATE_OK;
}
