/* `spate set` for a provider's policy, which the provider's key signs. */
#ifndef CLI_SHARED_POLICY_CHANGE_H
#define CLI_SHARED_POLICY_CHANGE_H

#include "cli/shared/remote.h"

bool assignment_is_policy(const Spate__Assignment *assignment);

/* `changes` gets a {"key", "from", "to"} for each assignment, and for the version. Given `unsent`, it
 * changes nothing, and gives the body of an HTTP request that would. */
int policy_change_make(const char *cluster, const char *key_path, const Spate__Request__Set *set,
                       json_t *changes, json_t **unsent, struct error *error) MUST_CHECK;

#endif
