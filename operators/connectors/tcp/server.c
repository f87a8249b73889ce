#include "operators/connectors/tcp/server.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/connectors/listener/tls.h"
#include "operators/connectors/tcp/lines.h"
#include "operators/connectors/tcp/stream.h"

enum {
    READ_BYTES = 64 << 10,
    SHORTAGE_PAUSE_MS = 100, /* after running out of descriptors or threads */
};

struct client {
    struct tcp_server *server;
    pthread_t thread;
    atomic_bool has_left;
    struct tcp_stream stream;
    char peer[ADDRESS_TEXT_BYTES];
};

struct tcp_server {
    spate_task *task;
    const struct tcp_read_options *options;
    struct spool *spool;
    SSL_CTX *tls;
    int descriptor;
    int departure_descriptor; /* readable when a client has left */
    struct complaints complaints;
    pthread_t thread;
    bool has_thread;

    /* The accepting thread's alone. */
    struct client **clients;
    size_t client_count;
};

/* ---- A client's thread ---- */

/* It syncs whenever it has caught up, so lines that come faster than the disk share a sync. */
static enum tcp_stream_result copy_lines(struct client *client, struct tcp_lines *lines, struct error *error)
{
    char bytes[READ_BYTES];
    for (;;) {
        size_t size = sizeof bytes;
        enum tcp_stream_result result = tcp_stream_read(&client->stream, bytes, &size, error);
        if (result == STREAM_END || result == STREAM_BROKEN)
            return result;
        bool goes_on =
            result == STREAM_READY
                ? tcp_lines_take(lines, spate_bytes(bytes, size)) && !spool_is_closing(lines->spool)
                : spool_sync(lines->spool) && tcp_stream_wait(&client->stream, NEVER_NS);
        if (!goes_on)
            return result;
    }
}

/* Returns whether the client has ended its stream, and all of that is on disk. */
static bool receive(struct client *client)
{
    struct tcp_server *server = client->server;
    struct tcp_lines lines = {.spool = server->spool,
                              .format = &server->options->spooled.payload.format,
                              .peer = client->peer,
                              .limit = (size_t)server->options->line_size};
    struct error error;
    enum tcp_stream_result result = copy_lines(client, &lines, &error);
    if (result == STREAM_BROKEN)
        listener_complain(&server->complaints, server->spool, "lost the connection from %s: %s", client->peer,
                          error.message);
    bool is_taken = (result == STREAM_END || result == STREAM_BROKEN) && tcp_lines_end(&lines);
    tcp_lines_fini(&lines);
    return spool_sync(server->spool) && is_taken && result == STREAM_END;
}

static bool admit(struct client *client)
{
    struct tcp_server *server = client->server;
    struct error error;
    if (!server->tls || tcp_stream_start_tls(&client->stream, server->tls,
                                             server->options->handshake_timeout_ns, &error) == 0)
        return true;
    spool_count(server->spool, "handshakes_failed", 1);
    if (!spool_is_closing(server->spool))
        listener_complain(&server->complaints, server->spool, "the TLS handshake with %s failed: %s",
                          client->peer, error.message);
    return false;
}

static void *serve(void *context)
{
    struct client *client = context;
    tcp_stream_close(&client->stream, admit(client) && receive(client));
    client->has_left = true;
    eventfd_write(client->server->departure_descriptor, 1);
    return NULL;
}

/* ---- The accepting thread ---- */

/* Returns 0, or the errno of a shortage. */
static int accept_client(struct tcp_server *server)
{
    struct sockaddr_storage address = {0};
    int descriptor = accept4(server->descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address},
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED ? 0 : errno;
    struct client *client = memory_new(1, sizeof *client);
    client->server = server;
    tcp_stream_init(&client->stream, descriptor, spool_closing_descriptor(server->spool));
    listener_name_address((struct sockaddr *)&address, client->peer);
    int cause = pthread_create(&client->thread, NULL, serve, client);
    if (cause) {
        tcp_stream_close(&client->stream, false);
        free(client);
        return cause;
    }
    *ARRAY_PUSH(server->clients, server->client_count) = client;
    return 0;
}

static void join_clients(struct tcp_server *server, bool waits)
{
    eventfd_read(server->departure_descriptor, &(eventfd_t){0});
    for (size_t i = server->client_count; i-- > 0;) {
        if (!waits && !server->clients[i]->has_left)
            continue;
        pthread_join(server->clients[i]->thread, NULL);
        free(server->clients[i]);
        server->clients[i] = server->clients[--server->client_count];
    }
}

static void *accept_clients(void *context)
{
    struct tcp_server *server = context;
    while (!spool_is_closing(server->spool)) {
        bool has_room = server->client_count < (size_t)server->options->listener.connections;
        struct pollfd watched[] = {{spool_closing_descriptor(server->spool), POLLIN, 0},
                                   {server->departure_descriptor, POLLIN, 0},
                                   {has_room ? server->descriptor : -1, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), -1);
        join_clients(server, false);
        int shortage = watched[2].revents ? accept_client(server) : 0;
        spate_gauge_set(server->task, "connections", (double)server->client_count);
        if (shortage) {
            listener_complain(&server->complaints, server->spool, "cannot take a connection: %s",
                              strerror(shortage));
            poll(watched, 1, SHORTAGE_PAUSE_MS);
        }
    }
    join_clients(server, true);
    return NULL;
}

/* ---- The task's thread ---- */

static int start(struct tcp_server *server)
{
    spate_task *task = server->task;
    const struct listener_options *listener = &server->options->listener;
    if (listener->tls.cert_file && !(server->tls = tls_server_new(task, &listener->tls)))
        return SPATE_FAILED;
    server->descriptor = listener_open(task, listener);
    if (server->descriptor < 0)
        return SPATE_FAILED;
    spate_gauge_set(task, "connections", 0);
    server->departure_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int cause = server->departure_descriptor < 0
                    ? errno
                    : pthread_create(&server->thread, NULL, accept_clients, server);
    if (cause)
        return spate_fail(task, "cannot accept connections: %s", strerror(cause));
    server->has_thread = true;
    listener_announce(task, server->descriptor, listener->tls.ca_file != NULL);
    return SPATE_OK;
}

struct tcp_server *tcp_server_new(spate_task *task, const struct tcp_read_options *options,
                                  struct spool *spool)
{
    struct tcp_server *server = memory_new(1, sizeof *server);
    *server = (struct tcp_server){
        .task = task, .options = options, .spool = spool, .descriptor = -1, .departure_descriptor = -1};
    if (start(server) == SPATE_OK)
        return server;
    tcp_server_free(server);
    return NULL;
}

void tcp_server_free(struct tcp_server *server)
{
    if (!server)
        return;
    if (server->has_thread)
        pthread_join(server->thread, NULL);
    if (server->descriptor >= 0)
        close(server->descriptor);
    if (server->departure_descriptor >= 0)
        close(server->departure_descriptor);
    SSL_CTX_free(server->tls);
    free(server->clients);
    free(server);
}
