/* Stands in for the coordinator around a job. */
#include <check.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "operators/builtins.h"
#include "tests/support/simulation/internal.h"

#define TICK_NS (200 * MILLISECOND_NS)
#define REQUEST_PATIENCE_NS (3600 * SECOND_NS)

void simulation_abort(const struct simulation *simulation, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    ck_abort_msg("seed %" PRIu64 ": %s", simulation->config.seed, error.message);
    abort();
}

void simulation_trace(const struct simulation *simulation, const char *format, ...)
{
    if (!getenv("SPATE_TRACE"))
        return;
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&line, ERROR_FAILED, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "%11.6f %s\n", (double)simulation->now_ns / SECOND_NS, line.message);
}

static void record(void *context, const struct job_event *event)
{
    struct simulation *simulation = context;
    buffer_append_text(&simulation->event_log, event->kind);
    if (event->operator_name)
        buffer_printf(&simulation->event_log, " %s %u %u", event->operator_name, event->from, event->to);
    buffer_append_byte(&simulation->event_log, '\n');
    simulation_trace(simulation, "%s %s: %s", event->kind, event->operator_name ? event->operator_name : "-",
                     event->reason);
    if (simulation->config.on_event)
        simulation->config.on_event(simulation->config.context, event);
}

void simulation_answer(void *context, uint64_t ticket, const struct error *error)
{
    struct simulation *simulation = context;
    if (simulation->answers[ticket - 1].has_come)
        simulation_abort(simulation, "a request was answered twice");
    simulation->answers[ticket - 1] = (struct answer){true, error ? *error : (struct error){0}};
}

static bool has_ended(const struct simulation *simulation)
{
    return simulation->job && job_state(simulation->job) >= JOB_FINISHED;
}

static void tick(struct simulation *simulation, struct event *event)
{
    if (has_ended(simulation))
        return;
    if (simulation->job)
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

int simulation_new_job(struct simulation *simulation, struct error *error)
{
    bool has_disk = simulation->config.has_disk || simulation->config.backup;
    struct job_host host = {
        .context = simulation,
        .place = control_place,
        .start_runner = control_start_runner,
        .kill_runner = control_kill_runner,
        .send = control_send,
        .record = record,
        .answer = simulation_answer,
        .remember = has_disk ? disk_remember : NULL,
        .publish = has_disk ? disk_publish : NULL,
        .store_board = has_disk ? disk_store_board : NULL,
    };
    /* A start from a savepoint is another run, also with the same seed. */
    int status = job_new(
        &(struct job_config){.graph = simulation->plan->graph,
                             .host = host,
                             .seed = random_next(&simulation->random) + simulation->disk.stored.last_attempt,
                             .worker_timeout_ns = SIMULATION_WORKER_TIMEOUT_NS},
        &simulation->job, error);
    const Spate__Board *board = simulation->disk.stored.board;
    for (size_t i = 0; !status && board && i < board->n_notices; i++)
        job_adopt_notice(simulation->job, board->notices[i]);
    return status;
}

static int start_job(struct simulation *simulation, struct error *error)
{
    const struct simulation_config *config = &simulation->config;
    struct backup *stored = &simulation->disk.stored;
    if (config->backup) {
        backup_copy(stored, config->backup);
        simulation->epoch_ns = config->backup->wall_ns;
    }
    if (config->is_savepoint) {
        checkpoint_free(stored->earlier);
        stored->earlier = NULL;
    }
    if (stored->latest)
        simulation->disk.totals.highest_checkpoint =
            checkpoint_number(stored->latest->attempt, stored->latest->barrier);
    struct job_origin origin = {stored->latest, stored->earlier, config->is_savepoint, stored->last_attempt};
    int status = simulation_new_job(simulation, error);
    return status ? status : job_start(simulation->job, 0, simulation->epoch_ns, &origin, error);
}

int simulation_new(const struct simulation_config *config, struct simulation **made, struct error *error)
{
    struct simulation *simulation = memory_new(1, sizeof *simulation);
    simulation->config = *config;
    simulation->config.workers = MAX_OF(config->workers, 1);
    simulation->random = config->seed;
    simulation->coordinator = 1;
    simulation->epoch_ns = SIMULATION_EPOCH_NS;
    simulation->workers = memory_new(simulation->config.workers, sizeof *simulation->workers);
    for (uint32_t i = 0; i < simulation->config.workers; i++)
        snprintf(simulation->workers[i].name, sizeof simulation->workers[i].name, "w%u", i);
    int status = make_plan(simulation, error);
    if (status || (status = start_job(simulation, error))) {
        simulation_free(simulation);
        return status;
    }
    event_schedule(simulation, TICK_NS, (struct event){.happen = tick});
    *made = simulation;
    return 0;
}

void simulation_free(struct simulation *simulation)
{
    control_fini(simulation);
    events_fini(simulation);
    job_free(simulation->job);
    disk_fini(&simulation->disk);
    if (simulation->plan)
        plan_free(simulation->plan);
    buffer_fini(&simulation->event_log);
    free(simulation->workers);
    free(simulation->answers);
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

bool simulation_run_to_order(struct simulation *simulation, Spate__Order__Kind kind, int64_t patience_ns)
{
    simulation->sent_orders = 0;
    for (int64_t until_ns = simulation->now_ns + patience_ns; !(simulation->sent_orders & 1U << kind);) {
        if (has_ended(simulation) || !event_run_next(simulation, until_ns))
            return false;
    }
    return true;
}

uint64_t simulation_ticket(struct simulation *simulation)
{
    (void)ARRAY_PUSH(simulation->answers, simulation->ticket_count);
    return simulation->ticket_count;
}

int simulation_await(struct simulation *simulation, uint64_t ticket, struct error *error)
{
    for (int64_t until_ns = simulation->now_ns + REQUEST_PATIENCE_NS;
         !simulation->answers[ticket - 1].has_come;) {
        if (!event_run_next(simulation, until_ns))
            simulation_abort(simulation, "a request was never answered");
    }
    *error = simulation->answers[ticket - 1].error;
    return (int)error->code;
}

int simulation_scale(struct simulation *simulation, const char *operator_name, uint32_t parallelism,
                     struct error *error)
{
    uint64_t ticket = simulation_ticket(simulation);
    int status = job_scale(simulation->job, simulation->now_ns, operator_name, parallelism, ticket, error);
    return status ? status : simulation_await(simulation, ticket, error);
}

int simulation_pause(struct simulation *simulation, struct error *error)
{
    uint64_t ticket = simulation_ticket(simulation);
    int status = job_pause(simulation->job, simulation->now_ns, ticket, error);
    return status ? status : simulation_await(simulation, ticket, error);
}

int simulation_resume(struct simulation *simulation, bool accepts_loss, struct error *error)
{
    uint64_t ticket = simulation_ticket(simulation);
    int status = job_resume(simulation->job, simulation->now_ns, accepts_loss, ticket, error);
    return status ? status : simulation_await(simulation, ticket, error);
}

int simulation_checkpoint(struct simulation *simulation, struct error *error)
{
    uint64_t ticket = simulation_ticket(simulation);
    int status = job_take_checkpoint(simulation->job, simulation->now_ns, ticket, error);
    return status ? status : simulation_await(simulation, ticket, error);
}

struct job *simulation_job(const struct simulation *simulation)
{
    return simulation->job;
}

uint64_t simulation_sent_rows(const struct simulation *simulation)
{
    return simulation->sent_rows;
}

int64_t simulation_now(const struct simulation *simulation)
{
    return simulation->now_ns;
}

const char *simulation_events(struct simulation *simulation)
{
    return buffer_text(&simulation->event_log);
}
