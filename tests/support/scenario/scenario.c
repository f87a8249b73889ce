/* A scenario's course: mischief, then calm until the job has finished. A job that stops or fails on the way
 * is started again from what it had stored. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/support/scenario/internal.h"
#include "tests/support/suite.h"

/* Longer than any outage and back-off, and than a handoff may take before it is given up. */
#define CALM_PATIENCE_NS (900 * SECOND_NS)

enum {
    MAX_MISCHIEF = 16,
    MAX_MESSAGES = 60,
    MAX_CALM_STARTS = 3,
};

void scenario_blame(struct scenario *scenario, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    ck_abort_msg("seed %" PRIu64 ": %s\n%s", scenario->seed, error.message, buffer_text(&scenario->topology));
    abort();
}

static void start(struct scenario *scenario, const struct backup *backup, bool is_savepoint)
{
    topology_write(scenario);
    struct simulation_config config = scenario->config;
    config.topology = buffer_text(&scenario->topology);
    config.backup = backup;
    config.is_savepoint = is_savepoint;
    struct error error;
    if (simulation_new(&config, &scenario->simulation, &error))
        scenario_blame(scenario, "%s", error.message);
    outside.simulation = scenario->simulation;
}

static void end(struct scenario *scenario)
{
    verdict_on_answers(scenario);
    verdict_on_storage(scenario);
    simulation_free(scenario->simulation);
    const char *violation = probes_take_violation();
    if (*violation)
        scenario_blame(scenario, "%s", violation);
}

static enum job_state state_of(const struct scenario *scenario)
{
    return job_state(simulation_job(scenario->simulation));
}

static void start_again_if_halted(struct scenario *scenario)
{
    if (state_of(scenario) != JOB_STOPPED && state_of(scenario) != JOB_FAILED)
        return;
    bool is_savepoint =
        scenario->wants_savepoint && job_ended_at_checkpoint(simulation_job(scenario->simulation));
    simulation_trace(scenario->simulation, "-- start from the %s", is_savepoint ? "savepoint" : "checkpoint");
    if (is_savepoint)
        verdict_note_savepoint(scenario);
    /* A run that has no checkpoint of its own yet can only begin at its savepoint again. */
    is_savepoint |= simulation_is_at_savepoint(scenario->simulation);
    struct backup *backup = simulation_backup(scenario->simulation);
    end(scenario);
    start(scenario, backup, is_savepoint);
    backup_free(backup);
}

/* An open queue keeps the job running, so its messages are acked only if checkpoints go on by themselves. */
static void run_calmly(struct scenario *scenario)
{
    struct simulation *simulation = scenario->simulation;
    int64_t deadline_ns = simulation_now(simulation) + CALM_PATIENCE_NS;
    bool has_resumed = false;
    while (!simulation_run(simulation, scenario->length_ns / 4)) {
        struct error error;
        has_resumed = has_resumed || simulation_resume(simulation, false, &error) == 0;
        outside.is_queue_open &= outside.acked_count < outside.message_count;
        if (simulation_now(simulation) > deadline_ns)
            scenario_blame(scenario, outside.is_queue_open ? "the queue was never acked" : "it never ended");
    }
}

static void conclude(struct scenario *scenario)
{
    for (uint32_t starts = 0; state_of(scenario) != JOB_FINISHED; starts++) {
        if (starts == MAX_CALM_STARTS)
            scenario_blame(scenario, "it keeps failing with no fault left");
        start_again_if_halted(scenario);
        run_calmly(scenario);
    }
    verdict_on_results(scenario);
    end(scenario);
    buffer_fini(&scenario->topology);
}

static void begin(struct scenario *scenario, uint64_t seed, struct scenario_totals *totals)
{
    /* Check prints its last mark after a crash or a timeout. */
    char mark[32];
    snprintf(mark, sizeof mark, "seed %" PRIu64, seed);
    _mark_point(mark, 0);
    *scenario = (struct scenario){.seed = seed, .random = random_mix(seed), .totals = totals};
    topology_choose(scenario);
    struct simulation_config *config = &scenario->config;
    *config = (struct simulation_config){.operators = probe_operators,
                                         .seed = seed,
                                         .has_disk = true,
                                         .on_event = verdict_on_event,
                                         .context = scenario};
    config->workers = pick(scenario, 1, 6);
    config->max_delay_ns = pick(scenario, 0, 3) * MILLISECOND_NS;
    config->max_delay_ns *= pick(scenario, 0, 3);
    config->has_slow_links = pick(scenario, 0, 1);
    config->max_turn_ns = pick(scenario, 0, 3) * (10 * MILLISECOND_NS);
    config->max_disk_ns = pick(scenario, 0, 3) * (5 * MILLISECOND_NS);
    config->saving_pass_bytes = pick(scenario, 0, 3) * 64;
    outside_reset(scenario->has_queue ? pick(scenario, 1, MAX_MESSAGES) : 0);
    outside.message_gap_ns = scenario->length_ns / MAX_MESSAGES;
    outside.is_queue_open = scenario->has_queue && pick(scenario, 0, 1);
}

void scenario_run(uint64_t seed, struct scenario_totals *totals)
{
    struct scenario scenario;
    begin(&scenario, seed, totals);
    mischief_choose(&scenario);
    start(&scenario, NULL, false);
    for (uint32_t left = pick(&scenario, 1, MAX_MISCHIEF); left > 0 && state_of(&scenario) != JOB_FINISHED;
         left--) {
        mischief_make(&scenario);
        start_again_if_halted(&scenario);
    }
    conclude(&scenario);
}

static void await_order(struct scenario *scenario, Spate__Order__Kind kind)
{
    if (!simulation_run_to_order(scenario->simulation, kind, CALM_PATIENCE_NS))
        scenario_blame(scenario, "an order of kind %d never came", kind);
}

/* Every watermark goes to every task, so the input is short. */
void scenario_run_wide(uint64_t seed, uint32_t workers, struct scenario_totals *totals)
{
    struct scenario scenario;
    begin(&scenario, seed, totals);
    outside_reset(0);
    scenario.wide_tasks = scenario.config.workers = workers;
    scenario.config.places_in_turn = scenario.has_ledger = scenario.may_restart = true;
    scenario.config.max_delay_ns = MILLISECOND_NS;
    scenario.key_groups = scenario.keys = workers + 8;
    scenario.splits = PROBE_MAX_ORIGINS;
    scenario.rows = 12;
    scenario.ballast_bytes = 0;
    scenario.rule_splits = 1;
    scenario.rule_rows = 3;
    scenario.relays = scenario.has_queue = 0;
    scenario.length_ns = 3 * SECOND_NS;
    scenario.checkpoint_ms = 700;
    start(&scenario, NULL, false);

    await_order(&scenario, SPATE__ORDER__KIND__COMMIT);
    mischief_rescale(&scenario, "tally", workers + 1);
    await_order(&scenario, SPATE__ORDER__KIND__MOVE);
    simulation_kill_runner(scenario.simulation, simulation_worker_of(scenario.simulation, "tally"));
    verdict_on_answers(&scenario);
    mischief_rescale(&scenario, "tally", workers);
    await_order(&scenario, SPATE__ORDER__KIND__MOVE);
    simulation_crash_coordinator(scenario.simulation, 100 * MILLISECOND_NS, false);
    conclude(&scenario);
}
