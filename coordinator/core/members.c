/* The allow-list. */
#include <stdio.h>

#include "coordinator/core/fleet.h"
#include "coordinator/core/naming.h"
#include "engine/base/suggest.h"
#include "engine/data/json_value.h"

static void remember(void *context, const struct store_member *stored)
{
    struct core *core = context;
    if (!curve_key_is_valid(stored->public_key))
        return;
    struct member *member = memory_new(1, sizeof *member);
    snprintf(member->name, sizeof member->name, "%s", stored->name);
    snprintf(member->public_key, sizeof member->public_key, "%s", stored->public_key);
    member->role = stored->role;
    member->is_provisioned = stored->is_provisioned;
    member->drained_instance = stored->drained_instance;
    member->lease.since_ns = core->now.steady_ns;
    index_add(&core->members, member->public_key, member);
}

int members_load(struct core *core, struct error *error)
{
    int status = core->store->read_members(core->store, remember, core, error);
    for (size_t i = 0; i < core->members.count; i++) {
        struct member *member = core->members.entries[i].item;
        member->may_rejoin = member->role == ROLE_WORKER;
    }
    return status;
}

int members_save(struct core *core, const struct member *member, struct error *error)
{
    struct store_member stored = {member->name, member->role, member->public_key, member->is_provisioned,
                                  member->drained_instance};
    return core->store->add_member(core->store, &stored, error);
}

void members_drop(struct core *core, struct member *member)
{
    calls_forget(core, member);
    workers_revoke(core, member->name);
    named_streams_orphan(core, member->name);
    functions_withdraw(core, member->name);
    provisioning_forget(core, member);
    index_remove(&core->members, member->public_key);
    free(member);
}

void members_free(struct core *core)
{
    for (size_t i = 0; i < core->members.count; i++)
        free(core->members.entries[i].item);
    index_fini(&core->members);
}

struct member *members_find(const struct core *core, const char *name)
{
    for (size_t i = 0; i < core->members.count; i++) {
        struct member *member = core->members.entries[i].item;
        if (strcmp(member->name, name) == 0)
            return member;
    }
    return NULL;
}

int members_add(struct core *core, const struct store_member *member, struct error *error)
{
    if (members_find(core, member->name))
        return error_set(error, ERROR_INVALID,
                         "'%s' is already a member; choose another name, or revoke it first", member->name);
    if (core_knows_key(core, member->public_key))
        return error_set(error, ERROR_INVALID, "another member already has that key");
    if (core->members.count >= CORE_MAX_MEMBERS)
        return error_set(error, ERROR_FAILED, "the cluster has %d members, which is the limit",
                         CORE_MAX_MEMBERS);
    if (core->store->add_member(core->store, member, error) != 0)
        return ERROR_FAILED;
    remember(core, member);
    return 0;
}

int handle_invite(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const Spate__Request__Invite *invite = request->invite;
    struct store_member member = {.name = invite->name, .public_key = invite->public_key};
    if (member_name_check(invite->name, error) != 0 || role_parse(invite->role, &member.role, error) != 0)
        return ERROR_INVALID;
    if (!curve_key_is_valid(invite->public_key))
        return error_set(error, ERROR_INVALID, "the key of '%s' is not a CURVE key", invite->name);

    /* The same invitation may come again after a restart has lost our answer. */
    const struct member *known = index_find(&core->members, invite->public_key);
    if (!known || known->role != member.role || strcmp(known->name, member.name) != 0) {
        int status = members_add(core, &member, error);
        if (status != 0)
            return status;
        core_note(core, "%s invited %s %s", call->member->name, invite->role, invite->name);
    }
    call_end(core, call, NULL);
    return 0;
}

/* Also one that has been moved into place for the next start. */
static json_t *next_coordinator_key(const struct core *core)
{
    static const char *const files[] = {KEYFILE_OF_NEXT_COORDINATOR, KEYFILE_OF_COORDINATOR};
    for (size_t i = 0; core->config.vault && i < COUNT_OF(files); i++) {
        char *path = string_format("%s/%s", vault_folder(core->config.vault), files[i]);
        struct keyfile key;
        bool is_next = keyfile_read(path, &key, NULL) == 0 && key.role == ROLE_COORDINATOR &&
                       strcmp(key.pair.public_key, core->config.public_key) != 0;
        free(path);
        if (is_next)
            return json_string(key.pair.public_key);
    }
    return json_null();
}

/* The member stays the same, so a worker keeps its session and its tasks. */
static int change_key(struct core *core, struct member *member, const char *public_key, struct error *error)
{
    if (!curve_key_is_valid(public_key) || core_knows_key(core, public_key))
        return error_set(error, ERROR_INVALID, "the new key of '%s' is no CURVE key, or is another member's",
                         member->name);
    struct member changed = *member;
    snprintf(changed.public_key, sizeof changed.public_key, "%s", public_key);
    if (members_save(core, &changed, error))
        return ERROR_FAILED;
    index_remove(&core->members, member->public_key);
    *member = changed;
    index_add(&core->members, member->public_key, member);
    core_note(core, "%s %s changed its key", role_name(member->role), member->name);
    return 0;
}

int handle_rotate(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    if (core->config.is_local)
        return error_set(error, ERROR_INVALID, "there are no keys without a cluster");
    int status = strcmp(request->rotate, call->member->public_key) != 0
                     ? change_key(core, call->member, request->rotate, error)
                     : 0;
    if (status != 0)
        return status;
    json_t *keys =
        json_pack("{ss? so}", "coordinator_key", core->config.public_key, "next", next_coordinator_key(core));
    char *json = json_compact(keys);
    call_end_with_json(core, call, json, NULL);
    free(json);
    json_decref(keys);
    return 0;
}

static int explain_unknown(const struct core *core, const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < core->members.count; i++)
        suggestion_offer(&suggestion, ((const struct member *)core->members.entries[i].item)->name);
    error_format(error, ERROR_INVALID, "no member is named '%s'", name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static size_t count_admins(const struct core *core)
{
    size_t count = 0;
    for (size_t i = 0; i < core->members.count; i++)
        count += ((const struct member *)core->members.entries[i].item)->role == ROLE_ADMIN;
    return count;
}

int handle_revoke(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    if (member_name_check(request->revoke->name, error) != 0)
        return ERROR_INVALID;
    struct member *member = members_find(core, request->revoke->name);
    if (!member)
        return explain_unknown(core, request->revoke->name, error);
    if (member->role == ROLE_ADMIN && count_admins(core) == 1)
        return error_set(error, ERROR_INVALID, "'%s' is the last admin; invite another before revoking it",
                         member->name);
    if (core->store->remove_member(core->store, member->name, error) != 0)
        return ERROR_FAILED;

    core_note(core, "%s revoked %s %s", call->member->name, role_name(member->role), member->name);
    call_end(core, call, NULL);
    if (member->is_provisioned)
        core_note(core, "%s was provisioned, and will not be released; end its machine by hand",
                  member->name);
    members_drop(core, member);
    return 0;
}
