#include "worker/runner/answer.h"

#include <pthread.h>
#include <sys/queue.h>

#include "engine/base/memory.h"
#include "engine/base/pool.h"
#include "engine/net/socket.h"

struct parcel {
    STAILQ_ENTRY(parcel) link;
    zmq_msg_t frame;
};

STAILQ_HEAD(parcels, parcel);

struct answer {
    void *socket;
    uv_async_t *waker;
    zmq_msg_t route; /* empty before the first greeting */
    struct parcels due;

    pthread_mutex_t lock;
    struct parcels posted;
};

struct answer *answer_new(void *socket, uv_async_t *waker)
{
    struct answer *answer = memory_new(1, sizeof *answer);
    answer->socket = socket;
    answer->waker = waker;
    zmq_msg_init(&answer->route);
    STAILQ_INIT(&answer->due);
    STAILQ_INIT(&answer->posted);
    pthread_mutex_init(&answer->lock, NULL);
    return answer;
}

static void drop_first(struct answer *answer)
{
    struct parcel *first = STAILQ_FIRST(&answer->due);
    STAILQ_REMOVE_HEAD(&answer->due, link);
    zmq_msg_close(&first->frame);
    pool_return(first);
}

void answer_free(struct answer *answer)
{
    if (!answer)
        return;
    STAILQ_CONCAT(&answer->due, &answer->posted);
    while (!STAILQ_EMPTY(&answer->due))
        drop_first(answer);
    pthread_mutex_destroy(&answer->lock);
    zmq_msg_close(&answer->route);
    free(answer);
}

void answer_post(struct answer *answer, zmq_msg_t *frame)
{
    struct parcel *parcel = pool_take(sizeof *parcel);
    zmq_msg_init(&parcel->frame);
    zmq_msg_move(&parcel->frame, frame);
    pthread_mutex_lock(&answer->lock);
    STAILQ_INSERT_TAIL(&answer->posted, parcel, link);
    pthread_mutex_unlock(&answer->lock);
    uv_async_send(answer->waker);
}

static bool send_back(struct answer *answer, zmq_msg_t *frame)
{
    size_t route_size = zmq_msg_size(&answer->route);
    if (route_size == 0 ||
        !socket_send(answer->socket, zmq_msg_data(&answer->route), route_size, ZMQ_SNDMORE))
        return false;
    while (zmq_msg_send(frame, answer->socket, ZMQ_DONTWAIT) < 0 && zmq_errno() == EINTR)
        continue;
    return true;
}

void answer_flush(struct answer *answer)
{
    pthread_mutex_lock(&answer->lock);
    STAILQ_CONCAT(&answer->due, &answer->posted);
    pthread_mutex_unlock(&answer->lock);
    while (!STAILQ_EMPTY(&answer->due) && send_back(answer, &STAILQ_FIRST(&answer->due)->frame))
        drop_first(answer);
}

void answer_take_greeting(struct answer *answer, zmq_msg_t *route, zmq_msg_t *greeting)
{
    zmq_msg_move(&answer->route, route);
    send_back(answer, greeting);
    answer_flush(answer);
}
