/* The coordinator's part in one step of a handoff. docs/architecture.md describes the protocol. */
#include "coordinator/job/internal.h"

/* A step waits behind whatever the operators after it are stalled on, so this is only for one that never
 * ends. An outage does not count. */
#define STEP_PATIENCE_NS (600 * SECOND_NS)

void step_fini(struct job_step *step)
{
    uint32_t id = step->message.id;
    free(step->message.groups);
    *step = (struct job_step){.message.id = id};
}

static void order(struct job *job, struct job_task *task, Spate__Order__Kind kind, uint32_t reports)
{
    order_task(job, task, (Spate__Order){.kind = kind, .step = &job->step.message}, reports);
}

/* Calls `visit` for each task of the stages just before, or just after, the step's. */
static void each_neighbour(struct job *job, bool is_before, void (*visit)(struct job *, struct job_task *))
{
    uint32_t own = job->step.message.stage;
    for (uint32_t stage = 0; stage < job->graph->n_stages; stage++) {
        if (!graph_stage_reads(job->graph, is_before ? own : stage, is_before ? stage : own))
            continue;
        for (uint32_t i = 0; i < job->stages[stage].task_count; i++)
            visit(job, job->stages[stage].tasks[i]);
    }
}

static void order_prepare(struct job *job, struct job_task *task)
{
    order(job, task, SPATE__ORDER__KIND__PREPARE, REPORT_BIT(PREPARED));
}

static void order_move(struct job *job, struct job_task *task)
{
    order(job, task, SPATE__ORDER__KIND__MOVE, REPORT_BIT(MOVED));
}

static void await_removal(struct job *job, struct job_task *task)
{
    task_await(job, task, REPORT_BIT(REMOVED));
}

static void order_others_to_prepare(struct job *job)
{
    order_prepare(job, job->step.receiver);
    if (job->step.message.to_is_new)
        each_neighbour(job, false, order_prepare);
}

static void order_all_to_move(struct job *job)
{
    struct job_step *step = &job->step;
    task_await(job, step->giver, REPORT_BIT(SHIPPED));
    task_await(job, step->receiver, REPORT_BIT(INSTALLED));
    if (step->message.from_retires)
        each_neighbour(job, false, await_removal);
    if (job->graph->stages[step->message.stage]->n_inputs == 0)
        order_move(job, step->giver);
    else
        each_neighbour(job, true, order_move);
}

void step_give_orders(struct job *job)
{
    job->step.deadline_ns = job->now_ns + STEP_PATIENCE_NS;
    if (job->step.phase == STEP_PREPARING_GIVER)
        order_prepare(job, job->step.giver);
    else if (job->step.phase == STEP_PREPARING_OTHERS)
        order_others_to_prepare(job);
    else if (job->step.phase == STEP_MOVING)
        order_all_to_move(job);
    else if (job->step.phase == STEP_CANCELLING)
        order(job, job->step.giver, SPATE__ORDER__KIND__CANCEL, REPORT_BIT(CANCELLED));
}

/* The phase is stored first, so that another coordinator can repeat its orders. */
static void enter(struct job *job, enum step_phase phase)
{
    job->step.phase = phase;
    job_remember(job, true);
    step_give_orders(job);
}

void step_begin(struct job *job, struct job_task *giver, struct job_task *receiver, uint32_t *groups,
                uint32_t group_count)
{
    struct job_step *step = &job->step;
    uint32_t id = step->message.id + 1;
    spate__step__init(&step->message);
    step->message.id = id;
    step->message.stage = giver->stage;
    step->message.from_task = giver->id;
    step->message.to_task = receiver ? receiver->id : job->task_id_count;
    step->message.to_is_new = !receiver;
    step->message.from_retires = group_count == giver->group_count;
    step->message.groups = groups;
    step->message.n_groups = group_count;
    step->giver = giver;
    step->receiver = receiver;
    job->checkpoints.step_has_had_turn = job->checkpoints.has_moved = true;
    /* The giver goes first: once it has promised not to finish, no task after it can. */
    enter(job, STEP_PREPARING_GIVER);
}

static void announce_when_listening(struct job *job)
{
    /* A runner that is still on its way out of that worker must be gone first. */
    struct job_runner *runner = runner_find(job, job->step.receiver->worker);
    if (!runner) {
        runner = runner_add(job, job->step.receiver->worker);
        job_remember(job, true);
        runner_start(job, runner);
    } else if (runner->state == RUNNER_LISTENING || runner->state == RUNNER_RUNNING) {
        job->step.phase = STEP_ANNOUNCING_RECEIVER;
        runners_send_layout(job);
    }
}

static const char *choose_worker(struct job *job, const struct rescale *rescale, struct error *error)
{
    const char *worker = tasks_choose_worker(job, job->step.message.stage, rescale->to, error);
    if (worker && rescale->to && !seat_is_on(worker, rescale->to))
        error_format(error, ERROR_NO_PLACEMENT, "worker '%s' cannot take it", rescale->to);
    else if (worker && rescale->is_move && seat_is_on(worker, job->step.giver->worker))
        error_format(error, ERROR_NO_PLACEMENT, "no other worker can take it");
    else
        return worker;
    return NULL;
}

static void add_receiver(struct job *job)
{
    struct job_step *step = &job->step;
    struct error problem;
    enum room room = tasks_confirm_room(job, step->message.stage, job->rescales[0].to, &problem);
    if (room == ROOM_COMING)
        return;
    const char *worker = room == ROOM_FOUND ? choose_worker(job, &job->rescales[0], &problem) : NULL;
    struct job_task *receiver = worker ? task_add(job, step->message.stage, worker) : NULL;
    if (!receiver || tasks_admit(job, &problem) != 0) {
        if (receiver)
            task_remove(job, receiver);
        step->refusal = problem;
        enter(job, STEP_CANCELLING);
        return;
    }
    step->receiver = receiver;
    step->phase = STEP_STARTING_RUNNER;
    announce_when_listening(job);
}

static void retire(struct job *job, struct job_task *giver)
{
    struct job_runner *runner = runner_find(job, giver->worker);
    task_remove(job, giver);
    if (!tasks_are_in(job, runner->worker)) {
        runner->state = RUNNER_LEAVING;
        runner->has_retired = true;
    }
    runners_send_layout(job);
}

static void commit(struct job *job)
{
    struct job_step *step = &job->step;
    struct job_task *giver = step->giver;
    for (size_t i = 0; i < step->message.n_groups; i++)
        job->stages[step->message.stage].owners[step->message.groups[i]] = step->receiver->id;
    giver->group_count -= step->message.n_groups;
    step->receiver->group_count += step->message.n_groups;
    step_fini(step);
    if (giver->group_count == 0)
        retire(job, giver);
}

static enum step_result end_refused(struct job_step *step, struct error *error)
{
    *error = step->refusal;
    if (!error->code)
        error_format(error, ERROR_FAILED, "its input has ended");
    step_fini(step);
    return STEP_REFUSED;
}

enum step_result step_advance(struct job *job, struct error *error)
{
    struct job_step *step = &job->step;
    if (load_has_outage(job, 0))
        step->deadline_ns = job->now_ns + STEP_PATIENCE_NS;
    if (job->now_ns >= step->deadline_ns)
        attempt_fail(job, FAULT_OWN, "handing off state made no progress for %d seconds",
                     (int)(STEP_PATIENCE_NS / SECOND_NS));
    if (job->state != JOB_RUNNING || job->awaited_tasks > 0)
        return STEP_PENDING;
    if (step->phase == STEP_CANCELLING)
        return end_refused(step, error);
    if (step->phase == STEP_MOVING) {
        commit(job);
        return STEP_DONE;
    }
    if (step->was_refused)
        enter(job, STEP_CANCELLING);
    else if (!step->receiver)
        add_receiver(job);
    else if (step->phase == STEP_STARTING_RUNNER)
        announce_when_listening(job);
    else if (step->phase == STEP_PREPARING_OTHERS)
        enter(job, STEP_MOVING);
    else if (step->phase == STEP_PREPARING_GIVER || runners_settle(job))
        enter(job, STEP_PREPARING_OTHERS);
    return STEP_PENDING;
}
