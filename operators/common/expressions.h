/* What the operators that take expressions share. A batch callback goes:
 *
 *     struct expr_run run = {.now = spate_now(task)};
 *     spate_column *values = expr_evaluate(options->value, batch, &run);
 *     int status = reject_failed_rows(task, batch, &run);
 *     ... use the rows that expr_row_failed() clears; with run.failed_count == 0 that is all of them ...
 *     spate_column_unref(values);
 *     expr_run_fini(&run);
 */
#ifndef OPERATORS_COMMON_EXPRESSIONS_H
#define OPERATORS_COMMON_EXPRESSIONS_H

#include "engine/expr/expr.h"

/* These compile a value of the topology file, or refuse the topology with its file and line and return
 * SPATE_FAILED. Free the results in `release`, with expr_free and expr_call_fini. `random` may be NULL. */
int plan_expression(spate_plan *plan, const spate_node *node, const spate_schema *schema,
                    const struct expr_random *random, struct expr **expr) MUST_CHECK;

/* For a filter, which may also compare encrypted fields with constants. */
int plan_query(spate_plan *plan, const spate_node *node, struct expr **condition) MUST_CHECK;
int plan_call(spate_plan *plan, const spate_node *node, const spate_schema *schema,
              struct expr_call *call) MUST_CHECK;

/* Refuses an option that is not a map from names to text with at least one entry. */
int plan_expression_map(spate_plan *plan, const spate_node *map, const char *option) MUST_CHECK;

/* Rejects each failed row of the batch with its reason. Returns SPATE_OK or SPATE_FAILED. */
int reject_failed_rows(spate_task *task, const spate_batch *batch, const struct expr_run *run) MUST_CHECK;

/* Emits the rows that have not failed. Takes the reference to the batch. */
int emit_good_rows(spate_task *task, spate_batch *batch, const struct expr_run *run);

/* Passes each half of the batch to `execute`, for when a run was `too_large`. */
int execute_in_halves(spate_task *task, const spate_batch *batch,
                      int (*execute)(spate_task *task, const spate_batch *batch));

#endif
