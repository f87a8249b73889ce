#include "worker/runner/keeper.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/base/log.h"
#include "engine/base/protobuf.h"
#include "engine/checkpoint/parts.h"
#include "worker/runner/copies.h"

enum {
    BACKED_UP_BYTES = 16 << 20,
    CHUNK_BYTES = SEGMENT_CHUNK_BYTES / 4, /* reports and metrics wait behind one */
    DRAIN_POLL_MS = 1,
};

struct piece_queue {
    struct snapshot_piece *first, **end;
};

/* A segment that this runner has begun, and that no stored checkpoint has passed yet. */
struct open_segment {
    uint64_t id;
    uint32_t barrier;
    uint32_t task;
    XXH3_state_t *checksum;
    struct part_writer writer;
};

struct keeper {
    struct frames *control; /* NULL once it is closed */
    uv_async_t arrival;
    uv_timer_t drain_timer;
    uv_work_t work;
    bool is_working;
    int open_handles;
    atomic_size_t held_bytes;
    struct storage *storage; /* NULL if segments go to the coordinator */
    char *shelf;

    pthread_mutex_t lock;
    struct piece_queue arrived;
    Spate__ToRunner__Keep *keep;
    struct piece_queue outgoing;
    size_t sent_bytes; /* of the first outgoing piece */

    /* The rest belongs to the work, while that runs. */
    char *copy_folder;
    bool has_warned, has_seen_shelf;
    struct piece_queue batch;
    Spate__ToRunner__Keep *batch_keep;
    struct open_segment *segments;
    size_t segment_count;
};

static void queue_init(struct piece_queue *queue)
{
    *queue = (struct piece_queue){.end = &queue->first};
}

static void queue_append_all(struct piece_queue *queue, struct piece_queue *more)
{
    if (!more->first)
        return;
    *queue->end = more->first;
    queue->end = more->end;
    queue_init(more);
}

static void queue_drop_first(struct piece_queue *queue)
{
    struct snapshot_piece *piece = queue->first;
    if (!(queue->first = piece->next))
        queue->end = &queue->first;
    snapshot_piece_free(piece);
}

/* ---- The work ---- */

static struct open_segment *segment_of(struct keeper *keeper, const struct snapshot_piece *piece)
{
    for (size_t i = keeper->segment_count; i-- > 0;) {
        if (keeper->segments[i].id == piece->segment)
            return &keeper->segments[i];
    }
    for (size_t i = 0; i < keeper->segment_count; i++) {
        if (keeper->segments[i].task == piece->task) /* it has abandoned that one */
            buffer_fini(&keeper->segments[i].writer.waiting);
    }
    XXH3_state_t *checksum = XXH3_createState();
    if (!checksum)
        memory_exhausted(sizeof(XXH64_hash_t));
    XXH3_64bits_reset(checksum);
    struct open_segment *segment = ARRAY_PUSH(keeper->segments, keeper->segment_count);
    *segment = (struct open_segment){
        piece->segment, piece->barrier, piece->task, checksum, {.segment = piece->segment}};
    return segment;
}

static void open_segment_fini(struct open_segment *segment)
{
    XXH3_freeState(segment->checksum);
    buffer_fini(&segment->writer.waiting);
}

/* What fails even so is missed by the coordinator, which then has all state saved again. */
static void store_piece(struct keeper *keeper, const struct snapshot_piece *piece)
{
    bool is_last = piece->saved && piece->saved->segment;
    if (piece->bytes.size == 0 && !is_last)
        return;
    struct part_writer *writer = &segment_of(keeper, piece)->writer;
    spate_string bytes = {piece->bytes.data, piece->bytes.size};
    keeper->has_seen_shelf = keeper->has_seen_shelf || storage_find_landmark(keeper->storage, NULL) == 0;
    if (parts_append(keeper->storage, keeper->shelf, writer, bytes, NULL) ||
        (is_last && parts_finish(keeper->storage, keeper->shelf, writer, NULL)))
        keeper->has_seen_shelf = false;
}

static void sync_files(struct snapshot_piece *piece)
{
    for (uint32_t i = 0; i < piece->descriptor_count; i++) {
        if (fsync(piece->descriptors[i]) != 0)
            piece->saved->problem = arena_format(&piece->arena, "task %u cannot sync its output: %s",
                                                 piece->task, strerror(errno));
    }
}

static void keep_piece(struct keeper *keeper, struct snapshot_piece *piece)
{
    struct error error;
    if (piece->bytes.size > 0) {
        XXH3_64bits_update(segment_of(keeper, piece)->checksum, piece->bytes.data, piece->bytes.size);
        if (keeper->copy_folder && copies_append(keeper->copy_folder, piece, &error) && !keeper->has_warned) {
            log_line("spate: warning: recovery will be slower without local copies of checkpoints: %s",
                     error.message);
            keeper->has_warned = true;
        }
    }
    if (piece->saved && piece->saved->segment)
        piece->saved->segment->checksum = XXH3_64bits_digest(segment_of(keeper, piece)->checksum);
    sync_files(piece);
    if (keeper->storage)
        store_piece(keeper, piece);
}

static void prune(struct keeper *keeper, const Spate__ToRunner__Keep *keep)
{
    struct buffer kept = {0};
    buffer_append(&kept, keep->segments, keep->n_segments * sizeof *keep->segments);
    for (size_t i = keeper->segment_count; i-- > 0;) {
        if (keeper->segments[i].barrier >= keep->barrier) {
            buffer_append(&kept, &keeper->segments[i].id, sizeof(uint64_t));
        } else {
            open_segment_fini(&keeper->segments[i]);
            ARRAY_REMOVE(keeper->segments, keeper->segment_count, i);
        }
    }
    if (keeper->copy_folder)
        copies_prune(keeper->copy_folder, (const uint64_t *)kept.data, kept.size / sizeof(uint64_t));
    buffer_fini(&kept);
}

static void do_work(uv_work_t *work)
{
    struct keeper *keeper = work->data;
    for (struct snapshot_piece *piece = keeper->batch.first; piece; piece = piece->next)
        keep_piece(keeper, piece);
    if (keeper->batch_keep)
        prune(keeper, keeper->batch_keep);
}

/* ---- On the loop ---- */

static void send_chunk(struct keeper *keeper, const struct snapshot_piece *piece)
{
    Spate__Chunk chunk = SPATE__CHUNK__INIT;
    chunk.segment = piece->segment;
    chunk.offset = piece->offset + keeper->sent_bytes;
    chunk.data.data = (uint8_t *)piece->bytes.data + keeper->sent_bytes;
    chunk.data.len = MIN_OF(piece->bytes.size - keeper->sent_bytes, CHUNK_BYTES);
    chunk.has_barrier = true;
    chunk.barrier = piece->barrier;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_CHUNK;
    message.chunk = &chunk;
    frames_send(keeper->control, &message.base);
    keeper->sent_bytes += chunk.data.len;
}

static void end_piece(struct keeper *keeper, const struct snapshot_piece *piece)
{
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_SAVED;
    message.saved = piece->saved;
    if (piece->saved)
        frames_send(keeper->control, &message.base);
    keeper->held_bytes -= piece->bytes.size;
    keeper->sent_bytes = 0;
    queue_drop_first(&keeper->outgoing);
}

static void send_outgoing(uv_timer_t *timer)
{
    struct keeper *keeper = timer->data;
    while (keeper->outgoing.first && frames_queued_bytes(keeper->control) < SEGMENT_CHUNK_BYTES) {
        if (!keeper->storage && keeper->sent_bytes < keeper->outgoing.first->bytes.size)
            send_chunk(keeper, keeper->outgoing.first);
        else
            end_piece(keeper, keeper->outgoing.first);
    }
    if (keeper->outgoing.first)
        uv_timer_start(timer, send_outgoing, DRAIN_POLL_MS, 0);
}

static void free_when_unused(struct keeper *keeper)
{
    if (keeper->is_working || keeper->open_handles > 0)
        return;
    queue_append_all(&keeper->outgoing, &keeper->arrived);
    while (keeper->outgoing.first)
        queue_drop_first(&keeper->outgoing);
    for (size_t i = 0; i < keeper->segment_count; i++)
        open_segment_fini(&keeper->segments[i]);
    protobuf_free(keeper->keep);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper->segments);
    free(keeper->copy_folder);
    storage_free(keeper->storage);
    free(keeper->shelf);
    free(keeper);
}

static void begin_work(uv_async_t *arrival);

static void on_work_done(uv_work_t *work, int status)
{
    (void)status;
    struct keeper *keeper = work->data;
    keeper->is_working = false;
    queue_append_all(&keeper->outgoing, &keeper->batch);
    protobuf_free(keeper->batch_keep);
    if (!keeper->control) {
        free_when_unused(keeper);
        return;
    }
    send_outgoing(&keeper->drain_timer);
    begin_work(&keeper->arrival);
}

static void begin_work(uv_async_t *arrival)
{
    struct keeper *keeper = arrival->data;
    if (keeper->is_working)
        return;
    pthread_mutex_lock(&keeper->lock);
    queue_append_all(&keeper->batch, &keeper->arrived);
    pthread_mutex_unlock(&keeper->lock);
    keeper->batch_keep = keeper->keep;
    keeper->keep = NULL;
    keeper->is_working = keeper->batch.first || keeper->batch_keep;
    if (keeper->is_working)
        uv_queue_work(arrival->loop, &keeper->work, do_work, on_work_done);
}

struct keeper *keeper_new(uv_loop_t *loop, const char *copy_folder, struct frames *control)
{
    struct keeper *keeper = memory_new(1, sizeof *keeper);
    keeper->control = control;
    keeper->copy_folder = copy_folder ? string_copy(copy_folder) : NULL;
    keeper->arrival.data = keeper->drain_timer.data = keeper->work.data = keeper;
    keeper->open_handles = 2;
    uv_async_init(loop, &keeper->arrival, begin_work);
    uv_timer_init(loop, &keeper->drain_timer);
    pthread_mutex_init(&keeper->lock, NULL);
    queue_init(&keeper->arrived);
    queue_init(&keeper->batch);
    queue_init(&keeper->outgoing);
    return keeper;
}

void keeper_use_storage(struct keeper *keeper, const char *shelf)
{
    char *landmark = string_format("%s/" SHELF_LANDMARK, shelf);
    keeper->storage = storage_new(
        &(struct storage_config){.patience = STORAGE_ENDLESS, .landmark = landmark, .shared_root = shelf});
    keeper->shelf = string_copy(shelf);
    free(landmark);
}

bool keeper_has_trouble(const struct keeper *keeper, struct error *trouble)
{
    return keeper->storage && storage_has_trouble(keeper->storage, trouble);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct keeper *keeper = handle->data;
    keeper->open_handles--;
    free_when_unused(keeper);
}

void keeper_close(struct keeper *keeper)
{
    keeper->control = NULL;
    if (keeper->storage)
        storage_cancel(keeper->storage);
    uv_close((uv_handle_t *)&keeper->arrival, on_handle_closed);
    uv_close((uv_handle_t *)&keeper->drain_timer, on_handle_closed);
}

void keeper_post(struct keeper *keeper, struct snapshot_piece *piece)
{
    keeper->held_bytes += piece->bytes.size;
    pthread_mutex_lock(&keeper->lock);
    queue_append_all(&keeper->arrived, &(struct piece_queue){piece, &piece->next});
    pthread_mutex_unlock(&keeper->lock);
    uv_async_send(&keeper->arrival);
}

bool keeper_is_backed_up(const struct keeper *keeper)
{
    return keeper->held_bytes > BACKED_UP_BYTES;
}

void keeper_prune(struct keeper *keeper, const Spate__ToRunner__Keep *keep)
{
    protobuf_free(keeper->keep);
    keeper->keep = protobuf_copy(&keep->base);
    begin_work(&keeper->arrival);
}
