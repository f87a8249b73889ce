/* The bytes that one client sends, with or without TLS. Its socket does not block. */
#ifndef OPERATORS_CONNECTORS_TCP_STREAM_H
#define OPERATORS_CONNECTORS_TCP_STREAM_H

#include <openssl/ssl.h>

#include "engine/base/error.h"

struct tcp_stream {
    int descriptor;
    int closing_descriptor; /* ends any wait once it is readable */
    SSL *tls;
    short awaited; /* the events of poll that let it go on */
};

enum tcp_stream_result {
    STREAM_READY,
    STREAM_DRY, /* nothing more has come: tcp_stream_wait */
    STREAM_END,
    STREAM_BROKEN,
};

/* Takes the socket over. It then ends with a reset, even if the process is killed, unless tcp_stream_close
 * confirms it. */
void tcp_stream_init(struct tcp_stream *stream, int descriptor, int closing_descriptor);

int tcp_stream_start_tls(struct tcp_stream *stream, SSL_CTX *context, int64_t timeout_ns,
                         struct error *error) MUST_CHECK;

/* Reads up to `*size` bytes, and sets that to their number. The error is for STREAM_BROKEN. */
enum tcp_stream_result tcp_stream_read(struct tcp_stream *stream, char *bytes, size_t *size,
                                       struct error *error);

/* False if the deadline, which may be NEVER_NS, or the closing came first. */
bool tcp_stream_wait(const struct tcp_stream *stream, int64_t deadline_ns);

/* An orderly end tells the client that all that it sent is on disk. */
void tcp_stream_close(struct tcp_stream *stream, bool confirms);

#endif
