/* One key's rows of one input, sorted by time, in pages of keyed state. Adding a row anywhere, or finding the
 * first one of a range, touches one page however many there are. All calls are for the current key. */
#ifndef OPERATORS_JOIN_TIMELINE_H
#define OPERATORS_JOIN_TIMELINE_H

#include <spate.h>

#include "engine/base/common.h"

/* Zero is empty. */
struct timeline {
    spate_block directory; /* lists all pages but the last, so that a few rows need only one block */
    spate_block last_page;
};

/* It is followed by the fields, as in stored_row.h. */
struct kept_row {
    int64_t at; /* on the join's clock */
    int64_t event_time;
    uint32_t size; /* of the fields */
    bool is_late;
    bool is_matched;
};

static inline spate_string kept_row_fields(const struct kept_row *row)
{
    return (spate_string){(const char *)(row + 1), row->size};
}

/* Where a row is, until its timeline gains or loses one. */
struct place {
    spate_block page;
    uint32_t offset;
};

/* for (timeline_seek(task, timeline, at, &cursor); cursor.row; timeline_next(task, timeline, &cursor)) */
struct cursor {
    const struct kept_row *row; /* NULL past the end */
    struct place place;
    uint32_t page_index;
    spate_string page;
};

static inline bool timeline_is_empty(const struct timeline *timeline)
{
    return timeline->last_page == 0;
}

/* To the first row at or after `at`. */
void timeline_seek(spate_task *task, const struct timeline *timeline, int64_t at, struct cursor *cursor);
void timeline_next(spate_task *task, const struct timeline *timeline, struct cursor *cursor);

/* Adds a row, with its fields, after those of the same time. */
int timeline_add(spate_task *task, struct timeline *timeline, const struct kept_row *row) MUST_CHECK;
int timeline_drop_before(spate_task *task, struct timeline *timeline, const struct cursor *cursor) MUST_CHECK;
int timeline_mark_matched(spate_task *task, struct place place) MUST_CHECK;

#endif
