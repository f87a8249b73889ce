#include "engine/task/message.h"

#include "engine/base/pool.h"
#include "engine/base/protobuf.h"

struct message *message_new(const struct message *content)
{
    struct message *message = pool_take(sizeof *message);
    *message = *content;
    message->next = NULL;
    return message;
}

void message_free(struct message *message)
{
    if (!message)
        return;
    spate_batch_unref(message->batch);
    buffer_fini(&message->bytes);
    if (message->order) {
        free(message->order->step.groups);
        protobuf_free(message->order->set);
    }
    free(message->order);
    pool_return(message);
}

void queue_push(struct message_queue *queue, struct message *message)
{
    message->next = NULL;
    if (queue->last)
        queue->last->next = message;
    else
        queue->first = message;
    queue->last = message;
}

struct message *queue_pop(struct message_queue *queue)
{
    struct message *message = queue->first;
    if (message) {
        queue->first = message->next;
        if (!queue->first)
            queue->last = NULL;
    }
    return message;
}

void queue_move_to_front(struct message_queue *queue, struct message_queue *front)
{
    if (!front->first)
        return;
    front->last->next = queue->first;
    queue->first = front->first;
    if (!queue->last)
        queue->last = front->last;
    *front = (struct message_queue){0};
}

void queue_clear(struct message_queue *queue)
{
    for (struct message *message; (message = queue_pop(queue));)
        message_free(message);
}
