/* Not the loop's pool, whose few threads an outage would keep from all other work. */
#include "coordinator/vault/errands.h"

#include <pthread.h>
#include <sys/queue.h>

#include "engine/base/memory.h"

struct errand {
    TAILQ_ENTRY(errand) link;
    struct errands *errands;
    struct errand_order order;
    struct storage *storage;
    enum {
        ERRAND_WAITING,
        ERRAND_RUNNING,
        ERRAND_ENDED
    } state;
    bool is_held;
    pthread_t thread;
    bool has_thread;
    uv_async_t ending;
    struct error error;
};

struct errands {
    uv_loop_t *loop;
    void (*on_end)(void *context); /* NULL once it is closed */
    void *context;
    TAILQ_HEAD(, errand) queue; /* those that have not ended, oldest first */
    uint64_t busy_lanes[ERRANDS_MAX_RUNNING];
    size_t running_count;
};

struct errands *errands_new(uv_loop_t *loop, void (*on_end)(void *context), void *context)
{
    struct errands *errands = memory_new(1, sizeof *errands);
    *errands = (struct errands){.loop = loop, .on_end = on_end, .context = context};
    TAILQ_INIT(&errands->queue);
    return errands;
}

static void errand_free(struct errand *errand)
{
    errand->order.free_data(errand->order.data);
    storage_free(errand->storage);
    free(errand);
}

static void work(struct errand *errand)
{
    if (errand->order.work(errand->storage, errand->order.data, &errand->error) == 0)
        errand->error.code = ERROR_NONE;
}

static void *run(void *context)
{
    struct errand *errand = context;
    work(errand);
    uv_async_send(&errand->ending);
    return NULL;
}

static size_t find_busy(const struct errands *errands, uint64_t lane)
{
    size_t at = 0;
    while (at < errands->running_count && errands->busy_lanes[at] != lane)
        at++;
    return at;
}

static void start_next(struct errands *errands);

static void on_closed(uv_handle_t *handle)
{
    struct errand *errand = handle->data;
    struct errands *errands = errand->errands;
    ARRAY_REMOVE(errands->busy_lanes, errands->running_count, find_busy(errands, errand->order.lane));
    TAILQ_REMOVE(&errands->queue, errand, link);
    errand->state = ERRAND_ENDED;
    bool is_held = errand->is_held;
    if (errand->order.conclude)
        errand->order.conclude(errand->order.data, errand->error.code ? &errand->error : NULL);
    if (is_held)
        errands->on_end(errands->context);
    else
        errand_free(errand);
    start_next(errands);
    if (!errands->on_end && TAILQ_EMPTY(&errands->queue))
        free(errands);
}

static void on_ending(uv_async_t *ending)
{
    struct errand *errand = ending->data;
    if (errand->has_thread)
        pthread_join(errand->thread, NULL);
    uv_close((uv_handle_t *)ending, on_closed);
}

static void start(struct errand *errand)
{
    struct errands *errands = errand->errands;
    errand->state = ERRAND_RUNNING;
    errands->busy_lanes[errands->running_count++] = errand->order.lane;
    errand->ending.data = errand;
    uv_async_init(errands->loop, &errand->ending, on_ending);
    errand->has_thread = pthread_create(&errand->thread, NULL, run, errand) == 0;
    if (!errand->has_thread) {
        error_format(&errand->error, ERROR_FAILED, "the coordinator cannot start a thread");
        uv_async_send(&errand->ending);
    }
}

static void start_next(struct errands *errands)
{
    for (struct errand *errand = TAILQ_FIRST(&errands->queue);
         errand && errands->running_count < ERRANDS_MAX_RUNNING; errand = TAILQ_NEXT(errand, link)) {
        uint64_t lane = errand->order.lane;
        if (errand->state == ERRAND_WAITING &&
            (lane == 0 || find_busy(errands, lane) == errands->running_count))
            start(errand);
    }
}

struct errand *errand_send(struct errands *errands, const struct errand_order *order)
{
    struct errand *errand = memory_new(1, sizeof *errand);
    *errand = (struct errand){.errands = errands, .order = *order, .is_held = true};
    if (order->is_quick) {
        work(errand);
        errand->state = ERRAND_ENDED;
        return errand;
    }
    errand->storage = storage_new(&order->storage);
    TAILQ_INSERT_TAIL(&errands->queue, errand, link);
    start_next(errands);
    return errand;
}

void errand_detach(struct errand *errand)
{
    errand->is_held = false;
    if (errand->state == ERRAND_ENDED)
        errand_free(errand);
}

static void give_up(struct errand *errand)
{
    errand->order.conclude = NULL;
    if (errand->state != ERRAND_ENDED)
        storage_cancel(errand->storage);
}

void errand_release(struct errand *errand)
{
    if (!errand)
        return;
    give_up(errand);
    errand_detach(errand);
}

void errands_close(struct errands *errands)
{
    errands->on_end = NULL;
    for (struct errand *errand = TAILQ_FIRST(&errands->queue); errand; errand = TAILQ_NEXT(errand, link))
        give_up(errand);
    if (TAILQ_EMPTY(&errands->queue))
        free(errands);
}

bool errands_have_trouble(const struct errands *errands, uint64_t lane, struct error *trouble)
{
    /* One that waits for a thread waits for whatever holds the others up. */
    bool is_waiting = false;
    struct errand *errand;
    for (errand = TAILQ_FIRST(&errands->queue); errand && !is_waiting; errand = TAILQ_NEXT(errand, link)) {
        if (errand->order.lane == lane && errand->state == ERRAND_RUNNING)
            return storage_has_trouble(errand->storage, trouble);
        is_waiting = errand->order.lane == lane;
    }
    for (errand = TAILQ_FIRST(&errands->queue); errand && is_waiting; errand = TAILQ_NEXT(errand, link)) {
        if (errand->state == ERRAND_RUNNING && storage_has_trouble(errand->storage, trouble))
            return true;
    }
    return false;
}

void errands_lose_patience(struct errands *errands, uint64_t lane)
{
    for (struct errand *errand = TAILQ_FIRST(&errands->queue); errand; errand = TAILQ_NEXT(errand, link)) {
        if (errand->order.lane == lane && errand->order.storage.patience == STORAGE_ENDLESS)
            storage_cancel(errand->storage);
    }
}

bool errand_is_under_way(const struct errand *errand)
{
    return errand && errand->state != ERRAND_ENDED;
}

void *errand_data(const struct errand *errand)
{
    return errand->order.data;
}

int errand_status(const struct errand *errand, struct error *error)
{
    if (errand->error.code && error)
        *error = errand->error;
    return errand->error.code;
}
