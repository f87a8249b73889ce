/* The computations that are under way, and their cached results. Equal calls share one, which ends when the
 * last who waits for it has gone. */
#include "worker/node/computation.h"

enum {
    READS_OF_TURN = 256
};

static const struct computation_function *const functions[] = {
    [BUILTIN_ORIGIN] = &origin_function,   [BUILTIN_DISTANCE] = &distance_function,
    [BUILTIN_AVERAGE] = &average_function, [BUILTIN_TOGETHER] = &together_function,
    [BUILTIN_NONE] = &lua_function,
};

/* Results for a caller who has signed are kept apart, since they may be private. Returns where the call
 * begins.
 */
static size_t append_key(const struct station *station, const struct formula *call,
                         const struct ndn_key *principal, struct buffer *key)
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

static struct computation *find_computation(const struct station *station, const struct buffer *key)
{
    struct table_item *item = item_table_find(&station->computation_table, buffer_view(key));
    return item ? CONTAINER_OF(item, struct computation, item) : NULL;
}

static void computation_free(struct computation *computation)
{
    if (computation->function && computation->function->release)
        computation->function->release(computation);
    ring_leave(&computation->turn.link);
    demand_fini(computation->station, &computation->demand);
    answer_fini(&computation->answer);
    buffer_fini(&computation->key);
    arena_fini(&computation->arena);
    arena_fini(&computation->asked_arena);
    free(computation);
}

static void conclude(struct computation *computation)
{
    struct station *station = computation->station;
    const struct answer *answer = &computation->answer;
    if (!answer->refusal && computation->epoch == station->epoch)
        cache_put(&station->results, buffer_view(&computation->key), buffer_view(&answer->text), NEVER_NS);
    station->counters.computations += !answer->refusal || answer->refusal == REFUSAL_FAILED;
    for (struct ring *link; (link = ring_take(&computation->demands));) {
        struct demand *demand = CONTAINER_OF(link, struct demand, link);
        demand->computation = NULL;
        answer_set(&demand->answer, answer->refusal, buffer_view(&answer->text));
        demand_finish(station, demand);
    }
    item_table_remove(&station->computation_table, &computation->item);
    computation_free(computation);
}

static enum progress settle_arguments(struct computation *computation)
{
    for (; computation->settled_count < computation->call.count; computation->settled_count++) {
        struct formula *argument = &computation->call.arguments[computation->settled_count];
        if (argument->kind != FORMULA_CALL || formula_is_stream(argument))
            continue;
        spate_string value;
        enum progress progress = computation_value(computation, argument, &value);
        if (progress != PROGRESS_READY)
            return progress;
        *argument = (struct formula){.kind = FORMULA_VALUE,
                                     .text = arena_string(&computation->arena, value.data, value.size)};
    }
    struct error error;
    if (formula_check_arguments(&computation->call, &error))
        return computation_fail(computation, "%s", error.message);
    computation->function = functions[computation->call.builtin];
    computation->state = arena_new(&computation->arena, 1, computation->function->state_size);
    return PROGRESS_READY;
}

static void take_turn(struct station *station, struct chore *turn)
{
    (void)station;
    struct computation *computation = CONTAINER_OF(turn, struct computation, turn);
    computation->reads_left = READS_OF_TURN;
    enum progress progress = computation->function ? PROGRESS_READY : settle_arguments(computation);
    if (progress == PROGRESS_READY)
        progress = computation->function->step(computation);
    if (progress != PROGRESS_WAITING)
        conclude(computation);
}

static void attach(struct computation *computation, struct demand *demand)
{
    demand->computation = computation;
    ring_append(&computation->demands, &demand->link);
}

static bool waits_for(const struct computation *computation, const struct demand *demand)
{
    while (computation && &computation->demand != demand)
        computation = computation->demand.computation;
    return computation != NULL;
}

bool computations_join(struct station *station, struct demand *demand)
{
    struct buffer key = {0};
    spate_string value;
    append_key(station, demand->formula, demand->rights.principal, &key);
    bool is_cached = cache_get(&station->results, buffer_view(&key), 0, &value);
    struct computation *computation = is_cached ? NULL : find_computation(station, &key);
    buffer_fini(&key);
    if (is_cached)
        answer_set(&demand->answer, REFUSAL_NONE, value);
    else if (waits_for(computation, demand))
        answer_refuse(&demand->answer, REFUSAL_FAILED, "%s asks for its own result", demand->formula->text);
    else if (computation)
        attach(computation, demand);
    if (!demand->computation && (is_cached || computation))
        demand_finish(station, demand);
    return is_cached || computation;
}

static struct computation *computation_new(struct station *station, const struct demand *demand)
{
    struct computation *computation = memory_new(1, sizeof *computation);
    computation->station = station;
    computation->epoch = station->epoch;
    computation->owner_size =
        append_key(station, demand->formula, demand->rights.principal, &computation->key);
    if (demand->rights.principal) {
        computation->principal = *demand->rights.principal;
        computation->rights.principal = &computation->principal;
    }
    ring_init(&computation->demands);
    chore_init(&computation->turn, take_turn);
    demand_init(&computation->demand, &computation->turn);
    return computation;
}

void computations_start(struct station *station, struct demand *demand)
{
    if (station->computation_table.count >= station->most_computations) {
        answer_refuse(&demand->answer, REFUSAL_BUSY, "%s computes no more than %zu calls at once",
                      station->worker, station->most_computations);
        demand_finish(station, demand);
        return;
    }
    struct computation *computation = computation_new(station, demand);
    struct error error;
    spate_string text = {computation->key.data + computation->owner_size,
                         computation->key.size - computation->owner_size};
    if (formula_parse(text, NULL, &computation->arena, &computation->call,
                      &error)) { /* an element's number made it too long */
        answer_refuse(&demand->answer, REFUSAL_INVALID, "%s", error.message);
        demand_finish(station, demand);
        computation_free(computation);
        return;
    }
    computation->rights.function = computation->call.text;
    item_table_add(&station->computation_table, &computation->item, buffer_view(&computation->key));
    attach(computation, demand);
    agenda_add(station, &computation->turn);
}

void computations_leave(struct station *station, struct demand *demand)
{
    struct computation *computation = demand->computation;
    demand->computation = NULL;
    ring_leave(&demand->link);
    if (ring_is_empty(&computation->demands)) {
        item_table_remove(&station->computation_table, &computation->item);
        computation_free(computation);
    }
}

bool computation_is_under_way(const struct computation *computation, const struct formula *call)
{
    struct buffer key = {0};
    append_key(computation->station, call, computation->rights.principal, &key);
    bool is_under_way = find_computation(computation->station, &key) != NULL;
    buffer_fini(&key);
    return is_under_way;
}

/* No call begins with a zero byte, so these meet no result. */
static struct buffer memo_key(const struct computation *computation, uint32_t count, uint64_t label)
{
    struct buffer key = {0};
    buffer_append(&key, computation->key.data, computation->owner_size);
    buffer_append_byte(&key, '\0');
    buffer_append(&key, &label, sizeof label);
    buffer_append_text(&key, computation->call.text);
    for (uint32_t i = 0; i < count; i++) {
        buffer_append_byte(&key, ',');
        formula_print(&computation->call.arguments[i], &key);
    }
    return key;
}

void computation_remember(struct computation *computation, uint32_t count, uint64_t label, const void *bytes,
                          size_t size)
{
    struct buffer key = memo_key(computation, count, label);
    if (computation->epoch == computation->station->epoch)
        cache_put(&computation->station->results, buffer_view(&key), spate_bytes(bytes, size), NEVER_NS);
    buffer_fini(&key);
}

bool computation_recall(struct computation *computation, uint32_t count, uint64_t label, void *bytes,
                        size_t size)
{
    struct buffer key = memo_key(computation, count, label);
    spate_string memo;
    bool is_there =
        cache_get(&computation->station->results, buffer_view(&key), 0, &memo) && memo.size == size;
    if (is_there)
        memcpy(bytes, memo.data, size);
    buffer_fini(&key);
    return is_there;
}
