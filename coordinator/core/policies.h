/* The policies of confidential streams, and the boards that carry them. */
#ifndef COORDINATOR_CORE_POLICIES_H
#define COORDINATOR_CORE_POLICIES_H

#include "coordinator/core/internal.h"
#include "engine/operator/board.h"
#include "proto/confidential.pb-c.h"

/* ---- boards.c ---- */

int boards_store(void *context, const Spate__Board *board, struct error *error);

/* Give a job its notices: before it starts, or before it is taken up. */
int boards_begin(struct topology *topology, struct error *error) MUST_CHECK;
int boards_take_up(struct topology *topology, struct error *error) MUST_CHECK;

/* Copies the policies that are kept by name from one coordinator's folder to another. */
int boards_back_up(const char *from, const char *to, struct error *error) MUST_CHECK;

/* ---- policies.c ---- */

/* Puts the server policy on the board, unless that is the last one there. */
int policies_bring_access(struct topology *topology, struct error *error) MUST_CHECK;

/* Whether a request to `set` is for a consumer's `accept`; and carrying that out. */
bool policies_is_accept(const struct topology *topology, const Spate__Request__Set *set);
int policies_set_accept(struct call *call, const Spate__Request__Set *set, struct error *error) MUST_CHECK;
request_handler handle_policy, handle_reload;

/* What is in force: a packed ServerPolicy, perhaps empty; the `accept` that `spate set` gave last; and a
 * provider's. The caller owns the last two, which may be NULL. */
ProtobufCBinaryData policies_last_access(const Spate__Board *board);
json_t *policies_last_accept(const Spate__Board *board, const char *consumer);
Spate__PolicyChange *policies_latest_change(const Spate__Board *board, const char *provider,
                                            const char *stream);

/* ---- policy_status.c ---- */

void policies_describe(const struct topology *topology, json_t *status);

#endif
