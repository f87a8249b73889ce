#include <stdio.h>

#include "coordinator/core/naming.h"
#include "coordinator/core/planning.h"

bool core_send(struct core *core, const struct route *route, Spate__FromCoordinator *message)
{
    message->version = protocol_spoken.newest;
    message->has_oldest_version = true;
    message->oldest_version = protocol_spoken.oldest;
    return core->config.host.send(core->config.host.context, route, message);
}

void core_refuse(struct core *core, const struct route *route, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT;
    message.body_case = SPATE__FROM_COORDINATOR__BODY_REFUSAL;
    message.refusal = text;
    core_send(core, route, &message);
}

void core_note(struct core *core, const char *format, ...)
{
    if (!core->config.host.note)
        return;
    char text[2 * ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    core->config.host.note(core->config.host.context, text);
}

int core_new(const struct core_config *config, struct core_time now, struct core **result,
             struct error *error)
{
    struct core *core = memory_new(1, sizeof *core);
    core->config = *config;
    core->store = config->store;
    core->vault = config->vault;
    core->now = now;
    core->started_ns = core->ticked_ns = now.steady_ns;
    core->random = config->seed;
    core->local_member = (struct member){.name = "local", .role = ROLE_ADMIN};
    buffer_append(&core->access, config->access.data, config->access.size);
    TAILQ_INIT(&core->waiting);
    TAILQ_INIT(&core->answered);
    core->naming = memory_new(1, sizeof *core->naming);
    if (members_load(core, error) != 0 || named_streams_load(core, error) != 0 ||
        functions_load(core, error) != 0 || restart_take_up(core, error) != 0) {
        core_free(core);
        return ERROR_FAILED;
    }
    *result = core;
    return 0;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    calls_forget(core, NULL);
    workers_free(core);
    naming_free(core);
    topologies_free(core);
    samples_free(core);
    endings_free(core);
    members_free(core);
    atlas_forget(core);
    buffer_fini(&core->access);
    free(core);
}

bool core_knows_key(const struct core *core, const char *public_key)
{
    return index_find(&core->members, public_key) != NULL;
}

static void refuse_versions(struct core *core, const struct member *member, const struct route *route,
                            struct versions theirs)
{
    const char *sender = member->role == ROLE_WORKER ? "this worker" : "this command";
    core_refuse(core, route, "the coordinator speaks %s of the protocol, and %s speaks %s; upgrade %s",
                versions_describe(protocol_spoken).text, sender, versions_describe(theirs).text,
                theirs.newest < protocol_spoken.oldest ? sender : "the coordinator");
    if (member->role == ROLE_WORKER)
        core_note(core, "refused worker %s, which speaks %s of the protocol; the coordinator speaks %s",
                  member->name, versions_describe(theirs).text, versions_describe(protocol_spoken).text);
}

static void refuse_unreadable(struct core *core, const struct member *member, const struct route *route,
                              const uint8_t *bytes, size_t size)
{
    Spate__Envelope *envelope = spate__envelope__unpack(NULL, size, bytes);
    if (envelope && !versions_highest(versions_in_common(VERSIONS_OF(envelope), protocol_spoken)))
        refuse_versions(core, member, route, VERSIONS_OF(envelope));
    else
        core_refuse(core, route, "the coordinator, which speaks %s of the protocol, cannot read the message",
                    versions_describe(protocol_spoken).text);
    protobuf_free(envelope);
}

static void dispatch(struct core *core, struct member *member, const struct route *route,
                     Spate__ToCoordinator *message)
{
    struct versions common = versions_in_common(VERSIONS_OF(message), protocol_spoken);
    if (!versions_highest(common))
        refuse_versions(core, member, route, VERSIONS_OF(message));
    else if (message->body_case == SPATE__TO_COORDINATOR__BODY_REQUEST)
        calls_receive(core, member, member->role, route, message->request);
    else if (member->role != ROLE_WORKER && !core->config.is_local)
        core_refuse(core, route, "the key of '%s' has the role %s, and only a worker's key can join",
                    member->name, role_name(member->role));
    else if (message->body_case == SPATE__TO_COORDINATOR__BODY_HELLO)
        workers_receive_hello(core, member, route, message->hello, common);
    else if (message->body_case == SPATE__TO_COORDINATOR__BODY_PACKET)
        workers_receive_packet(core, member, route, message->packet);
}

void core_receive(struct core *core, struct core_time now, const struct route *route, const char *public_key,
                  const uint8_t *bytes, size_t size)
{
    core->now = now;
    /* The handshake has checked the key too, but it may have been revoked since. */
    struct member *member = public_key ? index_find(&core->members, public_key) : NULL;
    if (core->config.is_local)
        member = &core->local_member;
    if (!member) {
        core_refuse(core, route, "the coordinator refused this key, which is unknown or revoked");
        return;
    }
    Spate__ToCoordinator *message = spate__to_coordinator__unpack(NULL, size, bytes);
    if (!message) {
        refuse_unreadable(core, member, route, bytes, size);
        return;
    }
    dispatch(core, member, route, message);
    drains_advance(core);
    naming_advance(core);
    spate__to_coordinator__free_unpacked(message, NULL);
}

void core_ask(struct core *core, struct core_time now, const struct route *route, const struct bearer *bearer,
              Spate__Request *request)
{
    core->now = now;
    struct member *member = index_find(&core->members, bearer->public_key);
    if (!member) {
        core_refuse(core, route, "'%s' has been revoked", bearer->name);
        return;
    }
    calls_receive(core, member, bearer->role, route, request);
    drains_advance(core);
    naming_advance(core);
}

void core_tick(struct core *core, struct core_time now)
{
    core->now = now;
    workers_tick(core);
    topologies_tick(core);
    drains_advance(core);
    packing_tick(core);
    provisioning_tick(core);
    naming_tick(core);
    endings_store(core, NULL);
    samples_tick(core);
    calls_tick(core);
    core->ticked_ns = now.steady_ns;
}
