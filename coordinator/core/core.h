/* All that a coordinator decides: who may do what, which workers live, and the life of each topology.
 *
 * Messages and the time come in as arguments, and it acts through its host, its
 * store and its vault, which must not call back into it. With the same seed and input it does the same
 * things. */
#ifndef COORDINATOR_CORE_CORE_H
#define COORDINATOR_CORE_CORE_H

#include "coordinator/core/plan_order.h"
#include "coordinator/provision/provisioner.h"
#include "coordinator/scheduler/scheduler.h"
#include "coordinator/scheduler/trust.h"
#include "coordinator/store/store.h"
#include "coordinator/vault/vault.h"
#include "engine/base/buffer.h"
#include "engine/net/protocol.h"
#include "engine/topology/scale_settings.h"

enum {
    CORE_TICK_MS = 250,
    CORE_MAX_MEMBERS = 10000,
    CORE_MAX_TOPOLOGIES = 1000,    /* that have not ended */
    CORE_MAX_WAITING_CALLS = 1000, /* of one member */
    CORE_MAX_NAMED_STREAMS = 65536,
    CORE_MAX_NODE_STREAMS = 1024, /* that one node owns */
    CORE_MAX_NODE_COUNTERS = 64,
    CORE_MAX_FUNCTIONS = 256,
};

/* For ndn_identity_derive, of the key that vouches for the nodes' keys. */
#define CORE_CLUSTER_PURPOSE "cluster"

struct core_time {
    int64_t steady_ns;
    int64_t wall_ns;
};

/* Where a message came from, and where answers go. */
struct route {
    uint8_t bytes[PROTOCOL_ROUTE_BYTES];
};

struct core_host {
    void *context;

    /* May lose the message. Returns false if it knows that the route has no connection. */
    bool (*send)(void *context, const struct route *route, const Spate__FromCoordinator *message);

    /* A line for whoever runs the coordinator. May be NULL. */
    void (*note)(void *context, const char *text);

    /* Has plan_order_solve called away from the core's thread, and later gives the order to core_solved, or
     * frees it if the core has gone. There is one at a time. */
    void (*solve)(void *context, struct plan_order *order);

    /* Reads the server policy again, and appends it packed. NULL if there is no file. */
    int (*read_access)(void *context, struct buffer *access, struct error *error);
};

struct core_config {
    struct core_host host;
    struct store *store; /* borrowed */
    struct vault *vault; /* borrowed; without one there are no checkpoints */
    const struct scheduler *scheduler;
    struct provisioner *provisioner;             /* borrowed; may be NULL */
    const struct infrastructure *infrastructure; /* borrowed, also by orders; may be NULL */
    struct trusted_names trusted;                /* borrowed; for when there is no infrastructure */
    int64_t plan_time_ns;                        /* for one try of the solver */
    const char *public_key;                      /* the coordinator's own */
    uint64_t seed;
    int64_t worker_timeout_ns;
    struct scale_settings scale; /* the cluster's defaults */
    spate_string access;         /* a packed ServerPolicy; copied */
    const char *http_url;        /* borrowed; NULL if there is no HTTP API, and so no tokens */
    const char *token_secret;    /* borrowed; for as long as it stays the same, tokens hold */
    spate_string cluster_secret; /* borrowed; if it is empty, the cluster's key is random */
    bool is_local;               /* every sender is in this process, and has every role */
};

/* Whoever has shown a valid token. */
struct bearer {
    char name[MEMBER_NAME_BYTES];
    char public_key[CURVE_KEY_TEXT_BYTES];
    enum role role;
};

struct core;

/* Loads the members, and takes up the topologies that the store has as running. */
int core_new(const struct core_config *config, struct core_time now, struct core **result,
             struct error *error) MUST_CHECK;
void core_free(struct core *core);

/* Between a coordinator's folder and a store that keeps boards. `earlier` is the folder's own store. */
int core_import_boards(const char *folder, struct store *earlier, struct store *store,
                       struct error *error) MUST_CHECK;
int core_export_policies(struct store *store, const char *folder, struct error *error) MUST_CHECK;

bool core_knows_key(const struct core *core, const char *public_key);

/* Takes a ToCoordinator. `public_key` is the one that the transport has authenticated, or NULL. */
void core_receive(struct core *core, struct core_time now, const struct route *route, const char *public_key,
                  const uint8_t *bytes, size_t size);

int core_check_token(const struct core *core, struct core_time now, const char *token, struct bearer *bearer,
                     struct error *error) MUST_CHECK;

/* As core_receive, for a request from this process. A submission's source and graph must be unpacked ones,
 * and may be taken out of it. */
void core_ask(struct core *core, struct core_time now, const struct route *route, const struct bearer *bearer,
              Spate__Request *request);

/* The client of that request has gone. One that only looks is dropped; a change goes on. */
void core_abandon(struct core *core, uint64_t id);

/* What `workers` answers, less the nodes' streams, which are too many to list each second. The caller
 * releases it. */
json_t *core_workers(struct core *core, struct core_time now);

/* The ids of the topologies that are stored and have not ended, which the caller frees. */
uint64_t *core_running(const struct core *core, size_t *count);

/* The status of one of those, which the caller releases. */
json_t *core_status(struct core *core, struct core_time now, uint64_t id);

/* Takes the vault's word on a checkpoint. */
void core_published(struct core *core, struct core_time now, uint64_t id, const struct error *error);

/* Takes the provisioner's word on a command. `error` is NULL if it succeeded. */
void core_command_ended(struct core *core, struct core_time now, enum provision_command command,
                        const char *name, const struct error *error);

/* Takes back an order that has been solved. */
void core_solved(struct core *core, struct core_time now, struct plan_order *order);

/* Call it every CORE_TICK_MS. */
void core_tick(struct core *core, struct core_time now);

#endif
