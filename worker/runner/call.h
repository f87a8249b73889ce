/* The connection that a runner which only dials out opens to a peer, to receive a lane's frames (answer.h).
 * It repeats a greeting, which tells the peer the way back and keeps a NAT's mapping alive. */
#ifndef WORKER_RUNNER_CALL_H
#define WORKER_RUNNER_CALL_H

#include <uv.h>

#include "worker/runner/lane.h"

enum {
    CALL_GREETING_BYTES = 1 /* the lane's number; no frame is so short */
};

struct call;

struct call_config {
    uv_loop_t *loop;
    struct lane *lane; /* an encrypted one; borrowed */
    uint8_t lane_number;
    void *context;
    /* Only the peer can have sent the frame, since the handshake has checked its key. */
    void (*on_frame)(void *context, struct lane *lane, spate_string frame);
    void (*on_failure)(void *context, const struct error *error);
};

struct call *call_new(const struct call_config *config);

/* Accepts NULL. The memory goes when the loop next runs. */
void call_free(struct call *call);

#endif
