/* Takes the requests of `http-read` into its spool, and answers them. Each connection has a thread. */
#ifndef OPERATORS_CONNECTORS_HTTP_INTAKE_H
#define OPERATORS_CONNECTORS_HTTP_INTAKE_H

#include "engine/net/microhttpd.h"
#include "operators/connectors/listener/listener.h"

struct intake_options {
    struct listener_options listener;
    struct secret_options token;
    int64_t request_size;
};

struct intake {
    const struct intake_options *options;
    struct spool *spool;
    struct complaints complaints;
};

extern const struct metadata_kind intake_kinds[];

/* libmicrohttpd's callbacks, whose context is the intake. */
enum MHD_Result intake_handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes, size_t *size,
                              void **state);
void intake_complete(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason);

#endif
