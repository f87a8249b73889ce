/* The table in PostgreSQL: creating it, checking it, and the statement that fills it. */
#ifndef OPERATORS_CONNECTORS_POSTGRES_TARGET_H
#define OPERATORS_CONNECTORS_POSTGRES_TARGET_H

#include "operators/connectors/postgres/session.h"

struct target {
    struct buffer name, markers;              /* both tables, quoted */
    struct buffer insert;                     /* it takes an array for each field */
    enum type_oid elements[SPATE_MAX_FIELDS]; /* of those arrays */
};

/* Refuses names that PostgreSQL would cut short. */
int target_plan(spate_plan *plan, const struct table_options *table) MUST_CHECK;

/* target_fini follows even a failure. */
enum database_result target_init(struct target *target, struct session *session);
void target_fini(struct target *target);

#endif
