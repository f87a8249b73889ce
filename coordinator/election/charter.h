/* What all coordinators of a cluster must agree on. The first writes it to etcd, and the others are checked
 * against it. It has the cluster's public key, and never the secret one. */
#ifndef COORDINATOR_ELECTION_CHARTER_H
#define COORDINATOR_ELECTION_CHARTER_H

#include "coordinator/coordinator.h"

/* Also checks that the roster has room for `address`. The first coordinator makes coordinator.key if it has
 * none. This blocks, for up to ten seconds while etcd does not answer. */
int charter_join(const struct coordinator_config *config, const char *address, bool *is_founder,
                 struct error *error) MUST_CHECK;

#endif
