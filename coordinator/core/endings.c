/* Stores how topologies have ended. What a full disk refuses is tried again, since until it is stored the
 * topology can neither be looked at nor be started from its checkpoint. */
#include "coordinator/core/internal.h"

struct ending {
    struct store_topology record; /* its texts are the ones below */
    char *state, *status, *failure;
    bool drops_checkpoints;
};

static void ending_fini(struct ending *ending)
{
    free(ending->state);
    free(ending->status);
    free(ending->failure);
}

int endings_store(struct core *core, struct error *error)
{
    for (; core->ending_count > 0; core->ending_count--) {
        struct ending *ending = &core->endings[core->ending_count - 1];
        if (core->store->update_topology(core->store, &ending->record, error) != 0)
            return ERROR_FAILED;
        /* Not earlier, or the next coordinator would run it again from its beginning. */
        if (ending->drops_checkpoints)
            vault_remove(core->vault, ending->record.id);
        ending_fini(ending);
    }
    return 0;
}

int endings_add(struct core *core, const struct store_topology *record, bool drops_checkpoints,
                struct error *error)
{
    struct ending *ending = ARRAY_PUSH(core->endings, core->ending_count);
    *ending = (struct ending){*record, string_copy(record->state), string_copy(record->status),
                              record->failure ? string_copy(record->failure) : NULL, drops_checkpoints};
    ending->record.state = ending->state;
    ending->record.status = ending->status;
    ending->record.failure = ending->failure;
    return endings_store(core, error);
}

void endings_free(struct core *core)
{
    for (size_t i = 0; i < core->ending_count; i++)
        ending_fini(&core->endings[i]);
    free(core->endings);
}
