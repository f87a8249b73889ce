/* The choice of a worker without the solver: which ones may take a task, which of those have room, and the
 * scheduler's pick. */
#include "coordinator/core/company.h"
#include "coordinator/core/planning.h"

/* Shares of a worker's cores. The gap between them keeps packing from causing the next scale-out. */
static const double CROWDED_SHARE = 0.85;
static const double PACKED_SHARE = 0.5;

/* How well a worker suits a need, best first. */
enum fit {
    FIT_GOOD,
    FIT_CONSTRAINING, /* see company_is_constraining */
    FIT_TEMPORARY,    /* the task owns files, which would go when the worker is released */
    FIT_EXCLUSIVE,    /* it offers nothing but the whole node */
    FIT_CROWDED,
    FIT_DISCONNECTED, /* probably dead, though it is not yet lost */
    FIT_LAST_RESORT,  /* it is being drained, but has the task already */

    /* These cannot take the task. */
    FIT_FULL,
    FIT_CLOSED,
    FIT_FORBIDDEN,
    FIT_APART, /* from the topology's other tasks */
    FIT_UNABLE,
};

struct assessment {
    enum fit fit;
    struct job_usage usage;
    uint32_t config;
    const char *ban; /* for FIT_FORBIDDEN */
};

/* A standing that was never chosen can still have tasks: those of a job that has yet to recover from the loss
 * of the worker's earlier process. They count only for that job. A running version makes way for the next. */
static struct job_usage usage_for(const struct worker_link *worker, const struct topology *asker)
{
    struct job_usage total = {.tasks = worker->plan.tasks, .cores = worker->plan.cores};
    for (const struct standing *standing = worker->standings;
         standing < worker->standings + worker->standing_count; standing++) {
        bool is_own = asker && standing->topology == asker;
        if ((!standing->was_chosen && !is_own) || (asker && standing->topology->successor == asker))
            continue;
        struct job_usage usage = job_usage_on(standing->topology->job, worker->name);
        total.tasks += usage.tasks;
        total.fixed_tasks += usage.fixed_tasks;
        total.busy += usage.busy;
        total.cores += usage.cores;
    }
    return total;
}

struct job_usage placement_usage(const struct worker_link *worker)
{
    return usage_for(worker, NULL);
}

bool placement_is_crowded(const struct worker_link *worker)
{
    return placement_usage(worker).cores >= CROWDED_SHARE * worker->cores;
}

bool placement_is_closed(const struct worker_link *worker)
{
    return worker->member->drained_instance || worker->is_leaving || worker->member->lease.is_ending;
}

static bool is_preferred(const struct need *need, const struct worker_link *worker)
{
    return need->preferred && seat_is_on(need->preferred, worker->name);
}

static bool is_pinned(const struct need *need)
{
    return need->topology->graph->stages[need->stage]->is_pinned;
}

static enum fit fit_of(const struct need *need, const struct worker_link *worker, struct job_usage usage)
{
    const struct standing *standing = standing_of(worker, need->topology);
    if (!standing_can_run(standing, need->stage))
        return FIT_UNABLE;
    bool stays = need->is_there_already && is_preferred(need, worker);
    bool is_at_home =
        is_pinned(need) && is_preferred(need, worker) && job_state(need->topology->job) == JOB_RECOVERING;
    bool is_closed = placement_is_closed(worker) || standing->drain.ticket;
    if (is_closed && !stays && !is_at_home)
        return FIT_CLOSED;
    if ((uint64_t)usage.tasks + (stays ? 0 : need->tasks) > worker->slots)
        return FIT_FULL;
    if (is_closed && !is_at_home)
        return FIT_LAST_RESORT;
    if (need->packed) {
        bool is_ample = usage.cores + need->cores <= PACKED_SHARE * worker->cores;
        /* Packing onto a provisioned worker would keep one that costs for one that does not. */
        bool is_dearer = worker->member->is_provisioned && !need->packed->member->is_provisioned;
        return worker != need->packed && usage.tasks > 0 && worker->is_connected && is_ample && !is_dearer
                   ? FIT_GOOD
                   : FIT_FULL;
    }
    if (!worker->is_connected)
        return FIT_DISCONNECTED;
    if (usage.cores >= CROWDED_SHARE * worker->cores)
        return FIT_CROWDED;
    return is_pinned(need) && worker->member->is_provisioned ? FIT_TEMPORARY : FIT_GOOD;
}

/* Keeps a task's configuration if it can, and else takes the first shared one. Returns why there is none. */
static const char *choose_config(const struct need *need, const struct worker_link *worker,
                                 const struct occupancy *others, struct assessment *found)
{
    struct core *core = need->topology->core;
    const struct infrastructure *atlas = atlas_of(core);
    struct placed_task earlier =
        atlas_locate(core, need->stage, is_preferred(need, worker) ? need->preferred : worker->name);
    if (earlier.node == INFRASTRUCTURE_NONE)
        return "is not in the infrastructure file";
    if (others[earlier.node].holder)
        return "is held exclusively by another topology";
    bool stays = need->is_there_already && is_preferred(need, worker);
    bool is_alone = found->usage.tasks + need->tasks - stays == 1 && others[earlier.node].tasks == 0;
    int best = 0;
    for (uint32_t config = 0; config < atlas->node_config_count; config++) {
        bool is_exclusive = atlas->node_configs[config].is_exclusive;
        int rank = is_exclusive ? 1 : 2 + (config == earlier.config);
        if (rank > best && (is_alone || !is_exclusive) &&
            !offers_problem(core, worker, earlier.node, config) &&
            placement_is_lawful(atlas, need->topology->graph, need->stage, earlier.node, config)) {
            best = rank;
            found->config = config;
        }
    }
    if (best == 1)
        found->fit = MAX_OF(found->fit, FIT_EXCLUSIVE);
    return best ? NULL : "has no configuration for it";
}

/* `others` is NULL where nothing can be forbidden. */
static struct assessment assess(const struct need *need, const struct worker_link *worker,
                                const struct occupancy *others)
{
    struct assessment found = {.fit = FIT_UNABLE, .usage = usage_for(worker, need->topology)};
    if (!need->takes_no_other || is_preferred(need, worker))
        found.fit = fit_of(need, worker, found.usage);
    if (found.fit < FIT_FULL && !company_admits(need, worker, NULL))
        found.fit = FIT_APART;
    if (found.fit == FIT_GOOD && company_is_constraining(need->topology->core, worker))
        found.fit = FIT_CONSTRAINING;
    if (others && found.fit < FIT_FULL && (found.ban = choose_config(need, worker, others, &found)))
        found.fit = FIT_FORBIDDEN;
    return found;
}

static void describe(const struct need *need, const struct worker_link *worker,
                     const struct assessment *found, struct error *reason)
{
    const struct standing *standing = standing_of(worker, need->topology);
    struct error apart;
    if (found->fit == FIT_APART && !company_admits(need, worker, &apart))
        error_append(reason, "%s %s", worker->name, apart.message);
    else if (found->fit == FIT_FULL)
        error_append(reason, "%s has %u of its %u slots taken", worker->name, found->usage.tasks,
                     worker->slots);
    else if (found->fit == FIT_CROWDED)
        error_append(reason, "%s uses %.2f of its %u cores", worker->name, found->usage.cores, worker->cores);
    else if (found->fit == FIT_CLOSED || found->fit == FIT_LAST_RESORT)
        error_append(reason, "%s is draining", worker->name);
    else if (found->fit == FIT_FORBIDDEN)
        error_append(reason, "%s %s", worker->name, found->ban);
    else if (!standing)
        error_append(reason, "%s is lost", worker->name);
    else if (found->fit == FIT_UNABLE && standing->problems)
        error_append(reason, "on %s, %s", worker->name, standing_problem(standing, need->stage));
    else
        error_append(reason, "%s does not answer", worker->name);
}

static void explain(const struct need *need, const struct assessment *found, struct error *reason)
{
    if (!need->takes_no_other && standings_check_stage(need->topology, need->stage, reason) != 0)
        return;
    const char *name = stage_name(need->topology->graph, need->stage), *separator = ": ";
    if (need->tasks > 1)
        error_format(reason, ERROR_NO_PLACEMENT, "no room for the %u tasks of '%s', which share their files",
                     need->tasks, name);
    else
        error_format(reason, ERROR_NO_PLACEMENT, "no room for a task of '%s'", name);
    const struct index *workers = &need->topology->core->workers;
    for (size_t i = 0; i < workers->count; i++) {
        const struct worker_link *worker = workers->entries[i].item;
        if (need->takes_no_other ? !is_preferred(need, worker) : !worker->is_live)
            continue;
        error_append(reason, "%s", separator);
        describe(need, worker, &found[i], reason);
        separator = "; ";
    }
}

/* A new worker is no remedy for a path that all workers lack, or that provisioned ones have shown to lack. */
static void consider_remedies(const struct need *need, struct choice *choice)
{
    const struct index *workers = &need->topology->core->workers;
    bool some_can = false, some_cannot = false, provisioned_cannot = false;
    for (size_t i = 0; i < workers->count; i++) {
        const struct worker_link *worker = workers->entries[i].item;
        const struct standing *standing = standing_of(worker, need->topology);
        if (!standing || (need->takes_no_other && !is_preferred(need, worker)))
            continue;
        bool cannot = standing->problems && standing_problem(standing, need->stage);
        choice->is_awaited |= standing_is_awaited(worker, standing);
        some_can |= standing_can_run(standing, need->stage);
        some_cannot |= cannot;
        provisioned_cannot |= cannot && worker->member->is_provisioned;
    }
    bool is_tied = need->takes_no_other || (is_pinned(need) && need->preferred);
    /* No infrastructure file has the name of a worker that is yet to be started. */
    choice->wants_new_worker = !need->topology->core->config.infrastructure && !is_tied &&
                               !provisioned_cannot && (some_can || !some_cannot);
}

static struct worker_link *ask_scheduler(const struct need *need, const struct assessment *found,
                                         enum fit best)
{
    const struct core *core = need->topology->core;
    struct candidate *candidates = memory_new(core->workers.count, sizeof *candidates);
    size_t count = 0;
    for (size_t i = 0; i < core->workers.count; i++) {
        const struct worker_link *worker = core->workers.entries[i].item;
        if (found[i].fit == best)
            candidates[count++] = (struct candidate){
                .worker = worker->name,
                .stage_tasks = job_task_count(need->topology->job, worker->name, need->stage) +
                               (worker->plan.stage == need->stage ? worker->plan.stage_tasks : 0),
                .all_tasks = found[i].usage.tasks,
                .is_provisioned = worker->member->is_provisioned,
            };
    }
    const struct scheduler *scheduler = core->config.scheduler;
    const char *name = candidates[scheduler->choose(scheduler, candidates, count)].worker;
    free(candidates);
    return index_find(&core->workers, name);
}

struct choice placement_choose(const struct need *need, struct error *reason)
{
    const struct index *workers = &need->topology->core->workers;
    struct assessment *found = memory_new(workers->count + 1, sizeof *found);
    struct choice choice = {0};
    bool has_rules = need->topology->core->config.infrastructure || need->topology->is_planned;
    struct occupancy *others = has_rules ? law_occupancy(need->topology) : NULL;
    enum fit best = FIT_UNABLE;
    for (size_t i = 0; i < workers->count && !choice.worker; i++) {
        struct worker_link *worker = workers->entries[i].item;
        found[i] = assess(need, worker, others);
        best = MIN_OF(best, found[i].fit);
        if (is_preferred(need, worker) &&
            found[i].fit <= (need->takes_no_other || is_pinned(need) ? FIT_DISCONNECTED : FIT_CROWDED))
            choice.worker = worker;
    }
    if (!choice.worker && best < FIT_FULL) {
        choice.worker = ask_scheduler(need, found, best);
        choice.is_crowded = best == FIT_CROWDED;
    }
    if (!choice.worker || choice.is_crowded) {
        explain(need, found, reason);
        consider_remedies(need, &choice);
    }
    for (size_t i = 0; i < workers->count; i++) {
        if (workers->entries[i].item == choice.worker)
            choice.config = found[i].config;
    }
    free(others);
    free(found);
    return choice;
}

static void note_stage(struct planned_tasks *plan, const struct need *need)
{
    if (!plan->has_stage)
        plan->has_stage = memory_new(need->topology->graph->n_stages, sizeof *plan->has_stage);
    plan->has_stage[need->stage] = true;
}

void placement_plan(struct worker_link *worker, const struct need *need)
{
    if (!need->packed) /* a plan for packing spans topologies, and each of its moves is checked again */
        note_stage(&worker->plan, need);
    if (worker->plan.stage != need->stage)
        worker->plan.stage_tasks = 0;
    worker->plan.stage = need->stage;
    worker->plan.stage_tasks += need->tasks;
    worker->plan.tasks += need->tasks;
    worker->plan.cores += need->cores;
}

void placement_drop_plan(struct core *core)
{
    for (size_t i = 0; i < core->workers.count; i++) {
        struct worker_link *worker = core->workers.entries[i].item;
        free(worker->plan.has_stage);
        worker->plan = (struct planned_tasks){0};
    }
}
