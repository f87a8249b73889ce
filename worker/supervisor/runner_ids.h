/* A set of runners, in the form that Hello and Welcome have. Zero is an empty set. */
#ifndef WORKER_SUPERVISOR_RUNNER_IDS_H
#define WORKER_SUPERVISOR_RUNNER_IDS_H

#include "engine/base/common.h"
#include "proto/control.pb-c.h"

struct runner_ids {
    Spate__RunnerId **ids;
    size_t count;
};

bool runner_ids_have(const struct runner_ids *set, uint64_t topology, uint32_t attempt);
void runner_ids_add(struct runner_ids *set, uint64_t topology, uint32_t attempt);
void runner_ids_fini(struct runner_ids *set);

#endif
