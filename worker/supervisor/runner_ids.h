/* A set of runners, in the form that Hello and Welcome have. Zero is an empty set. */
#ifndef WORKER_SUPERVISOR_RUNNER_IDS_H
#define WORKER_SUPERVISOR_RUNNER_IDS_H

#include "engine/base/common.h"
#include "proto/control.pb-c.h"

struct runner_ids {
    Spate__RunnerId **ids;
    size_t count;
};

bool runner_id_equals(const Spate__RunnerId *left, const Spate__RunnerId *right);
bool runner_ids_have(const struct runner_ids *set, const Spate__RunnerId *id);

/* It keeps a copy. */
void runner_ids_add(struct runner_ids *set, const Spate__RunnerId *id);
void runner_ids_fini(struct runner_ids *set);

#endif
