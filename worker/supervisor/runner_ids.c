#include "worker/supervisor/runner_ids.h"

#include "engine/base/memory.h"
#include "engine/base/protobuf.h"

bool runner_id_equals(const Spate__RunnerId *left, const Spate__RunnerId *right)
{
    return left->topology == right->topology && left->attempt == right->attempt &&
           strcmp(left->config ? left->config : "", right->config ? right->config : "") == 0;
}

bool runner_ids_have(const struct runner_ids *set, const Spate__RunnerId *id)
{
    for (size_t i = 0; i < set->count; i++) {
        if (runner_id_equals(set->ids[i], id))
            return true;
    }
    return false;
}

void runner_ids_add(struct runner_ids *set, const Spate__RunnerId *id)
{
    if (!runner_ids_have(set, id))
        *ARRAY_PUSH(set->ids, set->count) = protobuf_copy(&id->base);
}

void runner_ids_fini(struct runner_ids *set)
{
    for (size_t i = 0; i < set->count; i++)
        protobuf_free(set->ids[i]);
    free(set->ids);
}
