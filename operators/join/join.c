/* join: pairs the rows of two inputs. docs/joins.md describes what it promises. */
#include "engine/data/batch.h"
#include "engine/operator/group_state.h"
#include "operators/join/joiner.h"

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    if (sealed_join_check(&joiner->sealed, task, batch))
        return SPATE_FAILED;
    const struct side *side = &options->sides[spate_input(task)];
    spate_batch *rows = batch_project(batch, side->fields, side->schema.count);
    struct arrival arrival = {.side = spate_input(task), .rows = rows};
    for (uint32_t i = 0; i < options->key_count; i++) {
        const spate_column *key = batch->columns[side->key_fields[i]];
        for (uint32_t row = 0; key->validity && row < batch->rows; row++)
            arrival.has_null_key[row] |= spate_column_is_null(key, row);
    }
    pairs_begin(&joiner->pairs, task, rows, arrival.side);
    int status = options->method == JOIN_TABLE ? table_join_execute(task, &arrival)
                                               : timed_join_execute(task, &arrival);
    spate_batch_unref(rows);
    return status;
}

static int on_input_end(spate_task *task, uint32_t input)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    joiner->has_ended[input] = true;
    if (options->method != JOIN_TABLE)
        return timed_join_on_input_end(task);
    return input == options->table ? table_join_on_loaded(task) : SPATE_OK;
}

static int on_table(spate_task *task, uint32_t input, int64_t edition, bool is_whole)
{
    struct joiner *joiner = spate_context(task);
    /* News without an edition can come in the middle of one, when a task of the spout retires. */
    joiner->edition = edition ? edition : joiner->edition;
    joiner->whole_edition = is_whole ? edition : 0;
    return is_whole ? on_input_end(task, input) : SPATE_OK;
}

/* Rows that wait by the clock are still there, and an inner join has nothing to emit for them. */
static int finish(spate_task *task)
{
    const struct join_options *options = spate_options(task);
    if (options->method != JOIN_TABLE && options->clock == SPATE_PROCESSING_TIME &&
        options->kind == JOIN_INNER)
        groups_delete_all_keys(task);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct joiner *joiner = spate_context(task);
    pairs_fini(&joiner->pairs);
    sealed_join_fini(&joiner->sealed);
    buffer_fini(&joiner->packed);
    spate_batch_unref(joiner->read_back);
}

SPATE_BOLT(join, .summary = "Pairs the rows of two inputs that have the same key",
           .emits = "the fields of its first input, then those of the second without its key",
           .flags = SPATE_SEPARATE_INPUTS, .options = join_option_table,
           .options_size = sizeof(struct join_options), .context_size = sizeof(struct joiner),
           .plan = join_plan, .release = join_release, .cleanup = cleanup, .execute_batch = execute_batch,
           .on_timer = timed_join_on_timer, .on_input_end = on_input_end, .on_table = on_table,
           .finish = finish);
