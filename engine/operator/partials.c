/* A chain's part in combining: the combiners at its exits, and the partials that come to its first member. */
#include "engine/operator/combiner.h"
#include "engine/operator/instance.h"

void combiners_init(struct chain *chain)
{
    chain->combiners = memory_new(chain->exit_count, sizeof *chain->combiners);
    for (uint32_t exit = 0; exit < chain->exit_count; exit++)
        chain->combiners[exit] = combiner_new(&chain->config, chain->exits[exit], exit);
}

void combiners_fini(struct chain *chain)
{
    for (uint32_t exit = 0; exit < chain->exit_count; exit++)
        combiner_free(chain->combiners[exit]);
    free(chain->combiners);
}

int combiners_flush(struct chain *chain)
{
    for (uint32_t exit = 0; exit < chain->exit_count; exit++) {
        if (chain->combiners[exit] && !combiner_flush(chain->combiners[exit]))
            return chain_stopped(chain);
    }
    return SPATE_OK;
}

int combiners_advance_one(struct chain *chain, uint32_t exit, int64_t watermark)
{
    struct combiner *combiner = chain->combiners[exit];
    return !combiner || combiner_advance(combiner, watermark) ? SPATE_OK : chain_stopped(chain);
}

void combiners_restore(struct chain *chain, const Spate__Checkpoint *checkpoint)
{
    for (uint32_t exit = 0; exit < chain->exit_count; exit++) {
        const Spate__Checkpoint__Operator *saved = checkpoint->operators[chain->exits[exit].operator_index];
        if (saved && saved->has_watermark)
            combiners_advance_one(chain, exit, saved->watermark);
    }
}

int partials_admit(spate_task *task, const spate_batch *batch)
{
    spate_column *const *extra = batch->columns + batch->width - PARTIAL_EXTRA_FIELDS;
    const struct combining *combining = &task->plan->combining;
    uint64_t rows = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (extra[PARTIAL_ACCUMULATORS]->offsets[row + 1] != (row + 1) * combining->bytes)
            return spate_fail(task, "it was sent a partial result of the wrong size");
        /* Senders see to it that this never happens. Starting again would lose nothing. */
        if (combining->pane_ns && spate_is_late(task, batch, row))
            return spate_fail(task, "it was sent a partial result after time had passed it");
        rows += (uint64_t)extra[PARTIAL_ROWS]->ints[row];
    }
    counter_add(&task->rows_in, rows);
    return SPATE_OK;
}
