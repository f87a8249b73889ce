/* A coordinator's core with a store in memory, a clock that moves when told to, and pretended workers whose
 * runners do what they are asked at once. A member's public key is made from its name. */
#ifndef TESTS_SUPPORT_CORE_RIG_H
#define TESTS_SUPPORT_CORE_RIG_H

#include <sys/queue.h>

#include "coordinator/core/core.h"
#include "engine/net/session.h"
#include "proto/runner.pb-c.h"

enum {
    RIG_MAX_PEERS = 1100,
    RIG_WORKER_TIMEOUT_S = 10,
    RIG_CORES = 2,
    RIG_MAX_RUNNERS = 16
};

#define RIG_CLUSTER_SECRET "the coordinator's secret"

struct rig_runner {
    struct rig_peer *worker;
    Spate__RunnerId id; /* the topology is 0 while there is no such runner */
    char seat[2 * MEMBER_NAME_BYTES];
    Spate__Layout *layout; /* the latest, or NULL */
    uint32_t *tasks;
    size_t task_count;
};

/* A process with a connection to the coordinator. */
struct rig_peer {
    char name[MEMBER_NAME_BYTES];
    uint32_t number;
    bool is_disconnected;
    bool is_frozen; /* it hears and says nothing, but its connection stays */
    char refusal[ERROR_MESSAGE_BYTES];
    Spate__Reply *reply; /* the latest; the next request clears it */

    bool is_worker;
    bool has_session;
    uint32_t hello_number;
    struct session session;
    const char *path_problem;     /* its answer about every path; NULL if it has them */
    const char *launcher_problem; /* likewise, about every launcher */
    bool lacks_ipv6;
    struct rig_runner runners[RIG_MAX_RUNNERS]; /* a new one takes the first free place */
    uint32_t slots;                      /* 0 for no limit; set it before it joins. It has RIG_CORES cores */
    double cores_per_task;               /* what its tasks report */
    double cpu_seconds;                  /* of each, so far */
    double rows_per_second, rows;        /* likewise */
    bool is_drained;                     /* the coordinator has answered its request to be */
    char left_over[ERROR_MESSAGE_BYTES]; /* that answer */
};

extern struct rig {
    struct store *store;
    struct core *core;
    struct core_time now;
    uint64_t last_id;
    struct rig_peer *peers[RIG_MAX_PEERS];
    uint32_t peer_count;
    STAILQ_HEAD(, rig_letter) letters;           /* from the coordinator */
    struct provisioner *provisioner;             /* from the next restart of the core */
    struct vault *vault;                         /* likewise; topologies restart only with one */
    const struct infrastructure *infrastructure; /* likewise */
    struct plan_order *order;                    /* that the core has given the solver */
    bool holds_orders;                           /* until rig_solve; else they are solved at once */
    uint32_t solved_orders;
    void (*on_layout)(const struct rig_runner *runner, const Spate__Layout *layout); /* before it takes it */
    void (*on_order)(struct rig_peer *worker, const Spate__ToWorker *order);         /* likewise */
    bool pins_stages; /* of the topologies that it submits */
} rig;

/* Returns the first member, `admin`. */
struct rig_peer *rig_start(struct store_limits limits);
void rig_end(void);
void rig_restart_core(void);
void rig_pass_seconds(int seconds);

void rig_make_key(const char *name, char key[CURVE_KEY_TEXT_BYTES]);

/* Another process with this member's key, which need not be known to the coordinator. */
struct rig_peer *rig_connect(const char *name);
struct rig_peer *rig_invite(const char *name, const char *role);
struct rig_peer *rig_join(struct rig_peer *peer);

/* Each of these returns when all that follows from it has happened. */
void rig_send(struct rig_peer *peer, Spate__ToCoordinator *message);
void rig_report(struct rig_peer *worker, const Spate__FromWorker *message);
void rig_solve(void);

/* These concern its first runner. */
void rig_finish_tasks(struct rig_peer *worker);
void rig_report_delay(struct rig_peer *worker, const char *peer, int64_t round_trip_ns);
void rig_exit_runner(struct rig_peer *worker, const char *cause);

/* Gives the request an id unless it has one. Returns the reply, or NULL if there is none yet. */
Spate__Reply *rig_ask(struct rig_peer *peer, Spate__Request *request);

/* A topology of one stage, `source`, which reads a path. */
Spate__Reply *rig_submit(struct rig_peer *peer, const char *name, uint32_t parallelism);
Spate__Reply *rig_submit_graph(struct rig_peer *peer, const Spate__Graph *graph);

/* These ask as `admin`, about `source`. */
Spate__Reply *rig_scale(const char *name, uint32_t parallelism);
const char *rig_events(const char *name); /* it lasts until that member's next request */

#define RIG_REQUEST(KIND, ...)                                               \
    (&(Spate__Request){PROTOBUF_C_MESSAGE_INIT(&spate__request__descriptor), \
                       .body_case = SPATE__REQUEST__BODY_##KIND, __VA_ARGS__})
#define RIG_TARGET(text) \
    (&(Spate__Target){PROTOBUF_C_MESSAGE_INIT(&spate__target__descriptor), .name = (text)})
#define RIG_EMPTY (&(Spate__Request__Empty)SPATE__REQUEST__EMPTY__INIT)

/* These end the test unless the reply is there and as expected. The first returns its JSON. */
const char *rig_expect_success(const Spate__Reply *reply);
void rig_expect_failure(const Spate__Reply *reply, enum error_code code, const char *part);

/* Such as "w1:active:2 w2:lost:0 ", with the numbers of tasks. It lasts until the next call. */
const char *rig_workers(void);

#endif
