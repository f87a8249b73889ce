/* Carries out what a job asks of its runners, and brings their news back to it. */
#include "coordinator/core/naming.h"
#include "coordinator/core/planning.h"
#include "coordinator/core/policies.h"
#include "coordinator/core/shelving.h"
#include "engine/topology/plan.h"

static Spate__RunnerId runner_id(const struct topology *topology, const char *seat, uint32_t attempt)
{
    Spate__RunnerId id = SPATE__RUNNER_ID__INIT;
    id.topology = topology->id;
    id.attempt = attempt;
    id.config = (char *)seat_config(seat);
    return id;
}

static struct worker_link *worker_of(const struct topology *topology, const char *seat)
{
    return index_find(&topology->core->workers, seat_worker(seat).text);
}

static bool has_id(const struct hosted_runner *runner, const Spate__RunnerId *id)
{
    const char *config = seat_config(runner->seat);
    return runner->topology->id == id->topology && runner->attempt == id->attempt &&
           strcmp(config ? config : "", id->config ? id->config : "") == 0;
}

/* Only the worker's own runners are searched, so that it cannot speak for another's. */
static struct hosted_runner *find_runner(const struct worker_link *worker, const Spate__RunnerId *id)
{
    for (size_t i = 0; worker && i < worker->runner_count; i++)
        if (has_id(&worker->runners[i], id))
            return &worker->runners[i];
    return NULL;
}

static void miss_start(struct topology *topology, const char *seat, uint32_t attempt)
{
    *ARRAY_PUSH(topology->missed_starts, topology->missed_start_count) =
        (struct missed_start){string_copy(seat), attempt};
}

/* The caller frees the list. */
static void list_paths(const Spate__Graph *graph, Spate__ToWorker__Start *start)
{
    for (size_t stage = 0; stage < graph->n_stages; stage++) {
        for (size_t i = 0; i < graph->stages[stage]->n_paths; i++)
            *ARRAY_PUSH(start->paths, start->n_paths) = graph->stages[stage]->paths[i];
    }
}

static void apply_config(const struct topology *topology, const char *seat, Spate__ToWorker__Start *start)
{
    const struct infrastructure *file = topology->core->config.infrastructure;
    start->launcher = (char **)file->node_configs[atlas_locate(topology->core, 0, seat).config].launcher;
    while (start->launcher && start->launcher[start->n_launcher])
        start->n_launcher++;
    start->has_may_use_ipv4 = start->has_may_use_ipv6 = true;
    for (uint32_t i = 0; i < file->link_config_count; i++) {
        start->may_use_ipv4 |= file->link_configs[i].ip_version == 4;
        start->may_use_ipv6 |= file->link_configs[i].ip_version == 6;
    }
}

static void start_runner(void *context, const char *seat, uint32_t attempt)
{
    struct topology *topology = context;
    struct worker_link *worker = worker_of(topology, seat);
    if (!worker || !worker->is_live) {
        miss_start(topology, seat, attempt);
        return;
    }
    *ARRAY_PUSH(worker->runners, worker->runner_count) =
        (struct hosted_runner){topology, attempt, string_copy(seat), false};
    Spate__RunnerId id = runner_id(topology, seat, attempt);
    Spate__ToWorker__Start start = SPATE__TO_WORKER__START__INIT;
    start.runner = &id;
    Spate__Source shipped = *topology->source;
    shipped.n_constants = 0;
    start.source = &shipped;
    start.protected_topology = graph_has_protected_stage(topology->graph) ? topology->graph->name : NULL;
    list_paths(topology->graph, &start);
    struct arena arena = {0};
    shelving_list_paths(topology, &arena, &start);
    if (topology->core->config.infrastructure)
        apply_config(topology, seat, &start);
    directory_catch_up(topology->core, worker); /* its tasks may take over a lost worker's streams */
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_START;
    message.start = &start;
    workers_send(topology->core, worker, &message);
    free(start.paths);
    arena_fini(&arena);
}

static void kill_runner(void *context, const char *seat, uint32_t attempt)
{
    struct topology *topology = context;
    struct worker_link *worker = worker_of(topology, seat);
    Spate__RunnerId id = runner_id(topology, seat, attempt);
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_KILL;
    message.kill = &id;
    if (find_runner(worker, &id))
        workers_send(topology->core, worker, &message);
}

static void send_to_runner(void *context, const char *seat, uint32_t attempt, const Spate__ToRunner *content)
{
    struct topology *topology = context;
    struct worker_link *worker = worker_of(topology, seat);
    Spate__RunnerId id = runner_id(topology, seat, attempt);
    if (!find_runner(worker, &id))
        return;
    Spate__Relay relay = SPATE__RELAY__INIT;
    relay.runner = &id;
    relay.message.data = memory_resize(NULL, 1, spate__to_runner__get_packed_size(content));
    relay.message.len = spate__to_runner__pack(content, relay.message.data);
    Spate__ToWorker message = SPATE__TO_WORKER__INIT;
    message.body_case = SPATE__TO_WORKER__BODY_RELAY;
    message.relay = &relay;
    workers_send(topology->core, worker, &message);
    free(relay.message.data);
}

static void send_for_job(void *context, const char *seat, uint32_t attempt, const Spate__ToRunner *content)
{
    Spate__ToRunner message = *content;
    Spate__Storage storage;
    Spate__Layout layout;
    if (message.body_case == SPATE__TO_RUNNER__BODY_LAYOUT) {
        layout = shelving_add_storage(context, content->layout, &storage);
        message.layout = &layout;
    }
    send_to_runner(context, seat, attempt, &message);
}

static void record(void *context, const struct job_event *event)
{
    struct topology *topology = context;
    topology->save_due_ns = 0;
    packing_take_event(topology, event);
    /* When the failure is ours, the job only knows that it was stopped. */
    if (topology->failure.code && (strcmp(event->kind, "stop") == 0 || strcmp(event->kind, "finish") == 0))
        return;
    reports_record_event(topology->core, topology->id, topology->graph->name, event);
}

static void answer(void *context, uint64_t ticket, const struct error *error)
{
    struct topology *topology = context;
    struct call *call = call_waiting_on(TAILQ_FIRST(&topology->core->waiting), topology);
    while (call && call->ticket != ticket)
        call = call_waiting_on(TAILQ_NEXT(call, link), topology);
    if (call && call->kind == SPATE__REQUEST__BODY_SAVEPOINT && !error)
        savepoint_answer(topology, call);
    else if (call)
        call_end_with_json(topology->core, call, error ? NULL : call->json, error);
    replace_take_answer(topology, ticket, error);
    drain_take_answer(topology, ticket, error);
    topology->save_due_ns = 0;
}

/* A job can go on without its record, at the price of a rollback if the coordinator restarts. */
static void remember(void *context, const Spate__JobRecord *job_record, bool is_vital)
{
    struct topology *topology = context;
    struct store *store = topology->core->store;
    struct error error;
    Spate__Storage storage;
    Spate__Layout layout = shelving_add_storage(topology, job_record->layout, &storage);
    Spate__JobRecord completed = *job_record;
    completed.layout = &layout;
    if (store->save_job(store, topology->id, &completed, is_vital, &error) != 0 && is_vital)
        core_note(topology->core, "cannot record the tasks of %s: %s", topology->graph->name, error.message);
}

static void publish(void *context, const Spate__Checkpoint *checkpoint)
{
    struct topology *topology = context;
    vault_publish(topology->core->vault, topology->id, checkpoint, job_checkpoint(topology->job),
                  job_board(topology->job));
}

struct job_host runners_host(struct topology *topology)
{
    return (struct job_host){
        .context = topology,
        .place = room_place,
        .seek_room = room_seek,
        .confirm_room = room_confirm,
        .admit = room_admit,
        .describe_routes = routes_describe,
        .relief = packing_relief,
        .start_runner = start_runner,
        .kill_runner = kill_runner,
        .send = send_for_job,
        .record = record,
        .answer = answer,
        .remember = topology->core->config.is_local ? NULL : remember,
        .publish = topology->core->vault ? publish : NULL,
        .store_board = topology->core->vault ? boards_store : NULL,
    };
}

static bool has_task_in(const struct topology *topology, const char *seat)
{
    uint32_t count, at = 0;
    struct job_place *places = job_places(topology->job, &count);
    while (at < count && strcmp(places[at].seat, seat) != 0)
        at++;
    free(places);
    return at < count;
}

static void report_exit(struct core *core, struct worker_link *worker, struct hosted_runner *runner,
                        const char *cause)
{
    struct hosted_runner exited = *runner;
    ARRAY_REMOVE(worker->runners, worker->runner_count, (size_t)(runner - worker->runners));
    if (!has_task_in(exited.topology, exited.seat))
        routes_drop(exited.topology, exited.seat);
    job_runner_exited(exited.topology->job, core->now.steady_ns, exited.seat, exited.attempt, cause);
    free(exited.seat);
    topology_settle(exited.topology);
}

static void answer_fetch(struct hosted_runner runner, const Spate__FromRunner__Fetch *fetch)
{
    struct buffer bytes = {0};
    struct error error;
    Spate__Chunk chunk = SPATE__CHUNK__INIT;
    chunk.segment = fetch->segment;
    chunk.offset = fetch->offset;
    if (vault_fetch(runner.topology->core->vault, runner.topology->id, fetch, &bytes, &error) != 0)
        chunk.problem = error.message;
    chunk.data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    Spate__ToRunner message = SPATE__TO_RUNNER__INIT;
    message.body_case = SPATE__TO_RUNNER__BODY_CHUNK;
    message.chunk = &chunk;
    send_to_runner(runner.topology, runner.seat, runner.attempt, &message);
    buffer_fini(&bytes);
}

static void take_relay(struct core *core, struct worker_link *worker, struct hosted_runner runner,
                       ProtobufCBinaryData bytes)
{
    Spate__FromRunner *message = spate__from_runner__unpack(NULL, bytes.len, bytes.data);
    if (!message) {
        core_note(core, "killing the runner of %s on %s, which sent a message that cannot be read",
                  runner.topology->graph->name, worker->name);
        kill_runner(runner.topology, runner.seat, runner.attempt);
        return;
    }
    bool keeps_segments = core->vault && !runner.topology->storage;
    if (message->body_case == SPATE__FROM_RUNNER__BODY_STORAGE_TROUBLE)
        shelving_note_trouble(runner.topology, worker->name, message->storage_trouble);
    else if (message->body_case == SPATE__FROM_RUNNER__BODY_CHUNK && keeps_segments)
        vault_append(core->vault, runner.topology->id, runner.attempt, message->chunk);
    else if (message->body_case == SPATE__FROM_RUNNER__BODY_FETCH && keeps_segments)
        answer_fetch(runner, message->fetch);
    else if (message->body_case == SPATE__FROM_RUNNER__BODY_METRICS)
        atlas_take_delays(core, worker, message->metrics);
    else if (message->body_case == SPATE__FROM_RUNNER__BODY_SAMPLES)
        samples_take(runner.topology, runner.attempt, message->samples);
    job_receive(runner.topology->job, core->now.steady_ns, runner.seat, runner.attempt, message);
    spate__from_runner__free_unpacked(message, NULL);
    topology_settle(runner.topology);
}

void runners_take_message(struct core *core, struct worker_link *worker, const Spate__FromWorker *message)
{
    struct hosted_runner *runner;
    switch (message->body_case) {
    case SPATE__FROM_WORKER__BODY_RELAY:
        if ((runner = find_runner(worker, message->relay->runner)))
            take_relay(core, worker, *runner, message->relay->message);
        break;
    case SPATE__FROM_WORKER__BODY_OUTPUT:
        if ((runner = find_runner(worker, message->output->runner)))
            topology_append_log(runner->topology, message->output->chunk);
        break;
    case SPATE__FROM_WORKER__BODY_EXITED:
        if ((runner = find_runner(worker, message->exited->runner)))
            report_exit(core, worker, runner, message->exited->cause);
        break;
    default:
        break;
    }
}

void runners_expect(struct topology *topology, const char *seat, uint32_t attempt)
{
    struct worker_link *worker = workers_expect(topology->core, seat_worker(seat).text);
    if (worker)
        *ARRAY_PUSH(worker->runners, worker->runner_count) =
            (struct hosted_runner){topology, attempt, string_copy(seat), true};
    else
        miss_start(topology, seat, attempt);
}

void runners_keep(const struct worker_link *worker, const Spate__Hello *hello, Spate__Welcome *welcome)
{
    for (size_t i = 0; i < hello->n_runners; i++) {
        const struct hosted_runner *runner = find_runner(worker, hello->runners[i]);
        if (runner && runner->is_inherited)
            *ARRAY_PUSH(welcome->runners, welcome->n_runners) = hello->runners[i];
    }
}

static bool is_named(const struct worker_link *worker, const struct hosted_runner *runner,
                     const Spate__Hello *hello)
{
    for (size_t i = 0; i < hello->n_runners; i++) {
        if (find_runner(worker, hello->runners[i]) == runner)
            return true;
    }
    return false;
}

void runners_take_up(struct core *core, struct worker_link *worker, const Spate__Hello *hello)
{
    /* From the end, since those that a job starts meanwhile are added there. */
    for (size_t i = worker->runner_count; i-- > 0;) {
        struct hosted_runner runner = worker->runners[i];
        standings_note_use(worker, runner.topology);
        if (!is_named(worker, &worker->runners[i], hello)) {
            report_exit(core, worker, &worker->runners[i],
                        "its worker no longer had it when the coordinator came back");
            continue;
        }
        job_runner_found(runner.topology->job, core->now.steady_ns, runner.seat, runner.attempt);
        topology_settle(runner.topology);
    }
}

void runners_lose(struct core *core, struct worker_link *worker, const char *cause)
{
    while (worker->runner_count > 0)
        report_exit(core, worker, &worker->runners[0], cause);
}

void runners_abandon(struct worker_link *worker, struct topology *topology)
{
    for (size_t i = worker->runner_count; i-- > 0;) {
        if (worker->runners[i].topology == topology) {
            kill_runner(topology, worker->runners[i].seat, worker->runners[i].attempt);
            free(worker->runners[i].seat);
            ARRAY_REMOVE(worker->runners, worker->runner_count, i);
        }
    }
}
