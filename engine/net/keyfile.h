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

/* Beside a member's key file while `spate rotate` replaces its key. */
#define KEYFILE_NEXT_SUFFIX ".next"

/* In a coordinator's folder. */
#define KEYFILE_OF_COORDINATOR "coordinator.key"
#define KEYFILE_OF_NEXT_COORDINATOR "coordinator.next.key"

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
    char next_coordinator_key[CURVE_KEY_TEXT_BYTES]; /* that it is about to change to, or empty */
    char first_key[CURVE_KEY_TEXT_BYTES]; /* of a coordinator that has changed its key; else empty */
    struct curve_pair pair;
    struct roster coordinators; /* with standbys, all of them; else empty */
};

/* What tells a coordinator's cluster from others, whatever its key is now. */
static inline const char *keyfile_cluster_id(const struct keyfile *own)
{
    return *own->first_key ? own->first_key : own->pair.public_key;
}

/* Whether a connection that was made with one needs no change for the other. */
bool keyfile_has_same_keys(const struct keyfile *one, const struct keyfile *other);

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
