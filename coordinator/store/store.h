/* What a coordinator remembers. Each call is atomic. What a visitor is given lasts for that call, during
 * which it must not use the store. */
#ifndef COORDINATOR_STORE_STORE_H
#define COORDINATOR_STORE_STORE_H

#include "engine/net/keyfile.h"
#include "proto/control.pb-c.h"
#include "proto/job.pb-c.h"
#include "proto/runner.pb-c.h"

struct store_member {
    const char *name;
    enum role role;
    const char *public_key;
    bool is_provisioned;
    uint64_t drained_instance; /* the worker's process that gets no tasks, or 0 */
};

struct store_topology {
    uint64_t id; /* never 0, and never used twice */
    const char *name;
    const char *state;
    const char *status; /* JSON */
    int64_t submitted_ns;
    int64_t ended_ns;             /* 0 until it has ended */
    enum error_code failure_code; /* ERROR_NONE unless it has failed */
    const char *failure;
};

/* The reader owns them. */
struct store_submission {
    Spate__Source *source;
    Spate__Graph *graph;
    Spate__JobRecord *record; /* NULL until one is saved */
};

void store_submission_fini(struct store_submission *submission);

/* A position counts the bytes that the log has ever held before it. */
struct store_chunk {
    uint64_t position;
    Spate__LogChunk__Stream stream;
    const uint8_t *text;
    size_t size;
};

/* Who has a named stream, and how far it has come. */
struct store_stream {
    const char *name;
    const char *worker;
    uint64_t next;
    bool was_open;
    bool is_orphaned; /* that member has been removed, so a later one of its name is not the owner */
};

struct store_function {
    const char *name;
    const char *publisher; /* a member */
    int64_t published_ns;
    ProtobufCBinaryData signed_code; /* a Signed NamedFunction */
};

typedef void store_stream_visitor(void *context, const struct store_stream *stream);
typedef void store_function_visitor(void *context, const struct store_function *function);
typedef void store_member_visitor(void *context, const struct store_member *member);
typedef void store_topology_visitor(void *context, const struct store_topology *topology);
typedef void store_event_visitor(void *context, const char *json);
typedef void store_board_visitor(void *context, const char *name, const Spate__Board *board);
typedef bool store_chunk_visitor(void *context,
                                 const struct store_chunk *chunk); /* false stops the reading */

struct store {
    void (*free)(struct store *store);

    /* Adding replaces a member of that name. Removing also removes its functions and orphans its streams.
     * Both changes survive a power cut once they return. */
    int (*add_member)(struct store *store, const struct store_member *member, struct error *error);
    int (*remove_member)(struct store *store, const char *name, struct error *error);
    int (*read_members)(struct store *store, store_member_visitor *visit, void *context, struct error *error);

    /* In order, each replaces the one of its name, or removes that if `worker` is NULL. */
    int (*save_streams)(struct store *store, const struct store_stream *streams, size_t count,
                        struct error *error);
    int (*read_streams)(struct store *store, store_stream_visitor *visit, void *context, struct error *error);

    /* Replaces the one of its name, or removes that if `publisher` is NULL. It survives a power cut. */
    int (*save_function)(struct store *store, const struct store_function *function, struct error *error);
    int (*read_functions)(struct store *store, store_function_visitor *visit, void *context,
                          struct error *error);

    /* Sets the id, if that is 0. Drops any topology of that name, and the oldest ended ones beyond the limit,
     * with their events and logs. */
    int (*add_topology)(struct store *store, struct store_topology *topology, const Spate__Source *source,
                        const Spate__Graph *graph, struct error *error);

    /* For a new version of a topology. It drops the record, and survives a power cut. */
    int (*replace_submission)(struct store *store, uint64_t topology, const Spate__Source *source,
                              const Spate__Graph *graph, struct error *error);
    int (*read_submission)(struct store *store, uint64_t topology, struct store_submission *submission,
                           struct error *error);

    /* If `is_vital`, this and all earlier changes survive a power cut. */
    int (*save_job)(struct store *store, uint64_t topology, const Spate__JobRecord *record, bool is_vital,
                    struct error *error);

    /* Writes a copy of everything but the jobs' records, which will be out of date by the time it is used. */
    int (*back_up)(struct store *store, const char *path, struct error *error);

    /* Saves the state, the status, the time of the end and the failure. */
    int (*update_topology)(struct store *store, const struct store_topology *topology, struct error *error);

    /* The one of this name, if any; or for NULL all of them, by name. */
    int (*read_topologies)(struct store *store, const char *name, store_topology_visitor *visit,
                           void *context, struct error *error);

    /* Events and logs drop their oldest entries beyond the limit, and are read from the oldest on. */
    int (*add_event)(struct store *store, uint64_t topology, const char *json, struct error *error);
    int (*read_events)(struct store *store, uint64_t topology, store_event_visitor *visit, void *context,
                       struct error *error);
    int (*append_log)(struct store *store, uint64_t topology, const Spate__LogChunk *chunk,
                      struct error *error);
    int (*read_log)(struct store *store, uint64_t topology, uint64_t position, store_chunk_visitor *visit,
                    void *context, struct error *error);

    /* The position of the chunk in which the log's last `bytes` begin, or of its first. */
    int (*find_log_tail)(struct store *store, uint64_t topology, uint64_t bytes, uint64_t *position,
                         struct error *error);

    /* The rest are NULL unless other coordinators share the store. */

    /* Passes on the statuses and events that it has held back. Call it a few times a second. */
    void (*tick)(struct store *store);

    /* A topology's board, or with the id 0 the policies of all topologies of that name. Reading gives NULL if
     * there is none. */
    int (*save_board)(struct store *store, uint64_t topology, const char *name, const Spate__Board *board,
                      struct error *error);
    int (*read_board)(struct store *store, uint64_t topology, const char *name, Spate__Board **board,
                      struct error *error);
    int (*read_policies)(struct store *store, store_board_visitor *visit, void *context, struct error *error);
};

struct store_limits {
    uint32_t ended_topologies;
    uint32_t events;    /* of one topology */
    uint64_t log_bytes; /* likewise */
};

#define STORE_DEFAULT_LIMITS ((struct store_limits){1000, 10000, 256 << 20})

/* Opens or makes an SQLite database; for a NULL path, one in memory. */
int sqlite_store_new(const char *path, struct store_limits limits, struct store **store,
                     struct error *error) MUST_CHECK;

#endif
