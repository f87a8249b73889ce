/* A key file: all that a member of a cluster needs to reach its coordinator. docs/formats.md has the layout.
 */
#ifndef ENGINE_NET_KEYFILE_H
#define ENGINE_NET_KEYFILE_H

#include <jansson.h>

#include "engine/base/member_name.h"
#include "engine/net/address.h"
#include "engine/net/curve.h"
#include "engine/net/roster.h"

enum {
    KEYFILE_VERSION = 1
};

enum role {
    ROLE_ADMIN,
    ROLE_VIEWER,
    ROLE_WORKER,
    ROLE_COORDINATOR, /* only in the coordinator's own key file */
};

struct keyfile {
    char name[MEMBER_NAME_BYTES];
    enum role role;
    char address[ADDRESS_TEXT_BYTES]; /* the coordinator's HOST:PORT */
    char coordinator_key[CURVE_KEY_TEXT_BYTES];
    struct curve_pair pair;
    struct roster coordinators; /* with standbys, all of them; else empty */
};

const char *role_name(enum role role);

/* Knows the roles that a member can have. */
int role_parse(const char *name, enum role *role, struct error *error) MUST_CHECK;

/* A new member of the inviter's cluster, with a fresh key pair. It is valid once an Invite has registered it.
 */
int keyfile_make(const struct keyfile *inviter, const char *name, enum role role, struct keyfile *key,
                 struct error *error) MUST_CHECK;

/* Errors are ERROR_INVALID and name the file. */
int keyfile_read(const char *path, struct keyfile *key, struct error *error) MUST_CHECK;

/* What its file holds, or NULL if its fields are not UTF-8. */
json_t *keyfile_json(const struct keyfile *key);

/* Replaces the file atomically, with mode 0600. */
int keyfile_write(const char *path, const struct keyfile *key, struct error *error) MUST_CHECK;

#endif
