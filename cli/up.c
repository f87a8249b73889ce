#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "cli/shared/child.h"
#include "cli/shared/invitation.h"
#include "cli/shared/registry.h"
#include "cli/shared/signals.h"
#include "coordinator/config.h"
#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/checkpoint/sealing.h"

enum {
    MAX_WORKERS = 256,
    POLL_MS = 10,
    LOCK_PATIENCE_MS = 3000,
    START_PATIENCE_S = 60,
    STOP_PATIENCE_S = 3,
    INTERRUPTED = -1
};

struct options {
    const char *folder;
    int64_t worker_count;
    int64_t slots;
    const char *config_path, *infrastructure_path, *http;
    struct word_list nodes;
    bool has_faces;
};

struct cluster {
    char *folder;                                         /* absolute */
    const char *config_path, *infrastructure_path, *http; /* or NULL */
    const char *names[MAX_WORKERS];                       /* of the workers to start */
    size_t name_count;
    bool is_trusted[MAX_WORKERS]; /* by the infrastructure file */
    struct trusted_names trusted; /* by the coordinator's */
    bool trusts_all;              /* no file says which are trusted, and they share this machine */
    bool has_faces;
    char slots[24];
    int lock;
    int signals;
    int64_t start_deadline_ns;
    struct arena paths;
    struct keyfile admin;
    struct client *client;
    struct child coordinator;
    struct child workers[MAX_WORKERS];
    size_t worker_count;
};

static char *path_in(struct cluster *cluster, const char *name, const char *ending)
{
    size_t size = strlen(cluster->folder) + strlen(name) + strlen(ending) + 2;
    char *path = arena_new(&cluster->paths, size, 1);
    snprintf(path, size, "%s/%s%s", cluster->folder, name, ending);
    return path;
}

/* The children inherit the lock. After a crash they take a moment to end, which is what this waits for. */
static int lock_folder(struct cluster *cluster, struct error *error)
{
    const char *path = path_in(cluster, "up", ".lock");
    cluster->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (cluster->lock < 0)
        return error_from_errno(error, "cannot open %s", path);
    for (int waited_ms = 0; flock(cluster->lock, LOCK_EX | LOCK_NB) != 0; waited_ms += POLL_MS) {
        if (errno != EWOULDBLOCK)
            return error_from_errno(error, "cannot lock %s", path);
        if (waited_ms >= LOCK_PATIENCE_MS)
            return error_set(error, ERROR_FAILED,
                             "a cluster is already up in %s; give another --dir for a second one",
                             cluster->folder);
        usleep(POLL_MS * 1000);
    }
    return 0;
}

/* One turn of waiting for something that starting needs. */
static int await_start(struct cluster *cluster, struct error *error)
{
    usleep(POLL_MS * 1000);
    if (signals_take())
        return INTERRUPTED;
    if (child_check(&cluster->coordinator, error))
        return ERROR_FAILED;
    for (size_t i = 0; i < cluster->worker_count; i++)
        if (child_check(&cluster->workers[i], error))
            return ERROR_FAILED;
    if (clock_steady_ns() > cluster->start_deadline_ns)
        return error_set(error, ERROR_FAILED, "the cluster was not ready after %d s; its logs are in %s",
                         START_PATIENCE_S, cluster->folder);
    return 0;
}

/* Changes when the file is made or replaced. */
static ino_t file_identity(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_ino : 0;
}

static int start_coordinator(struct cluster *cluster, struct error *error)
{
    const char *folder = path_in(cluster, "coordinator", ""),
               *key = path_in(cluster, "coordinator/admin", ".key");
    const char *words[13 + 2 * MAX_WORKERS] = {"spate", "coordinator", "--dir",
                                               folder,  "--listen",    "127.0.0.1:0"};
    size_t count = 6;
    if (cluster->config_path) {
        words[count++] = "--config";
        words[count++] = cluster->config_path;
    }
    if (cluster->infrastructure_path) {
        words[count++] = "--infra";
        words[count++] = cluster->infrastructure_path;
    }
    if (cluster->http) {
        words[count++] = "--http";
        words[count++] = cluster->http;
    }
    for (size_t i = 0; cluster->trusts_all && i < cluster->name_count; i++) {
        words[count++] = "--trust";
        words[count++] = cluster->names[i];
    }
    cluster->coordinator =
        (struct child){"the coordinator", .log_path = path_in(cluster, "coordinator", ".log")};
    ino_t earlier_key = file_identity(key);
    int status = child_launch(&cluster->coordinator, words, cluster->lock, error);
    while (!status && file_identity(key) == earlier_key)
        status = await_start(cluster, error);
    if (!status)
        status = keyfile_read(key, &cluster->admin, error);
    return status ? status : client_new(&cluster->admin, &cluster->client, error);
}

/* Each start issues new keys, since an earlier one may have been revoked or may name another port. */
static int start_worker(struct cluster *cluster, struct error *error)
{
    struct child *worker = &cluster->workers[cluster->worker_count++];
    snprintf(worker->name, sizeof worker->name, "%s", cluster->names[cluster->worker_count - 1]);
    worker->log_path = path_in(cluster, worker->name, ".log");
    const char *key_path = path_in(cluster, worker->name, ".key"),
               *folder = path_in(cluster, worker->name, "");
    invitation_revoke(cluster->client, worker->name, NULL);

    struct keyfile key;
    if (keyfile_make(&cluster->admin, worker->name, ROLE_WORKER, &key, error) ||
        invitation_issue(cluster->client, &key, key_path, error))
        return ERROR_FAILED;
    const char *words[13] = {"spate", "worker", "--cluster", key_path,
                             "--dir", folder,   "--slots",   cluster->slots};
    size_t count = 8;
    if (cluster->has_faces) {
        words[count++] = "--ndn";
        words[count++] = "127.0.0.1:0";
    }
    if (cluster->trusts_all || cluster->is_trusted[cluster->worker_count - 1] ||
        trust_names(cluster->trusted, worker->name)) {
        words[count++] = "--snapshot-key";
        words[count++] = path_in(cluster, "snapshot", ".key");
    }
    worker->end_signal = SIGNAL_HASTE; /* when all end, there is nowhere to drain to */
    return child_launch(worker, words, cluster->lock, error);
}

static int await_workers(struct cluster *cluster, struct error *error)
{
    for (size_t joined = 0; joined < cluster->worker_count;) {
        json_t *workers, *worker;
        int status = await_start(cluster, error);
        if (status ||
            (status = client_ask(cluster->client, REQUEST(WORKERS, .workers = EMPTY), &workers, error)))
            return status;
        size_t index;
        joined = 0;
        json_array_foreach (workers, index, worker)
            for (size_t i = 0; i < cluster->worker_count; i++)
                joined += strcmp(member_text(worker, "name"), cluster->workers[i].name) == 0 &&
                          strcmp(member_text(worker, "state"), "lost") != 0 &&
                          (!cluster->has_faces || json_object_get(worker, "node"));
        json_decref(workers);
    }
    return 0;
}

static int start(struct cluster *cluster, struct error *error)
{
    cluster->start_deadline_ns = clock_steady_ns() + START_PATIENCE_S * SECOND_NS;
    struct snapshot_key key;
    int status = snapshot_key_provide(path_in(cluster, "snapshot", ".key"), &key, error);
    snapshot_key_wipe(&key);
    if (!status)
        status = start_coordinator(cluster, error);
    while (!status && cluster->worker_count < cluster->name_count)
        status = start_worker(cluster, error);
    return status ? status : await_workers(cluster, error);
}

static void announce(const struct cluster *cluster, const char *key_path, bool is_registered)
{
    log_line("The cluster is ready at %s with %zu worker%s. Its admin key is %s", cluster->admin.address,
             cluster->worker_count, cluster->worker_count == 1 ? "" : "s", key_path);
    if (!is_registered)
        log_line("Give that key to other commands with --cluster or $SPATE_CLUSTER.");
    log_line("Trusted workers seal protected state with the key in %s/snapshot.key", cluster->folder);
    if (cluster->has_faces)
        log_line("Each worker has a face for named streams; `spate workers` shows the addresses to give to "
                 "--ndn.");
    log_line("In another terminal, try `spate submit FILE` and `spate dashboard`. Ctrl-C takes it down.");
}

/* Returns when asked to end. A cluster goes on without a worker, but not without its coordinator. */
static int supervise(struct cluster *cluster, struct error *error)
{
    while (!signals_take()) {
        if (child_check(&cluster->coordinator, error))
            return ERROR_FAILED;
        struct error loss;
        for (size_t i = 0; i < cluster->worker_count; i++)
            if (child_check(&cluster->workers[i], &loss))
                log_line("spate: worker %s", loss.message);
        poll(&(struct pollfd){.fd = cluster->signals, .events = POLLIN}, 1, -1);
    }
    return 0;
}

/* Gives the rows in flight a little while to reach their sinks. */
static void stop_topologies(struct cluster *cluster)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer < 0)
        return;
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = STOP_PATIENCE_S}, NULL);
    client_set_interrupt(cluster->client, timer);
    struct error error;
    json_t *topologies, *topology;
    if (client_ask(cluster->client, REQUEST(LIST, .list = EMPTY), &topologies, &error) == 0) {
        size_t index;
        json_array_foreach (topologies, index, topology) {
            char *name = (char *)member_text(topology, "name");
            if (!*member_text(topology, "ended"))
                log_line(client_call(cluster->client, REQUEST(STOP, .stop = TARGET(name)), NULL, &error)
                             ? "%s did not stop in time."
                             : "Stopped %s.",
                         name);
        }
        json_decref(topologies);
    }
    client_set_interrupt(cluster->client, -1);
    close(timer);
}

/* DIR/admin.key exists only while the cluster is ready, workers and all, so scripts can wait for it. */
static int serve(struct cluster *cluster, struct error *error)
{
    const char *key_path = path_in(cluster, "admin", ".key");
    unlink(key_path);
    struct registration registration = {0};
    struct error problem;
    if (registry_add(key_path, &registration, &problem))
        log_line("spate: %s", problem.message);

    int status = start(cluster, error);
    if (!status && !(status = keyfile_write(key_path, &cluster->admin, error))) {
        announce(cluster, key_path, registration.path);
        status = supervise(cluster, error);
    }
    registry_remove(&registration);
    unlink(key_path);
    if (!status)
        stop_topologies(cluster);
    if (cluster->client)
        client_free(cluster->client);
    children_end(cluster->workers, cluster->worker_count);
    children_end(&cluster->coordinator, 1);
    return status == INTERRUPTED ? 0 : status;
}

static int make_folder(const char *given, char **absolute, struct error *error)
{
    char *folder = given ? string_copy(given) : registry_path("up");
    int status = folder_make(folder, 0700, error);
    if (!status && !(*absolute = realpath(folder, NULL)))
        status = error_from_errno(error, "cannot open %s", folder);
    free(folder);
    return status;
}

static int add_name(struct cluster *cluster, const char *name, struct error *error)
{
    for (size_t i = 0; i < cluster->name_count; i++)
        if (strcmp(cluster->names[i], name) == 0)
            return 0;
    if (cluster->name_count == MAX_WORKERS)
        return error_set(error, ERROR_INVALID, "up starts at most %d workers; choose them with --node",
                         MAX_WORKERS);
    /* Their files would be the cluster's own. */
    if (strcmp(name, "admin") == 0 || strcmp(name, "coordinator") == 0 || strcmp(name, "snapshot") == 0)
        return error_set(error, ERROR_INVALID, "up cannot start a worker named '%s'", name);
    cluster->names[cluster->name_count++] = arena_text(&cluster->paths, name);
    return member_name_check(name, error);
}

static int name_after_nodes(struct cluster *cluster, const char *path, const struct word_list *chosen,
                            struct error *error)
{
    struct infrastructure *infrastructure;
    int status = infrastructure_read(path, &infrastructure, error);
    if (status)
        return status;
    for (size_t i = 0; !status && i < (chosen->count ? chosen->count : infrastructure->node_count); i++) {
        const char *name = chosen->count ? chosen->words[i] : infrastructure->nodes[i].name;
        status = infrastructure_find_node(infrastructure, name) == INFRASTRUCTURE_NONE
                     ? error_set(error, ERROR_INVALID, "%s has no node '%s'", path, name)
                     : add_name(cluster, name, error);
    }
    cluster->trusts_all &= !trust_is_stated(infrastructure);
    for (size_t i = 0; !status && i < cluster->name_count; i++)
        cluster->is_trusted[i] =
            trust_is_offered(infrastructure, infrastructure_find_node(infrastructure, cluster->names[i]));
    infrastructure_free(infrastructure);
    return status;
}

/* Here a mistake in a file reaches the terminal, rather than the coordinator's log. */
static int name_workers(struct cluster *cluster, const struct options *options, struct error *error)
{
    struct coordinator_config config = {.infrastructure_path = options->infrastructure_path};
    if (options->config_path &&
        coordinator_config_read(options->config_path, &cluster->paths, &config, error))
        return ERROR_INVALID;
    cluster->trusted = config.trusted;
    cluster->trusts_all = config.trusted.count == 0;
    if (config.infrastructure_path)
        return name_after_nodes(cluster, config.infrastructure_path, &options->nodes, error);
    if (options->nodes.count)
        return error_set(error, ERROR_INVALID, "--node needs --infra FILE");
    for (; cluster->name_count < (size_t)options->worker_count; cluster->name_count++)
        cluster->names[cluster->name_count] = arena_format(&cluster->paths, "w%zu", cluster->name_count + 1);
    return 0;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct options *options = parsed;
    struct cluster cluster = {.config_path = options->config_path,
                              .infrastructure_path = options->infrastructure_path,
                              .http = options->http,
                              .has_faces = options->has_faces,
                              .lock = -1};
    snprintf(cluster.slots, sizeof cluster.slots, "%d", (int)options->slots);
    int status = name_workers(&cluster, options, error);
    if (!status)
        status = make_folder(options->folder, &cluster.folder, error);
    if (!status)
        status = lock_folder(&cluster, error);
    if (!status && !(status = signals_catch(&cluster.signals, error))) {
        signals_catch_children();
        status = serve(&cluster, error);
    }
    if (cluster.lock >= 0)
        close(cluster.lock);
    arena_fini(&cluster.paths);
    free(cluster.folder);
    return status;
}

static const struct flag flags[] = {
    {.name = "dir",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, folder),
     .value = "DIR",
     .help = "Where it keeps its keys, history and logs (default: ~/.local/state/spate/up)"},
    {.name = "workers",
     .type = FLAG_NUMBER,
     .offset = offsetof(struct options, worker_count),
     .value = "N",
     .fallback = "3",
     .minimum = 0,
     .maximum = MAX_WORKERS,
     .help = "How many workers to start, without an infrastructure file"},
    {.name = "infra",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, infrastructure_path),
     .value = "FILE",
     .help = "An infrastructure file; a worker is started for each of its nodes"},
    {.name = "node",
     .type = FLAG_LIST,
     .offset = offsetof(struct options, nodes),
     .value = "NAME",
     .help = "Start only this node's worker; may be repeated"},
    SLOTS_FLAG(struct options, slots),
    {.name = "http",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, http),
     .value = "HOST:PORT",
     .help = "Where to serve the dashboard and the API (default: a free port of 127.0.0.1)"},
    {.name = "ndn",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, has_faces),
     .help = "Give each worker a face for named streams, on a free port of 127.0.0.1"},
    {.name = "config",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, config_path),
     .value = "FILE",
     .help = "The coordinator's YAML file; its `dir` and `listen` do not count here"},
    {0},
};

const struct command up_command = {
    .name = "up",
    .summary = "Run a cluster on this machine until Ctrl-C",
    .details =
        "The coordinator and each worker are processes of their own, on loopback. Your other commands\n"
        "find the cluster by themselves. DIR/admin.key appears once it is ready.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
