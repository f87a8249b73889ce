#include "operators/files/once.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/base/memory.h"
#include "operators/files/listing.h"

struct waiting_file {
    spate_split *split;
    uint64_t bytes_left;
};

struct once {
    struct waiting_file *waiting; /* the next is the last, once sorted */
    size_t waiting_count;
    uint64_t waiting_bytes;
    bool is_sorted;
    spate_split *split; /* the one being read, or NULL */
    struct input input;
};

static int prepare(spate_task *task, void *state)
{
    (void)state;
    const struct read_options *options = spate_options(task);
    struct listing listing;
    struct error error;
    if (listing_init(&listing, options->path, &error))
        return reader_fail(task, &error);
    /* Later on, the positions say which files are still needed. */
    if (listing.count == 0 && spate_task_origin(task)->start == SPATE_START_FRESH)
        return spate_fail(task, "no file matches %s", options->path);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.names[i];
        spate_split_offer(task, name, strcmp(name, options->path) == 0 ? 0 : listing_split_number(name));
    }
    listing_fini(&listing);
    return SPATE_OK;
}

static void close_file(struct once *once)
{
    input_close(&once->input);
    once->split = NULL;
}

static void cleanup(void *state)
{
    struct once *once = state;
    close_file(once);
    free(once->waiting);
}

/* The file itself is opened when its turn comes, so any number of them take one descriptor. */
static int open_split(spate_task *task, void *state, spate_split *split)
{
    struct once *once = state;
    const struct read_options *options = spate_options(task);
    struct bookmark *position = spate_split_position(split);
    if (!bookmark_is_pending(task, position, spate_split_name(split), options->path)) {
        spate_split_exhausted(task, split);
        return SPATE_OK;
    }
    struct stat found;
    uint64_t size = stat(spate_split_name(split), &found) == 0 ? (uint64_t)found.st_size : 0;
    struct waiting_file file = {split, size - MIN_OF(size, position->decoder.offset)};
    *ARRAY_PUSH(once->waiting, once->waiting_count) = file;
    once->waiting_bytes += file.bytes_left;
    once->is_sorted = false;
    return SPATE_OK;
}

static void stop_waiting(struct once *once, size_t index)
{
    once->waiting_bytes -= once->waiting[index].bytes_left;
    ARRAY_REMOVE(once->waiting, once->waiting_count, index);
}

static void close_split(void *state, spate_split *split)
{
    struct once *once = state;
    if (once->split == split)
        close_file(once);
    for (size_t i = once->waiting_count; i-- > 0;) {
        if (once->waiting[i].split == split) {
            stop_waiting(once, i);
            break;
        }
    }
}

static int by_name_descending(const void *one, const void *other)
{
    const struct waiting_file *first = one, *second = other;
    return strcmp(spate_split_name(second->split), spate_split_name(first->split));
}

static int open_next_file(spate_task *task, struct once *once)
{
    if (!once->is_sorted)
        qsort(once->waiting, once->waiting_count, sizeof *once->waiting, by_name_descending);
    once->is_sorted = true;
    once->split = once->waiting[once->waiting_count - 1].split;
    stop_waiting(once, once->waiting_count - 1);

    struct error error;
    struct bookmark *position = spate_split_position(once->split);
    const char *path = spate_split_name(once->split);
    if (input_open(&once->input, task, path, -1, &position->decoder, &error))
        return reader_fail(task, &error);
    return bookmark_resume(task, position, once->input.source, source_name(path),
                           reader_digest(spate_options(task)));
}

static int read_bytes(spate_task *task, struct once *once)
{
    struct input *input = &once->input;
    struct error error;
    enum source_result result = source_read(input->source, &error);
    if (result == SOURCE_FAILED)
        return reader_fail(task, &error);
    if (result == SOURCE_BLOCKED) {
        spate_wake_on_readable(task, source_descriptor(input->source));
        return SPATE_WAIT;
    }
    input->is_hungry = false;
    return bookmark_follow(task, spate_split_position(once->split), input->source, source_name(input->name));
}

static int next_tuple(spate_task *task, void *state)
{
    struct once *once = state;
    if (!once->split && once->waiting_count == 0)
        return SPATE_END;
    if (!once->split && open_next_file(task, once))
        return SPATE_FAILED;
    int status = once->input.is_hungry ? read_bytes(task, once) : SPATE_OK;
    if (status != SPATE_OK)
        return status;
    struct error error;
    enum input_result result = input_emit(&once->input, once->split, &error);
    if (result != INPUT_END)
        return input_status(&once->input, result, &error);
    struct bookmark *position = spate_split_position(once->split);
    position->is_finished = true;
    spate_split_exhausted(task, once->split);
    close_file(once);
    return SPATE_OK;
}

static uint64_t bytes_left(const void *state)
{
    const struct once *once = state;
    return once->waiting_bytes + (once->input.source ? source_bytes_left(once->input.source) : 0);
}

const struct reading_way reading_once = {.state_size = sizeof(struct once),
                                         .prepare = prepare,
                                         .cleanup = cleanup,
                                         .open_split = open_split,
                                         .close_split = close_split,
                                         .next_tuple = next_tuple,
                                         .bytes_left = bytes_left};
