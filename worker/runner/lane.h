/* One socket to a peer, and the frames that come from the peer's socket of the same kind.
 *
 * ZeroMQ reconnects by itself and loses what was in flight. So frames are numbered, a heartbeat repeats the
 * count, and a gap or a long silence is an error. On a plain lane each frame ends in a MAC. */
#ifndef WORKER_RUNNER_LANE_H
#define WORKER_RUNNER_LANE_H

#include "engine/net/curve.h"
#include "engine/task/message.h"
#include "worker/runner/answer.h"
#include "worker/runner/routes.h"

enum {
    LANE_HEARTBEAT_MS = 1000,
    /* Larger messages go in several frames. ZeroMQ takes a frame of its limit even from a stranger. */
    LANE_PIECE_BYTES = 256 << 10,
    /* Batches are cut to their window, so only a single huge row comes near it. */
    LANE_MAX_MESSAGE_BYTES = 1 << 30,
};

struct lane;

/* All is borrowed but `endpoint`. */
struct lane_config {
    void *context; /* ZeroMQ's */
    const struct curve_pair *keys;
    uint32_t attempt, number;
    const char *worker, *public_key, *endpoint; /* the peer's */
    struct answer *answer;                      /* in place of the endpoint, if the peer only dials out */
    bool is_compressed;
};

/* It connects on first use, since most pairs of runners share no channel. With neither an endpoint nor an
 * answer, that use is an error. */
int lane_new(const struct lane_config *config, struct lane **made, struct error *error) MUST_CHECK;
void lane_free(struct lane *lane); /* accepts NULL */

/* A socket with the options that both ends need, or NULL. */
void *lane_open_socket(void *context, int type);

/* A socket that has the lane's keys, and its connection to the peer. */
int lane_open_dialer(const struct lane *lane, void **socket, struct error *error) MUST_CHECK;
int lane_connect(const struct lane *lane, void *socket, struct error *error) MUST_CHECK;

/* Safe from any thread, and never blocks. The rest is for the loop. */
int lane_send(struct lane *lane, const struct message *message, struct error *error) MUST_CHECK;

/* For every LANE_HEARTBEAT_MS. */
int lane_beat(struct lane *lane, uint32_t max_silent_beats, struct error *error) MUST_CHECK;

/* For after each frame. A new lane's first heartbeats answer each other at once, and so measure the round
 * trip before rows queue up in front of them. */
int lane_sound(struct lane *lane, struct error *error) MUST_CHECK;

/* The number of the lane that a frame claims, or LANE_COUNT. */
uint32_t lane_of_frame(spate_string frame);

/* `message` is NULL unless the frame completes one. A frame that is forged or replayed is dropped without an
 * error; if it took the place of a true one, the next shows the gap. */
int lane_receive(struct lane *lane, spate_string frame, struct message **message,
                 struct error *error) MUST_CHECK;

/* Whether the peer connects to this lane with the password. */
bool lane_admits(const struct lane *lane, spate_string password);

/* The least of the latest, or 0 before the first. */
int64_t lane_round_trip_ns(const struct lane *lane);

#endif
