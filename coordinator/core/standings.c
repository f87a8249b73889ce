/* Which workers can run which stages. Every worker is probed for every topology, also for one without paths,
 * as the answer shows that it is alive. */
#include "coordinator/core/fleet.h"
#include "coordinator/core/naming.h"

/* How long a submission waits for slow workers when it could start without them, and when it could not. */
static const int64_t PROBE_PATIENCE_NS = 2 * SECOND_NS;
static const int64_t PROBE_DEADLINE_NS = 30 * SECOND_NS;

struct standing *standing_of(const struct worker_link *worker, const struct topology *topology)
{
    for (size_t i = 0; i < worker->standing_count; i++)
        if (worker->standings[i].topology == topology)
            return &worker->standings[i];
    return NULL;
}

static void ask(struct core *core, struct worker_link *worker, struct standing *standing)
{
    const struct topology *topology = standing->topology;
    standing->asked_ns = core->now.steady_ns;
    if (worker->offering.awaited_survey) /* so that a worker which has answered is ready for tasks */
        return;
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
}

void standings_probe(struct core *core, struct worker_link *worker, struct topology *topology)
{
    struct standing *standing = ARRAY_PUSH(worker->standings, worker->standing_count);
    standing->topology = topology;
    standing->worker = worker->name;
    ask(core, worker, standing);
}

void standings_ask_all(struct core *core, struct worker_link *worker)
{
    for (size_t i = 0; i < worker->standing_count; i++)
        ask(core, worker, &worker->standings[i]);
}

void standings_take_answer(struct worker_link *worker, const Spate__FromWorker__Probed *answer)
{
    struct standing *standing = NULL;
    for (size_t i = 0; i < worker->standing_count && !standing; i++)
        if (worker->standings[i].topology->probe_id == answer->id)
            standing = &worker->standings[i];
    if (!standing || standing->problems)
        return;

    const Spate__Graph *graph = standing->topology->graph;
    standing->problems = memory_new(graph->n_stages, sizeof *standing->problems);
    standing->snapshot_key_id = answer->snapshot_key_id;
    for (size_t s = 0, next = 0; s < graph->n_stages; s++) {
        for (size_t p = 0; p < graph->stages[s]->n_paths; p++, next++) {
            const char *problem =
                next < answer->n_problems ? answer->problems[next] : "a path was not checked";
            if (*problem && !standing->problems[s])
                standing->problems[s] = string_format("%.*s", ERROR_MESSAGE_BYTES, problem);
        }
        if (graph->stages[s]->is_protected && !answer->has_snapshot_key_id && !standing->problems[s])
            standing->problems[s] =
                string_copy("there is no --snapshot-key, which a protected operator needs");
    }
    topology_tick(standing->topology->predecessor ? standing->topology->predecessor : standing->topology);
}

void standings_note_use(struct worker_link *worker, const struct topology *topology)
{
    standing_of(worker, topology)->was_chosen = true;
}

void standings_drop(struct worker_link *worker, const struct topology *topology)
{
    for (size_t i = worker->standing_count; i-- > 0;) {
        struct standing *standing = &worker->standings[i];
        if (topology && standing->topology != topology)
            continue;
        for (size_t s = 0; standing->problems && s < standing->topology->graph->n_stages; s++)
            free(standing->problems[s]);
        free(standing->problems);
        free(standing->drain.problem);
        ARRAY_REMOVE(worker->standings, worker->standing_count, i);
    }
}

static bool can_open_state(const struct standing *standing, uint32_t stage)
{
    const struct topology *topology = standing->topology;
    const Spate__Checkpoint *saved = topology->job ? job_checkpoint(topology->job) : NULL;
    saved = saved ? saved : topology->origin.checkpoint;
    for (size_t i = 0; saved && i < saved->n_operators; i++) {
        if (topology->graph->operators[i]->stage == stage && saved->operators[i]->has_snapshot_key_id &&
            saved->operators[i]->snapshot_key_id != standing->snapshot_key_id)
            return false;
    }
    return true;
}

/* Only a lost worker's stream can be taken over. */
static bool has_stream_elsewhere(const struct standing *standing, const Spate__Graph__Stage *stage)
{
    const struct index *streams = &standing->topology->core->naming->streams;
    for (size_t i = 0; i < stage->n_paths; i++) {
        const char *name = stage->paths[i]->stream;
        const struct named_stream *stream = name ? index_find(streams, name) : NULL;
        if (stream && !stream->is_lost && strcmp(stream->worker, standing->worker) != 0)
            return true;
    }
    return false;
}

const char *standing_problem(const struct standing *standing, uint32_t stage)
{
    if (has_stream_elsewhere(standing, standing->topology->graph->stages[stage]))
        return "the stream that it publishes is on another worker";
    if (standing->problems[stage] || !standing->topology->graph->stages[stage]->is_protected)
        return standing->problems[stage];
    return can_open_state(standing, stage) ? NULL
                                           : "the snapshot key is not the one that sealed the saved state";
}

bool standing_can_run(const struct standing *standing, uint32_t stage)
{
    return standing && standing->problems && !standing_problem(standing, stage);
}

bool standing_is_awaited(const struct worker_link *worker, const struct standing *standing)
{
    int64_t patience_ns = worker->member->is_provisioned || worker->offering.awaited_survey
                              ? PROBE_DEADLINE_NS
                              : PROBE_PATIENCE_NS;
    return standing && !standing->problems && worker->is_connected &&
           standing->topology->core->now.steady_ns - standing->asked_ns < patience_ns;
}

uint32_t stage_head(const Spate__Graph *graph, uint32_t stage)
{
    uint32_t index = 0;
    while (index + 1 < graph->n_operators && graph->operators[index]->stage != stage)
        index++;
    return index;
}

const char *stage_name(const Spate__Graph *graph, uint32_t stage)
{
    return graph->operators[stage_head(graph, stage)]->name;
}

int standings_check_stage(const struct topology *topology, uint32_t stage, struct error *error)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; i < workers->count; i++)
        if (standing_can_run(standing_of(workers->entries[i].item, topology), stage))
            return 0;

    const char *separator = ": ";
    error_format(error, ERROR_NO_PLACEMENT, "no worker can run '%s'", stage_name(topology->graph, stage));
    for (size_t i = 0; i < workers->count; i++) {
        const struct standing *standing = standing_of(workers->entries[i].item, topology);
        if (!standing)
            continue;
        const char *problem = standing->problems ? standing_problem(standing, stage) : "it does not answer";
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

int standings_check(const struct topology *topology, struct error *error)
{
    int status = 0;
    for (uint32_t stage = 0; stage < topology->graph->n_stages && status == 0; stage++)
        status = standings_check_stage(topology, stage, error);
    return status;
}

bool standings_are_settled(const struct topology *topology)
{
    const struct core *core = topology->core;
    int64_t waited_ns = core->now.steady_ns - topology->submitted.steady_ns;
    bool is_awaited = false;
    for (size_t i = 0; i < core->workers.count; i++) {
        const struct worker_link *worker = core->workers.entries[i].item;
        const struct standing *standing = standing_of(worker, topology);
        if (!standing || standing->problems)
            continue;
        if (worker->is_connected && waited_ns < PROBE_PATIENCE_NS)
            return false;
        is_awaited = true;
    }
    return !is_awaited || waited_ns >= PROBE_DEADLINE_NS || standings_check(topology, NULL) == 0;
}
