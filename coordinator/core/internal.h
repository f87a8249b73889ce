/* What the files of the core share. */
#ifndef COORDINATOR_CORE_INTERNAL_H
#define COORDINATOR_CORE_INTERNAL_H

#include <sys/queue.h>

#include "coordinator/core/core.h"
#include "coordinator/core/index.h"
#include "coordinator/job/job.h"
#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "engine/net/session.h"

/* What a worker has said about the paths of a topology. */
struct seat {
    struct topology *topology;
    char *
        *problems; /* one for each stage, NULL where it can run; itself NULL until the worker has answered */
    bool was_chosen;
};

/* A runner that was started and has not been reported as exited. */
struct hosted_runner {
    struct topology *topology;
    uint32_t attempt;
};

/* A second process that claims a live worker's key. */
struct rival {
    int64_t since_ns; /* 0 if there is none */
    int64_t asked_ns; /* most recently */
};

/* A member that has joined as a worker since the coordinator started. */
struct worker_link {
    const char *name; /* its member's */
    uint32_t pid;
    char *host;
    uint64_t instance;
    uint32_t hello_number;

    bool is_live; /* else it is lost, and the rest is empty */
    bool is_connected;
    struct route route;
    struct session session;
    int64_t heard_ns;
    struct rival rival;
    struct seat *seats;
    size_t seat_count;
    struct hosted_runner *runners;
    size_t runner_count;
};

struct member {
    char name[MEMBER_NAME_BYTES];
    char public_key[CURVE_KEY_TEXT_BYTES];
    enum role role;
    size_t waiting_calls;
};

/* A runner that was asked for on a worker that had just been lost. */
struct missed_start {
    char *worker;
    uint32_t attempt;
};

/* A topology that has not ended. The store has the others. */
struct topology {
    struct core *core;
    uint64_t id; /* 0 while its paths are probed, during which only its submitter knows of it */
    uint64_t probe_id;
    Spate__Source *source;
    Spate__Graph *graph;
    struct job_host host;
    struct job *job;
    struct core_time submitted;
    struct missed_start *missed_starts;
    size_t missed_start_count;
    struct error failure; /* of our own, which overrides how the job ends */
    bool has_run;
    int64_t save_due_ns;
};

/* A request that waits for its answer, or whose answer is kept in case it is asked again. */
struct call {
    TAILQ_ENTRY(call) link;
    struct member *member;
    uint64_t id;
    Spate__Request__BodyCase kind;
    struct route route;
    int64_t asked_ns;          /* most recently */
    struct topology *topology; /* that it waits on */
    uint64_t cursor;           /* of a request for logs */
    uint64_t ticket;           /* of a request to scale */
    ProtobufCBinaryData answer;
};

TAILQ_HEAD(call_list, call);

struct core {
    struct core_config config;
    struct store *store;
    struct core_time now;
    uint64_t random;
    uint64_t last_serial; /* of probes and tickets */
    int64_t ticked_ns;
    int64_t heartbeat_due_ns;

    struct member local_member;
    struct index members;    /* by public key */
    struct index workers;    /* by name */
    struct index topologies; /* by name */
    struct call_list waiting;
    struct call_list answered;
    size_t answered_count;
};

/* ---- core.c ---- */

bool core_send(struct core *core, const struct route *route, Spate__FromCoordinator *message);
void core_refuse(struct core *core, const struct route *route, const char *format, ...) PRINTF_LIKE(3);
void core_note(struct core *core, const char *format, ...) PRINTF_LIKE(2);

/* A request's handler returns an error for the caller, or answers the call, or sets the topology that it
 * waits on. */
typedef int request_handler(struct core *core, struct call *call, Spate__Request *request,
                            struct error *error);

/* ---- calls.c ---- */

void calls_receive(struct core *core, struct member *member, const struct route *route,
                   Spate__Request *request);

/* These may free the call, and no other. */
void call_answer(struct core *core, struct call *call, Spate__Reply *reply);
void call_end(struct core *core, struct call *call, const struct error *error); /* NULL is plain success */

/* The first call from `call` on that waits on the topology, or NULL. */
struct call *call_waiting_on(struct call *call, const struct topology *topology);
void calls_forget(struct core *core, const struct member *member); /* NULL for everyone's */
void calls_tick(struct core *core);

/* ---- members.c ---- */

int members_load(struct core *core, struct error *error) MUST_CHECK;
void members_free(struct core *core);
request_handler handle_invite, handle_revoke;

/* ---- workers.c ---- */

void workers_receive_hello(struct core *core, const struct member *member, const struct route *route,
                           const Spate__Hello *hello);
void workers_receive_packet(struct core *core, const struct member *member, const struct route *route,
                            const Spate__Packet *packet);
void workers_send(struct core *core, struct worker_link *worker, const Spate__ToWorker *message);
void workers_revoke(struct core *core, const char *name);
void workers_tick(struct core *core);
void workers_free(struct core *core);

/* ---- placement.c ---- */

void placement_probe(struct core *core, struct worker_link *worker, struct topology *topology);
void placement_take_answer(struct worker_link *worker, const Spate__FromWorker__Probed *answer);
void placement_drop_seats(struct worker_link *worker, const struct topology *topology); /* NULL for all */

/* Whether there is no point in waiting for more answers. */
bool placement_is_settled(const struct topology *topology);

/* Whether every stage has a worker that could run it. */
int placement_check(const struct topology *topology, struct error *error) MUST_CHECK;
const char *placement_choose(struct topology *topology, uint32_t stage, const char *preferred,
                             struct error *error);
uint32_t placement_task_count(const struct worker_link *worker);

/* ---- runners.c: a job's view of the workers ---- */

struct job_host runners_host(struct topology *topology);
void runners_take_message(struct core *core, struct worker_link *worker, const Spate__FromWorker *message);
void runners_lose(struct core *core, struct worker_link *worker, const char *cause);
void runners_abandon(struct worker_link *worker, struct topology *topology);

/* ---- topologies.c ---- */

/* Acts on whatever has changed. Call it after each event of the job or answer to a probe. It may free the
 * topology, and no other. */
void topology_settle(struct topology *topology);
void topologies_settle(struct core *core);
void topology_append_log(struct topology *topology, const Spate__LogChunk *chunk);
void topologies_tick(struct core *core);
void topologies_free(struct core *core);
request_handler handle_submit, handle_scale, handle_stop;

/* ---- restart.c ---- */

int restart_fail_interrupted(struct core *core, struct error *error) MUST_CHECK;

/* ---- reports.c ---- */

/* A topology that a request has named. */
struct found {
    uint64_t id;
    struct topology *running; /* NULL once it has ended */
};

int reports_find(struct core *core, const Spate__Target *target, struct found *found,
                 struct error *error) MUST_CHECK;
void reports_record_event(struct core *core, uint64_t topology, const char *name,
                          const struct job_event *event);

/* Frees `status` and gives it as text, with the state and failure of `record` if that has ended. */
char *reports_status_text(json_t *status, const struct store_topology *record);
void reports_answer_ending(struct core *core, struct call *call, const struct store_topology *topology);

/* Answers with a page, unless `may_wait` and there would be nothing in it. */
void reports_answer_logs(struct core *core, struct call *call, struct found found, bool may_wait);
request_handler handle_list, handle_status, handle_workers, handle_events, handle_logs, handle_wait;

#endif
