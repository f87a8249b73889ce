/* Answers a job's questions about workers, and asks for a new worker when none has room. */
#include "coordinator/core/company.h"
#include "coordinator/core/planning.h"

enum {
    MAX_EARLY_EVENTS = 100
};

void room_record(struct topology *topology, const char *kind, const char *reason)
{
    if (topology->id)
        reports_record_event(topology->core, topology->id, topology->graph->name,
                             &(struct job_event){.kind = kind, .reason = reason});
    else if (topology->early_event_count < MAX_EARLY_EVENTS)
        *ARRAY_PUSH(topology->early_events, topology->early_event_count) =
            (struct early_event){kind, string_copy(reason)};
}

void room_record_early(struct topology *topology)
{
    for (size_t i = 0; i < topology->early_event_count; i++)
        room_record(topology, topology->early_events[i].kind, topology->early_events[i].reason);
    room_fini(topology);
}

void room_fini(struct topology *topology)
{
    while (topology->early_event_count > 0)
        free(topology->early_events[--topology->early_event_count].reason);
    free(topology->early_events);
    topology->early_events = NULL;
}

bool room_awaits_rejoining(const struct core *core)
{
    if (core->now.steady_ns - core->started_ns >= core->config.worker_timeout_ns)
        return false;
    for (size_t i = 0; i < core->members.count; i++) {
        if (((const struct member *)core->members.entries[i].item)->may_rejoin)
            return true;
    }
    return false;
}

static enum room judge(struct topology *topology, struct choice choice, struct error *reason)
{
    const struct core *core = topology->core;
    bool can_provision = choice.wants_new_worker && core->config.provisioner;
    if (choice.worker && (!choice.is_crowded || !can_provision))
        return ROOM_FOUND;
    if (choice.is_awaited || ((can_provision || topology->is_launched) && room_awaits_rejoining(core)))
        return ROOM_COMING;
    if (can_provision && provisioning_ask(topology, reason))
        return ROOM_COMING;
    return choice.worker ? ROOM_FOUND : ROOM_NONE;
}

static enum room seek_planned(struct topology *topology, struct plan_wish wish, struct error *reason)
{
    struct choice choice;
    enum room room = planner_seek(topology, wish, &choice, reason);
    if (room == ROOM_NONE)
        company_add_hint(topology->core, reason);
    return room == ROOM_NONE || choice.is_crowded ? judge(topology, choice, reason) : room;
}

enum room room_confirm(void *context, uint32_t stage, const char *wanted, struct error *reason)
{
    struct topology *topology = context;
    if (!planner_is_needed(topology))
        return ROOM_FOUND;
    struct choice choice;
    enum room room = planner_seek(topology, (struct plan_wish){stage, wanted}, &choice, reason);
    if (room == ROOM_NONE)
        company_add_hint(topology->core, reason);
    /* A job that is down says what it waits for, also while a worker is being started for it. */
    if (room == ROOM_NONE && stage == JOB_ANY_STAGE)
        judge(topology, choice, reason);
    return room;
}

int room_admit(void *context, struct error *error)
{
    struct topology *topology = context;
    if (job_state(topology->job) != JOB_RUNNING) /* all of its runners will be new */
        routes_drop(topology, NULL);
    if (topology->is_planned)
        planner_conclude(topology);
    else
        routes_add_encrypted(topology);
    int status = law_check(topology, error);
    return status ? status : company_check(topology, error);
}

/* Where the tasks of a stage that owns files are. */
static const char *home_of(const struct topology *topology, uint32_t stage)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; topology->graph->stages[stage]->is_pinned && i < workers->count; i++) {
        if (job_task_count(topology->job, workers->entries[i].key, stage) > 0)
            return workers->entries[i].key;
    }
    return NULL;
}

enum room room_seek(void *context, uint32_t stage, const char *wanted, struct error *reason)
{
    struct topology *topology = context;
    if (planner_is_needed(topology))
        return seek_planned(topology, (struct plan_wish){stage, wanted}, reason);
    const char *only = wanted ? wanted : home_of(topology, stage);
    struct need need = {topology, stage, .tasks = 1, .preferred = only, .takes_no_other = only != NULL};
    return judge(topology, placement_choose(&need, reason), reason);
}

/* What the job will ask for first when it starts. */
static struct need first_need(struct topology *topology, uint32_t stage, uint32_t *parallelism)
{
    const Spate__Graph__Stage *shape = topology->graph->stages[stage];
    const Spate__Checkpoint *checkpoint = topology->origin.checkpoint;
    const Spate__Checkpoint__Operator *saved =
        checkpoint ? checkpoint->operators[stage_head(topology->graph, stage)] : NULL;
    *parallelism = job_first_parallelism(topology->job, stage, checkpoint);
    return (struct need){topology, stage, .tasks = shape->is_pinned ? *parallelism : 1,
                         .preferred = saved && *saved->worker ? saved->worker : NULL};
}

/* Tries the placement out, since a start that fails has displaced an ended topology or a running version. */
enum room room_seek_start(struct topology *topology, struct error *reason)
{
    if (planner_is_needed(topology))
        return seek_planned(topology, (struct plan_wish){JOB_ANY_STAGE, NULL}, reason);
    enum room room = ROOM_FOUND;
    for (uint32_t stage = 0; stage < topology->graph->n_stages && room == ROOM_FOUND; stage++) {
        uint32_t left;
        struct need need = first_need(topology, stage, &left);
        for (; left > 0 && room == ROOM_FOUND; left -= need.tasks) {
            struct choice choice = placement_choose(&need, reason);
            if ((room = judge(topology, choice, reason)) == ROOM_FOUND)
                placement_plan(choice.worker, &need);
            need.preferred = NULL;
        }
    }
    placement_drop_plan(topology->core);
    return room;
}

/* A worker counts as woken for as long as only scaling and packing have given it tasks. */
static void note_arrival(struct worker_link *worker, const struct need *need)
{
    const struct topology *topology = need->topology;
    bool is_scaling = job_state(topology->job) == JOB_RUNNING &&
                      (need->preferred ? topology->is_packing : !drain_is_moving(topology));
    if (!need->is_there_already || !seat_is_on(need->preferred, worker->name))
        worker->is_woken = is_scaling && (worker->is_woken || placement_usage(worker).tasks == 0);
    worker->member->lease.since_ns = topology->core->now.steady_ns;
    standings_note_use(worker, topology);
}

static const char *seat_task(struct worker_link *worker, uint32_t config, const struct need *need)
{
    struct topology *topology = need->topology;
    const struct infrastructure *file = topology->core->config.infrastructure;
    note_arrival(worker, need);
    free(topology->latest_seat);
    topology->latest_seat = file ? string_format("%s/%s", worker->name, file->node_configs[config].name)
                                 : string_copy(worker->name);
    return topology->latest_seat;
}

static const char *place_as_planned(const struct need *need, struct error *error)
{
    struct core *core = need->topology->core;
    struct placed_task task;
    if (planner_take(need->topology, need->stage, &task))
        return seat_task(index_find(&core->workers, atlas_of(core)->nodes[task.node].name), task.config,
                         need);
    error_format(error, ERROR_NO_PLACEMENT, "the plan has no further task of '%s'",
                 stage_name(need->topology->graph, need->stage));
    return NULL;
}

const char *room_place(void *context, uint32_t stage, const char *preferred, struct error *error)
{
    struct topology *topology = context;
    struct job *job = topology->job;
    const struct worker_link *wanted =
        preferred ? index_find(&topology->core->workers, seat_worker(preferred).text) : NULL;
    /* One that has just come back is worth a moment, since it has local copies of the state. */
    if (wanted && !topology->is_planned && job_attempt(job) > 0 &&
        standing_is_awaited(wanted, standing_of(wanted, topology))) {
        error_format(error, ERROR_NO_PLACEMENT, "worker '%s' has just joined, and is checking its paths",
                     wanted->name);
        return NULL;
    }
    bool is_recovering = job_state(job) == JOB_RECOVERING && !topology->is_placing_first;
    struct need need = {topology, stage, .tasks = 1, .preferred = preferred && *preferred ? preferred : NULL};
    need.is_there_already = is_recovering && need.preferred && job_task_count(job, preferred, stage) > 0;
    if (topology->is_planned)
        return place_as_planned(&need, error);
    const Spate__Graph__Stage *shape = topology->graph->stages[stage];
    if (topology->is_placing_first && shape->is_pinned && !home_of(topology, stage)) {
        uint32_t parallelism;
        need = first_need(topology, stage, &parallelism);
    }
    struct error reason;
    struct choice choice = placement_choose(&need, &reason);
    if (choice.worker)
        return seat_task(choice.worker, choice.config, &need);
    /* A job that is down takes a crowded worker rather than wait, so it asks only when there is none. */
    if (is_recovering)
        judge(topology, choice, &reason);
    error_format(error, reason.code, "%s", reason.message);
    return NULL;
}
