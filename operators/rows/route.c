/* route: sends each row to the first stream whose condition is true. */
#include "engine/topology/editions.h"
#include "engine/topology/queries.h"
#include "engine/topology/sealing.h"
#include "operators/common/expressions.h"

struct route_options {
    const spate_node *streams;
    struct expr **conditions; /* condition i is that of stream i + 1 */
    uint32_t count;
};

static const spate_option option_table[] = {
    {"streams", SPATE_OPTION_NODE, offsetof(struct route_options, streams), .choices = "{name: condition}",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "The streams, tried in order; a row for which every condition is false or null stays on the "
             "default stream."},
    {0},
};

static int plan_fields(spate_plan *plan, uint32_t stream)
{
    return spate_plan_add_fields(plan, stream, spate_plan_input(plan, 0));
}

static int plan(spate_plan *plan, void *target)
{
    struct route_options *options = target;
    plan_keep_editions(plan);
    if (plan_expression_map(plan, options->streams, "streams") || plan_fields(plan, SPATE_DEFAULT_STREAM))
        return SPATE_FAILED;
    uint32_t count = spate_node_count(options->streams);
    options->conditions = spate_plan_alloc(plan, count * sizeof *options->conditions);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = spate_node_text(spate_node_key_at(options->streams, i));
        const spate_node *node = spate_node_at(options->streams, i);
        if (plan_expression(plan, node, spate_plan_input(plan, 0), NULL, &options->conditions[i]))
            return SPATE_FAILED;
        struct expr *condition = options->conditions[options->count++];
        if (!expr_settle_type(condition, SPATE_BOOL))
            return spate_plan_error(plan, node, "the stream '%s' needs a condition, of type bool, not %s",
                                    name, spate_type_name(expr_type(condition)));
        int stream = spate_plan_add_stream(plan, name);
        if (stream < 0 || plan_fields(plan, (uint32_t)stream))
            return SPATE_FAILED;
        plan_doubt_pairs(plan, condition);
    }
    plan_doubt_other_streams(plan);
    return SPATE_OK;
}

static void release(void *target)
{
    struct route_options *options = target;
    for (uint32_t i = 0; i < options->count; i++)
        expr_free(options->conditions[i]);
}

static spate_batch *pick_rows(const spate_batch *batch, const uint16_t *rows, uint32_t count)
{
    return count == batch->rows ? spate_batch_ref(batch) : spate_batch_take(batch, rows, count);
}

/* The rows that neither matched nor failed, or NULL if there are none. */
static spate_batch *remaining_rows(const spate_batch *batch, const struct expr_run *run,
                                   const uint16_t *matched, uint32_t matched_count)
{
    bool has_matched[SPATE_BATCH_ROWS] = {0};
    for (uint32_t i = 0; i < matched_count; i++)
        has_matched[matched[i]] = true;
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        rows[count] = (uint16_t)row;
        count += !has_matched[row] && !expr_row_failed(run, row);
    }
    return count ? pick_rows(batch, rows, count) : NULL;
}

static int route_from(spate_task *task, spate_batch *batch, uint32_t first);

static int route_in_halves(spate_task *task, const spate_batch *batch, uint32_t first)
{
    uint32_t half = batch->rows / 2;
    if (route_from(task, spate_batch_slice(batch, 0, half), first))
        return SPATE_FAILED;
    return route_from(task, spate_batch_slice(batch, half, batch->rows - half), first);
}

/* Takes the reference. Each condition sees only the rows that the earlier ones left, so it cannot fail the
 * others. */
static int route_from(spate_task *task, spate_batch *batch, uint32_t first)
{
    const struct route_options *options = spate_options(task);
    int status = SPATE_OK;
    for (uint32_t i = first; batch && i < options->count; i++) {
        struct expr_run run = {.now = spate_now(task)};
        uint16_t rows[SPATE_BATCH_ROWS];
        uint32_t count = expr_select(options->conditions[i], batch, &run, rows);
        spate_batch *rest = NULL;
        if (run.too_large && batch->rows > 1)
            status = route_in_halves(task, batch, i);
        else if (reject_failed_rows(task, batch, &run) ||
                 (count && spate_emit_batch(task, i + 1, pick_rows(batch, rows, count))))
            status = SPATE_FAILED;
        else
            rest = remaining_rows(batch, &run, rows, count);
        expr_run_fini(&run);
        spate_batch_unref(batch);
        batch = rest;
    }
    return batch ? spate_emit_batch(task, SPATE_DEFAULT_STREAM, batch) : status;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    return route_from(task, spate_batch_ref(batch), 0);
}

SPATE_BOLT(route, .summary = "Sends each row to the first stream whose condition it meets",
           .emits = "its input, on each of `streams` and on the default one", .options = option_table,
           .options_size = sizeof(struct route_options), .plan = plan, .release = release,
           .execute_batch = execute_batch);
