#include "worker/worker.h"

#include "cli/shared/node_flags.h"
#include "cli/shared/remote.h"
#include "cli/shared/signals.h"
#include "engine/base/clock.h"
#include "engine/base/dumps.h"
#include "engine/base/log.h"

struct options {
    const char *cluster;
    const char *folder;
    const char *snapshot_key_path;
    struct word_list hosts;
    struct reach_settings reach;
    int64_t slots;
    int64_t cores;
    int64_t drain_timeout_ns;
    struct node_options node;
};

struct process {
    struct service service;
    struct keyfile key;
    struct worker *worker;
    int64_t drain_timeout_ns;
    struct error refusal;
};

static void on_joined(void *context)
{
    const struct process *process = context;
    log_line("Worker %s has joined the cluster at %s.", process->key.name, process->key.address);
}

static void on_ended(void *context, const struct error *error)
{
    struct process *process = context;
    process->worker = NULL;
    if (error)
        process->refusal = *error;
}

static void stop(struct service *service)
{
    struct process *process = CONTAINER_OF(service, struct process, service);
    if (process->worker)
        worker_stop(process->worker);
}

static void drain(struct service *service)
{
    struct process *process = CONTAINER_OF(service, struct process, service);
    if (process->worker)
        worker_drain(process->worker, (uint64_t)(process->drain_timeout_ns / MILLISECOND_NS));
}

static int serve(const struct options *options, const struct snapshot_key *snapshot_key, struct error *error)
{
    const char *key_path = remote_named_key(options->cluster);
    if (!key_path)
        return error_set(error, ERROR_INVALID,
                         "worker needs --cluster FILE, a key from `spate invite worker NAME -o FILE`");
    struct process process = {.drain_timeout_ns = options->drain_timeout_ns};
    int status = keyfile_read(key_path, &process.key, error);
    if (status || (status = service_init(&process.service, stop, error)))
        return status;
    service_wind_down_first(&process.service, drain);

    const struct worker_config config = {.key = &process.key,
                                         .key_path = key_path,
                                         .folder = options->folder,
                                         .hosts = options->hosts.words,
                                         .host_count = options->hosts.count,
                                         .reach = options->reach,
                                         .release = spate_version,
                                         .slots = (uint32_t)options->slots,
                                         .cores = (uint32_t)options->cores,
                                         .node = node_settings_of(&options->node),
                                         .snapshot_key = snapshot_key,
                                         .snapshot_key_path = options->snapshot_key_path,
                                         .context = &process,
                                         .on_joined = on_joined,
                                         .on_ended = on_ended};
    status = worker_start(&process.service.loop, &config, &process.worker, error);
    service_run(&process.service);
    if (status)
        return status;
    *error = process.refusal;
    return error->code;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct options *options = parsed;
    if (!options->snapshot_key_path)
        return serve(options, NULL, error);
    dumps_forbid_here();
    struct snapshot_key snapshot_key;
    int status = snapshot_key_read(options->snapshot_key_path, &snapshot_key, error);
    if (!status)
        status = serve(options, &snapshot_key, error);
    snapshot_key_wipe(&snapshot_key);
    return status;
}

static const struct flag flags[] = {
    {.name = "cluster",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, cluster),
     .value = "FILE",
     .help = "This worker's key file (default: $SPATE_CLUSTER)"},
    {.name = "dir",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, folder),
     .value = "DIR",
     .required = true,
     .help = "Where it keeps libraries, spools and named streams; made if missing"},
    {.name = "host",
     .type = FLAG_LIST,
     .offset = offsetof(struct options, hosts),
     .value = "HOST",
     .help = "Where its runners listen, once for each IP family (default: as it reaches the coordinator)"},
    {.name = "advertise",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, reach.advertised_host),
     .value = "HOST",
     .help = "Where other workers reach it, if that is not where it listens"},
    {.name = "ports",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, reach.ports),
     .value = "FROM-TO",
     .help = "The ports on which its runners listen, one for each topology (default: any)"},
    {.name = "dial-only",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, reach.dials_only),
     .help = "Its runners accept no connection and open all themselves, as behind NAT"},
    {.name = "compress",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, reach.wants_compression),
     .help = "Compress its links to other workers, except for topologies with protected operators"},
    {.name = "snapshot-key",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, snapshot_key_path),
     .value = "FILE",
     .help = "From `spate keys snapshot`; without it, it runs no operator that sees protected plaintext"},
    SLOTS_FLAG(struct options, slots),
    {.name = "cores",
     .type = FLAG_NUMBER,
     .offset = offsetof(struct options, cores),
     .value = "N",
     .minimum = 1,
     .maximum = 1000000,
     .help = "How many cores its tasks can use (default: those that it may run on)"},
    {.name = "drain-timeout",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, drain_timeout_ns),
     .value = "DURATION",
     .fallback = "1m",
     .maximum = 86400 * SECOND_NS,
     .help = "How long its tasks get to move away when it is asked to end"},
    NODE_FLAGS(struct options, node),
    {0},
};

const struct command worker_command = {
    .name = "worker",
    .summary = "Join a cluster and run the tasks that it is given",
    .details = "It joins under the name in its key file, and keeps trying while the coordinator is away.\n"
               "On SIGTERM or Ctrl-C it hands its tasks to other workers, and then ends.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
