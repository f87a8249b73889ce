/* The objective `trust`, which only the administrator can give a node. */
#ifndef COORDINATOR_SCHEDULER_TRUST_H
#define COORDINATOR_SCHEDULER_TRUST_H

#include "coordinator/scheduler/infrastructure.h"
#include "proto/topology.pb-c.h"

struct trusted_names {
    char **names;
    size_t count;
};

/* Whether any node or node configuration has a value for it. */
bool trust_is_stated(const struct infrastructure *infrastructure);

/* That the names can be workers', and that the file, unless it is NULL, leaves the choice to them. */
int trust_check(const struct infrastructure *file, struct trusted_names trusted,
                struct error *error) MUST_CHECK;

/* Makes each node that has no value trusted if it is named, and else untrusted. Call it before the
 * infrastructure is shared. */
void trust_settle(struct infrastructure *infrastructure, struct trusted_names trusted);

/* In any of its configurations. */
bool trust_is_offered(const struct infrastructure *infrastructure, uint32_t node);
bool trust_names(struct trusted_names trusted, const char *name);

/* For a protected stage that has no place, appends why it needs a trusted worker and how to have one. */
void trust_explain(const struct infrastructure *infrastructure, const Spate__Graph *graph, uint32_t stage,
                   struct error *reason);

#endif
