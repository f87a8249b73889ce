/* A sender notes the best n scores that it has sent for each key and pane, and drops a row that is worse than
 * all of those. The notes are the combiner's partials, so when they go out they only say how many rows were
 * dropped. */
#include "operators/top/sieve.h"

#include "engine/topology/combining.h"
#include "operators/top/contender.h"

enum {
    MAX_SIEVED_RANKS = 100
};

/* A partial is n merits, the least first. They begin as zero, which turns no row away. */
static void replace_least(uint64_t *merits, size_t count, uint64_t merit)
{
    size_t at = 0;
    for (; at + 1 < count && merits[at + 1] < merit; at++)
        merits[at] = merits[at + 1];
    merits[at] = merit;
}

static void sieve_rows(const void *untyped, const spate_batch *batch, int64_t now_ns, void **targets)
{
    (void)now_ns;
    const struct top_options *options = untyped;
    const spate_column *scores = batch->columns[options->order[0].field];
    const uint64_t flip = options->order[0].is_descending ? 0 : UINT64_MAX;
    for (uint32_t row = 0; row < batch->rows; row++) {
        uint64_t *merits = targets[row];
        if (UNLIKELY(!merits || spate_column_is_null(scores, row))) {
            targets[row] = NULL;
            continue;
        }
        uint64_t merit = number_in_order(scores, row) ^ flip;
        if (UNLIKELY(merit >= merits[0])) {
            replace_least(merits, (size_t)options->n, merit);
            targets[row] = NULL;
        }
    }
}

void sieve_plan(spate_plan *plan, const struct top_options *options)
{
    const struct window *window = &options->window;
    if (!top_begins_with_number(options) || options->n > MAX_SIEVED_RANKS ||
        !window_ignores_other_rows(window))
        return;
    plan_offer_combining(plan, &(struct combining){.bytes = (size_t)options->n * sizeof(uint64_t),
                                                   .pane_ns = window->kind == WINDOW_NONE ? 0 : window->pane,
                                                   .fold = sieve_rows});
}
