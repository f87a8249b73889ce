/* The coordinator's `access`, as a task finds it on its board. */
#ifndef OPERATORS_CONFIDENTIAL_SERVER_POLICY_H
#define OPERATORS_CONFIDENTIAL_SERVER_POLICY_H

#include "engine/crypto/punctuation.h"

/* Zero has no rules. */
struct server_policy {
    uint32_t notices_read;
    Spate__ServerPolicy *latest;
    bool is_unreadable; /* so it refuses everything */
};

/* Reads what is new on the board, and returns whether that changed the policy. */
bool server_policy_follow(struct server_policy *policy, const spate_task *task);
void server_policy_fini(struct server_policy *policy);

static inline bool server_policy_is_empty(const struct server_policy *policy)
{
    return !policy->is_unreadable && (!policy->latest || policy->latest->n_rules == 0);
}

/* It lasts until the policy changes. */
struct ruling {
    const char *refusal;        /* NULL, or why the consumer gets none of the rows */
    const char *distinct_field; /* NULL, or it gets only results over `min_distinct` values of this */
    uint64_t min_distinct;
};

/* For a consumer whose certificate `authority` has signed; that is NULL if its signature fails. */
struct ruling server_policy_judge(const struct server_policy *policy, const struct punctuation *punctuation,
                                  const Spate__Certificate *certificate,
                                  const uint8_t authority[SIGNER_BYTES]);

#endif
