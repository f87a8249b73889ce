/* Takes up the topologies that were running when the last coordinator ended. */
#include "coordinator/core/planning.h"
#include "coordinator/core/policies.h"
#include "coordinator/core/shelving.h"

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

static int mark_failed(struct core *core, const struct interrupted *topology, const struct error *failure,
                       struct error *error)
{
    struct store_topology record = {
        .id = topology->id,
        .state = "failed",
        .ended_ns = MAX_OF(1, core->now.wall_ns),
        .failure_code = ERROR_FAILED,
        .failure = failure->message,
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

static int take_up_job(struct topology *topology, const Spate__JobRecord *record, struct error *error)
{
    struct core *core = topology->core;
    const struct origin *origin = &topology->origin;
    struct job_origin saved = {.checkpoint = origin->checkpoint, .earlier = origin->earlier};
    routes_read(topology, record->layout);
    if (boards_take_up(topology, error) ||
        job_take_up(topology->job, core->now.steady_ns, core->now.wall_ns, record, &saved, error))
        return ERROR_FAILED;
    topology->is_launched = true;
    for (size_t i = 0; i < record->n_runners; i++)
        runners_expect(topology, record->runners[i]->peer->worker, record->layout->attempt);
    return policies_bring_access(topology, error);
}

static int take_up(struct core *core, const struct interrupted *interrupted, struct error *error)
{
    if (!core->vault)
        return error_set(error, ERROR_FAILED, "the coordinator was restarted while it ran");
    struct store_submission stored;
    struct topology *topology;
    if (core->store->read_submission(core->store, interrupted->id, &stored, error))
        return ERROR_FAILED;
    if (stored.record && stored.record->handover) {
        int status = replace_take_up(core, interrupted->id, &stored, error);
        store_submission_fini(&stored);
        return status;
    }
    int status = topology_add(core, stored.source, stored.graph, interrupted->name, &topology, error);
    if (status == 0) {
        topology->id = interrupted->id;
        topology->save_due_ns = core->now.steady_ns + SECOND_NS; /* by when the runners have reported */
        if (!stored.record)
            origin_find_again(topology);
        else if ((status = shelving_take_up(topology, stored.record, error)) == 0)
            status = take_up_job(topology, stored.record, error);
        if (status != 0)
            topology_remove(topology);
    }
    protobuf_free(stored.record);
    return status;
}

/* The infrastructure file may have changed. */
static void restart_if_unlawful(struct topology *topology)
{
    struct error problem;
    planner_is_needed(topology);
    if (job_state(topology->job) != JOB_RUNNING || law_check(topology, &problem) == 0)
        return;
    error_prefix(&problem, "the infrastructure has changed");
    job_restart(topology->job, topology->core->now.steady_ns, problem.message);
}

int restart_take_up(struct core *core, struct error *error)
{
    struct interrupted_list list = {0};
    int status = core->store->read_topologies(core->store, NULL, collect, &list, error);
    for (size_t i = 0; i < list.count; i++) {
        struct error failure;
        if (status == 0 && take_up(core, &list.items[i], &failure) != 0)
            status = mark_failed(core, &list.items[i], &failure, error);
        free(list.items[i].name);
        json_decref(list.items[i].status);
    }
    free(list.items);
    for (size_t i = 0; i < core->topologies.count; i++)
        restart_if_unlawful(core->topologies.entries[i].item);
    return status;
}

bool restart_can_launch(const struct topology *topology)
{
    const struct core *core = topology->core;
    const Spate__Checkpoint *checkpoint = topology->origin.checkpoint;
    bool is_patient = core->now.steady_ns - core->started_ns < core->config.worker_timeout_ns;
    for (size_t i = 0; is_patient && checkpoint && i < checkpoint->n_operators; i++) {
        const struct worker_link *worker = index_find(&core->workers, checkpoint->operators[i]->worker);
        if (*checkpoint->operators[i]->worker && (!worker || !worker->is_live))
            return false;
    }
    return standings_are_settled(topology);
}
