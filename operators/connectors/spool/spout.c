#include "operators/connectors/spool/spout.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <xxhash.h>

#include "engine/base/memory.h"
#include "engine/config/node.h"
#include "engine/topology/plan.h"
#include "operators/connectors/spool/internal.h"
#include "operators/connectors/spool/record.h"

enum {
    MAX_TURN_BYTES = 4 << 20 /* of messages, which may have no rows */
};

struct spooled_reading {
    struct payload_decoder *decoder;
    struct spool_cursor cursor;
    struct spool_position *position; /* NULL until the split is open */
    struct outage outage;
    uint64_t found_end; /* of the spool, before any receiver had it */
    uint64_t messages, rows;
    uint64_t checkpoint, covered; /* the latest, and the position in it */
};

int spooled_plan(spate_plan *plan, struct spooled_options *options, const struct metadata_kind *kinds)
{
    spate_plan_single_task(plan, "it has one spool; give `parallelism` to the operators after it");
    plan_note_spool(plan);
    if (!options->folder) {
        options->folder = plan_spool_folder(plan);
        return payload_plan_reading(plan, &options->payload, kinds);
    }
    const spate_node *given = spate_plan_option(plan, "spool");
    if (strcmp(options->folder, "-") == 0)
        return spate_plan_error(plan, given, "`spool` must be a folder");
    spate_plan_path(plan, options->folder, SPATE_PATH_WRITE);
    options->place = XXH3_64bits(given->text, strlen(given->text));
    return payload_plan_reading(plan, &options->payload, kinds);
}

int spooled_prepare(spate_task *task)
{
    const struct spooled_options *options = spate_options(task);
    struct spooled_spout *spout = spate_context(task);
    spout->reading = memory_new(1, sizeof *spout->reading);
    spout->reading->decoder = payload_decoder_new(task, &options->payload);
    if (spool_open(task, options->folder, (uint64_t)options->size, &options->payload, &spout->spool))
        return SPATE_FAILED;
    spout->identity = spout->spool->folder.head.identity;
    spout->reading->found_end = spout->spool->synced;
    return SPATE_OK;
}

void spooled_stop(spate_task *task)
{
    struct spooled_spout *spout = spate_context(task);
    if (spout->spool)
        spool_begin_closing(spout->spool);
}

void spooled_cleanup(spate_task *task)
{
    struct spooled_spout *spout = spate_context(task);
    if (!spout->spool)
        return;
    spool_cursor_close(&spout->reading->cursor);
    payload_decoder_free(spout->reading->decoder);
    spool_free(spout->spool);
    free(spout->reading);
    *spout = (struct spooled_spout){0};
}

/* ---- Positions ---- */

/* Why the spool cannot go on from there, or NULL. */
static const char *obstacle(const struct spooled_spout *spout, const struct spool_position *position)
{
    if (position->identity != spout->identity)
        return "is not the one that the checkpoint was reading";
    if (position->number > spout->reading->found_end)
        return "is older than the checkpoint";
    pthread_mutex_lock(&spout->spool->lock);
    uint64_t oldest = MIN_OF(spout->spool->segments[0].first, spout->spool->folder.head.released);
    pthread_mutex_unlock(&spout->spool->lock);
    return position->number < oldest ? "has let go of messages that came after the checkpoint" : NULL;
}

int spooled_open_split(spate_task *task, spate_split *split)
{
    const struct spooled_options *options = spate_options(task);
    const spate_origin *origin = spate_task_origin(task);
    struct spooled_spout *spout = spate_context(task);
    struct spool_position *position = spout->reading->position = spate_split_position(split);
    const char *problem = position->identity ? obstacle(spout, position) : NULL;
    bool is_recovery = origin->start == SPATE_START_RECOVERY && origin->has_checkpoints;
    if (problem && is_recovery && !origin->accepts_loss && position->place == options->place)
        return spate_give_up(task,
                             "the spool %s %s; put the right one back, or give `spool` another path to go on "
                             "regardless",
                             options->folder, problem);
    if (problem)
        spate_log(task, "warning: the spool %s %s, so messages may be missing", options->folder, problem);
    if (problem || !position->identity)
        position->number = spout->spool->folder.head.released;
    position->identity = spout->identity;
    position->place = options->place;
    /* A crash can have kept the commit from it. */
    return spool_release(spout->spool, is_recovery ? position->number : 0);
}

int spooled_checkpoint(spate_task *task, uint64_t number)
{
    struct spooled_spout *spout = spate_context(task);
    struct spooled_reading *reading = spout->reading;
    reading->checkpoint = number;
    reading->covered = reading->position ? reading->position->number : 0;
    return spool_deliver_news(spout->spool, &reading->outage);
}

int spooled_commit(spate_task *task, uint64_t number)
{
    struct spooled_spout *spout = spate_context(task);
    return number == spout->reading->checkpoint ? spool_release(spout->spool, spout->reading->covered)
                                                : SPATE_OK;
}

/* ---- Reading ---- */

/* Finds the segment that has the next message, and in `next` the first number after it, or 0 for the last. */
static struct spool_segment find_segment(struct spool *spool, uint64_t number, uint64_t *next)
{
    pthread_mutex_lock(&spool->lock);
    size_t index = 0;
    while (index + 1 < spool->segment_count && spool->segments[index + 1].first <= number)
        index++;
    struct spool_segment segment = spool->segments[index];
    *next = index + 1 < spool->segment_count ? spool->segments[index + 1].first : 0;
    pthread_mutex_unlock(&spool->lock);
    return segment;
}

/* Only a person removes messages before their time. */
static void skip_to(spate_task *task, struct spooled_spout *spout, uint64_t number)
{
    struct spool_position *position = spout->reading->position;
    if (position->number >= number)
        return;
    spate_log(task, "warning: messages %" PRIu64 " to %" PRIu64 " have been removed from the spool %s",
              position->number, number - 1, spout->spool->folder.path);
    position->number = number;
}

static int take_record(spate_task *task, struct spooled_reading *reading, spate_string record)
{
    const struct spooled_options *options = spate_options(task);
    struct metadata_value values[PAYLOAD_MAX_KINDS];
    struct payload_message message = {.number = reading->position->number++};
    reading->messages++;
    if (!record_parse(record, &options->payload, &message, values))
        return spate_reject_raw(task, reading->cursor.path, record, "the spool's record is malformed");
    return payload_decode(reading->decoder, &message);
}

static int read_segment(spate_task *task, struct spooled_spout *spout, struct spool_segment segment,
                        uint64_t next)
{
    struct spooled_reading *reading = spout->reading;
    struct spool_cursor *cursor = &reading->cursor;
    struct error error;
    if (cursor->first != segment.first &&
        spool_cursor_open(cursor, spout->spool->folder.path, spout->identity, segment.first, &error))
        return spate_fail(task, "%s", error.message);
    skip_to(task, spout, segment.first);
    uint64_t turn_end = cursor->offset + MAX_TURN_BYTES;
    uint32_t wanted = spate_rows_wanted(task);
    enum cursor_result result = CURSOR_RECORD;
    while (result == CURSOR_RECORD && payload_rows_taken(reading->decoder) < wanted &&
           cursor->offset < turn_end) {
        spate_string record;
        result = spool_cursor_next(cursor, segment.bytes, &record, &error);
        if (result == CURSOR_RECORD && cursor->number > reading->position->number &&
            take_record(task, reading, record))
            return SPATE_FAILED;
    }
    if (result == CURSOR_BAD)
        spool_cursor_blame(cursor, &error);
    if (result == CURSOR_BAD || result == CURSOR_FAILED)
        return (result == CURSOR_BAD ? spate_give_up : spate_fail)(task, "%s", error.message);
    if (result == CURSOR_END)
        skip_to(task, spout, next);
    reading->rows += payload_rows_taken(reading->decoder);
    return payload_flush(reading->decoder);
}

/* Returns whether messages are waiting. */
static bool report_backlog(spate_task *task, struct spooled_spout *spout)
{
    const struct spooled_reading *reading = spout->reading;
    struct spool *spool = spout->spool;
    pthread_mutex_lock(&spool->lock);
    uint64_t waiting = spool->synced - reading->position->number;
    if (reading->rows > reading->messages)
        spool->rows_per_message = (double)reading->rows / (double)reading->messages;
    spate_set_backlog(task, (uint64_t)((double)waiting * spool->rows_per_message));
    pthread_mutex_unlock(&spool->lock);
    return waiting > 0;
}

int spooled_next_tuple(spate_task *task)
{
    struct spooled_spout *spout = spate_context(task);
    struct spooled_reading *reading = spout->reading;
    eventfd_read(spout->spool->wake_descriptor, &(eventfd_t){0});
    if (spool_deliver_news(spout->spool, &reading->outage))
        return SPATE_FAILED;
    uint64_t next;
    struct spool_segment segment = find_segment(spout->spool, reading->position->number, &next);
    if (read_segment(task, spout, segment, next))
        return SPATE_FAILED;
    if (!spate_task_origin(task)->has_checkpoints && spool_release(spout->spool, reading->position->number))
        return SPATE_FAILED;
    if (report_backlog(task, spout))
        return SPATE_OK;
    spate_wake_on_readable(task, spout->spool->wake_descriptor);
    return SPATE_WAIT;
}
