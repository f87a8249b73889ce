/* Requests: who may make them, and how each takes effect once however often it arrives. */
#include "coordinator/core/fleet.h"
#include "coordinator/core/naming.h"
#include "coordinator/core/policies.h"

enum {
    MAX_KEPT_ANSWERS = 4096
};

/* Clients remind us twice a second. One that was only suspended for longer just asks again. */
static const int64_t ABANDONED_AFTER_NS = 10 * SECOND_NS;
static const int64_t ANSWER_KEPT_NS = 3600 * SECOND_NS;

static const struct request_kind {
    const char *name;
    request_handler *handle;
    bool changes; /* so it takes an admin, and its answer is kept */
} KINDS[] = {
    [SPATE__REQUEST__BODY_LIST] = {"list topologies", handle_list, false},
    [SPATE__REQUEST__BODY_STATUS] = {"see a status", handle_status, false},
    [SPATE__REQUEST__BODY_WORKERS] = {"list workers", handle_workers, false},
    [SPATE__REQUEST__BODY_EVENTS] = {"see events", handle_events, false},
    [SPATE__REQUEST__BODY_LOGS] = {"read logs", handle_logs, false},
    [SPATE__REQUEST__BODY_WAIT] = {"wait for a topology", handle_wait, false},
    [SPATE__REQUEST__BODY_SAMPLES] = {"see samples", handle_samples, false},
    [SPATE__REQUEST__BODY_SUBMIT] = {"submit", handle_submit, true},
    [SPATE__REQUEST__BODY_SCALE] = {"scale", handle_scale, true},
    [SPATE__REQUEST__BODY_SET] = {"change settings", handle_set, true},
    [SPATE__REQUEST__BODY_STOP] = {"stop a topology", handle_stop, true},
    [SPATE__REQUEST__BODY_INVITE] = {"invite", handle_invite, true},
    [SPATE__REQUEST__BODY_REVOKE] = {"revoke", handle_revoke, true},
    [SPATE__REQUEST__BODY_PAUSE] = {"pause a topology", handle_pause, true},
    [SPATE__REQUEST__BODY_RESUME] = {"resume a topology", handle_resume, true},
    [SPATE__REQUEST__BODY_SAVEPOINT] = {"take a savepoint", handle_savepoint, true},
    [SPATE__REQUEST__BODY_BACKUP] = {"make a backup", handle_backup, true},
    [SPATE__REQUEST__BODY_MOVE] = {"move tasks", handle_move, true},
    [SPATE__REQUEST__BODY_DRAIN] = {"drain a worker", handle_drain, true},
    [SPATE__REQUEST__BODY_POLICY] = {"change a policy", handle_policy, true},
    [SPATE__REQUEST__BODY_TOKEN] = {"get a token", handle_token, false},
    [SPATE__REQUEST__BODY_RELOAD] = {"reload the configuration", handle_reload, true},
    [SPATE__REQUEST__BODY_FUNCTIONS] = {"list functions", handle_functions, false},
    [SPATE__REQUEST__BODY_PUBLISH_FUNCTION] = {"publish a function", handle_publish_function, true},
    [SPATE__REQUEST__BODY_REMOVE_FUNCTION] = {"remove a function", handle_remove_function, true},
    [SPATE__REQUEST__BODY_ROTATE] = {"change its key", handle_rotate, false},
};

static void send_reply(struct core *core, const struct route *route, Spate__Reply *reply)
{
    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT;
    message.body_case = SPATE__FROM_COORDINATOR__BODY_REPLY;
    message.reply = reply;
    core_send(core, route, &message);
}

static void send_plain(struct core *core, const struct route *route, uint64_t id,
                       Spate__Reply__Progress progress, const struct error *error)
{
    Spate__Failure failure = SPATE__FAILURE__INIT;
    Spate__Reply reply = SPATE__REPLY__INIT;
    reply.id = id;
    reply.progress = progress;
    if (error) {
        failure.code = error->code;
        failure.message = (char *)error->message;
        reply.failure = &failure;
    }
    send_reply(core, route, &reply);
}

static void stop_waiting(struct core *core, struct call *call)
{
    TAILQ_REMOVE(&core->waiting, call, link);
    call->member->waiting_calls--;
    call->topology = NULL;
}

static void call_free(struct core *core, struct call *call)
{
    if (call->answer.data) {
        TAILQ_REMOVE(&core->answered, call, link);
        core->answered_count--;
    } else {
        stop_waiting(core, call);
    }
    free(call->answer.data);
    free(call->json);
    free(call);
}

void call_answer(struct core *core, struct call *call, Spate__Reply *reply)
{
    reply->id = call->id;
    reply->progress = SPATE__REPLY__PROGRESS__DONE;
    send_reply(core, &call->route, reply);
    if (!KINDS[call->kind].changes) {
        call_free(core, call);
        return;
    }
    stop_waiting(core, call);
    call->answer.data = memory_resize(NULL, 1, spate__reply__get_packed_size(reply));
    call->answer.len = spate__reply__pack(reply, call->answer.data);
    call->asked_ns = core->now.steady_ns;
    TAILQ_INSERT_TAIL(&core->answered, call, link);
    core->answered_count++;
}

void call_end(struct core *core, struct call *call, const struct error *error)
{
    call_end_with_json(core, call, NULL, error);
}

void call_end_with_json(struct core *core, struct call *call, const char *json, const struct error *error)
{
    Spate__Failure failure = SPATE__FAILURE__INIT;
    Spate__Reply reply = SPATE__REPLY__INIT;
    reply.json = (char *)json;
    if (error) {
        failure.code = error->code;
        failure.message = (char *)error->message;
        reply.failure = &failure;
    }
    if (call->topology && call->topology->id) {
        reply.has_topology_id = true;
        reply.topology_id = call->topology->id;
    }
    call_answer(core, call, &reply);
}

struct call *call_waiting_on(struct call *call, const struct topology *topology)
{
    while (call && call->topology != topology)
        call = TAILQ_NEXT(call, link);
    return call;
}

static struct call *find_in(struct call_list *list, const struct member *member, uint64_t id)
{
    struct call *call = TAILQ_FIRST(list);
    while (call && (call->id != id || call->member != member))
        call = TAILQ_NEXT(call, link);
    return call;
}

/* Returns whether the request was known. */
static bool answer_repeat(struct core *core, const struct member *member, const struct route *route,
                          uint64_t id)
{
    struct call *call = find_in(&core->waiting, member, id);
    if (call) {
        call->route = *route;
        call->asked_ns = core->now.steady_ns;
        send_plain(core, route, id, SPATE__REPLY__PROGRESS__PENDING, NULL);
    } else if ((call = find_in(&core->answered, member, id))) {
        Spate__Reply *reply = spate__reply__unpack(NULL, call->answer.len, call->answer.data);
        if (!reply)
            memory_exhausted(call->answer.len);
        send_reply(core, route, reply);
        spate__reply__free_unpacked(reply, NULL);
    }
    return call != NULL;
}

static int admit(const struct member *member, enum role role, Spate__Request__BodyCase body,
                 struct error *error)
{
    if (body >= COUNT_OF(KINDS) || !KINDS[body].handle)
        return error_set(error, ERROR_INVALID, "the coordinator does not know this kind of request");
    if (role != ROLE_ADMIN && body != SPATE__REQUEST__BODY_ROTATE &&
        (role != ROLE_VIEWER || KINDS[body].changes))
        return error_set(error, ERROR_FAILED,
                         "permission denied: the key of '%s' has the role %s, which may not %s", member->name,
                         role_name(role), KINDS[body].name);
    if (member->waiting_calls >= CORE_MAX_WAITING_CALLS)
        return error_set(error, ERROR_FAILED, "'%s' already has %d requests waiting, which is the limit",
                         member->name, CORE_MAX_WAITING_CALLS);
    return 0;
}

void calls_receive(struct core *core, struct member *member, enum role role, const struct route *route,
                   Spate__Request *request)
{
    if (answer_repeat(core, member, route, request->id))
        return;
    if (request->body_case == SPATE__REQUEST__BODY_REMIND) {
        send_plain(core, route, request->id, SPATE__REPLY__PROGRESS__UNKNOWN, NULL);
        return;
    }
    struct error error;
    if (admit(member, role, request->body_case, &error) != 0) {
        send_plain(core, route, request->id, SPATE__REPLY__PROGRESS__DONE, &error);
        return;
    }
    struct call *call = memory_new(1, sizeof *call);
    call->member = member;
    call->role = role;
    call->id = request->id;
    call->kind = request->body_case;
    call->route = *route;
    call->asked_ns = core->now.steady_ns;
    TAILQ_INSERT_TAIL(&core->waiting, call, link);
    member->waiting_calls++;
    if (KINDS[call->kind].handle(core, call, request, &error) != 0)
        call_end(core, call, &error);
}

static void forget_in(struct core *core, struct call_list *list, const struct member *member)
{
    for (struct call *call = TAILQ_FIRST(list), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (!member || call->member == member)
            call_free(core, call);
    }
}

struct call *call_with_ticket(struct core *core, uint64_t ticket)
{
    struct call *call = TAILQ_FIRST(&core->waiting);
    while (call && call->ticket != ticket)
        call = TAILQ_NEXT(call, link);
    return call;
}

void calls_forget(struct core *core, const struct member *member)
{
    forget_in(core, &core->waiting, member);
    forget_in(core, &core->answered, member);
}

void core_abandon(struct core *core, uint64_t id)
{
    struct call *call = TAILQ_FIRST(&core->waiting);
    while (call && call->id != id)
        call = TAILQ_NEXT(call, link);
    if (call && !KINDS[call->kind].changes)
        call_free(core, call);
}

void calls_tick(struct core *core)
{
    for (struct call *call = TAILQ_FIRST(&core->waiting), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (!KINDS[call->kind].changes && core->now.steady_ns - call->asked_ns > ABANDONED_AFTER_NS)
            call_free(core, call);
    }
    for (struct call *call = TAILQ_FIRST(&core->answered), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (core->answered_count <= MAX_KEPT_ANSWERS &&
            core->now.steady_ns - call->asked_ns <= ANSWER_KEPT_NS)
            break;
        call_free(core, call);
    }
}
