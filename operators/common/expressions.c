#include "operators/common/expressions.h"

#include <string.h>

#include "engine/data/convert.h"
#include "engine/topology/queries.h"

enum {
    SHOWN_BYTES = 120
};

static int refuse(spate_plan *plan, const spate_node *node, const struct error *error)
{
    const char *text = spate_node_text(node);
    size_t size = strlen(text);
    while (size && text[size - 1] == '\n')
        size--;
    size_t shown = utf8_valid_prefix((spate_string){text, MIN_OF(strcspn(text, "\n"), SHOWN_BYTES)});
    return spate_plan_error(plan, node, "in `%.*s%s`, %s", (int)shown, text, shown < size ? "..." : "",
                            error->message);
}

static int require_text(spate_plan *plan, const spate_node *node)
{
    if (spate_node_kind_of(node) == SPATE_NODE_TEXT)
        return SPATE_OK;
    return spate_plan_error(
        plan, node, "expected an expression, found a %s; if it is meant as one, put it in double quotes",
        spate_node_kind_of(node) == SPATE_NODE_MAP ? "map" : "list");
}

static int compile(spate_plan *plan, const spate_node *node, struct expr_scope scope, struct expr **expr)
{
    if (require_text(plan, node))
        return SPATE_FAILED;
    scope.quoted = spate_node_was_quoted(node);
    struct error error;
    return expr_compile(spate_node_text(node), &scope, expr, &error) ? refuse(plan, node, &error) : SPATE_OK;
}

int plan_expression(spate_plan *plan, const spate_node *node, const spate_schema *schema,
                    const struct expr_random *random, struct expr **expr)
{
    return compile(plan, node, (struct expr_scope){.schema = schema, .random = random}, expr);
}

int plan_query(spate_plan *plan, const spate_node *node, struct expr **condition)
{
    struct expr_scope scope = {.schema = spate_plan_input(plan, 0),
                               .asks_questions = true,
                               .has_placeholders = plan_has_hidden_constants(plan)};
    if (compile(plan, node, scope, condition))
        return SPATE_FAILED;
    plan_doubt_pairs(plan, *condition);
    uint32_t count;
    expr_questions(*condition, &count);
    return count ? plan_add_query(plan, node, *condition) : SPATE_OK;
}

int plan_call(spate_plan *plan, const spate_node *node, const spate_schema *schema, struct expr_call *call)
{
    if (require_text(plan, node))
        return SPATE_FAILED;
    struct expr_scope scope = {.schema = schema};
    struct error error;
    if (expr_compile_call(spate_node_text(node), &scope, call, &error))
        return refuse(plan, node, &error);
    for (uint32_t i = 0; i < call->argument_count; i++)
        plan_doubt_pairs(plan, call->arguments[i]);
    return SPATE_OK;
}

int plan_expression_map(spate_plan *plan, const spate_node *map, const char *option)
{
    if (spate_node_kind_of(map) != SPATE_NODE_MAP || !spate_node_count(map))
        return spate_plan_error(plan, map, "'%s' must be a map of at least one `name: expression`", option);
    for (uint32_t i = 0; i < spate_node_count(map); i++) {
        if (require_text(plan, spate_node_at(map, i)))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int reject_failed_rows(spate_task *task, const spate_batch *batch, const struct expr_run *run)
{
    for (uint32_t row = 0; run->failed_count && row < batch->rows; row++) {
        spate_tuple tuple = {.batch = batch, .row = row, .task = task};
        if (expr_row_failed(run, row) && spate_reject(&tuple, "%s", run->reasons[row]))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int execute_in_halves(spate_task *task, const spate_batch *batch,
                      int (*execute)(spate_task *task, const spate_batch *batch))
{
    assert(batch->rows > 1);
    const uint32_t bounds[] = {0, batch->rows / 2, batch->rows};
    int status = SPATE_OK;
    for (size_t i = 0; i < 2 && status == SPATE_OK; i++) {
        spate_batch *half = spate_batch_slice(batch, bounds[i], bounds[i + 1] - bounds[i]);
        status = execute(task, half);
        spate_batch_unref(half);
    }
    return status;
}

int emit_good_rows(spate_task *task, spate_batch *batch, const struct expr_run *run)
{
    if (!run->failed_count)
        return spate_emit_batch(task, SPATE_DEFAULT_STREAM, batch);
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = expr_good_rows(run, batch->rows, rows);
    int status =
        count ? spate_emit_batch(task, SPATE_DEFAULT_STREAM, spate_batch_take(batch, rows, count)) : SPATE_OK;
    spate_batch_unref(batch);
    return status;
}
