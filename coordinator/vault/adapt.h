/* Fits saved state to a topology that may have changed since. Operators are matched by name. */
#ifndef COORDINATOR_VAULT_ADAPT_H
#define COORDINATOR_VAULT_ADAPT_H

#include <jansson.h>

#include "engine/checkpoint/snapshot.h"

struct adaptation {
    const Spate__Graph *graph;
    char *const *dropped; /* the operators whose state is to be left behind */
    size_t dropped_count;
};

/* Makes a checkpoint with the graph's operators, in their order. It is refused if state would be lost or
 * misread. `report`, which may be NULL, is set either way: [{"operator", "action", "reason"}]. */
int checkpoint_adapt(const Spate__Checkpoint *saved, const struct adaptation *adaptation,
                     Spate__Checkpoint **adapted, json_t **report, struct error *error) MUST_CHECK;

#endif
