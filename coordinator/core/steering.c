/* The requests that change a running topology. */
#include "coordinator/core/policies.h"

/* Makes the call wait for its job's answer. */
int steering_await_job(struct core *core, struct call *call, const Spate__Target *target, struct error *error)
{
    struct found found;
    int status = reports_find(core, target, &found, error);
    if (status != 0)
        return status;
    if (!found.running)
        return error_set(error, ERROR_FAILED, "'%s' is not running", target->name);
    if (!found.running->is_launched)
        return error_set(error, ERROR_FAILED, "'%s' is waiting for workers", target->name);
    call->topology = found.running;
    call->ticket = ++core->last_serial;
    return 0;
}

int steering_conclude(struct topology *topology, struct call *call, int status, const struct error *error)
{
    if (status != 0)
        call_end(topology->core, call, error);
    topology_settle(topology);
    return 0;
}

int handle_scale(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const Spate__Request__Scale *scale = request->scale;
    int status = steering_await_job(core, call, scale->target, error);
    if (status != 0)
        return status;
    struct topology *topology = call->topology;
    status = job_scale(topology->job, core->now.steady_ns, scale->operator_name, scale->parallelism,
                       call->ticket, error);
    return steering_conclude(topology, call, status, error);
}

int handle_set(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const Spate__Request__Set *set = request->set;
    int status = steering_await_job(core, call, set->target, error);
    if (status != 0)
        return status;
    struct topology *topology = call->topology;
    if (policies_is_accept(topology, set))
        return steering_conclude(topology, call, policies_set_accept(call, set, error), error);
    struct job_assignments given = {set->operator_name, set->assignments, set->n_assignments};
    json_t *answer;
    status = job_set(topology->job, core->now.steady_ns, core->now.wall_ns, &given, &answer, error);
    if (status == 0) {
        char *text = reports_dump(answer);
        call_end_with_json(core, call, text, NULL);
        free(text);
    }
    return steering_conclude(topology, call, status, error);
}

static int ask_job(struct core *core, struct call *call, const Spate__Target *target,
                   int (*ask)(struct job *job, int64_t now_ns, uint64_t ticket, struct error *error),
                   struct error *error)
{
    int status = steering_await_job(core, call, target, error);
    if (status != 0)
        return status;
    struct topology *topology = call->topology;
    return steering_conclude(topology, call, ask(topology->job, core->now.steady_ns, call->ticket, error),
                             error);
}

int handle_pause(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    return ask_job(core, call, request->pause, job_pause, error);
}

int handle_savepoint(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    return ask_job(core, call, request->savepoint, job_take_checkpoint, error);
}

int handle_resume(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    int status = steering_await_job(core, call, request->resume->target, error);
    if (status != 0)
        return status;
    struct topology *topology = call->topology;
    status =
        job_resume(topology->job, core->now.steady_ns, request->resume->accepts_loss, call->ticket, error);
    return steering_conclude(topology, call, status, error);
}

int handle_stop(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct topology *topology = index_find(&core->topologies, request->stop->name);
    if (!topology || (request->stop->has_id && request->stop->id != topology->id))
        return handle_wait(core, call, request, error);
    error_format(error, ERROR_FAILED, "'%s' was stopped before it started", topology->graph->name);
    if (topology->id == 0) {
        topology_withdraw(topology, error);
        reports_answer_ending(core, call, &(struct store_topology){.state = "stopped", .status = "{}"});
        return 0;
    }
    call->topology = topology;
    if (topology->successor)
        topology_withdraw(topology->successor, error);
    fallback_fini(&topology->fallback);
    if (!topology->is_launched) {
        topology_finish(topology);
        return 0;
    }
    job_stop(topology->job, core->now.steady_ns);
    topology_settle(topology);
    return 0;
}
