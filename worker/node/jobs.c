/* The computations that are under way, and their cached results. Equal calls share one, which ends when the
 * last who waits for it has gone. */
#include "worker/node/job.h"

enum {
    READS_OF_TURN = 256
};

static const struct job_function *const functions[] = {
    [BUILTIN_ORIGIN] = &origin_function,     [BUILTIN_DISTANCE] = &distance_function,
    [BUILTIN_AVERAGE] = &average_function,   [BUILTIN_TOGETHER] = &together_function,
    [BUILTIN_NONE] = &lua_function,
};

/* Results for a caller who has signed are kept apart, since they may be private. Returns where the call begins.
 */
static size_t append_key(const struct station *station, const struct formula *call, const struct ndn_key *principal,
                         struct buffer *key)
{
    buffer_append_byte(key, (char)(principal != NULL));
    if (principal)
        buffer_append(key, principal, sizeof *principal);
    struct code_hash hash = library_hash(station, call);
    buffer_append_text(key, hash.text);
    size_t owner_size = key->size;
    formula_print(call, key);
    return owner_size;
}

static struct job *find_job(const struct station *station, const struct buffer *key)
{
    struct table_item *item = item_table_find(&station->job_table, buffer_view(key));
    return item ? CONTAINER_OF(item, struct job, item) : NULL;
}

static void job_free(struct job *job)
{
    if (job->function && job->function->release)
        job->function->release(job);
    ring_leave(&job->turn.link);
    demand_fini(job->station, &job->demand);
    answer_fini(&job->answer);
    buffer_fini(&job->key);
    arena_fini(&job->arena);
    arena_fini(&job->asked_arena);
    free(job);
}

static void conclude(struct job *job)
{
    struct station *station = job->station;
    const struct answer *answer = &job->answer;
    if (!answer->refusal && job->epoch == station->epoch)
        cache_put(&station->results, buffer_view(&job->key), buffer_view(&answer->text), NEVER_NS);
    station->counters.computations += !answer->refusal || answer->refusal == REFUSAL_FAILED;
    for (struct ring *link; (link = ring_take(&job->demands));) {
        struct demand *demand = CONTAINER_OF(link, struct demand, link);
        demand->job = NULL;
        answer_set(&demand->answer, answer->refusal, buffer_view(&answer->text));
        demand_finish(station, demand);
    }
    item_table_remove(&station->job_table, &job->item);
    job_free(job);
}

static enum progress settle_arguments(struct job *job)
{
    for (; job->settled_count < job->call.count; job->settled_count++) {
        struct formula *argument = &job->call.arguments[job->settled_count];
        if (argument->kind != FORMULA_CALL || formula_is_stream(argument))
            continue;
        spate_string value;
        enum progress progress = job_value(job, argument, &value);
        if (progress != PROGRESS_READY)
            return progress;
        *argument = (struct formula){.kind = FORMULA_VALUE, .text = arena_string(&job->arena, value.data, value.size)};
    }
    struct error error;
    if (formula_check_arguments(&job->call, &error))
        return job_fail(job, "%s", error.message);
    job->function = functions[job->call.builtin];
    job->state = arena_new(&job->arena, 1, job->function->state_size);
    return PROGRESS_READY;
}

static void take_turn(struct station *station, struct chore *turn)
{
    (void)station;
    struct job *job = CONTAINER_OF(turn, struct job, turn);
    job->reads_left = READS_OF_TURN;
    enum progress progress = job->function ? PROGRESS_READY : settle_arguments(job);
    if (progress == PROGRESS_READY)
        progress = job->function->step(job);
    if (progress != PROGRESS_WAITING)
        conclude(job);
}

static void attach(struct job *job, struct demand *demand)
{
    demand->job = job;
    ring_append(&job->demands, &demand->link);
}

static bool waits_for(const struct job *job, const struct demand *demand)
{
    while (job && &job->demand != demand)
        job = job->demand.job;
    return job != NULL;
}

bool jobs_join(struct station *station, struct demand *demand)
{
    struct buffer key = {0};
    spate_string value;
    append_key(station, demand->formula, demand->rights.principal, &key);
    bool is_cached = cache_get(&station->results, buffer_view(&key), 0, &value);
    struct job *job = is_cached ? NULL : find_job(station, &key);
    buffer_fini(&key);
    if (is_cached)
        answer_set(&demand->answer, REFUSAL_NONE, value);
    else if (waits_for(job, demand))
        answer_refuse(&demand->answer, REFUSAL_FAILED, "%s asks for its own result", demand->formula->text);
    else if (job)
        attach(job, demand);
    if (!demand->job && (is_cached || job))
        demand_finish(station, demand);
    return is_cached || job;
}

static struct job *job_new(struct station *station, const struct demand *demand)
{
    struct job *job = memory_new(1, sizeof *job);
    job->station = station;
    job->epoch = station->epoch;
    job->owner_size = append_key(station, demand->formula, demand->rights.principal, &job->key);
    if (demand->rights.principal) {
        job->principal = *demand->rights.principal;
        job->rights.principal = &job->principal;
    }
    ring_init(&job->demands);
    chore_init(&job->turn, take_turn);
    demand_init(&job->demand, &job->turn);
    return job;
}

void jobs_start(struct station *station, struct demand *demand)
{
    if (station->job_table.count >= station->most_jobs) {
        answer_refuse(&demand->answer, REFUSAL_BUSY, "%s computes no more than %zu calls at once", station->worker,
                      station->most_jobs);
        demand_finish(station, demand);
        return;
    }
    struct job *job = job_new(station, demand);
    struct error error;
    spate_string text = {job->key.data + job->owner_size, job->key.size - job->owner_size};
    if (formula_parse(text, NULL, &job->arena, &job->call, &error)) { /* an element's number made it too long */
        answer_refuse(&demand->answer, REFUSAL_INVALID, "%s", error.message);
        demand_finish(station, demand);
        job_free(job);
        return;
    }
    job->rights.function = job->call.text;
    item_table_add(&station->job_table, &job->item, buffer_view(&job->key));
    attach(job, demand);
    agenda_add(station, &job->turn);
}

void jobs_leave(struct station *station, struct demand *demand)
{
    struct job *job = demand->job;
    demand->job = NULL;
    ring_leave(&demand->link);
    if (ring_is_empty(&job->demands)) {
        item_table_remove(&station->job_table, &job->item);
        job_free(job);
    }
}

bool job_is_under_way(const struct job *job, const struct formula *call)
{
    struct buffer key = {0};
    append_key(job->station, call, job->rights.principal, &key);
    bool is_under_way = find_job(job->station, &key) != NULL;
    buffer_fini(&key);
    return is_under_way;
}

/* No call begins with a zero byte, so these meet no result. */
static struct buffer memo_key(const struct job *job, uint32_t count, uint64_t label)
{
    struct buffer key = {0};
    buffer_append(&key, job->key.data, job->owner_size);
    buffer_append_byte(&key, '\0');
    buffer_append(&key, &label, sizeof label);
    buffer_append_text(&key, job->call.text);
    for (uint32_t i = 0; i < count; i++) {
        buffer_append_byte(&key, ',');
        formula_print(&job->call.arguments[i], &key);
    }
    return key;
}

void job_remember(struct job *job, uint32_t count, uint64_t label, const void *bytes, size_t size)
{
    struct buffer key = memo_key(job, count, label);
    if (job->epoch == job->station->epoch)
        cache_put(&job->station->results, buffer_view(&key), spate_bytes(bytes, size), NEVER_NS);
    buffer_fini(&key);
}

bool job_recall(struct job *job, uint32_t count, uint64_t label, void *bytes, size_t size)
{
    struct buffer key = memo_key(job, count, label);
    spate_string memo;
    bool is_there = cache_get(&job->station->results, buffer_view(&key), 0, &memo) && memo.size == size;
    if (is_there)
        memcpy(bytes, memo.data, size);
    buffer_fini(&key);
    return is_there;
}
