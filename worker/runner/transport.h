/* Carries tasks' messages between the runners of one attempt, under CURVE keys that last for this runner
 * alone. A stream's channels take the lane of its route, and all else takes the default one. */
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

/* Listens on each host of `boot`, which is borrowed, unless that only dials out. Sets `transport` even when
 * it fails, since its handles need the loop to close. */
int transport_new(uv_loop_t *loop, const Spate__Boot *boot, bool may_be_plain,
                  const struct transport_handler *handler, struct transport **made,
                  struct error *error) MUST_CHECK;

/* No thread may be sending. The loop must run once more before transport_free. */
void transport_close(struct transport *transport);
void transport_free(struct transport *transport);

const Spate__FromRunner__Listening *transport_listening(const struct transport *transport);

/* Call it before there are peers. */
void transport_forbid_compression(struct transport *transport);

/* Accepts these peers from now on, and no others. The routes are valid. No thread may be sending. */
int transport_set_peers(struct transport *transport, const Spate__Layout *layout,
                        struct error *error) MUST_CHECK;

/* NULL if there is none. It lasts until transport_set_peers leaves it out. */
struct peer *transport_find_peer(const struct transport *transport, const char *worker);

/* `to_stage` is that of the message's receiver. Safe from any thread, and never blocks. */
int peer_send(struct peer *peer, uint32_t to_stage, const struct message *message,
              struct error *error) MUST_CHECK;

void transport_describe_delays(const struct transport *transport, struct arena *arena,
                               Spate__FromRunner__Metrics *metrics);

#endif
