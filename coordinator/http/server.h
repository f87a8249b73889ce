/* libmicrohttpd on a libuv loop: requests that may be answered later, and the limits on them. */
#ifndef COORDINATOR_HTTP_SERVER_H
#define COORDINATOR_HTTP_SERVER_H

#include <jansson.h>
#include <uv.h>

#include "coordinator/http/settings.h"
#include "engine/base/buffer.h"

enum {
    SERVER_MAX_CONNECTIONS = 256, /* more wait in the kernel's queue */
    SERVER_IDLE_TIMEOUT_S = 30,
};

/* A request, from its headers until its answer has left or its client has. */
struct exchange {
    const char *method;
    const char *path; /* still escaped */
    struct buffer body;
    size_t body_limit; /* 0 until on_headers sets it */
    void *owner;       /* for the callbacks' use */
};

struct server_config {
    uv_loop_t *loop;
    int descriptor; /* a listening socket, which it takes even if it fails */
    const struct http_settings *settings;
    void *context;

    /* If this answers, the body is dropped and on_request is not called. */
    void (*on_headers)(void *context, struct exchange *exchange);
    void (*on_request)(struct exchange *exchange);

    /* Follows every on_headers, whether or not there was an answer. */
    void (*on_end)(struct exchange *exchange);
};

struct server;

/* libmicrohttpd must be loaded. Nothing is served before server_start. */
int server_new(const struct server_config *config, struct server **result, struct error *error) MUST_CHECK;
void server_start(struct server *server);

/* Hangs up on everyone. */
void server_free(struct server *server);

/* Notices clients that have left, or that take too long over their headers. Call it a few times a second. */
void server_tick(struct server *server);

/* NULL if the request has none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Gives the query's parameters as they are written. A value may be NULL. */
void exchange_visit_query(const struct exchange *exchange,
                          void (*visit)(void *context, const char *name, const char *value), void *context);

/* Only the first answer counts. None of these calls back. */
void exchange_answer(struct exchange *exchange, unsigned status, const char *content_type, const void *bytes,
                     size_t size);
void exchange_answer_json(struct exchange *exchange, unsigned status, json_t *value); /* releases it */
void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...) PRINTF_LIKE(3);
bool exchange_is_answered(const struct exchange *exchange);

/* For an answer that has been given, before control returns to the loop. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

#endif
