/* The requests about members and the coordinator itself. */
#include "coordinator/http/internal.h"
#include "engine/base/units.h"

int serve_token(struct inquiry *inquiry, struct error *error)
{
    Spate__Request__Token token = SPATE__REQUEST__TOKEN__INIT;
    const char *lifetime = input_text(inquiry, "expires");
    const char *problem = lifetime ? parse_duration(lifetime, &token.lifetime_ns) : NULL;
    if (problem)
        return error_set(error, ERROR_INVALID, "'expires': '%.100s' %s", lifetime, problem);
    token.has_lifetime_ns = lifetime != NULL;
    token.has_is_viewer = token.is_viewer = input_switch(inquiry, "viewer");
    return inquiry_ask(inquiry, REQUEST(TOKEN, .token = &token), present_json);
}

static void present_key(struct inquiry *inquiry, const Spate__Reply *reply)
{
    (void)reply;
    exchange_answer_json(inquiry->exchange, MHD_HTTP_OK, json_incref(inquiry->kept));
}

int serve_invite(struct inquiry *inquiry, struct error *error)
{
    Spate__Request__Invite invite = SPATE__REQUEST__INVITE__INIT;
    invite.name = input_text(inquiry, "name");
    invite.role = input_text(inquiry, "role");
    invite.public_key = input_text(inquiry, "public_key");
    enum role role;
    struct keyfile key;
    int status = role_parse(invite.role, &role, error);
    if (status || (status = keyfile_make(inquiry->api->config.own, invite.name, role, &key, error)))
        return status;
    inquiry->kept = keyfile_json(&key);
    if (invite.public_key) {
        json_object_set_new(inquiry->kept, "public_key", json_string(invite.public_key));
        json_object_del(inquiry->kept, "secret_key");
    } else {
        invite.public_key = key.pair.public_key;
    }
    return inquiry_ask(inquiry, REQUEST(INVITE, .invite = &invite), present_key);
}

int serve_revoke(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    Spate__Request__Revoke revoke = SPATE__REQUEST__REVOKE__INIT;
    revoke.name = inquiry->names[0];
    return inquiry_ask(inquiry, REQUEST(REVOKE, .revoke = &revoke), present_json);
}

int serve_backup(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    Spate__Request__Backup backup = SPATE__REQUEST__BACKUP__INIT;
    backup.folder = input_text(inquiry, "folder");
    return inquiry_ask(inquiry, REQUEST(BACKUP, .backup = &backup), present_json);
}

int serve_reload(struct inquiry *inquiry, struct error *error)
{
    (void)error;
    return inquiry_ask(inquiry, REQUEST(RELOAD, .reload = EMPTY), present_json);
}
