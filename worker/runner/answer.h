/* The way to a runner that only dials out: frames go back over the connection that it has opened (call.h).
 *
 * That ends in the listening socket, which belongs to the loop, so frames wait here for it. Credit bounds
 * them, as it does a socket's own queue. */
#ifndef WORKER_RUNNER_ANSWER_H
#define WORKER_RUNNER_ANSWER_H

#include <uv.h>
#include <zmq.h>

struct answer;

/* `socket` is the listening ROUTER. `waker` must lead to answer_flush. */
struct answer *answer_new(void *socket, uv_async_t *waker);
void answer_free(struct answer *answer); /* accepts NULL */

/* Moves the frame. Safe from any thread; the rest is for the loop. */
void answer_post(struct answer *answer, zmq_msg_t *frame);

/* The peer has greeted from this routing id. The greeting is echoed. */
void answer_take_greeting(struct answer *answer, zmq_msg_t *route, zmq_msg_t *greeting);

/* Frames stay for as long as the peer is not connected. */
void answer_flush(struct answer *answer);

#endif
