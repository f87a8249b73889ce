/* A page is a block that is exactly filled by one or more rows. */
#include "operators/join/timeline.h"

#include <string.h>

enum {
    PAGE_BYTES = 2048 /* one that has more is divided, unless it holds a single row */
};

struct listed_page {
    int64_t last_at;
    spate_block block;
    uint32_t unused;
};

struct directory {
    const struct listed_page *pages;
    uint32_t count;
};

static struct directory directory_of(spate_task *task, const struct timeline *timeline)
{
    spate_string bytes = spate_block_read(task, timeline->directory);
    return (struct directory){(const struct listed_page *)bytes.data,
                              (uint32_t)(bytes.size / sizeof(struct listed_page))};
}

static uint32_t row_bytes(const struct kept_row *row)
{
    return (uint32_t)(sizeof *row + ROUND_UP((size_t)row->size, 8));
}

static const struct kept_row *row_at(spate_string page, size_t offset)
{
    return offset < page.size ? (const struct kept_row *)(page.data + offset) : NULL;
}

/* Makes room for `size` bytes at `offset`. NULL on failure. */
static void *open_gap(spate_task *task, spate_block *block, size_t offset, size_t size)
{
    size_t moved = spate_block_read(task, *block).size - offset;
    if (spate_block_resize(task, block, offset + size + moved))
        return NULL;
    char *gap = spate_block_write(task, *block, offset, size + moved);
    if (gap)
        memmove(gap + size, gap, moved);
    return gap;
}

static int drop_front(spate_task *task, spate_block *block, size_t size)
{
    if (size == 0)
        return SPATE_OK;
    size_t kept = spate_block_read(task, *block).size - size;
    if (kept > 0) {
        char *bytes = spate_block_write(task, *block, 0, size + kept);
        if (!bytes)
            return SPATE_FAILED;
        memmove(bytes, bytes + size, kept);
    }
    return spate_block_resize(task, block, kept);
}

/* ---- Reading ---- */

static void open_page(spate_task *task, const struct timeline *timeline, struct directory directory,
                      uint32_t index, struct cursor *cursor)
{
    spate_block block = index < directory.count ? directory.pages[index].block : timeline->last_page;
    spate_string page = spate_block_read(task, block);
    *cursor = (struct cursor){.row = row_at(page, 0), .place.page = block, .page_index = index, .page = page};
}

static void step_in_page(struct cursor *cursor)
{
    cursor->place.offset += row_bytes(cursor->row);
    cursor->row = row_at(cursor->page, cursor->place.offset);
}

void timeline_seek(spate_task *task, const struct timeline *timeline, int64_t at, struct cursor *cursor)
{
    struct directory directory = directory_of(task, timeline);
    uint32_t low = 0, high = directory.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (directory.pages[middle].last_at < at)
            low = middle + 1;
        else
            high = middle;
    }
    open_page(task, timeline, directory, low, cursor);
    while (cursor->row && cursor->row->at < at)
        step_in_page(cursor);
}

void timeline_next(spate_task *task, const struct timeline *timeline, struct cursor *cursor)
{
    step_in_page(cursor);
    if (!cursor->row && cursor->place.page != timeline->last_page)
        open_page(task, timeline, directory_of(task, timeline), cursor->page_index + 1, cursor);
}

/* ---- Changing ---- */

/* Moves the rows that begin before `wanted`, but never all, to a new page in front of this one. */
static int divide_page(spate_task *task, struct timeline *timeline, uint32_t index, spate_block block,
                       size_t wanted)
{
    spate_string page = spate_block_read(task, block);
    struct listed_page front = {0};
    size_t size = 0;
    for (const struct kept_row *row = row_at(page, 0); size < wanted && size + row_bytes(row) < page.size;
         row = row_at(page, size)) {
        front.last_at = row->at;
        size += row_bytes(row);
    }
    if (size == 0)
        return SPATE_OK;
    void *rows = open_gap(task, &front.block, 0, size);
    if (!rows)
        return SPATE_FAILED;
    memcpy(rows, spate_block_read(task, block).data, size);
    void *entry = open_gap(task, &timeline->directory, index * sizeof front, sizeof front);
    if (!entry)
        return SPATE_FAILED;
    memcpy(entry, &front, sizeof front);
    return drop_front(task, &block, size);
}

int timeline_add(spate_task *task, struct timeline *timeline, const struct kept_row *row)
{
    struct cursor cursor;
    timeline_seek(task, timeline, MIN_OF(row->at, INT64_MAX - 1) + 1, &cursor);
    spate_block block = cursor.place.page;
    void *gap = open_gap(task, &block, cursor.place.offset, row_bytes(row));
    if (!gap)
        return SPATE_FAILED;
    memcpy(gap, row, sizeof *row + row->size);
    if (timeline_is_empty(timeline))
        timeline->last_page = block;
    size_t size = cursor.page.size + row_bytes(row);
    if (size <= PAGE_BYTES)
        return SPATE_OK;
    /* Rows that come in order leave full pages behind them. */
    return divide_page(task, timeline, cursor.page_index, block, cursor.row ? size / 2 : size);
}

int timeline_drop_before(spate_task *task, struct timeline *timeline, const struct cursor *cursor)
{
    for (uint32_t i = 0; i < cursor->page_index; i++) {
        spate_block page = directory_of(task, timeline).pages[i].block;
        if (spate_block_resize(task, &page, 0))
            return SPATE_FAILED;
    }
    spate_block page = cursor->place.page;
    if (drop_front(task, page == timeline->last_page ? &timeline->last_page : &page, cursor->place.offset))
        return SPATE_FAILED;
    return drop_front(task, &timeline->directory, cursor->page_index * sizeof(struct listed_page));
}

int timeline_mark_matched(spate_task *task, struct place place)
{
    struct kept_row *row = spate_block_write(task, place.page, place.offset, sizeof *row);
    if (row)
        row->is_matched = true;
    return row ? SPATE_OK : SPATE_FAILED;
}
