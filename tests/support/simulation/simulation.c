/* Stands in for the coordinator around a job. */
#include <check.h>
#include <stdio.h>

#include "operators/builtins.h"
#include "tests/support/simulation/internal.h"

#define TICK_NS (200 * MILLISECOND_NS)
#define SCALE_PATIENCE_NS (3600 * SECOND_NS)

static const char *place(void *context, uint32_t stage, const char *preferred, struct error *error)
{
    (void)stage, (void)error;
    if (preferred)
        return preferred;
    struct simulation *simulation = context;
    snprintf(simulation->placed_worker, sizeof simulation->placed_worker, "w%u",
             random_below(&simulation->random, MAX_OF(simulation->config.workers, 1)));
    return simulation->placed_worker;
}

static void record(void *context, const struct job_event *event)
{
    struct simulation *simulation = context;
    buffer_append_text(&simulation->event_log, event->kind);
    if (event->operator_name)
        buffer_printf(&simulation->event_log, " %s %u %u", event->operator_name, event->from, event->to);
    buffer_append_byte(&simulation->event_log, '\n');
}

static void scaled(void *context, uint64_t ticket, const struct error *error)
{
    (void)ticket;
    struct simulation *simulation = context;
    simulation->is_scaling = false;
    simulation->scale_error = error ? *error : (struct error){0};
}

static bool has_ended(const struct simulation *simulation)
{
    return job_state(simulation->job) >= JOB_FINISHED;
}

static void tick(struct simulation *simulation, struct event *event)
{
    if (has_ended(simulation))
        return;
    job_tick(simulation->job, simulation->now_ns);
    event_schedule(simulation, TICK_NS, *event);
}

static int make_plan(struct simulation *simulation, struct error *error)
{
    const struct simulation_config *config = &simulation->config;
    size_t count = 0;
    for (const spate_operator *const *next = builtin_operators; *next; next++)
        *ARRAY_PUSH(simulation->operators, count) = *next;
    for (const spate_operator *const *next = config->operators; next && *next; next++)
        *ARRAY_PUSH(simulation->operators, count) = *next;
    *ARRAY_PUSH(simulation->operators, count) = NULL;

    Spate__Source source = SPATE__SOURCE__INIT;
    source.file = (char *)"test.yaml";
    source.text = (ProtobufCBinaryData){strlen(config->topology), (uint8_t *)config->topology};
    source.folder = source.caller_folder = (char *)(config->folder ? config->folder : "/");
    struct plan_environment environment = {.builtins = simulation->operators, .runs_here = true};
    return plan_new(&source, &environment, &simulation->plan, error);
}

int simulation_new(const struct simulation_config *config, struct simulation **made, struct error *error)
{
    struct simulation *simulation = memory_new(1, sizeof *simulation);
    simulation->config = *config;
    simulation->random = config->seed;
    struct job_host host = {
        .context = simulation,
        .place = place,
        .start_runner = fake_runner_start,
        .kill_runner = fake_runner_kill,
        .send = fake_runner_send,
        .record = record,
        .answer = scaled,
    };
    int status = make_plan(simulation, error);
    if (status == 0)
        status = job_new(&(struct job_config){.graph = simulation->plan->graph,
                                              .host = host,
                                              .seed = random_next(&simulation->random),
                                              .worker_timeout_ns = 10 * SECOND_NS},
                         &simulation->job, error);
    if (status == 0)
        status = job_start(simulation->job, 0, SIMULATION_EPOCH_NS, NULL, error);
    if (status) {
        simulation_free(simulation);
        return status;
    }
    event_schedule(simulation, TICK_NS, (struct event){.happen = tick});
    *made = simulation;
    return 0;
}

void simulation_free(struct simulation *simulation)
{
    for (uint32_t i = 0; i < simulation->runner_count; i++)
        fake_runner_stop(simulation->runners[i]);
    for (uint32_t i = 0; i < simulation->runner_count; i++)
        fake_runner_free(simulation->runners[i]);
    events_fini(simulation);
    job_free(simulation->job);
    if (simulation->plan)
        plan_free(simulation->plan);
    buffer_fini(&simulation->event_log);
    free(simulation->runners);
    free(simulation->task_of_id);
    free(simulation->operators);
    free(simulation);
}

bool simulation_run(struct simulation *simulation, int64_t duration_ns)
{
    int64_t until_ns = simulation->now_ns + duration_ns;
    while (!has_ended(simulation) && event_run_next(simulation, until_ns))
        continue;
    if (!has_ended(simulation))
        simulation->now_ns = until_ns;
    return has_ended(simulation);
}

int simulation_scale(struct simulation *simulation, const char *operator_name, uint32_t parallelism,
                     struct error *error)
{
    simulation->is_scaling = true;
    int status = job_scale(simulation->job, simulation->now_ns, operator_name, parallelism, 1, error);
    if (status)
        return status;
    for (int64_t until_ns = simulation->now_ns + SCALE_PATIENCE_NS; simulation->is_scaling;) {
        if (!event_run_next(simulation, until_ns))
            ck_abort_msg("scaling '%s' to %u never ended", operator_name, parallelism);
    }
    *error = simulation->scale_error;
    return (int)error->code;
}

struct job *simulation_job(const struct simulation *simulation)
{
    return simulation->job;
}

int64_t simulation_now(const struct simulation *simulation)
{
    return simulation->now_ns;
}

const char *simulation_events(struct simulation *simulation)
{
    return buffer_text(&simulation->event_log);
}
