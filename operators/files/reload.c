#include "operators/files/reload.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/files/listing.h"
#include "operators/files/sighting.h"

/* Files that have changed must stay as they are for this long, as they may be half written. */
#define SETTLE_NS (200 * MILLISECOND_NS)

struct reloader {
    spate_split *split;
    struct reload_position *position;
    struct input input;
    /* From the last look */
    struct listing listing;
    struct sighting *sightings;
    uint64_t digest;
    int64_t look_at_ns;
    bool is_resumed; /* the position has been checked against the files */
    bool is_troubled;
};

static void cleanup(void *state)
{
    struct reloader *reloader = state;
    listing_fini(&reloader->listing);
    free(reloader->sightings);
}

static int open_split(spate_task *task, void *state, spate_split *split)
{
    (void)task;
    struct reloader *reloader = state;
    reloader->split = split;
    reloader->position = spate_split_position(split);
    reloader->is_resumed = false;
    reloader->look_at_ns = 0;
    return SPATE_OK;
}

static void close_split(void *state, spate_split *split)
{
    (void)split;
    input_close(&((struct reloader *)state)->input);
}

static uint64_t digest_sighting(const struct sighting *sighting, uint64_t seed)
{
    uint64_t parts[] = {sighting->identity.inode, sighting->size, (uint64_t)sighting->modified_ns};
    return XXH3_64bits_withSeed(parts, sizeof parts, seed);
}

static int look(struct reloader *reloader, const struct read_options *options, struct error *error)
{
    struct listing *listing = &reloader->listing;
    listing_fini(listing);
    reloader->digest = reader_digest(options);
    if (listing_init(listing, options->path, error))
        return (int)error->code;
    if (listing->count == 0)
        return error_set(error, ERROR_FAILED, "no file matches %s", options->path);
    reloader->sightings = memory_resize(reloader->sightings, listing->count, sizeof *reloader->sightings);
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->names[i];
        reloader->sightings[i] = sight_path(name);
        if (!reloader->sightings[i].identity.inode)
            return errno ? error_from_errno(error, "cannot open %s", name)
                         : error_set(error, ERROR_INVALID, "`reload` needs regular files, and %s is none",
                                     name);
        reloader->digest = digest_sighting(&reloader->sightings[i],
                                           XXH3_64bits_withSeed(name, strlen(name), reloader->digest));
    }
    return 0;
}

/* Its rows stay in the table, and so do all older ones. Unless `is_final`, the same files are tried again. */
static void give_up_edition(struct reloader *reloader, bool is_final)
{
    struct reload_position *position = reloader->position;
    input_close(&reloader->input);
    *position = (struct reload_position){.digest = is_final ? position->digest : 0,
                                         .has_loaded = position->has_loaded};
}

/* The first edition must be readable. After that, the table that there is serves better than a failure. */
static int note_trouble(spate_task *task, struct reloader *reloader, const struct error *error)
{
    if (!reloader->position->has_loaded)
        return reader_fail(task, error);
    spate_report_disconnected(task, "%s; the table keeps its rows", error->message);
    reloader->is_troubled = true;
    return SPATE_OK;
}

static void note_no_trouble(spate_task *task, struct reloader *reloader)
{
    if (reloader->is_troubled)
        spate_report_connected(task);
    reloader->is_troubled = false;
}

static int fail_edition(spate_task *task, struct reloader *reloader, const struct error *error)
{
    give_up_edition(reloader, error->code == ERROR_INVALID);
    return note_trouble(task, reloader, error);
}

static int look_for_change(spate_task *task, struct reloader *reloader)
{
    const struct read_options *options = spate_options(task);
    struct reload_position *position = reloader->position;
    int64_t now_ns = spate_now(task);
    uint64_t earlier = reloader->digest;
    bool is_first = !reloader->is_resumed && !position->digest;
    struct error error;
    int status = look(reloader, options, &error);
    if (position->is_reading && (status || reloader->digest != position->digest))
        give_up_edition(reloader, false);
    reloader->is_resumed = true;
    reloader->look_at_ns = now_ns + MIN_OF(options->reload_ns, NEVER_NS - now_ns);
    if (status)
        return note_trouble(task, reloader, &error);
    if (reloader->digest == position->digest) {
        if (position->edition)
            note_no_trouble(task, reloader);
    } else if (is_first || reloader->digest == earlier) {
        *position = (struct reload_position){.digest = reloader->digest,
                                             .edition = MAX_OF(now_ns, position->edition + 1),
                                             .is_reading = true,
                                             .has_loaded = position->has_loaded};
    } else {
        reloader->look_at_ns = now_ns + SETTLE_NS;
    }
    return SPATE_OK;
}

static void end_file(spate_task *task, struct reloader *reloader)
{
    struct reload_position *position = reloader->position;
    input_close(&reloader->input);
    position->decoder = (struct decoder_position){0};
    if (++position->file < reloader->listing.count)
        return;
    position->is_reading = false;
    position->has_loaded = true;
    spate_counter_add(task, "loads", 1);
    note_no_trouble(task, reloader);
}

static int read_bytes(spate_task *task, struct reloader *reloader)
{
    struct input *input = &reloader->input;
    struct reload_position *position = reloader->position;
    struct error error;
    if (!input->source &&
        input_open(input, task, reloader->listing.names[position->file], -1, &position->decoder, &error))
        return fail_edition(task, reloader, &error);
    enum source_result result = source_read(input->source, &error);
    struct sighting now = sight_descriptor(source_descriptor(input->source));
    if (digest_sighting(&now, 0) != digest_sighting(&reloader->sightings[position->file], 0)) {
        give_up_edition(reloader, false);
        reloader->look_at_ns = 0;
        return SPATE_OK;
    }
    input->is_hungry = result != SOURCE_READ;
    return result == SOURCE_FAILED ? fail_edition(task, reloader, &error) : SPATE_OK;
}

static int read_edition(spate_task *task, struct reloader *reloader)
{
    struct input *input = &reloader->input;
    if (!input->source || input->is_hungry)
        return read_bytes(task, reloader);
    struct error error;
    enum input_result result = input_emit(input, reloader->split, &error);
    if (result == INPUT_UNREADABLE) {
        error_prefix(&error, "%s", input->name);
        error.code = ERROR_INVALID;
        return fail_edition(task, reloader, &error);
    }
    if (result != INPUT_END)
        return input_status(input, result, &error);
    end_file(task, reloader);
    return SPATE_OK;
}

/* Rows follow the turn that has reported their edition, since a turn that opens or reads a file emits none.
 */
static int next_tuple(spate_task *task, void *state)
{
    struct reloader *reloader = state;
    const struct reload_position *position = reloader->position;
    if (!reloader->is_resumed) {
        int status = look_for_change(task, reloader);
        spate_report_table(task, 0, position->has_loaded);
        return status;
    }
    spate_report_table(task, position->edition, position->has_loaded && !position->is_reading);
    if (position->is_reading)
        return read_edition(task, reloader);
    int64_t wait_ns = reloader->look_at_ns - spate_now(task);
    const struct read_options *options = spate_options(task);
    /* Too long a wait means that the clock was set back. */
    if (wait_ns <= 0 || wait_ns > MAX_OF(options->reload_ns, SETTLE_NS))
        return look_for_change(task, reloader);
    spate_wake_at(task, reloader->look_at_ns);
    return SPATE_WAIT;
}

static uint64_t bytes_left(const void *state)
{
    const struct reloader *reloader = state;
    const struct source *source = reloader->input.source;
    uint64_t bytes = source ? source_bytes_left(source) : 0;
    for (size_t i = reloader->position->file + (source != NULL);
         reloader->position->is_reading && i < reloader->listing.count; i++)
        bytes += reloader->sightings[i].size;
    return bytes;
}

const struct reading_way reloading = {.state_layout = "the position in a reloaded table",
                                      .state_size = sizeof(struct reloader),
                                      .cleanup = cleanup,
                                      .open_split = open_split,
                                      .close_split = close_split,
                                      .next_tuple = next_tuple,
                                      .bytes_left = bytes_left};
