/* A connection to PostgreSQL, whose waits end when the task is stopped. */
#ifndef OPERATORS_CONNECTORS_POSTGRES_SESSION_H
#define OPERATORS_CONNECTORS_POSTGRES_SESSION_H

#include "operators/connectors/database/sink.h"
#include "operators/connectors/postgres/login.h"

struct session {
    struct database_sink *sink; /* which gets its errors */
    PGconn *connection;
    PGresult *result;   /* of the latest statement */
    bool has_logged_in; /* ever */
};

/* Parameters are in binary. One of no type is what the statement makes it. */
struct statement {
    const char *sql;
    int count;
    const char *const *values;
    const int *sizes;
};

enum database_result pq_session_open(struct session *session, const struct login_options *options);
void pq_session_close(struct session *session);

/* Without parameters, `sql` may be several statements. Results are in text. */
enum database_result pq_session_run(struct session *session, struct statement statement);

/* The SQLSTATE of the latest statement, or "". */
const char *pq_session_code(const struct session *session);

/* ---- A parameter that is an array ---- */

enum type_oid {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_TEXT = 25,
    OID_JSON = 114,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_NUMERIC = 1700,
    OID_JSONB = 3802,
};

/* Empties the buffer first. */
void pq_array_begin(struct buffer *array, enum type_oid element, size_t count);
void pq_array_add(struct buffer *array, spate_string value); /* NULL data for a null */
void pq_array_add_word(struct buffer *array, uint64_t word);

#endif
