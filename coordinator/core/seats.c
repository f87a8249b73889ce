/* Which workers can run which stages. Every worker is probed for every topology, also for one without paths,
 * as the answer shows that it is alive. */
#include "coordinator/core/fleet.h"

/* How long a submission waits for slow workers when it could start without them, and when it could not. */
static const int64_t PROBE_PATIENCE_NS = 2 * SECOND_NS;
static const int64_t PROBE_DEADLINE_NS = 30 * SECOND_NS;

struct seat *seat_of(const struct worker_link *worker, const struct topology *topology)
{
    for (size_t i = 0; i < worker->seat_count; i++)
        if (worker->seats[i].topology == topology)
            return &worker->seats[i];
    return NULL;
}

void seats_probe(struct core *core, struct worker_link *worker, struct topology *topology)
{
    Spate__ToWorker__Probe probe = SPATE__TO_WORKER__PROBE__INIT;
    probe.id = topology->probe_id;
    for (size_t s = 0; s < topology->graph->n_stages; s++)
        for (size_t p = 0; p < topology->graph->stages[s]->n_paths; p++)
            *ARRAY_PUSH(probe.paths, probe.n_paths) = topology->graph->stages[s]->paths[p];
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_PROBE;
    message.probe = &probe;
    workers_send(core, worker, &message);
    free(probe.paths);
    *ARRAY_PUSH(worker->seats, worker->seat_count) =
        (struct seat){.topology = topology, .asked_ns = core->now.steady_ns};
}

void seats_take_answer(struct worker_link *worker, const Spate__FromWorker__Probed *answer)
{
    struct seat *seat = NULL;
    for (size_t i = 0; i < worker->seat_count && !seat; i++)
        if (worker->seats[i].topology->probe_id == answer->id)
            seat = &worker->seats[i];
    if (!seat || seat->problems)
        return;

    const Spate__Graph *graph = seat->topology->graph;
    seat->problems = memory_new(graph->n_stages, sizeof *seat->problems);
    for (size_t s = 0, next = 0; s < graph->n_stages; s++) {
        for (size_t p = 0; p < graph->stages[s]->n_paths; p++, next++) {
            const char *problem =
                next < answer->n_problems ? answer->problems[next] : "a path was not checked";
            if (*problem && !seat->problems[s])
                seat->problems[s] = string_format("%.*s", ERROR_MESSAGE_BYTES, problem);
        }
    }
    topology_tick(seat->topology->predecessor ? seat->topology->predecessor : seat->topology);
}

void seats_note_use(struct worker_link *worker, const struct topology *topology)
{
    seat_of(worker, topology)->was_chosen = true;
}

void seats_drop(struct worker_link *worker, const struct topology *topology)
{
    for (size_t i = worker->seat_count; i-- > 0;) {
        struct seat *seat = &worker->seats[i];
        if (topology && seat->topology != topology)
            continue;
        for (size_t s = 0; seat->problems && s < seat->topology->graph->n_stages; s++)
            free(seat->problems[s]);
        free(seat->problems);
        free(seat->drain.problem);
        ARRAY_REMOVE(worker->seats, worker->seat_count, i);
    }
}

bool seat_can_run(const struct seat *seat, uint32_t stage)
{
    return seat && seat->problems && !seat->problems[stage];
}

bool seat_is_awaited(const struct worker_link *worker, const struct seat *seat)
{
    int64_t patience_ns = worker->member->is_provisioned ? PROBE_DEADLINE_NS : PROBE_PATIENCE_NS;
    return seat && !seat->problems && worker->is_connected &&
           seat->topology->core->now.steady_ns - seat->asked_ns < patience_ns;
}

uint32_t stage_first(const Spate__Graph *graph, uint32_t stage)
{
    uint32_t index = 0;
    while (index + 1 < graph->n_operators && graph->operators[index]->stage != stage)
        index++;
    return index;
}

const char *stage_name(const Spate__Graph *graph, uint32_t stage)
{
    return graph->operators[stage_first(graph, stage)]->name;
}

int seats_check_stage(const struct topology *topology, uint32_t stage, struct error *error)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; i < workers->count; i++)
        if (seat_can_run(seat_of(workers->entries[i].item, topology), stage))
            return 0;

    const char *separator = ": ";
    error_format(error, ERROR_NO_PLACEMENT, "no worker can run '%s'", stage_name(topology->graph, stage));
    for (size_t i = 0; i < workers->count; i++) {
        const struct seat *seat = seat_of(workers->entries[i].item, topology);
        if (!seat)
            continue;
        const char *problem = seat->problems ? seat->problems[stage] : "it does not answer";
        if (topology->core->config.is_local) /* there is no choice of workers, just a bad path */
            return error_set(error, ERROR_INVALID, "%s", problem);
        error_append(error, "%son %s, %s", separator, workers->entries[i].key, problem);
        separator = "; ";
    }
    if (*separator == ':')
        error_append(error, ": %s",
                     workers->count ? "all workers are lost" : "no worker has joined the cluster");
    return ERROR_NO_PLACEMENT;
}

int seats_check(const struct topology *topology, struct error *error)
{
    int status = 0;
    for (uint32_t stage = 0; stage < topology->graph->n_stages && status == 0; stage++)
        status = seats_check_stage(topology, stage, error);
    return status;
}

bool seats_are_settled(const struct topology *topology)
{
    const struct core *core = topology->core;
    int64_t waited_ns = core->now.steady_ns - topology->submitted.steady_ns;
    bool is_awaited = false;
    for (size_t i = 0; i < core->workers.count; i++) {
        const struct worker_link *worker = core->workers.entries[i].item;
        const struct seat *seat = seat_of(worker, topology);
        if (!seat || seat->problems)
            continue;
        if (worker->is_connected && waited_ns < PROBE_PATIENCE_NS)
            return false;
        is_awaited = true;
    }
    return !is_awaited || waited_ns >= PROBE_DEADLINE_NS || seats_check(topology, NULL) == 0;
}
