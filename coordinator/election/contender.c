#include "coordinator/election/contender.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "coordinator/core/core.h"
#include "coordinator/election/charter.h"
#include "coordinator/election/election.h"
#include "coordinator/identity.h"
#include "coordinator/store/copy.h"
#include "coordinator/store/etcd/store.h"
#include "engine/base/file.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/storage/storage.h"

struct contender {
    const struct coordinator_config *config;
    char address[ADDRESS_TEXT_BYTES];
    int lock;
    bool is_founder;
    uv_async_t news;
    struct election *election;
    bool is_running;
    struct election_view seen;
    struct leadership leadership;    /* its term's number is 0 for a standby */
    struct coordinator *coordinator; /* or NULL */
    struct error failure;
};

static char *path_of(const struct contender *contender, const char *name)
{
    return string_format("%s/%s", contender->config->folder, name);
}

/* The old database must not be used again, as the cluster moves on without it. */
static int set_aside(const char *path, struct error *error)
{
    char *moved = string_format("%s.moved", path);
    int status = rename(path, moved) ? error_from_errno(error, "cannot rename %s", path)
                                     : file_sync_parent(moved, error);
    if (status == 0)
        log_line("The cluster's records have moved to etcd. What they were is in %s", moved);
    free(moved);
    return status;
}

static int copy_earlier_records(void *context, struct store *store, struct error *error)
{
    const struct contender *contender = context;
    char *path = path_of(contender, "spate.db");
    struct store *earlier;
    int status = sqlite_store_new(path, STORE_DEFAULT_LIMITS, &earlier, error);
    free(path);
    if (status != 0)
        return status;
    status = store_copy(earlier, store, true, error) ||
             core_import_boards(contender->config->folder, earlier, store, error);
    earlier->free(earlier);
    return status ? ERROR_FAILED : 0;
}

static int open_store(struct contender *contender, struct store **store, struct error *error)
{
    char *earlier = path_of(contender, "spate.db"), *logs = path_of(contender, COORDINATOR_LOG_DATABASE);
    struct etcd_store_config config = {
        .settings = &contender->config->etcd,
        .term = contender->leadership.term,
        .log_path = logs,
        .limits = ETCD_STORE_LIMITS,
        .may_found = contender->is_founder,
        .fill = access(earlier, F_OK) == 0 ? copy_earlier_records : NULL,
        .context = contender,
    };
    int status = etcd_store_new(&config, store, error);
    if (status == 0 && config.fill)
        status = set_aside(earlier, error);
    free(earlier);
    free(logs);
    return status;
}

static void step_down(struct contender *contender, bool rests)
{
    struct leadership *leadership = &contender->leadership;
    if (contender->coordinator)
        coordinator_stop(contender->coordinator);
    if (leadership->store)
        leadership->store->free(leadership->store);
    if (leadership->term.number)
        election_release(contender->election, leadership->term.number, rests);
    contender->coordinator = NULL;
    *leadership = (struct leadership){0};
}

static int take_office(struct contender *contender, const struct election_view *view, struct error *error)
{
    contender->leadership = (struct leadership){.term = view->term, .roster = view->roster};
    struct coordinator_config config = *contender->config;
    config.leadership = &contender->leadership;
    int status;
    if ((status = open_store(contender, &contender->leadership.store, error)) ||
        (status = coordinator_start(contender->news.loop, &config, &contender->coordinator, error)))
        return status;
    coordinator_announce(contender->coordinator, config.folder);
    log_line("This coordinator leads term %" PRIu64 ".", view->term.number);
    return 0;
}

static void try_to_lead(struct contender *contender, const struct election_view *view)
{
    struct error error;
    int status = take_office(contender, view, &error);
    if (status == ERROR_INVALID) {
        contender->failure = error;
        contender_stop(contender);
    } else if (status != 0) {
        log_line("This coordinator cannot lead: %s", error.message);
        step_down(contender, true); /* which gives the others their turn */
    }
}

static void follow_roster(struct contender *contender, const struct roster *roster)
{
    if (contender->coordinator)
        coordinator_set_roster(contender->coordinator, roster);
    struct error error;
    if (identity_list_coordinators(contender->config->folder, roster, &error))
        log_line("%s", error.message);
}

static void on_news(uv_async_t *news)
{
    struct contender *contender = CONTAINER_OF(news, struct contender, news);
    struct election_view view;
    election_view(contender->election, &view);
    if (view.term.number != contender->leadership.term.number)
        step_down(contender, false);
    if (!roster_equals(&view.roster, &contender->seen.roster))
        follow_roster(contender, &view.roster);
    if (*view.leader && strcmp(view.leader, contender->address) != 0 &&
        strcmp(view.leader, contender->seen.leader) != 0)
        log_line("This coordinator stands by. The leader is at %s.", view.leader);
    contender->seen = view;
    if (view.term.number && !contender->coordinator)
        try_to_lead(contender, &view);
}

static void on_change(void *context)
{
    uv_async_send(&((struct contender *)context)->news);
}

static int check_config(const struct coordinator_config *config, struct error *error)
{
    if (!config->storage)
        return error_set(error, ERROR_INVALID,
                         "--etcd needs --storage, since a standby must reach the leader's checkpoints");
    /* Before it enters the charter. */
    if (storage_check_address(config->storage, error))
        return ERROR_INVALID;
    if (!storage_is_s3(config->storage) && access(config->storage, F_OK) != 0)
        return error_set(error, ERROR_INVALID, "cannot use the storage %s: %m", config->storage);
    return http_is_off(&config->http) || http_check_settings(&config->http, error) == 0 ? 0 : ERROR_INVALID;
}

int contender_new(const struct coordinator_config *config, struct contender **result, struct error *error)
{
    struct contender *contender = memory_new(1, sizeof *contender);
    contender->config = config;
    contender->lock = -1;
    int status;
    if ((status = check_config(config, error)) ||
        (status = coordinator_fixed_address(config, contender->address, error)) ||
        (status = folder_make(config->folder, 0700, error)) ||
        (status = folder_lock(config->folder, "coordinator", &contender->lock, error)) ||
        (status = charter_join(config, contender->address, &contender->is_founder, error)))
        contender_free(contender, NULL);
    else
        *result = contender;
    return status;
}

int contender_start(struct contender *contender, uv_loop_t *loop, struct error *error)
{
    uv_async_init(loop, &contender->news, on_news);
    struct election_config config = {&contender->config->etcd, contender->address, contender, on_change};
    int status = election_start(&config, &contender->election, error);
    contender->is_running = status == 0;
    if (status != 0)
        uv_close((uv_handle_t *)&contender->news, NULL);
    return status;
}

void contender_stop(struct contender *contender)
{
    if (!contender->is_running)
        return;
    contender->is_running = false;
    step_down(contender, false);
    election_stop(contender->election);
    uv_close((uv_handle_t *)&contender->news, NULL);
}

int contender_free(struct contender *contender, struct error *error)
{
    int status = contender->failure.code;
    if (status != 0 && error)
        *error = contender->failure;
    election_free(contender->election);
    if (contender->lock >= 0)
        close(contender->lock);
    free(contender);
    return status;
}
