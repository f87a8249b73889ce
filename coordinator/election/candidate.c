#include "coordinator/election/candidate.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "coordinator/election/charter.h"
#include "coordinator/election/election.h"
#include "coordinator/identity.h"
#include "coordinator/store/etcd/store.h"
#include "engine/base/file.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

struct candidate {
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

static char *path_of(const struct candidate *candidate, const char *name)
{
    return string_format("%s/%s", candidate->config->folder, name);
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

static int open_store(struct candidate *candidate, struct store **store, struct error *error)
{
    char *earlier = path_of(candidate, "spate.db"), *logs = path_of(candidate, COORDINATOR_LOG_DATABASE);
    struct etcd_store_config config = {&candidate->config->etcd, candidate->leadership.term, logs,
                                       ETCD_STORE_LIMITS, .may_found = candidate->is_founder};
    int status = access(earlier, F_OK) == 0
                     ? sqlite_store_new(earlier, STORE_DEFAULT_LIMITS, &config.founding, error)
                     : 0;
    if (status == 0)
        status = etcd_store_new(&config, store, error);
    if (config.founding) {
        config.founding->free(config.founding);
        if (status == 0)
            status = set_aside(earlier, error);
    }
    free(earlier);
    free(logs);
    return status;
}

static void step_down(struct candidate *candidate, bool rests)
{
    struct leadership *leadership = &candidate->leadership;
    if (candidate->coordinator)
        coordinator_stop(candidate->coordinator);
    if (leadership->store)
        leadership->store->free(leadership->store);
    if (leadership->term.number)
        election_release(candidate->election, leadership->term.number, rests);
    candidate->coordinator = NULL;
    *leadership = (struct leadership){0};
}

static int take_office(struct candidate *candidate, const struct election_view *view, struct error *error)
{
    candidate->leadership = (struct leadership){.term = view->term, .roster = view->roster};
    struct coordinator_config config = *candidate->config;
    config.leadership = &candidate->leadership;
    int status;
    if ((status = open_store(candidate, &candidate->leadership.store, error)) ||
        (status = coordinator_start(candidate->news.loop, &config, &candidate->coordinator, error)))
        return status;
    coordinator_announce(candidate->coordinator, config.folder);
    log_line("This coordinator leads term %" PRIu64 ".", view->term.number);
    return 0;
}

static void try_to_lead(struct candidate *candidate, const struct election_view *view)
{
    struct error error;
    int status = take_office(candidate, view, &error);
    if (status == ERROR_INVALID) {
        candidate->failure = error;
        candidate_stop(candidate);
    } else if (status != 0) {
        log_line("This coordinator cannot lead: %s", error.message);
        step_down(candidate, true); /* which gives the others their turn */
    }
}

static void follow_roster(struct candidate *candidate, const struct roster *roster)
{
    if (candidate->coordinator)
        coordinator_set_roster(candidate->coordinator, roster);
    struct error error;
    if (identity_list_coordinators(candidate->config->folder, roster, &error))
        log_line("%s", error.message);
}

static void on_news(uv_async_t *news)
{
    struct candidate *candidate = CONTAINER_OF(news, struct candidate, news);
    struct election_view view;
    election_view(candidate->election, &view);
    if (view.term.number != candidate->leadership.term.number)
        step_down(candidate, false);
    if (!roster_equals(&view.roster, &candidate->seen.roster))
        follow_roster(candidate, &view.roster);
    if (*view.leader && strcmp(view.leader, candidate->address) != 0 &&
        strcmp(view.leader, candidate->seen.leader) != 0)
        log_line("This coordinator stands by. The leader is at %s.", view.leader);
    candidate->seen = view;
    if (view.term.number && !candidate->coordinator)
        try_to_lead(candidate, &view);
}

static void on_change(void *context)
{
    uv_async_send(&((struct candidate *)context)->news);
}

static int check_config(const struct coordinator_config *config, struct error *error)
{
    if (!config->storage)
        return error_set(error, ERROR_INVALID,
                         "--etcd needs --storage, since a standby must reach the leader's checkpoints");
    return http_is_off(&config->http) || http_check_settings(&config->http, error) == 0 ? 0 : ERROR_INVALID;
}

int candidate_new(const struct coordinator_config *config, struct candidate **result, struct error *error)
{
    struct candidate *candidate = memory_new(1, sizeof *candidate);
    candidate->config = config;
    candidate->lock = -1;
    int status;
    if ((status = check_config(config, error)) ||
        (status = coordinator_fixed_address(config, candidate->address, error)) ||
        (status = folder_make(config->folder, 0700, error)) ||
        (status = folder_lock(config->folder, "coordinator", &candidate->lock, error)) ||
        (status = charter_join(config, candidate->address, &candidate->is_founder, error)))
        candidate_free(candidate, NULL);
    else
        *result = candidate;
    return status;
}

int candidate_start(struct candidate *candidate, uv_loop_t *loop, struct error *error)
{
    uv_async_init(loop, &candidate->news, on_news);
    struct election_config config = {&candidate->config->etcd, candidate->address, candidate, on_change};
    int status = election_start(&config, &candidate->election, error);
    candidate->is_running = status == 0;
    if (status != 0)
        uv_close((uv_handle_t *)&candidate->news, NULL);
    return status;
}

void candidate_stop(struct candidate *candidate)
{
    if (!candidate->is_running)
        return;
    candidate->is_running = false;
    step_down(candidate, false);
    election_stop(candidate->election);
    uv_close((uv_handle_t *)&candidate->news, NULL);
}

int candidate_free(struct candidate *candidate, struct error *error)
{
    int status = candidate->failure.code;
    if (status != 0 && error)
        *error = candidate->failure;
    election_free(candidate->election);
    if (candidate->lock >= 0)
        close(candidate->lock);
    free(candidate);
    return status;
}
