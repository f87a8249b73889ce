/* The `http-read` spout: a web server that answers a POST once its body is in the spool. */
#include "engine/base/file.h"
#include "engine/crypto/issue.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/http/intake.h"
#include "operators/connectors/http/token.h"
#include "operators/connectors/listener/tls.h"
#include "operators/connectors/spool/spout.h"

enum {
    PEM_MAX_BYTES = 4 << 20,
    MAX_DAEMON_OPTIONS = 10,
};

struct http_read_options {
    struct spooled_options spooled;
    struct intake_options intake;
    int64_t timeout_ns;
};

struct http_reader {
    struct spooled_spout spooled;
    struct intake intake;
    struct buffer certificate, key, authorities; /* as PEM */
    struct MHD_Daemon *daemon;
};

static int plan(spate_plan *plan, void *untyped)
{
    struct http_read_options *options = untyped;
    if (listener_plan(plan, &options->intake.listener) ||
        secret_plan(plan, "token", &options->intake.token) ||
        spooled_plan(plan, &options->spooled, intake_kinds))
        return SPATE_FAILED;
    if (spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "an answered request counts once, but a client may repeat one that it got no "
                             "answer to");
    else
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE,
                             "without checkpoints, a request leaves the spool as soon as it is read");
    return SPATE_OK;
}

static int load_tls(spate_task *task, struct http_reader *reader, const struct tls_options *tls)
{
    /* libmicrohttpd would not say which file is wrong, and takes any text for a list of authorities. */
    SSL_CTX *trial = tls_server_new(task, tls);
    if (!trial)
        return SPATE_FAILED;
    SSL_CTX_free(trial);
    struct error error;
    if (file_read(tls->cert_file, PEM_MAX_BYTES, &reader->certificate, &error) ||
        file_read(tls->key_file, PEM_MAX_BYTES, &reader->key, &error) ||
        (tls->ca_file && (file_read(tls->ca_file, PEM_MAX_BYTES, &reader->authorities, &error) ||
                          dynamic_load(&gnutls_library, &error))))
        return spate_fail(task, "%s", error.message);
    return SPATE_OK;
}

static struct MHD_OptionItem text_option(enum MHD_OPTION option, const char *text)
{
    return (struct MHD_OptionItem){option, 0, (void *)text};
}

/* The daemon takes the socket over. */
static struct MHD_Daemon *start_daemon(const struct http_read_options *options, struct http_reader *reader,
                                       int descriptor)
{
    const struct listener_options *listener = &options->intake.listener;
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem items[MAX_DAEMON_OPTIONS] = {0}, *item = items;
    *item++ = (struct MHD_OptionItem){MHD_OPTION_LISTEN_SOCKET, descriptor, NULL};
    *item++ = (struct MHD_OptionItem){MHD_OPTION_CONNECTION_LIMIT, listener->connections, NULL};
    *item++ =
        (struct MHD_OptionItem){MHD_OPTION_CONNECTION_TIMEOUT, options->timeout_ns / SPATE_SECOND, NULL};
    if (listener->tls.cert_file) {
        flags |= MHD_USE_TLS;
        *item++ = text_option(MHD_OPTION_HTTPS_PRIORITIES, MICROHTTPD_TLS_VERSIONS);
        *item++ = text_option(MHD_OPTION_HTTPS_MEM_CERT, buffer_text(&reader->certificate));
        *item++ = text_option(MHD_OPTION_HTTPS_MEM_KEY, buffer_text(&reader->key));
    }
    if (listener->tls.ca_file)
        *item = text_option(MHD_OPTION_HTTPS_MEM_TRUST, buffer_text(&reader->authorities));
    return microhttpd.MHD_start_daemon(flags, 0, NULL, NULL, intake_handle, &reader->intake,
                                       MHD_OPTION_NOTIFY_COMPLETED, intake_complete, &reader->intake,
                                       MHD_OPTION_ARRAY, items, MHD_OPTION_END);
}

static int prepare(spate_task *task)
{
    const struct http_read_options *options = spate_options(task);
    const struct listener_options *listener = &options->intake.listener;
    struct http_reader *reader = spate_context(task);
    bool has_token = secret_is_given(&options->intake.token);
    struct error error;
    if (dynamic_load(&microhttpd_library, &error))
        return spate_give_up(task, "%s", error.message);
    if (has_token && token_load(&(struct token){0}, &options->intake.token, &error))
        return spate_fail(task, "%s", error.message);
    if ((listener->tls.cert_file && load_tls(task, reader, &listener->tls)) || spooled_prepare(task))
        return SPATE_FAILED;
    reader->intake.options = &options->intake;
    reader->intake.spool = reader->spooled.spool;
    int descriptor = listener_open(task, listener);
    if (descriptor < 0)
        return SPATE_FAILED;
    reader->daemon = start_daemon(options, reader, descriptor);
    if (!reader->daemon)
        return spate_fail(task, "libmicrohttpd cannot start%s",
                          listener->tls.cert_file ? "; check that GnuTLS can use the certificate and key"
                                                  : "");
    listener_announce(task, descriptor, has_token || listener->tls.ca_file);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct http_reader *reader = spate_context(task);
    spooled_stop(task);
    if (reader->daemon)
        microhttpd.MHD_stop_daemon(reader->daemon);
    spooled_cleanup(task);
    buffer_fini(&reader->certificate);
    secret_buffer_fini(&reader->key);
    buffer_fini(&reader->authorities);
}

#define AT(member) offsetof(struct http_read_options, member)

static const spate_option options[] = {
    LISTENER_OPTIONS(AT(intake.listener)),
    SECRET_OPTIONS("token", AT(intake.token), "The bearer token that each request must have."),
    {"request_size", SPATE_OPTION_SIZE, AT(intake.request_size), .fallback = "4MiB", .minimum = "1KiB",
     .maximum = "32MiB", .help = "The largest body; a larger one is answered with 413."},
    {"timeout", SPATE_OPTION_DURATION, AT(timeout_ns), .fallback = "1m", .minimum = "1s", .maximum = "1d",
     .help = "How long a connection may be silent before it is closed."},
    SPOOLED_OPTIONS("peer, received, path or idempotency_key"),
    {0},
};

CONNECTOR_SPOUT(http_read, "http-read", SPOOLED_SPOUT_MEMBERS,
                .summary = "Takes rows that are posted to it, and answers once they are on disk",
                .options = options, .options_size = sizeof(struct http_read_options),
                .context_size = sizeof(struct http_reader), .plan = plan, .prepare = prepare,
                .cleanup = cleanup);
