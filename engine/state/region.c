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
    size_t capacity = pages_capacity(MAX_OF(size, region->capacity + region->capacity / 4));
    assert(capacity > 0);
    uint64_t *dirty = tracks_changes ? calloc(1, bitmap_bytes(capacity, unit)) : NULL;
    char *bytes =
        tracks_changes && !dirty ? NULL : pages_grow(region->bytes, region->capacity, region->size, capacity);
    if (!bytes) {
        free(dirty);
        return error_out_of_memory(error, capacity);
    }
    if (tracks_changes && region->size)
        memcpy(dirty, region->dirty, bitmap_bytes(region->size, unit));
    free(region->dirty);
    *region = (struct region){bytes, dirty, region->size, capacity,
                              capacity + (dirty ? bitmap_bytes(capacity, unit) : 0)};
    return 0;
}

void region_fini(struct region *region)
{
    pages_return(region->bytes, region->capacity);
    free(region->dirty);
    *region = (struct region){0};
}

void region_mark_all(struct region *region, size_t unit)
{
    size_t units = unit_count(region->size, unit);
    for (size_t i = 0; i < units / 64; i++)
        region->dirty[i] = UINT64_MAX;
    if (units % 64)
        region->dirty[units / 64] = (UINT64_C(1) << units % 64) - 1;
}

size_t region_marked_units(const struct region *region, size_t unit)
{
    size_t count = 0;
    for (size_t i = 0; i < bitmap_bytes(region->size, unit) / sizeof *region->dirty; i++)
        count += (size_t)__builtin_popcountll(region->dirty[i]);
    return count;
}

void region_forget_changes(struct region *region, size_t unit)
{
    if (region->dirty)
        memset(region->dirty, 0, bitmap_bytes(region->size, unit));
}

size_t region_mark_bytes(const struct region *region, size_t unit)
{
    return bitmap_bytes(region->size, unit);
}

bool region_add_marks(struct region *region, size_t unit, const char *marks, size_t size)
{
    if (size > bitmap_bytes(region->size, unit))
        return false;
    unsigned char *dirty = (unsigned char *)region->dirty;
    for (size_t i = 0; i < size; i++)
        dirty[i] |= (unsigned char)marks[i];
    return true;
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
