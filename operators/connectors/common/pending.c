#include "operators/connectors/common/pending.h"

#include "engine/base/memory.h"
#include "engine/operator/group_state.h"

enum {
    CHUNK_BYTES = 256 << 10 /* a tray is emptied once it has this much */
};

/* While a checkpoint is being stored, records beyond PENDING_URGENT_BYTES come at 2.5 MB a second. */
#define THROTTLE_NS_PER_BYTE 400
#define THROTTLE_STEP_NS (5 * SPATE_MILLISECOND)

struct pending_tray {
    struct buffer records; /* each after its size, of 4 bytes */
    uint32_t count;
    bool is_listed;
};

/* The state of a key group. */
struct lane {
    uint64_t run, next; /* the number of the next record of that run */
    uint64_t bytes;
    spate_list chunks;
    uint32_t unused;
};

/* An item of a lane's list. The records follow. */
struct stored_chunk {
    uint64_t run, first;
    uint64_t after_checkpoint;
    uint32_t count, layout;
};

void pending_init(spate_task *task, struct pending_output *pending, pending_writer *write, uint32_t layout)
{
    uint32_t tray_count = spate_key_groups(task) + 1;
    *pending = (struct pending_output){.write = write,
                                       .layout = layout,
                                       .trays = memory_new(tray_count, sizeof *pending->trays),
                                       .used_trays = memory_new(tray_count, sizeof *pending->used_trays),
                                       .tray_count = tray_count};
}

void pending_fini(struct pending_output *pending)
{
    for (uint32_t i = 0; i < pending->tray_count; i++)
        buffer_fini(&pending->trays[i].records);
    free(pending->trays);
    free(pending->used_trays);
    *pending = (struct pending_output){0};
}

const char *pending_sink_name(const spate_task *task)
{
    return group_state_owner(task);
}

bool pending_next_record(spate_string *records, spate_string *record)
{
    uint32_t size;
    if (records->size < sizeof size)
        return false;
    memcpy(&size, records->data, sizeof size);
    *record = spate_bytes(records->data + sizeof size, MIN_OF(size, records->size - sizeof size));
    *records = spate_bytes(record->data + record->size, records->size - sizeof size - record->size);
    return true;
}

/* ---- From trays to lanes ---- */

static int write_directly(spate_task *task, struct pending_output *pending, const struct pending_tray *tray)
{
    const spate_origin *origin = spate_task_origin(task);
    struct pending_chunk chunk = {.run = origin->run,
                                  .lane = (uint64_t)origin->attempt << 32 | spate_task_id(task),
                                  .first = pending->direct_count,
                                  .count = tray->count,
                                  .layout = pending->layout,
                                  .records = spate_bytes(tray->records.data, tray->records.size)};
    pending->direct_count += tray->count;
    return pending->write(task, &chunk, 1);
}

/* Were input faster than the disk, each checkpoint would be larger than the last. It cannot simply wait for
 * the commit: if that checkpoint fails, the next one's barrier is behind these rows. */
static int throttle(spate_task *task, const struct pending_output *pending, size_t bytes)
{
    for (int64_t owed_ns = (int64_t)bytes * THROTTLE_NS_PER_BYTE;
         owed_ns > 0 && spate_stored_checkpoint(task) < pending->awaited_checkpoint;
         owed_ns -= THROTTLE_STEP_NS) {
        if (spate_sleep(task, MIN_OF(owed_ns, THROTTLE_STEP_NS)))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int store(spate_task *task, struct pending_output *pending, uint32_t group,
                 const struct pending_tray *tray)
{
    struct lane *lane = group_state(task, group, sizeof *lane);
    if (!lane)
        return SPATE_FAILED;
    uint64_t run = spate_task_origin(task)->run;
    struct stored_chunk chunk = {run, lane->run == run ? lane->next : 0, spate_last_checkpoint(task),
                                 tray->count, pending->layout};
    lane->run = run;
    lane->next = chunk.first + chunk.count;
    lane->bytes += sizeof chunk + tray->records.size;
    if (lane->bytes > PENDING_MAX_LANE_BYTES)
        return spate_give_up(
            task,
            "more than %d MiB of rows wait for one checkpoint; give it a `key`, which divides "
            "them, or set `checkpoint: off`",
            PENDING_MAX_LANE_BYTES >> 20);
    char *item = spate_list_add(task, &lane->chunks, sizeof chunk + tray->records.size);
    if (!item)
        return SPATE_FAILED;
    memcpy(item, &chunk, sizeof chunk);
    memcpy(item + sizeof chunk, tray->records.data, tray->records.size);
    pending->uncovered_bytes += sizeof chunk + tray->records.size;
    if (pending->uncovered_bytes < PENDING_URGENT_BYTES)
        return SPATE_OK;
    spate_request_checkpoint(task);
    return throttle(task, pending, tray->records.size);
}

/* The first owned group from this one on, or NO_GROUP. */
static uint32_t next_group(const spate_task *task, uint32_t group)
{
    for (uint32_t count = spate_key_groups(task); group < count; group++) {
        if (group_is_owned(task, group))
            return group;
    }
    return NO_GROUP;
}

static int empty_tray(spate_task *task, struct pending_output *pending, uint32_t index)
{
    struct pending_tray *tray = &pending->trays[index];
    if (tray->count == 0)
        return SPATE_OK;
    uint32_t group = group_is_owned(task, index) ? index : next_group(task, 0);
    /* A task that retires has no group left for what the operators before it emit as they finish. */
    int status = spate_task_origin(task)->has_checkpoints && group != NO_GROUP
                     ? store(task, pending, group, tray)
                     : write_directly(task, pending, tray);
    tray->count = 0;
    tray->records.size = 0;
    return status;
}

int pending_add(spate_task *task, struct pending_output *pending, uint32_t row, spate_string record)
{
    bool is_direct = !spate_task_origin(task)->has_checkpoints;
    uint32_t group = is_direct ? NO_GROUP : group_of_row(task, row);
    uint32_t index = MIN_OF(group, pending->tray_count - 1);
    struct pending_tray *tray = &pending->trays[index];
    if (record.size > PENDING_MAX_LANE_BYTES)
        return spate_give_up(task, "a row has more than %d MiB", PENDING_MAX_LANE_BYTES >> 20);
    if (!tray->is_listed)
        pending->used_trays[pending->used_count++] = index;
    tray->is_listed = true;
    buffer_append(&tray->records, &(uint32_t){(uint32_t)record.size}, sizeof(uint32_t));
    buffer_append(&tray->records, record.data, record.size);
    tray->count++;
    bool is_full = tray->records.size >= (is_direct ? PENDING_DIRECT_BYTES : CHUNK_BYTES);
    return is_full ? empty_tray(task, pending, index) : SPATE_OK;
}

int pending_flush(spate_task *task, struct pending_output *pending)
{
    while (pending->used_count > 0) {
        uint32_t index = pending->used_trays[--pending->used_count];
        pending->trays[index].is_listed = false;
        if (empty_tray(task, pending, index))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* ---- From lanes to the service ---- */

int pending_checkpoint(spate_task *task, struct pending_output *pending, uint64_t number)
{
    pending->uncovered_bytes = 0;
    /* A lane that moves can miss its commit, and a checkpoint with no news would not bring another. */
    for (uint32_t group = next_group(task, 0); group != NO_GROUP; group = next_group(task, group + 1)) {
        const struct lane *lane = group_state_find(task, group, sizeof *lane);
        if (lane && lane->bytes > 0) {
            spate_save_note(task, spate_bytes(&number, sizeof number));
            pending->awaited_checkpoint = number;
            break;
        }
    }
    return SPATE_OK;
}

struct due_chunks {
    struct pending_chunk *chunks;
    size_t count;
};

static void find_due(spate_task *task, uint32_t group, uint64_t checkpoint, struct due_chunks *due)
{
    const struct lane *lane = group_state_find(task, group, sizeof *lane);
    for (spate_cursor at = {0}; lane && spate_list_next(task, &lane->chunks, &at);) {
        const struct stored_chunk *chunk = (const void *)at.value.data;
        if (chunk->run == spate_task_origin(task)->run && chunk->after_checkpoint >= checkpoint)
            return;
        *ARRAY_PUSH(due->chunks, due->count) = (struct pending_chunk){
            chunk->run,   group,         chunk->first,
            chunk->count, chunk->layout, spate_bytes(chunk + 1, at.value.size - sizeof *chunk)};
    }
}

static int forget(spate_task *task, const struct due_chunks *due)
{
    for (size_t first = 0, end = 0; first < due->count; first = end) {
        struct lane *lane = group_state(task, (uint32_t)due->chunks[first].lane, sizeof *lane);
        if (!lane)
            return SPATE_FAILED;
        for (; end < due->count && due->chunks[end].lane == due->chunks[first].lane; end++)
            lane->bytes -= sizeof(struct stored_chunk) + due->chunks[end].records.size;
        spate_list_pop(task, &lane->chunks, (uint32_t)(end - first));
    }
    return SPATE_OK;
}

int pending_commit(spate_task *task, struct pending_output *pending, uint64_t number)
{
    struct due_chunks due = {0};
    for (uint32_t group = next_group(task, 0); group != NO_GROUP; group = next_group(task, group + 1))
        find_due(task, group, number, &due);
    int status = due.count > 0 ? pending->write(task, due.chunks, due.count) : SPATE_OK;
    if (status == SPATE_OK)
        status = forget(task, &due);
    free(due.chunks);
    return status;
}
