/* The listening socket of a spout that clients send to. */
#ifndef OPERATORS_CONNECTORS_LISTENER_LISTENER_H
#define OPERATORS_CONNECTORS_LISTENER_LISTENER_H

#include <stdatomic.h>
#include <sys/socket.h>

#include "engine/net/address.h"
#include "operators/connectors/common/credentials.h"
#include "operators/connectors/spool/spool.h"

struct listener_options {
    const char *address;
    int64_t connections;
    struct tls_options tls;
};

// clang-format off
/* Rows of an option table, for a struct at this offset. */
#define LISTENER_OPTIONS(at)                                                                            \
    {"listen", SPATE_OPTION_STRING, (at) + offsetof(struct listener_options, address),                  \
     .flags = SPATE_OPTION_REQUIRED, .help = "HOST:PORT, or only a port, which is then on 127.0.0.1."}, \
    {"connections", SPATE_OPTION_INT, (at) + offsetof(struct listener_options, connections),            \
     .fallback = "256", .minimum = "1", .maximum = "4096",                                              \
     .help = "How many clients are served at once."},                                                   \
    TLS_SERVER_OPTIONS((at) + offsetof(struct listener_options, tls))
// clang-format on

int listener_plan(spate_plan *plan, const struct listener_options *options) MUST_CHECK;

/* Returns a socket that does not block, or fails the task and returns -1. */
int listener_open(spate_task *task, const struct listener_options *options) MUST_CHECK;

/* Logs the address, with a warning if other machines can send to it unchecked. */
void listener_announce(spate_task *task, int descriptor, bool checks_clients);

/* As HOST:PORT. */
void listener_name_address(const struct sockaddr *address, char text[ADDRESS_TEXT_BYTES]);

/* Keeps clients from flooding the log. Zero is a start. */
struct complaints {
    _Atomic uint64_t count;
    _Atomic int64_t next_ns;
};

/* From any thread: logs the first few, and then one a minute. */
void listener_complain(struct complaints *complaints, struct spool *spool, const char *format, ...)
    PRINTF_LIKE(3);

#endif
