/* How a topology looks to a script: its configuration, its context, and the numbers of tasks. */
#ifndef OPERATORS_SHELL_HANDSHAKE_H
#define OPERATORS_SHELL_HANDSHAKE_H

#include "engine/base/buffer.h"
#include "engine/operator/delegation.h"

void handshake_append(struct buffer *text, spate_task *task, const char *pid_folder);

/* Storm numbers the tasks of every operator, from 1. Here each operator has a range as long as the number of
 * key groups, so that a number says which of its tasks is meant. */
static inline int64_t handshake_task_number(const struct plan *plan, uint32_t operator_index, uint32_t rank)
{
    return 1 + (int64_t)operator_index * plan->key_groups + rank;
}

static inline uint32_t handshake_task_rank(const struct plan *plan, int64_t number)
{
    return (uint32_t)((number - 1) % plan->key_groups);
}

#endif
