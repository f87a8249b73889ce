#include "worker/runner/gatherer.h"

#include "engine/checkpoint/parts.h"
#include "worker/runner/copies.h"

enum {
    MAX_FETCHES = 8 /* unanswered */
};

struct wanted {
    struct gatherer *gatherer;
    const Spate__Segment *segment;
    spate_string *bytes; /* in the snapshot */
    uv_work_t work;
    bool is_mapped;
    struct buffer fetched;
    struct error error;
    bool is_refused;
};

struct gatherer {
    struct gatherer_config config; /* its `on_done` is NULL once that has been called */
    bool is_closed;
    char *copy_folder;
    struct storage *storage; /* NULL if the coordinator has the segments */
    char *shelf;
    bool is_first_use;
    Spate__Checkpoint *checkpoint;
    spate_string *segments;
    struct snapshot snapshot;
    struct wanted *wanted;
    size_t wanted_count, missing_count, work_count;

    /* Those without a copy. Answers come in the order of the requests. */
    struct wanted **remote;
    size_t remote_count, asking, receiving;
    uint64_t asked_bytes;
    uint32_t fetch_count;
};

static void free_when_unused(struct gatherer *gatherer)
{
    if (gatherer->work_count > 0)
        return;
    for (size_t i = 0; i < gatherer->wanted_count; i++) {
        if (gatherer->wanted[i].is_mapped)
            copies_unmap(*gatherer->wanted[i].bytes);
        buffer_fini(&gatherer->wanted[i].fetched);
    }
    checkpoint_free(gatherer->checkpoint);
    free(gatherer->segments);
    free(gatherer->wanted);
    free(gatherer->remote);
    free(gatherer->copy_folder);
    storage_free(gatherer->storage);
    free(gatherer->shelf);
    free(gatherer);
}

static void conclude(struct gatherer *gatherer, const struct wanted *failed)
{
    void (*on_done)(void *, const struct error *, bool) = gatherer->config.on_done;
    gatherer->config.on_done = NULL;
    if (on_done)
        on_done(gatherer->config.context, failed ? &failed->error : NULL, failed && !failed->is_refused);
}

static void fetch_more(struct gatherer *gatherer)
{
    while (gatherer->fetch_count < MAX_FETCHES && gatherer->asking < gatherer->remote_count) {
        const Spate__Segment *segment = gatherer->remote[gatherer->asking]->segment;
        Spate__FromRunner__Fetch fetch = SPATE__FROM_RUNNER__FETCH__INIT;
        fetch.segment = segment->id;
        fetch.offset = gatherer->asked_bytes;
        fetch.size = (uint32_t)MIN_OF(segment->size - fetch.offset, SEGMENT_CHUNK_BYTES);
        Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
        message.body_case = SPATE__FROM_RUNNER__BODY_FETCH;
        message.fetch = &fetch;
        frames_send(gatherer->config.control, &message.base);
        gatherer->fetch_count++;
        gatherer->asked_bytes += fetch.size;
        if (gatherer->asked_bytes == segment->size) {
            gatherer->asking++;
            gatherer->asked_bytes = 0;
        }
    }
}

static int read_from_storage(struct wanted *wanted)
{
    const struct gatherer *gatherer = wanted->gatherer;
    if (!wanted->segment)
        return gatherer->is_first_use ? storage_find_landmark(gatherer->storage, &wanted->error) : 0;
    int status =
        parts_read(gatherer->storage, gatherer->shelf, wanted->segment, &wanted->fetched, &wanted->error);
    spate_string fetched = {wanted->fetched.data, wanted->fetched.size};
    if (status == 0 && (status = segment_verify(wanted->segment, fetched, &wanted->error)) == 0)
        *wanted->bytes = fetched;
    return status;
}

static void examine(uv_work_t *work)
{
    struct wanted *wanted = work->data;
    spate_string fetched = {wanted->fetched.data, wanted->fetched.size};
    if (fetched.data && segment_verify(wanted->segment, fetched, &wanted->error) == 0) {
        *wanted->bytes = fetched;
    } else if (!fetched.data && wanted->segment && wanted->gatherer->copy_folder) {
        *wanted->bytes = copies_map(wanted->gatherer->copy_folder, wanted->segment);
        wanted->is_mapped = wanted->bytes->data != NULL;
    }
    if (wanted->gatherer->storage && !wanted->is_mapped)
        wanted->is_refused = storage_is_unavailable(read_from_storage(wanted));
}

static void on_examined(uv_work_t *work, int status)
{
    (void)status;
    struct wanted *wanted = work->data;
    struct gatherer *gatherer = wanted->gatherer;
    gatherer->work_count--;
    if (gatherer->is_closed) {
        free_when_unused(gatherer);
    } else if (wanted->error.code) {
        conclude(gatherer, wanted);
    } else if (wanted->segment && !wanted->bytes->data) {
        *ARRAY_PUSH(gatherer->remote, gatherer->remote_count) = wanted;
        fetch_more(gatherer);
    } else if (--gatherer->missing_count == 0) {
        conclude(gatherer, NULL);
    }
}

static void begin_examining(struct wanted *wanted)
{
    wanted->gatherer->work_count++;
    wanted->work.data = wanted;
    uv_queue_work(wanted->gatherer->config.loop, &wanted->work, examine, on_examined);
}

static void use_storage(struct gatherer *gatherer, const Spate__Storage *given)
{
    char *landmark = string_format("%s/" SHELF_LANDMARK, given->url);
    gatherer->storage = storage_new(&(struct storage_config){
        .patience = given->is_first_use ? STORAGE_THROUGH_OUTAGES : STORAGE_ENDLESS, .landmark = landmark});
    gatherer->shelf = string_copy(given->url);
    gatherer->is_first_use = given->is_first_use;
    free(landmark);
}

struct gatherer *gatherer_new(const struct gatherer_config *config)
{
    struct gatherer *gatherer = memory_new(1, sizeof *gatherer);
    size_t count = config->checkpoint ? config->checkpoint->n_segments : 0;
    gatherer->config = *config;
    if (config->storage)
        use_storage(gatherer, config->storage);
    gatherer->copy_folder = config->copy_folder ? string_copy(config->copy_folder) : NULL;
    gatherer->checkpoint = checkpoint_copy(config->checkpoint);
    gatherer->segments = memory_new(count, sizeof *gatherer->segments);
    gatherer->snapshot = (struct snapshot){gatherer->checkpoint, gatherer->segments};
    gatherer->wanted = memory_new(count + 1, sizeof *gatherer->wanted);
    for (size_t i = 0; i < count; i++) {
        if (config->is_needed[i])
            gatherer->wanted[gatherer->wanted_count++] =
                (struct wanted){.gatherer = gatherer,
                                .segment = gatherer->checkpoint->segments[i],
                                .bytes = &gatherer->segments[i]};
    }
    /* One without a segment, so that the end comes from the loop even if nothing is needed. */
    gatherer->wanted[gatherer->wanted_count++].gatherer = gatherer;
    gatherer->missing_count = gatherer->wanted_count;
    for (size_t i = 0; i < gatherer->wanted_count; i++)
        begin_examining(&gatherer->wanted[i]);
    return gatherer;
}

void gatherer_close(struct gatherer *gatherer)
{
    gatherer->is_closed = true;
    if (gatherer->storage)
        storage_cancel(gatherer->storage);
    free_when_unused(gatherer);
}

const struct snapshot *gatherer_snapshot(const struct gatherer *gatherer)
{
    return &gatherer->snapshot;
}

bool gatherer_has_trouble(const struct gatherer *gatherer, struct error *trouble)
{
    return gatherer->storage && storage_has_trouble(gatherer->storage, trouble);
}

void gatherer_take_chunk(struct gatherer *gatherer, const Spate__Chunk *chunk)
{
    if (!gatherer->config.on_done || gatherer->fetch_count == 0)
        return;
    struct wanted *wanted = gatherer->remote[gatherer->receiving];
    uint64_t left = wanted->segment->size - wanted->fetched.size;
    if (chunk->problem || chunk->segment != wanted->segment->id || chunk->offset != wanted->fetched.size ||
        chunk->data.len != MIN_OF(left, SEGMENT_CHUNK_BYTES)) {
        char name[SEGMENT_NAME_BYTES];
        segment_file_name(wanted->segment->id, name);
        if (chunk->problem)
            error_format(&wanted->error, ERROR_FAILED, "%s", chunk->problem);
        else
            error_format(&wanted->error, ERROR_FAILED, "%s is damaged: it is cut short", name);
        conclude(gatherer, wanted);
        return;
    }
    buffer_reserve(&wanted->fetched, left);
    buffer_append(&wanted->fetched, chunk->data.data, chunk->data.len);
    gatherer->fetch_count--;
    if (chunk->data.len == left) {
        gatherer->receiving++;
        begin_examining(wanted);
    }
    fetch_more(gatherer);
}
