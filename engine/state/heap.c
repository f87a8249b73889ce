#include "engine/state/heap.h"

#include <stdlib.h>
#include <string.h>

/* Classes go up by 8 to 128, and from there in four steps to each power of two. */
enum {
    GRAIN = 8,
    SMALL_CLASSES = 16,
    SMALL_BITS = 7,
    STEPS = 4,
    CLASS_COUNT = SMALL_CLASSES + STEPS * (30 - SMALL_BITS),
    FREE_LISTS_BYTES = CLASS_COUNT * sizeof(uint32_t),
};

static_assert(FREE_LISTS_BYTES % GRAIN == 0, "blocks are aligned");

static size_t class_of(size_t size)
{
    size_t last_byte = size - 1;
    if (last_byte < SMALL_CLASSES * GRAIN)
        return last_byte / GRAIN;
    size_t top_bit = 63 - (size_t)__builtin_clzll(last_byte);
    return SMALL_CLASSES + (top_bit - SMALL_BITS) * STEPS + (last_byte >> (top_bit - 2)) % STEPS;
}

static size_t class_bytes(size_t size_class)
{
    if (size_class < SMALL_CLASSES)
        return (size_class + 1) * GRAIN;
    size_t step = size_class - SMALL_CLASSES;
    return (STEPS + 1 + step % STEPS) << (SMALL_BITS - 2 + step / STEPS);
}

size_t heap_block_bytes(size_t size)
{
    return size ? class_bytes(class_of(size)) : 0;
}

void heap_mark(struct region *heap, size_t offset, size_t size)
{
    if (!heap->dirty)
        return;
    for (size_t unit = offset / HEAP_CHANGE_UNIT; unit * HEAP_CHANGE_UNIT < offset + size; unit++)
        region_mark(heap, unit);
}

static size_t free_list_of(size_t size)
{
    return class_of(size) * sizeof(uint32_t);
}

static uint32_t read_link(const struct region *heap, size_t at)
{
    uint32_t link;
    memcpy(&link, heap->bytes + at, sizeof link);
    return link;
}

static void write_link(struct region *heap, size_t at, uint32_t link)
{
    memcpy(heap->bytes + at, &link, sizeof link);
    heap_mark(heap, at, sizeof link);
}

static int extend(struct region *heap, size_t block_bytes, bool tracks_changes, struct error *error)
{
    size_t size = MAX_OF(heap->size, FREE_LISTS_BYTES) + block_bytes;
    if (size > UINT32_MAX)
        return error_set(error, ERROR_FAILED, "the long keys and tails of one key group exceed 4 GiB");
    int code = region_reserve(heap, size, HEAP_CHANGE_UNIT, tracks_changes, error);
    if (code)
        return code;
    memset(heap->bytes + heap->size, 0, size - heap->size);
    heap_mark(heap, heap->size, size - heap->size);
    heap->size = size;
    return 0;
}

int heap_allocate(struct region *heap, size_t size, bool tracks_changes, uint32_t *offset,
                  struct error *error)
{
    if (size > HEAP_MAX_BLOCK_BYTES)
        return error_set(error, ERROR_FAILED, "a key or tail of %zu bytes exceeds the limit of 1 GiB", size);
    uint32_t reused = heap->size ? read_link(heap, free_list_of(size)) : 0;
    if (reused) {
        write_link(heap, free_list_of(size), read_link(heap, reused));
        heap_mark(heap, reused, size);
        *offset = reused;
        return 0;
    }
    size_t block_bytes = heap_block_bytes(size);
    int code = extend(heap, block_bytes, tracks_changes, error);
    if (code)
        return code;
    *offset = (uint32_t)(heap->size - block_bytes);
    return 0;
}

void heap_release(struct region *heap, uint32_t offset, size_t size)
{
    if (size == 0)
        return;
    write_link(heap, offset, read_link(heap, free_list_of(size)));
    write_link(heap, free_list_of(size), offset);
}

int heap_audit_init(struct heap_audit *audit, const struct region *heap, struct error *error)
{
    size_t words = heap->size / GRAIN / 64 + 1;
    *audit = (struct heap_audit){.heap = heap, .claimed = calloc(words, sizeof(uint64_t))};
    return audit->claimed ? 0 : error_out_of_memory(error, words * sizeof(uint64_t));
}

bool heap_audit_claim(struct heap_audit *audit, uint32_t offset, size_t size)
{
    if (size == 0)
        return offset == 0;
    if (size > HEAP_MAX_BLOCK_BYTES || offset < FREE_LISTS_BYTES || offset % GRAIN != 0)
        return false;
    size_t end = offset + heap_block_bytes(size);
    if (end > audit->heap->size)
        return false;
    for (size_t grain = offset / GRAIN; grain < end / GRAIN;) {
        size_t count = MIN_OF(end / GRAIN - grain, 64 - grain % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << grain % 64;
        if (audit->claimed[grain / 64] & bits)
            return false;
        audit->claimed[grain / 64] |= bits;
        grain += count;
    }
    audit->claimed_bytes += end - offset;
    return true;
}

bool heap_audit_rest_is_free(struct heap_audit *audit)
{
    const struct region *heap = audit->heap;
    if (heap->size < FREE_LISTS_BYTES)
        return heap->size == 0;
    for (size_t size_class = 0; size_class < CLASS_COUNT; size_class++) {
        size_t size = class_bytes(size_class);
        /* A list that loops claims a block twice. */
        for (uint32_t block = read_link(heap, free_list_of(size)); block; block = read_link(heap, block))
            if (!heap_audit_claim(audit, block, size))
                return false;
    }
    return FREE_LISTS_BYTES + audit->claimed_bytes == heap->size;
}

void heap_audit_fini(struct heap_audit *audit)
{
    free(audit->claimed);
    audit->claimed = NULL;
}
