/* Accepts the clients of `tcp-read`, and gives each a thread that copies its lines to the spool. */
#ifndef OPERATORS_CONNECTORS_TCP_SERVER_H
#define OPERATORS_CONNECTORS_TCP_SERVER_H

#include "operators/connectors/listener/listener.h"
#include "operators/connectors/spool/spout.h"

struct tcp_read_options {
    struct spooled_options spooled;
    struct listener_options listener;
    int64_t line_size, handshake_timeout_ns;
};

/* Fails the task and returns NULL if it cannot listen. */
struct tcp_server *tcp_server_new(spate_task *task, const struct tcp_read_options *options,
                                  struct spool *spool) MUST_CHECK;

/* Once the spool is closing, which ends the threads. Accepts NULL. */
void tcp_server_free(struct tcp_server *server);

#endif
