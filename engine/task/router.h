/* A task's output: deals rows to channels by their grouping, as far as credit allows, and keeps punctuations
 * in their place among them.
 *
 * What cannot go yet waits here unrouted, so that a command tuple overtakes it and it follows the new table.
 */
#ifndef ENGINE_TASK_ROUTER_H
#define ENGINE_TASK_ROUTER_H

#include "engine/task/task.h"

/* So that a trickle of tiny batches cannot pile up within a window that was sized in bytes. */
enum {
    MAX_BATCHES_IN_FLIGHT = 256
};

struct router;

struct router *router_new(const struct task_config *config, const struct chain *chain);
void router_free(struct router *router);

/* Each of these sends what it can at once. The batch and the targets are borrowed. */
void router_push_rows(struct router *router, uint32_t exit, const spate_batch *batch,
                      const spate_column *targets);
void router_punctuate(struct router *router, enum message_kind kind, uint32_t id, int64_t value);
void router_take_credit(struct router *router, const struct message *credit);

/* Sends the command tuple to both tasks of the step, and routes its groups to the receiver from then on. */
void router_move(struct router *router, const struct step *step);

/* How many batches are waiting for credit. */
uint32_t router_waiting(const struct router *router);

/* Whether every DRAIN has been answered. */
bool router_is_drained(const struct router *router);
void router_take_drained(struct router *router);

/* How much of the receivers' windows the rows pushed since the last call would fill, on the narrowest exit: 1
 * is all. Earlier rows count too, faded by `fade` at each call. */
double router_measure_load(struct router *router, double fade);

/* Leaves the rows pushed since the last measurement out of the next. */
void router_discount_load(struct router *router);

/* Safe from any thread. */
void router_describe_exits(const struct router *router, struct arena *arena, Spate__TaskMetrics *metrics);

#endif
