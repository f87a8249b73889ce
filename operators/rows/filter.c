/* filter: passes on the rows for which a condition is true. */
#include "engine/topology/editions.h"
#include "engine/topology/sealing.h"
#include "operators/common/expressions.h"
#include "operators/confidential/tokens.h"

struct filter_options {
    const spate_node *where;
    struct expr *condition;
    const char *name;
    uint32_t question_count;
};

static const spate_option option_table[] = {
    {"where", SPATE_OPTION_NODE, offsetof(struct filter_options, where), .choices = "expression",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "The condition; a row for which it is false or null is dropped."},
    {0},
};

static int plan(spate_plan *plan, void *target)
{
    struct filter_options *options = target;
    plan_keep_editions(plan);
    const spate_schema *input = spate_plan_input(plan, 0);
    if (plan_query(plan, options->where, &options->condition))
        return SPATE_FAILED;
    if (!expr_settle_type(options->condition, SPATE_BOOL))
        return spate_plan_error(plan, options->where, "'where' must be a condition, of type bool, not %s",
                                spate_type_name(expr_type(options->condition)));
    options->name = plan_operator_name(plan);
    expr_questions(options->condition, &options->question_count);
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, input);
}

static void release(void *target)
{
    expr_free(((struct filter_options *)target)->condition);
}

static void cleanup(spate_task *task)
{
    asker_fini(spate_context(task));
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct filter_options *options = spate_options(task);
    struct asker *asker = spate_context(task);
    if (options->question_count && tokens_await(task, asker, options->name, batch))
        return SPATE_FAILED;
    struct expr_run run = {.now = spate_now(task), .tokens = &asker->tokens};
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = expr_select(options->condition, batch, &run, rows);
    if (run.too_large && batch->rows > 1) {
        expr_run_fini(&run);
        return execute_in_halves(task, batch, execute_batch);
    }
    int status = reject_failed_rows(task, batch, &run);
    expr_run_fini(&run);
    count = tokens_drop_denied(task, asker, batch->rows, rows, count);
    if (status || !count)
        return status;
    return spate_emit_batch(task, SPATE_DEFAULT_STREAM,
                            count == batch->rows ? spate_batch_ref(batch)
                                                 : spate_batch_take(batch, rows, count));
}

SPATE_BOLT(filter, .summary = "Keeps the rows that meet a condition", .emits = "its input",
           .options = option_table, .options_size = sizeof(struct filter_options), .plan = plan,
           .context_size = sizeof(struct asker), .release = release, .cleanup = cleanup,
           .execute_batch = execute_batch);
