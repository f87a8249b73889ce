/* Adds members to a cluster and removes them. */
#ifndef CLI_SHARED_INVITATION_H
#define CLI_SHARED_INVITATION_H

#include "cli/shared/remote.h"

/* Registers the key and writes it to `path`. If that cannot be done, the member is not left registered. */
int invitation_issue(struct client *client, struct keyfile *key, const char *path,
                     struct error *error) MUST_CHECK;

/* A caller that passes no `error` does not mind if there is no such member. */
int invitation_revoke(struct client *client, char *name, struct error *error);

#endif
