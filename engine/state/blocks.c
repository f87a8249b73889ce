#include "engine/state/blocks.h"

static uint32_t place_count(const struct entry *entry)
{
    return entry->tail_size & HAS_BLOCK_TABLE ? (entry->tail_size & ~HAS_BLOCK_TABLE) / sizeof(struct span)
                                              : 0;
}

static struct span *table_of(const struct region *heap, const struct entry *entry)
{
    return (struct span *)(heap->bytes + entry->tail_offset);
}

static void set_place(struct region *heap, const struct entry *entry, uint32_t place, struct span span)
{
    table_of(heap, entry)[place] = span;
    heap_mark(heap, entry->tail_offset + place * sizeof span, sizeof span);
}

struct span blocks_find(const struct group *group, const struct entry *entry, uint32_t place)
{
    if (!(entry->tail_size & HAS_BLOCK_TABLE))
        return place == SPAN_OF_TAIL ? (struct span){entry->tail_offset, entry->tail_size} : (struct span){0};
    struct span span = place < place_count(entry) ? table_of(&group->heap, entry)[place] : (struct span){0};
    return span.size ? span : (struct span){0};
}

static int resize_span(struct region *heap, bool tracks_changes, struct span *span, size_t size,
                       struct error *error)
{
    size_t kept = MIN_OF(size, span->size);
    if (size > HEAP_MAX_BLOCK_BYTES || heap_block_bytes(size) != heap_block_bytes(span->size)) {
        uint32_t offset = 0;
        if (size && heap_allocate(heap, size, tracks_changes, &offset, error))
            return ERROR_FAILED;
        memcpy(heap->bytes + offset, heap->bytes + span->offset, kept);
        heap_release(heap, span->offset, span->size);
        span->offset = offset;
    }
    if (size > kept) {
        memset(heap->bytes + span->offset + kept, 0, size - kept);
        heap_mark(heap, span->offset + kept, size - kept);
    }
    span->size = (uint32_t)size;
    return 0;
}

static int resize_table(struct group *group, bool tracks_changes, struct entry *entry, uint32_t count,
                        struct error *error)
{
    bool is_new = place_count(entry) == 0;
    struct span tail = {entry->tail_offset, entry->tail_size};
    struct span table = is_new ? (struct span){0} : (struct span){tail.offset, tail.size & ~HAS_BLOCK_TABLE};
    if (resize_span(&group->heap, tracks_changes, &table, count * sizeof table, error))
        return ERROR_FAILED;
    entry->tail_offset = table.offset;
    entry->tail_size = table.size | HAS_BLOCK_TABLE;
    if (is_new)
        set_place(&group->heap, entry, SPAN_OF_TAIL, tail);
    return 0;
}

static int take_place(struct group *group, bool tracks_changes, struct entry *entry, uint32_t *place,
                      struct error *error)
{
    uint32_t count = place_count(entry);
    const struct span *table = count ? table_of(&group->heap, entry) : NULL;
    uint32_t first = table ? table[SPAN_OF_FREE_PLACES].offset : 0;
    if (first >= FIRST_BLOCK && first < count && table[first].size == 0) {
        set_place(&group->heap, entry, SPAN_OF_FREE_PLACES, table[first]);
        *place = first;
        return 0;
    }
    *place = MAX_OF(count, FIRST_BLOCK);
    return resize_table(group, tracks_changes, entry, *place + 1, error);
}

int blocks_resize(struct group *group, const struct group_layout *layout, uint32_t index, uint32_t *place,
                  size_t size, struct error *error)
{
    struct entry *entry = group_entry(group, layout->stride, index);
    if (*place == 0 && size == 0)
        return 0;
    region_mark(&group->entries, index);
    uint32_t at = *place;
    if (at == 0 && take_place(group, layout->tracks_changes, entry, &at, error))
        return ERROR_FAILED;
    struct span span = blocks_find(group, entry, at);
    if (resize_span(&group->heap, layout->tracks_changes, &span, size, error))
        return ERROR_FAILED;
    *place = size ? at : 0;
    if (place_count(entry) == 0) {
        entry->tail_offset = span.offset;
        entry->tail_size = span.size;
    } else if (size == 0 && at >= FIRST_BLOCK) {
        set_place(&group->heap, entry, at, table_of(&group->heap, entry)[SPAN_OF_FREE_PLACES]);
        set_place(&group->heap, entry, SPAN_OF_FREE_PLACES, (struct span){at, 0});
    } else {
        set_place(&group->heap, entry, at, span);
    }
    return 0;
}

void blocks_release_all(struct group *group, const struct entry *entry)
{
    for (uint32_t place = SPAN_OF_TAIL; place < place_count(entry); place++) {
        struct span span = blocks_find(group, entry, place);
        heap_release(&group->heap, span.offset, span.size);
    }
    heap_release(&group->heap, entry->tail_offset, entry->tail_size & ~HAS_BLOCK_TABLE);
}

int blocks_copy(struct group *group, const struct group_layout *layout, uint32_t index,
                const struct group *from, const struct entry *old, struct error *error)
{
    struct entry *entry = group_entry(group, layout->stride, index);
    uint32_t count = place_count(old);
    if (count > 0 && resize_table(group, layout->tracks_changes, entry, count, error))
        return ERROR_FAILED;
    for (uint32_t place = 0; place < count; place++) {
        struct span original = table_of(&from->heap, old)[place], copy = {0};
        if (place == SPAN_OF_TAIL)
            continue;
        if (original.size && resize_span(&group->heap, layout->tracks_changes, &copy, original.size, error))
            return ERROR_FAILED;
        if (original.size)
            memcpy(group->heap.bytes + copy.offset, from->heap.bytes + original.offset, original.size);
        set_place(&group->heap, entry, place, original.size ? copy : original);
    }
    return 0;
}

bool blocks_claim_all(const struct entry *entry, struct heap_audit *audit)
{
    uint32_t count = place_count(entry), size = entry->tail_size & ~HAS_BLOCK_TABLE;
    if (!heap_audit_claim(audit, entry->tail_offset, size))
        return false;
    if (!(entry->tail_size & HAS_BLOCK_TABLE))
        return true;
    const struct span *table = table_of(audit->heap, entry);
    bool is_sound = count > FIRST_BLOCK && size % sizeof *table == 0 && table[SPAN_OF_FREE_PLACES].size == 0;
    for (uint32_t place = SPAN_OF_TAIL; is_sound && place < count; place++)
        is_sound = table[place].size == 0 || heap_audit_claim(audit, table[place].offset, table[place].size);
    return is_sound;
}
