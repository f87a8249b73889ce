#include "engine/state/region.h"

#include <stdlib.h>
#include <string.h>

static size_t unit_count(size_t size, size_t unit)
{
    return size ? (size - 1) / unit + 1 : 0;
}

static size_t bitmap_bytes(size_t size, size_t unit)
{
    return ROUND_UP(unit_count(size, unit), 64) / 8;
}

int region_reserve(struct region *region, size_t size, size_t unit, bool tracks_changes, struct error *error)
{
    if (size <= region->capacity)
        return 0;
    size_t capacity = ROUND_UP(MAX_OF(size, region->capacity + region->capacity / 2), CACHE_LINE_BYTES);
    assert(capacity > 0);
    struct region grown = {.bytes = aligned_alloc(CACHE_LINE_BYTES, capacity),
                           .dirty = tracks_changes ? calloc(1, bitmap_bytes(capacity, unit)) : NULL,
                           .size = region->size,
                           .capacity = capacity};
    if (!grown.bytes || (tracks_changes && !grown.dirty)) {
        region_fini(&grown);
        return error_out_of_memory(error, capacity);
    }
    if (region->size) {
        memcpy(grown.bytes, region->bytes, region->size);
        if (tracks_changes)
            memcpy(grown.dirty, region->dirty, bitmap_bytes(region->size, unit));
    }
    region_fini(region);
    *region = grown;
    return 0;
}

void region_fini(struct region *region)
{
    free(region->bytes);
    free(region->dirty);
    *region = (struct region){0};
}

size_t region_footprint(const struct region *region, size_t unit)
{
    return region->capacity + (region->dirty ? bitmap_bytes(region->capacity, unit) : 0);
}

void region_forget_changes(struct region *region, size_t unit)
{
    if (region->dirty)
        memset(region->dirty, 0, bitmap_bytes(region->size, unit));
}

size_t region_changed_bytes(const struct region *region, size_t unit)
{
    size_t bytes = 0;
    for (size_t i = 0; i < bitmap_bytes(region->size, unit) / sizeof *region->dirty; i++) {
        uint64_t word = region->dirty[i];
        if (word)
            bytes += (size_t)__builtin_popcountll(word) * unit +
                     (size_t)__builtin_popcountll(word & ~(word << 1)) * sizeof(struct byte_range);
    }
    return bytes;
}

/* The first bit from `from` on that is `wanted`, or `end`. */
static size_t find_bit(const uint64_t *bits, size_t from, size_t end, bool wanted)
{
    for (; from < end; from = (from / 64 + 1) * 64) {
        uint64_t word = (wanted ? bits[from / 64] : ~bits[from / 64]) >> from % 64;
        if (word)
            return MIN_OF(from + (size_t)__builtin_ctzll(word), end);
    }
    return end;
}

bool region_next_change(const struct region *region, size_t unit, struct byte_range *run)
{
    size_t units = unit_count(region->size, unit);
    size_t first = find_bit(region->dirty, unit_count(run->offset + run->size, unit), units, true);
    if (first == units)
        return false;
    size_t end = find_bit(region->dirty, first, units, false) * unit;
    *run = (struct byte_range){first * unit, MIN_OF(end, region->size) - first * unit};
    return true;
}
