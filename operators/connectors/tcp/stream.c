#include "operators/connectors/tcp/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "operators/connectors/listener/tls.h"

enum {
    FIRST_PROBE_S = 60,
    PROBE_INTERVAL_S = 10,
    PROBES = 6,
};

static void set_number(int descriptor, int level, int name, int value)
{
    setsockopt(descriptor, level, name, &value, sizeof value);
}

static void set_resetting(int descriptor, bool resets)
{
    struct linger linger = {.l_onoff = resets, .l_linger = 0};
    setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

void tcp_stream_init(struct tcp_stream *stream, int descriptor, int closing_descriptor)
{
    *stream = (struct tcp_stream){.descriptor = descriptor, .closing_descriptor = closing_descriptor};
    set_resetting(descriptor, true);
    /* A client that has vanished would otherwise keep its place for ever. */
    set_number(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_number(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, FIRST_PROBE_S);
    set_number(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_INTERVAL_S);
    set_number(descriptor, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
}

bool tcp_stream_wait(const struct tcp_stream *stream, int64_t deadline_ns)
{
    struct pollfd watched[] = {{stream->descriptor, stream->awaited, 0},
                               {stream->closing_descriptor, POLLIN, 0}};
    int64_t left_ms = deadline_ns == NEVER_NS ? -1 : (deadline_ns - clock_steady_ns()) / MILLISECOND_NS;
    if (deadline_ns != NEVER_NS && left_ms <= 0)
        return false;
    return poll(watched, COUNT_OF(watched), (int)left_ms) != 0 && !watched[1].revents;
}

static enum tcp_stream_result interpret_tls(struct tcp_stream *stream, int result, struct error *error)
{
    int cause = errno, code = SSL_get_error(stream->tls, result);
    stream->awaited = code == SSL_ERROR_WANT_WRITE ? POLLOUT : POLLIN;
    if (code == SSL_ERROR_NONE)
        return STREAM_READY;
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return STREAM_DRY;
    const char *reason = tls_take_reason();
    error_format(error, ERROR_FAILED, "%s", code == SSL_ERROR_SYSCALL && cause ? strerror(cause) : reason);
    return code == SSL_ERROR_ZERO_RETURN ? STREAM_END : STREAM_BROKEN;
}

int tcp_stream_start_tls(struct tcp_stream *stream, SSL_CTX *context, int64_t timeout_ns, struct error *error)
{
    stream->tls = SSL_new(context);
    if (!stream->tls || SSL_set_fd(stream->tls, stream->descriptor) != 1)
        return error_set(error, ERROR_FAILED, "%s", tls_take_reason());
    int64_t deadline_ns = clock_steady_ns() + timeout_ns;
    enum tcp_stream_result result;
    while ((result = interpret_tls(stream, SSL_accept(stream->tls), error)) == STREAM_DRY) {
        if (!tcp_stream_wait(stream, deadline_ns))
            return error_set(error, ERROR_FAILED, "it took longer than `handshake_timeout`");
    }
    long verdict = SSL_get_verify_result(stream->tls);
    if (result != STREAM_READY && verdict != X509_V_OK)
        error_append(error, ": %s", X509_verify_cert_error_string(verdict));
    return result == STREAM_READY ? 0 : ERROR_FAILED;
}

enum tcp_stream_result tcp_stream_read(struct tcp_stream *stream, char *bytes, size_t *size,
                                       struct error *error)
{
    size_t room = *size;
    *size = 0;
    if (stream->tls)
        return interpret_tls(stream, SSL_read_ex(stream->tls, bytes, room, size), error);
    stream->awaited = POLLIN;
    ssize_t count = read(stream->descriptor, bytes, room);
    if (count >= 0) {
        *size = (size_t)count;
        return count > 0 ? STREAM_READY : STREAM_END;
    }
    if (errno == EAGAIN || errno == EINTR)
        return STREAM_DRY;
    error_format(error, ERROR_FAILED, "%s", strerror(errno));
    return STREAM_BROKEN;
}

void tcp_stream_close(struct tcp_stream *stream, bool confirms)
{
    if (confirms && stream->tls)
        SSL_shutdown(stream->tls);
    SSL_free(stream->tls);
    if (confirms)
        set_resetting(stream->descriptor, false);
    close(stream->descriptor);
}
