#include "operators/files/tail.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "operators/files/listing.h"

/* How long writers may go on in a rotated file once its successor has bytes. */
#define GRACE_NS (500 * MILLISECOND_NS)
/* How long a renamed file is watched after its last bytes, if nothing takes its name. */
#define LINGER_NS (60 * SECOND_NS)
#define STALL_NS (2 * SECOND_NS)

struct tail *tail_new(const struct tail_position *position)
{
    struct tail *tail = memory_new(1, sizeof *tail);
    tail->position = *position;
    return tail;
}

void tail_drop_successor(struct tail *tail)
{
    if (tail->successor_path && tail->successor >= 0)
        close(tail->successor);
    free(tail->successor_path);
    tail->successor_path = NULL;
}

void tail_close(struct tail *tail)
{
    input_close(&tail->input);
    tail_drop_successor(tail);
}

void tail_free(struct tail *tail)
{
    if (tail)
        tail_close(tail);
    free(tail);
}

static void begin_file(struct tail *tail, struct identity identity)
{
    tail->position = (struct tail_position){.identity = identity};
    tail->quiet_since_ns = 0;
    tail->has_told_stall = false;
}

void tail_take_up(struct tail *tail, struct identity identity)
{
    if (!identity_equals(tail->position.identity, identity))
        begin_file(tail, identity);
    tail->position.has_left = false;
}

static bool is_as_marked(const struct tail_position *position, const struct sighting *sighting)
{
    return sighting->size == position->mark.size && sighting->modified_ns == position->modified_ns;
}

bool followed_has_news(const struct followed *file)
{
    const struct tail_position *position = &file->tail->position;
    return tail_has_file(file->tail) &&
           (!followed_is_home(file) || !position->is_caught_up || !is_as_marked(position, &file->sighting));
}

bool followed_is_gone(const struct followed *file, int64_t now_ns)
{
    const struct tail *tail = file->tail;
    return !tail_has_file(tail) || (!file->sighting.identity.inode && tail->quiet_since_ns &&
                                    now_ns - tail->quiet_since_ns >= GRACE_NS);
}

static unsigned long long lines_of(const struct tail *tail)
{
    return tail->position.decoder.lines;
}

static enum tail_result report_trouble(struct tailing *tailing, const char *path)
{
    spate_report_disconnected(tailing->task, "cannot read %s: %s", path, strerror(errno));
    tailing->has_trouble = true;
    return TAIL_TROUBLED;
}

/* ---- Opening ---- */

/* Reads on from the position in this file, whose descriptor it takes over. */
static enum tail_result go_on_in(struct tailing *tailing, struct tail *tail, const char *path, int descriptor)
{
    struct tail_position *position = &tail->position;
    struct error error;
    input_close(&tail->input);
    position->identity = sight_descriptor(descriptor).identity;
    if (input_open(&tail->input, tailing->task, path, descriptor, &position->decoder, &error)) {
        reader_fail(tailing->task, &error);
        return TAIL_FAILED;
    }
    source_await_more(tail->input.source, true);
    uint64_t reading = reader_digest(spate_options(tailing->task));
    if (position->decoder.offset > 0 && position->reading != reading) {
        spate_give_up(tailing->task, "cannot go on after line %llu of %s with another `format` or `encoding`",
                      lines_of(tail), path);
        return TAIL_FAILED;
    }
    position->reading = reading;
    return TAIL_MORE;
}

/* Takes over `path`. A file that has been renamed again since it was found is looked for next time. */
static enum tail_result go_on_at(struct tailing *tailing, struct tail *tail, char *path,
                                 struct identity identity)
{
    int descriptor = source_open_file(path);
    enum tail_result result = TAIL_MORE;
    if (descriptor >= 0 && identity_equals(sight_descriptor(descriptor).identity, identity))
        result = go_on_in(tailing, tail, path, descriptor);
    else if (descriptor >= 0)
        close(descriptor);
    else if (errno != ENOENT)
        result = report_trouble(tailing, path);
    if (result == TAIL_MORE && !tail->input.source)
        rotation_forget(&tailing->rotation);
    free(path);
    return result;
}

static enum tail_result leave(struct tailing *tailing, struct tail *tail)
{
    tail_close(tail);
    tail->position.has_left = true;
    tailing->look_by_ns = 0;
    return TAIL_MORE;
}

/* As when an editor or rsync has saved it with more rows. */
static bool carries_on(const struct tail *tail, int descriptor)
{
    return tail->position.mark.size > 0 && mark_holds(descriptor, &tail->position.mark);
}

static enum tail_result give_up_file(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    if (file->sighting.identity.inode)
        spate_log(tailing->task,
                  "warning: %s was replaced and is read from its start; any rows after line %llu of the old "
                  "file are lost",
                  file->name, lines_of(tail));
    else if (!tail->position.is_caught_up || !tail->has_seen_end)
        spate_log(tailing->task, "warning: %s is gone, and was not read beyond line %llu", file->name,
                  lines_of(tail));
    return leave(tailing, tail);
}

static enum tail_result reopen(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    struct identity identity = tail->position.identity;
    file->sighting = sight_path(file->name);
    if (errno && errno != ENOENT && errno != ENOTDIR)
        return report_trouble(tailing, file->name);
    if (followed_is_home(file))
        return go_on_at(tailing, tail, string_copy(file->name), identity);
    if (file->sighting.identity.inode)
        rotation_forget(&tailing->rotation); /* the rename may have come after the folder was listed */
    char *place = rotation_find_renamed(&tailing->rotation, file->name, identity);
    if (place)
        return go_on_at(tailing, tail, place, identity);
    if (!file->sighting.identity.inode || tailing->is_taken(tailing, file->sighting.identity))
        return give_up_file(tailing, file);
    int descriptor = source_open_file(file->name);
    if (descriptor < 0)
        return report_trouble(tailing, file->name);
    if (carries_on(tail, descriptor))
        return go_on_in(tailing, tail, file->name, descriptor);
    close(descriptor);
    return give_up_file(tailing, file);
}

/* ---- Truncation ---- */

/* After a read, this shows whether its bytes follow the earlier ones. The new mark is taken first, so that it
 * cannot be of content that has replaced them since. */
static enum mark_match renew_mark(struct tail *tail)
{
    struct tail_position *position = &tail->position;
    int descriptor = source_descriptor(tail->input.source);
    struct sighting now = sight_descriptor(descriptor);
    struct file_mark fresh;
    if (is_as_marked(position, &now))
        return MARK_SAME;
    if (mark_take(descriptor, &fresh))
        return MARK_UNREADABLE;
    enum mark_match match = position->mark.size ? mark_compare(descriptor, &position->mark) : MARK_LONGER;
    if (match == MARK_SAME || match == MARK_LONGER) {
        position->mark = fresh;
        position->modified_ns = now.modified_ns;
    }
    return match;
}

static enum tail_result start_over(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    struct tail_position *position = &tail->position;
    tail_close(tail);
    rotation_forget(&tailing->rotation);
    char *copy = rotation_find_copy(&tailing->rotation, file->name, &position->mark, position->modified_ns);
    spate_log(tailing->task,
              "warning: %s was truncated or rewritten after line %llu, and is read from its start%s%s",
              file->name, lines_of(tail), copy ? " after the rest of " : "", copy ? copy : "");
    if (copy)
        return go_on_at(tailing, tail, copy, sight_path(copy).identity);
    begin_file(tail, position->identity);
    return TAIL_MORE;
}

/* ---- Rotation ---- */

/* Where the file is now, if it has a name in the same folder. */
static char *find_place(struct tailing *tailing, const struct followed *file, bool is_deleted)
{
    rotation_forget(&tailing->rotation);
    return is_deleted ? NULL
                      : rotation_find_renamed(&tailing->rotation, file->name, file->tail->position.identity);
}

static char *find_successor(struct tailing *tailing, const struct followed *file, bool is_deleted)
{
    char *place = find_place(tailing, file, is_deleted);
    char *next = place ? rotation_find_next(&tailing->rotation, file->name, place) : NULL;
    free(place);
    return next ? next : string_copy(file->name);
}

/* It goes by the folder as it was last listed, since every renamed file asks at every look. */
static bool has_next_rotation(struct tailing *tailing, const struct followed *file)
{
    char *place = rotation_find_renamed(&tailing->rotation, file->name, file->tail->position.identity);
    char *next = place ? rotation_find_next(&tailing->rotation, file->name, place) : NULL;
    bool has_next = next != NULL;
    free(place);
    free(next);
    return has_next;
}

/* A rotation that is under way shifts the names, so the successor counts only if it is found twice. */
static enum tail_result hold_successor(struct tailing *tailing, struct followed *file, bool is_deleted)
{
    struct tail *tail = file->tail;
    tail->successor_path = find_successor(tailing, file, is_deleted);
    tail->successor = source_open_file(tail->successor_path);
    enum tail_result result =
        tail->successor < 0 && errno != ENOENT ? report_trouble(tailing, tail->successor_path) : TAIL_MORE;
    char *again = find_successor(tailing, file, is_deleted);
    if (tail->successor < 0 ||
        !identity_equals(sight_path(again).identity, sight_descriptor(tail->successor).identity))
        tail_drop_successor(tail);
    bool may_have_writers = !is_deleted && strcmp(again, file->name) == 0;
    tail->leave_at_ns = spate_now(tailing->task) + (may_have_writers ? GRACE_NS : 0);
    free(again);
    return result;
}

static enum tail_result go_on_in_successor(struct tailing *tailing, struct tail *tail)
{
    enum tail_result result = go_on_in(tailing, tail, tail->successor_path, tail->successor);
    tail->successor = -1;
    tail_drop_successor(tail);
    return result;
}

/* A file that is renamed within the pattern is not finished here, but goes to its new name. */
static enum tail_result finish_or_pass_on(struct tailing *tailing, struct followed *file, bool is_deleted)
{
    struct tail *tail = file->tail;
    char *place = find_place(tailing, file, is_deleted);
    enum tail_result result = TAIL_MORE;
    if (!place || !listing_covers(tailing->rotation.pattern, place)) {
        source_await_more(tail->input.source, false);
    } else if (tailing->is_foreign(tailing, place)) {
        spate_log(tailing->task,
                  "warning: %s was renamed to %s, which another task reads from its start; leave such names "
                  "out of `path`, or use one task",
                  file->name, place);
        result = leave(tailing, tail);
    } else {
        tailing->look_by_ns = 0;
        result = TAIL_RESTS;
    }
    free(place);
    return result;
}

/* At the present end of a file that no longer has its name. */
static enum tail_result depart(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    bool is_deleted = sight_descriptor(source_descriptor(tail->input.source)).links == 0;
    if (!tail->successor_path &&
        (file->sighting.size > 0 || (!is_deleted && has_next_rotation(tailing, file))))
        return hold_successor(tailing, file, is_deleted);
    if (tail->successor_path && is_deleted && carries_on(tail, tail->successor) &&
        !tailing->is_taken(tailing, sight_descriptor(tail->successor).identity))
        return go_on_in_successor(tailing, tail);
    /* While the new file is empty, its writer may not have left the old one. */
    if (!tail->successor_path && file->sighting.identity.inode && !is_deleted)
        return TAIL_RESTS;
    int64_t leave_at_ns =
        tail->successor_path ? tail->leave_at_ns : tail->quiet_since_ns + (is_deleted ? GRACE_NS : LINGER_NS);
    if (spate_now(tailing->task) >= leave_at_ns)
        return finish_or_pass_on(tailing, file, is_deleted);
    tailing->look_by_ns = MIN_OF(tailing->look_by_ns, leave_at_ns);
    return TAIL_RESTS;
}

static enum tail_result end_file(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    if (!tail->successor_path || tailing->is_taken(tailing, sight_descriptor(tail->successor).identity))
        return leave(tailing, tail);
    spate_log(tailing->task, "%s was rotated or replaced after line %llu; %s is read from its start",
              file->name, lines_of(tail), tail->successor_path);
    input_close(&tail->input);
    begin_file(tail, (struct identity){0});
    /* The old file may soon be compressed or removed, and then a recovery could not go back to it. */
    spate_request_checkpoint(tailing->task);
    return go_on_in_successor(tailing, tail);
}

/* ---- Reading ---- */

static enum tail_result rest(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    tail->position.is_caught_up = tail->has_seen_end = true;
    if (!tail->quiet_since_ns)
        tail->quiet_since_ns = spate_now(tailing->task);
    if (!followed_is_home(file))
        file->sighting = sight_path(file->name);
    if (!followed_is_home(file))
        return depart(tailing, file);
    tail_drop_successor(tail);
    return TAIL_RESTS;
}

static enum tail_result read_bytes(struct tailing *tailing, struct followed *file)
{
    struct tail *tail = file->tail;
    struct error error;
    enum source_result result = source_read(tail->input.source, &error);
    enum mark_match match = renew_mark(tail);
    if (match == MARK_SHORTER || match == MARK_DIFFERENT)
        return start_over(tailing, file);
    if (result == SOURCE_FAILED && error.code == ERROR_INVALID) {
        reader_fail(tailing->task, &error);
        return TAIL_FAILED;
    }
    if (result == SOURCE_FAILED || match == MARK_UNREADABLE) {
        spate_report_disconnected(tailing->task, "%s",
                                  result == SOURCE_FAILED ? error.message : "a file can no longer be read");
        tailing->has_trouble = true;
        tail->position.is_caught_up = false;
        tail_close(tail);
        return TAIL_TROUBLED;
    }
    if (result == SOURCE_BLOCKED)
        return rest(tailing, file);
    tail->input.is_hungry = tail->position.is_caught_up = false;
    tail->quiet_since_ns = 0;
    return TAIL_MORE;
}

enum tail_result tail_step(struct tailing *tailing, struct followed *file)
{
    struct input *input = &file->tail->input;
    if (!input->source)
        return reopen(tailing, file);
    if (input->is_hungry)
        return read_bytes(tailing, file);
    struct error error;
    enum input_result result = input_emit(input, file->split, &error);
    if (result == INPUT_END)
        return end_file(tailing, file);
    int status = input_status(input, result, &error);
    return status == SPATE_OK ? TAIL_MORE : status == SPATE_WAIT ? TAIL_PACED : TAIL_FAILED;
}

/* Asks a decoder what it would say of the header if the file ended here. */
static bool finds_header_wrong(struct input *input, spate_string bytes, struct error *error)
{
    const struct read_options *options = spate_options(input->task);
    if (options->format.format != FORMAT_CSV || decoder_wanted_offset(input->decoder) > 0)
        return false;
    struct decoder_position position = {0};
    struct decoder *trial = decoder_new(&options->format, &position, decoder_deaf_listener());
    spate_batch *rows;
    enum decoder_result result = decoder_decode(trial, bytes, true, 1, &rows, error);
    spate_batch_unref(rows);
    decoder_free(trial);
    return result == DECODER_FAILED;
}

void tail_tell_stall(struct tail *tail, int64_t now_ns)
{
    struct input *input = &tail->input;
    if (!input->source || tail->has_told_stall || !tail->quiet_since_ns ||
        now_ns - tail->quiet_since_ns < STALL_NS)
        return;
    bool is_last;
    struct error error;
    spate_string bytes = source_view(input->source, decoder_wanted_offset(input->decoder), &is_last);
    if (bytes.size == 0)
        return;
    tail->has_told_stall = true;
    if (finds_header_wrong(input, bytes, &error))
        spate_log(input->task, "warning: %s waits for its header, since %s", input->name, error.message);
    else
        spate_log(input->task, "%s:%llu waits for the end of its line, or for a closing quote", input->name,
                  lines_of(tail) + 1);
}
