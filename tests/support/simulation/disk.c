/* Stands in for the coordinator's storage. It keeps no more than job.h says that it must. */
#include <inttypes.h>

#include "tests/support/simulation/internal.h"

static struct stored_segment *find_segment(const struct backup *stored, uint64_t id)
{
    for (size_t i = stored->segment_count; i-- > 0;) {
        if (stored->segments[i].id == id)
            return &stored->segments[i];
    }
    return NULL;
}

static struct stored_segment *listed_segment(const struct simulation *simulation, uint64_t id)
{
    struct stored_segment *segment = find_segment(&simulation->disk.stored, id);
    if (!segment)
        simulation_abort(simulation, "a checkpoint needs segment %016" PRIx64 ", which is not kept", id);
    return segment;
}

static bool is_full(const struct simulation *simulation)
{
    return simulation->now_ns < simulation->disk.full_until_ns;
}

void disk_take_chunk(struct simulation *simulation, uint32_t attempt, const Spate__Chunk *chunk)
{
    struct backup *stored = &simulation->disk.stored;
    struct stored_segment *segment = find_segment(stored, chunk->segment);
    if (segment && !segment->is_cut_short && chunk->offset != segment->bytes.size)
        simulation_abort(simulation, "the chunks of a segment do not follow each other");
    if (!segment && chunk->offset > 0) /* its start was dropped, so nothing may come to need it */
        return;
    if (!segment) {
        segment = ARRAY_PUSH(stored->segments, stored->segment_count);
        *segment =
            (struct stored_segment){.id = chunk->segment, .attempt = attempt, .barrier = chunk->barrier};
    }
    segment->is_cut_short |= is_full(simulation);
    if (!segment->is_cut_short)
        buffer_append(&segment->bytes, chunk->data.data, chunk->data.len);
    simulation->disk.totals.written_bytes += chunk->data.len;
}

spate_string disk_read_segment(struct simulation *simulation, uint64_t id)
{
    const struct stored_segment *segment = listed_segment(simulation, id);
    char *copy = memory_copy(segment->bytes.data, segment->bytes.size);
    copy[segment->bytes.size / 2] = (char)(copy[segment->bytes.size / 2] ^ segment->is_damaged);
    return (spate_string){copy, segment->bytes.size};
}

/* ---- Publishing ---- */

static bool lists(const Spate__Checkpoint *checkpoint, uint64_t id)
{
    for (size_t i = 0; checkpoint && i < checkpoint->n_segments; i++) {
        if (checkpoint->segments[i]->id == id)
            return true;
    }
    return false;
}

/* `draft` is NULL to keep only what the stored checkpoints list. */
static void collect_garbage(struct backup *stored, const Spate__Checkpoint *draft)
{
    for (size_t i = stored->segment_count; i-- > 0;) {
        struct stored_segment *segment = &stored->segments[i];
        if (lists(stored->latest, segment->id) || lists(stored->earlier, segment->id) ||
            (draft && segment->attempt == draft->attempt && segment->barrier >= draft->barrier))
            continue;
        buffer_fini(&segment->bytes);
        ARRAY_REMOVE(stored->segments, stored->segment_count, i);
    }
}

static void examine_segment(struct simulation *simulation, const Spate__Segment *listed, spate_string rest)
{
    struct error error;
    int status = segment_verify(listed, rest, &error) || segment_take_header(&rest, &error);
    while (status == 0 && rest.size > 0) {
        struct segment_item item;
        spate_string content;
        status = segment_take_item(&rest, &item, &content, &error);
        simulation->disk.totals.patches += status == 0 && item.is_patch;
    }
    if (status)
        simulation_abort(simulation, "%s", error.message);
}

static bool store_draft(struct simulation *simulation)
{
    struct disk *disk = &simulation->disk;
    uint64_t bytes = 0;
    for (size_t i = 0; i < disk->draft->n_segments; i++) {
        const Spate__Segment *listed = disk->draft->segments[i];
        const struct stored_segment *segment = listed_segment(simulation, listed->id);
        if (segment->is_cut_short)
            return false;
        if (!lists(disk->before_draft, listed->id))
            examine_segment(simulation, listed, (spate_string){segment->bytes.data, segment->bytes.size});
        bytes += listed->size;
    }
    if (is_full(simulation))
        return false;
    checkpoint_free(disk->stored.latest);
    checkpoint_free(disk->stored.earlier);
    disk->stored.latest = checkpoint_copy(disk->draft);
    disk->stored.earlier = disk->before_draft;
    disk->before_draft = NULL;
    disk->totals.checkpoints++;
    disk->totals.highest_checkpoint = checkpoint_number(disk->draft->attempt, disk->draft->barrier);
    disk->totals.peak_bytes = MAX_OF(disk->totals.peak_bytes, bytes);
    return true;
}

static void forget_draft(struct disk *disk)
{
    checkpoint_free(disk->draft);
    checkpoint_free(disk->before_draft);
    disk->draft = disk->before_draft = NULL;
}

static void end_publishing(struct simulation *simulation, struct event *event)
{
    if (event->number != simulation->coordinator)
        return;
    struct disk *disk = &simulation->disk;
    bool is_stored = store_draft(simulation);
    disk->totals.failed_checkpoints += !is_stored;
    collect_garbage(&disk->stored, disk->draft);
    forget_draft(disk);
    struct error error;
    error_format(&error, ERROR_FAILED, "No space left on device");
    job_published(simulation->job, simulation->now_ns, is_stored ? NULL : &error);
}

void disk_publish(void *context, const Spate__Checkpoint *checkpoint)
{
    struct simulation *simulation = context;
    if (simulation->disk.draft || !checkpoint_is_well_formed(checkpoint))
        simulation_abort(simulation, "the job published a malformed checkpoint, or two at once");
    simulation->disk.draft = checkpoint_copy(checkpoint);
    simulation->disk.before_draft = checkpoint_copy(job_checkpoint(simulation->job));
    event_schedule(simulation, random_duration(simulation, simulation->config.max_disk_ns),
                   (struct event){.happen = end_publishing, .number = simulation->coordinator});
}

/* ---- Records, and crashes ---- */

static void keep_records(struct disk *disk, size_t count)
{
    while (disk->record_count > count)
        buffer_fini(&disk->records[--disk->record_count]);
}

void disk_remember(void *context, const Spate__JobRecord *record, bool is_vital)
{
    struct disk *disk = &((struct simulation *)context)->disk;
    if (is_vital)
        keep_records(disk, 0);
    protobuf_append(ARRAY_PUSH(disk->records, disk->record_count), &record->base);
    disk->stored.last_attempt = record->layout->attempt;
    disk->stored.run = record->layout->run;
}

Spate__JobRecord *disk_crash(struct simulation *simulation, bool is_power_cut)
{
    struct disk *disk = &simulation->disk;
    if (disk->draft && random_below(&simulation->random, 2))
        store_draft(simulation);
    forget_draft(disk);
    collect_garbage(&disk->stored, NULL);
    if (is_power_cut) {
        size_t lost = random_below(&simulation->random, random_below(&simulation->random, 2) ? 4 : 40);
        keep_records(disk, disk->record_count - MIN_OF(lost, disk->record_count - 1));
    }
    const struct buffer *last = &disk->records[disk->record_count - 1];
    return spate__job_record__unpack(NULL, last->size, (const uint8_t *)last->data);
}

void simulation_fill_disk(struct simulation *simulation, int64_t duration_ns)
{
    simulation->disk.full_until_ns = simulation->now_ns + duration_ns;
}

bool simulation_damage_checkpoint(struct simulation *simulation)
{
    const Spate__Checkpoint *latest = simulation->disk.stored.latest;
    if (!latest || latest->n_segments == 0)
        return false;
    listed_segment(simulation, latest->segments[latest->n_segments - 1]->id)->is_damaged = true;
    return true;
}

bool simulation_is_at_savepoint(const struct simulation *simulation)
{
    const struct backup *stored = &simulation->disk.stored;
    return stored->latest && stored->latest->run != stored->run;
}

const struct disk_totals *simulation_disk(const struct simulation *simulation)
{
    return &simulation->disk.totals;
}

/* ---- Backups ---- */

void backup_copy(struct backup *copy, const struct backup *backup)
{
    *copy = (struct backup){.latest = checkpoint_copy(backup->latest),
                            .earlier = checkpoint_copy(backup->earlier),
                            .board = backup->board ? protobuf_copy(&backup->board->base) : NULL,
                            .last_attempt = backup->last_attempt};
    for (size_t i = 0; i < backup->segment_count; i++) {
        struct stored_segment *segment = ARRAY_PUSH(copy->segments, copy->segment_count);
        segment->id = backup->segments[i].id;
        buffer_append(&segment->bytes, backup->segments[i].bytes.data, backup->segments[i].bytes.size);
    }
    collect_garbage(copy, NULL);
}

struct backup *simulation_backup(const struct simulation *simulation)
{
    struct backup *backup = memory_new(1, sizeof *backup);
    backup_copy(backup, &simulation->disk.stored);
    backup->wall_ns = simulation->epoch_ns + simulation->now_ns;
    return backup;
}

static void backup_fini(struct backup *backup)
{
    checkpoint_free(backup->latest);
    checkpoint_free(backup->earlier);
    for (size_t i = 0; i < backup->segment_count; i++)
        buffer_fini(&backup->segments[i].bytes);
    free(backup->segments);
    protobuf_free(backup->board);
}

void backup_free(struct backup *backup)
{
    if (backup)
        backup_fini(backup);
    free(backup);
}

int disk_store_board(void *context, const Spate__Board *board, struct error *error)
{
    (void)error;
    struct backup *stored = &((struct simulation *)context)->disk.stored;
    protobuf_free(stored->board);
    stored->board = protobuf_copy(&board->base);
    return 0;
}

void disk_fini(struct disk *disk)
{
    backup_fini(&disk->stored);
    forget_draft(disk);
    keep_records(disk, 0);
    free(disk->records);
}
