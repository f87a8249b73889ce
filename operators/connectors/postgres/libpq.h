/* The functions of libpq that Spate uses, as pq.PQfinish and so on. */
#ifndef OPERATORS_CONNECTORS_POSTGRES_LIBPQ_H
#define OPERATORS_CONNECTORS_POSTGRES_LIBPQ_H

#include <libpq-fe.h>

#include "engine/base/dynamic.h"

// clang-format off
#define PQ_FUNCTIONS(X) \
    X(PQconninfoParse) X(PQconninfoFree) X(PQconnectStartParams) X(PQconnectPoll) X(PQstatus) X(PQfinish) \
    X(PQconnectionNeedsPassword) X(PQerrorMessage) X(PQsetErrorVerbosity) X(PQsetNoticeProcessor) X(PQsocket) \
    X(PQsetnonblocking) X(PQsendQuery) X(PQsendQueryParams) X(PQflush) X(PQconsumeInput) X(PQisBusy) \
    X(PQgetResult) X(PQresultStatus) X(PQresultErrorField) X(PQresultErrorMessage) X(PQntuples) X(PQgetvalue) \
    X(PQclear)
// clang-format on

DYNAMIC_DECLARE(pq, PQ_FUNCTIONS);

#endif
