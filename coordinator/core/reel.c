#include "coordinator/core/reel.h"

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "engine/data/convert.h"
#include "engine/data/json_value.h"
#include "engine/operator/tap.h"

/* More than any runner can have left out between two messages. */
#define MAX_LEFT_OUT (UINT64_C(1) << 40)

/* Packed, so that the limit in bytes is one on memory. A gap has no bytes. */
struct reel_entry {
    STAILQ_ENTRY(reel_entry) link;
    uint64_t position;
    size_t size;
    uint8_t packed[];
};

void reel_init(struct reel *reel, uint64_t start, size_t most_count, size_t most_bytes)
{
    *reel = (struct reel){.most_count = most_count, .most_bytes = most_bytes, .start = start, .end = start};
    STAILQ_INIT(&reel->entries);
}

static void drop_oldest(struct reel *reel)
{
    struct reel_entry *oldest = STAILQ_FIRST(&reel->entries);
    STAILQ_REMOVE_HEAD(&reel->entries, link);
    reel->count--;
    reel->bytes -= oldest->size;
    free(oldest);
}

void reel_clear(struct reel *reel)
{
    while (!STAILQ_EMPTY(&reel->entries))
        drop_oldest(reel);
    reel->start = ++reel->end;
}

static void append(struct reel *reel, struct reel_entry *entry)
{
    entry->position = reel->end++;
    STAILQ_INSERT_TAIL(&reel->entries, entry, link);
    reel->count++;
    reel->bytes += entry->size;
    while (!STAILQ_EMPTY(&reel->entries) &&
           (reel->count > reel->most_count || reel->bytes > reel->most_bytes))
        drop_oldest(reel);
}

void reel_add(struct reel *reel, const Spate__Sample *sample)
{
    struct reel_entry *entry = memory_new(1, sizeof *entry + spate__sample__get_packed_size(sample));
    entry->size = spate__sample__pack(sample, entry->packed);
    append(reel, entry);
}

void reel_leave_out(struct reel *reel, uint64_t rows)
{
    reel->end += MIN_OF(rows, MAX_LEFT_OUT);
}

void reel_add_gap(struct reel *reel)
{
    append(reel, memory_new(1, sizeof(struct reel_entry)));
}

static json_t *json_time(int64_t time)
{
    char text[FORMATTED_BYTES];
    return json_stringn(text, format_time(text, time));
}

static json_t *describe_sample(const Spate__Sample *sample)
{
    static const char *const kinds[SAMPLE_KIND_COUNT] = {
        [SAMPLE_KIND(ROW)] = "row",
        [SAMPLE_KIND(REJECTED)] = "rejected",
        [SAMPLE_KIND(WATERMARK)] = "watermark",
        [SAMPLE_KIND(BARRIER)] = "barrier",
        [SAMPLE_KIND(PUNCTUATION)] = "punctuation",
    };
    json_t *values = json_array();
    for (size_t i = 0; i < sample->n_values; i++) {
        const Spate__Sample__Value *value = sample->values[i];
        json_array_append_new(values,
                              json_pack("{so so so}", "name", json_repaired(value->name), "scheme",
                                        json_repaired(value->scheme), "text", json_repaired(value->text)));
    }
    return json_pack("{so sI ss? so so so so}", "time",
                     json_time(sample->time_ns - sample->time_ns % MILLISECOND_NS), "task",
                     (json_int_t)sample->task, "kind",
                     (unsigned)sample->kind < SAMPLE_KIND_COUNT ? kinds[sample->kind] : NULL, "stream",
                     json_repaired(sample->stream), "event_time",
                     sample->has_event_time ? json_time(sample->event_time) : json_null(), "values", values,
                     "text", json_repaired(sample->text));
}

json_t *reel_read(const struct reel *reel, uint64_t cursor)
{
    bool is_known = cursor >= reel->start && cursor <= reel->end, has_gap = cursor && !is_known;
    uint64_t from = is_known ? cursor : reel->start, left_out = reel->end - from;
    size_t too_old =
        cursor == 0 && reel->count > REEL_NEWCOMER_SAMPLES ? reel->count - REEL_NEWCOMER_SAMPLES : 0;
    json_t *samples = json_array();
    size_t index = 0;
    for (struct reel_entry *entry = STAILQ_FIRST(&reel->entries); entry; entry = STAILQ_NEXT(entry, link)) {
        if (index++ < too_old || entry->position < from)
            continue;
        Spate__Sample *sample = entry->size ? spate__sample__unpack(NULL, entry->size, entry->packed) : NULL;
        if (sample)
            json_array_append_new(samples, describe_sample(sample));
        has_gap |= !sample;
        left_out--;
        protobuf_free(sample);
    }
    return json_pack("{sI so sI sb}", "cursor", (json_int_t)reel->end, "samples", samples, "left_out",
                     (json_int_t)left_out, "has_gap", has_gap);
}
