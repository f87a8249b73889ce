/* One try at writing pending rows together with their markers. */
#ifndef OPERATORS_CONNECTORS_DATABASE_TRANSACTION_H
#define OPERATORS_CONNECTORS_DATABASE_TRANSACTION_H

#include "operators/connectors/database/sink.h"

/* The sink is connected. It finds the rows that the database refuses, so it never returns DATABASE_REFUSED.
 */
enum database_result transaction_write(struct database_sink *sink, const struct pending_chunk *chunks,
                                       size_t count);

#endif
