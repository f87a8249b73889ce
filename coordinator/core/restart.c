/* What becomes of the topologies that were running when the last coordinator ended. */
#include "coordinator/core/internal.h"

struct interrupted {
    uint64_t id;
    char *name;
    json_t *status;
};

struct interrupted_list {
    struct interrupted *items;
    size_t count;
};

static void collect(void *context, const struct store_topology *topology)
{
    struct interrupted_list *list = context;
    if (topology->ended_ns == 0)
        *ARRAY_PUSH(list->items, list->count) = (struct interrupted){
            topology->id, string_copy(topology->name), json_loads(topology->status, 0, NULL)};
}

static int mark_failed(struct core *core, const struct interrupted *topology, struct error *error)
{
    struct store_topology record = {
        .id = topology->id,
        .state = "failed",
        .ended_ns = MAX_OF(1, core->now.wall_ns),
        .failure_code = ERROR_FAILED,
        .failure = "the coordinator was restarted while it ran",
    };
    char *text = reports_status_text(json_incref(topology->status), &record);
    record.status = text;
    int status = core->store->update_topology(core->store, &record, error);
    free(text);
    if (status == 0)
        reports_record_event(core, topology->id, topology->name,
                             &(struct job_event){.kind = "fail", .reason = record.failure});
    return status;
}

int restart_fail_interrupted(struct core *core, struct error *error)
{
    struct interrupted_list list = {0};
    int status = core->store->read_topologies(core->store, NULL, collect, &list, error);
    for (size_t i = 0; i < list.count; i++) {
        if (status == 0)
            status = mark_failed(core, &list.items[i], error);
        free(list.items[i].name);
        json_decref(list.items[i].status);
    }
    free(list.items);
    return status;
}
