/* The `publish` bolt: writes rows to a ledger, and moves its head when they may be seen. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/file.h"
#include "engine/data/convert.h"
#include "engine/named/ledger.h"
#include "engine/named/retrieval.h"
#include "operators/named/publish_options.h"

#define LOCK_RETRY_NS (50 * MILLISECOND_NS)
#define UNCHECKPOINTED_DELAY_NS (20 * MILLISECOND_NS) /* for a task that is never idle */

enum {
    LOCK_TRIES = 60,
    MAX_MARKS = 64 /* of checkpoints that are not committed; the oldest then waits for a later one */
};

/* Stored, as a checkpoint's note. */
struct mark {
    uint64_t name_hash, run, checkpoint;
    uint64_t next;
    int64_t first_time, latest_time;
};

struct publisher {
    char *folder; /* NULL if the rows go nowhere */
    int lock;
    struct ledger_head head;
    struct ledger_writer writer;
    int64_t first_time, latest_time; /* with what is not published yet */
    struct buffer element;
    struct mark marks[MAX_MARKS];
    size_t mark_count;
};

static struct mark mark_now(spate_task *task, const struct publisher *publisher, uint64_t checkpoint)
{
    const char *name = publisher->head.name;
    return (struct mark){
        XXH3_64bits(name, strlen(name)), spate_task_origin(task)->run, checkpoint,
        publisher->writer.next,          publisher->first_time,        publisher->latest_time};
}

static void advance(struct ledger_head *head, const struct mark *mark)
{
    head->bounds.next = mark->next;
    head->first_time = mark->first_time;
    head->latest_time = mark->latest_time;
}

static int write_head(spate_task *task, struct publisher *publisher, bool always_trims)
{
    const struct publish_options *options = spate_options(task);
    struct bounds *bounds = &publisher->head.bounds;
    uint64_t earlier_segment = bounds->oldest / LEDGER_SEGMENT_ELEMENTS;
    if (bounds->next - bounds->oldest > (uint64_t)options->retain)
        bounds->oldest = bounds->next - (uint64_t)options->retain;
    struct error error;
    if (ledger_head_write(publisher->folder, &publisher->head, options->node.is_durable, &error))
        return spate_fail(task, "%s", error.message);
    if (always_trims || bounds->oldest / LEDGER_SEGMENT_ELEMENTS != earlier_segment)
        ledger_trim(publisher->folder, bounds->oldest);
    return SPATE_OK;
}

/* ---- Opening ---- */

static size_t count_ledgers(const char *root)
{
    size_t count = 0;
    DIR *listing = opendir(root);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing)
        closedir(listing);
    return count;
}

/* An earlier attempt may need a moment to end. */
static int take_folder(spate_task *task, struct publisher *publisher)
{
    const struct publish_options *options = spate_options(task);
    struct error error;
    if (access(publisher->folder, F_OK) != 0 && count_ledgers(options->node.stream_root) >= LEDGER_MAX_COUNT)
        return spate_give_up(task,
                             "a worker keeps at most %d streams; remove the folders of old ones from %s",
                             LEDGER_MAX_COUNT, options->node.stream_root);
    if (folder_make(publisher->folder, 0700, &error) ||
        (options->node.is_durable && file_sync_parent(publisher->folder, &error)))
        return spate_fail(task, "%s", error.message);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (ledger_lock(publisher->folder, &publisher->lock, &error))
            return spate_fail(task, "%s", error.message);
        if (publisher->lock >= 0)
            return SPATE_OK;
        if (spate_sleep(task, LOCK_RETRY_NS))
            return SPATE_FAILED;
    }
    return spate_fail(task, "another task is publishing %s", options->uri);
}

/* Finishes the commit of the restored checkpoint, and returns the number that it had come to. */
static uint64_t recover(spate_task *task, struct ledger_head *head)
{
    const spate_origin *origin = spate_task_origin(task);
    struct mark mark;
    if (origin->note_count == 0 || origin->notes[0].size != sizeof mark)
        return 0;
    memcpy(&mark, origin->notes[0].data, sizeof mark);
    if (mark.name_hash != XXH3_64bits(head->name, strlen(head->name)))
        return 0;
    if (mark.run == head->run && mark.next > head->bounds.next)
        advance(head, &mark);
    else if (mark.next < head->bounds.next)
        spate_log(task,
                  "%s has gone on since this checkpoint, so up to %" PRIu64
                  " rows come again under new numbers",
                  head->name, head->bounds.next - mark.next);
    return mark.next;
}

static void adopt_policy(struct stream_policy *policy, const struct stream_policy *wanted)
{
    struct stream_policy renewed = *wanted;
    memcpy(renewed.key_id, policy->key_id, sizeof renewed.key_id);
    json_t *earlier = stream_policy_json(policy), *later = stream_policy_json(&renewed);
    if (!*policy->key_id || !json_equal(earlier, later)) {
        stream_policy_fini(policy);
        json_object_set_new(later, "key_id", json_sprintf("%016" PRIx64, entropy_next()));
        if (!stream_policy_from_json(later, policy))
            abort(); /* planning has checked it */
    }
    json_decref(earlier);
    json_decref(later);
}

static void describe(spate_task *task, struct ledger_head *head)
{
    const struct publish_options *options = spate_options(task);
    json_decref(head->schema);
    head->schema = json_object();
    for (uint32_t i = 0; i < options->fields.count; i++)
        json_object_set_new(head->schema, options->fields.fields[i].name,
                            json_string(spate_type_name(options->fields.fields[i].type)));
    adopt_policy(&head->policy, &options->policy);
    head->run = spate_task_origin(task)->run;
}

static int open_ledger(spate_task *task, struct publisher *publisher)
{
    const struct publish_options *options = spate_options(task);
    struct ledger_head *head = &publisher->head;
    struct error error;
    uint64_t floor;
    if (ledger_head_read(publisher->folder, head, &error) ||
        ledger_floor_read(publisher->folder, &floor, &error))
        return spate_give_up(task, "%s, so the highest number of %s is not known", error.message,
                             options->uri);
    if (!head->name)
        head->name = string_copy(options->uri);
    uint64_t restored = recover(task, head);
    floor = MAX_OF(floor, restored);
    if (floor > head->bounds.next) {
        spate_log(task, "the earlier elements of %s are not on this worker; it goes on at %" PRIu64,
                  head->name, floor);
        head->first = head->bounds.oldest = head->bounds.next = floor;
    }
    describe(task, head);
    publisher->writer = (struct ledger_writer){
        .folder = publisher->folder, .is_durable = options->node.is_durable, .next = head->bounds.next};
    publisher->first_time = head->first_time;
    publisher->latest_time = head->latest_time;
    return write_head(task, publisher, true);
}

static int prepare(spate_task *task)
{
    const struct publish_options *options = spate_options(task);
    struct publisher *publisher = spate_context(task);
    publisher->lock = -1;
    if (!options->node.address)
        spate_log(task, "nobody can ask for %s, because there is no --ndn", options->uri);
    if (!options->node.stream_root)
        return SPATE_OK;
    publisher->folder = ledger_folder(options->node.stream_root, options->uri);
    if (!spate_task_origin(task)->has_checkpoints)
        spate_tick_every(task, UNCHECKPOINTED_DELAY_NS);
    return take_folder(task, publisher) || open_ledger(task, publisher) ? SPATE_FAILED : SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct publisher *publisher = spate_context(task);
    ledger_writer_fini(&publisher->writer);
    ledger_head_fini(&publisher->head);
    if (publisher->lock >= 0)
        ledger_unlock(publisher->folder, publisher->lock);
    buffer_fini(&publisher->element);
    free(publisher->folder);
}

/* ---- Publishing ---- */

static int execute(spate_task *task, const spate_tuple *tuple)
{
    const struct publish_options *options = spate_options(task);
    struct publisher *publisher = spate_context(task);
    struct buffer *element = &publisher->element;
    if (!publisher->folder)
        return SPATE_OK;
    element->size = 0;
    json_append_row(element, &options->fields, tuple->batch, tuple->row);
    if (element->size > MAX_ELEMENT_BYTES)
        return spate_reject(tuple, "as JSON it has %zu bytes, and an element at most %d", element->size,
                            MAX_ELEMENT_BYTES);
    publisher->latest_time = spate_event_time(tuple);
    if (publisher->writer.next == publisher->head.first)
        publisher->first_time = publisher->latest_time;
    struct error error;
    return ledger_append(&publisher->writer, buffer_view(element), &error)
               ? spate_fail(task, "%s", error.message)
               : SPATE_OK;
}

static int publish_at_once(spate_task *task)
{
    struct publisher *publisher = spate_context(task);
    struct error error;
    if (!publisher->folder || spate_task_origin(task)->has_checkpoints ||
        publisher->writer.next == publisher->head.bounds.next)
        return SPATE_OK;
    if (ledger_flush(&publisher->writer, &error) || ledger_sync(&publisher->writer, &error))
        return spate_fail(task, "%s", error.message);
    struct mark mark = mark_now(task, publisher, 0);
    advance(&publisher->head, &mark);
    return write_head(task, publisher, false);
}

static int sync_with_checkpoint(spate_task *task, struct publisher *publisher)
{
    struct error error;
    if (ledger_flush(&publisher->writer, &error))
        return spate_fail(task, "%s", error.message);
    int folder = open(publisher->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return spate_fail(task, "cannot open %s: %s", publisher->folder, strerror(errno));
    spate_sync_with_checkpoint(task, publisher->writer.segment.rows);
    spate_sync_with_checkpoint(task, publisher->writer.segment.index);
    spate_sync_with_checkpoint(task, folder);
    close(folder);
    return SPATE_OK;
}

static int checkpoint(spate_task *task, uint64_t number)
{
    struct publisher *publisher = spate_context(task);
    if (!publisher->folder)
        return SPATE_OK;
    struct mark mark = mark_now(task, publisher, 0);
    spate_save_note(task, spate_bytes(&mark, sizeof mark));
    if (mark.next == publisher->head.bounds.next)
        return SPATE_OK;
    if (publisher->mark_count == MAX_MARKS)
        memmove(publisher->marks, publisher->marks + 1, --publisher->mark_count * sizeof mark);
    publisher->marks[publisher->mark_count++] = mark_now(task, publisher, number);
    return sync_with_checkpoint(task, publisher);
}

static int commit(spate_task *task, uint64_t number)
{
    struct publisher *publisher = spate_context(task);
    size_t covered = 0;
    while (covered < publisher->mark_count && publisher->marks[covered].checkpoint <= number)
        covered++;
    if (covered == 0)
        return SPATE_OK;
    advance(&publisher->head, &publisher->marks[covered - 1]);
    publisher->mark_count -= covered;
    memmove(publisher->marks, publisher->marks + covered, publisher->mark_count * sizeof *publisher->marks);
    return write_head(task, publisher, false);
}

SPATE_BOLT(publish, .summary = "Publishes rows as a named stream, which any node can be asked for",
           .options = publish_option_table, .options_size = sizeof(struct publish_options),
           .context_size = sizeof(struct publisher), .plan = publish_plan, .release = publish_release,
           .prepare = prepare, .cleanup = cleanup, .execute = execute, .on_tick = publish_at_once,
           .flush = publish_at_once, .finish = publish_at_once, .checkpoint = checkpoint, .commit = commit);
