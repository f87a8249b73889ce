/* A topology's life: probed, stored and started, then saved now and then, and left to the store at its end.
 */
#include "coordinator/core/internal.h"
#include "engine/base/random.h"

enum {
    MAX_NAME_BYTES = 255
};

static const int64_t SAVE_INTERVAL_NS = 10 * SECOND_NS;

static void topology_free(struct topology *topology)
{
    if (topology->job)
        job_free(topology->job);
    for (size_t i = 0; i < topology->missed_start_count; i++)
        free(topology->missed_starts[i].worker);
    free(topology->missed_starts);
    spate__source__free_unpacked(topology->source, NULL);
    spate__graph__free_unpacked(topology->graph, NULL);
    free(topology);
}

static void topology_remove(struct topology *topology)
{
    struct core *core = topology->core;
    for (size_t i = 0; i < core->workers.count; i++) {
        runners_abandon(core->workers.entries[i].item, topology);
        placement_drop_seats(core->workers.entries[i].item, topology);
    }
    index_remove(&core->topologies, topology->graph->name);
    topology_free(topology);
}

/* Ends the calls of one kind that wait on the topology. */
static void end_calls(struct topology *topology, Spate__Request__BodyCase kind, const struct error *error)
{
    struct core *core = topology->core;
    for (struct call *call = call_waiting_on(TAILQ_FIRST(&core->waiting), topology), *next; call;
         call = next) {
        next = call_waiting_on(TAILQ_NEXT(call, link), topology);
        if (call->kind == kind)
            call_end(core, call, error);
    }
}

/* Fills in the record's status, which the caller frees. */
static char *save(struct topology *topology, struct store_topology *record)
{
    struct core *core = topology->core;
    char *status = reports_status_text(job_status(topology->job, core->now.steady_ns), record);
    record->id = topology->id;
    record->status = status;
    struct error error;
    if (core->store->update_topology(core->store, record, &error) != 0)
        core_note(core, "cannot save the status of %s: %s", topology->graph->name, error.message);
    topology->save_due_ns = core->now.steady_ns + SAVE_INTERVAL_NS;
    return status;
}

static void finish(struct topology *topology)
{
    struct core *core = topology->core;
    const struct error *failure = topology->failure.code ? &topology->failure : job_failure(topology->job);
    struct store_topology record = {
        .state = job_state(topology->job) == JOB_FINISHED ? "finished" : "stopped",
        .ended_ns = MAX_OF(1, core->now.wall_ns),
    };
    if (failure) {
        record.state = "failed";
        record.failure_code = failure->code;
        record.failure = failure->message;
    }
    if (topology->failure.code && job_state(topology->job) != JOB_FAILED)
        reports_record_event(core, topology->id, topology->graph->name,
                             &(struct job_event){.kind = "fail", .reason = topology->failure.message});
    char *status = save(topology, &record);

    struct error too_late;
    error_format(&too_late, ERROR_FAILED, "'%s' has %s", topology->graph->name, record.state);
    end_calls(topology, SPATE__REQUEST__BODY_SUBMIT, failure);
    end_calls(topology, SPATE__REQUEST__BODY_SCALE, &too_late);
    for (struct call *call; (call = call_waiting_on(TAILQ_FIRST(&core->waiting), topology));) {
        if (call->kind == SPATE__REQUEST__BODY_LOGS)
            reports_answer_logs(core, call, (struct found){.id = topology->id}, false);
        else
            reports_answer_ending(core, call, &record);
    }
    free(status);
    topology_remove(topology);
}

static void withdraw(struct topology *topology, const struct error *error)
{
    end_calls(topology, SPATE__REQUEST__BODY_SUBMIT, error);
    topology_remove(topology);
}

/* Returns whether the topology is still there. */
static bool launch(struct topology *topology)
{
    struct core *core = topology->core;
    struct store_topology record = {
        .name = topology->graph->name,
        .state = "running",
        .status = "{}",
        .submitted_ns = topology->submitted.wall_ns,
    };
    struct error error;
    if (placement_check(topology, &error) != 0 ||
        core->store->add_topology(core->store, &record, topology->source, topology->graph, &error) != 0) {
        withdraw(topology, &error);
        return false;
    }
    topology->id = record.id;
    if (job_start(topology->job, core->now.steady_ns, core->now.wall_ns, NULL, &error) != 0) {
        topology->failure = error;
        finish(topology);
        return false;
    }
    return true;
}

void topology_settle(struct topology *topology)
{
    if (topology->id == 0 && (!placement_is_settled(topology) || !launch(topology)))
        return;
    int64_t now_ns = topology->core->now.steady_ns;
    while (topology->missed_start_count > 0) {
        struct missed_start missed = topology->missed_starts[--topology->missed_start_count];
        job_runner_exited(topology->job, now_ns, missed.worker, missed.attempt, "its worker was lost");
        free(missed.worker);
    }

    enum job_state state = job_state(topology->job);
    if (state == JOB_FINISHED || state == JOB_STOPPED || state == JOB_FAILED) {
        finish(topology);
        return;
    }
    if (now_ns >= topology->save_due_ns)
        free(save(topology, &(struct store_topology){.state = "running"}));
    if (state == JOB_RUNNING && !topology->has_run) {
        topology->has_run = true;
        end_calls(topology, SPATE__REQUEST__BODY_SUBMIT, NULL);
    }
}

void topologies_settle(struct core *core)
{
    for (size_t i = core->topologies.count; i-- > 0;)
        topology_settle(core->topologies.entries[i].item);
}

void topologies_tick(struct core *core)
{
    for (size_t i = core->topologies.count; i-- > 0;) {
        struct topology *topology = core->topologies.entries[i].item;
        if (topology->id != 0)
            job_tick(topology->job, core->now.steady_ns);
        topology_settle(topology);
    }
}

void topologies_free(struct core *core)
{
    for (size_t i = 0; i < core->topologies.count; i++)
        topology_free(core->topologies.entries[i].item);
    index_fini(&core->topologies);
}

void topology_append_log(struct topology *topology, const Spate__LogChunk *chunk)
{
    struct core *core = topology->core;
    if (topology->failure.code) /* the log must not go on after a hole */
        return;
    struct error error;
    if (core->store->append_log(core->store, topology->id, chunk, &error) != 0) {
        error_format(&topology->failure, ERROR_FAILED, "the coordinator cannot keep its output: %s",
                     error.message);
        job_stop(topology->job, core->now.steady_ns);
        job_stop(topology->job, core->now.steady_ns); /* without waiting for the rows in flight */
        topology_settle(topology);
        return;
    }
    for (struct call *call = call_waiting_on(TAILQ_FIRST(&core->waiting), topology), *next; call;
         call = next) {
        next = call_waiting_on(TAILQ_NEXT(call, link), topology);
        if (call->kind == SPATE__REQUEST__BODY_LOGS)
            reports_answer_logs(core, call, (struct found){topology->id, topology}, true);
    }
}

int handle_submit(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const char *name = request->submit->graph->name;
    if (*name == '\0' || strlen(name) > MAX_NAME_BYTES)
        return error_set(error, ERROR_INVALID, "a topology's name takes 1 to %d bytes", MAX_NAME_BYTES);
    if (index_find(&core->topologies, name))
        return error_set(error, ERROR_FAILED,
                         "a topology named '%s' is already running; stop it first, or use another name",
                         name);
    if (core->topologies.count >= CORE_MAX_TOPOLOGIES)
        return error_set(error, ERROR_FAILED, "%d topologies are running, which is the limit",
                         CORE_MAX_TOPOLOGIES);

    struct topology *topology = memory_new(1, sizeof *topology);
    topology->core = core;
    topology->probe_id = ++core->last_serial;
    topology->submitted = core->now;
    topology->source = request->submit->source;
    topology->graph = request->submit->graph;
    request->submit->source = NULL;
    request->submit->graph = NULL;
    topology->host = runners_host(topology);
    int status = job_new(&(struct job_config){.graph = topology->graph,
                                              .host = topology->host,
                                              .seed = random_next(&core->random),
                                              .worker_timeout_ns = core->config.worker_timeout_ns},
                         &topology->job, error);
    if (status != 0) {
        topology->job = NULL;
        topology_free(topology);
        return status;
    }

    index_add(&core->topologies, name, topology);
    call->topology = topology;
    for (size_t i = 0; i < core->workers.count; i++) {
        struct worker_link *worker = core->workers.entries[i].item;
        if (worker->is_live)
            placement_probe(core, worker, topology);
    }
    topology_settle(topology);
    return 0;
}

int handle_scale(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const Spate__Request__Scale *scale = request->scale;
    struct found found;
    int status = reports_find(core, scale->target, &found, error);
    if (status != 0)
        return status;
    if (!found.running)
        return error_set(error, ERROR_FAILED, "'%s' is not running", scale->target->name);
    call->topology = found.running;
    call->ticket = ++core->last_serial;
    status = job_scale(found.running->job, core->now.steady_ns, scale->operator_name, scale->parallelism,
                       call->ticket, error);
    if (status != 0)
        call_end(core, call, error);
    topology_settle(found.running);
    return 0;
}

int handle_stop(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct topology *topology = index_find(&core->topologies, request->stop->name);
    if (!topology || (request->stop->has_id && request->stop->id != topology->id))
        return handle_wait(core, call, request, error);
    if (topology->id == 0) {
        error_format(error, ERROR_FAILED, "'%s' was stopped before it started", topology->graph->name);
        withdraw(topology, error);
        reports_answer_ending(core, call, &(struct store_topology){.state = "stopped", .status = "{}"});
        return 0;
    }
    call->topology = topology;
    job_stop(topology->job, core->now.steady_ns);
    topology_settle(topology);
    return 0;
}
