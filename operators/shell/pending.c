#include "operators/shell/pending.h"

#include "engine/base/memory.h"

enum {
    FIRST_CAPACITY = 64
};

static void close_gaps(struct pending_tuples *pending)
{
    size_t kept = 0, sent = 0;
    for (size_t i = pending->first; i < pending->end; i++) {
        if (!pending->tuples[i].values)
            continue;
        sent += i < pending->unsent;
        pending->tuples[kept++] = pending->tuples[i];
    }
    pending->first = 0;
    pending->unsent = sent;
    pending->end = kept;
}

void pending_tuples_add(struct pending_tuples *pending, struct pending_tuple tuple)
{
    if (pending->end == pending->capacity) {
        close_gaps(pending);
        pending->capacity = MAX_OF(pending->capacity, MAX_OF(2 * pending->count, FIRST_CAPACITY));
        pending->tuples = memory_resize(pending->tuples, pending->capacity, sizeof *pending->tuples);
    }
    tuple.id = ++pending->last_id;
    pending->tuples[pending->end++] = tuple;
    pending->count++;
    pending->bytes += tuple.size;
}

struct pending_tuple pending_tuples_remove(struct pending_tuples *pending, struct pending_tuple *tuple)
{
    struct pending_tuple removed = *tuple;
    tuple->values = NULL;
    pending->count--;
    pending->bytes -= removed.size;
    pending->unread_count -= removed.id > pending->read_id;
    while (pending->first < pending->unsent && !pending->tuples[pending->first].values)
        pending->first++;
    return removed;
}

struct pending_tuple *pending_tuples_find(const struct pending_tuples *pending, int64_t id)
{
    size_t low = pending->first, high = pending->unsent;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct pending_tuple *tuple = &pending->tuples[middle];
        if (tuple->id == id)
            return tuple->values ? tuple : NULL;
        if (tuple->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

struct pending_tuple *pending_tuples_oldest(const struct pending_tuples *pending)
{
    return pending->first < pending->unsent ? &pending->tuples[pending->first] : NULL;
}

struct pending_tuple *pending_tuples_suspect(const struct pending_tuples *pending)
{
    struct pending_tuple *suspect = NULL;
    for (size_t i = pending->first; i < pending->unsent; i++) {
        struct pending_tuple *tuple = &pending->tuples[i];
        if (!tuple->values || (pending->unread_count > 0 && tuple->id <= pending->read_id))
            continue;
        if (suspect)
            return NULL;
        suspect = tuple;
    }
    return suspect;
}

const struct pending_tuple *pending_tuples_send(struct pending_tuples *pending)
{
    if (pending->unsent == pending->end)
        return NULL;
    const struct pending_tuple *tuple = &pending->tuples[pending->unsent++];
    pending->sent_id = tuple->id;
    pending->unread_count++;
    return tuple;
}

void pending_tuples_mark_read(struct pending_tuples *pending, int64_t id)
{
    pending->read_id = id;
    pending->unread_count = 0;
    for (size_t i = pending->unsent; i > pending->first && pending->tuples[i - 1].id > id; i--)
        pending->unread_count += pending->tuples[i - 1].values != NULL;
}

void pending_tuples_rewind(struct pending_tuples *pending)
{
    close_gaps(pending);
    pending->unsent = pending->unread_count = 0;
    pending->sent_id = pending->read_id = 0;
}

int64_t pending_tuples_lowest_watermark(const struct pending_tuples *pending)
{
    int64_t lowest = INT64_MAX;
    for (size_t i = pending->first; i < pending->end; i++) {
        if (pending->tuples[i].values)
            lowest = MIN_OF(lowest, pending->tuples[i].watermark);
    }
    return lowest;
}

void pending_tuples_fini(struct pending_tuples *pending)
{
    for (size_t i = pending->first; i < pending->end; i++)
        free(pending->tuples[i].values);
    free(pending->tuples);
}
