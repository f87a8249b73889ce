/* From a sink's options to the parameters of a connection. */
#ifndef OPERATORS_CONNECTORS_POSTGRES_LOGIN_H
#define OPERATORS_CONNECTORS_POSTGRES_LOGIN_H

#include "operators/connectors/common/credentials.h"
#include "operators/connectors/postgres/libpq.h"

struct login_options {
    const char *url, *username;
    struct secret_options password;
    struct tls_options tls;
};

/* Begins to connect, without blocking. A failure here is a mistake in the options. */
int login_start(spate_task *task, const struct login_options *options, PGconn **connection,
                struct error *error) MUST_CHECK;

/* Whether a connection has failed for a reason that waiting does not mend, such as a wrong password. */
bool login_was_denied(const PGconn *connection);

#endif
