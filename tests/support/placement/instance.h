/* Small random placement requests. Their numbers come from short lists, so that ties and limits that are met
 * exactly are common. */
#ifndef TESTS_SUPPORT_PLACEMENT_INSTANCE_H
#define TESTS_SUPPORT_PLACEMENT_INSTANCE_H

#include "coordinator/scheduler/placement.h"

enum {
    INSTANCE_MAX_NODES = 5,
    INSTANCE_MAX_TASKS = 6,
    INSTANCE_MAX_PAIRS = 32,
};

struct instance {
    struct placement_request request;
    struct infrastructure *infrastructure;
    struct placed_stream pairs[INSTANCE_MAX_PAIRS]; /* all; `config` is INFRASTRUCTURE_NONE unless held */
    uint32_t pair_count;
    uint64_t random;
    struct arena arena;
};

void instance_init(struct instance *instance, uint64_t seed);
void instance_fini(struct instance *instance);

#endif
