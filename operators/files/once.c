#include "operators/files/once.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/base/memory.h"
#include "operators/files/listing.h"

struct waiting_file {
    spate_split *split;
    const char *path;
    uint64_t bytes_left;
};

struct divided_file {
    char *path;
    struct file_part first;
};

struct once {
    struct waiting_file *waiting; /* the next is the last, once sorted */
    size_t waiting_count;
    uint64_t waiting_bytes;
    bool is_sorted;
    spate_split *split; /* the one being read, or NULL */
    const char *path;
    struct input input;
    struct decoder *skimmer; /* while the input is on its way to the start of a part */

    struct divided_file *divided; /* by this task, at a fresh start */
    size_t divided_count;
    /* Where the last part ended, from which a later one of the same file is nearer than from the start. */
    const char *last_path;
    struct bookmark last;
};

static struct bookmark *bookmark_of(const struct once *once)
{
    return spate_split_position(once->split);
}

static void offer_file(spate_task *task, struct once *once, const char *path)
{
    const struct read_options *options = spate_options(task);
    uint64_t number = strcmp(path, options->path) == 0 ? 0 : listing_split_number(path);
    spate_split_offer(task, path, number);
    struct file_part part = division_plan(task, path);
    if (part.count)
        *ARRAY_PUSH(once->divided, once->divided_count) = (struct divided_file){string_copy(path), part};
    /* Later attempts get these back with their positions. */
    while (++part.index < part.count) {
        char *name = division_name(path, part);
        spate_split_offer(task, name, number + part.index);
        free(name);
    }
}

static int prepare(spate_task *task, void *state)
{
    const struct read_options *options = spate_options(task);
    struct listing listing;
    struct error error;
    if (listing_init(&listing, options->path, &error))
        return reader_fail(task, &error);
    /* Later on, the positions say which files are still needed. */
    if (listing.count == 0 && spate_task_origin(task)->start == SPATE_START_FRESH)
        return spate_fail(task, "no file matches %s", options->path);
    for (size_t i = 0; i < listing.count; i++)
        offer_file(task, state, listing.names[i]);
    listing_fini(&listing);
    return SPATE_OK;
}

static void close_input(struct once *once)
{
    decoder_free(once->skimmer);
    once->skimmer = NULL;
    input_close(&once->input);
}

static void close_file(struct once *once)
{
    close_input(once);
    once->split = NULL;
}

static void cleanup(void *state)
{
    struct once *once = state;
    close_file(once);
    free(once->waiting);
    for (size_t i = 0; i < once->divided_count; i++)
        free(once->divided[i].path);
    free(once->divided);
}

static struct file_part first_part(const struct once *once, const char *path)
{
    for (size_t i = 0; i < once->divided_count; i++) {
        if (strcmp(once->divided[i].path, path) == 0)
            return once->divided[i].first;
    }
    return (struct file_part){0};
}

static uint64_t bytes_left_of(const struct bookmark *bookmark, uint64_t file_size)
{
    uint64_t start = MAX_OF(part_start(bookmark->part), bookmark->decoder.offset);
    uint64_t end = part_limit(bookmark->part) ? part_limit(bookmark->part) : file_size;
    return end - MIN_OF(start, end);
}

/* The file itself is opened when its turn comes, so any number of them take one descriptor. */
static int open_split(spate_task *task, void *state, spate_split *split)
{
    struct once *once = state;
    const struct read_options *options = spate_options(task);
    struct bookmark *position = spate_split_position(split);
    const char *path = division_parse_name(spate_split_name(split), &position->part);
    if (!position->is_listed && !position->part.count)
        position->part = first_part(once, path);
    if (!bookmark_is_pending(task, position, path, options->path)) {
        spate_split_exhausted(task, split);
        return SPATE_OK;
    }
    struct stat found;
    uint64_t size = stat(path, &found) == 0 ? (uint64_t)found.st_size : 0;
    struct waiting_file file = {split, path, bytes_left_of(position, size)};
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
    const struct bookmark *first_mark = spate_split_position(first->split),
                          *second_mark = spate_split_position(second->split);
    int order = strcmp(second->path, first->path);
    return order ? order : (int)second_mark->part.index - (int)first_mark->part.index;
}

static int open_input(spate_task *task, struct once *once)
{
    const struct read_options *options = spate_options(task);
    struct bookmark *position = bookmark_of(once);
    struct error error;
    if (input_open(&once->input, task, once->path, -1, &position->decoder, &error))
        return reader_fail(task, &error);
    if (bookmark_resume(task, position, once->input.source, source_name(once->path), reader_digest(options)))
        return SPATE_FAILED;
    decoder_set_limit(once->input.decoder, part_limit(position->part));
    if (position->decoder.offset < part_start(position->part)) {
        once->skimmer = decoder_new(&options->format, &position->decoder, decoder_deaf_listener());
        decoder_set_limit(once->skimmer, part_start(position->part));
    }
    return SPATE_OK;
}

static void go_on_from_last_part(struct once *once)
{
    struct bookmark *position = bookmark_of(once);
    if (once->last_path && strcmp(once->last_path, once->path) == 0 &&
        once->last.part.index < position->part.index &&
        once->last.decoder.offset > position->decoder.offset) {
        position->decoder = once->last.decoder;
        position->mark = once->last.mark;
        position->reading = once->last.reading;
    }
}

static int open_next_file(spate_task *task, struct once *once)
{
    if (!once->is_sorted)
        qsort(once->waiting, once->waiting_count, sizeof *once->waiting, by_name_descending);
    once->is_sorted = true;
    once->split = once->waiting[once->waiting_count - 1].split;
    once->path = once->waiting[once->waiting_count - 1].path;
    stop_waiting(once, once->waiting_count - 1);
    go_on_from_last_part(once);
    return open_input(task, once);
}

static void end_file(spate_task *task, struct once *once)
{
    bookmark_of(once)->is_finished = true;
    once->last = *bookmark_of(once);
    once->last_path = once->path;
    spate_split_exhausted(task, once->split);
    close_file(once);
}

static int skim(spate_task *task, struct once *once)
{
    struct input *input = &once->input;
    struct error error;
    bool is_last;
    spate_string bytes = source_view(input->source, decoder_wanted_offset(once->skimmer), &is_last);
    enum decoder_result result = decoder_skim(once->skimmer, bytes, is_last, &error);
    source_view(input->source, decoder_wanted_offset(once->skimmer), &is_last);
    input->is_hungry = result == DECODER_HUNGRY;
    if (result == DECODER_FAILED)
        return input_status(input, INPUT_UNREADABLE, &error);
    if (result != DECODER_END)
        return SPATE_OK;
    if (input->position->offset < part_start(bookmark_of(once)->part)) { /* the file has no more rows */
        end_file(task, once);
        return SPATE_OK;
    }
    /* The decoder that reports has yet to see the header. */
    close_input(once);
    return open_input(task, once);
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
    return bookmark_follow(task, bookmark_of(once), input->source, source_name(input->name));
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
    if (once->skimmer)
        return skim(task, once);
    struct error error;
    enum input_result result = input_emit(&once->input, once->split, &error);
    if (result != INPUT_END)
        return input_status(&once->input, result, &error);
    end_file(task, once);
    return SPATE_OK;
}

static uint64_t bytes_left(const void *state)
{
    const struct once *once = state;
    const struct bookmark *position = once->split ? bookmark_of(once) : NULL;
    if (position && position->part.count)
        return once->waiting_bytes + bytes_left_of(position, position->part.file_size);
    return once->waiting_bytes + (once->input.source ? source_bytes_left(once->input.source) : 0);
}

const struct reading_way reading_once = {.state_size = sizeof(struct once),
                                         .prepare = prepare,
                                         .cleanup = cleanup,
                                         .open_split = open_split,
                                         .close_split = close_split,
                                         .next_tuple = next_tuple,
                                         .bytes_left = bytes_left};
