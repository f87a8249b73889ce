/* Which workers can have tasks of one topology together. They must share a version of the protocol, and two
 * that only dial out cannot exchange rows or state. */
#ifndef COORDINATOR_CORE_COMPANY_H
#define COORDINATOR_CORE_COMPANY_H

#include "coordinator/core/fleet.h"

/* Whether the tasks can join the topology's others from this worker. If not, `reason`, which may be NULL,
 * gets what follows the worker's name in a sentence. */
bool company_admits(const struct need *need, const struct worker_link *worker, struct error *reason);

/* Whether tasks on this worker could keep later ones from another, since both only dial out. */
bool company_is_constraining(const struct core *core, const struct worker_link *worker);

/* Adds to the solver's reason for finding no place, since it knows links and not why one is missing. */
void company_add_hint(const struct core *core, struct error *reason);

/* Checks the tasks that the topology really has, whoever placed them. */
int company_check(const struct topology *topology, struct error *error) MUST_CHECK;

#endif
