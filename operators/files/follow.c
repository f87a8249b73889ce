/* Each name is a split. A tick lists the names; the next turn sees which file has each, and queues those with
 * news. A change in a watched folder only brings the next tick forward. */
#include "operators/files/follow.h"

#include <errno.h>

#include "engine/base/clock.h"
#include "operators/files/listing.h"
#include "operators/files/renames.h"
#include "operators/files/watch.h"

enum {
    MAX_OPEN_FILES = 64, /* that rest */
    /* Looking takes at most one part in so many of the time: after a change, and otherwise. */
    BUSY_LOOK_SHARE = 20,
    IDLE_LOOK_SHARE = 200,
};

#define MIN_LOOK_GAP_NS (10 * MILLISECOND_NS)
#define IDLE_LOOK_GAP_NS SECOND_NS
#define MAX_LOOK_GAP_NS (30 * SECOND_NS)

struct follower {
    struct tailing tailing; /* first, for its callbacks */
    struct watch watch;
    struct followed **files; /* every name that has a split, in any task; in byte order */
    size_t count;
    size_t loading_count; /* of this task's, those that have not yet been read to their end */
    bool is_pattern;
    bool was_troubled;

    struct followed *first_due, *last_due;
    bool has_turn_begun;
    uint64_t turn_end;
    struct tail **open; /* the least recently read comes first */
    size_t open_count;

    bool must_sight; /* names have been listed or splits opened */
    bool has_heard;  /* of a change, and the tick is near */
    int64_t listed_at_ns, tick_at_ns;
    int64_t listing_ns, sighting_ns; /* how long they last took */
};

/* ---- Names ---- */

static size_t place_of(const struct follower *follower, const char *name)
{
    size_t low = 0, high = follower->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(follower->files[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct followed *find_name(const struct follower *follower, const char *name)
{
    size_t place = place_of(follower, name);
    return place < follower->count && strcmp(follower->files[place]->name, name) == 0 ? follower->files[place]
                                                                                      : NULL;
}

static struct followed *add_name(struct follower *follower, const char *name)
{
    size_t place = place_of(follower, name);
    struct followed *file = memory_new(1, sizeof *file);
    file->name = string_copy(name);
    *ARRAY_PUSH(follower->files, follower->count) = NULL;
    memmove(follower->files + place + 1, follower->files + place,
            (follower->count - 1 - place) * sizeof(struct followed *));
    return follower->files[place] = file;
}

/* So that app.log and app.log.1 are in one task, which can then tell a rename from a new file. */
static uint64_t split_number(const char *name)
{
    char *stem = string_format("%.*s", (int)rotation_stem_size(name), name);
    uint64_t number = listing_split_number(stem);
    free(stem);
    return number;
}

static bool is_taken(const struct tailing *tailing, struct identity identity)
{
    const struct follower *follower = (const struct follower *)tailing;
    for (size_t i = 0; i < follower->count; i++) {
        const struct tail *tail = follower->files[i]->tail;
        if (tail && tail_has_file(tail) && identity_equals(tail->position.identity, identity))
            return true;
    }
    return false;
}

static bool is_foreign(const struct tailing *tailing, const char *name)
{
    const struct followed *file = find_name((const struct follower *)tailing, name);
    return file && !file->split;
}

/* ---- Listing ---- */

static void tick_at(struct follower *follower, int64_t time_ns)
{
    int64_t wait_ns = time_ns - spate_now(follower->tailing.task);
    follower->tick_at_ns = time_ns;
    spate_tick_every(follower->tailing.task, CLAMP(wait_ns, 1, MAX_LOOK_GAP_NS));
}

static int64_t time_of_next_look(const struct follower *follower, int64_t least_gap_ns, int share)
{
    int64_t gap_ns = (follower->listing_ns + follower->sighting_ns) * share;
    return follower->listed_at_ns + CLAMP(gap_ns, least_gap_ns, MAX_LOOK_GAP_NS);
}

static void look_by(struct follower *follower, int64_t time_ns)
{
    int64_t earliest_ns = time_of_next_look(follower, MIN_LOOK_GAP_NS, BUSY_LOOK_SHARE);
    if (MAX_OF(time_ns, earliest_ns) < follower->tick_at_ns)
        tick_at(follower, MAX_OF(time_ns, earliest_ns));
}

static void note_names(struct follower *follower, const struct listing *listing)
{
    for (size_t i = 0; i < follower->count; i++)
        follower->files[i]->is_listed = false;
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->names[i];
        struct followed *file = find_name(follower, name);
        if (!file) {
            file = add_name(follower, name);
            spate_split_offer(follower->tailing.task, name, split_number(name));
        }
        file->is_listed = true;
    }
}

static int list_names(spate_task *task, void *state)
{
    struct follower *follower = state;
    const struct read_options *options = spate_options(task);
    follower->listed_at_ns = spate_now(task);
    follower->has_heard = false;
    watch_clear(&follower->watch);
    watch_folder_of(&follower->watch, options->path);
    struct listing listing;
    struct error error;
    int status = listing_init(&listing, options->path, &error);
    if (status == ERROR_INVALID)
        return reader_fail(task, &error);
    if (status)
        spate_report_disconnected(task, "%s", error.message);
    else
        note_names(follower, &listing);
    listing_fini(&listing);
    follower->was_troubled |= follower->tailing.has_trouble;
    follower->tailing.has_trouble = status != 0;
    follower->must_sight = true;
    follower->listing_ns = spate_now(task) - follower->listed_at_ns;
    tick_at(follower, time_of_next_look(follower, IDLE_LOOK_GAP_NS, IDLE_LOOK_SHARE));
    return SPATE_OK;
}

static int prepare(spate_task *task, void *state)
{
    struct follower *follower = state;
    const struct read_options *options = spate_options(task);
    follower->tailing = (struct tailing){
        .task = task, .rotation.pattern = options->path, .is_taken = is_taken, .is_foreign = is_foreign};
    follower->is_pattern = path_is_pattern(options->path);
    watch_init(&follower->watch);
    if (!follower->is_pattern && !sight_path(options->path).identity.inode && errno == 0)
        return spate_give_up(task, "`follow` needs a regular file or a pattern, and %s is neither",
                             options->path);
    /* A spout without any split would end. */
    spate_split_offer(task, "", 0);
    if (list_names(task, follower))
        return SPATE_FAILED;
    if (follower->count == 0 && !follower->tailing.has_trouble)
        spate_log(task, "no file matches %s yet", options->path);
    return SPATE_OK;
}

static void cleanup(void *state)
{
    struct follower *follower = state;
    for (size_t i = 0; i < follower->count; i++) {
        tail_free(follower->files[i]->tail);
        free(follower->files[i]->name);
        free(follower->files[i]);
    }
    free(follower->files);
    free(follower->open);
    rotation_forget(&follower->tailing.rotation);
    watch_fini(&follower->watch);
}

/* ---- Splits and their turns ---- */

static void enqueue(struct follower *follower, struct followed *file)
{
    if (file->is_due)
        return;
    file->is_due = true;
    file->next_due = NULL;
    *(follower->last_due ? &follower->last_due->next_due : &follower->first_due) = file;
    follower->last_due = file;
}

static void dequeue(struct follower *follower, struct followed *file)
{
    struct followed **link = &follower->first_due, *before = NULL;
    for (; *link != file; link = &before->next_due)
        before = *link;
    *link = file->next_due;
    file->is_due = false;
    if (follower->last_due == file)
        follower->last_due = before;
    follower->has_turn_begun &= before != NULL;
}

static void forget_open(struct follower *follower, const struct tail *tail)
{
    for (size_t i = follower->open_count; i-- > 0;) {
        if (follower->open[i] == tail)
            ARRAY_REMOVE(follower->open, follower->open_count, i);
    }
}

static void end_turn(struct follower *follower, struct followed *file)
{
    dequeue(follower, file);
    forget_open(follower, file->tail);
    if (file->tail->input.source)
        *ARRAY_PUSH(follower->open, follower->open_count) = file->tail;
    if (follower->open_count > MAX_OPEN_FILES) {
        tail_close(follower->open[0]);
        ARRAY_REMOVE(follower->open, follower->open_count, 0);
    }
}

static void note_loaded(struct follower *follower, struct followed *file)
{
    follower->loading_count -= !file->is_loaded;
    file->is_loaded = true;
}

static int open_split(spate_task *task, void *state, spate_split *split)
{
    struct follower *follower = state;
    const char *name = spate_split_name(split);
    const struct tail_position *position = spate_split_position(split);
    follower->must_sight = true;
    if (!listing_covers(follower->tailing.rotation.pattern, name)) {
        if (position->identity.inode && !position->has_left)
            spate_log(task, "warning: %s is not read beyond line %llu, since `path` leaves it out", name,
                      (unsigned long long)position->decoder.lines);
        spate_split_set_absent(task, split, true);
        return SPATE_OK;
    }
    struct followed *file = find_name(follower, name);
    if (!file)
        file = add_name(follower, name);
    *file =
        (struct followed){.name = file->name, .split = split, .tail = tail_new(position), .is_listed = true};
    follower->loading_count++;
    return SPATE_OK;
}

static void close_split(void *state, spate_split *split)
{
    struct follower *follower = state;
    struct followed *file = find_name(follower, spate_split_name(split));
    if (!file || file->split != split)
        return;
    if (file->is_due)
        dequeue(follower, file);
    note_loaded(follower, file);
    forget_open(follower, file->tail);
    tail_free(file->tail);
    *file = (struct followed){.name = file->name};
}

static void store_position(const struct followed *file)
{
    memcpy(spate_split_position(file->split), &file->tail->position, sizeof file->tail->position);
}

/* For a file that has been read as far as it goes. */
static void note_rest(struct follower *follower, struct followed *file, int64_t now_ns)
{
    spate_task *task = follower->tailing.task;
    bool is_gone = followed_is_gone(file, now_ns);
    if (follower->is_pattern)
        spate_split_set_absent(task, file->split, is_gone);
    if (follower->is_pattern || !is_gone || file->sighting.identity.inode) {
        spate_split_caught_up(task, file->split);
        note_loaded(follower, file);
    } else {
        spate_report_disconnected(task, "there is no file %s", file->name);
        follower->tailing.has_trouble = true;
    }
}

static void sight_files(struct follower *follower)
{
    spate_task *task = follower->tailing.task;
    int64_t now_ns = spate_now(task);
    follower->must_sight = false;
    rotation_forget(&follower->tailing.rotation);
    for (size_t i = 0; i < follower->count; i++) {
        struct followed *file = follower->files[i];
        if (file->split && file->is_listed)
            watch_folder_of(&follower->watch, file->name);
        file->sighting = file->split && file->is_listed ? sight_path(file->name) : (struct sighting){0};
    }
    renames_settle(follower->files, follower->count);
    /* The rest of a rotated file comes before the file that has taken its name. */
    for (size_t i = 0; i < follower->count; i++) {
        struct followed *file = follower->files[i];
        if (file->was_renamed && followed_has_news(file))
            enqueue(follower, file);
        file->was_renamed = false;
    }
    for (size_t i = 0; i < follower->count; i++) {
        struct followed *file = follower->files[i];
        if (!file->split)
            continue;
        store_position(file);
        if (file->sighting.identity.inode && tail_has_file(file->tail))
            spate_split_set_absent(task, file->split, false);
        if (followed_has_news(file))
            enqueue(follower, file);
        else if (!file->is_due)
            note_rest(follower, file, now_ns);
    }
    for (size_t i = 0; i < follower->open_count; i++)
        tail_tell_stall(follower->open[i], now_ns);
    follower->sighting_ns = spate_now(task) - now_ns;
}

/* A turn ends at the size that the file had at its start, so one that keeps growing lets the others in. */
static bool has_had_its_turn(struct follower *follower, const struct followed *file)
{
    const struct input *input = &file->tail->input;
    if (!input->source || !followed_is_home(file))
        return false;
    uint64_t offset = source_file_offset(input->source);
    if (!follower->has_turn_begun)
        follower->turn_end = MAX_OF(file->sighting.size, offset);
    follower->has_turn_begun = true;
    return file->next_due && input->is_hungry && offset > follower->turn_end;
}

static int take_turn(struct follower *follower, struct followed *file)
{
    struct tailing *tailing = &follower->tailing;
    if (has_had_its_turn(follower, file)) {
        end_turn(follower, file);
        enqueue(follower, file);
        return SPATE_OK;
    }
    if (!tail_has_file(file->tail)) { /* the next look gives it the one that has its name */
        follower->must_sight |= file->sighting.identity.inode != 0;
        end_turn(follower, file);
        return SPATE_OK;
    }
    tailing->look_by_ns = NEVER_NS;
    enum tail_result result = tail_step(tailing, file);
    store_position(file);
    look_by(follower, tailing->look_by_ns);
    if (result == TAIL_RESTS)
        note_rest(follower, file, spate_now(tailing->task));
    if (result == TAIL_RESTS || result == TAIL_TROUBLED)
        end_turn(follower, file);
    return result == TAIL_FAILED ? SPATE_FAILED : result == TAIL_PACED ? SPATE_WAIT : SPATE_OK;
}

static int next_tuple(spate_task *task, void *state)
{
    struct follower *follower = state;
    /* One or the other, or else a busy file beside its own would keep it from ever finding silence. */
    if (follower->must_sight) {
        sight_files(follower);
    } else if (!follower->has_heard && watch_clear(&follower->watch)) {
        follower->has_heard = true;
        look_by(follower, 0);
    }
    spate_report_table(task, 0, follower->loading_count == 0 && !follower->tailing.has_trouble);
    if (follower->first_due)
        return take_turn(follower, follower->first_due);
    if (follower->was_troubled && !follower->tailing.has_trouble)
        spate_report_connected(task);
    follower->was_troubled = follower->tailing.has_trouble;
    spate_wake_at(task, NEVER_NS); /* the tick comes first */
    if (!follower->has_heard)
        spate_wake_on_readable(task, follower->watch.descriptor);
    return SPATE_WAIT;
}

/* A change that it has heard of and not yet looked at is no silence. */
static uint64_t bytes_left(const void *state)
{
    const struct follower *follower = state;
    uint64_t bytes = follower->has_heard;
    for (const struct followed *file = follower->first_due; file; file = file->next_due) {
        const struct tail *tail = file->tail;
        bytes += tail->input.source
                     ? source_bytes_left(tail->input.source)
                     : file->sighting.size - MIN_OF(file->sighting.size, tail->position.decoder.offset);
    }
    return bytes;
}

const struct reading_way following = {.state_layout = "the positions of followed files",
                                      .state_size = sizeof(struct follower),
                                      .prepare = prepare,
                                      .cleanup = cleanup,
                                      .open_split = open_split,
                                      .close_split = close_split,
                                      .next_tuple = next_tuple,
                                      .on_tick = list_names,
                                      .bytes_left = bytes_left};
