/* When to start a worker and when to release one. A provisioned worker is a member with a mark, which is
 * stored before anything is started and removed after it has been released. */
#include <inttypes.h>
#include <stdio.h>

#include "coordinator/core/fleet.h"
#include "engine/base/random.h"
#include "engine/base/units.h"

enum {
    MAX_RELEASE_TRIES = 3,
    MAX_BACKOFF_DOUBLINGS = 5
};

static const struct provision_settings *settings_of(const struct core *core)
{
    return core->config.provisioner->settings;
}

static int64_t backoff_ns(const struct core *core, uint32_t failures)
{
    return settings_of(core)->backoff_ns << MIN_OF(failures - 1, MAX_BACKOFF_DOUBLINGS);
}

/* Tells the topologies that have asked for the worker that was starting. */
static void end_start(struct core *core, const char *kind, const char *reason)
{
    core->provisioning.starting = NULL;
    core_note(core, "%s", reason);
    for (size_t i = 0; i < core->topologies.count; i++) {
        struct topology *topology = core->topologies.entries[i].item;
        if (topology->awaits_worker)
            room_record(topology, kind, reason);
        topology->awaits_worker = false;
    }
}

static void fail_start(struct core *core, const char *name, const char *cause)
{
    struct provisioning *state = &core->provisioning;
    int64_t wait_ns = backoff_ns(core, ++state->failures);
    state->retry_ns = core->now.steady_ns + wait_ns;
    error_format(&state->failure, ERROR_FAILED, "worker %s did not start, so none is tried for %s: %s", name,
                 format_duration(wait_ns).text, cause);
    /* The command may have made half a machine. */
    if (state->starting)
        state->starting->lease = (struct lease){.is_ending = true};
    end_start(core, "provision-failed", state->failure.message);
}

static int64_t count_provisioned(const struct core *core)
{
    int64_t count = 0;
    for (size_t i = 0; i < core->members.count; i++)
        count += ((const struct member *)core->members.entries[i].item)->is_provisioned;
    return count;
}

static void start(struct topology *topology, const char *why)
{
    struct core *core = topology->core;
    struct provisioner *provisioner = core->config.provisioner;
    char name[MEMBER_NAME_BYTES], key[CURVE_KEY_TEXT_BYTES];
    snprintf(name, sizeof name, "%s-%08" PRIx32, settings_of(core)->prefix,
             (uint32_t)random_next(&core->random));
    char *reason = string_format("starting worker %s, number %" PRId64 " of at most %" PRId64 ": %s", name,
                                 count_provisioned(core) + 1, settings_of(core)->max_workers, why);
    if (!topology->id)
        core_note(core, "topology %s: %s", topology->graph->name, reason);
    room_record(topology, "provision", reason);
    free(reason);
    topology->awaits_worker = true;

    struct error error;
    struct store_member member = {name, ROLE_WORKER, key, .is_provisioned = true};
    if (provisioner->make_key(provisioner, name, key, &error) != 0 ||
        members_add(core, &member, &error) != 0) {
        provisioner->forget(provisioner, name);
        fail_start(core, name, error.message);
        return;
    }
    core->provisioning.starting = index_find(&core->members, key);
    if (provisioner->run(provisioner, PROVISION_START, name, &error) != 0)
        fail_start(core, name, error.message);
}

/* A job that waits asks several times a second, and one event is enough. */
static void refuse(struct topology *topology, const struct error *reason)
{
    const struct core *core = topology->core;
    if (core->now.steady_ns < topology->next_refusal_ns)
        return;
    topology->next_refusal_ns = core->now.steady_ns + 60 * SECOND_NS;
    if (!topology->id)
        core_note(topology->core, "topology %s: %s", topology->graph->name, reason->message);
    room_record(topology, "provision-refused", reason->message);
}

bool provisioning_ask(struct topology *topology, struct error *reason)
{
    struct core *core = topology->core;
    struct provisioning *state = &core->provisioning;
    bool is_at_limit = !state->starting && count_provisioned(core) >= settings_of(core)->max_workers;
    if (!state->starting && !is_at_limit && core->now.steady_ns >= state->retry_ns)
        start(topology, reason->message);
    if (state->starting) {
        topology->awaits_worker = true;
        error_append(reason, "; worker %s is being started", state->starting->name);
        return true;
    }
    if (core->now.steady_ns < state->retry_ns)
        error_append(reason, "; %s", state->failure.message);
    else
        error_append(reason, "; provisioning is at its max_workers of %" PRId64,
                     settings_of(core)->max_workers);
    refuse(topology, reason);
    return false;
}

void provisioning_take_join(struct core *core, struct worker_link *worker)
{
    struct member *member = worker->member;
    if (member == core->provisioning.starting) {
        char *reason =
            string_format("worker %s has joined after %s, with %u slots and %u cores", worker->name,
                          format_duration_rounded(core->now.steady_ns - member->lease.since_ns).text,
                          worker->slots, worker->cores);
        core->provisioning.failures = 0;
        end_start(core, "provision", reason);
        free(reason);
    }
    member->lease.since_ns = core->now.steady_ns;
}

void provisioning_forget(struct core *core, const struct member *member)
{
    if (!member->is_provisioned || !core->config.provisioner)
        return;
    if (member == core->provisioning.starting)
        fail_start(core, member->name, "its key was revoked");
    core->config.provisioner->forget(core->config.provisioner, member->name);
}

/* Frees the member, unless it is to be tried again. */
static void end_release(struct core *core, struct member *member, const char *problem)
{
    struct lease *lease = &member->lease;
    lease->is_command_running = false;
    lease->due_ns = core->now.steady_ns + backoff_ns(core, lease->tries);
    if (problem) {
        bool gives_up = lease->tries >= MAX_RELEASE_TRIES;
        core_note(core, "cannot release worker %s (try %u of %d): %s%s", member->name, lease->tries,
                  MAX_RELEASE_TRIES, problem, gives_up ? "; end its machine by hand" : "");
        if (!gives_up)
            return;
    }
    struct error error;
    if (core->store->remove_member(core->store, member->name, &error) != 0) {
        core_note(core, "cannot revoke the key of %s: %s", member->name, error.message);
        return;
    }
    core_note(core, "released worker %s, and revoked its key", member->name);
    members_drop(core, member);
}

void core_command_ended(struct core *core, struct core_time now, enum provision_command command,
                        const char *name, const struct error *error)
{
    core->now = now;
    struct member *member = members_find(core, name);
    if (!member)
        return;
    if (command == PROVISION_RELEASE)
        end_release(core, member, error ? error->message : NULL);
    else if (error && member == core->provisioning.starting)
        fail_start(core, name, error->message);
}

static void advance_release(struct core *core, struct member *member)
{
    struct lease *lease = &member->lease;
    if (core->now.steady_ns < lease->due_ns)
        return;
    if (lease->is_command_running) {
        end_release(core, member, "the command has not ended within the timeout");
        return;
    }
    lease->tries++;
    lease->is_command_running = true;
    lease->due_ns = core->now.steady_ns + settings_of(core)->timeout_ns;
    struct error error;
    if (core->config.provisioner->run(core->config.provisioner, PROVISION_RELEASE, member->name, &error) != 0)
        end_release(core, member, error.message);
}

/* The other tasks of a lost worker can start elsewhere. */
static bool has_needed_files(const struct core *core, const char *name)
{
    for (size_t i = 0; i < core->topologies.count; i++) {
        const struct topology *topology = core->topologies.entries[i].item;
        for (uint32_t stage = 0; stage < topology->graph->n_stages; stage++)
            if (topology->graph->stages[stage]->is_pinned && job_task_count(topology->job, name, stage) > 0)
                return true;
    }
    return false;
}

/* A submission that waits for more workers counts on those that it has got so far. */
static bool is_in_use(const struct core *core, const struct member *member, const struct worker_link *worker)
{
    if (!worker || !worker->is_live)
        return (worker && worker->runner_count > 0) || has_needed_files(core, member->name);
    for (size_t i = 0; i < worker->standing_count; i++) {
        const struct topology *topology = worker->standings[i].topology;
        if (topology->awaits_worker && !topology->is_launched)
            return true;
    }
    return worker->runner_count > 0 || placement_usage(worker).tasks > 0;
}

static void watch(struct core *core, struct member *member)
{
    const struct worker_link *worker = index_find(&core->workers, member->name);
    bool is_live = worker && worker->is_live;
    int64_t limit_ns = is_live ? settings_of(core)->idle_ns : settings_of(core)->timeout_ns;
    if (is_in_use(core, member, worker) || is_live != member->lease.was_live)
        member->lease.since_ns = core->now.steady_ns;
    member->lease.was_live = is_live;
    if (core->now.steady_ns - member->lease.since_ns < limit_ns)
        return;
    struct error reason;
    if (member == core->provisioning.starting) {
        error_format(&reason, ERROR_FAILED, "it has not joined within %s", format_duration(limit_ns).text);
        fail_start(core, member->name, reason.message);
        return;
    }
    error_format(&reason, ERROR_FAILED, "releasing worker %s, which has been %s for %s", member->name,
                 is_live ? "inactive" : "lost", format_duration(limit_ns).text);
    core_note(core, "%s", reason.message);
    for (size_t i = 0; is_live && i < worker->standing_count; i++) {
        if (worker->standings[i].was_chosen)
            room_record(worker->standings[i].topology, "release", reason.message);
    }
    member->lease.is_ending = true;
}

void provisioning_tick(struct core *core)
{
    /* From the end, since a release removes its member. */
    for (size_t i = core->config.provisioner ? core->members.count : 0; i-- > 0;) {
        struct member *member = core->members.entries[i].item;
        if (member->is_provisioned && !member->lease.is_ending)
            watch(core, member);
        if (member->lease.is_ending)
            advance_release(core, member);
    }
}
