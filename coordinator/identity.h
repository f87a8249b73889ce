/* The key files in a coordinator's folder. */
#ifndef COORDINATOR_IDENTITY_H
#define COORDINATOR_IDENTITY_H

#include "coordinator/store/store.h"

/* Reads coordinator.key. If there is none, it makes a key pair and leaves the address empty. */
int identity_load(const char *folder, struct keyfile *own, struct error *error) MUST_CHECK;

/* Writes cluster.pub, and coordinator.key and admin.key with the address in `own`. If admin.key is missing
 * or empty, or the store has no admin, the member `admin` gets a new key. But with standbys a missing file
 * stays so, as another coordinator has it. */
int identity_publish(const char *folder, const struct keyfile *own, struct store *store,
                     struct error *error) MUST_CHECK;

/* Brings the list in admin.key up to date, if there is that file. */
int identity_list_coordinators(const char *folder, const struct roster *roster,
                               struct error *error) MUST_CHECK;

#endif
