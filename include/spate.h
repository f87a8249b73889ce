/*
 * spate.h: all that the author of a spout or a bolt needs.
 *
 *     static int execute(spate_task *task, const spate_tuple *in)
 *     {
 *         int64_t *seen = spate_state(task, sizeof *seen);
 *         spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
 *         spate_put_string(out, 0, spate_get_string(in, 0));
 *         spate_put_int(out, 1, ++*seen);
 *         return spate_emit(out);
 *     }
 *
 *     SPATE_BOLT(count, .summary = "Running count per word", .inputs = "word: string",
 *                .outputs = "word: string, n: int", .execute = execute);
 *
 * Threads: the callbacks of one task run on one thread, one at a time. Tasks of the same operator run side by
 * side, so keep what changes in spate_context() or in state, never in globals.
 *
 * Failure: a callback returns SPATE_OK, or SPATE_FAILED to fail its task. Misuse of a function here fails the
 * task with a message too; the function then returns something harmless, so its result needs no check.
 */
#ifndef SPATE_H
#define SPATE_H

#include "spate/base.h"
#include "spate/checkpoint.h"
#include "spate/data.h"
#include "spate/operator.h"
#include "spate/plan.h"
#include "spate/rows.h"
#include "spate/spout.h"
#include "spate/state.h"
#include "spate/task.h"

#endif
