#include "coordinator/coordinator.h"

#include "cli/command.h"
#include "cli/shared/signals.h"
#include "coordinator/config.h"
#include "coordinator/election/contender.h"
#include "engine/base/clock.h"

struct options {
    struct coordinator_config config;
    int64_t worker_timeout_ns;
    const char *config_path;
    struct word_list trusted, http_names;
};

struct process {
    struct service service;
    struct coordinator *coordinator;
    struct contender *contender; /* instead, with standbys */
};

static void stop(struct service *service)
{
    struct process *process = CONTAINER_OF(service, struct process, service);
    if (process->coordinator)
        coordinator_stop(process->coordinator);
    if (process->contender)
        contender_stop(process->contender);
}

static int serve(const struct coordinator_config *config, struct error *error)
{
    struct process process = {0};
    if (service_init(&process.service, stop, error))
        return ERROR_FAILED;
    int status = coordinator_start(&process.service.loop, config, &process.coordinator, error);
    if (!status)
        coordinator_announce(process.coordinator, config->folder);
    service_run(&process.service);
    return status;
}

static int stand_by(const struct coordinator_config *config, struct error *error)
{
    struct process process = {0};
    int status = contender_new(config, &process.contender, error);
    if (status)
        return status;
    if ((status = service_init(&process.service, stop, error)) == 0) {
        status = contender_start(process.contender, &process.service.loop, error);
        service_run(&process.service);
    }
    int ending = contender_free(process.contender, error);
    return status ? status : ending;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct options *options = parsed;
    struct coordinator_config config = options->config;
    config.worker_timeout_ms = options->worker_timeout_ns / MILLISECOND_NS;
    config.trusted = (struct trusted_names){options->trusted.words, options->trusted.count};
    config.http.names = options->http_names.words;
    config.http.name_count = options->http_names.count;
    struct arena arena = {0};
    int status =
        options->config_path ? coordinator_config_read(options->config_path, &arena, &config, error) : 0;
    if (!status && !config.folder)
        status =
            error_set(error, ERROR_INVALID, "coordinator needs --dir DIR, or a --config file with 'dir'");
    if (!status)
        status = etcd_check_settings(&config.etcd, error);
    struct infrastructure *infrastructure = NULL;
    if (!status && config.infrastructure_path)
        status = infrastructure_read(config.infrastructure_path, &infrastructure, error);
    if (!status)
        status = trust_check(infrastructure, config.trusted, error);
    if (!status && infrastructure)
        trust_settle(infrastructure, config.trusted);
    config.infrastructure = infrastructure;
    if (!status)
        status = config.etcd.urls ? stand_by(&config, error) : serve(&config, error);
    infrastructure_free(infrastructure);
    arena_fini(&arena);
    return status;
}

/* None has a fallback, which would hide the file's value. */
static const struct flag flags[] = {
    {.name = "dir",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.folder),
     .value = "DIR",
     .help = "Where it keeps its keys, topologies and logs; made if missing"},
    {.name = "listen",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.listen),
     .value = "HOST:PORT",
     .help = "The address to listen on; port 0 takes a free one (default: " COORDINATOR_DEFAULT_LISTEN ")"},
    {.name = "advertise",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.advertise),
     .value = "HOST[:PORT]",
     .help = "The address to put in key files, if members reach it by another"},
    {.name = "storage",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.storage),
     .value = "PLACE",
     .help = "A shared folder or s3://BUCKET/PREFIX, to which workers write checkpoints themselves"},
    {.name = "etcd",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.urls),
     .value = "URL[,URL...]",
     .help = "Members of etcd, through which it leads or stands by; needs --storage"},
    {.name = "etcd-prefix",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.prefix),
     .value = "TEXT",
     .help = "What the cluster's keys in etcd begin with (default: /spate/)"},
    {.name = "etcd-ca",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.ca_path),
     .value = "FILE",
     .help = "The authority that signed etcd's certificates, if not one of the system's"},
    {.name = "etcd-cert",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.certificate_path),
     .value = "FILE",
     .help = "A client certificate as PEM, to show to etcd"},
    {.name = "etcd-key",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.key_path),
     .value = "FILE",
     .help = "That certificate's private key"},
    {.name = "etcd-user",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.user),
     .value = "NAME",
     .help = "A user of etcd"},
    {.name = "etcd-password-file",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.etcd.password_path),
     .value = "FILE",
     .help = "Has that user's password as its first line"},
    {.name = "etcd-lease",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, config.etcd.lease_ns),
     .value = "DURATION",
     .minimum = ETCD_MIN_LEASE_S * SECOND_NS,
     .maximum = ETCD_MAX_LEASE_S * SECOND_NS,
     .help = "How long a leader may be silent before another takes over (default: 3s)"},
    {.name = "etcd-compact",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, config.etcd.compact_ns),
     .value = "DURATION",
     .minimum = SECOND_NS,
     .maximum = 86400 * SECOND_NS,
     .help = "How long etcd keeps old values, of all its keys (default: 1m)"},
    {.name = "etcd-no-compact",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, config.etcd.keeps_history),
     .help = "Leave the compaction of etcd to others"},
    {.name = "http",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.http.listen),
     .value = "HOST:PORT",
     .help = "Where to serve the dashboard and the API, or `off` (default: a free port of 127.0.0.1)"},
    {.name = "http-cert",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.http.certificate_path),
     .value = "FILE",
     .help = "A certificate as PEM, to serve them with TLS"},
    {.name = "http-key",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.http.key_path),
     .value = "FILE",
     .help = "The certificate's private key"},
    {.name = "http-name",
     .type = FLAG_LIST,
     .offset = offsetof(struct options, http_names),
     .value = "HOST",
     .help = "A further name by which HTTP clients reach it; may be repeated"},
    {.name = "worker-timeout",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, worker_timeout_ns),
     .value = "DURATION",
     .minimum = COORDINATOR_MIN_WORKER_TIMEOUT_MS * MILLISECOND_NS,
     .maximum = 3600 * SECOND_NS,
     .help = "How long a worker may be silent before it is lost (default: 10s)"},
    {.name = "infra",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config.infrastructure_path),
     .value = "FILE",
     .help = "The nodes and links, and what each offers; only workers that it names get tasks"},
    {.name = "trust",
     .type = FLAG_LIST,
     .offset = offsetof(struct options, trusted),
     .value = "WORKER",
     .help = "A worker that may hold keys, unless --infra says which; may be repeated"},
    {.name = "plan-time",
     .type = FLAG_DURATION,
     .offset = offsetof(struct options, config.plan_time_ns),
     .value = "DURATION",
     .minimum = 10 * MILLISECOND_NS,
     .maximum = 60 * SECOND_NS,
     .help = "How long the solver may search for a placement (default: 2s)"},
    {.name = "config",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config_path),
     .value = "FILE",
     .help = "A YAML file with these settings, and the cluster's defaults for scaling"},
    {0},
};

const struct command coordinator_command = {
    .name = "coordinator",
    .summary = "Run a cluster's coordinator",
    .details = "It writes DIR/admin.key once it accepts requests. Add members with `spate invite`.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
