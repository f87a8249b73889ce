/* The workers' sessions, from Hello to loss. */
#include <stdio.h>

#include "coordinator/core/naming.h"
#include "coordinator/core/planning.h"
#include "engine/base/random.h"

enum {
    MAX_BACKLOG_BYTES = 1 << 30 /* a worker that falls further behind is dropped */
};

/* What a worker sent just before it died may still arrive after its successor's Hello, but not this long
 * after. */
static const int64_t RIVAL_GRACE_NS = 250 * MILLISECOND_NS;

static void flush(struct core *core, struct worker_link *worker)
{
    Spate__Packet packet;
    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT;
    message.body_case = SPATE__FROM_COORDINATOR__BODY_PACKET;
    message.packet = &packet;
    while (session_next_packet(&worker->session, &packet))
        worker->is_connected = core_send(core, &worker->route, &message);
}

void workers_send(struct core *core, struct worker_link *worker, const Spate__ToWorker *message)
{
    if (!worker->is_live)
        return;
    session_send(&worker->session, &message->base);
    flush(core, worker);
}

static void send_reset(struct core *core, const struct route *route, uint64_t session)
{
    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT;
    message.body_case = SPATE__FROM_COORDINATOR__BODY_RESET;
    message.reset = session;
    core_send(core, route, &message);
}

/* `what` completes both "worker w1 ..." and "its worker ...". */
static void end_session(struct core *core, struct worker_link *worker, const char *what)
{
    core_note(core, "worker %s %s", worker->name, what);
    send_reset(core, &worker->route, worker->session.id);
    worker->is_live = worker->is_connected = false;
    worker->rival = (struct rival){0};
    session_fini(&worker->session);
    standings_drop(worker, NULL);
    offers_drop(worker);
    atlas_forget(core);
    worker->is_woken = false;
    drain_take_loss(core, worker, what);
    nodes_take_loss(core, worker);

    char *cause = string_format("its worker %s", what);
    runners_lose(core, worker, cause);
    free(cause);
    topologies_settle(core); /* some may have waited for its answer to a probe */
}

static void send_welcome(struct core *core, struct worker_link *worker, const Spate__Hello *hello)
{
    Spate__Welcome welcome = SPATE__WELCOME__INIT;
    welcome.number = worker->hello_number;
    welcome.session = worker->session.id;
    runners_keep(worker, hello, &welcome);
    for (size_t i = 0; i < core->topologies.count; i++)
        *ARRAY_PUSH(welcome.topologies, welcome.n_topologies) =
            ((struct topology *)core->topologies.entries[i].item)->id;
    Spate__FromCoordinator message = SPATE__FROM_COORDINATOR__INIT;
    message.body_case = SPATE__FROM_COORDINATOR__BODY_WELCOME;
    message.welcome = &welcome;
    worker->is_connected = core_send(core, &worker->route, &message);
    free(welcome.runners);
    free(welcome.topologies);
}

static void begin_session(struct core *core, struct worker_link *worker, const struct route *route,
                          const Spate__Hello *hello, struct versions common)
{
    worker->protocol = common.newest;
    worker->oldest_protocol = common.oldest;
    snprintf(worker->release, sizeof worker->release, "%s", hello->release ? hello->release : "");
    worker->dials_only = hello->dials_only;
    worker->port_count = hello->port_count;
    free(worker->host);
    worker->host = hello->host ? string_format("%.*s", ADDRESS_HOST_BYTES, hello->host) : NULL;
    worker->pid = hello->pid;
    worker->slots = hello->slots;
    worker->cores = MAX_OF(hello->cores, 1);
    worker->member->may_rejoin = false;
    worker->instance = hello->instance;
    worker->hello_number = hello->number;
    worker->is_live = true;
    worker->route = *route;
    worker->heard_ns = core->now.steady_ns;
    session_init(&worker->session, random_next(&core->random));
    send_welcome(core, worker, hello);
    core_note(core, "worker %s joined", worker->name);
    atlas_forget(core);
    offers_survey(core, worker);
    provisioning_take_join(core, worker);
    drain_take_join(core, worker);
    for (size_t i = 0; i < core->topologies.count; i++)
        standings_probe(core, worker, core->topologies.entries[i].item);
    runners_take_up(core, worker, hello);
}

/* Another process has the live worker's key: a successor, or a second worker. Its Hello is left unanswered,
 * and so repeated, until the first one has shown itself to be gone or alive. Returns whether it is gone. */
static bool yields_to_rival(struct core *core, struct worker_link *worker, const struct route *route,
                            const Spate__Hello *hello)
{
    session_heartbeat(&worker->session);
    flush(core, worker);
    if (!worker->is_connected)
        return true;
    if (worker->rival.since_ns == 0 || core->now.steady_ns - worker->rival.asked_ns > 2 * SECOND_NS)
        worker->rival.since_ns = core->now.steady_ns;
    worker->rival.asked_ns = core->now.steady_ns;
    if (worker->heard_ns > worker->rival.since_ns + RIVAL_GRACE_NS) {
        core_note(core, "refused a second worker with the key of %s (pid %u)", worker->name, hello->pid);
        core_refuse(core, route,
                    "a worker with the key of '%s' is already running (pid %u on %s); invite each "
                    "worker under a name of its own",
                    worker->name, worker->pid, worker->host ? worker->host : "an unknown host");
        worker->rival = (struct rival){0};
    }
    return false;
}

static struct worker_link *add_worker(struct core *core, struct member *member)
{
    struct worker_link *worker = memory_new(1, sizeof *worker);
    worker->name = member->name;
    worker->member = member;
    worker->heard_ns = core->now.steady_ns;
    index_add(&core->workers, worker->name, worker);
    atlas_forget(core);
    return worker;
}

struct worker_link *workers_expect(struct core *core, const char *name)
{
    struct worker_link *worker = index_find(&core->workers, name);
    for (size_t i = 0; !worker && i < core->members.count; i++) {
        struct member *member = core->members.entries[i].item;
        if (member->role == ROLE_WORKER && strcmp(member->name, name) == 0)
            worker = add_worker(core, member);
    }
    return worker;
}

void workers_receive_hello(struct core *core, struct member *member, const struct route *route,
                           const Spate__Hello *hello, struct versions common)
{
    struct worker_link *worker = index_find(&core->workers, member->name);
    if (!worker) {
        worker = add_worker(core, member);
    } else if (worker->is_live && hello->instance != worker->instance) {
        if (!yields_to_rival(core, worker, route, hello))
            return;
        end_session(core, worker, "was lost and restarted");
    } else if (worker->is_live && hello->number <= worker->hello_number) {
        worker->heard_ns = core->now.steady_ns;
        send_welcome(core, worker, hello);
        return;
    } else if (worker->is_live) {
        end_session(core, worker, "was lost and came back");
    }
    begin_session(core, worker, route, hello, common);
}

static void take_node_report(struct core *core, struct worker_link *worker, const Spate__NodeReport *report)
{
    struct error error;
    if (nodes_take_report(core, worker, report, &error) == 0)
        return;
    core_note(core, "worker %s: %s", worker->name, error.message);
    end_session(core, worker, "broke the protocol");
}

static void take_message(struct core *core, struct worker_link *worker, ProtobufCBinaryData bytes)
{
    Spate__FromWorker *message = spate__from_worker__unpack(NULL, bytes.len, bytes.data);
    if (!message) {
        end_session(core, worker, "sent a message that cannot be read");
        return;
    }
    if (message->body_case == SPATE__FROM_WORKER__BODY_LEAVE)
        end_session(core, worker, "was shut down");
    else if (message->body_case == SPATE__FROM_WORKER__BODY_DRAIN)
        drain_take_leaving(core, worker);
    else if (message->body_case == SPATE__FROM_WORKER__BODY_PROBED)
        standings_take_answer(worker, message->probed);
    else if (message->body_case == SPATE__FROM_WORKER__BODY_SURVEYED)
        offers_take_answer(core, worker, message->surveyed);
    else if (message->body_case == SPATE__FROM_WORKER__BODY_NODE)
        take_node_report(core, worker, message->node);
    else
        runners_take_message(core, worker, message);
    spate__from_worker__free_unpacked(message, NULL);
}

void workers_receive_packet(struct core *core, const struct member *member, const struct route *route,
                            const Spate__Packet *packet)
{
    struct worker_link *worker = index_find(&core->workers, member->name);
    if (!worker || !worker->is_live || worker->session.id != packet->session) {
        send_reset(core, route, packet->session);
        return;
    }
    worker->heard_ns = core->now.steady_ns;
    worker->is_connected = true;
    ProtobufCBinaryData message;
    struct error error;
    if (session_receive(&worker->session, packet, &message, &error) != 0) {
        core_note(core, "worker %s: %s", worker->name, error.message);
        end_session(core, worker, "broke the protocol");
        return;
    }
    if (message.data)
        take_message(core, worker, message);
    if (worker->is_live)
        flush(core, worker);
}

static void worker_free(struct worker_link *worker)
{
    session_fini(&worker->session);
    standings_drop(worker, NULL);
    free(worker->standings);
    offers_drop(worker);
    for (size_t i = 0; i < worker->runner_count; i++)
        free(worker->runners[i].seat);
    free(worker->runners);
    free(worker->delays);
    named_node_free(worker->node);
    free(worker->host);
    free(worker);
}

void workers_revoke(struct core *core, const char *name)
{
    struct worker_link *worker = index_find(&core->workers, name);
    if (!worker)
        return;
    if (worker->is_live) {
        core_refuse(core, &worker->route, "the key of '%s' has been revoked", name);
        end_session(core, worker, "was revoked");
    }
    runners_lose(core, worker, "its worker was revoked");
    if (worker->node)
        directory_note_change(core);
    index_remove(&core->workers, name);
    atlas_forget(core);
    worker_free(worker);
}

void workers_tick(struct core *core)
{
    int64_t now_ns = core->now.steady_ns;
    /* While we were suspended or stuck, nobody could be heard. */
    int64_t absence_ns = now_ns - core->ticked_ns > SECOND_NS ? now_ns - core->ticked_ns : 0;
    bool is_heartbeat_due = now_ns >= core->heartbeat_due_ns;
    if (is_heartbeat_due)
        core->heartbeat_due_ns = now_ns + (PROTOCOL_HEARTBEAT_MS - CORE_TICK_MS / 2) * MILLISECOND_NS;

    for (size_t i = 0; i < core->workers.count; i++) {
        struct worker_link *worker = core->workers.entries[i].item;
        worker->heard_ns = MIN_OF(now_ns, worker->heard_ns + absence_ns);
        bool is_overdue = now_ns - worker->heard_ns > core->config.worker_timeout_ns;
        if (!worker->is_live) {
            if (is_overdue)
                runners_lose(core, worker, "its worker did not come back after the coordinator's restart");
        } else if (is_overdue) {
            end_session(core, worker, "was lost");
        } else if (worker->session.backlog_bytes > MAX_BACKLOG_BYTES) {
            end_session(core, worker, "fell too far behind");
        } else if (is_heartbeat_due) {
            session_heartbeat(&worker->session);
            flush(core, worker);
        }
    }
}

void workers_free(struct core *core)
{
    for (size_t i = 0; i < core->workers.count; i++)
        worker_free(core->workers.entries[i].item);
    index_fini(&core->workers);
}
