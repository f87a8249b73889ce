#include <string.h>

#include "engine/data/batch.h"
#include "operators/aggregate/combine.h"
#include "operators/aggregate/sealed_sums.h"
#include "operators/aggregate/windows.h"
#include "operators/common/expressions.h"

struct aggregator {
    spate_column *arguments[SPATE_MAX_FIELDS]; /* by aggregate */
    uint16_t good_rows[SPATE_BATCH_ROWS];
    void *good_states[SPATE_BATCH_ROWS];
    bool has_emitted;
    struct windows windows;
    struct sealed_sums sealed_sums;
};

struct sealed_sums *aggregate_sealed_sums(spate_task *task)
{
    return &((struct aggregator *)spate_context(task))->sealed_sums;
}

/* ---- Results without a window ---- */

/* Adds the rows from `first` to `*end`, and lowers `*end` if the running results fill a batch, as one long
 * text that is repeated for many rows would. */
static int fold_running(spate_task *task, const struct rows *rows, uint32_t first,
                        spate_column *const *running, uint32_t *end)
{
    const struct aggregate_options *options = spate_options(task);
    if (!options->owns_blocks)
        return accumulators_fold(task, rows, first, *end, running, first);
    for (uint32_t row = first; row < *end; row++) {
        if (accumulators_fold(task, rows, row, row + 1, running, first) != SPATE_OK)
            return SPATE_FAILED;
        size_t bytes = 0;
        for (uint32_t i = 0; i < options->count; i++)
            bytes += column_text_bytes(running[i], row + 1 - first);
        if (bytes > SPATE_BATCH_BYTES)
            *end = row + 1;
    }
    return SPATE_OK;
}

static spate_column *share_rows(const spate_batch *batch, const spate_column *column, uint32_t first,
                                uint32_t count)
{
    return count == batch->rows ? spate_column_ref(column) : column_slice(column, first, count);
}

static int add_and_emit(spate_task *task, const struct rows *rows, uint32_t first, uint32_t limit)
{
    const struct aggregate_options *options = spate_options(task);
    const uint32_t *key_fields = options->key_fields[spate_input(task)];
    const spate_batch *input = rows->batch;
    for (uint32_t end = limit; first < limit; first = end, end = limit) {
        spate_batch *output = spate_batch_new(options->key_count + options->count, 0);
        spate_column **running = output->columns + options->key_count;
        for (uint32_t i = 0; i < options->count; i++)
            running[i] = spate_column_new(options->aggregates[i].type, limit - first);
        if (fold_running(task, rows, first, running, &end) != SPATE_OK) {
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
static int add_for_later(spate_task *task, const struct rows *rows, uint32_t first, uint32_t end)
{
    const struct aggregate_options *options = spate_options(task);
    bool is_timed = options->emit == EMIT_EVERY;
    int64_t due = is_timed ? (spate_now(task) / options->interval_ns + 1) * options->interval_ns : 0;
    for (uint32_t row = first; row < end; row++) {
        struct key_header *header = rows->states[row];
        if (is_timed && !header->has_news) {
            select_key(task, rows, row);
            spate_timer_set(task, SPATE_PROCESSING_TIME, due);
        }
        header->has_news = true;
    }
    return accumulators_fold(task, rows, first, end, NULL, 0);
}

static int emit_news(spate_task *task, void *state, int64_t event_time)
{
    struct key_header *header = state;
    if (!header->has_news)
        return SPATE_OK;
    header->has_news = false;
    struct aggregator *aggregator = spate_context(task);
    aggregator->has_emitted = true;
    return accumulators_emit(task, state, NULL, event_time);
}

/* ---- With or without one ---- */

static int add_range(spate_task *task, const struct rows *rows, uint32_t first, uint32_t end)
{
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    if (options->window.kind != WINDOW_NONE)
        return windows_add(&aggregator->windows, rows, first, end);
    return options->emit == EMIT_EACH ? add_and_emit(task, rows, first, end)
                                      : add_for_later(task, rows, first, end);
}

/* Emits what the current key still owes. */
static int settle(spate_task *task, void *state, int64_t event_time)
{
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    if (options->window.kind != WINDOW_NONE)
        return windows_close_all(&aggregator->windows, state, event_time);
    return options->emit == EMIT_EACH ? SPATE_OK : emit_news(task, state, event_time);
}

static struct key_expiry *expiry_of(const struct aggregate_options *options, void *state)
{
    return (struct key_expiry *)((char *)state + options->expiry_offset);
}

/* A row that comes after its key's time is up starts it afresh, whether or not the timer has fired yet, so
 * that results do not depend on batches. The timer is not moved for each row, only when it proves early. */
static int add_expiring_rows(spate_task *task, const struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    const spate_column *times = options->window.clock == SPATE_EVENT_TIME ? rows->batch->times : NULL;
    int64_t now = times ? spate_watermark(task) : spate_now(task);
    uint32_t first = 0;
    for (uint32_t row = 0; row < rows->batch->rows; row++) {
        struct key_expiry *expiry = expiry_of(options, rows->states[row]);
        int64_t time = times ? MAX_OF(times->ints[row], now) : now;
        if (expiry->is_set && time >= expiry->time) {
            if (add_range(task, rows, first, row) != SPATE_OK)
                return SPATE_FAILED;
            first = row;
            select_key(task, rows, row);
            if (settle(task, rows->states[row], expiry->time) != SPATE_OK)
                return SPATE_FAILED;
            accumulators_release(task, rows->states[row]);
            memset(rows->states[row], 0, options->state_bytes);
        }
        time = window_add(time, options->ttl_ns);
        if (!expiry->is_set) {
            select_key(task, rows, row);
            spate_timer_set(task, options->window.clock, time);
        }
        if (!expiry->is_set || time > expiry->time)
            *expiry = (struct key_expiry){.time = time, .is_set = true};
    }
    return add_range(task, rows, first, rows->batch->rows);
}

static int add_rows(spate_task *task, struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    if (window_is_timed(&options->window) && options->window.clock == SPATE_EVENT_TIME)
        rows->times = rows->batch->times->ints;
    return options->ttl_ns ? add_expiring_rows(task, rows) : add_range(task, rows, 0, rows->batch->rows);
}

/* A key that only rejected rows have had would stay for ever, so it gets a timer that finds it empty. */
static void sweep_unused_keys(spate_task *task, const struct rows *rows)
{
    const struct aggregate_options *options = spate_options(task);
    if (!options->ttl_ns && !window_is_timed(&options->window))
        return;
    for (uint32_t row = 0; row < rows->batch->rows; row++) {
        if (memcmp(rows->states[row], options->empty_state, options->state_bytes) != 0)
            continue;
        select_key(task, rows, row);
        spate_timer_set(task, options->window.clock,
                        options->window.clock == SPATE_EVENT_TIME ? spate_watermark(task) : spate_now(task));
    }
}

/* A row for which any argument failed counts in no result. */
static int add_good_rows(spate_task *task, struct rows rows, const struct expr_run *run)
{
    if (reject_failed_rows(task, rows.batch, run) != SPATE_OK)
        return SPATE_FAILED;
    sweep_unused_keys(task, &rows);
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

int aggregate_add_partials(spate_task *task, const spate_batch *batch, const char *partials)
{
    const struct aggregate_options *options = spate_options(task);
    struct rows rows = {
        .batch = batch, .states = spate_state_batch(task, options->state_bytes), .partials = partials};
    return rows.states ? add_rows(task, &rows) : SPATE_FAILED;
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    void *state = spate_state(task, options->state_bytes);
    if (window_is_timed(&options->window))
        return windows_on_timer(&aggregator->windows, state, time);
    if (options->emit == EMIT_EVERY && clock == SPATE_PROCESSING_TIME &&
        emit_news(task, state, INHERITED_TIME) != SPATE_OK)
        return SPATE_FAILED;
    if (!options->ttl_ns || clock != options->window.clock)
        return SPATE_OK;
    const struct key_expiry *expiry = expiry_of(options, state);
    if (expiry->is_set && time < expiry->time) {
        spate_timer_set(task, clock, expiry->time);
        return SPATE_OK;
    }
    int status = settle(task, state, INHERITED_TIME);
    spate_state_delete(task);
    return status;
}

static int finish_key(spate_task *task, void *state)
{
    const struct aggregate_options *options = spate_options(task);
    int status = settle(task, state, INHERITED_TIME);
    if (options->window.kind != WINDOW_NONE)
        spate_state_delete(task);
    return status;
}

static int finish(spate_task *task)
{
    const struct aggregate_options *options = spate_options(task);
    const struct aggregator *aggregator = spate_context(task);
    if (options->emit == EMIT_EACH)
        return SPATE_OK;
    if (spate_state_each(task, finish_key) != SPATE_OK)
        return SPATE_FAILED;
    /* As in SQL, the one group of an aggregate without keys exists even if it has no rows. */
    if (options->emit == EMIT_END && options->key_count == 0 && !options->ttl_ns && !aggregator->has_emitted)
        return accumulators_emit(task, options->empty_state, NULL, INHERITED_TIME);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct aggregate_options *options = spate_options(task);
    struct aggregator *aggregator = spate_context(task);
    if (options->window.kind != WINDOW_NONE)
        windows_init(&aggregator->windows, task);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct aggregator *aggregator = spate_context(task);
    windows_fini(&aggregator->windows);
    sealed_sums_fini(&aggregator->sealed_sums);
}

SPATE_BOLT(aggregate, .summary = "Counts, sums and other results per key, running or in windows",
           .emits = "the key, window_start and window_end with a window, then the fields of 'compute'",
           .options = aggregate_option_table, .options_size = sizeof(struct aggregate_options),
           .context_size = sizeof(struct aggregator), .plan = aggregate_plan, .release = aggregate_release,
           .prepare = prepare, .cleanup = cleanup, .execute_batch = execute_batch, .on_timer = on_timer,
           .finish = finish);
