#include "cli/shared/invitation.h"

int invitation_issue(struct client *client, struct keyfile *key, const char *path, struct error *error)
{
    Spate__Request__Invite invite = SPATE__REQUEST__INVITE__INIT;
    invite.name = key->name;
    invite.role = (char *)role_name(key->role);
    invite.public_key = key->pair.public_key;
    int status = client_call(client, REQUEST(INVITE, .invite = &invite), NULL, error);
    if (client_roster(client)->count > 0) /* the inviter's own file may be out of date */
        key->coordinators = *client_roster(client);
    if (!status && (status = keyfile_write(path, key, error)))
        invitation_revoke(client, key->name, NULL);
    return status;
}

int invitation_revoke(struct client *client, char *name, struct error *error)
{
    Spate__Request__Revoke revoke = SPATE__REQUEST__REVOKE__INIT;
    revoke.name = name;
    struct error ignored;
    return client_call(client, REQUEST(REVOKE, .revoke = &revoke), NULL, error ? error : &ignored);
}
