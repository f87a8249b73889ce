#include "worker/supervisor/runner_ids.h"

#include "engine/base/memory.h"

bool runner_ids_have(const struct runner_ids *set, uint64_t topology, uint32_t attempt)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->ids[i]->topology == topology && set->ids[i]->attempt == attempt)
            return true;
    }
    return false;
}

void runner_ids_add(struct runner_ids *set, uint64_t topology, uint32_t attempt)
{
    if (runner_ids_have(set, topology, attempt))
        return;
    Spate__RunnerId *id = memory_new(1, sizeof *id);
    spate__runner_id__init(id);
    id->topology = topology;
    id->attempt = attempt;
    *ARRAY_PUSH(set->ids, set->count) = id;
}

void runner_ids_fini(struct runner_ids *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->ids[i]);
    free(set->ids);
}
