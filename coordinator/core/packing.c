/* After scale-in, lets the workers that scale-out woke become inactive again. */
#include "coordinator/core/fleet.h"

/* For this long the tasks must have fitted elsewhere, with no rescale, before they are moved. */
static const int64_t PACK_AFTER_NS = 10 * SECOND_NS;

double packing_relief(void *context, const char *seat)
{
    const struct topology *topology = context;
    const struct worker_link *worker = index_find(&topology->core->workers, seat_worker(seat).text);
    if (!worker)
        return 0;
    /* Each reason outweighs all that come after it. */
    struct job_usage usage = placement_usage(worker);
    return 8.0 * placement_is_closed(worker) + 4.0 * worker->member->is_provisioned + 2.0 * worker->is_woken +
           (usage.fixed_tasks ? 0 : 1.0 / MAX_OF(usage.tasks, 1));
}

void packing_take_event(struct topology *topology, const struct job_event *event)
{
    bool is_in = strcmp(event->kind, "scale-in") == 0;
    if (!is_in && strcmp(event->kind, "scale-out") != 0)
        return;
    topology->has_scaled_in = is_in;
    topology->plan.is_optimal = false;
    topology->rescaled_ns = topology->core->now.steady_ns;
}

static uint32_t tasks_at(const struct worker_link *worker, const struct standing *standing)
{
    return standing->was_chosen ? job_task_count(standing->topology->job, worker->name, JOB_ANY_STAGE) : 0;
}

/* Whether all its topologies are at rest, and one of them has last scaled in. */
static bool has_stragglers(const struct worker_link *worker, int64_t *rescaled_ns)
{
    bool has_scaled_in = false;
    for (const struct standing *standing = worker->standings;
         standing < worker->standings + worker->standing_count; standing++) {
        const struct topology *topology = standing->topology;
        if (tasks_at(worker, standing) == 0)
            continue;
        if (job_state(topology->job) != JOB_RUNNING || job_is_rescaling(topology->job) || topology->successor)
            return false;
        has_scaled_in |= topology->has_scaled_in;
        *rescaled_ns = MAX_OF(*rescaled_ns, topology->rescaled_ns);
    }
    return has_scaled_in && placement_usage(worker).fixed_tasks == 0;
}

struct planned_move {
    struct topology *topology;
    uint32_t stage;
    const struct worker_link *to;
};

struct packing {
    struct planned_move *moves;
    size_t count;
};

/* Returns whether every task has a place. Load is known per topology, so its tasks count alike. */
static bool plan_standing(const struct worker_link *worker, struct topology *topology,
                          struct packing *packing)
{
    struct job_usage usage = job_usage_on(topology->job, worker->name);
    for (uint32_t stage = 0; stage < topology->graph->n_stages; stage++) {
        struct need need = {topology, stage, job_task_count(topology->job, worker->name, stage),
                            .packed = worker};
        if (need.tasks == 0)
            continue;
        need.cores = usage.cores * need.tasks / usage.tasks;
        struct worker_link *to = placement_choose(&need, NULL).worker;
        if (!to)
            return false;
        placement_plan(to, &need);
        *ARRAY_PUSH(packing->moves, packing->count) = (struct planned_move){topology, stage, to};
    }
    return true;
}

static bool plan(struct core *core, const struct worker_link *worker, struct packing *packing)
{
    bool fits = true;
    for (size_t i = 0; i < worker->standing_count && fits; i++)
        fits = tasks_at(worker, &worker->standings[i]) == 0 ||
               plan_standing(worker, worker->standings[i].topology, packing);
    placement_drop_plan(core);
    return fits;
}

static void carry_out(struct core *core, struct worker_link *worker, const struct packing *packing)
{
    worker->is_woken = false; /* so a move that fails is not tried for ever */
    double cores = placement_usage(worker).cores;
    for (const struct planned_move *move = packing->moves; move < packing->moves + packing->count; move++) {
        char *reason = string_format(
            "so that %s can rest after scale-in: its tasks use %.2f cores, and those "
            "of %s use %.2f of %u",
            worker->name, cores, move->to->name, placement_usage(move->to).cores, move->to->cores);
        struct job_move request = {stage_name(move->topology->graph, move->stage), worker->name,
                                   move->to->name, reason};
        struct error error;
        move->topology->is_packing = true;
        if (job_move(move->topology->job, core->now.steady_ns, &request, 0, &error) != 0)
            room_record(move->topology, "scale-refused", error.message);
        free(reason);
    }
    topologies_settle(core);
}

/* Returns whether it has begun to move the worker's tasks. */
static bool consider(struct core *core, struct worker_link *worker)
{
    struct packing packing = {0};
    int64_t now_ns = core->now.steady_ns;
    if (!worker->is_woken || placement_is_closed(worker) || !has_stragglers(worker, &worker->needed_ns) ||
        !plan(core, worker, &packing))
        worker->needed_ns = now_ns;
    bool is_due = now_ns - worker->needed_ns >= PACK_AFTER_NS;
    if (is_due)
        carry_out(core, worker, &packing);
    free(packing.moves);
    return is_due;
}

void packing_tick(struct core *core)
{
    bool is_packing = false;
    for (size_t i = 0; i < core->topologies.count; i++) {
        struct topology *topology = core->topologies.entries[i].item;
        topology->is_packing = topology->is_packing && job_is_rescaling(topology->job);
        is_packing |= topology->is_packing;
    }
    /* One worker at a time, since the next must be judged by the load that these moves leave. */
    for (size_t i = core->workers.count; i-- > 0;) {
        struct worker_link *worker = core->workers.entries[i].item;
        if (is_packing)
            worker->needed_ns = core->now.steady_ns;
        else
            is_packing = consider(core, worker);
    }
}
