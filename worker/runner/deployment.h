/* A runner's view of its attempt, without I/O: which tasks run where, and how the coordinator's messages
 * reach them. */
#ifndef WORKER_RUNNER_DEPLOYMENT_H
#define WORKER_RUNNER_DEPLOYMENT_H

#include "engine/task/task.h"

/* Whether tasks can be built from the layout, which comes over the network. */
int layout_validate(const Spate__Layout *layout, const struct plan *plan, struct error *error) MUST_CHECK;

/* NULL if there is no such task. */
const Spate__TaskPlace *layout_find_task(const Spate__Layout *layout, uint32_t task);

/* For each segment of a valid layout's checkpoint, whether the worker's tasks need it. The caller frees it.
 */
bool *layout_needed_segments(const Spate__Layout *layout, const struct plan *plan, const char *worker);

/* Checks the order against the layout, and makes it a message for its task. */
int order_to_message(const Spate__Order *order, const Spate__Layout *layout, struct message **message,
                     struct error *error) MUST_CHECK;

#endif
