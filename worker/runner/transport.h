/* Carries tasks' messages between the runners of one attempt: a ZeroMQ socket to each peer and one to listen
 * on, under CURVE keys that last for this runner alone.
 *
 * ZeroMQ reconnects by itself and loses what was in flight. So frames are numbered per peer, a heartbeat
 * repeats the count, and a gap or a long silence fails the attempt. */
#ifndef WORKER_RUNNER_TRANSPORT_H
#define WORKER_RUNNER_TRANSPORT_H

#include <uv.h>

#include "engine/task/task.h"

struct transport;
struct peer;

/* Both are called on the loop. */
struct transport_handler {
    void *context;
    void (*on_message)(void *context, const struct peer *sender, struct message *message);
    void (*on_failure)(void *context, const struct error *error);
};

/* Sets `transport` even when it fails, since its handles need the loop to close. */
int transport_new(uv_loop_t *loop, const char *host, uint32_t attempt,
                  const struct transport_handler *handler, struct transport **made,
                  struct error *error) MUST_CHECK;

/* No thread may be sending. The loop must run once more before transport_free. */
void transport_close(struct transport *transport);
void transport_free(struct transport *transport);

const char *transport_endpoint(const struct transport *transport);
const char *transport_public_key(const struct transport *transport);

/* Accepts these peers from now on, and no others. No thread may be sending. */
void transport_set_peers(struct transport *transport, const Spate__Layout *layout);

/* NULL if there is none. It lasts until transport_set_peers leaves it out. */
struct peer *transport_find_peer(const struct transport *transport, const char *worker);

/* Safe from any thread, and never blocks. */
int peer_send(struct peer *peer, const struct message *message, struct error *error) MUST_CHECK;

#endif
