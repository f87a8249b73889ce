#include "coordinator/http/server.h"

#include <poll.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/units.h"
#include "engine/crypto/issue.h"
#include "engine/data/json_value.h"
#include "engine/net/microhttpd.h"

enum {
    PEM_MAX_BYTES = 4 << 20,
    /* A client that is cut off while it sends may never see the answer, so this much of a refused body is
     * read. */
    MAX_DISCARDED_BYTES = 4 << 20,
};

/* For headers and for a body that is not wanted, however they trickle in. */
#define REQUEST_PATIENCE_NS (SERVER_IDLE_TIMEOUT_S * SECOND_NS)

static const char *const COMMON_HEADERS[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
     "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

/* A connection, with its one request at a time. */
struct client {
    LIST_ENTRY(client) link;
    struct server *server;
    struct MHD_Connection *connection;
    int descriptor;
    int64_t deadline_ns;

    struct exchange exchange;
    uint64_t received_bytes;
    bool is_suspended, is_given_up;
    bool is_receiving; /* a body */
    unsigned status;   /* 0 until it is answered */
    struct MHD_Response *response;
};

struct server {
    struct server_config config;
    struct buffer certificate, key;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t backlog; /* keeps the loop awake while libmicrohttpd has work */
    int open_handles;
    LIST_HEAD(, client) clients;
};

static struct client *client_of(const struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct client, exchange);
}

/* ---- The loop ---- */

static void run(struct server *server);

static void on_timer(uv_timer_t *timer)
{
    run(timer->data);
}

static void on_backlog(uv_idle_t *backlog)
{
    run(backlog->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run(poll->data);
}

static void run(struct server *server)
{
    uv_idle_stop(&server->backlog);
    microhttpd.MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (microhttpd.MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
        return;
    if (timeout_ms > 0)
        uv_timer_start(&server->timer, on_timer, timeout_ms, 0);
    else /* a timer of 0 would come straight back, and starve the coordinator's other sockets */
        uv_idle_start(&server->backlog, on_backlog);
}

static void resume(struct client *client)
{
    if (!client->is_suspended)
        return;
    client->is_suspended = false;
    microhttpd.MHD_resume_connection(client->connection);
    uv_idle_start(&client->server->backlog, on_backlog);
}

static void give_up(struct client *client)
{
    client->is_given_up = true;
    client->deadline_ns = NEVER_NS;
    shutdown(client->descriptor, SHUT_RDWR);
    resume(client);
}

void server_tick(struct server *server)
{
    int64_t now_ns = clock_steady_ns();
    for (struct client *client = LIST_FIRST(&server->clients); client; client = LIST_NEXT(client, link)) {
        /* libmicrohttpd does not watch a suspended connection. */
        if (now_ns > client->deadline_ns ||
            (client->is_suspended && poll(&(struct pollfd){client->descriptor, POLLRDHUP, 0}, 1, 0) > 0))
            give_up(client);
    }
}

/* ---- Answers ---- */

void exchange_answer(struct exchange *exchange, unsigned status, const char *content_type, const void *bytes,
                     size_t size)
{
    struct client *client = client_of(exchange);
    if (client->status)
        return;
    client->status = status;
    if (client->deadline_ns == NEVER_NS && client->is_receiving)
        client->deadline_ns = clock_steady_ns() + REQUEST_PATIENCE_NS;
    client->response = microhttpd.MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY);
    if (!client->response)
        memory_exhausted(size);
    exchange_add_header(exchange, "Content-Type", content_type);
    for (size_t i = 0; i < COUNT_OF(COMMON_HEADERS); i++)
        exchange_add_header(exchange, COMMON_HEADERS[i][0], COMMON_HEADERS[i][1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
    resume(client);
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    microhttpd.MHD_add_response_header(client_of(exchange)->response, name, value);
}

void exchange_answer_json(struct exchange *exchange, unsigned status, json_t *value)
{
    char *text = json_compact(value);
    exchange_answer(exchange, status, "application/json", text, strlen(text));
    free(text);
    json_decref(value);
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    exchange_answer_json(exchange, status, json_pack("{so}", "error", json_repaired(error.message)));
}

bool exchange_is_answered(const struct exchange *exchange)
{
    return client_of(exchange)->status != 0 || client_of(exchange)->is_given_up;
}

/* ---- Requests ---- */

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return microhttpd_header(client_of(exchange)->connection, name);
}

struct query_visit {
    void (*visit)(void *context, const char *name, const char *value);
    void *context;
};

static enum MHD_Result visit_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       size_t name_size, const char *value, size_t value_size)
{
    (void)kind, (void)name_size, (void)value_size;
    const struct query_visit *query = context;
    query->visit(query->context, name, value);
    return MHD_YES;
}

void exchange_visit_query(const struct exchange *exchange,
                          void (*visit)(void *context, const char *name, const char *value), void *context)
{
    microhttpd.MHD_get_connection_values_n(client_of(exchange)->connection, MHD_GET_ARGUMENT_KIND,
                                           visit_parameter, &(struct query_visit){visit, context});
}

/* Decoded too early, "%2F" would split a name and "%00" would cut it short. */
static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

static void check_size(struct exchange *exchange, uint64_t size)
{
    if (size > exchange->body_limit)
        exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                        "the body is larger than this request's limit of %s",
                        format_size((int64_t)exchange->body_limit).text);
}

static enum MHD_Result send_answer(struct client *client)
{
    return microhttpd.MHD_queue_response(client->connection, client->status, client->response);
}

static enum MHD_Result take_headers(struct client *client, const char *method, const char *path)
{
    struct exchange *exchange = &client->exchange;
    *exchange = (struct exchange){.method = method, .path = path};
    uint64_t size = microhttpd_announced_size(client->connection);
    client->server->config.on_headers(client->server->config.context, exchange);
    check_size(exchange, size);
    client->is_receiving = true;
    client->deadline_ns =
        exchange->body_limit && !client->status ? NEVER_NS : clock_steady_ns() + REQUEST_PATIENCE_NS;
    /* Answering before the end of the request closes the connection. */
    bool is_cut_short = client->status && (size > MAX_DISCARDED_BYTES || exchange_header(exchange, "Expect"));
    return is_cut_short ? send_answer(client) : MHD_YES;
}

/* libmicrohttpd cannot answer in the middle of a body. */
static enum MHD_Result take_bytes(struct client *client, const char *bytes, size_t size)
{
    struct exchange *exchange = &client->exchange;
    client->received_bytes += size;
    check_size(exchange, client->received_bytes);
    if (!client->status)
        buffer_append(&exchange->body, bytes, size);
    return client->received_bytes <= exchange->body_limit + MAX_DISCARDED_BYTES ? MHD_YES : MHD_NO;
}

static enum MHD_Result take_end(struct client *client)
{
    client->is_receiving = false;
    client->deadline_ns = NEVER_NS;
    if (!client->status)
        client->server->config.on_request(&client->exchange);
    buffer_fini(&client->exchange.body);
    if (client->status)
        return send_answer(client);
    client->is_suspended = true;
    microhttpd.MHD_suspend_connection(client->connection);
    return MHD_YES;
}

/* It is called for the headers, for each piece of the body, at the end, and again after a suspension. */
static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection, const char *path,
                                   const char *method, const char *version, const char *bytes, size_t *size,
                                   void **state)
{
    (void)context, (void)version;
    struct client *client =
        microhttpd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (client->is_given_up)
        return MHD_NO;
    if (!*state) {
        *state = client;
        return take_headers(client, method, path);
    }
    size_t taken = *size;
    *size = 0;
    return taken > 0 ? take_bytes(client, bytes, taken) : take_end(client);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    struct client *client = *state;
    if (!client)
        return;
    *state = NULL;
    client->server->config.on_end(&client->exchange);
    buffer_fini(&client->exchange.body);
    if (client->response)
        microhttpd.MHD_destroy_response(client->response);
    client->response = NULL;
    client->status = 0;
    client->received_bytes = 0;
    client->deadline_ns = clock_steady_ns() + REQUEST_PATIENCE_NS;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode change)
{
    struct server *server = context;
    struct client *client = *state;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        LIST_REMOVE(client, link);
        free(client);
        /* At its limit libmicrohttpd stops listening, and starts again only when it is next run. */
        uv_idle_start(&server->backlog, on_backlog);
        return;
    }
    *state = client = memory_new(1, sizeof *client);
    client->server = server;
    client->connection = connection;
    client->descriptor =
        microhttpd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client->deadline_ns = clock_steady_ns() + REQUEST_PATIENCE_NS;
    LIST_INSERT_HEAD(&server->clients, client, link);
}

/* ---- Starting and stopping ---- */

static int start_daemon(struct server *server, struct error *error)
{
    const struct http_settings *settings = server->config.settings;
    bool has_tls = settings->certificate_path != NULL;
    if (has_tls && (file_read(settings->certificate_path, PEM_MAX_BYTES, &server->certificate, error) ||
                    file_read(settings->key_path, PEM_MAX_BYTES, &server->key, error))) {
        close(server->config.descriptor);
        return ERROR_INVALID;
    }
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_PRIORITIES, 0, MICROHTTPD_TLS_VERSIONS},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)buffer_text(&server->certificate)},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)buffer_text(&server->key)},
        {MHD_OPTION_END, 0, NULL},
    };
    // clang-format off
    server->daemon = microhttpd.MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (has_tls ? MHD_USE_TLS : 0), 0, NULL, NULL, on_progress, NULL,
        MHD_OPTION_LISTEN_SOCKET, server->config.descriptor,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)SERVER_MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SERVER_IDLE_TIMEOUT_S,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_ARRAY, has_tls ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    if (server->daemon)
        return 0;
    if (!has_tls)
        return error_from_errno(error, "libmicrohttpd cannot start");
    return error_set(error, ERROR_INVALID,
                     "cannot serve TLS: %s must hold a certificate and %s its key, as PEM with no password",
                     settings->certificate_path, settings->key_path);
}

static void release(struct server *server)
{
    buffer_fini(&server->certificate);
    secret_buffer_fini(&server->key);
    free(server);
}

int server_new(const struct server_config *config, struct server **result, struct error *error)
{
    struct server *server = memory_new(1, sizeof *server);
    server->config = *config;
    int status = start_daemon(server, error);
    if (status != 0) {
        release(server);
        return status;
    }
    int epoll = microhttpd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (uv_poll_init(config->loop, &server->poll, epoll) != 0)
        abort(); /* the descriptor is new, and can be polled */
    uv_timer_init(config->loop, &server->timer);
    uv_idle_init(config->loop, &server->backlog);
    server->poll.data = server->timer.data = server->backlog.data = server;
    server->open_handles = 3;
    *result = server;
    return 0;
}

void server_start(struct server *server)
{
    uv_poll_start(&server->poll, UV_READABLE, on_readable);
    uv_idle_start(&server->backlog, on_backlog);
}

static void on_closed(uv_handle_t *handle)
{
    struct server *server = handle->data;
    if (--server->open_handles == 0)
        release(server);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    for (struct client *client = LIST_FIRST(&server->clients); client; client = LIST_NEXT(client, link))
        give_up(client);
    uv_close((uv_handle_t *)&server->poll, on_closed);
    uv_close((uv_handle_t *)&server->timer, on_closed);
    microhttpd.MHD_stop_daemon(server->daemon);
    uv_close((uv_handle_t *)&server->backlog, on_closed); /* last, as closing connections starts it */
}
