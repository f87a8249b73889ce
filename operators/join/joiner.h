/* A task of a join, and its two ways of working: both inputs kept for a time, or one of them as a table. */
#ifndef OPERATORS_JOIN_JOINER_H
#define OPERATORS_JOIN_JOINER_H

#include "operators/common/stored_row.h"
#include "operators/join/pairs.h"
#include "operators/join/sealed.h"

struct joiner {
    struct pairs pairs;
    struct sealed_join sealed;
    bool has_ended[SIDE_COUNT]; /* or, for a table, has been loaded */
    int64_t edition;            /* of the table's rows that come now, or 0 */
    int64_t whole_edition;      /* the same, once all of them have come */
    struct buffer packed;       /* the last result of joiner_pack */
    spate_batch *read_back;     /* kept rows as columns: one unmatched row, or early ones */
};

/* The rows of a callback. */
struct arrival {
    uint32_t side;
    const spate_batch *rows; /* with the fields of the side's schema */
    bool has_null_key[SPATE_BATCH_ROWS];
};

/* A row as it is kept, until the next call. */
static inline struct kept_row *joiner_pack(struct joiner *joiner, const spate_batch *rows, uint32_t row)
{
    size_t size = stored_row_size(rows, row, NULL, rows->width);
    struct kept_row *kept = (struct kept_row *)buffer_reserve(&joiner->packed, sizeof *kept + size);
    memset(kept, 0, sizeof *kept);
    kept->size = (uint32_t)size;
    kept->event_time = rows->times ? rows->times->ints[row] : INT64_MIN;
    kept->is_late = rows->times && spate_column_is_null(rows->times, row);
    stored_row_write((char *)(kept + 1), rows, row, NULL, rows->width);
    return kept;
}

int timed_join_execute(spate_task *task, const struct arrival *arrival);
int timed_join_on_timer(spate_task *task, spate_clock clock, int64_t time);
int timed_join_on_input_end(spate_task *task);

int table_join_execute(spate_task *task, const struct arrival *arrival);
int table_join_on_loaded(spate_task *task);

#endif
