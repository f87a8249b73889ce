#include "operators/files/bookmark.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "operators/files/listing.h"

#define REMEDY "put it back, or change `path` to leave it out"

/* A file that was read to its end may well have been cleared away. */
static void report_change_after_end(spate_task *task, const struct bookmark *bookmark, const char *name)
{
    int descriptor = bookmark->mark.inode ? source_open_file(name) : -1;
    if (descriptor < 0)
        return;
    if (mark_compare(descriptor, &bookmark->mark) != MARK_SAME)
        spate_log(task, "warning: %s has changed since it was read to its end, and is not read again", name);
    close(descriptor);
}

/* The parts of a file that has changed in size no longer fit together. */
static bool has_been_lost(const struct bookmark *bookmark, const char *name)
{
    struct stat found;
    return strcmp(name, "-") != 0 &&
           (stat(name, &found) != 0 ||
            (bookmark->part.count && (uint64_t)found.st_size != bookmark->part.file_size));
}

bool bookmark_is_pending(spate_task *task, struct bookmark *bookmark, const char *name, const char *path)
{
    const spate_origin *origin = spate_task_origin(task);
    bool was_listed = bookmark->is_listed;
    bookmark->is_listed = true;
    if (!*name) /* the split of a spout that offered none */
        return false;
    if (bookmark->is_finished) {
        if (bookmark->part.index == 0)
            report_change_after_end(task, bookmark, name);
        return false;
    }
    if (!was_listed) {
        if (origin->checkpoint)
            spate_log(task, "%s is new since the checkpoint, and is read from its start", source_name(name));
        return true;
    }
    bool is_lost = origin->accepts_loss && has_been_lost(bookmark, name);
    if (!is_lost && listing_covers(path, name))
        return true;
    spate_log(task, "warning: %s is not read beyond line %llu, since %s", source_name(name),
              (unsigned long long)bookmark->decoder.lines, is_lost ? "it is lost" : "`path` leaves it out");
    bookmark->is_finished = is_lost;
    return false;
}

static int take_mark(spate_task *task, struct bookmark *bookmark, const struct source *source,
                     const char *name)
{
    if (mark_take(source_descriptor(source), &bookmark->mark))
        return spate_fail(task, "cannot read %s: %s", name, strerror(errno));
    if (bookmark->part.count && bookmark->mark.size != bookmark->part.file_size)
        return spate_give_up(task,
                             "%s has changed in size since it was divided among tasks; put it back, or start "
                             "afresh, with `follow` if it is still being written",
                             name);
    return SPATE_OK;
}

static int resume_file(spate_task *task, struct bookmark *bookmark, const struct source *source,
                       const char *name, uint64_t reading)
{
    enum mark_match match = mark_compare(source_descriptor(source), &bookmark->mark);
    if (match == MARK_UNREADABLE)
        return spate_fail(task, "cannot read %s: %s", name, strerror(errno));
    const char *change = match == MARK_SHORTER ? "it is shorter than it was"
                         : match == MARK_DIFFERENT || !bookmark->mark.size
                             ? "it holds other bytes than it did"
                             : NULL;
    unsigned long long lines = bookmark->decoder.lines;
    if (change && spate_task_origin(task)->accepts_loss) {
        spate_log(task, "warning: %s is read from its start, since %s", name, change);
        bookmark->decoder = (struct decoder_position){0};
    } else if (change) {
        return spate_give_up(task, "cannot go on after line %llu of %s: %s; " REMEDY, lines, name, change);
    } else if (bookmark->reading != reading) {
        return spate_give_up(task, "cannot go on after line %llu of %s with another `format` or `encoding`",
                             lines, name);
    }
    return SPATE_OK;
}

int bookmark_resume(spate_task *task, struct bookmark *bookmark, const struct source *source,
                    const char *name, uint64_t reading)
{
    const spate_origin *origin = spate_task_origin(task);
    uint64_t attempt = origin->run + origin->attempt;
    bool is_begun = bookmark->decoder.offset > 0;
    if (source_is_repeatable(source)) {
        if ((is_begun && resume_file(task, bookmark, source, name, reading)) ||
            take_mark(task, bookmark, source, name))
            return SPATE_FAILED;
    } else if (is_begun && bookmark->attempt == attempt) {
        return spate_give_up(task, "cannot go on after line %llu of %s, which cannot be read twice",
                             (unsigned long long)bookmark->decoder.lines, name);
    } else if (is_begun || origin->attempt > 1) {
        spate_log(
            task,
            "warning: %s cannot be rewound; what was read after line %llu is lost, and what comes now is "
            "read as a new file",
            name, (unsigned long long)bookmark->decoder.lines);
        bookmark->decoder = (struct decoder_position){0};
        bookmark->mark = (struct file_mark){0};
    }
    bookmark->reading = reading;
    bookmark->attempt = attempt;
    return SPATE_OK;
}

int bookmark_follow(spate_task *task, struct bookmark *bookmark, const struct source *source,
                    const char *name)
{
    struct stat found;
    if (!source_is_repeatable(source) || fstat(source_descriptor(source), &found) != 0 ||
        (uint64_t)found.st_size == bookmark->mark.size)
        return SPATE_OK;
    if (mark_compare(source_descriptor(source), &bookmark->mark) != MARK_LONGER)
        return spate_give_up(task, "%s was cut or rewritten while it was being read, after line %llu", name,
                             (unsigned long long)bookmark->decoder.lines);
    return take_mark(task, bookmark, source, name);
}
