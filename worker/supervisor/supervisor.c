#include "worker/supervisor/supervisor.h"

#include <inttypes.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"
#include "engine/topology/shipping.h"
#include "worker/supervisor/child.h"
#include "worker/supervisor/copy_folders.h"
#include "worker/supervisor/private_log.h"
#include "worker/supervisor/probe.h"
#include "worker/supervisor/survey.h"

enum {
    SURVEY_LIMIT_MS = 8000
};

/* A runner in the supervisor's care. */
struct ward {
    struct supervisor *supervisor;
    Spate__RunnerId *id;
    struct child *child;
    char *library_folder;            /* or NULL */
    struct private_log *private_log; /* or NULL */
    bool is_disowned;                /* the coordinator does not know it */
};

bool supervisor_is_empty(const struct supervisor *supervisor)
{
    return supervisor->ward_count == 0 && supervisor->survey_count == 0;
}

void supervisor_fini(struct supervisor *supervisor)
{
    assert(supervisor_is_empty(supervisor));
    free(supervisor->surveys);
    free(supervisor->wards);
}

static void report(const struct ward *ward, const Spate__FromWorker *message)
{
    if (!ward->is_disowned)
        ward->supervisor->report(ward->supervisor->context, message);
}

static void on_message(void *context, const uint8_t *bytes, size_t size)
{
    struct ward *ward = context;
    Spate__Relay relay = SPATE__RELAY__INIT;
    relay.runner = ward->id;
    relay.message = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_RELAY;
    message.relay = &relay;
    report(ward, &message);
}

static void report_output(const struct ward *ward, Spate__LogChunk__Stream stream, const char *text,
                          size_t size)
{
    Spate__LogChunk chunk = SPATE__LOG_CHUNK__INIT;
    chunk.stream = stream;
    chunk.text = (ProtobufCBinaryData){size, (uint8_t *)text};
    Spate__FromWorker__Output output = SPATE__FROM_WORKER__OUTPUT__INIT;
    output.runner = ward->id;
    output.chunk = &chunk;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_OUTPUT;
    message.output = &output;
    report(ward, &message);
}

/* Takes the lines. */
static void report_open_lines(const struct ward *ward, struct buffer *lines)
{
    if (lines->size > 0)
        report_output(ward, SPATE__LOG_CHUNK__STREAM__MESSAGES, lines->data, lines->size);
    buffer_fini(lines);
}

static void on_output(void *context, Spate__LogChunk__Stream stream, const char *text, size_t size)
{
    struct ward *ward = context;
    if (!ward->private_log || stream == SPATE__LOG_CHUNK__STREAM__ROWS) {
        report_output(ward, stream, text, size);
        return;
    }
    struct buffer open_lines = {0};
    private_log_sift(ward->private_log, text, size, &open_lines);
    report_open_lines(ward, &open_lines);
}

static void end_private_log(struct ward *ward)
{
    struct buffer open_lines = {0};
    if (ward->private_log)
        private_log_end(ward->private_log, &open_lines);
    report_open_lines(ward, &open_lines);
    private_log_free(ward->private_log);
}

static void on_runner_exit(void *context, const char *cause)
{
    struct ward *ward = context;
    struct supervisor *supervisor = ward->supervisor;
    size_t index = 0;
    while (supervisor->wards[index] != ward)
        index++;
    ARRAY_REMOVE(supervisor->wards, supervisor->ward_count, index);
    if (ward->library_folder)
        folder_remove(ward->library_folder);
    end_private_log(ward);

    Spate__FromWorker__Exited exited = SPATE__FROM_WORKER__EXITED__INIT;
    exited.runner = ward->id;
    exited.cause = (char *)cause;
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_EXITED;
    message.exited = &exited;
    report(ward, &message);
    free(ward->library_folder);
    protobuf_free(ward->id);
    free(ward);
    if (supervisor_is_empty(supervisor))
        supervisor->on_empty(supervisor->context);
}

static int unpack_libraries(struct ward *ward, const Spate__Source *source, struct error *error)
{
    struct supervisor *supervisor = ward->supervisor;
    if (!supervisor->folder || source->n_libraries == 0)
        return 0;
    ward->library_folder = string_format("%s/%" PRIu64, supervisor->folder, supervisor->started_count);
    return source_unpack(source, ward->library_folder, error);
}

static void choose_hosts(const struct hosts *hosts, const Spate__ToWorker__Start *order, Spate__Boot *boot)
{
    boot->host = (char *)hosts->usual;
    if (order->may_use_ipv4 && host_is_usable(hosts->ipv4))
        boot->ipv4_host = (char *)hosts->ipv4;
    if (order->may_use_ipv6 && host_is_usable(hosts->ipv6))
        boot->ipv6_host = (char *)hosts->ipv6;
}

static void confide(struct ward *ward, const char *topology, Spate__Boot *boot)
{
    const struct supervisor *supervisor = ward->supervisor;
    boot->has_snapshot_key = true;
    boot->snapshot_key = (ProtobufCBinaryData){SECRET_BYTES, (uint8_t *)supervisor->snapshot_key->secret};
    if (supervisor->builtins) /* a thread's messages go only to its user */
        return;
    ward->private_log = private_log_new(supervisor->worker_folder, supervisor->name, topology);
    boot->open_line_mark = ward->private_log->mark;
    boot->private_log_place = ward->private_log->place;
}

static int boot(struct ward *ward, Spate__ToWorker__Start *order, struct error *error)
{
    struct supervisor *supervisor = ward->supervisor;
    Spate__Source *source = order->source;
    const char *config = ward->id->config;
    for (size_t i = 0; i < source->n_libraries; i++)
        source->libraries[i]->content.len = 0;
    Spate__Boot content = SPATE__BOOT__INIT;
    content.source = source;
    content.library_folder = ward->library_folder;
    content.worker_folder = (char *)supervisor->worker_folder;
    content.stream_root = (char *)supervisor->stream_root;
    content.node_address = supervisor->node ? (char *)node_local_address(supervisor->node) : NULL;
    content.attempt = ward->id->attempt;
    content.worker =
        config ? string_format("%s/%s", supervisor->name, config) : string_copy(supervisor->name);
    if (supervisor->hosts)
        choose_hosts(supervisor->hosts, order, &content);
    if (supervisor->reach)
        reach_describe(supervisor->reach, &content);
    if (supervisor->copy_root)
        content.copy_folder = copy_folder_path(supervisor->copy_root, ward->id->topology, config);
    if (order->protected_topology && supervisor->snapshot_key)
        confide(ward, order->protected_topology, &content);
    Spate__ToRunner message = SPATE__TO_RUNNER__INIT;
    message.body_case = SPATE__TO_RUNNER__BODY_BOOT;
    message.boot = &content;
    struct child_handler handler = {ward, on_message, on_output, on_runner_exit};
    const struct launch launch = {.words = order->launcher,
                                  .word_count = order->n_launcher,
                                  .config = config,
                                  .library_folder = ward->library_folder,
                                  .copy_folder = content.copy_folder,
                                  .key_path = supervisor->key_path,
                                  .snapshot_key_path = supervisor->snapshot_key_path,
                                  .worker_folder = supervisor->worker_folder,
                                  .stream_root = supervisor->stream_root,
                                  .paths = order->paths,
                                  .path_count = order->n_paths};
    int status = child_start(supervisor->loop, supervisor->builtins, launch.word_count ? &launch : NULL,
                             &message, &handler, &ward->child, error);
    free(content.worker);
    free(content.copy_folder);
    return status;
}

static int prepare_streams(const struct supervisor *supervisor, const Spate__ToWorker__Start *order,
                           struct error *error)
{
    for (size_t i = 0; supervisor->node && i < order->n_paths; i++)
        if (order->paths[i]->stream &&
            node_prepare_publisher(supervisor->node, order->paths[i]->stream, error))
            return ERROR_FAILED;
    return 0;
}

static void start(struct supervisor *supervisor, Spate__ToWorker__Start *order)
{
    struct ward *ward = memory_new(1, sizeof *ward);
    ward->supervisor = supervisor;
    ward->id = protobuf_copy(&order->runner->base);
    *ARRAY_PUSH(supervisor->wards, supervisor->ward_count) = ward;
    supervisor->started_count++;

    struct error error;
    if (prepare_streams(supervisor, order, &error) != 0 ||
        unpack_libraries(ward, order->source, &error) != 0 || boot(ward, order, &error) != 0) {
        error_prefix(&error, "it did not start");
        on_runner_exit(ward, error.message);
        return;
    }
    child_pause(ward->child, supervisor->pauses_output, supervisor->pauses_messages);
}

/* `spate run` has no other worker to choose, so there the operator says what is wrong. */
static int probe_node(const struct supervisor *supervisor, struct error *error)
{
    if (supervisor->node || supervisor->builtins)
        return 0;
    return error_set(error, ERROR_FAILED, "it has no NDN face; start it with --ndn");
}

static void probe(struct supervisor *supervisor, const Spate__ToWorker__Probe *order)
{
    Spate__FromWorker__Probed probed = SPATE__FROM_WORKER__PROBED__INIT;
    struct arena arena = {0};
    probed.id = order->id;
    probed.has_snapshot_key_id = supervisor->snapshot_key != NULL;
    probed.snapshot_key_id = supervisor->snapshot_key ? supervisor->snapshot_key->id : 0;
    probed.n_problems = order->n_paths;
    probed.problems = arena_new(&arena, order->n_paths, sizeof *probed.problems);
    for (size_t i = 0; i < order->n_paths; i++) {
        struct error error;
        const Spate__LocalPath *local = order->paths[i];
        int status = local->needs_node ? probe_node(supervisor, &error) : probe_path(local, &error);
        const char *problem = status ? error.message : "";
        probed.problems[i] = arena_string(&arena, problem, strlen(problem));
    }
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_PROBED;
    message.probed = &probed;
    supervisor->report(supervisor->context, &message);
    arena_fini(&arena);
}

static void on_surveyed(void *context, struct survey *survey, const Spate__FromWorker__Surveyed *answer)
{
    struct supervisor *supervisor = context;
    size_t index = 0;
    while (supervisor->surveys[index] != survey)
        index++;
    ARRAY_REMOVE(supervisor->surveys, supervisor->survey_count, index);
    Spate__FromWorker message = SPATE__FROM_WORKER__INIT;
    message.body_case = SPATE__FROM_WORKER__BODY_SURVEYED;
    message.surveyed = (Spate__FromWorker__Surveyed *)answer;
    if (answer)
        supervisor->report(supervisor->context, &message);
    if (supervisor_is_empty(supervisor))
        supervisor->on_empty(supervisor->context);
}

static void abandon_surveys(struct supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->survey_count; i++)
        survey_abandon(supervisor->surveys[i]);
}

static void survey(struct supervisor *supervisor, const Spate__ToWorker__Survey *order)
{
    abandon_surveys(supervisor);
    const struct survey_config config = {.loop = supervisor->loop,
                                         .hosts = supervisor->hosts,
                                         .key_path = supervisor->key_path,
                                         .worker_folder = supervisor->worker_folder,
                                         .limit_ms = SURVEY_LIMIT_MS,
                                         .context = supervisor,
                                         .on_done = on_surveyed};
    *ARRAY_PUSH(supervisor->surveys, supervisor->survey_count) = survey_start(&config, order);
}

/* NULL if it has exited meanwhile. */
static struct child *find(const struct supervisor *supervisor, const Spate__RunnerId *id)
{
    for (size_t i = 0; i < supervisor->ward_count; i++) {
        const struct ward *ward = supervisor->wards[i];
        if (!ward->is_disowned && runner_id_equals(ward->id, id))
            return ward->child;
    }
    return NULL;
}

void supervisor_obey(struct supervisor *supervisor, Spate__ToWorker *order)
{
    struct child *child;
    switch (order->body_case) {
    case SPATE__TO_WORKER__BODY_PROBE:
        probe(supervisor, order->probe);
        break;
    case SPATE__TO_WORKER__BODY_SURVEY:
        survey(supervisor, order->survey);
        break;
    case SPATE__TO_WORKER__BODY_START:
        start(supervisor, order->start);
        break;
    case SPATE__TO_WORKER__BODY_KILL:
        if ((child = find(supervisor, order->kill)))
            child_kill(child, NULL);
        break;
    case SPATE__TO_WORKER__BODY_RELAY:
        if ((child = find(supervisor, order->relay->runner)))
            child_send(child, order->relay->message.data, order->relay->message.len);
        break;
    case SPATE__TO_WORKER__BODY_FORGET:
        if (supervisor->copy_root)
            copy_folder_remove(supervisor->loop, supervisor->copy_root, order->forget);
        break;
    default:
        break;
    }
}

void supervisor_pause(struct supervisor *supervisor, bool pauses_output, bool pauses_messages)
{
    if (pauses_output == supervisor->pauses_output && pauses_messages == supervisor->pauses_messages)
        return;
    supervisor->pauses_output = pauses_output;
    supervisor->pauses_messages = pauses_messages;
    for (size_t i = 0; i < supervisor->ward_count; i++)
        child_pause(supervisor->wards[i]->child, pauses_output, pauses_messages);
}

void supervisor_list_runners(const struct supervisor *supervisor, struct runner_ids *ids)
{
    for (size_t i = 0; i < supervisor->ward_count; i++) {
        const struct ward *ward = supervisor->wards[i];
        if (!ward->is_disowned)
            runner_ids_add(ids, ward->id);
    }
}

void supervisor_follow_welcome(struct supervisor *supervisor, const Spate__Welcome *welcome)
{
    const struct runner_ids kept = {welcome->runners, welcome->n_runners};
    abandon_surveys(supervisor);
    for (size_t i = 0; i < supervisor->ward_count; i++) {
        struct ward *ward = supervisor->wards[i];
        if (!runner_ids_have(&kept, ward->id)) {
            ward->is_disowned = true;
            child_kill(ward->child, NULL);
        }
    }
    if (supervisor->copy_root)
        copy_folders_keep(supervisor->loop, supervisor->copy_root, welcome->topologies,
                          welcome->n_topologies);
}

void supervisor_kill_all(struct supervisor *supervisor, const char *cause)
{
    abandon_surveys(supervisor);
    for (size_t i = 0; i < supervisor->ward_count; i++) {
        supervisor->wards[i]->is_disowned |= !cause;
        child_kill(supervisor->wards[i]->child, cause);
    }
}
