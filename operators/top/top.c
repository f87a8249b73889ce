/* top: the first n rows in some order, per key and per window. */
#include <endian.h>

#include "operators/common/stored_row.h"
#include "operators/top/panes.h"

struct span {
    int64_t start, end;
};

/* Where the score begins with a number: in this pane, a row with a higher one in order is out. */
struct gate {
    struct span pane;
    uint64_t highest;
};

struct key_state {
    struct gate gate;     /* of the pane that the key's last contender went to */
    struct panes panes;   /* without a window there is one */
    int64_t row_count;    /* for windows of rows */
    int64_t closed_start; /* that of the last window that went out, if `has_closed` */
    bool has_closed;
    bool has_news; /* without a window: the top has changed since it went out */
};

struct ranker {
    struct buffer contender;
    struct ranking ranking;
    spate_batch *row; /* a stored one, on its way out */
};

static int prepare(spate_task *task)
{
    struct ranker *ranker = spate_context(task);
    ranker->row = spate_batch_new_for(spate_output_schema(task, SPATE_DEFAULT_STREAM), 1);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct ranker *ranker = spate_context(task);
    buffer_fini(&ranker->contender);
    ranking_fini(&ranker->ranking);
    spate_batch_unref(ranker->row);
}

/* ---- Emitting ---- */

static int emit_row(spate_task *task, const struct contender *contender, int64_t rank, struct span window)
{
    const struct top_options *options = spate_options(task);
    const struct ranker *ranker = spate_context(task);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    stored_row_put(out, contender_row(contender), ranker->row->columns, options->width);
    spate_put_int(out, options->width, rank);
    bool is_timed = options->window.kind != WINDOW_NONE && options->window.kind != WINDOW_ROWS;
    if (options->has_bounds) {
        (is_timed ? spate_put_time : spate_put_int)(out, options->width + 1, window.start);
        (is_timed ? spate_put_time : spate_put_int)(out, options->width + 2, window.end);
    }
    if (is_timed)
        spate_put_event_time(out, window.end - 1);
    return spate_emit(out);
}

/* Of the panes from the first up to the window's end. */
static int emit_ranking(spate_task *task, const struct key_state *state, struct span window)
{
    const struct top_options *options = spate_options(task);
    struct ranking *ranking = &((struct ranker *)spate_context(task))->ranking;
    const struct pane *panes = top_panes_view(task, &state->panes);
    for (uint32_t i = 0; i < state->panes.count && panes[i].start < window.end; i++)
        ranking_gather(task, ranking, &panes[i].shortlist);
    ranking_settle(ranking, options);
    int status = SPATE_OK;
    for (size_t i = 0, rank = 1; i < ranking->count && status == SPATE_OK; i++) {
        if (i > 0 && !(options->keeps_ties &&
                       contender_compare_scores(options, ranking->items[i - 1], ranking->items[i]) == 0))
            rank = i + 1;
        status = emit_row(task, ranking->items[i], (int64_t)rank, window);
    }
    ranking->count = 0;
    return status;
}

static int emit_news(spate_task *task, void *untyped)
{
    struct key_state *state = untyped;
    bool has_news = state->has_news;
    state->has_news = false;
    return has_news ? emit_ranking(task, state, (struct span){0, 1}) : SPATE_OK;
}

/* ---- Windows ---- */

/* The first that has rows and has not gone out. There must be a pane. */
static struct span next_window(spate_task *task, const struct key_state *state)
{
    const struct window *window = &((const struct top_options *)spate_options(task))->window;
    const struct pane *first = top_panes_view(task, &state->panes);
    if (window->kind == WINDOW_SESSION)
        return (struct span){first->start, first->end};
    int64_t start = window_floor(window_add(first->start, window->every - window->length), window->every);
    if (window->kind == WINDOW_ROWS)
        start = MAX_OF(start, 0);
    if (state->has_closed && start <= state->closed_start)
        start = window_add(state->closed_start, window->every);
    return (struct span){start, window_add(start, window->length)};
}

static int close_windows(spate_task *task, struct key_state *state, int64_t until)
{
    const struct top_options *options = spate_options(task);
    for (struct span window; state->panes.count && (window = next_window(task, state)).end <= until;) {
        state->has_closed = true;
        state->closed_start = window.start;
        if (options->window.kind == WINDOW_ROWS) /* as in aggregate, one that is not full ends early */
            window.end = MIN_OF(window.end, state->row_count);
        if (emit_ranking(task, state, window) ||
            top_panes_drop_before(task, &state->panes, window_add(window.start, options->window.every)))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* Where the row belongs. It is empty if that is between two windows. */
static struct span pane_of_row(spate_task *task, struct key_state *state, const spate_tuple *tuple)
{
    const struct window *window = &((const struct top_options *)spate_options(task))->window;
    if (window->kind == WINDOW_NONE)
        return (struct span){0, 1};
    int64_t time = window->kind == WINDOW_ROWS ? state->row_count++ : spate_event_time(tuple);
    time = MIN_OF(time, INT64_MAX - 2);
    if (window->kind == WINDOW_SESSION)
        return (struct span){time, window_add(time, window->length)};
    /* A clock that was set back must not reopen a window. */
    if (state->has_closed)
        time = MAX_OF(time, window_add(state->closed_start, window->length));
    if (time >= window_add(window_floor(time, window->every), window->length))
        return (struct span){0};
    int64_t start = window_floor(time, window->pane);
    return (struct span){start, window_add(start, window->pane)};
}

/* ---- Adding rows ---- */

/* The row's rank as things stand, or 1 where nothing depends on that. */
static int64_t rank_if_needed(spate_task *task, const struct key_state *state, const struct pane *pane,
                              const struct contender *contender)
{
    const struct top_options *options = spate_options(task);
    bool is_needed = options->emit == TOP_EMIT_EACH || (options->emit == TOP_EMIT_EVERY && !state->has_news);
    return is_needed ? shortlist_rank(task, &pane->shortlist, contender) : 1;
}

/* A score is a byte that is 1 for a null, and then the value. */
static void set_gate(struct key_state *state, const struct pane *pane)
{
    if (!pane->shortlist.kept || pane->shortlist.bar[0])
        return;
    uint64_t number;
    memcpy(&number, pane->shortlist.bar + 1, sizeof number);
    state->gate = (struct gate){{pane->start, pane->end}, be64toh(number)};
}

static int add_to_pane(spate_task *task, struct key_state *state, uint32_t index, const spate_tuple *tuple)
{
    const struct top_options *options = spate_options(task);
    struct ranker *ranker = spate_context(task);
    struct pane pane = top_panes_view(task, &state->panes)[index];
    set_gate(state, &pane);
    const struct contender *contender =
        contender_begin(&ranker->contender, options, tuple->batch, tuple->row);
    if (shortlist_excludes(task, &pane.shortlist, contender))
        return SPATE_OK;
    contender = contender_complete(&ranker->contender, options, tuple->batch, tuple->row);
    int64_t rank = rank_if_needed(task, state, &pane, contender);
    if (rank > options->n)
        return SPATE_OK;
    if (shortlist_add(task, &pane.shortlist, contender, &ranker->ranking) ||
        top_panes_store(task, &state->panes, index, pane))
        return SPATE_FAILED;
    if (options->emit == TOP_EMIT_EACH)
        return emit_row(task, contender, rank, (struct span){0});
    if (options->emit == TOP_EMIT_EVERY && !state->has_news)
        spate_timer_set(
            task, SPATE_PROCESSING_TIME,
            window_add(window_floor(spate_now(task), options->interval_ns), options->interval_ns));
    state->has_news = true;
    return SPATE_OK;
}

static int add_row(spate_task *task, const spate_tuple *tuple)
{
    const struct top_options *options = spate_options(task);
    struct ranker *ranker = spate_context(task);
    struct key_state *state = spate_state(task, sizeof *state);
    struct span span = pane_of_row(task, state, tuple);
    uint32_t index = 0, earlier_count = state->panes.count;
    if (span.start < span.end &&
        (top_panes_cover(task, &state->panes, span.start, span.end, &ranker->ranking, &index) ||
         add_to_pane(task, state, index, tuple)))
        return SPATE_FAILED;
    if (options->window.kind == WINDOW_ROWS)
        return close_windows(task, state, state->row_count);
    /* A session that grows keeps its timer, which then finds it open and is set again. */
    if (state->panes.count == 0)
        spate_state_delete(task);
    else if (options->emit == TOP_EMIT_WINDOW && index == 0 && state->panes.count > earlier_count)
        spate_timer_set(task, options->window.clock, next_window(task, state).end);
    return SPATE_OK;
}

/* A row that is turned away must need nothing else done, and no row may delete its key. */
static bool can_use_gates(const struct top_options *options, const spate_column *scores)
{
    const struct window *window = &options->window;
    return top_begins_with_number(options) && !scores->validity && window_ignores_other_rows(window) &&
           window->every <= window->length;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct top_options *options = spate_options(task);
    const spate_column *scores = batch->columns[options->order[0].field];
    const int64_t *times = options->window.kind != WINDOW_NONE && batch->times ? batch->times->ints : NULL;
    const uint64_t flip = options->order[0].is_descending ? UINT64_MAX : 0;
    void *const *states = NULL;
    if (can_use_gates(options, scores) && !(states = spate_state_batch(task, sizeof(struct key_state))))
        return SPATE_FAILED;
    for (uint32_t row = 0; row < batch->rows; row++) {
        const struct gate *gate = states ? &((const struct key_state *)states[row])->gate : NULL;
        int64_t time = times ? times[row] : 0;
        if (gate && time >= gate->pane.start && time < gate->pane.end &&
            (number_in_order(scores, row) ^ flip) > gate->highest)
            continue;
        spate_select_row(task, row);
        if (add_row(task, &(spate_tuple){batch, row, task}))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    const struct top_options *options = spate_options(task);
    struct key_state *state = spate_state(task, sizeof *state);
    if (options->emit != TOP_EMIT_WINDOW)
        return emit_news(task, state);
    if (close_windows(task, state, time))
        return SPATE_FAILED;
    if (state->panes.count)
        spate_timer_set(task, clock, next_window(task, state).end);
    else
        spate_state_delete(task);
    return SPATE_OK;
}

static int close_all_windows(spate_task *task, void *state)
{
    return close_windows(task, state, INT64_MAX);
}

static int finish(spate_task *task)
{
    const struct top_options *options = spate_options(task);
    return spate_state_each(task, options->emit == TOP_EMIT_WINDOW ? close_all_windows : emit_news);
}

/* Version 0 had no gate. */
static int migrate(spate_task *task, uint32_t old_version, spate_string old_state, spate_string old_tail)
{
    (void)old_tail;
    const size_t start = offsetof(struct key_state, panes);
    if (old_version != 0 || old_state.size != sizeof(struct key_state) - start)
        return spate_fail(task, "it cannot read %zu bytes of state of version %u", old_state.size,
                          old_version);
    memcpy((char *)spate_state(task, sizeof(struct key_state)) + start, old_state.data, old_state.size);
    return SPATE_OK;
}

SPATE_BOLT(top, .summary = "The first n rows in some order, per key and window",
           .emits = "its input, then `rank`, from 1", .options = top_option_table,
           .options_size = sizeof(struct top_options), .context_size = sizeof(struct ranker),
           .plan = top_plan, .prepare = prepare, .cleanup = cleanup, .execute_batch = execute_batch,
           .on_timer = on_timer, .finish = finish, .state_version = 1, .migrate = migrate);
