/* What is done to a scenario's job while it runs. */
#include <stdio.h>

#include "tests/support/scenario/internal.h"

enum {
    MAX_CHECKPOINT_WAITS = 16
};

static struct job *job_of(const struct scenario *scenario)
{
    return simulation_job(scenario->simulation);
}

static uint32_t any_worker(const struct scenario *scenario)
{
    return simulation_worker_of(scenario->simulation, NULL);
}

static int64_t brief_ns(struct scenario *scenario)
{
    return MIN_OF(scenario->length_ns, 3 * SECOND_NS) * pick(scenario, 0, 100) / 200;
}

/* Often long enough to be given up. */
static int64_t outage_ns(struct scenario *scenario)
{
    if (pick(scenario, 0, 1))
        return brief_ns(scenario);
    scenario->may_restart = true;
    return SIMULATION_WORKER_TIMEOUT_NS + pick(scenario, 1, 4000) * MILLISECOND_NS;
}

static void kill_runner(struct scenario *scenario)
{
    scenario->may_restart = true;
    simulation_kill_runner(scenario->simulation, any_worker(scenario));
}

static void freeze_runner(struct scenario *scenario)
{
    uint32_t worker = any_worker(scenario);
    simulation_freeze_runner(scenario->simulation, worker, outage_ns(scenario));
}

static void cut_links(struct scenario *scenario)
{
    scenario->may_restart = true;
    simulation_cut_links(scenario->simulation, any_worker(scenario));
}

static void lose_worker(struct scenario *scenario)
{
    uint32_t worker = any_worker(scenario);
    enum outage outage = (enum outage)pick(scenario, OUTAGE_CRASH, OUTAGE_PARTITION);
    scenario->may_restart |= outage == OUTAGE_CRASH;
    simulation_lose_worker(scenario->simulation, worker, outage, outage_ns(scenario));
}

static void crash_coordinator(struct scenario *scenario)
{
    simulation_crash_coordinator(scenario->simulation, brief_ns(scenario), false);
}

static void cut_power(struct scenario *scenario)
{
    simulation_crash_coordinator(scenario->simulation, brief_ns(scenario), true);
}

static void fill_disk(struct scenario *scenario)
{
    scenario->may_fail = true;
    simulation_fill_disk(scenario->simulation, brief_ns(scenario));
}

static void damage_checkpoint(struct scenario *scenario)
{
    scenario->may_fail |= simulation_damage_checkpoint(scenario->simulation);
    kill_runner(scenario);
}

static uint64_t new_ticket(struct scenario *scenario)
{
    return scenario->last_ticket = simulation_ticket(scenario->simulation);
}

static void note_refusal(struct scenario *scenario, int status, const struct error *error)
{
    if (status)
        simulation_answer(scenario->simulation, scenario->last_ticket, error);
}

static void pause_or_resume(struct scenario *scenario)
{
    struct error error;
    int64_t now_ns = simulation_now(scenario->simulation);
    uint64_t ticket = new_ticket(scenario);
    note_refusal(scenario,
                 pick(scenario, 0, 1) ? job_pause(job_of(scenario), now_ns, ticket, &error)
                                      : job_resume(job_of(scenario), now_ns, false, ticket, &error),
                 &error);
}

static void take_checkpoint(struct scenario *scenario)
{
    struct error error;
    note_refusal(scenario,
                 job_take_checkpoint(job_of(scenario), simulation_now(scenario->simulation),
                                     new_ticket(scenario), &error),
                 &error);
}

/* A second stop, which comes now and then, does not wait for a checkpoint. */
static void stop(struct scenario *scenario)
{
    scenario->wants_savepoint = pick(scenario, 0, 1);
    job_stop(job_of(scenario), simulation_now(scenario->simulation));
}

#define FAULT(strike)   \
    {                   \
#strike, strike \
    }

static const struct {
    const char *name;
    void (*strike)(struct scenario *scenario);
} faults[] = {
    FAULT(kill_runner),       FAULT(freeze_runner),   FAULT(cut_links), FAULT(lose_worker),
    FAULT(crash_coordinator), FAULT(cut_power),       FAULT(fill_disk), FAULT(damage_checkpoint),
    FAULT(pause_or_resume),   FAULT(take_checkpoint), FAULT(stop),
};

/* Each scenario has only some kinds, since one kind can hide the effects of another. */
void mischief_choose(struct scenario *scenario)
{
    for (uint32_t left = pick(scenario, 0, 5); left > 0; left--)
        scenario->fault_kinds |= 1U << pick(scenario, 0, COUNT_OF(faults) - 1);
}

void mischief_rescale(struct scenario *scenario, const char *operator_name, uint32_t parallelism)
{
    struct error error;
    simulation_trace(scenario->simulation, "-- scale %s to %u", operator_name, parallelism);
    note_refusal(scenario,
                 job_scale(job_of(scenario), simulation_now(scenario->simulation), operator_name, parallelism,
                           new_ticket(scenario), &error),
                 &error);
}

/* Sometimes the tasks on one worker, and sometimes those of one operator. */
static void move_randomly(struct scenario *scenario, const char *operator_name)
{
    char worker[16];
    snprintf(worker, sizeof worker, "w%u", any_worker(scenario));
    struct job_move move = {.reason = "mischief"};
    if (pick(scenario, 0, 1))
        move.from = worker;
    else
        move = (struct job_move){operator_name, NULL, worker, move.reason};
    struct error error;
    simulation_trace(scenario->simulation, "-- move %s %s", move.from ? "all from" : operator_name, worker);
    note_refusal(
        scenario,
        job_move(job_of(scenario), simulation_now(scenario->simulation), &move, new_ticket(scenario), &error),
        &error);
}

static void rescale_randomly(struct scenario *scenario)
{
    const char *name =
        pick(scenario, 0, 2) ? scenario->scalable[pick(scenario, 0, scenario->scalable_count - 1)] : "tally";
    if (pick(scenario, 0, 4))
        mischief_rescale(scenario, name, pick(scenario, 1, MAX_TASKS));
    else
        move_randomly(scenario, name);
}

/* Moving splits leaves the tasks after them with different watermarks for a while. */
static void rescale_in_a_burst(struct scenario *scenario)
{
    for (uint32_t i = 0; i < 4; i++)
        mischief_rescale(scenario, i < 2 ? "source" : "tally", pick(scenario, 1, MAX_TASKS));
}

/* Chance alone would seldom hit the few milliseconds after an order. Returns whether it is a handoff's. */
static bool await_delicate_moment(struct scenario *scenario)
{
    Spate__Order__Kind kind = pick(scenario, 0, 1)
                                  ? SPATE__ORDER__KIND__MOVE
                                  : (Spate__Order__Kind)pick(scenario, 0, SPATE__ORDER__KIND__RESUME);
    bool is_of_handoff = kind < SPATE__ORDER__KIND__BARRIER;
    if (is_of_handoff)
        rescale_randomly(scenario);
    bool has_come = simulation_run_to_order(scenario->simulation, kind, scenario->length_ns / 5);
    simulation_run(scenario->simulation, scenario->config.max_delay_ns * pick(scenario, 0, 12) / 3);
    return has_come && is_of_handoff;
}

/* A mistake in the marks that groups take along shows only in a recovery from the very next checkpoint.
 * Half of the time the groups have just been saved whole, after a checkpoint that failed. */
static void recover_from_inherited_groups(struct scenario *scenario)
{
    struct simulation *simulation = scenario->simulation;
    int64_t interval_ns = scenario->checkpoint_ms * MILLISECOND_NS, patience_ns = 2 * interval_ns + SECOND_NS;
    if (pick(scenario, 0, 1)) {
        scenario->may_fail = true;
        simulation_trace(simulation, "-- fill_disk");
        simulation_fill_disk(simulation, interval_ns);
        simulation_run_to_order(simulation, SPATE__ORDER__KIND__REBASE, patience_ns);
    }
    mischief_rescale(scenario, "tally", pick(scenario, 1, MAX_TASKS));
    if (!simulation_run_to_order(simulation, SPATE__ORDER__KIND__MOVE, patience_ns))
        return;
    for (uint64_t stored = simulation_disk(simulation)->checkpoints, waits = 0;
         simulation_disk(simulation)->checkpoints == stored; waits++) {
        if (waits == MAX_CHECKPOINT_WAITS || simulation_run(simulation, interval_ns / 4))
            return;
    }
    simulation_trace(simulation, "-- kill_runner");
    kill_runner(scenario);
}

void mischief_make(struct scenario *scenario)
{
    if (pick(scenario, 0, 3) &&
        simulation_run(scenario->simulation, scenario->length_ns * pick(scenario, 0, 100) / 600))
        return;
    if (scenario->ballast_bytes && scenario->checkpoint_ms && pick(scenario, 0, 2) == 0) {
        recover_from_inherited_groups(scenario);
        return;
    }
    if (!scenario->fault_kinds || pick(scenario, 0, 2) == 0) {
        if (pick(scenario, 0, 5))
            rescale_randomly(scenario);
        else
            rescale_in_a_burst(scenario);
        return;
    }
    bool is_in_handoff = pick(scenario, 0, 2) && await_delicate_moment(scenario);
    if (job_state(job_of(scenario)) >= JOB_FINISHED)
        return;
    uint32_t kind;
    do
        kind = pick(scenario, 0, COUNT_OF(faults) - 1);
    while (!(scenario->fault_kinds & 1U << kind));
    scenario->totals->faults++;
    scenario->totals->faults_in_handoffs += is_in_handoff;
    simulation_trace(scenario->simulation, "-- %s", faults[kind].name);
    faults[kind].strike(scenario);
}
