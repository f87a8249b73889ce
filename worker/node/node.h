/* A worker's node in the network of named streams. It runs on a thread of its own, so that no load on its
 * face can hold up the worker's heartbeats. Call these on the worker's loop. */
#ifndef WORKER_NODE_NODE_H
#define WORKER_NODE_NODE_H

#include <spate.h>
#include <uv.h>

#include "engine/base/error.h"
#include "proto/control.pb-c.h"

/* What users set. */
struct node_settings {
    const char *address; /* of the face; NULL for no node at all */
    char *const *routes; /* PREFIX=HOST:PORT */
    size_t route_count;
    int64_t store_bytes;
    int64_t most_computations; /* at once; with 0 it only forwards */
};

struct node_setup {
    const struct node_settings *settings;
    const char *worker;
    const char *stream_root; /* where ledgers are */
    const char *key_folder;  /* where node.key and node.pub are kept; NULL for a key that does not last */
    void *context;
    void (*on_report)(void *context, Spate__NodeReport *report); /* which it may change */
};

struct node;

/* Nothing of the setup is borrowed but `context`. */
int node_start(uv_loop_t *loop, const struct node_setup *setup, struct node **result,
               struct error *error) MUST_CHECK;

/* Accepts NULL. Run the loop afterwards. */
void node_stop(struct node *node);

/* HOST:PORT, at which this machine reaches the face. */
const char *node_local_address(const struct node *node);

/* Makes it report, as a new session needs. Others reach a face on every interface at `host`. */
void node_begin_session(struct node *node, const char *host);

/* Takes a directory or a function. */
void node_obey(struct node *node, const Spate__ToWorker *order);

/* If a lost worker has the stream, keeps a publisher here from using its numbers again. */
int node_prepare_publisher(const struct node *node, const char *name, struct error *error) MUST_CHECK;

#endif
