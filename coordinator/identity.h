/* The key files in a coordinator's folder. */
#ifndef COORDINATOR_IDENTITY_H
#define COORDINATOR_IDENTITY_H

#include "coordinator/store/store.h"

/* Reads coordinator.key. If there is none, it makes a key pair and leaves the address empty. */
int identity_load(const char *folder, struct keyfile *own, struct error *error) MUST_CHECK;

/* Writes cluster.pub, and coordinator.key and admin.key with the address in `own`. If admin.key is missing,
 * or the store has no admin, the member `admin` gets a new key. */
int identity_publish(const char *folder, const struct keyfile *own, struct store *store,
                     struct error *error) MUST_CHECK;

#endif
