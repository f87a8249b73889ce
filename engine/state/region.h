/* Bytes that grow, with a bitmap of which units of them have changed. Zero is a valid empty region. */
#ifndef ENGINE_STATE_REGION_H
#define ENGINE_STATE_REGION_H

#include "engine/base/error.h"
#include "engine/state/pages.h"

struct region {
    char *bytes;     /* aligned to a cache line */
    uint64_t *dirty; /* a bit per unit; NULL unless changes are tracked */
    size_t size;
    size_t capacity;
    size_t footprint; /* of the bytes and the bitmap */
};

/* Room for `size` bytes in all. It may move them. On failure the region is as it was. */
int region_reserve(struct region *region, size_t size, size_t unit, bool tracks_changes,
                   struct error *error) MUST_CHECK;
void region_fini(struct region *region);

/* It looks first, since a store to a late address is dear (engine/base/loops.h). */
static inline void region_mark(const struct region *region, size_t unit_number)
{
    if (region->dirty && UNLIKELY(!(region->dirty[unit_number / 64] >> unit_number % 64 & 1)))
        region->dirty[unit_number / 64] |= UINT64_C(1) << unit_number % 64;
}

void region_mark_all(struct region *region, size_t unit);
size_t region_marked_units(const struct region *region, size_t unit);
void region_forget_changes(struct region *region, size_t unit);

/* The size of the part of `dirty` that is in use. */
size_t region_mark_bytes(const struct region *region, size_t unit);

/* Adds the marks of an earlier copy of `dirty`. Returns false if they do not fit. */
bool region_add_marks(struct region *region, size_t unit, const char *marks, size_t size);

/* The changed units, and what it takes to say where each run of them is. */
size_t region_changed_bytes(const struct region *region, size_t unit);

struct byte_range {
    uint64_t offset;
    uint64_t size;
};

/* Moves `run`, zero at first, to the next stretch of changed bytes; false when there is none. */
bool region_next_change(const struct region *region, size_t unit, struct byte_range *run);

/* Reports that state cannot grow by `size` bytes. */
#define error_out_of_memory(error, size) \
    error_set(error, ERROR_FAILED, "out of memory: state needs %zu more bytes", (size_t)(size))

#endif
