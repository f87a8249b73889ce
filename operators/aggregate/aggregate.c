#include "engine/data/batch.h"
#include "operators/aggregate/options.h"
#include "operators/common/expressions.h"

struct aggregator {
    spate_column *arguments[SPATE_MAX_FIELDS]; /* by aggregate */
    uint16_t good_rows[SPATE_BATCH_ROWS];
    void *good_states[SPATE_BATCH_ROWS];
    bool has_emitted;
};

/* Some rows of the callback's batch, with their arguments evaluated. */
struct rows {
    const spate_batch *batch;
    void *const *states;
    spate_column **arguments;

    /* Where they are in the callback's batch: at `base` plus their number, or plus their entry in `picked`.
     */
    uint32_t base;
    const uint16_t *picked;
};

static void select_key(spate_task *task, const struct rows *rows, uint32_t row)
{
    spate_select_row(task, rows->base + (rows->picked ? rows->picked[row] : row));
}

/* ---- Adding rows ---- */

/* `running`, if not NULL, has a column for each aggregate, whose first row is `running_base`. */
static int fold_range(spate_task *task, const struct rows *rows, uint32_t first, uint32_t end,
                      spate_column *const *running, uint32_t running_base)
{
    const struct aggregate_options *options = spate_options(task);
    for (uint32_t i = 0; i < options->count; i++) {
        struct fold fold = {.task = task,
                            .aggregate = &options->aggregates[i],
                            .argument = rows->arguments[i],
                            .has_nulls = rows->arguments[i] && rows->arguments[i]->validity,
                            .blocks = rows->states,
                            .first = first,
                            .end = end,
                            .running = running ? running[i] : NULL,
                            .running_base = running_base};
        if (fold.aggregate->function->update(&fold) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* Adds the rows from `first` on, and sets `end` to where it stopped. That is early only when running results
 * have filled a batch, as one long text that is repeated for many rows would. */
static int fold_from(spate_task *task, const struct rows *rows, uint32_t first, spate_column *const *running,
                     uint32_t *end)
{
    const struct aggregate_options *options = spate_options(task);
    if (!options->owns_blocks) {
        *end = rows->batch->rows;
        return fold_range(task, rows, first, *end, running, first);
    }
    size_t bytes = 0;
    for (*end = first; *end < rows->batch->rows && bytes <= SPATE_BATCH_BYTES; ++*end) {
        select_key(task, rows, *end);
        if (fold_range(task, rows, *end, *end + 1, running, first) != SPATE_OK)
            return SPATE_FAILED;
        bytes = 0;
        for (uint32_t i = 0; running && i < options->count; i++)
            bytes += column_text_bytes(running[i], *end + 1 - first);
    }
    return SPATE_OK;
}

static spate_column *share_rows(const spate_batch *batch, const spate_column *column, uint32_t first,
                                uint32_t count)
{
    return count == batch->rows ? spate_column_ref(column) : column_slice(column, first, count);
}

static int add_and_emit(spate_task *task, const struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    const uint32_t *key_fields = options->key_fields[spate_input(task)];
    const spate_batch *input = rows->batch;
    for (uint32_t first = 0, end; first < input->rows; first = end) {
        spate_batch *output = spate_batch_new(options->key_count + options->count, 0);
        spate_column **running = output->columns + options->key_count;
        for (uint32_t i = 0; i < options->count; i++)
            running[i] = spate_column_new(options->aggregates[i].type, input->rows - first);
        if (fold_from(task, rows, first, running, &end) != SPATE_OK) {
            spate_batch_unref(output);
            return SPATE_FAILED;
        }
        output->rows = end - first;
        for (uint32_t i = 0; i < options->key_count; i++)
            output->columns[i] = share_rows(input, input->columns[key_fields[i]], first, output->rows);
        output->times = share_rows(input, input->times, first, output->rows);
        if (spate_emit_batch(task, SPATE_DEFAULT_STREAM, output) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* A timer per key with news, not a tick, so that quiet keys cost nothing and a due result moves with its key.
 */
static int add_for_later(spate_task *task, const struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    bool is_timed = options->emit == EMIT_EVERY;
    int64_t due = is_timed ? (spate_now(task) / options->interval_ns + 1) * options->interval_ns : 0;
    for (uint32_t row = 0; row < rows->batch->rows; row++) {
        struct key_header *header = rows->states[row];
        if (is_timed && !header->has_news) {
            select_key(task, rows, row);
            spate_timer_set(task, SPATE_PROCESSING_TIME, due);
        }
        header->has_news = true;
    }
    uint32_t end;
    return fold_from(task, rows, 0, NULL, &end);
}

static int add_rows(spate_task *task, const struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    return options->emit == EMIT_EACH ? add_and_emit(task, rows) : add_for_later(task, rows);
}

/* A row for which any argument failed counts in no result. */
static int add_good_rows(spate_task *task, struct rows rows, const struct expr_run *run)
{
    if (reject_failed_rows(task, rows.batch, run) != SPATE_OK)
        return SPATE_FAILED;
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    uint32_t count = expr_good_rows(run, rows.batch->rows, aggregator->good_rows);
    for (uint32_t i = 0; i < count; i++)
        aggregator->good_states[i] = rows.states[aggregator->good_rows[i]];
    for (uint32_t i = 0; i < options->count; i++) {
        spate_column *all = rows.arguments[i];
        rows.arguments[i] = spate_column_take(all, aggregator->good_rows, count);
        spate_column_unref(all);
    }
    spate_batch *good = spate_batch_take(rows.batch, aggregator->good_rows, count);
    rows.batch = good;
    rows.states = aggregator->good_states;
    rows.picked = aggregator->good_rows;
    int status = add_rows(task, &rows);
    spate_batch_unref(good);
    return status;
}

/* `batch` is the callback's, or its part from row `base` on. */
static int evaluate_and_add(spate_task *task, const spate_batch *batch, void *const *states, uint32_t base)
{
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    struct rows rows = {
        .batch = batch, .states = states + base, .arguments = aggregator->arguments, .base = base};
    struct expr_run run = {.now = spate_now(task)};
    for (uint32_t i = 0; i < options->count; i++) {
        const struct expr_call *call = &options->aggregates[i].call;
        rows.arguments[i] = call->argument_count ? expr_evaluate(call->arguments[0], batch, &run) : NULL;
    }
    bool needs_halving = run.too_large && batch->rows > 1;
    int status = SPATE_OK;
    if (!needs_halving)
        status = run.failed_count ? add_good_rows(task, rows, &run) : add_rows(task, &rows);
    for (uint32_t i = 0; i < options->count; i++)
        spate_column_unref(rows.arguments[i]);
    expr_run_fini(&run);

    uint32_t bounds[] = {0, batch->rows / 2, batch->rows};
    for (int half = 0; needs_halving && half < 2 && status == SPATE_OK; half++) {
        spate_batch *part = spate_batch_slice(batch, bounds[half], bounds[half + 1] - bounds[half]);
        status = evaluate_and_add(task, part, states, base + bounds[half]);
        spate_batch_unref(part);
    }
    return status;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct aggregate_options *options = spate_options(task);
    void *const *states = spate_state_batch(task, options->state_bytes);
    return states ? evaluate_and_add(task, batch, states, 0) : SPATE_FAILED;
}

/* ---- Results that come later ---- */

static void put_value(spate_row *row, uint32_t field, spate_type type, struct aggregate_value value)
{
    if (value.is_null)
        spate_put_null(row, field);
    else if (type == SPATE_INT)
        spate_put_int(row, field, value.integer);
    else if (type == SPATE_FLOAT)
        spate_put_float(row, field, value.real);
    else if (type == SPATE_BOOL)
        spate_put_bool(row, field, value.integer);
    else if (type == SPATE_TIME)
        spate_put_time(row, field, value.integer);
    else
        spate_put_string(row, field, value.text);
}

static int emit_results(spate_task *task, const void *state)
{
    const struct aggregate_options *options = spate_options(task);
    spate_row *row = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    if (options->key_count > 0)
        spate_put_key(row, 0);
    for (uint32_t i = 0; i < options->count; i++) {
        const struct aggregate *aggregate = &options->aggregates[i];
        struct aggregate_value value;
        if (aggregate->function->result(task, aggregate, (const char *)state + aggregate->offset, &value) !=
            SPATE_OK)
            return SPATE_FAILED;
        put_value(row, options->key_count + i, aggregate->type, value);
    }
    return spate_emit(row);
}

static int emit_news(spate_task *task, void *state)
{
    struct key_header *header = state;
    if (!header->has_news)
        return SPATE_OK;
    header->has_news = false;
    struct aggregator *aggregator = spate_context(task);
    aggregator->has_emitted = true;
    return emit_results(task, state);
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock, (void)time;
    const struct aggregate_options *options = spate_options(task);
    return emit_news(task, spate_state(task, options->state_bytes));
}

static int finish(spate_task *task)
{
    const struct aggregate_options *options = spate_options(task);
    const struct aggregator *aggregator = spate_context(task);
    if (options->emit == EMIT_EACH)
        return SPATE_OK;
    if (spate_state_each(task, emit_news) != SPATE_OK)
        return SPATE_FAILED;
    /* As in SQL, the one group of an aggregate without keys exists even if it has no rows. */
    if (options->emit == EMIT_END && options->key_count == 0 && !aggregator->has_emitted)
        return emit_results(task, options->empty_state);
    return SPATE_OK;
}

SPATE_BOLT(aggregate, .summary = "Counts, sums and other running results per key",
           .emits = "the key, then the fields of 'compute'", .options = aggregate_option_table,
           .options_size = sizeof(struct aggregate_options), .context_size = sizeof(struct aggregator),
           .plan = aggregate_plan, .release = aggregate_release, .execute_batch = execute_batch,
           .on_timer = on_timer, .finish = finish);
