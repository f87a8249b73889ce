#include "coordinator/election/election.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "coordinator/etcd/gateway.h"
#include "coordinator/etcd/messages.h"
#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

#define PULSE_KEY "pulse" /* "TERM SECONDS": for how long after it the leader may act */

enum {
    POLL_MS = 150,
    ROUNDS_PER_LEASE = 8,
    TRIES_PER_LEASE = 4,
    MARGINS_PER_LEASE = 6 /* one is left unused, for clocks that differ in speed and acts under way */
};

/* The order of the operations in survey(). */
enum {
    SURVEY_LEADER,
    SURVEY_PULSE,
    SURVEY_ROSTER
};

struct election {
    struct election_config config;
    int64_t lease_ns;
    pthread_t thread;

    /* The thread's own. */
    struct gateway *gateway;
    int64_t pulse_revision;
    int64_t quiet_from_ns; /* when the writer of that pulse has surely stopped acting */
    int64_t seen_term, first_pulse_due_ns;
    int64_t compact_due_ns, compact_revision;
    bool is_enrolled;
    int64_t complaint_due_ns;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t term;
    int64_t deadline_ns; /* 0 once the term is over */
    bool is_released, rests, is_ending;
    char leader[ADDRESS_TEXT_BYTES];
    struct roster roster;
};

/* This clock also runs while the machine is suspended. */
static int64_t now_ns(void)
{
    return clock_read_ns(CLOCK_BOOTTIME);
}

/* ---- What other threads share ---- */

static void end_term_locked(struct election *election, uint64_t term, const char *reason)
{
    if (election->term != term || election->deadline_ns == 0)
        return;
    election->deadline_ns = 0;
    if (reason)
        log_line("This coordinator no longer leads term %" PRIu64 ": %s", term, reason);
    pthread_cond_signal(&election->changed);
    election->config.on_change(election->config.context);
}

static bool holds_locked(struct election *election, uint64_t term)
{
    if (now_ns() >= election->deadline_ns)
        end_term_locked(election, term, "it could not renew its lease in time");
    return election->term == term && election->deadline_ns != 0;
}

static bool holds(void *context, uint64_t term)
{
    struct election *election = context;
    pthread_mutex_lock(&election->mutex);
    bool result = holds_locked(election, term);
    pthread_mutex_unlock(&election->mutex);
    return result;
}

static void give_up(void *context, uint64_t term, const char *reason)
{
    struct election *election = context;
    pthread_mutex_lock(&election->mutex);
    end_term_locked(election, term, reason);
    pthread_mutex_unlock(&election->mutex);
}

void election_view(struct election *election, struct election_view *view)
{
    pthread_mutex_lock(&election->mutex);
    view->term = (struct term){0, election, holds, give_up};
    if (holds_locked(election, election->term)) {
        view->term.number = election->term;
        election->is_released = false;
    }
    memcpy(view->leader, election->leader, sizeof view->leader);
    view->roster = election->roster;
    pthread_mutex_unlock(&election->mutex);
}

void election_release(struct election *election, uint64_t term, bool rests)
{
    pthread_mutex_lock(&election->mutex);
    end_term_locked(election, term, NULL);
    election->is_released = true;
    election->rests = rests;
    pthread_cond_signal(&election->changed);
    pthread_mutex_unlock(&election->mutex);
}

/* May return early. Returns whether the election goes on. */
static bool pause_for(struct election *election, int64_t duration_ns)
{
    int64_t until_ns = clock_steady_ns() + MAX_OF(duration_ns, 0);
    struct timespec until = {until_ns / SECOND_NS, until_ns % SECOND_NS};
    pthread_mutex_lock(&election->mutex);
    if (!election->is_ending)
        pthread_cond_timedwait(&election->changed, &election->mutex, &until);
    bool goes_on = !election->is_ending;
    pthread_mutex_unlock(&election->mutex);
    return goes_on;
}

static void publish_roster(struct election *election, const json_t *entries, const char *leader)
{
    struct roster roster = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        etcd_key_of(election->config.etcd, json_array_get(entries, i), &key);
        roster_add(&roster, buffer_text(&key) + MIN_OF(key.size, strlen(ETCD_ROSTER_PREFIX)));
    }
    buffer_fini(&key);
    pthread_mutex_lock(&election->mutex);
    bool differs = !roster_equals(&roster, &election->roster) || strcmp(leader, election->leader) != 0;
    election->roster = roster;
    snprintf(election->leader, sizeof election->leader, "%s", leader);
    pthread_mutex_unlock(&election->mutex);
    if (differs)
        election->config.on_change(election->config.context);
}

/* ---- Calls to etcd ---- */

/* Takes the request. Returns the answer, or NULL. */
static json_t *call(struct election *election, const char *method, json_t *request)
{
    json_t *answer;
    struct error error;
    int64_t timeout_ms = election->lease_ns / TRIES_PER_LEASE / MILLISECOND_NS;
    if (gateway_call(election->gateway, method, request, timeout_ms, &answer, &error) != 0 &&
        now_ns() >= election->complaint_due_ns) {
        log_line("%s", error.message);
        election->complaint_due_ns = now_ns() + 10 * SECOND_NS;
    }
    json_decref(request);
    return answer;
}

static json_t *get_roster(const struct election *election)
{
    return etcd_get_range(election->config.etcd, ETCD_ROSTER_PREFIX, ETCD_ROSTER_END, ROSTER_MAX_ADDRESSES,
                          true);
}

static json_t *survey(const struct election *election)
{
    const struct etcd_settings *etcd = election->config.etcd;
    return json_pack("[ooo]", etcd_get(etcd, ETCD_LEADER_KEY), etcd_get(etcd, PULSE_KEY),
                     get_roster(election));
}

static void take_survey(struct election *election, const json_t *answer)
{
    struct buffer value = {0};
    const json_t *pulse = etcd_first_entry(answer, SURVEY_PULSE);
    if (etcd_number(pulse, "mod_revision") != election->pulse_revision) {
        const char *length = strchr(etcd_value_of(pulse, &value), ' ');
        int64_t length_s = length ? strtoll(length, NULL, 10) : 0;
        election->pulse_revision = etcd_number(pulse, "mod_revision");
        election->quiet_from_ns = now_ns() + CLAMP(length_s, 0, ETCD_MAX_LEASE_S) * SECOND_NS;
    }
    publish_roster(election, etcd_entries(answer, SURVEY_ROSTER),
                   etcd_value_of(etcd_first_entry(answer, SURVEY_LEADER), &value));
    buffer_fini(&value);
}

static void enroll(struct election *election)
{
    char *key = string_format(ETCD_ROSTER_PREFIX "%s", election->config.address);
    json_t *put = json_pack("[o]", etcd_put(election->config.etcd, key, "", 0, 0));
    json_t *answer = call(election, "kv/txn", etcd_transaction(NULL, put, NULL));
    election->is_enrolled = answer != NULL;
    json_decref(answer);
    free(key);
}

/* etcd renews all leases when it changes its own leader, as it may when the same machine had ours. So do not
 * wait for the lease of one whose pulse has stopped. */
static bool unseat_if_silent(struct election *election, int64_t term)
{
    if (term != election->seen_term) {
        election->seen_term = term;
        election->first_pulse_due_ns = now_ns() + election->lease_ns;
    }
    if (now_ns() < MAX_OF(election->quiet_from_ns, election->first_pulse_due_ns))
        return false;
    const struct etcd_settings *etcd = election->config.etcd;
    json_t *unchanged = json_pack("[oo]", etcd_created_at(etcd, ETCD_LEADER_KEY, term),
                                  etcd_changed_at(etcd, PULSE_KEY, election->pulse_revision));
    json_t *answer =
        call(election, "kv/txn",
             etcd_transaction(unchanged, json_pack("[o]", etcd_delete(etcd, ETCD_LEADER_KEY)), NULL));
    bool is_unseated = etcd_has_succeeded(answer);
    json_decref(answer);
    return is_unseated;
}

static bool is_seat_free(struct election *election)
{
    json_t *answer = call(election, "kv/txn", etcd_transaction(NULL, survey(election), NULL));
    if (answer)
        take_survey(election, answer);
    int64_t term = etcd_number(etcd_first_entry(answer, SURVEY_LEADER), "create_revision");
    bool is_free = answer && (term == 0 || unseat_if_silent(election, term));
    json_decref(answer);
    return is_free;
}

static bool grant(struct election *election, int64_t lease)
{
    json_t *answer = call(election, "lease/grant",
                          json_pack("{so so}", "ID", etcd_from_number(lease), "TTL",
                                    etcd_from_number(election->lease_ns / SECOND_NS)));
    json_decref(answer);
    return answer != NULL;
}

static void revoke_lease(struct election *election, int64_t lease)
{
    json_decref(call(election, "lease/revoke", json_pack("{so}", "ID", etcd_from_number(lease))));
}

/* Returns the term that it has won, or 0. */
static uint64_t campaign(struct election *election, int64_t lease)
{
    const struct etcd_settings *etcd = election->config.etcd;
    const char *address = election->config.address;
    json_t *then = survey(election);
    json_array_append_new(then, etcd_put(etcd, ETCD_LEADER_KEY, address, strlen(address), lease));
    json_t *answer =
        call(election, "kv/txn",
             etcd_transaction(json_pack("[o]", etcd_created_at(etcd, ETCD_LEADER_KEY, 0)), then, NULL));
    uint64_t term = etcd_has_succeeded(answer) ? (uint64_t)etcd_revision(answer) : 0;
    if (term)
        take_survey(election, answer);
    json_decref(answer);
    return term;
}

enum outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_HELD,
    OUTCOME_LOST
};

static enum outcome keep_alive(struct election *election, int64_t lease)
{
    json_t *answer = call(election, "lease/keepalive", json_pack("{so}", "ID", etcd_from_number(lease)));
    enum outcome outcome = !answer                          ? OUTCOME_UNKNOWN
                           : etcd_number(answer, "TTL") > 0 ? OUTCOME_HELD
                                                            : OUTCOME_LOST;
    json_decref(answer);
    return outcome;
}

/* A member of etcd that is cut off may still renew a lease, but it cannot commit this. */
static enum outcome write_pulse(struct election *election, uint64_t term, int64_t length_ns,
                                int64_t *revision)
{
    const struct etcd_settings *etcd = election->config.etcd;
    char *pulse = string_format("%" PRIu64 " %" PRId64, term, length_ns / SECOND_NS);
    json_t *then =
        json_pack("[oo]", get_roster(election), etcd_put(etcd, PULSE_KEY, pulse, strlen(pulse), 0));
    if (length_ns == 0)
        json_array_append_new(then, etcd_delete(etcd, ETCD_LEADER_KEY));
    json_t *fence = json_pack("[o]", etcd_created_at(etcd, ETCD_LEADER_KEY, (int64_t)term));
    json_t *answer = call(election, "kv/txn", etcd_transaction(fence, then, NULL));
    enum outcome outcome = !answer                      ? OUTCOME_UNKNOWN
                           : etcd_has_succeeded(answer) ? OUTCOME_HELD
                                                        : OUTCOME_LOST;
    if (outcome == OUTCOME_HELD)
        publish_roster(election, etcd_entries(answer, 0), length_ns ? election->config.address : "");
    *revision = etcd_revision(answer);
    json_decref(answer);
    free(pulse);
    return outcome;
}

/* etcd keeps every old value until it is told not to. This keeps those of one to two intervals. */
static void compact(struct election *election, int64_t revision)
{
    const struct etcd_settings *etcd = election->config.etcd;
    if (etcd->keeps_history || now_ns() < election->compact_due_ns)
        return;
    if (election->compact_revision) {
        int64_t complaint_due_ns = election->complaint_due_ns;
        election->complaint_due_ns = NEVER_NS; /* someone else may have gone further already */
        json_decref(call(election, "kv/compaction",
                         json_pack("{so}", "revision", etcd_from_number(election->compact_revision))));
        election->complaint_due_ns = complaint_due_ns;
    }
    election->compact_revision = revision;
    election->compact_due_ns =
        now_ns() + (etcd->compact_ns ? etcd->compact_ns : ETCD_DEFAULT_COMPACT_S * SECOND_NS);
}

/* ---- A term ---- */

/* Begins the term, or extends it unless it has lapsed. */
static void extend(struct election *election, uint64_t term, int64_t renewed_ns)
{
    pthread_mutex_lock(&election->mutex);
    bool begins = election->term != term;
    if (begins || holds_locked(election, term)) {
        election->term = term;
        election->deadline_ns = renewed_ns + election->lease_ns - election->lease_ns / MARGINS_PER_LEASE;
    }
    pthread_mutex_unlock(&election->mutex);
    if (begins)
        election->config.on_change(election->config.context);
}

/* Returns whether the seat is still ours. */
static bool await_quiet(struct election *election, int64_t lease)
{
    while (now_ns() < election->quiet_from_ns) {
        int64_t round_ns = election->lease_ns / ROUNDS_PER_LEASE,
                left_ns = election->quiet_from_ns - now_ns();
        if (!pause_for(election, MIN_OF(left_ns, round_ns)) || keep_alive(election, lease) == OUTCOME_LOST)
            return false;
    }
    return true;
}

static void lead(struct election *election, uint64_t term, int64_t lease)
{
    int64_t give_up_ns = now_ns() + election->lease_ns; /* unless a first round has succeeded by then */
    for (bool has_begun = false; has_begun ? holds(election, term) : now_ns() < give_up_ns;) {
        int64_t begun_ns = now_ns(), revision = 0, pause_ns = POLL_MS * MILLISECOND_NS;
        enum outcome outcome = keep_alive(election, lease);
        if (outcome == OUTCOME_HELD)
            outcome = write_pulse(election, term, election->lease_ns, &revision);
        if (outcome == OUTCOME_LOST) {
            give_up(election, term, "its lease has expired or was revoked");
            return;
        }
        if (outcome == OUTCOME_HELD) {
            extend(election, term, begun_ns);
            has_begun = true;
            compact(election, revision);
            pause_ns = election->lease_ns / ROUNDS_PER_LEASE;
        }
        if (!pause_for(election, begun_ns + pause_ns - now_ns()))
            return;
    }
}

/* Returns whether to rest. */
static bool await_release(struct election *election, uint64_t term)
{
    pthread_mutex_lock(&election->mutex);
    end_term_locked(election, term, NULL);
    while (!election->is_released)
        pthread_cond_wait(&election->changed, &election->mutex);
    bool rests = election->rests;
    election->rests = false;
    pthread_mutex_unlock(&election->mutex);
    return rests;
}

static void stand(struct election *election)
{
    int64_t lease = (int64_t)(entropy_next() >> 1) | 1, revision;
    if (!grant(election, lease))
        return;
    uint64_t term = campaign(election, lease);
    bool rests = false;
    /* Without the wait, our pulse must not replace that of a leader that may still act. */
    if (term && await_quiet(election, lease)) {
        lead(election, term, lease);
        rests = await_release(election, term);
        write_pulse(election, term, 0, &revision);
    }
    revoke_lease(election, lease);
    for (int64_t until_ns = now_ns() + election->lease_ns;
         rests && now_ns() < until_ns && pause_for(election, until_ns - now_ns());)
        continue;
}

static void *run(void *context)
{
    struct election *election = context;
    do {
        if (!election->is_enrolled)
            enroll(election);
        if (election->is_enrolled && is_seat_free(election))
            stand(election);
    } while (pause_for(election, POLL_MS * MILLISECOND_NS));
    return NULL;
}

static void release_memory(struct election *election)
{
    gateway_free(election->gateway);
    pthread_cond_destroy(&election->changed);
    pthread_mutex_destroy(&election->mutex);
    free(election);
}

int election_start(const struct election_config *config, struct election **result, struct error *error)
{
    struct election *election = memory_new(1, sizeof *election);
    election->config = *config;
    election->lease_ns = config->etcd->lease_ns ? config->etcd->lease_ns : ETCD_DEFAULT_LEASE_S * SECOND_NS;
    election->is_released = true;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&election->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&election->mutex, NULL);
    int status = gateway_new(config->etcd, &election->gateway, error);
    if (status == 0 && pthread_create(&election->thread, NULL, run, election) != 0)
        status = error_set(error, ERROR_FAILED, "cannot start a thread for the election");
    if (status != 0)
        release_memory(election);
    else
        *result = election;
    return status;
}

void election_stop(struct election *election)
{
    pthread_mutex_lock(&election->mutex);
    election->is_ending = true;
    pthread_cond_signal(&election->changed);
    pthread_mutex_unlock(&election->mutex);
    pthread_join(election->thread, NULL);
}

void election_free(struct election *election)
{
    if (election)
        release_memory(election);
}
