/* `submit --replace`. The new version waits as the running one's successor until it is known to have workers
 * and to fit the state. Then the old one stops at a checkpoint, which is kept as a savepoint, and the new one
 * takes over its id, its log and the calls that wait on it. If that does not start, the old one follows it
 * the same way.
 */
#include "coordinator/core/fleet.h"
#include "coordinator/core/shelving.h"

/* No call has it, as they count from 1. */
#define REPLACE_TICKET UINT64_MAX

void fallback_fini(struct fallback *fallback)
{
    protobuf_free(fallback->source);
    protobuf_free(fallback->graph);
    checkpoint_free(fallback->checkpoint);
    free(fallback->savepoint);
    *fallback = (struct fallback){0};
}

void replace_take_answer(struct topology *topology, uint64_t ticket, const struct error *error)
{
    if (ticket != REPLACE_TICKET || !topology->successor)
        return;
    topology->successor->replacement = REPLACEMENT_HAS_STATE;
    if (error)
        topology->successor->failure = *error;
}

/* The state tells which operators have any, so a job that has no checkpoint yet is asked for one. */
static int ask_for_state(struct topology *successor, struct error *error)
{
    struct job *job = successor->predecessor->job;
    if (job_checkpoint(job) || job_state(job) != JOB_RUNNING) {
        successor->replacement = REPLACEMENT_HAS_STATE;
        return 0;
    }
    successor->replacement = REPLACEMENT_AWAITING_STATE;
    return job_take_checkpoint(job, successor->core->now.steady_ns, REPLACE_TICKET, error);
}

static int fit_state(struct topology *successor, const Spate__Checkpoint *saved, struct error *error)
{
    return saved && !successor->origin.is_given ? origin_adapt(successor, saved, error) : 0;
}

/* Once the old version has stopped, a full disk would let neither version start. Shared storage was tried
 * when the new one was submitted, and is waited for. */
static int try_savepoint(const struct topology *old, struct error *error)
{
    if (!job_checkpoint(old->job) || vault_is_shared(old->core->vault))
        return 0;
    char *path;
    struct errand *errand = savepoint_begin(old, STORAGE_BRIEF);
    int status = savepoint_conclude(&errand, &path, error);
    if (path)
        vault_discard(old->core->vault, old->id, path);
    free(path);
    return status;
}

/* A dry run provisions nothing. */
static bool awaits_room(struct topology *successor, int *status, struct error *error)
{
    if (successor->origin.is_dry_run) {
        *status = standings_check(successor, error);
        return false;
    }
    enum room room = room_seek_start(successor, error);
    *status = room == ROOM_NONE ? (int)error->code : 0;
    return room == ROOM_COMING;
}

bool replace_advance(struct topology *successor)
{
    if (!origin_advance(successor))
        return false;
    if (successor->origin.is_sought)
        return true;
    struct job *job = successor->predecessor->job;
    struct error error;
    int status = 0;
    if (successor->replacement == REPLACEMENT_PROBING && standings_are_settled(successor) &&
        !awaits_room(successor, &status, &error) && status == 0)
        status = ask_for_state(successor, &error);
    if (status == 0 && successor->replacement != REPLACEMENT_HAS_STATE)
        return true;
    if (status == 0 && (status = successor->failure.code))
        error = successor->failure;
    if (status != 0 || (status = fit_state(successor, job_checkpoint(job), &error)) ||
        successor->origin.is_dry_run || (status = try_savepoint(successor->predecessor, &error))) {
        topology_withdraw(successor, status ? &error : NULL);
        return false;
    }
    successor->replacement = REPLACEMENT_STOPPING;
    job_stop(job, successor->core->now.steady_ns);
    return true;
}

/* Until its shelf is stocked, the heir would pass for a version that goes on from what is there. So it is
 * only noted in the ended job's record, with all that the next coordinator needs to stock the shelf itself.
 */
static int record_handover(const struct topology *heir, struct error *error)
{
    struct store *store = heir->core->store;
    struct store_submission stored;
    if (store->read_submission(store, heir->id, &stored, error))
        return ERROR_FAILED;
    Spate__Handover handover = SPATE__HANDOVER__INIT;
    handover.source = heir->source;
    handover.graph = heir->graph;
    handover.checkpoint = heir->origin.checkpoint;
    handover.folder = heir->origin.folder;
    handover.is_savepoint = heir->origin.is_savepoint;
    handover.last_attempt = heir->origin.last_attempt;
    handover.may_go_back = heir->fallback.graph != NULL;
    handover.old_checkpoint = heir->fallback.checkpoint;
    handover.old_savepoint = heir->fallback.savepoint;
    int status = 0;
    if (stored.record) { /* a job that could not be placed has left none */
        Spate__JobRecord record = *stored.record;
        record.handover = &handover;
        status = store->save_job(store, heir->id, &record, true, error);
    }
    store_submission_fini(&stored);
    return status;
}

int replace_commit(struct topology *topology, struct error *error)
{
    struct store *store = topology->core->store;
    if (topology->is_taking_over &&
        store->replace_submission(store, topology->id, topology->source, topology->graph, error))
        return ERROR_FAILED;
    topology->is_taking_over = false;
    return 0;
}

int replace_take_up(struct core *core, uint64_t id, const struct store_submission *stored,
                    struct error *error)
{
    const Spate__Handover *handover = stored->record->handover;
    struct topology *heir;
    if (topology_add(core, protobuf_copy(&handover->source->base), protobuf_copy(&handover->graph->base),
                     handover->graph->name, &heir, error))
        return ERROR_FAILED;
    heir->id = id;
    heir->is_taking_over = true;
    heir->origin = (struct origin){.checkpoint = checkpoint_copy(handover->checkpoint),
                                   .folder = handover->folder ? string_copy(handover->folder) : NULL,
                                   .is_savepoint = handover->is_savepoint,
                                   .last_attempt = handover->last_attempt,
                                   .is_submitted = handover->may_go_back};
    if (handover->may_go_back)
        heir->fallback =
            (struct fallback){protobuf_copy(&stored->source->base), protobuf_copy(&stored->graph->base),
                              checkpoint_copy(handover->old_checkpoint),
                              handover->old_savepoint ? string_copy(handover->old_savepoint) : NULL};
    return 0;
}

/* Frees the old one. */
static void hand_over(struct topology *old, struct topology *heir, const char *reason)
{
    struct core *core = old->core;
    heir->id = old->id;
    heir->predecessor = NULL;
    heir->is_taking_over = true;
    heir->origin.last_attempt = MAX_OF(job_attempt(old->job), old->origin.last_attempt + 1);
    for (struct call *call; (call = call_waiting_on(TAILQ_FIRST(&core->waiting), old));)
        call->topology = heir;
    vault_abandon_uploads(core->vault, old->id);
    topology_remove(old);
    index_remove(&core->topologies, heir->key);
    heir->key[strlen(heir->graph->name)] = '\0';
    index_add(&core->topologies, heir->key, heir);

    reports_record_event(core, heir->id, heir->key, &(struct job_event){.kind = "replace", .reason = reason});
    if (!heir->failure.code && record_handover(heir, &heir->failure) == 0)
        topology_settle(heir);
    else
        replace_or_finish(heir);
}

static void succeed(struct topology *old)
{
    struct topology *heir = old->successor;
    const Spate__Checkpoint *saved = job_checkpoint(old->job);
    if (saved && !old->errand)
        old->errand = savepoint_begin(old, STORAGE_ENDLESS);
    if (errand_is_under_way(old->errand))
        return;
    struct fallback *fallback = &heir->fallback;
    *fallback = (struct fallback){protobuf_copy(&old->source->base), protobuf_copy(&old->graph->base),
                                  checkpoint_copy(saved), NULL};
    /* Without a savepoint nothing is copied over the old shelf, so there is still a way back. */
    if (saved && savepoint_conclude(&old->errand, &fallback->savepoint, &heir->failure) == 0 &&
        fit_state(heir, saved, &heir->failure) == 0 && !heir->origin.is_given) {
        heir->origin.folder = string_copy(fallback->savepoint);
        /* If rows were processed after the checkpoint, their output must be undone, as in recovery. */
        heir->origin.is_savepoint = job_ended_at_checkpoint(old->job);
    }
    char *reason = fallback->savepoint
                       ? string_format("a new version goes on from the savepoint %s", fallback->savepoint)
                       : string_copy("a new version takes over");
    hand_over(old, heir, reason);
    free(reason);
}

struct error replace_describe_retreat(const struct topology *old)
{
    struct error error = old->submit_failure;
    error_prefix(&error, "the old version of '%s' goes on, as the new one did not start", old->graph->name);
    return error;
}

static int go_back(struct topology *failed, const struct error *failure)
{
    struct fallback fallback = failed->fallback;
    failed->fallback = (struct fallback){0};
    struct topology *heir;
    char *key = string_format("%s" SUCCESSOR_MARK, failed->graph->name);
    int status = topology_add(failed->core, fallback.source, fallback.graph, key, &heir, NULL);
    free(key);
    if (status != 0) {
        fallback_fini(&(struct fallback){.checkpoint = fallback.checkpoint, .savepoint = fallback.savepoint});
        return status;
    }
    heir->origin.checkpoint = fallback.checkpoint;
    heir->origin.folder = fallback.savepoint;
    heir->submit_failure = *failure;
    struct error reason = replace_describe_retreat(heir);
    hand_over(failed, heir, reason.message);
    return 0;
}

void replace_or_finish(struct topology *topology)
{
    const struct error *failure = topology->failure.code ? &topology->failure : job_failure(topology->job);
    if (topology->successor && topology->successor->replacement == REPLACEMENT_STOPPING &&
        !topology->failure.code)
        succeed(topology);
    else if (!failure || topology->has_run || !topology->fallback.graph || go_back(topology, failure) != 0)
        topology_finish(topology);
}
