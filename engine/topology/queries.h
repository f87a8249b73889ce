/* The constants with which filters compare encrypted fields. They are for one consumer's eyes, so they are
 * taken out of the file that workers get. */
#ifndef ENGINE_TOPOLOGY_QUERIES_H
#define ENGINE_TOPOLOGY_QUERIES_H

#include "engine/expr/questions.h"
#include "engine/topology/plan.h"

struct query {
    const char *filter, *consumer;
    const spate_node *where;
    const struct expr *condition;
};

/* For a filter whose condition has questions. It fails unless its rows reach just one `decrypt`. */
int plan_add_query(spate_plan *plan, const spate_node *where, const struct expr *condition) MUST_CHECK;
bool plan_has_hidden_constants(const spate_plan *plan);

/* For an operator that compares two fields of a row. After a join, a policy change can part their keys. */
void plan_doubt_pair(spate_plan *plan, const spate_schema *schema, struct expr_pair pair);
void plan_doubt_pairs(spate_plan *plan, const struct expr *expr); /* all of one over its input */

/* For a `decrypt`: those that it answers. */
const struct query *plan_queries(spate_plan *plan, uint32_t *count);

/* Moves the constants from the text and the definitions to `constants`. The plan was made of this source,
 * without the environment. */
int source_hide_constants(Spate__Source *source, const struct plan *plan, struct error *error) MUST_CHECK;

#endif
