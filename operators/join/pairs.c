#include "operators/join/pairs.h"

#include "engine/data/batch.h"
#include "operators/common/stored_row.h"

enum {
    MAX_PAIRS = SPATE_BATCH_ROWS - 1 /* which leaves room for a row of nulls */
};

void pairs_begin(struct pairs *pairs, spate_task *task, const spate_batch *probe, uint32_t probe_side)
{
    pairs->task = task;
    pairs->options = spate_options(task);
    pairs->probe = probe;
    pairs->probe_side = probe_side;
    memset(pairs->has_matched, 0, probe->rows);
}

void pairs_fini(struct pairs *pairs)
{
    spate_batch_unref(pairs->batch);
    pairs->batch = NULL;
    pairs->bytes = 0;
}

static const struct side *kept_side(const struct pairs *pairs)
{
    return &pairs->options->sides[!pairs->probe_side];
}

/* ---- Collecting ---- */

static void begin_batch(struct pairs *pairs)
{
    const struct side *side = kept_side(pairs);
    pairs->batch = spate_batch_new(spate_output_schema(pairs->task, SPATE_DEFAULT_STREAM)->count, 0);
    for (uint32_t i = 0; i < side->schema.count; i++)
        pairs->batch->columns[side->first_output + i] =
            spate_column_new(side->schema.fields[i].type, SPATE_BATCH_ROWS);
    if (spate_output_has_times(pairs->task, SPATE_DEFAULT_STREAM))
        pairs->batch->times = spate_column_new(SPATE_TIME, SPATE_BATCH_ROWS);
}

static void set_kept_fields(struct pairs *pairs, uint32_t pair, const struct kept_row *kept)
{
    const struct side *side = kept_side(pairs);
    spate_column *const *columns = pairs->batch->columns + side->first_output;
    if (kept)
        stored_row_read(kept_row_fields(kept), columns, side->schema.count, pair);
    for (uint32_t i = 0; !kept && i < side->schema.count; i++)
        spate_column_set_null(columns[i], pair);
}

static void set_time(struct pairs *pairs, uint32_t pair, const struct kept_row *kept)
{
    const spate_column *own = pairs->probe->times;
    uint32_t row = pairs->probe_rows[pair];
    spate_column *times = pairs->batch->times;
    times->ints[pair] = kept ? MAX_OF(own->ints[row], kept->event_time) : own->ints[row];
    if (spate_column_is_null(own, row) || (kept && kept->is_late))
        column_mark_late(times, pair);
}

static size_t text_bytes(const spate_batch *batch, uint32_t row)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < batch->width; i++) {
        if (spate_type_has_text(batch->columns[i]->type))
            bytes += spate_column_string(batch->columns[i], row).size;
    }
    return bytes;
}

bool pairs_add(struct pairs *pairs, uint32_t probe_row, const struct kept_row *kept, struct place mark)
{
    if (!pairs->batch)
        begin_batch(pairs);
    uint32_t pair = pairs->batch->rows++;
    pairs->probe_rows[pair] = (uint16_t)probe_row;
    pairs->is_alone[pair] = !kept;
    pairs->marks[pair] = mark;
    set_kept_fields(pairs, pair, kept);
    if (pairs->batch->times)
        set_time(pairs, pair, kept);
    pairs->bytes += text_bytes(pairs->probe, probe_row) + (kept ? kept->size : 0);
    return pairs->batch->rows == MAX_PAIRS || pairs->bytes >= SPATE_BATCH_BYTES;
}

/* ---- Testing and emitting ---- */

/* Adds the probe's fields that the pairs lack. Given a `reader`, only those that it reads: the others are
 * needed for matches alone. */
static void take_probe_fields(struct pairs *pairs, const struct expr *reader)
{
    spate_batch *batch = pairs->batch;
    uint32_t first = pairs->options->sides[pairs->probe_side].first_output;
    for (uint32_t i = 0; i < pairs->probe->width; i++) {
        if (!batch->columns[first + i] && (!reader || expr_reads_field(reader, first + i)))
            batch->columns[first + i] =
                spate_column_take(pairs->probe->columns[i], pairs->probe_rows, batch->rows);
    }
}

/* `batch` holds the pairs from `first` on. One for which `where` fails is rejected, and does not match. */
static int test_pairs(struct pairs *pairs, const spate_batch *batch, uint32_t first, bool *is_match)
{
    struct expr_run run = {.now = spate_now(pairs->task), .expects_other_keys = true};
    take_probe_fields(pairs, pairs->options->condition);
    spate_column *results = expr_evaluate(pairs->options->condition, batch, &run);
    if (run.failed_count > 0)
        take_probe_fields(pairs, NULL);
    bool needs_halving = run.too_large && batch->rows > 1;
    int status = SPATE_OK;
    for (uint32_t row = 0; !needs_halving && row < batch->rows && status == SPATE_OK; row++) {
        bool has_failed = expr_row_failed(&run, row);
        is_match[first + row] = !has_failed && !spate_column_is_null(results, row) && results->bools[row];
        if (has_failed && !pairs->is_alone[first + row])
            status = spate_reject(&(spate_tuple){batch, row, pairs->task}, "%s", run.reasons[row]);
    }
    spate_column_unref(results);
    expr_run_fini(&run);

    const uint32_t bounds[] = {0, batch->rows / 2, batch->rows};
    for (int half = 0; needs_halving && half < 2 && status == SPATE_OK; half++) {
        spate_batch *part = spate_batch_slice(batch, bounds[half], bounds[half + 1] - bounds[half]);
        status = test_pairs(pairs, part, first + bounds[half], is_match);
        spate_batch_unref(part);
    }
    return status;
}

static int note_matches(struct pairs *pairs, const uint16_t *matches, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t pair = matches[i];
        pairs->has_matched[pairs->probe_rows[pair]] = true;
        if (pairs->marks[pair].page == 0)
            continue;
        spate_select_row(pairs->task, pairs->probe_rows[pair]);
        if (timeline_mark_matched(pairs->task, pairs->marks[pair]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* A row has one partner at most in a table, so it is known to be unmatched at once, and keeps its place. */
static void blank_mismatches(struct pairs *pairs, const bool *is_match)
{
    spate_batch *batch = pairs->batch;
    uint16_t rows[SPATE_BATCH_ROWS];
    set_kept_fields(pairs, batch->rows, NULL);
    for (uint32_t pair = 0; pair < batch->rows; pair++) {
        rows[pair] = (uint16_t)(is_match[pair] ? pair : batch->rows);
        if (!is_match[pair] && batch->times)
            set_time(pairs, pair, NULL);
    }
    for (uint32_t i = kept_side(pairs)->first_output; i < batch->width; i++) {
        spate_column *whole = batch->columns[i];
        batch->columns[i] = spate_column_take(whole, rows, batch->rows);
        spate_column_unref(whole);
    }
}

static void keep_pairs(struct pairs *pairs, const uint16_t *kept, uint32_t count)
{
    spate_batch *all = pairs->batch;
    pairs->batch = spate_batch_take(all, kept, count);
    spate_batch_unref(all);
    for (uint32_t i = 0; i < count; i++)
        pairs->probe_rows[i] = pairs->probe_rows[kept[i]];
}

static int emit_matches(struct pairs *pairs)
{
    const struct join_options *options = pairs->options;
    spate_batch *batch = pairs->batch;
    bool is_match[SPATE_BATCH_ROWS];
    memset(is_match, true, batch->rows);
    if (options->condition && test_pairs(pairs, batch, 0, is_match))
        return SPATE_FAILED;
    uint16_t matches[SPATE_BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t pair = 0; pair < batch->rows; pair++) {
        matches[count] = (uint16_t)pair;
        count += is_match[pair];
    }
    if (options->kind == JOIN_LEFT && options->method != JOIN_TABLE) {
        if (note_matches(pairs, matches, count))
            return SPATE_FAILED;
    } else if (options->kind == JOIN_LEFT && count < batch->rows) {
        blank_mismatches(pairs, is_match);
        count = batch->rows;
    }
    if (count == 0)
        return SPATE_OK;
    if (count < batch->rows)
        keep_pairs(pairs, matches, count);
    take_probe_fields(pairs, NULL);
    return spate_emit_batch(pairs->task, SPATE_DEFAULT_STREAM, spate_batch_ref(pairs->batch));
}

int pairs_flush(struct pairs *pairs)
{
    if (!pairs->batch)
        return SPATE_OK;
    int status = emit_matches(pairs);
    pairs_fini(pairs);
    return status;
}
