/* Moving tasks at a person's word: one operator's to a worker, or all off a worker. */
#include "coordinator/core/fleet.h"
#include "engine/base/suggest.h"

static int find_live_worker(struct core *core, const char *name, struct worker_link **worker,
                            struct error *error)
{
    if (member_name_check(name, error) != 0)
        return ERROR_INVALID;
    if ((*worker = index_find(&core->workers, name)))
        return (*worker)->is_live ? 0 : error_set(error, ERROR_NO_PLACEMENT, "worker '%s' is lost", name);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < core->workers.count; i++)
        suggestion_offer(&suggestion, core->workers.entries[i].key);
    error_format(error, ERROR_INVALID, "no worker named '%s' has joined", name);
    if (core->workers.count > 0)
        suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

int handle_move(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct worker_link *worker;
    int status = steering_await_job(core, call, request->move->target, error);
    if (status != 0 || (status = find_live_worker(core, request->move->worker, &worker, error)))
        return status;
    struct topology *topology = call->topology;
    struct job_move move = {request->move->operator_name, NULL, worker->name, "asked for by `spate move`"};
    topology->is_packing = false;
    if (job_move(topology->job, core->now.steady_ns, &move, call->ticket, error) != 0)
        call_end(core, call, error);
    else
        worker->is_woken = false; /* packing leaves alone what a person has placed */
    topology_settle(topology);
    return 0;
}

static uint32_t tasks_at(const struct worker_link *worker, const struct standing *standing)
{
    return job_task_count(standing->topology->job, worker->name, JOB_ANY_STAGE);
}

/* Tasks that could not move the last time get another try. */
static void begin(struct core *core, struct worker_link *worker)
{
    core->drain_count += !worker->is_draining;
    worker->is_draining = true;
    for (size_t i = 0; i < worker->standing_count; i++)
        worker->standings[i].drain.is_answered = false;
}

static void end(struct core *core, struct worker_link *worker, const struct error *error)
{
    if (!worker->is_draining)
        return;
    worker->is_draining = false;
    core->drain_count--;
    core_note(core, "%s%s%s", error ? "" : worker->name, error ? "" : " is drained",
              error ? error->message : "");
    for (struct call *call = TAILQ_FIRST(&core->waiting), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->drained == worker)
            call_end(core, call, error);
    }
    if (!worker->is_leaving)
        return;
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_DRAINED;
    message.drained = (char *)(error ? error->message : "");
    workers_send(core, worker, &message);
}

static int mark(struct core *core, struct member *member, uint64_t instance, struct error *error)
{
    uint64_t earlier = member->drained_instance;
    member->drained_instance = instance;
    if (instance == earlier || members_save(core, member, error) == 0)
        return 0;
    member->drained_instance = earlier;
    return ERROR_FAILED;
}

static int undo(struct core *core, struct call *call, struct worker_link *worker, struct error *error)
{
    if (worker->is_leaving)
        return error_set(error, ERROR_FAILED, "worker '%s' is shutting down", worker->name);
    if (mark(core, worker->member, 0, error) != 0)
        return ERROR_FAILED;
    struct error undone;
    error_format(&undone, ERROR_FAILED, "the drain of %s was undone", worker->name);
    end(core, worker, &undone);
    core_note(core, "%s lets worker %s take tasks again", call->member->name, worker->name);
    call_end(core, call, NULL);
    return 0;
}

int handle_drain(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    struct worker_link *worker;
    int status = find_live_worker(core, request->drain->worker, &worker, error);
    if (status != 0)
        return error->code = status == ERROR_INVALID ? ERROR_INVALID : ERROR_FAILED;
    if (request->drain->undo)
        return undo(core, call, worker, error);
    if (mark(core, worker->member, worker->instance, error) != 0)
        return ERROR_FAILED;
    core_note(core, "%s drains worker %s, which has %u tasks", call->member->name, worker->name,
              placement_usage(worker).tasks);
    call->drained = worker;
    begin(core, worker);
    return 0;
}

void drain_take_join(struct core *core, struct worker_link *worker)
{
    struct member *member = worker->member;
    if (member->drained_instance && member->drained_instance == worker->instance) {
        begin(core, worker);
    } else if (member->drained_instance) {
        /* If this cannot be stored, the old mark is dropped again at the next start. */
        member->drained_instance = 0;
        members_save(core, member, NULL);
    }
}

void drain_take_leaving(struct core *core, struct worker_link *worker)
{
    core_note(core, "worker %s is shutting down, and has %u tasks to hand off", worker->name,
              placement_usage(worker).tasks);
    worker->is_leaving = true;
    begin(core, worker);
}

void drain_take_loss(struct core *core, struct worker_link *worker, const char *what)
{
    struct error error;
    error_format(&error, ERROR_FAILED, "worker %s %s before it was drained", worker->name, what);
    worker->is_leaving = false;
    end(core, worker, &error);
}

static void take_outcome(const struct worker_link *worker, struct standing *standing,
                         const struct error *error)
{
    free(standing->drain.problem);
    standing->drain = (struct standing_drain){.is_answered = true};
    if (!error)
        return;
    standing->drain.code = error->code;
    standing->drain.problem = string_copy(error->message);
    char *reason = string_format("%u of its tasks stay on %s: %s", tasks_at(worker, standing), worker->name,
                                 error->message);
    room_record(standing->topology, "drain-refused", reason);
    free(reason);
}

void drain_take_answer(struct topology *topology, uint64_t ticket, const struct error *error)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; i < workers->count; i++) {
        struct standing *standing = standing_of(workers->entries[i].item, topology);
        if (standing && standing->drain.ticket == ticket)
            take_outcome(workers->entries[i].item, standing, error);
    }
}

bool drain_is_moving(const struct topology *topology)
{
    const struct index *workers = &topology->core->workers;
    for (size_t i = 0; i < workers->count; i++) {
        const struct standing *standing = standing_of(workers->entries[i].item, topology);
        if (standing && standing->drain.ticket)
            return true;
    }
    return false;
}

/* It may free the topology, and so the standing. */
static void ask_to_move(struct core *core, const struct worker_link *worker, struct standing *standing)
{
    struct topology *topology = standing->topology;
    char *cause =
        string_format(worker->is_leaving ? "%s is shutting down" : "%s is being drained", worker->name);
    char *reason = string_format("%s, and has %u of its tasks", cause, tasks_at(worker, standing));
    room_record(topology, "drain", reason);
    standing->drain.ticket = ++core->last_serial;
    struct error error;
    if (job_move(topology->job, core->now.steady_ns,
                 &(struct job_move){.from = worker->name, .reason = cause}, standing->drain.ticket,
                 &error) != 0)
        take_outcome(worker, standing, &error);
    free(cause);
    free(reason);
    topology_settle(topology);
}

static struct standing *next_to_ask(const struct worker_link *worker)
{
    for (struct standing *standing = worker->standings; standing < worker->standings + worker->standing_count;
         standing++) {
        if (!standing->drain.ticket && !standing->drain.is_answered && tasks_at(worker, standing) > 0 &&
            job_state(standing->topology->job) < JOB_STOPPING)
            return standing;
    }
    return NULL;
}

/* A runner outlives its last task for a moment, in which its end would still restart the topology. */
static bool is_under_way(const struct worker_link *worker)
{
    for (const struct standing *standing = worker->standings;
         standing < worker->standings + worker->standing_count; standing++) {
        if (standing->drain.ticket ||
            (tasks_at(worker, standing) > 0 && job_state(standing->topology->job) == JOB_STOPPING))
            return true;
    }
    for (size_t i = 0; i < worker->runner_count; i++) {
        if (job_task_count(worker->runners[i].topology->job, worker->name, JOB_ANY_STAGE) == 0)
            return true;
    }
    return false;
}

static void conclude(struct core *core, struct worker_link *worker)
{
    struct error error = {0};
    for (const struct standing *standing = worker->standings;
         standing < worker->standings + worker->standing_count; standing++) {
        if (tasks_at(worker, standing) == 0)
            continue;
        if (!error.code)
            error_format(&error, standing->drain.problem ? standing->drain.code : ERROR_FAILED,
                         "%s is not empty", worker->name);
        error_append(&error, "; %u of the tasks of '%s' stay: %s", tasks_at(worker, standing),
                     standing->topology->graph->name,
                     standing->drain.problem ? standing->drain.problem : "they came back in a restart");
    }
    end(core, worker, error.code ? &error : NULL);
}

void drains_advance(struct core *core)
{
    for (size_t i = 0; core->drain_count > 0 && i < core->workers.count; i++) {
        struct worker_link *worker = core->workers.entries[i].item;
        if (!worker->is_draining)
            continue;
        for (struct standing *standing; (standing = next_to_ask(worker));)
            ask_to_move(core, worker, standing);
        if (!is_under_way(worker))
            conclude(core, worker);
    }
}
