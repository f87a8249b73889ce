/* Joins by `table`. One input is kept as the latest row per key, and the other's rows are looked up in it. */
#include "engine/data/batch.h"
#include "operators/join/joiner.h"

/* The table's row, as a kept_row, is the key's tail. */
struct table_key {
    struct timeline early; /* the other input's rows that came before the table was loaded */
    int64_t edition;       /* of the table's row */
};

/* NULL if the current key has none. */
static const struct kept_row *table_row(spate_task *task)
{
    spate_string tail = spate_tail(task);
    return tail.size ? (const struct kept_row *)tail.data : NULL;
}

static int update_table(spate_task *task, const struct arrival *arrival)
{
    struct joiner *joiner = spate_context(task);
    for (uint32_t row = 0; row < arrival->rows->rows; row++) {
        if (arrival->has_null_key[row])
            continue;
        spate_select_row(task, row);
        struct table_key *key = spate_state(task, sizeof *key);
        const struct kept_row *old = table_row(task);
        struct kept_row *fresh = joiner_pack(joiner, arrival->rows, row);
        if (old && key->edition == joiner->edition && old->event_time > fresh->event_time)
            continue;
        key->edition = joiner->edition;
        fresh->is_late = false;
        void *tail = spate_tail_resize(task, sizeof *fresh + fresh->size);
        if (!tail)
            return SPATE_FAILED;
        memcpy(tail, fresh, sizeof *fresh + fresh->size);
    }
    return SPATE_OK;
}

/* Returns whether it is time to flush. */
static bool add_pair(struct pairs *pairs, uint32_t row, const struct kept_row *found)
{
    return (found || pairs->options->kind == JOIN_LEFT) && pairs_add(pairs, row, found, (struct place){0});
}

int table_join_execute(spate_task *task, const struct arrival *arrival)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    if (arrival->side == options->table)
        return update_table(task, arrival);
    bool is_loading = options->is_table_awaited && !joiner->has_ended[options->table];
    for (uint32_t row = 0; row < arrival->rows->rows; row++) {
        spate_select_row(task, row);
        if (is_loading && !arrival->has_null_key[row]) {
            struct table_key *key = spate_state(task, sizeof *key);
            if (timeline_add(task, &key->early, joiner_pack(joiner, arrival->rows, row)))
                return SPATE_FAILED;
            continue;
        }
        const struct kept_row *found =
            spate_state_find(task, sizeof(struct table_key)) ? table_row(task) : NULL;
        if (add_pair(&joiner->pairs, row, found) && pairs_flush(&joiner->pairs))
            return SPATE_FAILED;
    }
    return pairs_flush(&joiner->pairs);
}

/* ---- Early rows. They are read back into a batch, which is then the probe. ---- */

static void begin_early_rows(spate_task *task)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    spate_batch_unref(joiner->read_back);
    joiner->read_back = spate_batch_new_for(&options->sides[!options->table].schema, SPATE_BATCH_ROWS);
    joiner->read_back->times = spate_column_new(SPATE_TIME, SPATE_BATCH_ROWS);
    pairs_begin(&joiner->pairs, task, joiner->read_back, !options->table);
}

static int look_up_early_row(spate_task *task, const struct kept_row *early, const struct kept_row *found)
{
    struct joiner *joiner = spate_context(task);
    spate_batch *rows = joiner->read_back;
    uint32_t row = rows->rows++;
    stored_row_read(kept_row_fields(early), rows->columns, rows->width, row);
    rows->times->ints[row] = early->event_time;
    if (early->is_late)
        column_mark_late(rows->times, row);
    if (!add_pair(&joiner->pairs, row, found))
        return SPATE_OK;
    int status = pairs_flush(&joiner->pairs);
    begin_early_rows(task);
    return status;
}

static int release_early_rows(spate_task *task, void *state)
{
    const struct join_options *options = spate_options(task);
    struct table_key *key = state;
    const struct joiner *joiner = spate_context(task);
    /* A row that a whole edition has not renewed is gone from the table. */
    const struct kept_row *found =
        joiner->whole_edition && key->edition != joiner->whole_edition ? NULL : table_row(task);
    if (!found && options->kind == JOIN_INNER) {
        spate_state_delete(task);
        return SPATE_OK;
    }
    struct cursor cursor;
    for (timeline_seek(task, &key->early, INT64_MIN, &cursor); cursor.row;
         timeline_next(task, &key->early, &cursor)) {
        if (look_up_early_row(task, cursor.row, found))
            return SPATE_FAILED;
    }
    if (found)
        return timeline_drop_before(task, &key->early, &cursor);
    spate_state_delete(task);
    return SPATE_OK;
}

int table_join_on_loaded(spate_task *task)
{
    struct joiner *joiner = spate_context(task);
    begin_early_rows(task);
    return spate_state_each(task, release_early_rows) ? SPATE_FAILED : pairs_flush(&joiner->pairs);
}
