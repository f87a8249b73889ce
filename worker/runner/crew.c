#include "worker/runner/crew.h"

#include <pthread.h>

/* Neither is set for a task that has retired. What is still sent to one is only credit, and is dropped. */
struct address {
    struct task_thread *thread;
    struct peer *peer;
    uint32_t stage;
};

struct member {
    uint32_t task, stage;
    struct task_thread *thread;
};

struct crew {
    const struct plan *plan;
    const char *worker;
    struct transport *transport;
    const struct snapshot_key *snapshot_key;
    struct thread_handler handler;
    struct member *members;
    uint32_t member_count;
    struct tap *taps; /* they outlast tasks that retire */

    pthread_rwlock_t lock; /* tasks read the directory as they send; only the loop writes it */
    struct address *directory;
    uint32_t directory_size;
};

struct crew *crew_new(const struct plan *plan, const char *worker, struct transport *transport,
                      const struct snapshot_key *snapshot_key, const struct thread_handler *handler)
{
    struct crew *crew = memory_new(1, sizeof *crew);
    *crew = (struct crew){.plan = plan,
                          .worker = worker,
                          .transport = transport,
                          .snapshot_key = snapshot_key,
                          .handler = *handler,
                          .taps = taps_new(plan->operator_count)};
    /* The size of a compressed frame tells whoever watches the link how alike its values are. */
    if (transport && graph_has_protected_stage(plan->graph))
        transport_forbid_compression(transport);
    /* By default a stream of readers would starve the loop. */
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&crew->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return crew;
}

void crew_free(struct crew *crew)
{
    for (uint32_t i = 0; i < crew->member_count; i++)
        task_thread_free(crew->members[i].thread);
    taps_free(crew->taps, crew->plan->operator_count);
    pthread_rwlock_destroy(&crew->lock);
    free(crew->members);
    free(crew->directory);
    free(crew);
}

static struct address address_of(const struct crew *crew, uint32_t task)
{
    return task < crew->directory_size ? crew->directory[task] : (struct address){0};
}

/* ---- On the tasks' threads ---- */

static void send_message(void *context, struct message *message)
{
    struct crew *crew = context;
    struct error error;
    int status = 0;
    pthread_rwlock_rdlock(&crew->lock);
    struct address address = address_of(crew, message->to_task);
    if (address.thread) {
        task_thread_post(address.thread, message);
    } else {
        status = address.peer ? peer_send(address.peer, address.stage, message, &error) : 0;
        message_free(message);
    }
    pthread_rwlock_unlock(&crew->lock);
    if (status)
        crew->handler.fail(crew->handler.context, SPATE__FROM_RUNNER__FAILURE__KIND__LINK, &error);
}

/* ---- On the loop ---- */

static struct task_thread *find_thread(const struct crew *crew, uint32_t task)
{
    for (uint32_t i = 0; i < crew->member_count; i++) {
        if (crew->members[i].task == task)
            return crew->members[i].thread;
    }
    return NULL;
}

static int add_new_tasks(struct crew *crew, const Spate__Layout *layout, const struct snapshot *snapshot,
                         struct error *error)
{
    struct thread_handler handler = crew->handler;
    handler.send = send_message;
    handler.send_context = crew;
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        if (strcmp(place->worker, crew->worker) != 0 || find_thread(crew, place->task))
            continue;
        const struct plan *plan = crew->plan;
        if (plan->graph->stages[place->stage]->is_protected && !crew->snapshot_key)
            return error_set(error, ERROR_FAILED, "'%s' is protected, and worker '%s' has no --snapshot-key",
                             plan->operators[plan->stages[place->stage].operators[0]].name, crew->worker);
        struct member member = {.task = place->task, .stage = place->stage};
        struct task_config config = {.plan = plan,
                                     .layout = layout,
                                     .place = place,
                                     .snapshot = snapshot,
                                     .snapshot_key = crew->snapshot_key,
                                     .taps = crew->taps};
        if (task_thread_new(config, &handler, &member.thread, error))
            return ERROR_FAILED;
        *ARRAY_PUSH(crew->members, crew->member_count) = member;
    }
    return 0;
}

static int write_directory(struct crew *crew, const Spate__Layout *layout, struct error *error)
{
    for (size_t i = 0; i < layout->n_tasks; i++)
        crew->directory_size = MAX_OF(crew->directory_size, layout->tasks[i]->task + 1);
    free(crew->directory);
    crew->directory = memory_new(crew->directory_size, sizeof *crew->directory);
    for (size_t i = 0; i < layout->n_tasks; i++) {
        const Spate__TaskPlace *place = layout->tasks[i];
        struct address *address = &crew->directory[place->task];
        address->stage = place->stage;
        if (strcmp(place->worker, crew->worker) == 0)
            address->thread = find_thread(crew, place->task);
        else if (!crew->transport || !(address->peer = transport_find_peer(crew->transport, place->worker)))
            return error_set(error, ERROR_FAILED, "there is no way to reach worker '%s'", place->worker);
    }
    return 0;
}

static void forget_peers(struct crew *crew)
{
    for (uint32_t task = 0; task < crew->directory_size; task++)
        crew->directory[task].peer = NULL;
}

int crew_apply_layout(struct crew *crew, const Spate__Layout *layout, const struct snapshot *snapshot,
                      struct error *error)
{
    if (add_new_tasks(crew, layout, snapshot, error))
        return ERROR_FAILED;
    pthread_rwlock_wrlock(&crew->lock);
    int status = crew->transport ? transport_set_peers(crew->transport, layout, error) : 0;
    if (status == 0)
        status = write_directory(crew, layout, error);
    else /* nothing more may be sent, since it could take the wrong lane or reach a peer that was freed */
        forget_peers(crew);
    pthread_rwlock_unlock(&crew->lock);
    return status;
}

int crew_start(struct crew *crew, struct error *error)
{
    for (uint32_t i = 0; i < crew->member_count; i++) {
        if (task_thread_start(crew->members[i].thread, error))
            return ERROR_FAILED;
    }
    return 0;
}

void crew_stop(struct crew *crew)
{
    for (uint32_t i = 0; i < crew->member_count; i++)
        task_thread_stop(crew->members[i].thread);
}

bool crew_has_ended(const struct crew *crew)
{
    for (uint32_t i = 0; i < crew->member_count; i++) {
        if (!task_thread_has_ended(crew->members[i].thread))
            return false;
    }
    return true;
}

void crew_reap(struct crew *crew)
{
    for (uint32_t i = crew->member_count; i-- > 0;) {
        struct member member = crew->members[i];
        if (address_of(crew, member.task).thread || !task_thread_has_ended(member.thread))
            continue;
        task_thread_free(member.thread);
        ARRAY_REMOVE(crew->members, crew->member_count, i);
    }
}

void crew_post(struct crew *crew, struct message *message)
{
    struct task_thread *thread = address_of(crew, message->to_task).thread;
    if (thread)
        task_thread_post(thread, message);
    else
        message_free(message);
}

void crew_post_from_peer(struct crew *crew, const struct peer *sender, struct message *message)
{
    if (address_of(crew, message->from_task).peer == sender)
        crew_post(crew, message);
    else
        message_free(message);
}

void crew_add_state_bytes(struct crew *crew, uint64_t *by_operator)
{
    struct arena arena = {0};
    for (const struct member *member = crew->members; member < crew->members + crew->member_count; member++) {
        const Spate__TaskMetrics *metrics = task_thread_describe(member->thread, &arena);
        for (size_t i = 0; i < metrics->n_operators; i++)
            by_operator[crew->plan->stages[member->stage].operators[i]] += metrics->operators[i]->state_bytes;
    }
    arena_fini(&arena);
}

static Spate__TaskMetrics *describe_member(struct crew *crew, const struct member *member,
                                           struct arena *arena)
{
    Spate__TaskMetrics *metrics = task_thread_describe(member->thread, arena);
    const struct plan_operator *head = &crew->plan->operators[crew->plan->stages[member->stage].operators[0]];
    if (head->is_protected && crew->handler.discretion)
        discretion_conceal_hot_keys(crew->handler.discretion, head->name, metrics->spread, arena);
    for (size_t i = 0; metrics->spread && i < metrics->spread->n_hot_keys; i++) {
        char text[ERROR_MESSAGE_BYTES];
        snprintf(text, sizeof text, "%s", metrics->spread->hot_keys[i]->text);
        plan_hide_secrets(crew->plan, text, sizeof text);
        metrics->spread->hot_keys[i]->text = arena_text(arena, text);
    }
    return metrics;
}

void crew_describe(struct crew *crew, uint32_t task, struct arena *arena, Spate__FromRunner__Metrics *metrics)
{
    metrics->tasks = arena_new(arena, crew->member_count, sizeof *metrics->tasks);
    for (uint32_t i = 0; i < crew->member_count; i++) {
        if (task == CREW_ALL_TASKS || task == crew->members[i].task)
            metrics->tasks[metrics->n_tasks++] = describe_member(crew, &crew->members[i], arena);
    }
}

struct tap *crew_tap(struct crew *crew, uint32_t operator_index)
{
    return operator_index < crew->plan->operator_count ? &crew->taps[operator_index] : NULL;
}
