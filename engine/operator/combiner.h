/* The sending side of combining (engine/topology/combining.h), at one exit of a chain. It has no state to
 * save or hand off, as it is flushed before every barrier and handoff.
 *
 * The functions that return bool return false if the task is being stopped. */
#ifndef ENGINE_OPERATOR_COMBINER_H
#define ENGINE_OPERATOR_COMBINER_H

#include "engine/operator/chain.h"

struct combiner;

/* NULL if that input is not combined. The config must outlast it. */
struct combiner *combiner_new(const struct chain_config *config, struct chain_exit exit, uint32_t exit_index);
void combiner_free(struct combiner *combiner); /* accepts NULL */

/* Holds what it can of the borrowed batch, and sends the rest on. */
bool combiner_push(struct combiner *combiner, const spate_batch *batch);
bool combiner_flush(struct combiner *combiner);

/* Says that the receivers' watermark may be this high from now on. Earlier panes go out, and earlier rows
 * are no longer combined, so that a partial is never late. */
bool combiner_advance(struct combiner *combiner, int64_t watermark);
int64_t combiner_watermark(const struct combiner *combiner);

#endif
